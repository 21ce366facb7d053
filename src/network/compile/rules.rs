//! The rules of an operator, from those of its operands.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Compiler, Context, Draft, Fragment};
use crate::event::Event;
use crate::network::{GroupId, Party, Rider, Rule};
use crate::process::{Definitions, EventSetId, Halt, Operator, PriorityId};

/// For each event, the rules of each operand that has any.
type Joint = IndexMap<Event, Vec<Vec<Rule>>, FxBuildHasher>;

fn add(fragment: &mut Fragment, event: Event, mut rules: Vec<Rule>) {
    let known = fragment.entry(event).or_default();
    if known.len() < rules.len() {
        std::mem::swap(known, &mut rules);
    }
    known.extend(rules);
}

/// Adds the smaller to the larger, so that a long chain of operators stays cheap.
fn merge(fragments: Vec<Fragment>) -> Fragment {
    let merge = |one: Fragment, other: Fragment| {
        let (mut large, small) = if one.len() >= other.len() { (one, other) } else { (other, one) };
        for (event, rules) in small {
            add(&mut large, event, rules);
        }
        large
    };
    fragments.into_iter().reduce(merge).unwrap_or_default()
}

impl Draft {
    fn group(&mut self, rules: Vec<Rule>) -> GroupId {
        self.network.groups.push(rules);
        GroupId::new(self.network.groups.len() - 1)
    }
}

impl Compiler<'_, '_> {
    pub(super) fn combine(
        &mut self,
        operator: &Operator,
        mut operands: Vec<Fragment>,
        context: Context,
        draft: &mut Draft,
    ) -> Result<Fragment, Halt> {
        if operator.is_parallel() {
            return self.parallel(operator, operands, context, draft);
        }
        let mut fragment = operands.remove(0);
        match *operator {
            Operator::Hide(set) | Operator::Project(set) => {
                let hidden = if *operator == Operator::Hide(set) {
                    self.events_in(&fragment, set, draft)?
                } else {
                    self.events_by(&fragment, set, false)?
                };
                for event in hidden {
                    let rules = fragment.remove(&event).unwrap_or_default();
                    add(&mut fragment, Event::TAU, rules);
                }
            }
            Operator::Rename(relation) => {
                for (event, rules) in std::mem::take(&mut fragment) {
                    let mut images: Vec<Event> = self.processes.terms.images(relation, event).collect();
                    let last = images.pop().unwrap_or(event);
                    for image in images {
                        add(&mut fragment, image, rules.clone());
                    }
                    add(&mut fragment, last, rules);
                }
            }
            Operator::Prioritise(priority) => self.prioritise(priority, &mut fragment, draft)?,
            _ => {
                if let Some(hidden) = fragment.remove(&Event::TAU) {
                    let group = draft.group(hidden);
                    for rule in fragment.values_mut().flatten() {
                        rule.riders.push(Rider::Chase(group));
                    }
                }
            }
        }
        Ok(fragment)
    }

    /// Goes through whichever is smaller, the set or the fragment.
    fn events_in(&mut self, fragment: &Fragment, set: EventSetId, draft: &Draft) -> Result<Vec<Event>, Halt> {
        let classes = &draft.labels.classes;
        let limit = fragment.len().saturating_sub(classes.len());
        let Some(members) = self.processes.definitions.members(set, limit)? else {
            return self.events_by(fragment, set, true);
        };
        let mut events: Vec<Event> =
            members.iter().copied().filter(|event| fragment.contains_key(event)).collect();
        for &class in classes.iter().filter(|class| fragment.contains_key(class)) {
            events.extend(self.processes.contains(set, class)?.then_some(class));
        }
        Ok(events)
    }

    /// The named events that are, or are not, in the set.
    fn events_by(&mut self, fragment: &Fragment, set: EventSetId, wanted: bool) -> Result<Vec<Event>, Halt> {
        let mut events = Vec::new();
        for &event in fragment.keys().filter(|event| event.is_named()) {
            events.extend((self.processes.contains(set, event)? == wanted).then_some(event));
        }
        Ok(events)
    }

    fn parallel(
        &mut self,
        operator: &Operator,
        mut operands: Vec<Fragment>,
        context: Context,
        draft: &mut Draft,
    ) -> Result<Fragment, Halt> {
        let mut joint = Joint::default();
        let count = operands.len();
        // As in `P [| A |] STOP` and `P [| A |] SKIP`.
        let blocks_on_purpose =
            operands.iter().any(|fragment| fragment.keys().all(|&event| event == Event::TICK));
        for (position, fragment) in operands.iter_mut().enumerate() {
            self.processes.budget.poll()?;
            // Each event that is not the operand's alone, with the name under which it waits for partners.
            let same = |events: Vec<Event>| events.into_iter().map(|event| (event, event)).collect();
            let shared: Vec<(Event, Event)> = match *operator {
                Operator::Shared(set) => same(self.events_in(fragment, set, draft)?),
                Operator::Alphabetised(alphabets) => {
                    same(self.events_in(fragment, self.processes.terms[alphabets][position], draft)?)
                }
                Operator::Linked(links) => self.processes.terms[links]
                    .iter()
                    .map(|&(left, right)| ([left, right][position], left))
                    .collect(),
                _ => Vec::new(),
            };
            for (event, name) in shared.into_iter().chain([(Event::TICK, Event::TICK)]) {
                joint.entry(name).or_default().extend(fragment.remove(&event));
            }
            if let Operator::Alphabetised(_) = operator {
                fragment.retain(|event, _| !event.is_named());
            }
        }
        let mut matched = FxHashSet::default();
        let mut unmatched = Vec::new();
        let mut fragment = merge(operands);
        for (event, alternatives) in joint {
            let (needed, result) = match *operator {
                Operator::Alphabetised(alphabets) if event.is_named() => {
                    (self.processes.owner_count(alphabets, event)?, event)
                }
                Operator::Linked(_) if event.is_named() => (count, Event::TAU),
                _ => (count, event),
            };
            if alternatives.len() == needed {
                matched.insert(self.processes.definitions.channel(event));
                add(&mut fragment, result, self.product(alternatives, context, draft)?);
            } else if event.is_named() && !alternatives.is_empty() && !blocks_on_purpose {
                unmatched.push(event);
            }
        }
        // That some values of a channel find no partner is the rule.
        unmatched.sort_by(|&a, &b| self.processes.definitions.compare_events(a, b));
        unmatched.retain(|&event| matched.insert(self.processes.definitions.channel(event)));
        draft.remarks.unmatched.extend(unmatched);
        Ok(fragment)
    }

    /// Every way to fire one rule from each list.
    pub(super) fn product(
        &mut self,
        mut alternatives: Vec<Vec<Rule>>,
        context: Context,
        draft: &mut Draft,
    ) -> Result<Vec<Rule>, Halt> {
        let count = alternatives.iter().fold(1, |count: usize, rules| count.saturating_mul(rules.len()));
        let longest =
            (0..alternatives.len()).max_by_key(|&position| alternatives[position].len()).unwrap_or_default();
        // All the parties to a class must take the same event of it, which a group could not promise.
        let is_class = |party: &Party| {
            draft.labels.classes.binary_search(&party.event).is_ok()
                && draft.network.components[party.component.index()].machine.is_program()
        };
        let has_class = || alternatives.iter().flatten().flat_map(|rule| &rule.parties).any(is_class);
        if count > self.thresholds.product && context != Context::Chase && !has_class() {
            // The longest list stays, so that the rules still have parties to be found by.
            for (_, rules) in alternatives
                .iter_mut()
                .enumerate()
                .filter(|(position, rules)| *position != longest && rules.len() > 1)
            {
                *rules = vec![Rule {
                    riders: vec![Rider::AnyOf(draft.group(std::mem::take(rules)))],
                    ..Rule::default()
                }];
            }
        } else {
            self.processes.budget.reserve(count.saturating_mul(2 * size_of::<Rule>()))?;
        }
        let join = |mut rules: Vec<Rule>, others: Vec<Rule>| match &others[..] {
            [only] => {
                for rule in &mut rules {
                    rule.absorb(only);
                }
                rules
            }
            _ => rules.iter().flat_map(|rule| others.iter().map(|other| rule.join(other))).collect(),
        };
        Ok(alternatives.into_iter().reduce(join).unwrap_or_default())
    }

    fn prioritise(
        &mut self,
        priority: PriorityId,
        fragment: &mut Fragment,
        draft: &mut Draft,
    ) -> Result<(), Halt> {
        let mut blockers = FxHashMap::<usize, Option<GroupId>>::default();
        let mut riders = Vec::new();
        for &lower in fragment.keys().filter(|event| event.is_named()) {
            let class = self.processes.priority_class(priority, lower)?;
            if let std::collections::hash_map::Entry::Vacant(unknown) = blockers.entry(class) {
                self.processes.budget.poll()?;
                let mut above = Vec::new();
                for (&upper, rules) in fragment.iter() {
                    if self.processes.outranks(priority, upper, lower)? {
                        above.extend_from_slice(rules);
                    }
                }
                unknown.insert((!above.is_empty()).then(|| draft.group(above)));
            }
            riders.extend(blockers[&class].map(|group| (lower, Rider::Unless(group))));
        }
        for (event, rider) in riders {
            for rule in fragment.entry(event).or_default().iter_mut() {
                rule.riders.push(rider.clone());
            }
        }
        Ok(())
    }
}
