//! Permutations of packed states. With tables alone, nothing here allocates for a state.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::labelling::{Labelling, Mention};
use super::programs::Programs;
use super::{Group, LocalId, NameId, Permutation, rough_order};
use crate::budget::Spent;
use crate::cspm::compiled::Worker;
use crate::cspm::compiled::store::Store;
use crate::cspm::compiled::word::{Header, Word};
use crate::network::expander::{Expander, Field};
use crate::network::{ComponentId, Network, Origin};

// Rough nanoseconds for a representative: in all, for each name, for each mention, and for each program.
const BASE_COST: u64 = 30;
const NAME_COST: u64 = 8;
const MENTION_COST: u64 = 5;
const PROGRAM_COST: u64 = 600;

/// For each copy of the network in a state.
const SALTS: [u32; 2] = [1, 0x9e37_79b9];

pub struct Representatives<'r> {
    pub group: Group,
    store: &'r Store,
    /// For each component and then the observer, where its state lies.
    fields: Vec<Field>,
    /// Those that have a table which the group acts on, and the programs. The observer is last.
    tables: Vec<usize>,
    programs: Vec<usize>,
    observer: usize,
    /// Whether some state of a program could not be read, so that no result can be trusted.
    has_failed: AtomicBool,
}

/// One thread's working memory.
#[derive(Default)]
pub struct Scratch {
    labelling: Labelling,
    /// For each copy of the network, the local states of its tables.
    locals: Vec<LocalId>,
    /// The same for its programs, with all their items.
    headers: Vec<Header>,
    items: Vec<Word>,
    one_program: Vec<Word>,
    mentions: Vec<Mention>,
    names: Vec<NameId>,
}

impl Scratch {
    /// The one that gave the last representative.
    pub fn permutation(&self) -> &Permutation {
        &self.labelling.images
    }
}

impl<'r> Representatives<'r> {
    pub fn new(group: Group, network: &Network, expander: &Expander, store: &'r Store) -> Self {
        let layout = &expander.layout;
        let is_program = |&component: &usize| {
            network.components.get(component).is_some_and(|own| own.machine.is_program())
        };
        let (programs, mut tables): (Vec<usize>, Vec<usize>) = (0..group.locals.len()).partition(is_program);
        tables.retain(|&table| {
            group.locals[table].iter().any(|&local| !group.action.mentions(local).is_empty())
        });
        let fields = layout.fields.iter().copied().chain([layout.spare]).collect();
        let observer = network.components.len();
        Representatives { group, store, fields, tables, programs, observer, has_failed: false.into() }
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Whether each program is seen to commute with a rotation of every class.
    pub fn confirms_programs(&self, network: &Network, worker: &mut Worker) -> Result<bool, Spent> {
        let mut rotations = Vec::new();
        for class in self.group.ranges.iter().filter(|class| class.len() > 1) {
            let mut rotation = self.group.identity();
            rotation[class.clone()].rotate_left(1);
            rotations.push(rotation);
        }
        for component in &network.components {
            if let (Origin::Program { program, .. }, Some(programs)) =
                (&component.machine.origin, &self.group.programs)
            {
                worker.component = program.root;
                if !programs.commutes(program.start, &rotations, worker)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Replaces a state by the representative of its orbit. It may be the states of several copies of the network, which
    /// are renamed alike. Unless it `is_observed`, its spare bits are left alone.
    #[inline]
    pub fn represent(
        &self,
        state: &mut [u64],
        expander: &Expander,
        is_observed: bool,
        scratch: &mut Scratch,
    ) {
        if self.read(state, expander, is_observed, scratch).is_some() {
            scratch.labelling.finish(&self.group.ranges);
            self.write(state, expander, is_observed, scratch);
        }
    }

    /// Under the identity, bisimilar states come out the same.
    pub fn permute(
        &self,
        state: &mut [u64],
        permutation: &Permutation,
        expander: &Expander,
        is_observed: bool,
    ) {
        let scratch = &mut Scratch::default();
        if self.read(state, expander, is_observed, scratch).is_some() {
            scratch.labelling.images.copy_from_slice(permutation);
            self.write(state, expander, is_observed, scratch);
        }
    }

    /// For the last representative: about how many states it stands for, and how many nanoseconds it took.
    pub fn worth(&self, scratch: &Scratch) -> (f64, u64) {
        let order = rough_order(self.group.ranges.iter().map(|class| class.len()));
        let mentions: usize =
            scratch.locals.iter().map(|&local| 1 + self.group.action.mentions(local).len()).sum();
        let cost = BASE_COST
            + NAME_COST * self.group.names.len() as u64
            + MENTION_COST * mentions as u64
            + PROGRAM_COST * scratch.headers.len() as u64;
        // Both may be too large for a number.
        let size = order / scratch.labelling.stabiliser();
        (if size.is_nan() { f64::INFINITY } else { size }, cost)
    }

    #[inline(always)]
    fn tables(&self, is_observed: bool) -> &[usize] {
        match self.tables.split_last() {
            Some((&last, others)) if last == self.observer && !is_observed => others,
            _ => &self.tables,
        }
    }

    #[inline(always)]
    fn read(
        &self,
        state: &[u64],
        expander: &Expander,
        is_observed: bool,
        scratch: &mut Scratch,
    ) -> Option<()> {
        let Group { action, locals, names, programs, .. } = &self.group;
        scratch.labelling.clear(names.len());
        scratch.locals.clear();
        scratch.headers.clear();
        scratch.items.clear();
        for (salt, copy) in SALTS.into_iter().zip(state.chunks_exact(expander.layout.words)) {
            for &table in self.tables(is_observed) {
                let local = locals[table][self.fields[table].get(copy) as usize];
                scratch.locals.push(local);
                scratch.labelling.add(action.mentions(local), salt);
                for link in action.links(local) {
                    scratch.labelling.add(link, salt);
                }
            }
            if let Some(programs) = programs {
                self.noting_failure(self.read_programs(programs, copy, salt, expander, scratch))?;
            }
        }
        Some(())
    }

    fn read_programs(
        &self,
        programs: &Programs,
        copy: &[u64],
        salt: u32,
        expander: &Expander,
        scratch: &mut Scratch,
    ) -> Option<()> {
        let Scratch { labelling, headers, items, one_program, mentions, .. } = scratch;
        for &program in &self.programs {
            let header = expander.read_program(ComponentId::new(program), copy, one_program)?;
            let own = self.group.action.mentions(self.group.locals[program][0]);
            programs.describe((header, one_program), own, salt, self.store, labelling, mentions)?;
            headers.push(header);
            items.extend_from_slice(one_program);
        }
        Some(())
    }

    #[inline(always)]
    fn write(&self, state: &mut [u64], expander: &Expander, is_observed: bool, scratch: &mut Scratch) {
        let Scratch { labelling, locals, headers, items, names, .. } = scratch;
        let Group { action, places, programs, .. } = &self.group;
        let permutation = &labelling.images;
        let mut locals = locals.iter();
        let mut headers = headers.iter();
        let mut items = &mut items[..];
        for copy in state.chunks_exact_mut(expander.layout.words) {
            for &local in locals.by_ref().take(self.tables(is_observed).len()) {
                let (table, own) = places[action.apply(local, permutation, names).index()];
                self.fields[table].set(copy, own);
            }
            let Some(programs) = programs else { continue };
            for (&program, &header) in self.programs.iter().zip(headers.by_ref()) {
                let own = items.split_off_mut(..header.length()).unwrap_or_default();
                let place = places[action.apply(self.group.locals[program][0], permutation, names).index()].0;
                let written = programs
                    .permute(header, own, None, permutation, self.store)
                    .and_then(|_| expander.write_program(ComponentId::new(place), header, own, copy));
                self.noting_failure(written);
            }
        }
    }

    fn noting_failure(&self, result: Option<()>) -> Option<()> {
        if result.is_none() {
            self.has_failed.store(true, Relaxed);
        }
        result
    }
}
