//! Fair cycles, by Emerson and Lei's fixpoint. The duties are those of `engines/temporal/fairness.rs`.

use super::graph::{Edges, Graph, Walk};
use crate::diagram::{Forest, Relation, Set, Side, Stopped};
use crate::logic::Strength;

/// What a cycle must do. Edges are given by their position in the graph.
#[derive(Clone)]
pub struct Duty {
    pub strength: Strength,
    /// It is owed in the states where this has a step. With [`Relation::IDENTITY`], it is always owed.
    pub possible: Relation,
    /// The edges that owe it there.
    pub counted: Vec<usize>,
    /// The edges that meet it: all of each, or a part.
    pub meeting: Vec<(usize, Option<Edges>)>,
}

impl Duty {
    /// To take one of these edges again and again.
    pub fn to_take(edges: impl IntoIterator<Item = usize>) -> Duty {
        let meeting = edges.into_iter().map(|position| (position, None)).collect();
        Duty { strength: Strength::Weak, possible: Relation::IDENTITY, counted: Vec::new(), meeting }
    }

    /// The edges that keep the duty for any cycle that they lie on.
    fn settling(&self, graph: &Graph, forest: &mut Forest) -> Result<Graph, Stopped> {
        let mut settling = Graph::default();
        for (position, part) in &self.meeting {
            let whole = &graph.edges[*position];
            settling.edges.push(match part {
                Some(part) => whole.only(part, forest)?,
                None => whole.clone(),
            });
        }
        for &position in self.counted.iter().filter(|_| self.strength == Strength::Weak) {
            let whole = &graph.edges[position];
            settling
                .edges
                .push(Edges { sources: forest.disabled(whole.sources, self.possible)?, ..whole.clone() });
        }
        Ok(settling)
    }
}

/// Part of a graph that has all its fair cycles. Each of its states reaches one, and each final component is fair.
pub struct Hull {
    pub states: Set,
    graph: Graph,
}

impl Hull {
    /// The first duty must be one that any cycle has to meet.
    pub fn new(
        graph: &Graph,
        duties: &[Duty],
        mut states: Set,
        forest: &mut Forest,
    ) -> Result<Hull, Stopped> {
        let mut graph = graph.within(states, forest)?;
        // How many duties in a row have changed nothing.
        let mut unchanged = 0;
        for duty in duties.iter().cycle() {
            if unchanged == duties.len() || states.is_empty() {
                break;
            }
            forest.spend(1)?;
            unchanged += 1;
            let sources = duty.settling(&graph, forest)?.before(states, forest)?;
            let can_settle = graph.reaching(sources, forest)?;
            let hopeless = forest.difference(states, can_settle)?;
            if duty.strength == Strength::Weak && !hopeless.is_empty() {
                states = can_settle;
                graph = graph.within(states, forest)?;
                unchanged = 0;
            } else if duty.strength == Strength::Strong {
                let owing = forest.enabled(hopeless, duty.possible)?;
                for &position in &duty.counted {
                    let sources = &mut graph.edges[position].sources;
                    let before = *sources;
                    *sources = forest.difference(before, owing)?;
                    if *sources != before {
                        unchanged = 0;
                    }
                }
            }
        }
        Ok(Hull { states, graph })
    }

    /// Goes on through `graph` into the hull, and round a fair cycle. Gives the step at which that starts.
    pub fn lasso(
        mut self,
        walk: &mut Walk,
        graph: &Graph,
        duties: &[Duty],
        forest: &mut Forest,
    ) -> Result<usize, Stopped> {
        let mut entry = walk.clone();
        entry.go(graph, self.states, forest)?;
        let mut state = entry.end().clone();
        loop {
            let here = forest.single(&state);
            let ahead = self.graph.reached_from(here, forest)?;
            let component = self.graph.within(ahead, forest)?.reaching(here, forest)?;
            let inner = Hull::new(&self.graph, duties, component, forest)?;
            let is_whole = |(kept, all): (&Edges, &Edges)| kept.sources == all.sources;
            let induced = self.graph.within(component, forest)?;
            if inner.states == component && inner.graph.edges.iter().zip(&induced.edges).all(is_whole) {
                walk.go(graph, component, forest)?;
                return inner.tour(walk, duties, forest);
            }
            self = match inner.states.is_empty() {
                false => inner,
                true => {
                    let beyond = forest.difference(ahead, component)?;
                    Hull::new(&self.graph, duties, beyond, forest)?
                }
            };
            state = forest.pick(self.states, &state).expect("every state of a hull reaches a fair cycle");
        }
    }

    /// The hull is strongly connected, and the walk ends in it.
    fn tour(&self, walk: &mut Walk, duties: &[Duty], forest: &mut Forest) -> Result<usize, Stopped> {
        let start = walk.events.len();
        let home = forest.single(walk.end());
        // Progress comes last, since any other duty is likely to make some.
        for duty in duties.iter().rev() {
            let settling = duty.settling(&self.graph, forest)?;
            if settling.has_step_of(walk, start, forest)? {
                continue;
            }
            // A strong duty that cannot be met here is never owed.
            let sources = settling.before(self.states, forest)?;
            if !sources.is_empty() {
                walk.go(&self.graph, sources, forest)?;
                walk.step_in(&settling, self.states, forest)?;
            }
        }
        walk.go(&self.graph, home, forest)?;
        Ok(start)
    }
}

/// Just the states that lie on a fair cycle of these edges, where every edge counts for every duty. A hull also has
/// those that only lead to one.
///
/// It pairs each state with all in its strongly connected component, and so deals with all components at once.
pub fn on_fair_cycles(
    edges: &Edges,
    duties: &[Duty],
    states: Set,
    forest: &mut Forest,
) -> Result<Set, Stopped> {
    let mut states = Hull::new(&Graph::of([edges.clone()]), duties, states, forest)?.states;
    let forward = forest.on_side(Side::Second, edges.relation)?;
    let backward = forest.inverse(forward)?;
    loop {
        let same = forest.diagonal(states)?;
        let ahead = forest.saturate(same, forward, Set::ALL)?;
        let ahead = forest.with_second_in(ahead, states)?;
        let behind = forest.saturate(same, backward, ahead)?;
        let together = forest.saturate(same, forward, behind)?;
        let mut fair = states;
        let mut owing = Set::EMPTY;
        for duty in duties {
            let parts = duty.meeting.iter().map(|(_, part)| part.as_ref().unwrap_or(edges).relation);
            let meeting = forest.any_of(parts)?;
            let meeting = forest.on_side(Side::Second, meeting)?;
            let met = forest.image(together, meeting, together)?;
            let met = forest.firsts(met)?;
            if duty.strength == Strength::Weak {
                let possible = forest.on_side(Side::Second, duty.possible)?;
                let relieved = forest.disabled(together, possible)?;
                let relieved = forest.firsts(relieved)?;
                let kept = forest.union(met, relieved)?;
                fair = forest.intersection(fair, kept)?;
            } else {
                let unmet = forest.difference(states, met)?;
                let more = forest.enabled(unmet, duty.possible)?;
                owing = forest.union(owing, more)?;
            }
        }
        states = forest.difference(fair, owing)?;
        if states == fair {
            return Ok(states);
        }
    }
}

/// Goes round a fair cycle from the end of the walk, which is among the states that [`on_fair_cycles`] gave.
pub fn circle(
    walk: &mut Walk,
    edges: &Edges,
    duties: &[Duty],
    states: Set,
    forest: &mut Forest,
) -> Result<usize, Stopped> {
    let here = forest.single(walk.end());
    let graph = Graph::of([edges.between(states, states, forest)?]);
    let ahead = graph.reached_from(here, forest)?;
    let states = graph.within(ahead, forest)?.reaching(here, forest)?;
    Hull { states, graph: graph.within(states, forest)? }.tour(walk, duties, forest)
}
