//! RETYPES and RESHAPES. Unless the scalars stay the same, their values are forgotten.

use std::rc::Rc;

use super::data::{Data, Type};
use super::{Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::syntax::tree::{Formal, Mode, Term};

const REAL: Type = Type::Scalar(Scalar::Real);

/// How many elements fill the source, if that is known.
fn fitting(element: &Type, source: &Data) -> Option<Expr> {
    let (total, each) = match source.of.element() {
        Some(part)
            if part.dimensions().1 == element.dimensions().1 && part.dimensions().1.bytes().is_some() =>
        {
            (source.size()?.with(Operator::Multiply, Expr::number(part.width())), element.width())
        }
        Some(part) => {
            (source.size()?.with(Operator::Multiply, Expr::number(part.bytes()?)), element.bytes()?)
        }
        None => (Expr::number(source.of.bytes()?), element.bytes()?),
    };
    (each > 0).then(|| total.with(Operator::Divide, Expr::number(each)))
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn retyped(&mut self, formal: &'t Formal, value: &'t Term, span: Span) -> Done<Data> {
        let Some(kind) = &formal.kind else { return refuse(span, "RETYPES and RESHAPES need a type") };
        let mut of = self.resolve(kind)?;
        let data = Data { alias: kind.alias(), mobile: None, ..self.data(value, None)? };
        let is_whole = data.count.is_none() && !data.is_hollow();
        let inner = of.dimensions().1.clone();
        let is_alike = is_whole && inner == *data.of.dimensions().1;
        let mut count = None;
        if let Type::Array(None, element) = of.clone() {
            let alike = data.of.width().checked_div(element.width()).filter(|_| is_alike && inner != REAL);
            let found = alike.map(Expr::number).or_else(|| fitting(&element, &data));
            match found.as_ref().and_then(Expr::constant).and_then(|size| usize::try_from(size).ok()) {
                Some(size) => of = Type::Array(Some(size), element),
                None => {
                    count = Some(found.unwrap_or_else(|| Expr::arbitrary(Scalar::Int)));
                    of = Type::Array(Some(0), element);
                }
            }
        }
        self.spend(of.stored().width(), span)?;
        if of.dimensions().0.contains(&None) {
            return unsupported(span, "RETYPES to an array with an open inner size");
        }
        if is_alike && count.is_none() && of.width() == data.of.width() && inner != REAL {
            return Ok(Data { of, ..data });
        }
        if !of.is_data() || !data.of.is_data() {
            return unsupported(span, "RETYPES of a channel");
        }
        let is_variable = formal.mode == Mode::Reference;
        if is_variable && !data.is_writable {
            return refuse(value.span, format!("`{}` needs a variable", formal.name.text));
        }
        if is_variable && !data.is_hollow() {
            // Nothing may use the source while it is retyped, so it can be forgotten at once.
            self.assign(data.all().map(|cell| (cell, Expr::Unknown)).collect(), span)?;
        }
        if is_variable || count.is_some() || !is_whole || of.width() > 1 || data.of.is_bulky() {
            return Ok(Data { count, alias: data.alias, ..Data::opaque(of, is_variable) });
        }
        let operands: Rc<[Expr]> = data.all().collect();
        let mut scalars = Vec::new();
        of.scalars(&mut scalars);
        let name: Rc<str> = format!("the bits at {}", span.start).into();
        let bits = |scalar| Expr::Opaque { name: name.clone(), scalar, operands: operands.clone() };
        Ok(Data { alias: data.alias, ..Data::new(of, scalars.into_iter().map(bits).collect::<Vec<_>>()) })
    }
}
