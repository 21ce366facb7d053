//! Process expressions to terms. An operand that is not running yet is left as a call.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::call::Site;
use super::environment::Env;
use super::value::{Code, Set, Value};
use super::{Evaluator, Outcome, check_length, error};
use crate::cspm::builtin::Builtin;
use crate::cspm::program::*;
use crate::cspm::visit::Part;
use crate::event::Event;
use crate::process::{CallId, Halt, Operator, RelationId, TermId, Terms};
use crate::stack::deeper;

impl<'p> Evaluator<'p> {
    pub fn tock(&self, timed: Option<TimedId>) -> Option<Value> {
        timed.map(|section| {
            Value::Data(self.tag(self.program.timed[section.index()].tock), self.no_fields.clone())
        })
    }

    /// `STOP`, `SKIP` or `DIV`.
    pub fn constant_process(&mut self, builtin: Builtin, timed: Option<TimedId>) -> CallId {
        match self.tock(timed).filter(|_| builtin != Builtin::Div) {
            Some(tock) => self.call(Site::Timed(builtin), vec![tock], &Env::default()),
            None => self.call(Site::Function(Code::Builtin(builtin)), Vec::new(), &Env::default()),
        }
    }

    /// A call that stands for the process. Conditions and arguments are evaluated now, so that variables
    /// which they alone use do not tell states apart; an error in them waits until the process runs.
    pub fn suspend(&mut self, expr: ExprId, env: &Env) -> Outcome<CallId> {
        let early = match self.program[expr].kind {
            ExprKind::If(condition, yes, no) => self
                .holds(condition, env)
                .and_then(|holds| deeper(|| self.suspend(if holds { yes } else { no }, env))),
            _ => self.eval(expr, env).map(|value| value.process()),
        };
        if let Err(Halt::Error(_)) = early {
            let captured = self.capture(expr, env)?;
            return Ok(self.call(Site::Expr(expr), captured, env));
        }
        early
    }

    fn waiting(&mut self, expr: ExprId, env: &Env, terms: &mut Terms) -> Outcome<TermId> {
        Ok(terms.call(self.suspend(expr, env)?))
    }

    pub fn term(&mut self, expr: ExprId, env: &Env, terms: &mut Terms) -> Outcome<TermId> {
        deeper(|| self.build(expr, env, terms)).map_err(|halt| self.locate(halt, expr))
    }

    fn build(&mut self, expr: ExprId, env: &Env, terms: &mut Terms) -> Outcome<TermId> {
        let Expr { kind, timed, .. } = &self.program[expr];
        let operand = match *kind {
            ExprKind::If(condition, yes, no) => {
                let branch = if self.holds(condition, env)? { yes } else { no };
                return self.term(branch, env, terms);
            }
            ExprKind::Let(_, body) => return self.term(body, &env.enter(expr), terms),
            ExprKind::Guard(condition, process) if self.holds(condition, env)? => {
                return self.term(process, env, terms);
            }
            ExprKind::Guard(..) if timed.is_none() => return Ok(terms.make(Operator::Stop, &[])),
            ExprKind::Guard(..) => return Ok(terms.call(self.constant_process(Builtin::Stop, *timed))),
            ExprKind::Prefix { .. } => return self.prefix(expr, env, terms),
            ExprKind::Compose(..) => return self.compose(expr, env, terms),
            ExprKind::Replicated(ref replication, ref statements, body) => {
                return self.replicate(expr, replication, statements, body, env, terms);
            }
            ExprKind::Hide(process, _) | ExprKind::Project(process, _) | ExprKind::Rename(process, _) => {
                process
            }
            ExprKind::Apply(function, ref arguments) => {
                // In a polymorphic definition the type does not show that this is a process.
                let function = self.eval(function, env)?.function();
                let arguments = arguments.iter().map(|&argument| self.delay(argument, env)).collect();
                return Ok(terms.call(self.apply(&function, arguments, true)?.process()));
            }
            _ => return Ok(terms.call(self.eval(expr, env)?.process())),
        };
        let operator = self.operator(expr, env, terms)?;
        let operand = self.term(operand, env, terms)?;
        Ok(terms.make(operator, &[operand]))
    }

    fn external(&mut self, tock: Option<Value>) -> Outcome<Operator> {
        tock.map_or(Ok(Operator::External), |tock| {
            self.intern_event_set(&Set::of(vec![tock])).map(Operator::SynchronisingExternal)
        })
    }

    fn interleave(&mut self, tock: Option<Value>) -> Outcome<Operator> {
        tock.map_or(Ok(Operator::Interleave), |tock| {
            self.intern_event_set(&Set::of(vec![tock])).map(Operator::Shared)
        })
    }

    /// That of a hiding, a renaming or a composition of two.
    pub fn operator(&mut self, expr: ExprId, env: &Env, terms: &mut Terms) -> Outcome<Operator> {
        let composition = match self.program[expr].kind {
            ExprKind::Hide(_, set) => return self.eval_event_set(set, env, None).map(Operator::Hide),
            ExprKind::Project(_, set) => return self.eval_event_set(set, env, None).map(Operator::Project),
            ExprKind::Rename(_, ref pairs) => {
                return self.relation(expr, pairs, false, env, terms).map(Operator::Rename);
            }
            ExprKind::Compose(ref composition, ..) => composition,
            _ => unreachable!("it has an operator"),
        };
        let tock = self.tock(self.program[expr].timed);
        Ok(match *composition {
            Composition::External => self.external(tock)?,
            Composition::Interleave => self.interleave(tock)?,
            Composition::Internal => Operator::Internal,
            Composition::Slide => Operator::Slide,
            Composition::Sequence => Operator::Sequence,
            Composition::Interrupt => match tock {
                Some(tock) => Operator::SynchronisingInterrupt(self.intern_event_set(&Set::of(vec![tock]))?),
                None => Operator::Interrupt,
            },
            Composition::Throw(set) => Operator::Throw(self.eval_event_set(set, env, None)?),
            Composition::Shared(set) => Operator::Shared(self.eval_event_set(set, env, tock)?),
            Composition::SynchronisingExternal(set) => {
                Operator::SynchronisingExternal(self.eval_event_set(set, env, tock)?)
            }
            Composition::SynchronisingInterrupt(set) => {
                Operator::SynchronisingInterrupt(self.eval_event_set(set, env, tock)?)
            }
            Composition::Alphabetised(one, other) => {
                let sets =
                    [self.eval_event_set(one, env, tock.clone())?, self.eval_event_set(other, env, tock)?];
                Operator::Alphabetised(terms.alphabets(&sets))
            }
            Composition::Linked(ref links) => Operator::Linked(self.relation(expr, links, true, env, terms)?),
        })
    }

    fn compose(&mut self, expr: ExprId, env: &Env, terms: &mut Terms) -> Outcome<TermId> {
        let operator = self.operator(expr, env, terms)?;
        let operands = self.program.operands(expr).into_iter().enumerate().map(|(position, operand)| {
            if operator.runs(position) {
                self.term(operand, env, terms)
            } else {
                self.waiting(operand, env, terms)
            }
        });
        let operands: Vec<TermId> = operands.collect::<Outcome<_>>()?;
        Ok(terms.make(operator, &operands))
    }

    fn replicate(
        &mut self,
        expr: ExprId,
        replication: &'p Replication,
        statements: &'p [Statement],
        body: ExprId,
        env: &Env,
        terms: &mut Terms,
    ) -> Outcome<TermId> {
        let timed = self.program[expr].timed;
        let tock = self.tock(timed);
        let mut operands = Vec::new();
        let mut alphabets = Vec::new();
        let mut envs = Vec::new();
        self.solve(statements, env, &mut |this, env| {
            match replication {
                Replication::Alphabetised(set) => {
                    alphabets.push(this.eval_event_set(*set, env, tock.clone())?)
                }
                Replication::Linked(_) => envs.push(env.clone()),
                _ => {}
            }
            let waits = matches!(replication, Replication::Internal | Replication::Sequence);
            operands.push(if waits { this.waiting(body, env, terms)? } else { this.term(body, env, terms)? });
            check_length(operands.len())
        })?;
        let Some((&last, init)) = operands.split_last() else {
            let empty = match replication {
                Replication::Internal => {
                    return error("an internal choice needs at least one process to choose from");
                }
                Replication::Linked(_) => return error("a linked parallel needs at least one process"),
                Replication::External | Replication::SynchronisingExternal(_) => Builtin::Stop,
                Replication::Sequence => Builtin::Skip,
                _ if timed.is_some() => Builtin::Stop,
                _ => Builtin::Skip,
            };
            return Ok(terms.call(self.constant_process(empty, timed)));
        };
        let operator = match *replication {
            Replication::External => self.external(tock)?,
            Replication::Interleave => self.interleave(tock)?,
            Replication::Internal => Operator::Internal,
            Replication::Shared(set) => Operator::Shared(self.eval_event_set(set, env, tock)?),
            Replication::SynchronisingExternal(set) => {
                Operator::SynchronisingExternal(self.eval_event_set(set, env, tock)?)
            }
            Replication::Alphabetised(_) => Operator::Alphabetised(terms.alphabets(&alphabets)),
            Replication::Sequence => {
                return Ok(init
                    .iter()
                    .rfold(last, |rest, &first| terms.make(Operator::Sequence, &[first, rest])));
            }
            Replication::Linked(ref links) => {
                return init.iter().zip(&envs).try_rfold(last, |rest, (&first, env)| {
                    let links = self.relation(expr, links, true, env, terms)?;
                    Ok(terms.make(Operator::Linked(links), &[first, rest]))
                });
            }
        };
        Ok(terms.make(operator, &operands))
    }

    /// Renamings can be huge, and are often the same in every state of a process, so they are remembered.
    fn relation(
        &mut self,
        owner: ExprId,
        pairs: &'p Pairs,
        are_links: bool,
        env: &Env,
        terms: &mut Terms,
    ) -> Outcome<RelationId> {
        if !self.live_in_pairs.contains_key(&owner) {
            let mut parts: Vec<Part> = Vec::new();
            pairs.parts(&mut |part| parts.push(part));
            let live = self.live_in(parts);
            self.live_in_pairs.insert(owner, live);
        }
        let key = (owner, self.values_of(&self.live_in_pairs[&owner].clone(), env)?);
        if let Some(&relation) = self.relations.get(&key) {
            return Ok(relation);
        }
        let mut events = IndexSet::<(Event, Event), FxBuildHasher>::default();
        self.solve(&pairs.statements, env, &mut |this, env| {
            for &(left, right) in &pairs.pairs {
                let from = this.eval(left, env)?;
                let to = this.eval(right, env)?;
                let sources = this.completions(from.clone());
                for source in this.list(&sources).map_err(|halt| this.locate(halt, left))?.members() {
                    this.budget.poll()?;
                    let target = this
                        .remainder(source, &from)
                        .iter()
                        .try_fold(to.clone(), |target, piece| this.dot(&target, piece));
                    let target = target.map_err(|halt| this.locate(halt, right))?;
                    events.insert((this.intern_event(source.clone()), this.intern_event(target)));
                }
            }
            check_length(events.len())
        })?;
        let events = Vec::from_iter(events);
        if are_links {
            self.check_distinct(events.iter().map(|link| link.0), "on the left of a link")?;
            self.check_distinct(events.iter().map(|link| link.1), "on the right of a link")?;
        }
        Ok(*self.relations.entry(key).or_insert(terms.relation(events)))
    }
}
