//! What one rank has heard from the others.

use std::collections::VecDeque;

use super::Rank;
use super::transport::{Lane, Transport};
use crate::budget::{Budget, Spent};

/// In ticks of the watcher. They are counted, not timed, so that a job may be suspended and resumed.
const PULSE_INTERVAL: u32 = 100;
pub const LONGEST_SILENCE: u32 = 12_000;

/// What goes by [`Lane::Control`].
pub enum Message {
    /// A rank's part of something that all gather.
    Round { topic: u64, words: Vec<u64> },
    /// Its last word in a job, with the cause if that was cut short.
    Leave(Option<Spent>),
    /// It is alive.
    Pulse,
    /// Its last word of all.
    Close,
}

impl Message {
    /// The kind comes last.
    fn encode(&self) -> Vec<u64> {
        match self {
            Message::Round { topic, words } => [words, &[*topic, 0][..]].concat(),
            Message::Leave(cause) => {
                let json = serde_json::to_vec(cause).expect("a cause is plain data");
                json.into_iter().map(u64::from).chain([1]).collect()
            }
            Message::Pulse => vec![2],
            Message::Close => vec![3],
        }
    }

    fn decode(mut words: Vec<u64>) -> Option<Message> {
        Some(match words.pop()? {
            0 => Message::Round { topic: words.pop()?, words },
            1 => {
                let json = Vec::from_iter(words.into_iter().map(|word| word as u8));
                Message::Leave(serde_json::from_slice(&json).ok()?)
            }
            2 => Message::Pulse,
            _ => Message::Close,
        })
    }
}

pub struct Peer {
    pub rank: Rank,
    /// Its rounds and leaves, in order.
    pub inbox: VecDeque<Message>,
    is_closed: bool,
    silence: u32,
}

impl Peer {
    pub fn is_lost(&self) -> bool {
        self.silence > LONGEST_SILENCE
    }

    /// Whether nothing more will come from it.
    pub fn is_gone(&self) -> bool {
        self.is_closed || self.is_lost()
    }

    /// What it said on leaving the present job, if it has.
    pub fn parting(&self) -> Option<&Option<Spent>> {
        self.inbox.iter().find_map(|message| match message {
            Message::Leave(cause) => Some(cause),
            _ => None,
        })
    }
}

/// One question, which all ranks have begun.
#[derive(Default)]
pub struct Job {
    pub budget: Option<Budget>,
    /// Why it was cut short.
    pub cause: Option<Spent>,
    pub has_left: bool,
}

#[derive(Default)]
pub struct Link {
    rank: Rank,
    /// A rank that is alone has none, and no peers.
    pub transport: Option<Box<dyn Transport>>,
    pub peers: Vec<Peer>,
    pub job: Option<Job>,
    pub is_closing: bool,
    ticks: u32,
}

impl Link {
    pub fn new(transport: Box<dyn Transport>) -> Link {
        let rank = transport.rank();
        let others = (0..transport.size()).map(Rank::new).filter(|&other| other != rank);
        let peer = |rank| Peer { rank, inbox: VecDeque::new(), is_closed: false, silence: 0 };
        Link { rank, transport: Some(transport), peers: others.map(peer).collect(), ..Link::default() }
    }

    pub fn broadcast(&mut self, message: &Message) {
        self.send(message, |_| true);
    }

    fn send(&mut self, message: &Message, is_meant: impl Fn(Rank) -> bool) {
        let Some(transport) = &mut self.transport else { return };
        let words = message.encode();
        for peer in self.peers.iter().filter(|peer| is_meant(peer.rank) && !peer.is_lost()) {
            transport.send(peer.rank, Lane::Control, words.clone());
        }
    }

    pub fn receive(&mut self, lane: Lane) -> Option<(Rank, Vec<u64>)> {
        self.transport.as_mut()?.receive(lane)
    }

    pub fn has_backlog(&mut self, lane: Lane, count: usize) -> bool {
        self.transport.as_mut().is_some_and(|transport| transport.has_backlog(lane, count))
    }

    /// Takes what has come, and stops the job if another rank has.
    pub fn listen(&mut self) {
        while let Some((from, words)) = self.receive(Lane::Control) {
            let peer = &mut self.peers[from.index() - usize::from(from > self.rank)];
            if peer.is_lost() {
                continue;
            }
            peer.silence = 0;
            match Message::decode(words) {
                Some(Message::Pulse) => {}
                Some(Message::Close) | None => peer.is_closed = true,
                Some(message) => peer.inbox.push_back(message),
            }
        }
        self.heed();
    }

    /// Stops the job if what has come says so.
    pub fn heed(&mut self) {
        if self.job.as_ref().is_none_or(|job| job.has_left) {
            return;
        }
        let trouble = |peer: &Peer| match peer.parting() {
            None if peer.is_gone() => Some(Spent::OnRank(peer.rank.0, Box::new(Spent::Silence))),
            parting => parting.cloned().flatten(),
        };
        let has_finished = |peer: &Peer| matches!(peer.inbox.front(), Some(Message::Leave(_)));
        if let Some(cause) = self.peers.iter().find_map(trouble) {
            self.stop(cause);
        } else if self.rank != Rank::FIRST && has_finished(&self.peers[0]) {
            // Nobody would hear what this rank finds.
            self.leave(None);
            self.stop(Spent::Interrupt);
        }
    }

    /// Cuts the job short, here and everywhere. The first cause stays.
    pub fn stop(&mut self, cause: Spent) {
        self.leave(Some(cause.clone()));
        if let Some(job) = &mut self.job {
            job.cause.get_or_insert(cause);
            job.budget.iter().for_each(Budget::interrupt);
        }
    }

    pub fn leave(&mut self, cause: Option<Spent>) {
        let Some(job) = self.job.as_mut().filter(|job| !job.has_left) else { return };
        job.has_left = true;
        job.cause.clone_from(&cause);
        self.broadcast(&Message::Leave(cause));
    }

    /// Between jobs, any states that come are of one that was cut short.
    pub fn discard_states(&mut self) {
        while self.receive(Lane::States).is_some() {}
    }

    /// Whether some rank is at another step than the one of this topic, and will never come to it.
    pub fn is_out_of_step(&self, expected: u64) -> bool {
        let mut next = self.peers.iter().filter_map(|peer| peer.inbox.front());
        next.any(|message| !matches!(message, Message::Round { topic, .. } if *topic == expected))
    }

    /// The first rank and each other one watch each other.
    pub fn tick(&mut self) {
        let rank = self.rank;
        let is_watched = |other: Rank| rank == Rank::FIRST || other == Rank::FIRST;
        self.ticks = (self.ticks + 1) % PULSE_INTERVAL;
        if self.ticks == 0 && !self.is_closing {
            self.send(&Message::Pulse, is_watched);
        }
        for peer in self.peers.iter_mut().filter(|peer| is_watched(peer.rank) && !peer.is_gone()) {
            peer.silence += 1;
        }
        self.listen();
    }
}
