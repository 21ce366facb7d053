//! A concrete run as a counterexample, in the terms of the source.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::machine::{Machine, Move, State};
use crate::diagnostic::Span;
use crate::occam::ir::{Action, ChannelId, Offer, Program, Purpose, Role, ThreadId};
use crate::occam::model::Ports;
use crate::outcome::{Component, Counterexample, Place, Step, Violation, Wait};

/// The most values of one input that a step shows.
const SHOWN_VALUES: usize = 8;

struct Reporter<'r> {
    machine: &'r Machine<'r>,
    program: &'r Program,
    ports: &'r Ports,
}

/// Runs the moves again from the start. `None` if the budget runs out.
pub fn counterexample(
    machine: &Machine,
    ports: &Ports,
    run: &[Move],
    violation: Violation,
) -> Option<Counterexample> {
    let reporter = Reporter { machine, program: machine.program, ports };
    let mut state = machine.start()?;
    let mut steps = Vec::new();
    let starts: Vec<Place> = machine.threads().map(|thread| reporter.place(&state, thread)).collect();
    for chosen in run {
        let step = reporter.step(&state, chosen);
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
    Some(Counterexample {
        division: None,
        steps,
        violation,
        offers: offers.collect::<BTreeSet<_>>().into_iter().collect(),
        components: machine.threads().zip(starts).map(component).collect(),
        waits: reporter.waits(&state),
    })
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
            Move::Pick { thread, values } => match self.program[state.nodes[thread.index()]].action {
                Action::Clock { .. } => (format!("clock + {}", shown(values)), true),
                _ => (format!("given {}", shown(values)), true),
            },
        };
        Some(Step { event, hidden, statements, ..Step::default() })
    }

    fn is_running(&self, state: &State, thread: ThreadId) -> bool {
        // A branch that only has to report that it is done has ended too.
        let is_done = |channel: ChannelId| self.program[channel].purpose == Purpose::Bookkeeping;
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
            Some(format!(
                "{} {}",
                program[ready.channel?].name,
                if ready.guard.offer.is_send() { '!' } else { '?' }
            ))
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
                program[cell].scalar.show(state.store[cell.index()].single()?),
            ))
        };
        Place {
            offers: offers.collect(),
            variables: named.filter_map(value).collect(),
            ..self.place(state, thread)
        }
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
                        event: self.program[channel].name.clone(),
                    }
                }));
            }
        }
        waits
    }
}
