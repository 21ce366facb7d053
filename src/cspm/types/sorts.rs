//! Which numbers of a script are of one kind, such as those of threads.
//!
//! The type checker is run again with a variable inside each `Int`. Numbers that can meet, by being passed on or
//! compared, end up with the same variable: their *sort*. A compound type has a sort too, which leads to those of its parts.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::table::{Form, Table, Type};
use super::unify::Goal;
use crate::cspm::program::{ExprId, Program, SymbolId, SymbolKind};
use crate::diagnostic::Span;
use crate::stack::deeper;

id!(SortId);

/// From a value to some of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selector {
    /// Of a set or sequence, or the values of a map.
    Member,
    Key,
    /// Of a tuple.
    Item(usize),
    /// Of a dotted value.
    Piece(usize),
}

/// A type whose parts have their sorts from elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Data(SymbolId),
    Event,
    /// A channel or constructor that lacks fields.
    Partial,
    /// A function or process.
    Code,
}

/// What the type checker notes on the way.
#[derive(Default)]
pub(super) struct Log {
    /// A variable of a polymorphic definition, and what stands for it in one use.
    pub copies: Vec<(Type, Type)>,
    /// An argument that repeats an earlier one, with the type that it was given instead of its own.
    pub repeats: Vec<(ExprId, Type)>,
    pub literals: Vec<(Span, Type)>,
    pub parameters: FxHashMap<SymbolId, Vec<Type>>,
}

#[derive(Clone, Default)]
struct Class {
    parts: Vec<(Selector, SortId)>,
    holders: Vec<Holder>,
    copies: Vec<SortId>,
}

#[derive(Clone)]
pub struct Sorts {
    /// Otherwise the script needs its annotations in order to be typed, and nothing has a sort.
    pub is_known: bool,
    partition: UnionFind<u32>,
    classes: Vec<Class>,
    exprs: Vec<SortId>,
    symbols: Vec<SortId>,
    is_data: Vec<bool>,
    fields: FxHashMap<SymbolId, Vec<SortId>>,
    parameters: FxHashMap<SymbolId, Vec<SortId>>,
    /// Those of the numbers in patterns.
    literals: FxHashMap<Span, Vec<SortId>>,
    /// In `THREAD(t, t)` the two numbers may be of different kinds that merely start out equal. So the second has a sort
    /// of its own until it is tied to that of the variable.
    repeats: FxHashMap<ExprId, SortId>,
}

impl Sorts {
    pub fn infer(program: &Program) -> Sorts {
        let mut checker = Checker::new(program, Table::with_sorts());
        checker.globals();
        checker.statements_at_top();
        // Reading reduces dots, which may unify more. Only a second reading is sure to see all of that.
        let sorts = checker.errors.is_empty().then(|| Reader::read(&mut checker)).flatten();
        sorts.and_then(|_| Reader::read(&mut checker)).unwrap_or_else(Sorts::unknown)
    }

    fn unknown() -> Sorts {
        Sorts {
            is_known: false,
            partition: UnionFind::new_empty(),
            classes: Vec::new(),
            exprs: Vec::new(),
            symbols: Vec::new(),
            is_data: Vec::new(),
            fields: FxHashMap::default(),
            parameters: FxHashMap::default(),
            literals: FxHashMap::default(),
            repeats: FxHashMap::default(),
        }
    }

    /// The one that stands for all that it has been tied to.
    pub fn find(&self, sort: SortId) -> SortId {
        SortId(self.partition.find(sort.0))
    }

    fn class(&self, sort: SortId) -> &Class {
        &self.classes[self.find(sort).index()]
    }

    pub fn of_expr(&self, expr: ExprId) -> SortId {
        self.find(self.exprs[expr.index()])
    }

    pub fn of_variable(&self, variable: SymbolId) -> SortId {
        self.find(self.symbols[variable.index()])
    }

    pub fn of_parameters(&self, function: SymbolId) -> &[SortId] {
        self.parameters.get(&function).map_or(&[], Vec::as_slice)
    }

    pub fn of_fields(&self, constructor: SymbolId) -> &[SortId] {
        self.fields.get(&constructor).map_or(&[], Vec::as_slice)
    }

    pub fn of_literal(&self, pattern: Span) -> &[SortId] {
        self.literals.get(&pattern).map_or(&[], Vec::as_slice)
    }

    /// Whether the type of the expression has no process or function in it.
    pub fn is_data(&self, expr: ExprId) -> bool {
        self.is_data[expr.index()]
    }

    pub fn part(&self, sort: Option<SortId>, selector: Selector) -> Option<SortId> {
        let part = self.class(sort?).parts.iter().find(|part| part.0 == selector)?;
        Some(self.find(part.1))
    }

    pub fn tie(&mut self, one: SortId, other: SortId) {
        let mut pending = vec![(one, other)];
        while let Some((one, other)) = pending.pop() {
            let [one, other] = [self.find(one), self.find(other)];
            if !self.partition.union(one.0, other.0) {
                continue;
            }
            let kept = self.find(one);
            let absorbed = std::mem::take(&mut self.classes[if kept == one { other } else { one }.index()]);
            let class = &mut self.classes[kept.index()];
            class.holders.extend(absorbed.holders);
            class.copies.extend(absorbed.copies);
            for (selector, part) in absorbed.parts {
                match class.parts.iter().find(|own| own.0 == selector) {
                    Some(own) => pending.push((own.1, part)),
                    None => class.parts.push((selector, part)),
                }
            }
        }
    }

    /// Gives each of these arguments, if it repeats an earlier one, the sort of that. Says whether any sorts were apart.
    pub fn tie_repeats(&mut self, arguments: impl IntoIterator<Item = ExprId>) -> bool {
        let mut were_apart = false;
        for argument in arguments {
            if let Some(&given) = self.repeats.get(&argument) {
                were_apart |= self.find(given) != self.of_expr(argument);
                self.tie(given, self.of_expr(argument));
            }
        }
        were_apart
    }

    /// Makes the polymorphic definitions that these sorts belong to monomorphic, so that a value in them has the sort that
    /// it came in with.
    pub fn tie_uses(&mut self, mut pending: Vec<SortId>) {
        let mut seen = FxHashSet::default();
        let mut pairs = Vec::new();
        while let Some(sort) = pending.pop() {
            if seen.insert(self.find(sort)) {
                let class = self.class(sort);
                pending.extend(class.parts.iter().map(|part| part.1));
                pending.extend(&class.copies);
                pairs.extend(class.copies.iter().map(|&copy| (sort, copy)));
            }
        }
        for (sort, copy) in pairs {
            self.tie(sort, copy);
        }
    }

    /// The sort and those of all its parts, with what they hold besides.
    pub fn contents(&self, sort: SortId) -> (FxHashSet<SortId>, Vec<Holder>) {
        let mut sorts = FxHashSet::default();
        let mut holders = Vec::new();
        let mut pending = vec![sort];
        while let Some(sort) = pending.pop() {
            if sorts.insert(self.find(sort)) {
                pending.extend(self.class(sort).parts.iter().map(|part| part.1));
                holders.extend(&self.class(sort).holders);
            }
        }
        (sorts, holders)
    }

    /// Whether it is dotted and has a piece that may itself be several, or take the next. Positions then mean nothing.
    pub fn has_shifting_pieces(&self, sort: SortId) -> bool {
        let pieces = |sort| {
            let parts = self.class(sort).parts.iter();
            parts.filter(|part| matches!(part.0, Selector::Piece(_))).map(|part| part.1)
        };
        pieces(sort).any(|piece| {
            pieces(piece).next().is_some() || self.class(piece).holders.contains(&Holder::Partial)
        })
    }
}

/// Turns the checker's types into sorts.
struct Reader<'t> {
    table: &'t mut Table,
    sorts: Sorts,
    /// With whether it is data.
    known: FxHashMap<Type, (SortId, bool)>,
}

impl Reader<'_> {
    fn read(checker: &mut Checker) -> Option<Sorts> {
        let mut reader =
            Reader { table: &mut checker.table, sorts: Sorts::unknown(), known: FxHashMap::default() };
        for &ty in &checker.exprs {
            let (sort, is_data) = reader.sort(ty)?;
            reader.sorts.exprs.push(sort);
            reader.sorts.is_data.push(is_data);
        }
        for (symbol, scheme) in (0..).map(SymbolId).zip(&checker.symbols) {
            let ty = scheme.map_or(Type::NOTHING, |scheme| scheme.ty);
            let sort = reader.sort(ty)?.0;
            reader.sorts.symbols.push(sort);
            if matches!(checker.program[symbol].kind, SymbolKind::Channel | SymbolKind::Constructor) {
                let fields = reader.table.missing(ty).ok()?.0;
                let fields = reader.all(&fields)?;
                reader.sorts.fields.insert(symbol, fields);
            }
        }
        let log = &checker.log;
        for (&function, types) in &log.parameters {
            let sorts = reader.all(types)?;
            reader.sorts.parameters.insert(function, sorts);
        }
        for &(generic, copy) in &log.copies {
            let [generic, copy] = [reader.sort(generic)?.0, reader.sort(copy)?.0];
            reader.sorts.classes[generic.index()].copies.push(copy);
        }
        for &(argument, given) in &log.repeats {
            let given = reader.sort(given)?.0;
            reader.sorts.repeats.insert(argument, given);
        }
        for &(span, ty) in &log.literals {
            let sort = reader.sort(ty)?.0;
            reader.sorts.literals.entry(span).or_default().push(sort);
        }
        Some(Sorts { is_known: true, ..reader.sorts })
    }

    fn all(&mut self, types: &[Type]) -> Option<Vec<SortId>> {
        types.iter().map(|&ty| Some(self.sort(ty)?.0)).collect()
    }

    fn add(&mut self, class: Class) -> SortId {
        self.sorts.classes.push(class);
        SortId(self.sorts.partition.new_set())
    }

    fn holding(&mut self, holders: &[Holder]) -> SortId {
        self.add(Class { holders: holders.to_vec(), ..Class::default() })
    }

    fn sort(&mut self, ty: Type) -> Option<(SortId, bool)> {
        let ty = self.table.resolve(ty);
        if let Some(&known) = self.known.get(&ty) {
            return Some(known);
        }
        self.table.work = 0;
        let parts = self.table.parts(ty);
        // A type without parts is shared by values that have nothing to do with each other, so it is not remembered.
        let found = match self.table.form(ty) {
            Some(Form::Bool | Form::Char | Form::Nothing) => return Some((self.holding(&[]), true)),
            Some(Form::Event) => return Some((self.holding(&[Holder::Event]), true)),
            Some(Form::Data(name)) => return Some((self.holding(&[Holder::Data(name)]), true)),
            Some(Form::Proc | Form::Function) => return Some((self.holding(&[Holder::Code]), false)),
            Some(Form::Dotable) => {
                let result = self.table.missing(ty).ok()?.1;
                let holder = match self.table.form(result) {
                    Some(Form::Event) => Holder::Event,
                    Some(Form::Data(name)) => Holder::Data(name),
                    _ => Holder::Code,
                };
                return Some((self.holding(&[holder, Holder::Partial]), true));
            }
            None => (self.holding(&[]), true),
            Some(Form::Int) => self.sort(*parts.first()?)?,
            Some(Form::Set | Form::Seq) => self.compound(&parts, |_| Selector::Member)?,
            Some(Form::Map) => {
                self.compound(&parts, |position| [Selector::Key, Selector::Member][position])?
            }
            Some(Form::Tuple) => self.compound(&parts, Selector::Item)?,
            Some(Form::Dot) => match self.table.reduce(ty, Goal::Any).ok()?[..] {
                [only] => deeper(|| self.sort(only))?,
                ref pieces => self.compound(pieces, Selector::Piece)?,
            },
        };
        self.known.insert(ty, found);
        Some(found)
    }

    fn compound(&mut self, types: &[Type], selector: fn(usize) -> Selector) -> Option<(SortId, bool)> {
        let mut class = Class::default();
        let mut is_data = true;
        for (position, &ty) in types.iter().enumerate() {
            let part = deeper(|| self.sort(ty))?;
            class.parts.push((selector(position), part.0));
            is_data &= part.1;
        }
        Some((self.add(class), is_data))
    }
}
