//! Random trees with finitely many states.

use std::rc::Rc;

use fastrand::Rng;

use super::syntax::{ACTIONS, Binary, Events, Model, Process, TOCK, Unary};
use crate::event::Event;

/// The first definitions of a model are sequential, and call one another.
pub const SEQUENTIAL: usize = 4;

pub struct Generator {
    pub random: Rng,
    pub is_timed: bool,
    /// Whether the sequential definitions can terminate.
    pub terminates: bool,
}

impl Generator {
    pub fn action(&mut self) -> Event {
        ACTIONS[self.random.usize(..ACTIONS.len())]
    }

    pub fn actions(&mut self) -> Events {
        (0..self.random.usize(..3)).map(|_| self.action()).collect()
    }

    pub fn call(&mut self) -> Process {
        Process::Call(self.random.usize(..SEQUENTIAL))
    }

    pub fn model(&mut self) -> Model {
        let mut model = Model::default();
        for _ in 0..SEQUENTIAL {
            model.define(self.sequential(2), self.is_timed);
        }
        model
    }

    fn sequential(&mut self, depth: usize) -> Process {
        if depth > 0 && self.random.bool() {
            let operator = match self.random.u8(..5) {
                0 => Binary::Internal,
                _ => Binary::External(Events::new()),
            };
            return Process::Binary(
                operator,
                Rc::new(self.sequential(depth - 1)),
                Rc::new(self.sequential(0)),
            );
        }
        let next = match self.random.u8(..12) {
            0 => Process::Stop,
            1 | 2 if self.terminates => Process::Skip,
            3 if self.is_timed => {
                Process::Binary(Binary::Sequence, Rc::new(Process::Wait(1)), Rc::new(self.call()))
            }
            _ => self.call(),
        };
        Process::Prefix(self.action(), Rc::new(next))
    }

    /// Over every operator.
    pub fn process(&mut self, size: usize, is_chased: bool) -> Process {
        if size == 0 {
            return match self.random.u8(..10) {
                0 => Process::Skip,
                1 => Process::Stop,
                2 if self.is_timed => Process::Wait(self.random.u8(..3)),
                _ => self.call(),
            };
        }
        if self.random.bool() {
            let left = self.random.usize(..size);
            let operands = [left, (size - 1 - left) / 2].map(|size| Rc::new(self.process(size, is_chased)));
            let [left, right] = operands;
            return Process::Binary(self.binary(), left, right);
        }
        // Beneath `chase`, the last two compressions change the process.
        let functions = ["same", "sbisim", "wbisim", "bbisim", "normal", "diamond"];
        let operator = match self.random.u8(..8) {
            0 => Unary::Apply(functions[self.random.usize(..if is_chased { 4 } else { 6 })]),
            1 | 2 => Unary::Chase,
            _ => self.unary(),
        };
        let operand = self.process(size - 1, is_chased || operator == Unary::Chase);
        Process::Unary(operator, Rc::new(operand))
    }

    /// One in which every sequential operand is a component of its own.
    pub fn network(&mut self, size: usize) -> Process {
        let mut leaf = self.call();
        match self.random.u8(..8) {
            0 => leaf = Process::Skip,
            1..=3 => leaf = Process::Unary(Unary::Hide(self.actions()), Rc::new(leaf)),
            _ => {}
        }
        let (operator, other) = match size {
            0 => (Binary::Parallel(self.actions()), self.call()),
            _ if self.random.u8(..4) == 0 => {
                return Process::Unary(self.unary(), Rc::new(self.network(size - 1)));
            }
            _ => (self.binary(), self.network(size - 1)),
        };
        let [left, right] = if self.random.bool() { [leaf, other] } else { [other, leaf] };
        Process::Binary(operator, Rc::new(left), Rc::new(right))
    }

    fn unary(&mut self) -> Unary {
        match self.random.u8(..6) {
            0 => Unary::Rename(self.action(), Events::from([self.action(), self.action()])),
            1 => Unary::Prioritise(vec![Events::new(), Events::from([TOCK])]),
            2 => {
                let first = self.actions();
                let second = &self.actions() - &first;
                Unary::Prioritise(vec![first, second, Events::from([TOCK])])
            }
            _ => Unary::Hide(self.actions()),
        }
    }

    fn binary(&mut self) -> Binary {
        match self.random.u8(..12) {
            0 => Binary::Internal,
            1 => Binary::Sequence,
            2 => Binary::Slide,
            3 => Binary::Throw(self.actions()),
            4 | 5 => Binary::External(self.actions()),
            6 | 7 => Binary::Interrupt(self.actions()),
            _ => Binary::Parallel(self.actions()),
        }
    }
}
