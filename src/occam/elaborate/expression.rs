//! Expressions. A call of a long function emits its body before `here`.

use std::rc::Rc;

use super::data::{Data, Type};
use super::{Binding, Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::syntax::tree::{Kind, Name, Shape, Term};

/// An expression with more parts than this is kept in a cell, not repeated.
pub const SMALL: usize = 32;

fn opaque(name: &str, scalar: Scalar, operands: impl Into<Rc<[Expr]>>) -> Data {
    Data::scalar(scalar, Expr::Opaque { name: name.into(), scalar, operands: operands.into() })
}

pub fn unknown(scalar: Option<Scalar>) -> Data {
    Data::opaque(Type::Scalar(scalar.unwrap_or(Scalar::Int)), false)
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
        let value = self.typed(term, &Type::INT)?.at(0);
        Ok(self.simplified(value))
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
        let size = self.integer(term)?;
        match size.constant().map(usize::try_from) {
            Some(Ok(size)) => Ok(size),
            Some(Err(_)) => refuse(term.span, format!("the size of {what} is negative")),
            None => {
                self.wish_constant(&size, term.span)?;
                unsupported(term.span, &format!("{what} whose size is not constant"))
            }
        }
    }

    /// `hint` gives literals their type.
    pub(super) fn data(&mut self, term: &'t Term, hint: Option<&Type>) -> Done<Data> {
        self.spend(1, term.span)?;
        let hinted = if let Some(Type::Scalar(scalar)) = hint { Some(*scalar) } else { None };
        let number = hinted.filter(|scalar| ![Scalar::Bool, Scalar::Real].contains(scalar));
        Ok(match &*term.shape {
            Shape::Name(name) if name == "UNKNOWN" && self.built_in.contains(&term.span.file) => {
                unknown(hinted)
            }
            Shape::Unknown => match hint {
                Some(of @ Type::Dynamic(_)) if of.is_plain() => Data::opaque(of.clone(), false),
                Some(Type::Array(None, element)) if element.is_plain() => {
                    Data::view(element, Expr::arbitrary(Scalar::Int), false)
                }
                _ => unknown(hinted),
            },
            Shape::Name(name) if name == "GUESS" && self.built_in.contains(&term.span.file) => {
                let is_free = self.context.site.is_some_and(|site| site.1);
                Data::scalar(hinted.unwrap_or(Scalar::Int), if is_free { Expr::Guess } else { Expr::Unknown })
            }

            Shape::Name(name) => match self.look_up(name, term.span)? {
                Binding::Data(data) if data.is_opaque => {
                    self.spend(data.of.width(), term.span)?;
                    let fresh = Data::opaque(data.of.clone(), data.is_writable);
                    self.registers.mention(name, &data, Expr::number(0), &fresh);
                    Data { row: fresh.row, offset: fresh.offset, ..data }
                }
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
                Data { alias: kind.alias(), ..self.typed(value, &wanted)? }
            }
            Shape::Call { name, arguments } => match &self.results(name, arguments, term.span)?[..] {
                [only] => only.clone(),
                _ => return refuse(term.span, "this function has several results"),
            },
            Shape::Valof(lines) => match &self.value_process(lines, &[hint], term.span)?[..] {
                [only] => only.clone(),
                _ => return refuse(term.span, "this VALOF has several results"),
            },
            Shape::BytesInKind(kind @ Kind::Named(name)) => match self.context.scope.find(&name.text) {
                Some(Binding::Data(data)) => bytes_in(data),
                _ => bytes_in(&Data::new(self.resolve(kind)?, [])),
            },
            Shape::BytesInKind(kind) => bytes_in(&Data::new(self.resolve(kind)?, [])),
            Shape::BytesIn(value) => bytes_in(&self.data(value, None)?),
            Shape::SizeOf(kind) => match self.resolve(kind)? {
                Type::Array(Some(size), _) => Data::scalar(Scalar::Int, Expr::number(size)),
                _ => return refuse(term.span, "this type has no SIZE"),
            },
            Shape::List(_) => return refuse(term.span, "expected one expression, not a list"),
            Shape::Table(elements) if elements.is_empty() => {
                Data::new(Type::array(0, element_of(hint).unwrap_or(&Type::INT).clone()), [])
            }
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
            Shape::Monadic { operator, operand } => match self.overloaded(operator, &[operand], term.span)? {
                Some(result) => result,
                None => Data { alias: self.alias_of(term)?, ..self.monadic(operator, operand, hint)? },
            },
            Shape::Dyadic { operator, left, right } => {
                match self.overloaded(operator, &[left, right], term.span)? {
                    Some(result) => result,
                    None => Data {
                        alias: self.alias_of(term)?,
                        ..self.dyadic(operator, left, right, hint, term.span)?
                    },
                }
            }
            Shape::Conversion { kind, operand, is_truncated } => {
                let to = self.primitive(kind, term.span)?;
                // The name tells the sizes of reals apart.
                let name = if let Kind::Named(name) = kind { &name.text } else { "" };
                Data { alias: kind.alias(), ..self.convert(operand, to, name, *is_truncated)? }
            }
            Shape::Extreme { kind, is_positive } => {
                let scalar = self.primitive(kind, term.span)?;
                let range = scalar.range();
                Data::scalar(scalar, Expr::Constant(if *is_positive { range.high } else { range.low }))
            }
            Shape::Allocation(kind) => self.allocation(kind, term.span)?,
        })
    }

    fn convert(&mut self, operand: &'t Term, to: Scalar, name: &str, is_truncated: bool) -> Done<Data> {
        let (from, value) = self.scalar(operand, None)?;
        let range = to.range();
        Ok(if to == Scalar::Real || from == Scalar::Real {
            opaque(&format!("{name} {is_truncated}"), to, [value])
        } else if range.hull(from.range()) == range {
            Data::scalar(to, value)
        } else {
            Data::scalar(to, value.narrowed(to))
        })
    }

    /// The results of a call. With the name of a type it is a conversion.
    pub(super) fn results(&mut self, name: &'t Name, arguments: &'t [Term], span: Span) -> Done<Vec<Data>> {
        match (name.text.as_str(), arguments) {
            _ if self.context.scope.find(&name.text).is_some() => {}
            // The model does not know how a record is padded, nor how much memory a routine needs.
            ("OFFSETOF" | "WSSIZEOF" | "VSSIZEOF", _) => return Ok(vec![unknown(None)]),
            ("ADDROF" | "HWADDROF", [variable]) => return Ok(vec![self.address_of(variable)?]),
            _ => {}
        }
        let (Binding::Type(Type::Scalar(to)), [operand]) = (self.look_up(&name.text, name.span)?, arguments)
        else {
            return self.function(name, arguments, span);
        };
        Ok(vec![Data {
            alias: Some(name.text.as_str().into()),
            ..self.convert(operand, to, &name.text, false)?
        }])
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
        // One decorated literal gives its type to the rest.
        let decorated = terms.iter().find_map(|term| match &*term.shape {
            Shape::Decorated { kind, .. } => Some(kind),
            _ => None,
        });
        let decorated = decorated.map(|kind| self.resolve(kind)).transpose()?;
        let mut elements: Vec<Data> = Vec::new();
        for term in terms {
            let first = elements.first().map(|first| &first.of);
            let element = self.data(term, first.or(element_of(hint)).or(decorated.as_ref()))?;
            elements.push(element);
        }
        self.array(elements, span)
    }

    fn array(&mut self, elements: Vec<Data>, span: Span) -> Done<Data> {
        let model = elements.iter().find(|data| data.of.is_bulky()).or(elements.first());
        let element = model.map_or(Type::INT, |model| model.of.clone());
        if elements.iter().any(|data| data.is_opaque && data.count.is_some()) {
            return unsupported(span, "a table of arrays whose sizes are not constant");
        }
        self.spend(element.width().saturating_mul(elements.len()), span)?;
        let of = Type::array(elements.len(), element.clone());
        let mut row = Vec::new();
        for data in &elements {
            row.extend(conform(data.clone(), &element, span)?.all());
        }
        let alias = elements.first().and_then(|first| first.alias.clone());
        Ok(Data { is_writable: elements.iter().all(|data| data.is_writable), alias, ..Data::new(of, row) })
    }

    fn subscript(&mut self, array: &'t Term, index: &'t Term) -> Done<Data> {
        let have_escaped = self.registers.have_escaped;
        let whole = self.data(array, None)?;
        // The mention of the element takes the place of that of the whole array.
        let placed = array.name().filter(|_| whole.address.is_some() && whole.of.element().is_some());
        if placed.is_some() {
            self.registers.have_escaped = have_escaped;
        }
        let mut whole = self.followed(whole, array.span)?;
        let named = whole.alias.as_ref().and_then(|alias| self.array_aliases.get(alias));
        if let Some((_, inner)) = named.filter(|named| named.0 == whole.of.depth()) {
            whole.alias = inner.clone();
        }
        match (&whole.of, whole.size()) {
            (Type::Array(_, element) | Type::Dynamic(element) | Type::Bulk(_, element), Some(size))
                if whole.is_hollow() || whole.is_opaque =>
            {
                let position = self.integer(index)?;
                self.must_be_data(element, array.span)?;
                self.program.has_unknown_elements |=
                    matches!(whole.of, Type::Dynamic(_) | Type::Bulk(..)) && placed.is_none();
                let fault = fault_in(&whole, size, position.clone(), Expr::number(1));
                let part = Data::opaque((**element).clone(), whole.is_writable);
                if let Some(name) = placed {
                    self.registers.mention(name, &whole, position, &part);
                }
                self.spend(part.of.width(), index.span)?;
                Ok(Data { alias: whole.alias.clone(), fault, ..part })
            }
            (Type::End { bundle, direction, .. }, _) => self.field_of_end(&whole, bundle, *direction, index),
            (Type::Array(_, element), Some(size)) => {
                let position = self.integer(index)?;
                let position = match (position.constant(), size.constant()) {
                    // A compiler cannot see what constants a routine is given, so there it is a run-time error.
                    (Some(at), Some(size))
                        if !(0..size).contains(&at) && self.context.is_inlined && element.is_data() =>
                    {
                        return Ok(Data {
                            alias: whole.alias.clone(),
                            fault: Expr::TRUE,
                            ..Data::opaque((**element).clone(), whole.is_writable)
                        });
                    }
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
                Ok(Data {
                    alias: fields[at].2.clone(),
                    ..whole.part(fields[at].1.clone(), Expr::number(skipped))
                })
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
        if let (true, Some(element), Some(size)) = (whole.is_hollow(), whole.of.element(), whole.size()) {
            self.must_be_data(element, array.span)?;
            let from = from.map_or(Ok(Expr::number(0)), |from| self.integer(from))?;
            let rest = size.clone().with(Operator::Subtract, from.clone());
            let count = count.map_or(Ok(rest), |count| self.integer(count))?;
            let fault = fault_in(&whole, size, from, count.clone());
            let part = match count.constant().and_then(|count| usize::try_from(count).ok()) {
                Some(count) => Data::opaque(Type::array(count, element.clone()), whole.is_writable),
                None => Data::view(element, count, whole.is_writable),
            };
            return Ok(Data { alias: whole.alias.clone(), fault, ..part });
        }
        let (Type::Array(Some(bound), element), Some(size)) = (&whole.of, whole.size()) else {
            return refuse(array.span, format!("expected an array, found {}", whole.of));
        };
        let from = from.map_or(Ok(Expr::number(0)), |from| self.integer(from))?;
        let rest = size.clone().with(Operator::Subtract, from.clone());
        let count = count.map_or(Ok(rest.clone()), |count| self.integer(count))?;
        let bound = *bound as i64 - from.constant().unwrap_or(0);
        let length = count.constant().unwrap_or(bound);
        if from.constant().is_some_and(|from| from < 0) || !(0..=bound).contains(&length) {
            // As for a subscript, a compiler cannot see that in a routine.
            if self.context.is_inlined && element.is_plain() {
                let of = Type::Array(Some(length.max(0) as usize), element.clone());
                self.spend(of.stored().width(), span)?;
                self.run_time_error(span)?;
                return Ok(Data { alias: whole.alias.clone(), ..Data::opaque(of, whole.is_writable) });
            }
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
            ("CLONE", ..) => return Ok(Data { is_writable: false, ..self.data(operand, hint)? }),
            ("DEFINED", ..) => return self.data(operand, None).map(|_| unknown(Some(Scalar::Bool))),
            ("SIZE", Shape::Name(name), _)
                if matches!(self.context.scope.find(name), Some(Binding::Type(_))) =>
            {
                if let Binding::Type(Type::Array(Some(size), _)) = self.look_up(name, operand.span)? {
                    return Ok(Data::scalar(Scalar::Int, Expr::number(size)));
                }
                return refuse(operand.span, "only an array has a SIZE");
            }
            ("SIZE", ..) => {
                let mut array = self.data(operand, None)?;
                // All rows have one size, so a compiler need not look at the subscript.
                if let Type::Dynamic(_) = array.of {
                    array.fault = Expr::FALSE;
                }
                let size = array.size().map(|size| Data::scalar(Scalar::Int, size));
                return size.map_or_else(|| refuse(operand.span, "only an array has a SIZE"), Ok);
            }
            ("-", Shape::Integer { value, is_hex: false }, None | Some(&Type::INT)) => {
                return literal(-i128::from(*value), false, Scalar::Int, operand.span);
            }
            _ => {}
        }
        if !["-", "MINUS", "~", "BITNOT"].contains(&operator) {
            return refuse(operand.span, format!("no `{operator}` is defined for this operand"));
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
            self.branch_round(before, condition.clone(), entry, self.here, span)?;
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
        if let ("=", Shape::List(lefts), Shape::List(rights)) = (operator, &*left.shape, &*right.shape)
            && lefts.len() == rights.len()
        {
            let mut all = Expr::TRUE;
            for (left, right) in lefts.iter().zip(rights) {
                all = all.choose(self.dyadic("=", left, right, None, span)?.at(0), Expr::FALSE);
            }
            return truth(all);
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
            ">>" => Operator::ShiftRight,
            _ => return refuse(span, format!("no `{operator}` is defined for these operands")),
        };
        Ok(Data::scalar(scalar, Expr::dyadic(operation, scalar, a, b)))
    }
}

fn element_of(hint: Option<&Type>) -> Option<&Type> {
    hint?.element()
}

/// When these elements are not all in an array without cells.
fn fault_in(whole: &Data, size: Expr, from: Expr, count: Expr) -> Expr {
    if [&size, &from, &count].iter().any(|part| !part.fits(&mut { SMALL })) {
        return whole.fault.clone();
    }
    let is_beyond = size.with(Operator::Subtract, count).less(from.clone());
    whole.fault.clone().choose(Expr::TRUE, from.less(Expr::number(0)).choose(Expr::TRUE, is_beyond))
}

fn bytes_in(data: &Data) -> Data {
    let bytes = data.of.bytes().filter(|_| data.count.is_none());
    bytes.map_or_else(|| unknown(None), |bytes| Data::scalar(Scalar::Int, Expr::number(bytes)))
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
    match (wanted, data.of.element(), data.size()) {
        _ if matches!(data.of, Type::Bulk(..)) && data.count.is_none() && wanted.accepts(&data.of) => {}
        (Type::Array(Some(size), of) | Type::Bulk(size, of), Some(element), Some(found))
            if data.is_hollow() && wanted.is_data() =>
        {
            let is_like = of.accepts(element) || matches!(element, Type::Dynamic(_));
            let may_fit = found.constant().is_none_or(|found| found == *size as i64);
            if is_like && may_fit && !wanted.dimensions().0.contains(&None) {
                let whole = Data::opaque(wanted.clone(), data.is_writable);
                return Ok(Data { alias: data.alias, fault: data.fault, ..whole });
            }
        }
        (Type::Dynamic(_), Some(_), Some(size))
            if !matches!(data.of, Type::Dynamic(_)) && data.of.is_data() =>
        {
            return Ok(Data::new(wanted.clone(), [size]));
        }
        // An allocation does not tell the sizes inside it.
        (Type::Dynamic(of), Some(element @ Type::Dynamic(_)), _)
            if of.element().is_some() && **of != *element =>
        {
            return Ok(Data { of: wanted.clone(), ..data });
        }
        _ => {}
    }
    if let (Type::Array(Some(size), _) | Type::Bulk(size, _), Type::Array(_, element), Some(count)) =
        (wanted, &data.of, &data.count)
    {
        let differs = count.clone().with(Operator::Equal, Expr::number(*size)).negated();
        data = data.part(Type::Array(Some(*size), element.clone()), Expr::number(0).unless(differs));
    }
    if !wanted.accepts(&data.of) {
        return mismatch(span, wanted, &data.of);
    }
    // A big table loses its contents where it is stored.
    let is_lost = wanted.is_bulky() && data.count.is_none() && data.of.stored() != data.of;
    Ok(if is_lost { Data { alias: data.alias, ..Data::opaque(data.of, false) } } else { data })
}
