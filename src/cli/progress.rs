//! A line on the terminal for work that takes long.

use std::io::{self, IsTerminal};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::budget::{self, Budget};
use crate::diagnostic::grouped;
use crate::markup::plain;
use crate::task::Listener;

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
    let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new_spinner().with_style(style);
    let mut last = budget.progress();
    let draw = |now: budget::Progress| {
        let rate = now.states.saturating_sub(last.states) as f64 / (now.elapsed - last.elapsed).as_secs_f64();
        bar.set_message(format!(
            "{}: {} states, {} a second, {}, {} s  {}",
            now.phase,
            grouped(now.states),
            grouped(rate as u64),
            HumanBytes(now.resident_bytes),
            now.elapsed.as_secs(),
            plain(title)
        ));
        bar.tick();
        last = now;
    };
    let result = budget.reporting(draw, work);
    bar.finish_and_clear();
    result
}
