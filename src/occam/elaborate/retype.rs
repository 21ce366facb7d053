//! RETYPES and RESHAPES. Unless the scalars stay the same, their values are forgotten.

use std::rc::Rc;

use super::data::{Data, Type};
use super::{Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::{ChannelId, Purpose};
use crate::occam::syntax::tree::{Formal, Kind, Mode, Term};

const USED_ELSEWHERE: &str = "RETYPES of a channel that is also used under another name";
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
    /// The new type, with its outer size if any size is not constant. The sizes inside it are then forgotten.
    fn reshaped(&mut self, kind: &'t Kind) -> Done<(Type, Option<Expr>)> {
        let Kind::Array { size, element } = kind else { return Ok((self.resolve(kind)?, None)) };
        let outer = size.as_ref().map(|size| self.integer(size)).transpose()?;
        let mut is_constant = outer.as_ref().is_none_or(|size| size.constant().is_some());
        let mut inner = &**element;
        while let Kind::Array { size, element } = inner {
            let size = size.as_ref().map(|size| self.integer(size)).transpose()?;
            is_constant &= size.is_some_and(|size| size.constant().is_some());
            inner = element;
        }
        if is_constant {
            return Ok((self.resolve(kind)?, None));
        }
        let count = outer.unwrap_or_else(|| Expr::arbitrary(Scalar::Int));
        Ok((Type::array(0, self.inside_mobile(element)?), Some(count)))
    }

    /// A retyped channel is modelled as a new one, which is right only if nothing uses the old.
    pub(super) fn check_retyped(&self) -> Done {
        if self.replaced.is_empty() {
            return Ok(());
        }
        let guards = self.program.nodes.iter().flat_map(|node| node.action.guards());
        let mut used = guards.filter_map(|guard| guard.offer.channel()).flat_map(ChannelId::all_of);
        used.find_map(|it| self.replaced.get(&it)).map_or(Ok(()), |span| unsupported(*span, USED_ELSEWHERE))
    }

    pub(super) fn retyped(&mut self, formal: &'t Formal, value: &'t Term, span: Span) -> Done<Data> {
        let Some(kind) = &formal.kind else { return refuse(span, "RETYPES and RESHAPES need a type") };
        let (mut of, mut count) = self.reshaped(kind)?;
        let data = Data { alias: kind.alias(), mobile: None, ..self.data(value, None)? };
        self.registers.alias(&data);
        let is_whole = data.count.is_none() && !data.is_hollow();
        let inner = of.dimensions().1.clone();
        let is_alike = is_whole && inner == *data.of.dimensions().1;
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
        if let (Type::Channel(_), Type::Channel(_), Some(id)) = (&of, &data.of, data.at(0).constant()) {
            let old = ChannelId(id as u32);
            if self.program.is_environment(old) || self.replaced.insert(old, span).is_some() {
                return unsupported(span, USED_ELSEWHERE);
            }
            let new = self.declare(&formal.name, &of, kind, Purpose::Declared)?;
            self.move_placement(old, &new);
            return Ok(new);
        }
        if !of.is_plain() || !data.of.is_plain() {
            return unsupported(span, "RETYPES of a channel");
        }
        let is_variable = formal.mode == Mode::Reference;
        if is_variable && !data.is_writable {
            return refuse(value.span, format!("`{}` needs a variable", formal.name.text));
        }
        if is_variable && !data.is_hollow() {
            // Nothing may use the source while it is retyped, so it can be forgotten at once.
            self.assign(data.present().into_iter().map(|cell| (cell, Expr::Unknown)).collect(), span)?;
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
