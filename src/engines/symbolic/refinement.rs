//! Deadlock, divergence, determinism and refinement, from the reachable states.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cycles::{Duty, Hull};
use super::encoding::{Encoding, OBSERVER};
use super::graph::{Edges, Graph, Move, Walk};
use super::plan::{Conclusion, Found, Plan};
use crate::check::{Ending, Wrong};
use crate::diagram::{Forest, Relation, Set, Side, Stopped};
use crate::engines::explicit::{Description, Mode};
use crate::event::Event;

/// What must not happen.
#[derive(Default)]
pub struct Refinement {
    pub forbids_deadlock: Option<Ending>,
    pub forbids_divergence: bool,
    pub forbids_nondeterminism: bool,
    /// The nodes of the observer, if there is one. Those that have not been needed yet are not described.
    pub nodes: Vec<Option<Description>>,
    /// The observer's nodes are the prefixes of a trace that must be possible.
    pub wants_trace: bool,
}

/// The search of one network beside its observer.
struct Product<'a> {
    plan: &'a Plan,
    goal: &'a Refinement,
    encoding: &'a Encoding,
    graph: Graph,
    reached: Set,
    /// The states in which anything can still go wrong.
    live: Set,
}

fn numbered(nodes: &[Option<Description>]) -> impl Iterator<Item = (u32, &Description)> {
    (0..).zip(nodes).filter_map(|(number, node)| Some((number, node.as_ref()?)))
}

impl Refinement {
    pub fn decide(
        &self,
        plan: &Plan,
        encoding: &Encoding,
        forest: &mut Forest,
    ) -> Result<Conclusion, Stopped> {
        let moves = self.moves(encoding, forest)?;
        let graph = Graph::of([Edges::new(&moves, forest)?]);
        let reached = graph.reached_from(encoding.initial(forest), forest)?;
        let live = self.at_nodes(reached, |mode| !matches!(mode, Mode::Done | Mode::Faulty), forest)?;
        let product = Product { plan, goal: self, encoding, graph, reached, live };
        let mut conclusion = Conclusion::of(reached, encoding, forest)?;
        if let Some(found) = product.counterexample(&mut conclusion, forest)? {
            conclusion.found.push(found);
            return Ok(conclusion);
        }
        let values = forest.values(reached)?;
        let met = &values[OBSERVER as usize - 1];
        let furthest = met[met.len() - 1];
        let has_trace = self.wants_trace && furthest as usize == self.nodes.len() - 1;
        if has_trace && numbered(&self.nodes).all(|(_, node)| node.acceptances.is_none()) {
            conclusion.holds_despite_faults = true;
            return Ok(conclusion);
        }
        conclusion.unexplored = plan.unexplored(encoding, &values);
        conclusion.undescribed = met.clone();
        conclusion.undescribed.retain(|&node| self.nodes.get(node as usize).is_some_and(Option::is_none));
        if conclusion.is_partial() {
            return Ok(conclusion);
        }
        conclusion.found.extend(product.fault(forest)?);
        if self.wants_trace && !has_trace && conclusion.found.is_empty() {
            let guard = forest.guard(OBSERVER, [furthest])?;
            let walk = product.walk_to(forest.enabled(reached, guard)?, forest)?;
            conclusion.found.push(Found::Path(encoding.trace(&walk), Wrong::Impossible));
        }
        Ok(conclusion)
    }

    /// The network's moves, each with the observer's beside it.
    fn moves(&self, encoding: &Encoding, forest: &mut Forest) -> Result<Vec<Move>, Stopped> {
        let mut moves = encoding.moves();
        if self.forbids_deadlock == Some(Ending::Allowed) {
            moves.retain(|each| each.event != Event::TICK);
        }
        if self.nodes.is_empty() {
            return Ok(moves);
        }
        let mut steps: FxHashMap<Event, Vec<(u32, u32)>> = FxHashMap::default();
        for (number, node) in numbered(&self.nodes) {
            forest.spend(1 + node.edges.len() / 4)?;
            for &(event, next) in &node.edges {
                steps.entry(event).or_default().push((number, next.0));
            }
        }
        for each in &mut moves[1..] {
            let pairs = steps.remove(&each.event).unwrap_or_default();
            // An event that the observer takes no notice of stays local.
            if pairs.len() < self.nodes.len() || pairs.iter().any(|(from, to)| from != to) {
                let observer = forest.local(OBSERVER, &pairs, Relation::IDENTITY)?;
                each.relation = forest.then(each.relation, observer)?;
            }
        }
        Ok(moves)
    }

    fn at_nodes(
        &self,
        set: Set,
        is_wanted: impl Fn(Mode) -> bool,
        forest: &mut Forest,
    ) -> Result<Set, Stopped> {
        if self.nodes.is_empty() {
            return Ok(if is_wanted(Mode::Allow) { set } else { Set::EMPTY });
        }
        let nodes = numbered(&self.nodes).filter(|entry| is_wanted(entry.1.mode));
        let guard = forest.guard(OBSERVER, nodes.map(|entry| entry.0))?;
        forest.enabled(set, guard)
    }
}

impl Product<'_> {
    fn walk_to(&self, goal: Set, forest: &mut Forest) -> Result<Walk, Stopped> {
        let mut walk = Walk::at(self.encoding.initial_state());
        walk.go(&self.graph, goal, forest)?;
        Ok(walk)
    }

    fn node_at(&self, walk: &Walk) -> Option<&Description> {
        self.goal.nodes.get(walk.end()[OBSERVER as usize - 1] as usize)?.as_ref()
    }

    fn counterexample(
        &self,
        conclusion: &mut Conclusion,
        forest: &mut Forest,
    ) -> Result<Option<Found>, Stopped> {
        let encoding = self.encoding;
        let forbidden = self.forbidden(forest)?;
        let wrong_event = forest.enabled(self.live, forbidden.relation)?;
        let refusing = self.refusing(forest)?;
        let hidden = Edges::new(&encoding.moves()[..1], forest)?;
        let hidden = Graph::of([hidden.between(self.live, self.live, forest)?]);
        let duties = [Duty::to_take([0])];
        let mut hull = None;
        if self.goal.forbids_divergence {
            let cyclic = Graph::of([self.plan.cyclic_edges(encoding, forest)?]);
            hull = Some(Hull::new(&cyclic, &duties, self.live, forest)?);
        }
        let divergent = hidden.reaching(hull.as_ref().map_or(Set::EMPTY, |hull| hull.states), forest)?;
        let wrong = forest.union(wrong_event, refusing)?;
        let wrong = forest.union(wrong, divergent)?;
        if wrong.is_empty() {
            return if self.goal.forbids_nondeterminism {
                self.nondeterminism(conclusion, forest)
            } else {
                Ok(None)
            };
        }
        let mut walk = self.walk_to(wrong, forest)?;
        conclusion.is_shortest = walk.is_shortest;
        let node = self.node_at(&walk);
        let wrong = if walk.try_step(&forbidden, Set::ALL, forest)? {
            Wrong::Event(node.iter().flat_map(|node| &node.edges).map(|edge| edge.0).collect())
        } else if forest.contains(refusing, walk.end()) {
            Wrong::Refusal(node.and_then(|node| node.acceptances.clone()).unwrap_or_default())
        } else {
            Wrong::Divergence(hull.expect("the state diverges").lasso(&mut walk, &hidden, &duties, forest)?)
        };
        Ok(Some(Found::Path(encoding.trace(&walk), wrong)))
    }

    /// The steps for which the observer has none. They leave it as it is.
    fn forbidden(&self, forest: &mut Forest) -> Result<Edges, Stopped> {
        let mut moves = Vec::new();
        for &Move { event, relation } in self.encoding.visible.iter().filter(|_| !self.goal.nodes.is_empty())
        {
            forest.spend(self.goal.nodes.len() / 4)?;
            let forbids = |node: &Description| {
                node.mode == Mode::Forbid && node.edges.binary_search_by_key(&event, |edge| edge.0).is_err()
            };
            let nodes = numbered(&self.goal.nodes).filter(|entry| forbids(entry.1));
            let guard = forest.guard(OBSERVER, nodes.map(|entry| entry.0))?;
            moves.push(Move { event, relation: forest.then(relation, guard)? });
        }
        Edges::new(&moves, forest)
    }

    /// What a faulty state would have offered is unknown, so it is not stable.
    fn unstable(&self, forest: &mut Forest) -> Result<Relation, Stopped> {
        forest.either(self.encoding.hidden, self.encoding.fault)
    }

    /// The stable states that offer too little.
    fn refusing(&self, forest: &mut Forest) -> Result<Set, Stopped> {
        let unstable = self.unstable(forest)?;
        if self.goal.forbids_deadlock.is_some() {
            let any =
                forest.any_of(self.encoding.visible.iter().map(|each| each.relation).chain([unstable]))?;
            return forest.disabled(self.live, any);
        }
        let mut alike: IndexMap<&[Vec<Event>], Vec<u32>, FxBuildHasher> = IndexMap::default();
        for (number, node) in numbered(&self.goal.nodes) {
            if let Some(acceptances) = &node.acceptances {
                alike.entry(acceptances).or_default().push(number);
            }
        }
        let mut refusing = Set::EMPTY;
        for (acceptances, nodes) in alike {
            let stable = forest.disabled(self.live, unstable)?;
            let guard = forest.guard(OBSERVER, nodes)?;
            let mut suspects = forest.enabled(stable, guard)?;
            for acceptance in acceptances {
                let mut accepted = suspects;
                for &event in acceptance {
                    forest.spend(1)?;
                    accepted = forest.enabled(accepted, self.encoding.of_event(event))?;
                }
                suspects = forest.difference(suspects, accepted)?;
            }
            refusing = forest.union(refusing, suspects)?;
        }
        Ok(refusing)
    }

    /// Runs two copies of the process on one trace, for a state in which the first refuses what the second can do.
    fn nondeterminism(
        &self,
        conclusion: &mut Conclusion,
        forest: &mut Forest,
    ) -> Result<Option<Found>, Stopped> {
        let encoding = self.encoding;
        let mut moves = Vec::new();
        let mut splits = Vec::new();
        for side in [Side::First, Side::Second] {
            moves.push(Move { event: Event::TAU, relation: forest.on_side(side, encoding.hidden)? });
        }
        for &Move { event, relation } in &encoding.visible {
            let first = forest.on_side(Side::First, relation)?;
            let second = forest.on_side(Side::Second, relation)?;
            moves.push(Move { event, relation: forest.then(first, second)? });
            let refuses = encoding.unless(relation, forest)?;
            let refuses = forest.on_side(Side::First, refuses)?;
            splits.push(Move { event, relation: forest.then(refuses, second)? });
        }
        let graph = Graph::of([Edges::new(&moves, forest)?]);
        let splits = Edges::new(&splits, forest)?;
        let mut walk = Walk::at(encoding.initial_state().repeat(2));
        let start = forest.single(walk.end());
        let pairs = graph.reached_from(start, forest)?;
        let unstable = self.unstable(forest)?;
        let unstable = forest.on_side(Side::First, unstable)?;
        let stable = forest.disabled(pairs, unstable)?;
        let split = forest.enabled(stable, splits.relation)?;
        if split.is_empty() {
            return Ok(None);
        }
        walk.go(&graph, split, forest)?;
        conclusion.is_shortest = walk.is_shortest;
        let [refusing, mut accepting] = [Side::First, Side::Second].map(|side| {
            let mut own = Walk::at(encoding.initial_state());
            for (&event, pair) in walk.events.iter().zip(&walk.states[1..]) {
                if event != Event::TAU || side.of(pair) != *own.end() {
                    own.events.push(event);
                    own.states.push(side.of(pair));
                }
            }
            own
        });
        walk.step(&splits, Set::ALL, forest)?;
        let event = walk.events[walk.events.len() - 1];
        accepting.events.push(event);
        accepting.states.push(Side::Second.of(walk.end()));
        Ok(Some(Found::Nondeterminism {
            refusing: encoding.trace(&refusing),
            accepting: encoding.trace(&accepting),
            event,
        }))
    }

    /// The way to an error, in the implementation or the specification.
    fn fault(&self, forest: &mut Forest) -> Result<Option<Found>, Stopped> {
        let own = forest.enabled(self.live, self.encoding.fault)?;
        let theirs = self.goal.at_nodes(self.reached, |mode| mode == Mode::Faulty, forest)?;
        let faulty = forest.union(own, theirs)?;
        if faulty.is_empty() {
            return Ok(None);
        }
        let mut walk = self.walk_to(faulty, forest)?;
        let mut wrong = Wrong::SpecificationFault;
        if forest.contains(own, walk.end()) {
            let fault = Edges::new(&[Move { event: Event::FAULT, relation: self.encoding.fault }], forest)?;
            walk.step(&fault, Set::ALL, forest)?;
            wrong = Wrong::Fault;
        }
        Ok(Some(Found::Path(self.encoding.trace(&walk), wrong)))
    }
}
