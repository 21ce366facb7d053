//! Prefixes: the events that their fields make, and what follows each.

use super::call::Site;
use super::environment::Env;
use super::expression::literal;
use super::value::{Set, Value};
use super::{Evaluator, Outcome, check_length, error};
use crate::cspm::program::{ExprId, ExprKind, Field, Pattern, PatternKind};
use crate::cspm::visit::Part;
use crate::event::Event;
use crate::process::{CallId, Halt, Operator, TermId, Terms};

/// An event so far, with the variables that its inputs have bound.
type Branch = (Value, Env);

/// An input whose values make no difference to what follows, with all that its events depend on.
#[derive(PartialEq, Eq, Hash)]
pub struct BlindInput(ExprId, Vec<Value>);

impl Evaluator<'_> {
    /// `None` if the input is not of that kind.
    pub fn blind_input(&mut self, input: CallId) -> Outcome<Option<BlindInput>> {
        let program = self.program;
        let Site::Expr(expr) = self.site(input).0 else { return Ok(None) };
        let ExprKind::Prefix { event, fields, then } = &program[expr].kind else { return Ok(None) };
        let needed = self.live(*then).clone();
        let mut parts = vec![Part::Expr(*event)];
        for field in fields {
            match field {
                Field::Output(value) => parts.push(Part::Expr(*value)),
                Field::Input { pattern, restriction, internal } => {
                    if *internal || pattern.variables().iter().any(|variable| needed.contains(variable)) {
                        return Ok(None);
                    }
                    parts.push(Part::Pattern(pattern));
                    parts.extend(restriction.map(Part::Expr));
                }
            }
        }
        let variables = self.live_in(parts);
        let values = self.values_of(&variables, &self.calls[input.index()].clone())?;
        Ok(program[expr].timed.is_none().then_some(BlindInput(expr, values)))
    }

    pub fn prefix(&mut self, expr: ExprId, env: &Env, terms: &mut Terms) -> Outcome<TermId> {
        match self.input_width(expr, env) {
            Ok(width) if width > self.wide => {
                let captured = self.capture(expr, env)?;
                Ok(terms.make(Operator::Input(self.call(Site::Expr(expr), captured, env), width), &[]))
            }
            Err(Halt::Spent(spent)) => Err(spent.into()),
            _ => self.list_prefix(expr, env, None, terms),
        }
    }

    /// About how many values a prefix inputs.
    fn input_width(&mut self, expr: ExprId, env: &Env) -> Outcome<u64> {
        let ExprKind::Prefix { event, fields, .. } = &self.program[expr].kind else {
            unreachable!("it is a prefix")
        };
        let is_input = |field: &Field| matches!(field, Field::Input { .. });
        let Some(first) = fields.iter().position(is_input) else { return Ok(0) };
        let Field::Input { restriction, internal: false, .. } = fields[first] else { return Ok(0) };
        let start = (self.eval(*event, env)?, env.clone());
        let (partial, _) = self.fill(start, &fields[..first], false, None)?.remove(0);
        let is_unrestricted = |field: &Field| matches!(field, Field::Input { restriction: None, .. });
        let values = match restriction {
            Some(set) => self.eval(set, env)?.set(),
            None if fields[first..].iter().all(is_unrestricted) => self.completions(partial),
            None => self.next_field(&partial)?,
        };
        self.size(&values)
    }

    /// With all its events, or `only` those among some.
    pub fn list_prefix(
        &mut self,
        expr: ExprId,
        env: &Env,
        only: Option<&[Event]>,
        terms: &mut Terms,
    ) -> Outcome<TermId> {
        let ExprKind::Prefix { event, fields, .. } = &self.program[expr].kind else {
            unreachable!("it is a prefix")
        };
        if let Some(events) = only {
            let start = (self.eval(*event, env)?, env.clone());
            let mut branches = Vec::new();
            let numbered = Event::FIRST..self.horizon();
            for &event in events.iter().filter(|event| numbered.contains(event)) {
                let wanted = self.event_value(event).clone();
                if self.extends(&wanted, &start.0) && self.is_complete(&wanted) {
                    let found = self.fill(start.clone(), fields, true, Some(&wanted))?;
                    branches.extend(found.into_iter().filter(|branch| branch.0 == wanted));
                }
            }
            return self.offer(expr, branches, env, terms);
        }
        let chosen =
            fields.iter().take_while(|field| matches!(field, Field::Input { internal: true, .. })).count();
        let start = (self.eval(*event, env)?, env.clone());
        let mut choices = Vec::new();
        for choice in self.fill(start, &fields[..chosen], chosen == fields.len(), None)? {
            let branches = self.fill(choice, &fields[chosen..], true, None)?;
            choices.push(self.offer(expr, branches, env, terms)?);
        }
        match choices[..] {
            [] => error("a `$` field needs at least one value to choose from"),
            [only] if chosen == 0 => Ok(only),
            _ => Ok(terms.make(Operator::Internal, &choices)),
        }
    }

    fn offer(
        &mut self,
        expr: ExprId,
        branches: Vec<Branch>,
        env: &Env,
        terms: &mut Terms,
    ) -> Outcome<TermId> {
        let program = self.program;
        let ExprKind::Prefix { then, .. } = program[expr].kind else { unreachable!("it is a prefix") };
        let timed = program[expr]
            .timed
            .map(|section| &program.timed[section.index()])
            .zip(self.tock(program[expr].timed));
        let mut edges = Vec::with_capacity(branches.len());
        for (event, env) in branches {
            let mut next = self.suspend(then, &env)?;
            if let Some((section, tock)) = &timed {
                let duration = section.duration.map(|duration| self.eval(duration, &env)).transpose()?;
                let tocks = duration.map_or(Ok(Value::Int(1)), |duration| {
                    self.apply(&duration.function(), vec![event.clone()], false)
                })?;
                next = self.after_tocks(tock, tocks.int(), next);
            }
            edges.push((self.intern_event(event), next));
        }
        if let Some((_, tock)) = timed {
            edges.push((self.intern_event(tock), self.suspend(expr, env)?));
        }
        Ok(choice(&edges, terms))
    }

    pub fn after_tocks(&mut self, tock: &Value, count: i64, next: CallId) -> CallId {
        if count <= 0 {
            next
        } else {
            self.call(
                Site::Delay,
                vec![tock.clone(), Value::Int(count), Value::Process(next)],
                &Env::default(),
            )
        }
    }

    /// If an event is `wanted`, inputs take only the values that it has.
    fn fill(
        &mut self,
        start: Branch,
        fields: &[Field],
        ends_event: bool,
        wanted: Option<&Value>,
    ) -> Outcome<Vec<Branch>> {
        let mut branches = vec![start];
        for (position, field) in fields.iter().enumerate() {
            match *field {
                Field::Output(expr) => {
                    for (event, env) in &mut branches {
                        let value = self.eval_normal(expr, env)?;
                        *event = self.dot(event, &value).map_err(|halt| self.locate(halt, expr))?;
                    }
                }
                Field::Input { ref pattern, restriction: Some(set), .. } => {
                    let each = |this: &mut Self, branch: &Branch, found: &mut Vec<Branch>| {
                        this.restricted(branch, pattern, set, found)
                    };
                    branches = self.branch_out(&branches, each).map_err(|halt| self.locate(halt, set))?;
                }
                Field::Input { ref pattern, .. } => {
                    for (number, piece) in pattern.pieces().iter().enumerate() {
                        let takes_rest = ends_event
                            && position + 1 == fields.len()
                            && number + 1 == pattern.pieces().len();
                        branches = self.branch_out(&branches, |this, branch, found| {
                            this.input(branch, piece, takes_rest, wanted, found)
                        })?;
                    }
                }
            }
        }
        Ok(branches)
    }

    fn branch_out(
        &mut self,
        branches: &[Branch],
        mut each: impl FnMut(&mut Self, &Branch, &mut Vec<Branch>) -> Outcome<()>,
    ) -> Outcome<Vec<Branch>> {
        let mut found = Vec::new();
        for branch in branches {
            self.budget.poll()?;
            each(self, branch, &mut found)?;
            check_length(found.len())?;
        }
        Ok(found)
    }

    fn restricted(
        &mut self,
        (event, env): &Branch,
        pattern: &Pattern,
        set: ExprId,
        found: &mut Vec<Branch>,
    ) -> Outcome<()> {
        let set = self.eval(set, env)?.set();
        for member in self.list(&set)?.members() {
            let mut env = env.clone();
            if self.matches(pattern, member, &mut env)? {
                found.push((self.dot(event, member)?, env));
            }
        }
        Ok(())
    }

    fn input(
        &mut self,
        (event, env): &Branch,
        piece: &Pattern,
        takes_rest: bool,
        wanted: Option<&Value>,
        found: &mut Vec<Branch>,
    ) -> Outcome<()> {
        let fixed = match &piece.kind {
            PatternKind::Constant(symbol) => Some(self.name(*symbol, env)?),
            PatternKind::Literal(value) => Some(literal(value)),
            _ => None,
        };
        if let Some(value) = fixed {
            found.extend(self.try_dot(event, &value)?.ok().map(|event| (event, env.clone())));
            return Ok(());
        }
        let candidates = match wanted {
            Some(wanted) if !self.extends(wanted, event) => return Ok(()),
            Some(wanted) if takes_rest => Set::of(vec![wanted.clone()]),
            Some(wanted) => Set::of(self.remainder(wanted, event).into_iter().take(1).collect()),
            None if takes_rest => self.completions(event.clone()),
            None => self.next_field(event)?,
        };
        let candidates = self.list(&candidates).map_err(|halt| match halt {
            Halt::Error(error) if error.help.is_none() && error.labels.is_empty() => (*error)
                .clone()
                .label(piece.span, "")
                .help("an input needs a finite set of values, as in `c?x:{0..9}`")
                .into(),
            other => other,
        })?;
        for candidate in candidates.members() {
            self.budget.poll()?;
            let mut env = env.clone();
            if takes_rest {
                if self.matches(piece, &Value::dotted(&self.remainder(candidate, event)), &mut env)? {
                    found.push((candidate.clone(), env));
                }
            } else if self.matches(piece, candidate, &mut env)? {
                // An enclosing field may admit only some of a constructor's values.
                found.extend(self.try_dot(event, candidate)?.ok().map(|event| (event, env)));
            }
        }
        Ok(())
    }
}

pub fn choice(edges: &[(Event, CallId)], terms: &mut Terms) -> TermId {
    let operands: Vec<TermId> = edges.iter().map(|edge| terms.call(edge.1)).collect();
    terms.make(
        if edges.is_empty() {
            Operator::Stop
        } else {
            Operator::Prefix(edges.iter().map(|edge| edge.0).collect())
        },
        &operands,
    )
}
