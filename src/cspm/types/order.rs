//! The order in which declarations are checked: each group of mutually recursive ones after those it uses.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cspm::program::{Declaration, Instance, Program, SymbolId};
use crate::cspm::visit::Part;
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};

pub struct Dependencies<'p> {
    declarations: Vec<&'p Declaration>,
    owners: FxHashMap<SymbolId, StateId>,
    graph: Lts,
}

impl<'p> Dependencies<'p> {
    pub fn new(program: &Program, declarations: Vec<&'p Declaration>) -> Self {
        let mut owners = FxHashMap::default();
        for (position, declaration) in declarations.iter().enumerate() {
            owners.extend(declaration.symbols().into_iter().map(|symbol| (symbol, StateId::new(position))));
        }
        let edge = |target| Edge { event: Event::TAU, target };
        let mut uses = vec![Vec::new(); declarations.len()];
        for (position, declaration) in declarations.iter().enumerate() {
            if declarations.len() > 1 {
                program.mentions(Part::Declaration(declaration), &mut |symbol| {
                    uses[position].extend(owners.get(&symbol).copied().map(edge))
                });
            }
            if let Declaration::Annotation { names, .. } = declaration {
                // This keeps an annotation in the group of what it annotates.
                for &owner in names.iter().filter_map(|name| owners.get(name)) {
                    uses[position].push(edge(owner));
                    uses[owner.index()].push(edge(StateId::new(position)));
                }
            }
        }
        let mut graph = Lts::default();
        for edges in &mut uses {
            graph.push_state(edges);
        }
        Dependencies { declarations, owners, graph }
    }

    pub fn groups(&self) -> Vec<Vec<&'p Declaration>> {
        let components = self.graph.components(|_| true);
        let group = |members: &[StateId]| {
            let mut members = members.to_vec();
            members.sort_unstable();
            members.iter().map(|member| self.declarations[member.index()]).collect()
        };
        components.states().chunk_by(|&a, &b| components.of(a) == components.of(b)).map(group).collect()
    }

    /// The instances that their own module depends on.
    pub fn circular<'i>(&self, instances: &'i [Instance]) -> Vec<&'i Instance> {
        let owners = |symbols: &std::ops::Range<usize>| {
            symbols.clone().filter_map(|symbol| self.owners.get(&SymbolId::new(symbol)).copied())
        };
        let mut reached: FxHashMap<_, FxHashSet<StateId>> = FxHashMap::default();
        let is_circular = |instance: &&Instance| {
            let reached = reached.entry(instance.module_symbols.clone()).or_insert_with(|| {
                let mut seen = FxHashSet::default();
                let mut pending = Vec::from_iter(owners(&instance.module_symbols));
                while let Some(declaration) = pending.pop() {
                    pending.extend(
                        self.graph
                            .edges(declaration)
                            .iter()
                            .map(|edge| edge.target)
                            .filter(|&used| seen.insert(used)),
                    );
                }
                seen
            });
            owners(&instance.symbols).any(|declaration| reached.contains(&declaration))
        };
        instances.iter().filter(is_circular).collect()
    }
}
