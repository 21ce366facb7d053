//! `normal` and `diamond`, as `chase` sees them.
//!
//! Elsewhere a compression changes nothing. But these leave no hidden step: in FDR a state of theirs offers all
//! that can come next, and has its acceptances and divergence as labels. Here each label is a τ that `chase` does
//! not follow.

use indexmap::{IndexMap, IndexSet};

use super::{Definitions, Halt, Operator, Processes, Step, TermId};
use crate::compress::Compression;
use crate::event::Event;

impl Operator {
    /// Whether it is, or beneath `chase` will become, [`Operator::Labelled`].
    pub(super) fn has_labels(&self) -> bool {
        use Compression::*;
        matches!(
            self,
            Operator::Labelled { .. } | Operator::Compress(Normal | Lazynorm | Diamond | ModelCompress)
        )
    }
}

impl<D: Definitions> Processes<D> {
    /// Applies those compressions wherever they are running.
    pub(super) fn with_labels(&mut self, state: TermId) -> Result<TermId, Halt> {
        self.rewrite(state, &mut |this, part| {
            let term = this.terms[part].clone();
            Ok(match term.operator {
                Operator::Compress(method) if term.operator.has_labels() => {
                    let is_normal = matches!(method, Compression::Normal | Compression::Lazynorm);
                    Some(this.state(Operator::Labelled { is_normal }, &term.operands))
                }
                Operator::Labelled { .. } => Some(part),
                _ => (!this.has_labels(part)).then_some(part),
            })
        })
    }

    pub(super) fn fire_labelled(&mut self, state: TermId, is_normal: bool) -> Result<Vec<Step>, Halt> {
        let mut members: IndexSet<TermId> = self.terms[state].operands.iter().copied().collect();
        let mut after = IndexMap::<Event, Vec<TermId>>::new();
        let mut acceptances = IndexSet::<Vec<Event>>::new();
        let mut hidden = Vec::new();
        while let Some(&member) = members.get_index(hidden.len()) {
            let edges = self.edges(member)?;
            let mut next = Vec::new();
            for &(event, target) in edges.iter() {
                match event {
                    Event::TAU => next.push(members.insert_full(target).0),
                    _ => after.entry(event).or_default().push(target),
                }
            }
            if next.is_empty() {
                let mut offers: Vec<Event> = edges.iter().map(|edge| edge.0).collect();
                offers.sort_unstable();
                offers.dedup();
                acceptances.insert(offers);
            }
            hidden.push(next);
        }
        let mut offers = Vec::new();
        for (&event, targets) in &mut after {
            targets.sort_unstable();
            targets.dedup();
            for together in targets.chunks(if is_normal { targets.len() } else { 1 }) {
                offers.push((event, self.state(Operator::Labelled { is_normal }, together)));
            }
        }
        let mut steps: Vec<Step> = offers.iter().map(|&(event, target)| Step::own(event, target)).collect();
        let diverges = has_cycle(&hidden);
        if diverges {
            steps.push(Step::label(state));
        }
        if diverges || acceptances.iter().any(|accepted| accepted.len() < after.len()) {
            for accepted in acceptances {
                let (events, targets): (Vec<Event>, Vec<TermId>) =
                    offers.iter().copied().filter(|offer| accepted.binary_search(&offer.0).is_ok()).unzip();
                let operator =
                    if events.is_empty() { Operator::Stop } else { Operator::Prefix(events.into()) };
                steps.push(Step::label(self.terms.make(operator, &targets)));
            }
        }
        Ok(steps)
    }
}

fn has_cycle(successors: &[Vec<usize>]) -> bool {
    let edges = (0..)
        .zip(successors)
        .flat_map(|(source, targets)| targets.iter().map(move |&target| (source, target as u32)));
    petgraph::algo::toposort(&petgraph::graph::DiGraph::<(), ()>::from_edges(edges), None).is_err()
}
