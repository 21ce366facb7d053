//! Expressions. A call of a long function emits its body before `here`.

use std::rc::Rc;

use super::data::{Data, Type};
use super::{Binding, Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::Action;
use crate::occam::syntax::tree::{Kind, Shape, Term};

/// An expression with more parts than this is kept in a cell, not repeated.
pub const SMALL: usize = 32;

fn opaque(name: &str, scalar: Scalar, operands: impl Into<Rc<[Expr]>>) -> Data {
    Data::scalar(scalar, Expr::Opaque { name: name.into(), scalar, operands: operands.into() })
}

fn mismatch<T>(span: Span, wanted: &Type, found: &Type) -> Done<T> {
    refuse(span, format!("expected {wanted}, found {found}"))
}

impl<'t> Elaborator<'t, '_, '_> {
    /// A value of the wanted type, whose open sizes it may fill.
    pub(super) fn typed(&mut self, term: &'t Term, wanted: &Type) -> Done<Data> {
        let data = self.data(term, Some(wanted))?;
        conform(data, wanted, term.span)
    }

    pub(super) fn condition(&mut self, term: &'t Term) -> Done<Expr> {
        Ok(self.typed(term, &Type::BOOL)?.at(0))
    }

    pub(super) fn integer(&mut self, term: &'t Term) -> Done<Expr> {
        Ok(self.typed(term, &Type::INT)?.at(0))
    }

    pub(super) fn scalar(&mut self, term: &'t Term, hint: Option<&Type>) -> Done<(Scalar, Expr)> {
        let data = self.data(term, hint)?;
        match data.of {
            Type::Scalar(scalar) => Ok((scalar, data.at(0))),
            _ => refuse(term.span, format!("expected a single value, found {}", data.of)),
        }
    }

    /// A size or a count that must be known before the program runs.
    pub(super) fn size(&mut self, term: &'t Term, what: &str) -> Done<usize> {
        match self.integer(term)?.constant().map(usize::try_from) {
            Some(Ok(size)) => Ok(size),
            Some(Err(_)) => refuse(term.span, format!("the size of {what} is negative")),
            None => unsupported(term.span, &format!("{what} whose size is not constant")),
        }
    }

    /// `hint` gives literals their type.
    pub(super) fn data(&mut self, term: &'t Term, hint: Option<&Type>) -> Done<Data> {
        self.spend(1, term.span)?;
        let hinted = if let Some(Type::Scalar(scalar)) = hint { Some(*scalar) } else { None };
        let number = hinted.filter(|scalar| ![Scalar::Bool, Scalar::Real].contains(scalar));
        Ok(match &*term.shape {
            Shape::Name(name) if name == "GUESS" && Some(term.span.file) == self.library => {
                let is_free = self.context.site.is_some_and(|site| site.1);
                Data::scalar(hinted.unwrap_or(Scalar::Int), if is_free { Expr::Guess } else { Expr::Unknown })
            }
            Shape::Name(name) => match self.look_up(name, term.span)? {
                Binding::Data(data) => data,
                _ => return refuse(term.span, format!("`{name}` is not a value, a variable or a channel")),
            },
            Shape::Truth(truth) => Data::scalar(Scalar::Bool, Expr::Constant((*truth).into())),
            Shape::Integer { value, is_hex } => {
                literal((*value).into(), *is_hex, number.unwrap_or(Scalar::Int), term.span)?
            }
            Shape::Character(byte) => {
                literal((*byte).into(), false, number.unwrap_or(Scalar::Byte), term.span)?
            }
            Shape::Real(text) => opaque(text, Scalar::Real, []),
            Shape::Text(bytes) => Data::new(
                Type::array(bytes.len(), Type::Scalar(Scalar::Byte)),
                bytes.iter().map(|&byte| Expr::Constant(byte.into())).collect::<Vec<_>>(),
            ),
            Shape::Decorated { value, kind } => {
                let wanted = self.resolve(kind)?;
                self.typed(value, &wanted)?
            }
            Shape::Call { name, arguments } => match &self.function(name, arguments, term.span)?[..] {
                [only] => only.clone(),
                _ => return refuse(term.span, "this function has several results"),
            },
            Shape::Table(elements) => self.table(elements, hint, term.span)?,
            Shape::Constructor { replicator, element } => {
                let mut elements = Vec::new();
                self.unroll(replicator, "an array constructor", &mut |this, _| {
                    elements.push(this.data(element, element_of(hint))?);
                    Ok(())
                })?;
                self.array(elements, term.span)?
            }
            Shape::Slice { array, from, count } => {
                self.slice(array, from.as_ref(), count.as_ref(), term.span)?
            }
            Shape::Subscript { array, index } => self.subscript(array, index)?,
            Shape::Directed { channel, direction } => {
                self.data(channel, hint)?.directed(Some(*direction), term.span)?
            }
            Shape::Monadic { operator, operand } => self.monadic(operator, operand, hint)?,
            Shape::Dyadic { operator, left, right } => self.dyadic(operator, left, right, hint, term.span)?,
            Shape::Conversion { kind, operand, is_truncated } => {
                let to = self.primitive(kind, term.span)?;
                let (from, value) = self.scalar(operand, None)?;
                let range = to.range();
                if to == Scalar::Real || from == Scalar::Real {
                    // The name tells the sizes of reals apart.
                    let name = if let Kind::Named(name) = kind { &name.text } else { "" };
                    opaque(&format!("{name} {is_truncated}"), to, [value])
                } else if range.hull(from.range()) == range {
                    Data::scalar(to, value)
                } else {
                    Data::scalar(to, value.narrowed(to))
                }
            }
            Shape::Extreme { kind, is_positive } => {
                let scalar = self.primitive(kind, term.span)?;
                let range = scalar.range();
                Data::scalar(scalar, Expr::Constant(if *is_positive { range.high } else { range.low }))
            }
            Shape::Allocation(_) => return unsupported(term.span, "a MOBILE array that changes its size"),
        })
    }

    pub(super) fn primitive(&mut self, kind: &'t Kind, span: Span) -> Done<Scalar> {
        match self.resolve(kind)? {
            Type::Scalar(scalar) => Ok(scalar),
            other => refuse(span, format!("expected a primitive type, found {other}")),
        }
    }

    fn table(&mut self, terms: &'t [Term], hint: Option<&Type>, span: Span) -> Done<Data> {
        if let Some(record @ Type::Record(fields)) = hint {
            if fields.len() != terms.len() {
                return refuse(span, format!("this record has {} fields", fields.len()));
            }
            self.spend(record.width(), span)?;
            let mut row = Vec::new();
            for (term, field) in terms.iter().zip(fields.iter()) {
                row.extend(self.typed(term, &field.1)?.all());
            }
            return Ok(Data::new(record.clone(), row));
        }
        let mut elements: Vec<Data> = Vec::new();
        for term in terms {
            let element = self.data(term, elements.first().map(|first| &first.of).or(element_of(hint)))?;
            elements.push(element);
        }
        self.array(elements, span)
    }

    fn array(&mut self, elements: Vec<Data>, span: Span) -> Done<Data> {
        let element = elements.first().map_or(Type::INT, |first| first.of.clone());
        self.spend(element.width().saturating_mul(elements.len()), span)?;
        let of = Type::array(elements.len(), element.clone());
        let mut row = Vec::new();
        for data in &elements {
            row.extend(conform(data.clone(), &element, span)?.all());
        }
        Ok(Data { is_writable: elements.iter().all(|data| data.is_writable), ..Data::new(of, row) })
    }

    fn subscript(&mut self, array: &'t Term, index: &'t Term) -> Done<Data> {
        let whole = self.data(array, None)?;
        match (&whole.of, whole.size()) {
            (Type::Array(_, element), Some(size)) => {
                let position = self.integer(index)?;
                let position = match (position.constant(), size.constant()) {
                    (Some(at), Some(size)) if !(0..size).contains(&at) => {
                        return refuse(
                            index.span,
                            format!("the subscript {at} is outside an array of {size}"),
                        );
                    }
                    // The selection itself checks the bounds.
                    (_, Some(_)) if whole.offset == Expr::FALSE && whole.of.width() == whole.row.len() => {
                        position
                    }
                    _ => at_most(position, size.with(Operator::Subtract, Expr::number(1))),
                };
                self.spend(element.width(), index.span)?;
                Ok(whole.part(
                    (**element).clone(),
                    position.with(Operator::Multiply, Expr::number(element.width())),
                ))
            }
            (Type::Record(fields), _) => {
                let Some(at) = fields.iter().position(|field| Some(field.0.as_str()) == index.name()) else {
                    return refuse(index.span, "the record has no such field");
                };
                let skipped = fields[..at].iter().map(|field| field.1.width()).sum();
                Ok(whole.part(fields[at].1.clone(), Expr::number(skipped)))
            }
            _ => refuse(array.span, format!("expected an array or a record, found {}", whole.of)),
        }
    }

    fn slice(
        &mut self,
        array: &'t Term,
        from: Option<&'t Term>,
        count: Option<&'t Term>,
        span: Span,
    ) -> Done<Data> {
        let whole = self.data(array, None)?;
        let (Type::Array(Some(bound), element), Some(size)) = (&whole.of, whole.size()) else {
            return refuse(array.span, format!("expected an array, found {}", whole.of));
        };
        let from = from.map_or(Ok(Expr::number(0)), |from| self.integer(from))?;
        let rest = size.clone().with(Operator::Subtract, from.clone());
        let count = count.map_or(Ok(rest.clone()), |count| self.integer(count))?;
        let bound = *bound as i64 - from.constant().unwrap_or(0);
        let length = count.constant().unwrap_or(bound);
        if from.constant().is_some_and(|from| from < 0) || !(0..=bound).contains(&length) {
            return refuse(span, "this slice is outside its array");
        }
        self.spend(length as usize * element.width(), span)?;
        let (from, count) = match count {
            Expr::Constant(_) => (at_most(from, size.with(Operator::Subtract, count)), None),
            _ => (at_most(from, size), Some(at_most(count, rest))),
        };
        let skipped = from.with(Operator::Multiply, Expr::number(element.width()));
        Ok(Data { count, ..whole.part(Type::Array(Some(length as usize), element.clone()), skipped) })
    }

    fn monadic(&mut self, operator: &str, operand: &'t Term, hint: Option<&Type>) -> Done<Data> {
        match (operator, &*operand.shape, hint) {
            ("NOT", ..) => return Ok(Data::scalar(Scalar::Bool, self.condition(operand)?.negated())),
            ("SIZE", ..) => {
                let size = self.data(operand, None)?.size().map(|size| Data::scalar(Scalar::Int, size));
                return size.map_or_else(|| refuse(operand.span, "only an array has a SIZE"), Ok);
            }
            ("-", Shape::Integer { value, is_hex: false }, None | Some(&Type::INT)) => {
                return literal(-i128::from(*value), false, Scalar::Int, operand.span);
            }
            _ => {}
        }
        let (scalar, value) = self.scalar(operand, hint)?;
        let (operator, left) = match operator {
            _ if scalar == Scalar::Real => return Ok(opaque(operator, scalar, [value])),
            "-" => (Operator::Subtract, 0),
            "MINUS" => (Operator::Minus, 0),
            _ => (Operator::BitXor, scalar.wrap(-1)),
        };
        Ok(Data::scalar(scalar, Expr::dyadic(operator, scalar, Expr::Constant(left), value)))
    }

    /// Whatever code `work` emits runs only if the condition holds.
    pub(super) fn lazily<T>(
        &mut self,
        condition: &Expr,
        span: Span,
        work: impl FnOnce(&mut Self) -> Done<T>,
    ) -> Done<T> {
        if *condition == Expr::TRUE {
            return work(self);
        }
        let before = self.here;
        let entry = self.blank();
        self.here = entry;
        let result = work(self)?;
        if self.here == entry {
            self.program.nodes.truncate(entry.index());
            self.here = before;
        } else {
            let region = entry.index()..self.program.nodes.len();
            self.join(vec![self.here]);
            let arms = vec![(condition.clone(), entry)];
            self.fill(before, Action::Branch { arms, otherwise: self.here, region }, span)?;
        }
        Ok(result)
    }

    fn dyadic(
        &mut self,
        operator: &str,
        left: &'t Term,
        right: &'t Term,
        hint: Option<&Type>,
        span: Span,
    ) -> Done<Data> {
        let truth = |value| Ok(Data::scalar(Scalar::Bool, value));
        if let "AND" | "OR" = operator {
            let first = self.condition(left)?;
            let is_or = operator == "OR";
            let settled = Expr::Constant(is_or.into());
            if first == settled {
                return truth(settled);
            }
            let goes_on = if is_or { first.clone().negated() } else { first.clone() };
            let second = self.lazily(&goes_on, span, |this| this.condition(right))?;
            return truth(if is_or { first.choose(settled, second) } else { first.choose(second, settled) });
        }
        let (scalar, a, b) = if let "<<" | ">>" = operator {
            let (scalar, a) = self.scalar(left, hint)?;
            (scalar, a, self.integer(right)?)
        } else if left.is_untyped() && !right.is_untyped() {
            let (scalar, b) = self.scalar(right, hint)?;
            (scalar, self.typed(left, &Type::Scalar(scalar))?.at(0), b)
        } else {
            let is_test = ["=", "<>", "<", ">", "<=", ">=", "AFTER"].contains(&operator);
            let (scalar, a) = self.scalar(left, hint.filter(|_| !is_test))?;
            (scalar, a, self.typed(right, &Type::Scalar(scalar))?.at(0))
        };
        let operation = match operator {
            "=" => return truth(a.with(Operator::Equal, b)),
            "<>" => return truth(a.with(Operator::Equal, b).negated()),
            "<" => return truth(a.less(b)),
            ">" => return truth(b.less(a)),
            "<=" => return truth(b.less(a).negated()),
            ">=" => return truth(a.less(b).negated()),
            "AFTER" => return truth(Expr::number(0).less(Expr::dyadic(Operator::Minus, scalar, a, b))),
            _ if scalar == Scalar::Real => return Ok(opaque(operator, scalar, [a, b])),
            "+" => Operator::Add,
            "-" => Operator::Subtract,
            "*" => Operator::Multiply,
            "/" => Operator::Divide,
            "\\" | "REM" => Operator::Remainder,
            "PLUS" => Operator::Plus,
            "MINUS" => Operator::Minus,
            "TIMES" => Operator::Times,
            "/\\" | "BITAND" => Operator::BitAnd,
            "\\/" | "BITOR" => Operator::BitOr,
            "><" => Operator::BitXor,
            "<<" => Operator::ShiftLeft,
            _ => Operator::ShiftRight,
        };
        Ok(Data::scalar(scalar, Expr::dyadic(operation, scalar, a, b)))
    }
}

fn element_of(hint: Option<&Type>) -> Option<&Type> {
    if let Some(Type::Array(_, element)) = hint { Some(element) } else { None }
}

fn literal(value: i128, is_hex: bool, scalar: Scalar, span: Span) -> Done<Data> {
    let wrapped = scalar.wrap(value);
    if i128::from(wrapped) != value && !(is_hex && value < scalar.modulus()) {
        return refuse(span, format!("this number does not fit in {}", Type::Scalar(scalar)));
    }
    Ok(Data::scalar(scalar, Expr::Constant(wrapped)))
}

/// The value, or a run-time error if it is negative or above the limit.
pub fn at_most(value: Expr, limit: Expr) -> Expr {
    value.clone().unless(limit.less(value.clone())).unless(value.less(Expr::number(0)))
}

pub fn conform(mut data: Data, wanted: &Type, span: Span) -> Done<Data> {
    if let (Type::Array(Some(size), _), Type::Array(_, element), Some(count)) =
        (wanted, &data.of, &data.count)
    {
        let differs = count.clone().with(Operator::Equal, Expr::number(*size)).negated();
        data = data.part(Type::Array(Some(*size), element.clone()), Expr::number(0).unless(differs));
    }
    if wanted.accepts(&data.of) { Ok(data) } else { mismatch(span, wanted, &data.of) }
}
