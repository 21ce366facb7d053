//! The interpreter, as threads share it: one at a time.

use std::cell::RefCell;

use super::Runtime;
use crate::cspm::eval::Evaluator;
use crate::parallel::lock;
use crate::process::Processes;

pub trait Interpreter {
    fn lend(&self, work: &mut dyn FnMut(&mut Processes<Evaluator>));
}

impl Interpreter for RefCell<Processes<Evaluator<'_>>> {
    fn lend(&self, work: &mut dyn FnMut(&mut Processes<Evaluator>)) {
        work(&mut self.borrow_mut());
    }
}

impl Interpreter for RefCell<&mut Processes<Evaluator<'_>>> {
    fn lend(&self, work: &mut dyn FnMut(&mut Processes<Evaluator>)) {
        work(&mut self.borrow_mut());
    }
}

/// What is needed to run the compiled processes of one script.
#[derive(Clone, Copy)]
pub struct Reference<'r> {
    interpreter: &'r dyn Interpreter,
    pub runtime: &'r Runtime,
}

// SAFETY: the interpreter counts references without atomics, so no two threads may touch it at once. Through a
// `Reference` it is reached only in `with`, under the runtime's lock, and nothing that is not `Send` leaves
// there. Its owner hands a `Reference` to other threads only for one level of a search, in scoped threads, and
// until they have ended runs nothing but the same search.
unsafe impl Send for Reference<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Reference<'_> {}

impl<'r> Reference<'r> {
    /// One interpreter must always go with the same runtime.
    pub fn new(interpreter: &'r dyn Interpreter, runtime: &'r Runtime) -> Reference<'r> {
        Reference { interpreter, runtime }
    }

    pub fn with<T: Send>(self, work: impl FnOnce(&mut Processes<Evaluator>) -> T + Send) -> T {
        let _turn = lock(&self.runtime.interpreter);
        let mut work = Some(work);
        let mut result = None;
        self.interpreter.lend(&mut |processes| result = work.take().map(|work| work(processes)));
        result.expect("the work was done")
    }
}
