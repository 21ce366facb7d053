//! Outputs, and the parts of inputs.
//!
//! A message is one event. Where the reader may keep the writer waiting, by an extended input or by stopping at a
//! tag whose items are still to come, the writer also waits for a release on the channel's twin.

use std::rc::Rc;

use super::data::{Data, Part, Protocol, Type};
use super::expression::{at_most, conform};
use super::{Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Scalar};
use crate::occam::ir::{Action, ChannelId, Guard, Message, NodeId, Offer, Slot};
use crate::occam::syntax::tree::{Direction, Item, Name, Shape, Term};

/// Which of a channel's messages need a release.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Never,
    WithItems,
    Always,
}

/// A channel about to be used.
pub struct End {
    pub channel: Expr,
    pub protocol: Rc<Protocol>,
    hold: Hold,
}

impl End {
    /// The channel on which a message with this tag is released, if it must be.
    pub fn release(&self, tag: usize) -> Option<Expr> {
        let has_items = !self.protocol.variants[tag].is_empty();
        (self.hold == Hold::Always || self.hold == Hold::WithItems && has_items).then(|| twin(&self.channel))
    }

    pub fn tag<'i>(&self, items: &'i [Item], span: Span) -> Done<(usize, &'i [Item])> {
        if self.protocol.tags.is_empty() {
            Ok((0, items))
        } else {
            Ok((self.tag_named(&items[0].value, span)?, &items[1..]))
        }
    }

    pub fn tag_named(&self, term: &Term, span: Span) -> Done<usize> {
        let tags = &self.protocol.tags;
        let found = tags.iter().position(|tag| Some(tag.as_str()) == term.name());
        found.map_or_else(|| refuse(span, format!("expected one of the tags {}", tags.join(", "))), Ok)
    }
}

pub fn twin(channel: &Expr) -> Expr {
    channel.map_options(&mut |option| {
        option.constant().map_or(Expr::FALSE, |id| ChannelId(id as u32).twin().expr())
    })
}

pub fn signal(channel: Expr, direction: Direction, fields: Vec<(Slot, Expr)>, next: NodeId) -> Offer {
    let message = Message { fields, ..Message::signal(next) };
    match direction {
        Direction::Out => Offer::Send { channel, message },
        Direction::In => Offer::Receive { channel, cases: vec![message] },
    }
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn guard(&self, offer: Offer, span: Span) -> Guard {
        Guard { condition: Expr::TRUE, offer, span: self.shown(span), rank: Vec::new() }
    }

    pub(super) fn offer(&mut self, span: Span, offer: impl FnOnce(NodeId) -> Offer) -> Done {
        let guard = self.guard(Offer::Skip(self.here), span);
        self.emit(span, |next| Action::Alt(vec![Guard { offer: offer(next), ..guard }]))
    }

    pub(super) fn handshake(&mut self, channel: Expr, direction: Direction, span: Span) -> Done {
        self.offer(span, |next| signal(channel, direction, Vec::new(), next))
    }

    /// `needed` is asked what this use demands of the protocol.
    pub(super) fn end(
        &mut self,
        data: Data,
        direction: Direction,
        span: Span,
        needed: impl FnOnce(&Protocol) -> Hold,
    ) -> Done<End> {
        let Type::Channel(protocol) = data.of.clone() else {
            return refuse(span, format!("expected a channel, found {}", data.of));
        };
        if protocol.variants.is_empty() {
            return refuse(span, "this channel's protocol has no messages");
        }
        let mut data = data.directed(Some(direction), span)?;
        self.spend(data.row.len(), span)?;
        let all = ChannelId::all_of(&data.at(0));
        let known = all.iter().filter_map(|channel| self.hints.holds.get(channel).copied());
        let mut hold = known.fold(needed(&protocol), Hold::max);
        match all.iter().filter(|&&channel| self.program.is_environment(channel)).count() {
            1.. if protocol.carries_handles() => {
                return unsupported(span, "a channel end that passes to or from the environment");
            }
            _ if protocol.is_any && hold != Hold::Never => {
                return unsupported(span, "an extended input on a CHAN OF ANY");
            }
            _ if hold == Hold::Never => {}
            count if count == all.len() => hold = Hold::Never,
            0 => {
                self.hints.holds.extend(all.iter().map(|&channel| (channel, hold)));
                data = self.pinned(data, &Name { text: "a subscript".to_owned(), span })?;
            }
            _ => {
                return unsupported(
                    span,
                    "an extended or partial input on a mix of inner and outer channels",
                );
            }
        }
        if protocol.is_any {
            // One item may change the subscript before the next.
            data = self.pinned(data, &Name { text: "a subscript".to_owned(), span })?;
        }
        Ok(End { channel: data.at(0), protocol, hold })
    }

    pub(super) fn output(&mut self, channel: &'t Term, items: &'t [Item], span: Span) -> Done {
        let data = self.data(channel, None)?;
        let end = self.end(data, Direction::Out, channel.span, |_| Hold::Never)?;
        if end.protocol.is_any {
            return self.untyped_items(&end, items, Direction::Out, span);
        }
        let (tag, items) = end.tag(items, span)?;
        let fields = self.fields(items, &end.protocol.variants[tag], Direction::Out, span)?;
        let mut emptied = Vec::new();
        for (item, part) in items.iter().zip(&end.protocol.variants[tag]) {
            if let (Type::Dynamic(_), Shape::Name(_) | Shape::Subscript { .. }) =
                (&part.of, &*item.value.shape)
            {
                let value = self.data(&item.value, None)?;
                emptied.extend(self.moved(&value, &part.of, span)?.map(|size| (size, Expr::Unknown)));
            }
        }
        let release = end.release(tag);
        self.offer(span, |next| Offer::Send {
            channel: end.channel,
            message: Message { tag, fields, next },
        })?;
        if !emptied.is_empty() {
            self.assign(emptied, span)?;
        }
        release.map_or(Ok(()), |release| self.handshake(release, Direction::In, span))
    }

    pub(super) fn fields(
        &mut self,
        items: &'t [Item],
        parts: &[Part],
        direction: Direction,
        span: Span,
    ) -> Done<Vec<(Slot, Expr)>> {
        if items.len() != parts.len() {
            return refuse(span, format!("the protocol has {} items here, not {}", parts.len(), items.len()));
        }
        let mut fields = Vec::new();
        for (position, (item, part)) in items.iter().zip(parts).enumerate() {
            let before = self.here;
            let row = self.item(item, part, direction)?;
            if direction == Direction::In && position > 0 && self.here != before {
                return unsupported(item.value.span, "a long FUNCTION in a later item of an input");
            }
            fields.extend(
                row.into_iter().enumerate().map(|(index, expr)| (Slot { item: position, index }, expr)),
            );
        }
        Ok(fields)
    }

    fn item(&mut self, item: &'t Item, part: &Part, direction: Direction) -> Done<Vec<Expr>> {
        if let Type::End { bundle, .. } = part.of.dimensions().1 {
            return self.set_moving(&bundle.key, item.value.span);
        }
        let mut side = |term: &'t Term, of: &Type| {
            let data = match direction {
                Direction::Out => self.typed(term, of)?,
                Direction::In => conform(self.target(term)?, of, term.span)?,
            };
            if direction == Direction::In && !data.is_writable {
                return refuse(term.span, "a MOBILE array can be input only to a MOBILE variable");
            }
            self.spend(data.of.width(), term.span).map(|()| data)
        };
        let span = item.value.span;
        match (&item.count, part.count) {
            (None, None) if part.of.dimensions().0.contains(&None) || !part.of.is_data() => {
                unsupported(span, "a channel, a barrier or an open array in a message")
            }
            (None, None) => Ok(side(&item.value, &part.of)?.all().collect()),
            (Some(count), Some(scalar)) if scalar != Scalar::Real => {
                let count = side(count, &Type::Scalar(scalar))?.at(0);
                let array = side(&item.value, &part.of)?;
                let Some(size) = array.size() else { return refuse(span, "expected an array") };
                // The second field is there to fail if the count is too large.
                let check = Expr::FALSE.unless(at_most(count.clone(), size).less(Expr::number(0)));
                Ok([count.clone(), check].into_iter().chain(array.first(&count)).collect())
            }
            (None, Some(_)) => refuse(span, "expected a counted array, `count::array`"),
            (Some(count), _) => refuse(count.span, "the protocol has no counted array here"),
        }
    }
}
