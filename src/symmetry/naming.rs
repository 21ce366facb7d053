//! The families of names among which a network might have symmetries.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::programs::sources_in;
use super::scramble;
use crate::budget::{Allowance, GaveUp};
use crate::cspm::compiled::store::Store;
use crate::cspm::eval::{Evaluator, Name, Uses, exchanged};
use crate::cspm::program::{Declaration, ExprId, ExprKind, Program, SymbolId};
use crate::cspm::types::{Selector, SortId, Sorts};
use crate::cspm::visit::Part;
use crate::event::Event;
use crate::network::{ComponentId, Network, Origin};
use crate::process::{Definitions, Halt};

/// The work of reading one expression, and of permuting one event.
pub const EXPRESSION_WORK: usize = 16;
pub const EVENT_WORK: usize = 12;

/// Names of one type that look alike.
#[derive(Clone)]
pub struct Family {
    pub title: String,
    pub names: Vec<Name>,
}

pub struct Naming {
    pub sorts: Sorts,
    pub families: Vec<Family>,
    /// By the programs, if there are any. Their families are then those whose names they cannot tell apart.
    pub uses: Option<Uses>,
}

/// Whether the labels of a component's edges are events, and not numbers of its own.
pub fn bears_events(network: &Network) -> Vec<bool> {
    let components = network.components.iter();
    let mut bears =
        Vec::from_iter(components.map(|component| !component.is_opaque || component.machine.is_program()));
    for (ComponentId(control), _) in network.components.iter().flat_map(|component| &component.gate) {
        bears[*control as usize] = false;
    }
    bears
}

impl Naming {
    pub fn new(
        network: &Network,
        program: &Program,
        mut sorts: Sorts,
        evaluator: &mut Evaluator,
        store: &Store,
        allowance: &Allowance,
    ) -> Result<Naming, GaveUp<Halt>> {
        let mut uses = None;
        if network.has_programs() {
            let mut roots = Vec::new();
            let mut is_readable = sorts.is_known;
            for component in &network.components {
                if let Origin::Program { program: compiled, .. } = &component.machine.origin {
                    is_readable &= !component.is_pinned
                        && sources_in(compiled.start, program, store, &mut roots).is_some();
                }
            }
            if !is_readable {
                return Ok(Naming { sorts, families: Vec::new(), uses });
            }
            allowance.spend(EXPRESSION_WORK * program.exprs.len())?;
            uses = Some(evaluator.uses(&roots, &mut sorts, true)?);
        }
        let mut naming = Naming { sorts, families: Vec::new(), uses };
        let signatures = naming.signatures(network, evaluator, allowance)?;
        naming.add_families(signatures, program, evaluator);
        naming.split_by_uses(evaluator, allowance)?;
        naming.families.retain(|family| family.names.len() > 1);
        Ok(naming)
    }

    /// That of the group in which each family is one class.
    pub fn greatest_order(&self) -> f64 {
        super::rough_order(self.families.iter().map(|family| family.names.len()))
    }

    /// Every name, with a hash of how the network uses it that exchangeable names share. The labels of programs are not
    /// yet closed under the group, so with those it says nothing.
    fn signatures(
        &self,
        network: &Network,
        evaluator: &mut Evaluator,
        allowance: &Allowance,
    ) -> Result<FxHashMap<Name, u64>, GaveUp<Halt>> {
        let mut counts = FxHashMap::<Event, u64>::default();
        let bears = bears_events(network);
        allowance.spend(network.edge_count() as usize / 8 + network.rules.len())?;
        for (component, _) in network.components.iter().zip(bears).filter(|entry| entry.1) {
            for event in component.lts().events() {
                *counts.entry(event).or_default() += 1;
            }
        }
        for event in network.visible_events() {
            counts.entry(event).or_default();
        }
        allowance.spend(EVENT_WORK * counts.len())?;
        let mut signatures = FxHashMap::<Name, u64>::default();
        for (event, count) in counts {
            let channel = evaluator.channel(event).unwrap_or_default() as u64;
            let hash = if self.uses.is_some() { 0 } else { scramble(channel << 32 | count) };
            for name in evaluator.names_in_event(event, &self.sorts) {
                let signature = signatures.entry(name).or_default();
                *signature = signature.wrapping_add(hash);
            }
        }
        if self.uses.is_some() {
            signatures.extend(evaluator.names_in_fields(&self.sorts)?.into_iter().map(|name| (name, 0)));
        }
        Ok(signatures)
    }

    fn add_families(&mut self, signatures: FxHashMap<Name, u64>, program: &Program, evaluator: &Evaluator) {
        let mut datatypes = FxHashMap::default();
        for (datatype, constants) in evaluator.datatypes() {
            datatypes.extend(constants.into_iter().map(|constant| (constant, datatype)));
        }
        let mut names = Vec::from_iter(signatures);
        names.sort_unstable();
        let mut families = IndexMap::<(Result<SymbolId, SortId>, u64), Vec<Name>, FxBuildHasher>::default();
        for (name, signature) in names {
            let kind = match (name, datatypes.get(&name)) {
                (Name::Number(sort, _), _) => Err(sort),
                (_, Some(&datatype)) => Ok(datatype),
                (_, None) => continue,
            };
            families.entry((kind, signature)).or_default().push(name);
        }
        for ((kind, _), names) in families.into_iter().filter(|family| family.1.len() > 1) {
            let title =
                kind.map_or_else(|sort| self.title(sort, program), |datatype| program[datatype].name.clone());
            self.families.push(Family { title, names });
        }
    }

    /// The set that a field has those numbers from, or else its channel.
    fn title(&self, sort: SortId, program: &Program) -> String {
        let mut channel = None;
        for declaration in &program.declarations {
            if !matches!(declaration, Declaration::Channel { .. } | Declaration::Datatype { .. }) {
                continue;
            }
            let mut sets = Vec::<ExprId>::new();
            declaration
                .parts(&mut |part| sets.extend(if let Part::Expr(set) = part { Some(set) } else { None }));
            for set in sets {
                let own = self.sorts.of_expr(set);
                match program[set].kind {
                    ExprKind::Name(name) if self.sorts.part(Some(own), Selector::Member) == Some(sort) => {
                        return program[name].name.clone();
                    }
                    _ if self.sorts.contents(own).0.contains(&sort) => {
                        let is_owner = |symbol: &SymbolId| {
                            self.sorts
                                .of_fields(*symbol)
                                .iter()
                                .any(|&field| self.sorts.contents(field).0.contains(&sort))
                        };
                        channel = channel.or(declaration.symbols().into_iter().find(is_owner));
                    }
                    _ => {}
                }
            }
        }
        channel.map_or_else(
            || "numbers".to_owned(),
            |channel| format!("the numbers of {}", program[channel].name),
        )
    }

    fn split_by_uses(
        &mut self,
        evaluator: &mut Evaluator,
        allowance: &Allowance,
    ) -> Result<(), GaveUp<Halt>> {
        let Some(uses) = &self.uses else { return Ok(()) };
        for Family { title, names } in std::mem::take(&mut self.families) {
            let classes = classes_by(&names, |pair| {
                allowance.spend(EXPRESSION_WORK * uses.count())?;
                Ok(evaluator.distinction(uses, &self.sorts, &[pair])?.is_none())
            })?;
            self.families.extend(classes.into_iter().map(|names| Family { title: title.clone(), names }));
        }
        Ok(())
    }

    /// The labels of a program are the events that happen to have numbers. This numbers their images too, and says whether
    /// any was new. The network must then be compiled again.
    pub fn close_labels(
        &self,
        network: &Network,
        evaluator: &mut Evaluator,
        allowance: &Allowance,
    ) -> Result<bool, GaveUp<Halt>> {
        let programs = network.components.iter().filter(|component| component.machine.is_program());
        let mut pending = Vec::from_iter(programs.flat_map(|component| component.lts().events()));
        let mut seen = FxHashSet::from_iter(pending.iter().copied());
        let known = seen.len();
        // A rotation and one exchange generate all the permutations of a family.
        let mut rotations = Vec::new();
        for Family { names, .. } in &self.families {
            let next = names.iter().cycle().skip(1).copied();
            rotations.push((FxHashMap::from_iter(names.iter().copied().zip(next)), [names[0], names[1]]));
        }
        while let Some(event) = pending.pop() {
            allowance.spend(2 * EVENT_WORK * rotations.len())?;
            for (rotation, pair) in &rotations {
                let rotated =
                    evaluator.image(event, &self.sorts, &mut |name| *rotation.get(&name).unwrap_or(&name));
                let exchanged = evaluator.image(event, &self.sorts, &mut |name| exchanged(name, *pair));
                pending.extend(rotated.into_iter().chain(exchanged).filter(|&image| seen.insert(image)));
            }
        }
        Ok(seen.len() > known)
    }
}

/// How many more pairs may turn out to differ than four times those that are alike.
const PATIENCE: usize = 12;

/// Splits items by an equivalence that is costly to test, and gives the classes of two or more. Each member is alike to the
/// first. Where few are alike it stops early, as with the seats of a ring.
pub fn classes_by<T: Copy>(
    items: &[T],
    mut are_alike: impl FnMut([T; 2]) -> Result<bool, GaveUp<Halt>>,
) -> Result<Vec<Vec<T>>, GaveUp<Halt>> {
    let mut classes: Vec<Vec<T>> = Vec::new();
    let mut credit = PATIENCE;
    'items: for &item in items {
        // The largest first, and then the latest, since special values tend to come at the start.
        classes.sort_by_key(Vec::len);
        for class in classes.iter_mut().rev().take(credit.min(3)) {
            if are_alike([class[0], item])? {
                class.push(item);
                credit += 4;
                continue 'items;
            }
            credit -= 1;
        }
        classes.push(vec![item]);
    }
    classes.retain(|class| class.len() > 1);
    Ok(classes)
}
