//! The data in a formula of the mu-calculus. The front end gives its expressions their meaning.

use std::ops::Range;

use crate::diagnostic::Span;

id!(
    /// A variable of a quantifier, or a parameter of a fixpoint.
    BinderId
);
id!(ConditionId);
id!(
    /// The arguments with which a fixpoint starts, or goes round again.
    CallId
);

#[derive(Clone, Debug, Default)]
pub struct Data {
    pub binders: Vec<Binder>,
    /// What is inside each `val(...)`.
    pub conditions: Vec<Span>,
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug)]
pub struct Binder {
    pub name: String,
    pub span: Span,
    /// A quantifier always has one.
    pub domain: Option<Span>,
    /// The positions at which it can be used.
    pub scope: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub parameters: Vec<BinderId>,
    pub arguments: Arguments,
}

#[derive(Clone, Debug)]
pub enum Arguments {
    Initial(Vec<Span>),
    /// With their parentheses. Only the front end can tell which commas part them.
    Listed(Span),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Binders(u64);

impl Binders {
    pub const LIMIT: usize = 64;

    pub fn contains(self, binder: BinderId) -> bool {
        self.0 >> binder.0 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn with(self, others: Binders) -> Binders {
        Binders(self.0 | others.0)
    }

    pub fn without(self, others: &[BinderId]) -> Binders {
        Binders(self.0 & !Binders::from_iter(others.iter().copied()).0)
    }
}

impl FromIterator<BinderId> for Binders {
    fn from_iter<I: IntoIterator<Item = BinderId>>(binders: I) -> Self {
        Binders(binders.into_iter().fold(0, |set, binder| set | 1 << binder.0))
    }
}

impl Data {
    pub fn is_empty(&self) -> bool {
        self.binders.is_empty() && self.conditions.is_empty()
    }

    /// Those whose scope the span lies in, outermost first.
    pub fn in_scope(&self, span: Span) -> Vec<BinderId> {
        let mut binders = Vec::from_iter((0..self.binders.len()).map(BinderId::new));
        binders.retain(|binder| self.binders[binder.index()].scope.contains(&span.start));
        binders.sort_by_key(|binder| self.binders[binder.index()].span.start);
        binders
    }
}
