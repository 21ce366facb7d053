//! One call from Python. Its work runs on another thread, which never touches the interpreter. The caller waits
//! without the GIL, and takes it back now and then, since only so can Python raise `KeyboardInterrupt`.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use pyo3::prelude::*;

use super::failure::Failure;
use crate::budget::{Budget, Canceller, Progress};
use crate::checker::guarded;
use crate::outcome::Doubt;
use crate::parallel::lock;
use crate::stack::roomy;
use crate::task::{Listener, Task};

const HEEDING_INTERVAL: Duration = Duration::from_millis(50);
/// How long abandoned work is given to stop and free its memory. Reading a pipe, for one, cannot be stopped.
const GRACE: Duration = Duration::from_millis(250);

/// A Python function that is called as the wait starts and while it lasts, with the progress if there is any.
/// If it gives true, the work is cancelled and its result awaited. If it raises, the work is abandoned.
pub type Heed<'py> = Option<Bound<'py, PyAny>>;

/// What the caller and the work share.
#[derive(Default)]
pub struct Call {
    canceller: Canceller,
    /// The title and budget of the piece of work that is under way.
    current: Mutex<Option<(String, Budget)>>,
}

/// The working end of a call.
pub struct Request<T> {
    call: Arc<Call>,
    reply: Sender<Result<T, Failure>>,
}

impl Call {
    /// The same task, but that this call can cancel it.
    pub fn task(&self, task: &Task) -> Task {
        let mut task = task.clone();
        task.limits.canceller = Some(self.canceller.clone());
        task
    }

    fn heed(&self, py: Python, heed: &Heed) -> PyResult<()> {
        py.check_signals()?;
        let current = lock(&self.current).clone();
        let report = current.map(|(title, budget)| {
            let Progress { phase, states, resident_bytes, elapsed } = budget.progress();
            (title, phase.word(), states, resident_bytes, elapsed.as_secs_f64())
        });
        if let Some(heed) = heed
            && heed.call1((report,))?.is_truthy()?
        {
            self.canceller.cancel();
        }
        Ok(())
    }
}

impl Listener for &Call {
    fn during(&mut self, title: &str, budget: &Budget, work: &mut dyn FnMut()) {
        *lock(&self.current) = Some((title.to_owned(), budget.clone()));
        work();
        *lock(&self.current) = None;
        // An idle session keeps its last budget, which would be watched for as long as it is unspent.
        budget.interrupt();
    }
}

impl<T> Request<T> {
    pub fn answer(self, work: impl FnOnce(&Call) -> Result<T, Failure>) {
        let result = guarded(|| work(&self.call)).unwrap_or_else(|doubt| Err(doubt.into()));
        // The caller may have gone.
        _ = self.reply.send(result);
    }
}

/// Comes before any use of a budget. One thread watches all of those, and a fork has no copy of it: limits would
/// go unheeded there, and a lock that it held would never be released.
pub fn refuse_fork(py: Python) -> PyResult<()> {
    static FIRST_USER: LazyLock<u32> = LazyLock::new(std::process::id);
    if *FIRST_USER == std::process::id() {
        return Ok(());
    }
    let text = "cspcheck cannot work in a fork of a process that has used it; \
                use threads, or the start method `spawn` or `forkserver`";
    Err(Failure::other(text).raise(py))
}

/// Starts a thread with room for deep recursion.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> PyResult<()> {
    std::thread::Builder::new().name("cspcheck".to_owned()).spawn(|| roomy(work))?;
    Ok(())
}

/// Has `start` hand a request to some thread, and waits for the answer.
pub fn wait<T: Send>(py: Python, heed: &Heed, start: impl FnOnce(Request<T>) -> PyResult<()>) -> PyResult<T> {
    let call = Arc::new(Call::default());
    let (reply, mut answers) = mpsc::channel();
    let mut receive = |patience| {
        let answers = &mut answers;
        py.detach(move || answers.recv_timeout(patience))
    };
    call.heed(py, heed)?;
    start(Request { call: call.clone(), reply })?;
    loop {
        match receive(HEEDING_INTERVAL) {
            Ok(result) => return result.map_err(|failure| failure.raise(py)),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Failure::from(Doubt::Internal("a thread ended early".to_owned())).raise(py));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Err(error) = call.heed(py, heed) {
            call.canceller.cancel();
            _ = receive(GRACE);
            return Err(error);
        }
    }
}

/// Does some work on a thread of its own.
pub fn alone<T: Send + 'static>(
    py: Python,
    heed: &Heed,
    work: impl FnOnce(&Call) -> Result<T, Failure> + Send + 'static,
) -> PyResult<T> {
    wait(py, heed, |request| spawn(|| request.answer(work)))
}
