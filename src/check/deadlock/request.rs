//! What the `deadlock` command asks, as the user wrote it.

use std::path::Path;

use super::Question;
use crate::budget::Budget;
use crate::check::{Checker, Outcome, Settings};
use crate::cspm::program::Expected;
use crate::cspm::{self, Additions, Query, Script};
use crate::deadlock::Method;
use crate::diagnostic::Diagnostic;
use crate::source::Sources;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub is_local_only: bool,
    pub rule: Option<Method>,
    pub vital: Option<String>,
    pub inputs: Option<String>,
    /// Each like `NODE(i) = TEMPLATE`.
    pub abstractions: Vec<String>,
}

impl Request {
    /// What a script must be loaded with.
    pub fn queries(&self, process: &str) -> Result<Vec<Query>, Diagnostic> {
        let mut queries = vec![Query::new("<process>", process, Expected::Process)];
        queries.extend(self.vital.iter().map(|set| Query::new("--vital", set, Expected::Events)));
        queries.extend(self.inputs.iter().map(|set| Query::new("--inputs", set, Expected::Events)));
        for abstraction in &self.abstractions {
            let (head, template) = abstraction.split_once('=').ok_or_else(|| {
                Diagnostic::new(format!(
                    "the abstraction `{abstraction}` is not of the form NODE(i) = TEMPLATE"
                ))
            })?;
            let (name, template) = match head.trim().strip_suffix(')').and_then(|head| head.split_once('(')) {
                Some((name, parameters)) => (name, format!("\\ {parameters} @{template}")),
                None => (head, template.to_owned()),
            };
            queries.extend([
                Query::new("--abstract", name, Expected::Any),
                Query::new("--abstract", &template, Expected::Alike),
            ]);
        }
        Ok(queries)
    }

    /// The script was loaded with [`Request::queries`].
    pub fn answer(&self, script: &Script, settings: &Settings, budget: &Budget) -> Outcome {
        let mut exprs = script.program.queries.iter().map(|query| query.0);
        let question = Question {
            process: exprs.next().unwrap_or_default(),
            is_local_only: self.is_local_only,
            rule: self.rule,
            vital: self.vital.as_ref().and_then(|_| exprs.next()),
            inputs: self.inputs.as_ref().and_then(|_| exprs.next()),
            abstractions: std::iter::from_fn(|| exprs.next().zip(exprs.next())).collect(),
        };
        Checker::new(script, settings).analyse(&question, budget)
    }

    /// Loads a model and answers.
    #[expect(clippy::too_many_arguments, reason = "loading and answering each need their own")]
    pub fn ask(
        &self,
        path: &Path,
        text: String,
        process: &str,
        defines: &[(String, String)],
        settings: &Settings,
        sources: &mut Sources,
        budget: &Budget,
    ) -> Result<Outcome, Vec<Diagnostic>> {
        let queries = self.queries(process).map_err(|error| vec![error])?;
        let additions = Additions { defines: defines.to_vec(), queries, ..Additions::default() };
        Ok(self.answer(&cspm::load(path, text, &additions, sources)?, settings, budget))
    }
}
