//! A parallel breadth-first search of the implementation beside an observer, a level at a time.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::compression::Effort;
use super::divergence::{Divergences, Divergent};
use super::observer::{Finding, Observer, Product, Scratch};
use super::reductions::{Decision, Reductions};
use super::specification::{Mode, SpecGraph, Specification};
use super::{Break, Found, Progress, identity};
use crate::budget::Phase;
use crate::check::{Account, Answer, Claim, Evidence, Problem, Stop, Turn, Witness, Wrong};
use crate::event::{Event, Model};
use crate::lts::normal::NodeId;
use crate::network::divergence::cyclic_part;
use crate::network::expander::Expander;
use crate::network::lift::Path;
use crate::network::prices::Prices;
use crate::network::{Network, Shape};
use crate::process::Halt;
use crate::search::{Lasso, Search};

pub struct ProductSearch<'p, 's> {
    problem: Problem<'p, 's>,
    /// As far as it has been reduced.
    network: Network,
    observer: Observer<'p>,
    reductions: Reductions,
    /// How many reductions the account had before this search added its own.
    earlier_reductions: usize,
    /// It is made anew whenever the network has been reduced.
    run: Option<Run<'p>>,
}

/// One search, of one version of the network.
struct Run<'p> {
    expander: Expander<'p>,
    /// If the rules leave a hidden cycle possible, and the model would see it.
    cyclic: Option<Divergences<'p>>,
    search: Search,
    prices: Prices,
    stage: Stage,
    can_fault: bool,
    /// Whether no level has had partial order reduction.
    is_whole: bool,
    /// For `has trace`: the furthest node reached, with the depth and the least state at which it first was.
    furthest: (NodeId, usize, Vec<u64>),
    /// The states of the last level that are yet to be examined, the least at the end.
    flagged: Vec<u64>,
    divergent: Option<Divergent>,
}

/// What comes next, once all that the last level found has been given.
#[derive(Clone, Copy)]
enum Stage {
    Expand,
    /// Others may have their turn.
    Yield,
    /// Reductions have theirs.
    Review,
    End,
}

impl Run<'_> {
    fn prices(&self) -> Prices {
        if self.expander.stubborn.is_some() { self.prices.with_stubborn_sets() } else { self.prices }
    }

    fn work(&self) -> u64 {
        self.prices().work(self.search.states() - self.search.frontier(), self.search.transitions())
    }

    /// A guess at that of the next level.
    fn upcoming_work(&self) -> u64 {
        self.prices().work(self.search.frontier(), self.search.expected_transitions())
    }
}

impl<'p, 's> ProductSearch<'p, 's> {
    pub fn new(
        problem: Problem<'p, 's>,
        spec: Option<SpecGraph<'p>>,
        network: Network,
        turn: &Turn,
        account: &Account,
    ) -> Result<Self, Break> {
        Ok(ProductSearch {
            problem,
            observer: Observer::new(Specification::new(problem, spec, &network, turn.has_fault)?, problem)?,
            network,
            reductions: Reductions::new(problem),
            earlier_reductions: account.remarks.reductions.len(),
            run: None,
        })
    }

    pub fn advance(
        &mut self,
        turn: &Turn,
        effort: &Effort,
        account: &mut Account,
    ) -> Result<Progress, Break> {
        let result = self.take_run().and_then(|mut run| {
            let progress = self.go_on(&mut run, turn, effort, account);
            account.count(&run.search);
            account.work = run.work();
            account.upcoming = run.upcoming_work();
            if !matches!(progress, Ok(Progress::Answer(Answer::Restarted))) {
                self.run = Some(run);
            }
            progress
        });
        account.remarks.reductions.truncate(self.earlier_reductions);
        account.remarks.reductions.extend(self.reductions.reports());
        result
    }

    /// The specification and the implementation, for another method. That keeps only the reductions of the network.
    pub fn into_graphs(self, account: &mut Account) -> (SpecGraph<'p>, Network) {
        account.remarks.reductions.truncate(self.earlier_reductions);
        account.remarks.reductions.extend(self.reductions.of_network);
        match self.observer.specification {
            Specification::Normal(normaliser) => (normaliser.into_graph(), self.network),
            _ => unreachable!("only a normal form explodes"),
        }
    }

    pub fn witness<'e>(&'e self, found: Found, shape: &'e Shape) -> Witness<'e> {
        let evidence = |packing: &'e Expander<'p>, path, hides_events| Evidence {
            process: self.problem.question.process,
            network: &self.network,
            shape,
            packing,
            path,
            hides_events,
        };
        let own = &self.run.as_ref().expect("a run has found it").expander;
        match found {
            Found::Path(path, wrong) => {
                Witness::Path(evidence(own, path, self.reductions.hides_events()), wrong)
            }
            Found::Nondeterminism { paths: [first, second], is_first_refusing, event } => {
                let first = evidence(own, first, false);
                let second = evidence(self.observer.specification.expander(), second, false);
                let (refusing, accepting) = if is_first_refusing { (first, second) } else { (second, first) };
                Witness::Nondeterminism { refusing, accepting, event }
            }
        }
    }

    fn take_run(&mut self) -> Result<Run<'p>, Break> {
        if let Some(run) = self.run.take() {
            return Ok(run);
        }
        let Problem { session, question, budget } = self.problem;
        budget.enter(Phase::Compiling);
        let mut expander = session.expander(&self.network, self.observer.bits(), budget)?;
        let mut cyclic = None;
        if question.model.sees_divergence()
            && let Some(part) = cyclic_part(&self.network, budget)?
        {
            cyclic =
                Some(Divergences::new(session.expander(&part, self.observer.bits(), budget)?, self.problem));
        }
        self.reductions.start(self.problem, &self.network, &mut expander, cyclic.is_some())?;
        let options = session.settings.search_options();
        Ok(Run {
            search: Search::new(expander.layout.bits, &expander.initial(), &options, budget)?
                .shared_by(session.settings.sharing.clone()),
            prices: Prices::of(&self.network, &session.settings.thresholds),
            stage: Stage::Expand,
            can_fault: self.network.can_do(Event::FAULT),
            is_whole: true,
            furthest: (NodeId::INITIAL, 0, expander.initial()),
            flagged: Vec::new(),
            divergent: None,
            expander,
            cyclic,
        })
    }

    fn go_on(
        &mut self,
        run: &mut Run<'p>,
        turn: &Turn,
        effort: &Effort,
        account: &Account,
    ) -> Result<Progress, Break> {
        let settings = &self.problem.session.settings;
        if turn.counterexamples >= settings.counterexamples {
            return Ok(Progress::Answer(Answer::Settled));
        }
        loop {
            if let Some(found) = self.next_found(run, turn)? {
                return Ok(Progress::Found(found));
            }
            match run.stage {
                Stage::Expand if run.search.is_done() => {
                    run.search.agree()?;
                    run.stage = Stage::End;
                    if self.lacks_trace(run) && turn.counterexamples == 0 && !turn.has_fault {
                        let path = self.path_to(run, &run.furthest.2, run.furthest.1, turn)?;
                        return Ok(Progress::Found(Found::Path(path, Wrong::Impossible)));
                    }
                }
                Stage::Expand => {
                    self.survey(run)?;
                    let question = self.problem.question;
                    let wants_trace =
                        matches!(question.claim, Claim::HasTrace(_)) && question.model == Model::Traces;
                    if wants_trace && !self.lacks_trace(run) {
                        return Ok(Progress::Answer(Answer::HoldsDespiteFaults));
                    }
                    self.expand(run, turn)?;
                    run.stage = Stage::Yield;
                }
                // Further counterexamples must come from the same search.
                Stage::Yield if turn.counterexamples > 0 => run.stage = Stage::Expand,
                Stage::Yield => {
                    run.stage = Stage::Review;
                    if settings.reduce
                        && settings.counterexamples == 1
                        && self.observer.is_exploding(settings.thresholds.patience)
                    {
                        return Ok(Progress::Explodes);
                    }
                    if turn.allowance.left() <= run.upcoming_work() && !run.search.is_done() {
                        return Ok(Progress::Answer(Answer::OutOfAllowance));
                    }
                }
                Stage::Review => {
                    run.stage = Stage::Expand;
                    if let Some(answer) = self.review(run, turn, effort, account)? {
                        return Ok(Progress::Answer(answer));
                    }
                }
                Stage::End => return Ok(Progress::Answer(Answer::Settled)),
            }
        }
    }

    fn lacks_trace(&self, run: &Run) -> bool {
        matches!(&self.problem.question.claim, Claim::HasTrace(events) if run.furthest.0.index() < events.len())
    }

    fn product<'a>(
        &'a self,
        expander: &'a Expander<'p>,
        seeks_fault: bool,
        is_whole: bool,
    ) -> Product<'a, 'p> {
        Product {
            expander,
            table: &self.observer.table,
            forbids_deadlock: matches!(self.problem.question.claim, Claim::DeadlockFree),
            seeks_fault,
            is_whole,
        }
    }

    fn expand(&mut self, run: &mut Run<'p>, turn: &Turn) -> Result<(), Halt> {
        run.is_whole &= run.expander.stubborn.is_none();
        run.divergent = self.divergent_state(run)?;
        let before = run.work();
        let product = self.product(&run.expander, run.can_fault && !turn.has_fault, run.is_whole);
        if run.search.is_due_to_spread() {
            run.search
                .spread(&product, identity::of_search(self.problem.session, &self.network, &product))?;
        }
        run.search.revise(|| identity::of_level(&product));
        let flagged = run.search.advance(&product)?;
        run.expander.check()?;
        turn.allowance.charge(run.work() - before);
        let mut flagged: Vec<&[u64]> = flagged.chunks_exact(run.expander.layout.words).collect();
        flagged.sort_by_cached_key(|state| run.expander.canonical(state));
        flagged.reverse();
        run.flagged = flagged.concat();
        Ok(())
    }

    fn review(
        &mut self,
        run: &mut Run<'p>,
        turn: &Turn,
        effort: &Effort,
        account: &Account,
    ) -> Result<Option<Answer<'static>>, Break> {
        let problem = self.problem;
        // There the observer is made of the network too, so a smaller one would save its work as well.
        let is_own_observer = matches!(problem.question.claim, Claim::Deterministic);
        let extra = if is_own_observer { 4 * self.observer.specification.work() } else { 0 };
        let Some(round) = self.reductions.end_round(&run.search, extra) else { return Ok(None) };
        let can_diverge = run.cyclic.is_some();
        if self.reductions.proves(problem, &self.network, can_diverge) {
            return Ok(Some(Answer::Settled));
        }
        if effort.is_outgrown_by(round.next_length, &problem.question.claim, &account.remarks) {
            return Err(Break::Uncompressed);
        }
        match self.reductions.review(
            problem,
            round,
            &self.network,
            &mut run.expander,
            can_diverge,
            &run.search,
        )? {
            Decision::GoOn => Ok(None),
            Decision::UseTables => Err(Break::Tabulated),
            Decision::UseStubbornSets => Ok(Some(Answer::Restarted)),
            Decision::UseNetwork(reduced) => {
                self.network = reduced;
                if is_own_observer {
                    let specification = Specification::new(problem, None, &self.network, turn.has_fault)?;
                    self.observer = Observer::new(specification, problem)?;
                }
                Ok(Some(Answer::Restarted))
            }
        }
    }

    /// Looks over the frontier before it is expanded, for whatever has to be done on one thread.
    fn survey(&mut self, run: &mut Run) -> Result<(), Break> {
        let budget = self.problem.budget;
        budget.enter(Phase::Searching);
        let follows_trace = matches!(self.problem.question.claim, Claim::HasTrace(_));
        if self.observer.is_complete && !follows_trace {
            return Ok(());
        }
        let Run { expander, search, furthest, .. } = run;
        let depth = search.depth();
        let mut new = FxHashSet::default();
        search.visit_frontier(|states| {
            for state in states.chunks_exact(expander.layout.words) {
                let node = NodeId(expander.layout.spare.get(state));
                if !self.observer.table.has(node) {
                    new.insert(u64::from(node.0));
                }
                if follows_trace
                    && (node > furthest.0
                        || (node, depth) == (furthest.0, furthest.1)
                            && expander.canonical(state) < expander.canonical(&furthest.2))
                {
                    *furthest = (node, depth, state.to_vec());
                }
            }
            Ok::<_, Halt>(())
        })?;
        // In order, so that the nodes which they lead to get the same numbers on any number of threads.
        let new = search.gather("nodes", Vec::from_iter(new))?.into_iter().flatten();
        let new = BTreeSet::from_iter(new.map(|node| NodeId(node as u32)));
        for &node in &new {
            budget.enter(Phase::Normalising);
            self.observer.describe(node, self.problem)?;
        }
        search.revise(|| identity::of_nodes(self.problem.session, &self.observer.table, new.into_iter()));
        budget.enter(Phase::Searching);
        Ok(())
    }

    /// A state of the frontier from which a hidden cycle can be reached.
    fn divergent_state(&self, run: &mut Run) -> Result<Option<Divergent>, Halt> {
        let Some(cyclic) = &mut run.cyclic else { return Ok(None) };
        let table = &self.observer.table;
        let spare = run.expander.layout.spare;
        let matters =
            |state: &[u64]| !matches!(table.mode(NodeId(spare.get(state))), Mode::Done | Mode::Faulty);
        let found = cyclic.at_frontier(&self.network, &run.search, &matters, run.is_whole)?;
        cyclic.check().map(|()| found)
    }

    /// The next thing that is wrong in the last level.
    fn next_found(&mut self, run: &mut Run<'p>, turn: &Turn) -> Result<Option<Found>, Stop> {
        while let Some(start) = run.flagged.len().checked_sub(run.expander.layout.words) {
            let state = run.flagged.split_off(start);
            if let Some(found) = self.examine(run, &state, turn)? {
                return Ok(Some(found));
            }
        }
        run.divergent.take().map(|(state, lasso)| self.diverges(run, &state, &lasso, turn)).transpose()
    }

    /// The implementation's side of the way to a pair.
    fn path_to(&self, run: &Run<'p>, state: &[u64], depth: usize, turn: &Turn) -> Result<Path, Stop> {
        self.problem.budget.enter(Phase::Explaining);
        let expander = &run.expander;
        let product = self.product(expander, run.can_fault && !turn.has_fault, run.is_whole);
        let mut scratch = Scratch::default();
        let states = run.search.path_to(&product, state, depth)?;
        let mut path = Path::through(&states, state.len(), |source, target| {
            expander.expand(source, &mut scratch.moves);
            expander.check()?;
            let finding = product.judge(source, 0..scratch.moves.events.len(), 0, &mut scratch);
            let mut steps = scratch.moves.iter(state.len()).enumerate();
            let step = steps.find(|&(position, (_, next))| {
                next == target && finding != Some(Finding::Forbidden(position))
            });
            step.map(|(_, (event, _))| event).ok_or(Stop::Unconfirmed("a step of the path was lost"))
        })?;
        for state in &mut path.states {
            expander.layout.spare.set(state, 0);
        }
        Ok(path)
    }

    fn examine(&mut self, run: &Run<'p>, state: &[u64], turn: &Turn) -> Result<Option<Found>, Stop> {
        let expander = &run.expander;
        let spare = expander.layout.spare;
        let mut scratch = Scratch::default();
        expander.expand(state, &mut scratch.moves);
        expander.check()?;
        let product = self.product(expander, run.can_fault && !turn.has_fault, run.is_whole);
        let finding = match product.judge(state, 0..scratch.moves.events.len(), 0, &mut scratch) {
            None => return Ok(None),
            Some(Finding::SpecificationFault) if turn.has_fault => return Ok(None),
            Some(finding) => finding,
        };
        let mut path = self.path_to(run, state, run.search.depth() - 1, turn)?;
        let node = NodeId(spare.get(state));
        let table = &self.observer.table;
        // Judging has overwritten the successors that are not followed.
        expander.expand(state, &mut scratch.moves);
        let moves = &scratch.moves;
        let (last_step, wrong) = match finding {
            Finding::Forbidden(position) => (Some(position), Wrong::Event(table.allowed(node).collect())),
            Finding::Refusal => {
                path.rests.push(path.events.len());
                (None, Wrong::Refusal(table.acceptances(node).map(<[Event]>::to_vec).collect()))
            }
            Finding::Fault => (moves.events.iter().position(|&event| event == Event::FAULT), Wrong::Fault),
            Finding::SpecificationFault => (None, Wrong::SpecificationFault),
        };
        if let Some((event, target)) = last_step.and_then(|position| moves.iter(state.len()).nth(position)) {
            let mut target = target.to_vec();
            spare.set(&mut target, 0);
            path.events.push(event);
            path.states.push(target);
        }
        Ok(Some(match (&self.problem.question.claim, wrong) {
            (Claim::Deterministic, Wrong::Event(_)) => self.nondeterminism(path, None)?,
            (Claim::Deterministic, Wrong::Refusal(demanded)) => {
                let refused = demanded.concat().into_iter().find(|event| !moves.events.contains(event));
                self.nondeterminism(path, refused)?
            }
            (_, wrong) => Found::Path(path, wrong),
        }))
    }

    fn diverges(&self, run: &Run<'p>, state: &[u64], lasso: &Lasso, turn: &Turn) -> Result<Found, Stop> {
        let mut path = self.path_to(run, state, run.search.depth() - 1, turn)?;
        let loop_start = path.events.len() + lasso.loop_start;
        path.states.extend(lasso.states.chunks_exact(state.len()).skip(1).map(<[u64]>::to_vec));
        path.states.push(path.states[loop_start].clone());
        path.events.resize(path.states.len() - 1, Event::TAU);
        Ok(Found::Path(path, Wrong::Divergence(loop_start)))
    }

    /// The path either refuses an event, or ends with one that the observer's own choice refuses.
    fn nondeterminism(&mut self, path: Path, refused: Option<Event>) -> Result<Found, Stop> {
        let mut trace: Vec<Event> =
            path.events.iter().copied().filter(|&event| event != Event::TAU).collect();
        let event = refused.or_else(|| trace.pop()).ok_or(Stop::Unconfirmed("no event is in question"))?;
        let is_first_refusing = refused.is_some();
        let other =
            self.observer.specification.own_path(&trace, event, is_first_refusing, self.problem.budget)?;
        Ok(Found::Nondeterminism { paths: [path, other], is_first_refusing, event })
    }
}
