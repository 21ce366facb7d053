//! What to tell a user who has declared a symmetry that was not found.

use crate::check::{Problem, Stop};
use crate::cspm::compiled::code::Source;
use crate::cspm::eval::{Distinction, Evaluator, Name};
use crate::cspm::program::ExprId;
use crate::cspm::types::{SortId, Sorts};
use crate::outcome::Note;
use crate::process::Halt;
use crate::symmetry::Class;

/// A script cannot say which sort it means by a set of numbers, so any will do.
fn is_like(one: Name, other: Name) -> bool {
    matches!((one, other), (Name::Number(_, one), Name::Number(_, other)) if one == other) || one == other
}

pub fn notes(problem: Problem, classes: &[Class]) -> Result<Vec<Note>, Stop> {
    let Some(declared) = &problem.question.symmetry else { return Ok(Vec::new()) };
    let program = &problem.session.script.program;
    let evaluator = &mut problem.session.processes_mut().definitions;
    let mut notes = Vec::new();
    if declared.sets.is_empty() && classes.is_empty() {
        notes.push(("no symmetry was found".to_owned(), None));
    }
    for (text, set) in &declared.sets {
        let at_set = Some(program[*set].span);
        let names = match evaluator.names_in_set(*set, SortId::default()) {
            Ok(Some(names)) => names,
            Ok(None) | Err(Halt::Error(_)) => {
                notes.push((
                    format!("`{text}` is not a small set of constants or of numbers, so it is ignored"),
                    at_set,
                ));
                continue;
            }
            Err(spent) => return Err(spent.into()),
        };
        let holds =
            |class: &Class| names.iter().all(|&name| class.names.iter().any(|&own| is_like(own, name)));
        if names.len() < 2 || classes.iter().any(holds) {
            continue;
        }
        notes.push(match distinction(&names, &declared.processes, Sorts::infer(program), evaluator)? {
            Some(Distinction { span, how }) => (
                format!(
                    "the symmetry of `{text}` is broken, and the check goes on without it. This line {how}"
                ),
                Some(span),
            ),
            None => (
                format!(
                    "the compiled processes show no symmetry in `{text}`, so the check goes on without it"
                ),
                None,
            ),
        });
    }
    Ok(notes)
}

/// The first place at which the processes tell two of the names apart.
fn distinction(
    names: &[Name],
    processes: &[ExprId],
    mut sorts: Sorts,
    evaluator: &mut Evaluator,
) -> Result<Option<Distinction>, Halt> {
    if !sorts.is_known {
        return Ok(None);
    }
    let roots = Vec::from_iter(processes.iter().copied().map(Source::Expr));
    let uses = evaluator.uses(&roots, &mut sorts, false)?;
    let in_fields = evaluator.names_in_fields(&sorts)?;
    let mut pairs = Vec::new();
    for &first in in_fields.iter().filter(|&&name| is_like(name, names[0])).chain(&names[..1]) {
        let partner = |&name: &Name| match (first, name) {
            (Name::Number(sort, _), Name::Number(_, number)) => Name::Number(sort, number),
            _ => name,
        };
        let others = Vec::from_iter(names[1..].iter().map(partner));
        if matches!(first, Name::Constant(_)) || others.iter().all(|other| in_fields.contains(other)) {
            pairs.extend(others.into_iter().map(|other| [first, other]));
        }
    }
    evaluator.distinction(&uses, &sorts, &pairs)
}
