//! Elaboration by attempts. How a declaration is modelled depends on its later uses, so an attempt that meets a new
//! kind of use leaves a hint and is made again.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::communication::Hold;
use super::{Done, Elaborator, StandIns, data};
use crate::budget::Budget;
use crate::diagnostic::{Diagnostic, Span};
use crate::occam::Failure;
use crate::occam::ir::{ChannelId, Program};
use crate::occam::syntax::Unit;
use crate::occam::syntax::tree::Term;

/// The most statements that may be left as gaps. Each costs an attempt.
const GAP_LIMIT: usize = 64;

/// What one attempt learns for the next.
#[derive(Clone, Default, PartialEq)]
pub struct Hints {
    pub holds: FxHashMap<ChannelId, Hold>,
    /// From the later declared end of each bundle to the earlier.
    pub partners: FxHashMap<ChannelId, ChannelId>,
    /// Placed channels whose other end is outside the program.
    pub outer: FxHashSet<ChannelId>,
    /// Replicated SEQs whose bodies need a constant index.
    pub unrolled: FxHashSet<Span>,
    /// MOBILE arrays of data that do not keep their first size.
    pub resized: FxHashSet<Span>,
    /// MOBILE arrays of channels or ends, and the sizes that they are given later.
    pub sizes: FxHashMap<Span, usize>,
    /// The CHAN TYPEs whose ends move, and how many allocations each has.
    pub moving: FxHashMap<data::Key, usize>,
    /// Variables that may change at any time.
    pub exposed: FxHashSet<Span>,
    /// Variables that are read as their first values.
    pub unchanged: FxHashSet<Span>,
    /// Those for which that was wrong.
    pub changed: FxHashSet<Span>,
    /// Replicators whose counts vary, each with how many of its last copies cannot be made.
    pub shortened: FxHashMap<Span, usize>,
    /// Whether a statement in a loop gets just one copy, since more made the program too large.
    pub is_frugal: bool,
    /// RECURSIVE routines that constants do not end.
    pub summarised: FxHashSet<Span>,
    /// The statements that are left out, each with the reason, in the order found.
    pub gaps: Vec<(Span, Rc<Diagnostic>)>,
}

impl Hints {
    /// Grows with each hint that changes what is declared.
    pub fn shapes(&self) -> usize {
        let marked = self.resized.len()
            + self.sizes.len()
            + self.exposed.len()
            + self.unchanged.len()
            + self.summarised.len();
        marked + self.moving.values().chain(self.shortened.values()).sum::<usize>()
    }

    /// For an attempt that will number the channels otherwise.
    fn forget_channels(&mut self) {
        self.holds.clear();
        self.partners.clear();
        self.outer.clear();
    }
}

pub fn elaborate(
    unit: &Unit,
    process: Option<&str>,
    defines: &[(String, Term)],
    shows_parts: bool,
    stand_ins: &mut StandIns,
    budget: &Budget,
) -> Done<Program> {
    let mut hints = Hints::default();
    // The last error that unrolling was tried for, and what was unrolled before it.
    let mut unrolling: Option<(Failure, FxHashSet<Span>)> = None;
    loop {
        let mut attempt = Elaborator::new(unit, hints.clone(), shows_parts, stand_ins, budget);
        let result = attempt.main(unit, process, defines);
        if result.is_ok() && attempt.hints == hints {
            let changed = attempt.changed_constants();
            if changed.is_empty() {
                return attempt.finish();
            }
            hints = Hints { changed: &hints.changed | &changed, ..Hints::default() };
            unrolling = None;
            continue;
        }
        let mut next = attempt.hints;
        match result {
            Err(Failure::Spent(spent)) => return Err(spent.into()),
            Err(_) if attempt.room == 0 && !attempt.counted.is_empty() && !hints.is_frugal => {
                next = Hints {
                    is_frugal: true,
                    moving: hints.moving.keys().cloned().map(|key| (key, 1)).collect(),
                    ..hints
                };
                next.forget_channels();
            }
            _ if next.shapes() != hints.shapes() => next.forget_channels(),
            // Until the ends of bundles are paired, each channel seems to have only one.
            Ok(()) if next.partners != hints.partners => next.outer.clear(),
            Ok(()) => {}
            Err(failure) if next.unrolled != hints.unrolled && attempt.room > 0 => {
                if unrolling.as_ref().is_none_or(|tried| tried.0.diagnostic() != failure.diagnostic()) {
                    unrolling = Some((failure, hints.unrolled));
                }
                next.forget_channels();
            }
            Err(mut failure) => {
                // If unrolling has not helped, or has made the program too large, it is undone.
                let is_futile = |tried: &mut (Failure, _)| {
                    tried.0.diagnostic() == failure.diagnostic() || attempt.room == 0
                };
                if let Some((first, unrolled)) = unrolling.take_if(is_futile) {
                    failure = first;
                    next.unrolled = unrolled;
                }
                match failure {
                    // Which processes another waits for would depend on what is left out.
                    Failure::Unmodelled(cause, Some(statement)) if !shows_parts => {
                        if next.gaps.len() == GAP_LIMIT {
                            return Err((*next.gaps[0].1).clone().into());
                        }
                        next.gaps.push((statement, Rc::new(cause)));
                        next.forget_channels();
                    }
                    other => return Err(other),
                }
            }
        }
        hints = next;
    }
}

impl Elaborator<'_, '_, '_> {
    fn finish(mut self) -> Done<Program> {
        self.check_retyped()?;
        self.list_register_writes();
        // An end may be allocated in a gap, and then no run that avoids the gap uses it.
        if self.hints.gaps.is_empty() {
            self.ends.check()?;
        }
        Ok(self.program)
    }
}
