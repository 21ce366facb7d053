//! The types of expressions and patterns.

use super::Checker;
use super::table::*;
use super::unify::Goal;
use crate::cspm::program::*;
use crate::diagnostic::Diagnostic;
use crate::stack::deeper;

impl<'p> Checker<'p> {
    pub fn check(&mut self, expr: ExprId, expected: Type) {
        let program = self.program;
        match &program[expr].kind {
            // Going inwards puts the error on the branch that is wrong.
            &ExprKind::If(condition, yes, no) => {
                self.check(condition, Type::BOOL);
                for branch in [yes, no] {
                    deeper(|| self.check(branch, expected));
                }
                self.exprs[expr.index()] = expected;
            }
            ExprKind::Let(declarations, body) => {
                deeper(|| self.locals(declarations));
                deeper(|| self.check(*body, expected));
                self.exprs[expr.index()] = expected;
            }
            kind => {
                let found = self.infer(expr);
                let errors = self.errors.len();
                self.expect(program[expr].span, found, expected, |error| error);
                if self.errors.len() > errors {
                    self.explain(kind, found, expected);
                }
            }
        }
    }

    fn explain(&mut self, kind: &ExprKind, found: Type, expected: Type) {
        let mut error = self.errors.pop().expect("there is an error to explain");
        if let &ExprKind::Name(symbol) = kind {
            error = error.label(self.program[symbol].span, "defined here");
            if let Some(&(_, span)) = self.constants.iter().find(|constant| constant.0 == symbol) {
                error = self.not_a_variable(error.label(span, "this pattern binds nothing"), symbol);
            }
        }
        match (self.table.form(found), self.table.form(expected)) {
            (Some(Form::Event), Some(Form::Proc)) => {
                error.help = Some("an event needs a process after it, as in `a -> SKIP`".to_owned())
            }
            (Some(Form::Function), Some(Form::Proc)) => {
                error.help = Some("it needs its arguments".to_owned())
            }
            (Some(Form::Set), Some(Form::Set))
                if self.table.form(self.table.parts(found)[0]) == Some(Form::Dotable) =>
            {
                error.help = Some("`{| c |}` is the set of all events of the channel `c`".to_owned());
            }
            _ => {}
        }
        self.errors.push(error);
    }

    pub fn not_a_variable(&self, error: Diagnostic, symbol: SymbolId) -> Diagnostic {
        let Symbol { name, kind, .. } = &self.program[symbol];
        let kind = if *kind == SymbolKind::Channel { "channel" } else { "constructor" };
        error.help(format!(
            "`{name}` is a {kind}, so in a pattern it matches only itself: a variable needs another name"
        ))
    }

    pub fn infer(&mut self, expr: ExprId) -> Type {
        let ty = deeper(|| self.infer_kind(expr));
        self.exprs[expr.index()] = ty;
        ty
    }

    /// Checks that the expression is a set or sequence, and gives the type of its members.
    pub fn member_of(&mut self, expr: ExprId, form: Form) -> Type {
        let member = self.table.fresh(0);
        let collection = self.table.make(form, &[member]);
        self.check(expr, collection);
        member
    }

    fn literal(&mut self, literal: &Literal) -> Type {
        match literal {
            Literal::Int(_) => self.table.int(),
            Literal::Bool(_) => Type::BOOL,
            Literal::Char(_) => Type::CHAR,
            Literal::String(_) => self.table.seq(Type::CHAR),
        }
    }

    fn infer_kind(&mut self, expr: ExprId) -> Type {
        let program = self.program;
        match &program[expr].kind {
            ExprKind::Literal(literal) => self.literal(literal),
            ExprKind::Name(symbol) => self.symbol(*symbol),
            ExprKind::Builtin(builtin) => self.table.builtin(*builtin),
            ExprKind::Apply(function, arguments) => self.apply(*function, arguments),
            ExprKind::Lambda(patterns, body) => {
                let parameters: Vec<Type> = patterns.iter().map(|pattern| self.pattern(pattern)).collect();
                let result = self.infer(*body);
                self.table.function(&parameters, result)
            }
            ExprKind::Let(..) | ExprKind::If(..) => {
                let ty = self.table.fresh(0);
                self.check(expr, ty);
                ty
            }
            &ExprKind::Unary(Unary::Length, operand) => {
                self.member_of(operand, Form::Seq);
                self.table.int()
            }
            &ExprKind::Unary(Unary::Not, operand) => self.all(&[operand], Type::BOOL),
            &ExprKind::Unary(Unary::Negate, operand) => self.arithmetic(&[operand]),
            &ExprKind::Binary(operator, left, right) => self.binary(operator, [left, right]),
            ExprKind::Dot(pieces) => self.dot(expr, pieces),
            ExprKind::Tuple(members) => {
                let members: Vec<Type> = members.iter().map(|&member| self.infer(member)).collect();
                self.table.make(Form::Tuple, &members)
            }
            ExprKind::Collection(collection, items, statements) => {
                let (form, traits) =
                    if *collection == Collection::Set { (Form::Set, SET) } else { (Form::Seq, 0) };
                self.statements(statements, form);
                let member = self.table.fresh(traits);
                let member = match items {
                    Items::Listed(members) => self.all(members, member),
                    Items::Range(from, to) => {
                        self.arithmetic(&[*from, to.unwrap_or(*from)][..1 + to.iter().len()])
                    }
                };
                self.table.make(form, &[member])
            }
            ExprKind::Productions(members, statements) => {
                self.statements(statements, Form::Set);
                let result = self.table.fresh(YIELDABLE);
                for &member in members {
                    let fields = self.table.fresh(OPTIONAL);
                    let extendable = self.table.dotable(&[fields], result);
                    self.check(member, extendable);
                }
                self.table.set(result)
            }
            ExprKind::Map(entries) => {
                let parts = [self.table.fresh(SET), self.table.fresh(0)];
                for (expr, ty) in
                    entries.iter().flat_map(|&(key, value)| [(key, parts[0]), (value, parts[1])])
                {
                    self.check(expr, ty);
                }
                self.table.make(Form::Map, &parts)
            }
            _ => {
                self.process(expr);
                Type::PROC
            }
        }
    }

    /// Checks that they all have the type, and returns it.
    pub fn all(&mut self, exprs: &[ExprId], ty: Type) -> Type {
        for &expr in exprs {
            self.check(expr, ty);
        }
        ty
    }

    /// The result need not be of the sort of any operand.
    fn arithmetic(&mut self, operands: &[ExprId]) -> Type {
        for &operand in operands {
            let int = self.table.int();
            self.check(operand, int);
        }
        self.table.int()
    }

    fn apply(&mut self, function: ExprId, arguments: &[ExprId]) -> Type {
        let parameters: Vec<Type> = arguments.iter().map(|_| self.table.fresh(0)).collect();
        let result = self.table.fresh(0);
        let wanted = self.table.function(&parameters, result);
        let errors = self.errors.len();
        self.check(function, wanted);
        let found = self.exprs[function.index()];
        if let Some(error) = self.errors[errors..].last_mut()
            && self.table.form(found) == Some(Form::Function)
        {
            let count = self.table.parts(found).len() - 1;
            if count != arguments.len() {
                error.message = format!(
                    "this function takes {count} argument{}, not {}",
                    if count == 1 { "" } else { "s" },
                    arguments.len()
                );
                error.notes.clear();
            }
        }
        for (position, (&argument, mut ty)) in arguments.iter().zip(parameters).enumerate() {
            if self.table.has_sorts && self.repeats_number(argument, &arguments[..position]) {
                let [given, own] = [self.table.int(), self.table.int()];
                self.expect(self.program[argument].span, given, ty, |error| error);
                self.log.repeats.push((argument, given));
                ty = own;
            }
            self.check(argument, ty);
        }
        result
    }

    fn repeats_number(&self, argument: ExprId, earlier: &[ExprId]) -> bool {
        let name =
            |expr: ExprId| if let ExprKind::Name(name) = self.program[expr].kind { Some(name) } else { None };
        let is_number = |expr: ExprId| self.table.form(self.exprs[expr.index()]) == Some(Form::Int);
        name(argument).is_some()
            && earlier.iter().any(|&other| name(other) == name(argument) && is_number(other))
    }

    fn binary(&mut self, operator: Binary, operands: [ExprId; 2]) -> Type {
        let traits = match operator {
            Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide | Binary::Modulo => {
                return self.arithmetic(&operands);
            }
            Binary::And | Binary::Or => return self.all(&operands, Type::BOOL),
            Binary::Concat => {
                let member = self.table.fresh(0);
                let sequence = self.table.seq(member);
                return self.all(&operands, sequence);
            }
            Binary::Equal | Binary::NotEqual => EQ,
            _ => ORD,
        };
        let operand = self.table.fresh(traits);
        self.all(&operands, operand);
        Type::BOOL
    }

    fn dot(&mut self, expr: ExprId, pieces: &[ExprId]) -> Type {
        let errors = self.errors.len();
        let types: Vec<Type> = pieces.iter().map(|&piece| self.infer(piece)).collect();
        let compares = |&piece: &ExprId| {
            matches!(self.program[piece].kind, ExprKind::Binary(Binary::Equal | Binary::NotEqual, ..))
        };
        let ty = self.table.dots(&types);
        let compares = pieces.iter().any(compares);
        if compares && self.errors.len() == errors {
            self.attempt(self.program[expr].span, |table| table.reduce(ty, Goal::Any));
        }
        if let Some(error) = self.errors[errors..].first_mut().filter(|_| compares) {
            error.help = Some("`.` binds more loosely than `==`: write `(c.x) == (c.y)`".to_owned());
            return self.table.fresh(0);
        }
        self.dots.push((ty, self.program[expr].span));
        ty
    }

    pub fn statements(&mut self, statements: &'p [Statement], form: Form) {
        for statement in statements {
            match statement {
                Statement::Generator(pattern, source) => {
                    let member = self.member_of(*source, form);
                    self.check_pattern(pattern, member);
                }
                Statement::Condition(condition) => self.check(*condition, Type::BOOL),
            }
        }
    }

    pub fn check_pattern(&mut self, pattern: &'p Pattern, expected: Type) {
        let found = self.pattern(pattern);
        let errors = self.errors.len();
        self.expect(pattern.span, found, expected, |error| error);
        if let PatternKind::Constant(symbol) = pattern.kind
            && self.errors.len() > errors
        {
            let error = self.errors.remove(errors);
            self.errors.push(self.not_a_variable(error, symbol));
        }
    }

    pub fn pattern(&mut self, pattern: &'p Pattern) -> Type {
        deeper(|| match &pattern.kind {
            PatternKind::Wildcard => self.table.fresh(0),
            PatternKind::Variable(symbol) => self.symbol(*symbol),
            PatternKind::Constant(symbol) => {
                self.constants.push((*symbol, pattern.span));
                self.symbol(*symbol)
            }
            PatternKind::Literal(literal) => {
                let ty = self.literal(literal);
                self.log.literals.extend(self.table.has_sorts.then_some((pattern.span, ty)));
                ty
            }
            PatternKind::Tuple(members) => {
                let members: Vec<Type> = members.iter().map(|member| self.pattern(member)).collect();
                self.table.make(Form::Tuple, &members)
            }
            PatternKind::Seq { front, middle, back } => {
                let member = self.table.fresh(0);
                let sequence = self.table.seq(member);
                for pattern in front.iter().chain(back) {
                    self.check_pattern(pattern, member);
                }
                if let Some(pattern) = middle {
                    self.check_pattern(pattern, sequence);
                }
                sequence
            }
            PatternKind::Set(only) => {
                let member = self.table.fresh(EQ);
                if let Some(pattern) = only {
                    self.check_pattern(pattern, member);
                }
                self.table.set(member)
            }
            PatternKind::Dot(pieces) => {
                let mut types = vec![self.head(&pieces[0])];
                types.extend(pieces[1..].iter().map(|piece| self.piece(piece)));
                let ty = self.table.dots(&types);
                // Unlike in an expression, a variable at the end takes every field that is left.
                let values = self.attempt(pattern.span, |table| table.reduce(ty, Goal::Longest));
                values.map_or(ty, |values| self.table.dots(&values))
            }
            PatternKind::Both(left, right) => {
                let ty = self.pattern(left);
                self.check_pattern(right, ty);
                ty
            }
        })
    }

    /// In a clause, the first piece can be a constructor, as in `along(row.n)`, if its definition shows that it is.
    fn head(&mut self, piece: &'p Pattern) -> Type {
        if !self.is_in_clause || !matches!(piece.kind, PatternKind::Variable(_) | PatternKind::Wildcard) {
            return self.piece(piece);
        }
        let ty = self.pattern(piece);
        self.heads.push((ty, piece.span));
        ty
    }

    /// Between dots, only a constant may lack fields.
    pub fn piece(&mut self, piece: &'p Pattern) -> Type {
        if let PatternKind::Constant(symbol) = piece.kind {
            return self.symbol(symbol);
        }
        let ty = self.pattern(piece);
        self.attempt(piece.span, |table| table.demand(ty, COMPLETE));
        ty
    }
}
