//! The line between what all ranks of a cluster have numbered alike, and what each numbers as it meets it.
//!
//! Until their first search spreads, ranks do the same work on one thread, so their values, events and terms have the
//! same numbers. Those are *sealed*. A later run of the same command has the same ones too.

use super::Reference;
use super::dictionary::{Counts, Family};
use super::word::{Header, Kind};
use crate::digest::Digest;
use crate::event::Event;

/// The first number of each kind that is not sealed.
pub struct Seal {
    pub event: Event,
    pub(super) offset: usize,
    pub(super) codes: Counts,
    pub(super) foreign: usize,
    terms: usize,
    relations: usize,
    event_sets: usize,
    pub digest: u64,
}

impl<'r> Reference<'r> {
    /// The first call draws the line, and must not come during a level of a search.
    pub fn seal(self) -> &'r Seal {
        self.runtime.seal.get_or_init(|| {
            let store = &self.runtime.store;
            let mut digest = Digest::default();
            let offset = store.seal(&mut digest);
            let codes = store.dictionary.counts();
            for (family, count) in (0..).zip(codes) {
                (0..count).for_each(|code| digest.add(store.dictionary.value(Family(family), code.into())));
            }
            self.with(|processes| {
                let event = processes.definitions.horizon();
                let (foreign, event_sets) = processes.definitions.numbered();
                let (terms, relations) = processes.terms.numbered();
                digest.add((event, foreign, event_sets, terms, relations));
                Seal { event, offset, codes, foreign, terms, relations, event_sets, digest: digest.finish() }
            })
        })
    }

    /// The first event that ranks may have numbered differently, if there can be any.
    pub fn first_unsealed_event(self) -> Option<Event> {
        self.runtime.seal.get().map(|seal| seal.event)
    }
}

impl Seal {
    #[inline]
    pub(super) fn has_detail(&self, header: Header) -> bool {
        let end = match header.kind() {
            Kind::Term => self.terms,
            Kind::Rename => self.relations,
            Kind::SynchronisingExternal
            | Kind::SynchronisingInterrupt
            | Kind::Throw
            | Kind::Shared
            | Kind::Hide
            | Kind::Project => self.event_sets,
            _ => return true,
        };
        (header.detail() as usize) < end
    }
}
