//! The labels of programs: the events, and classes of events, that their network's rules tell apart.
//!
//! They depend on every table, set and renaming in the network, which only compiling it reveals. So a network
//! with programs is compiled again until it brings up no new label, which as a rule means twice.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cspm::eval::Evaluator;
use crate::event::Event;
use crate::lts::{Edge, Lts};
use crate::network::program::Program;
use crate::network::{Machine, Origin};
use crate::process::{Definitions, Halt};

#[derive(Default)]
pub struct Labels {
    horizon: Event,
    /// For each beginning in the alphabet of a program.
    under: FxHashMap<Event, Vec<Event>>,
    pub classes: Vec<Event>,
    /// The beginnings that have been asked about.
    wanted: Vec<Event>,
    has_programs: bool,
}

impl Labels {
    /// One state that loops on all the program's labels.
    pub fn machine(&mut self, program: Arc<Program>) -> Machine {
        let alphabet = &program.alphabet;
        self.has_programs = true;
        self.wanted.extend(&alphabet.beginnings);
        let mut labels = vec![Event::FAULT];
        labels.extend(alphabet.has_hidden_steps.then_some(Event::TAU));
        labels.extend(alphabet.can_terminate.then_some(Event::TICK));
        labels.extend(alphabet.beginnings.iter().filter_map(|beginning| self.under.get(beginning)).flatten());
        let mut lts = Lts::default();
        lts.push_state(&mut labels.into_iter().map(|event| Edge { event, target: Lts::INITIAL }).collect());
        Machine { lts: Arc::new(lts), origin: Origin::Program { program, horizon: self.horizon } }
    }

    /// The labels for another pass, unless these were right.
    pub fn revised(&self, evaluator: &mut Evaluator) -> Result<Option<Labels>, Halt> {
        if !self.has_programs {
            return Ok(None);
        }
        evaluator.cut_channels(&self.wanted)?;
        let under = evaluator.labels_under(&self.wanted)?;
        let is_known = |(beginning, labels)| self.under.get(beginning) == Some(labels);
        if self.horizon.is_named() && under.iter().all(is_known) {
            return Ok(None);
        }
        let mut classes: Vec<Event> =
            under.values().flatten().copied().filter(|&label| evaluator.is_class(label)).collect();
        classes.sort_unstable();
        classes.dedup();
        Ok(Some(Labels { horizon: evaluator.horizon(), under, classes, ..Labels::default() }))
    }
}
