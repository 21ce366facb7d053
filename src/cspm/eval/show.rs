//! Values as FDR prints them. Nothing is evaluated here: what has not been is shown as `_`.

use std::fmt::Write;

use super::Evaluator;
use super::call::Site;
use super::value::{Code, Set, SetForm, Suspension, Value};
use crate::cspm::program::{ExprKind, Pattern};
use crate::diagnostic::Span;
use crate::stack::deeper;

/// About the longest value in a message.
const BRIEF: usize = 120;

struct Printer<'e, 'p> {
    evaluator: &'e Evaluator<'p>,
    text: String,
    limit: usize,
}

impl<'p> Evaluator<'p> {
    pub fn show(&self, value: &Value, limit: usize) -> String {
        let mut printer = Printer { evaluator: self, text: String::new(), limit };
        printer.value(value);
        printer.text
    }

    pub fn brief(&self, value: &Value) -> String {
        self.show(value, BRIEF)
    }

    pub fn show_call(&self, code: Code, arguments: &[Value]) -> String {
        let mut printer = Printer { evaluator: self, text: String::new(), limit: BRIEF };
        printer.call(code, arguments);
        printer.text
    }

    pub fn span_of(&self, code: Code) -> Span {
        match code {
            Code::Clauses(name) => self.program[name].span,
            Code::Lambda(expr) => self.program[expr].span,
            Code::Builtin(_) => Span::default(),
        }
    }

    /// The groups of parameters of the first clause.
    pub fn parameters(&self, code: Code) -> &'p [Vec<Pattern>] {
        match code {
            Code::Clauses(name) => &self.clauses(name)[0].parameters,
            Code::Lambda(expr) => match &self.program[expr].kind {
                ExprKind::Lambda(parameters, _) => std::slice::from_ref(parameters),
                _ => &[],
            },
            Code::Builtin(_) => &[],
        }
    }
}

impl Printer<'_, '_> {
    fn put(&mut self, text: impl std::fmt::Display) {
        _ = write!(self.text, "{text}");
    }

    fn list<T>(
        &mut self,
        [open, separator, close]: [&str; 3],
        items: impl IntoIterator<Item = T>,
        mut each: impl FnMut(&mut Self, T),
    ) {
        self.put(open);
        for (position, item) in items.into_iter().enumerate() {
            self.put(if position == 0 { "" } else { separator });
            if self.text.len() > self.limit {
                self.put('…');
                break;
            }
            deeper(|| each(self, item));
        }
        self.put(close);
    }

    fn call(&mut self, code: Code, mut arguments: &[Value]) {
        match code {
            Code::Clauses(name) => self.put(&self.evaluator.program[name].name),
            Code::Lambda(_) => self.put("<lambda>"),
            Code::Builtin(builtin) => self.put(builtin.name()),
        }
        let mut groups = self.evaluator.parameters(code).iter().map(Vec::len);
        while !arguments.is_empty() {
            let (group, rest) = arguments.split_at(groups.next().unwrap_or(arguments.len()));
            self.list(["(", ", ", ")"], group, Self::value);
            arguments = rest;
        }
    }

    fn value(&mut self, value: &Value) {
        let evaluator = self.evaluator;
        match value {
            Value::Int(number) => self.put(number),
            Value::Bool(truth) => self.put(truth),
            Value::Char(letter) => self.put(format_args!("'{}'", escaped(*letter, '\''))),
            Value::Tuple(members) => self.list(["(", ", ", ")"], members.iter(), Self::value),
            Value::Seq(seq) => {
                if matches!(seq.items(), [Value::Char(_), ..]) {
                    let letter = |this: &mut Self, item: &Value| {
                        if let Value::Char(letter) = item {
                            this.put(escaped(*letter, '"'))
                        } else {
                            this.value(item)
                        }
                    };
                    self.list(["\"", "", "\""], seq.items(), letter);
                } else {
                    self.list(["<", ", ", ">"], seq.items(), Self::value);
                }
                self.list(["", "", ""], &seq.chunk.rest, |this, rest| {
                    this.list(["^", "", ""], [rest], Self::value)
                });
            }
            Value::Set(set) => self.set(set),
            Value::Map(entries) if entries.is_empty() => self.put("(| |)"),
            Value::Map(entries) => self.list(["(| ", ", ", " |)"], entries.iter(), |this, (key, value)| {
                this.list(["", " => ", ""], [key, value], Self::value)
            }),
            Value::Data(tag, fields) => {
                self.put(&evaluator.program[evaluator.constructors[tag.index()].name].name);
                self.list([if fields.is_empty() { "" } else { "." }, ".", ""], fields.iter(), Self::value);
            }
            Value::Dot(pieces) => self.list(["", ".", ""], pieces.iter(), Self::value),
            Value::Function(function) => self.call(function.code, &function.given),
            Value::Process(call) => match evaluator.site(*call) {
                (Site::Binding(name, _), _) => self.put(&evaluator.program[name].name),
                (Site::Function(code), values) => self.call(code, evaluator.arguments(code, values)),
                (Site::Timed(builtin), _) => self.put(builtin.name()),
                _ => self.put("<process>"),
            },
            Value::Thunk(thunk) => match &*thunk.0.borrow() {
                Suspension::Done(value) => self.value(value),
                _ => self.put('_'),
            },
        }
    }

    fn set(&mut self, set: &Set) {
        let mut apply =
            |open: &str, sets: &[&Set]| self.list([open, ", ", ")"], sets, |this, set| this.set(set));
        match &set.form {
            SetForm::Intersection(left, right) => apply("inter(", &[left, right]),
            SetForm::Difference(left, right) => apply("diff(", &[left, right]),
            SetForm::Subsets(base) => apply("Set(", &[base]),
            SetForm::Sequences(base) => apply("Seq(", &[base]),
            SetForm::Maps(keys, values) => apply("Map(", &[keys, values]),
            SetForm::Listed(members) => self.list(["{", ", ", "}"], members, Self::value),
            SetForm::Range(i64::MIN, _) => self.put("Int"),
            SetForm::Range(from, i64::MAX) => self.put(format_args!("{{{from}..}}")),
            SetForm::Range(from, to) => self.put(format_args!("{{{from}..{to}}}")),
            SetForm::Chars => self.put("Char"),
            SetForm::Processes => self.put("Proc"),
            SetForm::Events => self.put("Events"),
            SetForm::Completions(partial) => self.list(["{| ", "", " |}"], [partial], Self::value),
            SetForm::Union(parts) => self.list(["Union({", ", ", "})"], parts, |this, part| this.set(part)),
            SetForm::Tuples(factors) => self.list(["(", ", ", ")"], factors, |this, factor| this.set(factor)),
            SetForm::Dotted(factors) => self.list(["", ".", ""], factors, |this, factor| this.set(factor)),
            SetForm::Built(tag, factors) => {
                self.value(&Value::Data(*tag, self.evaluator.no_fields.clone()));
                self.list([".", ".", ""], factors, |this, factor| this.set(factor));
            }
        }
    }
}

fn escaped(letter: char, quote: char) -> String {
    if letter == quote || letter == '\\' || letter.is_control() {
        letter.escape_default().to_string()
    } else {
        letter.to_string()
    }
}
