//! Interned process terms: equal terms have equal ids.

use std::ops::Index;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::compress::Compression;
use crate::event::Event;

id!(TermId);
id!(
    /// A process that the front end has yet to evaluate: a definition with its arguments, or an
    /// expression with the values of its live variables.
    CallId
);
id!(
    /// A set of events, which may be infinite. Equal finite sets should have equal ids.
    EventSetId
);
id!(RelationId);
id!(AlphabetsId);
id!(PriorityId);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub operator: Operator,
    pub operands: Rc<[TermId]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Stop,
    Skip,
    Div,
    Run(EventSetId),
    Chaos(EventSetId),
    Call(CallId),
    /// A choice of prefixes: each event leads to the operand in the same position.
    Prefix(Rc<[Event]>),

    // One or more operands.
    External,
    SynchronisingExternal(EventSetId),
    Internal,
    Interleave,
    Shared(EventSetId),
    /// One alphabet for each operand.
    Alphabetised(AlphabetsId),

    // Two operands.
    Linked(RelationId),
    Sequence,
    Slide,
    Interrupt,
    SynchronisingInterrupt(EventSetId),
    Throw(EventSetId),

    // One operand.
    Hide(EventSetId),
    Project(EventSetId),
    Rename(RelationId),
    Prioritise(PriorityId),
    Chase,
    Deter,
    Compress(Compression),
    TraceWatchdog(EventSetId, Event),
    FailureWatchdog(EventSetId, Event),
}

impl Operator {
    /// Whether the operand in this position is running, so that its steps can be steps of the whole.
    pub fn runs(&self, position: usize) -> bool {
        match self {
            Operator::Prefix(_) | Operator::Internal => false,
            Operator::Sequence | Operator::Slide | Operator::Throw(_) => position == 0,
            _ => true,
        }
    }

    pub fn is_parallel(&self) -> bool {
        matches!(self, Operator::Interleave | Operator::Shared(_) | Operator::Alphabetised(_) | Operator::Linked(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Priority {
    /// Highest first. τ and ✓ count as members of the first.
    Levels(Vec<EventSetId>),
    /// `(upper, lower)` pairs, transitively closed, with those of τ and ✓ among them.
    Order(RelationId),
}

type Interner<T> = IndexSet<T, FxBuildHasher>;

#[derive(Default)]
pub struct Terms {
    terms: Interner<Term>,
    relations: Interner<Rc<[(Event, Event)]>>,
    alphabets: Interner<Rc<[EventSetId]>>,
    priorities: Interner<Priority>,
}

impl Terms {
    pub fn make(&mut self, operator: Operator, operands: &[TermId]) -> TermId {
        TermId::new(self.terms.insert_full(Term { operator, operands: operands.into() }).0)
    }

    pub fn call(&mut self, call: CallId) -> TermId {
        self.make(Operator::Call(call), &[])
    }

    /// Interns a renaming, a set of links or an order, given in the language's order.
    pub fn relation(&mut self, mut pairs: Vec<(Event, Event)>) -> RelationId {
        pairs.sort_by_key(|pair| pair.0);
        RelationId::new(self.relations.insert_full(pairs.into()).0)
    }

    pub fn alphabets(&mut self, sets: &[EventSetId]) -> AlphabetsId {
        AlphabetsId::new(self.alphabets.insert_full(sets.into()).0)
    }

    pub fn priority(&mut self, priority: Priority) -> PriorityId {
        PriorityId::new(self.priorities.insert_full(priority).0)
    }
}

impl Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.terms[id.index()]
    }
}
