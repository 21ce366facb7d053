//! Tells states of the system apart from outside. The experiments depend only on the answers so far, so traces that get
//! different classes lead to different states.

use rustc_hash::FxHashMap;

use super::minimal::{Minimal, hitting_sets, initials};
use super::tester::{Stop, Tester};
use crate::event::{Event, Model};
use crate::lts::normal::NodeId;

id!(
    /// A node of the tree of experiments. The classes are its leaves.
    ClassId
);

/// For each repeat, the runs that may be spent on getting a system that chooses to perform a trace again.
const ATTEMPTS: u32 = 200;

struct Class {
    /// The events that its states can perform.
    enabled: Vec<Event>,
    /// The nodes of the specification that would have given the same answers.
    candidates: Vec<NodeId>,
    /// The next experiment. Its result is how much of it is performed.
    separator: Option<Vec<Event>>,
}

pub struct Observer<'m> {
    minimal: &'m Minimal,
    /// If the system makes choices of its own, how often each experiment is tried.
    repeats: Option<u32>,
    classes: Vec<Class>,
    by_events: FxHashMap<Vec<Event>, ClassId>,
    by_result: FxHashMap<(ClassId, usize), ClassId>,
}

impl<'m> Observer<'m> {
    pub fn new(minimal: &'m Minimal, repeats: Option<u32>) -> Self {
        Observer {
            minimal,
            repeats,
            classes: Vec::new(),
            by_events: FxHashMap::default(),
            by_result: FxHashMap::default(),
        }
    }

    pub fn enabled_in(&self, class: ClassId) -> &[Event] {
        &self.classes[class.index()].enabled
    }

    /// For a trace that the system has performed before.
    fn reach(&self, tester: &mut Tester, trace: &[Event]) -> Result<(), Stop> {
        for _ in 0..self.repeats.map_or(1, |repeats| repeats.saturating_mul(ATTEMPTS)) {
            if tester.reach(trace)? {
                return Ok(());
            }
        }
        Err(Stop::Inconsistent(trace.to_vec()))
    }

    /// Sorted. Whatever the system does or refuses wrongly after the trace comes to light here.
    pub fn enabled(&self, tester: &mut Tester, trace: &[Event]) -> Result<Vec<Event>, Stop> {
        let mut found = Vec::new();
        let mut refusals = 0;
        while refusals < self.repeats.unwrap_or(1) {
            self.reach(tester, trace)?;
            let performed = tester.offer(&tester.all_but(&found))?;
            refusals = if performed.is_some() { 0 } else { refusals + 1 };
            found.extend(performed);
        }
        found.sort_unstable();
        Ok(found)
    }

    /// A system that chooses may refuse in one run what it has accepted in another.
    fn try_refusals(&self, tester: &mut Tester, trace: &[Event], node: NodeId) -> Result<(), Stop> {
        let Some(repeats) = self.repeats.filter(|_| tester.specification.model != Model::Traces) else {
            return Ok(());
        };
        let sets = hitting_sets(&self.minimal.nodes[node.index()], tester.specification.budget)?;
        for set in sets.ok_or(Stop::OutOfOffers)? {
            for _ in 0..repeats {
                self.reach(tester, trace)?;
                tester.offer(&set)?;
            }
        }
        Ok(())
    }

    /// The trace leads the specification to the node.
    pub fn classify(&mut self, tester: &mut Tester, trace: &[Event], node: NodeId) -> Result<ClassId, Stop> {
        let enabled = self.enabled(tester, trace)?;
        self.try_refusals(tester, trace, node)?;
        if !self.by_events.contains_key(&enabled) {
            let nodes = (0..self.minimal.nodes.len()).map(NodeId::new);
            let candidates =
                nodes.filter(|node| initials(&self.minimal.nodes[node.index()]) == enabled).collect();
            let class = self.add(enabled.clone(), candidates, tester)?;
            self.by_events.insert(enabled.clone(), class);
        }
        let mut class = self.by_events[&enabled];
        while let Some(separator) = &self.classes[class.index()].separator {
            let mut result = 0;
            for _ in 0..self.repeats.unwrap_or(1) {
                self.reach(tester, trace)?;
                result = result.max(tester.extend(separator)?);
                if result == separator.len() {
                    break;
                }
            }
            if !self.by_result.contains_key(&(class, result)) {
                let mut candidates = self.classes[class.index()].candidates.clone();
                candidates.retain(|&node| self.minimal.prefix(node, separator) == result);
                let narrower = self.add(enabled.clone(), candidates, tester)?;
                self.by_result.insert((class, result), narrower);
            }
            class = self.by_result[&(class, result)];
        }
        Ok(class)
    }

    fn add(
        &mut self,
        enabled: Vec<Event>,
        mut candidates: Vec<NodeId>,
        tester: &Tester,
    ) -> Result<ClassId, Stop> {
        let mut separator = None;
        while separator.is_none() && candidates.len() > 1 {
            // In a counter or a buffer, what parts the middle two parts most of the others as well.
            let middle = candidates.len() / 2;
            separator = self
                .minimal
                .separator([candidates[middle - 1], candidates[middle]], tester.specification.budget)?;
            if separator.is_none() {
                candidates.remove(middle);
            }
        }
        self.classes.push(Class { enabled, candidates, separator });
        Ok(ClassId::new(self.classes.len() - 1))
    }
}
