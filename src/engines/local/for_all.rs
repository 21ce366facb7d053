//! One verdict for every value of a constant, from some value up.
//!
//! If the script is uniform in it (`cspm/eval/uniform`), one large network stands for all larger ones (`methods/family`).
//! Each smaller size is checked by itself, in order, so a failure comes with the least one.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::methods::family::{Conclusion, Family, Member, Zone};
use super::methods::hubs::Folded;
use super::methods::{full_allowance, partial};
use super::request::{Property, Request};
use super::subject::Subject;
use crate::budget::{Allowance, Budget};
use crate::check::Stop;
use crate::cspm::Script;
use crate::cspm::eval::{Name, Uniformity};
use crate::cspm::program::{Declaration, PatternKind, SymbolId};
use crate::diagnostic::Diagnostic;
use crate::lts::Lts;
use crate::network::Origin;
use crate::outcome::{Analysis, Doubt, Note, Outcome, Verdict};
use crate::session::{Session, Settings};

/// So many sizes are settled by any means before a proof is tried. Without one, the later get only local methods.
const FIRST_SIZES: i64 = 8;
/// The fewest like partners for which a hub is folded.
const LIKE_PARTNERS: usize = 4;
const LARGEST_START: i64 = 100_000;

/// Like `N>=2`.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub name: String,
    pub least: i64,
}

impl FromStr for Sizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Sizes, String> {
        let sizes = text.split_once(">=").and_then(|(name, least)| {
            let least = least.trim().parse().ok().filter(|least| (0..=LARGEST_START).contains(least))?;
            Some(Sizes { name: name.trim().to_owned(), least }).filter(|sizes| !sizes.name.is_empty())
        });
        sizes.ok_or_else(|| {
            format!("expected a constant and its least value, from 0 to {LARGEST_START}, as in 'N>=2'")
        })
    }
}

pub struct EverySize<'e> {
    pub request: &'e Request,
    pub sizes: &'e Sizes,
    /// Gives the script with the constant at some value.
    pub load: &'e dyn Fn(i64) -> Result<Script, Diagnostic>,
    pub settings: &'e Settings,
    pub budget: &'e Budget,
}

/// What is known of all large sizes.
enum Tail {
    /// From this size on.
    Free(i64, Analysis),
    /// With the last size at which a failure is worth seeking.
    Unproved { why: String, note: Option<Note>, last: i64 },
}

fn constant(script: &Script, name: &str) -> Option<SymbolId> {
    script.program.declarations.iter().find_map(|declaration| match declaration {
        Declaration::Binding { pattern, .. } => match pattern.kind {
            PatternKind::Variable(symbol) if script.program[symbol].name == name => Some(symbol),
            _ => None,
        },
        _ => None,
    })
}

impl EverySize<'_> {
    pub fn answer(&self) -> Outcome {
        let started = std::time::Instant::now();
        let (Ok(outcome) | Err(outcome)) = self.settle().map_err(|outcome| *outcome);
        Outcome { elapsed: started.elapsed(), ..outcome }
    }

    fn settle(&self) -> Result<Outcome, Box<Outcome>> {
        let Sizes { name, least } = self.sizes;
        let next = least + FIRST_SIZES;
        let script = self.check(*least, self.request)?;
        for size in least + 1..next {
            self.check(size, self.request)?;
        }
        match self.tail(&script, next)? {
            Tail::Free(first, mut analysis) => {
                for size in next..first {
                    self.check(size, self.request)?;
                }
                analysis
                    .explanation
                    .push(format!("Each {name} from {least} to {} is checked by itself.", first - 1));
                let analysis = Some(analysis);
                Ok(Outcome { verdict: Verdict::Pass, engine: Some("local"), analysis, ..Outcome::default() })
            }
            Tail::Unproved { why, note, last } => {
                let local = Request { is_local_only: true, ..self.request.clone() };
                let mut passed = next - 1;
                while passed < last {
                    match self.check(passed + 1, &local) {
                        Ok(_) => passed += 1,
                        Err(outcome) if matches!(outcome.verdict, Verdict::Unknown(_)) => break,
                        Err(outcome) => return Err(outcome),
                    }
                }
                Ok(Outcome {
                    notes: vec![format!("it holds for each {name} from {least} to {passed}")],
                    placed_notes: Vec::from_iter(note),
                    ..Doubt::Unproved(why).into()
                })
            }
        }
    }

    fn script(&self, size: i64) -> Result<Script, Box<Outcome>> {
        (self.load)(size)
            .map_err(|error| Box::new(Outcome { verdict: Verdict::Error(error), ..Outcome::default() }))
    }

    /// Gives the script of that size, or fails with any outcome but a pass.
    fn check(&self, size: i64, request: &Request) -> Result<Script, Box<Outcome>> {
        let Sizes { name, least } = self.sizes;
        let script = self.script(size)?;
        let mut outcome = request.answer_once(&Session::new(&script, self.settings), self.budget, false);
        match outcome.verdict {
            Verdict::Pass => return Ok(script),
            Verdict::Fail => {
                let analysis = outcome.analysis.get_or_insert_default();
                analysis.explanation.insert(
                    0,
                    format!("It fails for {name} = {size}, and for no smaller {name} from {least} up."),
                );
                analysis.size = Some(size);
            }
            _ if size > *least => outcome
                .notes
                .push(format!("this is for {name} = {size}; it holds from {least} to {}", size - 1)),
            _ => outcome.notes.push(format!("this is for {name} = {size}")),
        }
        Err(Box::new(outcome))
    }

    /// The script is of any size.
    fn tail(&self, script: &Script, next: i64) -> Result<Tail, Box<Outcome>> {
        let name = &self.sizes.name;
        let unproved = |why: &str, last: i64| Tail::Unproved { why: why.to_owned(), note: None, last };
        let Uniformity { end, shift, period, .. } =
            match self.uniformity(&Session::new(script, self.settings)) {
                Ok(uniformity) => uniformity,
                Err(note) => {
                    let why = format!("the script is not known to be uniform in {name}");
                    return Ok(Tail::Unproved {
                        why,
                        note: Some(note),
                        last: next + self.settings.thresholds.sizes / 2,
                    });
                }
            };
        let last = next + self.settings.thresholds.sizes.max(2 * end);
        if self.request.property == Property::Livelock {
            return Ok(unproved("livelock is not proved for every size", last));
        }
        // A component's site is its least index, and that is known only if none of them is near an end.
        let margin = end + 3 * shift + 2;
        let blocks = 6 * (2 * shift / period + 2);
        let first = next.max(2 * margin + blocks * period);
        let mut analysis =
            Analysis { method: Some("every-size"), largest_group: Some(2), ..Analysis::default() };
        for size in first..first + period {
            let zone = Zone { first: margin, blocks: ((size - 2 * margin) / period) as usize, period };
            let larger = self.family(size + period, Zone { blocks: zone.blocks + 1, ..zone })?;
            let both = self
                .family(size, zone)?
                .zip(larger)
                .filter(|(family, larger)| family.0.grows_into(&larger.0));
            let Some(((family, units), _)) = both else {
                let why = format!(
                    "the network does not grow with {name} as a ring, a line or a star of like components"
                );
                return Ok(unproved(&why, last));
            };
            let proved =
                Allowance::unlimited(self.budget).lend(units, |allowance| family.prove(allowance).map(Some));
            let why = "a stuck state of a large network was neither ruled out nor reached";
            match proved.map_err(|spent| {
                Box::new(Session::new(script, self.settings).failed(spent.into(), self.budget))
            })? {
                Some(Conclusion::Free(invariants)) => {
                    analysis.components = family.component_count();
                    analysis.explanation = vec![
                        format!(
                            "The script is uniform in {name}: from {first} on, a larger network only repeats a block of {} in the middle.",
                            family.block_size()
                        ),
                        format!(
                            "However often it does, every stuck state contradicts what pairs of neighbours can reach together{}.",
                            if invariants > 0 {
                                ", or an invariant that treats all blocks alike"
                            } else {
                                ""
                            }
                        ),
                    ];
                }
                Some(Conclusion::Doubtful(extra)) => {
                    return Ok(unproved(why, last.max(size + period * (extra as i64 + 2))));
                }
                None => return Ok(unproved(why, last)),
            }
        }
        Ok(Tail::Free(first, analysis))
    }

    fn uniformity(&self, session: &Session) -> Result<Uniformity, Note> {
        let name = &self.sizes.name;
        let size = constant(session.script, name)
            .ok_or((format!("`{name}` is no constant at the top level"), None))?;
        let roots = Vec::from_iter(session.script.program.queries.iter().map(|query| query.0));
        let processes = &mut *session.processes_mut();
        processes.set_budget(self.budget);
        processes
            .definitions
            .uniformity(size, &roots)
            .map_err(|(span, how)| (format!("this line {how}"), Some(span)))
    }

    /// With the work that a proof may take.
    fn family(&self, size: i64, zone: Zone) -> Result<Option<(Family, u64)>, Box<Outcome>> {
        let script = self.script(size)?;
        let session = &Session::new(&script, self.settings);
        let Ok(uniformity) = self.uniformity(session) else { return Ok(None) };
        let subject = match self.request.subject_alone(session, self.budget) {
            Ok(Some(subject)) if !subject.has_any_fault() && subject.parts.wiring.is_some() => subject,
            Err(Stop::Halt(halt @ crate::process::Halt::Spent(_))) => {
                return Err(Box::new(session.failed(halt, self.budget)));
            }
            // What is wrong is for the check of that size to tell.
            _ => return Ok(None),
        };
        // The processes of an inner network could pass an index round, and shift it each time.
        if (uniformity.shift > 0 || subject.net.resting.is_some()) && subject.has_inner_networks(session) {
            return Ok(None);
        }
        let members = members(session, &subject, &uniformity, size, zone);
        let net = if subject.net.resting.is_some() {
            partial::marked(&subject.net)
        } else {
            // What is out of reach at this size need not be at a larger one, as when a message counts its hops.
            let net = subject
                .unpruned_net(self.budget)
                .map_err(|spent| Box::new(session.failed(spent.into(), self.budget)))?;
            Folded::new(&net, LIKE_PARTNERS).map_or(net, |folded| folded.net)
        };
        let units = full_allowance(&net);
        Ok(Family::new(net, &members, zone).map(|family| (family, units)))
    }
}

fn members(
    session: &Session,
    subject: &Subject,
    uniformity: &Uniformity,
    size: i64,
    zone: Zone,
) -> Vec<Member> {
    let Uniformity { sorts, index, end, shift, .. } = uniformity;
    let evaluator = &session.processes().definitions;
    let inner = end + shift + 1..size - end - shift;
    let mut members = Vec::new();
    let mut nameless = FxHashMap::<&Lts, Vec<usize>>::default();
    for component in &subject.parts.network.components {
        let mut indices = Vec::new();
        for event in component.lts().events() {
            for name in evaluator.names_in_event(event, sorts) {
                match name {
                    Name::Number(sort, number) if sorts.find(sort) == *index => indices.push(number),
                    _ => {}
                }
            }
        }
        indices.sort_unstable();
        let least = indices.first().copied().unwrap_or(0);
        indices.retain(|index| inner.contains(index));
        if indices.is_empty() {
            nameless.entry(component.lts()).or_default().push(members.len());
        }
        let site = indices.first().copied().filter(|first| indices[indices.len() - 1] - first <= 2 * shift);
        let real_size = match &component.machine.origin {
            Origin::Compressed { network, .. } => network.edge_count() + component.lts().edge_count() as u64,
            _ => 0,
        };
        members.push(Member { site, least, real_size });
    }
    // Copies that do not show their index may stand in any order.
    for copies in
        nameless.into_values().filter(|copies| copies.len() as i64 >= zone.blocks as i64 * zone.period)
    {
        for (site, copy) in (zone.first..).zip(copies) {
            members[copy].site = Some(site);
        }
    }
    members
}
