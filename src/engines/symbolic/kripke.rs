//! The reachable states as the temporal logics see them. `engines/temporal` defines what each thing means.

use std::cell::Cell;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cycles::{Duty, circle, on_fair_cycles};
use super::encoding::Encoding;
use super::graph::{Edges, Graph, Move, Walk};
use super::ltl;
use super::plan::{Conclusion, Found, Plan};
use super::structure::Diagrams;
use crate::check::{Events, Problem, Purpose, Run};
use crate::diagram::{Cause, Forest, Relation, Set, Stopped};
use crate::event::Event;
use crate::logic::formula::{FormulaId, Formulas, SetId};
use crate::logic::{Atom, Fairness, Logic, Property, Strength, ctl, mu};
use crate::network::expander::RuleId;
use crate::network::movers::{Credits, Movers};
use crate::network::places::{Visitors, places};
use crate::network::{ComponentId, Network};
use crate::process::Halt;

id!(
    /// The visible events that a property cannot tell apart.
    ClassId
);

/// What a property can see of a network.
pub struct Labels {
    /// Each class has its events, under whether they are in each of the property's sets.
    classes: IndexMap<Vec<bool>, Vec<Event>, FxBuildHasher>,
    places: Vec<Visitors>,
    movers: Option<Movers>,
    fairness: Fairness,
}

impl Labels {
    pub fn new(
        problem: Problem,
        network: &Network,
        sets: &[Events],
        fairness: &Fairness,
    ) -> Result<Labels, Halt> {
        let session = problem.session;
        let mut classes: IndexMap<Vec<bool>, Vec<Event>, FxBuildHasher> = IndexMap::default();
        for event in network.visible_events() {
            let members = sets.iter().map(|set| set.contains(event, session)).collect::<Result<_, _>>()?;
            classes.entry(members).or_default().push(event);
        }
        let processes = &session.processes();
        Ok(Labels {
            classes,
            places: places(network, processes, problem.budget)?,
            movers: fairness.components.map(|_| Movers::new(network, processes)),
            fairness: fairness.clone(),
        })
    }
}

/// Something that fairness is owed to.
struct Claimant {
    strength: Strength,
    /// Whether hidden steps count, as they do for a component.
    counts_hidden: bool,
    /// Its steps, in all.
    possible: Relation,
    /// Those of them in each class, or among the hidden ones.
    steps: FxHashMap<Option<ClassId>, Edges>,
}

pub struct Kripke<'a> {
    pub encoding: &'a Encoding,
    labels: &'a Labels,
    network: &'a Network,
    pub reached: Set,
    /// Without the states that are in error. Those have no steps, and no run ends in them.
    pub healthy: Set,
    /// These have no ends of their own.
    pub hidden: Edges,
    pub classes: Vec<Edges>,
    claimants: Vec<Claimant>,
    cyclic: Edges,
    /// Of a hidden cycle.
    cyclic_duties: Vec<Duty>,
    /// The states on a fair one, once they have been needed.
    spinning: Cell<Option<Set>>,
}

/// A verdict, and the run that shows it if one does.
pub struct Answer {
    pub holds: bool,
    pub run: Option<(Walk, Run)>,
}

/// Finds the reachable states, and does the work on them unless some are unexplored.
pub fn decide(
    plan: &Plan,
    encoding: &Encoding,
    labels: &Labels,
    forest: &mut Forest,
    work: impl FnOnce(&Kripke, &mut Conclusion, &mut Forest) -> Result<(), Stopped>,
) -> Result<Conclusion, Stopped> {
    let mut all = Edges::new(&encoding.moves(), forest)?;
    let start = encoding.initial(forest);
    let mut reached = Graph::of([all.clone()]).reached_from(start, forest)?;
    let healthy = forest.disabled(reached, encoding.fault)?;
    if healthy != reached {
        all.sources = healthy;
        reached = Graph::of([all]).reached_from(start, forest)?;
    }
    let mut conclusion = Conclusion::of(reached, encoding, forest)?;
    conclusion.unexplored = plan.unexplored(encoding, &forest.values(reached)?);
    if !conclusion.is_partial() {
        work(&Kripke::new(plan, encoding, labels, reached, forest)?, &mut conclusion, forest)?;
    }
    Ok(conclusion)
}

impl<'a> Kripke<'a> {
    fn new(
        plan: &'a Plan,
        encoding: &'a Encoding,
        labels: &'a Labels,
        reached: Set,
        forest: &mut Forest,
    ) -> Result<Self, Stopped> {
        let mut classes = Vec::new();
        for events in labels.classes.values() {
            let moves = events.iter().map(|&event| Move { event, relation: encoding.of_event(event) });
            classes.push(Edges::new(&Vec::from_iter(moves), forest)?);
        }
        let mut kripke = Kripke {
            encoding,
            labels,
            network: &plan.network,
            reached,
            healthy: forest.disabled(reached, encoding.fault)?,
            hidden: Edges::new(&encoding.moves()[..1], forest)?,
            classes,
            claimants: Vec::new(),
            cyclic: plan.cyclic_edges(encoding, forest)?,
            cyclic_duties: vec![Duty::to_take([0])],
            spinning: Cell::new(None),
        };
        for &(strength, set) in &labels.fairness.sets {
            let steps = kripke.class_ids().filter(|&class| kripke.is_in(class, set));
            let steps = steps.map(|class| (Some(class), kripke.classes[class.index()].clone())).collect();
            kripke.add_claimant(strength, false, steps, forest)?;
        }
        if let Some(strength) = labels.fairness.events {
            for class in kripke.class_ids() {
                for each in kripke.classes[class.index()].moves.clone().iter() {
                    let steps = FxHashMap::from_iter([(Some(class), Edges::new(&[*each], forest)?)]);
                    kripke.add_claimant(strength, false, steps, forest)?;
                }
            }
        }
        if let (Some(strength), Some(movers)) = (labels.fairness.components, &labels.movers) {
            kripke.add_components(strength, movers, plan, forest)?;
        }
        Ok(kripke)
    }

    fn add_claimant(
        &mut self,
        strength: Strength,
        counts_hidden: bool,
        steps: FxHashMap<Option<ClassId>, Edges>,
        forest: &mut Forest,
    ) -> Result<Relation, Stopped> {
        let possible = forest.any_of(steps.values().map(|edges| edges.relation))?;
        self.claimants.push(Claimant { strength, counts_hidden, possible, steps });
        Ok(possible)
    }

    fn add_components(
        &mut self,
        strength: Strength,
        movers: &Movers,
        plan: &Plan,
        forest: &mut Forest,
    ) -> Result<(), Stopped> {
        let mut class_of = FxHashMap::default();
        for (class, events) in self.class_ids().zip(self.labels.classes.values()) {
            class_of.extend(events.iter().map(|&event| (event, class)));
        }
        let count = self.network.components.len();
        let mut moves: Vec<FxHashMap<Option<ClassId>, Vec<Move>>> = vec![FxHashMap::default(); count];
        let mut cyclic = vec![Vec::new(); count];
        for (number, rule) in
            self.network.rules.iter().enumerate().filter(|entry| entry.1.event != Event::FAULT)
        {
            let parties = movers.parties(RuleId::new(number));
            let mut guards = Vec::new();
            let mut all_finished = Relation::IDENTITY;
            for &party in parties {
                let finished = self.encoding.guard(party, movers.finished(party), forest)?;
                all_finished = forest.then(all_finished, finished)?;
                guards.push(self.encoding.unless(finished, forest)?);
            }
            for (party, unfinished) in parties.iter().zip(guards).filter(|entry| movers.is_credited(*entry.0))
            {
                let credited = forest.either(unfinished, all_finished)?;
                let own =
                    Move { event: rule.event, relation: forest.then(credited, self.encoding.rules[number])? };
                moves[party.index()].entry(class_of.get(&rule.event).copied()).or_default().push(own);
                if plan.is_cyclic(number) {
                    cyclic[party.index()].push(own);
                }
            }
        }
        for (moves, cyclic) in moves.into_iter().zip(cyclic).filter(|entry| !entry.0.is_empty()) {
            let mut steps = FxHashMap::default();
            for (class, moves) in moves {
                steps.insert(class, Edges::new(&moves, forest)?);
            }
            let possible = self.add_claimant(strength, true, steps, forest)?;
            let meeting = vec![(0, Some(Edges::new(&cyclic, forest)?))];
            self.cyclic_duties.push(Duty { strength, possible, counted: vec![0], meeting });
        }
        Ok(())
    }

    pub fn class_ids(&self) -> impl Iterator<Item = ClassId> + use<> {
        (0..self.classes.len()).map(ClassId::new)
    }

    pub fn is_in(&self, class: ClassId, set: SetId) -> bool {
        self.labels.classes.keys()[class.index()][set.index()]
    }

    /// The hidden edges between reachable states.
    pub fn hidden_graph(&self, forest: &mut Forest) -> Result<Graph, Stopped> {
        Ok(Graph::of([self.hidden.between(self.healthy, self.reached, forest)?]))
    }

    /// The edges of some classes between reachable states.
    pub fn graph_of(
        &self,
        is_wanted: impl Fn(ClassId) -> bool,
        forest: &mut Forest,
    ) -> Result<Graph, Stopped> {
        let classes = self.class_ids().filter(|&class| is_wanted(class));
        let edges =
            classes.map(|class| self.classes[class.index()].between(self.healthy, self.reached, forest));
        Ok(Graph { edges: edges.collect::<Result<_, _>>()? })
    }

    /// For paths forward. With no bound that it can do without, it shares its work with the first search.
    pub fn whole_graph(&self, forest: &mut Forest) -> Result<Graph, Stopped> {
        let all = Edges::new(&self.encoding.moves(), forest)?;
        Ok(Graph::of([all.between(self.bound(), Set::ALL, forest)?]))
    }

    /// The least that must be said of the sources of edges, going forward.
    pub fn bound(&self) -> Set {
        if self.healthy == self.reached { Set::ALL } else { self.healthy }
    }

    /// What fairness asks of a cycle, in a graph whose edges are of these classes or hidden.
    pub fn duties(&self, kinds: &[Option<ClassId>]) -> Vec<Duty> {
        let visible = || (0..kinds.len()).filter(|&position| kinds[position].is_some());
        let mut duties = vec![Duty::to_take(visible())];
        for claimant in &self.claimants {
            let part =
                |position: usize| Some((position, Some(claimant.steps.get(&kinds[position])?.clone())));
            duties.push(Duty {
                strength: claimant.strength,
                possible: claimant.possible,
                counted: if claimant.counts_hidden {
                    (0..kinds.len()).collect()
                } else {
                    visible().collect()
                },
                meeting: (0..kinds.len()).filter_map(part).collect(),
            });
        }
        duties
    }

    /// The members of the set in which an atom about the state holds.
    pub fn satisfying(&self, atom: Atom, set: Set, forest: &mut Forest) -> Result<Set, Stopped> {
        let of_classes = |is_wanted: &dyn Fn(ClassId) -> bool| {
            Vec::from_iter(
                self.class_ids()
                    .filter(|&class| is_wanted(class))
                    .map(|class| self.classes[class.index()].relation),
            )
        };
        let guards = match atom {
            Atom::Does(_) => Vec::new(),
            Atom::Offers(events) => of_classes(&|class| self.is_in(class, events)),
            Atom::OffersOther(events) => of_classes(&|class| !self.is_in(class, events)),
            Atom::Deadlock => {
                let any = forest.any_of(of_classes(&|_| true).into_iter().chain([self.hidden.relation]))?;
                return forest.disabled(set, any);
            }
            Atom::At(place) => {
                let mut guards = Vec::new();
                for (component, is_there) in &self.labels.places[place.index()] {
                    let mut component = ComponentId::new(*component);
                    let mut guard = self.encoding.guard(component, is_there, forest)?;
                    while let Some((control, running)) = &self.network.components[component.index()].gate {
                        component = *control;
                        let runs = self.encoding.guard(component, running, forest)?;
                        guard = forest.then(guard, runs)?;
                    }
                    guards.push(guard);
                }
                guards
            }
        };
        let any = forest.any_of(guards)?;
        forest.enabled(set, any)
    }

    fn spinning(&self, forest: &mut Forest) -> Result<Set, Stopped> {
        if self.spinning.get().is_none() {
            self.spinning.set(Some(on_fair_cycles(&self.cyclic, &self.cyclic_duties, self.healthy, forest)?));
        }
        Ok(self.spinning.get().unwrap_or_default())
    }

    /// The states in which a fair run can stop, or through which it can diverge.
    pub fn idle(&self, forest: &mut Forest) -> Result<Set, Stopped> {
        let stopped = self.satisfying(Atom::Deadlock, self.healthy, forest)?;
        let spinning = self.spinning(forest)?;
        let owed = self.claimants.iter().filter(|claimant| !claimant.counts_hidden);
        let owed = forest.any_of(owed.map(|claimant| claimant.possible))?;
        let spinning = forest.disabled(spinning, owed)?;
        forest.union(stopped, spinning)
    }

    /// Spells out the idling at the end of a walk, and gives the step at which its loop starts.
    pub fn go_idle(&self, walk: &mut Walk, forest: &mut Forest) -> Result<usize, Stopped> {
        let start = walk.events.len();
        let mut state = walk.end().clone();
        // The observer has no part in it.
        state[0] = 0;
        let spinning = self.spinning(forest)?;
        if forest.contains(spinning, &state) {
            let mut cycle = Walk::at(state);
            circle(&mut cycle, &self.cyclic, &self.cyclic_duties, spinning, forest)?;
            walk.join(cycle);
        }
        Ok(start)
    }

    /// Says whether some state is in error, and if so adds the way to it.
    pub fn finds_fault(&self, conclusion: &mut Conclusion, forest: &mut Forest) -> Result<bool, Stopped> {
        let faulty = forest.difference(self.reached, self.healthy)?;
        if !faulty.is_empty() {
            let mut walk = Walk::at(self.encoding.initial_state());
            walk.go(&self.whole_graph(forest)?, faulty, forest)?;
            let run = Run { loop_start: None, decided: None, purpose: Purpose::Fault };
            conclusion.found.push(Found::Run(self.encoding.trace(&walk), run));
        }
        Ok(!faulty.is_empty())
    }

    fn check_branching(
        &self,
        logic: Logic,
        formulas: &Formulas,
        root: FormulaId,
        explains: bool,
        forest: &mut Forest,
    ) -> Result<Answer, Stopped> {
        let mut diagrams = Diagrams { kripke: self, forest, walk: Walk::at(self.encoding.initial_state()) };
        let check = if logic == Logic::Mu { mu::check } else { ctl::check };
        let judgement = check(&mut diagrams, formulas, root, explains)?;
        Ok(match judgement.is_shown {
            true => Answer::shown_by(judgement.holds, diagrams.walk, judgement.loop_start, None),
            false => Answer::bare(judgement.holds),
        })
    }

    /// Only a run that refutes an LTL formula counts for more than an error.
    pub fn satisfies(
        &self,
        property: &Property,
        warns: bool,
        conclusion: &mut Conclusion,
        forest: &mut Forest,
    ) -> Result<(), Stopped> {
        if property.logic != Logic::Ltl && self.finds_fault(conclusion, forest)? {
            return Ok(());
        }
        let check = |formulas: &Formulas, root: FormulaId, explains: bool, forest: &mut Forest| match property
            .logic
        {
            Logic::Ltl => ltl::check(self, formulas, root, explains, forest),
            logic => self.check_branching(logic, formulas, root, explains, forest),
        };
        let answer = check(&property.formulas, property.root, true, forest)?;
        if answer.holds && self.finds_fault(conclusion, forest)? {
            return Ok(());
        }
        let credits = self.labels.movers.as_ref().map_or(Credits::Exact, |movers| movers.credits);
        conclusion.doubt = credits.doubt(answer.holds && property.logic == Logic::Ltl);
        if self.healthy == self.reached {
            conclusion.warnings = property.blind_spots(|atom| {
                let inside = self.satisfying(atom, self.reached, forest)?;
                let entering = self.hidden_graph(forest)?.before(inside, forest)?;
                Ok(!forest.is_subset(entering, inside)?)
            })?;
            if answer.holds && warns {
                let holds = |formulas: &Formulas, root| Ok(check(formulas, root, false, forest)?.holds);
                match property.warn(&mut conclusion.warnings, holds) {
                    Err(Stopped) if forest.cause != Cause::OutOfWork => conclusion.lacks_warnings = true,
                    result => result?,
                }
            }
        }
        if let Some((walk, run)) = answer.run {
            conclusion.found.push(Found::Run(self.encoding.trace(&walk), run));
        }
        Ok(())
    }
}

impl Answer {
    pub fn bare(holds: bool) -> Answer {
        Answer { holds, run: None }
    }

    pub fn shown_by(holds: bool, walk: Walk, loop_start: Option<usize>, decided: Option<usize>) -> Answer {
        let purpose = if holds { Purpose::Witness } else { Purpose::Counterexample };
        Answer { holds, run: Some((walk, Run { loop_start, decided, purpose })) }
    }
}
