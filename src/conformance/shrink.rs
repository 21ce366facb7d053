//! Makes a failure easier to read, by finding a shorter one.

use super::tester::{Failure, Stop, Tester};
use crate::event::Event;

/// The most offers that are spent on it.
const OFFER_LIMIT: u64 = 200_000;
/// From a trace this short, every stretch is left out in turn.
const SHORT: usize = 40;
/// A failure that comes again so often in a row is taken not to be a matter of chance.
const RECURRENCES: u32 = 5;

/// If the system makes choices of its own, each candidate is tried `repeats` times.
pub fn shrink(tester: &mut Tester, mut failure: Failure, repeats: u32, is_known_to_choose: bool) -> Failure {
    tester.most_offers = tester.offers + OFFER_LIMIT;
    let mut recurs = |_| matches!(attempt(tester, &failure.trace, &failure.offered, 1), Ok(Some(_)));
    let repeats = if !is_known_to_choose && (0..RECURRENCES).all(&mut recurs) { 1 } else { repeats };
    // Whatever stops this, the failure so far stands.
    while let Ok(true) = shorten(tester, &mut failure, repeats) {}
    tester.most_offers = tester.offers + OFFER_LIMIT;
    for _ in 0..repeats {
        if failure.performed.is_some() || !matches!(widen(tester, &mut failure), Ok(false)) {
            break;
        }
    }
    failure
}

/// The failure that a trace and then an offer run into, if any.
fn attempt(
    tester: &mut Tester,
    trace: &[Event],
    offered: &[Event],
    repeats: u32,
) -> Result<Option<Failure>, Stop> {
    for _ in 0..repeats {
        match tester.reach(trace).and_then(|is_there| if is_there { tester.offer(offered) } else { Ok(None) })
        {
            Ok(_) => {}
            Err(Stop::Failed(failure)) => return Ok(Some(failure)),
            Err(other) => return Err(other),
        }
    }
    Ok(None)
}

/// One pass over stretches of falling lengths. Says whether it has left any out.
fn shorten(tester: &mut Tester, failure: &mut Failure, repeats: u32) -> Result<bool, Stop> {
    let before = failure.trace.len();
    let mut length = before;
    while length > 0 {
        let mut start = 0;
        while start + length <= failure.trace.len() {
            let trace = [&failure.trace[..start], &failure.trace[start + length..]].concat();
            let offered = failure.performed.map_or_else(|| failure.offered.clone(), |event| vec![event]);
            match attempt(tester, &trace, &offered, repeats)? {
                Some(shorter) => *failure = shorter,
                None => start += if failure.trace.len() <= SHORT || length <= 4 { 1 } else { length },
            }
        }
        length = if length <= 4 || failure.trace.len() <= SHORT { length - 1 } else { length / 2 };
    }
    Ok(failure.trace.len() < before)
}

/// Looks for all that the system refuses there, so that the report can say what it does offer. Says whether it has found that.
fn widen(tester: &mut Tester, failure: &mut Failure) -> Result<bool, Stop> {
    let mut others = tester.all_but(&failure.offered);
    while tester.reach(&failure.trace)? {
        match tester.offer(&[&failure.offered[..], &others].concat()) {
            Ok(Some(event)) if others.contains(&event) => others.retain(|&other| other != event),
            Ok(_) => break,
            Err(Stop::Failed(wider)) => {
                *failure = wider;
                return Ok(true);
            }
            Err(other) => return Err(other),
        }
    }
    Ok(false)
}
