//! The checks of a program of tasks.

use super::job::Job;
use super::{Listener, Selection, Task, selects};
use crate::cache::Key;
use crate::cspm::{Additions, Script};
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::front_end::FrontEnd;
use crate::outcome::{Outcome, Verdict};
use crate::report::FileReport;
use crate::source::Sources;
use crate::tasks::{DEADLOCK, Translation};

impl Task {
    /// The assertions of the additions are the program's formulas, and the queries are about its model.
    pub fn load_program(&self, additions: Additions, file: &mut FileReport) -> Option<(Translation, Script)> {
        let Additions { defines, assertions, queries } = additions;
        let defines = [&self.defines[..], &defines].concat();
        let text = file.sources.read(&self.path).map_err(|error| Diagnostic::unreadable(&self.path, &error));
        let translation = text
            .and_then(|text| Translation::new(&file.path, &text, &defines, &assertions, &mut file.sources));
        let translation = translation.map_err(|error| file.errors.push(error)).ok()?;
        let script = translation.script(&Additions { queries, ..Additions::default() }, &mut file.sources);
        Some((translation, script.map_err(|errors| file.errors = errors).ok()?))
    }

    pub(super) fn check_program(
        &self,
        selection: &Selection,
        file: &mut FileReport,
        listener: &mut dyn Listener,
    ) {
        let loaded = self.load_program(
            Additions { assertions: selection.assertions.clone(), ..Additions::default() },
            file,
        );
        listener.loaded(file);
        let Some((translation, script)) = loaded.filter(|_| listener.may_go_on(file)) else { return };
        let check = |position: usize, title: &str, sources: &Sources, listener: &mut dyn Listener| {
            let key = || {
                let key = Key::of_texts(sources, &[]);
                let mut digest = Digest::default();
                digest.add((key.digest, position));
                Key { digest: digest.finish_wide(), ..key }
            };
            let job = Job { title, key: Some(&key), sources, is_shared: false };
            self.decide(&job, listener, &mut |settings, budget| {
                translation.check(&script, position, settings, sources, budget)
            })
        };
        let mut questions = Vec::from_iter(translation.questions(&file.sources).into_iter().enumerate());
        let all_faults = questions.len();
        if !selection.assertions.is_empty() {
            questions.drain(..=DEADLOCK);
        }
        // As a rule there is no fault, and one search shows that for all kinds.
        let mut faults: Option<Outcome> = None;
        for (index, (position, question)) in (1..).zip(questions) {
            if !selection.only.is_empty()
                && !selection.only.iter().any(|wanted| selects(wanted, index, &question.title))
            {
                continue;
            }
            let outcome = (!selection.only_lists).then(|| {
                let faults =
                    faults.get_or_insert_with(|| check(all_faults, "no fault", &file.sources, listener));
                let has_fault = matches!(faults.verdict, Verdict::Fail);
                if position < DEADLOCK && !has_fault {
                    return faults.clone();
                }
                let mut outcome = check(position, &question.title, &file.sources, listener);
                if has_fault && matches!(outcome.verdict, Verdict::Pass) {
                    outcome.warnings.push(
                        "a run ends at its first fault, so what could follow one is not checked".to_owned(),
                    );
                }
                outcome
            });
            self.record(file, listener, index, question.title, question.span, outcome);
        }
    }
}
