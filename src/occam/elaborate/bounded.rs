//! Constructs that may need any number of processes or channels. A few copies are modelled, and beyond them is a gap.

use std::rc::Rc;

use super::communication::signal;
use super::{Done, Elaborator, Repetition, unsupported};
use crate::diagnostic::Span;
use crate::occam::Failure;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::{Purpose, Role, Slot};
use crate::occam::syntax::tree::{Direction, Name, Replicator};

/// The most branches of a PAR, or turns of an ALT, whose count varies.
const REPLICA_LIMIT: usize = 8;
/// How often a FORK or an allocation in a loop is modelled.
const RUN_LIMIT: usize = 4;
/// The most parts of a count that varies.
const COUNT_SIZE: usize = 10_000;

/// How many copies a replicated PAR or ALT has.
pub struct Extent {
    pub copies: usize,
    /// If the count varies: only so many of the copies exist.
    count: Option<Expr>,
}

impl Extent {
    pub fn exactly(copies: usize) -> Extent {
        Extent { copies, count: None }
    }

    pub fn varies(&self) -> bool {
        self.count.is_some()
    }
}

fn only_field(value: Expr) -> Vec<(Slot, Expr)> {
    vec![(Slot { item: 0, index: 0 }, value)]
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn extent(&mut self, replicator: &'t Replicator, what: &str) -> Done<Extent> {
        let span = replicator.count.span;
        let shapes = self.hints.shapes();
        let refusal = match self.size(&replicator.count, what) {
            Err(refusal @ Failure::Unmodelled(..)) => refusal,
            other => return other.map(Extent::exactly),
        };
        let count = self.integer(&replicator.count)?;
        // Another attempt may find it constant.
        let may_settle = self.hints.shapes() != shapes
            || !count.fits(&mut { COUNT_SIZE })
            || self.reads_short_counter(&count);
        if may_settle || self.shows_parts {
            return Err(refusal);
        }
        let count = count.clone().unless(count.less(Expr::number(0)));
        let count = self.settled(count, Scalar::Int, &Name { span, ..replicator.name.clone() })?;
        let copies = REPLICA_LIMIT - self.hints.shortened.get(&span).unwrap_or(&0);
        let fits = count.clone().less(Expr::number(copies + 1));
        self.gap_unless(fits, span, &format!("{what} whose size varies and may exceed {copies}"))?;
        Ok(Extent { copies, count: Some(count) })
    }

    /// Runs `work` for each copy, with the condition that it exists.
    pub(super) fn replicate(
        &mut self,
        replicator: &'t Replicator,
        extent: &Extent,
        work: &mut dyn FnMut(&mut Self, Expr) -> Done,
    ) -> Done {
        self.unroll_for(replicator, extent.copies, &mut |this, left| {
            let Some(count) = &extent.count else { return work(this, Expr::TRUE) };
            let earlier = extent.copies - left - 1;
            let shapes = this.hints.shapes();
            let result = work(this, Expr::number(earlier).less(count.clone()));
            // Mostly its index is past the end of an array.
            if earlier > 0 && matches!(result, Err(Failure::Refused(_))) && this.hints.shapes() == shapes {
                this.hints.shortened.insert(replicator.count.span, REPLICA_LIMIT - earlier);
            }
            result
        })
    }

    /// Runs the code of `work` if the condition holds.
    pub(super) fn when(&mut self, condition: Expr, span: Span, work: impl FnOnce(&mut Self) -> Done) -> Done {
        if condition == Expr::TRUE {
            return work(self);
        }
        let before = self.here;
        let (entry, end) = self.aside(work)?;
        self.branch_round(before, condition, entry, end, span)
    }

    /// For a statement in a loop, of which each run needs a copy of its own.
    pub(super) fn once_each(
        &mut self,
        repetition: Repetition,
        span: Span,
        construct: &str,
        mut work: impl FnMut(&mut Self) -> Done,
    ) -> Done {
        // The next attempt unrolls the loops, which leaves no gap.
        if repetition == Repetition::Short {
            return unsupported(span, construct);
        }
        // The loop may be outside this thread, so another thread counts the runs.
        let channel = self.channel("count".to_owned(), Purpose::Bookkeeping, Rc::default(), true);
        self.counted.push((channel, span));
        let variable = self.variable(&Name { text: "the runs".to_owned(), span }, Role::Exact);
        let runs = self.cell(variable, Scalar::Int, false);
        self.offer(span, |next| signal(channel.expr(), Direction::In, only_field(runs.clone()), next))?;
        let copies = if self.hints.is_frugal { 1 } else { RUN_LIMIT };
        self.gap_unless(runs.clone().less(Expr::number(copies)), span, construct)?;
        for run in 0..copies {
            self.when(runs.clone().with(Operator::Equal, Expr::number(run)), span, |this| {
                this.context.repetition = Repetition::None;
                this.context.forking.repetition = Repetition::None;
                work(this)
            })?;
        }
        Ok(())
    }

    pub(super) fn run_counters(&mut self) -> Done {
        for (channel, span) in std::mem::take(&mut self.counted) {
            self.server("runs".to_owned(), span)?;
            let variable = self.variable(&Name { text: "the runs".to_owned(), span }, Role::Exact);
            let runs = self.cell(variable, Scalar::Int, false);
            self.assign(vec![(runs.clone(), Expr::number(0))], span)?;
            let idle = self.here;
            let more = runs.clone().with(Operator::Add, Expr::number(1));
            let next = runs.clone().less(Expr::number(RUN_LIMIT)).choose(more, runs.clone());
            let (entry, end) = self.aside(|this| this.assign(vec![(runs.clone(), next)], span))?;
            self.jump(end, idle);
            let guard = self.guard(signal(channel.expr(), Direction::Out, only_field(runs), entry), span);
            self.serve(idle, vec![guard], span)?;
        }
        Ok(())
    }
}
