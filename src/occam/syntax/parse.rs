//! One logical line to its [`Form`].

use pest::Parser;
use pest::error::InputLocation;

use super::block;
use super::layout::is_letter;
use super::tree::*;
use crate::diagnostic::{Diagnostic, Span};

#[derive(pest_derive::Parser)]
#[grammar = "occam/syntax/occam.pest"]
struct Grammar;

type Pair<'t> = pest::iterators::Pair<'t, Rule>;
type Parsed<T> = Result<T, Diagnostic>;

/// Bounds the depth of a line's tree, with the limit on brackets.
const CHAIN_LIMIT: usize = 500;

/// Words that mark a line outside the grammar as valid occam, and what to call the construct.
const UNSUPPORTED: [(&[&str], &str); 7] = [
    (&["PROC", "TYPE"], "a mobile process (PROC TYPE)"),
    (&["MOBILE", "PROC"], "a mobile process"),
    (&["MOBILE"], "this use of MOBILE"),
    (&["SHARED"], "this use of SHARED"),
    (&["EXTENDS"], "protocol inheritance (EXTENDS)"),
    (&["RESIGN"], "RESIGN"),
    (&["PLACE"], "this form of PLACE"),
];

/// What `#DEFINE` has defined, with any value.
pub type Settings = rustc_hash::FxHashMap<String, Option<Term>>;

/// What the lines around it make of a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Ordinary,
    Tag,
    Instruction,
}

/// The children of a pair, taken in the grammar's order.
struct Parts<'t>(std::iter::Peekable<pest::iterators::Pairs<'t, Rule>>);

impl<'t> Parts<'t> {
    fn of(pair: Pair<'t>) -> Self {
        Parts(pair.into_inner().peekable())
    }

    fn optional(&mut self, rule: Rule) -> Option<Pair<'t>> {
        self.0.next_if(|pair| pair.as_rule() == rule)
    }

    fn next(&mut self) -> Pair<'t> {
        self.0.next().expect("the grammar demands this part")
    }
}

pub struct LineParser<'t> {
    pub text: &'t str,
    pub span: Span,
    pub settings: &'t Settings,
}

impl<'t> LineParser<'t> {
    pub fn form(&self, place: Place) -> Parsed<Form> {
        if ["ASM", "GUY"].contains(&self.text) {
            return Ok(Form::Assembly);
        }
        match self.start(match place {
            Place::Ordinary => Rule::line,
            Place::Tag => Rule::tag_line,
            Place::Instruction => Rule::instruction_line,
        }) {
            Ok(pair) => self.line(pair),
            Err(_) if place == Place::Instruction => {
                Ok(Form::Instruction { name: self.text.to_owned(), operands: Vec::new() })
            }
            Err(error) => self.unsupported().map(Form::Specification).ok_or(error),
        }
    }

    /// The text of a `#PRAGMA EXTERNAL`.
    pub fn external(&self) -> Parsed<Form> {
        let mut form = self.line(self.start(Rule::external_line)?)?;
        if let Form::Specification(Specification::Routine(routine)) = &mut form {
            routine.is_external = true;
        }
        Ok(form)
    }

    /// Keeps the line's error until something needs the line.
    pub fn invalid(&self, error: Diagnostic) -> Form {
        Form::Specification(Specification::Invalid { error: Box::new(error), name: self.defined_name() })
    }

    fn words(&self) -> Vec<&str> {
        self.text.split(|character| !is_letter(character)).filter(|word| !word.is_empty()).collect()
    }

    fn defined_name(&self) -> Option<String> {
        let name = |pair: &[&str]| match *pair {
            ["TYPE" | "PROC" | "PROTOCOL" | "FUNCTION", name] if name != "TYPE" => Some(name.to_owned()),
            [name, "IS" | "RETYPES"] => Some(name.to_owned()),
            _ => None,
        };
        self.words().windows(2).find_map(name)
    }

    pub fn expression(&self) -> Parsed<Term> {
        self.term(self.start(Rule::condition_line)?)
    }

    fn start(&self, rule: Rule) -> Parsed<Pair<'t>> {
        let pairs = Grammar::parse(rule, self.text).map_err(|error| {
            let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
            let rest = &self.text[at..];
            let word = rest.find(|character| !is_letter(character)).unwrap_or(rest.len());
            let found = &rest[..word.max(rest.chars().next().map_or(0, char::len_utf8))];
            let start = self.span.start + at as u32;
            let span = Span { start, end: start + found.len() as u32, ..self.span };
            match found {
                "" => Diagnostic::at(span, "syntax error: the line ends too soon")
                    .help("a declaration ends with `:`"),
                _ => Diagnostic::at(span, format!("syntax error: unexpected `{found}`")),
            }
        })?;
        Ok(Parts(pairs.peekable()).next())
    }

    fn unsupported(&self) -> Option<Specification> {
        let words = self.words();
        let construct = UNSUPPORTED.iter().find(|(marks, _)| marks.iter().all(|it| words.contains(it)))?.1;
        Some(Specification::Unsupported { construct, name: self.defined_name() })
    }

    fn span_of(&self, pair: &Pair) -> Span {
        let start = self.span.start + pair.as_span().start() as u32;
        Span { start, end: start + pair.as_str().trim_end().len() as u32, ..self.span }
    }

    fn name(&self, pair: Pair) -> Name {
        Name { text: pair.as_str().to_owned(), span: self.span_of(&pair) }
    }

    fn line(&self, pair: Pair) -> Parsed<Form> {
        let rule = pair.as_rule();
        let text = pair.as_str();
        let mut parts = Parts::of(pair);
        Ok(match rule {
            Rule::word => match text {
                "SKIP" => Form::Skip { condition: None },
                "STOP" => Form::Stop,
                "ELSE" => Form::Else,
                "VALOF" => Form::Valof,
                "RECORD" => Form::Record,
                "CASE" => Form::Tags,
                "FORKING" => Form::Forking,
                _ => Form::Nothing,
            },
            Rule::placement => self.placement(parts)?,
            Rule::processor => Form::Construct {
                kind: Construct::Processor,
                is_prioritised: false,
                replicator: None,
                barriers: Vec::new(),
                declared: Vec::new(),
            },
            Rule::construct => self.construct(parts)?,
            Rule::instruction => Form::Instruction {
                name: parts.next().as_str().to_owned(),
                operands: parts.0.next().map_or(Ok(Vec::new()), |pair| self.terms(pair))?,
            },
            Rule::headed => match (parts.next().as_str(), self.terms(parts.next())?) {
                ("RESULT", terms) => Form::Result(terms),
                ("WHILE", terms) => Form::While(only(terms)?),
                ("CASE", terms) => Form::Case(only(terms)?),
                ("FORK", terms) => Form::Fork(only(terms)?),
                ("CLAIM", terms) => Form::Claim(only(terms)?),
                (_, terms) => Form::Sync(only(terms)?),
            },
            Rule::tag => Form::Tag { name: self.name(parts.next()), items: self.all_carried(parts)? },
            Rule::statement => self.statement(self.terms(parts.next())?, parts.0.next())?,
            _ => Form::Specification(self.specification(rule, parts)?),
        })
    }

    fn construct(&self, mut parts: Parts) -> Parsed<Form> {
        let is_prioritised = parts.optional(Rule::priority).is_some();
        let kind = match parts.next().as_str() {
            "SEQ" => Construct::Seq,
            "PAR" => Construct::Par,
            "ALT" => Construct::Alt,
            _ => Construct::If,
        };
        let replicator = parts.optional(Rule::replicator).map(|pair| self.replicator(pair)).transpose()?;
        let mut barriers = Vec::new();
        let mut declared = Vec::new();
        for clause in parts.0 {
            let is_new = clause.as_rule() == Rule::new_barriers;
            for term in self.terms(Parts::of(clause).next())? {
                let name = term.name().filter(|_| is_new);
                declared.extend(name.map(|text| Name { text: text.to_owned(), span: term.span }));
                barriers.push(term);
            }
        }
        Ok(Form::Construct { kind, is_prioritised, replicator, barriers, declared })
    }

    fn statement(&self, terms: Vec<Term>, tail: Option<Pair>) -> Parsed<Form> {
        let Some(tail) = tail else { return Ok(Form::Terms(terms)) };
        let mut parts = Parts::of(tail.clone());
        Ok(match tail.as_rule() {
            Rule::assignment => Form::Assign { targets: terms, values: self.terms(parts.next())? },
            Rule::output => Form::Output { channel: only(terms)?, items: self.items(parts.next())? },
            Rule::input => self.input(None, only(terms)?, tail)?,
            Rule::guarded => match parts.optional(Rule::word) {
                Some(word) if word.as_str() == "SKIP" => Form::Skip { condition: Some(only(terms)?) },
                Some(word) => return Err(Diagnostic::at(self.span_of(&word), "expected an input or SKIP")),
                None => self.input(Some(only(terms)?), self.term(parts.next())?, parts.next())?,
            },
            _ => {
                let tag = Item { count: None, value: only(terms)? };
                Form::Variant(std::iter::once(tag).chain(self.items(tail)?).collect())
            }
        })
    }

    fn input(&self, condition: Option<Term>, channel: Term, pair: Pair) -> Parsed<Form> {
        let mut parts = Parts::of(pair);
        let is_extended = parts.optional(Rule::extended).is_some();
        let what = parts.next();
        let input = match (what.as_rule(), what.clone().into_inner().next()) {
            (Rule::tagged, None) => Input::Variants,
            (Rule::tagged, Some(items)) => Input::Tagged(self.items(items)?),
            (Rule::delay, Some(time)) => Input::After(self.term(time)?),
            // The predefined protocol's one tag needs no CASE.
            _ if what.as_str().trim_end() == "SIGNAL" => Input::Tagged(self.items(what)?),
            _ => Input::Items(self.items(what)?),
        };
        Ok(Form::Input { condition, channel, input, is_extended })
    }

    fn items(&self, pair: Pair) -> Parsed<Vec<Item>> {
        let item = |pair| {
            let mut terms = self.terms(pair)?;
            let value = terms.remove(terms.len() - 1);
            Ok(Item { count: terms.pop(), value })
        };
        pair.into_inner().map(item).collect()
    }

    fn specification(&self, rule: Rule, mut parts: Parts) -> Parsed<Specification> {
        Ok(match rule {
            Rule::protocol => Specification::Protocol {
                name: self.name(parts.next()),
                is_any: parts.optional(Rule::any).is_some(),
                items: self.all_carried(parts)?,
            },
            Rule::data_type => Specification::DataType {
                name: self.name(parts.next()),
                kind: parts.0.next().map(|pair| self.kind(pair)).transpose()?,
            },
            Rule::abbreviation => Specification::Abbreviation {
                formal: self.formal(parts.next())?,
                is_retyped: parts.optional(Rule::retypes).is_some(),
                value: self.term(parts.next())?,
            },
            Rule::declaration => {
                let kind = self.kind(parts.next())?;
                let (names, directions) = parts.0.map(|pair| self.named(pair)).unzip();
                Specification::Declaration { kind, names, directions }
            }
            Rule::initials => self.initials(parts)?,
            Rule::placed => Specification::Placed {
                kind: self.kind(parts.next())?,
                name: self.name(parts.next()),
                address: self.term(parts.next())?,
            },
            Rule::bundle_type => {
                parts.optional(Rule::recursive);
                Specification::Bundle(self.name(parts.next()))
            }
            _ => {
                let results = parts.optional(Rule::results).into_iter().flat_map(Pair::into_inner);
                Specification::Routine(Routine {
                    results: results.map(|pair| self.kind(pair)).collect::<Parsed<_>>()?,
                    is_recursive: parts.optional(Rule::recursive).is_some(),
                    is_external: false,
                    name: self.name(parts.next()),
                    formals: self.formals(parts.next())?,
                    values: parts.0.next().map_or(Ok(Vec::new()), |pair| self.terms(pair))?,
                })
            }
        })
    }

    fn initials(&self, mut parts: Parts) -> Parsed<Specification> {
        let kind = Some(self.kind(parts.next())?);
        let names: Vec<Pair> = std::iter::from_fn(|| parts.optional(Rule::name)).collect();
        let mut values = self.terms(parts.next())?;
        if let [only] = &values[..] {
            values = vec![only.clone(); names.len()];
        }
        if values.len() != names.len() {
            let message = format!("{} variables are given {} values", names.len(), values.len());
            return Err(Diagnostic::at(self.span, message));
        }
        let formal =
            |name| Formal { mode: Mode::Initial, kind: kind.clone(), name: self.name(name), direction: None };
        Ok(Specification::Initials(names.into_iter().map(formal).zip(values).collect()))
    }

    fn named(&self, pair: Pair) -> (Name, Option<Direction>) {
        let mut parts = Parts::of(pair);
        (self.name(parts.next()), parts.0.next().map(direction))
    }

    fn formals(&self, pair: Pair) -> Parsed<Vec<Formal>> {
        let mut formals: Vec<Formal> = Vec::new();
        for pair in pair.into_inner() {
            let mut formal = self.formal(pair)?;
            if let (None, Mode::Reference, Some(last)) = (&formal.kind, formal.mode, formals.last()) {
                formal.kind = last.kind.clone();
                formal.mode = last.mode;
            }
            formals.push(formal);
        }
        Ok(formals)
    }

    fn formal(&self, pair: Pair) -> Parsed<Formal> {
        let mut parts = Parts::of(pair);
        let mode = match parts.optional(Rule::mode).map(|mode| mode.as_str()) {
            Some("VAL") => Mode::Value,
            Some("INITIAL") => Mode::Initial,
            _ => Mode::Reference,
        };
        let kind = parts.0.next_if(|pair| pair.as_rule() != Rule::named).map(|pair| self.kind(pair));
        let (name, direction) = self.named(parts.next());
        Ok(Formal { mode, kind: kind.transpose()?, name, direction })
    }

    fn kind(&self, pair: Pair) -> Parsed<Kind> {
        let mut parts = Parts::of(pair.clone());
        Ok(match pair.as_rule() {
            Rule::mobile_end => Kind::End {
                is_shared: parts.optional(Rule::shared).is_some(),
                name: self.name(parts.next()),
                direction: direction(parts.next()),
            },
            Rule::mobile_array => dynamic(self.kind(parts.next())?),
            Rule::port => Kind::Port(Box::new(self.kind(parts.next())?)),
            Rule::timer => Kind::Timer,
            Rule::barrier => Kind::Barrier,
            Rule::array_type => Kind::Array {
                size: parts
                    .optional(Rule::expression)
                    .map(|pair| self.term(pair).map(Box::new))
                    .transpose()?,
                element: Box::new(self.kind(parts.next())?),
            },
            Rule::channel_type => Kind::Channel {
                is_shared: parts.optional(Rule::shared).is_some(),
                carried: parts
                    .optional(Rule::carried)
                    .map(|it| self.carried(it).map(Box::new))
                    .transpose()?,
            },
            _ => Kind::Named(self.name(pair)),
        })
    }

    fn carried(&self, pair: Pair) -> Parsed<Carried> {
        let mut parts = Parts::of(pair);
        let first = self.kind(parts.next())?;
        Ok(match parts.0.next() {
            Some(array) => Carried { count: Some(first), kind: self.kind(array)? },
            None => Carried { count: None, kind: first },
        })
    }

    fn all_carried(&self, parts: Parts) -> Parsed<Vec<Carried>> {
        parts.0.map(|pair| self.carried(pair)).collect()
    }

    fn replicator(&self, pair: Pair) -> Parsed<Replicator> {
        let mut parts = Parts::of(pair);
        Ok(Replicator {
            name: self.name(parts.next()),
            start: self.term(parts.next())?,
            count: self.term(parts.next())?,
            step: self.wrapped(parts.0.next())?,
        })
    }

    fn wrapped(&self, pair: Option<Pair>) -> Parsed<Option<Term>> {
        pair.map(|pair| self.term(Parts::of(pair).next())).transpose()
    }

    fn terms(&self, pair: Pair) -> Parsed<Vec<Term>> {
        pair.into_inner().map(|pair| self.term(pair)).collect()
    }

    fn term(&self, pair: Pair) -> Parsed<Term> {
        let span = self.span_of(&pair);
        let text = pair.as_str();
        if pair.clone().into_inner().len() > CHAIN_LIMIT && pair.as_rule() != Rule::brackets {
            return Err(Diagnostic::at(span, format!("an expression has at most {CHAIN_LIMIT} parts")));
        }
        let mut parts = Parts::of(pair.clone());
        let shape = match pair.as_rule() {
            Rule::expression => return self.chain(parts),
            Rule::group => match self.terms(pair)? {
                mut terms if terms.len() == 1 => return Ok(terms.remove(0)),
                terms => Shape::List(terms),
            },
            Rule::operand => return self.operand(span, parts),
            Rule::literal => match (self.term(parts.next())?, parts.0.next()) {
                (value, Some(kind)) => Shape::Decorated { value, kind: self.kind(kind)? },
                (value, None) => return Ok(value),
            },
            Rule::truth => Shape::Truth(text == "TRUE"),
            Rule::real => Shape::Real(text.to_owned()),
            Rule::integer => {
                let hex = text.strip_prefix('#');
                let value = hex.map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
                let value = value.map_err(|_| Diagnostic::at(span, "this number is too large"))?;
                Shape::Integer { value, is_hex: hex.is_some() }
            }
            Rule::character => match unescaped(text, span)?[..] {
                [byte] => Shape::Character(byte),
                _ => return Err(Diagnostic::at(span, "a character literal holds one byte")),
            },
            Rule::string => Shape::Text(unescaped(text, span)?),
            Rule::call => Shape::Call {
                name: self.name(parts.next()),
                arguments: parts.0.map(|pair| self.term(pair)).collect::<Parsed<_>>()?,
            },
            Rule::brackets => self.brackets(span, parts)?,
            Rule::constructor => Shape::Constructor {
                replicator: self.replicator(parts.next())?,
                element: self.term(parts.next())?,
            },
            Rule::monadic => Shape::Monadic {
                operator: parts.next().as_str().to_owned(),
                operand: self.term(parts.next())?,
            },
            Rule::conversion => Shape::Conversion {
                kind: self.kind(parts.next())?,
                is_truncated: parts.optional(Rule::rounding).is_some_and(|word| word.as_str() == "TRUNC"),
                operand: self.term(parts.next())?,
            },
            Rule::extreme => Shape::Extreme {
                is_positive: parts.next().as_str() == "MOSTPOS",
                kind: self.kind(parts.next())?,
            },
            Rule::setting => {
                let value = self.settings.get(parts.next().as_str()).and_then(Option::as_ref);
                value.map_or(Shape::Unknown, |value| (*value.shape).clone())
            }
            Rule::bytes_in => match parts.optional(Rule::expression) {
                Some(value) => Shape::BytesIn(self.term(value)?),
                None => Shape::BytesInKind(self.kind(parts.next())?),
            },
            Rule::size_of => Shape::SizeOf(self.kind(parts.next())?),
            Rule::empty => Shape::Table(Vec::new()),
            Rule::valof => {
                let inside = Span { start: span.start + 1, end: span.end - 1, ..span };
                Shape::Valof(block::value_process(&text[1..text.len() - 1], inside, self.settings)?.into())
            }
            Rule::allocation => Shape::Allocation(self.kind(parts.next())?),
            _ => Shape::Name(text.to_owned()),
        };
        Ok(Term { span, shape: Box::new(shape) })
    }

    fn chain(&self, mut parts: Parts) -> Parsed<Term> {
        let mut left = self.term(parts.next())?;
        let mut first = None;
        while let Some(operator) = parts.0.next() {
            if *first.get_or_insert(operator.as_str()) != operator.as_str() {
                return Err(Diagnostic::at(self.span_of(&operator), "occam's operators have no precedence")
                    .help("add parentheses"));
            }
            let right = self.term(parts.next())?;
            let span = Span { end: right.span.end, ..left.span };
            let operator = operator.as_str().to_owned();
            left = Term { span, shape: Box::new(Shape::Dyadic { operator, left, right }) };
        }
        Ok(left)
    }

    fn placement(&self, mut parts: Parts) -> Parsed<Form> {
        let name = self.name(parts.next());
        let mut target = Term { span: name.span, shape: Box::new(Shape::Name(name.text.clone())) };
        while let Some(subscript) = parts.optional(Rule::subscript) {
            target = self.suffixed(target, name.span, subscript)?;
        }
        let Some(address) = parts.optional(Rule::address) else { return Ok(Form::Nothing) };
        let address = self.term(Parts::of(address).next())?;
        Ok(Form::Specification(Specification::Placement { name, target, address }))
    }

    fn operand(&self, whole: Span, mut parts: Parts) -> Parsed<Term> {
        let mut term = self.term(parts.next())?;
        for suffix in parts.0 {
            term = self.suffixed(term, whole, suffix)?;
        }
        Ok(term)
    }

    /// With a subscript or a direction. The result starts where `start` does.
    fn suffixed(&self, term: Term, start: Span, suffix: Pair) -> Parsed<Term> {
        let span = Span { end: self.span_of(&suffix).end, ..start };
        let shape = match suffix.as_rule() {
            Rule::direction => Shape::Directed { channel: term, direction: direction(suffix) },
            _ => Shape::Subscript { array: term, index: self.term(Parts::of(suffix).next())? },
        };
        Ok(Term { span, shape: Box::new(shape) })
    }

    fn brackets(&self, span: Span, mut parts: Parts) -> Parsed<Shape> {
        let mut elements = vec![self.term(parts.next())?];
        if let Some(mut slice) = parts.optional(Rule::slice).map(Parts::of) {
            let from = self.wrapped(slice.optional(Rule::from))?;
            let count = self.wrapped(slice.0.next())?;
            return Ok(Shape::Slice { array: elements.remove(0), from, count });
        }
        while let Some(element) = parts.optional(Rule::expression) {
            elements.push(self.term(element)?);
        }
        let table = Shape::Table(elements);
        let Some(decoration) = parts.0.next() else { return Ok(table) };
        let kind = self.kind(Parts::of(decoration).next())?;
        Ok(Shape::Decorated { value: Term { span, shape: Box::new(table) }, kind })
    }
}

/// Every open size of a MOBILE array is set when it is allocated.
fn dynamic(kind: Kind) -> Kind {
    match kind {
        Kind::Array { size: None, element } => Kind::Dynamic(Box::new(dynamic(*element))),
        other => other,
    }
}

fn direction(pair: Pair) -> Direction {
    if pair.as_str() == "?" { Direction::In } else { Direction::Out }
}

fn only(mut terms: Vec<Term>) -> Parsed<Term> {
    terms.get(1).map(|extra| extra.span).map_or_else(
        || Ok(terms.remove(0)),
        |extra| Err(Diagnostic::at(extra, "expected one expression, not a list")),
    )
}

fn unescaped(quoted: &str, span: Span) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut rest = quoted[1..quoted.len() - 1].bytes();
    let mut is_counted = false;
    let bad = || Diagnostic::at(span, "unknown escape after `*`");
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'*').then(|| rest.next()).flatten().map(|it| it.to_ascii_lowercase()) {
            None => byte,
            Some(b'c') => b'\r',
            Some(b'n') => b'\n',
            // The length of the rest of the string.
            Some(b'l') if bytes.is_empty() => {
                is_counted = true;
                0
            }
            Some(b't') => b'\t',
            Some(b's') => b' ',
            Some(plain @ (b'*' | b'\'' | b'"')) => plain,
            Some(b'#') => {
                let digits: String = rest.by_ref().take(2).map(char::from).collect();
                u8::from_str_radix(&digits, 16).map_err(|_| bad())?
            }
            Some(blank) if blank.is_ascii_whitespace() => {
                rest.find(|&byte| byte == b'*');
                continue;
            }
            Some(_) => return Err(bad()),
        });
    }
    if is_counted {
        bytes[0] = u8::try_from(bytes.len() - 1)
            .map_err(|_| Diagnostic::at(span, "`*l` counts at most 255 bytes"))?;
    }
    Ok(bytes)
}
