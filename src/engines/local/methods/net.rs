//! A network in the form that local analysis reads, and the one question asked of it: can it get stuck?
//!
//! A state is stuck if no rule that counts as progress is enabled, and, where there are suspects, some
//! component is in one of them. Where there are resting states, it is stuck if [part](super::partial) of it is.

use smallvec::SmallVec;

use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::{ComponentId, Party};

id!(RuleId);

/// An action with more rules than this has them in the order of their [`Rule::kind`].
const FEW_RULES: usize = 16;

#[derive(Clone, Debug)]
pub struct Net {
    pub nodes: Vec<Node>,
    pub rules: Vec<Rule>,
    pub suspects: Option<Vec<(ComponentId, StateId)>>,
    /// For each component and state, whether it may stay there for ever.
    pub resting: Option<Vec<Vec<bool>>>,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// Its events are the node's own actions, numbered from 0. None of them is special.
    pub lts: Lts,
    /// The rules that use each action.
    pub rules: Vec<Vec<RuleId>>,
    /// Whether each state needs others in order to make progress. Only such states occur in stuck ones.
    pub is_waiting: Vec<bool>,
    /// Each state's number in the compiled component.
    pub origins: Vec<StateId>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// Sorted, with no component twice.
    pub parties: SmallVec<[Party; 2]>,
    pub role: Role,
    /// Its position among the rules that the net was made from.
    pub source: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Progress,
    /// The environment may withhold it, so it is no way out.
    Input,
    /// It counts as progress and changes nothing, as termination does where that is allowed.
    Idle,
}

impl Rule {
    pub fn is_way_out(&self) -> bool {
        self.role != Role::Input
    }

    /// All that a group can see of a rule in which only one of its members takes part.
    fn kind(&self) -> (usize, Role) {
        (self.parties.len().min(3), self.role)
    }

    pub fn action_of(&self, component: ComponentId) -> Option<Event> {
        let position = self.parties.binary_search_by_key(&component, |party| party.component);
        position.ok().map(|position| self.parties[position].event)
    }

    /// The other party, if there are just two.
    pub fn partner_of(&self, component: ComponentId) -> Option<ComponentId> {
        match self.parties[..] {
            [one, other] => Some(if one.component == component { other.component } else { one.component }),
            _ => None,
        }
    }
}

impl Node {
    pub fn waiting(&self) -> impl Iterator<Item = StateId> {
        self.lts.states().filter(|state| self.is_waiting[state.index()])
    }

    pub fn offers(&self, state: StateId, action: Event) -> bool {
        !self.lts.after(state, action).is_empty()
    }

    pub fn actions(&self, state: StateId) -> impl Iterator<Item = Event> {
        crate::lts::offers(self.lts.edges(state))
    }

    pub fn all_edges(&self) -> impl Iterator<Item = (StateId, Edge)> {
        self.lts.states().flat_map(|state| self.lts.edges(state).iter().map(move |&edge| (state, edge)))
    }

    /// The edges of each action, as source and target.
    pub fn edges_by_action(&self) -> Vec<Vec<(StateId, StateId)>> {
        let mut edges = vec![Vec::new(); self.rules.len()];
        for (source, edge) in self.all_edges() {
            edges[edge.event.index()].push((source, edge.target));
        }
        edges
    }

    /// The same graph with every edge turned round.
    pub fn reversed(&self) -> Lts {
        let turned = self.all_edges().map(|(target, edge)| (edge.target, Edge { event: edge.event, target }));
        let (sources, edges): (Vec<_>, Vec<_>) = turned.unzip();
        Lts::from_edges(self.lts.state_count(), &sources, edges)
    }
}

impl Net {
    pub fn new(graphs: Vec<Lts>, rules: Vec<Rule>) -> Net {
        let node = |lts: Lts| Node {
            rules: vec![Vec::new(); lts.events().last().map_or(0, |last| last.index() + 1)],
            is_waiting: Vec::new(),
            origins: lts.states().collect(),
            lts,
        };
        Net::indexed(graphs.into_iter().map(node).collect(), rules)
    }

    fn indexed(mut nodes: Vec<Node>, rules: Vec<Rule>) -> Net {
        nodes.iter_mut().flat_map(|node| &mut node.rules).for_each(Vec::clear);
        for (id, rule) in rules.iter().enumerate() {
            for party in &rule.parties {
                let uses = &mut nodes[party.component.index()].rules;
                uses.resize(uses.len().max(party.event.index() + 1), Vec::new());
                uses[party.event.index()].push(RuleId::new(id));
            }
        }
        for node in &mut nodes {
            for uses in node.rules.iter_mut().filter(|uses| uses.len() > FEW_RULES) {
                uses.sort_by_key(|id| rules[id.index()].kind());
            }
            let is_solo =
                |id: &RuleId| rules[id.index()].parties.len() == 1 && rules[id.index()].is_way_out();
            let solo: Vec<bool> = node.rules.iter().map(|uses| uses.iter().any(is_solo)).collect();
            let waits = |state| !node.actions(state).any(|action| solo[action.index()]);
            node.is_waiting = node.lts.states().map(waits).collect();
        }
        Net { nodes, rules, suspects: None, resting: None }
    }

    /// Without the rules and states that are out of reach even if each party chooses its moment freely.
    pub fn pruned(self) -> Net {
        let per_action = |node: &Node| vec![Use::default(); node.rules.len()];
        let mut uses: Vec<Vec<Use>> = self.nodes.iter().map(per_action).collect();
        let mut reached: Vec<Vec<bool>> =
            self.nodes.iter().map(|node| vec![false; node.origins.len()]).collect();
        let mut missing: Vec<usize> = self.rules.iter().map(|rule| rule.parties.len()).collect();
        let mut pending: Vec<_> = self.components().map(|component| (component, Lts::INITIAL)).collect();
        while let Some((component, state)) = pending.pop() {
            if std::mem::replace(&mut reached[component.index()][state.index()], true) {
                continue;
            }
            for edge in self[component].lts.edges(state) {
                let known = &mut uses[component.index()][edge.event.index()];
                if known.is_usable {
                    pending.push((component, edge.target));
                    continue;
                }
                known.targets.push(edge.target);
                if known.targets.len() > 1 {
                    continue;
                }
                for &rule in &self[component].rules[edge.event.index()] {
                    missing[rule.index()] -= 1;
                    for party in self[rule].parties.iter().take_while(|_| missing[rule.index()] == 0) {
                        let known = &mut uses[party.component.index()][party.event.index()];
                        known.is_usable = true;
                        pending.extend(known.targets.drain(..).map(|target| (party.component, target)));
                    }
                }
            }
        }
        let keep = |(node, (uses, reached)): (Node, (Vec<Use>, Vec<bool>))| {
            let kept: Vec<StateId> = node.lts.states().filter(|state| reached[state.index()]).collect();
            let renumber = |edge: &Edge| Edge {
                target: StateId::new(kept.partition_point(|&state| state < edge.target)),
                ..*edge
            };
            let mut lts = Lts::default();
            let mut row = Vec::new();
            for &state in &kept {
                row.extend(
                    node.lts
                        .edges(state)
                        .iter()
                        .filter(|edge| uses[edge.event.index()].is_usable)
                        .map(renumber),
                );
                lts.push_state(&mut row);
            }
            Node { lts, origins: kept.iter().map(|state| node.origins[state.index()]).collect(), ..node }
        };
        let nodes = self.nodes.into_iter().zip(uses.into_iter().zip(reached)).map(keep).collect();
        Net::indexed(
            nodes,
            self.rules.into_iter().zip(missing).filter(|entry| entry.1 == 0).map(|entry| entry.0).collect(),
        )
    }

    /// Some sorted components, with what they shared with others left to the environment.
    pub fn piece(&self, members: &[ComponentId]) -> Net {
        let mut ids: Vec<RuleId> = members.iter().flat_map(|&member| self[member].rules.concat()).collect();
        ids.sort_unstable();
        ids.dedup();
        let inside = |party: &Party| {
            Some(Party {
                component: ComponentId::new(members.binary_search(&party.component).ok()?),
                ..*party
            })
        };
        let rules = ids.iter().map(|&id| Rule {
            parties: self[id].parties.iter().filter_map(inside).collect(),
            ..self[id].clone()
        });
        Net::indexed(members.iter().map(|&member| self[member].clone()).collect(), rules.collect())
    }

    /// The net that is stuck just when it reaches one of the states.
    pub fn reaching(&self, states: Vec<(ComponentId, StateId)>) -> Net {
        let rules = self.rules.iter().map(|rule| Rule { role: Role::Input, ..rule.clone() });
        Net { suspects: Some(states), ..Net::indexed(self.nodes.clone(), rules.collect()) }
    }

    /// The rules of some components. Of those in which only the busiest of them takes part, it may leave out some that
    /// they cannot tell from the rest, so that a hub's partners do not each pay for all the others.
    pub fn rules_seen_by(&self, members: &[ComponentId]) -> Vec<&Rule> {
        let busiest =
            members.iter().max_by_key(|&&member| self[member].rules.iter().map(Vec::len).sum::<usize>());
        let mut seen = Vec::new();
        for member in members {
            let is_own = |rule: &&Rule| {
                members.iter().all(|other| other == member || rule.action_of(*other).is_none())
            };
            for uses in &self[*member].rules {
                let mut rest = &uses[..];
                if Some(member) != busiest || rest.len() <= FEW_RULES {
                    seen.extend(rest.iter().map(|&id| &self[id]));
                    continue;
                }
                while let Some(&first) = rest.first() {
                    let (alike, others) =
                        rest.split_at(rest.partition_point(|&id| self[id].kind() == self[first].kind()));
                    seen.extend(alike.iter().map(|&id| &self[id]).find(is_own));
                    rest = others;
                }
            }
        }
        seen
    }

    /// Those whose origins are among these.
    pub fn states_from(&self, origins: &[(ComponentId, StateId)]) -> Vec<(ComponentId, StateId)> {
        let origins = rustc_hash::FxHashSet::from_iter(origins.iter().copied());
        let all = self
            .components()
            .flat_map(|component| self[component].lts.states().map(move |state| (component, state)));
        all.filter(|&(component, state)| {
            origins.contains(&(component, self[component].origins[state.index()]))
        })
        .collect()
    }

    /// The origin of each component's state.
    pub fn origins_of(&self, state: &[StateId]) -> Vec<StateId> {
        self.nodes.iter().zip(state).map(|(node, own)| node.origins[own.index()]).collect()
    }

    pub fn components(&self) -> impl Iterator<Item = ComponentId> + use<> {
        (0..self.nodes.len()).map(ComponentId::new)
    }

    pub fn rule_ids(&self) -> impl Iterator<Item = RuleId> + use<> {
        (0..self.rules.len()).map(RuleId::new)
    }

    /// States, edges and rules together.
    pub fn size(&self) -> u64 {
        self.nodes.iter().map(|node| node.lts.state_count() + node.lts.edge_count()).sum::<usize>() as u64
            + self.rules.len() as u64
    }

    pub fn is_suspect(&self, state: &[StateId]) -> bool {
        self.suspects.as_ref().is_none_or(|suspects| {
            suspects.iter().any(|&(component, local)| state[component.index()] == local)
        })
    }
}

/// From the edges of each action, as source and target.
pub fn graph_of_actions(states: usize, actions: impl IntoIterator<Item = Vec<(StateId, StateId)>>) -> Lts {
    let mut sources = Vec::new();
    let mut edges = Vec::new();
    for (event, own) in (0..).map(Event).zip(actions) {
        sources.extend(own.iter().map(|edge| edge.0));
        edges.extend(own.iter().map(|&(_, target)| Edge { event, target }));
    }
    Lts::from_edges(states, &sources, edges)
}

#[derive(Clone, Default)]
struct Use {
    is_usable: bool,
    /// Where the action leads from the states reached, until it is known to be usable.
    targets: Vec<StateId>,
}

impl std::ops::Index<ComponentId> for Net {
    type Output = Node;

    #[inline]
    fn index(&self, component: ComponentId) -> &Node {
        &self.nodes[component.index()]
    }
}

impl std::ops::Index<RuleId> for Net {
    type Output = Rule;

    #[inline]
    fn index(&self, rule: RuleId) -> &Rule {
        &self.rules[rule.index()]
    }
}
