//! The least and greatest number of ticks between an event and the next of another kind, by layers of states with the
//! same number of ticks behind them.

use super::cycles::{Duty, Hull};
use super::graph::{Graph, Walk};
use super::kripke::Kripke;
use super::plan::{Conclusion, Found};
use crate::check::{Claim, Delay, Purpose, Run, STALLING};
use crate::diagram::{Forest, Set, Stopped};
use crate::outcome::Bounds;

/// The graph between the two events.
struct Interval<'a> {
    kripke: &'a Kripke<'a>,
    firsts: Graph,
    seconds: Graph,
    ticks: Graph,
    /// All other steps.
    instant: Graph,
    /// The states just after a first event.
    start: Set,
}

pub fn measure(kripke: &Kripke, conclusion: &mut Conclusion, forest: &mut Forest) -> Result<(), Stopped> {
    if kripke.finds_fault(conclusion, forest)? {
        return Ok(());
    }
    let [from, to, tick] = Claim::BOUND_SETS.map(|set| move |class| kripke.is_in(class, set));
    let firsts = kripke.graph_of(from, forest)?;
    let mut instant = kripke.graph_of(|class| !to(class) && !tick(class), forest)?;
    instant.edges.extend(kripke.hidden_graph(forest)?.edges);
    let interval = Interval {
        kripke,
        start: firsts.after(kripke.reached, forest)?,
        firsts,
        seconds: kripke.graph_of(to, forest)?,
        ticks: kripke.graph_of(|class| !to(class) && tick(class), forest)?,
        instant,
    };
    if interval.start.is_empty() {
        return Ok(());
    }
    let graph = Graph::of(interval.ticks.edges.iter().chain(&interval.instant.edges).cloned());
    let inside = graph.reached_from(interval.start, forest)?;
    let ending = interval.seconds.before(kripke.reached, forest)?;
    let can_end = graph.reaching(ending, forest)?;
    let mut bounds = Bounds { least: None, greatest: None };
    if !forest.intersection(inside, can_end)?.is_empty() {
        let layers = interval.layers(ending, forest)?;
        bounds.least = Some(layers.len() as u64 - 1);
        conclusion.found.push(interval.witness(&layers, ending, Delay::Least, forest)?);
    }

    let ticking = [Duty::to_take(0..interval.ticks.edges.len())];
    let moving = [Duty::to_take(0..graph.edges.len())];
    let endless = Hull::new(&graph, &ticking, inside, forest)?;
    let trapped = forest.difference(inside, can_end)?;
    let goal = if endless.states.is_empty() { trapped } else { endless.states };
    if goal.is_empty() {
        let layers = interval.layers(Set::EMPTY, forest)?;
        bounds.greatest = Some(layers.len() as u64 - 1);
        conclusion.found.push(interval.witness(&layers, ending, Delay::Greatest, forest)?);
        if !Hull::new(&graph, &moving, inside, forest)?.states.is_empty() {
            conclusion.warnings.push(STALLING.to_owned());
        }
    } else {
        let rest = graph.path(interval.start, goal, &kripke.encoding.initial_state(), forest)?;
        let (mut walk, start) = interval.with_stem(rest, forest)?;
        let loop_start = if goal == endless.states {
            endless.lasso(&mut walk, &graph, &ticking, forest)?
        } else {
            let circling = Hull::new(&graph, &moving, trapped, forest)?;
            if forest.contains(circling.states, walk.end()) {
                circling.lasso(&mut walk, &graph, &moving, forest)?
            } else {
                let going_on = graph.before(trapped, forest)?;
                let stopped = forest.difference(trapped, going_on)?;
                walk.go(&graph, stopped, forest)?;
                walk.events.len()
            }
        };
        let purpose = Purpose::Delay { kind: Delay::Greatest, start, ticks: None };
        let run = Run { loop_start: Some(loop_start), decided: None, purpose };
        conclusion.found.push(Found::Run(kripke.encoding.trace(&walk), run));
    }
    conclusion.bounds = Some(bounds);
    Ok(())
}

impl Interval<'_> {
    /// The states after no tick, after one, and so on, until a layer meets the goal or the next is empty.
    fn layers(&self, goal: Set, forest: &mut Forest) -> Result<Vec<Set>, Stopped> {
        let mut layers = Vec::new();
        let mut entered = self.start;
        while !entered.is_empty() {
            forest.spend(1)?;
            let layer = self.instant.reached_from(entered, forest)?;
            layers.push(layer);
            if !forest.intersection(layer, goal)?.is_empty() {
                break;
            }
            entered = self.ticks.after(layer, forest)?;
        }
        Ok(layers)
    }

    /// Puts a way from the initial state through a first event before a walk. Gives the number of its steps too.
    fn with_stem(&self, rest: Walk, forest: &mut Forest) -> Result<(Walk, usize), Stopped> {
        let entry = forest.single(&rest.states[0]);
        let sources = self.firsts.before(entry, forest)?;
        let mut walk = Walk::at(self.kripke.encoding.initial_state());
        walk.go(&self.kripke.whole_graph(forest)?, sources, forest)?;
        walk.step_in(&self.firsts, entry, forest)?;
        let start = walk.events.len();
        walk.join(rest);
        Ok((walk, start))
    }

    /// A run through all the layers, and then a second event.
    fn witness(
        &self,
        layers: &[Set],
        ending: Set,
        kind: Delay,
        forest: &mut Forest,
    ) -> Result<Found, Stopped> {
        // For each layer from the last, the states by which to leave it, and those that lead there.
        let mut ways = Vec::new();
        let mut exits = ending;
        for &layer in layers.iter().rev() {
            exits = forest.intersection(exits, layer)?;
            let leading = self.instant.within(layer, forest)?.reaching(exits, forest)?;
            ways.push((exits, leading));
            exits = self.ticks.before(leading, forest)?;
        }
        let (exits, _) = ways.pop().expect("there is a layer");
        let mut rest = self.instant.path(self.start, exits, &self.kripke.encoding.initial_state(), forest)?;
        for (exits, leading) in ways.into_iter().rev() {
            rest.step_in(&self.ticks, leading, forest)?;
            rest.go(&self.instant, exits, forest)?;
        }
        rest.step_in(&self.seconds, Set::ALL, forest)?;
        let (walk, start) = self.with_stem(rest, forest)?;
        let purpose = Purpose::Delay { kind, start, ticks: Some(layers.len() as u64 - 1) };
        Ok(Found::Run(self.kripke.encoding.trace(&walk), Run { loop_start: None, decided: None, purpose }))
    }
}
