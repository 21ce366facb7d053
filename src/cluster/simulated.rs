//! Ranks as threads of one process, for tests. Messages of different senders and lanes overtake one another at random.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::transport::{Lane, Transport};
use super::{Cluster, Rank};
use crate::parallel::lock;

/// By sender, receiver and lane.
type Queues = Vec<Vec<[VecDeque<Vec<u64>>; 2]>>;

struct Simulated {
    rank: Rank,
    size: usize,
    queues: Arc<Mutex<Queues>>,
    random: fastrand::Rng,
}

impl Transport for Simulated {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn neighbours(&self) -> usize {
        self.size
    }

    fn send(&mut self, to: Rank, lane: Lane, words: Vec<u64>) {
        lock(&self.queues)[self.rank.index()][to.index()][lane as usize].push_back(words);
    }

    fn has_backlog(&mut self, lane: Lane, count: usize) -> bool {
        let queues = lock(&self.queues);
        queues[self.rank.index()].iter().map(|lanes| lanes[lane as usize].len()).sum::<usize>() >= count
    }

    fn receive(&mut self, lane: Lane) -> Option<(Rank, Vec<u64>)> {
        let from = self.random.usize(..self.size);
        let words = lock(&self.queues)[from][self.rank.index()][lane as usize].pop_front()?;
        Some((Rank::new(from), words))
    }

    fn abort(self: Box<Self>) {}
}

pub fn clusters(size: usize) -> Vec<Cluster> {
    let queues = Arc::new(Mutex::new(vec![vec![Default::default(); size]; size]));
    let cluster = |rank: usize| {
        let random = fastrand::Rng::with_seed(rank as u64);
        Cluster::over(Box::new(Simulated { rank: Rank::new(rank), size, queues: queues.clone(), random }))
    };
    (0..size).map(cluster).collect()
}

/// Runs the work on each of so many ranks, and gives their results in order.
pub fn on_ranks<T: Send>(size: usize, work: impl Fn(&Arc<Cluster>) -> T + Sync) -> Vec<T> {
    let run = |cluster: Cluster| {
        let cluster = Arc::new(cluster);
        let result = crate::checker::guarded(|| crate::stack::roomy(|| work(&cluster)));
        cluster.close();
        result.expect("no rank panics")
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(clusters(size).into_iter().map(|cluster| scope.spawn(|| run(cluster))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
