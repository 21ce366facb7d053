//! The graph on which CTL is decided. A run goes from an arrival, through hidden steps, to a position, and by
//! that position's event to the next arrival.

use super::kripke::Kripke;
use super::overlay::{Arrivals, NodeId, Overlay, Step};
use crate::logic::formula::Atom;
use crate::lts::StateId;
use crate::process::Halt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The initial state, or one just after an event.
    Arrival,
    Between,
    Position(Step),
    /// Stands for the state's arrival between two idle positions, and leads only to idling.
    Rest,
}

/// The nodes at which the operands of a temporal operator are evaluated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    States,
    Positions,
}

/// Every node starts some fair run, since a tour of any final component is fair and unfair idling is left out.
pub struct Positions {
    pub overlay: Overlay,
    pub arrivals: Arrivals,
    kinds: Vec<Kind>,
}

impl Positions {
    pub fn arrival(state: StateId) -> NodeId {
        NodeId(2 * state.0)
    }

    fn between(state: StateId) -> NodeId {
        NodeId(2 * state.0 + 1)
    }

    /// Of a graph that has been explored.
    pub fn new(kripke: &mut Kripke) -> Result<Positions, Halt> {
        let mut overlay = Overlay::default();
        let mut kinds = Vec::new();
        let mut add = |overlay: &mut Overlay, state, kind| {
            kinds.push(kind);
            overlay.add_node(state)
        };
        for state in kripke.states() {
            kripke.budget.poll()?;
            add(&mut overlay, state, Kind::Arrival);
            add(&mut overlay, state, Kind::Between);
        }
        for state in kripke.states() {
            kripke.budget.poll()?;
            overlay.add_link(Self::arrival(state), Step::Pass, Self::between(state))?;
            let mut onward = Vec::new();
            for id in kripke.ids(state) {
                let step = Step::Take(id);
                let transition = kripke.transition(id);
                if transition.is_hidden() {
                    onward.push((step, Self::between(transition.target)));
                } else {
                    let position = add(&mut overlay, state, Kind::Position(step));
                    overlay.add_link(position, step, Self::arrival(transition.target))?;
                    onward.push((Step::Pass, position));
                }
            }
            if kripke.can_idle(state)? && is_fair_to_idle(kripke, state) {
                let position = add(&mut overlay, state, Kind::Position(Step::Idle));
                let rest = add(&mut overlay, state, Kind::Rest);
                overlay.add_link(position, Step::Idle, rest)?;
                overlay.add_link(rest, Step::Pass, position)?;
                onward.push((Step::Pass, position));
            }
            for (step, target) in onward {
                overlay.add_link(Self::between(state), step, target)?;
            }
        }
        Ok(Positions { arrivals: overlay.arrivals(kripke.budget)?, overlay, kinds })
    }

    pub fn kind(&self, node: NodeId) -> Kind {
        self.kinds[node.index()]
    }

    pub fn is_at(&self, level: Level, node: NodeId) -> bool {
        match self.kind(node) {
            Kind::Arrival | Kind::Rest => level == Level::States,
            Kind::Position(_) => level == Level::Positions,
            Kind::Between => false,
        }
    }

    /// The node whose runs a formula at this one ranges over.
    pub fn viewpoint(&self, node: NodeId) -> NodeId {
        if self.kind(node) == Kind::Rest { Self::arrival(self.overlay.state(node)) } else { node }
    }
}

fn is_fair_to_idle(kripke: &Kripke, state: StateId) -> bool {
    let fairness = kripke.fairness;
    fairness.sets.iter().all(|&(_, set)| !kripke.holds(Atom::Offers(set), state, Step::Idle))
        && (fairness.events.is_none() || kripke.row(state).iter().all(|transition| transition.is_hidden()))
}
