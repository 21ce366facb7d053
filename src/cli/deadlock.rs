//! The `deadlock` command.

use std::io;
use std::path::Path;

use super::Session;
use super::arguments::Deadlock;
use super::graphs::drawn;
use super::scripts::guarded;
use crate::check::{Checker, Outcome, Question, Verdict};
use crate::cspm::program::Expected;
use crate::cspm::{Additions, Query};
use crate::picture::{DRAWING_LIMIT, Picture};
use crate::report::{Checked, Status};

fn draw(path: &Path, picture: &Picture) -> io::Result<()> {
    let text =
        if path.extension().is_some_and(|ending| ending == "svg") { drawn(picture)? } else { picture.dot() };
    std::fs::write(path, text)
        .map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

impl Session<'_> {
    pub(super) fn deadlock(&mut self, asked: &Deadlock) -> io::Result<Status> {
        let query = |origin, text: &str, expected| Query { origin, text: text.to_owned(), expected };
        let mut queries = vec![query("<process>", &asked.process, Expected::Process)];
        queries.extend(asked.vital.iter().map(|set| query("--vital", set, Expected::Events)));
        queries.extend(asked.inputs.iter().map(|set| query("--inputs", set, Expected::Events)));
        for abstraction in &asked.abstractions {
            let (head, template) =
                abstraction.split_once('=').ok_or_else(|| io::Error::other("expected NODE(i) = TEMPLATE"))?;
            let (name, template) = match head.trim().strip_suffix(')').and_then(|head| head.split_once('(')) {
                Some((name, parameters)) => (name, format!("\\ {parameters} @{template}")),
                None => (head, template.to_owned()),
            };
            queries.extend([
                query("--abstract", name, Expected::Any),
                query("--abstract", &template, Expected::Alike),
            ]);
        }
        let (mut file, script) = self.load(&asked.file, Additions { queries, ..Additions::default() });
        self.show(asked.format, |text| text.diagnostics(&file))?;
        if let Some(script) = script {
            let mut exprs = script.program.queries.iter().map(|query| query.0);
            let question = Question {
                process: exprs.next().unwrap_or_default(),
                is_local_only: asked.local_only,
                rule: asked.rule,
                vital: asked.vital.as_ref().and_then(|_| exprs.next()),
                inputs: asked.inputs.as_ref().and_then(|_| exprs.next()),
                abstractions: std::iter::from_fn(|| exprs.next().zip(exprs.next())).collect(),
            };
            let text = format!("{} :[deadlock free [F]]", asked.process);
            let checker = Checker::new(&script, &self.settings(1));
            let outcome = self
                .within_limits(&text, |budget| guarded(|| checker.analyse(&question, budget)))
                .unwrap_or_else(|doubt| Outcome { verdict: Verdict::Unknown(doubt), ..Outcome::default() });
            if let (Some(path), Some(analysis)) = (&asked.graph, &outcome.analysis) {
                draw(path, &analysis.graph)?;
            }
            if let (Some(path), Some(found)) = (&asked.wait_graph, outcome.counterexamples.first()) {
                draw(path, &found.wait_graph(DRAWING_LIMIT - 1))?;
            }
            let checked = Checked { index: 1, text, line: 1, outcome: Some(outcome) };
            self.show(asked.format, |text| text.assertion(&checked, &file))?;
            file.assertions.push(checked);
        }
        self.conclude(&[file], asked.format)
    }
}
