//! One large member of a family, as fixed components around a row of like blocks.

use std::collections::{BTreeMap, BTreeSet};

use crate::engines::local::methods::net::{Net, Role, Rule, graph_of_actions};
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::{ComponentId, Party};

/// What is known of a component from the script.
#[derive(Clone, Copy)]
pub struct Member {
    /// The index that it belongs to, unless it is near an end or deals with all.
    pub site: Option<i64>,
    /// The least index in its events, or 0.
    pub least: i64,
    /// For a template, the edges of the part that it stands for.
    pub real_size: u64,
}

/// The sites that are far from both ends.
#[derive(Clone, Copy)]
pub struct Zone {
    pub first: i64,
    pub blocks: usize,
    /// The sites in a block.
    pub period: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Fixed(usize),
    /// The block, and a position in it.
    Row(usize, usize),
}

/// A component, with its actions in the order of their edges.
#[derive(PartialEq)]
struct Shape {
    lts: Lts,
    suspects: Vec<StateId>,
    real_size: u64,
}

/// A rule, whose blocks are counted from its first.
type Pattern = (Role, Vec<(Place, Event)>);

pub struct Family {
    pub(super) net: Net,
    pub(super) places: Vec<Place>,
    /// From one end to the other.
    pub(super) order: Vec<ComponentId>,
    /// For each rule, whether every block takes part in it.
    pub(super) is_wide: Vec<bool>,
    fixed: Vec<Shape>,
    block: Vec<Shape>,
    fixed_rules: BTreeSet<Pattern>,
    /// By their first block.
    row_rules: Vec<BTreeSet<Pattern>>,
    /// With one block for all.
    wide_rules: BTreeSet<Pattern>,
}

/// With the new number of each action.
fn shape(net: &Net, component: ComponentId, real_size: u64) -> (Shape, Vec<Event>) {
    let edges = net[component].edges_by_action();
    let sorted = Vec::from_iter(BTreeSet::from_iter(edges.iter().cloned()));
    let numbers = edges.iter().map(|own| Event::new(sorted.partition_point(|other| other < own))).collect();
    let own = net.suspects.iter().flatten().filter(|suspect| suspect.0 == component);
    let lts = graph_of_actions(net[component].lts.state_count(), sorted);
    (Shape { lts, suspects: own.map(|suspect| suspect.1).collect(), real_size }, numbers)
}

impl Family {
    /// `None` unless the blocks are alike, and those in the middle have like rules.
    pub fn new(net: Net, members: &[Member], zone: Zone) -> Option<Family> {
        let sites = zone.first..zone.first + zone.blocks as i64 * zone.period;
        let in_zone =
            |component: &ComponentId| members[component.index()].site.filter(|it| sites.contains(it));
        let mut order = Vec::from_iter(net.components());
        order.sort_by_key(|component| match (in_zone(component), members[component.index()].least) {
            (Some(site), _) => site,
            (None, least) if least < sites.start => least,
            (None, least) => least.max(sites.end),
        });
        let mut places = vec![Place::Fixed(0); net.nodes.len()];
        let mut actions = vec![Vec::new(); net.nodes.len()];
        let mut fixed = Vec::new();
        let mut blocks = Vec::from_iter((0..zone.blocks).map(|_| Vec::new()));
        for &component in &order {
            let (shape, numbers) = shape(&net, component, members[component.index()].real_size);
            actions[component.index()] = numbers;
            places[component.index()] = match in_zone(&component) {
                Some(site) => {
                    let block = ((site - zone.first) / zone.period) as usize;
                    blocks[block].push(shape);
                    Place::Row(block, blocks[block].len() - 1)
                }
                None => {
                    fixed.push(shape);
                    Place::Fixed(fixed.len() - 1)
                }
            };
        }
        let block =
            blocks.pop().filter(|last| !last.is_empty() && blocks.iter().all(|other| other == last))?;
        let mut family = Family {
            net,
            places,
            order,
            is_wide: Vec::new(),
            fixed,
            block,
            fixed_rules: BTreeSet::new(),
            row_rules: vec![BTreeSet::new(); zone.blocks],
            wide_rules: BTreeSet::new(),
        };
        let span = family.file_rules(&actions)?;
        // A view has the rules of both members, so it reaches twice as far as they do.
        let middle = family
            .row_rules
            .get(family.middle().checked_sub(2 * span + 1)?..=family.middle() + 2 * span + 1)?;
        middle.iter().all(|rules| *rules == middle[0]).then_some(family)
    }

    /// Gives the most blocks that a rule reaches beyond its first, unless it has them all.
    fn file_rules(&mut self, actions: &[Vec<Event>]) -> Option<usize> {
        let mut span = 0;
        for rule in &self.net.rules {
            let mut parties = Vec::new();
            let mut by_block = BTreeMap::<usize, BTreeSet<(usize, Event)>>::new();
            for party in &rule.parties {
                let action = actions[party.component.index()][party.event.index()];
                match self.places[party.component.index()] {
                    Place::Row(block, position) => {
                        _ = by_block.entry(block).or_default().insert((position, action))
                    }
                    place => parties.push((place, action)),
                }
            }
            parties.sort_unstable();
            let is_wide = by_block.len() == self.row_rules.len();
            self.is_wide.push(is_wide);
            let Some((&first, own)) = by_block.first_key_value() else {
                self.fixed_rules.insert((rule.role, parties));
                continue;
            };
            if is_wide {
                by_block.values().all(|other| other == own).then_some(())?;
                parties.extend(own.iter().map(|&(position, action)| (Place::Row(0, position), action)));
                self.wide_rules.insert((rule.role, parties));
                continue;
            }
            for (block, own) in &by_block {
                span = span.max(block - first);
                parties.extend(
                    own.iter().map(|&(position, action)| (Place::Row(block - first, position), action)),
                );
            }
            self.row_rules[first].insert((rule.role, parties));
        }
        Some(span)
    }

    /// The block that is repeated.
    pub(super) fn middle(&self) -> usize {
        self.row_rules.len() / 2
    }

    pub fn block_size(&self) -> usize {
        self.block.len()
    }

    pub fn component_count(&self) -> usize {
        self.net.nodes.len()
    }

    /// Whether the other is this with one more block in the middle.
    pub fn grows_into(&self, other: &Family) -> bool {
        let mut grown = self.row_rules.clone();
        grown.insert(self.middle(), grown[self.middle()].clone());
        self.fixed == other.fixed
            && self.block == other.block
            && self.fixed_rules == other.fixed_rules
            && self.wide_rules == other.wide_rules
            && grown == other.row_rules
    }

    /// Its component in the quotient.
    pub(super) fn image(&self, place: Place) -> ComponentId {
        ComponentId::new(match place {
            Place::Fixed(position) => position,
            Place::Row(_, position) => self.fixed.len() + position,
        })
    }

    /// All blocks as one. A rule may then have a component twice, so it is good only for traps and counts, and those
    /// that hold in it hold at every size.
    pub(super) fn quotient(&self) -> Net {
        let mut patterns = BTreeSet::new();
        let party = |&(place, event): &(Place, Event)| Party { component: self.image(place), event };
        for (role, parties) in
            self.row_rules.iter().flatten().chain(&self.fixed_rules).chain(&self.wide_rules)
        {
            patterns.insert((*role, parties.iter().map(party).collect()));
        }
        // However many blocks take part in a wide rule, it must keep a count.
        for (role, parties) in &self.wide_rules {
            let own = parties.iter().filter(|party| matches!(party.0, Place::Row(..)));
            patterns.insert((*role, own.map(party).collect()));
        }
        let graphs = self.fixed.iter().chain(&self.block).map(|shape| shape.lts.clone()).collect();
        Net::new(
            graphs,
            patterns.into_iter().map(|(role, parties)| Rule { parties, role, source: 0 }).collect(),
        )
    }
}
