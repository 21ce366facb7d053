//! From a transition back to the rule that made it.

use super::sparse::Scratch;
use super::{RuleId, Sparse};
use crate::event::Event;
use crate::network::{Rider, Rule};

impl Sparse {
    /// A rule that leads from `source` to `target`, with a member put in place of each `AnyOf`.
    pub fn explain(&self, source: &[u64], event: Event, target: &[u64]) -> Option<Rule> {
        let mut rules = Vec::new();
        let mut scratch = Scratch::default();
        self.enabled(source, &mut rules, &mut scratch);
        let members = rules
            .into_iter()
            .filter(|&rule| self.event(rule) == event)
            .flat_map(|rule| self.unfold(rule, source))
            .find(|members| self.leads_to(members, source, target, &mut scratch))?;
        Some(Rule {
            parties: members
                .iter()
                .flat_map(|&member| self.participants(member))
                .map(|participant| participant.party)
                .collect(),
            riders: members.iter().flat_map(|&member| self.riders(member)).cloned().collect(),
            event,
        })
    }

    fn leads_to(&self, members: &[RuleId], source: &[u64], target: &[u64], scratch: &mut Scratch) -> bool {
        let mut out = source.to_vec();
        for &member in members {
            self.move_parties(member, source, &mut out, 0);
        }
        out.chunks_exact_mut(source.len()).any(|next| {
            for rider in members.iter().flat_map(|&member| self.riders(member)) {
                self.affect(rider, source, next, scratch);
            }
            next == target
        })
    }

    /// Each choice of members for the rule's `AnyOf`s, followed by the rule.
    fn unfold(&self, rule: RuleId, state: &[u64]) -> Vec<Vec<RuleId>> {
        let mut ways = vec![vec![rule]];
        for rider in self.riders(rule) {
            let Rider::AnyOf(group) = *rider else { continue };
            let members = self.members(group, state, &mut Scratch::default());
            let inner: Vec<_> = members.into_iter().flat_map(|member| self.unfold(member, state)).collect();
            ways = ways
                .iter()
                .flat_map(|way| inner.iter().map(move |members| [&members[..], way].concat()))
                .collect();
        }
        ways
    }
}
