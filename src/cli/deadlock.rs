//! The `deadlock` and `translate` commands.

use std::io;
use std::path::Path;

use super::arguments::{Deadlock, Occam};
use super::graphs::drawn;
use super::output::Output;
use super::{Invocation, complain_of};
use crate::engines::local::{Property, Request};
use crate::occam;
use crate::picture::{DRAWING_LIMIT, Picture};
use crate::report::Status;
use crate::task::{Task, Work};
use crate::tasks::is_tasks;

fn draw(path: &Path, picture: &Picture) -> io::Result<()> {
    let text =
        if path.extension().is_some_and(|ending| ending == "svg") { drawn(picture)? } else { picture.dot() };
    let mut output = Output::new(Some(path));
    output.show(&text)?;
    output.finish()
}

impl Invocation<'_> {
    pub(super) fn deadlock(&mut self, asked: &Deadlock) -> io::Result<Status> {
        let request = Request {
            property: Property::of(asked.partial, asked.livelock),
            for_all: asked.for_all.clone(),
            is_local_only: asked.local_only,
            rule: asked.rule,
            vital: asked.vital.clone(),
            inputs: asked.inputs.clone(),
            abstractions: asked.abstractions.clone(),
        };
        let work = Work::Deadlock { process: asked.process.clone(), request, occam: asked.occam.options() };
        let (mut reporter, task) = self.reporting(&asked.reporting)?;
        let files = [Task { path: asked.file.clone(), work, ..task }.run(&mut reporter)];
        let status = reporter.conclude(&files)?;
        for outcome in
            files[0].assertions.iter().flat_map(|checked| &checked.outcome).filter(|_| self.is_heard())
        {
            if let (Some(path), Some(analysis)) = (&asked.graph, &outcome.analysis) {
                draw(path, &analysis.graph)?;
            }
            if let (Some(path), Some(found)) = (&asked.wait_graph, outcome.counterexamples.first()) {
                draw(path, &found.wait_graph(DRAWING_LIMIT - 1))?;
            }
        }
        Ok(status)
    }

    pub(super) fn translate(
        &mut self,
        path: &Path,
        process: Option<&str>,
        flags: &Occam,
    ) -> io::Result<Status> {
        let options = occam::Options { defines: self.arguments.define.clone(), ..flags.options() };
        let mut file = self.task(path).new_report();
        let model = if is_tasks(path) {
            let loaded = self.task(path).load_program(Default::default(), &mut file);
            loaded.map(|loaded| loaded.0.text).ok_or_else(|| std::mem::take(&mut file.errors))
        } else {
            self.within_limits(&file.path, |budget| {
                occam::translate(path, process, &options, &mut file.sources, budget)
            })
        };
        match model {
            Ok(model) => {
                self.targets.spare(file.sources.consulted()).and_then(|()| self.print(model.as_bytes()))
            }
            Err(errors) => {
                file.errors = errors;
                complain_of(&file);
                Ok(Status::Error)
            }
        }
    }
}
