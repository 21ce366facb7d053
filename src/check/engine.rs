//! What an engine is.

use super::warnings::Signs;
use super::witness::Witness;
use crate::budget::Allowance;
use crate::network::compile::Remarks;
use crate::outcome::{Analysis, Bounds, Diagram, Note};
use crate::process::Halt;
use crate::search::Search;

/// One way to settle a question. It is made from a network and a [`super::Problem`], and keeps its place from one
/// turn to the next.
pub trait Engine {
    /// In reports.
    fn name(&self) -> &'static str;

    /// When it should have its first turn, if another engine leads.
    fn opening(&self) -> Opening {
        Opening::Favoured { trial: u64::MAX }
    }

    /// Whether a turn goes on from where the last one ended, rather than doing all of that again.
    fn keeps_its_work(&self) -> bool {
        false
    }

    /// Works until it has something to say. Nothing that it gives as a witness is believed until it is replayed.
    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop>;
}

#[derive(Clone, Copy)]
pub enum Opening {
    /// Before the lead, since the network is likely to be beyond its reach. If the work of the trial is too little,
    /// the lead has one short turn, and then this has all the work that it can use.
    Favoured { trial: u64 },
    /// Before the lead, but briefly. It needs this much work just to read the network.
    Brief { setup: u64 },
    /// Once the lead has done this much work.
    After(u64),
}

pub struct Turn<'t> {
    pub allowance: &'t Allowance,
    /// Those that have been confirmed so far.
    pub counterexamples: usize,
    /// Whether an error in the script has been confirmed. One is enough.
    pub has_fault: bool,
    /// Whether a counterexample is wanted even if it may not be a shortest one.
    pub takes_any_witness: bool,
}

pub enum Answer<'e> {
    /// The engine is run again once this has been confirmed.
    Witness(Box<Witness<'e>>),
    /// There is no witness that it has not given, or none that is wanted. If it gave none, the claim holds.
    Settled,
    /// The claim holds, whatever errors lie on other paths.
    HoldsDespiteFaults,
    /// More work may settle it.
    OutOfAllowance,
    /// It has begun again on a better network, and will give its counterexamples anew.
    Restarted,
    /// It has found that it is likely to be far quicker than the lead, and given time it too settles the question.
    TakesLead,
    /// No more work will settle it, for this reason.
    GaveUp(String),
}

/// What engines tell of their work. It is reported however that ends.
#[derive(Clone, Default)]
pub struct Account {
    pub states: u64,
    pub transitions: u64,
    /// What the scheduler goes by: the work of the lead's present search, and what it expects to do before it can pause
    /// again. One level of a wide network can be most of a search.
    pub work: u64,
    pub upcoming: u64,
    pub depth: usize,
    pub remarks: Remarks,
    /// These stand whichever engine settles the question.
    pub notes: Vec<Note>,
    pub analysis: Option<Analysis>,
    pub warnings: Vec<String>,
    pub bounds: Option<Bounds>,
    pub diagram: Option<Diagram>,
    pub signs: Signs,
}

impl Account {
    pub fn count(&mut self, search: &Search) {
        self.states = search.states();
        self.transitions = search.transitions();
        self.depth = search.depth();
    }
}

/// Why the work on a question ended short of a verdict.
pub enum Stop {
    Halt(Halt),
    /// A counterexample of compressed parts, or of templates, is none of the parts that they stand for.
    NotLifted,
    /// A fault of cspcheck's: a witness or a certificate did not stand up.
    Unconfirmed(&'static str),
    /// With the reason.
    Unproved(String),
}

impl<E: Into<Halt>> From<E> for Stop {
    fn from(halt: E) -> Self {
        Stop::Halt(halt.into())
    }
}

impl<'e> From<Witness<'e>> for Answer<'e> {
    fn from(witness: Witness<'e>) -> Self {
        Answer::Witness(Box::new(witness))
    }
}
