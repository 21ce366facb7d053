//! Interned process terms: equal terms have equal ids.

use std::ops::Index;
use std::rc::Rc;

use indexmap::{Equivalent, IndexSet};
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
id!(FaultId);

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
    /// A process whose evaluation failed. It offers [`Event::FAULT`] and nothing else.
    Fault(FaultId),
    /// Stands for a running network in the terms of a control component. The numbers tell control
    /// components apart, and copies within one.
    Slot(TermId, [u32; 2]),
    /// `STOP`, as a branch of a choice, to show that the watched call with this number has yet to do an event.
    Mark(usize),
    /// A choice of prefixes: each event leads to the operand in the same position.
    Prefix(Rc<[Event]>),
    /// A prefix with a wide input, and about how many values that has. It is listed only when it has to be.
    Input(CallId, u64),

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

    /// Beneath `chase`, a state of `normal` or else of `diamond`, with the states that it stands for.
    Labelled {
        is_normal: bool,
    },

    // The states that the watched process may be in.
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
        matches!(
            self,
            Operator::Interleave | Operator::Shared(_) | Operator::Alphabetised(_) | Operator::Linked(_)
        )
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
    work: u64,
}

/// Hashes like a [`Term`], so that looking one up allocates nothing.
#[derive(Hash)]
struct Borrowed<'a>(&'a Operator, &'a [TermId]);

impl Equivalent<Term> for Borrowed<'_> {
    fn equivalent(&self, term: &Term) -> bool {
        *self.0 == term.operator && *self.1 == *term.operands
    }
}

impl Terms {
    pub fn make(&mut self, operator: Operator, operands: &[TermId]) -> TermId {
        self.work += 1 + operands.len() as u64 / 8;
        let found = self.terms.get_index_of(&Borrowed(&operator, operands));
        TermId::new(
            found.unwrap_or_else(|| self.terms.insert_full(Term { operator, operands: operands.into() }).0),
        )
    }

    /// A measure of the effort spent on making terms.
    pub fn work(&self) -> u64 {
        self.work
    }

    /// How many terms and relations there are.
    pub fn numbered(&self) -> (usize, usize) {
        (self.terms.len(), self.relations.len())
    }

    pub fn call(&mut self, call: CallId) -> TermId {
        self.make(Operator::Call(call), &[])
    }

    /// Interns a renaming, a set of links or an order, given in the language's order.
    pub fn relation(&mut self, mut pairs: Vec<(Event, Event)>) -> RelationId {
        pairs.sort_by_key(|pair| pair.0);
        RelationId::new(self.relations.insert_full(pairs.into()).0)
    }

    /// The events that a relation pairs with this one.
    pub fn images(&self, relation: RelationId, event: Event) -> impl Iterator<Item = Event> + '_ {
        let pairs = &self[relation];
        pairs[pairs.partition_point(|pair| pair.0 < event)..]
            .iter()
            .take_while(move |pair| pair.0 == event)
            .map(|pair| pair.1)
    }

    pub fn alphabets(&mut self, sets: &[EventSetId]) -> AlphabetsId {
        AlphabetsId::new(self.alphabets.insert_full(sets.into()).0)
    }

    pub fn priority(&mut self, priority: Priority) -> PriorityId {
        PriorityId::new(self.priorities.insert_full(priority).0)
    }
}

macro_rules! indexed {
    ($($id:ident $field:ident $output:ty,)*) => {$(
        impl Index<$id> for Terms {
            type Output = $output;

            fn index(&self, id: $id) -> &$output {
                &self.$field[id.index()]
            }
        }
    )*};
}

indexed! {
    TermId terms Term,
    RelationId relations Rc<[(Event, Event)]>,
    AlphabetsId alphabets Rc<[EventSetId]>,
    PriorityId priorities Priority,
}
