//! Inlining PROCs and FUNCTIONs.

use super::data::{Data, Type};
use super::expression::SMALL;
use super::{Binding, Done, Elaborator, Scope, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::evaluate::{Evaluator, Sparse, assign};
use crate::occam::expr::Expr;
use crate::occam::ir::{Action, ChannelId, NodeId, Port, Purpose};
use crate::occam::syntax::tree::{Form, Kind, Line, Mode, Name, Routine, Specification, Term};

/// The most statements that are run to find a function's value for constant arguments.
const FOLDING_LIMIT: usize = 20_000;

/// A routine, and the scope of its definition.
#[derive(Clone)]
pub struct Callee<'t> {
    pub routine: &'t Routine,
    pub body: &'t [Line],
    pub scope: Scope<'t>,
}

fn is_invalid(line: &Line) -> bool {
    matches!(line.form, Form::Specification(Specification::Invalid { .. }))
}

impl<'t> Elaborator<'t, '_, '_> {
    /// The main process, whose channel parameters are the environment's.
    pub(super) fn enter(&mut self, routine: &'t Routine, line: &'t Line) -> Done {
        let name = &routine.name;
        self.program.name = name.text.clone();
        self.program.span = name.span;
        self.program.threads[0].name = name.text.clone();
        self.context.call = name.text.as_str().into();
        self.specification(line)?;
        if let (Binding::Routine { scope, .. }, false) =
            (self.look_up(&name.text, name.span)?, routine.is_recursive)
        {
            self.context.scope = scope;
        }
        for formal in &routine.formals {
            let Some(kind) = &formal.kind else {
                return refuse(formal.name.span, "a parameter needs a type");
            };
            let of = self.resolve(kind)?;
            let data = self.declare(&formal.name, &of, kind, Purpose::Environment)?;
            self.share_if_named(&formal.name, &data);
            match of.dimensions() {
                (sizes, Type::Channel(_)) => self.program.ports.push(Port {
                    name: formal.name.text.clone(),
                    dimensions: sizes.into_iter().flatten().collect(),
                    channels: data.row.iter().flat_map(ChannelId::all_of).collect(),
                }),
                (_, Type::Barrier) => return unsupported(formal.name.span, "a BARRIER of the environment's"),
                (_, Type::Timer | Type::Port(_)) => {}
                _ if !of.is_plain() => {
                    return unsupported(formal.name.span, "a channel bundle of the environment's");
                }
                _ => self.assign(data.all().map(|cell| (cell, Expr::Guess)).collect(), formal.name.span)?,
            }
            self.bind(
                &formal.name.text,
                Binding::Data(Data { direction: formal.direction, alias: kind.alias(), ..data }),
            );
        }
        self.body(&line.children, line.span)
    }

    pub(super) fn call(&mut self, name: &'t Name, arguments: &'t [Term], span: Span) -> Done {
        if name.text == "RUN.TIME.ERROR" && self.built_in.contains(&span.file) {
            return self.run_time_error(span);
        }
        if self.context.scope.find(&name.text).is_none() {
            return match (name.text.as_str(), arguments) {
                ("RESIZE.MOBILE.ARRAY.1D", [array, size]) => self.resize(array, size, span),
                ("DECODE.DATA", [data, address, size]) => self.decode(data, [address, size], span),
                _ => self.stand_in(name, arguments, span),
            };
        }
        let Binding::Routine { routine, body, scope } = self.look_up(&name.text, name.span)? else {
            return refuse(name.span, format!("`{}` is not a PROC", name.text));
        };
        if !routine.results.is_empty() {
            return refuse(name.span, format!("`{}` is a FUNCTION, so its result must be used", name.text));
        }
        let actuals = self.actuals(routine, &scope, arguments, span)?;
        let callee = Callee { routine, body, scope };
        if self.is_summarised(routine) {
            return self
                .summary(&callee, &actuals, span, |this, any| this.inline(name, callee.clone(), any, span));
        }
        self.inline(name, callee, actuals, span)
    }

    pub(super) fn inline(
        &mut self,
        name: &'t Name,
        callee: Callee<'t>,
        actuals: Vec<Data>,
        span: Span,
    ) -> Done {
        let Callee { routine, body, .. } = callee;
        if routine.is_external {
            return self.external(name, routine, actuals, span);
        }
        self.scoped(|this| {
            this.pass(callee, &actuals, span)?;
            let is_naming = std::mem::take(&mut this.is_nameless);
            let constant = |data: &Data| match data.of {
                Type::Scalar(scalar) => Some(scalar.show(data.at(0).constant()?)),
                _ => None,
            };
            let constants: Vec<String> = actuals.iter().filter_map(constant).collect();
            let title = match &*this.context.indices {
                "" if !constants.is_empty() => format!("{}({})", name.text, constants.join(", ")),
                indices => format!("{}{indices}", name.text),
            };
            if is_naming || this.context.site.is_none() {
                this.context.call = title.as_str().into();
            }
            if is_naming {
                this.program.threads[this.context.thread.index()].name = title;
            }
            this.body(body, routine.name.span)
        })
    }

    pub(super) fn actuals(
        &mut self,
        routine: &'t Routine,
        scope: &Scope<'t>,
        arguments: &'t [Term],
        span: Span,
    ) -> Done<Vec<Data>> {
        let name = &routine.name;
        let wanted = routine.formals.len();
        if arguments.len() != wanted {
            return refuse(
                span,
                format!("`{}` takes {wanted} parameters, not {}", name.text, arguments.len()),
            );
        }
        let pairs = routine.formals.iter().zip(arguments);
        pairs.map(|(formal, term)| self.actual(formal, term, scope)).collect()
    }

    /// Moves into the routine's scope, with its formals bound.
    fn pass(&mut self, Callee { routine, body, scope }: Callee<'t>, actuals: &[Data], span: Span) -> Done {
        let name = &routine.name;
        if self.built_in.contains(&name.span.file) && self.context.site.is_none() {
            let channels = actuals.iter().filter(|data| matches!(data.of, Type::Channel(_)));
            let mut channels = channels.flat_map(|data| ChannelId::all_of(&data.at(0)));
            let may_guess = match name.text.as_str() {
                // There is only one command line, so only one reading may pick it.
                "file.get.options" => {
                    self.context.is_once() && !std::mem::replace(&mut self.has_read_options, true)
                }
                _ => channels.all(|channel| self.program.is_environment(channel)),
            };
            self.context.site = Some((span, may_guess));
        }
        self.context.scope = scope.clone();
        self.context.is_inlined = true;
        if routine.is_recursive {
            self.descend(routine, span)?;
            self.bind(&name.text, Binding::Routine { routine, body, scope });
        }
        for (formal, data) in routine.formals.iter().zip(actuals) {
            // A function changes nothing outside itself, so its arguments keep their values.
            let is_small = matches!(data.of, Type::Scalar(_)) && data.at(0).fits(&mut { SMALL });
            if is_small && formal.mode == Mode::Value && !routine.results.is_empty() {
                self.bind(&formal.name.text, Binding::Data(Data { is_writable: false, ..data.clone() }));
            } else {
                self.abbreviate(formal, data.clone())?;
            }
        }
        Ok(())
    }

    pub(super) fn function(&mut self, name: &'t Name, arguments: &'t [Term], span: Span) -> Done<Vec<Data>> {
        let (routine, body, scope) = match self.look_up(&name.text, name.span)? {
            Binding::Routine { routine, body, scope } if !routine.results.is_empty() => {
                (routine, body, scope)
            }
            _ => return refuse(name.span, format!("`{}` is not a FUNCTION", name.text)),
        };
        let callee = Callee { routine, body, scope };
        if self.is_summarised(routine) {
            let actuals = self.actuals(routine, &callee.scope, arguments, span)?;
            self.summary(&callee, &actuals, span, |this, any| {
                this.apply(callee.clone(), span, |_, _| Ok(any)).map(drop)
            })?;
            return self.scoped(|this| {
                this.context.scope = callee.scope.clone();
                this.unknown_results(routine, span)
            });
        }
        self.apply(callee, span, |this, scope| this.actuals(routine, scope, arguments, span))
    }

    pub(super) fn apply(
        &mut self,
        callee: Callee<'t>,
        span: Span,
        actuals: impl FnOnce(&mut Self, &Scope<'t>) -> Done<Vec<Data>>,
    ) -> Done<Vec<Data>> {
        let Callee { routine, body, .. } = callee;
        self.computed(|this| {
            let actuals = actuals(this, &callee.scope)?;
            this.pass(callee, &actuals, span)?;
            if routine.is_external {
                return this.unknown_results(routine, span);
            }
            let values = if routine.values.is_empty() {
                this.valof(body, routine.name.span)?
            } else {
                &routine.values
            };
            if values.len() != routine.results.len() {
                return refuse(values[0].span, format!("expected {} results", routine.results.len()));
            }
            let result = |(kind, term): (&'t Kind, _)| {
                let wanted = this.resolve(kind)?;
                Ok(Data {
                    is_writable: false,
                    alias: kind.alias(),
                    mobile: None,
                    ..this.typed(term, &wanted)?
                })
            };
            routine.results.iter().zip(values).map(result).collect()
        })
    }

    /// In the routine's own scope.
    fn unknown_results(&mut self, routine: &'t Routine, span: Span) -> Done<Vec<Data>> {
        let result = |kind| {
            let of = self.resolve(kind)?;
            if of.holds_handles() {
                return unsupported(span, "a channel end from an external FUNCTION");
            }
            self.spend(of.stored().width(), span).map(|()| Data::opaque(of, false))
        };
        routine.results.iter().map(result).collect()
    }

    /// Runs `work` as the body of a function. Constant results leave no code behind.
    fn computed(&mut self, work: impl FnOnce(&mut Self) -> Done<Vec<Data>>) -> Done<Vec<Data>> {
        let start = self.here;
        let count = self.program.nodes.len();
        let is_fresh = self.is_fresh;
        let results = self.scoped(|this| {
            this.context.is_function = true;
            this.context.is_tail = false;
            work(this)
        })?;
        let Some(constants) = self.folded(start, &results) else { return Ok(results) };
        self.program.nodes.truncate(count);
        self.program.nodes[start.index()].action = Action::End;
        self.here = start;
        self.is_fresh = is_fresh;
        Ok(constants)
    }

    /// A VALOF inside an expression.
    pub(super) fn value_process(
        &mut self,
        lines: &'t [Line],
        hints: &[Option<&Type>],
        span: Span,
    ) -> Done<Vec<Data>> {
        self.computed(|this| {
            let values = this.valof(lines, span)?;
            let result = |(at, term): (usize, _)| {
                let data = this.data(term, hints.get(at).copied().flatten())?;
                Ok(Data { is_writable: false, mobile: None, ..data })
            };
            values.iter().enumerate().map(result).collect()
        })
    }

    /// Emits a function's body, and gives what follows RESULT.
    fn valof(&mut self, body: &'t [Line], span: Span) -> Done<&'t [Term]> {
        let Some((valof @ Line { form: Form::Valof, .. }, specifications)) = body.split_last() else {
            return refuse(span, "a FUNCTION needs a VALOF");
        };
        let [inner @ .., process, Line { form: Form::Result(values), .. }] = &valof.children[..] else {
            valof
                .children
                .iter()
                .filter(|line| is_invalid(line))
                .try_for_each(|line| self.specification(line))?;
            return refuse(valof.span, "a VALOF needs a process and a RESULT");
        };
        specifications.iter().chain(inner).try_for_each(|line| self.specification(line))?;
        self.process(process)?;
        Ok(values)
    }

    /// Runs the code from `start` to `here`, in case the results do not depend on any variable.
    fn folded(&mut self, start: NodeId, results: &[Data]) -> Option<Vec<Data>> {
        let mut store = Sparse::default();
        let mut node = start;
        let mut steps = 0;
        while node != self.here {
            steps += 1;
            self.room = self.room.saturating_sub(1);
            node = match &self.program[node].action {
                _ if steps > FOLDING_LIMIT => return None,
                Action::Assign { pairs, next } => assign(&self.program, &mut store, pairs).map(|()| *next)?,
                Action::Branch { arms, otherwise, .. } => {
                    Evaluator::new(&self.program, &store).arm_taken(arms, *otherwise)?
                }
                _ => return None,
            };
        }
        let evaluator = Evaluator::new(&self.program, &store);
        let constant = |data: &Data| {
            let value = |expr: Expr| expr.fits(&mut { FOLDING_LIMIT }).then(|| evaluator.exactly(&expr))?;
            let row = data.all().map(|expr| value(expr).map(Expr::Constant)).collect::<Option<Vec<_>>>()?;
            data.count
                .is_none()
                .then(|| Data { alias: data.alias.clone(), ..Data::new(data.of.clone(), row) })
        };
        results.iter().map(constant).collect()
    }
}
