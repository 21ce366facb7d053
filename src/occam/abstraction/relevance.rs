//! Which variables bear on communication, and on one another.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::budget::{Budget, Spent};
use crate::occam::expr::{Expr, Scalar};
use crate::occam::ir::{Action, ChannelId, Node, NodeId, Program, Slot, ThreadId, VariableId};

pub type Variables = BTreeSet<VariableId>;

/// The most constants that are remembered for a variable.
const CONSTANT_LIMIT: usize = 40;

/// What a test decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stake {
    /// Only data, or whether a loop ends.
    Computation,
    /// Communication with the environment.
    Outer,
    /// Communication between threads, or STOP.
    Inner,
    /// Which channel is used.
    Subscript,
}

pub struct Relevance {
    tests: BTreeSet<(Stake, ThreadId, VariableId)>,
    /// By variable, those from which its values are computed, in its own thread or another.
    pub sources: Vec<Variables>,
    /// By variable, those that decide whether it is assigned.
    controls: Vec<Variables>,
    /// By variable, what it or anything computed from it is compared with. Empty if it reaches no test.
    pub constants: Vec<BTreeSet<i64>>,
}

fn read(program: &Program, expr: &Expr) -> Variables {
    let mut all = Variables::new();
    expr.cells(&mut |cell| _ = all.insert(program[cell].variable));
    all
}

/// The variables of the innermost test that decides whether a node is reached.
pub fn guarding(program: &Program, node: NodeId) -> Variables {
    let branches = program.nodes.iter().filter_map(|other| match &other.action {
        Action::Branch { region, .. }
            if region.contains(&node.index()) || other.action.successors().contains(&node) =>
        {
            Some((region.len(), other))
        }
        _ => None,
    });
    let tests = branches.min_by_key(|entry| entry.0).into_iter().flat_map(|entry| entry.1.action.tests());
    tests.flat_map(|test| read(program, test)).collect()
}

fn written(program: &Program, target: &Expr) -> Variables {
    let mut all = Variables::new();
    target.targets(&mut |cell| _ = all.insert(program[cell].variable));
    all
}

fn stake(program: &Program, node: &Node) -> Stake {
    let Action::Alt(guards) = &node.action else { return Stake::Computation };
    let channels = guards.iter().filter_map(|guard| guard.offer.channel()).flat_map(ChannelId::all_of);
    let stakes =
        channels.map(|channel| if program.is_environment(channel) { Stake::Outer } else { Stake::Inner });
    let may_stop = guards.iter().all(|guard| guard.condition != Expr::TRUE);
    if may_stop { Stake::Inner } else { stakes.max().unwrap_or(Stake::Computation) }
}

impl Relevance {
    pub fn of(program: &Program, budget: &Budget) -> Result<Relevance, Spent> {
        let none = vec![Variables::new(); program.variables.len()];
        let constants = vec![BTreeSet::new(); none.len()];
        let mut this = Relevance { tests: BTreeSet::new(), sources: none.clone(), controls: none, constants };
        let stakes: Vec<Stake> = program.nodes.iter().map(|node| stake(program, node)).collect();
        let assigned = this.follow_data(program, budget)?;
        for (node, &own) in program.nodes.iter().zip(&stakes) {
            budget.poll()?;
            let mut stake = own;
            let tested: Variables =
                node.action.tests().into_iter().flat_map(|test| read(program, test)).collect();
            if let (Action::Branch { region, .. }, false) = (&node.action, tested.is_empty()) {
                stake = stakes[region.clone()].iter().copied().fold(own, Stake::max);
                for variable in assigned[region.clone()].iter().flatten().collect::<BTreeSet<_>>() {
                    this.controls[variable.index()].extend(&tested);
                }
            } else if node.action.guards().len() > 1 {
                stake = Stake::Inner;
            }
            this.tests.extend(tested.into_iter().map(|variable| (stake, node.thread, variable)));
            let channels = node.action.guards().iter().filter_map(|guard| guard.offer.channel());
            let subscripts = channels.flat_map(|channel| read(program, channel));
            this.tests.extend(subscripts.map(|variable| (Stake::Subscript, node.thread, variable)));
            for test in node.action.tests() {
                this.note_constants(program, test);
            }
            if let Action::Assign { pairs, .. } = &node.action {
                for (target, value) in pairs {
                    // A flag may hold the result of a test.
                    if matches!(target, Expr::Cell(cell) if program[*cell].scalar == Scalar::Bool) {
                        this.note_constants(program, value);
                    }
                }
            }
        }
        this.spread_constants(budget)?;
        Ok(this)
    }

    /// Fills in `sources`, and gives the variables that each node assigns.
    fn follow_data(&mut self, program: &Program, budget: &Budget) -> Result<Vec<Variables>, Spent> {
        let mut slots: FxHashMap<(ChannelId, usize, Slot), [Variables; 2]> = FxHashMap::default();
        let mut assigned = Vec::new();
        for node in &program.nodes {
            budget.poll()?;
            let mut all = Variables::new();
            let mut write = |target: &Expr, mut sources: Variables| {
                target.subscripts(&mut |cell| _ = sources.insert(program[cell].variable));
                for variable in written(program, target) {
                    self.sources[variable.index()].extend(&sources);
                    all.insert(variable);
                }
            };
            match &node.action {
                Action::Assign { pairs, .. } => {
                    for pair in pairs {
                        write(&pair.0, read(program, &pair.1));
                    }
                }
                Action::Clock { target, .. } => write(target, Variables::new()),
                _ => {}
            }
            for offer in node.action.guards().iter().map(|guard| &guard.offer) {
                let channels = offer.channel().map(ChannelId::all_of).unwrap_or_default();
                for (message, (slot, expr)) in
                    offer.messages().iter().flat_map(|it| it.fields.iter().map(move |field| (it, field)))
                {
                    budget.poll()?;
                    let variables =
                        if offer.is_send() { read(program, expr) } else { written(program, expr) };
                    for &channel in &channels {
                        let ends = slots.entry((channel, message.tag, *slot)).or_default();
                        ends[usize::from(offer.is_send())].extend(&variables);
                    }
                    if !offer.is_send() {
                        write(expr, Variables::new());
                    }
                }
            }
            assigned.push(all);
        }
        for [targets, values] in slots.into_values() {
            for target in &targets {
                self.sources[target.index()].extend(&values);
            }
        }
        Ok(assigned)
    }

    fn note_constants(&mut self, program: &Program, test: &Expr) {
        test.walk(&mut |part| match part {
            Expr::Cell(cell) => self.constants[program[*cell].variable.index()].extend([0, 1]),
            Expr::Dyadic { operands, .. } => {
                for (one, other) in [(&operands[0], &operands[1]), (&operands[1], &operands[0])] {
                    let mut constants = Vec::new();
                    other.options(&mut |option| constants.extend(option.constant()));
                    constants.truncate(CONSTANT_LIMIT);
                    if !constants.is_empty() {
                        for it in &read(program, one) {
                            self.constants[it.index()].extend(&constants);
                        }
                    }
                }
            }
            _ => {}
        });
    }

    fn spread_constants(&mut self, budget: &Budget) -> Result<(), Spent> {
        let mut pending: Vec<usize> = (0..self.sources.len()).collect();
        while let Some(variable) = pending.pop() {
            budget.poll()?;
            for source in &self.sources[variable] {
                let known = &self.constants[source.index()];
                let room = CONSTANT_LIMIT.saturating_sub(known.len());
                let new: Vec<i64> = self.constants[variable].difference(known).take(room).copied().collect();
                pending.extend((!new.is_empty()).then_some(source.index()));
                self.constants[source.index()].extend(new);
            }
        }
        Ok(())
    }

    /// The variables in tests with at least this stake, in the threads that are wanted.
    pub fn tested(&self, least: Stake, is_wanted: impl Fn(ThreadId) -> bool) -> Variables {
        self.tests.iter().filter(|test| test.0 >= least && is_wanted(test.1)).map(|test| test.2).collect()
    }

    /// The variables, with all that their values are computed from.
    pub fn origins(&self, mut all: Variables) -> Variables {
        let mut pending = Vec::from_iter(all.iter().copied());
        while let Some(id) = pending.pop() {
            pending.extend(self.sources[id.index()].iter().filter(|source| all.insert(**source)));
        }
        all
    }

    /// The variables, then those that bear on them directly, and so on.
    pub fn levels(&self, first: Variables) -> impl Iterator<Item = Variables> {
        let mut seen = first.clone();
        std::iter::successors(Some(first), move |level| {
            let causes =
                level.iter().flat_map(|it| self.sources[it.index()].union(&self.controls[it.index()]));
            Some(causes.copied().filter(|cause| seen.insert(*cause)).collect::<Variables>())
                .filter(|it| !it.is_empty())
        })
    }

    pub fn behind_tests(&self) -> Variables {
        self.behind(Stake::Computation)
    }

    pub fn behind_communication(&self) -> Variables {
        self.behind(Stake::Outer)
    }

    /// Every variable that bears on a test with at least this stake.
    pub fn behind(&self, least: Stake) -> Variables {
        self.levels(self.tested(least, |_| true)).flatten().collect()
    }
}
