//! What the parts of a script cost, and the advice that follows when a limit is reached.

use std::time::Duration;

use super::{Session, tracker};
use crate::cspm::compiled::code::{Entry, Source};
use crate::cspm::compiled::word::Kind;
use crate::cspm::eval::Bridge;
use crate::cspm::meter::{Meter, Peak};
use crate::cspm::program::{Binary, ExprKind, SymbolId};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::counted;
use crate::outcome::{Cost, CostKind};
use crate::parallel::lock;
use crate::process::{Definitions, TermId};

/// The most costs of each kind that are kept.
const MOST_COSTS: usize = 30;

impl Session<'_> {
    /// All that has been measured since the last time.
    pub fn take_meter(&self) -> Meter {
        let mut meter = std::mem::take(&mut self.processes.borrow_mut().definitions.meter);
        meter.absorb(std::mem::take(&mut lock(&self.runtime.meter)));
        meter
    }

    /// The costliest first.
    pub fn costs(&self, meter: &Meter) -> Vec<Cost> {
        let program = &self.script.program;
        let processes = self.processes.borrow();
        let mut definitions = Vec::from_iter(meter.by_definition(program, self.owners()));
        let mut components = Vec::from_iter(&meter.components);
        definitions.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.time));
        components.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.time));
        let mut costs = Vec::new();
        for (symbol, tally) in definitions.into_iter().take(MOST_COSTS) {
            let name = program[symbol].name.clone();
            let span = Some(program[symbol].span);
            costs.push(Cost { kind: CostKind::Definition, name, span, count: tally.count, time: tally.time });
        }
        for (&root, tally) in components.into_iter().take(MOST_COSTS) {
            let name = tracker::name(&processes, root).unwrap_or_else(|| "(unnamed)".to_owned());
            let span = tracker::place(&processes, root, &name).span;
            costs.push(Cost { kind: CostKind::Component, name, span, count: tally.count, time: tally.time });
        }
        costs
    }

    /// Something that keeps growing, or else a definition that took most of the time.
    pub fn advice(&self, meter: &Meter, elapsed: Duration) -> Option<Diagnostic> {
        let states = |root: &TermId| meter.components.get(root).map_or(0, |tally| tally.count);
        // One that has had far fewer states than another is not what the time went into.
        let most = meter.peaks.keys().map(states).max().unwrap_or(0);
        let suspects = meter.peaks.iter().filter(|(root, peak)| peak.is_recent && 16 * states(root) >= most);
        let growing = suspects.max_by_key(|(root, _)| states(root));
        if let Some(advice) = growing.and_then(|(&root, peak)| self.growth(root, peak)) {
            return Some(advice);
        }
        let costliest = self.costs(meter).into_iter().find(|cost| cost.kind == CostKind::Definition)?;
        (2 * costliest.time > elapsed).then(|| {
            let message = format!(
                "most of the time went into {} of `{}`",
                counted(costliest.count, "evaluation"),
                costliest.name
            );
            Diagnostic::at(costliest.span.unwrap_or_default(), message)
                .help("--profile lists the other costs")
        })
    }

    fn growth(&self, root: TermId, peak: &Peak) -> Option<Diagnostic> {
        let program = &self.script.program;
        let processes = &mut *self.processes.borrow_mut();
        let Some(position) = peak.position else {
            let name = tracker::name(processes, root).unwrap_or_else(|| "a process".to_owned());
            let advice = Diagnostic::new(format!("the operators of {name} keep piling up"));
            return Some(
                advice.help("look for recursion through parallel, renaming, interrupt or the left of `;`"),
            );
        };
        let header = self.runtime.store.node(peak.state).header;
        let call = Bridge { processes, store: &self.runtime.store }.call(peak.state);
        let (variable, value) = processes.definitions.describe(call).variables.into_iter().nth(position)?;
        let owner = match program.source(Entry(header.detail())) {
            _ if header.kind() == Kind::Delay => return None,
            Source::Definition(symbol) => symbol,
            Source::Expr(expr) => self.owners()[expr.index()]?,
        };
        if self.runtime.store.node(peak.state).items[position].as_int().is_some() && !self.may_count_up(owner)
        {
            return None;
        }
        let owner = &program[owner];
        let message =
            format!("the parameter `{variable}` of `{}` keeps growing: it has reached {value}", owner.name);
        Some(Diagnostic::at(owner.span, message).help("bound it with a guard, or take it modulo a constant"))
    }

    /// Whether the definition makes larger numbers, and takes no remainder that might bound them.
    fn may_count_up(&self, definition: SymbolId) -> bool {
        let written =
            || self.script.program.exprs.iter().zip(self.owners()).filter(|it| *it.1 == Some(definition));
        let uses = |wanted: &[Binary]| {
            written()
                .any(|(expr, _)| matches!(expr.kind, ExprKind::Binary(found, ..) if wanted.contains(&found)))
        };
        uses(&[Binary::Add, Binary::Subtract, Binary::Multiply]) && !uses(&[Binary::Modulo])
    }

    fn owners(&self) -> &[Option<SymbolId>] {
        self.owners.get_or_init(|| self.script.program.owners())
    }
}
