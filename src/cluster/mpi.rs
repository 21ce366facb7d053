//! The transport over MPI.

use std::collections::VecDeque;

use mpi::environment::Universe;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Equivalence, Source};
use mpi::{Tag, Threading};

use super::Rank;
use super::transport::{Lane, Transport};

/// The exit status of an unknown verdict.
const ABORTED: i32 = 3;

/// A message on its way out or in.
struct Transfer {
    /// It refers to `words`, which are not touched until it is complete.
    request: Option<Request<'static, [u64]>>,
    words: Vec<u64>,
}

impl Transfer {
    fn start(
        mut words: Vec<u64>,
        start: impl FnOnce(&'static mut [u64]) -> Request<'static, [u64]>,
    ) -> Transfer {
        // SAFETY: moving a vector does not move its items. They are read or freed only after `is_complete`
        // or `drop` has seen the end of the request, which holds the only reference.
        let borrowed = unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr(), words.len()) };
        Transfer { request: Some(start(borrowed)), words }
    }

    fn is_complete(&mut self) -> bool {
        self.request = self.request.take().and_then(|request| request.test().err());
        self.request.is_none()
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if let Some(request) = self.request.take() {
            request.wait();
        }
    }
}

pub struct Mpi {
    /// For each lane.
    sending: [VecDeque<Transfer>; 2],
    receiving: [Option<(Rank, Transfer)>; 2],
    neighbours: usize,
    world: SimpleCommunicator,
    /// It ends MPI, so it is dropped last.
    _universe: Universe,
}

// SAFETY: MPI has granted `Threading::Serialized`, so any thread may call it, one at a time. Every call that
// goes beyond its own rank and size takes `&mut self`, and there is one `Mpi` in a process.
unsafe impl Send for Mpi {}

impl Mpi {
    /// The same thread must drop it.
    pub fn start() -> Result<Mpi, &'static str> {
        let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or("MPI can be started only once in a process")?;
        if threading < Threading::Serialized {
            return Err("this MPI library was built without support for threads");
        }
        let world = universe.world();
        let neighbours = world.split_shared(0).size() as usize;
        Ok(Mpi {
            sending: Default::default(),
            receiving: Default::default(),
            neighbours,
            world,
            _universe: universe,
        })
    }
}

impl Transport for Mpi {
    fn rank(&self) -> Rank {
        Rank(self.world.rank() as u32)
    }

    fn size(&self) -> usize {
        self.world.size() as usize
    }

    fn neighbours(&self) -> usize {
        self.neighbours
    }

    fn send(&mut self, to: Rank, lane: Lane, words: Vec<u64>) {
        let sending = &mut self.sending[lane as usize];
        while sending.front_mut().is_some_and(Transfer::is_complete) {
            sending.pop_front();
        }
        let receiver = self.world.process_at_rank(to.0 as i32);
        sending.push_back(Transfer::start(words, |words| match lane {
            Lane::Control => receiver.immediate_send_with_tag(StaticScope, &*words, lane as Tag),
            Lane::States => receiver.immediate_synchronous_send_with_tag(StaticScope, &*words, lane as Tag),
        }));
    }

    fn has_backlog(&mut self, lane: Lane, count: usize) -> bool {
        let sending = &mut self.sending[lane as usize];
        if sending.len() >= count {
            sending.retain_mut(|transfer| !transfer.is_complete());
        }
        sending.len() >= count
    }

    fn receive(&mut self, lane: Lane) -> Option<(Rank, Vec<u64>)> {
        let receiving = &mut self.receiving[lane as usize];
        if receiving.is_none() {
            let (message, status) = self.world.any_process().immediate_matched_probe_with_tag(lane as Tag)?;
            let words = vec![0; status.count(u64::equivalent_datatype()) as usize];
            let transfer =
                Transfer::start(words, |words| message.immediate_matched_receive_into(StaticScope, words));
            *receiving = Some((Rank(status.source_rank() as u32), transfer));
        }
        let (from, mut transfer) = receiving.take_if(|(_, transfer)| transfer.is_complete())?;
        Some((from, std::mem::take(&mut transfer.words)))
    }

    fn abort(self: Box<Self>) {
        self.world.abort(ABORTED)
    }
}
