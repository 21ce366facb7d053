//! ALT, and input as its simplest case.

use super::communication::{End, Hold};
use super::data::{Data, Protocol, Type};
use super::expression::conform;
use super::process::groups;
use super::{Binding, Done, Elaborator, refuse};
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::{Action, Guard, Message, NodeId, Offer};
use crate::occam::syntax::tree::*;

/// A fair ALT up to this wide keeps its order.
const SHORT_ROTATION: i64 = 8;

/// An ALT so far. `here` is before it, where the guards' specifications go.
#[derive(Default)]
struct Alternatives {
    guards: Vec<Guard>,
    /// The ends of the guarded processes.
    ends: Vec<NodeId>,
    rank: Vec<(usize, bool)>,
    /// That the indices are within the replicators around, where those vary.
    is_within: Option<Expr>,
    /// The value of the next guard's subscript.
    subscript: Option<usize>,
}

/// What follows an input: the process of an extended rendezvous, and the one after it.
#[derive(Clone, Copy)]
struct Sequel<'t> {
    line: &'t Line,
    is_extended: bool,
    has_process: bool,
}

fn tag_of(line: &Line) -> Option<(&Term, &[Item])> {
    match &line.form {
        Form::Variant(items) => Some((&items[0].value, &items[1..])),
        Form::Terms(terms) if terms.len() == 1 => Some((&terms[0], &[])),
        _ => None,
    }
}

/// The `c` of a replicated ALT whose one guard is an input from `c[i]`, with only declarations before it.
fn indexed_array<'t>(replicator: &Replicator, lines: &'t [Line]) -> Option<&'t Term> {
    let (Line { form: Form::Input { channel, .. }, .. }, before) = lines.split_last()? else { return None };
    let Shape::Subscript { array, index } = &*channel.shape else { return None };
    let is_harmless = |line: &Line| match &line.form {
        Form::Specification(Specification::Declaration { names, .. }) => {
            names.iter().all(|name| ![array.name(), index.name()].contains(&Some(&name.text)))
        }
        _ => false,
    };
    let is_indexed = array.name().is_some() && index.name() == Some(&replicator.name.text);
    (is_indexed && replicator.step.is_none() && before.iter().all(is_harmless)).then_some(array)
}

/// A fair ALT: its one guard is an input, and its index is used as `(i + e) \ n` or `i \ n`.
struct Rotation<'t> {
    offset: Option<&'t Term>,
    modulus: &'t Term,
    /// The first line abbreviates that. Otherwise it is the guard's subscript.
    name: Option<&'t str>,
}

fn rotation<'t>(replicator: &Replicator, lines: &'t [Line]) -> Option<Rotation<'t>> {
    let (Line { form: Form::Input { channel, input, .. }, .. }, before) = lines.split_last()? else {
        return None;
    };
    let Shape::Subscript { array, index } = &*channel.shape else { return None };
    let (name, term, others) = match before.split_first() {
        Some((
            Line {
                form: Form::Specification(Specification::Abbreviation { formal, value, is_retyped: false }),
                ..
            },
            rest,
        )) if formal.mode == Mode::Value && index.name() == Some(&formal.name.text) => {
            (index.name(), value, rest)
        }
        _ => (None, index, before),
    };
    let Shape::Dyadic { operator, left, right: modulus } = &*term.shape else { return None };
    let is_index = |term: &Term| term.name() == Some(&replicator.name.text);
    let offset = match &*left.shape {
        _ if is_index(left) => None,
        Shape::Dyadic { operator, left, right } if operator == "+" && is_index(left) != is_index(right) => {
            Some(if is_index(left) { right } else { left })
                .filter(|offset| offset.name().is_some())
                .map(Some)?
        }
        _ => return None,
    };
    let used = [array.name(), name, Some(&replicator.name.text), offset.and_then(Term::name), modulus.name()];
    let is_harmless = |line: &Line| match &line.form {
        Form::Specification(Specification::Declaration { names, .. }) => {
            names.iter().all(|it| !used.contains(&Some(&it.text)))
        }
        _ => false,
    };
    let is_plain = array.name().is_some() && replicator.step.is_none() && !matches!(input, Input::After(_));
    (is_plain
        && !is_index(modulus)
        && ["\\", "REM"].contains(&operator.as_str())
        && others.iter().all(is_harmless))
    .then_some(Rotation { offset, modulus, name })
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn alternation(&mut self, line: &'t Line) -> Done {
        let mut all = Alternatives::default();
        self.alternative(line, true, &mut all)?;
        self.conclude(all, line)
    }

    pub(super) fn input(&mut self, line: &'t Line) -> Done {
        let mut all = Alternatives::default();
        self.alternative(line, false, &mut all)?;
        self.conclude(all, line)
    }

    fn conclude(&mut self, all: Alternatives, line: &Line) -> Done {
        self.is_fresh = false;
        self.fill(self.here, Action::Alt(all.guards), line.span)?;
        self.join(all.ends);
        Ok(())
    }

    fn alternative(&mut self, line: &'t Line, is_guard: bool, all: &mut Alternatives) -> Done {
        let is_within = all.is_within.take().unwrap_or(Expr::TRUE);
        let condition = match &line.form {
            Form::Construct { kind: Construct::Alt, is_prioritised, replicator, .. } => {
                if let Some(replicator) = replicator
                    && is_within == Expr::TRUE
                    && let Some(array) = indexed_array(replicator, &line.children)
                    && let count = self.integer(&replicator.count)?
                    && count.constant().is_none()
                {
                    return self.over_part_of(array, replicator, count, *is_prioritised, &line.children, all);
                }
                if let Some(replicator) = replicator
                    && is_within == Expr::TRUE
                    && let Some(rotation) = rotation(replicator, &line.children)
                    && let Some(count) =
                        self.integer(&replicator.count)?.constant().filter(|&count| count > SHORT_ROTATION)
                    && self.integer(rotation.modulus).ok().and_then(|it| it.constant()) == Some(count)
                    && !(*is_prioritised && self.program.has_priorities)
                {
                    return self.over_all_of(&rotation, replicator, count, &line.children, all);
                }
                let mut position = 0;
                let mut each = |this: &mut Self, exists: Expr| {
                    groups(&line.children).try_for_each(|group| {
                        all.is_within = Some(is_within.clone().choose(exists.clone(), Expr::FALSE));
                        all.rank.push((position, *is_prioritised));
                        position += 1;
                        this.when(exists.clone(), line.span, |this| {
                            this.within(group, |this, child| this.alternative(child, true, all))
                        })?;
                        all.rank.pop();
                        Ok(())
                    })
                };
                return match replicator {
                    Some(replicator) => {
                        let extent = self.extent(replicator, "a replicated ALT")?;
                        self.replicate(replicator, &extent, &mut each)
                    }
                    None => each(self, Expr::TRUE),
                };
            }
            Form::Skip { condition } | Form::Input { condition, .. } => condition,
            _ => return refuse(line.span, "expected a guard: an input, SKIP or another ALT"),
        };
        let own = |this: &mut Self| condition.as_ref().map_or(Ok(Expr::TRUE), |term| this.condition(term));
        let own = self.lazily(&is_within, line.span, own)?;
        let condition = is_within.choose(own, Expr::FALSE);
        if condition != Expr::FALSE {
            let offer = self.guarded(line, &condition, is_guard, all)?;
            all.guards.push(Guard { condition, rank: all.rank.clone(), ..self.guard(offer, line.span) });
        }
        Ok(())
    }

    /// A replicated ALT of variable size has a guard for each of its array's channels, in case it is within.
    fn over_part_of(
        &mut self,
        array: &'t Term,
        replicator: &'t Replicator,
        count: Expr,
        is_prioritised: bool,
        lines: &'t [Line],
        all: &mut Alternatives,
    ) -> Done {
        let Type::Array(Some(size), _) = self.data(array, None)?.of else {
            return refuse(array.span, "expected an array");
        };
        let start = self.integer(&replicator.start)?;
        let end = start.clone().with(Operator::Add, count);
        for position in 0..size {
            let index = Expr::number(position);
            all.is_within =
                Some(index.clone().less(start.clone()).choose(Expr::FALSE, index.clone().less(end.clone())));
            all.rank.push((position, is_prioritised));
            self.scoped(|this| {
                this.bind(&replicator.name.text, Binding::Data(Data::scalar(Scalar::Int, index)));
                this.within(lines, |this, guard| this.alternative(guard, true, all))
            })?;
            all.rank.pop();
        }
        Ok(())
    }

    /// Wherever a fair ALT starts, it offers each channel once. So its guards are those of the channels, in no order.
    fn over_all_of(
        &mut self,
        rotation: &Rotation<'t>,
        replicator: &'t Replicator,
        count: i64,
        lines: &'t [Line],
        all: &mut Alternatives,
    ) -> Done {
        self.spend(count as usize, replicator.count.span)?;
        let start = self.integer(&replicator.start)?;
        let offset = rotation.offset.map_or(Ok(Expr::number(0)), |offset| self.integer(offset))?;
        let [start, offset] = [(start, replicator.start.span), (offset, rotation.modulus.span)]
            .map(|(value, span)| self.settled(value, Scalar::Int, &Name { span, ..replicator.name.clone() }));
        let start = start?;
        let first =
            start.clone().with(Operator::Add, offset?).with(Operator::Remainder, Expr::Constant(count));
        for position in 0..count as usize {
            let ahead = Expr::Constant(position as i64 + count).with(Operator::Subtract, first.clone());
            let index =
                start.clone().with(Operator::Add, ahead.with(Operator::Remainder, Expr::Constant(count)));
            all.subscript = Some(position);
            all.rank.push((position, false));
            self.scoped(|this| {
                this.bind(&replicator.name.text, Binding::Data(Data::scalar(Scalar::Int, index)));
                if let Some(name) = rotation.name {
                    this.bind(name, Binding::Data(Data::scalar(Scalar::Int, Expr::number(position))));
                }
                let lines = &lines[usize::from(rotation.name.is_some())..];
                this.within(lines, |this, guard| this.alternative(guard, true, all))
            })?;
            all.subscript = None;
            all.rank.pop();
        }
        Ok(())
    }

    /// What a guard inputs from.
    fn source(&mut self, term: &'t Term, subscript: Option<usize>) -> Done<Data> {
        let (Shape::Subscript { array, .. }, Some(position)) = (&*term.shape, subscript) else {
            return self.data(term, None);
        };
        let whole = self.data(array, None)?;
        match &whole.of {
            Type::Array(Some(size), element) if position < *size && whole.count.is_none() => {
                Ok(whole.part((**element).clone(), Expr::number(position * element.width())))
            }
            _ => self.data(term, None),
        }
    }

    fn guarded(
        &mut self,
        line: &'t Line,
        condition: &Expr,
        has_process: bool,
        all: &mut Alternatives,
    ) -> Done<Offer> {
        let span = line.span;
        let plain = Sequel { line, is_extended: false, has_process };
        let Form::Input { channel: term, input, is_extended, .. } = &line.form else {
            return Ok(Offer::Skip(self.sequel(plain, all, |_| Ok(None))?));
        };
        let data = self.lazily(condition, span, |this| this.source(term, all.subscript.take()))?;
        match (&data.of, input) {
            (Type::Timer, Input::After(time)) => {
                let time = self.lazily(condition, span, |this| this.integer(time))?;
                return Ok(Offer::Timeout { time, next: self.sequel(plain, all, |_| Ok(None))? });
            }
            (Type::Timer, Input::Items(items)) if items.len() == 1 => {
                return Ok(Offer::Skip(self.sequel(plain, all, |this| {
                    let target = conform(this.target(&items[0].value)?, &Type::INT, span)?.at(0);
                    this.emit(span, |next| Action::Clock { target, next }).map(|()| None)
                })?));
            }
            (_, Input::After(_)) => return refuse(term.span, "only a TIMER can wait for a time"),
            _ => {}
        }
        let handled: Vec<&Term> = match input {
            Input::Tagged(items) => vec![&items[0].value],
            _ => line.children.iter().filter_map(|child| Some(tag_of(child)?.0)).collect(),
        };
        let needed = |protocol: &Protocol| {
            let mut variants = protocol.tags.iter().zip(&protocol.variants);
            let is_handled = |tag: &str| handled.iter().any(|term| term.name() == Some(tag));
            match variants.any(|(tag, parts)| !parts.is_empty() && !is_handled(tag)) {
                _ if *is_extended => Hold::Always,
                true => Hold::WithItems,
                false => Hold::Never,
            }
        };
        let end = self.lazily(condition, span, |this| this.end(data, Direction::In, term.span, needed))?;
        let sequel = Sequel { is_extended: *is_extended, ..plain };
        let mut cases: Vec<Option<Message>> = end.protocol.variants.iter().map(|_| None).collect();
        match (input, end.protocol.tags.is_empty()) {
            (Input::Items(items), true) | (Input::Tagged(items), false) => {
                let (tag, items) = end.tag(items, span)?;
                cases[tag] = Some(self.case(&end, tag, items, sequel, all)?);
            }
            (Input::Variants, false) => {
                for group in groups(&line.children) {
                    self.within(group, |this, line| {
                        let Some((tag, items)) = tag_of(line) else {
                            return refuse(line.span, "expected a tag");
                        };
                        let tag = end.tag_named(tag, tag.span)?;
                        let case =
                            this.case(&end, tag, items, Sequel { line, has_process: true, ..sequel }, all)?;
                        cases[tag].replace(case).map_or(Ok(()), |_| refuse(line.span, "this tag is repeated"))
                    })?;
                }
            }
            (_, true) => return refuse(span, "this channel's protocol has no tags"),
            (_, false) => return refuse(span, "this channel's protocol has tags, so its input needs CASE"),
        }
        let complete = |(tag, case): (usize, Option<Message>)| match case {
            Some(case) => Ok(case),
            None => Ok(Message { tag, ..Message::signal(self.aside(|this| this.stop(span))?.0) }),
        };
        let cases = cases.into_iter().enumerate().map(complete).collect::<Done<_>>()?;
        Ok(Offer::Receive { channel: end.channel, cases })
    }

    fn case(
        &mut self,
        end: &End,
        tag: usize,
        items: &'t [Item],
        sequel: Sequel<'t>,
        all: &mut Alternatives,
    ) -> Done<Message> {
        let before = self.here;
        let span = sequel.line.span;
        let (fields, later) = match items {
            [first, later @ ..] if end.protocol.is_any => (self.untyped_fields(first, Direction::In)?, later),
            _ => (self.fields(items, &end.protocol.variants[tag], Direction::In, span)?, &[][..]),
        };
        if sequel.has_process && self.here != before {
            return super::unsupported(span, "a long FUNCTION in the variable of a guard or a variant");
        }
        let next = self.sequel(sequel, all, |this| {
            this.untyped_items(end, later, Direction::In, span).map(|()| end.release(tag))
        })?;
        Ok(Message { tag, fields, next })
    }

    /// `first` may emit code, and gives the channel on which to release the writer.
    fn sequel(
        &mut self,
        Sequel { line, is_extended, has_process }: Sequel<'t>,
        all: &mut Alternatives,
        first: impl FnOnce(&mut Self) -> Done<Option<Expr>>,
    ) -> Done<NodeId> {
        let (entry, end) = self.aside(|this| {
            let release = first(this)?;
            let mut rest = &line.children[..];
            if is_extended {
                let during = groups(rest).next().unwrap_or_default();
                rest = &rest[during.len()..];
                this.scoped(|this| {
                    this.context.is_tail = false;
                    this.body(during, line.span)
                })?;
            }
            release.map_or(Ok(()), |release| this.handshake(release, Direction::Out, line.span))?;
            match (is_extended, has_process) {
                (true, _) if rest.is_empty() => Ok(()),
                (false, false) => this.childless(line),
                _ => this.body(rest, line.span),
            }
        })?;
        all.ends.push(end);
        Ok(entry)
    }
}
