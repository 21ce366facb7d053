//! Text to a [`Property`].

mod data;
mod expected;
mod modal;
mod pattern;
mod temporal;

use pest::Parser;

use super::data::Data;
use super::formula::{Atom, Formula, FormulaId, Formulas, PlaceId, SetId};
use super::{EventSet, Logic, Place, Property};
use super::{Fairness, Strength};
use crate::diagnostic::{Diagnostic, Span};

#[derive(pest_derive::Parser)]
#[grammar = "logic/syntax/logic.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;
type Parsed<T = FormulaId> = Result<T, Diagnostic>;

/// The longest formula in bytes, and its deepest nesting of brackets.
const LENGTH_LIMIT: usize = 20_000;
const NESTING_LIMIT: usize = 200;

/// How the operators of LTL and CTL bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Usual,
    /// `&` and `or` have one rank, and everything groups to the left.
    ProB,
}

struct Builder {
    grouping: Grouping,
    /// Of the whole text.
    span: Span,
    /// The same text can then mean different things in different scopes.
    has_data: bool,
    property: Property,
}

/// Without a logic, the text is a pattern. It needs a roomy stack.
pub fn parse(logic: Option<Logic>, grouping: Grouping, text: &str, span: Span) -> Parsed<Property> {
    check_size(text, span)?;
    let rule = match logic {
        Some(Logic::Mu) => Rule::modal,
        Some(_) => Rule::temporal,
        None => Rule::worded,
    };
    let pairs = Grammar::parse(rule, text).map_err(|error| expected::explain(&error, logic, text, span))?;
    let property = Property {
        logic: logic.unwrap_or(Logic::Ltl),
        is_pattern: logic.is_none(),
        fairness: Fairness::default(),
        sets: Vec::new(),
        places: Vec::new(),
        data: Data::default(),
        formulas: Formulas::default(),
        root: FormulaId(0),
        triggers: Vec::new(),
        in_prob: None,
    };
    let has_data = pairs
        .clone()
        .flatten()
        .any(|pair| matches!(pair.as_rule(), Rule::declaration | Rule::parameter | Rule::test));
    let mut builder = Builder { grouping, span, has_data, property };
    let mut parts = pairs.collect::<Vec<_>>();
    if parts[0].as_rule() == Rule::assumptions {
        builder.assumptions(parts.remove(0));
    }
    let first = parts.remove(0);
    builder.property.root = match logic {
        Some(Logic::Mu) => builder.closed_formula(first)?,
        Some(_) => builder.whole_formula(first)?,
        None => builder.pattern(first, parts.remove(0))?,
    };
    Ok(builder.property)
}

fn check_size(text: &str, span: Span) -> Parsed<()> {
    let mut depths = text.bytes().scan(0usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(&byte)))
            .saturating_sub(usize::from(b")]}".contains(&byte)));
        Some(*depth)
    });
    if text.len() > LENGTH_LIMIT || depths.any(|depth| depth > NESTING_LIMIT) {
        let limits =
            format!("the limits are {LENGTH_LIMIT} bytes, and {NESTING_LIMIT} brackets inside each other");
        return Err(
            Diagnostic::at(Span { end: span.start, ..span }, "this formula is too large").note(limits)
        );
    }
    Ok(())
}

/// The parts of a pair, without its punctuation.
fn parts(pair: Pair) -> impl Iterator<Item = Pair> {
    pair.into_inner().filter(|part| expected::punctuation(part.as_rule()).is_none())
}

/// The same, when the grammar fixes their number.
fn split<const N: usize>(pair: Pair) -> [Pair; N] {
    parts(pair).collect::<Vec<_>>().try_into().expect("the grammar gives this many parts")
}

impl Builder {
    fn span(&self, pair: &Pair) -> Span {
        let start = self.span.start + pair.as_span().start() as u32;
        Span { start, end: start + pair.as_str().trim_end().len() as u32, ..self.span }
    }

    fn add(&mut self, formula: Formula) -> FormulaId {
        self.property.formulas.add(formula)
    }

    fn assumptions(&mut self, list: Pair) {
        for pair in parts(list).filter(|pair| matches!(pair.as_rule(), Rule::fair_to_all | Rule::fair_to_set))
        {
            let strength = if pair.as_str().starts_with('W') { Strength::Weak } else { Strength::Strong };
            let fairness = &mut self.property.fairness;
            match &pair.as_str()[1..] {
                "EF" => fairness.events = fairness.events.max(Some(strength)),
                "CF" => fairness.components = fairness.components.max(Some(strength)),
                _ => {
                    let set = self.set(pair);
                    self.property.fairness.sets.push((strength, set));
                }
            }
        }
    }

    /// The set of all the events within the pair.
    fn set(&mut self, pair: Pair) -> SetId {
        let is_event =
            |part: &Pair| matches!(part.as_rule(), Rule::argument | Rule::dotted | Rule::termination);
        let members: Vec<Pair> = pair.into_inner().flatten().filter(is_event).collect();
        let text = members.iter().map(|member| member.as_str().trim()).collect::<Vec<_>>().join(", ");
        let named = members.iter().filter(|member| member.as_rule() != Rule::termination);
        let events: Vec<Span> = named.map(|member| self.span(member)).collect();
        let sets = &mut self.property.sets;
        SetId::new(sets.iter().position(|set| set.text == text && !self.has_data).unwrap_or_else(|| {
            sets.push(EventSet { text, has_termination: events.len() < members.len(), events });
            sets.len() - 1
        }))
    }

    fn place(&mut self, pair: Pair) -> PlaceId {
        let text =
            pair.as_str().split_once('(').map_or("", |split| &split.1[..split.1.len() - 1]).trim().to_owned();
        let spans = |rule| -> Vec<Span> {
            parts(pair.clone()).filter(|part| part.as_rule() == rule).map(|part| self.span(&part)).collect()
        };
        let name = spans(Rule::name)[0];
        let arguments = spans(Rule::argument);
        let condition = spans(Rule::condition).pop();
        let places = &mut self.property.places;
        PlaceId::new(places.iter().position(|place| place.text == text && !self.has_data).unwrap_or_else(
            || {
                places.push(Place { text, name, arguments, condition });
                places.len() - 1
            },
        ))
    }

    fn atom(&mut self, pair: Pair) -> FormulaId {
        let atom = match pair.as_rule() {
            Rule::constant => return self.add(Formula::Constant(pair.as_str() == "true")),
            Rule::deadlock => Atom::Deadlock,
            Rule::offers => Atom::Offers(self.set(pair)),
            Rule::offers_other => Atom::OffersOther(self.set(pair)),
            Rule::at => Atom::At(self.place(pair)),
            _ => Atom::Does(self.set(pair)),
        };
        self.add(Formula::Atom(atom))
    }

    fn count(&self, pair: &Pair) -> Parsed<u64> {
        pair.as_str()
            .parse()
            .map_err(|_| Diagnostic::at(self.span(pair), "this number does not fit in 64 bits"))
    }
}
