//! The occam front end: deadlock analysis from the source.
//!
//! `syntax` reads the files and `elaborate` turns the main PROC into the threads of `ir`. `abstraction` makes each
//! a finite graph by forgetting data, and `model` writes those as CSPm. `refine` checks the model, has `concrete`
//! run each deadlock on real values, and keeps more data after a false alarm.

mod abstraction;
mod concrete;
mod confirm;
mod elaborate;
mod evaluate;
mod expr;
mod interval;
mod ir;
mod matched;
mod model;
mod notes;
mod refine;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::budget::{Budget, Phase, Spent};
use crate::cache::{Key, Recall};
use crate::diagnostic::{Diagnostic, Span};
use crate::engines::local::{Property, Request};
use crate::outcome::{Doubt, Outcome};
use crate::session::Settings;
use crate::source::Sources;
use crate::stack::roomy;
use abstraction::{Precision, Relevance, abstract_program};
use elaborate::StandIns;
use ir::{Program, Role, VariableId};
use model::Model;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Variables to keep from the start.
    pub track: Vec<String>,
    pub search_path: Vec<PathBuf>,
    /// A CSPm script that defines PROCs whose source is missing.
    pub stand_ins: Option<PathBuf>,
    /// New values for top-level `VAL`s.
    pub defines: Vec<(String, String)>,
    /// Where the outcome for the same files may be known.
    pub recall: Option<Recall>,
}

enum Failure {
    Refused(Diagnostic),
    /// Valid occam that has no model, with the innermost statement that holds it.
    Unmodelled(Diagnostic, Option<Span>),
    /// The model did not load, because of what the user asked about it.
    Rejected(Vec<Diagnostic>),
    Spent(Spent),
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Failure::Refused(error)
    }
}

impl From<Spent> for Failure {
    fn from(spent: Spent) -> Self {
        Failure::Spent(spent)
    }
}

impl Failure {
    fn diagnostic(&self) -> Option<&Diagnostic> {
        match self {
            Failure::Refused(error) | Failure::Unmodelled(error, _) => Some(error),
            Failure::Rejected(_) | Failure::Spent(_) => None,
        }
    }

    fn errors(self) -> Vec<Diagnostic> {
        match self {
            Failure::Refused(error) | Failure::Unmodelled(error, _) => vec![error],
            Failure::Rejected(errors) => errors,
            Failure::Spent(spent) => vec![Diagnostic::new(spent.to_string())],
        }
    }
}

/// A CSPm model that keeps all the data that decides communication, as far as that fits.
pub fn translate(
    path: &Path,
    process: Option<&str>,
    options: &Options,
    sources: &mut Sources,
    budget: &Budget,
) -> Result<String, Vec<Diagnostic>> {
    roomy(|| {
        let program =
            load(path, process, options, Property::Deadlock, &Settings::default(), sources, budget)?;
        let relevance = Relevance::of(&program, budget)?;
        let mut precision = Precision::full(&program, &relevance, chosen(&program, &options.track)?);
        let abstraction = abstract_program(&program, &relevance, &mut precision, budget)?;
        if let Some(cause) = abstraction.gap(&program) {
            return Err(cause.clone().into());
        }
        Ok(Model::of(&program, &abstraction, &precision, Property::Deadlock, sources, budget)?.text)
    })
    .map_err(Failure::errors)
}

/// Proves or refutes deadlock freedom. The span is the PROC's name.
pub fn analyse(
    path: &Path,
    process: Option<&str>,
    options: &Options,
    request: &Request,
    settings: &Settings,
    sources: &mut Sources,
    budget: &Budget,
) -> Result<(Span, Outcome), Vec<Diagnostic>> {
    let started = Instant::now();
    if request.for_all.is_some() {
        return Err(vec![Diagnostic::new("a verdict for every size is given only for CSPm scripts")]);
    }
    roomy(|| {
        let mut span = Span::default();
        let outcome =
            load(path, process, options, request.property, settings, sources, budget).and_then(|program| {
                span = program.span;
                let chosen = chosen(&program, &options.track)?;
                let key = Key::of_texts(sources, &program.assumptions);
                let work = || {
                    refine::Refiner { path, program: &program, request, settings, sources, budget }
                        .run(chosen)
                };
                match &options.recall {
                    Some(recall) => recall.or_work(key, budget, work),
                    None => work(),
                }
            });
        let outcome = match outcome {
            Err(Failure::Spent(spent)) => Doubt::limit(spent, budget.progress().phase).into(),
            other => other.map_err(Failure::errors)?,
        };
        Ok((span, Outcome { elapsed: started.elapsed(), ..outcome }))
    })
}

fn load(
    path: &Path,
    process: Option<&str>,
    options: &Options,
    property: Property,
    settings: &Settings,
    sources: &mut Sources,
    budget: &Budget,
) -> Result<Program, Failure> {
    budget.enter(Phase::Loading);
    let unit = syntax::load(path, &options.search_path, sources)?;
    let mut defines = Vec::new();
    for (name, value) in &options.defines {
        defines.push((name.clone(), syntax::expression("--define", value, sources)?));
    }
    let mut stand_ins = StandIns::new(options.stand_ins.as_deref(), settings, sources);
    let shows_parts = property == Property::Partial;
    let mut program = elaborate::elaborate(&unit, process, &defines, shows_parts, &mut stand_ins, budget)?;
    matched::relate_counters(&mut program);
    Ok(program)
}

/// Every declaration of each name.
fn chosen(program: &Program, names: &[String]) -> Result<BTreeSet<VariableId>, Failure> {
    if let Some(name) = names.iter().find(|name| program.variables.iter().all(|it| it.name != **name)) {
        return Err(
            Diagnostic::new(format!("--track: {} uses no variable named `{name}`", program.name)).into()
        );
    }
    Ok((0..program.variables.len())
        .map(VariableId::new)
        .filter(|id| names.contains(&program[*id].name))
        .collect())
}

/// The user's own variables among these, with their places if there are sources.
fn variable_names(program: &Program, variables: &BTreeSet<VariableId>, sources: Option<&Sources>) -> String {
    let own = variables
        .iter()
        .map(|id| &program[*id])
        .filter(|it| matches!(it.role, Role::Declared | Role::Counter(_)));
    let name = |it: &ir::Variable| {
        sources.map_or_else(|| it.name.clone(), |sources| format!("{} ({})", it.name, sources.place(it.span)))
    };
    own.map(name).collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
}
