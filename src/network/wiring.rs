//! Works out what the operators above the components make of a joint step, from the operators themselves and
//! not from the compiled rules. It visits only the operators above those that move, so a long trace of a
//! large network can be replayed.

use std::collections::BTreeMap;

use crate::event::Event;
use crate::network::{ComponentId, Network, Rule, Shape};
use crate::process::{Definitions, Halt, Operator, Processes};

/// An event, and the name that it had before it was hidden.
type Label = (Event, Event);

/// An operator by its number, and a position among its operands.
type Socket = Option<(usize, usize)>;

pub struct Wiring {
    /// Each with its number of operands and its own socket. Operands come after their operator.
    operators: Vec<(Operator, usize, Socket)>,
    components: Vec<Socket>,
}

/// The event of a rule, under the name that it had before it was hidden.
pub fn shown<D: Definitions>(processes: &mut Processes<D>, wiring: Option<&Wiring>, rule: &Rule) -> Event {
    match wiring {
        _ if rule.event != Event::TAU => rule.event,
        Some(wiring) => wiring.shown(processes, rule).ok().flatten().unwrap_or(Event::TAU),
        None => rule.parties.first().map_or(Event::TAU, |party| party.event),
    }
}

impl Wiring {
    pub fn new(shape: &Shape, network: &Network) -> Option<Wiring> {
        let mut operators = Vec::new();
        let mut leaves = vec![None; network.start.len()];
        let mut pending = vec![(shape, None)];
        while let Some((shape, socket)) = pending.pop() {
            match shape {
                Shape::Leaf(leaf) | Shape::Nested(leaf, _) => leaves[leaf.index()] = socket,
                Shape::Control(..) | Shape::Operator(Operator::Prioritise(_) | Operator::Chase, _) => {
                    return None;
                }
                Shape::Operator(operator, operands) => {
                    pending.extend(
                        operands
                            .iter()
                            .enumerate()
                            .map(|(position, operand)| (operand, Some((operators.len(), position)))),
                    );
                    operators.push((operator.clone(), operands.len(), socket));
                }
            }
        }
        Some(Wiring {
            operators,
            components: network
                .components
                .iter()
                .map(|component| leaves[component.leaves[0].index()])
                .collect(),
        })
    }

    /// The name to show for the rule's event, if the operators do let just its parties move with that result.
    pub fn shown<D: Definitions>(
        &self,
        processes: &mut Processes<D>,
        rule: &Rule,
    ) -> Result<Option<Event>, Halt> {
        Ok(self.labels(processes, rule)?.into_iter().find(|label| label.0 == rule.event).map(|label| label.1))
    }

    /// The names that a component's event would be shown by, if it had partners.
    pub fn outer_names<D: Definitions>(
        &self,
        processes: &mut Processes<D>,
        component: ComponentId,
        event: Event,
    ) -> Result<Vec<Event>, Halt> {
        let mut socket = self.components[component.index()];
        let mut rising = vec![event];
        let mut hidden = Vec::new();
        while let Some((number, position)) = socket {
            let (operator, _, outer) = &self.operators[number];
            for event in std::mem::take(&mut rising) {
                let is_linked = |link: &&(Event, Event)| [link.0, link.1][position] == event;
                match *operator {
                    Operator::Hide(set) if processes.contains(set, event)? => hidden.push(event),
                    Operator::Project(set) if !processes.contains(set, event)? => hidden.push(event),
                    Operator::Linked(links) if processes.terms[links].iter().any(|link| is_linked(&link)) => {
                        hidden.extend(processes.terms[links].iter().filter(is_linked).map(|link| link.0))
                    }
                    Operator::Rename(relation)
                        if processes.terms.images(relation, event).next().is_some() =>
                    {
                        rising.extend(processes.terms.images(relation, event))
                    }
                    _ => rising.push(event),
                }
            }
            socket = *outer;
        }
        hidden.append(&mut rising);
        Ok(hidden)
    }

    /// Whether some operator above the component hides an event that has this name there.
    pub fn hides<D: Definitions>(
        &self,
        processes: &mut Processes<D>,
        component: ComponentId,
        event: Event,
    ) -> Result<bool, Halt> {
        let mut socket = self.components[component.index()];
        while let Some((number, _)) = socket {
            let (operator, _, outer) = &self.operators[number];
            let hides = match *operator {
                Operator::Hide(set) => processes.contains(set, event)?,
                Operator::Project(set) => !processes.contains(set, event)?,
                Operator::Linked(links) => processes.terms[links].iter().any(|link| link.0 == event),
                _ => false,
            };
            if hides {
                return Ok(true);
            }
            socket = *outer;
        }
        Ok(false)
    }

    pub fn labels<D: Definitions>(
        &self,
        processes: &mut Processes<D>,
        rule: &Rule,
    ) -> Result<Vec<Label>, Halt> {
        let mut pending: BTreeMap<Socket, Vec<Label>> = rule
            .parties
            .iter()
            .map(|party| (self.components[party.component.index()], vec![(party.event, party.event)]))
            .collect();
        while let Some((&Some((number, _)), _)) = pending.last_key_value() {
            let moves: Vec<(usize, Vec<Label>)> = pending
                .split_off(&Some((number, 0)))
                .into_iter()
                .filter_map(|(socket, labels)| Some((socket?.1, labels)))
                .collect();
            let (operator, operands, socket) = &self.operators[number];
            let mut labels = Vec::new();
            for &label in &moves[0].1 {
                through(processes, operator, *operands, &moves, label, &mut labels)?;
            }
            pending.insert(*socket, labels);
        }
        Ok(pending.into_values().flatten().collect())
    }
}

/// What becomes of one label of the first operand that moves.
fn through<D: Definitions>(
    processes: &mut Processes<D>,
    operator: &Operator,
    operands: usize,
    moves: &[(usize, Vec<Label>)],
    label @ (event, shown): Label,
    labels: &mut Vec<Label>,
) -> Result<(), Halt> {
    let can_do = |mover: &(usize, Vec<Label>), event| mover.1.iter().any(|label| label.0 == event);
    let by = |count: usize| {
        (moves.len() == count && moves.iter().all(|mover| can_do(mover, event))).then_some(label)
    };
    match *operator {
        _ if event == Event::TICK => labels.extend(by(operands)),
        _ if !event.is_named() => labels.extend(by(1)),
        Operator::Shared(set) if processes.contains(set, event)? => labels.extend(by(operands)),
        Operator::Alphabetised(alphabets) => {
            let sets = processes.terms[alphabets].clone();
            let owns: Vec<bool> = moves
                .iter()
                .map(|mover| processes.contains(sets[mover.0], event))
                .collect::<Result<_, _>>()?;
            labels.extend(by(processes.owner_count(alphabets, event)?).filter(|_| !owns.contains(&false)));
        }
        Operator::Linked(links) => {
            let mut links =
                processes.terms[links].iter().filter(|link| [link.0, link.1][moves[0].0] == event);
            match moves {
                [_, right] => {
                    labels.extend(links.any(|link| can_do(right, link.1)).then_some((Event::TAU, shown)))
                }
                _ => labels.extend(links.next().is_none().then_some(label)),
            }
        }
        Operator::Hide(set) if processes.contains(set, event)? => labels.push((Event::TAU, shown)),
        Operator::Project(set) if !processes.contains(set, event)? => labels.push((Event::TAU, shown)),
        Operator::Rename(relation) if processes.terms.images(relation, event).next().is_some() => {
            labels.extend(processes.terms.images(relation, event).map(|image| (image, image)));
        }
        _ => labels.extend(by(1)),
    }
    Ok(())
}
