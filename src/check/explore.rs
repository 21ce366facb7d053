//! The main strategy: a parallel breadth-first search of the implementation beside an observer.

mod divergence;
mod potential;
#[cfg(test)]
mod tests;

use super::confirm::{Evidence, Wrong};
use super::observer::{Finding, Product, Scratch, Table};
use super::schedule::{Decision, Schedule};
use super::specification::{Mode, Specification, settle};
use super::{Claim, Job, Stop};
use crate::budget::{Phase, Spent};
use crate::event::{Event, Model};
use crate::lts::follow::{Want, follow};
use crate::lts::normal::NodeId;
use crate::lts::{Graph, Lts};
use crate::network::divergence::cyclic_part;
use crate::network::expander::{Expander, Layout};
use crate::network::lift::Path;
use crate::network::{Network, Reduction, Shape};
use crate::process::Halt;
use crate::search::{Lasso, Options, Search};
use divergence::{Divergences, Divergent};

/// The bits for a node when the specification is too large to be worked out in advance.
const OPEN_NODE_BITS: u32 = 27;

struct Observer<'c> {
    specification: Specification<'c>,
    table: Table,
    is_complete: bool,
}

impl<'c> Observer<'c> {
    fn new(job: &mut Job<'c, '_>, network: &Network) -> Result<Self, Halt> {
        let mut observer = Observer {
            specification: job.specification(network)?,
            table: Table::default(),
            is_complete: false,
        };
        job.budget.enter(Phase::Normalising);
        let mut next = NodeId::INITIAL;
        while next.index() < observer.specification.node_count()
            && (next == NodeId::INITIAL
                || observer.specification.work() <= job.checker.settings.thresholds.flat)
        {
            observer.describe(next, job)?;
            next.0 += 1;
        }
        observer.is_complete = next.index() == observer.specification.node_count();
        Ok(observer)
    }

    fn describe(&mut self, node: NodeId, job: &Job) -> Result<(), Halt> {
        self.table.add(node, self.specification.describe(node, job.model, job.budget)?);
        if self.specification.node_count() >> OPEN_NODE_BITS == 0 {
            Ok(())
        } else {
            Err(Spent::Numbers.into())
        }
    }

    fn bits(&self) -> u32 {
        if self.is_complete { Layout::bits_for(self.specification.node_count()) } else { OPEN_NODE_BITS }
    }

    /// Whether the normal form has far more nodes than its process has states.
    fn is_exploding(&self, patience: u64) -> bool {
        matches!(&self.specification, Specification::Normal(normaliser) if normaliser.node_count() as u64 > patience && normaliser.node_count() as u64 > patience / 2000 * normaliser.graph().state_count() as u64)
    }
}

/// One search, of one version of the network.
struct Run<'r, 'c, 's> {
    job: &'r mut Job<'c, 's>,
    observer: &'r mut Observer<'c>,
    network: &'r Network,
    shape: &'r Shape,
    expander: Expander<'c>,
    /// If the rules leave a hidden cycle possible, and the model would see it.
    cyclic: Option<Divergences<'r, 'c>>,
    search: Search,
    hides_events: bool,
    can_fault: bool,
    /// Whether no level has had partial order reduction.
    is_whole: bool,
    /// For `has trace`: the furthest node reached, with the depth and the least state at which it first was.
    furthest: (NodeId, usize, Vec<u64>),
}

enum Ending {
    Settled,
    StartAgain(Option<Network>),
    Explodes,
}

impl Job<'_, '_> {
    pub(super) fn explore(&mut self, mut network: Network, shape: &Shape) -> Result<(), Stop> {
        let mut observer = Observer::new(self, &network)?;
        let mut schedule = Schedule::new(self);
        let ending = loop {
            match Run::new(self, &mut observer, &network, shape, &mut schedule)
                .and_then(|run| run.finish(&mut schedule))
            {
                Ok(Ending::StartAgain(None)) => {}
                Ok(Ending::StartAgain(Some(reduced))) => {
                    network = reduced;
                    if let Claim::Deterministic = self.claim {
                        observer = Observer::new(self, &network)?;
                    }
                }
                ending => break ending,
            }
        };
        self.remarks.reductions.extend(schedule.reports());
        if let (Ending::Explodes, Specification::Normal(normaliser)) = (ending?, observer.specification) {
            self.remarks.reductions.retain(|reduction| reduction.method != "partial order");
            self.remarks.reductions.push(Reduction {
                method: "antichains",
                subject: "the specification".to_owned(),
                automatic: true,
                sizes: None,
            });
            return self.refine_explicitly(normaliser.into_graph(), &network, shape);
        }
        Ok(())
    }
}

impl<'r, 'c, 's> Run<'r, 'c, 's> {
    fn new(
        job: &'r mut Job<'c, 's>,
        observer: &'r mut Observer<'c>,
        network: &'r Network,
        shape: &'r Shape,
        schedule: &mut Schedule,
    ) -> Result<Self, Stop> {
        let settings = &job.checker.settings;
        let budget = job.budget;
        budget.enter(Phase::Compiling);
        let new_expander = |network: &Network| job.checker.expander(network, observer.bits(), budget);
        let mut expander = new_expander(network)?;
        let cyclic = if job.model.sees_divergence() { cyclic_part(network, budget)? } else { None };
        let cyclic = cyclic
            .map(|part| new_expander(&part))
            .transpose()?
            .map(|cyclic| Divergences::new(network, cyclic, job.checker, budget));
        schedule.start(job, network, &mut expander, cyclic.is_some())?;
        let options = Options {
            spill: settings.spill.clone(),
            grain: settings.thresholds.grain,
            capacity: settings.thresholds.resident,
            ..Options::new(settings.threads)
        };
        Ok(Run {
            search: Search::new(expander.layout.bits, &expander.initial(), &options, budget)?,
            hides_events: schedule.hides_events(),
            can_fault: network.can_do(Event::FAULT),
            is_whole: true,
            furthest: (NodeId::INITIAL, 0, expander.initial()),
            job,
            observer,
            network,
            shape,
            expander,
            cyclic,
        })
    }

    fn product(&self) -> Product<'_, 'c> {
        let seeks_fault = self.can_fault && self.job.fault.is_none();
        Product {
            expander: &self.expander,
            table: &self.observer.table,
            forbids_deadlock: matches!(self.job.claim, Claim::DeadlockFree),
            seeks_fault,
            is_whole: self.is_whole,
        }
    }

    fn has_enough(&self) -> bool {
        self.job.outcome.counterexamples.len() >= self.job.checker.settings.counterexamples
    }

    fn finish(mut self, schedule: &mut Schedule) -> Result<Ending, Stop> {
        let ending = self.levels(schedule);
        let outcome = &mut self.job.outcome;
        (outcome.states, outcome.transitions, outcome.depth) =
            (self.search.states(), self.search.transitions(), self.search.depth());
        ending
    }

    fn levels(&mut self, schedule: &mut Schedule) -> Result<Ending, Stop> {
        let settings = &self.job.checker.settings;
        let words = self.expander.layout.words;
        while !self.search.is_done() && !self.has_enough() {
            self.job.budget.enter(Phase::Searching);
            self.survey()?;
            if matches!(&self.job.claim, Claim::HasTrace(events) if self.furthest.0.index() == events.len() && self.job.model == Model::Traces)
            {
                self.job.fault = None;
                return Ok(Ending::Settled);
            }
            self.is_whole &= self.expander.stubborn.is_none();
            let divergent = self.divergent_state()?;
            let seeks_fault = self.product().seeks_fault;
            let product = Product {
                expander: &self.expander,
                table: &self.observer.table,
                forbids_deadlock: matches!(self.job.claim, Claim::DeadlockFree),
                seeks_fault,
                is_whole: self.is_whole,
            };
            let flagged = self.search.advance(&product)?;
            self.expander.check()?;
            let mut flagged: Vec<&[u64]> = flagged.chunks_exact(words).collect();
            flagged.sort_by_cached_key(|state| self.expander.canonical(state));
            for state in flagged {
                if !self.has_enough() {
                    self.examine(state)?;
                }
            }
            if let Some((state, lasso)) = divergent.filter(|_| !self.has_enough()) {
                self.diverges(&state, &lasso)?;
            }
            if self.job.outcome.counterexamples.is_empty() {
                if settings.reduce
                    && settings.counterexamples == 1
                    && self.observer.is_exploding(settings.thresholds.patience)
                {
                    return Ok(Ending::Explodes);
                }
                if !self.search.is_done() && self.job.retry_locally(self.search.transitions())? {
                    return Ok(Ending::Settled);
                }
                let extra = if let Claim::Deterministic = self.job.claim {
                    4 * self.observer.specification.work()
                } else {
                    0
                };
                match schedule.review(
                    self.job,
                    self.network,
                    &mut self.expander,
                    self.cyclic.is_some(),
                    &self.search,
                    extra,
                )? {
                    Decision::GoOn => {}
                    Decision::Proved => return Ok(Ending::Settled),
                    Decision::UseTables => return Err(Stop::Tabulated),
                    Decision::Compress => return Err(Stop::Uncompressed),
                    Decision::StartAgain(network) => return Ok(Ending::StartAgain(network)),
                }
            }
        }
        if self.job.outcome.counterexamples.is_empty()
            && matches!(&self.job.claim, Claim::HasTrace(events) if self.furthest.0.index() < events.len())
            && self.job.fault.is_none()
        {
            let path = self.path_to(&self.furthest.2, self.furthest.1)?;
            self.report(path, Wrong::Impossible)?;
        }
        Ok(Ending::Settled)
    }

    /// Looks over the frontier before it is expanded, for whatever has to be done on one thread.
    fn survey(&mut self) -> Result<(), Halt> {
        let follows_trace = matches!(self.job.claim, Claim::HasTrace(_));
        if self.observer.is_complete && !follows_trace {
            return Ok(());
        }
        let spare = self.expander.layout.spare;
        let words = self.expander.layout.words;
        let depth = self.search.depth();
        let mut new = Vec::new();
        self.search.visit_frontier(|states| {
            for state in states.chunks_exact(words) {
                let node = NodeId(spare.get(state));
                new.extend((!self.observer.table.has(node)).then_some(node));
                if follows_trace
                    && (node > self.furthest.0
                        || (node, depth) == (self.furthest.0, self.furthest.1)
                            && self.expander.canonical(state) < self.expander.canonical(&self.furthest.2))
                {
                    self.furthest = (node, depth, state.to_vec());
                }
            }
            Ok::<_, Halt>(())
        })?;
        // In order, so that the nodes which they lead to get the same numbers on any number of threads.
        new.sort_unstable();
        new.dedup();
        for node in new {
            self.job.budget.enter(Phase::Normalising);
            self.observer.describe(node, self.job)?;
        }
        self.job.budget.enter(Phase::Searching);
        Ok(())
    }

    /// A state of the frontier from which a hidden cycle can be reached.
    fn divergent_state(&mut self) -> Result<Option<Divergent>, Halt> {
        let Some(cyclic) = &mut self.cyclic else { return Ok(None) };
        let table = &self.observer.table;
        let spare = self.expander.layout.spare;
        let matters =
            |state: &[u64]| !matches!(table.mode(NodeId(spare.get(state))), Mode::Done | Mode::Faulty);
        let found = cyclic.at_frontier(&self.search, &matters, self.is_whole)?;
        cyclic.check().map(|()| found)
    }

    /// The implementation's side of the way to a pair.
    fn path_to(&self, state: &[u64], depth: usize) -> Result<Path, Stop> {
        self.job.budget.enter(Phase::Explaining);
        let product = self.product();
        let mut scratch = Scratch::default();
        let states = self.search.path_to(&product, state, depth)?;
        let mut path = Path {
            states: states.chunks_exact(state.len()).map(<[u64]>::to_vec).collect(),
            ..Path::default()
        };
        for pair in path.states.windows(2) {
            self.expander.expand(&pair[0], &mut scratch.moves);
            self.expander.check()?;
            let finding = product.judge(&pair[0], 0..scratch.moves.events.len(), 0, &mut scratch);
            let step = scratch.moves.iter(state.len()).enumerate().find(|&(position, (_, next))| {
                *next == *pair[1] && finding != Some(Finding::Forbidden(position))
            });
            path.events.push(step.ok_or(Stop::Unconfirmed("a step of the path was lost"))?.1.0);
        }
        for state in &mut path.states {
            self.expander.layout.spare.set(state, 0);
        }
        Ok(path)
    }

    fn examine(&mut self, state: &[u64]) -> Result<(), Stop> {
        let mut scratch = Scratch::default();
        let spare = self.expander.layout.spare;
        self.expander.expand(state, &mut scratch.moves);
        self.expander.check()?;
        let Some(finding) = self.product().judge(state, 0..scratch.moves.events.len(), 0, &mut scratch)
        else {
            return Ok(());
        };
        if finding == Finding::SpecificationFault && self.job.fault.is_some() {
            return Ok(());
        }
        let mut path = self.path_to(state, self.search.depth() - 1)?;
        let node = NodeId(spare.get(state));
        let table = &self.observer.table;
        // Judging has overwritten the successors that are not followed.
        self.expander.expand(state, &mut scratch.moves);
        let mut extend = |position: usize| {
            let (event, target) =
                scratch.moves.iter(state.len()).nth(position).expect("the transition exists");
            let mut target = target.to_vec();
            spare.set(&mut target, 0);
            path.events.push(event);
            path.states.push(target);
        };
        let wrong = match finding {
            Finding::Forbidden(position) => {
                extend(position);
                Wrong::Event(table.allowed(node).collect())
            }
            Finding::Refusal => {
                path.rests.push(path.events.len());
                Wrong::Refusal(table.acceptances(node).map(<[Event]>::to_vec).collect())
            }
            Finding::Fault => {
                scratch
                    .moves
                    .events
                    .iter()
                    .position(|&event| event == Event::FAULT)
                    .into_iter()
                    .for_each(extend);
                Wrong::Fault
            }
            Finding::SpecificationFault => Wrong::SpecificationFault,
        };
        match (&self.job.claim, wrong) {
            (Claim::Deterministic, Wrong::Event(_)) => self.nondeterminism(path, None),
            (Claim::Deterministic, Wrong::Refusal(demanded)) => {
                let refused =
                    demanded.concat().into_iter().find(|event| !scratch.moves.events.contains(event));
                self.nondeterminism(path, refused)
            }
            (_, wrong) => self.report(path, wrong),
        }
    }

    fn diverges(&mut self, state: &[u64], lasso: &Lasso) -> Result<(), Stop> {
        let mut path = self.path_to(state, self.search.depth() - 1)?;
        let loop_start = path.events.len() + lasso.loop_start;
        path.states.extend(lasso.states.chunks_exact(state.len()).skip(1).map(<[u64]>::to_vec));
        path.states.push(path.states[loop_start].clone());
        path.events.resize(path.states.len() - 1, Event::TAU);
        self.report(path, Wrong::Divergence(loop_start))
    }

    fn report(&mut self, path: Path, wrong: Wrong) -> Result<(), Stop> {
        self.job.confirm(
            &Evidence {
                network: self.network,
                shape: self.shape,
                expander: &self.expander,
                path,
                hides_events: self.hides_events,
            },
            wrong,
        )
    }

    /// The path either refuses an event, or ends with one that the observer's own choice refuses.
    fn nondeterminism(&mut self, path: Path, refused: Option<Event>) -> Result<(), Stop> {
        let budget = self.job.budget;
        let mut trace: Vec<Event> =
            path.events.iter().copied().filter(|&event| event != Event::TAU).collect();
        let event = refused.or_else(|| trace.pop()).ok_or(Stop::Unconfirmed("no event is in question"))?;
        let (graph, edges) = match &mut self.observer.specification {
            Specification::Representative(graph, _) => {
                let mut edges = Vec::new();
                let mut state = Lts::INITIAL;
                for event in trace.iter().map(Some).chain([refused.as_ref()]) {
                    let (hidden, stable) = settle(graph, state, budget)?.unwrap_or_default();
                    edges.extend(hidden);
                    edges.extend(graph.edges(stable)?.iter().find(|edge| Some(&edge.event) == event));
                    state = edges.last().map_or(state, |edge| edge.target);
                }
                (graph, edges)
            }
            Specification::Possibilities(normaliser) => {
                let wants: Vec<Want> =
                    trace.iter().chain([&event]).map(|&event| Want::Event(event)).collect();
                let edges = follow(normaliser.graph_mut(), &wants, budget)?
                    .map(|walk| walk.edges)
                    .unwrap_or_default();
                (normaliser.graph_mut(), edges)
            }
            _ => unreachable!("determinism has one of these observers"),
        };
        let mut other = Path::along(&edges, graph);
        other.rests.extend(refused.is_none().then_some(edges.len()));
        let evidence = |expander, path| Evidence {
            network: self.network,
            shape: self.shape,
            expander,
            path,
            hides_events: false,
        };
        let found = evidence(&self.expander, path);
        let other = evidence(&graph.expander, other);
        let (refusing, accepting) = if refused.is_some() { (found, other) } else { (other, found) };
        self.job.confirm_nondeterminism(&refusing, &accepting, event)
    }
}
