//! Channels that are placed at an address. Where one leads is told by who uses it and where it is placed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::data::{Data, Protocol, Type};
use super::{Done, Elaborator, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Scalar};
use crate::occam::ir::{Action, ChannelId, Guard, Message, NodeId, Offer, Port, Purpose, ThreadId};
use crate::occam::syntax::tree::Term;

/// A transputer's links and its event pin. The Transterpreter has its devices there too.
const LINKS: RangeInclusive<i64> = 0..=8;

const OUTER: &str = "the far end of a placed channel is taken to be always willing";
const DRIVEN: &str =
    "a placed channel whose two ends are in the program is taken to serve at least one of them at any time";

#[derive(Clone)]
pub struct Placement {
    span: Span,
    protocol: Rc<Protocol>,
    /// The PROCESSORs that place it and lie inside its scope, by their threads.
    processors: BTreeSet<ThreadId>,
    address: Option<i64>,
}

/// The threads that input from a channel, and those that output.
#[derive(Default)]
struct Users([BTreeSet<ThreadId>; 2]);

impl Users {
    fn has_both_ends(&self) -> bool {
        let [readers, writers] = &self.0;
        readers.iter().any(|reader| writers.iter().any(|writer| reader != writer))
    }
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn place_channels(&mut self, data: &Data, address: &'t Term, span: Span) -> Done {
        let Type::Channel(protocol) = data.of.dimensions().1 else { return Ok(()) };
        let address = self.scalar(address, None)?.1.constant();
        self.spend(data.of.width(), span)?;
        for (offset, channel) in (0..).zip(data.all()) {
            let Some(channel) = channel.constant().filter(|_| data.count.is_none()) else {
                return unsupported(span, "PLACE of a channel with a variable subscript");
            };
            let channel = ChannelId(channel as u32);
            let address = address.map(|first| first.saturating_add(offset));
            let placement = self.placements.entry(channel).or_insert_with(|| Placement {
                span,
                protocol: protocol.clone(),
                processors: BTreeSet::new(),
                address,
            });
            placement.address = address.filter(|_| placement.address == address);
            if channel.index() < self.context.channels_outside_processor {
                placement.processors.insert(self.context.thread);
            }
        }
        Ok(())
    }

    /// RETYPES makes a new channel in the same place.
    pub(super) fn move_placement(&mut self, old: ChannelId, new: &Data) {
        if let (Some(placement), Type::Channel(protocol)) = (self.placements.remove(&old), &new.of) {
            for channel in ChannelId::all_of(&new.at(0)) {
                self.placements
                    .insert(channel, Placement { protocol: protocol.clone(), ..placement.clone() });
            }
        }
    }

    /// Of each placed channel, all that may use it, and those that name it for certain.
    fn users_of_placed_channels(&self) -> BTreeMap<ChannelId, (Users, Users)> {
        let mut all = BTreeMap::<ChannelId, (Users, Users)>::new();
        for node in &self.program.nodes {
            for offer in node.action.guards().iter().map(|guard| &guard.offer) {
                let channels = offer.channel().map(ChannelId::all_of).unwrap_or_default();
                for channel in channels.iter().filter(|channel| self.placements.contains_key(channel)) {
                    let (possible, certain) = all.entry(*channel).or_default();
                    let end = usize::from(offer.is_send());
                    possible.0[end].insert(node.thread);
                    certain.0[end].extend((channels.len() == 1).then_some(node.thread));
                }
            }
        }
        all
    }

    pub(super) fn connect_placed_channels(&mut self) -> Done {
        if self.placements.is_empty() {
            return Ok(());
        }
        // A gap may hold the other end.
        if let Some(cause) =
            (0..self.program.nodes.len()).find_map(|node| self.program.gap(NodeId::new(node)))
        {
            return Err(cause.clone().into());
        }
        let mut driven = BTreeMap::new();
        let mut words = BTreeMap::<i64, ChannelId>::new();
        for (channel, (possible, certain)) in self.users_of_placed_channels() {
            let Placement { span, protocol, processors, address } = self.placements[&channel].clone();
            let is_link = address.is_some_and(|address| LINKS.contains(&address));
            if let Some(address) = address.filter(|_| !is_link && processors.is_empty())
                && let Some(other) = words.insert(address, channel)
                && self.placements[&other].span != span
            {
                return unsupported(span, "a channel that is placed at the address of another");
            }
            let joins_processors = processors.len() > 1 || processors.len() == 1 && certain.has_both_ends();
            if self.hints.outer.contains(&channel) {
                let name = self.program[channel].name.clone();
                self.program.ports.push(Port { name, dimensions: Vec::new(), channels: vec![channel] });
                self.assume(OUTER);
            } else if self.program.is_environment(channel) || joins_processors {
                // It works as it would anyway.
            } else if is_link && processors.is_empty() || !possible.has_both_ends() {
                self.hints.outer.insert(channel);
            } else {
                driven.insert(channel, (protocol, span));
            }
        }
        self.drive(driven)
    }

    /// Such a channel may be an ordinary one, a buffer of any size, or a device that takes and gives. So its reader gets
    /// a channel of its own, and between them is a process that promises only to serve one or the other.
    fn drive(&mut self, channels: BTreeMap<ChannelId, (Rc<Protocol>, Span)>) -> Done {
        let mut exits = BTreeMap::new();
        for (&channel, (protocol, span)) in &channels {
            if self.shows_parts || protocol.carries_handles() || self.hints.holds.contains_key(&channel) {
                return unsupported(*span, "this use of a placed channel whose two ends are in the program");
            }
            let name = self.program[channel].name.clone();
            exits.insert(channel, self.channel(name, Purpose::Declared, protocol.tags.clone(), true));
        }
        for node in &mut self.program.nodes {
            let Action::Alt(guards) = &mut node.action else { continue };
            for guard in guards {
                let Offer::Receive { channel, .. } = &mut guard.offer else { continue };
                *channel = channel.map_options(&mut |option| {
                    let exit = option.constant().and_then(|id| exits.get(&ChannelId(id as u32)));
                    exit.map_or_else(|| option.clone(), |exit| exit.expr())
                });
            }
        }
        for (channel, (protocol, span)) in channels {
            self.assume(DRIVEN);
            let idle = self.server(format!("driver({})", self.program[channel].name), span)?;
            let messages =
                || (0..protocol.variants.len()).map(|tag| Message { tag, ..Message::signal(idle) });
            // No concrete run knows this, so none is reported that depends on the driver.
            let takes = Expr::arbitrary(Scalar::Bool);
            let take = Offer::Receive { channel: channel.expr(), cases: messages().collect() };
            let mut guards = vec![Guard { condition: takes.clone(), ..self.guard(take, span) }];
            for message in messages() {
                let give = Offer::Send { channel: exits[&channel].expr(), message };
                guards.push(Guard { condition: takes.clone().negated(), ..self.guard(give, span) });
            }
            self.serve(idle, guards, span)?;
        }
        Ok(())
    }
}
