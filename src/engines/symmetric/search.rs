//! A parallel breadth-first search of representatives, a level at a time.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::lift::{LOST, Lifter};
use super::normal_form::Nodes;
use super::pairs::{self, Disagreement};
use crate::budget::{Phase, Spent};
use crate::check::{Account, Answer, Claim, Evidence, Problem, Stop, Turn, Witness, Wrong};
use crate::cspm::compiled::Worker;
use crate::digest::Digest;
use crate::engines::explicit::{self, Finding, Mode, Product, identity};
use crate::event::Event;
use crate::lts::normal::NodeId;
use crate::network::divergence::cyclic_part;
use crate::network::expander::{Expander, Layout, Moves, Stubborn};
use crate::network::lift::Path;
use crate::network::prices::Prices;
use crate::network::{Network, Reduction, Shape, Symmetry};
use crate::process::Halt;
use crate::search::{Batch, Codec, Cycles, Lasso, Portable, Search, Space};
use crate::symmetry::{self, Group, Representatives};

/// The random walks by which it is judged, and the steps of each.
const WALKS: usize = 8;
const WALK_LENGTH: usize = 64;
/// A symmetry that the script asks for is kept for this long even if it does not pay, in units of `Thresholds::patience`.
const GRACE: u64 = 50;

pub enum Progress {
    Found(Found),
    Answer(Answer<'static>),
    /// It has come to a node of the normal form that has not been described.
    Outgrown,
}

pub enum Found {
    Path(Path, Wrong),
    Nondeterminism { refusing: Path, accepting: Path, event: Event },
}

pub struct OrbitSearch<'p, 's> {
    problem: Problem<'p, 's>,
    expander: Expander<'p>,
    representatives: Representatives<'p>,
    nodes: Nodes,
    /// The rules that a hidden cycle could use, and the states that are known to reach none.
    cyclic: Option<(Expander<'p>, Cycles)>,
    /// Until it is known whether they would help.
    stubborn: Option<Stubborn>,
    can_fault: bool,
    /// The first state, before it is renamed. For determinism a state is a pair.
    initial: Vec<u64>,
    search: Search,
    prices: Prices,
    is_paying: bool,
    /// The states of the last level that are yet to be examined, the least at the end.
    flagged: Vec<Vec<u64>>,
}

/// The states as the search sees them.
struct Quotient<'a, 'p> {
    product: Product<'a, 'p>,
    representatives: &'a Representatives<'p>,
    copies: usize,
}

#[derive(Default)]
struct Scratch {
    batch: Batch,
    pairs: pairs::Scratch,
    symmetry: symmetry::Scratch,
}

impl Portable for Quotient<'_, '_> {
    fn codec(&self, words: usize) -> Box<dyn Codec + '_> {
        self.product.codec(words)
    }
}

impl Space for Quotient<'_, '_> {
    fn expand(&self, states: &[u64], out: &mut Batch) {
        let scratch = out.scratch.get_or_insert_with(|| Box::new(Scratch::default()));
        let Scratch { batch, pairs, symmetry } = scratch.downcast_mut().expect("a search has one space");
        let expander = self.product.expander;
        batch.successors.clear();
        match self.copies {
            1 => self.product.expand(states, batch),
            _ => pairs::expand(states, expander, pairs, batch),
        }
        for next in batch.successors.chunks_exact_mut(self.copies * expander.layout.words) {
            self.representatives.represent(next, expander, true, symmetry);
        }
        std::mem::swap(&mut out.successors, &mut batch.successors);
        out.flagged.append(&mut batch.flagged);
        out.transitions += std::mem::take(&mut batch.transitions);
    }

    fn canonical<'s>(&self, state: &'s [u64]) -> Cow<'s, [u64]> {
        let expander = self.product.expander;
        if self.copies == 1 {
            return expander.canonical(state);
        }
        state.chunks(expander.layout.words).flat_map(|copy| expander.canonical(copy).into_owned()).collect()
    }

    fn check(&self) -> Result<(), Spent> {
        self.product.check()
    }
}

impl<'p, 's> OrbitSearch<'p, 's> {
    /// `None` if some program does not bear out the reading of its text.
    pub fn new(
        problem: Problem<'p, 's>,
        network: &Network,
        group: Group,
        nodes: Nodes,
    ) -> Result<Option<Self>, Halt> {
        let Problem { session, question, budget } = problem;
        let thresholds = &session.settings.thresholds;
        let spare = Layout::bits_for(nodes.count);
        let expander = session.expander(network, spare, budget)?;
        let reference = session.reference();
        let representatives = Representatives::new(group, network, &expander, &reference.runtime.store);
        if !representatives
            .confirms_programs(network, &mut Worker::new(reference, thresholds.narrow, budget))?
        {
            return Ok(None);
        }
        let is_paired = matches!(question.claim, Claim::Deterministic);
        let mut cyclic = None;
        if (question.model.sees_divergence() || is_paired)
            && let Some(part) = cyclic_part(network, budget)?
        {
            cyclic = Some((session.expander(&part, spare, budget)?, Cycles::new(expander.layout.words)));
        }
        let only_deadlocks = matches!(question.claim, Claim::DeadlockFree) && cyclic.is_none();
        let may_be_stubborn = !is_paired && !network.has_programs();
        let stubborn =
            may_be_stubborn.then(|| Stubborn::new(network, &expander.layout, only_deadlocks, budget));
        let mut initial = expander.initial();
        let mut bits = expander.layout.bits;
        if is_paired {
            bits = 64 * initial.len() + bits.max(1);
            let mut chosen = expander.initial();
            pairs::settle(&mut chosen, &expander, &mut Moves::default(), |_| {});
            initial.extend(chosen);
        }
        let mut first = initial.clone();
        representatives.represent(&mut first, &expander, true, &mut symmetry::Scratch::default());
        Ok(Some(OrbitSearch {
            problem,
            search: Search::new(bits, &first, &session.settings.search_options(), budget)?
                .shared_by(session.settings.sharing.clone()),
            expander,
            representatives,
            nodes,
            cyclic,
            stubborn: stubborn.transpose()?.flatten(),
            can_fault: network.can_do(Event::FAULT),
            initial,
            prices: Prices::of(network, thresholds),
            is_paying: false,
            flagged: Vec::new(),
        }))
    }

    pub fn group(&self) -> &Group {
        &self.representatives.group
    }

    /// Whether a typical state of some random walks stands for enough others to make up for its cost. The same walks show
    /// whether stubborn sets would help.
    pub fn pays(&mut self) -> Result<bool, Halt> {
        let expander = &self.expander;
        let mut random = fastrand::Rng::with_seed(0);
        let mut moves = Moves::default();
        let mut scratch = symmetry::Scratch::default();
        let mut sample = Vec::new();
        let mut sizes = Vec::new();
        let mut transitions = 0;
        let mut cost = 0;
        for _ in 0..WALKS {
            let mut state = expander.initial();
            for _ in 0..WALK_LENGTH {
                self.problem.budget.poll()?;
                sample.extend_from_slice(&state);
                self.representatives.represent(&mut state.clone(), expander, false, &mut scratch);
                let worth = self.representatives.worth(&scratch);
                sizes.push(worth.0);
                cost += worth.1;
                expander.expand(&state, &mut moves);
                transitions += moves.events.len() as u64;
                // The order of a program's steps depends on the threads.
                let mut targets = Vec::from_iter(moves.successors.chunks_exact(state.len()));
                targets.sort_by_cached_key(|target| expander.canonical(target));
                let Some(next) = random.choice(targets) else { break };
                state.copy_from_slice(next);
            }
        }
        expander.check()?;
        let states = sizes.len() as u64;
        let plain = self.prices.work(states, transitions);
        self.prices = self.prices.with_representatives(cost / states);
        sizes.sort_by(f64::total_cmp);
        self.is_paying =
            sizes[sizes.len() * 3 / 4] * plain as f64 >= self.prices.work(states, transitions) as f64;
        let is_forced = self.problem.session.settings.thresholds.force_reductions
            || self.problem.question.wants_partial_order;
        let helps = |stubborn: &Stubborn| {
            is_forced || expander.share_kept(stubborn, &sample) < Stubborn::WORTH_KEEPING
        };
        self.expander.stubborn = self.stubborn.take().filter(helps);
        Ok(self.is_paying)
    }

    fn work(&self) -> u64 {
        self.prices.work(self.search.states() - self.search.frontier(), self.search.transitions())
    }

    fn upcoming_work(&self) -> u64 {
        self.prices.work(self.search.frontier(), self.search.expected_transitions())
    }

    pub fn report(&self, account: &mut Account) {
        let question = self.problem.question;
        account.count(&self.search);
        account.work = self.work();
        account.upcoming = self.upcoming_work();
        let group = self.group();
        let evaluator = &self.problem.session.processes().definitions;
        let names = |class: &symmetry::Class| {
            Vec::from_iter(class.names.iter().map(|&name| evaluator.show_name(name)))
        };
        let classes = group.classes.iter().map(|class| (class.title.clone(), class.size, names(class)));
        let symmetry = Symmetry { classes: classes.collect(), order: group.order() };
        let titles =
            Vec::from_iter(symmetry.classes.iter().map(|(title, size, _)| format!("{title} ({size})")));
        account.remarks.reductions.push(Reduction {
            symmetry: Some(symmetry),
            ..Reduction::new("symmetry", titles.join(", "), question.symmetry.is_none())
        });
        if self.expander.stubborn.is_some() {
            account.remarks.reductions.push(Reduction::new(
                "partial order",
                "the implementation",
                !question.wants_partial_order,
            ));
        }
    }

    fn quotient(&self, turn: &Turn) -> Quotient<'_, 'p> {
        let product = Product {
            expander: &self.expander,
            table: &self.nodes.table,
            forbids_deadlock: matches!(self.problem.question.claim, Claim::DeadlockFree),
            seeks_fault: self.can_fault && !turn.has_fault,
            is_whole: false,
        };
        Quotient {
            product,
            representatives: &self.representatives,
            copies: self.initial.len() / self.expander.layout.words,
        }
    }

    fn check(&self) -> Result<(), Stop> {
        self.expander.check()?;
        match self.representatives.has_failed() {
            true => Err(Stop::Unproved("a state holds values that cannot be renamed".to_owned())),
            false => Ok(()),
        }
    }

    pub fn advance(&mut self, network: &Network, turn: &Turn) -> Result<Progress, Stop> {
        let Problem { session, question, budget } = self.problem;
        if turn.counterexamples > 0 {
            return Ok(Progress::Answer(Answer::Settled));
        }
        let mut has_moved = false;
        loop {
            self.check()?;
            while let Some(state) = self.flagged.pop() {
                if let Some(found) = self.examine(&state, turn)? {
                    return Ok(Progress::Found(found));
                }
            }
            let thresholds = &session.settings.thresholds;
            if self.search.is_done() {
                self.search.agree()?;
                return Ok(Progress::Answer(Answer::Settled));
            } else if !self.is_paying
                && !thresholds.force_symmetry
                && self.work() > GRACE * thresholds.patience
            {
                return Ok(Progress::Answer(Answer::GaveUp("the symmetry does not pay".to_owned())));
            } else if has_moved && turn.allowance.left() <= self.upcoming_work() {
                return Ok(Progress::Answer(Answer::OutOfAllowance));
            } else if self.is_outgrown()? {
                return Ok(Progress::Outgrown);
            }
            budget.enter(Phase::Searching);
            if let Some((state, lasso)) = self.divergent_state()? {
                if !question.model.sees_divergence() {
                    return Ok(Progress::Answer(Answer::GaveUp("the process diverges".to_owned())));
                }
                return Ok(Progress::Found(self.diverges(&state, &lasso, turn)?));
            }
            self.expand(network, turn)?;
            has_moved = true;
        }
    }

    fn expand(&mut self, network: &Network, turn: &Turn) -> Result<(), Stop> {
        let before = self.work();
        let product =
            Product { expander: &self.expander, table: &self.nodes.table, ..self.quotient(turn).product };
        let quotient = Quotient {
            product,
            representatives: &self.representatives,
            copies: self.initial.len() / self.expander.layout.words,
        };
        if self.search.is_due_to_spread() {
            let classes = Vec::from_iter(self.group().classes.iter().map(|class| (&class.title, class.size)));
            let plain = identity::of_search(self.problem.session, network, &quotient.product);
            let identity = Digest::of((plain, classes, quotient.copies));
            self.search.spread(&quotient, identity)?;
        }
        self.search.revise(|| identity::of_level(&quotient.product));
        let flagged = self.search.advance(&quotient)?;
        let mut flagged = Vec::from_iter(flagged.chunks_exact(self.initial.len()).map(<[u64]>::to_vec));
        flagged.sort_by_cached_key(|state| std::cmp::Reverse(quotient.canonical(state).into_owned()));
        self.flagged = flagged;
        turn.allowance.charge(self.work() - before);
        Ok(())
    }

    fn is_outgrown(&self) -> Result<bool, Spent> {
        let mut is_outgrown = false;
        if self.nodes.described < self.nodes.count {
            let node = |state: &[u64]| self.expander.layout.spare.get(state) as usize;
            self.search.visit_frontier(|states| {
                is_outgrown |=
                    states.chunks_exact(self.initial.len()).any(|state| node(state) >= self.nodes.described);
                Ok::<_, Spent>(())
            })?;
            is_outgrown = self.search.gather("outgrown", vec![is_outgrown.into()])?.concat().contains(&1);
        }
        Ok(is_outgrown)
    }

    /// The least state of the frontier from which a hidden cycle of representatives can be reached.
    fn divergent_state(&mut self) -> Result<Option<(Vec<u64>, Lasso)>, Stop> {
        let OrbitSearch { problem, expander, representatives, nodes, cyclic, search, initial, .. } = self;
        let Some((hidden, cycles)) = cyclic else { return Ok(None) };
        let Layout { words, spare, .. } = expander.layout;
        let mut moves = Moves::default();
        let mut scratch = symmetry::Scratch::default();
        let mut least: Option<(Vec<u64>, Lasso)> = None;
        let mut bare = Vec::new();
        search.visit_frontier(|states| {
            for state in states.chunks_exact(initial.len()) {
                let is_less =
                    |least: &(Vec<u64>, Lasso)| expander.canonical(state) < expander.canonical(&least.0);
                if matches!(nodes.table.mode(NodeId(spare.get(state))), Mode::Done | Mode::Faulty)
                    || !least.as_ref().is_none_or(is_less)
                {
                    continue;
                }
                state[..words].clone_into(&mut bare);
                spare.set(&mut bare, 0);
                let lasso = cycles.reaches_cycle(&bare, problem.budget, |state, out| {
                    hidden.expand(state, &mut moves);
                    for (_, target) in moves.iter(words).filter(|step| step.0 != Event::FAULT) {
                        let start = out.len();
                        out.extend_from_slice(target);
                        representatives.represent(&mut out[start..], expander, false, &mut scratch);
                    }
                    true
                })?;
                least = lasso.map(|lasso| (state.to_vec(), lasso)).or(least.take());
            }
            Ok::<_, Spent>(())
        })?;
        hidden.check()?;
        self.check()?;
        let expander = &self.expander;
        Ok(self.search.least_lasso(expander, least, words, |state| expander.canonical(state).into())?)
    }

    /// The real paths to a representative at some depth.
    fn lift(&self, state: &[u64], depth: usize, turn: &Turn) -> Result<Lifter<'_, 'p, 's>, Stop> {
        self.problem.budget.enter(Phase::Explaining);
        let quotient = self.quotient(turn);
        let words = self.expander.layout.words;
        let mut lifter = Lifter::new(self.problem, &self.expander, &self.representatives, quotient.copies);
        if quotient.copies > 1 {
            self.lift_choice(&self.initial[..words], &mut lifter)?;
        }
        lifter.rename(&self.initial, true);
        let states = self.search.path_to(&quotient, state, depth)?;
        let states = Vec::from_iter(states.chunks_exact(state.len()));
        for (source, target) in states.iter().zip(&states[1..]) {
            let steps = self.steps(source, &quotient);
            let (event, next) =
                steps.into_iter().find(|(_, next)| self.represents(target, next, true)).ok_or(LOST)?;
            lifter.step(0, event, &next[..words])?;
            if quotient.copies > 1 && event != Event::TAU {
                let answer = self.target(&source[words..], event)?;
                lifter.step(1, event, &answer)?;
                self.lift_choice(&answer, &mut lifter)?;
            }
            lifter.rename(&next, true);
        }
        Ok(lifter)
    }

    fn represents(&self, representative: &[u64], state: &[u64], is_observed: bool) -> bool {
        let mut state = state.to_vec();
        self.representatives.represent(
            &mut state,
            &self.expander,
            is_observed,
            &mut symmetry::Scratch::default(),
        );
        state == representative
    }

    /// Those that the search follows, before their targets are renamed.
    fn steps(&self, state: &[u64], quotient: &Quotient) -> Vec<(Event, Vec<u64>)> {
        if quotient.copies > 1 {
            let mut scratch = pairs::Scratch::default();
            pairs::judge(state, &self.expander, &mut scratch);
            let targets = scratch.successors.chunks_exact(state.len()).map(<[u64]>::to_vec);
            return scratch.events.iter().copied().zip(targets).collect();
        }
        let mut scratch = explicit::Scratch::default();
        self.expander.expand(state, &mut scratch.moves);
        let finding = quotient.product.judge(state, 0..scratch.moves.events.len(), 0, &mut scratch);
        let steps = scratch.moves.iter(state.len()).enumerate();
        let followed = steps.filter(|&(position, _)| finding != Some(Finding::Forbidden(position)));
        followed.map(|(_, (event, next))| (event, next.to_vec())).collect()
    }

    /// Of the first step with an event.
    fn target(&self, state: &[u64], event: Event) -> Result<Vec<u64>, Stop> {
        let mut moves = Moves::default();
        self.expander.expand(state, &mut moves);
        Ok(moves.iter(state.len()).find(|step| step.0 == event).ok_or(LOST)?.1.to_vec())
    }

    /// The hidden steps of the second of a pair.
    fn lift_choice(&self, state: &[u64], lifter: &mut Lifter) -> Result<(), Stop> {
        let mut passed = Vec::new();
        pairs::settle(&mut state.to_vec(), &self.expander, &mut Moves::default(), |next| {
            passed.push(next.to_vec())
        });
        passed.iter().try_for_each(|next| lifter.step(1, Event::TAU, next))
    }

    fn examine(&self, state: &[u64], turn: &Turn) -> Result<Option<Found>, Stop> {
        let quotient = self.quotient(turn);
        if quotient.copies > 1 {
            return self.examine_pair(state, turn).map(Some);
        }
        let mut scratch = explicit::Scratch::default();
        self.expander.expand(state, &mut scratch.moves);
        let (last_event, is_refusal) =
            match quotient.product.judge(state, 0..scratch.moves.events.len(), 0, &mut scratch) {
                None => return Ok(None),
                Some(Finding::SpecificationFault) if turn.has_fault => return Ok(None),
                Some(Finding::SpecificationFault) => (None, false),
                Some(Finding::Refusal) => (None, true),
                Some(Finding::Fault) => (Some(Event::FAULT), false),
                Some(Finding::Forbidden(position)) => (Some(scratch.moves.events[position]), false),
            };
        let mut lifter = self.lift(state, self.search.depth() - 1, turn)?;
        if let Some(event) = last_event {
            lifter.step(0, event, &self.target(state, event)?)?;
        }
        let node = NodeId(self.expander.layout.spare.get(&lifter.real_state(state)));
        let mut path = lifter.paths.remove(0);
        let table = &self.nodes.table;
        let wrong = match last_event {
            Some(Event::FAULT) => Wrong::Fault,
            Some(_) => Wrong::Event(table.allowed(node).collect()),
            None if is_refusal => {
                path.rests.push(path.events.len());
                Wrong::Refusal(table.acceptances(node).map(<[Event]>::to_vec).collect())
            }
            None => Wrong::SpecificationFault,
        };
        Ok(Some(Found::Path(path, wrong)))
    }

    fn examine_pair(&self, pair: &[u64], turn: &Turn) -> Result<Found, Stop> {
        let (event, accepting) =
            match pairs::judge(pair, &self.expander, &mut pairs::Scratch::default()).ok_or(LOST)? {
                Disagreement::FirstRefuses(event) => (event, 1),
                Disagreement::SecondRefuses(event) => (event, 0),
                Disagreement::Fault => return Err(Stop::Unproved("the process has an error".to_owned())),
            };
        let mut lifter = self.lift(pair, self.search.depth() - 1, turn)?;
        let words = self.expander.layout.words;
        lifter.step(accepting, event, &self.target(&pair[accepting * words..][..words], event)?)?;
        let event = lifter.real_event(event)?;
        let accepting = lifter.paths.remove(accepting);
        let mut refusing = lifter.paths.remove(0);
        refusing.rests.push(refusing.events.len());
        Ok(Found::Nondeterminism { refusing, accepting, event })
    }

    /// A lap of representatives may end under other names, so it goes round until a real state repeats.
    fn diverges(&self, state: &[u64], lasso: &Lasso, turn: &Turn) -> Result<Found, Stop> {
        let mut lifter = self.lift(state, self.search.depth(), turn)?;
        let (hidden, _) = self.cyclic.as_ref().ok_or(LOST)?;
        let states = Vec::from_iter(lasso.states.chunks_exact(self.expander.layout.words));
        let mut moves = Moves::default();
        let mut seen = FxHashMap::default();
        let mut position = 0;
        loop {
            let path = &lifter.paths[0];
            if let Some(start) = seen.insert(path.states[path.events.len()].clone(), path.events.len()) {
                return Ok(Found::Path(lifter.paths.remove(0), Wrong::Divergence(start)));
            }
            hidden.expand(states[position], &mut moves);
            position = if position + 1 < states.len() { position + 1 } else { lasso.loop_start };
            let mut steps = moves.iter(states[0].len()).filter(|step| step.0 == Event::TAU);
            let (_, next) =
                steps.find(|step| self.represents(states[position], step.1, false)).ok_or(LOST)?;
            lifter.step(0, Event::TAU, next)?;
            lifter.rename(next, false);
        }
    }

    pub fn witness<'e>(&'e self, found: Found, network: &'e Network, shape: &'e Shape) -> Witness<'e> {
        let process = self.problem.question.process;
        let evidence =
            |path| Evidence { process, network, shape, packing: &self.expander, path, hides_events: false };
        match found {
            Found::Path(path, wrong) => Witness::Path(evidence(path), wrong),
            Found::Nondeterminism { refusing, accepting, event } => Witness::Nondeterminism {
                refusing: evidence(refusing),
                accepting: evidence(accepting),
                event,
            },
        }
    }
}
