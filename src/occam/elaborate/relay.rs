//! A barrier of many members, without a manager that deals with them all.
//!
//! The branches of the PAR form a line. A signal goes up it as each arrives, and then comes back down. The last branch
//! stands for the whole PAR at the barrier outside. A branch that has ended passes the signals on, and says whether anyone
//! so far has really arrived. When nobody has, they all end.

use std::rc::Rc;

use super::{Done, Elaborator};
use crate::diagnostic::Span;
use crate::occam::ir::{Action, ChannelId, Message, NodeId, Offer, Purpose};

/// The tags of a signal.
const SOMEONE: usize = 0;
const NOBODY: usize = 1;

/// A branch's place in a line. Signals go up on a channel, and down on its twin.
#[derive(Clone, Copy)]
pub struct Relay {
    pub barrier: ChannelId,
    pub below: Option<ChannelId>,
    pub above: Option<ChannelId>,
}

impl Elaborator<'_, '_, '_> {
    pub(super) fn line_of(&mut self, barrier: ChannelId, count: usize) -> Vec<Relay> {
        let name = self.program[barrier].name.clone();
        let mut links = vec![None];
        for _ in 1..count {
            links.push(Some(self.channel(name.clone(), Purpose::Synchronisation, Rc::default(), true)));
        }
        links.push(None);
        links.windows(2).map(|ends| Relay { barrier, below: ends[0], above: ends[1] }).collect()
    }

    fn tell(&mut self, channel: Option<ChannelId>, tag: usize, span: Span) -> Done {
        let Some(channel) = channel else { return Ok(()) };
        self.offer(span, |next| Offer::Send {
            channel: channel.expr(),
            message: Message { tag, ..Message::signal(next) },
        })
    }

    /// Goes on at one node for each tag.
    fn hear(&mut self, channel: ChannelId, nexts: [NodeId; 2], span: Span) -> Done {
        let cases = nexts.into_iter().enumerate().map(|(tag, next)| Message { tag, ..Message::signal(next) });
        let guard = self.guard(Offer::Receive { channel: channel.expr(), cases: cases.collect() }, span);
        self.is_fresh = false;
        self.fill(self.here, Action::Alt(vec![guard]), span)
    }

    /// The relay is at this position among those of the enclosing PARs.
    pub(super) fn arrive(&mut self, position: usize, span: Span) -> Done {
        if let Some(below) = self.relays[position].below {
            let next = self.blank();
            self.hear(below, [next; 2], span)?;
            self.here = next;
        }
        self.pass_on_arrival(position, span)
    }

    fn pass_on_arrival(&mut self, position: usize, span: Span) -> Done {
        let Relay { barrier, below, above } = self.relays[position];
        match above {
            Some(above) => {
                self.tell(Some(above), SOMEONE, span)?;
                let next = self.blank();
                self.hear(above.twin(), [next; 2], span)?;
                self.here = next;
            }
            None => self.synchronise_within(barrier, position, span)?,
        }
        self.tell(below.map(ChannelId::twin), SOMEONE, span)
    }

    /// What a branch does once its process has ended.
    pub(super) fn keep_relaying(&mut self, position: usize, span: Span) -> Done {
        let Relay { below, above, .. } = self.relays[position];
        let head = self.here;
        let first = self.program.nodes.len();
        let [someone, nobody, again, over] = [(); 4].map(|()| self.blank());
        match below {
            Some(below) => self.hear(below, [someone, nobody], span)?,
            None => self.jump(head, nobody),
        }
        self.here = someone;
        self.pass_on_arrival(position, span)?;
        self.jump(self.here, head);
        self.here = nobody;
        self.tell(above, NOBODY, span)?;
        match above {
            Some(above) => self.hear(above.twin(), [again, over], span)?,
            None => self.jump(self.here, over),
        }
        self.here = again;
        self.tell(below.map(ChannelId::twin), SOMEONE, span)?;
        self.jump(self.here, head);
        self.here = over;
        self.tell(below.map(ChannelId::twin), NOBODY, span)?;
        self.program.services.extend(
            (first..self.program.nodes.len())
                .filter(|&node| node != self.here.index())
                .map(NodeId::new)
                .chain([head]),
        );
        Ok(())
    }
}
