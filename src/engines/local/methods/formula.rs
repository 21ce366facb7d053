//! "The net is stuck" as a propositional formula, with the reason for each clause on record. A model is a
//! candidate: a stuck state that nothing known so far shows to be out of reach.

use batsat::{Callbacks, ClauseKind, Lit, Solver, SolverInterface, SolverOpts, lbool};
use rustc_hash::FxHashMap;

use super::certificate::{Atom, Fact, Literal, Reason, Refutation};
use super::net::Net;
use crate::budget::Budget;
use crate::budget::{Allowance, GaveUp};
use crate::lts::StateId;
use crate::network::ComponentId;

/// The work of one conflict, besides its clause.
const CONFLICT_COST: u64 = 200;

struct Log {
    refutation: Refutation,
    budget: Budget,
    work: u64,
    limit: u64,
}

impl Callbacks for Log {
    fn on_new_clause(&mut self, clause: &[Lit], _: ClauseKind) {
        self.work += CONFLICT_COST + 10 * clause.len() as u64;
        let literals =
            clause.iter().map(|literal| Literal { atom: literal.var().idx(), holds: literal.sign() });
        self.refutation.clauses.push((literals.collect(), Reason::Derived));
    }

    fn stop(&self) -> bool {
        self.work >= self.limit || self.budget.poll().is_err()
    }
}

pub struct Formula<'n> {
    net: &'n Net,
    solver: Solver<Log>,
    atoms: FxHashMap<(ComponentId, Atom), u32>,
}

impl<'n> Formula<'n> {
    pub fn new(net: &'n Net, allowance: &Allowance) -> Result<Self, GaveUp> {
        let log =
            Log { refutation: Refutation::default(), budget: allowance.budget.clone(), work: 0, limit: 0 };
        let mut formula =
            Formula { net, solver: Solver::new(SolverOpts::default(), log), atoms: FxHashMap::default() };
        for component in net.components() {
            // Just one waiting state, by a ladder.
            let reason = Reason::Local(component);
            let mut below = None;
            for state in net[component].waiting() {
                allowance.spend(40 + 10 * net[component].lts.edges(state).len())?;
                let here = formula.literal(component, Atom::In(state));
                let up_to = formula.literal(component, Atom::UpTo(state));
                formula.add(vec![!here, up_to], reason);
                formula.add([here, !up_to].into_iter().chain(below).collect(), reason);
                if let Some(below) = below.replace(up_to) {
                    formula.add(vec![!here, !below], reason);
                    formula.add(vec![!below, up_to], reason);
                }
                for action in net[component].actions(state) {
                    let offers = formula.literal(component, Atom::Offers(action));
                    formula.add(vec![!here, offers], reason);
                }
            }
            formula.add(Vec::from_iter(below), reason);
        }
        for rule in net.rule_ids().filter(|&rule| net[rule].is_way_out()) {
            let refusal = |party: &crate::network::Party| {
                Some(Literal {
                    atom: *formula.atoms.get(&(party.component, Atom::Offers(party.event)))?,
                    holds: false,
                })
            };
            if let Some(clause) = net[rule].parties.iter().map(refusal).collect() {
                formula.add(clause, Reason::Blocked(rule));
            }
        }
        if let Some(suspects) = &net.suspects {
            formula.add_states(&[], suspects, Reason::Suspects);
        }
        Ok(formula)
    }

    fn literal(&mut self, component: ComponentId, atom: Atom) -> Literal {
        let number = *self.atoms.entry((component, atom)).or_insert_with(|| {
            self.solver.cb_mut().refutation.atoms.push((component, atom));
            self.solver.new_var_default().idx()
        });
        Literal { atom: number, holds: true }
    }

    fn lit(&mut self, literal: Literal) -> Lit {
        Lit::new(self.solver.var_of_int(literal.atom), literal.holds)
    }

    fn add(&mut self, clause: Vec<Literal>, reason: Reason) {
        let mut literals = clause.iter().map(|&literal| self.lit(literal)).collect();
        self.solver.cb_mut().refutation.clauses.push((clause, reason));
        self.solver.add_clause_reuse(&mut literals);
    }

    /// If all of the first waiting states hold, so does one of the second.
    pub fn add_states(
        &mut self,
        all: &[(ComponentId, StateId)],
        any: &[(ComponentId, StateId)],
        reason: Reason,
    ) {
        let net = self.net;
        let mut clause: Vec<Literal> =
            all.iter().map(|&(component, state)| !self.literal(component, Atom::In(state))).collect();
        for &(component, state) in
            any.iter().filter(|(component, state)| net[*component].is_waiting[state.index()])
        {
            clause.push(self.literal(component, Atom::In(state)));
        }
        self.add(clause, reason);
    }

    pub fn state_fact(&mut self, fact: Fact) -> Reason {
        let facts = &mut self.solver.cb_mut().refutation.facts;
        facts.push(fact);
        Reason::Fact(facts.len() - 1)
    }

    pub fn candidate(&mut self, allowance: &Allowance) -> Result<Option<Vec<StateId>>, GaveUp> {
        allowance.spend(1 + 4 * self.atoms.len())?;
        let propagations = self.solver.num_propagations();
        self.solver.cb_mut().work = 0;
        self.solver.cb_mut().limit = allowance.left();
        let answer = self.solver.solve_limited(&[]);
        if answer == lbool::FALSE {
            return Ok(None);
        }
        allowance.spend((self.solver.cb().work + self.solver.num_propagations() - propagations) as usize)?;
        let mut candidate = vec![StateId(0); self.net.nodes.len()];
        for (&(component, atom), &value) in
            self.solver.cb().refutation.atoms.iter().zip(self.solver.get_model())
        {
            if let (Atom::In(state), true) = (atom, value == lbool::TRUE) {
                candidate[component.index()] = state;
            }
        }
        if answer == lbool::TRUE { Ok(Some(candidate)) } else { Err(GaveUp::OutOfAllowance) }
    }

    pub fn into_refutation(mut self) -> Refutation {
        std::mem::take(&mut self.solver.cb_mut().refutation)
    }
}
