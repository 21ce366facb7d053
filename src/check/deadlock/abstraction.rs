//! The abstraction rule: if each component refines its template in the failures model, and the network of
//! templates is free, then so is the network.

use rustc_hash::FxHashSet;

use super::Question;
use crate::check::{Claim, Job, Obligation, Stop, Verdict};
use crate::diagnostic::Diagnostic;
use crate::event::Model;
use crate::process::{Definitions, Halt, Operator, TermId};

/// A component or subnetwork, and its template.
struct Instance {
    state: TermId,
    template: TermId,
    text: String,
}

impl Job<'_, '_> {
    /// Goes down through the network's operators as they were written, before calls lose their names.
    fn instances(&self, question: &Question) -> Result<Vec<Instance>, Halt> {
        let processes = &mut *self.checker.processes.borrow_mut();
        let mut pending = vec![processes.terms.call(processes.definitions.process(question.process)?)];
        let mut instances = Vec::new();
        let mut seen = FxHashSet::default();
        let mut is_used = vec![false; question.abstractions.len()];
        'terms: while let Some(term) = pending.pop() {
            self.budget.poll()?;
            match processes.terms[term].operator {
                _ if !seen.insert(term) => {}
                Operator::Call(call) => {
                    for (&(name, template), is_used) in question.abstractions.iter().zip(&mut is_used) {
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
                    if processes.normal(first)? == self.process {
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
                    processes.definitions.span(question.abstractions[unused].0),
                    "this abstraction matches no part of the network",
                );
                Err(error.help("name a process that stands directly under the network's parallel, hiding and renaming operators").into())
            }
            None => Ok(instances),
        }
    }

    /// Checks every obligation, and from then on has the templates compiled in place of their instances.
    pub(super) fn abstracted(&mut self, question: &Question) -> Result<(), Stop> {
        if question.abstractions.is_empty() {
            return Ok(());
        }
        let mut stand_ins = Vec::new();
        for Instance { state, template, text } in self.instances(question)? {
            let outcome = self
                .checker
                .job_on(Claim::Refines(template), Model::Failures, state, self.budget)
                .run(false, Job::attempt);
            let stop = match &outcome.verdict {
                Verdict::Pass => None,
                Verdict::Error(error) => Some(error.clone().into()),
                Verdict::Fail => Some(Stop::Unproved(format!("the obligation {text} fails"))),
                Verdict::Unknown(_) => Some(Stop::Unproved(format!("the obligation {text} was not settled"))),
            };
            self.analysis().obligations.push(Obligation { text, outcome });
            stop.map_or(Ok(()), Err)?;
            stand_ins.push((
                state,
                self.flattened(state, true)?,
                self.checker.tabulate(template, self.budget)?,
            ));
        }
        self.checker.machines.borrow_mut().set_stand_ins(stand_ins);
        Ok(())
    }
}
