//! `CHAN OF ANY`. Its two ends need not group items alike, so each item is a message of its own.

use super::communication::{End, signal};
use super::data::Type;
use super::{Done, Elaborator, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::Expr;
use crate::occam::ir::Slot;
use crate::occam::syntax::tree::{Direction, Item};

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn untyped_items(
        &mut self,
        end: &End,
        items: &'t [Item],
        direction: Direction,
        span: Span,
    ) -> Done {
        items.iter().try_for_each(|item| {
            let fields = self.untyped_fields(item, direction)?;
            self.offer(span, |next| signal(end.channel.clone(), direction, fields, next))
        })
    }

    /// Each scalar type has its own slot, and a slot that is not sent is unknown. So a value gets through only to
    /// a variable of its own type.
    pub(super) fn untyped_fields(&mut self, item: &'t Item, direction: Direction) -> Done<Vec<(Slot, Expr)>> {
        self.assume("each item on a CHAN OF ANY is taken to be input as one item of the same size");
        let data = match direction {
            Direction::Out => self.data(&item.value, None)?,
            Direction::In => self.target(&item.value)?,
        };
        if item.count.is_some() || !data.of.is_plain() || matches!(data.of, Type::Dynamic(_)) {
            return unsupported(item.value.span, "a counted array or a mobile on a CHAN OF ANY");
        }
        self.spend(data.of.width(), item.value.span)?;
        Ok(match (&data.of, direction) {
            (Type::Scalar(scalar), _) => vec![(Slot { item: 0, index: *scalar as usize }, data.at(0))],
            (_, Direction::Out) => Vec::new(),
            (_, Direction::In) => {
                let targets = data.count.as_ref().map_or_else(|| data.all().collect(), |it| data.first(it));
                targets.into_iter().enumerate().map(|(index, it)| (Slot { item: 1, index }, it)).collect()
            }
        })
    }
}
