//! States: terms in which no call is running. Unfolding a call takes no step.
//!
//! A few laws that hold up to strong bisimulation are applied as well, so that recursion through hiding,
//! choice or interleaving can come back to a state that it has seen.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{CallId, Definitions, Edges, Halt, Operator, Processes, Term, TermId};
use crate::diagnostic::Diagnostic;
use crate::stack::deeper;

/// The longest chain of calls and operators without an event in between.
const DEPTH_LIMIT: u32 = 250_000;

#[derive(Clone, Default)]
pub struct Facts {
    normal: Option<TermId>,
    is_unfolding: bool,
    is_composite: bool,
    has_labels: bool,
    /// Of the calls that first unfolded to this state: the innermost, and the outermost.
    calls: Option<(CallId, CallId)>,
    pub edges: Option<Edges>,
}

impl Operator {
    /// Whether the operator belongs in a network, rather than in a sequential component.
    pub fn roots_network(&self) -> bool {
        self.is_parallel()
            || matches!(self, Operator::Prioritise(_) | Operator::Chase | Operator::Compress(_))
    }

    /// Whether it needs to know all that its operands offer, so that they cannot be left to a network.
    fn is_opaque(&self) -> bool {
        matches!(
            self,
            Operator::Deter
                | Operator::Labelled { .. }
                | Operator::TraceWatchdog(..)
                | Operator::FailureWatchdog(..)
        )
    }
}

impl<D: Definitions> Processes<D> {
    pub(super) fn facts(&mut self, term: TermId) -> &mut Facts {
        if term.index() >= self.facts.len() {
            self.facts.resize(term.index() + 1, Facts::default());
        }
        &mut self.facts[term.index()]
    }

    /// Whether a network is running somewhere in the state.
    pub fn is_composite(&self, state: TermId) -> bool {
        self.facts[state.index()].is_composite
    }

    /// Whether `normal`, `diamond` or the like is running somewhere in the state.
    pub fn has_labels(&self, state: TermId) -> bool {
        self.facts[state.index()].has_labels
    }

    /// The innermost and outermost calls known to give this state.
    pub fn calls_of(&self, state: TermId) -> Option<(CallId, CallId)> {
        self.facts[state.index()].calls
    }

    /// The outermost named call known to give this state.
    pub fn name_of(&self, state: TermId) -> Option<String> {
        let (inner, outer) = self.calls_of(state)?;
        self.definitions.describe(outer).name.or_else(|| self.definitions.describe(inner).name)
    }

    /// The running parts of a state from left to right, going inside those that `opens` accepts.
    pub fn sequential_parts(&self, state: TermId, opens: impl Fn(TermId) -> bool) -> Vec<TermId> {
        let mut parts = Vec::new();
        let mut pending = vec![state];
        while let Some(part) = pending.pop() {
            let before = pending.len();
            pending.extend(self.terms[part].running().rev().filter(|_| opens(part)).map(|operand| operand.1));
            parts.extend((pending.len() == before).then_some(part));
        }
        parts
    }

    /// How many running operands the operators of a state have between them, up to a limit.
    pub fn operator_count(&self, state: TermId, limit: u64) -> u64 {
        let mut count = 0;
        let mut pending = vec![state];
        while let Some(part) = pending.pop().filter(|_| count < limit) {
            count += 1;
            let term = &self.terms[part];
            pending.extend(
                term.running().filter(|_| term.operator != Operator::External).map(|operand| operand.1),
            );
        }
        count - 1
    }

    /// The marks that are running in a state.
    pub fn marks(&self, state: TermId) -> Vec<usize> {
        let mark = |part: TermId| {
            if let Operator::Mark(mark) = self.terms[part].operator { Some(mark) } else { None }
        };
        self.sequential_parts(state, |_| true).into_iter().filter_map(mark).collect()
    }

    /// Replaces the outermost running parts for which `replace` has an answer.
    pub fn rewrite(
        &mut self,
        state: TermId,
        replace: &mut impl FnMut(&mut Self, TermId) -> Result<Option<TermId>, Halt>,
    ) -> Result<TermId, Halt> {
        if let Some(replacement) = replace(self, state)? {
            return Ok(replacement);
        }
        let term = self.terms[state].clone();
        let mut operands = term.operands.to_vec();
        for (position, operand) in term.running() {
            operands[position] = deeper(|| self.rewrite(operand, replace))?;
        }
        if operands == *term.operands { Ok(state) } else { self.build(term.operator, &operands) }
    }

    /// An error in the script gives a faulty state, not an `Err`.
    pub fn normal(&mut self, term: TermId) -> Result<TermId, Halt> {
        match self.expand(term) {
            Err(Halt::Error(error)) => {
                let fault = self.fault(error);
                let fault = self.expand(fault)?;
                Ok(*self.facts(term).normal.insert(fault))
            }
            other => other,
        }
    }

    fn expand(&mut self, term: TermId) -> Result<TermId, Halt> {
        if let Some(normal) = self.facts(term).normal {
            return Ok(normal);
        }
        self.budget.poll()?;
        let Term { operator, operands } = self.terms[term].clone();
        if let Operator::Call(call) = operator
            && (self.facts(term).is_unfolding || self.depth > DEPTH_LIMIT)
        {
            return Err(self.unguarded(call).into());
        }
        self.facts(term).is_unfolding = true;
        self.depth += 1;
        let normal = deeper(|| match operator {
            Operator::Call(call) => self.unfold(call),
            _ => {
                let operands = operands.iter().enumerate().map(|(position, &operand)| {
                    if operator.runs(position) { self.expand(operand) } else { Ok(operand) }
                });
                let operands: SmallVec<[TermId; 4]> = operands.collect::<Result<_, _>>()?;
                self.build(operator, &operands)
            }
        });
        self.depth -= 1;
        self.facts(term).is_unfolding = false;
        Ok(*self.facts(term).normal.insert(normal?))
    }

    fn unguarded(&self, call: CallId) -> Diagnostic {
        let site = self.definitions.describe(call);
        let name = site.name.unwrap_or_else(|| "this process".to_owned());
        let message = if self.depth > DEPTH_LIMIT {
            format!(
                "unguarded recursion: {name} is more than {DEPTH_LIMIT} calls deep with no event in between"
            )
        } else {
            format!("unguarded recursion: {name} calls itself before any event")
        };
        let error =
            site.span.map_or_else(|| Diagnostic::new(&message), |span| Diagnostic::at(span, &message));
        error.help("put a prefix before the recursive call, or write `DIV` for divergence")
    }

    fn unfold(&mut self, call: CallId) -> Result<TermId, Halt> {
        let body = match self.definitions.unfold(call, &mut self.terms) {
            Err(Halt::Error(error)) => self.fault(error),
            other => other?,
        };
        let inner = if let Operator::Call(inner) = self.terms[body].operator { Some(inner) } else { None };
        let is_first = self.facts(body).normal.is_none();
        let state = self.expand(body)?;
        let calls = self.facts(state).calls.get_or_insert((call, call));
        if is_first && inner == Some(calls.1) {
            calls.1 = call;
        }
        Ok(state)
    }

    /// The state with this operator, whose running operands are states already.
    pub fn build(&mut self, operator: Operator, operands: &[TermId]) -> Result<TermId, Halt> {
        let is = |term: &TermId, wanted: Operator| self.terms[*term].operator == wanted;
        let wraps = operator.roots_network()
            || matches!(
                operator,
                Operator::Hide(_) | Operator::Project(_) | Operator::Rename(_) | Operator::Deter
            );
        match operator {
            _ if wraps && operands.iter().all(|operand| is(operand, Operator::Stop)) => {
                return Ok(self.state(Operator::Stop, &[]));
            }
            Operator::External => return Ok(self.external(operands)),
            Operator::Interleave if operands.len() == 1 => return Ok(operands[0]),
            Operator::Interleave if operands.iter().any(|operand| is(operand, Operator::Skip)) => {
                let running: Vec<TermId> =
                    operands.iter().copied().filter(|operand| !is(operand, Operator::Skip)).collect();
                match running[..] {
                    [] => return Ok(operands[0]),
                    [only] if self.keeps_networks && !is(&only, Operator::Interleave) => {
                        // One term, however many have finished and in whatever order.
                        let skip = self.state(Operator::Skip, &[]);
                        return Ok(self.state(operator, &[only, skip]));
                    }
                    _ => return self.build(operator, &running),
                }
            }
            Operator::Hide(_) | Operator::Compress(_) => {
                let inner = self.without(&operator, operands[0]);
                return Ok(self.state(operator, &[inner]));
            }
            Operator::Chase | Operator::Deter => {
                let stable = self.focused(None, |this| this.chase(operands[0]))?;
                if is_idempotent_on(&operator, &self.terms[stable].operator) {
                    return Ok(stable);
                }
                return Ok(self.state(operator, &[stable]));
            }
            _ => {}
        }
        Ok(self.state(operator, operands))
    }

    /// The same, with no law applied.
    pub fn state(&mut self, operator: Operator, operands: &[TermId]) -> TermId {
        let is_composite = operator.roots_network()
            || operator.runs(0)
                && !operator.is_opaque()
                && operands
                    .iter()
                    .enumerate()
                    .any(|(position, &operand)| operator.runs(position) && self.is_composite(operand));
        let mut running = operands.iter().enumerate().take_while(|(position, _)| operator.runs(*position));
        let has_labels = operator.has_labels() || running.any(|(_, &operand)| self.has_labels(operand));
        let state = self.terms.make(operator, operands);
        let facts = self.facts(state);
        facts.has_labels = has_labels;
        facts.normal = Some(state);
        facts.is_composite = is_composite;
        state
    }

    fn external(&mut self, operands: &[TermId]) -> TermId {
        let mut branches = Vec::with_capacity(operands.len());
        let mut seen = FxHashSet::default();
        for operand in operands {
            let term = &self.terms[*operand];
            for &branch in if term.operator == Operator::External {
                &term.operands[..]
            } else {
                std::slice::from_ref(operand)
            } {
                match self.terms[branch].operator {
                    Operator::Stop => {}
                    Operator::Fault(_) => return branch,
                    Operator::Prefix(_) | Operator::Input(..) | Operator::Skip | Operator::Mark(_)
                        if !seen.insert(branch) => {}
                    _ => branches.push(branch),
                }
            }
        }
        match branches[..] {
            [] => self.state(Operator::Stop, &[]),
            [only] => only,
            _ => self.state(Operator::External, &branches),
        }
    }

    /// Takes a repeat of `wrapper` out of the run of hidings and compressions at the top of a state.
    fn without(&mut self, wrapper: &Operator, state: TermId) -> TermId {
        let mut between = Vec::new();
        let mut inner = state;
        while let operator @ (Operator::Hide(_) | Operator::Compress(_)) = &self.terms[inner].operator {
            inner = self.terms[inner].operands[0];
            if operator == wrapper {
                return between.into_iter().rfold(inner, |inner, operator| self.state(operator, &[inner]));
            }
            between.push(operator.clone());
        }
        state
    }
}

fn is_idempotent_on(outer: &Operator, inner: &Operator) -> bool {
    inner == outer || matches!(inner, Operator::Stop | Operator::Fault(_))
}
