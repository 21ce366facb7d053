//! Channel bundles whose ends move, by assignment or in messages.
//!
//! Each allocation in the inlined program has channels of its own, so one in a loop is copied. An end is then data:
//! the number of its allocation, which selects among those channels.

use std::rc::Rc;

use super::data::{Bundle, Data, Handle, Key, Type};
use super::{Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator};
use crate::occam::syntax::tree::Term;

/// The allocations of one CHAN TYPE.
pub struct Pool {
    bundle: Rc<Bundle>,
    /// The rows of their ends, one after another.
    row: Rc<[Expr]>,
    /// How many this attempt has met.
    allocated: usize,
}

impl<'t> Elaborator<'t, '_, '_> {
    /// Gives up this attempt. In the next, the ends of this type are handles.
    pub(super) fn set_moving<T>(&mut self, key: &Key, span: Span) -> Done<T> {
        self.hints.moving.entry(key.clone()).or_insert(1);
        unsupported(span, "an end that moves")
    }

    /// Declares the channels for as many allocations as the last attempt met.
    pub(super) fn declare_pool(&mut self, bundle: &Rc<Bundle>, span: Span) -> Done {
        let Some(&count) = self.hints.moving.get(&bundle.key) else { return Ok(()) };
        if let Some(pool) = self.pools.get(&bundle.key) {
            return match pool.bundle == *bundle {
                true => Ok(()),
                false => unsupported(span, "a CHAN TYPE of varying shape whose ends move"),
            };
        }
        let mut row = Vec::new();
        for number in 1..=count {
            let name = &bundle.key.name;
            let name = if count == 1 { name.to_string() } else { format!("{name}#{number}") };
            // Any process may come to hold an end, so the check on a PAR's branches does not apply.
            let end = self.declare_end(&name, bundle, true);
            self.spend(end.len(), span)?;
            row.extend(end);
        }
        self.pools.insert(bundle.key.clone(), Pool { bundle: bundle.clone(), row: row.into(), allocated: 0 });
        Ok(())
    }

    /// The end that a handle stands for now. Anything else is left as it is.
    pub(super) fn followed(&self, data: Data, span: Span) -> Done<Data> {
        let Type::Handle(Handle { ref key, direction, is_shared }) = data.of else { return Ok(data) };
        // Which processes another waits for would depend on where the ends are.
        if self.shows_parts {
            return unsupported(span, "for stuck parts, an end that moves");
        }
        let Some(Pool { bundle, row, .. }) = self.pools.get(key) else {
            return refuse(span, "this CHAN TYPE is never defined");
        };
        let of = Type::End { bundle: bundle.clone(), direction, is_shared };
        let number = if row.len() == of.width() { Expr::number(0) } else { data.at(0) };
        let offset = number.with(Operator::Multiply, Expr::number(of.width()));
        Ok(Data { offset, ..Data::new(of, row.clone()) })
    }

    /// `first, second := MOBILE T`.
    pub(super) fn pair_handles(&mut self, first: &'t Term, second: &'t Term, span: Span) -> Done {
        if !self.context.is_once() {
            let construct = "an allocation in a loop, of a channel bundle whose ends move,";
            return self.once_each(self.context.repetition, span, construct, |this| {
                this.pair_handles(first, second, span)
            });
        }
        let ends = [self.target(first)?, self.target(second)?];
        let key = match (&ends[0].of, &ends[1].of) {
            (Type::Handle(a), Type::Handle(b)) if a.key == b.key && a.direction != b.direction => {
                a.key.clone()
            }
            _ => return refuse(span, "expected the two ends of one CHAN TYPE"),
        };

        let Some(pool) = self.pools.get_mut(&key) else {
            return refuse(span, "this CHAN TYPE is never defined");
        };
        let number = Expr::number(pool.allocated);
        pool.allocated += 1;
        self.hints.moving.entry(key).and_modify(|count| *count = pool.allocated.max(*count));
        self.assign(ends.iter().map(|end| (end.at(0), number.clone())).collect(), span)
    }
}
