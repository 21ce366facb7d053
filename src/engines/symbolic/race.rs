//! Several orders of the levels, each with a forest of its own, take turns until one has an answer.
//!
//! They work in rounds, side by side on the threads that there are. The winner is the first in the list that finishes
//! in a round, so the answer does not depend on the number of threads.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use super::encoding::Encoding;
use super::order::{Heuristic, Order, Recipe, Weighting};
use super::plan::{Conclusion, Plan};
use crate::budget::{Allowance, Budget, GaveUp, Spent};
use crate::diagram::{Cause, Forest, Stopped};
use crate::parallel::lock;

/// The work of the first order in the first round.
const FIRST_ROUND: u64 = 1 << 14;
/// The recursion through one level of a pair takes at most this much stack.
const STACK_PER_LEVEL: usize = 4 << 10;

/// Each with the part of the first one's work that it gets. They were chosen to differ in the networks that they suit.
const RECIPES: [(Recipe, u64); 5] = [
    (Recipe { lifts_hubs: true, ..Recipe::new(Heuristic::Written, Weighting::Even) }, 1),
    (Recipe::new(Heuristic::Force, Weighting::BySize), 1),
    (Recipe { is_upside_down: true, ..Recipe::new(Heuristic::Force, Weighting::Even) }, 2),
    (Recipe { lifts_hubs: true, ..Recipe::new(Heuristic::Sloan, Weighting::ByRules) }, 2),
    (Recipe { sifts: false, is_upside_down: true, ..Recipe::new(Heuristic::Sloan, Weighting::Even) }, 3),
];

struct Entrant {
    recipe: Recipe,
    /// It gets this part of what the first gets.
    divisor: u64,
    forest: Forest,
    order: Option<Order>,
    encoding: Option<Encoding>,
    result: Option<Result<Conclusion, Stopped>>,
}

pub struct Race {
    entrants: Vec<Entrant>,
    /// The work of the first order in the next round.
    round: u64,
    /// Why the last one that dropped out did so.
    lack: Spent,
}

impl Entrant {
    fn work(&mut self, plan: &Plan) -> Result<Conclusion, Stopped> {
        let forest = &mut self.forest;
        let order = match &self.order {
            Some(order) => order,
            None => self.order.insert(plan.hypergraph.order(self.recipe, forest)?),
        };
        let encoding = match &self.encoding {
            Some(encoding) => encoding,
            None => self.encoding.insert(Encoding::new(&plan.network, &plan.parties, order, forest)?),
        };
        plan.decide(encoding, forest)
    }
}

impl Race {
    pub fn new(budget: &Budget) -> Race {
        let entrant = |(recipe, divisor)| Entrant {
            recipe,
            divisor,
            forest: Forest::new(budget),
            order: None,
            encoding: None,
            result: None,
        };
        Race { entrants: RECIPES.into_iter().map(entrant).collect(), round: FIRST_ROUND, lack: Spent::Memory }
    }

    /// The winner goes first from then on. Running out of room is [`GaveUp::Halted`] with the budget unspent.
    pub fn run(&mut self, plan: &Plan, allowance: &Allowance, threads: usize) -> Result<Conclusion, GaveUp> {
        while !self.entrants.is_empty() {
            let cost = self.entrants.iter().map(|entrant| self.round / entrant.divisor).sum();
            if !allowance.take(cost) {
                return Err(GaveUp::OutOfAllowance);
            }
            self.run_round(plan, threads)?;
            for position in 0..self.entrants.len() {
                if let Some(Ok(conclusion)) = self.entrants[position].result.take() {
                    self.entrants[..=position].rotate_right(1);
                    return Ok(conclusion);
                }
            }
            allowance.budget.poll()?;
            self.drop_the_hopeless();
            self.round += self.round / 2;
        }
        Err(self.lack.clone().into())
    }

    /// For a network that has grown, with the same ranking.
    pub fn start_again(&mut self) {
        for entrant in &mut self.entrants {
            entrant.forest = Forest::new(entrant.forest.budget());
            entrant.order = None;
            entrant.encoding = None;
        }
        self.round = FIRST_ROUND.max(self.round / 4);
    }

    fn run_round(&mut self, plan: &Plan, threads: usize) -> Result<(), Spent> {
        let flags = Vec::from_iter(self.entrants.iter().map(|entrant| entrant.forest.is_dismissed.clone()));
        for flag in &flags {
            flag.store(false, Relaxed);
        }
        let threads = threads.min(self.entrants.len());
        let round = self.round;
        let waiting = Mutex::new(self.entrants.iter_mut().enumerate());
        let next = || lock(&waiting).next();
        let work = || {
            while let Some((position, entrant)) = next() {
                entrant.forest.allow(round / entrant.divisor);
                let result = entrant.work(plan);
                for flag in flags[position + 1..].iter().filter(|_| result.is_ok()) {
                    flag.store(true, Relaxed);
                }
                entrant.result = Some(result);
            }
        };
        let stack = (1 << 20) + STACK_PER_LEVEL * plan.network.components.len();
        thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().stack_size(stack).spawn_scoped(scope, work).ok();
            let started: Vec<_> = (0..threads).filter_map(spawn).collect();
            if started.is_empty() {
                return Err(Spent::Memory);
            }
            for handle in started {
                handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
            Ok(())
        })
    }

    /// Once some have found the reachable states, only the one with the smallest diagram stays. Those that repeat an
    /// earlier order go. So does the last of those that have no room, which makes some.
    fn drop_the_hopeless(&mut self) {
        let size = |entrant: &Entrant| entrant.encoding.as_ref()?.reached_nodes.get();
        let sizes = self
            .entrants
            .iter()
            .enumerate()
            .filter_map(|(position, entrant)| Some((size(entrant)?, position)));
        if let Some((_, best)) = sizes.min() {
            self.entrants.swap(0, best);
            self.entrants.truncate(1);
        }
        let mut position = 0;
        while let Some(entrant) = self.entrants.get(position) {
            if entrant.order.is_some()
                && self.entrants[..position].iter().any(|other| other.order == entrant.order)
            {
                self.entrants.remove(position);
            } else {
                position += 1;
            }
        }
        let full = self.entrants.iter().rposition(|entrant| matches!(entrant.forest.cause, Cause::Full(_)));
        if let Some(Cause::Full(lack)) = full.map(|position| self.entrants.remove(position).forest.cause) {
            self.lack = lack;
        }
    }
}
