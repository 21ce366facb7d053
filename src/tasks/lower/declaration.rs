//! What stands outside any routine, and the declarations inside one.

use super::{Frame, Lowered, Lowering, Meaning, Mode, operation, refuse};
use crate::diagnostic::Diagnostic;
use crate::tasks::ir::{
    Action, Claim, Expr, NodeId, PRIORITY_LIMIT, Range, Routine, RoutineId, Sort, Type, Variable, VariableId,
};
use crate::tasks::syntax::is_word_part;
use crate::tasks::syntax::tree::{self, Constant, Declarator, Name, Piece, Unit};

/// The most elements of all variables together, and the most tasks and handlers.
const CELL_LIMIT: i64 = 4096;
const THREAD_LIMIT: i64 = 256;
/// The model lists those that are live in each of its clauses.
const LOCAL_LIMIT: usize = 100;
/// The model has an event for each set of them.
const CONDITION_LIMIT: usize = 10;

const INT: Range = Range { low: i32::MIN as i64, high: i32::MAX as i64 };
const BOUNDS: Range = Range { low: INT.low, high: u32::MAX as i64 };

impl<'u> Lowering<'u> {
    pub(super) fn unit(&mut self, unit: &'u Unit) -> Lowered {
        for Constant { ty, name, value } in &unit.constants {
            let range = ty.as_ref().map_or(Ok(BOUNDS), |ty| self.ty(ty).map(Type::range))?;
            let value = self.constant(value, range)?;
            self.program.constants.push((name.text.clone(), value));
            self.declare(name, Meaning::Constant(value))?;
        }
        for (sort, declarator) in &unit.globals {
            let variable = self.global(sort, declarator)?;
            self.declare(&declarator.name, Meaning::Variable(variable))?;
        }
        for function in &unit.functions {
            self.declare(&function.name, Meaning::Function(function))?;
        }
        for routine in &unit.routines {
            self.declare_routine(routine)?;
        }
        if unit.routines.iter().all(|routine| routine.is_handler) {
            return Err(Diagnostic::new("the program has no task").help("write one as `task main { ... }`"));
        }
        for (routine, id) in unit.routines.iter().zip((0..).map(RoutineId)) {
            self.routine(routine, id)?;
        }
        unit.claims.iter().try_for_each(|claim| self.claim(claim))
    }

    fn declare(&mut self, name: &'u Name, meaning: Meaning<'u>) -> Lowered {
        if operation::NAMES.contains(&name.text.as_str()) && matches!(meaning, Meaning::Function(_)) {
            return refuse(name.span, format!("`{}` is built in", name.text));
        }
        match self.globals.insert(&name.text, meaning) {
            Some(_) => refuse(name.span, format!("`{}` is declared twice", name.text)),
            None => Ok(()),
        }
    }

    pub(super) fn constant(&mut self, expr: &'u tree::Expr, range: Range) -> Lowered<i64> {
        let outer = std::mem::replace(&mut self.mode, Mode::Constant);
        let checks = self.checks.len();
        let value = self.expression(expr)?;
        self.mode = outer;
        self.checks.truncate(checks);
        match value {
            Expr::Number(value) if range.includes(Range::of(value)) => Ok(value),
            Expr::Number(value) => refuse(expr.span, format!("this is {value}, and must be within {range}")),
            _ => refuse(expr.span, "this divides by zero"),
        }
    }

    pub(super) fn constant_range(&mut self, [low, high]: &'u [tree::Expr; 2]) -> Lowered<Range> {
        let low = self.constant(low, BOUNDS)?;
        Ok(Range { low, high: self.constant(high, Range { low, ..BOUNDS })? })
    }

    pub(super) fn ty(&mut self, ty: &'u tree::Type) -> Lowered<Type> {
        Ok(match ty {
            tree::Type::Bool => Type::Bool,
            tree::Type::Int(None) => Type::Int(INT),
            tree::Type::Int(Some(bounds)) => Type::Int(self.constant_range(bounds)?),
        })
    }

    /// 1 if it is no array.
    fn length(&mut self, Declarator { name, length, initial, .. }: &'u Declarator) -> Lowered<i64> {
        let length = length
            .as_ref()
            .map_or(Ok(1), |length| self.constant(length, Range { low: 1, high: CELL_LIMIT }))?;
        if initial.len() as i64 > length {
            return refuse(name.span, format!("`{}` has more values than elements", name.text));
        }
        Ok(length)
    }

    fn add_variable(
        &mut self,
        declarator: &Declarator,
        sort: Sort,
        ty: Type,
        initial: Vec<i64>,
    ) -> Lowered<VariableId> {
        let variables = &mut self.program.variables;
        variables.push(Variable {
            name: declarator.name.text.clone(),
            sort,
            ty,
            is_array: declarator.length.is_some(),
            initial,
        });
        if variables.iter().map(|variable| variable.initial.len() as i64).sum::<i64>() > CELL_LIMIT {
            return refuse(
                declarator.name.span,
                format!("the variables have more than {CELL_LIMIT} elements in all"),
            );
        }
        Ok(VariableId::new(variables.len() - 1))
    }

    fn global(&mut self, sort: &'u tree::Sort, declarator: &'u Declarator) -> Lowered<VariableId> {
        let (sort, ty) = match sort {
            tree::Sort::Data { ty, is_volatile } => {
                (if *is_volatile { Sort::Volatile } else { Sort::Plain }, self.ty(ty)?)
            }
            tree::Sort::Semaphore { most } => (
                Sort::Semaphore,
                Type::Int(Range { low: 0, high: self.constant(most, Range { low: 1, ..INT })? }),
            ),
            &tree::Sort::Mutex { inherits } => {
                (Sort::Mutex { inherits }, Type::Int(Range { low: 0, high: THREAD_LIMIT }))
            }
            tree::Sort::Condition => (Sort::Condition, Type::Bool),
            tree::Sort::Channel(ty) => (
                Sort::Channel { has_data: ty.is_some() },
                ty.as_ref().map_or(Ok(Type::Bool), |ty| self.ty(ty))?,
            ),
        };
        let length = self.length(declarator)?;
        let mut initial = Vec::new();
        for value in &declarator.initial {
            if !matches!(sort, Sort::Plain | Sort::Volatile | Sort::Semaphore) {
                return refuse(value.span, "only a variable or a semaphore can be given a value");
            }
            initial.push(self.constant(value, ty.range())?);
        }
        let rest = initial.first().copied().filter(|_| !declarator.is_listed);
        initial.resize(length as usize, rest.unwrap_or(ty.default()));
        self.add_variable(declarator, sort, ty, initial)
    }

    pub(super) fn declare_local(&mut self, ty: Type, declarator: &'u Declarator) -> Lowered {
        let Declarator { name, initial, is_listed, .. } = declarator;
        let length = self.length(declarator)?;
        if self.frames.iter().map(|frame| frame.scope.len()).sum::<usize>() >= LOCAL_LIMIT {
            return refuse(name.span, format!("more than {LOCAL_LIMIT} local variables are in use here"));
        }
        let threads = self.program.routines[self.routine.index()].threads();
        let meaning = match declarator.length {
            Some(_) => {
                let initial = vec![ty.default(); (threads * length) as usize];
                Meaning::Variable(self.add_variable(declarator, Sort::Private(length), ty, initial)?)
            }
            None => Meaning::Local(self.local(Some(&name.text), ty)),
        };
        let mut rest = Expr::Number(ty.default());
        for index in 0..length {
            let mut value = rest.clone();
            if let Some(expr) = initial.get(index as usize) {
                value = self.expression(expr)?;
                value = self.converted(value, ty, &name.text, expr.span);
                if !is_listed && length > 1 {
                    value = self.keep(value);
                    rest = value.clone();
                }
            }
            self.emit(match meaning {
                Meaning::Variable(variable) => {
                    Action::Store(self.element(variable, Some(Expr::Number(index))), value)
                }
                Meaning::Local(local) => Action::Set(local, value),
                _ => unreachable!("it has just been declared"),
            });
        }
        self.frame().scope.push((&name.text, meaning));
        Ok(())
    }

    fn declare_routine(&mut self, routine: &'u tree::Routine) -> Lowered {
        let mut given = |expr: &'u Option<tree::Expr>, low, high| {
            expr.as_ref().map(|expr| self.constant(expr, Range { low, high })).transpose()
        };
        let count = given(&routine.count, 1, THREAD_LIMIT)?;
        let priority = given(&routine.priority, 0, PRIORITY_LIMIT)?.unwrap_or(0);
        let gap = given(&routine.gap, 0, INT.high)?.unwrap_or(0);
        let instances =
            count.map(|count| (count, self.local(Some("id"), Type::Int(Range { low: 0, high: count - 1 }))));
        let tree::Routine { name, is_handler, .. } = routine;
        self.declare(name, Meaning::Routine(RoutineId::new(self.program.routines.len())))?;
        let routines = &mut self.program.routines;
        routines.push(Routine {
            name: name.text.clone(),
            span: routine.head,
            is_handler: *is_handler,
            instances,
            priority,
            gap,
            entry: NodeId(0),
            has_atomic: false,
        });
        if routines.iter().map(Routine::threads).sum::<i64>() > THREAD_LIMIT {
            return refuse(name.span, format!("there are more than {THREAD_LIMIT} tasks and handlers"));
        }
        Ok(())
    }

    fn routine(&mut self, routine: &'u tree::Routine, id: RoutineId) -> Lowered {
        self.routine = id;
        self.statement = routine.name.span;
        self.current = self.label();
        self.program.routines[id.index()].entry = self.current;
        let exit = self.label();
        let scope = Vec::from_iter(
            self.program.routines[id.index()].instances.map(|instances| ("id", Meaning::Local(instances.1))),
        );
        self.frames.push(Frame { name: &routine.name.text, scope, result: None, exit, loops: Vec::new() });
        self.block(&routine.body.statements)?;
        self.frames.pop();
        self.jump(exit, exit);
        self.statement = routine.body.end;
        self.emit_towards(Action::Finish, exit);
        Ok(())
    }

    fn claim(&mut self, claim: &'u tree::Claim) -> Lowered {
        self.mode = Mode::Observed;
        self.statement = claim.span;
        let has_handler = self.program.routines.iter().any(|routine| routine.is_handler);
        let mut lowered = Claim {
            span: claim.span,
            head: claim.head.clone(),
            texts: Vec::new(),
            slots: Vec::new(),
            conditions: Vec::new(),
        };
        for piece in &claim.pieces {
            match piece {
                Piece::Text(text)
                    if has_handler
                        && text
                            .split(|letter| !is_word_part(letter))
                            .any(|word| matches!(word, "deadlock" | "stuck")) =>
                {
                    let error = Diagnostic::at(claim.span, "with interrupts, no one state shows a deadlock");
                    return Err(
                        error.help("write `CTL: \"AG EF [name]\"` to say that a task can always go on")
                    );
                }
                Piece::Text(text) => lowered.texts.push(text.clone()),
                Piece::Condition(expr) => {
                    let value = self.expression(expr)?;
                    let checks = std::mem::take(&mut self.checks);
                    let known = lowered
                        .conditions
                        .iter()
                        .position(|known| known.2 == value && known.1.is_empty() && checks.is_empty());
                    lowered.slots.push(known.unwrap_or(lowered.conditions.len()));
                    lowered.conditions.extend(known.is_none().then_some((expr.span, checks, value)));
                    if lowered.conditions.len() > CONDITION_LIMIT {
                        return refuse(
                            expr.span,
                            format!("a formula has at most {CONDITION_LIMIT} different conditions"),
                        );
                    }
                }
            }
        }
        self.program.claims.push(lowered);
        Ok(())
    }
}
