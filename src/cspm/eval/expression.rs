//! Evaluation to weak head normal form.

use std::cmp::Ordering;
use std::rc::Rc;

use super::call::Site;
use super::clauses::FEW_CLAUSES;
use super::environment::{Definition, Env};
use super::sequence::Generation;
use super::value::{Code, Function, Set, SetForm, Suspension, Thunk, Value};
use super::{Evaluator, Outcome, check_length, error};
use crate::cspm::program::*;
use crate::process::Halt;
use crate::stack::deeper;

pub fn literal(literal: &Literal) -> Value {
    match literal {
        Literal::Int(number) => Value::Int(*number),
        Literal::Bool(truth) => Value::Bool(*truth),
        Literal::Char(letter) => Value::Char(*letter),
        Literal::String(text) => Value::text(text),
    }
}

pub fn arithmetic(operator: Binary, left: i64, right: i64) -> Outcome<Value> {
    // Division rounds down, so a remainder has the divisor's sign.
    let is_inexact_negative = || left % right != 0 && (left < 0) != (right < 0);
    let result = match operator {
        Binary::Add => left.checked_add(right),
        Binary::Subtract => left.checked_sub(right),
        Binary::Multiply => left.checked_mul(right),
        _ if right == 0 => return error("division by zero"),
        Binary::Divide => left.checked_div(right).map(|quotient| quotient - i64::from(is_inexact_negative())),
        _ => left
            .checked_rem(right)
            .map(|remainder| if is_inexact_negative() { remainder + right } else { remainder }),
    };
    result.map_or_else(|| error("the result does not fit in 64 bits"), |number| Ok(Value::Int(number)))
}

impl<'p> Evaluator<'p> {
    #[inline]
    pub fn force(&mut self, value: &Value) -> Outcome<Value> {
        if let Value::Thunk(thunk) = value { self.force_thunk(thunk) } else { Ok(value.clone()) }
    }

    fn force_thunk(&mut self, thunk: &Thunk) -> Outcome<Value> {
        match &*thunk.0.borrow() {
            Suspension::Done(value) => return Ok(value.clone()),
            Suspension::Failed(error) => return Err(Halt::Error(error.clone())),
            Suspension::Busy => return error("this value is defined in terms of itself"),
            _ => {}
        }
        let suspension = thunk.0.replace(Suspension::Busy);
        let result = self.nested(|this| match &suspension {
            Suspension::Expr(expr, env) => this.eval(*expr, env),
            other => this.resume_sequence(other),
        });
        thunk.0.replace(result.clone().map_or(suspension, Suspension::Done));
        result
    }

    /// The value, perhaps not yet evaluated.
    pub fn delay(&mut self, expr: ExprId, env: &Env) -> Value {
        self.at_hand(expr, env).unwrap_or_else(|| Value::later(Suspension::Expr(expr, env.clone())))
    }

    /// What costs less than a thunk. It also keeps counters from becoming chains of thunks.
    fn at_hand(&self, expr: ExprId, env: &Env) -> Option<Value> {
        let simple = |expr: ExprId| match self.program[expr].kind {
            ExprKind::Literal(ref value) => Some(literal(value)),
            ExprKind::Name(symbol) if matches!(self.definitions[symbol.index()], Definition::Variable) => {
                let value = env.variable(symbol);
                if let Value::Thunk(thunk) = value
                    && let Suspension::Done(value) = &*thunk.0.borrow()
                {
                    return Some(value.clone());
                }
                Some(value.clone())
            }
            _ => None,
        };
        match self.program[expr].kind {
            ExprKind::Binary(operator @ (Binary::Add | Binary::Subtract), left, right) => {
                match (simple(left)?, simple(right)?) {
                    (Value::Int(left), Value::Int(right)) => arithmetic(operator, left, right).ok(),
                    _ => None,
                }
            }
            _ => simple(expr),
        }
    }

    pub fn eval(&mut self, expr: ExprId, env: &Env) -> Outcome<Value> {
        let value = match &self.program[expr].kind {
            ExprKind::Literal(value) => return Ok(literal(value)),
            ExprKind::Name(symbol) => self.name(*symbol, env),
            ExprKind::Apply(..)
            | ExprKind::Collection(..)
            | ExprKind::Productions(..)
            | ExprKind::Dot(_)
            | ExprKind::Builtin(_)
                if self.live(expr).is_empty() =>
            {
                if let Some(value) = &self.constants[expr.index()] {
                    return Ok(value.clone());
                }
                deeper(|| self.compute(expr, env))
                    .inspect(|value| self.constants[expr.index()] = Some(value.clone()))
            }
            _ => deeper(|| self.compute(expr, env)),
        };
        value.map_err(|halt| self.locate(halt, expr))
    }

    pub fn holds(&mut self, condition: ExprId, env: &Env) -> Outcome<bool> {
        Ok(self.eval(condition, env)?.bool())
    }

    pub fn eval_normal(&mut self, expr: ExprId, env: &Env) -> Outcome<Value> {
        let value = self.eval(expr, env)?;
        self.normal(&value).map_err(|halt| self.locate(halt, expr))
    }

    fn compute(&mut self, expr: ExprId, env: &Env) -> Outcome<Value> {
        let program = self.program;
        match &program[expr].kind {
            ExprKind::Builtin(builtin) => self.builtin_value(*builtin, program[expr].timed),
            ExprKind::Apply(function, arguments) => {
                let function = self.eval(*function, env)?.function();
                let arguments = arguments.iter().map(|&argument| self.delay(argument, env)).collect();
                self.apply(&function, arguments, self.names_process(function.code))
            }
            ExprKind::Lambda(..) => Ok(Value::closure(Code::Lambda(expr), env.clone(), Vec::new(), 0)),
            ExprKind::Let(_, body) => self.eval(*body, &env.enter(expr)),
            &ExprKind::If(condition, yes, no) => {
                let branch = if self.holds(condition, env)? { yes } else { no };
                self.eval(branch, env)
            }
            &ExprKind::Unary(operator, operand) => {
                let operand = self.eval(operand, env)?;
                match operator {
                    Unary::Negate => arithmetic(Binary::Subtract, 0, operand.int()),
                    Unary::Not => Ok(Value::Bool(!operand.bool())),
                    Unary::Length => self.length(&operand),
                }
            }
            &ExprKind::Binary(operator, left, right) => self.binary(operator, left, right, env),
            ExprKind::Dot(pieces) => {
                let first = self.eval_normal(pieces[0], env)?;
                pieces[1..].iter().try_fold(first, |value, &piece| {
                    let piece = self.eval_normal(piece, env)?;
                    self.dot(&value, &piece)
                })
            }
            ExprKind::Tuple(members) => {
                Ok(Value::Tuple(members.iter().map(|&member| self.delay(member, env)).collect()))
            }
            ExprKind::Collection(Collection::Seq, items, statements) if statements.is_empty() => {
                self.sequence_items(items, env)
            }
            ExprKind::Collection(Collection::Seq, ..) => self.comprehend(expr, Generation::start(env)),
            ExprKind::Collection(Collection::Set, items, statements) => {
                self.set_comprehension(items, statements, env).map(Value::Set)
            }
            ExprKind::Productions(members, statements) => {
                self.productions(members, statements, env).map(Value::Set)
            }
            ExprKind::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|&(key, value)| Value::pair(self.delay(key, env), self.delay(value, env)))
                    .collect();
                self.updated_map(&[], entries)
            }
            _ => {
                let captured = self.capture(expr, env)?;
                Ok(Value::Process(self.call(Site::Expr(expr), captured, env)))
            }
        }
    }

    fn binary(&mut self, operator: Binary, left: ExprId, right: ExprId, env: &Env) -> Outcome<Value> {
        let left = self.eval(left, env)?;
        match operator {
            Binary::And | Binary::Or if left.bool() == (operator == Binary::Or) => return Ok(left),
            Binary::And | Binary::Or => return self.eval(right, env),
            Binary::Concat => {
                let right = self.delay(right, env);
                return self.append(&left, &right);
            }
            _ => {}
        }
        let right = self.eval(right, env)?;
        Ok(Value::Bool(match operator {
            Binary::Equal => self.equal(&left, &right)?,
            Binary::NotEqual => !self.equal(&left, &right)?,
            Binary::Less => self.order(&left, &right)? == Some(Ordering::Less),
            Binary::Greater => self.order(&left, &right)? == Some(Ordering::Greater),
            Binary::LessOrEqual => self.is_at_most(&left, &right)?,
            Binary::GreaterOrEqual => self.is_at_most(&right, &left)?,
            _ => return arithmetic(operator, left.int(), right.int()),
        }))
    }

    /// As in FDR, a call is a process of its own if the definition's type says that it gives one. Neither the
    /// place of the call decides, nor does a lambda or a generic function give its result a name.
    pub(super) fn names_process(&self, code: Code) -> bool {
        matches!(code, Code::Clauses(name) if self.types.is_process(self.clauses(name)[0].body))
    }

    /// Applies a function to one group of arguments. A call that gives a process is only interned.
    pub fn apply(
        &mut self,
        function: &Function,
        mut arguments: Vec<Value>,
        gives_process: bool,
    ) -> Outcome<Value> {
        arguments.splice(..0, function.given.iter().cloned());
        match function.code {
            Code::Builtin(builtin) => self.apply_builtin(builtin, arguments),
            Code::Clauses(name) if function.groups + 1 < self.clauses(name)[0].parameters.len() => {
                Ok(Value::closure(function.code, function.env.clone(), arguments, function.groups + 1))
            }
            code if gives_process => {
                let mut values = self.capture_code(code, &function.env)?;
                arguments.iter().try_for_each(|argument| self.key(argument).map(|key| values.push(key)))?;
                Ok(Value::Process(self.call(Site::Function(code), values, &function.env)))
            }
            code => {
                let result = self.nested(|this| {
                    let (body, env) = this.select(code, &arguments, &function.env)?;
                    this.metered(code.source(), |this| this.eval(body, &env))
                });
                result.map_err(|halt| {
                    self.within(halt, |this| (this.show_call(code, &arguments), this.span_of(code)))
                })
            }
        }
    }

    pub fn clauses(&self, function: SymbolId) -> &'p [Clause] {
        match self.definitions[function.index()] {
            Definition::Global(Declaration::Function { clauses, .. })
            | Definition::Local(Declaration::Function { clauses, .. }, _) => clauses,
            _ => unreachable!("the symbol names a function"),
        }
    }

    pub fn capture_code(&mut self, code: Code, env: &Env) -> Outcome<Vec<Value>> {
        match code {
            Code::Clauses(name) => self.capture_function(name, env),
            Code::Lambda(expr) => self.capture(expr, env),
            Code::Builtin(_) => Ok(Vec::new()),
        }
    }

    fn first_match<'c>(
        &mut self,
        clauses: impl IntoIterator<Item = &'c Clause>,
        arguments: &[Value],
        env: &Env,
    ) -> Outcome<Option<(ExprId, Env)>> {
        for clause in clauses {
            let mut env = env.clone();
            if self.match_all(clause.parameters.iter().flatten(), arguments, &mut env)? {
                return Ok(Some((clause.body, env)));
            }
        }
        Ok(None)
    }

    /// The body of the first clause that matches, with its variables bound.
    pub fn select(&mut self, code: Code, arguments: &[Value], env: &Env) -> Outcome<(ExprId, Env)> {
        let program = self.program;
        match code {
            Code::Clauses(name) if self.clauses(name).len() <= FEW_CLAUSES => {
                if let Some(found) = self.first_match(self.clauses(name), arguments, env)? {
                    return Ok(found);
                }
            }
            Code::Clauses(name) => {
                let clauses = self.clauses(name);
                let mut next = Some(0);
                while let Some(start) = next {
                    let numbers;
                    (numbers, next) = self.candidates(name, arguments, start)?;
                    let candidates = numbers.iter().map(|&number| &clauses[number]);
                    if let Some(found) = self.first_match(candidates, arguments, env)? {
                        return Ok(found);
                    }
                }
            }
            Code::Lambda(expr) => {
                let mut env = env.clone();
                if let ExprKind::Lambda(parameters, body) = &program[expr].kind
                    && self.match_all(parameters, arguments, &mut env)?
                {
                    return Ok((*body, env));
                }
            }
            Code::Builtin(_) => {}
        }
        error(format!("no clause matches {}", self.show_call(code, arguments)))
    }

    /// Calls `found` for each way to satisfy the statements.
    pub fn solve(
        &mut self,
        statements: &'p [Statement],
        env: &Env,
        found: &mut dyn FnMut(&mut Self, &Env) -> Outcome<()>,
    ) -> Outcome<()> {
        self.budget.poll()?;
        match statements {
            [] => found(self, env),
            [Statement::Condition(condition), rest @ ..] => {
                if self.holds(*condition, env)? {
                    deeper(|| self.solve(rest, env, found))
                } else {
                    Ok(())
                }
            }
            [Statement::Generator(pattern, source), rest @ ..] => {
                let members = match self.eval(*source, env)? {
                    Value::Set(set) => self.list(&set),
                    // Not a true set: only its members are used, in their order.
                    sequence => self.items(&sequence).map(|items| Set::new(SetForm::Listed(items))),
                };
                for member in members.map_err(|halt| self.locate(halt, *source))?.members() {
                    let mut env = env.clone();
                    if self.matches(pattern, member, &mut env)? {
                        deeper(|| self.solve(rest, &env, found))?;
                    }
                }
                Ok(())
            }
        }
    }

    fn set_comprehension(
        &mut self,
        items: &'p Items,
        statements: &'p [Statement],
        env: &Env,
    ) -> Outcome<Rc<Set>> {
        let mut members = Vec::new();
        let mut ranges = Vec::new();
        self.solve(statements, env, &mut |this, env| {
            match items {
                Items::Listed(exprs) => {
                    for &expr in exprs {
                        if !(this.forgives_strays
                            && !statements.is_empty()
                            && this.is_stray_event(expr, env)?)
                        {
                            members.push(this.eval_normal(expr, env)?);
                        }
                    }
                }
                Items::Range(from, to) => {
                    let (from, to) = this.bounds(*from, *to, env)?;
                    ranges.push(Set::new(SetForm::Range(from, to)));
                }
            }
            check_length(members.len() + ranges.len())
        })?;
        if !ranges.is_empty() {
            return self.union(ranges);
        }
        // Sorting compares the members, so they are weighed first.
        self.weights.check_members(&members)?;
        Ok(Set::of(members))
    }

    /// Whether the expression dots an out-of-range value onto a channel. The user is told once.
    fn is_stray_event(&mut self, expr: ExprId, env: &Env) -> Outcome<bool> {
        let ExprKind::Dot(pieces) = &self.program[expr].kind else { return Ok(false) };
        let mut value = self.eval_normal(pieces[0], env)?;
        if !matches!(value, Value::Data(tag, _) if self.program[self.constructors[tag.index()].name].kind == SymbolKind::Channel)
        {
            return Ok(false);
        }
        for &piece in &pieces[1..] {
            let piece = self.eval_normal(piece, env)?;
            let Ok(longer) = self.try_dot(&value, &piece)? else {
                let stray = format!("{}.{}", self.brief(&value), self.brief(&piece));
                self.strays.entry(expr).or_insert_with(|| {
                    format!("{stray} is out of its channel's range, so it was left out of an alphabet")
                });
                return Ok(true);
            };
            value = longer;
        }
        Ok(false)
    }

    pub fn bounds(&mut self, from: ExprId, to: Option<ExprId>, env: &Env) -> Outcome<(i64, i64)> {
        Ok((
            self.eval(from, env)?.int(),
            to.map_or(Ok(i64::MAX), |to| self.eval(to, env).map(|to| to.int()))?,
        ))
    }

    fn productions(
        &mut self,
        members: &[ExprId],
        statements: &'p [Statement],
        env: &Env,
    ) -> Outcome<Rc<Set>> {
        let mut sets = Vec::new();
        self.solve(statements, env, &mut |this, env| {
            for &member in members {
                let value = this.eval(member, env)?;
                sets.push(this.completions(value));
            }
            check_length(sets.len())
        })?;
        self.union(sets)
    }
}
