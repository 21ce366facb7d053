//! Aldebaran files, as mCRL2 and CADP read and write them.

use std::io::{self, Write};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Edge, Lts, StateId};
use crate::budget::Budget;
use crate::event::Event;

/// The names of events by their index, shared by the graphs that are to be compared.
pub struct Labels(IndexSet<String, FxBuildHasher>);

impl Default for Labels {
    fn default() -> Self {
        // No line can hold the third name, so no file can name a fault.
        Labels(["τ", "✓", "\n"].map(str::to_owned).into_iter().collect())
    }
}

impl Labels {
    fn event(&mut self, name: &str) -> Event {
        if matches!(name, "tau" | "i") {
            return Event::TAU;
        }
        Event::new(self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(name.to_owned()).0))
    }

    pub fn into_names(self) -> Vec<String> {
        self.0.into_iter().collect()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed {
    pub line: usize,
    pub message: String,
}

#[inline]
fn number(text: &str) -> Option<u32> {
    text.trim_ascii().parse().ok().filter(|&number| number < 1 << 31)
}

/// The first and last fields are numbers, and the middle one may hold commas.
#[inline]
fn triple(text: &str) -> Option<(u32, &str, u32)> {
    let inner = text.trim_ascii().strip_prefix('(')?.strip_suffix(')')?;
    let (first, last) =
        (inner.bytes().position(|byte| byte == b',')?, inner.bytes().rposition(|byte| byte == b',')?);
    Some((number(&inner[..first])?, inner.get(first + 1..last)?.trim_ascii(), number(&inner[last + 1..])?))
}

pub fn read(text: &str, labels: &mut Labels, budget: &Budget) -> Result<Lts, Malformed> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let lines = ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end]));
    let mut lines = (1..).zip(lines).filter(|line| !line.1.trim_ascii().is_empty());
    let fail = |line, message: String| Malformed { line, message };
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
    let (mut sources, mut edges, mut highest) = (Vec::with_capacity(room), Vec::with_capacity(room), 0);
    for (line, text) in lines {
        budget.poll().map_err(|spent| fail(line, spent.to_string()))?;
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
        let (source, target) = (renumber(source), renumber(target));
        highest = highest.max(source.index()).max(target.index());
        sources.push(source);
        edges.push(Edge { event: labels.event(label), target });
    }
    if edges.len() != count as usize {
        return Err(fail(
            first,
            format!("the header declares {count} transitions, and the file has {}", edges.len()),
        ));
    }
    budget.reserve(40 * highest).map_err(|spent| fail(first, spent.to_string()))?;
    Ok(Lts::from_edges(highest + 1, &sources, edges))
}

/// `names` has the name of each event by its index.
pub fn write(lts: &Lts, names: &[String], out: &mut dyn Write) -> io::Result<()> {
    let mut labels = vec![String::new(); names.len()];
    for event in lts.events() {
        let name = if event == Event::TAU { "tau" } else { &names[event.index()] };
        if event != Event::TAU && matches!(name, "tau" | "i") {
            return Err(io::Error::other(format!(
                "the visible event `{name}` would be read back as hidden; rename it"
            )));
        }
        labels[event.index()] = format!(",\"{name}\",");
    }
    writeln!(out, "des (0,{},{})", lts.edge_count(), lts.state_count())?;
    let (mut lines, mut source, mut target) = (String::new(), itoa::Buffer::new(), itoa::Buffer::new());
    for state in lts.states() {
        let source = source.format(state.0);
        lts.edges(state).iter().for_each(|edge| {
            lines.extend(["(", source, &labels[edge.event.index()], target.format(edge.target.0), ")\n"])
        });
        if lines.len() > 1 << 16 {
            out.write_all(lines.as_bytes())?;
            lines.clear();
        }
    }
    out.write_all(lines.as_bytes())
}
