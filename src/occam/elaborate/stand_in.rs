//! CSPm processes that stand in for PROCs without source. Each is tabulated and spliced into its caller.

use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::communication::{End, Hold};
use super::data::{Data, Type};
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
use crate::occam::syntax::tree::{Direction, Kind, Name, Routine, Term};
use crate::process::Halt;
use crate::session::Session;
use crate::session::Settings;
use crate::source::Sources;

/// The events given to a stand-in are this and a position.
const ARGUMENT: &str = "occam_channel_";

const ORIGIN: &str = "<stand-in>";

/// A graph, and the position among the channel arguments of each of its events that has one.
type Table = Rc<(Lts, Vec<Option<usize>>)>;

pub struct StandIns<'x> {
    path: Option<&'x Path>,
    settings: &'x Settings,
    sources: &'x mut Sources,
    tables: FxHashMap<(String, usize), Option<Table>>,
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
            return Ok(table.clone());
        }
        let unread = |cause| Diagnostic::unreadable(path, &cause);
        let mut text = self.sources.read(path).map_err(unread)?;
        let events = (0..channels).map(|at| format!("{ARGUMENT}{at}")).collect::<Vec<_>>();
        let mut call = key.0.clone();
        if channels > 0 {
            text += &format!("\nchannel {}\n", events.join(", "));
            call += &format!("({})", events.join(", "));
        }
        let queries = vec![Query::new(ORIGIN, &call, Expected::Process)];
        let script =
            match cspm::load(path, text, &Additions { queries, ..Additions::default() }, self.sources) {
                Ok(script) => script,
                Err(errors) => {
                    let is_absence = |error: &Diagnostic| {
                        let is_in_call =
                            error.span().is_some_and(|span| self.sources.path(span.file) == ORIGIN);
                        is_in_call && error.message == format!("`{}` is not defined", key.0)
                    };
                    let error = errors.into_iter().find(|error| !is_absence(error));
                    error.map_or(Ok(()), Err)?;
                    self.tables.insert(key, None);
                    return Ok(None);
                }
            };
        let graph = Session::new(&script, self.settings).graph(script.program.queries[0].0, None, budget);
        let (lts, names) = graph.map_err(|halt| match halt {
            Halt::Error(error) => Failure::Refused((*error).clone()),
            Halt::Spent(spent) => Failure::Spent(spent),
        })?;
        let positions = names.iter().map(|name| events.iter().position(|event| event == name)).collect();
        Ok(self.tables.entry(key).or_insert(Some(Rc::new((lts, positions)))).clone())
    }
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn stand_in(&mut self, name: &'t Name, arguments: &'t [Term], span: Span) -> Done {
        let undeclared = self.undeclared(&name.text, name.span);
        if self.stand_ins.path.is_none() || self.context.is_function {
            return Err(undeclared.into());
        }
        let mut actuals = Vec::new();
        for term in arguments {
            let data = self.data(term, None)?;
            // It may resize a MOBILE array.
            let is_changed = data.is_writable && data.of.is_data();
            actuals.push((
                if is_changed && data.mobile.is_some() { self.target(term)? } else { data },
                term.span,
            ));
        }
        if self.substitute(name, actuals, span)? { Ok(()) } else { Err(undeclared.into()) }
    }

    /// A PROC that `#PRAGMA EXTERNAL` declares.
    pub(super) fn external(
        &mut self,
        name: &'t Name,
        routine: &'t Routine,
        actuals: Vec<Data>,
        span: Span,
    ) -> Done {
        let mut passed = Vec::new();
        for (formal, data) in routine.formals.iter().zip(actuals) {
            let is_writable = data.is_writable && data.may_change_as(formal);
            passed.push((Data { is_writable, ..data }, span));
        }
        // KRoC names a blocking call by a channel, so that it can be killed. Nothing passes on that.
        let is_killable = name.text.starts_with("BX.") || name.text == "C.killcall";
        let is_sequential = passed.iter().enumerate().all(|(position, (data, _))| match data.of {
            Type::Channel(_) => is_killable && position == 0,
            ref of => of.is_plain() || *of == Type::Timer,
        });
        if self.stand_ins.path.is_some()
            && !self.context.is_function
            && self.substitute(name, passed.clone(), span)?
        {
            return Ok(());
        }
        if !is_sequential {
            let channels = routine.formals.iter().filter(|it| matches!(it.kind, Some(Kind::Channel { .. })));
            let events: Vec<String> = channels.map(|formal| formal.name.text.replace('.', "_")).collect();
            let heading = format!("{}({})", name.text.replace('.', "_"), events.join(", "));
            let message = format!("`{}` is external and may communicate, so it needs a stand-in", name.text);
            let help = format!("define `{heading}` in the script of --stand-ins");
            return Err(Failure::Unmodelled(Diagnostic::at(span, message).help(help), None));
        }
        self.assume("external PROCs without channels are taken to terminate");
        self.forget(&passed, span)?;
        let mut pairs = Vec::new();
        for (data, _) in passed.iter().filter(|(data, _)| data.is_writable) {
            let mut positions = Vec::new();
            results_in(&data.of, 0, &mut positions);
            pairs.extend(positions.into_iter().map(|position| (data.at(position), Expr::Guess)));
        }
        if pairs.is_empty() {
            return Ok(());
        }
        self.program.externals.insert(self.here, name.text.clone());
        self.assign(pairs, span)
    }

    /// Whether there was a stand-in to use.
    fn substitute(&mut self, name: &'t Name, actuals: Vec<(Data, Span)>, span: Span) -> Done<bool> {
        let mut channels = Vec::new();
        for (data, span) in &actuals {
            match (&data.of, data.direction) {
                (Type::Channel(protocol), _) if protocol.carries_handles() => {
                    return unsupported(*span, "a channel end that passes to or from a stand-in");
                }
                (Type::Channel(_), Some(direction)) => {
                    channels.push((self.end(data.clone(), direction, *span, |_| Hold::Never)?, direction));
                }
                (Type::Channel(_), None) => return refuse(*span, "a stand-in's channel needs `?` or `!`"),
                (of, _) if of.is_plain() || *of == Type::Timer => {}
                (of, _) => return unsupported(*span, &format!("a stand-in's parameter of type {of}")),
            }
        }
        let Some(table) = self.stand_ins.table(&name.text, channels.len(), self.budget)? else {
            return Ok(false);
        };
        if !self.program.stand_ins.contains(&name.text) {
            self.program.stand_ins.push(name.text.clone());
        }
        self.splice(&table, &channels, name, span)?;
        self.forget(&actuals, span).map(|()| true)
    }

    fn forget(&mut self, actuals: &[(Data, Span)], span: Span) -> Done {
        let changed = actuals.iter().filter(|(data, _)| data.is_writable && data.of.is_data());
        self.assign(
            changed.flat_map(|(data, _)| data.present()).map(|it| (it, Expr::Unknown)).collect(),
            span,
        )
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

/// The scalars outside arrays, which a concrete run may pick after an external routine.
fn results_in(of: &Type, mut position: usize, positions: &mut Vec<usize>) {
    match of {
        Type::Scalar(_) => positions.push(position),
        Type::Record(fields) => {
            for (_, field, _) in fields.iter() {
                results_in(field, position, positions);
                position += field.width();
            }
        }
        _ => {}
    }
}
