//! Labels: the few things that a network's rules have to tell apart, among a channel's many events.
//!
//! Every event that has a number when the network is compiled is its own label. The beginning of an event,
//! such as `get.1`, can have a number too, and stands for all its completions that have no longer label. Each
//! set is cut along the beginnings that it mentions, so it holds either all of a label's events or none.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::set::SMALL;
use super::value::{Set, SetForm, Tag, Value};
use super::{Evaluator, Outcome};
use crate::event::Event;
use crate::process::Definitions;
use crate::stack::deeper;

/// Without its last piece.
fn shortened(partial: &Value) -> Option<Value> {
    let Value::Data(tag, fields) = partial else { return None };
    let (last, init) = fields.split_last()?;
    Some(Value::Data(*tag, init.iter().cloned().chain(shortened(last)).collect()))
}

fn channel(event: &Value) -> Option<Tag> {
    if let Value::Data(tag, _) = event { Some(*tag) } else { None }
}

impl Evaluator<'_> {
    /// The first event that has no number yet.
    pub fn horizon(&self) -> Event {
        Event::new(Event::FIRST.index() + self.events.len())
    }

    /// Numbers whatever the sets so far mention on the channels of these events.
    pub fn cut_channels(&mut self, beginnings: &[Event]) -> Outcome<()> {
        let channels: FxHashSet<Tag> =
            beginnings.iter().filter_map(|&event| channel(self.event_value(event))).collect();
        let sets: Vec<Rc<Set>> = self.event_sets.keys().cloned().collect();
        sets.iter().try_for_each(|set| self.cut(set, &channels))
    }

    fn cut(&mut self, set: &Rc<Set>, channels: &FxHashSet<Tag>) -> Outcome<()> {
        self.budget.poll()?;
        let mentioned = match &set.form {
            SetForm::Listed(members) => &members[..],
            SetForm::Completions(partial) => std::slice::from_ref(partial),
            SetForm::Events => &[],
            SetForm::Union(parts) => {
                return parts.iter().try_for_each(|part| deeper(|| self.cut(part, channels)));
            }
            SetForm::Intersection(left, right) | SetForm::Difference(left, right) => {
                return [left, right].into_iter().try_for_each(|side| deeper(|| self.cut(side, channels)));
            }
            _ => return self.list(set).and_then(|listed| self.cut(&listed, channels)),
        };
        for event in mentioned {
            if channel(event).is_some_and(|tag| channels.contains(&tag)) {
                self.intern_event(event.clone());
            }
        }
        Ok(())
    }

    /// Whether the set holds the events of a class.
    pub(super) fn covers(&self, set: &Set, class: &Value) -> bool {
        deeper(|| match &set.form {
            SetForm::Completions(partial) => self.extends(class, partial),
            SetForm::Events => true,
            SetForm::Union(parts) => parts.iter().any(|part| self.covers(part, class)),
            SetForm::Intersection(left, right) => self.covers(left, class) && self.covers(right, class),
            SetForm::Difference(left, right) => self.covers(left, class) && !self.covers(right, class),
            _ => false,
        })
    }

    /// The event itself and its beginnings, longest first, if they have numbers.
    fn numbered_beginnings(&self, event: &Value) -> impl Iterator<Item = Event> {
        let beginnings = std::iter::successors(Some(event.clone()), shortened);
        let numbers = beginnings.filter_map(|partial| self.events.get_index_of(&partial));
        numbers.map(|number| Event::new(Event::FIRST.index() + number))
    }

    /// The label of an event in a network that was compiled at this horizon.
    pub fn label(&self, event: Event, horizon: Event) -> Option<Event> {
        if event < horizon { Some(event) } else { self.label_of(self.event_value(event), horizon) }
    }

    fn label_of(&self, event: &Value, horizon: Event) -> Option<Event> {
        self.numbered_beginnings(event).find(|&label| label < horizon)
    }

    /// Adds the completions that have this label. Other classes are never listed, as they may be infinite.
    pub(super) fn add_class_members(
        &mut self,
        partial: Value,
        class: Option<Event>,
        horizon: Event,
        members: &mut Vec<Value>,
    ) -> Outcome<()> {
        self.budget.poll()?;
        if self.label_of(&partial, horizon) != class {
            return Ok(());
        }
        let completions = self.completions(partial.clone());
        if self.size(&completions)? <= SMALL || !self.has_subclass(&partial, horizon) {
            let completions = self.list(&completions)?;
            let is_member = |event: &&Value| self.label_of(event, horizon) == class;
            members.extend(completions.members().iter().filter(is_member).cloned());
            return Ok(());
        }
        let mut fields = vec![self.next_field(&partial)?];
        while let Some(field) = fields.pop() {
            let pieces = match &field.form {
                SetForm::Union(parts) => {
                    fields.extend_from_slice(parts);
                    continue;
                }
                SetForm::Completions(constructor) => Set::of(vec![constructor.clone()]),
                _ => self.list(&field)?,
            };
            for piece in pieces.members() {
                if let Ok(longer) = self.try_dot(&partial, piece)? {
                    self.nested(|this| this.add_class_members(longer, class, horizon, members))?;
                }
            }
        }
        Ok(())
    }

    fn has_subclass(&self, partial: &Value, horizon: Event) -> bool {
        let mut labels = self.events.iter().take(horizon.index() - Event::FIRST.index());
        labels.any(|label| label != partial && self.extends(label, partial) && !self.is_complete(label))
    }

    /// For each of the beginnings, the numbered events and classes that start with it.
    pub fn labels_under(&mut self, beginnings: &[Event]) -> Outcome<FxHashMap<Event, Vec<Event>>> {
        let mut labels: FxHashMap<Event, Vec<Event>> =
            beginnings.iter().map(|&event| (event, Vec::new())).collect();
        let channels: FxHashSet<Option<Tag>> =
            beginnings.iter().map(|&event| channel(self.event_value(event))).collect();
        for label in (Event::FIRST.0..self.horizon().0).map(Event) {
            self.budget.poll()?;
            if channels.contains(&channel(self.event_value(label))) {
                for beginning in self.numbered_beginnings(self.event_value(label)) {
                    labels.entry(beginning).and_modify(|labels| labels.push(label));
                }
            }
        }
        // If every event has a label of its own, the classes are empty.
        for (&beginning, labels) in &mut labels {
            let completions = self.completions(self.event_value(beginning).clone());
            let events: Vec<Event> = labels.iter().copied().filter(|&label| !self.is_class(label)).collect();
            if self.size(&completions).is_ok_and(|size| size == events.len() as u64) {
                *labels = events;
            }
        }
        Ok(labels)
    }
}
