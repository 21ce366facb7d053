//! A program as graphs of nodes, with its functions written out. A step of a thread runs from one pause to the next.

use std::collections::BTreeSet;

use super::syntax::tree::Binary;
use crate::diagnostic::Span;

id!(VariableId);
id!(LocalId);
id!(NodeId);
id!(RoutineId);
id!(FaultId);

pub const PRIORITY_LIMIT: i64 = 999;

/// Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Int(Range),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Plain,
    Volatile,
    /// A local array. Each task of an array of tasks has its own stretch, of so many elements.
    Private(i64),
    Semaphore,
    /// Its value is the number of its owner, or 0.
    Mutex {
        inherits: bool,
    },
    Condition,
    Channel {
        has_data: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub sort: Sort,
    /// Of a channel, that of its messages.
    pub ty: Type,
    pub is_array: bool,
    /// One for each element.
    pub initial: Vec<i64>,
}

#[derive(Clone, Debug)]
pub struct Local {
    /// A temporary has none.
    pub name: Option<String>,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Routine {
    pub name: String,
    pub span: Span,
    pub is_handler: bool,
    /// Of an array of tasks, with the local that holds `id`.
    pub instances: Option<(i64, LocalId)>,
    pub priority: i64,
    /// The fewest ticks between two starts of a handler.
    pub gap: i64,
    pub entry: NodeId,
    pub has_atomic: bool,
}

impl Routine {
    pub fn threads(&self) -> i64 {
        self.instances.map_or(1, |(count, _)| count)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub variable: VariableId,
    pub index: Option<Box<Expr>>,
}

/// It has no effects, and cannot fail once the checks of its node have passed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    Number(i64),
    Local(LocalId),
    Load(Cell),
    /// The number of the running thread.
    Own,
    Not(Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Assertion,
    Overflow,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub span: Span,
    /// `{}` stands for the value at fault.
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Check {
    /// It is made only if this holds.
    pub guard: Option<Expr>,
    pub value: Expr,
    /// Without one, the value must not be 0.
    pub range: Option<Range>,
    pub fault: FaultId,
}

/// Of a plain variable.
#[derive(Clone, Debug)]
pub struct Access {
    pub guard: Option<Expr>,
    pub cell: Cell,
    pub writes: bool,
    /// It can meet an access of another thread that is under way, but is never under way itself.
    pub is_atomic: bool,
}

#[derive(Clone, Debug)]
pub enum Wait {
    Until(Expr),
    Take(Cell),
    Lock(Cell),
    Notified(Cell),
    Send(Cell, Expr),
    Receive(Cell, LocalId),
}

#[derive(Clone, Debug)]
pub enum Action {
    Jump,
    Pause,
    Set(LocalId, Expr),
    Store(Cell, Expr),
    Choose(LocalId, Range),
    /// With where to go if it is false.
    Branch(Expr, NodeId),
    /// With the ticks after which it gives up, and where it goes then.
    Wait(Wait, Option<(Expr, NodeId)>),
    Notify {
        condition: Cell,
        wakes_all: bool,
    },
    Mask(RoutineId, bool),
    Finish,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub routine: RoutineId,
    pub statement: Span,
    pub checks: Vec<Check>,
    pub accesses: Vec<Access>,
    pub action: Action,
    pub next: NodeId,
}

/// A temporal formula.
#[derive(Clone, Debug)]
pub struct Claim {
    pub span: Span,
    pub head: String,
    pub texts: Vec<String>,
    /// The condition that follows each text but the last.
    pub slots: Vec<usize>,
    pub conditions: Vec<(Span, Vec<Check>, Expr)>,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub constants: Vec<(String, i64)>,
    pub variables: Vec<Variable>,
    pub locals: Vec<Local>,
    pub routines: Vec<Routine>,
    pub nodes: Vec<Node>,
    pub faults: Vec<Fault>,
    pub claims: Vec<Claim>,
}

impl Range {
    pub fn of(value: i64) -> Range {
        Range { low: value, high: value }
    }

    pub fn includes(self, other: Range) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn spanning(values: &[i64]) -> Range {
        values.iter().fold(Range::of(values[0]), |range, &value| Range {
            low: range.low.min(value),
            high: range.high.max(value),
        })
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}..{}", self.low, self.high)
    }
}

impl Type {
    pub fn range(self) -> Range {
        match self {
            Type::Bool => Range { low: 0, high: 1 },
            Type::Int(range) => range,
        }
    }

    /// What a variable holds if it is given nothing.
    pub fn default(self) -> i64 {
        if self.range().includes(Range::of(0)) { 0 } else { self.range().low }
    }

    pub fn show(self, value: i64) -> String {
        if self == Type::Bool { (value != 0).to_string() } else { value.to_string() }
    }
}

impl Binary {
    /// As in C. `None` for a division by zero, or a result beyond 64 bits.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Binary::Add => a.checked_add(b),
            Binary::Subtract => a.checked_sub(b),
            Binary::Multiply => a.checked_mul(b),
            Binary::Divide => a.checked_div(b),
            Binary::Remainder => a.checked_rem(b),
            Binary::Equal => Some((a == b).into()),
            Binary::Unequal => Some((a != b).into()),
            Binary::Less => Some((a < b).into()),
            Binary::AtMost => Some((a <= b).into()),
            Binary::Greater => Some((a > b).into()),
            Binary::AtLeast => Some((a >= b).into()),
            Binary::And => Some((a != 0 && b != 0).into()),
            Binary::Or => Some((a != 0 || b != 0).into()),
        }
    }
}

impl Expr {
    pub fn binary(operator: Binary, left: Expr, right: Expr) -> Expr {
        if let (&Expr::Number(a), &Expr::Number(b)) = (&left, &right)
            && let Some(value) = operator.apply(a, b)
        {
            return Expr::Number(value);
        }
        Expr::Binary(operator, [left, right].into())
    }

    pub fn negated(self) -> Expr {
        match self {
            Expr::Number(value) => Expr::Number((value == 0).into()),
            other => Expr::Not(other.into()),
        }
    }

    pub fn visit(&self, each: &mut dyn FnMut(&Expr)) {
        each(self);
        match self {
            Expr::Number(_) | Expr::Local(_) | Expr::Own => {}
            Expr::Load(cell) => cell.index.iter().for_each(|index| index.visit(each)),
            Expr::Not(inner) => inner.visit(each),
            Expr::Binary(_, parts) => parts.iter().for_each(|part| part.visit(each)),
            Expr::Conditional(parts) => parts.iter().for_each(|part| part.visit(each)),
        }
    }

    pub fn loads(&self, test: impl Fn(VariableId) -> bool) -> bool {
        let mut found = false;
        self.visit(&mut |part| found |= matches!(part, Expr::Load(cell) if test(cell.variable)));
        found
    }
}

impl Node {
    /// It only marks a place.
    pub fn is_bare(&self) -> bool {
        self.checks.is_empty() && self.accesses.is_empty()
    }

    fn successors(&self) -> impl Iterator<Item = NodeId> {
        let other = match self.action {
            Action::Branch(_, other) | Action::Wait(_, Some((_, other))) => Some(other),
            _ => None,
        };
        other.into_iter().chain((!matches!(self.action, Action::Finish)).then_some(self.next))
    }

    fn expressions(&self) -> Vec<&Expr> {
        let (cell, value) = match &self.action {
            Action::Set(_, value) | Action::Branch(value, _) | Action::Wait(Wait::Until(value), _) => {
                (None, Some(value))
            }
            Action::Store(cell, value) | Action::Wait(Wait::Send(cell, value), _) => {
                (Some(cell), Some(value))
            }
            Action::Wait(
                Wait::Take(cell) | Wait::Lock(cell) | Wait::Notified(cell) | Wait::Receive(cell, _),
                _,
            )
            | Action::Notify { condition: cell, .. } => (Some(cell), None),
            Action::Jump | Action::Pause | Action::Choose(..) | Action::Mask(..) | Action::Finish => {
                (None, None)
            }
        };
        let mut all = Vec::from_iter(value.into_iter().chain(cell.and_then(|cell| cell.index.as_deref())));
        if let Action::Wait(_, Some((ticks, _))) = &self.action {
            all.push(ticks);
        }
        all.extend(self.checks.iter().flat_map(|check| check.guard.iter().chain([&check.value])));
        all.extend(
            self.accesses.iter().flat_map(|access| access.guard.iter().chain(access.cell.index.as_deref())),
        );
        all
    }
}

impl Program {
    /// It holds every value that the expression can have, and may hold more.
    pub fn range(&self, expr: &Expr) -> Range {
        match expr {
            &Expr::Number(value) => Range::of(value),
            Expr::Local(local) => self.locals[local.index()].ty.range(),
            Expr::Load(cell) => self.variables[cell.variable.index()].ty.range(),
            Expr::Own => Range { low: 1, high: i32::MAX.into() },
            Expr::Not(_) => Type::Bool.range(),
            Expr::Conditional(parts) => {
                let [a, b] = [&parts[1], &parts[2]].map(|part| self.range(part));
                Range::spanning(&[a.low, a.high, b.low, b.high])
            }
            Expr::Binary(operator, parts) => {
                let [a, b] = parts.each_ref().map(|part| self.range(part));
                let corners = |apply: fn(i64, i64) -> i64| {
                    Range::spanning(&[
                        apply(a.low, b.low),
                        apply(a.low, b.high),
                        apply(a.high, b.low),
                        apply(a.high, b.high),
                    ])
                };
                let size = |range: Range| range.low.saturating_abs().max(range.high.saturating_abs());
                let signed = |size: i64, is_negative: bool| Range {
                    low: if is_negative { -size } else { 0 },
                    high: size,
                };
                match operator {
                    Binary::Add => corners(i64::saturating_add),
                    Binary::Subtract => corners(i64::saturating_sub),
                    Binary::Multiply => corners(i64::saturating_mul),
                    Binary::Divide => signed(size(a), a.low < 0 || b.low < 0),
                    Binary::Remainder => signed(size(a).min(size(b).max(1) - 1), a.low < 0),
                    _ => Type::Bool.range(),
                }
            }
        }
    }

    /// For each node, the locals whose values may yet be read.
    pub fn live_locals(&self) -> Vec<BTreeSet<LocalId>> {
        let mut live = vec![BTreeSet::new(); self.nodes.len()];
        let mut predecessors = vec![Vec::new(); self.nodes.len()];
        let mut pending = Vec::new();
        for (number, node) in self.nodes.iter().enumerate() {
            node.successors().for_each(|successor| predecessors[successor.index()].push(number));
            for expr in node.expressions() {
                expr.visit(&mut |part| {
                    if let Expr::Local(local) = *part {
                        pending.push((number, local));
                    }
                });
            }
        }
        while let Some((number, local)) = pending.pop() {
            let keeps = |&&earlier: &&usize| match self.nodes[earlier].action {
                Action::Set(set, _) | Action::Choose(set, _) | Action::Wait(Wait::Receive(_, set), _) => {
                    set != local
                }
                _ => true,
            };
            if live[number].insert(local) {
                pending.extend(predecessors[number].iter().filter(keeps).map(|&earlier| (earlier, local)));
            }
        }
        live
    }

    /// For each variable, whether two threads use it and one of them writes it.
    pub fn contested(&self) -> Vec<bool> {
        let mut users = vec![BTreeSet::new(); self.variables.len()];
        let mut is_written = vec![false; self.variables.len()];
        for node in &self.nodes {
            for access in &node.accesses {
                users[access.cell.variable.index()].insert(node.routine);
                is_written[access.cell.variable.index()] |= access.writes;
            }
        }
        let threads = |routine: &RoutineId| self.routines[routine.index()].threads();
        users
            .iter()
            .zip(is_written)
            .map(|(users, is_written)| is_written && users.iter().map(threads).sum::<i64>() > 1)
            .collect()
    }
}
