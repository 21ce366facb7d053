//! A program as a CSPm script: its declarations, its code, the kernel, and its checks.

mod code;
mod expression;
mod formula;
pub mod names;

use std::collections::BTreeSet;

use super::ir::{FaultKind, LocalId, PRIORITY_LIMIT, Program, Sort};
use crate::markup::plain;
use crate::source::Sources;
use code::Coder;
use expression::literal;
use names::{Names, Thread};

const KERNEL: &str = include_str!("../kernel.csp");

/// The checks that every program gets, before its own formulas.
pub const STANDARD: [&str; 4] = ["no assertion fails", "no overflow", "no data race", "no deadlock"];
/// For each of the first three, the event that it forbids.
const ALARMS: [&str; 3] = ["failure", "overflow", "race"];

pub struct Model {
    pub program: Program,
    pub names: Names,
    pub threads: Vec<Thread>,
    pub live: Vec<BTreeSet<LocalId>>,
}

fn joined(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items).join(separator)
}

impl Model {
    pub fn new(program: Program) -> Model {
        let names = Names::new(&program);
        Model { threads: names.threads(&program), live: program.live_locals(), names, program }
    }

    /// Its last lines are the assertions: one for each check, and then one against all faults at once.
    pub fn text(&self, path: &str, sources: &Sources) -> String {
        let coder = Coder::new(self);
        let mut text = format!("-- The model of {}. A name with a prime is the program's.\n\n", plain(path));
        text += &self.declarations();
        text += "\n-- The code. `Code(n, locals, m, c)` goes on with a step from place `n`, as the kernel below explains.\n";
        let mut last = None;
        for (id, clause) in &coder.clauses {
            let statement = self.program.nodes[id.index()].statement;
            if last.replace(statement) != Some(statement) {
                let line = sources.position(statement).line;
                text += &format!("\n-- {line}: {:.100}\n", plain(sources.first_line(statement)));
            }
            text += &format!("{clause}\n");
        }
        text += "\n";
        for clause in coder.conditions.iter().map(String::as_str).chain(["awaited(_, _, _) = false"]) {
            text += &format!("{clause}\n");
        }
        text += &self.conditions();
        format!("{text}\n{KERNEL}\n{}\n", joined(self.assertions(), "\n"))
    }

    fn declarations(&self) -> String {
        let Model { program, names, threads, .. } = self;
        let indexed = |name: &String, count: Option<i64>| {
            count.map_or(name.clone(), |count| format!("{name}.{{0..{}}}", count - 1))
        };
        let routines = || program.routines.iter().zip(&names.routines);
        let variables = || program.variables.iter().zip(&names.variables);
        let listed = |are_handlers: bool| {
            let chosen = threads
                .iter()
                .filter(|thread| program.routines[thread.routine.index()].is_handler == are_handlers);
            joined(chosen.map(|thread| thread.in_model.clone()), ", ")
        };
        let cells = variables().map(|(variable, name)| {
            indexed(name, variable.is_array.then_some(variable.initial.len() as i64))
        });
        let mut lines = vec![
            format!(
                "datatype Thread = {}",
                joined(
                    routines().map(|(routine, name)| indexed(name, routine.instances.map(|all| all.0))),
                    " | "
                )
            ),
            format!(
                "datatype Cell = {}",
                joined(
                    cells.chain(["Masked.Thread | Resting.Thread | Fault | Culprit | Mode".to_owned()]),
                    " | "
                )
            ),
            String::new(),
            format!("Tasks = <{}>", listed(false)),
            format!("Handlers = <{}>", listed(true)),
            "Threads = Tasks ^ Handlers".to_owned(),
        ];
        lines.extend(
            (1..).zip(threads).map(|(number, thread)| format!("number({}) = {number}", thread.in_model)),
        );
        let pattern = |instances: Option<(i64, LocalId)>, name: &String| {
            instances.map_or(name.clone(), |(_, id)| format!("{name}.{}", names.locals[id.index()]))
        };
        for (routine, name) in routines() {
            let offset = if routine.is_handler { PRIORITY_LIMIT + 1 } else { 0 };
            lines.push(format!(
                "priority({}) = {}",
                pattern(routine.instances, name),
                routine.priority + offset
            ));
        }
        for (routine, name) in routines() {
            let entry = self.resumption(routine.entry);
            lines.push(format!(
                "entry({}) = ({}, {})",
                pattern(routine.instances, name),
                entry.0,
                self.locals(entry, None)
            ));
        }
        lines.extend(
            routines()
                .filter(|entry| entry.0.gap > 0)
                .map(|(routine, name)| format!("gap({name}) = {}", routine.gap)),
        );
        lines.push("gap(_) = 0".to_owned());

        let mut memory = Vec::new();
        for (variable, name) in
            variables().filter(|entry| !matches!(entry.0.sort, Sort::Condition | Sort::Channel { .. }))
        {
            for (index, &value) in variable.initial.iter().enumerate() {
                let index = if variable.is_array { format!(".{index}") } else { String::new() };
                memory.push(format!("({name}{index}, {})", literal(value)));
            }
        }
        memory.push("(Fault, 0)".to_owned());
        let inheriting = variables().filter(|entry| entry.0.sort == Sort::Mutex { inherits: true });
        let overflows = (1..).zip(&program.faults).filter(|entry| entry.1.kind == FaultKind::Overflow);
        lines.extend([
            String::new(),
            format!("Memory = mapFromList(<{}>", memory.join(", ")),
            "  ^ <(x, 0) | h <- Handlers, x <- <Masked.h, Resting.h>>)".to_owned(),
            format!(
                "Inheriting = Union({{{}}})",
                joined(inheriting.map(|entry| format!("{{| {} |}}", entry.1)), ", ")
            ),
            format!("Overflows = {{{}}}", joined(overflows.map(|entry| entry.0.to_string()), ", ")),
        ]);
        lines.join("\n") + "\n"
    }

    /// For each task, or array of them, its steps.
    fn steps(&self) -> impl Iterator<Item = String> {
        let routines = self.program.routines.iter().zip(&self.names.routines);
        routines.filter(|entry| !entry.0.is_handler).map(|entry| format!("step.{}", entry.1))
    }

    fn assertions(&self) -> Vec<String> {
        let mut lines =
            Vec::from_iter(ALARMS.map(|alarm| format!("assert Without({{| {alarm} |}}) [T= SYSTEM")));
        let alarms = ALARMS.join(", ");
        // Interrupts and ticks go on while the tasks are stuck.
        lines.push(match self.program.routines.iter().any(|routine| routine.is_handler) {
            true => format!(
                "assert Start(Strict) |= CTL: \"AG EF e({}, finished, {alarms})\"",
                joined(self.steps(), ", ")
            ),
            false => "assert Start(Strict) :[deadlock free [F]]".to_owned(),
        });
        let mut first = 0;
        for (mode, claim) in (1..).zip(&self.program.claims) {
            let (negation, logic) =
                claim.head.strip_prefix("not ").map_or(("", claim.head.as_str()), |logic| ("not ", logic));
            lines.push(format!(
                "assert {negation}Start({mode}) |= {logic}: \"{}\"",
                self.formula(claim, first)
            ));
            first += claim.conditions.len();
        }
        lines.push(format!("assert Without({{| {alarms} |}}) [T= SYSTEM"));
        lines
    }
}
