//! A finite suite that fails every system of a bounded number of states that does not refine the specification.
//!
//! A shortest way to a fault never repeats a pair of a node and a state. Peleska, Huang and Cavalcanti therefore try all
//! traces shorter than the number of pairs. Counting the states that have been told apart cuts far sooner:
//!
//! - The *cover* has one trace for each pair of a class and a node that has been seen. Those are different pairs.
//! - Take a shortest way from the cover to a fault. Its pairs differ from each other, and from those of the cover.
//! - Pairs with one node then have different states, and so have pairs of different classes. So the system has at least
//!   one state for each class, and one more for each time that the way meets that class with its most frequent node.
//!
//! That surplus is the *weight* of a trace. One whose weight needs more states than the system has is not extended.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::minimal::Minimal;
use super::observer::{ClassId, Observer};
use super::tester::{Stop, Tester};
use crate::event::Event;
use crate::lts::normal::NodeId;

id!(TraceId);

struct Trace {
    parent: Option<(TraceId, Event)>,
    pair: (ClassId, NodeId),
    is_in_cover: bool,
}

pub struct Suite<'m> {
    minimal: &'m Minimal,
    observer: Observer<'m>,
    extra_states: usize,
    traces: Vec<Trace>,
    cover: FxHashSet<(ClassId, NodeId)>,
    classes: FxHashSet<ClassId>,
    /// Those that are yet to be extended, lightest first.
    pending: BinaryHeap<Reverse<(usize, TraceId)>>,
}

impl<'m> Suite<'m> {
    /// `repeats` is for a system that makes choices of its own.
    pub fn new(minimal: &'m Minimal, extra_states: usize, repeats: Option<u32>) -> Self {
        Suite {
            minimal,
            observer: Observer::new(minimal, repeats),
            extra_states,
            traces: Vec::new(),
            cover: FxHashSet::default(),
            classes: FxHashSet::default(),
            pending: BinaryHeap::new(),
        }
    }

    /// The states that the system is known to have.
    pub fn states_seen(&self) -> usize {
        self.classes.len()
    }

    /// The most that it is assumed to have.
    pub fn states_assumed(&self) -> usize {
        self.minimal.nodes.len().max(self.states_seen()).saturating_add(self.extra_states)
    }

    /// The tests so far are complete for systems of up to so many states.
    pub fn complete_for(&self) -> Option<usize> {
        match self.pending.peek() {
            _ if self.traces.is_empty() => None,
            Some(&Reverse((0, _))) => None,
            Some(&Reverse((weight, _))) => Some((self.states_seen() + weight - 1).min(self.states_assumed())),
            None => Some(self.states_assumed()),
        }
    }

    pub fn run(&mut self, tester: &mut Tester) -> Result<(), Stop> {
        let class = self.observer.classify(tester, &[], NodeId::INITIAL)?;
        self.add(None, (class, NodeId::INITIAL));
        while let Some(&Reverse((weight, parent))) = self.pending.peek()
            && self.states_seen() + weight <= self.states_assumed()
        {
            let (class, node) = self.traces[parent.index()].pair;
            let mut children = Vec::new();
            for event in self.observer.enabled_in(class).to_vec() {
                let target = self.minimal.after(node, event).expect("the tester has allowed it");
                let trace = [self.events(parent), vec![event]].concat();
                children.push((event, (self.observer.classify(tester, &trace, target)?, target)));
            }
            self.pending.pop();
            for (event, pair) in children {
                self.add(Some((parent, event)), pair);
            }
        }
        Ok(())
    }

    /// Looks at the cover again, to see that the system makes no choices.
    pub fn repeat(&self, tester: &mut Tester, times: u32) -> Result<(), Stop> {
        for (number, trace) in self.traces.iter().enumerate().filter(|entry| entry.1.is_in_cover) {
            let events = self.events(TraceId::new(number));
            for _ in 0..times {
                if self.observer.enabled(tester, &events)? != self.observer.enabled_in(trace.pair.0) {
                    return Err(Stop::Inconsistent(events));
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, parent: Option<(TraceId, Event)>, pair: (ClassId, NodeId)) {
        self.classes.insert(pair.0);
        self.traces.push(Trace { parent, pair, is_in_cover: self.cover.insert(pair) });
        let id = TraceId::new(self.traces.len() - 1);
        self.pending.push(Reverse((self.weight(id), id)));
    }

    /// The trace and its prefixes.
    fn backwards(&self, id: TraceId) -> impl Iterator<Item = &Trace> {
        std::iter::successors(Some(&self.traces[id.index()]), |trace| {
            trace.parent.map(|parent| &self.traces[parent.0.index()])
        })
    }

    fn events(&self, id: TraceId) -> Vec<Event> {
        let mut events = Vec::from_iter(self.backwards(id).filter_map(|trace| Some(trace.parent?.1)));
        events.reverse();
        events
    }

    fn weight(&self, id: TraceId) -> usize {
        let mut visits = FxHashMap::<(ClassId, NodeId), usize>::default();
        let mut most = FxHashMap::<ClassId, usize>::default();
        for trace in self.backwards(id).take_while(|trace| !trace.is_in_cover) {
            let count = visits.entry(trace.pair).or_default();
            *count += 1;
            let most = most.entry(trace.pair.0).or_default();
            *most = (*most).max(*count);
        }
        most.values().sum()
    }
}
