//! A CSP refinement checker.

#![allow(dead_code)]

#[macro_use]
mod id;

mod budget;
mod check;
mod compress;
mod cspm;
mod diagnostic;
mod event;
mod lts;
mod process;
mod search;
mod source;
mod stack;
