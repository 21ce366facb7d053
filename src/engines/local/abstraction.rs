//! The abstraction rule: if each component refines its template in the failures model, and the network of
//! templates is free, then so is the network.

use rustc_hash::FxHashSet;

use super::request::Operands;
use crate::check::{Account, Claim, Problem, Question, Stop};
use crate::diagnostic::Diagnostic;
use crate::engines;
use crate::event::Model;
use crate::outcome::{Obligation, Verdict};
use crate::process::{Definitions, Halt, Operator, TermId};
use crate::session::Care;

/// A component or subnetwork, and its template.
struct Instance {
    state: TermId,
    template: TermId,
    text: String,
}

/// Goes down through the network's operators as they were written, before calls lose their names.
fn instances(problem: Problem, operands: &Operands) -> Result<Vec<Instance>, Halt> {
    let processes = &mut *problem.session.processes_mut();
    let mut pending = vec![processes.terms.call(processes.definitions.process(operands.process)?)];
    let mut instances = Vec::new();
    let mut seen = FxHashSet::default();
    let mut is_used = vec![false; operands.abstractions.len()];
    'terms: while let Some(term) = pending.pop() {
        problem.budget.poll()?;
        match processes.terms[term].operator {
            _ if !seen.insert(term) => {}
            Operator::Call(call) => {
                for (&(name, template), is_used) in operands.abstractions.iter().zip(&mut is_used) {
                    if let Some(template) = processes.definitions.stand_in(call, name, template)? {
                        let [spec, name] = [template, call].map(|call| {
                            processes
                                .definitions
                                .describe(call)
                                .name
                                .unwrap_or_else(|| "its template".to_owned())
                        });
                        let template = processes.terms.call(template);
                        instances.push(Instance {
                            state: processes.normal(term)?,
                            template: processes.normal(template)?,
                            text: format!("{spec} [F= {name}"),
                        });
                        *is_used = true;
                        continue 'terms;
                    }
                }
                // An error or an endless recursion shows here, and is left for the check to report.
                let state = processes.normal(term)?;
                if processes.error_in(state).is_none() {
                    pending.push(processes.definitions.unfold(call, &mut processes.terms)?);
                }
            }
            Operator::Prioritise(_) | Operator::Chase => {}
            Operator::Hide(_) | Operator::Project(_) | Operator::Rename(_) => {
                pending.push(processes.terms[term].operands[0])
            }
            Operator::Sequence => {
                let first = processes.terms[term].operands[0];
                if processes.normal(first)? == problem.question.process {
                    pending.push(first);
                }
            }
            ref operator if operator.roots_network() => {
                pending.extend(processes.terms[term].operands.iter().rev())
            }
            _ => {}
        }
    }
    match is_used.iter().position(|is_used| !is_used) {
        Some(unused) => {
            let error = Diagnostic::at(
                processes.definitions.span(operands.abstractions[unused].0),
                "this abstraction matches no part of the network",
            );
            Err(error.help("name a process that stands directly under the network's parallel, hiding and renaming operators").into())
        }
        None => Ok(instances),
    }
}

/// Checks every obligation, and from then on has the templates compiled in place of their instances.
pub fn stand_in_templates(problem: Problem, operands: &Operands, account: &mut Account) -> Result<(), Stop> {
    let Problem { session, budget, .. } = problem;
    let mut stand_ins = Vec::new();
    for Instance { state, template, text } in instances(problem, operands)? {
        let question = &Question::new(Claim::Refines(template), Model::Failures, state);
        let outcome = engines::decide(Problem { question, ..problem });
        let result = match &outcome.verdict {
            Verdict::Pass => Ok(()),
            Verdict::Error(error) => Err(error.clone().into()),
            Verdict::Fail => Err(Stop::Unproved(format!("the obligation {text} fails"))),
            Verdict::Unknown(_) => Err(Stop::Unproved(format!("the obligation {text} was not settled"))),
        };
        account.analysis.get_or_insert_default().obligations.push(Obligation { text, outcome });
        result?;
        stand_ins.push((
            state,
            session.compile_flat(state, Care::Thorough, budget)?,
            session.tabulate(template, budget)?,
        ));
    }
    session.machines_mut().set_stand_ins(stand_ins);
    Ok(())
}
