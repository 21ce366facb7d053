//! Whether a script treats all large values of a constant alike. docs/every-size.md defines the fragment.
//!
//! An *index* is a number of the same sort as the constant. In the fragment, each index that a component computes lies a
//! bounded way from 0, from the constant, or from an index that it was given. So components that are far from both ends
//! differ only by a translation, and a larger size only adds more of them.

mod drift;
mod reuse;

use indexmap::IndexMap;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::environment::Definition;
use super::value::Value;
use super::{Env, Evaluator};
use crate::cspm::builtin::{Builtin, Origin};
use crate::cspm::program::*;
use crate::cspm::types::{Selector, SortId, Sorts};
use crate::cspm::visit::Part;
use crate::diagnostic::Span;
use crate::stack::deeper;

/// The longest pattern that may repeat along the indices.
const PERIOD_LIMIT: i64 = 12;
/// The furthest that a fixed index may be from an end, and that all shifts together may reach.
const END_LIMIT: u64 = 2000;
const SHIFT_LIMIT: u64 = 200;

pub struct Uniformity {
    pub sorts: Sorts,
    pub index: SortId,
    /// How far from an end the fixed indices lie.
    pub end: i64,
    /// How far an index can come to lie from the one that it is computed from.
    pub shift: i64,
    /// The components repeat after so many indices.
    pub period: i64,
}

/// A place that is outside the fragment, and what it does.
pub type Obstacle = (Span, &'static str);

/// So many times the constant, and a number.
type Linear = (i64, i64);

/// The text of a definition, without that of the definitions inside it.
#[derive(Default)]
struct Body<'p> {
    tops: Vec<ExprId>,
    exprs: Vec<ExprId>,
    patterns: Vec<&'p Pattern>,
}

/// A declaration by its first symbol, or the roots.
type Unit = Option<SymbolId>;

struct Reader<'e, 'p> {
    evaluator: &'e mut Evaluator<'p>,
    program: &'p Program,
    size: SymbolId,
    sorts: Sorts,
    declarations: FxHashMap<SymbolId, &'p Declaration>,
    bodies: IndexMap<Unit, Body<'p>, FxBuildHasher>,
    /// Who mentions whom.
    graph: DiGraphMap<Unit, ()>,
    sized: FxHashSet<Unit>,
    linear: FxHashMap<ExprId, Option<Linear>>,
    /// For the definitions that have been weighed, how far they and all that they mention shift an index.
    weights: FxHashMap<Unit, u64>,
    end: u64,
    period: i64,
    /// Whether indices are shifted or ordered, and so are more than names.
    has_shifts: bool,
    /// Of the definitions that are being weighed.
    is_recursive: bool,
}

fn expr_of(part: Part) -> Option<ExprId> {
    if let Part::Expr(expr) = part { Some(expr) } else { None }
}

impl<'p> Evaluator<'p> {
    /// Of all the code that the roots can reach. The constant is at the top level.
    pub fn uniformity(&mut self, size: SymbolId, roots: &[ExprId]) -> Result<Uniformity, Obstacle> {
        let program = self.program;
        let sorts = Sorts::infer(program);
        if !sorts.is_known {
            return Err((
                program[size].span,
                "is in a script whose types cannot be inferred without its annotations",
            ));
        }
        let mut declarations = FxHashMap::default();
        for declaration in &program.declarations {
            declarations.extend(declaration.symbols().into_iter().map(|symbol| (symbol, declaration)));
        }
        for (symbol, definition) in (0..).map(SymbolId).zip(&self.definitions) {
            if let Definition::Local(declaration, _) = *definition {
                declarations.insert(symbol, declaration);
            }
        }
        let mut reader = Reader {
            evaluator: self,
            program,
            size,
            sorts,
            declarations,
            bodies: IndexMap::default(),
            graph: DiGraphMap::new(),
            sized: FxHashSet::default(),
            linear: FxHashMap::default(),
            weights: FxHashMap::default(),
            end: 0,
            period: 1,
            has_shifts: false,
            is_recursive: false,
        };
        reader.gather(roots);
        reader.tie_sorts();
        let groups = petgraph::algo::kosaraju_scc(&reader.graph);
        for group in &groups {
            reader.weigh_group(group)?;
        }
        reader.forbid_relations_in_variables()?;
        if reader.has_shifts {
            reader.forbid_drift(&groups)?;
        }
        let Reader { sorts, weights, end, period, .. } = reader;
        let index = sorts.of_variable(size);
        Ok(Uniformity { sorts, index, end: end as i64, shift: weights[&None] as i64, period })
    }
}

impl<'p> Reader<'_, 'p> {
    fn unit(&self, symbol: SymbolId) -> Unit {
        self.declarations.get(&symbol).map(|declaration| declaration.symbols()[0])
    }

    /// The definitions that an expression itself names. `Events` names every channel.
    fn named_by(&self, expr: ExprId) -> Vec<SymbolId> {
        match self.program[expr].kind {
            ExprKind::Name(symbol) => Vec::from_iter(self.unit(symbol)),
            ExprKind::Builtin(Builtin::Events) => {
                let channels =
                    self.program.declarations.iter().filter(|it| matches!(it, Declaration::Channel { .. }));
                channels.map(|declaration| declaration.symbols()[0]).collect()
            }
            _ => Vec::new(),
        }
    }

    fn gather(&mut self, roots: &[ExprId]) {
        let mut pending = vec![None, Some(self.size)];
        while let Some(unit) = pending.pop() {
            if self.bodies.contains_key(&unit) {
                continue;
            }
            let mut parts = Vec::new();
            match unit {
                None => parts.extend(roots.iter().copied().map(Part::Expr)),
                Some(symbol) => self.declarations[&symbol].parts(&mut |part| parts.push(part)),
            }
            let mut body = Body::default();
            body.tops.extend(parts.iter().filter_map(|&part| expr_of(part)));
            self.graph.add_node(unit);
            while let Some(part) = parts.pop() {
                match part {
                    Part::Expr(expr) => {
                        body.exprs.push(expr);
                        self.program.parts(expr, &mut |part| parts.push(part));
                        for symbol in self.named_by(expr) {
                            self.graph.add_edge(unit, Some(symbol), ());
                            pending.push(Some(symbol));
                        }
                    }
                    Part::Pattern(pattern) => pattern.walk(&mut |part| body.patterns.push(part)),
                    Part::Declaration(_) => {}
                }
            }
            self.bodies.insert(unit, body);
        }
        let mut pending = vec![Some(self.size)];
        while let Some(unit) = pending.pop() {
            if self.sized.insert(unit) {
                pending.extend(self.graph.neighbors_directed(unit, petgraph::Incoming));
            }
        }
    }

    fn exprs(&self) -> Vec<ExprId> {
        self.bodies.values().flat_map(|body| body.exprs.iter().copied()).collect()
    }

    /// What is computed from an index is one too.
    fn tie_sorts(&mut self) {
        let exprs = self.exprs();
        for &expr in &exprs {
            use Binary::*;
            let (result, operands) = match self.program[expr].kind {
                ExprKind::Binary(Add | Subtract | Multiply | Divide | Modulo, left, right) => {
                    (Some(self.sorts.of_expr(expr)), vec![left, right])
                }
                ExprKind::Unary(Unary::Negate, operand) => (Some(self.sorts.of_expr(expr)), vec![operand]),
                ExprKind::Collection(_, Items::Range(from, to), _) => (
                    self.sorts.part(Some(self.sorts.of_expr(expr)), Selector::Member),
                    vec![from, to.unwrap_or(from)],
                ),
                _ => continue,
            };
            for (result, operand) in operands.into_iter().filter_map(|operand| Some((result?, operand))) {
                self.sorts.tie(result, self.sorts.of_expr(operand));
            }
        }
        self.sorts.tie_repeats(exprs.iter().copied());
        let mut used = Vec::from_iter(exprs.iter().map(|&expr| self.sorts.of_expr(expr)));
        for pattern in self.bodies.values().flat_map(|body| &body.patterns) {
            used.extend(self.sorts.of_literal(pattern.span));
            used.extend(pattern.variables().into_iter().map(|variable| self.sorts.of_variable(variable)));
        }
        self.sorts.tie_uses(used);
    }

    fn is_index(&self, expr: ExprId) -> bool {
        self.sorts.of_expr(expr) == self.sorts.of_variable(self.size)
    }

    fn holds_index(&self, sort: SortId) -> bool {
        self.evaluator.sorts_within(sort, &self.sorts).contains(&self.sorts.of_variable(self.size))
    }

    fn carries(&self, expr: ExprId) -> bool {
        self.holds_index(self.sorts.of_expr(expr))
    }

    /// In every use of a polymorphic definition.
    fn is_data(&self, expr: ExprId) -> bool {
        self.sorts.is_data(expr) && !self.evaluator.holds_code(self.sorts.of_expr(expr), &self.sorts)
    }

    fn holds_collection_of_indices(&self, expr: ExprId) -> bool {
        let (parts, _) = self.sorts.contents(self.sorts.of_expr(expr));
        let is_collection = |&part: &SortId| self.sorts.part(Some(part), Selector::Member).is_some();
        parts.into_iter().filter(is_collection).any(|part| self.holds_index(part))
    }

    /// Of a number that depends on no variable.
    fn linear(&mut self, expr: ExprId) -> Option<Linear> {
        if let Some(&known) = self.linear.get(&expr) {
            return known;
        }
        // A definition may be circular.
        self.linear.insert(expr, None);
        let found = deeper(|| self.linear_form(expr));
        self.linear.insert(expr, found);
        found
    }

    fn linear_form(&mut self, expr: ExprId) -> Option<Linear> {
        match self.program[expr].kind {
            ExprKind::Literal(Literal::Int(number)) => return Some((0, number)),
            ExprKind::Name(symbol) if symbol == self.size => return Some((1, 0)),
            ExprKind::Name(symbol) => {
                if let Declaration::Binding { pattern, value } = self.declarations.get(&symbol)?
                    && matches!(pattern.kind, PatternKind::Variable(_))
                {
                    return self.linear(*value);
                }
            }
            ExprKind::Binary(operator @ (Binary::Add | Binary::Subtract), left, right) => {
                let sign = if operator == Binary::Add { 1 } else { -1 };
                let (left, right) = (self.linear(left)?, self.linear(right)?);
                return Some((
                    left.0.checked_add(right.0 * sign)?,
                    left.1.checked_add(right.1.checked_mul(sign)?)?,
                ));
            }
            _ => {}
        }
        let mut is_sized = false;
        self.program.mentions(Part::Expr(expr), &mut |symbol| {
            is_sized |= self.unit(symbol).is_some_and(|unit| self.sized.contains(&Some(unit)));
        });
        if is_sized
            || !self.is_index(expr)
            || !self.evaluator.free(expr).is_empty()
            || self.names_events(expr)
        {
            return None;
        }
        match self.evaluator.eval(expr, &Env::default()) {
            Ok(Value::Int(number)) => Some((0, number)),
            _ => None,
        }
    }

    fn names_events(&self, expr: ExprId) -> bool {
        let mut found = matches!(self.program[expr].kind, ExprKind::Builtin(Builtin::Events));
        self.program.parts(expr, &mut |part| {
            found |= matches!(part, Part::Expr(part) if deeper(|| self.names_events(part)));
        });
        found
    }

    /// Definitions that mention each other, after all that they mention besides.
    fn weigh_group(&mut self, group: &[Unit]) -> Result<(), Obstacle> {
        let mut weight = 0u64;
        self.is_recursive = group.len() > 1 || self.graph.contains_edge(group[0], group[0]);
        let size = Some(self.size);
        for unit in group.iter().filter(|&&unit| unit != size) {
            for pattern in self.bodies[unit].patterns.clone() {
                let index = self.sorts.of_variable(self.size);
                let is_index =
                    self.sorts.of_literal(pattern.span).iter().any(|&it| self.sorts.find(it) == index);
                match pattern.kind {
                    PatternKind::Literal(Literal::Int(number)) if is_index => {
                        self.fix((0, number), pattern.span)?
                    }
                    PatternKind::Set(_) => return Err((pattern.span, "matches a set by its size")),
                    _ => {}
                }
            }
            for expr in self.bodies[unit].tops.clone() {
                weight += self.weigh(expr)?;
                if weight > SHIFT_LIMIT {
                    return Err((self.program[expr].span, "shifts and compares indices too often to follow"));
                }
            }
        }
        self.weights.extend(group.iter().map(|&unit| (unit, weight)));
        Ok(())
    }

    fn fix(&mut self, (times, number): Linear, span: Span) -> Result<(), Obstacle> {
        self.end = self.end.max(number.unsigned_abs());
        match times {
            _ if self.end > END_LIMIT => Err((span, "singles out an index that is too far from both ends")),
            0 | 1 => Ok(()),
            _ => Err((span, "has a multiple of the size")),
        }
    }

    /// A bound on how far an expression can shift an index, counting one for each comparison that may chain two.
    fn weigh(&mut self, expr: ExprId) -> Result<u64, Obstacle> {
        use Binary::*;
        let program = self.program;
        let span = program[expr].span;
        let is_index = self.is_index(expr);
        if is_index && let Some(linear) = self.linear(expr) {
            return self.fix(linear, span).map(|()| 0);
        }
        let mut weight = 0;
        match program[expr].kind {
            ExprKind::Binary(Add | Subtract, ..) if is_index => return self.weigh_sum(expr, 0),
            ExprKind::Binary(Modulo, left, right) if is_index => {
                let own = match self.linear(right) {
                    Some((1, number)) => 1 + 2 * number.unsigned_abs().min(SHIFT_LIMIT),
                    Some((0, modulus @ 1..=PERIOD_LIMIT)) => {
                        let common = (self.period..=PERIOD_LIMIT)
                            .find(|it| it % self.period == 0 && it % modulus == 0);
                        self.period = common.ok_or((span, "makes a pattern that is too long"))?;
                        self.end = self.end.max(modulus as u64);
                        0
                    }
                    _ => return Err((span, "takes a remainder by neither the size nor a small number")),
                };
                return Ok(own + self.weigh_sum(left, 1)?);
            }
            ExprKind::Binary(Multiply | Divide, ..) | ExprKind::Unary(..) if is_index => {
                return Err((span, "computes with indices other than by adding a constant"));
            }
            ExprKind::Binary(
                operator @ (Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual),
                left,
                right,
            ) if self.carries(left) && self.linear(left).is_none() && self.linear(right).is_none() => {
                self.has_shifts |= !matches!(operator, Equal | NotEqual);
                weight = 1;
            }
            ExprKind::Collection(Collection::Seq, ..) | ExprKind::Map(_) if self.carries(expr) => {
                return Err((span, "puts indices in a sequence or a map"));
            }
            ExprKind::Collection(_, Items::Range(from, Some(to)), _)
                if self.is_index(from) && (self.linear(from).is_none() || self.linear(to).is_none()) =>
            {
                self.has_shifts = true;
                weight = 2;
            }
            ExprKind::Name(symbol)
                if self.unit(symbol).is_none() && self.holds_collection_of_indices(expr) =>
            {
                return Err((span, "keeps a collection of indices in a variable"));
            }
            ExprKind::Builtin(_) if !self.is_data(expr) && !self.evaluator.types.is_process(expr) => {
                return Err((span, "passes a built-in function on"));
            }
            ExprKind::Apply(..) => return self.weigh_call(expr),
            ExprKind::Rename(process, ref pairs) => {
                let mut parts = Vec::new();
                pairs.parts(&mut |part| parts.extend(expr_of(part)));
                let own = self.weigh_all(&parts)?;
                let variables = self.evaluator.live(process).clone();
                let is_code =
                    |&it: &SymbolId| self.evaluator.holds_code(self.sorts.of_variable(it), &self.sorts);
                if own > 0 && (self.is_recursive || variables.iter().any(is_code)) {
                    return Err((span, "has a renaming that may shift indices again and again"));
                }
                return Ok(own + deeper(|| self.weigh(process))?);
            }
            _ => {}
        }
        for symbol in self.named_by(expr) {
            weight += self.weights.get(&Some(symbol)).unwrap_or(&0);
        }
        let mut parts = Vec::new();
        program.parts(expr, &mut |part| parts.extend(expr_of(part)));
        weight += self.weigh_all(&parts)?;
        if let ExprKind::Collection(_, _, statements) | ExprKind::Productions(_, statements) =
            &program[expr].kind
            && weight > 0
            && !statements.is_empty()
        {
            weight = (weight * self.chain_length(expr, statements)).min(SHIFT_LIMIT + 1);
        }
        Ok(weight)
    }

    fn weigh_all(&mut self, exprs: &[ExprId]) -> Result<u64, Obstacle> {
        exprs.iter().map(|&expr| deeper(|| self.weigh(expr))).sum()
    }

    /// One index and constants, among which the size may occur so many times.
    fn weigh_sum(&mut self, sum: ExprId, most_sizes: i64) -> Result<u64, Obstacle> {
        let span = self.program[sum].span;
        let mut variables = Vec::new();
        let mut sizes = 0;
        let mut weight = 0;
        let mut pending = vec![(sum, 1)];
        while let Some((term, sign)) = pending.pop() {
            match (self.linear(term), &self.program[term].kind) {
                (Some((times, number)), _) => {
                    sizes += sign * times;
                    weight += number.unsigned_abs().min(SHIFT_LIMIT + 1);
                }
                (_, &ExprKind::Binary(Binary::Add, left, right)) => {
                    pending.extend([(left, sign), (right, sign)])
                }
                (_, &ExprKind::Binary(Binary::Subtract, left, right)) => {
                    pending.extend([(left, sign), (right, -sign)])
                }
                _ if sign < 0 || !variables.is_empty() => {
                    return Err((span, "adds or subtracts two indices"));
                }
                _ => variables.push(term),
            }
        }
        if !(0..=most_sizes).contains(&sizes) {
            return Err((span, "adds the size to an index, and takes no remainder by it"));
        }
        self.has_shifts = true;
        Ok(weight + self.weigh_all(&variables)?)
    }

    /// The function of a call, and its arguments in all their groups.
    fn call(&self, mut expr: ExprId) -> (ExprId, Vec<ExprId>) {
        let mut arguments = Vec::new();
        while let ExprKind::Apply(function, given) = &self.program[expr].kind {
            arguments.splice(0..0, given.iter().copied());
            expr = *function;
        }
        (expr, arguments)
    }

    /// The function that a call gives all its arguments to, if the text shows which.
    fn callee(&self, call: ExprId) -> Option<SymbolId> {
        let (function, arguments) = self.call(call);
        let ExprKind::Name(symbol) = self.program[function].kind else { return None };
        let Declaration::Function { clauses, .. } = self.declarations.get(&symbol)? else { return None };
        (clauses[0].parameters.iter().flatten().count() == arguments.len()).then_some(symbol)
    }

    fn weigh_call(&mut self, call: ExprId) -> Result<u64, Obstacle> {
        use Builtin::*;
        let span = self.program[call].span;
        let (function, arguments) = self.call(call);
        let has_indices = self.carries(call) || arguments.iter().any(|&argument| self.carries(argument));
        let weight = match self.program[function].kind {
            ExprKind::Builtin(Error) => return Ok(0),
            ExprKind::Builtin(Chase | ChaseNocache | Deter) => {
                return Err((span, "depends on the order of events"));
            }
            ExprKind::Builtin(
                Union | Inter | Diff | UnionAll | InterAll | Productions | Extensions | Run | Chaos,
            ) => 0,
            ExprKind::Builtin(Member | Empty) => u64::from(has_indices),
            ExprKind::Builtin(builtin) if has_indices && builtin.origin() != Origin::Transparent => {
                return Err((span, "counts, orders or stores indices"));
            }
            ExprKind::Builtin(_) => 0,
            _ if self.callee(call).is_none()
                && (arguments.iter().any(|&argument| !self.is_data(argument))
                    || has_indices && !self.evaluator.types.is_process(call)) =>
            {
                return Err((span, "applies a function that is not known from the text"));
            }
            _ => self.weigh(function)?,
        };
        Ok(weight + self.weigh_all(&arguments)?)
    }
}
