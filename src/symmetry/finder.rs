//! Splits families of names into classes, by confirming exchanges on the compiled network.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::action::Action;
use super::graph::{Colouring, EventMap, RuleGraph, Vertex};
use super::naming::{EVENT_WORK, Naming, classes_by};
use super::programs::Programs;
use super::tables::Minimal;
use super::{Group, LocalId};
use crate::budget::{Allowance, GaveUp};
use crate::cspm::eval::{Evaluator, Name, exchanged};
use crate::event::Event;
use crate::lts::Lts;
use crate::network::Network;
use crate::process::Halt;

/// For each local state, its image under one exchange.
type Generator = Arc<[LocalId]>;

#[derive(Clone)]
pub struct Class {
    pub title: String,
    pub size: usize,
    /// None for like components.
    pub names: Vec<Name>,
    /// Each exchanges the first with one of the others.
    generators: Vec<Generator>,
}

/// The events in which each name occurs.
struct Occurrences(FxHashMap<Name, Vec<Event>>);

pub struct Finder {
    pub naming: Naming,
    graph: RuleGraph,
    tables: Vec<Rc<Minimal>>,
    /// The first local state of each component, and then their number.
    starts: Vec<usize>,
    occurrences: Occurrences,
    plain: Colouring,
    /// With a mark on each component, if some are alike without.
    marked: Option<Colouring>,
    known: FxHashMap<[Name; 2], Option<Generator>>,
    /// The work that is granted once an exchange has been confirmed.
    bonus: u64,
}

impl Occurrences {
    fn new(events: impl IntoIterator<Item = Event>, naming: &Naming, evaluator: &Evaluator) -> Occurrences {
        let mut occurrences = FxHashMap::<Name, Vec<Event>>::default();
        for event in events {
            for name in evaluator.names_in_event(event, &naming.sorts) {
                occurrences.entry(name).or_default().push(event);
            }
        }
        Occurrences(occurrences)
    }

    /// `None` if the image of some event is in no table.
    fn exchange(
        &self,
        pair: [Name; 2],
        naming: &Naming,
        evaluator: &Evaluator,
        allowance: &Allowance,
    ) -> Result<Option<EventMap>, GaveUp> {
        let mut map = EventMap::default();
        for &event in pair.iter().filter_map(|name| self.0.get(name)).flatten() {
            allowance.spend(EVENT_WORK)?;
            match evaluator.known_image(event, &naming.sorts, &mut |name| exchanged(name, pair)) {
                Some(image) if image == event => {}
                Some(image) => _ = map.insert(event, image),
                None => return Ok(None),
            }
        }
        Ok(Some(map))
    }
}

impl Finder {
    /// The network must have no chase.
    pub fn new(
        network: &Network,
        naming: Naming,
        evaluator: &Evaluator,
        bonus: u64,
        allowance: &Allowance,
    ) -> Result<Finder, GaveUp> {
        let mut shared = FxHashMap::<*const Lts, Rc<Minimal>>::default();
        let mut tables = Vec::new();
        let mut starts = vec![0];
        for component in &network.components {
            let key = Arc::as_ptr(&component.machine.lts);
            let table = match shared.get(&key) {
                Some(table) => table.clone(),
                None => Rc::new(Minimal::new(component.lts(), allowance)?),
            };
            starts.push(starts[tables.len()] + table.lts.state_count());
            shared.insert(key, table.clone());
            tables.push(table);
        }
        let graph =
            RuleGraph::new(network, &Vec::from_iter(tables.iter().map(|table| &table.lts)), allowance)?;
        let unmoved = &EventMap::default();
        let plain = graph.colouring(unmoved, &|_| 0, None, allowance)?;
        let has_likes = !graph.like_components(&plain).is_empty();
        let marked = has_likes
            .then(|| graph.colouring(unmoved, &|component| component, None, allowance))
            .transpose()?;
        let events = graph.events();
        allowance.spend(EVENT_WORK * events.len())?;
        let occurrences = Occurrences::new(events, &naming, evaluator);
        Ok(Finder {
            naming,
            graph,
            tables,
            starts,
            occurrences,
            plain,
            marked,
            known: FxHashMap::default(),
            bonus,
        })
    }

    /// The symmetries that the network shares with an observer, if there is one.
    fn classes(
        &mut self,
        observer: Option<&Minimal>,
        evaluator: &Evaluator,
        allowance: &Allowance,
    ) -> Result<Vec<Class>, GaveUp<Halt>> {
        let events = observer.map(|observer| observer.lts.events()).unwrap_or_default();
        let observed = Occurrences::new(events, &self.naming, evaluator);
        let mut classes = Vec::new();
        for family in self.naming.families.clone() {
            let mut generators = FxHashMap::default();
            let found = classes_by(&family.names, |pair| {
                let mut generator = self.exchange(pair, evaluator, allowance)?;
                if let (Some(own), Some(observer)) = (&generator, observer) {
                    let events = observed.exchange(pair, &self.naming, evaluator, allowance)?;
                    generator = self.extended(own, observer, events, allowance)?;
                }
                Ok(generator.map(|generator| generators.insert(pair[1], generator)).is_some())
            })?;
            for names in found {
                let generators = Vec::from_iter(names[1..].iter().map(|name| generators[name].clone()));
                classes.push(Class { title: family.title.clone(), size: names.len(), names, generators });
            }
        }
        self.add_like_components(&mut classes, observer, allowance)?;
        // Names that no state holds would only cost time.
        classes.retain(|class| {
            self.naming.uses.is_some() || class.generators.iter().any(|images| moved(images).next().is_some())
        });
        Ok(classes)
    }

    /// Those of the network alone.
    pub fn own_classes(
        &mut self,
        evaluator: &Evaluator,
        allowance: &Allowance,
    ) -> Result<Vec<Class>, GaveUp<Halt>> {
        self.classes(None, evaluator, allowance)
    }

    pub fn group(
        &mut self,
        observer: Option<&Lts>,
        evaluator: &Evaluator,
        allowance: &Allowance,
    ) -> Result<Option<Group>, GaveUp<Halt>> {
        let observer = observer.map(|lts| Minimal::new(lts, allowance)).transpose()?;
        let mut classes = self.classes(observer.as_ref(), evaluator, allowance)?;
        let mut ranges = Vec::new();
        let mut names = Vec::new();
        for class in &classes {
            ranges.push(names.len()..names.len() + class.size);
            names.extend((0..class.size).map(|position| class.names.get(position).copied()));
        }
        // The blank that pads lists of mentions is a class of its own.
        ranges.push(names.len()..names.len() + 1);
        names.push(None);
        let mut locals = Vec::new();
        let mut places = Vec::new();
        let mut counts = Vec::new();
        for (component, table) in self.tables.iter().map(Rc::as_ref).chain(&observer).enumerate() {
            locals
                .push(table.classes.iter().map(|class| LocalId::new(places.len() + class.index())).collect());
            counts.push(table.members.len());
            places.extend(table.members.iter().map(|member| (component, member.0)));
        }
        let generators =
            Vec::from_iter(classes.iter_mut().map(|class| std::mem::take(&mut class.generators)));
        let Some(action) =
            Action::new(&generators, &ranges, &counts, allowance)?.filter(|_| !classes.is_empty())
        else {
            return Ok(None);
        };
        let programs =
            self.naming.uses.as_ref().map(|uses| Programs::new(&names, uses, &self.naming.sorts, evaluator));
        Ok(Some(Group {
            classes,
            sorts: self.naming.sorts.clone(),
            ranges,
            names,
            action,
            locals,
            places,
            programs,
        }))
    }

    fn exchange(
        &mut self,
        pair: [Name; 2],
        evaluator: &Evaluator,
        allowance: &Allowance,
    ) -> Result<Option<Generator>, GaveUp> {
        if let Some(known) = self.known.get(&pair) {
            return Ok(known.clone());
        }
        let generator = match self.occurrences.exchange(pair, &self.naming, evaluator, allowance)? {
            Some(events) => self.generator(&events, &|_| 0, &self.plain, allowance)?,
            None => None,
        };
        if generator.is_some() {
            allowance.grant(std::mem::take(&mut self.bonus));
        }
        self.known.insert(pair, generator.clone());
        Ok(generator)
    }

    fn generator(
        &self,
        events: &EventMap,
        mark: &dyn Fn(usize) -> usize,
        goal: &Colouring,
        allowance: &Allowance,
    ) -> Result<Option<Generator>, GaveUp> {
        let mut images = self.graph.matching(events, mark, goal, allowance)?;
        // The rules of like components must go where those do.
        if let (Some(first), Some(marked)) = (&images, &self.marked) {
            images = self.graph.matching(events, &|component| first[component].index(), marked, allowance)?;
        }
        match images {
            Some(images) if self.graph.is_automorphism(&images, events) => {
                self.local_images(&images, allowance)
            }
            _ => Ok(None),
        }
    }

    fn local_images(&self, vertices: &[Vertex], allowance: &Allowance) -> Result<Option<Generator>, GaveUp> {
        let mut images = Vec::new();
        allowance.spend(self.starts[self.tables.len()] / 8)?;
        for (component, table) in self.tables.iter().enumerate() {
            let other = vertices[component].index();
            let labels = self.graph.labels[component]
                .iter()
                .map(|&(event, label)| (event, self.graph.label_of[&vertices[label.index()]]));
            let labels: EventMap = labels.filter(|(event, image)| event != image).collect();
            let Some(states) = table.isomorphism(&labels, &self.tables[other], allowance)? else {
                return Ok(None);
            };
            if self.graph.reset.contains(&component) && states[0] != Lts::INITIAL {
                return Ok(None);
            }
            images.extend(states.iter().map(|state| LocalId::new(self.starts[other] + state.index())));
        }
        Ok(Some(images.into()))
    }

    /// To the states of the observer.
    fn extended(
        &self,
        own: &[LocalId],
        observer: &Minimal,
        events: Option<EventMap>,
        allowance: &Allowance,
    ) -> Result<Option<Generator>, GaveUp> {
        let Some(events) = events else { return Ok(None) };
        let Some(states) = observer.isomorphism(&events, observer, allowance)? else { return Ok(None) };
        Ok(Some(
            own.iter()
                .copied()
                .chain(states.iter().map(|state| LocalId::new(own.len() + state.index())))
                .collect(),
        ))
    }

    /// Copies that have no names, as in `||| i : {1..N} @ CLIENT`. Classes must commute, so no other may move these.
    fn add_like_components(
        &mut self,
        classes: &mut Vec<Class>,
        observer: Option<&Minimal>,
        allowance: &Allowance,
    ) -> Result<(), GaveUp<Halt>> {
        let mut sets = self.graph.like_components(&self.plain);
        sets.sort_by_key(|set| (set.len(), set[0]));
        let unmoved = &EventMap::default();
        let mut taken =
            FxHashSet::from_iter(classes.iter().flat_map(|class| self.moved_components(&class.generators)));
        for set in sets {
            if set.iter().any(|component| taken.contains(component)) {
                continue;
            }
            let mark = |component| set.binary_search(&component).map_or(0, |position| position + 1);
            let goal = self.graph.colouring(unmoved, &mark, None, allowance)?;
            let mut generators = Vec::new();
            for &other in &set[1..] {
                let partner = |component| {
                    if component == other {
                        set[0]
                    } else if component == set[0] {
                        other
                    } else {
                        component
                    }
                };
                let mut generator =
                    self.generator(unmoved, &|component| mark(partner(component)), &goal, allowance)?;
                if let (Some(own), Some(observer)) = (&generator, observer) {
                    generator = self.extended(own, observer, Some(EventMap::default()), allowance)?;
                }
                let Some(generator) = generator else { break };
                allowance.grant(std::mem::take(&mut self.bonus));
                generators.push(generator);
            }
            let moved = self.moved_components(&generators);
            if generators.len() + 1 == set.len() && moved.is_disjoint(&taken) {
                taken.extend(moved);
                classes.push(Class {
                    title: "like components".to_owned(),
                    size: set.len(),
                    names: Vec::new(),
                    generators,
                });
            }
        }
        Ok(())
    }

    /// Those that go to others.
    fn moved_components(&self, generators: &[Generator]) -> FxHashSet<usize> {
        let mut moved = FxHashSet::default();
        for generator in generators {
            let stays = |component: &usize| {
                let range = self.starts[*component]..self.starts[component + 1];
                range.contains(&generator[range.start].index())
            };
            moved.extend((0..self.tables.len()).filter(|component| !stays(component)));
        }
        moved
    }
}

fn moved(images: &[LocalId]) -> impl Iterator<Item = usize> {
    (0..images.len()).filter(|&local| images[local].index() != local)
}
