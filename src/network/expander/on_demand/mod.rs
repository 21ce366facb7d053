//! The expander for networks with programs: components that are evaluated as the search reaches their states.
//!
//! To the rules a program is one state that loops on all its labels. [`Sparse`] deals with the other parties,
//! and this with the programs. A rule is found from an event that one of them lists. If they all have it among
//! their unlisted inputs, it is found from its other parties, and only failing those are the values listed.

mod alone;
mod branch_cache;
mod codec;
mod directed;
mod filing;
mod firing;
mod offers;

use std::sync::{Mutex, OnceLock};

use super::{Layout, Moves, RuleId, Sleepers, Sparse, sparse};
use crate::budget::{Budget, Spent};
use crate::cspm::compiled::word::Header;
use crate::cspm::compiled::{Packing, Reference, Word, Worker};
use crate::event::Event;
use crate::lts::Lts;
use crate::network::{ComponentId, Network, Origin, Rule, Thresholds};
use crate::parallel::lock;
use crate::process::TermId;
use alone::{Branches, Results};
use filing::{Demand, Filing};
use offers::Offers;

id!(ProgramId);

/// A program's state, with its first word shifted down. Only the first [`Packing::words`] count.
type Bits = [u64; Packing::MOST_WORDS];

struct Program {
    component: ComponentId,
    root: TermId,
    /// Its one state, with the labels.
    lts: std::sync::Arc<Lts>,
    horizon: Event,
    packing: Packing,
    /// Where it starts in a packed state. Further words follow that one.
    word: usize,
    shift: u32,
    /// Its initial state is subtracted, so that like every component it starts at zero.
    initial: Bits,
}

impl Program {
    #[inline(always)]
    fn mask(&self) -> u64 {
        u64::MAX >> (u64::BITS - self.packing.first_bits)
    }

    #[inline(always)]
    fn get(&self, state: &[u64]) -> Bits {
        let mut bits = self.initial;
        bits[0] ^= state[self.word] >> self.shift & self.mask();
        for word in 1..self.packing.words {
            bits[word] ^= state[self.word + word];
        }
        bits
    }

    /// A word of a state, with the program's first word put in.
    #[inline(always)]
    fn placed(&self, word: u64, bits: u64) -> u64 {
        word & !(self.mask() << self.shift) | (bits ^ self.initial[0]) << self.shift
    }

    #[inline(always)]
    fn set(&self, state: &mut [u64], bits: &[u64]) {
        state[self.word] = self.placed(state[self.word], bits[0]);
        for word in 1..self.packing.words {
            state[self.word + word] = bits[word] ^ self.initial[word];
        }
    }
}

/// A rule, with the event that its classes stand for if it has any.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Instance {
    rule: RuleId,
    event: Option<(Word, Event)>,
}

pub struct OnDemand<'r> {
    reference: Reference<'r>,
    budget: Budget,
    narrow: u64,
    /// How many offers a thread keeps for each program.
    memory: usize,
    /// How many states a thread expands before it starts to cache branches.
    warm_up: u64,
    programs: Vec<Program>,
    /// For each rule, those of groups included.
    demands: Vec<Demand>,
    main: Filing,
    groups: Vec<Filing>,
    /// There is one component, and no rider.
    is_alone: bool,
    /// Idle threads' working memory.
    sessions: Mutex<Vec<Session<'r>>>,
    failure: OnceLock<Spent>,
}

struct Session<'r> {
    worker: Worker<'r>,
    /// For each program.
    offers: Vec<Offers>,
    items: Vec<Word>,
    /// For a program that is alone. It has branches for each plan of its packing.
    results: Results,
    branches: Vec<Option<Box<Branches>>>,
    /// A stack, as groups are looked at in the middle of other rules.
    instances: Vec<Instance>,
    /// Whether each group has an enabled rule in the current state, if that is known.
    groups: Vec<Option<bool>>,
    /// Some input has to be listed in the current state, and cannot be.
    is_faulty: bool,
    sparse: sparse::Scratch,
}

impl<'r> OnDemand<'r> {
    /// Makes room in the layout for the programs.
    pub fn new(
        network: &Network,
        layout: &mut Layout,
        reference: Reference<'r>,
        thresholds: &Thresholds,
        budget: &Budget,
    ) -> Result<OnDemand<'r>, Spent> {
        let count = network.components.iter().filter(|component| component.machine.is_program()).count();
        let is_alone = network.components.len() == 1 && !network.has_riders();
        let mut worker = Worker::new(reference, thresholds.narrow, budget);
        let mut programs = Vec::new();
        for (number, component) in network.components.iter().enumerate() {
            let Origin::Program { ref program, horizon } = component.machine.origin else { continue };
            let root = program.root;
            let start = program.start;
            worker.component = root;
            let packing = match count {
                1 => Packing::by_values(program.survey(&mut worker)?, layout.room()),
                _ => Packing::by_offset(),
            };
            let (word, shift) = layout.append(packing.first_bits, packing.words - 1);
            let mut initial = Bits::default();
            packing.pack_word(start, &reference.runtime.store, &mut initial[..packing.words]);
            let lts = component.machine.lts.clone();
            programs.push(Program {
                component: ComponentId::new(number),
                root,
                lts,
                horizon,
                packing,
                word,
                shift,
                initial,
            });
        }
        Ok(OnDemand {
            reference,
            budget: budget.clone(),
            narrow: thresholds.narrow,
            memory: 512 * thresholds.grain,
            warm_up: 4 * thresholds.grain as u64,
            programs,
            demands: Vec::new(),
            main: Filing::default(),
            groups: Vec::new(),
            is_alone,
            sessions: Mutex::default(),
            failure: OnceLock::new(),
        })
    }

    /// The last step of construction, since the sparse expander needs the finished layout.
    pub fn file_rules(&mut self, sparse: &Sparse, network: &Network, layout: &Layout) -> Result<(), Spent> {
        self.main = self.file(&network.rules, sparse, network, layout)?;
        for rules in network.groups_in_use() {
            let filing = self.file(rules, sparse, network, layout)?;
            self.groups.push(filing);
        }
        Ok(())
    }

    /// Why nothing that was found since can be trusted.
    pub fn failure(&self) -> Option<&Spent> {
        self.failure.get()
    }

    fn program_of(&self, component: ComponentId) -> Option<ProgramId> {
        self.programs.binary_search_by_key(&component, |program| program.component).ok().map(ProgramId::new)
    }

    fn with_session<T>(&self, work: impl FnOnce(&mut Session<'r>) -> T) -> T {
        let idle = lock(&self.sessions).pop();
        let mut session = idle.unwrap_or_else(|| Session {
            worker: Worker::new(self.reference, self.narrow, &self.budget),
            offers: self.programs.iter().map(Offers::new).collect(),
            items: Vec::new(),
            results: Results::default(),
            branches: (0..self.programs[0].packing.plan_count()).map(|_| None).collect(),
            instances: Vec::new(),
            groups: vec![None; self.groups.len()],
            is_faulty: false,
            sparse: sparse::Scratch::default(),
        });
        let result = work(&mut session);
        lock(&self.sessions).push(session);
        result
    }

    /// `rules`, if given, gets the rule of each transition. That of an input which cannot be listed is missing.
    pub fn expand(
        &self,
        sparse: &Sparse,
        states: &[u64],
        words: usize,
        sleepers: Sleepers,
        moves: &mut Moves,
        mut rules: Option<&mut Vec<Option<RuleId>>>,
    ) {
        self.with_session(|session| {
            for state in states.chunks_exact(words) {
                let first = moves.events.len();
                session.is_faulty = false;
                let outcome = match (self.is_alone, &mut rules) {
                    (true, None) => self.expand_alone(sparse, state, session, moves),
                    (_, rules) => self.expand_by_rules(sparse, state, session, moves, rules.as_deref_mut()),
                };
                if let Err(spent) = outcome {
                    _ = self.failure.set(spent);
                    session.is_faulty = true;
                    moves.successors.truncate(moves.events.len() * words);
                }
                if session.is_faulty {
                    moves.events.push(Event::FAULT);
                    moves.successors.extend_from_slice(state);
                    if let Some(rules) = &mut rules {
                        rules.push(None);
                    }
                }
                let asleep = drop_loops(state, first, sleepers, moves);
                moves.asleep.push(asleep);
                moves.ends.push(moves.events.len() as u32);
            }
        });
    }

    fn expand_by_rules(
        &self,
        sparse: &Sparse,
        state: &[u64],
        session: &mut Session<'r>,
        moves: &mut Moves,
        mut rules: Option<&mut Vec<Option<RuleId>>>,
    ) -> Result<(), Spent> {
        let mut firing = self.firing(sparse, state, session)?;
        firing.find(&self.main, false)?;
        for number in 0..firing.session.instances.len() {
            let instance = firing.session.instances[number];
            let start = moves.successors.len();
            match *state {
                [word] => moves.successors.push(word),
                _ => moves.successors.extend_from_slice(state),
            }
            firing.fire(instance, &mut moves.successors, start)?;
            while moves.events.len() * state.len() < moves.successors.len() {
                moves.events.push(self.event(instance));
                if let Some(rules) = &mut rules {
                    rules.push(Some(instance.rule));
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn event(&self, instance: Instance) -> Event {
        let label = self.demands[instance.rule.index()].event;
        match instance.event {
            Some((_, event)) if label != Event::TAU => event,
            _ => label,
        }
    }

    /// As [`Sparse::explain`], with the event itself in place of each class.
    pub fn explain(&self, sparse: &Sparse, source: &[u64], event: Event, target: &[u64]) -> Option<Rule> {
        let rule = self.with_session(|session| self.firing(sparse, source, session)?.explain(event, target));
        rule.unwrap_or_else(|spent| {
            _ = self.failure.set(spent);
            None
        })
    }

    /// The state of a component, if it is a program.
    pub fn state_of(&self, component: ComponentId, state: &[u64]) -> Option<Word> {
        let mut items = Vec::new();
        let header = self.read(component, state, &mut items)?;
        self.reference.runtime.store.intern(header, &items)
    }

    /// The same without interning it. This replaces the items.
    pub fn read(&self, component: ComponentId, state: &[u64], items: &mut Vec<Word>) -> Option<Header> {
        let program = &self.programs[self.program_of(component)?.index()];
        Some(program.packing.unpack(&program.get(state), &self.reference.runtime.store, items))
    }

    pub fn write(
        &self,
        component: ComponentId,
        header: Header,
        items: &[Word],
        state: &mut [u64],
    ) -> Option<()> {
        let program = &self.programs[self.program_of(component)?.index()];
        let mut bits = Bits::default();
        program.packing.pack_items(
            header,
            items,
            &self.reference.runtime.store,
            &mut bits[..program.packing.words],
        )?;
        program.set(state, &bits);
        Some(())
    }

    /// Replaces the programs' bits, which depend on what the threads happened to intern first, by some that do not.
    pub fn make_canonical(&self, state: &mut Vec<u64>) {
        for program in &self.programs {
            state.push(program.packing.fingerprint(&program.get(state), &self.reference.runtime.store));
            program.set(state, &program.initial);
        }
    }
}

/// Leaves out the sleepers from `first` on that lead back to the state, and counts them.
#[inline]
fn drop_loops(state: &[u64], first: usize, sleepers: Sleepers, moves: &mut Moves) -> u32 {
    if !matches!(sleepers, Sleepers::All | Sleepers::Hidden) || state.len() > 1 {
        return 0;
    }
    let mut kept = first;
    for position in first..moves.events.len() {
        let event = moves.events[position];
        moves.events[kept] = event;
        moves.successors[kept] = moves.successors[position];
        kept += usize::from(moves.successors[kept] != state[0] || !sleepers.include(event));
    }
    let asleep = moves.events.len() - kept;
    moves.events.truncate(kept);
    moves.successors.truncate(kept);
    asleep as u32
}
