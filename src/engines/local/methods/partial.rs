//! Partial deadlock. Some components are *frozen* if every rule that one of them offers is refused by one of them, so that
//! none can move again. They are stuck unless they all rest, as one that has terminated does.

use super::net::{Net, Node, Role, Rule};
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::{ComponentId, Party};

/// For each component, whether it is in the largest frozen set.
pub fn frozen(net: &Net, state: &[StateId]) -> Vec<bool> {
    let offers = |party: &Party| net[party.component].offers(state[party.component.index()], party.event);
    let refusers = |rule: &Rule| rule.parties.iter().filter(|party| !offers(party)).count();
    let mut frozen_refusers = Vec::from_iter(net.rules.iter().map(refusers));
    let mut possible = Vec::from_iter(net.rule_ids().filter(|rule| frozen_refusers[rule.index()] == 0));
    let mut is_frozen = vec![true; net.nodes.len()];
    while let Some(rule) = possible.pop() {
        for &Party { component, .. } in net[rule].parties.iter().filter(|party| offers(party)) {
            if !std::mem::take(&mut is_frozen[component.index()]) {
                continue;
            }
            for (event, rules) in (0..).map(Event).zip(&net[component].rules) {
                if offers(&Party { component, event }) {
                    continue;
                }
                for &rule in rules {
                    frozen_refusers[rule.index()] -= 1;
                    possible.extend((frozen_refusers[rule.index()] == 0).then_some(rule));
                }
            }
        }
    }
    is_frozen
}

pub fn has_stuck_part(net: &Net, state: &[StateId]) -> bool {
    let Some(resting) = &net.resting else { return false };
    let is_frozen = frozen(net, state);
    (0..state.len()).any(|component| is_frozen[component] && !resting[component][state[component].index()])
}

/// About the size of [`marked`].
pub fn marked_size(net: &Net) -> usize {
    let own = net.nodes.iter().map(|node| node.lts.state_count() * (2 + node.rules.len()));
    own.chain(net.rules.iter().map(|rule| rule.parties.len().pow(2))).sum()
}

/// The actions of a marked node, after its own.
#[derive(Clone, Copy)]
enum Mark {
    Freezes,
    /// It is frozen, and offers this.
    Asks(Event),
    /// It is not frozen, or offers this.
    MayGrant(Event),
}

fn action(node: &Node, mark: Mark) -> Event {
    let count = node.rules.len();
    Event::new(match mark {
        Mark::Freezes => count,
        Mark::Asks(own) => count + 1 + 2 * own.index(),
        Mark::MayGrant(own) => count + 2 + 2 * own.index(),
    })
}

/// Each waiting state has a frozen copy, after all the states.
fn marked_graph(node: &Node) -> (Lts, Vec<StateId>) {
    let mut origins = Vec::from_iter(node.lts.states());
    let mut lts = Lts::default();
    let mut row = Vec::new();
    let edge = |mark, target| Edge { event: action(node, mark), target };
    for state in node.lts.states() {
        row.extend(node.lts.edges(state));
        row.extend((0..node.rules.len()).map(|own| edge(Mark::MayGrant(Event::new(own)), state)));
        if node.is_waiting[state.index()] {
            row.push(edge(Mark::Freezes, StateId::new(origins.len())));
            origins.push(state);
        }
        lts.push_state(&mut row);
    }
    for state in node.waiting() {
        let copy = StateId::new(lts.state_count());
        for own in node.actions(state) {
            row.extend([edge(Mark::Asks(own), copy), edge(Mark::MayGrant(own), copy)]);
        }
        lts.push_state(&mut row);
    }
    (lts, origins)
}

/// A net that gets stuck just if this one gets a stuck part. Any component may declare itself frozen, and the only way
/// out is a request of one that has, which no other that has refuses.
pub fn marked(net: &Net) -> Net {
    let (graphs, origins): (Vec<Lts>, Vec<Vec<StateId>>) = net.nodes.iter().map(marked_graph).unzip();
    let party = |component: ComponentId, mark| Party { component, event: action(&net[component], mark) };
    let mut rules = Vec::new();
    for component in net.components() {
        let parties = [party(component, Mark::Freezes)].into_iter().collect();
        rules.push(Rule { parties, role: Role::Input, source: 0 });
    }
    for rule in &net.rules {
        rules.push(Rule { role: Role::Input, ..rule.clone() });
        for asker in rule.parties.iter().filter(|_| rule.parties.len() > 1) {
            let mark = |own: &Party| match own == asker {
                true => party(own.component, Mark::Asks(own.event)),
                false => party(own.component, Mark::MayGrant(own.event)),
            };
            rules.push(Rule { parties: rule.parties.iter().map(mark).collect(), role: Role::Idle, ..*rule });
        }
    }
    let mut marked = Net::new(graphs, rules);
    let mut suspects = Vec::new();
    for (component, origins) in net.components().zip(origins) {
        for (copy, origin) in origins.iter().enumerate().skip(net[component].lts.state_count()) {
            if net.resting.as_ref().is_none_or(|resting| !resting[component.index()][origin.index()]) {
                suspects.push((component, StateId::new(copy)));
            }
        }
        marked.nodes[component.index()].origins = origins;
    }
    Net { suspects: Some(suspects), ..marked }
}
