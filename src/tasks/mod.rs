//! The front end for programs of tasks and interrupts, which docs/tasks.md describes.
//!
//! `syntax` reads a program, `lower` cuts it into steps, and `model` writes those as CSPm over `kernel.csp`, which
//! holds the scheduler. `run` tells a counterexample in the program's terms.

mod ir;
mod lower;
mod model;
mod run;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;

use crate::budget::Budget;
use crate::checker::Checker;
use crate::cspm::{self, Additions, Script};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::front_end::{FrontEnd, SourceMap};
use crate::outcome::{Outcome, Verdict};
use crate::session::Settings;
use crate::source::Sources;
use crate::stack::roomy;
use model::{Model, STANDARD};
use run::Narrator;

/// The position of the check for deadlock. Those before it are for faults.
pub const DEADLOCK: usize = 3;

pub fn is_tasks(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("tasks"))
}

pub struct Translation {
    path: String,
    model: Model,
    pub text: String,
}

/// One of the checks of a program.
pub struct Question {
    pub title: String,
    /// Of a formula.
    pub span: Option<Span>,
}

impl Translation {
    /// The given formulas, if there are any, take the place of the program's.
    pub fn new(
        path: &str,
        text: &str,
        defines: &[(String, String)],
        formulas: &[String],
        sources: &mut Sources,
    ) -> Result<Self, Diagnostic> {
        // A lone carriage return ends a line too.
        let text = cspm::with_line_feeds(text);
        let mut add = |name: &str, text: &str| {
            let file = sources.add(name, text.to_owned());
            sources.whole(file)
        };
        let model = roomy(|| {
            let mut unit = syntax::unit(&text, add(path, &text))?;
            for (name, value) in defines {
                let constant = unit.constants.iter_mut().find(|constant| constant.name.text == *name);
                let constant = constant.ok_or_else(|| {
                    Diagnostic::new(format!("cannot define `{name}`: the program has no such constant"))
                })?;
                constant.value = syntax::expression(value, add("--define", value))?;
            }
            if !formulas.is_empty() {
                unit.claims = formulas
                    .iter()
                    .map(|text| syntax::claim(text, add("--assert", text)))
                    .collect::<Result<_, _>>()?;
            }
            lower::lower(&unit).map(Model::new)
        })?;
        Ok(Translation { path: path.to_owned(), text: roomy(|| model.text(path, sources)), model })
    }

    /// In the order of the script's assertions, which end with one more: that there is no fault of any kind.
    pub fn questions(&self, sources: &Sources) -> Vec<Question> {
        let standard = STANDARD.map(|title| Question { title: title.to_owned(), span: None });
        let formulas = self.model.program.claims.iter().map(|claim| Question {
            title: Vec::from_iter(sources.text(claim.span).split_whitespace()).join(" "),
            span: Some(claim.span),
        });
        standard.into_iter().chain(formulas).collect()
    }

    pub fn check(
        &self,
        script: &Script,
        position: usize,
        settings: &Settings,
        sources: &Sources,
        budget: &Budget,
    ) -> Outcome {
        let assertion = &script.program.assertions[position];
        // With no reduction, the search finds a shortest run.
        let settings = Settings { reduce: false, notes_offers: false, ..settings.clone() };
        let checker = Checker::for_assertion(script, &settings, assertion);
        let mut outcome = checker.check(assertion, budget);
        let narrator = Narrator { model: &self.model, sources };
        for run in
            outcome.counterexamples.iter_mut().chain(outcome.witnesses.iter_mut().map(|titled| &mut titled.1))
        {
            match narrator.tell(&checker.session, assertion.process, run, position == DEADLOCK) {
                Ok(told) => *run = told,
                Err(halt) => return checker.session.failed(halt, budget),
            }
        }
        if position <= DEADLOCK || position + 1 == script.program.assertions.len() {
            outcome.warnings.clear();
        }
        for text in outcome.warnings.iter_mut().chain(&mut outcome.formula) {
            *text = self.model.in_source_terms(text, sources);
        }
        let claim =
            position.checked_sub(STANDARD.len()).and_then(|number| self.model.program.claims.get(number));
        if let (Verdict::Error(error), Some(claim)) = (&mut outcome.verdict, claim) {
            *error = Diagnostic::at(claim.span, self.model.in_source_terms(&error.message, sources));
        }
        outcome
    }

    /// Only a formula can be at fault, and each is a line of the model.
    fn blame(&self, error: Diagnostic, file: FileId, sources: &Sources) -> Diagnostic {
        let claims = &self.model.program.claims;
        let first = self.text.lines().count() - claims.len();
        let line = error.span().filter(|span| span.file == file).map(|span| sources.position(span).line);
        match line.and_then(|line| claims.get(line.checked_sub(first)?)) {
            Some(claim) => Diagnostic::at(claim.span, self.model.in_source_terms(&error.message, sources)).help(
                "a condition on variables goes in braces, as in `G {count < 3}`, and steps in brackets, as in `F [main]` or `WF(main)`"),
            None => error,
        }
    }
}

impl FrontEnd for Translation {
    fn script(&self, additions: &Additions, sources: &mut Sources) -> Result<Script, Vec<Diagnostic>> {
        let file = FileId::new(sources.texts().count());
        let script =
            cspm::load(Path::new(&format!("{}.csp", self.path)), self.text.clone(), additions, sources);
        script.map_err(|errors| errors.into_iter().map(|error| self.blame(error, file, sources)).collect())
    }

    fn source_map(&self) -> Option<&dyn SourceMap> {
        None
    }
}
