//! One thread as a CSPm process. Its channels are parameters, so that alike threads get the same text.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::names::{Names, stem};
use super::{LinkId, Wiring};
use crate::engines::local::Property;
use crate::occam::abstraction::{ChoiceId, Label, State, StateId};
use crate::occam::ir::{Action, NodeId, ThreadId};

struct Writer<'w> {
    wiring: &'w Wiring<'w>,
    thread: ThreadId,
    /// In the order of their first mention.
    states: IndexSet<StateId>,
    /// From each argument to its parameter.
    parameters: IndexMap<&'w str, String>,
    names: Names,
}

/// What follows the name in the definition and in the call, and the node of each state.
pub fn definition(wiring: &Wiring, thread: ThreadId) -> (String, String, Vec<NodeId>) {
    let mut writer = Writer {
        wiring,
        thread,
        states: Default::default(),
        parameters: Default::default(),
        names: Default::default(),
    };
    let start = writer.choice(wiring.abstraction.starts[thread.index()]);
    let mut lines = Vec::new();
    while let Some(state) = writer.states.get_index(lines.len()) {
        let state = &wiring.abstraction.states[state.index()];
        lines.push(format!(
            "    {} = {}{}\n",
            state_name(lines.len()),
            writer.behaviour(state),
            writer.comment(state)
        ));
    }
    let list =
        |items: Vec<&str>| if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) };
    let parameters = list(writer.parameters.values().map(String::as_str).collect());
    let body = if lines.is_empty() { start } else { format!("let\n{}  within {start}", lines.concat()) };
    let nodes = writer.states.iter().map(|state| wiring.abstraction.states[state.index()].node).collect();
    (format!("{parameters} =\n  {body}\n"), list(writer.parameters.keys().copied().collect()), nodes)
}

pub fn state_name(number: usize) -> String {
    format!("S{number}")
}

/// Joined in a balanced tree if they are many, since checkers recurse over operators.
fn joined(parts: &[String], operator: &str) -> String {
    if parts.len() <= 32 {
        return parts.join(operator);
    }
    let (left, right) = parts.split_at(parts.len() / 2);
    format!("({}){operator}({})", joined(left, operator), joined(right, operator))
}

impl<'w> Writer<'w> {
    fn choice(&mut self, choice: ChoiceId) -> String {
        let states = self.wiring.abstraction.choices[choice.index()].iter();
        let names: Vec<String> = states.map(|state| state_name(self.states.insert_full(*state).0)).collect();
        match &names[..] {
            [] if self.wiring.property == Property::Livelock => "STOP".to_owned(),
            [] => "DIV".to_owned(),
            [only] => only.clone(),
            _ => format!("({})", joined(&names, " |~| ")),
        }
    }

    /// A prime keeps it apart from every channel and tag, which as patterns would match only themselves.
    fn parameter(&mut self, argument: &'w str, title: &str) -> String {
        self.parameters.entry(argument).or_insert_with(|| format!("{}'", self.names.fresh(title))).clone()
    }

    fn behaviour(&mut self, state: &State) -> String {
        let Wiring { program, ports, links, routes, finished, .. } = self.wiring;
        let mut offers = Vec::new();
        let mut exits = Vec::new();
        let mut grouped: IndexMap<(LinkId, ChoiceId), BTreeSet<usize>> = IndexMap::new();
        for &(label, next) in &state.transitions {
            match label {
                Label::Silent => exits.push(self.choice(next)),
                Label::Outer { channel, tag } => {
                    let name = &ports.channels[&channel];
                    let name = if name.contains('.') {
                        self.parameter(name, stem(&program[channel].name))
                    } else {
                        name.clone()
                    };
                    offers.push(format!("{name}{} -> {}", ports.tag(channel, tag), self.choice(next)));
                }
                Label::Send(letter) | Label::Receive(letter) => {
                    let end = usize::from(label == Label::Receive(letter));
                    let own = routes
                        .get(&letter)
                        .into_iter()
                        .flatten()
                        .filter(|it| links[it.0.index()].ends[end] == self.thread);
                    for &(link, number) in own {
                        _ = grouped.entry((link, next)).or_default().insert(number)
                    }
                }
            }
        }
        for ((link, next), numbers) in grouped {
            let link = &links[link.index()];
            let numbers = Vec::from_iter(numbers.iter().map(usize::to_string));
            let field = match &numbers[..] {
                _ if link.letters.len() == 1 => String::new(),
                [only] => format!(".{only}"),
                all if all.len() == link.letters.len() => "?_".to_owned(),
                some => format!("?_:{{{}}}", some.join(", ")),
            };
            offers.push(format!(
                "{}{field} -> {}",
                self.parameter(&link.name, &link.title),
                self.choice(next)
            ));
        }
        let has_ended = matches!(program[state.node].action, Action::End);
        let may_end = has_ended || program[self.thread].idle == Some(state.node);
        match finished {
            Some(event) if may_end => offers.push(format!("{event} -> SKIP")),
            // One that can terminate is not stuck.
            None if self.wiring.property == Property::Partial && program.may_rest(state.node) => {
                offers.push("SKIP".to_owned())
            }
            _ if offers.is_empty() => offers.push(if has_ended { "SKIP" } else { "STOP" }.to_owned()),
            _ => {}
        }
        match &exits[..] {
            [] => joined(&offers, " [] "),
            _ => format!("({}) [> ({})", joined(&offers, " [] "), joined(&exits, " |~| ")),
        }
    }

    fn comment(&self, state: &State) -> String {
        let Wiring { program, sources, .. } = self.wiring;
        let node = &program[state.node];
        if matches!(node.action, Action::End) {
            return String::new();
        }
        let whole = state.store.0.iter().filter(|entry| program[entry.0].is_whole);
        let values: String =
            whole.map(|(cell, value)| format!(", {} = {value}", program.variable_of(*cell).name)).collect();
        let statement = sources.text(node.span).lines().next().unwrap_or_default();
        let statement: String = statement.chars().take(60).collect();
        format!("  -- line {}: {statement}{values}", sources.position(node.span).line)
    }
}
