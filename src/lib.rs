//! A CSP refinement checker.

#![allow(dead_code)]

#[macro_use]
mod id;

mod budget;
mod check;
mod compress;
mod cpu;
mod cspm;
mod diagnostic;
mod event;
mod lts;
mod process;
mod search;
mod source;
mod stack;
pub fn tmp() { let a: Vec<String> = std::env::args().collect(); let path = std::path::Path::new(&a[2]); let mut s = source::Sources::default();
 let add = cspm::Additions{queries: a[4..].to_vec(), ..Default::default()};
 match cspm::load(path, source::read(path).unwrap(), &add, &mut s) { Ok(sc) => match cspm::eval::Evaluator::new(&sc, budget::Budget::unlimited()).print(sc.program.queries[0]) { Ok(v) => println!("{v}"), Err(e) => { eprintln!("{e:?}"); std::process::exit(2) } }, Err(e) => { for e in e.iter().take(2) { eprintln!("{}", s.render_error(e, false)); } std::process::exit(2) } } }
