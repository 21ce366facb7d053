//! Patterns in plain words. The scoped ones follow Dwyer, Avrunin and Corbett's catalogue.

use super::{Builder, Pair, Parsed, Rule, parts, split};
use crate::logic::Logic;
use crate::logic::formula::Formula::*;
use crate::logic::formula::{self, Deadline, FormulaId};

/// From a position with `opens` up to the next later one with `closes`.
struct Scope {
    opens: FormulaId,
    closes: FormulaId,
    /// Whether an interval counts only if it does close.
    must_close: bool,
}

impl Builder {
    /// `scope` may be just the end of the text.
    pub fn pattern(&mut self, pair: Pair, scope: Pair) -> Parsed {
        match pair.as_rule() {
            rule @ (Rule::never_stops | Rule::never_only) => {
                self.property.logic = Logic::Ctl;
                let ticks = self.set(pair);
                let atom = if rule == Rule::never_stops {
                    formula::Atom::Offers
                } else {
                    formula::Atom::OffersOther
                };
                let offer = self.add(Atom(atom(ticks)));
                Ok([Finally, Exists, Globally, All]
                    .into_iter()
                    .fold(offer, |inner, outer| self.add(outer(inner))))
            }
            Rule::within => {
                let [answer, count, ticks, trigger] = split(pair);
                let deadline = Deadline { count: self.count(&count)?, ticks: self.set(ticks) };
                let trigger = self.thing(trigger)?;
                let answer = self.thing(answer)?;
                let in_time = self.add(Within(deadline, answer));
                Ok(self.after_each(trigger, in_time))
            }
            Rule::at_least => {
                let [count, ticks, first, second] = split(pair);
                let count = self.count(&count)?;
                let ticks = self.set(ticks);
                let first = self.thing(first)?;
                let second = self.thing(second)?;
                let absent = self.add(Not(second));
                let quiet = count
                    .checked_sub(1)
                    .map_or(Constant(true), |count| Throughout(Deadline { count, ticks }, absent));
                let quiet = self.add(quiet);
                Ok(self.after_each(first, quiet))
            }
            rule => {
                let things = self.things(pair)?;
                let must_close = scope.as_rule() == Rule::between;
                let scope = match self.things(scope)?[..] {
                    [opens, closes] => Some(Scope { opens, closes, must_close }),
                    _ => None,
                };
                let first = things[0];
                let last = things[things.len() - 1];
                self.property.triggers.extend((rule == Rule::precedes).then_some(last));
                Ok(match scope {
                    Some(scope) => self.scoped(rule, first, last, &scope),
                    None => self.global(rule, first, last),
                })
            }
        }
    }

    fn thing(&mut self, pair: Pair) -> Parsed {
        if pair.as_rule() == Rule::formula { self.state_formula(pair) } else { Ok(self.atom(pair)) }
    }

    fn things(&mut self, pair: Pair) -> Parsed<Vec<FormulaId>> {
        parts(pair).map(|thing| self.thing(thing)).collect()
    }

    fn whenever(&mut self, trigger: FormulaId, then: FormulaId) -> FormulaId {
        let rule = self.add(Implies(trigger, then));
        self.add(Globally(rule))
    }

    fn after_each(&mut self, trigger: FormulaId, then: FormulaId) -> FormulaId {
        let next = self.add(Next(then));
        self.whenever(trigger, next)
    }

    /// `first` and `last` are the operands as they are written.
    fn global(&mut self, rule: Rule, first: FormulaId, last: FormulaId) -> FormulaId {
        let absent = self.add(Not(last));
        let eventually = self.add(Finally(first));
        match rule {
            Rule::never => self.add(Globally(absent)),
            Rule::eventually => eventually,
            Rule::precedes => self.add(WeakUntil(absent, first)),
            _ => self.whenever(last, eventually),
        }
    }

    fn scoped(&mut self, rule: Rule, first: FormulaId, last: FormulaId, scope: &Scope) -> FormulaId {
        let absent = self.add(Not(last));
        let inside = self.add(Not(scope.closes));
        let found = self.add(And(first, inside));
        let found_inside = self.add(Until(inside, found));
        let until = if scope.must_close { Until } else { WeakUntil };
        // What is demanded of the position that opens the scope is kept apart, since that one cannot close it.
        let demand = match rule {
            Rule::never => And(absent, self.next(until(absent, scope.closes))),
            Rule::eventually => Or(first, self.next(Until(inside, found))),
            Rule::precedes => {
                let end = self.add(Or(first, scope.closes));
                let later = self.next(until(absent, end));
                Or(first, self.add(And(absent, later)))
            }
            _ => {
                let later = self.add(Next(found_inside));
                let answered = self.add(Or(first, later));
                let each = self.add(Implies(last, found_inside));
                And(self.add(Implies(last, answered)), self.next(until(each, scope.closes)))
            }
        };
        let demand = self.add(demand);
        let mut start = scope.opens;
        if scope.must_close {
            let closes = self.next(Finally(scope.closes));
            start = self.add(And(start, closes));
        }
        self.whenever(start, demand)
    }

    fn next(&mut self, formula: formula::Formula) -> FormulaId {
        let formula = self.add(formula);
        self.add(Next(formula))
    }
}
