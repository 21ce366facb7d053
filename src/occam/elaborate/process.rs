//! Sequential processes.

use super::data::{Data, Type};
use super::expression::conform;
use super::{Binding, Done, Elaborator, Repetition, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::{Action, NodeId, Role};
use crate::occam::syntax::tree::*;

/// A replicated IF with a constant count up to this is unrolled, so that its guards are decided together.
const SHORT_IF: i64 = 16;
/// A replicated SEQ up to this long is unrolled if its body cannot be modelled otherwise.
const UNROLLING_LIMIT: i64 = 1024;

/// An IF so far.
#[derive(Default)]
struct Choices {
    /// The ends of its processes.
    ends: Vec<NodeId>,
    branches: Vec<NodeId>,
    /// A guard is certainly true, so the rest are never reached.
    is_settled: bool,
}

/// Splits lines into runs of specifications, each with the line that they apply to.
pub fn groups(lines: &[Line]) -> impl DoubleEndedIterator<Item = &[Line]> {
    lines.split_inclusive(|line| {
        !matches!(&line.form, Form::Specification(it) if !matches!(it, Specification::Unsupported { .. } | Specification::Invalid { .. }))
    })
}

impl<'t> Elaborator<'t, '_, '_> {
    /// Runs `work` on the last line of a group, in the scope of the others.
    pub(super) fn within<T>(
        &mut self,
        group: &'t [Line],
        work: impl FnOnce(&mut Self, &'t Line) -> Done<T>,
    ) -> Done<T> {
        self.scoped(|this| {
            for line in group.iter().filter(|line| matches!(line.form, Form::Specification(_))) {
                this.specification(line)?;
            }
            match &group[group.len() - 1] {
                Line { form: Form::Specification(_), span, .. } => refuse(*span, "no process follows this"),
                last => work(this, last),
            }
        })
    }

    /// Lines that hold exactly one process.
    pub(super) fn body(&mut self, lines: &'t [Line], parent: Span) -> Done {
        let mut all = groups(lines);
        let Some(first) = all.next() else {
            return refuse(parent, "expected an indented process below this");
        };
        self.statement(first)?;
        all.next().map_or(Ok(()), |extra| refuse(extra[0].span, "a second process needs a SEQ or a PAR"))
    }

    pub(super) fn childless(&self, line: &Line) -> Done {
        line.children.first().map_or(Ok(()), |child| refuse(child.span, "this line is indented too far"))
    }

    pub(super) fn process(&mut self, line: &'t Line) -> Done {
        let span = line.span;
        self.spend(1, span)?;
        let is_plain =
            matches!(line.form, Form::Skip { .. } | Form::Stop | Form::Assign { .. } | Form::Terms(_));
        if is_plain {
            self.childless(line)?;
        }
        self.is_nameless &= matches!(line.form, Form::Terms(_) | Form::Construct { kind: Construct::If, .. });
        match &line.form {
            Form::Skip { condition: None } => Ok(()),
            Form::Stop => self.stop(span),
            Form::Specification(Specification::Invalid { .. }) => self.specification(line),
            Form::Assembly => self.assembly(line),
            Form::Assign { targets, values } => self.assignment(targets, values, span),
            Form::Terms(terms) => match (&*terms[0].shape, terms.len()) {
                (Shape::Call { name, arguments }, 1) => self.call(name, arguments, span),
                _ => refuse(span, "expected a process"),
            },
            Form::Construct { kind: Construct::Seq, replicator: Some(replicator), .. } => {
                self.replicated_sequence(replicator, line)
            }
            Form::Construct { kind: Construct::Seq, .. } => self.sequence(&line.children),
            Form::Construct { kind: Construct::Processor, .. } => self.scoped(|this| {
                this.context.channels_outside_processor = this.program.channels.len();
                this.sequence(&line.children)
            }),
            Form::Construct { kind: Construct::If, .. } => {
                self.choose(span, |this, all| this.choice(line, all))
            }
            Form::Case(selector) => self.selection(selector, line),
            Form::While(condition) => self.repeat(
                Repetition::Long,
                span,
                |this| this.condition(condition),
                |this| this.body(&line.children, span),
            ),
            _ if self.context.is_function => unsupported(span, "this process inside a FUNCTION"),
            Form::Forking => self.forking(line),
            Form::Fork(call) => self.childless(line).and_then(|()| self.fork(call, span)),
            Form::Input { channel, input: Input::Items(items), condition: None, .. }
            | Form::Output { channel, items }
                if self.is_port(channel) =>
            {
                self.port(channel, items, line)
            }
            Form::Construct { kind: Construct::Par, is_prioritised, replicator, barriers, declared } => {
                for name in declared {
                    let barrier = self.barrier(name.text.clone(), name.span).expr();
                    self.bind(&name.text, Binding::Data(Data::new(Type::Barrier, [barrier])));
                }
                self.parallel(line, *is_prioritised, replicator.as_ref(), barriers)
            }
            Form::Construct { kind: Construct::Alt, .. } => self.alternation(line),
            Form::Input { condition: None, .. } => self.input(line),
            Form::Output { channel, items } => {
                self.childless(line).and_then(|()| self.output(channel, items, span))
            }
            Form::Claim(channel) => self.claim(channel, line),
            Form::Sync(barrier) => self.childless(line).and_then(|()| self.synchronise(barrier, span)),
            _ => refuse(span, "expected a process"),
        }
    }

    fn sequence(&mut self, lines: &'t [Line]) -> Done {
        let count = groups(lines).count();
        groups(lines).zip(1..).try_for_each(|(group, position)| {
            self.scoped(|this| {
                this.context.is_tail &= position == count;
                this.statement(group)
            })
        })
    }

    /// Whether unrolling a replicated SEQ might make this constant.
    pub(super) fn reads_short_counter(&self, expr: &Expr) -> bool {
        let mut reads = false;
        expr.cells(&mut |cell| {
            reads |= matches!(self.program.variable_of(cell).role, Role::Counter(Some(..=UNROLLING_LIMIT)));
        });
        reads
    }

    pub(super) fn stop(&mut self, span: Span) -> Done {
        self.emit(span, |_| Action::Alt(Vec::new()))
    }

    pub(super) fn target(&mut self, term: &'t Term) -> Done<Data> {
        let data = self.data(term, None)?;
        if let Some(declaration) = data.mobile.filter(|_| data.of.is_data()) {
            self.hints.resized.insert(declaration);
            return unsupported(term.span, "a MOBILE array that changes its size");
        }
        if data.is_writable && data.of.is_data() {
            Ok(data)
        } else {
            match data.of.dimensions().1 {
                Type::End { bundle, .. } => self.set_moving(&bundle.key, term.span),
                Type::Barrier => unsupported(term.span, "a barrier that moves"),
                _ => refuse(term.span, "expected a variable"),
            }
        }
    }

    fn assignment(&mut self, targets: &'t [Term], values: &'t [Term], span: Span) -> Done {
        if let [value] = values
            && let Shape::Allocation(kind) = &*value.shape
            && self.connect(targets, kind, span)?
        {
            return Ok(());
        }
        let targets: Vec<Data> = targets.iter().map(|term| self.target(term)).collect::<Done<_>>()?;
        let mentions = self.registers.count();
        let values = match (&*values[0].shape, values.len()) {
            (Shape::Call { name, arguments }, 1) => self.results(name, arguments, span)?,
            (Shape::Valof(lines), 1) => {
                let hints: Vec<_> = targets.iter().map(|target| Some(&target.of)).collect();
                self.value_process(lines, &hints, span)?
            }
            _ => (values.iter().enumerate())
                .map(|(at, term)| self.data(term, targets.get(at).map(|target| &target.of)))
                .collect::<Done<_>>()?,
        };
        if targets.len() != values.len() {
            return refuse(span, format!("{} variables are given {} values", targets.len(), values.len()));
        }
        let mut pairs = Vec::new();
        let mut emptied = Vec::new();
        for (target, value) in targets.into_iter().zip(values) {
            emptied.extend(self.moved(&value, &target.of, span)?);
            self.spend(target.of.width(), span)?;
            if let (Some(count), Type::Array(_, element)) = (&target.count, &target.of) {
                let value = conform(value, &Type::Array(None, element.clone()), span)?;
                let differs =
                    value.size().unwrap_or(Expr::FALSE).with(Operator::Equal, count.clone()).negated();
                pairs.push((Expr::FALSE, Expr::FALSE.unless(differs)));
                let values = value.first(count).into_iter().chain(std::iter::repeat(Expr::Unknown));
                pairs.extend(target.first(count).into_iter().zip(values));
            } else {
                pairs.extend(target.all().zip(conform(value, &target.of, span)?.all()));
            }
        }
        emptied.retain(|size| pairs.iter().all(|pair| pair.0 != *size));
        pairs.extend(emptied.into_iter().map(|size| (size, Expr::Unknown)));
        self.take_readings(mentions, &mut pairs, span)?;
        self.assign(pairs, span)
    }

    fn repeat(
        &mut self,
        repetition: Repetition,
        span: Span,
        condition: impl FnOnce(&mut Self) -> Done<Expr>,
        body: impl FnOnce(&mut Self) -> Done,
    ) -> Done {
        self.scoped(|this| {
            if this.context.forking.repetition == Repetition::None {
                this.context.forking.channels_before_loop = this.program.channels.len();
            }
            this.context.repetition = this.context.repetition.max(repetition);
            this.context.forking.repetition = this.context.forking.repetition.max(repetition);
            this.context.is_tail = false;
            let head = this.here;
            let first = this.program.nodes.len();
            let condition = condition(this)?;
            if condition == Expr::FALSE {
                return Ok(());
            }
            let (entry, end) = this.aside(body)?;
            this.jump(end, head);
            let region = first..this.program.nodes.len();
            this.emit(span, |otherwise| Action::Branch { arms: vec![(condition, entry)], otherwise, region })
        })
    }

    /// Gives the index for each number of turns gone by.
    fn indexing(&mut self, replicator: &'t Replicator) -> Done<impl Fn(Expr) -> Binding<'t> + use<'t>> {
        let start = self.integer(&replicator.start)?;
        let step = replicator.step.as_ref();
        let start = self.settled(
            start,
            Scalar::Int,
            &Name { span: replicator.start.span, ..replicator.name.clone() },
        )?;
        let step = step.map_or(Ok(Expr::number(1)), |term| {
            let step = self.integer(term)?;
            self.settled(step, Scalar::Int, &Name { span: term.span, ..replicator.name.clone() })
        })?;
        Ok(move |turns: Expr| {
            let moved = Expr::dyadic(Operator::Multiply, Scalar::Int, turns, step.clone());
            Binding::Data(Data::scalar(
                Scalar::Int,
                Expr::dyadic(Operator::Add, Scalar::Int, start.clone(), moved),
            ))
        })
    }

    /// Runs `work` for each index, with the number of turns left after it.
    pub(super) fn unroll(
        &mut self,
        replicator: &'t Replicator,
        what: &str,
        work: &mut dyn FnMut(&mut Self, usize) -> Done,
    ) -> Done {
        let count = self.size(&replicator.count, what)?;
        self.unroll_for(replicator, count, work)
    }

    pub(super) fn unroll_for(
        &mut self,
        replicator: &'t Replicator,
        count: usize,
        work: &mut dyn FnMut(&mut Self, usize) -> Done,
    ) -> Done {
        let index = self.indexing(replicator)?;
        self.spend(count, replicator.count.span)?;
        (0..count).try_for_each(|turns| {
            self.scoped(|this| {
                this.bind(&replicator.name.text, index(Expr::number(turns)));
                work(this, count - turns - 1)
            })
        })
    }

    fn count_up(
        &mut self,
        replicator: &'t Replicator,
        count: Expr,
        repetition: Repetition,
        span: Span,
        body: impl FnOnce(&mut Self) -> Done,
    ) -> Done {
        let index = self.indexing(replicator)?;
        let name = &replicator.name;
        let count =
            self.settled(count, Scalar::Int, &Name { span: replicator.count.span, ..name.clone() })?;
        let variable = self.variable(name, Role::Counter(count.constant()));
        let is_index =
            matches!(*replicator.start.shape, Shape::Integer { value: 0, .. }) && replicator.step.is_none();
        let turns = self.cell(variable, Scalar::Int, is_index);
        let start = Expr::number(0).unless(count.clone().less(Expr::number(0)));
        self.assign(vec![(turns.clone(), start)], span)?;
        self.repeat(
            repetition,
            span,
            |_| Ok(turns.clone().less(count)),
            |this| {
                this.bind(&name.text, index(turns.clone()));
                body(this)?;
                this.assign(vec![(turns.clone(), turns.clone().with(Operator::Add, Expr::number(1)))], span)
            },
        )
    }

    fn replicated_sequence(&mut self, replicator: &'t Replicator, line: &'t Line) -> Done {
        let count = self.integer(&replicator.count)?;
        let short = count.constant().filter(|count| *count <= UNROLLING_LIMIT);
        if short.is_some_and(|count| count <= 0 || self.hints.unrolled.contains(&line.span)) {
            return self.unroll(replicator, "a replicated SEQ", &mut |this, left| {
                this.context.is_tail &= left == 0;
                this.body(&line.children, line.span)
            });
        }
        let shapes = self.hints.shapes();
        let repetition = if short.is_some() { Repetition::Short } else { Repetition::Long };
        let result = self
            .count_up(replicator, count, repetition, line.span, |this| this.body(&line.children, line.span));
        let is_wanted = result.is_err() && self.hints.shapes() == shapes;
        self.hints.unrolled.extend(short.filter(|_| is_wanted).map(|_| line.span));
        result
    }

    /// `here` is always where no guard so far has held.
    fn choose(&mut self, span: Span, arms: impl FnOnce(&mut Self, &mut Choices) -> Done) -> Done {
        let mut all = Choices::default();
        let first = self.program.nodes.len();
        arms(self, &mut all)?;
        if !all.is_settled {
            self.stop(span)?;
        }
        let end = self.program.nodes.len();
        for branch in all.branches {
            if let Action::Branch { region, .. } = &mut self.program.nodes[branch.index()].action {
                *region = first..end;
            }
        }
        if !all.ends.is_empty() {
            all.ends.push(self.here);
            self.join(all.ends);
        }
        Ok(())
    }

    fn arm(&mut self, condition: Expr, line: &'t Line, all: &mut Choices) -> Done {
        if let Some(truth) = condition.constant() {
            all.is_settled = truth != 0;
            return if all.is_settled { self.body(&line.children, line.span) } else { Ok(()) };
        }
        self.spend(1, line.span)?;
        let (entry, end) = self.aside(|this| this.body(&line.children, line.span))?;
        all.ends.push(end);
        let here = self.here;
        let mut room = self.room;
        // With no code between them, guards share a node, and so the facts that decide them.
        match all.branches.last().map(|last| &mut self.program.nodes[last.index()].action) {
            Some(Action::Branch { arms, otherwise, .. })
                if *otherwise == here && condition.fits(&mut room) =>
            {
                arms.push((condition, entry));
                self.room = room;
                Ok(())
            }
            _ => {
                all.branches.push(here);
                self.emit(line.span, |otherwise| Action::Branch {
                    arms: vec![(condition, entry)],
                    otherwise,
                    region: 0..0,
                })
            }
        }
    }

    fn choices(&mut self, lines: &'t [Line], all: &mut Choices) -> Done {
        for group in groups(lines) {
            if !all.is_settled {
                self.within(group, |this, line| this.choice(line, all))?;
            }
        }
        Ok(())
    }

    fn choice(&mut self, line: &'t Line, all: &mut Choices) -> Done {
        match &line.form {
            Form::Construct { kind: Construct::If, replicator: None, .. } => {
                self.choices(&line.children, all)
            }
            Form::Construct { kind: Construct::If, replicator: Some(replicator), .. } => {
                let count = self.integer(&replicator.count)?;
                if count.constant().is_some_and(|count| count <= SHORT_IF) {
                    return self.unroll(replicator, "a replicated IF", &mut |this, _| {
                        this.choices(&line.children, all)
                    });
                }
                let outer = self.context.repetition;
                self.count_up(replicator, count, Repetition::Long, line.span, |this| {
                    // A guard's process leaves the loop.
                    this.context.repetition = outer;
                    this.choices(&line.children, all)?;
                    if std::mem::take(&mut all.is_settled) {
                        all.ends.push(this.here);
                        this.here = this.blank();
                    }
                    Ok(())
                })
            }
            Form::Terms(terms) if terms.len() == 1 => {
                let condition = self.condition(&terms[0])?;
                self.arm(condition, line, all)
            }
            _ => refuse(line.span, "expected a condition"),
        }
    }

    fn selection(&mut self, selector: &'t Term, line: &'t Line) -> Done {
        let (scalar, value) = self.scalar(selector, None)?;
        let is_else = |group: &&[Line]| matches!(group[group.len() - 1].form, Form::Else);
        let (last, options): (Vec<_>, Vec<_>) = groups(&line.children).partition(is_else);
        self.choose(line.span, |this, all| {
            for group in options.into_iter().chain(last) {
                if all.is_settled {
                    break;
                }
                this.within(group, |this, option| {
                    let condition = match &option.form {
                        Form::Else => Expr::TRUE,
                        Form::Terms(terms) => terms.iter().try_fold(Expr::FALSE, |others, term| {
                            let label = this.typed(term, &Type::Scalar(scalar))?.at(0);
                            Done::Ok(others.choose(Expr::TRUE, value.clone().with(Operator::Equal, label)))
                        })?,
                        _ => return refuse(option.span, "expected values or ELSE"),
                    };
                    this.arm(condition, option, all)
                })?;
            }
            Ok(())
        })
    }
}
