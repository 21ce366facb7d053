//! Interned calls, events and event sets: the evaluator as the firing rules see it.

use std::cmp::Ordering;
use std::rc::Rc;

use super::environment::Env;
use super::value::{Code, Set, Value};
use super::{Evaluator, Outcome};
use crate::budget::Budget;
use crate::cspm::builtin::Builtin;
use crate::cspm::compiled::code::Source;
use crate::cspm::program::{ExprId, ExprKind, PatternKind, SymbolId};
use crate::event::Event;
use crate::process::{CallId, CallSite, Definitions, EventSetId, Halt, TermId, Terms};

/// With its values, this identifies a process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Site {
    /// With the live variables.
    Expr(ExprId),
    /// `P = body`, with the live variables.
    Binding(SymbolId, ExprId),
    /// With the function's live variables and then its arguments.
    Function(Code),
    /// `STOP` or `SKIP`, with the `tock` that it lets happen.
    Timed(Builtin),
    /// With `tock`, a count, and the process to follow that many.
    Delay,
    /// With its arguments and then its contents.
    Buffer(Builtin),
}

impl Evaluator<'_> {
    pub fn call(&mut self, site: Site, values: Vec<Value>, env: &Env) -> CallId {
        let entry = self.calls.entry((site, values.into()));
        let call = CallId::new(entry.index());
        entry.or_insert_with(|| env.clone());
        call
    }

    pub fn site(&self, call: CallId) -> (Site, &[Value]) {
        let ((site, values), _) = self.calls.get_index(call.index()).expect("the call was interned");
        (*site, values)
    }

    pub fn arguments<'v>(&self, code: Code, values: &'v [Value]) -> &'v [Value] {
        match code {
            Code::Builtin(Builtin::Wait | Builtin::TimedPriority) => &values[1..],
            Code::Builtin(_) => values,
            _ => &values[values.len() - self.parameters(code).iter().map(Vec::len).sum::<usize>()..],
        }
    }

    /// If the call is of the definition that `name` names, and the parameters of the lambda `template` match its
    /// arguments, the process that the lambda gives. Without parameters the template is that process.
    pub fn stand_in(&mut self, call: CallId, name: ExprId, template: ExprId) -> Outcome<Option<CallId>> {
        let program = self.program;
        let (site, values) = self.site(call);
        match (site, &program[name].kind, &program[template].kind) {
            (Site::Binding(symbol, _), ExprKind::Name(wanted), _) if symbol == *wanted => {
                self.process(template).map(Some)
            }
            (
                Site::Function(code @ Code::Clauses(symbol)),
                ExprKind::Name(wanted),
                ExprKind::Lambda(parameters, body),
            ) if symbol == *wanted => {
                let arguments = self.arguments(code, values).to_vec();
                let mut env = Env::default();
                let is_match = arguments.len() == parameters.len()
                    && self.match_all(parameters, &arguments, &mut env)?;
                is_match.then(|| self.suspend(*body, &env)).transpose()
            }
            _ => Ok(None),
        }
    }

    pub fn intern_event(&mut self, value: Value) -> Event {
        Event::new(Event::FIRST.index() + self.events.insert_full(value).0)
    }

    pub fn event_value(&self, event: Event) -> &Value {
        &self.events[event.index() - Event::FIRST.index()]
    }

    pub fn intern_event_set(&mut self, set: &Rc<Set>) -> Outcome<EventSetId> {
        let set = self.simplest(set)?;
        let entry = self.event_sets.entry(set);
        let id = EventSetId::new(entry.index());
        entry.or_default();
        Ok(id)
    }

    pub fn eval_event_set(&mut self, expr: ExprId, env: &Env, tock: Option<Value>) -> Outcome<EventSetId> {
        let mut set = self.eval(expr, env);
        if matches!(set, Err(Halt::Error(_))) && !std::mem::replace(&mut self.forgives_strays, true) {
            set = self.eval(expr, env);
            self.forgives_strays = false;
        }
        let mut set = set?.set();
        if let Some(tock) = tock {
            set = self.union(vec![set, Set::of(vec![tock])])?;
        }
        self.intern_event_set(&set).map_err(|halt| self.locate(halt, expr))
    }

    fn within_call(&self, halt: Halt, call: CallId) -> Halt {
        let CallSite { name, variables, span } = self.describe(call);
        let values: Vec<_> = variables.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        match name.or_else(|| (!values.is_empty()).then(|| format!("a state where {}", values.join(", ")))) {
            Some(name) => self.within(halt, |_| (name, span.unwrap_or_default())),
            None => halt,
        }
    }

    pub fn interned_set(&self, set: EventSetId) -> Rc<Set> {
        self.event_sets.get_index(set.index()).expect("the set was interned").0.clone()
    }
}

impl Definitions for Evaluator<'_> {
    fn set_budget(&mut self, budget: Budget) {
        self.budget = budget;
    }

    fn unfold(&mut self, call: CallId, terms: &mut Terms) -> Outcome<TermId> {
        let site = self.site(call).0;
        let env = self.calls[call.index()].clone();
        let term = match site {
            Site::Expr(expr) | Site::Binding(_, expr) => {
                self.metered(Some(Source::Expr(expr)), |this| this.term(expr, &env, terms))
            }
            Site::Function(code @ (Code::Clauses(_) | Code::Lambda(_))) => {
                self.metered(code.source(), |this| {
                    let arguments = this.arguments(code, this.site(call).1).to_vec();
                    this.select(code, &arguments, &env).and_then(|(body, env)| this.term(body, &env, terms))
                })
            }
            _ => self.primitive(call, terms),
        };
        term.and_then(|term| self.marked(call, term, terms)).map_err(|halt| self.within_call(halt, call))
    }

    fn list_input(&mut self, input: CallId, only: Option<&[Event]>, terms: &mut Terms) -> Outcome<TermId> {
        let Site::Expr(expr) = self.site(input).0 else { unreachable!("an input is an expression") };
        let env = self.calls[input.index()].clone();
        let term = self.metered(Some(Source::Expr(expr)), |this| this.list_prefix(expr, &env, only, terms));
        term.map_err(|halt| self.within_call(self.locate(halt, expr), input))
    }

    fn is_class(&self, label: Event) -> bool {
        label.is_named() && !self.is_complete(self.event_value(label))
    }

    fn contains(&mut self, set: EventSetId, event: Event) -> Outcome<bool> {
        if let Some(&known) = self.event_sets[set.index()].get(&event) {
            return Ok(known);
        }
        let value = self.event_value(event).clone();
        let members = self.interned_set(set);
        let found = if self.is_complete(&value) {
            self.is_member(&value, &members)?
        } else {
            self.covers(&members, &value)
        };
        self.event_sets[set.index()].insert(event, found);
        Ok(found)
    }

    fn members(&mut self, set: EventSetId, limit: usize) -> Outcome<Option<Rc<[Event]>>> {
        let set = self.interned_set(set);
        if self.size(&set)? > limit as u64 {
            return Ok(None);
        }
        Ok(Some(self.list(&set)?.members().iter().map(|member| self.intern_event(member.clone())).collect()))
    }

    fn compare_events(&self, left: Event, right: Event) -> Ordering {
        if left.is_named() && right.is_named() {
            self.event_value(left).cmp(self.event_value(right))
        } else {
            left.cmp(&right)
        }
    }

    fn event_name(&self, event: Event) -> String {
        match event {
            Event::TAU => "τ".to_owned(),
            Event::TICK => "✓".to_owned(),
            Event::FAULT => "<error>".to_owned(),
            _ => self.show(self.event_value(event), usize::MAX),
        }
    }

    fn channel(&self, event: Event) -> Option<usize> {
        match event.is_named().then(|| self.event_value(event))? {
            Value::Data(tag, _) => Some(tag.index()),
            _ => None,
        }
    }

    fn describe(&self, call: CallId) -> CallSite {
        let (site, values) = self.site(call);
        let name = |symbol: &SymbolId| self.program[*symbol].name.clone();
        let named = |names: Vec<String>, values: &[Value]| {
            names.into_iter().zip(values.iter().map(|value| self.brief(value))).collect()
        };
        let (variables, span) = match site {
            Site::Expr(expr) => (
                named(self.known_live(expr).iter().map(name).collect(), values),
                Some(self.program[expr].span),
            ),
            Site::Binding(symbol, expr) => (
                named(self.known_live(expr).iter().map(name).collect(), values),
                Some(self.program[symbol].span),
            ),
            Site::Function(code @ (Code::Clauses(_) | Code::Lambda(_))) => {
                let names =
                    self.parameters(code).iter().flatten().enumerate().map(|(position, parameter)| {
                        match &parameter.kind {
                            PatternKind::Variable(symbol) => name(symbol),
                            _ => format!("argument {}", position + 1),
                        }
                    });
                (named(names.collect(), self.arguments(code, values)), Some(self.span_of(code)))
            }
            _ => (Vec::new(), None),
        };
        let has_name = matches!(site, Site::Binding(..) | Site::Function(_) | Site::Timed(_));
        CallSite {
            name: has_name.then(|| self.show(&Value::Process(call), self.call_width)),
            variables,
            span,
        }
    }
}
