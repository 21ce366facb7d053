//! Formulas as text that parses back to them.

use super::Property;
use super::Strength;
use super::formula::{Atom, Formula, FormulaId, SetId};
use crate::stack::deeper;

/// Shared operands can make the text far longer than the source.
const LENGTH_LIMIT: usize = 2000;

impl Property {
    /// The whole formula, with its fairness.
    pub fn formula(&self) -> String {
        let letter = |strength| if strength == Strength::Weak { 'W' } else { 'S' };
        let fairness = &self.fairness;
        let sets =
            fairness.sets.iter().map(|&(strength, set)| format!("{}F({})", letter(strength), self.set(set)));
        let assumptions: Vec<String> = sets
            .chain(fairness.events.map(|strength| format!("{}EF", letter(strength))))
            .chain(fairness.components.map(|strength| format!("{}CF", letter(strength))))
            .collect();
        let formula = self.show(self.root);
        if assumptions.is_empty() { formula } else { format!("{} => {formula}", assumptions.join(" & ")) }
    }

    /// A formula of LTL or CTL.
    pub fn show(&self, id: FormulaId) -> String {
        let mut printer = Printer { property: self, text: String::new(), is_regular: false };
        printer.formula(id);
        printer.text
    }

    /// A regular formula.
    pub fn show_steps(&self, id: FormulaId) -> String {
        let mut printer = Printer { property: self, text: String::new(), is_regular: true };
        printer.formula(id);
        printer.text
    }

    fn set(&self, set: SetId) -> &str {
        &self.sets[set.index()].text
    }
}

struct Printer<'a> {
    property: &'a Property,
    text: String,
    is_regular: bool,
}

impl Printer<'_> {
    fn infix(&self, formula: Formula) -> Option<&'static str> {
        Some(match formula {
            Formula::And(..) => ["&", "&&"][usize::from(self.is_regular)],
            Formula::Or(..) => ["or", "||"][usize::from(self.is_regular)],
            Formula::Implies(..) => "=>",
            Formula::Until(..) => "U",
            Formula::WeakUntil(..) => "W",
            Formula::Release(..) => "R",
            Formula::Sequence(..) => ".",
            Formula::Choice(..) => "+",
            _ => return None,
        })
    }

    fn operand(&mut self, id: FormulaId, is_bracketed: bool) {
        self.text.extend(is_bracketed.then_some('('));
        deeper(|| self.formula(id));
        self.text.extend(is_bracketed.then_some(')'));
    }

    fn prefix(&mut self, operator: &str, operand: FormulaId) {
        let is_bracketed = self.infix(self.property.formulas[operand]).is_some();
        self.text.push_str(operator);
        self.text.extend((!is_bracketed && operator != "!").then_some(' '));
        self.operand(operand, is_bracketed);
    }

    fn formula(&mut self, id: FormulaId) {
        let property = self.property;
        let formula = self.property.formulas[id];
        if self.text.len() > LENGTH_LIMIT {
            return self.text.push('…');
        }
        if let Some(operator) = self.infix(formula) {
            for (position, operand) in formula.operands().into_iter().enumerate() {
                self.text.extend((position == 1).then(|| format!(" {operator} ")));
                let is_plain = match (formula, property.formulas[operand]) {
                    (Formula::And(..), Formula::And(..)) | (Formula::Or(..), Formula::Or(..)) => {
                        position == 0
                    }
                    (Formula::Implies(..), Formula::And(..) | Formula::Or(..)) => true,
                    (Formula::Sequence(..), Formula::Sequence(..)) => true,
                    (_, inner) => self.infix(inner).is_none(),
                };
                self.operand(operand, !is_plain);
            }
            return;
        }
        match formula {
            Formula::Constant(value) => self.text.push_str(if value { "true" } else { "false" }),
            Formula::Atom(atom) => self.text.push_str(&match atom {
                Atom::Does(set) if self.is_regular => property.set(set).to_owned(),
                Atom::Does(set) => format!("[{}]", property.set(set)),
                Atom::Offers(set) => format!("e({})", property.set(set)),
                Atom::OffersOther(set) => format!("e(not {})", property.set(set)),
                Atom::Deadlock => "deadlock".to_owned(),
                Atom::At(place) => format!("at({})", property.places[place.index()].text),
            }),
            Formula::Not(a) => self.prefix(if self.is_regular { "!" } else { "not" }, a),
            Formula::Next(a) => self.prefix("X", a),
            Formula::Finally(a) => self.prefix("F", a),
            Formula::Globally(a) => self.prefix("G", a),
            Formula::Within(deadline, a) | Formula::Throughout(deadline, a) => {
                let letter = if let Formula::Within(..) = formula { 'F' } else { 'G' };
                self.prefix(&format!("{letter}{{{} {}}}", deadline.count, property.set(deadline.ticks)), a)
            }
            Formula::Exists(path) | Formula::All(path) => {
                self.text.push(if formula == Formula::Exists(path) { 'E' } else { 'A' });
                self.operand(path, self.infix(property.formulas[path]).is_some());
            }
            Formula::Possibly(event, a) | Formula::Necessarily(event, a) => {
                self.text.push_str(if formula == Formula::Possibly(event, a) { "EX" } else { "AX" });
                self.formula(event);
                self.prefix("", a);
            }
            Formula::Star(a) | Formula::Plus(a) => {
                self.operand(a, self.infix(property.formulas[a]).is_some());
                self.text.push(if formula == Formula::Star(a) { '*' } else { '+' });
            }
            _ => unreachable!("fixpoints are never shown"),
        }
    }
}
