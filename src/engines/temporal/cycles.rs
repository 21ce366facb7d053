//! Fair cycles, by Emerson and Lei's refinement of strongly connected components.
//!
//! A component that breaks a weak duty has no fair cycle. One that breaks a strong duty may have one that
//! avoids the links which owe it, so those are deleted and what is left is split again.

use super::fairness::{Entry, Judge};
use super::overlay::{LinkId, NodeId, Overlay};
use crate::budget::Spent;
use crate::logic::Strength;

/// The parts of an overlay in which a tour of all links is fair. Every fair cycle lies in one.
pub struct Regions {
    is_fair: Vec<bool>,
    /// For each link, whether it belongs to a region.
    is_inside: Vec<bool>,
}

impl Regions {
    /// Among the nodes that are kept.
    pub fn find(overlay: &Overlay, judge: &Judge, keeps: impl Fn(NodeId) -> bool) -> Result<Regions, Spent> {
        let budget = judge.kripke.budget;
        let mut regions = Regions {
            is_fair: vec![false; overlay.node_count()],
            is_inside: vec![false; overlay.link_count()],
        };
        let mut is_open: Vec<bool> =
            (0..overlay.link_count()).map(|link| keeps(overlay.target(LinkId::new(link)))).collect();
        let mut entry = Entry::default();
        while is_open.contains(&true) {
            let classes = overlay.classes(|link| is_open[link.index()], budget)?;
            let mut still_open = vec![false; overlay.link_count()];
            for members in
                classes.iter().filter(|members| members.clone().all(|node| classes.is_on_cycle(node)))
            {
                let is_inner = |link: &LinkId| {
                    is_open[link.index()]
                        && classes.are_together(overlay[*link].source, overlay.target(*link))
                };
                let links = || members.clone().flat_map(|node| overlay.links(node)).filter(is_inner);
                let ledger = judge.ledger(overlay, links())?;
                match ledger.broken().map(|duty| duty.strength).min() {
                    None => {
                        for node in members.clone() {
                            regions.is_fair[node.index()] = true;
                        }
                        for link in links() {
                            regions.is_inside[link.index()] = true;
                        }
                    }
                    Some(Strength::Weak) => {}
                    Some(Strength::Strong) => {
                        for link in links() {
                            budget.poll()?;
                            judge.assess(overlay, link, &mut entry);
                            still_open[link.index()] = !entry.owes().any(|duty| ledger.is_broken(duty));
                        }
                    }
                }
            }
            is_open = still_open;
        }
        Ok(regions)
    }

    pub fn is_fair(&self, node: NodeId) -> bool {
        self.is_fair[node.index()]
    }

    /// A short fair cycle from a node of a region. It makes one detour for each duty that it would break.
    pub fn cycle(&self, overlay: &Overlay, judge: &Judge, start: NodeId) -> Result<Vec<LinkId>, Spent> {
        const WHOLE: &str = "a region is strongly connected, and keeps every duty";
        let budget = judge.kripke.budget;
        let is_inside = |link: LinkId| self.is_inside[link.index()];
        let mut outward = Vec::new();
        let mut entry = Entry::default();
        loop {
            let end = overlay.end(start, &outward);
            let back = overlay.path(end, is_inside, |node| node == start, budget)?.expect(WHOLE);
            let cycle = [&outward[..], &back].concat();
            let Some(duty) = judge.ledger(overlay, cycle.iter().copied())?.broken().next() else {
                return Ok(cycle);
            };
            let mut settling = None;
            let has_settling = |node| {
                settling = overlay.links(node).filter(|&link| is_inside(link)).find(|&link| {
                    judge.assess(overlay, link, &mut entry);
                    entry.settles(duty)
                });
                settling.is_some()
            };
            outward.extend(overlay.path(end, is_inside, has_settling, budget)?.expect(WHOLE));
            outward.extend(settling);
        }
    }
}
