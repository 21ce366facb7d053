//! An abstraction as a CSPm script: a process for each thread, and a channel for each link from one to another.

mod names;
mod source_map;
mod thread;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::abstraction::{Abstraction, Label, Letter, LetterId, Precision};
use super::concrete::Exchange;
use super::ir::{Action, NodeId, Program, Purpose, ThreadId};
use crate::budget::{Budget, Spent};
use crate::engines::local::Property;
use crate::source::Sources;
pub use names::Ports;
use names::{Names, stem};
pub use source_map::Translation;

id!(LinkId);

pub struct Model {
    pub text: String,
    pub process: String,
    pub ports: Ports,
    /// From the call that stands for a thread, to the thread and the node of each of its states.
    calls: FxHashMap<String, (ThreadId, Vec<NodeId>)>,
    /// Those that every thread gives its states, in order.
    state_names: IndexSet<String>,
    /// What each event of a link stands for, by its name.
    exchanges: FxHashMap<String, Exchange>,
}

struct Link {
    name: String,
    /// The source's name for one of its channels.
    title: String,
    ends: [ThreadId; 2],
    letters: Vec<LetterId>,
}

/// What the text of each thread depends on.
struct Wiring<'w> {
    program: &'w Program,
    abstraction: &'w Abstraction,
    property: Property,
    sources: &'w Sources,
    ports: &'w Ports,
    links: Vec<Link>,
    /// Each letter's links, with its number on each.
    routes: FxHashMap<LetterId, Vec<(LinkId, usize)>>,
    /// The event with which idle threads end, if the program can end and has any.
    finished: Option<String>,
}

impl Model {
    pub fn of(
        program: &Program,
        abstraction: &Abstraction,
        precision: &Precision,
        property: Property,
        sources: &Sources,
        budget: &Budget,
    ) -> Result<Model, Spent> {
        let mut names = Names::default();
        let ports = Ports::of(program, &mut names);
        let process = names.fresh(&program.name);
        let wiring = Wiring::new(program, abstraction, property, sources, &ports, &mut names);
        let mut definitions = IndexMap::new();
        let mut calls = Vec::new();
        let mut states = Vec::new();
        for (id, thread) in (0..).map(ThreadId).zip(&program.threads) {
            budget.poll()?;
            let (definition, arguments, nodes) = thread::definition(&wiring, id);
            states.push((id, nodes));
            let name = definitions
                .entry(definition)
                .or_insert_with(|| names.fresh(&format!("{}_process", stem(&thread.name))));
            calls.push(format!("{name}{arguments}"));
        }
        let tracked = super::variable_names(program, &precision.tracked, None);
        let mut text = format!(
            "-- {process} is a model of PROC {} ({}). It has all the program's traces and stable failures.\n\
             -- Variables kept: {}.\n\n{}",
            program.name,
            sources.place(program.span),
            if tracked.is_empty() { "none" } else { &tracked },
            ports.declarations,
        );
        text.extend(wiring.links.iter().map(|link| wiring.declaration(link)));
        text.extend(
            wiring.finished.iter().map(|name| format!("channel {name}  -- lets idle processes end\n")),
        );
        text.extend(definitions.iter().map(|(definition, name)| format!("\n{name}{definition}")));
        let all: Vec<&Link> = wiring.links.iter().collect();
        text += &format!("\n{process} =\n  (\n{}  )", wiring.network(0..calls.len(), &all, &calls, 4));
        text += &if all.is_empty() && wiring.finished.is_none() {
            "\n".to_owned()
        } else {
            format!(" \\ {}\n", wiring.set(&all, 4))
        };
        let mut exchanges = FxHashMap::default();
        for Link { name, ends, letters, .. } in &wiring.links {
            for (number, letter) in letters.iter().enumerate() {
                let Letter { channel, tag, .. } = abstraction.letters[letter.index()];
                let event = if letters.len() == 1 { name.clone() } else { format!("{name}.{number}") };
                exchanges.insert(event, Exchange { sender: ends[0], receiver: ends[1], channel, tag });
            }
        }
        let most_states = states.iter().map(|(_, nodes)| nodes.len()).max().unwrap_or(0);
        let state_names = (0..most_states).map(thread::state_name).collect();
        Ok(Model {
            text,
            process,
            ports,
            calls: calls.into_iter().zip(states).collect(),
            state_names,
            exchanges,
        })
    }

    /// What an event of the model stands for, if it is between two threads.
    pub fn exchange(&self, event: &str) -> Option<Exchange> {
        self.exchanges.get(event).copied()
    }
}

/// The names that every model of the program gives to the environment's events.
pub fn ports(program: &Program) -> Ports {
    Ports::of(program, &mut Names::default())
}

impl<'w> Wiring<'w> {
    fn new(
        program: &'w Program,
        abstraction: &'w Abstraction,
        property: Property,
        sources: &'w Sources,
        ports: &'w Ports,
        names: &mut Names,
    ) -> Self {
        let mut carried: BTreeMap<[ThreadId; 2], BTreeSet<LetterId>> = BTreeMap::new();
        let mut can_end: Vec<bool> = program.threads.iter().map(|thread| thread.idle.is_some()).collect();
        for state in &abstraction.states {
            let thread = program[state.node].thread;
            can_end[thread.index()] |= matches!(program[state.node].action, Action::End);
            for (label, _) in &state.transitions {
                if let Label::Receive(letter) = *label
                    && let sender = abstraction.letters[letter.index()].sender
                    && sender != thread
                {
                    carried.entry([sender, thread]).or_default().insert(letter);
                }
            }
        }
        let mut links = Vec::new();
        let mut routes = FxHashMap::<_, Vec<_>>::default();
        for (ends, letters) in carried {
            let mut letters = Vec::from_iter(letters);
            letters.sort_by_key(|letter| &abstraction.letters[letter.index()]);
            for (number, letter) in letters.iter().enumerate() {
                routes.entry(*letter).or_default().push((LinkId::new(links.len()), number));
            }
            let channels = letters.iter().map(|letter| &program[abstraction.letters[letter.index()].channel]);
            let title =
                channels.min_by_key(|it| it.purpose == Purpose::Bookkeeping).map_or("", |it| &it.name);
            links.push(Link {
                name: names.fresh(&format!("link_{title}")),
                title: stem(title).to_owned(),
                ends,
                letters,
            });
        }
        let needs_event =
            can_end.iter().all(|can| *can) && program.threads.iter().any(|it| it.idle.is_some());
        let finished = (needs_event && property == Property::Deadlock).then(|| names.fresh("finished"));
        Wiring { program, abstraction, property, sources, ports, links, routes, finished }
    }

    fn declaration(&self, link: &Link) -> String {
        let meaning = |letter: &LetterId| {
            let Letter { channel, tag, values, .. } = &self.abstraction.letters[letter.index()];
            let channel = &self.program[*channel];
            let values = values.iter().map(|value| value.1.to_string());
            let items: Vec<String> = channel.tags.get(*tag).cloned().into_iter().chain(values).collect();
            if items.is_empty() {
                channel.name.clone()
            } else {
                format!("{} ! {}", channel.name, items.join("; "))
            }
        };
        let [from, to] = link.ends.map(|end| &self.program[end].name);
        let name = &link.name;
        if let [only] = &link.letters[..] {
            return format!("channel {name}  -- from {from} to {to}: {}\n", meaning(only));
        }
        let head = format!("channel {name} : {{0..{}}}  -- from {from} to {to}\n", link.letters.len() - 1);
        let meanings = link
            .letters
            .iter()
            .zip(0..)
            .map(|(letter, number)| format!("  -- {number}: {}\n", meaning(letter)));
        std::iter::once(head).chain(meanings).collect()
    }

    fn set(&self, links: &[&Link], indent: usize) -> String {
        let names: Vec<&str> = links.iter().map(|link| &*link.name).chain(self.finished.as_deref()).collect();
        let rows: Vec<String> = names.chunks(8).map(|row| row.join(", ")).collect();
        format!("{{| {} |}}", rows.join(&format!(",\n{:indent$}", "")))
    }

    /// A balanced tree. Each link is synchronised where its two ends part.
    fn network(&self, threads: Range<usize>, links: &[&Link], calls: &[String], indent: usize) -> String {
        let margin = " ".repeat(indent);
        if threads.len() == 1 {
            return format!(
                "{margin}{}  -- {}\n",
                calls[threads.start], self.program.threads[threads.start].name
            );
        }
        let middle = threads.start + threads.len() / 2;
        let with_ends_on_left = |count: usize| -> Vec<&Link> {
            let is_wanted =
                |link: &&Link| link.ends.iter().filter(|end| end.index() < middle).count() == count;
            links.iter().copied().filter(is_wanted).collect()
        };
        let side = |threads: Range<usize>, links: Vec<&Link>| match threads.len() {
            1 => self.network(threads, &links, calls, indent),
            _ => format!("{margin}(\n{}{margin})\n", self.network(threads, &links, calls, indent + 2)),
        };
        let operator = match with_ends_on_left(1) {
            none if none.is_empty() && self.finished.is_none() => "|||".to_owned(),
            between => format!("[| {} |]", self.set(&between, indent + 6)),
        };
        let left = side(threads.start..middle, with_ends_on_left(2));
        let right = side(middle..threads.end, with_ends_on_left(0));
        format!("{left}{margin}{operator}\n{right}")
    }
}
