//! Diagrams as a [`Structure`].

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::cycles::{Duty, Hull};
use super::graph::{Graph, Walk};
use super::kripke::{ClassId, Kripke};
use crate::diagram::{Forest, Set, State, Stopped};
use crate::logic::Atom;
use crate::logic::formula::SetId;
use crate::logic::structure::{Connective, Structure};

#[derive(Clone)]
pub struct Positions {
    /// For each class, a partition of the reachable states, each part with the targets that its steps may have.
    steps: Rc<[Vec<(Set, Set)>]>,
    idle: Set,
}

pub struct Diagrams<'a> {
    pub kripke: &'a Kripke<'a>,
    pub forest: &'a mut Forest,
    pub walk: Walk,
}

/// The runs that can go on for ever through some positions.
struct Lasting {
    graph: Graph,
    duties: Vec<Duty>,
    hull: Hull,
    /// The states at which such a run can idle, and those with the hull's.
    idle: Set,
    ends: Set,
}

impl Diagrams<'_> {
    fn uniform(&self, parts: &[(Set, Set)], idle: Set) -> Positions {
        Positions { steps: self.kripke.class_ids().map(|_| parts.to_vec()).collect(), idle }
    }

    /// The steps of the positions, with the class of each.
    fn steps(&mut self, positions: &Positions) -> Result<(Graph, Vec<ClassId>), Stopped> {
        let mut graph = Graph::default();
        let mut classes = Vec::new();
        for (class, parts) in self.kripke.class_ids().zip(positions.steps.iter()) {
            for &(sources, targets) in parts.iter().filter(|part| !part.0.is_empty() && !part.1.is_empty()) {
                graph.edges.push(self.kripke.classes[class.index()].between(
                    sources,
                    targets,
                    self.forest,
                )?);
                classes.push(class);
            }
        }
        Ok((graph, classes))
    }

    /// The same, and then the hidden steps.
    fn graph(&mut self, through: Option<&Positions>) -> Result<(Graph, Vec<Option<ClassId>>), Stopped> {
        let (mut graph, classes) =
            through.map(|positions| self.steps(positions)).transpose()?.unwrap_or_default();
        graph.edges.extend(self.kripke.hidden_graph(self.forest)?.edges);
        Ok((graph, classes.into_iter().map(Some).chain([None]).collect()))
    }

    fn idling(&mut self, positions: &Positions) -> Result<Set, Stopped> {
        if positions.idle.is_empty() {
            return Ok(Set::EMPTY);
        }
        let idle = self.kripke.idle(self.forest)?;
        self.forest.intersection(idle, positions.idle)
    }

    fn runs(&mut self, through: &Positions) -> Result<Lasting, Stopped> {
        let (graph, kinds) = self.graph(Some(through))?;
        let duties = self.kripke.duties(&kinds);
        let hull = Hull::new(&graph, &duties, self.kripke.reached, self.forest)?;
        let idle = self.idling(through)?;
        Ok(Lasting { ends: self.forest.union(hull.states, idle)?, graph, duties, hull, idle })
    }
}

impl Structure for Diagrams<'_> {
    type Error = Stopped;
    type State = State;
    type States = Set;
    type Positions = Positions;
    /// With its source.
    type Step = (ClassId, State);

    fn constant(&mut self, value: bool) -> Set {
        if value { self.kripke.reached } else { Set::EMPTY }
    }

    fn satisfying(&mut self, atom: Atom) -> Result<Set, Stopped> {
        self.kripke.satisfying(atom, self.kripke.reached, self.forest)
    }

    fn combine(&mut self, connective: Connective, &one: &Set, &other: &Set) -> Result<Set, Stopped> {
        self.forest.spend(1)?;
        match connective {
            Connective::And => self.forest.intersection(one, other),
            Connective::Or => self.forest.union(one, other),
            Connective::ButNot => self.forest.difference(one, other),
        }
    }

    fn doing(&mut self, set: SetId) -> Result<Positions, Stopped> {
        let kripke = self.kripke;
        let parts = |class| {
            vec![(kripke.reached, if kripke.is_in(class, set) { kripke.reached } else { Set::EMPTY })]
        };
        Ok(Positions { steps: kripke.class_ids().map(parts).collect(), idle: Set::EMPTY })
    }

    fn leaving(&mut self, states: &Set) -> Result<Positions, Stopped> {
        let others = self.complement(states)?;
        Ok(self.uniform(&[(*states, self.kripke.reached), (others, Set::EMPTY)], *states))
    }

    fn entering(&mut self, targets: &Set, idle: &Set) -> Positions {
        self.uniform(&[(self.kripke.reached, *targets)], *idle)
    }

    fn combine_positions(
        &mut self,
        connective: Connective,
        one: &Positions,
        other: &Positions,
    ) -> Result<Positions, Stopped> {
        let mut steps = Vec::new();
        for (ones, others) in one.steps.iter().zip(other.steps.iter()) {
            let mut by_targets: IndexMap<Set, Set, FxBuildHasher> = IndexMap::default();
            for (one, other) in ones.iter().flat_map(|one| others.iter().map(move |other| (one, other))) {
                let sources = self.combine(Connective::And, &one.0, &other.0)?;
                if !sources.is_empty() {
                    let known = by_targets.entry(self.combine(connective, &one.1, &other.1)?).or_default();
                    *known = self.forest.union(*known, sources)?;
                }
            }
            steps.push(by_targets.into_iter().map(|(targets, sources)| (sources, targets)).collect());
        }
        Ok(Positions { steps: steps.into(), idle: self.combine(connective, &one.idle, &other.idle)? })
    }

    fn idle_part(&self, positions: &Positions) -> Set {
        positions.idle
    }

    fn sources(&mut self, positions: &Positions) -> Result<Set, Stopped> {
        let stepping = self.steps(positions)?.0.before(self.kripke.reached, self.forest)?;
        let idling = self.idling(positions)?;
        self.forest.union(stepping, idling)
    }

    fn reaching(&mut self, goal: &Set, through: Option<&Positions>) -> Result<Set, Stopped> {
        self.graph(through)?.0.reaching(*goal, self.forest)
    }

    fn lasting(&mut self, through: &Positions) -> Result<Set, Stopped> {
        let Lasting { graph, ends, .. } = self.runs(through)?;
        graph.reaching(ends, self.forest)
    }

    fn end(&self) -> (usize, State) {
        (self.walk.events.len(), self.walk.end().clone())
    }

    fn ends_in(&self, states: &Set) -> bool {
        self.forest.contains(*states, self.walk.end())
    }

    fn has(&self, positions: &Positions, (class, source): &Self::Step) -> bool {
        let mut parts = positions.steps[class.index()].iter();
        parts.any(|(sources, targets)| self.forest.contains(*sources, source) && self.ends_in(targets))
    }

    fn go(&mut self, goal: &Set, through: Option<&Positions>) -> Result<(), Stopped> {
        let graph = self.graph(through)?.0;
        self.walk.go(&graph, *goal, self.forest)
    }

    fn step(&mut self, positions: &Positions) -> Result<Option<Self::Step>, Stopped> {
        let source = self.walk.end().clone();
        let (steps, classes) = self.steps(positions)?;
        for (edges, class) in steps.edges.iter().zip(classes) {
            if self.walk.try_step(edges, Set::ALL, self.forest)? {
                return Ok(Some((class, source)));
            }
        }
        Ok(None)
    }

    fn last(&mut self, through: &Positions) -> Result<usize, Stopped> {
        let Lasting { graph, duties, hull, idle, ends } = self.runs(through)?;
        self.walk.go(&graph, ends, self.forest)?;
        if self.ends_in(&idle) {
            self.idle()
        } else {
            hull.lasso(&mut self.walk, &graph, &duties, self.forest)
        }
    }

    fn idle(&mut self) -> Result<usize, Stopped> {
        self.kripke.go_idle(&mut self.walk, self.forest)
    }
}
