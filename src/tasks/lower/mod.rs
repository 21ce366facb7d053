//! From the tree to nodes: names are resolved, calls written out, and statements cut into steps.
//!
//! A step either synchronises once, as by a lock or a volatile variable, or uses plain variables. No other thread can
//! tell where else a statement is cut.

mod declaration;
mod expression;
mod operation;
mod statement;

use rustc_hash::FxHashMap;

use super::ir::{
    Access, Action, Check, Expr, Fault, FaultId, FaultKind, Local, LocalId, Node, NodeId, Program, Range,
    RoutineId, Type, VariableId,
};
use super::syntax::tree::{self, Binary, Name, Unit};
use crate::diagnostic::{Diagnostic, Span};

/// The most statements, operands and nodes, once calls are written out.
const WORK_LIMIT: usize = 100_000;

type Lowered<T = ()> = Result<T, Diagnostic>;

#[derive(Clone, Copy)]
enum Meaning<'u> {
    Constant(i64),
    Local(LocalId),
    Variable(VariableId),
    Function(&'u tree::Function),
    Routine(RoutineId),
}

/// What the step so far may have done that other threads can see.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Clean,
    Plain,
    Synchronised,
}

/// Where an expression stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Statement,
    /// Inside `await`, where all of it is read at once.
    Awaited,
    /// In a formula, likewise.
    Observed,
    Constant,
}

/// A function or routine that is being written out.
struct Frame<'u> {
    name: &'u str,
    /// Innermost last.
    scope: Vec<(&'u str, Meaning<'u>)>,
    result: Option<LocalId>,
    exit: NodeId,
    /// For each loop, where `break` and `continue` go.
    loops: Vec<(NodeId, NodeId)>,
}

struct Lowering<'u> {
    program: Program,
    globals: FxHashMap<&'u str, Meaning<'u>>,
    frames: Vec<Frame<'u>>,
    routine: RoutineId,
    statement: Span,
    /// A jump, which the next action will replace.
    current: NodeId,
    /// For that action.
    checks: Vec<Check>,
    accesses: Vec<Access>,
    /// What must hold for the expression at hand to be evaluated.
    guards: Vec<Expr>,
    phase: Phase,
    mode: Mode,
    is_atomic: bool,
    work: usize,
}

pub fn lower(unit: &Unit) -> Lowered<Program> {
    let mut lowering = Lowering {
        program: Program::default(),
        globals: FxHashMap::default(),
        frames: Vec::new(),
        routine: RoutineId(0),
        statement: Span::default(),
        current: NodeId(0),
        checks: Vec::new(),
        accesses: Vec::new(),
        guards: Vec::new(),
        phase: Phase::Clean,
        mode: Mode::Statement,
        is_atomic: false,
        work: 0,
    };
    lowering.unit(unit)?;
    Ok(lowering.program)
}

fn refuse<T>(span: Span, message: impl Into<String>) -> Lowered<T> {
    Err(Diagnostic::at(span, message))
}

impl<'u> Lowering<'u> {
    fn find(&self, name: &str) -> Option<Meaning<'u>> {
        let local = self.frames.last().and_then(|frame| frame.scope.iter().rfind(|entry| entry.0 == name));
        local.map(|entry| entry.1).or_else(|| self.globals.get(name).copied())
    }

    fn look_up(&self, name: &Name) -> Lowered<Meaning<'u>> {
        self.find(&name.text).ok_or_else(|| {
            let locals = self.frames.last().into_iter().flat_map(|frame| &frame.scope).map(|entry| entry.0);
            let known = locals.chain(self.globals.keys().copied()).chain(operation::NAMES);
            let near = known.map(|known| (strsim::osa_distance(known, &name.text), known)).min();
            let error = Diagnostic::at(name.span, format!("`{}` is not declared", name.text));
            match near.filter(|near| 3 * near.0 <= name.text.len()) {
                Some((_, near)) => error.help(format!("did you mean `{near}`?")),
                None => error,
            }
        })
    }

    fn frame(&mut self) -> &mut Frame<'u> {
        self.frames.last_mut().expect("statements are inside a routine")
    }

    fn spend(&mut self) -> Lowered {
        self.work += 1;
        if self.work + self.program.nodes.len() > WORK_LIMIT {
            return refuse(
                self.statement,
                format!("with its calls written out, the program has more than {WORK_LIMIT} parts"),
            );
        }
        Ok(())
    }

    fn local(&mut self, name: Option<&str>, ty: Type) -> LocalId {
        self.program.locals.push(Local { name: name.map(str::to_owned), ty });
        LocalId::new(self.program.locals.len() - 1)
    }

    /// A node to be filled in later.
    fn label(&mut self) -> NodeId {
        let next = NodeId::new(self.program.nodes.len());
        let Lowering { routine, statement, .. } = *self;
        self.program.nodes.push(Node {
            routine,
            statement,
            checks: Vec::new(),
            accesses: Vec::new(),
            action: Action::Jump,
            next,
        });
        next
    }

    fn emit_towards(&mut self, action: Action, next: NodeId) {
        let checks = std::mem::take(&mut self.checks);
        let accesses = std::mem::take(&mut self.accesses);
        self.program.nodes[self.current.index()] =
            Node { routine: self.routine, statement: self.statement, checks, accesses, action, next };
        self.current = next;
    }

    fn emit(&mut self, action: Action) {
        let next = self.label();
        self.emit_towards(action, next);
    }

    /// Goes on at `then`, which something else must lead to.
    fn jump(&mut self, target: NodeId, then: NodeId) {
        self.emit_towards(Action::Jump, target);
        self.current = then;
    }

    /// Lowers two alternatives, and joins them again.
    fn either(
        &mut self,
        action: impl FnOnce(NodeId) -> Action,
        mut side: impl FnMut(&mut Self, bool) -> Lowered,
    ) -> Lowered {
        let [otherwise, end] = [self.label(), self.label()];
        self.emit(action(otherwise));
        let before = self.phase;
        side(self, true)?;
        self.jump(end, otherwise);
        let first = std::mem::replace(&mut self.phase, before);
        side(self, false)?;
        self.jump(end, end);
        self.phase = self.phase.max(first);
        Ok(())
    }

    fn pause(&mut self) {
        if !self.is_atomic {
            self.emit(Action::Pause);
            self.phase = Phase::Clean;
        }
    }

    /// Before something that other threads can see.
    fn enter(&mut self, phase: Phase) {
        if self.phase == Phase::Synchronised || self.phase == Phase::Plain && phase == Phase::Synchronised {
            self.pause();
        }
        self.phase = self.phase.max(phase);
    }

    /// Puts the present value in a temporary.
    fn keep(&mut self, value: Expr) -> Expr {
        if let Expr::Number(_) = value {
            return value;
        }
        let temporary = self.local(None, Type::Int(self.program.range(&value)));
        self.emit(Action::Set(temporary, value));
        Expr::Local(temporary)
    }

    /// The same, if other threads could change it.
    fn steady(&mut self, value: Expr) -> Expr {
        if value.loads(|_| true) { self.keep(value) } else { value }
    }

    fn guard(&mut self) -> Option<Expr> {
        self.guards.iter().for_each(|guard| guard.visit(&mut |_| self.work += 1));
        self.guards.iter().cloned().reduce(|outer, inner| Expr::binary(Binary::And, outer, inner))
    }

    /// Without a range, the value must not be 0. A check that cannot fail is left out.
    fn check(&mut self, value: &Expr, range: Option<Range>, kind: FaultKind, span: Span, message: String) {
        let possible = self.program.range(value);
        if range.map_or(!possible.includes(Range::of(0)), |range| range.includes(possible)) {
            return;
        }
        let fault = FaultId::new(self.program.faults.len());
        self.program.faults.push(Fault { kind, span, message });
        let guard = self.guard();
        value.visit(&mut |_| self.work += 1);
        self.checks.push(Check { guard, value: value.clone(), range, fault });
    }

    /// The value as a variable of the type takes it.
    fn converted(&mut self, value: Expr, ty: Type, name: &str, span: Span) -> Expr {
        match ty {
            Type::Bool if !ty.range().includes(self.program.range(&value)) => {
                Expr::binary(Binary::Unequal, value, Expr::Number(0))
            }
            _ => {
                let message = format!("{{}} does not fit {name}, which holds {}", ty.range());
                self.check(&value, Some(ty.range()), FaultKind::Overflow, span, message);
                value
            }
        }
    }
}
