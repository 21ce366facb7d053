//! One question as a job of a cluster, or with a checkpoint, which takes a cluster of one.

use std::sync::Arc;
use std::time::Instant;

use super::job::{Decide, Job};
use super::{Listener, Task, with_phases};
use crate::budget::{Budget, Limits, Spent};
use crate::cluster::{Cluster, Discord};
use crate::diagnostic::{Diagnostic, grouped};
use crate::digest::{BUILD, Digest};
use crate::outcome::{Doubt, Outcome, Verdict};
use crate::parallel::lock;
use crate::search::{Checkpoint, Sharing};
use crate::session::{EngineChoice, Settings};

impl Task {
    pub(super) fn decide_together(
        &self,
        cluster: &Arc<Cluster>,
        job: &Job,
        listener: &mut dyn Listener,
        work: Decide,
    ) -> Outcome {
        let started = Instant::now();
        let question = Digest::of((job.title, &self.defines, Vec::from_iter(job.sources.texts())));
        let mut why_alone = None;
        if job.is_shared && self.settings.engine != EngineChoice::Symbolic {
            let checkpoint = self
                .checkpoint
                .as_ref()
                .map(|root| Checkpoint::new(root, &self.path, &self.defines, question));
            let sharing = Arc::new(Sharing { cluster: cluster.clone(), checkpoint, log: Default::default() });
            let settings = Settings { sharing: Some(sharing.clone()), ..self.settings.clone() };
            let shared = &mut |budget: &_| match &sharing.checkpoint {
                Some(checkpoint) if cluster.is_first() => match checkpoint.open(job.sources) {
                    Ok(()) => work(&settings, budget),
                    Err(error) => Outcome { verdict: Verdict::Error(error), ..Outcome::default() },
                },
                _ => work(&settings, budget),
            };
            match self.run_job(cluster, job.title, question, listener, shared) {
                (_, Some(Spent::Unshared(why))) => why_alone = Some(why),
                (mut outcome, _) => {
                    let notes = notes(&sharing, &outcome);
                    outcome.notes.extend(notes);
                    return outcome;
                }
            }
        }
        let time = self.limits.time.map(|limit| limit.saturating_sub(started.elapsed()));
        // The others only wait, so only a signal should stop them.
        let limits =
            if cluster.is_first() { Limits { time, ..self.limits.clone() } } else { Limits::default() };
        let alone = &mut |budget: &_| match cluster.is_first() {
            true => work(&self.settings, budget),
            false => Doubt::limit(cluster.idle(budget), budget.progress().phase).into(),
        };
        let (mut outcome, _) =
            Task { limits, ..self.clone() }.run_job(cluster, job.title, question, listener, alone);
        let why = why_alone
            .unwrap_or_else(|| "only the explicit search for an assertion is shared or saved".to_owned());
        outcome.notes.extend(unshared(cluster, self.checkpoint.is_some(), &why));
        Outcome { elapsed: started.elapsed(), ..outcome }
    }

    /// With the cause, if the job was cut short.
    fn run_job(
        &self,
        cluster: &Cluster,
        title: &str,
        question: u64,
        listener: &mut dyn Listener,
        work: &mut dyn FnMut(&Budget) -> Outcome,
    ) -> (Outcome, Option<Spent>) {
        let Settings { engine, reduce, counterexamples, .. } = self.settings;
        let options = (engine as u8, reduce, counterexamples, self.checkpoint.is_some());
        if let Err(discord) = cluster.begin(Digest::of((BUILD, question, options))) {
            return (Outcome { verdict: Verdict::Error(explain(discord)), ..Outcome::default() }, None);
        }
        let outcome = self.within_limits(title, listener, |budget| {
            cluster.watch(budget);
            with_phases(work(budget), budget)
        });
        let mut outcome = outcome.unwrap_or_else(Outcome::from);
        let spent = match &mut outcome.verdict {
            Verdict::Unknown(Doubt::Limit { spent, .. }) => Some(spent),
            _ => None,
        };
        let cause = cluster.end(spent.as_deref().cloned());
        if let (Some(spent), Some(cause)) = (spent, &cause) {
            spent.clone_from(cause);
        }
        (outcome, cause)
    }
}

fn explain(discord: Discord) -> Diagnostic {
    let message = match discord {
        Discord::Differs(rank) => {
            format!("rank {} has another script, question or version of cspcheck", rank.0)
        }
        Discord::Gone(rank) => format!("rank {} has ended without coming to this question", rank.0),
    };
    Diagnostic::new(message)
        .help("every rank needs the same cspcheck and arguments, and the same files at the same paths")
}

fn unshared(cluster: &Cluster, has_checkpoint: bool, why: &str) -> Option<String> {
    let how = match (cluster.size > 1, has_checkpoint) {
        (true, true) => "on rank 0 alone and without the checkpoint",
        (true, false) => "on rank 0 alone",
        (false, true) => "without the checkpoint",
        (false, false) => return None,
    };
    Some(format!("this ran {how}, since {why}"))
}

fn notes(sharing: &Sharing, outcome: &Outcome) -> Vec<String> {
    let log = &mut *lock(&sharing.log);
    let cluster = &sharing.cluster;
    let mut notes = std::mem::take(&mut log.notes);
    if log.resumed_levels > 0 {
        let [levels, states] = [log.resumed_levels, log.resumed_states].map(grouped);
        notes.push(format!(
            "resumed from the checkpoint, which had {states} states in {levels} of the levels"
        ));
    }
    if log.has_spread && cluster.size > 1 {
        let bytes = grouped(log.bytes_sent);
        notes.push(format!("{} ranks shared the search, and sent each other {bytes} bytes", cluster.size));
    }
    let has_antichains = outcome.reductions.iter().any(|reduction| reduction.method == "antichains");
    let method = match outcome.engine {
        Some("symbolic") => "decision diagrams",
        _ if has_antichains => "antichains",
        _ => return notes,
    };
    notes.extend(unshared(cluster, sharing.checkpoint.is_some(), &format!("{method} settled it")));
    notes
}
