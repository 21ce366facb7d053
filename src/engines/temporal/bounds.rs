//! The least and greatest number of ticks between an event and the next of another kind.

use std::collections::VecDeque;

use super::kripke::{Kripke, Run, Transition};
use super::overlay::{Classes, LinkId, NodeId, Overlay, Step};
use crate::budget::{Allowance, GaveUp, Spent};
use crate::check::Claim;
use crate::logic::formula::SetId;
use crate::lts::{Lts, StateId};
use crate::process::Halt;

pub const FROM: SetId = Claim::BOUND_SETS[0];
pub const TO: SetId = Claim::BOUND_SETS[1];
pub const TICK: SetId = Claim::BOUND_SETS[2];

pub struct Delays {
    /// `None` if the second event never follows.
    pub least: Option<Witness>,
    /// With a lasso, the delay has no bound.
    pub greatest: Witness,
    /// Whether a cycle without a tick can put the second event off for ever, although the delay is bounded.
    pub can_stall: bool,
}

pub struct Witness {
    pub run: Run,
    /// The steps up to and including the first event.
    pub start: usize,
    pub ticks: Option<u64>,
}

/// The system between the two events. Node 0 comes before the first, and node 1 after the second.
struct Interval<'a, 'k> {
    kripke: &'a Kripke<'k>,
    overlay: Overlay,
    /// The state in which each link of node 0 is taken.
    origins: Vec<StateId>,
}

const BEFORE: NodeId = NodeId(0);
const AFTER: NodeId = NodeId(1);

/// `None` if the first event never happens, or the graph has a faulty state.
pub fn measure(kripke: &mut Kripke, allowance: &Allowance) -> Result<Option<Delays>, GaveUp<Halt>> {
    kripke.explore(allowance)?;
    let interval = Interval::new(kripke)?;
    if interval.origins.is_empty() || kripke.has_fault() {
        return Ok(None);
    }
    let classes = interval.overlay.classes(|_| true, kripke.budget)?;
    let (greatest, can_stall) = match interval.unbounded(&classes)? {
        Some(lasso) => (lasso, false),
        None => (interval.longest(&classes)?, interval.overlay.nodes().any(|node| classes.is_on_cycle(node))),
    };
    Ok(Some(Delays { least: interval.shortest()?, greatest, can_stall }))
}

impl<'a, 'k> Interval<'a, 'k> {
    fn new(kripke: &'a Kripke<'k>) -> Result<Self, Spent> {
        let mut overlay = Overlay::default();
        let mut origins = Vec::new();
        let mut nodes = vec![None; kripke.state_count()];
        let mut node_of = |overlay: &mut Overlay, state: StateId| {
            *nodes[state.index()].get_or_insert_with(|| overlay.add_node(state))
        };
        for _ in [BEFORE, AFTER] {
            overlay.add_node(StateId(0));
        }
        for state in kripke.states() {
            kripke.budget.poll()?;
            for id in kripke.ids(state).filter(|&id| kripke.is_in(kripke.transition(id), FROM)) {
                let target = node_of(&mut overlay, kripke.transition(id).target);
                overlay.add_link(BEFORE, Step::Take(id), target)?;
                origins.push(state);
            }
        }
        let mut source = NodeId(AFTER.0 + 1);
        while source.index() < overlay.node_count() {
            kripke.budget.poll()?;
            for id in kripke.ids(overlay.state(source)) {
                let transition = kripke.transition(id);
                let target = if kripke.is_in(transition, TO) {
                    AFTER
                } else {
                    node_of(&mut overlay, transition.target)
                };
                overlay.add_link(source, Step::Take(id), target)?;
            }
            source.0 += 1;
        }
        Ok(Interval { kripke, overlay, origins })
    }

    fn transitions(&self, path: &[LinkId]) -> Vec<Transition> {
        self.kripke.taken(&self.overlay.steps(path))
    }

    /// The two events themselves do not count.
    fn cost(&self, link: LinkId) -> u64 {
        let is_tick = matches!(self.overlay[link].step, Step::Take(id) if self.kripke.is_in(self.kripke.transition(id), TICK));
        u64::from(is_tick && self.overlay[link].source != BEFORE && self.overlay.target(link) != AFTER)
    }

    /// The path starts at [`BEFORE`].
    fn witness(&self, path: &[LinkId], cycle: Option<&[LinkId]>) -> Result<Witness, Spent> {
        let origin = self.origins[path[0].index()];
        let mut steps =
            self.kripke.path(Lts::INITIAL, |_| true, |state| state == origin)?.expect("it was reached");
        let start = steps.len() + 1;
        steps.extend(self.transitions(path));
        let loop_start = cycle.map(|_| steps.len());
        steps.extend(self.transitions(cycle.unwrap_or_default()));
        let ticks = cycle.is_none().then(|| path.iter().map(|&link| self.cost(link)).sum());
        Ok(Witness { run: Run { steps, loop_start, decided: None }, start, ticks })
    }

    fn path(
        &self,
        start: NodeId,
        keeps: impl Fn(LinkId) -> bool,
        goal: NodeId,
    ) -> Result<Vec<LinkId>, Spent> {
        Ok(self
            .overlay
            .path(start, keeps, |node| node == goal, self.kripke.budget)?
            .expect("the goal is known to follow"))
    }

    /// Breadth first, with the links that cost nothing at the front of the queue.
    fn shortest(&self) -> Result<Option<Witness>, Spent> {
        let overlay = &self.overlay;
        let mut ticks = vec![u64::MAX; self.overlay.node_count()];
        let mut queue = VecDeque::from([(BEFORE, 0)]);
        while let Some((node, count)) = queue.pop_front() {
            self.kripke.budget.poll()?;
            if ticks[node.index()] == u64::MAX {
                ticks[node.index()] = count;
                for link in overlay.links(node) {
                    match self.cost(link) {
                        0 => queue.push_front((overlay.target(link), count)),
                        cost => queue.push_back((overlay.target(link), count + cost)),
                    }
                }
            }
        }
        let is_tight = |link: LinkId| {
            ticks[overlay[link].source.index()] + self.cost(link) == ticks[overlay.target(link).index()]
        };
        let path = overlay.path(BEFORE, is_tight, |node| node == AFTER, self.kripke.budget)?;
        path.map(|path| self.witness(&path, None)).transpose()
    }

    /// A lasso that ticks for ever, stops, or circles where the second event is out of reach.
    fn unbounded(&self, classes: &Classes) -> Result<Option<Witness>, Spent> {
        let overlay = &self.overlay;
        let budget = self.kripke.budget;
        let is_inner = |link: LinkId| classes.are_together(overlay[link].source, overlay.target(link));
        let mut is_trap = vec![false; overlay.node_count()];
        for members in classes.iter() {
            budget.poll()?;
            let is_closed = members.clone().all(|node| node != AFTER && overlay.links(node).all(is_inner));
            for node in members {
                is_trap[node.index()] = is_closed;
            }
        }
        let ticking = |node| overlay.links(node).find(|&link| is_inner(link) && self.cost(link) > 0);
        let stem = match overlay.path(BEFORE, |_| true, |node| ticking(node).is_some(), budget)? {
            None => overlay.path(BEFORE, |_| true, |node| is_trap[node.index()], budget)?,
            found => found,
        };
        let Some(stem) = stem else { return Ok(None) };
        let end = overlay.end(BEFORE, &stem);
        let mut cycle = Vec::from_iter(ticking(end).or(overlay.links(end).next()));
        cycle.extend(self.path(overlay.end(end, &cycle), is_inner, end)?);
        self.witness(&stem, Some(&cycle)).map(Some)
    }

    /// No cycle has a tick, and the second event can follow every node.
    fn longest(&self, classes: &Classes) -> Result<Witness, Spent> {
        let overlay = &self.overlay;
        let mut ticks = vec![0; self.overlay.node_count()];
        for members in classes.iter() {
            self.kripke.budget.poll()?;
            let links = members.clone().flat_map(|node| overlay.links(node));
            let most = links.map(|link| self.cost(link) + ticks[overlay.target(link).index()]).max();
            for node in members {
                ticks[node.index()] = most.unwrap_or(0);
            }
        }
        let is_tight = |link: LinkId| {
            ticks[overlay[link].source.index()] == self.cost(link) + ticks[overlay.target(link).index()]
        };
        self.witness(&self.path(BEFORE, is_tight, AFTER)?, None)
    }
}
