//! An explored graph as a [`Structure`].

use std::rc::Rc;

use super::cycles::{self, Lasso, Link, Regions, Runs};
use super::kripke::{Kripke, Run, Transition, TransitionId};
use super::overlay::{NodeId, Step};
use super::sets::{Bits, has};
use crate::logic::Atom;
use crate::logic::formula::SetId;
use crate::logic::structure::{Connective, Structure};
use crate::lts::StateId;
use crate::process::Halt;

const WITNESSED: &str = "a true existential formula has a witness";

/// Visible transitions. Most sets can be told by label and target, which spares a pass over all the transitions.
#[derive(Clone)]
enum Steps {
    /// For each label, whether it may be taken. Without targets, any will do.
    Simple {
        labels: Rc<Bits>,
        targets: Option<Rc<Bits>>,
    },
    Listed(Rc<Bits>),
}

#[derive(Clone)]
pub struct Positions {
    steps: Steps,
    idle: Rc<Bits>,
}

/// [`Steps`], as all threads read them.
#[derive(Clone, Copy)]
enum Test<'a> {
    Simple(&'a Bits, Option<&'a Bits>),
    Listed(&'a Bits),
}

impl Positions {
    fn test(&self) -> Test<'_> {
        match &self.steps {
            Steps::Simple { labels, targets } => Test::Simple(labels, targets.as_deref()),
            Steps::Listed(bits) => Test::Listed(bits),
        }
    }
}

impl Test<'_> {
    #[inline(always)]
    fn passes(self, id: TransitionId, transition: &Transition) -> bool {
        !transition.is_hidden()
            && match self {
                Test::Simple(labels, targets) => {
                    has(labels, transition.label.index())
                        && targets.is_none_or(|targets| has(targets, transition.target.index()))
                }
                Test::Listed(bits) => has(bits, id.index()),
            }
    }
}

/// Hidden steps, and those of some positions.
#[inline(always)]
fn is_allowed(through: Option<Test>, id: TransitionId, transition: &Transition) -> bool {
    transition.is_hidden() || through.is_some_and(|test| test.passes(id, transition))
}

/// The graph of the hidden steps and those of some positions.
struct Restricted<'a, 'k>(&'a Kripke<'k>, Test<'a>);

impl<'k> Runs<'k> for Restricted<'_, 'k> {
    fn kripke(&self) -> &Kripke<'k> {
        self.0
    }

    fn node_count(&self) -> usize {
        self.0.state_count()
    }

    fn state(&self, node: NodeId) -> StateId {
        StateId(node.0)
    }

    #[inline]
    fn links(&self, node: NodeId, mut visit: impl FnMut(Link)) {
        for (id, transition) in self.0.ids(StateId(node.0)).zip(self.0.row(StateId(node.0))) {
            if is_allowed(Some(self.1), id, transition) {
                visit(Link::plain(Step::Take(id), NodeId(transition.target.0)));
            }
        }
    }
}

pub struct Explored<'a, 'k> {
    kripke: &'a mut Kripke<'k>,
    /// Once it has been needed.
    idle: Option<Bits>,
    pub run: Run,
}

fn combined(connective: Connective, one: &Bits, other: &Bits) -> Rc<Bits> {
    let mut result = one.clone();
    for (word, other) in result.as_raw_mut_slice().iter_mut().zip(other.as_raw_slice()) {
        *word = match connective {
            Connective::And => *word & other,
            Connective::Or => *word | other,
            Connective::ButNot => *word & !other,
        };
    }
    Rc::new(result)
}

impl<'a, 'k> Explored<'a, 'k> {
    pub fn new(kripke: &'a mut Kripke<'k>) -> Self {
        Explored { kripke, idle: None, run: Run::default() }
    }

    fn here(&self) -> StateId {
        self.run.state(self.run.steps.len())
    }

    fn all_labels(&self) -> Rc<Bits> {
        Rc::new(Bits::repeat(true, self.kripke.labels().len()))
    }

    fn listed(&self, positions: &Positions) -> Result<Rc<Bits>, Halt> {
        if let Steps::Listed(bits) = &positions.steps {
            return Ok(bits.clone());
        }
        let test = positions.test();
        let all = self.kripke.rows().all();
        Ok(Rc::new(self.kripke.tabulate(all.len(), |id| test.passes(TransitionId::new(id), &all[id]))?))
    }

    /// The states that have an idle position among these.
    fn idling(&mut self, positions: &Positions) -> Result<Rc<Bits>, Halt> {
        if positions.idle.not_any() {
            return Ok(positions.idle.clone());
        }
        let idle = match &self.idle {
            Some(idle) => idle,
            None => self.idle.insert(self.kripke.idle_states()?),
        };
        Ok(combined(Connective::And, idle, &positions.idle))
    }

    /// Whether every state can go on by one of the positions. Without fairness, all can then do so for ever.
    fn is_endless(&mut self, through: &Positions) -> Result<bool, Halt> {
        Ok(self.kripke.fairness.is_empty() && self.sources(through)?.all())
    }
}

impl Structure for Explored<'_, '_> {
    type Error = Halt;
    type State = StateId;
    type States = Rc<Bits>;
    type Positions = Positions;
    type Step = TransitionId;

    fn constant(&mut self, value: bool) -> Rc<Bits> {
        Rc::new(Bits::repeat(value, self.kripke.state_count()))
    }

    fn satisfying(&mut self, atom: Atom) -> Result<Rc<Bits>, Halt> {
        Ok(Rc::new(self.kripke.satisfying(atom)?))
    }

    fn combine(
        &mut self,
        connective: Connective,
        one: &Rc<Bits>,
        other: &Rc<Bits>,
    ) -> Result<Rc<Bits>, Halt> {
        self.kripke.budget.poll()?;
        Ok(combined(connective, one, other))
    }

    fn doing(&mut self, set: SetId) -> Result<Positions, Halt> {
        let labels = Rc::new(self.kripke.labels().iter().map(|label| label.sets[set.index()]).collect());
        Ok(Positions { steps: Steps::Simple { labels, targets: None }, idle: self.constant(false) })
    }

    fn leaving(&mut self, states: &Rc<Bits>) -> Result<Positions, Halt> {
        let mut steps = Bits::repeat(false, self.kripke.transition_count());
        for state in states.iter_ones() {
            let range = self.kripke.rows().range(StateId::new(state));
            steps[range.start as usize..range.end as usize].fill(true);
        }
        Ok(Positions { steps: Steps::Listed(Rc::new(steps)), idle: states.clone() })
    }

    fn entering(&mut self, targets: &Rc<Bits>, idle: &Rc<Bits>) -> Positions {
        let steps =
            Steps::Simple { labels: self.all_labels(), targets: (!targets.all()).then(|| targets.clone()) };
        Positions { steps, idle: idle.clone() }
    }

    fn combine_positions(
        &mut self,
        connective: Connective,
        one: &Positions,
        other: &Positions,
    ) -> Result<Positions, Halt> {
        let steps = match (&one.steps, &other.steps, connective) {
            (Steps::Simple { labels, targets: None }, Steps::Simple { labels: others, targets }, _)
                if targets.is_none() || matches!(connective, Connective::And) =>
            {
                Steps::Simple { labels: combined(connective, labels, others), targets: targets.clone() }
            }
            (
                Steps::Simple { labels, targets },
                Steps::Simple { labels: others, targets: None },
                Connective::And | Connective::ButNot,
            ) => Steps::Simple { labels: combined(connective, labels, others), targets: targets.clone() },
            _ => Steps::Listed(combined(connective, &*self.listed(one)?, &*self.listed(other)?)),
        };
        Ok(Positions { steps, idle: self.combine(connective, &one.idle, &other.idle)? })
    }

    fn idle_part(&self, positions: &Positions) -> Rc<Bits> {
        positions.idle.clone()
    }

    fn sources(&mut self, positions: &Positions) -> Result<Rc<Bits>, Halt> {
        let idling = self.idling(positions)?;
        let test = positions.test();
        if matches!(test, Test::Simple(_, Some(targets)) if targets.not_any()) {
            return Ok(idling);
        }
        Ok(combined(
            Connective::Or,
            &self.kripke.having(|id, transition| test.passes(id, transition))?,
            &idling,
        ))
    }

    fn reaching(&mut self, goal: &Rc<Bits>, through: Option<&Positions>) -> Result<Rc<Bits>, Halt> {
        if goal.not_any() || through.is_none() && !self.kripke.has_hidden_steps() {
            return Ok(goal.clone());
        }
        let through = through.map(Positions::test);
        Ok(Rc::new(self.kripke.reaching(goal, |id, transition| is_allowed(through, id, transition))?))
    }

    fn lasting(&mut self, through: &Positions) -> Result<Rc<Bits>, Halt> {
        if self.is_endless(through)? {
            return Ok(self.constant(true));
        }
        let idling = self.idling(through)?;
        let regions = Regions::find(&Restricted(self.kripke, through.test()), |_| true)?;
        let fair =
            self.kripke.tabulate(self.kripke.state_count(), |state| regions.is_fair(NodeId::new(state)))?;
        self.reaching(&combined(Connective::Or, &fair, &idling), Some(through))
    }

    fn end(&self) -> (usize, StateId) {
        (self.run.steps.len(), self.here())
    }

    fn ends_in(&self, states: &Rc<Bits>) -> bool {
        states[self.here().index()]
    }

    fn has(&self, positions: &Positions, &step: &TransitionId) -> bool {
        positions.test().passes(step, &self.kripke.transition(step))
    }

    fn go(&mut self, goal: &Rc<Bits>, through: Option<&Positions>) -> Result<(), Halt> {
        let through = through.map(Positions::test);
        let keeps = |id| is_allowed(through, id, &self.kripke.transition(id));
        let steps = self.kripke.path(self.here(), keeps, |state| goal[state.index()])?;
        self.run.steps.extend(steps.expect(WITNESSED));
        Ok(())
    }

    fn step(&mut self, positions: &Positions) -> Result<Option<TransitionId>, Halt> {
        let step = self.kripke.ids(self.here()).find(|step| self.has(positions, step));
        self.run.steps.extend(step.map(|step| self.kripke.transition(step)));
        Ok(step)
    }

    /// It looks for a cycle near the end of the walk, and then ever further.
    fn last(&mut self, through: &Positions) -> Result<usize, Halt> {
        let idling = self.idling(through)?;
        let graph = Restricted(self.kripke, through.test());
        let start = NodeId(self.here().0);
        let Lasso { stem, cycle } =
            cycles::nearest_lasso(&graph, start, |node| idling[node.index()])?.expect(WITNESSED);
        let mut steps = std::mem::take(&mut self.run.steps);
        steps.extend(self.kripke.taken(&stem));
        self.run = self.kripke.lasso(steps, &cycle, None)?;
        Ok(self.run.loop_start.expect("it is a lasso"))
    }

    fn idle(&mut self) -> Result<usize, Halt> {
        self.run = self.kripke.lasso(std::mem::take(&mut self.run.steps), &[Step::Idle], None)?;
        Ok(self.run.loop_start.expect("it is a lasso"))
    }
}
