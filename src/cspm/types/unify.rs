//! Unification, where dots are associative and constructors consume the pieces that follow them.

use std::collections::VecDeque;

use super::table::*;
use crate::stack::deeper;

/// What dotted pieces should reduce to. It decides how many fields a variable at their end stands for.
#[derive(Clone, Copy)]
pub enum Goal {
    /// Anything: the variable is one field.
    Any,
    /// One value with this many fields missing.
    Lacking(usize),
    /// One value, which may lack fields. The variable is one field.
    Extendable,
    /// As in a pattern: the variable takes every field that is left, and more values may follow.
    Longest,
    /// This many complete values.
    Values(usize),
}

impl Table {
    pub fn unify(&mut self, one: Type, other: Type) -> Result<(), Clash> {
        self.shorten_links(one);
        self.shorten_links(other);
        let one = self.resolve(one);
        let other = self.resolve(other);
        if one == other {
            return Ok(());
        }
        self.spend()?;
        deeper(|| match (self.form(one), self.form(other)) {
            _ if self.unbound(one).is_some() => self.bind(one, other),
            _ if self.unbound(other).is_some() => self.bind(other, one),
            (Some(Form::Dot), Some(Form::Dot)) => self.unify_dots(one, other),
            (Some(Form::Dot), _) => self.unify_dots_with(one, other),
            (_, Some(Form::Dot)) => self.unify_dots_with(other, one),
            (Some(Form::Dotable), _) | (_, Some(Form::Dotable)) => {
                let (fields, result) = self.missing(one)?;
                let (other_fields, other_result) = self.missing(other)?;
                self.unify(result, other_result)?;
                self.unify_lists(&fields, &other_fields).map_err(|_| Clash::Different(one, other))
            }
            (Some(form), Some(other_form))
                if form == other_form && self.parts(one).len() == self.parts(other).len() =>
            {
                self.parts(one)
                    .into_iter()
                    .zip(self.parts(other))
                    .try_for_each(|(one, other)| self.unify(one, other))
            }
            _ => Err(Clash::Different(one, other)),
        })
    }

    fn bind(&mut self, variable: Type, ty: Type) -> Result<(), Clash> {
        let traits = self.unbound(variable).unwrap_or_default();
        if let Node::Variable(other, None) = &mut self.nodes[ty.index()] {
            *other = (*other | traits) & !OPTIONAL | *other & traits & OPTIONAL;
            self.nodes[variable.index()] = Node::Link(ty);
            return Ok(());
        }
        if self.contents(ty)?.contains(&variable) {
            // The variable may vanish once constructors have taken their fields.
            let reduced = self.reduce(ty, Goal::Any)?;
            let (fields, result) = self.missing(ty)?;
            if self.resolve(result) == variable {
                return self.unify_lists(&fields, &[]);
            }
            let reduced = self.dots(&reduced);
            let gone = self.unbound(variable).is_none()
                || self.resolve(reduced) == variable
                || !self.contents(reduced)?.contains(&self.resolve(variable));
            return if gone { self.unify(variable, reduced) } else { Err(Clash::Infinite) };
        }
        if ty == Type::NOTHING && traits & OPTIONAL == 0 {
            return Err(Clash::Different(variable, ty));
        }
        if traits & FIXED != 0 {
            self.mark(ty, FIXED)?;
        }
        self.nodes[variable.index()] = Node::Link(ty);
        self.demand(ty, traits & (EQ | ORD | SET | COMPLETE | YIELDABLE))
    }

    pub fn demand(&mut self, ty: Type, traits: Traits) -> Result<(), Clash> {
        let ty = self.resolve(ty);
        if traits == 0 {
            return Ok(());
        }
        self.spend()?;
        let lacks = |missing: Traits| {
            if traits & missing == 0 { Ok(()) } else { Err(Clash::Lacks(ty, traits & missing)) }
        };
        let (form, mut parts) = match &mut self.nodes[ty.index()] {
            Node::Variable(known, None) => {
                *known |= traits;
                return Ok(());
            }
            &mut Node::Variable(known, _) => return lacks((EQ | ORD | SET) & !known),
            Node::Made(form, parts) => (*form, parts.to_vec()),
            Node::Link(_) => return Ok(()),
        };
        let mut inherited = traits & (EQ | SET);
        match form {
            Form::Nothing => {}
            Form::Int | Form::Char => lacks(YIELDABLE)?,
            Form::Bool => lacks(YIELDABLE | ORD)?,
            Form::Event => lacks(ORD)?,
            Form::Data(name) => {
                lacks(ORD)?;
                self.compared.extend((traits & EQ != 0).then_some(name));
            }
            Form::Proc => lacks(EQ | ORD | YIELDABLE)?,
            Form::Function => lacks(EQ | ORD | SET | YIELDABLE)?,
            Form::Set | Form::Seq | Form::Map | Form::Tuple => {
                lacks(YIELDABLE)?;
                inherited |= if traits & ORD == 0 {
                    0
                } else if form == Form::Tuple {
                    ORD
                } else {
                    EQ
                };
            }
            Form::Dotable => {
                lacks(ORD)?;
                if traits & (COMPLETE | YIELDABLE) != 0 {
                    let fields = self.missing(ty)?.0;
                    self.unify_lists(&fields, &[]).or_else(|_| lacks(COMPLETE | YIELDABLE))?;
                }
                parts.remove(0);
            }
            Form::Dot => {
                lacks(ORD)?;
                if traits & (COMPLETE | YIELDABLE) != 0 {
                    parts = self.reduce(ty, Goal::Values(1))?;
                    if parts.len() > 1 && self.form(parts[0]).is_some() {
                        lacks(YIELDABLE)?;
                    }
                    inherited |= if parts.len() == 1 { traits } else { traits & COMPLETE };
                }
            }
        }
        parts.into_iter().try_for_each(|part| deeper(|| self.demand(part, inherited)))
    }

    fn pieces(&mut self, ty: Type) -> Result<VecDeque<Type>, Clash> {
        let mut pieces = VecDeque::new();
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            self.spend()?;
            match self.node(ty) {
                Node::Made(Form::Dot | Form::Nothing, parts) => pending.extend(parts.iter().rev()),
                _ => pieces.push_back(self.resolve(ty)),
            }
        }
        Ok(pieces)
    }

    /// The fields that a type lacks, and what it becomes with them.
    pub fn missing(&mut self, mut ty: Type) -> Result<(Vec<Type>, Type), Clash> {
        let mut fields = Vec::new();
        while self.form(ty) == Some(Form::Dotable) {
            let parts = self.parts(ty);
            fields.extend(deeper(|| self.reduce(parts[0], Goal::Any))?);
            ty = parts[1];
        }
        Ok((fields, ty))
    }

    /// Lets each constructor take its fields. Only the last of the results can lack any.
    pub fn reduce(&mut self, ty: Type, goal: Goal) -> Result<Vec<Type>, Clash> {
        let mut pieces = self.pieces(ty)?;
        let mut values = Vec::new();
        while let Some(head) = self.next_piece(&mut pieces)? {
            if pieces.is_empty() {
                values.push(head);
                break;
            }
            let (fields, result) = self.missing(head)?;
            let mut fields = VecDeque::from(fields);
            while !pieces.is_empty()
                && let Some(mut field) = self.next_piece(&mut fields)?
            {
                let Some(piece) = self.next_piece(&mut pieces)? else { break };
                let is_open = self.unbound(field);
                if is_open.is_some_and(|traits| traits & OPTIONAL != 0) {
                    let split = [self.fresh(0), self.fresh(OPTIONAL)];
                    let both = self.dots(&split);
                    self.unify(field, both)?;
                    field = split[0];
                    fields.push_front(split[1]);
                } else if fields.is_empty() && !pieces.is_empty() && self.takes_rest(field, piece, goal) {
                    let rest: Vec<Type> = std::iter::once(piece).chain(pieces.drain(..)).collect();
                    let rest = self.dots(&rest);
                    self.unify(field, rest)?;
                    break;
                }
                let (inner, mut piece) = self.missing(piece)?;
                if pieces.is_empty() && inner.is_empty() && self.unbound(piece).is_some() {
                    let (left, spill) = match goal {
                        Goal::Any | Goal::Extendable => (fields.len(), false),
                        Goal::Longest => (0, false),
                        Goal::Lacking(count) => (count.min(fields.len()), false),
                        Goal::Values(count) => (0, values.len() + 1 < count),
                    };
                    let mut taken: Vec<Type> =
                        std::iter::once(field).chain(fields.drain(..fields.len() - left)).collect();
                    if spill {
                        pieces.push_back(self.fresh(0));
                        taken.push(pieces[0]);
                    }
                    field = piece;
                    piece = self.dots(&taken);
                }
                self.unify(field, piece)?;
                for field in inner.into_iter().rev() {
                    fields.push_front(field);
                }
            }
            values.push(self.dotable(fields.make_contiguous(), result));
        }
        Ok(values)
    }

    /// Whether a last field is made of this piece and all that follow. If one value is wanted, a variable with
    /// pieces to spare after it can only be a constructor, as `kind` is in `start.kind.n`.
    fn takes_rest(&self, field: Type, piece: Type, goal: Goal) -> bool {
        if self.unbound(field).is_some() {
            return matches!(goal, Goal::Lacking(0) | Goal::Longest);
        }
        matches!(goal, Goal::Lacking(0) | Goal::Extendable)
            && matches!(self.form(field), Some(Form::Data(_) | Form::Event))
            && self.unbound(piece).is_some_and(|traits| traits & COMPLETE == 0)
    }

    /// A piece may have been bound to several since the list was made.
    fn next_piece(&mut self, pieces: &mut VecDeque<Type>) -> Result<Option<Type>, Clash> {
        while let Some(piece) = pieces.pop_front() {
            if !matches!(self.form(piece), Some(Form::Dot | Form::Nothing)) {
                return Ok(Some(piece));
            }
            for piece in self.pieces(piece)?.into_iter().rev() {
                pieces.push_front(piece);
            }
        }
        Ok(None)
    }

    fn is_optional(&self, ty: Type) -> bool {
        self.unbound(ty).is_some_and(|traits| traits & OPTIONAL != 0)
    }

    fn goal_to_match(&mut self, values: &[Type]) -> Result<Goal, Clash> {
        let [value] = values else { return Ok(Goal::Values(values.len())) };
        let fields = self.missing(*value)?.0;
        Ok(if fields.iter().any(|&field| self.is_optional(field)) {
            Goal::Extendable
        } else {
            Goal::Lacking(fields.len())
        })
    }

    fn unify_dots_with(&mut self, dots: Type, single: Type) -> Result<(), Clash> {
        let goal = self.goal_to_match(&[single])?;
        match &self.reduce(dots, goal)?[..] {
            [value] => self.unify(*value, single),
            [head, fields @ ..] if self.unbound(*head).is_some() => {
                let result = self.missing(single)?.1;
                self.demand(result, YIELDABLE).map_err(|_| Clash::Different(dots, single))?;
                let dotable = self.dotable(fields, single);
                self.unify(*head, dotable)
            }
            values => Err(Clash::Different(self.dots(values), single)),
        }
    }

    fn unify_dots(&mut self, one: Type, other: Type) -> Result<(), Clash> {
        let pieces = self.pieces(one)?;
        let other_pieces = self.pieces(other)?;
        let mut ends_open = |pieces: &VecDeque<Type>| {
            let open = pieces.back().is_some_and(|&last| self.unbound(last).is_some())
                && self.form(pieces[0]) == Some(Form::Dotable);
            Ok(if open {
                Some(self.missing(pieces[0])?.0.len().saturating_sub(pieces.len() - 1))
            } else {
                None
            })
        };
        let (first, second) = match (ends_open(&pieces)?, ends_open(&other_pieces)?) {
            (Some(lacking), Some(other_lacking)) if lacking < other_lacking => (one, other),
            (Some(_), _) => (other, one),
            _ => (one, other),
        };
        let first = self.reduce(first, Goal::Any)?;
        let goal = if first.len() > 1 && self.form(first[0]).is_none() {
            Goal::Any
        } else {
            self.goal_to_match(&first)?
        };
        let second = self.reduce(second, goal)?;
        self.unify_lists(&first, &second)
    }

    /// Piece by piece, with the last of the shorter list standing for all that is left of the other.
    fn unify_lists(&mut self, one: &[Type], other: &[Type]) -> Result<(), Clash> {
        let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
        let Some((&last, init)) = short.split_last() else {
            return long.iter().try_for_each(|&field| self.unify(field, Type::NOTHING));
        };
        init.iter().zip(long).try_for_each(|(&one, &other)| self.unify(one, other))?;
        match long[init.len()..] {
            [field, rest] if self.is_optional(rest) && self.unbound(last).is_none() => {
                self.unify(field, last)?;
                self.unify(rest, Type::NOTHING)
            }
            ref rest => {
                let rest = self.dots(rest);
                self.unify(last, rest)
            }
        }
    }
}
