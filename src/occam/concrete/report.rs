//! A concrete run as a counterexample, in the terms of the source.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Users;
use super::machine::{Machine, Move, State};
use crate::diagnostic::Span;
use crate::occam::expr::Expr;
use crate::occam::ir::{Action, ChannelId, Node, NodeId, Offer, Program, Purpose, Role, ThreadId};
use crate::occam::model::Ports;
use crate::outcome::{Component, Counterexample, Place, Step, Violation, Wait};

/// The most values of one input that a step shows.
const SHOWN_VALUES: usize = 8;

struct Reporter<'r> {
    machine: &'r Machine<'r>,
    program: &'r Program,
    ports: &'r Ports,
}

/// Runs the moves again from the start. `None` if the budget runs out. A loop's start is given as a move, and with
/// `users` the violation is that of the threads which are stuck at the end.
pub fn counterexample(
    machine: &Machine,
    ports: &Ports,
    run: &[Move],
    mut violation: Violation,
    users: Option<&Users>,
) -> Option<Counterexample> {
    let reporter = Reporter { machine, program: machine.program, ports };
    let mut state = machine.start()?;
    let mut steps = Vec::new();
    let starts: Vec<Place> = machine.threads().map(|thread| reporter.place(&state, thread)).collect();
    let first_in_loop = violation.loop_start();
    let mut moves_shown = Vec::new();
    for (position, chosen) in run.iter().enumerate() {
        if first_in_loop == Some(position) {
            violation = Violation::Divergence { loop_start: steps.len() };
        }
        let step = reporter.step(&state, chosen);
        moves_shown.extend(step.is_some().then_some(position));
        machine.apply(&mut state, chosen)?;
        let parties =
            || chosen.threads().map(|(thread, _)| (thread.index(), reporter.place(&state, thread))).collect();
        steps.extend(step.map(|step| Step { parties: parties(), ..step }));
    }
    let component = |(thread, start): (ThreadId, Place)| Component {
        name: machine.program[thread].name.clone(),
        start,
        end: reporter.is_running(&state, thread).then(|| reporter.last_place(&state, thread)),
    };
    let offers = machine.moves(&state).into_iter().filter_map(|it| match it {
        Move::Guard { channel, tag, .. } => Some(ports.event(channel?, tag)),
        _ => None,
    });
    let mut waits = if first_in_loop.is_some() { Vec::new() } else { reporter.waits(&state) };
    if let Some(users) = users {
        let stuck = users.stuck(machine, &state, &machine.moves(&state)).into_iter();
        let members = Vec::from_iter(stuck.map(ThreadId::index));
        waits.retain(|wait| members.binary_search(&wait.component).is_ok());
        violation = Violation::Stuck { members };
    }
    let mut found = Counterexample {
        division: None,
        steps,
        violation,
        offers: offers.collect::<BTreeSet<_>>().into_iter().collect(),
        components: machine.threads().zip(starts).map(component).collect(),
        waits,
    };
    let is_cause = causes(&found, run);
    for (step, position) in found.steps.iter_mut().zip(moves_shown) {
        step.is_aside = !is_cause[position];
    }
    Some(found)
}

/// For each move, whether the threads at fault depend on it. In a deadlock they are those of the cycle, if there is one.
fn causes(found: &Counterexample, run: &[Move]) -> Vec<bool> {
    let cycle = found.wait_cycle();
    let mut needed = match &found.violation {
        Violation::Stuck { .. } | Violation::Deadlock { .. } if !cycle.is_empty() => {
            BTreeSet::from_iter(cycle.into_iter().map(|wait| found.waits[wait].component))
        }
        Violation::Stuck { members } => members.iter().copied().collect(),
        _ => return vec![true; run.len()],
    };
    let mut is_cause = vec![false; run.len()];
    for (position, chosen) in run.iter().enumerate().rev() {
        is_cause[position] = chosen.threads().any(|party| needed.contains(&party.0.index()));
        needed.extend(chosen.threads().filter(|_| is_cause[position]).map(|party| party.0.index()));
    }
    is_cause
}

impl Reporter<'_> {
    fn statement(&self, state: &State, (thread, guard): (ThreadId, Option<usize>)) -> Span {
        let node = &self.program[state.nodes[thread.index()]];
        guard.map_or(node.span, |at| node.action.guards()[at].span)
    }

    fn step(&self, state: &State, chosen: &Move) -> Option<Step> {
        let mut statements: Vec<Span> = chosen.threads().map(|party| self.statement(state, party)).collect();
        let shown = |values: &[i64]| {
            let values: Vec<String> = values.iter().take(SHOWN_VALUES).map(i64::to_string).collect();
            values.join("; ")
        };
        let (event, hidden) = match chosen {
            Move::Exchange(exchange, _) => {
                let channel = &self.program[exchange.channel];
                match channel.purpose {
                    Purpose::Bookkeeping => return None,
                    Purpose::Synchronisation => statements.truncate(1),
                    _ => {}
                }
                (
                    channel
                        .tags
                        .get(exchange.tag)
                        .map_or_else(|| channel.name.clone(), |tag| format!("{}.{tag}", channel.name)),
                    true,
                )
            }
            Move::Guard { channel: Some(channel), tag, values, .. } => match &values[..] {
                [] => (self.ports.event(*channel, *tag), false),
                _ => (format!("{} ? {}", self.ports.event(*channel, *tag), shown(values)), false),
            },
            Move::Guard { thread, guard, .. } => {
                match self.program[state.nodes[thread.index()]].action.guards()[*guard].offer {
                    Offer::Timeout { .. } => ("timeout".to_owned(), true),
                    Offer::Skip(next) if matches!(self.program[next].action, Action::Clock { .. }) => {
                        return None;
                    }
                    _ => ("SKIP".to_owned(), true),
                }
            }
            Move::Pick { thread, values } => {
                let node = state.nodes[thread.index()];
                let register = self.program.readings.get(&node).map(|register| &*register.name);
                let source = self.program.externals.get(&node).map(String::as_str).or(register);
                match (&self.program[node].action, source) {
                    (Action::Clock { .. }, _) => (format!("clock + {}", shown(values)), true),
                    (_, Some(source)) => (format!("{source} gives {}", shown(values)), true),
                    _ => (format!("given {}{}", self.library_name(node), shown(values)), true),
                }
            }
        };
        Some(Step { event, hidden, statements, ..Step::default() })
    }

    /// The statement shown for a built-in library is its call, so the variable that is picked needs naming.
    fn library_name(&self, node: NodeId) -> String {
        let Node { action: Action::Assign { pairs, .. }, span, .. } = &self.program[node] else {
            return String::new();
        };
        let [(Expr::Cell(cell), _)] = &pairs[..] else { return String::new() };
        let variable = self.program.variable_of(*cell);
        if variable.span.file == span.file { String::new() } else { format!("{} = ", variable.name) }
    }

    fn is_running(&self, state: &State, thread: ThreadId) -> bool {
        // A branch that only has to report that it is done has ended too.
        let is_done =
            |channel: ChannelId| self.program[channel.first_of_pair()].purpose == Purpose::Bookkeeping;
        let ready = self.machine.ready(state, thread);
        !self.machine.has_ended(state, thread)
            && !ready.iter().any(|it| it.guard.offer.is_send() && it.channel.is_some_and(is_done))
    }

    fn place(&self, state: &State, thread: ThreadId) -> Place {
        let node = &self.program[state.nodes[thread.index()]];
        let span = Some(node.span).filter(|_| !matches!(node.action, Action::End));
        Place { call: node.call.to_string(), span, ..Place::default() }
    }

    /// With what it offers, and the variables that led it there or that it is about to use.
    fn last_place(&self, state: &State, thread: ThreadId) -> Place {
        let program = self.program;
        let here = &self.program[state.nodes[thread.index()]];
        let offers = self.machine.ready(state, thread).into_iter().filter_map(|ready| {
            let channel = ready.channel?;
            let first = &program[channel.first_of_pair()];
            Some(match first.purpose {
                Purpose::Synchronisation if !first.name.starts_with("claim.") => {
                    format!("SYNC {}", first.name)
                }
                _ => format!(
                    "{} {}",
                    program[channel].name,
                    if ready.guard.offer.is_send() { '!' } else { '?' }
                ),
            })
        });
        let mut cells = BTreeSet::new();
        let own = program.nodes[program[thread].entry.index()..].iter().take(10_000);
        for node in own.filter(|node| node.thread == thread && node.call == here.call) {
            for test in &node.action.tests() {
                test.cells(&mut |cell| _ = cells.insert(cell));
            }
        }
        let named = cells.into_iter().filter(|cell| {
            let variable = program.variable_of(*cell);
            program[*cell].is_whole
                && variable.role != Role::Temporary
                && variable.span.file == here.span.file
        });
        let value = |cell| {
            Some((
                program.variable_of(cell).name.clone(),
                program[cell].scalar.show(state.store.value(cell).single()?),
            ))
        };
        Place {
            offers: offers.collect(),
            variables: named.filter_map(value).collect(),
            ..self.place(state, thread)
        }
    }

    /// The end of a SYNC goes by its barrier's name.
    fn named(&self, channel: ChannelId) -> ChannelId {
        let first = channel.first_of_pair();
        if self.program[first].purpose == Purpose::Synchronisation { first } else { channel }
    }

    fn waits(&self, state: &State) -> Vec<Wait> {
        let mut users: FxHashMap<(ChannelId, bool), BTreeSet<ThreadId>> = FxHashMap::default();
        for node in &self.program.nodes {
            for offer in node.action.guards().iter().map(|guard| &guard.offer) {
                for channel in offer.channel().into_iter().flat_map(ChannelId::all_of) {
                    users.entry((channel, offer.is_send())).or_default().insert(node.thread);
                }
            }
        }
        let mut waits = Vec::new();
        let running = Vec::from_iter(self.machine.threads().map(|it| self.is_running(state, it)));
        for thread in self.machine.threads().filter(|thread| running[thread.index()]) {
            for ready in self.machine.ready(state, thread) {
                let Some(channel) = ready.channel else { continue };
                let partners = users.get(&(channel, !ready.guard.offer.is_send())).into_iter().flatten();
                waits.extend(partners.filter(|it| **it != thread && running[it.index()]).map(|partner| {
                    Wait {
                        component: thread.index(),
                        partner: partner.index(),
                        event: self.program[self.named(channel)].name.clone(),
                    }
                }));
            }
        }
        waits
    }
}
