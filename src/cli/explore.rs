//! The `explore` command.

use std::io::{self, Write};
use std::path::Path;

use rustyline::error::ReadlineError;

use super::{Invocation, complain, complain_of};
use crate::budget::Budget;
use crate::checker::Checker;
use crate::cspm::program::{Assertion, Expected};
use crate::cspm::{Additions, Query, Script};
use crate::diagnostic::Diagnostic;
use crate::markup::plain;
use crate::outcome::Step;
use crate::process::Halt;
use crate::report::counterexample::{components, label, sequence, summary};
use crate::report::{FileReport, Status, reason_undecided};
use crate::session::Stepper;
use crate::source;
use crate::task::selects;

const HELP: &str = "NUMBER or EVENT   take that step (`take EVENT` if it is named like a command)
list              show all that is offered
back [N]          undo the last N steps
restart           go back to the start
random [N]        take N steps at random
trace             show the steps so far
components        show where each component is
eval EXPR         evaluate an expression in the script's scope
quit";

/// The most offers that are shown unasked.
const MOST_OFFERS: usize = 40;

fn offers(stepper: &Stepper, most: usize) -> Result<Vec<String>, Halt> {
    let offers = stepper.offers()?;
    if offers.is_empty() {
        let has_ended = stepper.trace().last().is_some_and(|step| step.event == "✓");
        return Ok(vec![
            if has_ended { "The process has terminated." } else { "Nothing is offered: this is a deadlock." }
                .to_owned(),
        ]);
    }
    let more =
        (offers.len() > most).then(|| format!("  and {} more, which `list` shows", offers.len() - most));
    Ok((1..)
        .zip(&offers)
        .take(most)
        .map(|(number, step)| format!("  {number}. {}", label(step)))
        .chain(more)
        .collect())
}

fn trace(steps: &[Step]) -> String {
    sequence(&steps.iter().map(label).collect::<Vec<_>>())
}

fn take(stepper: &mut Stepper, wanted: &str) -> Result<(), Halt> {
    let offers = stepper.offers()?;
    let wanted = match wanted {
        "tau" => "τ",
        other => other,
    };
    let by_name = || {
        let named = |hidden| offers.iter().position(|step| step.event == wanted && step.hidden == hidden);
        named(false)
            .or_else(|| named(true))
            .or_else(|| offers.iter().position(|step| step.hidden && wanted == "τ"))
    };
    let position = wanted.parse::<usize>().map_or_else(|_| by_name(), |number| number.checked_sub(1));
    if stepper.take(|_| position)? {
        Ok(())
    } else {
        Err(Diagnostic::new(format!("`{wanted}` is not on offer; `help` lists the commands")).into())
    }
}

impl Invocation<'_> {
    pub(super) fn explore(
        &mut self,
        path: &Path,
        process: Option<&str>,
        assertion: Option<&str>,
    ) -> io::Result<Status> {
        if path == Path::new("-") {
            return Err(io::Error::other(
                "standard input is needed for commands, so the script must be a file",
            ));
        }
        let task = self.task(path);
        let queries =
            Vec::from_iter(process.map(|process| Query::new("<process>", process, Expected::Process)));
        let mut file = task.new_report();
        let script = task.load(Additions { queries, ..Additions::default() }, &mut file);
        self.targets.spare(file.sources.consulted())?;
        let Some(script) = script else {
            complain_of(&file);
            return Ok(Status::Error);
        };
        let select = |wanted| {
            let found = (1..)
                .zip(&script.program.assertions)
                .find(|(index, each)| selects(wanted, *index, &each.text));
            found.map(|entry| entry.1).ok_or_else(|| {
                io::Error::other(format!("{wanted} selects no assertion; `check --list` shows them"))
            })
        };
        let assertion = assertion.map(select).transpose()?;
        let checker = match assertion {
            Some(assertion) => Checker::for_assertion(&script, &task.settings, assertion),
            None => Checker::new(&script, &task.settings),
        };
        let (mut stepper, opening) =
            match self.within_limits("starting", |budget| start(&checker, &script, assertion, budget)) {
                Ok(start) => start,
                Err(halt) => {
                    tell(halt, &file);
                    return Ok(Status::Error);
                }
            };
        self.say(Ok(opening), &file)?;
        self.say(offers(&stepper, MOST_OFFERS), &file)?;
        let mut editor = rustyline::DefaultEditor::new().map_err(io::Error::other)?;
        loop {
            let line = match source::awaiting(|| editor.readline("> ")) {
                Ok(line) => line,
                Err(ReadlineError::Eof | ReadlineError::Interrupted) => return Ok(Status::Pass),
                Err(error) => return Err(io::Error::other(error)),
            };
            _ = editor.add_history_entry(&line);
            let budget = Budget::new(&task.limits);
            stepper.set_budget(&budget);
            match line
                .trim()
                .split_once(' ')
                .map_or((line.trim(), ""), |(command, rest)| (command, rest.trim()))
            {
                ("quit" | "exit", "") => return Ok(Status::Pass),
                ("eval", expression) => _ = self.eval(path, expression)?,
                (command, rest) => self.say(obey(&mut stepper, command, rest, &file, &budget), &file)?,
            }
            self.output.flush()?;
        }
    }

    fn say(&mut self, lines: Result<Vec<String>, Halt>, file: &FileReport) -> io::Result<()> {
        let lines = lines.map_err(|halt| tell(halt, file)).unwrap_or_default();
        self.output.show(&lines.iter().map(|line| plain(line) + "\n").collect::<String>())
    }
}

fn tell(halt: Halt, file: &FileReport) {
    match halt {
        Halt::Error(error) => complain(&(file.sources.render_error(&error, false) + "\n")),
        Halt::Spent(spent) => complain(&format!("error: {spent}\n")),
    }
}

/// With what to say first.
fn start<'c, 's>(
    checker: &'c Checker<'s>,
    script: &Script,
    assertion: Option<&Assertion>,
    budget: &Budget,
) -> Result<(Stepper<'c, 's>, Vec<String>), Halt> {
    let Some(assertion) = assertion else {
        return Ok((
            Stepper::new(&checker.session, script.program.queries[0].0, None, budget)?,
            vec!["Choose a step, or ask for `help`.".to_owned()],
        ));
    };
    let outcome = checker.check(assertion, budget);
    let why = reason_undecided(&outcome.verdict).map_or_else(String::new, |why| format!(": {why}"));
    let found = outcome
        .counterexamples
        .first()
        .ok_or_else(|| Diagnostic::at(assertion.span, format!("no counterexample was found{why}")))?;
    let mut stepper = Stepper::new(&checker.session, assertion.process, assertion.tau_priority, budget)?;
    stepper.follow(found)?;
    Ok((stepper, summary(found)))
}

fn obey(
    stepper: &mut Stepper,
    command: &str,
    rest: &str,
    file: &FileReport,
    budget: &Budget,
) -> Result<Vec<String>, Halt> {
    let count = || {
        if rest.is_empty() {
            Ok(1)
        } else {
            rest.parse::<usize>().map_err(|_| Diagnostic::new(format!("`{rest}` is not a number of steps")))
        }
    };
    match command {
        "help" | "?" => return Ok(HELP.lines().map(str::to_owned).collect()),
        "list" | "" => return offers(stepper, usize::MAX),
        "trace" => return Ok(vec![trace(&stepper.trace())]),
        "components" => {
            return Ok(components(&stepper.components()?, &[], &file.sources).into_iter().skip(1).collect());
        }
        "back" => stepper.back(count()?),
        "restart" => stepper.back(usize::MAX),
        "random" => {
            for _ in 0..count()? {
                budget.poll()?;
                if !stepper.take(|count| fastrand::choice(0..count))? {
                    break;
                }
            }
        }
        "take" => take(stepper, rest)?,
        _ => take(stepper, format!("{command} {rest}").trim_end())?,
    }
    Ok([vec![format!("After {}:", trace(&stepper.trace()))], offers(stepper, MOST_OFFERS)?].concat())
}
