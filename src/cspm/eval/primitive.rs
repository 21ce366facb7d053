//! The built-in processes, and the built-in functions on processes.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::call::Site;
use super::environment::Env;
use super::prefix::choice;
use super::value::{Code, Set, Value};
use super::{Evaluator, Outcome, error};
use crate::compress::Compression;
use crate::cspm::builtin::Builtin;
use crate::event::Event;
use crate::process::{CallId, Definitions, Operator, Priority, TermId, Terms};

impl Evaluator<'_> {
    pub fn primitive(&mut self, call: CallId, terms: &mut Terms) -> Outcome<TermId> {
        let (site, values) = self.site(call);
        let values: Vec<Value> =
            values.to_vec().iter().map(|value| self.force(value)).collect::<Outcome<_>>()?;
        match site {
            Site::Timed(builtin) => {
                let idle = choice(&[(self.intern_event(values[0].clone()), call)], terms);
                let skip = terms.make(Operator::Skip, &[]);
                Ok(if builtin == Builtin::Stop {
                    idle
                } else {
                    terms.make(Operator::External, &[skip, idle])
                })
            }
            Site::Delay => {
                let next = self.after_tocks(&values[0], values[1].int() - 1, values[2].process());
                Ok(choice(&[(self.intern_event(values[0].clone()), next)], terms))
            }
            Site::Buffer(builtin) => self.buffer(builtin, &values, terms),
            Site::Function(Code::Builtin(builtin)) => self.builtin_process(builtin, call, &values, terms),
            _ => unreachable!("the other sites have bodies"),
        }
    }

    fn builtin_process(
        &mut self,
        builtin: Builtin,
        call: CallId,
        values: &[Value],
        terms: &mut Terms,
    ) -> Outcome<TermId> {
        use Builtin::*;
        let operator = match builtin {
            Stop => Operator::Stop,
            Skip => Operator::Skip,
            Div => Operator::Div,
            Run => Operator::Run(self.intern_event_set(&values[0].set())?),
            Chaos => Operator::Chaos(self.intern_event_set(&values[0].set())?),
            Wait => {
                let end = self.call(Site::Timed(Skip), values[..1].to_vec(), &Env::default());
                return Ok(terms.call(self.after_tocks(&values[0], values[1].int(), end)));
            }
            Buffer | WeakBuffer | SignalBuffer => {
                return self.buffer(builtin, &[values, &[Value::list(Vec::new())]].concat(), terms);
            }
            Loop => {
                let operands = [values[0].process(), call].map(|call| terms.call(call));
                return Ok(terms.make(Operator::Sequence, &operands));
            }
            TimedPriority => {
                let levels = vec![self.no_events()?, self.intern_event_set(&Set::of(values[..1].to_vec()))?];
                Operator::Prioritise(terms.priority(Priority::Levels(levels)))
            }
            Prioritise | PrioritiseNocache => {
                let sets = self.items(&values[1])?;
                if sets.is_empty() {
                    return error("`prioritise` needs at least one set of events");
                }
                let levels =
                    sets.iter().map(|set| self.force(set).and_then(|set| self.intern_event_set(&set.set())));
                Operator::Prioritise(terms.priority(Priority::Levels(levels.collect::<Outcome<_>>()?)))
            }
            Prioritisepo => {
                let order = terms.relation(self.partial_order(&values[1], &values[2], &values[3])?);
                Operator::Prioritise(terms.priority(Priority::Order(order)))
            }
            Chase | ChaseNocache => Operator::Chase,
            Deter => Operator::Deter,
            TraceWatchdog => Operator::TraceWatchdog(
                self.intern_event_set(&values[1].set())?,
                self.intern_event(values[2].clone()),
            ),
            FailureWatchdog => Operator::FailureWatchdog(
                self.intern_event_set(&values[1].set())?,
                self.intern_event(values[2].clone()),
            ),
            _ => Operator::Compress(
                Compression::named(builtin.name()).expect("every other function on processes compresses"),
            ),
        };
        let operands = values.iter().filter_map(|value| {
            if let Value::Process(call) = value { Some(terms.call(*call)) } else { None }
        });
        let operands: Vec<TermId> = operands.collect();
        Ok(terms.make(operator, &operands))
    }

    fn events_of(&mut self, set: &Value) -> Outcome<BTreeSet<Event>> {
        Ok(self.list(&set.set())?.members().iter().map(|event| self.intern_event(event.clone())).collect())
    }

    fn event_pairs(&mut self, set: &Value) -> Outcome<Vec<(Event, Event)>> {
        let pairs = self.list(&set.set())?;
        Ok(pairs
            .members()
            .iter()
            .map(Value::tuple)
            .map(|pair| (self.intern_event(pair[0].clone()), self.intern_event(pair[1].clone())))
            .collect())
    }

    pub fn check_distinct(&self, events: impl IntoIterator<Item = Event>, place: &str) -> Outcome<()> {
        let mut seen = FxHashSet::default();
        match events.into_iter().find(|&event| !seen.insert(event)) {
            Some(twice) => error(format!("{} appears twice {place}", self.event_name(twice))),
            None => Ok(()),
        }
    }

    /// The transitive closure, as pairs of an upper and a lower event.
    fn partial_order(&mut self, events: &Value, order: &Value, top: &Value) -> Outcome<Vec<(Event, Event)>> {
        let events = self.events_of(events)?;
        let order = self.event_pairs(order)?;
        let top = self.events_of(top)?;
        let mentioned = order.iter().flat_map(|&(upper, lower)| [upper, lower]).chain(top.iter().copied());
        if let Some(stray) = mentioned.into_iter().find(|event| !events.contains(event)) {
            return error(format!("{} is not among the events being prioritised", self.event_name(stray)));
        }
        let mut below: BTreeMap<Event, Vec<Event>> = BTreeMap::new();
        for &(upper, lower) in &order {
            below.entry(upper).or_default().push(lower);
        }
        let mut closure: Vec<_> =
            events.difference(&top).flat_map(|&event| [(Event::TAU, event), (Event::TICK, event)]).collect();
        for (&upper, direct) in &below {
            let mut seen = FxHashSet::default();
            let mut pending = direct.clone();
            while let Some(lower) = pending.pop() {
                self.budget.poll()?;
                if lower == upper || top.contains(&lower) {
                    let why =
                        if lower == upper { "itself" } else { "another event, yet is listed as maximal" };
                    return error(format!("{} lies below {why}", self.event_name(lower)));
                }
                if seen.insert(lower) {
                    closure.push((upper, lower));
                    pending.extend(below.get(&lower).into_iter().flatten());
                }
            }
        }
        Ok(closure)
    }

    /// The values are the capacity, the signals, the pairs of input and output, and the pairs now held.
    fn buffer(&mut self, builtin: Builtin, values: &[Value], terms: &mut Terms) -> Outcome<TermId> {
        let [capacity, signals @ .., pairs, held] = values else { unreachable!("a buffer has these values") };
        let pairs = self.event_pairs(pairs)?;
        let held = held.seq().items().to_vec();
        let signals: Vec<Event> = signals.iter().map(|signal| self.intern_event(signal.clone())).collect();
        if capacity.int() < 1 {
            return error("a buffer needs a capacity of at least 1");
        }
        self.check_distinct(
            pairs.iter().flat_map(|&(input, output)| [input, output]).chain(signals.iter().copied()),
            "among a buffer's events",
        )?;
        let mut holding = |held: Vec<Value>| {
            self.call(
                Site::Buffer(builtin),
                [&values[..values.len() - 1], &[Value::list(held)]].concat(),
                &Env::default(),
            )
        };
        let mut edges = Vec::new();
        let surplus = held.len() as i64 - capacity.int();
        if surplus < 0 || surplus == 0 && builtin == Builtin::WeakBuffer {
            edges.extend(
                (0..)
                    .zip(&pairs)
                    .map(|(number, pair)| (pair.0, holding([&held[..], &[Value::Int(number)]].concat()))),
            );
        }
        if let Some((first, rest)) = held.split_first() {
            edges.push((pairs[first.int() as usize].1, holding(rest.to_vec())));
        }
        match builtin {
            Builtin::SignalBuffer if surplus == 0 || held.is_empty() => {
                edges.push((signals[usize::from(held.is_empty())], holding(held)))
            }
            Builtin::WeakBuffer if surplus > 0 => {
                edges = vec![(signals[0], self.constant_process(Builtin::Stop, None))]
            }
            _ => {}
        }
        Ok(choice(&edges, terms))
    }
}
