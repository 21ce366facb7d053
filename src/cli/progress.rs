//! A line on the terminal for work that takes long.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::budget::Budget;
use crate::report::grouped;
use crate::report::text::plain;
use crate::task::Listener;

const INTERVAL: Duration = Duration::from_millis(250);

/// Hears nothing of the results.
pub struct Progress;

impl Listener for Progress {
    fn during(&mut self, title: &str, budget: &Budget, work: &mut dyn FnMut()) {
        during(title, budget, work);
    }
}

pub fn during<T>(title: &str, budget: &Budget, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (running, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let bar = ProgressBar::new_spinner().with_style(style);
            let mut last = budget.progress();
            while finished.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let now = budget.progress();
                let rate = now.states.saturating_sub(last.states) as f64
                    / (now.elapsed - last.elapsed).as_secs_f64();
                let states = grouped(now.states);
                let rate = grouped(rate as u64);
                let memory = HumanBytes(now.resident_bytes);
                bar.set_message(format!(
                    "{}: {states} states, {rate} a second, {memory}, {} s  {}",
                    now.phase,
                    now.elapsed.as_secs(),
                    plain(title)
                ));
                bar.tick();
                last = now;
            }
            bar.finish_and_clear();
        });
        let _running = running;
        work()
    })
}
