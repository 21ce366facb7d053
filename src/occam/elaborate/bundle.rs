//! Channel bundles (`CHAN TYPE`) whose ends stay where they are declared.
//!
//! Each end is declared with channels of its own. An allocation pairs two ends, and in the next attempt the later
//! one is declared with the channels of the earlier.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::data::{Bundle, Data, Key, Protocol, Type};
use super::{Binding, Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator};
use crate::occam::ir::{ChannelId, Purpose};
use crate::occam::syntax::tree::{Direction, Form, Line, Name, Specification, Term};

/// By the identities of ends.
#[derive(Default)]
pub struct Ends {
    /// The lock and the channels.
    rows: BTreeMap<ChannelId, Vec<ChannelId>>,
    /// For each of those, its CHAN TYPE.
    pub types: BTreeMap<ChannelId, Key>,
    allocated: BTreeSet<ChannelId>,
    used: BTreeMap<ChannelId, Span>,
    /// The first channel of each MOBILE array of channels or ends that an assignment has allocated.
    pub arrays: BTreeSet<ChannelId>,
}

impl Ends {
    pub fn check(&self) -> Done {
        let stray = self.used.iter().find(|(end, _)| !self.allocated.contains(end));
        stray.map_or(Ok(()), |(_, span)| refuse(*span, "this end of a channel bundle is never allocated"))
    }
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn bundle_type(&mut self, name: &'t Name, line: &'t Line) -> Done {
        let children = match &line.children[..] {
            [Line { form: Form::Record, children, .. }] => &children[..],
            // It is declared ahead of its definition.
            [] => &[],
            _ => return refuse(line.span, "a CHAN TYPE needs a MOBILE RECORD"),
        };
        let key = match self.context.scope.find(&name.text) {
            Some(Binding::Bundle(ahead)) if ahead.fields.is_empty() => ahead.key.clone(),
            _ => Key { name: name.text.as_str().into(), offset: name.span.start },
        };
        let bundle = |fields| Rc::new(Bundle { key: key.clone(), fields });
        // Its channels may carry its own ends.
        self.bind(&name.text, Binding::Bundle(bundle(Vec::new())));
        let mut fields = Vec::new();
        for child in children {
            let Form::Specification(Specification::Declaration { kind, names, directions }) = &child.form
            else {
                return refuse(child.span, "expected a field");
            };
            let of = self.resolve(kind)?;
            let (sizes, inner) = of.dimensions();
            for (name, direction) in names.iter().zip(directions) {
                let (Type::Channel(_), Some(direction), false) = (inner, direction, sizes.contains(&None))
                else {
                    return refuse(name.span, "a field of a CHAN TYPE is a channel with `?` or `!`");
                };
                fields.push((name.text.clone(), of.clone(), *direction));
            }
        }
        let bundle = bundle(fields);
        if !children.is_empty() {
            self.declare_pool(&bundle, line.span)?;
        }
        self.bind(&name.text, Binding::Bundle(bundle));
        Ok(())
    }

    /// The row of a new end.
    pub(super) fn declare_end(&mut self, name: &str, bundle: &Bundle, is_shared: bool) -> Vec<Expr> {
        let identity = self.channel(name.to_owned(), Purpose::Declared, Rc::default(), true);
        let mut row = vec![identity];
        for (field, of, _) in &bundle.fields {
            let Type::Channel(protocol) = of.dimensions().1 else { continue };
            for index in 0..of.width() {
                let subscript = if of.element().is_some() { format!("[{index}]") } else { String::new() };
                let name = format!("{name}[{field}]{subscript}");
                row.push(self.channel(name, Purpose::Declared, protocol.tags.clone(), false));
            }
        }
        let partner = self.hints.partners.get(&identity).and_then(|partner| self.ends.rows.get(partner));
        let row = partner.cloned().unwrap_or(row);
        for channel in &row {
            self.program.channels[channel.index()].is_shared |= is_shared;
            self.ends.types.insert(*channel, bundle.key.clone());
        }
        let exprs = std::iter::once(&identity).chain(&row).map(|channel| channel.expr()).collect();
        self.ends.rows.insert(identity, row);
        exprs
    }

    /// `first, second := MOBILE T`.
    pub(super) fn pair(&mut self, first: &'t Term, second: &'t Term, span: Span) -> Done {
        let mut ends = Vec::new();
        for term in [first, second] {
            let data = self.data(term, None)?;
            if let Type::Handle(_) = data.of {
                return self.pair_handles(first, second, span);
            }
            let Type::End { bundle, direction, .. } = data.of.clone() else {
                return refuse(term.span, format!("expected an end of a CHAN TYPE, found {}", data.of));
            };
            let Some(identity) = data.at(0).constant().map(|id| ChannelId(id as u32)) else {
                if self.reads_short_counter(&data.offset) {
                    return unsupported(term.span, "the allocation of an end with a variable subscript");
                }
                return self.set_moving(&bundle.key, term.span);
            };
            if !self.ends.allocated.insert(identity) {
                return self.set_moving(&bundle.key, term.span);
            }
            ends.push((identity, bundle, direction));
        }
        ends.sort_by_key(|end| end.0);
        if ends[0].1 != ends[1].1 || ends[0].2 == ends[1].2 {
            return refuse(span, "expected the two ends of one CHAN TYPE");
        }
        self.hints.partners.insert(ends[1].0, ends[0].0);
        Ok(())
    }

    fn note_use(&mut self, end: &Data, span: Span) -> Done {
        self.spend(end.row.len(), span)?;
        if matches!(&end.of, Type::End { bundle, .. } if self.pools.contains_key(&bundle.key)) {
            return Ok(());
        }
        // With a variable subscript, the row holds every end of the array.
        for identity in end.row.iter().step_by(end.of.width()).flat_map(ChannelId::all_of) {
            self.ends.used.entry(identity).or_insert(span);
        }
        Ok(())
    }

    /// The part of an end's row at a position, which a variable subscript selects only among its like.
    fn part_of_end(end: &Data, of: Type, skipped: usize) -> Data {
        let width = end.of.width();
        let ends = end.row.chunks_exact(width);
        let row: Vec<Expr> =
            ends.flat_map(|row| row[skipped..skipped + of.width()].iter().cloned()).collect();
        let position = end.offset.clone().with(Operator::Divide, Expr::number(width));
        Data { offset: position.with(Operator::Multiply, Expr::number(of.width())), ..Data::new(of, row) }
    }

    pub(super) fn field_of_end(
        &mut self,
        end: &Data,
        bundle: &Bundle,
        side: Direction,
        field: &Term,
    ) -> Done<Data> {
        let Some(at) = bundle.fields.iter().position(|it| Some(it.0.as_str()) == field.name()) else {
            return refuse(field.span, format!("`{}` has no such channel", bundle.key.name));
        };
        self.note_use(end, field.span)?;
        let (_, of, declared) = &bundle.fields[at];
        let skipped = 2 + bundle.fields[..at].iter().map(|it| it.1.width()).sum::<usize>();
        let direction = if *declared == side { Direction::In } else { Direction::Out };
        Ok(Data { direction: Some(direction), ..Self::part_of_end(end, of.clone(), skipped) })
    }

    /// The shared channel end that a CLAIM locks. For a bundle it is a channel that carries nothing.
    pub(super) fn claimed(&mut self, term: &'t Term) -> Done<Data> {
        let data = self.data(term, None)?;
        let data = self.followed(data, term.span)?;
        let Type::End { direction, is_shared, .. } = data.of else { return Ok(data) };
        if !is_shared {
            return refuse(term.span, "only a SHARED end can be claimed");
        }
        self.note_use(&data, term.span)?;
        let of = Type::Channel(Rc::new(Protocol::default()));
        Ok(Data { direction: Some(direction), ..Self::part_of_end(&data, of, 1) })
    }
}
