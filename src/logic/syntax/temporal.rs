//! LTL and CTL, which share a grammar.

use std::cell::RefCell;
use std::sync::LazyLock;

use pest::pratt_parser::{Assoc, Op, PrattParser};
use rustc_hash::FxHashMap;

use super::{Builder, Grouping, Pair, Parsed, Rule, parts, split};
use crate::diagnostic::{Diagnostic, Span};
use crate::logic::Logic;
use crate::logic::formula::{Deadline, Formula, FormulaId};

static USUAL: LazyLock<PrattParser<Rule>> = LazyLock::new(|| precedence(Grouping::Usual));
static PROB: LazyLock<PrattParser<Rule>> = LazyLock::new(|| precedence(Grouping::ProB));

/// Loosest first.
fn precedence(grouping: Grouping) -> PrattParser<Rule> {
    let side = if grouping == Grouping::Usual { Assoc::Right } else { Assoc::Left };
    let chain = |rule| Op::infix(rule, side);
    let or = Op::infix(Rule::or, Assoc::Left);
    let and = Op::infix(Rule::and, Assoc::Left);
    let loose = PrattParser::new().op(Op::infix(Rule::equivalent, Assoc::Right)).op(chain(Rule::implies));
    let boolean = if grouping == Grouping::Usual { loose.op(or).op(and) } else { loose.op(or | and) };
    let tight = [Rule::stepping, Rule::quantified, Rule::timed, Rule::unary];
    boolean
        .op(Op::prefix(Rule::quantifier))
        .op(chain(Rule::until) | chain(Rule::weak_until) | chain(Rule::release))
        .op(tight.into_iter().fold(Op::prefix(Rule::not), |all, rule| all | Op::prefix(rule)))
}

/// A formula, with the place of its outermost operator if that is one of LTL's.
type Operand = (FormulaId, Option<Span>);

fn unary(letter: &str) -> fn(FormulaId) -> Formula {
    match letter {
        "X" => Formula::Next,
        "F" => Formula::Finally,
        _ => Formula::Globally,
    }
}

/// The `E` of `E(φ U ψ)` goes with its parentheses, unlike that of `E (φ) U ψ`. This takes such quantifiers out of
/// a formula's parts, and files them under where their parentheses' contents start.
fn attach_quantifiers(formula: Pair) -> (Vec<Pair>, FxHashMap<usize, Pair>) {
    let mut kept = Vec::<Pair>::new();
    let mut attached = FxHashMap::default();
    for part in parts(formula) {
        let has_bare_until = || {
            let inner = attach_quantifiers(part.clone()).0;
            let count = |rules: &[Rule]| inner.iter().filter(|pair| rules.contains(&pair.as_rule())).count();
            count(&[Rule::until, Rule::weak_until, Rule::release]) > count(&[Rule::quantifier])
        };
        let is_attached = |last: &mut Pair| {
            last.as_rule() == Rule::quantifier && part.as_rule() == Rule::formula && has_bare_until()
        };
        attached.extend(kept.pop_if(is_attached).map(|quantifier| (part.as_span().start(), quantifier)));
        kept.push(part);
    }
    (kept, attached)
}

impl Builder {
    /// It is read as ProB would too, to see whether that matters.
    pub fn whole_formula(&mut self, pair: Pair) -> Parsed {
        let root = self.state_formula(pair.clone())?;
        self.grouping = Grouping::ProB;
        self.property.in_prob = self.state_formula(pair).ok().filter(|&other| other != root);
        Ok(root)
    }

    pub fn state_formula(&mut self, pair: Pair) -> Parsed {
        let operand = self.formula(pair)?;
        self.operand(operand)
    }

    /// In CTL, LTL's operators come only straight after a quantifier.
    fn operand(&self, (formula, path_operator): Operand) -> Parsed {
        match path_operator {
            Some(span) if self.property.logic == Logic::Ctl => {
                Err(Diagnostic::at(span, "in CTL this operator needs `A` or `E` before it")
                    .help("write `AG φ`, `EF φ` or `A((φ & χ) U ψ)`, or use `|= LTL`"))
            }
            _ => Ok(formula),
        }
    }

    fn formula(&mut self, pair: Pair) -> Parsed<Operand> {
        let precedence = if self.grouping == Grouping::Usual { &USUAL } else { &PROB };
        let this = RefCell::new(self);
        let (parts, quantifiers) = attach_quantifiers(pair);
        let primary = |pair: Pair| {
            let this = &mut *this.borrow_mut();
            let quantifier = quantifiers.get(&pair.as_span().start());
            let operand = this.primary(pair)?;
            quantifier.map_or(Ok(operand), |quantifier| this.prefix(quantifier.clone(), operand))
        };
        precedence
            .map_primary(primary)
            .map_prefix(|operator, operand| this.borrow_mut().prefix(operator, operand?))
            .map_infix(|left, operator, right| this.borrow_mut().infix(left?, operator, right?))
            .parse(parts.into_iter())
    }

    fn primary(&mut self, pair: Pair) -> Parsed<Operand> {
        match pair.as_rule() {
            Rule::formula => self.formula(pair),
            Rule::bracketed_path => {
                let [quantifier, path] = split(pair);
                let path = self.formula(path)?;
                self.prefix(quantifier, path)
            }
            _ => Ok((self.atom(pair), None)),
        }
    }

    fn prefix(&mut self, operator: Pair, operand: Operand) -> Parsed<Operand> {
        let rule = operator.as_rule();
        let text = operator.as_str();
        let span = self.span(&operator);
        let is_branching = matches!(rule, Rule::stepping | Rule::quantified | Rule::quantifier);
        if is_branching && self.property.logic != Logic::Ctl {
            return Err(Diagnostic::at(span, "`A` and `E` belong to CTL")
                .help("use `|= CTL`, or leave the letter out"));
        }
        let quantifier = if text.starts_with('E') { Formula::Exists } else { Formula::All };
        if rule == Rule::quantifier {
            return match operand {
                (path, Some(_)) => Ok((self.add(quantifier(path)), None)),
                _ => Err(Diagnostic::at(
                    span,
                    format!("`{text}` needs `X`, `F`, `G`, `U`, `W` or `R` after it"),
                )),
            };
        }
        let operand = self.operand(operand)?;
        let formula = match rule {
            Rule::not => Formula::Not(operand),
            Rule::unary => unary(text)(operand),
            Rule::quantified => quantifier(self.add(unary(&text[1..])(operand))),
            Rule::stepping => {
                let modality = if text.starts_with('E') { Formula::Possibly } else { Formula::Necessarily };
                modality(self.atom(operator), operand)
            }
            _ if self.property.logic == Logic::Ctl => {
                return Err(Diagnostic::at(span, "a deadline belongs to LTL").help("use `|= LTL`"));
            }
            _ => {
                let [count, ticks] = split(operator);
                let deadline = Deadline { count: self.count(&count)?, ticks: self.set(ticks) };
                (if text.starts_with('F') { Formula::Within } else { Formula::Throughout })(deadline, operand)
            }
        };
        Ok((self.add(formula), matches!(rule, Rule::unary | Rule::timed).then_some(span)))
    }

    fn infix(&mut self, left: Operand, operator: Pair, right: Operand) -> Parsed<Operand> {
        let left = self.operand(left)?;
        let right = self.operand(right)?;
        let formula = match operator.as_rule() {
            Rule::and => Formula::And(left, right),
            Rule::or => Formula::Or(left, right),
            Rule::implies => Formula::Implies(left, right),
            Rule::until => Formula::Until(left, right),
            Rule::weak_until => Formula::WeakUntil(left, right),
            Rule::release => Formula::Release(left, right),
            _ => {
                let both = self.add(Formula::And(left, right));
                let either = self.add(Formula::Or(left, right));
                Formula::Or(both, self.add(Formula::Not(either)))
            }
        };
        Ok((self.add(formula), (!formula.is_boolean()).then(|| self.span(&operator))))
    }
}
