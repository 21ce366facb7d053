//! The values of a formula's variables, numbered as a game meets them.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::claims::{Claim, ClaimId};
use crate::cspm::eval::Value;
use crate::cspm::program::{Open, SymbolId, Temporal};
use crate::event::Event;
use crate::logic::data::{BinderId, Binders, CallId, ConditionId};
use crate::logic::formula::{Atom, Formula, FormulaId, SetId};
use crate::process::{EventSetId, Halt};
use crate::session::Session;

id!(ValuationId);

impl ValuationId {
    pub const EMPTY: ValuationId = ValuationId(0);
}

/// Each cache spares the interpreter, since the same question comes at many states.
pub struct Valuations<'a, 's> {
    session: &'a Session<'s>,
    temporal: &'a Temporal,
    /// Each has a place for every binder.
    table: IndexSet<Box<[Option<Value>]>, FxBuildHasher>,
    /// For each claim, the variables on which it depends.
    live: Vec<Binders>,
    narrowed: FxHashMap<(ClaimId, ValuationId), ValuationId>,
    conditions: FxHashMap<(ConditionId, ValuationId), bool>,
    choices: FxHashMap<(BinderId, ValuationId), Rc<[ValuationId]>>,
    calls: FxHashMap<(CallId, ValuationId), ValuationId>,
    sets: FxHashMap<(SetId, ValuationId), EventSetId>,
}

fn domain_uses(temporal: &Temporal, binder: BinderId) -> Binders {
    temporal.binders[binder.index()].domain.map_or(Binders::default(), |domain| domain.uses)
}

fn action_uses(temporal: &Temporal, action: FormulaId) -> Binders {
    let formulas = &temporal.property.formulas;
    let mut uses = Binders::default();
    let mut bound = Vec::new();
    for part in formulas.parts(action) {
        match formulas[part] {
            Formula::Atom(Atom::Does(set)) => uses = uses.with(temporal.sets[set.index()].uses),
            Formula::Condition(condition) => uses = uses.with(temporal.conditions[condition.index()].uses),
            Formula::ForAll(binder, _) | Formula::ForSome(binder, _) => {
                uses = uses.with(domain_uses(temporal, binder));
                bound.push(binder);
            }
            _ => {}
        }
    }
    uses.without(&bound)
}

fn live_variables(temporal: &Temporal, claims: &[Claim]) -> Vec<Binders> {
    let own = |claim: &Claim| match *claim {
        Claim::Step { action, .. } => action_uses(temporal, action),
        Claim::Condition(condition, _) => temporal.conditions[condition.index()].uses,
        Claim::Quantified(_, binder, _) => domain_uses(temporal, binder),
        Claim::Call(call, _) => {
            let parameters = temporal.property.data.calls[call.index()].parameters.iter();
            let domains = parameters.map(|&parameter| domain_uses(temporal, parameter));
            let arguments = temporal.arguments[call.index()].iter().map(|argument| argument.uses);
            domains.chain(arguments).fold(Binders::default(), Binders::with)
        }
        _ => Binders::default(),
    };
    let mut live = Vec::from_iter(claims.iter().map(own));
    loop {
        let before = live.clone();
        for (position, claim) in claims.iter().enumerate() {
            let later = match *claim {
                Claim::Choice(_, [a, b]) => live[a.index()].with(live[b.index()]),
                Claim::Step { then, .. } | Claim::Fixpoint { body: then, .. } => live[then.index()],
                Claim::Quantified(_, binder, body) => live[body.index()].without(&[binder]),
                Claim::Call(call, fixpoint) => {
                    live[fixpoint.index()].without(&temporal.property.data.calls[call.index()].parameters)
                }
                Claim::Won(_) | Claim::Atom(..) | Claim::Stops(_) | Claim::Condition(..) => continue,
            };
            live[position] = live[position].with(later);
        }
        if live == before {
            return live;
        }
    }
}

impl<'a, 's> Valuations<'a, 's> {
    pub fn new(session: &'a Session<'s>, temporal: &'a Temporal, claims: &[Claim]) -> Self {
        Valuations {
            session,
            temporal,
            table: IndexSet::from_iter([vec![None; temporal.binders.len()].into()]),
            live: live_variables(temporal, claims),
            narrowed: FxHashMap::default(),
            conditions: FxHashMap::default(),
            choices: FxHashMap::default(),
            calls: FxHashMap::default(),
            sets: FxHashMap::default(),
        }
    }

    fn number(&mut self, values: Box<[Option<Value>]>) -> ValuationId {
        ValuationId::new(self.table.insert_full(values).0)
    }

    fn bindings(&self, valuation: ValuationId) -> Vec<(SymbolId, Value)> {
        let values = self.temporal.binders.iter().zip(&self.table[valuation.index()]);
        values.filter_map(|(binder, value)| Some((binder.symbol, value.clone()?))).collect()
    }

    fn value(&self, open: Open, valuation: ValuationId) -> Result<Value, Halt> {
        self.session.processes_mut().definitions.value_with(open.expr, &self.bindings(valuation))
    }

    /// Without the variables that the claim does not need, so that equal claims get one node.
    pub fn narrow(&mut self, claim: ClaimId, valuation: ValuationId) -> ValuationId {
        if let Some(&known) = self.narrowed.get(&(claim, valuation)) {
            return known;
        }
        let mut values = self.table[valuation.index()].clone();
        for (position, value) in values.iter_mut().enumerate() {
            value.take_if(|_| !self.live[claim.index()].contains(BinderId::new(position)));
        }
        let narrowed = self.number(values);
        self.narrowed.insert((claim, valuation), narrowed);
        narrowed
    }

    pub fn holds(&mut self, condition: ConditionId, valuation: ValuationId) -> Result<bool, Halt> {
        if let Some(&known) = self.conditions.get(&(condition, valuation)) {
            return Ok(known);
        }
        let holds = self.value(self.temporal.conditions[condition.index()], valuation)?.bool();
        self.conditions.insert((condition, valuation), holds);
        Ok(holds)
    }

    /// The valuation with each value of a quantifier's variable.
    pub fn choices(&mut self, binder: BinderId, valuation: ValuationId) -> Result<Rc<[ValuationId]>, Halt> {
        if let Some(known) = self.choices.get(&(binder, valuation)) {
            return Ok(known.clone());
        }
        let domain = self.temporal.binders[binder.index()].domain.expect("a quantifier has a domain");
        let members =
            self.session.processes_mut().definitions.members_with(domain.expr, &self.bindings(valuation))?;
        let mut choices = Vec::new();
        for member in members {
            let mut values = self.table[valuation.index()].clone();
            values[binder.index()] = Some(member);
            choices.push(self.number(values));
        }
        Ok(self.choices.entry((binder, valuation)).or_insert(choices.into()).clone())
    }

    pub fn call(&mut self, call: CallId, valuation: ValuationId) -> Result<ValuationId, Halt> {
        if let Some(&known) = self.calls.get(&(call, valuation)) {
            return Ok(known);
        }
        let temporal = self.temporal;
        let mut values = self.table[valuation.index()].clone();
        let parameters = &temporal.property.data.calls[call.index()].parameters;
        for (parameter, &argument) in parameters.iter().zip(&temporal.arguments[call.index()]) {
            let value = self.value(argument, valuation)?;
            if let Some(domain) = temporal.binders[parameter.index()].domain {
                let bindings = self.bindings(valuation);
                self.session.processes_mut().definitions.require_member(&value, domain.expr, &bindings)?;
            }
            values[parameter.index()] = Some(value);
        }
        let called = self.number(values);
        self.calls.insert((call, valuation), called);
        Ok(called)
    }

    /// `None` for a set that does not depend on data.
    pub fn contains(
        &mut self,
        set: SetId,
        valuation: ValuationId,
        event: Event,
    ) -> Result<Option<bool>, Halt> {
        let open = self.temporal.sets[set.index()];
        if open.uses.is_empty() || !event.is_named() {
            return Ok(None);
        }
        let processes = &mut self.session.processes_mut();
        if !self.sets.contains_key(&(set, valuation)) {
            let events = processes.definitions.event_set_with(open.expr, &self.bindings(valuation))?;
            self.sets.insert((set, valuation), events);
        }
        processes.contains(self.sets[&(set, valuation)], event).map(Some)
    }

    /// Such as `n = 1, m = 2`.
    pub fn show(&self, valuation: ValuationId) -> String {
        let evaluator = &self.session.processes().definitions;
        let program = &self.session.script.program;
        let mut bindings = self.bindings(valuation);
        bindings.sort_by_key(|binding| program[binding.0].span.start);
        let shown = bindings
            .iter()
            .map(|(symbol, value)| format!("{} = {}", program[*symbol].name, evaluator.brief(value)));
        Vec::from_iter(shown).join(", ")
    }
}
