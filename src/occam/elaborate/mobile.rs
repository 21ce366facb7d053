//! The allocation of MOBILE arrays.
//!
//! One that keeps a constant size is an ordinary array. Of any other array of data, only the size is modelled.

use std::rc::Rc;

use super::data::{Data, Type};
use super::{Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::Expr;
use crate::occam::ir::ChannelId;
use crate::occam::syntax::tree::{Kind, Name, Term};

impl<'t> Elaborator<'t, '_, '_> {
    /// The type of an array that is allocated as it is declared, if it can be an ordinary one.
    pub(super) fn fixed_type(&mut self, name: &Name, kind: &'t Kind) -> Done<Option<Type>> {
        let mut inner = kind;
        while let Kind::Array { size, element } = inner {
            let Some(size) = size else { return Ok(None) };
            if self.integer(size)?.constant().is_none() {
                return Ok(None);
            }
            inner = element;
        }
        let of = self.resolve(kind)?;
        let is_dynamic = self.hints.resized.contains(&name.span);
        Ok((!is_dynamic || !of.is_data()).then_some(of))
    }

    /// A MOBILE array of channels or ends is declared with the size that an earlier attempt saw it given.
    pub(super) fn allocated_type(&self, name: &Name, of: &Type) -> Type {
        match (of, self.hints.sizes.get(&name.span)) {
            (Type::Dynamic(element), Some(size)) => Type::Array(Some(*size), element.clone()),
            _ => of.clone(),
        }
    }

    pub(super) fn must_be_data(&self, element: &Type, span: Span) -> Done {
        match element.is_data() {
            true => Ok(()),
            false => unsupported(span, "a MOBILE array of channels or ends that has no one constant size"),
        }
    }

    /// The size to forget, if giving a value to something of this type moves a MOBILE array away.
    pub(super) fn moved(&mut self, value: &Data, to: &Type, span: Span) -> Done<Option<Expr>> {
        if !value.is_writable || !matches!(to, Type::Dynamic(_)) {
            return Ok(None);
        }
        if let Some(declaration) = value.mobile {
            self.hints.resized.insert(declaration);
            return unsupported(span, "a MOBILE array that moves");
        }
        Ok(matches!(value.of, Type::Dynamic(_)).then(|| value.at(0)))
    }

    /// The predefined `RESIZE.MOBILE.ARRAY.1D`, which takes an array of any type.
    pub(super) fn resize(&mut self, array: &'t Term, size: &'t Term, span: Span) -> Done {
        let target = self.target(array)?;
        if !matches!(target.of, Type::Dynamic(_)) {
            return refuse(array.span, "expected a MOBILE array");
        }
        let size = self.integer(size)?;
        self.assign(vec![(target.at(0), size)], span)
    }

    /// `MOBILE [n]T` as a value.
    pub(super) fn allocation(&mut self, kind: &'t Kind, span: Span) -> Done<Data> {
        let Kind::Array { size: Some(size), element } = kind else {
            return unsupported(span, "this MOBILE allocation");
        };
        let size = self.integer(size)?;
        let of = Type::Dynamic(Rc::new(self.inside_mobile(element)?));
        self.must_be_data(&of, span)?;
        Ok(Data::new(of, [size]))
    }

    /// The sizes inside an allocation are forgotten.
    pub(super) fn inside_mobile(&mut self, kind: &'t Kind) -> Done<Type> {
        match kind {
            Kind::Array { element, .. } => Ok(Type::Dynamic(Rc::new(self.inside_mobile(element)?))),
            _ => self.resolve(kind),
        }
    }

    /// Whether an assignment of an allocation is one of channels, ends or a barrier, which leaves nothing more to do.
    pub(super) fn connect(&mut self, targets: &'t [Term], kind: &'t Kind, span: Span) -> Done<bool> {
        let (target, size) = match (targets, kind) {
            ([first, second], Kind::Named(_)) => return self.pair(first, second, span).map(|()| true),
            ([target], Kind::Barrier) => return self.is_unused_barrier(target),
            ([target], Kind::Array { size: Some(size), .. }) => (target, size),
            _ => return Ok(false),
        };
        let data = self.data(target, None)?;
        let Some(declaration) = data.mobile.filter(|_| !data.of.is_data()) else { return Ok(false) };
        let size = self.size(size, "a MOBILE array of channels or ends")?;
        if let Type::Dynamic(_) = data.of {
            self.hints.sizes.entry(declaration).or_insert(size);
            return unsupported(span, "this allocation");
        }
        let first = data.row.first().map(ChannelId::all_of).unwrap_or_default();
        let is_new = first.into_iter().all(|channel| self.ends.arrays.insert(channel));
        if !is_new || self.hints.sizes.get(&declaration) != Some(&size) {
            return unsupported(span, "a MOBILE array of channels or ends that is allocated twice");
        }
        Ok(true)
    }
}
