//! Trees, after Brookes and Roscoe: no cycle of links, and no conflict in which one side offers nothing else.

use super::{Breach, Design, Finding, Found};
use crate::engines::local::methods::Method;
use crate::engines::local::methods::bridges::conflicts;
use crate::lts::Lts;

impl Design<'_> {
    pub(super) fn tree(&self) -> Found {
        let broken = |component, state, why, is_near| {
            Ok(Some(Finding::Broken(Breach { method: Method::Tree, component, state, why, is_near })))
        };
        if let Some(cycle) = self.topology.cycles(1).first() {
            return broken(
                cycle[0],
                Lts::INITIAL,
                format!("lies on the cycle {}", self.names.some(cycle)),
                false,
            );
        }
        for (pair, _) in self.topology.links() {
            for (states, end) in conflicts(self.net, pair, self.allowance)?
                .into_iter()
                .flat_map(|states| [(states, 0), (states, 1)])
            {
                let is_for_partner = |step: &(Option<_>, _)| {
                    step.0.is_some_and(|channel| self.partner(pair[end], channel) == pair[1 - end])
                };
                if self.moves(pair[end], states[end])?.iter().all(is_for_partner) {
                    return broken(
                        pair[end],
                        states[end],
                        format!(
                            "waits only for {}, which may be waiting for something else from it",
                            self.names.component(pair[1 - end])
                        ),
                        true,
                    );
                }
            }
        }
        let why = "The links form no cycle, and no component waits only for a neighbour that wants something else from it.";
        Ok(Some(Finding::Kept(Method::Tree, why.to_owned())))
    }
}
