//! One question of a task: its budget, and the cache that may know the answer.

use std::convert::Infallible;

use super::{Listener, Task, Work, is_occam, with_phases};
use crate::budget::Budget;
use crate::cache::{Key, Recall};
use crate::checker::guarded;
use crate::outcome::{Doubt, Outcome};
use crate::session::Settings;
use crate::source::Sources;

/// Gives an outcome. It must start afresh each time, since ranks number alike only what they meet in the same order.
pub type Decide<'a> = &'a mut dyn FnMut(&Settings, &Budget) -> Outcome;

pub struct Job<'a> {
    pub title: &'a str,
    pub sources: &'a Sources,
    /// What it is kept under in a cache.
    pub key: Option<&'a dyn Fn() -> Key>,
    /// Whether the explicit search can settle it.
    pub is_shared: bool,
}

impl Task {
    /// Runs one piece of work under a new budget.
    pub fn within_limits<T>(
        &self,
        title: &str,
        listener: &mut dyn Listener,
        work: impl FnOnce(&Budget) -> T,
    ) -> Result<T, Doubt> {
        let budget = Budget::new(&self.limits);
        let mut work = Some(work);
        let mut result = None;
        listener.during(title, &budget, &mut || result = work.take().map(|work| guarded(|| work(&budget))));
        result.expect("a listener runs the work once")
    }

    /// The same for work that gives a verdict.
    pub(super) fn decide(&self, job: &Job, listener: &mut dyn Listener, work: Decide) -> Outcome {
        let recall = self.recall().zip(job.key);
        let work = &mut |settings: &Settings, budget: &Budget| {
            let Some((recall, key)) = &recall else { return work(settings, budget) };
            let Ok(outcome) = recall.or_work(key(), budget, || Ok::<_, Infallible>(work(settings, budget)));
            outcome
        };
        if let Some(cluster) = &self.cluster {
            return self.decide_together(cluster, job, listener, work);
        }
        self.within_limits(job.title, listener, |budget| with_phases(work(&self.settings, budget), budget))
            .unwrap_or_else(Outcome::from)
    }

    /// In a cluster, only the first rank reports anything.
    pub(super) fn is_heard(&self) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| cluster.is_first())
    }

    /// The cache, under all the options that can change an outcome other than by leaving it unknown.
    pub(super) fn recall(&self) -> Option<Recall> {
        let cache = self.cache.clone().filter(|_| self.is_heard() && !self.profiles)?;
        let Settings {
            engine,
            reduce,
            counterexamples,
            thresholds,
            notes_offers,
            divides,
            threads: _,
            spill: _,
            sharing: _,
        } = &self.settings;
        let work = match &self.work {
            Work::Deadlock { process, request, occam } => {
                format!("{process:?} {request:?} {:?}", occam.track)
            }
            _ => String::new(),
        };
        let details = format!("{engine:?} {thresholds:?} {work}");
        // A suite may expect a limit on states to be reached.
        let options = (reduce, counterexamples, notes_offers, divides, self.limits.states, details);
        let defined = Vec::from_iter(self.defines.iter().filter(|_| is_occam(&self.path)));
        Some(Recall::new(cache, (std::mem::discriminant(&self.work), options, defined)))
    }
}
