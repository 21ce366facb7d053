//! The branches of a choice, one by one, and which of a state's items each depends on.
//!
//! In `P(x, y) = x < 9 & a -> P(x + 1, y) [] ...` the first branch reads and writes `x` and only passes `y` on.
//! Its steps can be reused for every value of `y`, as in LTSmin's transition caching.

use super::Worker;
use super::code::{Code, Entry, Field, Offers, Process, Slot, Statement, Unit};
use super::evaluate::Frame;
use super::firing::Listing;
use super::word::{Header, Kind, Word};

/// The most calls that are followed from one branch.
const CALL_LIMIT: u32 = 50;

/// Sets of a state's items, with a bit for each. Only targets with the state's own header count as writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub reads: u64,
    pub writes: u64,
}

/// For each input of a unit, the bit of the item that it is a copy of, or else 0.
type Origins = [u64];

struct Analysis<'w, 'r> {
    worker: &'w Worker<'r>,
    header: Header,
    footprint: Footprint,
    /// The items that some target has unchanged.
    copies: u64,
    calls: u32,
}

fn origin(slot: Slot, origins: &Origins) -> u64 {
    origins.get(slot.index()).copied().unwrap_or(0)
}

impl Analysis<'_, '_> {
    fn read(&mut self, code: &Code, origins: &Origins) {
        match code {
            Code::Constant(_) | Code::Closed(_) => {}
            Code::Slot(slot) => self.footprint.reads |= origin(*slot, origins),
            Code::Compound(compound) => {
                for &(_, slot) in &compound.question.variables {
                    self.footprint.reads |= origin(slot, origins);
                }
            }
        }
    }

    fn statements(&mut self, statements: &[Statement], origins: &Origins) {
        for statement in statements {
            match statement {
                Statement::Condition(code) | Statement::Generator(_, code) => self.read(code, origins),
                Statement::Range(_, from, to) => {
                    self.read(from, origins);
                    self.read(to, origins);
                }
            }
        }
    }

    fn call<Body>(
        &mut self,
        unit: &Unit<Body>,
        inputs: &[Code],
        origins: &Origins,
        analyse: impl Fn(&mut Self, &Body, &Origins) -> Option<()>,
    ) -> Option<()> {
        self.calls += 1;
        if self.calls > CALL_LIMIT {
            return None;
        }
        let mut inner = Vec::new();
        for input in inputs {
            if let Code::Slot(slot) = input {
                inner.push(origin(*slot, origins));
            } else {
                self.read(input, origins);
                inner.push(0);
            }
        }
        for clause in &unit.clauses {
            for &(slot, _) in &clause.patterns {
                self.footprint.reads |= origin(slot, &inner);
            }
            analyse(self, &clause.body, &inner)?;
        }
        Some(())
    }

    fn offers(&mut self, offers: &Offers, origins: &Origins) -> Option<()> {
        match offers {
            Offers::All(branches) => branches.iter().try_for_each(|branch| self.offers(branch, origins)),
            Offers::Guard(condition, offers) => {
                self.read(condition, origins);
                self.offers(offers, origins)
            }
            Offers::If(parts) => {
                self.read(&parts.0, origins);
                self.offers(&parts.1, origins)?;
                self.offers(&parts.2, origins)
            }
            Offers::Let(_, offers) => self.offers(offers, origins),
            Offers::Each(statements, offers) => {
                self.statements(statements, origins);
                self.offers(offers, origins)
            }
            Offers::Call(entry, inputs) => {
                let callee = self.worker.choice(*entry);
                self.call(callee, inputs, origins, |this, choice, inner| this.offers(&choice.offers, inner))
            }
            Offers::Prefix(prefix) if prefix.delay.is_none() => {
                self.read(&prefix.event, origins);
                for field in &prefix.fields {
                    if let Field::Output(code) | Field::Restricted(_, code) = field {
                        self.read(code, origins);
                    }
                }
                self.target(&prefix.then.process, origins)
            }
            Offers::Prefix(_) | Offers::Skip | Offers::Hidden(_) => None,
        }
    }

    fn target(&mut self, process: &Process, origins: &Origins) -> Option<()> {
        match process {
            Process::State(header, items) => {
                for (position, item) in items.iter().enumerate() {
                    let own = if *header == self.header { 1 << position } else { 0 };
                    if own != 0 && matches!(item, Code::Slot(slot) if origin(*slot, origins) == own) {
                        self.copies |= own;
                    } else {
                        self.footprint.writes |= own;
                        self.read(item, origins);
                    }
                }
                Some(())
            }
            Process::If(parts) => {
                self.read(&parts.0, origins);
                self.target(&parts.1, origins)?;
                self.target(&parts.2, origins)
            }
            Process::Let(_, body) => self.target(body, origins),
            Process::Call(entry, inputs) => {
                self.call(self.worker.process(*entry), inputs, origins, Self::target)
            }
            Process::Value(_) | Process::Operator(..) | Process::Replicated(..) | Process::Interpret(_) => {
                None
            }
        }
    }
}

impl<'r> Worker<'r> {
    fn branches(&self, header: Header) -> Option<&'r [Offers]> {
        if header.kind() != Kind::Choice || header.length() >= 64 {
            return None;
        }
        let choice = &self.choice(Entry(header.detail())).clauses[0].body;
        choice.tock.is_none().then(|| match &choice.offers {
            Offers::All(branches) => &branches[..],
            only => std::slice::from_ref(only),
        })
    }

    /// For each branch, if it is known. A state that is not an untimed choice has no branches.
    pub fn footprints(&self, header: Header) -> Vec<Option<Footprint>> {
        let branches = self.branches(header).unwrap_or_default();
        let footprint = |branch| {
            let origins: Vec<u64> = (0..header.length()).map(|position| 1 << position).collect();
            let footprint = Footprint { reads: 0, writes: 0 };
            let mut analysis = Analysis { worker: self, header, footprint, copies: 0, calls: 0 };
            analysis.offers(branch, &origins)?;
            // An item that only some steps change is written back by the others.
            let Footprint { reads, writes } = analysis.footprint;
            Some(Footprint { reads: reads | writes & analysis.copies, writes })
        };
        branches.iter().map(footprint).collect()
    }

    /// As [`Worker::expand`], for some of the branches. If it fails, the whole state has to be expanded.
    pub fn expand_branches(
        &mut self,
        header: Header,
        items: &[Word],
        numbers: &[usize],
        listing: Listing,
    ) -> bool {
        self.clear();
        self.stack.extend_from_slice(items);
        let mut expand = || {
            let branches = self.branches(header)?;
            self.select(self.choice(Entry(header.detail())), Frame(0))?;
            numbers.iter().try_for_each(|&number| self.offer(&branches[number], Frame(0), listing))
        };
        let is_done = expand().is_some();
        self.is_failing = false;
        is_done
    }
}
