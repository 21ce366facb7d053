//! Expressions as values.

use std::sync::Arc;

use super::{Definition, Lowering, Progress};
use crate::cspm::builtin::Builtin;
use crate::cspm::compiled::code::{self, Code, Compound, Operation, Source};
use crate::cspm::compiled::word::{Header, Kind};
use crate::cspm::eval::value;
use crate::cspm::program::*;

impl Lowering<'_, '_> {
    pub(super) fn value(&mut self, expr: ExprId) -> Code {
        match self.program[expr].kind {
            ExprKind::Literal(ref value) => return Code::Constant(self.literal(value)),
            ExprKind::Name(symbol) => match self.evaluator.definitions[symbol.index()] {
                Definition::Variable => return Code::Slot(self.variables[&symbol]),
                Definition::Tag(_) => return Code::Constant(self.tag(symbol)),
                Definition::Global(_) | Definition::Local(..) => {}
            },
            _ => {}
        }
        if self.evaluator.live(expr).is_empty() {
            return Code::Closed(expr);
        }
        let was_inner = std::mem::replace(&mut self.is_inner, true);
        self.may_loop &= was_inner;
        let operation = self.nested(1, |this| this.operation(expr)).flatten().unwrap_or(Operation::Interpret);
        self.is_inner = was_inner;
        self.may_loop |= may_loop(&operation);
        let code = self.compound(expr, operation);
        if self.may_loop && !was_inner {
            self.compound(expr, Operation::Attempt(code, 0.into()))
        } else {
            code
        }
    }

    fn compound(&mut self, expr: ExprId, operation: Operation) -> Code {
        Code::Compound(Box::new(Compound { operation, question: self.question(expr) }))
    }

    fn values(&mut self, exprs: &[ExprId]) -> Box<[Code]> {
        exprs.iter().map(|&expr| self.value(expr)).collect()
    }

    /// `None` leaves it to the interpreter.
    fn operation(&mut self, expr: ExprId) -> Option<Operation> {
        if let Some(call) = self.evaluator.direct_call(expr) {
            let (entry, inputs) = self.call(&call);
            let is_process = call.arguments.is_empty()
                && matches!(self.program[expr].kind, ExprKind::Name(_))
                || self.evaluator.names_process(value::Code::Clauses(call.definition));
            return Some(if is_process {
                Operation::Suspend(Header::new(Kind::Call, entry.0, inputs.len()), inputs)
            } else {
                Operation::Call(entry, inputs)
            });
        }
        Some(match &self.program[expr].kind {
            &ExprKind::Name(symbol) if self.evaluator.is_uncurried(symbol) => {
                self.suspension(Kind::Function, Source::Definition(symbol))
            }
            &ExprKind::Name(symbol) => self.local(symbol)?,
            ExprKind::Lambda(..) => self.suspension(Kind::Lambda, Source::Expr(expr)),
            ExprKind::Apply(function, arguments) => match self.program[*function].kind {
                ExprKind::Builtin(builtin) => self.builtin(builtin, arguments)?,
                _ => Operation::Apply(self.value(*function), self.values(arguments)),
            },
            ExprKind::Let(declarations, body) => {
                Operation::Let(self.enter(expr, declarations), self.value(*body))
            }
            &ExprKind::If(condition, yes, no) => {
                Operation::If(self.value(condition), self.value(yes), self.value(no))
            }
            &ExprKind::Unary(operator, operand) => Operation::Unary(operator, self.value(operand)),
            &ExprKind::Binary(operator, left, right) => binary(operator, self.value(left), self.value(right)),
            ExprKind::Dot(pieces) => Operation::Dot(self.value(pieces[0]), self.values(&pieces[1..])),
            ExprKind::Tuple(members) => Operation::Tuple(self.values(members)),
            ExprKind::Collection(collection, items, statements) => {
                self.nested(statements.len(), |this| this.collection(*collection, items, statements))??
            }
            ExprKind::Map(entries) => {
                let items: Vec<ExprId> = entries.iter().flat_map(|&(key, value)| [key, value]).collect();
                Operation::Map(self.values(&items))
            }
            ExprKind::Literal(_) | ExprKind::Builtin(_) | ExprKind::Productions(..) => {
                return None;
            }
            ExprKind::Prefix { .. }
            | ExprKind::Guard(..)
            | ExprKind::Compose(..)
            | ExprKind::Hide(..)
            | ExprKind::Project(..)
            | ExprKind::Rename(..)
            | ExprKind::Replicated(..) => self.suspension(Kind::Call, Source::Expr(expr)),
        })
    }

    fn suspension(&mut self, kind: Kind, source: Source) -> Operation {
        let captured = self.inputs(source, &[]);
        Operation::Suspend(Header::new(kind, self.program.entry(source).0, captured.len()), captured)
    }

    fn collection(
        &mut self,
        collection: Collection,
        items: &Items,
        statements: &[Statement],
    ) -> Option<Operation> {
        let statements = self.statements(statements);
        let items = match *items {
            Items::Listed(ref members) => match members[..] {
                [only] if statements.is_empty() => {
                    let only = self.value(only);
                    let is_set = collection == Collection::Set;
                    return Some(if is_set {
                        Operation::Singleton(only)
                    } else {
                        Operation::SequenceOfOne(only)
                    });
                }
                _ => code::Items::Listed(self.values(members)),
            },
            Items::Range(_, None) if collection == Collection::Seq => return Some(Operation::Endless),
            Items::Range(from, to) => code::Items::Range(self.value(from), self.value(to?)),
        };
        Some(Operation::Collection(collection, items, statements))
    }

    fn builtin(&mut self, builtin: Builtin, arguments: &[ExprId]) -> Option<Operation> {
        use Builtin::*;
        if let &[left, right] = arguments
            && let ExprKind::Collection(Collection::Set, items, statements) = &self.program[right].kind
            && statements.is_empty()
            && !self.evaluator.live(right).is_empty()
        {
            match (builtin, items) {
                (Union | Diff, Items::Listed(members)) if members.len() == 1 => {
                    return Some(Operation::WithMember(builtin, self.value(left), self.value(members[0])));
                }
                (Member, &Items::Range(from, Some(to))) => {
                    return Some(Operation::Within(self.value(left), self.value(from), self.value(to)));
                }
                _ => {}
            }
        }
        Some(match (builtin, arguments) {
            (
                UnionAll | InterAll | Card | Empty | ToSet | ToSeq | Length | Null | Head | Tail | Concat
                | MapFromList | MapToList,
                &[only],
            ) => Operation::Builtin1(builtin, self.value(only)),
            (
                Union | Inter | Diff | Member | Elem | MapLookup | MapMember | MapDelete | MapUpdateMultiple,
                &[left, right],
            ) => Operation::Builtin2(builtin, self.value(left), self.value(right)),
            (MapUpdate, &[map, key, value]) => {
                Operation::MapUpdate(self.value(map), self.value(key), self.value(value))
            }
            _ => return None,
        })
    }

    /// A name that a `let` binds to a value.
    fn local(&mut self, symbol: SymbolId) -> Option<Operation> {
        let Definition::Local(Declaration::Binding { pattern, value }, owner) =
            self.evaluator.definitions[symbol.index()]
        else {
            return None;
        };
        if !self.definitions.contains_key(value) {
            let slot = self.new_slot();
            self.definitions.insert(*value, (slot, Progress::Unused));
        }
        let (slot, progress) = self.definitions[value].clone();
        let code = match progress {
            Progress::Busy => return None,
            Progress::Done(code) => code,
            Progress::Unused => {
                self.definitions.insert(*value, (slot, Progress::Busy));
                let code = Arc::new(self.value(*value));
                self.definitions.insert(*value, (slot, Progress::Done(code.clone())));
                code
            }
        };
        let is_cheap = matches!(self.program[*value].kind, ExprKind::Binary(..) | ExprKind::Name(_));
        let whole = if is_cheap || self.lets.contains(&owner) {
            Operation::Lazy(slot, code)
        } else {
            Operation::Shared(slot, code)
        };
        if let PatternKind::Variable(_) = pattern.kind {
            return Some(whole);
        }
        let whole = self.compound(*value, whole);
        let pattern = self.pattern(pattern);
        Some(Operation::Select(whole, pattern, self.variables[&symbol]))
    }
}

/// Whether its cost is not bounded by the size of its operands. A definition may hide anything.
fn may_loop(operation: &Operation) -> bool {
    match operation {
        Operation::Collection(_, code::Items::Listed(_), statements) => !statements.is_empty(),
        Operation::Collection(..)
        | Operation::Call(..)
        | Operation::Apply(..)
        | Operation::Lazy(..)
        | Operation::Shared(..)
        | Operation::Select(..)
        | Operation::Endless => true,
        _ => false,
    }
}

fn binary(operator: Binary, left: Code, right: Code) -> Operation {
    match operator {
        Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide | Binary::Modulo => {
            Operation::Arithmetic(operator, left, right)
        }
        Binary::Concat => Operation::Append(left, right),
        Binary::And => Operation::And(left, right),
        Binary::Or => Operation::Or(left, right),
        Binary::Equal
        | Binary::NotEqual
        | Binary::Less
        | Binary::LessOrEqual
        | Binary::Greater
        | Binary::GreaterOrEqual => Operation::Compare(operator, left, right),
    }
}
