//! Turns a path of a network with compressed components into steps of the user's own processes.
//!
//! Each compressed component's share of the path is sought again in the network that it was made from,
//! and so on down to the leaves.

use super::expander::{Packing, Stubborn};
use super::graph::NetworkGraph;
use super::{Component, ComponentId, LeafId, Network, Origin, Party, Rider, Rule, Thresholds};
use crate::budget::Budget;
use crate::cspm::compiled::{Reference, Word};
use crate::event::Event;
use crate::lts::follow::{Want, follow};
use crate::lts::{Edge, StateId, offers};
use crate::process::{Halt, TermId};
use crate::stack::deeper;

#[derive(Clone, Default)]
pub struct Path {
    /// One more than there are events.
    pub states: Vec<Vec<u64>>,
    pub events: Vec<Event>,
    /// The positions of the states that must be seen to be stable.
    pub rests: Vec<usize>,
    /// Whether it ends by going round a hidden cycle.
    pub spins: bool,
}

impl Path {
    /// Through states of so many words each, given the event that leads from one to the next.
    pub fn through<E>(
        states: &[u64],
        words: usize,
        mut event_between: impl FnMut(&[u64], &[u64]) -> Result<Event, E>,
    ) -> Result<Path, E> {
        let states: Vec<Vec<u64>> = states.chunks_exact(words).map(<[u64]>::to_vec).collect();
        let events =
            states.windows(2).map(|pair| event_between(&pair[0], &pair[1])).collect::<Result<_, _>>()?;
        Ok(Path { states, events, ..Path::default() })
    }

    pub fn along(edges: &[Edge], graph: &NetworkGraph) -> Path {
        let states = std::iter::once(0)
            .chain(edges.iter().map(|edge| edge.target.0))
            .map(|state| graph.states.get(state).to_vec());
        Path {
            states: states.collect(),
            events: edges.iter().map(|edge| edge.event).collect(),
            ..Path::default()
        }
    }

    /// The steps from `start` on form a cycle. Goes round it `laps` more times.
    pub fn unrolled(&self, start: usize, laps: usize) -> Path {
        let mut path = Path { spins: true, ..self.clone() };
        for _ in 0..laps {
            path.states.extend_from_slice(&self.states[start + 1..]);
            path.events.extend_from_slice(&self.events[start..]);
        }
        path
    }
}

/// One step of the user's processes.
pub type Update = Vec<Change>;

#[derive(Clone, Copy)]
pub enum Change {
    Term(LeafId, TermId),
    /// The leaf does the event, under its own name for it, and comes to a compiled state.
    Word(LeafId, Event, Word),
    /// Some leaf does this event.
    Event(Event),
}

/// What happens at one position of a path.
#[derive(Clone, Default)]
pub struct Stage {
    /// Hidden steps, taken first.
    pub before: Vec<Update>,
    /// The step itself, unless it was a compressed component's τ or this is the end.
    pub step: Option<Update>,
}

pub struct Lifter<'a> {
    pub reference: Reference<'a>,
    pub thresholds: &'a Thresholds,
    pub budget: &'a Budget,
    /// How often to go round a cycle. One lap of a compressed cycle may be only part of a real one.
    pub laps: usize,
}

/// What a compressed component has to do between two resets.
#[derive(Clone, Default)]
struct Run {
    /// Each with its position in the path.
    wants: Vec<(usize, Want)>,
    /// The states that its τs have left since it last did anything else.
    idled: Vec<StateId>,
}

impl Lifter<'_> {
    /// A stage for each state of the path, or `None` if the path cannot be followed.
    pub fn lift(
        &self,
        network: &Network,
        packing: &dyn Packing,
        path: &Path,
    ) -> Result<Option<Vec<Stage>>, Halt> {
        let fields = &packing.layout().fields;
        let is_compressed = |component: usize| {
            matches!(network.components[component].machine.origin, Origin::Compressed { .. })
        };
        let compressed: Vec<usize> =
            (0..fields.len()).filter(|&component| is_compressed(component)).collect();
        let needs_rules = network
            .components
            .iter()
            .any(|component| !matches!(component.machine.origin, Origin::Terms { .. }));
        let mut stages = vec![Stage::default(); path.states.len()];
        let mut runs = vec![Run::default(); fields.len()];
        for (position, source) in path.states.iter().enumerate() {
            self.budget.poll()?;
            let step = path.events.get(position).zip(path.states.get(position + 1));
            let rule = step
                .filter(|_| needs_rules)
                .map(|(&event, target)| packing.explain(source, event, target))
                .transpose()?;
            let Some(rule) = rule.unwrap_or(Some(Default::default())) else { return Ok(None) };
            for &number in &compressed {
                let component = &network.components[number];
                let state = fields[number].state(source);
                // An event of low priority happens only while those above it are really not on offer.
                let is_guarded =
                    component.priorities.iter().any(|&group| rule.riders.contains(&Rider::Unless(group)));
                let is_observed = is_guarded || path.rests.contains(&position);
                if let Origin::Compressed { is_bisimilar, .. } = component.machine.origin
                    && is_observed
                    && component.lts().is_stable(state)
                    && is_running(network, packing, number, source)
                {
                    let offers = offers(component.lts().edges(state)).collect();
                    runs[number].wants.push((position, Want::Rest { offers, exactly: is_bisimilar }));
                    runs[number].idled.clear();
                }
            }
            let Some((_, target)) = step else { break };
            stages[position].step = Some(update(network, packing, &rule, source, target));
            for party in rule.parties.iter().filter(|party| is_compressed(party.component.index())) {
                let run = &mut runs[party.component.index()];
                if party.event == Event::TAU {
                    run.idled.push(fields[party.component.index()].state(source));
                    stages[position].step = None;
                } else {
                    run.wants.push((position, Want::Event(party.event)));
                    run.idled.clear();
                }
            }
            let reset = rule
                .riders
                .iter()
                .flat_map(|rider| if let Rider::Reset(range) = rider { range.clone() } else { 0..0 });
            for number in reset.map(|number| number as usize).filter(|&number| is_compressed(number)) {
                let component = &network.components[number];
                if !self.expand(component, std::mem::take(&mut runs[number]).wants, &mut stages)? {
                    return Ok(None);
                }
                stages[position].step.get_or_insert_default().extend(restart(component));
            }
        }
        for number in compressed {
            let Run { mut wants, idled } = std::mem::take(&mut runs[number]);
            let end = path.events.len();
            let spins = path.spins && idled.contains(&fields[number].state(&path.states[end]));
            wants.extend(spins.then_some((end, Want::Divergence)));
            if !self.expand(&network.components[number], wants, &mut stages)? {
                return Ok(None);
            }
        }
        Ok(Some(stages))
    }

    /// Adds the steps of one compressed component's leaves to the stages.
    fn expand(
        &self,
        component: &Component,
        wants: Vec<(usize, Want)>,
        stages: &mut [Stage],
    ) -> Result<bool, Halt> {
        let (Origin::Compressed { network, is_pruned, .. }, false) =
            (&component.machine.origin, wants.is_empty())
        else {
            return Ok(true);
        };
        let (positions, wants): (Vec<usize>, Vec<Want>) = wants.into_iter().unzip();
        let mut graph = NetworkGraph::with_programs(network, self.reference, self.thresholds, self.budget)?;
        if *is_pruned {
            graph.expander.stubborn = Stubborn::new(network, &graph.expander.layout, false, self.budget)?;
        }
        let Some(walk) = follow(&mut graph, &wants, self.budget)? else { return Ok(false) };
        let mut path = Path::along(&walk.edges, &graph);
        path.rests.extend(
            wants
                .iter()
                .zip(&walk.ends)
                .filter(|entry| matches!(entry.0, Want::Rest { .. }))
                .map(|entry| entry.1),
        );
        if wants.last() == Some(&Want::Divergence) {
            path = path.unrolled(walk.ends[wants.len() - 1], self.laps);
        }
        let Some(mut inner) = deeper(|| self.lift(network, &graph.expander, &path))? else {
            return Ok(false);
        };

        let renumber = |update: Update| -> Update {
            let renumber = |change| match change {
                Change::Term(leaf, term) => Change::Term(component.leaves[leaf.index()], term),
                Change::Word(leaf, event, state) => {
                    Change::Word(component.leaves[leaf.index()], event, state)
                }
                Change::Event(_) => change,
            };
            update.into_iter().map(renumber).collect()
        };
        let mut done = 0;
        for ((position, want), &end) in positions.into_iter().zip(&wants).zip(&walk.ends) {
            // The inner stage in which the want is met.
            let last = match want {
                Want::Event(_) => end - 1,
                Want::Rest { .. } => end,
                Want::Divergence => path.events.len(),
            };
            for (number, stage) in inner.iter_mut().enumerate().take(last + 1).skip(done) {
                stages[position].before.extend(
                    stage.before.drain(..).chain(stage.step.take_if(|_| number < last)).map(renumber),
                );
            }
            if let Want::Event(_) = want {
                stages[position]
                    .step
                    .get_or_insert_default()
                    .extend(renumber(inner[last].step.take().unwrap_or_default()));
            }
            done = last;
        }
        Ok(true)
    }
}

fn restart(component: &Component) -> impl Iterator<Item = Change> {
    component.leaves.iter().zip(component.machine.start()).map(|(&leaf, &term)| Change::Term(leaf, term))
}

/// What a step does to the components that are not compressed.
fn update(network: &Network, packing: &dyn Packing, rule: &Rule, source: &[u64], target: &[u64]) -> Update {
    let mut update = Update::new();
    for (component, field) in network.components.iter().zip(&packing.layout().fields) {
        if let Origin::Terms { states, .. } = &component.machine.origin
            && field.get(source) != field.get(target)
        {
            update.push(Change::Term(component.leaves[0], states[field.get(target) as usize]));
        }
    }
    let is_reset = |id: ComponentId| {
        rule.riders.iter().any(|rider| matches!(rider, Rider::Reset(range) if range.contains(&id.0)))
    };
    for &Party { component: id, event } in &rule.parties {
        let component = &network.components[id.index()];
        let state = match &component.machine.origin {
            _ if is_reset(id) => None,
            Origin::Words { states, .. } => {
                Some(states[packing.layout().fields[id.index()].get(target) as usize])
            }
            _ => packing.program_state(id, target),
        };
        update.push(
            state.map_or(Change::Event(event), |state| Change::Word(component.leaves[0], event, state)),
        );
    }
    for (id, component) in (0..).map(ComponentId).zip(&network.components).filter(|_| !rule.riders.is_empty())
    {
        if matches!(component.machine.origin, Origin::Words { .. } | Origin::Program { .. }) && is_reset(id) {
            update.extend(restart(component));
        }
    }
    update
}

pub fn is_running(network: &Network, packing: &dyn Packing, mut component: usize, state: &[u64]) -> bool {
    while let Some((control, running)) = &network.components[component].gate {
        component = control.index();
        if !running[packing.layout().fields[component].get(state) as usize] {
            return false;
        }
    }
    true
}
