//! Values in one machine word. Whatever is larger is interned, so equal words are equal values.

use crate::event::Event;

/// The low three bits are its [`Sort`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Word(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Int,
    /// A set of numbers below [`Word::PAYLOAD_BITS`], as a bit mask. No such set is ever a node.
    Small,
    /// False, true, and after those the characters.
    Scalar,
    /// Any other collection that fits, as `inline` lays it out.
    Inline,
    /// A channel or constructor with no field given.
    Tag,
    /// Interned data, all of whose parts are data too.
    Node,
    /// What only the interpreter can work with: an endless or very large value, an error, or a rare kind of
    /// function or process.
    Foreign,
    /// An interned process or function.
    Process,
}

/// Between the sort and the hash of an interned word.
const OFFSET_MASK: u64 = (u32::MAX as u64) << 3;
const HASH_SHIFT: u32 = 35;

impl Word {
    pub const PAYLOAD_BITS: u32 = 61;
    pub const EMPTY_SET: Word = Word::new(Sort::Small, 0);
    /// In a slot that has not been evaluated yet.
    pub const UNSET: Word = Word::new(Sort::Foreign, u64::MAX >> 3);
    // No event is a number, so these clash with none.
    pub const TAU: Word = Word::new(Sort::Int, Event::TAU.0 as u64);
    pub const TICK: Word = Word::new(Sort::Int, Event::TICK.0 as u64);
    pub const FAULT: Word = Word::new(Sort::Int, Event::FAULT.0 as u64);

    #[inline(always)]
    pub const fn new(sort: Sort, payload: u64) -> Word {
        Word(payload << 3 | sort as u64)
    }

    /// The hash leads, so that the order of words hardly depends on which thread interned what first.
    pub fn interned(sort: Sort, offset: u32, hash: u64) -> Word {
        Word(hash >> HASH_SHIFT << HASH_SHIFT | u64::from(offset) << 3 | sort as u64)
    }

    /// `None` if the number needs more than 61 bits.
    #[inline(always)]
    pub fn int(number: i64) -> Option<Word> {
        number.checked_mul(8).map(|shifted| Word(shifted as u64))
    }

    #[inline(always)]
    pub fn count(count: usize) -> Word {
        Word::new(Sort::Int, count as u64)
    }

    #[inline(always)]
    pub fn bool(truth: bool) -> Word {
        Word::new(Sort::Scalar, truth.into())
    }

    pub fn char(letter: char) -> Word {
        Word::new(Sort::Scalar, u64::from(letter) + 2)
    }

    pub fn as_char(self) -> Option<char> {
        char::from_u32(self.payload().checked_sub(2).filter(|_| self.sort() == Sort::Scalar)? as u32)
    }

    #[inline(always)]
    pub fn sort(self) -> Sort {
        match self.0 & 7 {
            0 => Sort::Int,
            1 => Sort::Small,
            2 => Sort::Scalar,
            3 => Sort::Inline,
            4 => Sort::Tag,
            5 => Sort::Node,
            6 => Sort::Foreign,
            _ => Sort::Process,
        }
    }

    #[inline(always)]
    pub fn payload(self) -> u64 {
        self.0 >> 3
    }

    #[inline(always)]
    pub fn as_int(self) -> Option<i64> {
        (self.sort() == Sort::Int).then_some(self.0 as i64 >> 3)
    }

    #[inline(always)]
    pub fn as_bool(self) -> Option<bool> {
        (self.sort() == Sort::Scalar).then_some(self.payload() != 0)
    }

    /// Whether no other word has the same value, so that it can be compared and put into other data.
    #[inline(always)]
    pub fn is_data(self) -> bool {
        self.0 & 7 < Sort::Foreign as u64
    }

    #[inline(always)]
    pub fn is_interned(self) -> bool {
        self.0 & 5 == 5
    }

    /// Whether it is an event that a script can name.
    #[inline(always)]
    pub fn is_named(self) -> bool {
        self.sort() != Sort::Int
    }

    #[inline(always)]
    pub fn offset(self) -> u32 {
        (self.0 >> 3) as u32
    }

    #[inline(always)]
    pub fn has_hash(self, hash: u64) -> bool {
        (self.0 ^ hash) >> HASH_SHIFT == 0
    }

    /// Without its hash, which the store can give back.
    #[inline(always)]
    pub fn shortened(self) -> u64 {
        if self.is_interned() { self.0 & (OFFSET_MASK | 7) } else { self.0 }
    }

    /// The bits that do not depend on when it was interned.
    #[inline(always)]
    pub fn content(self) -> u64 {
        if self.is_interned() { self.0 & !OFFSET_MASK } else { self.0 }
    }
}

/// What a node is. Unless it says otherwise, a process has its operands as items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tuple,
    Seq,
    /// In the order of the words.
    Set,
    /// Keys and values in turn, in the order of the keys' words.
    Map,
    /// The detail is the tag.
    Data,
    Dot,

    /// A process that has not started. The detail is its [`super::code::Entry`], and the items are its inputs.
    Call,
    /// A choice of prefixes, likewise.
    Choice,
    /// An internal choice, likewise.
    Internal,
    /// A term that is left to the plain firing rules. The detail is its id, and there are no items.
    Term,
    /// The items are `tock`, a count, and the process that follows so many.
    Delay,
    // Not processes, but like them no data: functions of one group of parameters. The detail is the entry, and the
    // items are what it captures.
    Function,
    Lambda,
    Stop,
    Skip,
    External,
    Interleave,
    Sequence,
    Slide,
    Interrupt,
    // The detail is an event set.
    SynchronisingExternal,
    SynchronisingInterrupt,
    Throw,
    Shared,
    Hide,
    Project,
    /// The detail is a relation.
    Rename,
}

impl Kind {
    /// Whether the operand in this position is running.
    pub fn runs(self, position: usize) -> bool {
        position == 0 || !matches!(self, Kind::Sequence | Kind::Slide | Kind::Throw)
    }

    /// Whether its items are processes.
    pub fn is_operator(self) -> bool {
        self as u8 >= Kind::Stop as u8
    }
}

/// A node apart from its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Header(pub u64);

impl Header {
    pub const STOP: Header = Header::new(Kind::Stop, 0, 0);
    pub const SKIP: Header = Header::new(Kind::Skip, 0, 0);

    #[inline(always)]
    pub const fn new(kind: Kind, detail: u32, length: usize) -> Header {
        Header((detail as u64) << 32 | (length as u64) << 5 | kind as u64)
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        use Kind::*;
        const ALL: [Kind; 27] = [
            Tuple,
            Seq,
            Set,
            Map,
            Data,
            Dot,
            Call,
            Choice,
            Internal,
            Term,
            Delay,
            Function,
            Lambda,
            Stop,
            Skip,
            External,
            Interleave,
            Sequence,
            Slide,
            Interrupt,
            SynchronisingExternal,
            SynchronisingInterrupt,
            Throw,
            Shared,
            Hide,
            Project,
            Rename,
        ];
        ALL[(self.0 & 31) as usize]
    }

    #[inline(always)]
    pub fn detail(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        (self.0 as u32 >> 5) as usize
    }

    /// Its items come in groups of this many, whose order says nothing: the members of a set, and the entries of a map.
    pub fn unordered_group(self) -> usize {
        match self.kind() {
            Kind::Set => 1,
            Kind::Map => 2,
            _ => self.length().max(1),
        }
    }

    pub fn with_length(self, length: usize) -> Header {
        Header::new(self.kind(), self.detail(), length)
    }

    pub fn sort(self) -> Sort {
        if self.0 & 31 < Kind::Call as u64 { Sort::Node } else { Sort::Process }
    }
}
