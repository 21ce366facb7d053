//! Fair cycles, by Emerson and Lei's refinement of strongly connected components.
//!
//! A component that breaks a weak duty has no fair cycle. One that breaks a strong duty may have one that
//! avoids the links which owe it, so those are deleted and what is left is split again.

use super::fairness::{Entry, Judge, Strength};
use super::web::{LinkId, NodeId, Web};
use crate::budget::Spent;

/// The parts of a web in which a tour of all links is fair. Every fair cycle lies in one.
pub struct Regions {
    is_fair: Vec<bool>,
    /// For each link, whether it belongs to a region.
    is_inside: Vec<bool>,
}

impl Regions {
    /// Among the nodes that are kept.
    pub fn find(web: &Web, judge: &Judge, keeps: impl Fn(NodeId) -> bool) -> Result<Regions, Spent> {
        let budget = judge.kripke.budget;
        let mut regions =
            Regions { is_fair: vec![false; web.node_count()], is_inside: vec![false; web.link_count()] };
        let mut is_open: Vec<bool> =
            (0..web.link_count()).map(|link| keeps(web.target(LinkId::new(link)))).collect();
        let mut entry = Entry::default();
        while is_open.contains(&true) {
            let classes = web.classes(|link| is_open[link.index()], budget)?;
            let mut still_open = vec![false; web.link_count()];
            for members in
                classes.iter().filter(|members| members.clone().all(|node| classes.is_on_cycle(node)))
            {
                let is_inner = |link: &LinkId| {
                    is_open[link.index()] && classes.are_together(web[*link].source, web.target(*link))
                };
                let links = || members.clone().flat_map(|node| web.links(node)).filter(is_inner);
                let ledger = judge.ledger(web, links())?;
                match ledger.broken().map(|duty| duty.strength).min() {
                    None => {
                        members.clone().for_each(|node| regions.is_fair[node.index()] = true);
                        links().for_each(|link| regions.is_inside[link.index()] = true);
                    }
                    Some(Strength::Weak) => {}
                    Some(Strength::Strong) => {
                        for link in links() {
                            budget.poll()?;
                            judge.assess(web, link, &mut entry);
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
    pub fn cycle(&self, web: &Web, judge: &Judge, start: NodeId) -> Result<Vec<LinkId>, Spent> {
        const WHOLE: &str = "a region is strongly connected, and keeps every duty";
        let (budget, is_inside) = (judge.kripke.budget, |link: LinkId| self.is_inside[link.index()]);
        let (mut outward, mut entry) = (Vec::new(), Entry::default());
        loop {
            let end = web.end(start, &outward);
            let back = web.path(end, is_inside, |node| node == start, budget)?.expect(WHOLE);
            let cycle = [&outward[..], &back].concat();
            let Some(duty) = judge.ledger(web, cycle.iter().copied())?.broken().next() else {
                return Ok(cycle);
            };
            let mut settling = None;
            let has_settling = |node| {
                settling = web.links(node).filter(|&link| is_inside(link)).find(|&link| {
                    judge.assess(web, link, &mut entry);
                    entry.settles(duty)
                });
                settling.is_some()
            };
            outward.extend(web.path(end, is_inside, has_settling, budget)?.expect(WHOLE));
            outward.extend(settling);
        }
    }
}
