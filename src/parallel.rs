//! Work on a range of numbers, shared among threads.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::budget::Spent;

/// A panic is reported where it happens, so it need not spread to other threads.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the work on every item, which are begun in order. It stops early if some work fails.
pub fn for_each<T: Send>(
    threads: usize,
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<(), Spent> + Sync,
) -> Result<(), Spent> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let items = Mutex::new(items);
    let next = || items.lock().ok()?.next();
    let run = || {
        while let Some(item) = next() {
            work(item)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        // If the system has no more threads, those that did start do all the work.
        let started =
            Vec::from_iter((0..helpers).filter_map(|_| thread::Builder::new().spawn_scoped(scope, run).ok()));
        let mut result = run();
        for helper in started {
            result = result.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        result
    })
}

/// The numbers below `count`, so many at a time.
pub fn blocks(
    count: usize,
    size: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
    (0..count.div_ceil(size)).map(move |block| block * size..count.min((block + 1) * size))
}
