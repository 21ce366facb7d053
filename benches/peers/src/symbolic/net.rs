//! Reads a network of automata for the peers, from this plain form of CSPm:
//!
//!     channel t : {0..1}
//!     U0_0 = t.0 -> U0_1 [] t.1 -> U0_0
//!     U0_1 = STOP
//!     UNIT(0) = U0_0
//!     A(0) = {t.0, t.1}
//!     SYSTEM = || u : {0..0} @ [A(u)] UNIT(u)

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use crate::Outcome;

/// The steps `(from, to)` that one unit can take on one event.
pub type Steps = BTreeSet<(u32, u32)>;

/// The events that involve the same units.
pub struct Group {
    /// In ascending order.
    pub units: Vec<usize>,
    /// Each event has the steps of each of `units`.
    pub events: Vec<Vec<Steps>>,
}

impl Group {
    /// Whether the unit at this position in `units` ever moves. Otherwise a relation need only read it.
    pub fn writes(&self, position: usize) -> bool {
        self.events.iter().flat_map(|event| &event[position]).any(|(from, to)| from != to)
    }
}

pub struct Net {
    /// The number of states of each unit. Every unit starts in its state 0.
    pub sizes: Vec<u32>,
    /// In the order of their units.
    pub groups: Vec<Group>,
}

type Definitions<'a> = HashMap<&'a str, &'a str>;

fn body<'a>(definitions: &Definitions<'a>, name: &str) -> Outcome<&'a str> {
    Ok(definitions.get(name).ok_or_else(|| format!("`{name}` is not defined"))?)
}

fn event(text: &str) -> Outcome<u32> {
    let number = text.trim().strip_prefix("t.").and_then(|number| number.parse().ok());
    Ok(number.ok_or_else(|| format!("`{text}` is not an event"))?)
}

/// A unit's number of states, and its steps on each event of its alphabet. States that it cannot reach
/// get no number, so that they cost the peers no bits.
fn automaton(definitions: &Definitions, unit: usize) -> Outcome<(u32, BTreeMap<u32, Steps>)> {
    let alphabet = body(definitions, &format!("A({unit})"))?.trim_matches(['{', '}']);
    let mut steps = BTreeMap::new();
    for text in alphabet.split_terminator(',') {
        steps.insert(event(text)?, Steps::new());
    }
    let mut states = vec![body(definitions, &format!("UNIT({unit})"))?];
    let mut numbers = HashMap::from([(states[0], 0)]);
    let mut from = 0;
    while let Some(state) = states.get(from as usize) {
        for choice in body(definitions, state)?.split("[]").filter(|&choice| choice != "STOP") {
            let (label, target) =
                choice.split_once("->").ok_or_else(|| format!("`{choice}` is not a prefix"))?;
            let Some(steps) = steps.get_mut(&event(label)?) else { continue };
            let to = *numbers.entry(target.trim()).or_insert_with(|| {
                states.push(target.trim());
                states.len() as u32 - 1
            });
            steps.insert((from, to));
        }
        from += 1;
    }
    Ok((from, steps))
}

impl Net {
    pub fn read(file: &Path) -> Outcome<Net> {
        let read = || Net::parse(&fs::read_to_string(file)?);
        read().map_err(|error| format!("{}: {error}", file.display()).into())
    }

    fn parse(text: &str) -> Outcome<Net> {
        let mut definitions = Definitions::new();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if !["--", "channel ", "assert "].iter().any(|start| line.starts_with(start)) {
                let (name, body) =
                    line.split_once(" = ").ok_or_else(|| format!("`{line}` is not a definition"))?;
                definitions.insert(name, body);
            }
        }
        let last: usize = body(&definitions, "SYSTEM")?
            .strip_prefix("|| u : {0..")
            .and_then(|rest| rest.strip_suffix("} @ [A(u)] UNIT(u)")?.parse().ok())
            .ok_or("`SYSTEM` is not `|| u : {0..N} @ [A(u)] UNIT(u)`")?;
        let mut sizes = Vec::new();
        let mut events = BTreeMap::<u32, (Vec<usize>, Vec<Steps>)>::new();
        for unit in 0..=last {
            let (size, alphabet) = automaton(&definitions, unit)?;
            sizes.push(size);
            for (event, steps) in alphabet {
                events.entry(event).or_default().extend([(unit, steps)]);
            }
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (units, steps) in events.into_values() {
            // An event that one of its units never offers cannot happen.
            if !steps.iter().any(Steps::is_empty) {
                groups.entry(units).or_default().push(steps);
            }
        }
        Ok(Net { sizes, groups: groups.into_iter().map(|(units, events)| Group { units, events }).collect() })
    }
}
