//! What some code does with names, besides passing them on and comparing them for equality.
//!
//! Code that does nothing else with two names cannot tell them apart, so exchanging them in a state exchanges them in all
//! that follows. A closed expression counts only by its value: `diff(Node, {Null})` singles out `Null`, and `N - 1` is no
//! arithmetic on a name.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::environment::Definition;
use super::names::Name;
use super::value::{Set, Tag, Value};
use super::{Env, Evaluator, Outcome};
use crate::cspm::builtin::Builtin;
use crate::cspm::compiled::code::{Entry, Source};
use crate::cspm::program::*;
use crate::cspm::types::{Holder, SortId, Sorts};
use crate::cspm::visit::Part;
use crate::diagnostic::Span;
use crate::process::Halt;

/// Where and how code tells two names apart.
#[derive(Clone, Copy)]
pub struct Distinction {
    pub span: Span,
    pub how: &'static str,
}

/// The names that a value of some sort can hold.
#[derive(Default)]
struct Contents {
    sorts: FxHashSet<SortId>,
    constants: FxHashSet<Tag>,
    is_everything: bool,
}

enum Use {
    Orders(Contents),
    Matches(Name),
    Value(Value, SortId),
    /// With the sort of its members.
    Field(Rc<Set>, SortId),
}

pub struct Uses {
    /// The most telling first.
    list: Vec<(Use, Distinction)>,
    /// The sorts of the items of each compiled call, choice and function.
    pub inputs: FxHashMap<Entry, Vec<SortId>>,
}

impl Uses {
    pub fn count(&self) -> usize {
        self.list.len()
    }
}

const ARITHMETIC: &str = "does arithmetic on its values";
const ORDER: &str = "gives away the order of its values";
const SINGLES_OUT: &str = "singles out some of its values";

/// The code that some roots can reach.
#[derive(Default)]
struct Reach<'p> {
    code: Vec<ExprId>,
    definitions: Vec<SymbolId>,
    constants: Vec<ExprId>,
    patterns: Vec<&'p Pattern>,
}

impl<'p> Evaluator<'p> {
    /// Of all the code that the roots can reach. This ties the sorts that the code mixes, and they must be known.
    ///
    /// A compiled state holds the sets of its operators by number. If such states are to be permuted, those sets must not
    /// depend on names.
    pub fn uses(&mut self, roots: &[Source], sorts: &mut Sorts, is_for_states: bool) -> Outcome<Uses> {
        let program = self.program;
        let reach = self.reach(roots, sorts);
        let mut inputs = FxHashMap::default();
        let sources = reach.code.iter().copied().map(Source::Expr);
        for source in sources.chain(reach.definitions.iter().copied().map(Source::Definition)) {
            let mut items =
                Vec::from_iter(self.captured_by(source).iter().map(|&symbol| sorts.of_variable(symbol)));
            if let Source::Definition(function) = source {
                items.extend(sorts.of_parameters(function));
            }
            inputs.insert(program.entry(source), items);
        }
        let exprs = || reach.code.iter().chain(&reach.constants).copied();
        let mut used = Vec::from_iter(exprs().map(|expr| sorts.of_expr(expr)));
        used.extend(inputs.values().flatten());
        used.extend(reach.patterns.iter().flat_map(|pattern| sorts.of_literal(pattern.span)));
        sorts.tie_repeats(exprs());
        sorts.tie_uses(used.clone());

        let mut list = Vec::new();
        for &expr in &reach.code {
            let (ordered, how) = self.ordered_by(expr, sorts, is_for_states);
            let distinction = Distinction { span: program[expr].span, how };
            list.extend(
                ordered.into_iter().map(|sort| (Use::Orders(self.contents(sort, sorts)), distinction)),
            );
        }
        for pattern in &reach.patterns {
            let distinction = Distinction { span: pattern.span, how: SINGLES_OUT };
            let names = match pattern.kind {
                PatternKind::Constant(symbol) => vec![Name::Constant(self.tag(symbol))],
                PatternKind::Literal(Literal::Int(number)) => sorts
                    .of_literal(pattern.span)
                    .iter()
                    .map(|&sort| Name::Number(sorts.find(sort), number))
                    .collect(),
                _ => Vec::new(),
            };
            list.extend(names.into_iter().map(|name| (Use::Matches(name), distinction)));
        }
        self.add_constants(&reach, sorts, &mut list)?;
        for (set, sort, symbol) in self.sorted_fields(sorts)? {
            list.push((Use::Field(set, sort), Distinction { span: program[symbol].span, how: SINGLES_OUT }));
        }
        let used: FxHashSet<SortId> = used.into_iter().map(|sort| sorts.find(sort)).collect();
        for sort in used.into_iter().flat_map(|sort| sorts.contents(sort).0) {
            if is_for_states && sorts.has_shifting_pieces(sort) {
                let distinction = Distinction {
                    span: Span::default(),
                    how: "dots its values in ways that are hard to follow",
                };
                list.push((Use::Orders(self.contents(sort, sorts)), distinction));
            }
        }
        Ok(Uses { list, inputs })
    }

    /// Those that are arguments of a process come last: as a rule they only say where it starts.
    fn add_constants(
        &mut self,
        reach: &Reach,
        sorts: &Sorts,
        list: &mut Vec<(Use, Distinction)>,
    ) -> Outcome<()> {
        let program = self.program;
        let mut arguments = FxHashSet::<ExprId>::default();
        for &expr in reach.code.iter().filter(|&&expr| self.types.is_process(expr)) {
            if let ExprKind::Apply(_, given) = &program[expr].kind {
                arguments.extend(given);
            }
        }
        let mut constants = reach.constants.clone();
        constants.sort_by_key(|expr| (arguments.contains(expr), *expr));
        for expr in constants {
            let value = match self.eval(expr, &Env::default()) {
                Ok(set @ Value::Set(_)) => set,
                Ok(value) => self.key(&value)?,
                // It fails alike for all names.
                Err(Halt::Error(_)) => continue,
                Err(spent) => return Err(spent),
            };
            let how = if matches!(value, Value::Seq(_)) { ORDER } else { SINGLES_OUT };
            list.push((
                Use::Value(value, sorts.of_expr(expr)),
                Distinction { span: program[expr].span, how },
            ));
        }
        Ok(())
    }

    /// The first use that may tell the names of some pair apart.
    pub fn distinction(
        &mut self,
        uses: &Uses,
        sorts: &Sorts,
        pairs: &[[Name; 2]],
    ) -> Outcome<Option<Distinction>> {
        for (how, distinction) in &uses.list {
            for &pair in pairs {
                match self.treats_alike(how, sorts, pair) {
                    Ok(true) => {}
                    Ok(false) | Err(Halt::Error(_)) => return Ok(Some(*distinction)),
                    Err(spent) => return Err(spent),
                }
            }
        }
        Ok(None)
    }

    fn treats_alike(&mut self, how: &Use, sorts: &Sorts, pair: [Name; 2]) -> Outcome<bool> {
        self.budget.poll()?;
        match (how, pair[0]) {
            (Use::Orders(contents), _) if contents.is_everything => Ok(false),
            (Use::Orders(contents), Name::Constant(tag)) => Ok(!contents.constants.contains(&tag)),
            (Use::Orders(contents), Name::Number(sort, _)) => Ok(!contents.sorts.contains(&sort)),
            (Use::Matches(name), _) => Ok(!pair.contains(name)),
            (Use::Value(value, sort), _) => self.keeps(value, *sort, sorts, pair),
            (Use::Field(set, sort), _) => self.keeps_set(set, Some(*sort), sorts, pair),
        }
    }

    fn reach(&mut self, roots: &[Source], sorts: &Sorts) -> Reach<'p> {
        let program = self.program;
        let mut reach = Reach::default();
        let mut seen = FxHashSet::default();
        let mut pending = roots.to_vec();
        while let Some(source) = pending.pop() {
            if !seen.insert(program.entry(source)) {
                continue;
            }
            let mut parts = Vec::new();
            match source {
                Source::Definition(symbol) => {
                    if let Definition::Global(declaration) | Definition::Local(declaration, _) =
                        self.definitions[symbol.index()]
                    {
                        reach.definitions.push(symbol);
                        declaration.parts(&mut |part| parts.push(part));
                    }
                }
                // One of a polymorphic type may turn out to be a process, but then it can only be an error.
                Source::Expr(expr) if sorts.is_data(expr) && self.free(expr).is_empty() => {
                    reach.constants.push(expr)
                }
                Source::Expr(expr) => {
                    reach.code.push(expr);
                    match program[expr].kind {
                        ExprKind::Name(symbol) => pending.push(Source::Definition(symbol)),
                        // A message decides nothing.
                        ExprKind::Apply(function, _)
                            if matches!(program[function].kind, ExprKind::Builtin(Builtin::Error)) => {}
                        _ => program.parts(expr, &mut |part| parts.push(part)),
                    }
                }
            }
            for part in parts {
                match part {
                    Part::Expr(expr) => pending.push(Source::Expr(expr)),
                    Part::Pattern(pattern) => pattern.walk(&mut |part| reach.patterns.push(part)),
                    // It is reached through its name, if it is used.
                    Part::Declaration(_) => {}
                }
            }
        }
        reach.code.sort_unstable();
        reach
    }

    /// The sorts of the values in which the outermost operation of an expression sees more than names. `None` stands for all.
    fn ordered_by(
        &mut self,
        expr: ExprId,
        sorts: &Sorts,
        is_for_states: bool,
    ) -> (Vec<Option<SortId>>, &'static str) {
        use Binary::*;
        let program = self.program;
        let of = |exprs: &[ExprId]| Vec::from_iter(exprs.iter().map(|&expr| Some(sorts.of_expr(expr))));
        let own = Some(sorts.of_expr(expr));
        match &program[expr].kind {
            &ExprKind::Binary(Add | Subtract | Multiply | Divide | Modulo, left, right) => {
                (of(&[left, right, expr]), ARITHMETIC)
            }
            &ExprKind::Unary(Unary::Negate, operand) => (of(&[operand, expr]), ARITHMETIC),
            ExprKind::Unary(Unary::Length, _) => (vec![own], ARITHMETIC),
            &ExprKind::Binary(Less | LessOrEqual | Greater | GreaterOrEqual, left, _) => (of(&[left]), ORDER),
            &ExprKind::Collection(_, Items::Range(from, to), _) => {
                (of(&[from, to.unwrap_or(from), expr]), ORDER)
            }
            ExprKind::Apply(function, arguments) => match program[*function].kind {
                ExprKind::Builtin(Builtin::Card | Builtin::Length) => (vec![own], ARITHMETIC),
                ExprKind::Builtin(
                    Builtin::Wait | Builtin::Buffer | Builtin::WeakBuffer | Builtin::SignalBuffer,
                ) => (of(&arguments[..1]), ARITHMETIC),
                ExprKind::Builtin(
                    Builtin::ToSeq | Builtin::Show | Builtin::MapToList | Builtin::Mtransclose,
                ) => (of(&arguments[..1]), ORDER),
                ExprKind::Builtin(Builtin::Chase | Builtin::ChaseNocache | Builtin::Deter) => {
                    (vec![None], ORDER)
                }
                _ => (self.passed_builtins(expr), ORDER),
            },
            ExprKind::Prefix { .. }
                if program[expr].timed.is_some_and(|at| program.timed[at.index()].duration.is_some()) =>
            {
                (vec![None], "has durations that may depend on its values")
            }
            ExprKind::Hide(..)
            | ExprKind::Project(..)
            | ExprKind::Rename(..)
            | ExprKind::Compose(..)
            | ExprKind::Replicated(..)
                if is_for_states =>
            {
                let variables = self.live_in(operator_parts(program, expr));
                let sorts = variables.iter().map(|&variable| Some(sorts.of_variable(variable)));
                (sorts.collect(), "has its values in an operator inside a very large process")
            }
            _ => (self.passed_builtins(expr), ORDER),
        }
    }

    /// A built-in function that is passed on, rather than applied, may meet any name.
    fn passed_builtins(&self, expr: ExprId) -> Vec<Option<SortId>> {
        let is_telling = |expr: ExprId| matches!(self.program[expr].kind, ExprKind::Builtin(builtin) if tells_apart(builtin));
        let mut found = Vec::new();
        self.program.parts(expr, &mut |part| match part {
            Part::Expr(part) if is_telling(part) => found.push(None),
            _ => {}
        });
        if let ExprKind::Name(symbol) = self.program[expr].kind
            && let Definition::Global(declaration) | Definition::Local(declaration, _) =
                self.definitions[symbol.index()]
        {
            declaration.parts(&mut |part| {
                found.extend(matches!(part, Part::Expr(body) if is_telling(body)).then_some(None))
            });
        }
        found
    }

    /// The sorts of all that a value can hold, in the fields of its constructors too.
    pub(super) fn sorts_within(&self, sort: SortId, sorts: &Sorts) -> FxHashSet<SortId> {
        self.contents(sort, sorts).sorts
    }

    /// Whether a value can hold a process or a function.
    pub(super) fn holds_code(&self, sort: SortId, sorts: &Sorts) -> bool {
        self.contents(sort, sorts).is_everything
    }

    fn contents(&self, sort: impl Into<Option<SortId>>, sorts: &Sorts) -> Contents {
        let mut pending = Vec::from_iter(sort.into());
        let mut contents = Contents { is_everything: pending.is_empty(), ..Contents::default() };
        let mut seen = FxHashSet::default();
        while let Some(sort) = pending.pop() {
            let (parts, holders) = sorts.contents(sort);
            contents.sorts.extend(parts);
            for holder in holders.into_iter().filter(|&holder| seen.insert(holder)) {
                contents.is_everything |= holder == Holder::Code;
                for constructor in self.constructors_of(holder) {
                    contents.constants.insert(self.tag(constructor));
                    pending.extend(sorts.of_fields(constructor));
                }
            }
        }
        contents
    }

    fn constructors_of(&self, holder: Holder) -> Vec<SymbolId> {
        let mut constructors = Vec::new();
        for declaration in &self.program.declarations {
            match declaration {
                Declaration::Channel { names, .. } if holder == Holder::Event => constructors.extend(names),
                Declaration::Datatype { name, variants } if holder == Holder::Data(*name) => {
                    constructors.extend(variants.iter().map(|variant| variant.constructor));
                }
                _ => {}
            }
        }
        constructors
    }
}

fn tells_apart(builtin: Builtin) -> bool {
    use Builtin::*;
    matches!(
        builtin,
        Card | Length
            | Wait
            | Buffer
            | WeakBuffer
            | SignalBuffer
            | ToSeq
            | Show
            | MapToList
            | Mtransclose
            | Chase
            | ChaseNocache
            | Deter
    )
}

/// The sets, renamings and links of an operator.
fn operator_parts(program: &Program, expr: ExprId) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    match &program[expr].kind {
        ExprKind::Hide(_, set)
        | ExprKind::Project(_, set)
        | ExprKind::Compose(
            Composition::Throw(set)
            | Composition::Shared(set)
            | Composition::SynchronisingExternal(set)
            | Composition::SynchronisingInterrupt(set),
            ..,
        )
        | ExprKind::Replicated(Replication::Shared(set) | Replication::SynchronisingExternal(set), ..) => {
            parts.push(Part::Expr(*set));
        }
        ExprKind::Rename(_, pairs) => pairs.parts(&mut |part| parts.push(part)),
        // The others are left to the plain rules, whose states are never permuted.
        _ => {}
    }
    parts
}
