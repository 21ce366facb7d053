//! The limits of one piece of work. Every loop that can run long polls a [`Budget`].

mod allowance;
mod memory;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::parallel::lock;
pub use allowance::{Allowance, GaveUp};
pub use memory::{address_limit, spare_addresses};

#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub time: Option<Duration>,
    pub states: Option<u64>,
    /// Resident bytes of the whole process.
    pub memory: Option<u64>,
    /// By default, one.
    pub threads: Option<usize>,
    pub canceller: Option<Canceller>,
}

impl Limits {
    /// All cores, and most of the memory.
    pub fn of_machine() -> Limits {
        let threads = thread::available_parallelism().ok().map(std::num::NonZero::get);
        Limits { memory: Some(memory::default_memory_limit()), threads, ..Limits::default() }
    }

    /// The part of one process. A launcher may already have bound it to some of the cores.
    pub fn shared_among(self, processes: usize) -> Limits {
        if processes == 1 {
            return self;
        }
        let mut system = sysinfo::System::new();
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        let cores = (system.cpus().len() / processes).max(1);
        Limits {
            memory: self.memory.map(|bytes| bytes / processes as u64),
            threads: self.threads.map(|threads| threads.min(cores)),
            ..self
        }
    }
}

/// Why work stopped early. It never turns into a pass.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Spent {
    Time,
    States,
    Memory,
    Interrupt,
    /// A sequential process has more than this many states.
    Component(usize),
    /// A value has more than this many parts.
    Value(u64),
    /// One step from one state can end in more ways than this.
    Successors(usize),
    /// A graph that is held whole has more states or transitions than can be numbered.
    Numbers,
    /// The disk failed, with the cause.
    Disk(String),
    /// What stopped another rank of a cluster.
    OnRank(u32, Box<Spent>),
    /// A rank no longer answers.
    Silence,
    /// The search cannot be shared among ranks, for this reason.
    Unshared(String),
}

impl fmt::Display for Spent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Spent::Time => f.write_str("the time limit was reached"),
            Spent::States => f.write_str("the state limit was reached"),
            Spent::Memory => f.write_str("the memory limit was reached"),
            Spent::Interrupt => f.write_str("the run was interrupted"),
            Spent::Component(limit) => write!(f, "a sequential process has more than {limit} states"),
            Spent::Value(limit) => write!(f, "a value has more than {limit} parts when it is written out"),
            Spent::Successors(limit) => write!(f, "one event has more than {limit} outcomes in one state"),
            Spent::Numbers => f.write_str("there are more states or transitions than this method can number"),
            Spent::Disk(cause) => write!(f, "the disk failed: {cause}"),
            Spent::OnRank(rank, spent) => write!(f, "on rank {rank}, {spent}"),
            Spent::Silence => f.write_str("the process stopped answering"),
            Spent::Unshared(why) => f.write_str(why),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Loading,
    Compiling,
    Compressing,
    Normalising,
    Proving,
    Searching,
    Explaining,
}

impl Phase {
    /// Its key in the JSON report.
    pub fn word(self) -> &'static str {
        match self {
            Phase::Loading => "loading",
            Phase::Compiling => "compiling",
            Phase::Compressing => "compressing",
            Phase::Normalising => "normalising",
            Phase::Proving => "proving",
            Phase::Searching => "searching",
            Phase::Explaining => "explaining",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Phase::Proving { "seeking a local proof" } else { self.word() })
    }
}

/// Divides the time among the phases.
#[derive(Default)]
struct Stopwatch {
    /// The current phase, and when its time was last booked.
    running: Option<(Phase, Instant)>,
    times: BTreeMap<Phase, Duration>,
}

impl Stopwatch {
    fn phase(&self) -> Phase {
        self.running.map_or(Phase::Loading, |running| running.0)
    }

    fn book(&mut self) {
        if let Some((phase, since)) = &mut self.running {
            let now = Instant::now();
            *self.times.entry(*phase).or_default() += now - *since;
            *since = now;
        }
    }
}

/// How far the work under a budget has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub phase: Phase,
    /// The last count given to [`Budget::count_states`].
    pub states: u64,
    pub resident_bytes: u64,
    pub elapsed: Duration,
}

/// A shared handle: clones see the same limits and progress.
#[derive(Clone)]
pub struct Budget {
    shared: Arc<Shared>,
    most_states: Option<u64>,
}

struct Shared {
    limits: Limits,
    started: Instant,
    /// Zero, or an [`Alarm`]. The first one raised stays.
    alarm: AtomicU8,
    report: Report,
}

/// Written often, so kept off the cache line that every thread polls.
#[repr(align(128))]
struct Report {
    states: AtomicU64,
    stopwatch: Mutex<Stopwatch>,
}

#[derive(Clone, Copy)]
enum Alarm {
    Time = 1,
    Memory,
    Interrupt,
}

const REPORT_INTERVAL: Duration = Duration::from_millis(250);

/// Allocations below this size are left to the watcher, which costs no system call.
const SMALL_ALLOCATION: usize = 1 << 20;

impl Budget {
    /// Starts the clock.
    pub fn new(limits: &Limits) -> Budget {
        let shared = Arc::new(Shared {
            limits: limits.clone(),
            started: Instant::now(),
            alarm: AtomicU8::new(0),
            report: Report { states: AtomicU64::new(0), stopwatch: Mutex::default() },
        });
        if limits.time == Some(Duration::ZERO) {
            shared.raise(Alarm::Time);
        }
        LIVE.add(&shared);
        if let Some(canceller) = &limits.canceller {
            canceller.0.add(&shared);
        }
        if shared.needs_watching() {
            WATCHER.unpark();
        }
        Budget { shared, most_states: limits.states }
    }

    /// The same budget, for a piece of work that is given up at this many states.
    pub fn with_most_states(&self, states: u64) -> Budget {
        Budget { most_states: Some(self.most_states.map_or(states, |most| most.min(states))), ..self.clone() }
    }

    pub fn unlimited() -> Budget {
        Budget::new(&Limits::default())
    }

    /// One relaxed atomic load, so cheap enough for inner loops.
    #[inline]
    pub fn poll(&self) -> Result<(), Spent> {
        match self.shared.alarm.load(Relaxed) {
            0 => Ok(()),
            alarm if alarm == Alarm::Time as u8 => Err(Spent::Time),
            alarm if alarm == Alarm::Memory as u8 => Err(Spent::Memory),
            _ => Err(Spent::Interrupt),
        }
    }

    pub fn interrupt(&self) {
        self.shared.raise(Alarm::Interrupt);
    }

    /// Asks before one large allocation, which could pass the memory limit between two polls.
    /// A refusal leaves the budget unspent, so the caller may try something smaller.
    pub fn reserve(&self, bytes: usize) -> Result<(), Spent> {
        self.poll()?;
        match self.shared.limits.memory {
            Some(limit) if bytes >= SMALL_ALLOCATION && memory::exceeds(limit, bytes as u64) => {
                Err(Spent::Memory)
            }
            _ => Ok(()),
        }
    }

    /// After much memory has been given back, lets the work go on if that was all that it lacked.
    pub fn has_room_again(&self) -> bool {
        if self.shared.limits.memory.is_some_and(|limit| !memory::exceeds(limit, 0)) {
            _ = self.shared.alarm.compare_exchange(Alarm::Memory as u8, 0, Relaxed, Relaxed);
            WATCHER.unpark();
        }
        self.poll().is_ok() && !LIVE.interrupted.load(Relaxed)
    }

    /// Reports the states held by the current phase, and holds them against the limit.
    #[inline]
    pub fn count_states(&self, states: u64) -> Result<(), Spent> {
        self.shared.report.states.store(states, Relaxed);
        if self.most_states.is_some_and(|limit| states > limit) {
            return Err(Spent::States);
        }
        self.poll()
    }

    /// The same for work that can be left unfinished, and so need not fail at the limit.
    pub fn allows_states(&self, states: u64) -> Result<bool, Spent> {
        match self.count_states(states) {
            Err(Spent::States) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub fn threads(&self) -> usize {
        self.shared.limits.threads.unwrap_or(1)
    }

    pub fn enter(&self, phase: Phase) {
        let mut stopwatch = lock(&self.shared.report.stopwatch);
        if stopwatch.running.is_none_or(|running| running.0 != phase) {
            stopwatch.book();
            stopwatch.running = Some((phase, Instant::now()));
        }
    }

    /// The time so far in each phase that has been entered.
    pub fn phases(&self) -> Vec<(Phase, Duration)> {
        let mut stopwatch = lock(&self.shared.report.stopwatch);
        stopwatch.book();
        stopwatch.times.clone().into_iter().collect()
    }

    /// The bytes that the process may still take, if there is a limit. This asks the operating system.
    pub fn memory_left(&self) -> Option<u64> {
        self.shared.limits.memory.map(|limit| limit.saturating_sub(memory::resident()))
    }

    /// Runs the work, and meanwhile reports its progress from another thread, four times a second.
    pub fn reporting<T>(&self, mut report: impl FnMut(Progress) + Send, work: impl FnOnce() -> T) -> T {
        let (running, finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while finished.recv_timeout(REPORT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    report(self.progress());
                }
            });
            let _running = running;
            work()
        })
    }

    pub fn progress(&self) -> Progress {
        let phase = lock(&self.shared.report.stopwatch).phase();
        Progress {
            phase,
            states: self.shared.report.states.load(Relaxed),
            resident_bytes: memory::resident(),
            elapsed: self.shared.started.elapsed(),
        }
    }
}

impl Shared {
    fn raise(&self, alarm: Alarm) {
        let _ = self.alarm.compare_exchange(0, alarm as u8, Relaxed, Relaxed);
    }

    fn needs_watching(&self) -> bool {
        (self.limits.time.is_some() || self.limits.memory.is_some()) && self.alarm.load(Relaxed) == 0
    }

    fn watch(&self) {
        if self.limits.time.is_some_and(|limit| self.started.elapsed() >= limit) {
            self.raise(Alarm::Time);
        } else if self.limits.memory.is_some_and(|limit| memory::exceeds(limit, 0)) {
            self.raise(Alarm::Memory);
        }
    }
}

/// Spends every budget, now and from now on. It takes a lock, so call it from a thread, as `ctrlc` does.
pub fn interrupt() {
    LIVE.interrupt();
}

/// All that are in use.
static LIVE: Registry = Registry::new();

/// Stops checks from another thread. Its clones are the same handle.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<Registry>);

impl Canceller {
    /// Every check that has this handle, now or later, soon ends with an unknown verdict.
    pub fn cancel(&self) {
        self.0.interrupt();
    }
}

/// Budgets that are interrupted together.
#[derive(Debug, Default)]
struct Registry {
    budgets: Mutex<Vec<Weak<Shared>>>,
    interrupted: AtomicBool,
}

impl Registry {
    const fn new() -> Registry {
        Registry { budgets: Mutex::new(Vec::new()), interrupted: AtomicBool::new(false) }
    }

    fn add(&self, budget: &Arc<Shared>) {
        let mut budgets = lock(&self.budgets);
        if budgets.len() == budgets.capacity() {
            budgets.retain(|budget| budget.strong_count() > 0);
        }
        budgets.push(Arc::downgrade(budget));
        if self.interrupted.load(Relaxed) {
            budget.raise(Alarm::Interrupt);
        }
    }

    fn all(&self) -> Vec<Arc<Shared>> {
        lock(&self.budgets).iter().filter_map(Weak::upgrade).collect()
    }

    fn interrupt(&self) {
        self.interrupted.store(true, Relaxed);
        for budget in &self.all() {
            budget.raise(Alarm::Interrupt);
        }
    }
}

/// One thread watches the clock and the memory for all budgets, and sleeps while none has a limit.
static WATCHER: LazyLock<Thread> = LazyLock::new(|| {
    let watch = || loop {
        thread::sleep(Duration::from_millis(5));
        let mut budgets = LIVE.all();
        budgets.retain(|budget| budget.needs_watching());
        for budget in &budgets {
            budget.watch();
        }
        if budgets.is_empty() {
            thread::park();
        }
    };
    thread::spawn::<_, ()>(watch).thread().clone()
});
