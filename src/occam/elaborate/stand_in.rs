//! CSPm processes that stand in for PROCs without source. Each is tabulated and spliced into its caller.

use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::communication::{End, Hold};
use super::data::Type;
use super::{Done, Elaborator, refuse, unsupported};
use crate::budget::Budget;
use crate::cspm::program::Expected;
use crate::cspm::{self, Additions, Query};
use crate::diagnostic::{Diagnostic, Span};
use crate::event::Event;
use crate::lts::Lts;
use crate::occam::Failure;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::{Action, Guard, Message, NodeId, Offer, Role};
use crate::occam::syntax::tree::{Direction, Name, Term};
use crate::process::Halt;
use crate::session::Session;
use crate::session::Settings;
use crate::source::Sources;

/// The events given to a stand-in are this and a position.
const ARGUMENT: &str = "occam_channel_";

/// A graph, and the position among the channel arguments of each of its events that has one.
type Table = Rc<(Lts, Vec<Option<usize>>)>;

pub struct StandIns<'x> {
    path: Option<&'x Path>,
    settings: &'x Settings,
    sources: &'x mut Sources,
    tables: FxHashMap<(String, usize), Table>,
}

impl<'x> StandIns<'x> {
    pub fn new(path: Option<&'x Path>, settings: &'x Settings, sources: &'x mut Sources) -> Self {
        StandIns { path, settings, sources, tables: FxHashMap::default() }
    }

    /// `None` if the script does not define the name.
    fn table(&mut self, name: &str, channels: usize, budget: &Budget) -> Done<Option<Table>> {
        let Some(path) = self.path else { return Ok(None) };
        let key = (name.replace('.', "_"), channels);
        if let Some(table) = self.tables.get(&key) {
            return Ok(Some(table.clone()));
        }
        let unread = |cause| Diagnostic::unreadable(path, &cause);
        let mut text = self.sources.read(path).map_err(unread)?;
        let defines =
            |line: &str| line.strip_prefix(&key.0).is_some_and(|it| it.trim_start().starts_with(['(', '=']));
        if !text.lines().map(str::trim_start).any(defines) {
            return Ok(None);
        }
        let events = (0..channels).map(|at| format!("{ARGUMENT}{at}")).collect::<Vec<_>>();
        let mut call = key.0.clone();
        if channels > 0 {
            text += &format!("\nchannel {}\n", events.join(", "));
            call += &format!("({})", events.join(", "));
        }
        let queries = vec![Query::new("<stand-in>", &call, Expected::Process)];
        let script = cspm::load(path, text, &Additions { queries, ..Additions::default() }, self.sources)
            .map_err(|errors| errors.into_iter().next().unwrap_or_default())?;
        let graph = Session::new(&script, self.settings).graph(script.program.queries[0].0, None, budget);
        let (lts, names) = graph.map_err(|halt| match halt {
            Halt::Error(error) => Failure::Refused((*error).clone()),
            Halt::Spent(spent) => Failure::Spent(spent),
        })?;
        let positions = names.iter().map(|name| events.iter().position(|event| event == name)).collect();
        Ok(Some(self.tables.entry(key).or_insert(Rc::new((lts, positions))).clone()))
    }
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn stand_in(&mut self, name: &'t Name, arguments: &'t [Term], span: Span) -> Done {
        if self.stand_ins.path.is_none() || self.context.is_function {
            return Err(self.undeclared(&name.text, name.span).into());
        }
        let mut channels = Vec::new();
        let mut changed = Vec::new();
        for term in arguments {
            let data = self.data(term, None)?;
            match (&data.of, data.direction) {
                (Type::Channel(_), Some(direction)) => {
                    channels.push((self.end(data, direction, term.span, |_| Hold::Never)?, direction));
                }
                (Type::Channel(_), None) => {
                    return refuse(term.span, "a stand-in's channel needs `?` or `!`");
                }
                (of, _) if of.is_data() => changed.extend(data.all().filter(|_| data.is_writable)),
                (Type::Timer, _) => {}
                (of, _) => return unsupported(term.span, &format!("a stand-in's parameter of type {of}")),
            }
        }
        let Some(table) = self.stand_ins.table(&name.text, channels.len(), self.budget)? else {
            return Err(self.undeclared(&name.text, name.span).into());
        };
        if !self.program.stand_ins.contains(&name.text) {
            self.program.stand_ins.push(name.text.clone());
        }
        self.splice(&table, &channels, name, span)?;
        self.assign(changed.into_iter().map(|target| (target, Expr::Unknown)).collect(), span)
    }

    fn splice(&mut self, table: &Table, channels: &[(End, Direction)], name: &Name, span: Span) -> Done {
        let (lts, positions) = &**table;
        self.spend(lts.edge_count() + lts.state_count(), span)?;
        let (nodes, exit): (Vec<NodeId>, _) = (lts.states().map(|_| self.blank()).collect(), self.blank());
        // The stand-in, not its reader, picks the tag of each output.
        let variable = self.variable(&Name { text: "a tag".to_owned(), span: name.span }, Role::Exact);
        let picks_a_tag =
            |(end, direction): &(End, _)| *direction == Direction::Out && end.protocol.variants.len() > 1;
        let picks: Vec<Option<Expr>> = channels
            .iter()
            .map(|it| picks_a_tag(it).then(|| self.cell(variable, Scalar::Int, false)))
            .collect();
        self.jump(self.here, nodes[Lts::INITIAL.index()]);
        for state in lts.states() {
            self.here = nodes[state.index()];
            self.assign(picks.iter().flatten().map(|pick| (pick.clone(), Expr::Guess)).collect(), span)?;
            let mut guards = Vec::new();
            for edge in lts.edges(state) {
                let next = if edge.event == Event::TICK { exit } else { nodes[edge.target.index()] };
                match positions.get(edge.event.index()).copied().flatten() {
                    Some(at) => guards.extend(self.uses(&channels[at], picks[at].as_ref(), next, span)?),
                    None => guards.push(self.guard(Offer::Skip(next), span)),
                }
            }
            self.fill(self.here, Action::Alt(guards), span)?;
        }
        self.here = exit;
        self.is_nameless = false;
        Ok(())
    }

    /// The guards for one event of a stand-in. What it sends is unknown.
    fn uses(
        &mut self,
        (end, direction): &(End, Direction),
        pick: Option<&Expr>,
        next: NodeId,
        span: Span,
    ) -> Done<Vec<Guard>> {
        let channel = &end.channel;
        let count = end.protocol.variants.len();
        let opposite = if *direction == Direction::In { Direction::Out } else { Direction::In };
        let message = |tag| {
            let (entry, last) =
                self.aside(|this| end.release(tag).map_or(Ok(()), |it| this.handshake(it, opposite, span)))?;
            self.jump(last, next);
            Ok(Message { tag, ..Message::signal(entry) })
        };
        let messages: Vec<Message> = (0..count).map(message).collect::<Done<_>>()?;
        if *direction == Direction::In {
            return Ok(vec![self.guard(Offer::Receive { channel: channel.clone(), cases: messages }, span)]);
        }
        let send = |message: Message| {
            let condition = pick.map_or(Expr::TRUE, |pick| {
                let is = |tag| pick.clone().with(Operator::Equal, Expr::number(tag));
                // The first tag takes every other value.
                let is_first = (1..count).fold(Expr::TRUE, |none, tag| is(tag).choose(Expr::FALSE, none));
                if message.tag == 0 { is_first } else { is(message.tag) }
            });
            Guard { condition, ..self.guard(Offer::Send { channel: channel.clone(), message }, span) }
        };
        Ok(messages.into_iter().map(send).collect())
    }
}
