//! A graph whose edges are given in sets, and the paths in it.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::diagram::{Forest, Relation, Set, State, Stopped};
use crate::event::Event;

/// The work for which a shortest path is sought, beside as much again as has been done so far.
const BREADTH_FIRST_WORK: u64 = 100_000;

/// The steps of one event.
#[derive(Clone, Copy)]
pub struct Move {
    pub event: Event,
    pub relation: Relation,
}

/// The steps of some moves from one set to another.
#[derive(Clone)]
pub struct Edges {
    pub moves: Rc<[Move]>,
    /// The union of the moves, and then `effect`.
    pub relation: Relation,
    /// What every move does to the observer, besides.
    pub effect: Relation,
    pub sources: Set,
    pub targets: Set,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub edges: Vec<Edges>,
}

/// Edges with the same ends, as one relation.
#[derive(Clone, Copy)]
struct Bundle {
    relation: Relation,
    sources: Set,
    targets: Set,
    /// Where its steps can follow one another, and all the steps that may be taken anywhere in there.
    inside: Set,
    inner: Relation,
}

/// One state more than there are events.
#[derive(Clone)]
pub struct Walk {
    pub states: Vec<State>,
    pub events: Vec<Event>,
    pub is_shortest: bool,
}

impl Edges {
    pub fn new(moves: &[Move], forest: &mut Forest) -> Result<Edges, Stopped> {
        let relation = forest.any_of(moves.iter().map(|each| each.relation))?;
        Ok(Edges {
            moves: moves.into(),
            relation,
            effect: Relation::IDENTITY,
            sources: Set::ALL,
            targets: Set::ALL,
        })
    }

    pub fn with_effect(&self, effect: Relation, forest: &mut Forest) -> Result<Edges, Stopped> {
        Ok(Edges { relation: forest.then(self.relation, effect)?, effect, ..self.clone() })
    }

    /// Those of them that are also among `part`, which has no ends or effect of its own.
    pub fn only(&self, part: &Edges, forest: &mut Forest) -> Result<Edges, Stopped> {
        Ok(Edges { sources: self.sources, targets: self.targets, ..part.with_effect(self.effect, forest)? })
    }

    pub fn between(&self, sources: Set, targets: Set, forest: &mut Forest) -> Result<Edges, Stopped> {
        let sources = forest.intersection(self.sources, sources)?;
        Ok(Edges { sources, targets: forest.intersection(self.targets, targets)?, ..self.clone() })
    }

    pub fn after(&self, set: Set, forest: &mut Forest) -> Result<Set, Stopped> {
        let from = forest.intersection(set, self.sources)?;
        forest.image(from, self.relation, self.targets)
    }

    fn event(&self, source: &State, target: &State, forest: &mut Forest) -> Result<Option<Event>, Stopped> {
        if !forest.contains(self.sources, source)
            || !forest.contains(self.targets, target)
            || !forest.relates(self.relation, source, target)
        {
            return Ok(None);
        }
        // The effect is on the lowest level, which such moves leave alone.
        let mut unobserved = target.clone();
        if self.effect != Relation::IDENTITY {
            unobserved[0] = source[0];
        }
        forest.spend(self.moves.len() + source.len())?;
        Ok(self
            .moves
            .iter()
            .find(|each| forest.relates(each.relation, source, &unobserved))
            .map(|each| each.event))
    }
}

impl Walk {
    pub fn at(state: State) -> Walk {
        Walk { states: vec![state], events: Vec::new(), is_shortest: true }
    }

    pub fn end(&self) -> &State {
        &self.states[self.events.len()]
    }

    /// Takes one of the edges into the set. There must be one.
    pub fn step(&mut self, edges: &Edges, into: Set, forest: &mut Forest) -> Result<(), Stopped> {
        assert!(self.try_step(edges, into, forest)?, "the step is possible");
        Ok(())
    }

    /// The same with any edges of a graph.
    pub fn step_in(&mut self, graph: &Graph, into: Set, forest: &mut Forest) -> Result<(), Stopped> {
        for edges in &graph.edges {
            if self.try_step(edges, into, forest)? {
                return Ok(());
            }
        }
        unreachable!("the step is possible")
    }

    pub fn try_step(&mut self, edges: &Edges, into: Set, forest: &mut Forest) -> Result<bool, Stopped> {
        let here = forest.single(self.end());
        let next = edges.after(here, forest)?;
        let next = forest.intersection(next, into)?;
        let Some(target) = forest.pick(next, self.end()) else { return Ok(false) };
        self.events.push(edges.event(self.end(), &target, forest)?.expect("some move has led there"));
        self.states.push(target);
        Ok(true)
    }

    /// Goes on to the goal, which must be within reach.
    pub fn go(&mut self, graph: &Graph, goal: Set, forest: &mut Forest) -> Result<(), Stopped> {
        if forest.contains(goal, self.end()) {
            return Ok(());
        }
        let start = forest.single(self.end());
        let near = self.end().clone();
        self.join(graph.path(start, goal, &near, forest)?);
        Ok(())
    }

    /// The other starts where this one ends.
    pub fn join(&mut self, other: Walk) {
        self.states.extend(other.states.into_iter().skip(1));
        self.events.extend(other.events);
        self.is_shortest &= other.is_shortest;
    }
}

impl Graph {
    pub fn of(edges: impl IntoIterator<Item = Edges>) -> Graph {
        Graph { edges: edges.into_iter().collect() }
    }

    pub fn within(&self, set: Set, forest: &mut Forest) -> Result<Graph, Stopped> {
        let edges = self.edges.iter().map(|edges| edges.between(set, set, forest));
        Ok(Graph { edges: edges.collect::<Result<_, _>>()? })
    }

    fn bundles(&self, is_backward: bool, forest: &mut Forest) -> Result<Vec<Bundle>, Stopped> {
        let mut by_ends: IndexMap<(Set, Set), Vec<Relation>, FxBuildHasher> = IndexMap::default();
        for edges in self.edges.iter().filter(|edges| edges.relation != Relation::NONE) {
            if !edges.sources.is_empty() && !edges.targets.is_empty() {
                by_ends.entry((edges.sources, edges.targets)).or_default().push(edges.relation);
            }
        }
        let mut bundles = Vec::new();
        for ((mut sources, mut targets), relations) in by_ends {
            let mut relation = forest.any_of(relations)?;
            if is_backward {
                relation = forest.inverse(relation)?;
                std::mem::swap(&mut sources, &mut targets);
            }
            let inside = forest.intersection(sources, targets)?;
            bundles.push(Bundle { relation, sources, targets, inside, inner: relation });
        }
        // Without this, a path that alternates between two bundles would take a round for each step.
        for number in 0..bundles.len() {
            for other in 0..bundles.len() {
                if other != number && forest.is_subset(bundles[number].inside, bundles[other].inside)? {
                    bundles[number].inner = forest.either(bundles[number].inner, bundles[other].relation)?;
                }
            }
        }
        Ok(bundles)
    }

    /// Going backward, the sources of all edges must be bounded, or this would find states that cannot be reached.
    pub fn before(&self, set: Set, forest: &mut Forest) -> Result<Set, Stopped> {
        image(&self.bundles(true, forest)?, set, forest)
    }

    pub fn after(&self, set: Set, forest: &mut Forest) -> Result<Set, Stopped> {
        image(&self.bundles(false, forest)?, set, forest)
    }

    /// The set, and all that it reaches.
    pub fn reached_from(&self, set: Set, forest: &mut Forest) -> Result<Set, Stopped> {
        close(&self.bundles(false, forest)?, set, forest, |_, _| Ok(false))
    }

    /// The set, and all that reach it.
    pub fn reaching(&self, set: Set, forest: &mut Forest) -> Result<Set, Stopped> {
        close(&self.bundles(true, forest)?, set, forest, |_, _| Ok(false))
    }

    /// Whether the walk takes one of the edges, from the given step on.
    pub fn has_step_of(&self, walk: &Walk, start: usize, forest: &mut Forest) -> Result<bool, Stopped> {
        for (pair, &event) in walk.states[start..].windows(2).zip(&walk.events[start..]) {
            for edges in &self.edges {
                forest.spend(1)?;
                if edges.moves.iter().any(|each| each.event == event)
                    && edges.event(&pair[0], &pair[1], forest)? == Some(event)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// From one set to the other, which must be within its reach. It is a shortest path if that is cheap to find.
    pub fn path(&self, start: Set, goal: Set, near: &State, forest: &mut Forest) -> Result<Walk, Stopped> {
        let bundles = self.bundles(false, forest)?;
        let units = BREADTH_FIRST_WORK.max(forest.work() / 2);
        let shortest = forest.attempt(units, |forest| breadth_first(&bundles, start, goal, near, forest))?;
        let is_shortest = shortest.is_some();
        let mut states = match shortest {
            Some(states) => states,
            None => without_loops(by_saturation(&bundles, start, goal, near, forest)?),
        };
        states.reverse();
        let mut events = Vec::new();
        for pair in states.windows(2) {
            let mut event = None;
            for edges in &self.edges {
                if event.is_none() {
                    event = edges.event(&pair[0], &pair[1], forest)?;
                }
            }
            events.push(event.expect("a path follows edges"));
        }
        Ok(Walk { states, events, is_shortest })
    }
}

fn image(bundles: &[Bundle], set: Set, forest: &mut Forest) -> Result<Set, Stopped> {
    let mut all = Set::EMPTY;
    for bundle in bundles {
        let from = forest.intersection(set, bundle.sources)?;
        let some = forest.image(from, bundle.relation, bundle.targets)?;
        all = forest.union(all, some)?;
    }
    Ok(all)
}

/// What one way of taking a bundle added to a closure.
struct Round {
    before: Set,
    after: Set,
    bundle: Bundle,
    /// Whether it took any number of steps inside, or else one.
    is_saturation: bool,
}

/// Takes each bundle in turn until none adds anything, or `is_enough` says so.
fn close(
    bundles: &[Bundle],
    mut reached: Set,
    forest: &mut Forest,
    mut is_enough: impl FnMut(Round, &mut Forest) -> Result<bool, Stopped>,
) -> Result<Set, Stopped> {
    loop {
        let start = reached;
        for &bundle in bundles {
            forest.spend(1)?;
            for is_saturation in [true, false] {
                let from = forest
                    .intersection(reached, if is_saturation { bundle.inside } else { bundle.sources })?;
                let more = match is_saturation {
                    true => forest.saturate(from, bundle.inner, bundle.inside)?,
                    false if bundle.sources == bundle.targets => continue,
                    false => forest.image(from, bundle.relation, bundle.targets)?,
                };
                let before = reached;
                reached = forest.union(reached, more)?;
                if reached != before
                    && is_enough(Round { before, after: reached, bundle, is_saturation }, forest)?
                {
                    return Ok(reached);
                }
            }
        }
        if reached == start || matches!(bundles, [only] if only.sources == only.targets) {
            return Ok(reached);
        }
    }
}

/// From the goal backwards.
fn breadth_first(
    bundles: &[Bundle],
    start: Set,
    goal: Set,
    near: &State,
    forest: &mut Forest,
) -> Result<Vec<State>, Stopped> {
    let mut layers = Vec::new();
    let mut frontier = start;
    let mut seen = start;
    let mut path = loop {
        let arrived = forest.intersection(frontier, goal)?;
        if let Some(end) = forest.pick(arrived, near) {
            break vec![end];
        }
        layers.push(frontier);
        let next = image(bundles, frontier, forest)?;
        frontier = forest.difference(next, seen)?;
        assert!(!frontier.is_empty(), "the goal is within reach");
        seen = forest.union(seen, frontier)?;
    };
    for layer in layers.into_iter().rev() {
        let mut source = None;
        for bundle in bundles {
            if source.is_none() && forest.contains(bundle.targets, &path[path.len() - 1]) {
                let from = forest.intersection(layer, bundle.sources)?;
                source = forest.predecessor(from, bundle.relation, &path[path.len() - 1])?;
            }
        }
        path.push(source.expect("a state has a predecessor in the layer before"));
    }
    Ok(path)
}

/// From the goal backwards.
fn by_saturation(
    bundles: &[Bundle],
    start: Set,
    goal: Set,
    near: &State,
    forest: &mut Forest,
) -> Result<Vec<State>, Stopped> {
    let mut rounds = Vec::new();
    let reached = close(bundles, start, forest, |round, forest| {
        let arrived = forest.intersection(round.after, goal)?;
        rounds.push(round);
        Ok(!arrived.is_empty())
    })?;
    let arrived = forest.intersection(reached, goal)?;
    let mut path = vec![forest.pick(arrived, near).expect("the goal is within reach")];
    for Round { before, bundle, is_saturation, .. } in rounds.into_iter().rev() {
        if forest.contains(before, &path[path.len() - 1]) {
            continue;
        }
        if is_saturation {
            let from = forest.intersection(before, bundle.inside)?;
            forest.trace_back(&mut path, from, bundle.inner, bundle.inside)?;
        } else {
            let from = forest.intersection(before, bundle.sources)?;
            let source = forest.predecessor(from, bundle.relation, &path[path.len() - 1])?;
            path.push(source.expect("the round has led there"));
        }
    }
    Ok(path)
}

fn without_loops(states: Vec<State>) -> Vec<State> {
    let last_visits: FxHashMap<&State, usize> = states.iter().zip(0..).collect();
    let mut kept = Vec::new();
    let mut position = 0;
    while let Some(state) = states.get(position) {
        kept.push(state.clone());
        position = last_visits[state] + 1;
    }
    kept
}
