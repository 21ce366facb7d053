//! Aldebaran files, as mCRL2 and CADP read and write them.

use std::io::{self, Write};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Edge, Lts, StateId};
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::source::NOT_UTF_8;

/// How ✓ is written. No channel of a script can have this name, and an action of mCRL2 can.
const TICK: &str = "_tick";

/// The names of events by their index, shared by the graphs that are to be compared.
pub struct Labels {
    names: IndexSet<String, FxBuildHasher>,
    /// If there are none, those of mCRL2 and of CADP.
    hidden: Vec<String>,
    has_hidden_i: bool,
}

fn is_hidden(label: &str, hidden: &[String]) -> bool {
    if hidden.is_empty() { matches!(label, "tau" | "i") } else { hidden.iter().any(|known| known == label) }
}

impl Labels {
    pub fn new(hidden: &[String]) -> Labels {
        // No line can hold the third name, so no file can name a fault.
        let names = ["τ", "✓", "\n"].map(str::to_owned).into_iter().collect();
        Labels { names, hidden: hidden.to_vec(), has_hidden_i: false }
    }

    /// `None` if it is not UTF-8.
    fn event(&mut self, label: &str) -> Option<Event> {
        if is_hidden(label, &self.hidden) {
            self.has_hidden_i |= label == "i" && self.hidden.is_empty();
            return Some(Event::TAU);
        }
        let number = match self.names.get_index_of(label) {
            Some(known) => known,
            _ if label == TICK => return Some(Event::TICK),
            _ if label.contains(char::REPLACEMENT_CHARACTER) => return None,
            _ => self.names.insert_full(unescaped(label)).0,
        };
        Some(Event::new(number))
    }

    /// Whether `i` has been hidden, without the user saying so, since the last time.
    pub fn take_hidden_i(&mut self) -> bool {
        std::mem::take(&mut self.has_hidden_i)
    }

    pub fn into_names(self) -> Vec<String> {
        self.names.into_iter().collect()
    }
}

/// With some characters as `\u{...}`. To mCRL2 a label ends at the first quote, and CADP's labels are ASCII.
pub fn escaped(name: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let mut text = String::new();
    for letter in name.chars() {
        if needs_escape(letter) {
            text.extend(letter.escape_unicode());
        } else {
            text.push(letter);
        }
    }
    text
}

fn unescaped(mut label: &str) -> String {
    let mut name = String::new();
    while let Some((before, after)) = label.split_once('\\') {
        name += before;
        let code = after.strip_prefix("u{").and_then(|code| code.split_once('}'));
        let letter = code.and_then(|(code, _)| char::from_u32(u32::from_str_radix(code, 16).ok()?));
        label = match letter.filter(|&letter| letter == '"' || !letter.is_ascii()).zip(code) {
            Some((letter, (_, rest))) => {
                name.push(letter);
                rest
            }
            None => {
                let rest = after.strip_prefix('\\');
                name += if rest.is_some() { "\\\\" } else { "\\" };
                rest.unwrap_or(after)
            }
        };
    }
    name + label
}

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    Malformed { line: usize, message: String },
    Spent(Spent),
}

#[inline]
fn number(text: &str) -> Option<u32> {
    text.trim_ascii().parse().ok().filter(|&number| number < 1 << 31)
}

/// The first and last fields are numbers, and the middle one may hold commas.
#[inline]
fn triple(text: &str) -> Option<(u32, &str, u32)> {
    let inner = text.trim_ascii().strip_prefix('(')?.strip_suffix(')')?;
    let first = inner.bytes().position(|byte| byte == b',')?;
    let last = inner.bytes().rposition(|byte| byte == b',')?;
    Some((number(&inner[..first])?, inner.get(first + 1..last)?.trim_ascii(), number(&inner[last + 1..])?))
}

pub fn read(text: &str, labels: &mut Labels, budget: &Budget) -> Result<Lts, Failure> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let lines = ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end]));
    let mut lines = (1..).zip(lines).filter(|line| !line.1.trim_ascii().is_empty());
    let fail = |line, message: String| Failure::Malformed { line, message };
    let (first, header) = lines.next().unwrap_or((1, ""));
    let header = header
        .trim_ascii()
        .strip_prefix("des")
        .and_then(triple)
        .and_then(|(initial, count, states)| Some((initial, number(count)?, states)));
    let Some((initial, count, states)) = header.filter(|header| header.0 < header.2) else {
        return Err(fail(
            first,
            "expected `des (initial state, transitions, states)`, with numbers below 2^31".to_owned(),
        ));
    };
    // The initial state swaps numbers with state 0.
    let renumber = |state: u32| {
        StateId(if state == initial {
            0
        } else if state == 0 {
            initial
        } else {
            state
        })
    };
    let room = (count as usize).min(text.len() / 7);
    let mut sources = Vec::with_capacity(room);
    let mut edges = Vec::with_capacity(room);
    let mut highest = 0;
    for (line, text) in lines {
        budget.poll().map_err(Failure::Spent)?;
        let Some((source, label, target)) = triple(text).filter(|triple| !triple.1.is_empty()) else {
            return Err(fail(line, "expected `(state, \"label\", state)`".to_owned()));
        };
        if source.max(target) >= states {
            return Err(fail(
                line,
                format!("state {} is out of range: the header declares {states} states", source.max(target)),
            ));
        }
        let label = match label.strip_prefix('"') {
            Some(quoted) => quoted
                .strip_suffix('"')
                .ok_or_else(|| fail(line, "the label's quote is not closed".to_owned()))?,
            None => label,
        };
        let source = renumber(source);
        let target = renumber(target);
        highest = highest.max(source.index()).max(target.index());
        sources.push(source);
        let event = labels.event(label).ok_or_else(|| fail(line, NOT_UTF_8.to_owned()))?;
        edges.push(Edge { event, target });
    }
    if edges.len() != count as usize {
        return Err(fail(
            first,
            format!("the header declares {count} transitions, and the file has {}", edges.len()),
        ));
    }
    budget
        .reserve(40 * highest)
        .and_then(|()| budget.count_states(highest as u64 + 1))
        .map_err(Failure::Spent)?;
    Ok(Lts::from_edges(highest + 1, &sources, edges))
}

/// `names` has the name of each event by its index.
pub fn write(lts: &Lts, names: &[String], hidden: &[String], out: &mut dyn Write) -> io::Result<()> {
    let mut labels = vec![String::new(); names.len()];
    for event in lts.events() {
        let name = match event {
            Event::TAU => hidden.first().map_or("tau", String::as_str).to_owned(),
            Event::TICK => TICK.to_owned(),
            _ => escaped(&names[event.index()], |letter| letter == '"'),
        };
        if event != Event::TAU && is_hidden(&name, hidden) {
            return Err(io::Error::other(format!(
                "the visible event `{name}` would be read back as hidden; rename it, or use --hidden"
            )));
        }
        labels[event.index()] = format!(",\"{name}\",");
    }
    writeln!(out, "des (0,{},{})", lts.edge_count(), lts.state_count())?;
    let mut lines = String::new();
    let mut source = itoa::Buffer::new();
    let mut target = itoa::Buffer::new();
    for state in lts.states() {
        let source = source.format(state.0);
        for edge in lts.edges(state) {
            lines.extend(["(", source, &labels[edge.event.index()], target.format(edge.target.0), ")\n"])
        }
        if lines.len() > 1 << 16 {
            out.write_all(lines.as_bytes())?;
            lines.clear();
        }
    }
    out.write_all(lines.as_bytes())
}
