//! A table for a process whose wide inputs ignore their values, such as a server that only counts its clients.
//! One event of each input stands for all, so the table does not grow with their number.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::cspm::eval::{BlindInput, Evaluator};
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::{Machine, Origin};
use crate::process::{CallId, Halt, Operator, Processes, TermId};

/// The most states and edges together, and the most values of one input.
const SIZE_LIMIT: usize = 4_000_000;

#[derive(Default)]
struct Classes {
    /// The first event of each input that has been listed.
    known: FxHashMap<BlindInput, Event>,
    aliases: FxHashMap<Event, Event>,
    sizes: FxHashMap<Event, usize>,
    /// Those of plain prefixes, which must be in no class.
    plain: Vec<Event>,
}

impl Classes {
    /// The event that stands for all of an input's. `None` unless those are new, or just those of an earlier input.
    fn of(&mut self, input: CallId, processes: &mut Processes<Evaluator>) -> Result<Option<Event>, Halt> {
        let Some(key) = processes.definitions.blind_input(input)? else { return Ok(None) };
        if let Some(&first) = self.known.get(&key) {
            return Ok(Some(first));
        }
        let listed = processes.listed(input)?;
        let Operator::Prefix(events) = processes.terms[listed].operator.clone() else { return Ok(None) };
        let Some(&own) = events.first() else { return Ok(None) };
        let earlier = self.aliases.get(&own).copied();
        let first = earlier.unwrap_or(own);
        if events.iter().any(|event| self.aliases.get(event).copied() != earlier)
            || *self.sizes.entry(first).or_insert(events.len()) != events.len()
            || self.known.len() * events.len() > SIZE_LIMIT
        {
            return Ok(None);
        }
        self.aliases.extend(events.iter().map(|&event| (event, first)));
        self.known.insert(key, first);
        Ok(Some(first))
    }

    /// One event for each input that is running. `None` if some operator could tell its events apart.
    fn focus(
        &mut self,
        state: TermId,
        processes: &mut Processes<Evaluator>,
    ) -> Result<Option<Vec<Event>>, Halt> {
        use Operator::*;
        let mut focus = Vec::new();
        let mut pending = vec![state];
        while let Some(term) = pending.pop() {
            pending.extend(processes.terms[term].running().map(|operand| operand.1));
            match processes.terms[term].operator {
                Input(input, width) if width <= SIZE_LIMIT as u64 => {
                    let Some(event) = self.of(input, processes)? else { return Ok(None) };
                    focus.extend((!focus.contains(&event)).then_some(event));
                }
                Prefix(ref events) => self.plain.extend(events.iter()),
                Stop | Skip | Div | Fault(_) | Internal | External | Slide | Interrupt | Sequence => {}
                _ => return Ok(None),
            }
        }
        Ok(Some(focus))
    }
}

/// `None` if the process is not of that kind.
pub fn table(root: TermId, processes: &mut Processes<Evaluator>) -> Result<Option<Machine>, Halt> {
    let mut classes = Classes::default();
    let mut states = IndexSet::<TermId, FxBuildHasher>::from_iter([root]);
    let mut lts = Lts::default();
    let mut row = Vec::new();
    while let Some(&state) = states.get_index(lts.state_count()) {
        let Some(focus) = classes.focus(state, processes)? else { return Ok(None) };
        let size = states.len() + lts.edge_count();
        // One without such inputs near its start is left to the plain table.
        if size > if classes.known.is_empty() { SIZE_LIMIT / 1000 } else { SIZE_LIMIT } {
            return Ok(None);
        }
        processes.focused(Some(Rc::from(focus)), |processes| {
            for step in processes.steps(state)?.iter() {
                let target = states.insert_full(processes.target(state, step)?).0;
                row.push(Edge { event: step.event, target: StateId::new(target) });
            }
            Ok::<_, Halt>(())
        })?;
        lts.push_state(&mut row);
    }
    let Classes { aliases, plain, .. } = classes;
    if plain.iter().any(|event| aliases.contains_key(event)) {
        return Ok(None);
    }
    let states = states.into_iter().collect();
    let origin = Origin::Terms { states, open: Vec::new(), ranks: Arc::from([]), aliases };
    Ok(Some(Machine { lts: Arc::new(lts), origin }))
}
