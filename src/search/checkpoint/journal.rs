//! The saved levels of one search.
//!
//! Each run that adds levels starts a *segment*: a folder, with a file for each of its ranks. A later run may have any
//! number of ranks, since it sends the states that it reads to their new owners.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::records::{Flaw, Reader, Writer};
use crate::budget::Spent;
use crate::cluster::Cluster;
use crate::digest::Digest;
use crate::parallel::lock;
use crate::search::shared::Yield;
use crate::search::{Search, Sharing, Space};

// The kinds of record. A level is one of the first, any number of the next two, and one of the last.
/// The digest of the search's history, and a count of transitions.
const BEGIN: u64 = 1;
/// A count, and a message with so many states.
const FLAGGED: u64 = 2;
const STATES: u64 = 3;
const END: u64 = 4;

/// The most states in a record.
const BLOCK: usize = 4096;

/// In the order of [`Flaw`].
const FLAWS: [&str; 3] = ["is missing or cannot be read", "is cut short", "is damaged"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    /// The depth of its first level.
    first: u64,
    ranks: u64,
}

impl Segment {
    fn named(name: &str) -> Option<Segment> {
        let (first, ranks) = name.strip_prefix("from-")?.split_once("-on-")?;
        let ranks = ranks.parse::<std::num::NonZero<u32>>().ok()?;
        Some(Segment { first: first.parse().ok()?, ranks: ranks.get().into() })
    }

    /// In order.
    fn all_in(folder: &Path) -> Vec<Segment> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut all = Vec::from_iter(entries.filter_map(|entry| Segment::named(entry.file_name().to_str()?)));
        all.sort_unstable();
        all
    }

    fn folder(self, search: &Path) -> PathBuf {
        search.join(format!("from-{}-on-{}", self.first, self.ranks))
    }

    fn file(self, search: &Path, rank: u64) -> PathBuf {
        self.folder(search).join(format!("{rank}.levels"))
    }

    fn seed(self, rank: u64) -> u64 {
        Digest::of([self.first, self.ranks, rank])
    }
}

pub struct Journal {
    folder: PathBuf,
    mode: Mode,
}

enum Mode {
    Reading {
        segments: Vec<Segment>,
        /// For each file of the present segment that this rank reads, where the present level starts and ends.
        places: Vec<[u64; 2]>,
        /// The depth of that level.
        depth: u64,
    },
    /// The file is made for the first level that is saved.
    Writing(Option<Writer>),
}

/// This rank's share of a level that has been found whole.
pub struct SavedLevel(Mutex<Vec<(PathBuf, Reader)>>);

pub enum Block {
    Transitions(u64),
    /// A count, and a message with so many states.
    Flagged(usize, Vec<u64>),
    States(usize, Vec<u64>),
}

impl SavedLevel {
    pub fn next_block(&self) -> Result<Option<Block>, Spent> {
        let mut readers = lock(&self.0);
        while let Some((path, reader)) = readers.last_mut() {
            let (kind, mut words) = reader.read().map_err(|_| changed(path))?;
            match kind {
                BEGIN => return Ok(Some(Block::Transitions(words[1]))),
                FLAGGED => return Ok(Some(Block::Flagged(words.remove(0) as usize, words))),
                STATES => return Ok(Some(Block::States(words.remove(0) as usize, words))),
                _ => _ = readers.pop(),
            }
        }
        Ok(None)
    }
}

fn changed(path: &Path) -> Spent {
    Spent::Disk(format!("{} changed while it was read", path.display()))
}

/// Where the next level of a file ends, if it has one with this history.
fn verify(mut reader: Reader, history: u64, search: &Search) -> Result<Option<u64>, Flaw> {
    if reader.offset == reader.size
        || !matches!(reader.read()?, (BEGIN, words) if words.len() == 2 && words[0] == history)
    {
        return Ok(None);
    }
    while search.context.budget.poll().is_ok() {
        if reader.read()?.0 == END {
            return Ok(Some(reader.offset));
        }
    }
    Ok(None)
}

impl Journal {
    pub fn new(folder: PathBuf) -> Journal {
        let segments = Segment::all_in(&folder);
        Journal { folder, mode: Mode::Reading { segments, places: Vec::new(), depth: 0 } }
    }

    /// The next level of the search, if every rank finds its share of it whole. Once one is not, it writes.
    pub fn find(
        &mut self,
        search: &Search,
        sharing: &Sharing,
        history: u64,
    ) -> Result<Option<SavedLevel>, Spent> {
        let Journal { folder, mode: Mode::Reading { segments, places, depth } } = self else {
            return Ok(None);
        };
        let cluster = &sharing.cluster;
        let wanted = search.depth() as u64 + 1;
        let segment = segments.iter().copied().rfind(|segment| segment.first <= wanted);
        let segment = segment.unwrap_or(Segment { first: 0, ranks: 0 });
        let own = (u64::from(cluster.rank.0)..segment.ranks).step_by(cluster.size);
        if segment.first == wanted {
            places.clear();
        } else if *depth < wanted {
            places.iter_mut().for_each(|[start, end]| *start = *end);
        }
        *depth = wanted;
        let open = |rank: u64, start| Reader::open(&segment.file(folder, rank), segment.seed(rank), start);
        // The segment, and then for a file that lacks the level, its number and any flaw.
        let mut report = vec![segment.first, segment.ranks];
        for (position, rank) in own.clone().enumerate() {
            places.resize(places.len().max(position + 1), [0, 0]);
            match open(rank, places[position][0]).and_then(|reader| verify(reader, history, search)) {
                Ok(Some(end)) => places[position][1] = end,
                Ok(None) => report.push(rank),
                Err(flaw) => report.extend([rank, flaw as u64]),
            }
            if report.len() > 2 {
                break;
            }
        }
        search.context.budget.poll()?;
        let reports = search.gather("resume", report)?;
        if segment.ranks > 0 && reports.iter().all(|report| *report == [segment.first, segment.ranks]) {
            let mut readers = Vec::new();
            for (rank, place) in own.zip(places) {
                let path = segment.file(folder, rank);
                let reader = open(rank, place[0]).map_err(|_| changed(&path))?;
                readers.push((path, reader));
            }
            return Ok(Some(SavedLevel(readers.into())));
        }
        for report in reports {
            if let [first, ranks, rank, flaw] = report[..] {
                let path = Segment { first, ranks }.file(folder, rank);
                lock(&sharing.log).notes.push(format!(
                    "the checkpoint's file {} {}, so the levels from depth {wanted} on were searched again",
                    path.display(),
                    FLAWS[flaw as usize]
                ));
            }
        }
        self.mode = Mode::Writing(None);
        Ok(None)
    }

    /// Adds this rank's part of the frontier, unless that was read.
    pub(in crate::search) fn save(
        &mut self,
        search: &Search,
        space: &dyn Space,
        cluster: &Cluster,
        history: u64,
        found: &Yield,
    ) -> Result<(), Spent> {
        let Journal { folder, mode: Mode::Writing(writer) } = self else { return Ok(()) };
        let failed = |error: io::Error| Spent::Disk(format!("{}: {error}", folder.display()));
        let writer = match writer {
            Some(writer) => writer,
            None => {
                let segment = Segment { first: search.depth() as u64, ranks: cluster.size as u64 };
                if cluster.is_first() {
                    start(folder, segment).map_err(failed)?;
                }
                search.agree()?;
                let rank = cluster.rank.0.into();
                writer
                    .insert(Writer::create(&segment.file(folder, rank), segment.seed(rank)).map_err(failed)?)
            }
        };
        let words = search.context.keys.words;
        let mut codec = space.codec(words);
        let mut message = Vec::new();
        writer.append(BEGIN, &[history, found.transitions]).map_err(failed)?;
        let mut append = |kind: u64, states: &[u64]| {
            for some in states.chunks(BLOCK * words) {
                search.context.budget.poll()?;
                message.clear();
                message.push((some.len() / words) as u64);
                codec.write(some, &mut message)?;
                writer.append(kind, &message).map_err(failed)?;
            }
            Ok::<_, Spent>(())
        };
        append(FLAGGED, &found.flagged)?;
        search.visit_frontier(|states| append(STATES, states))?;
        writer.append(END, &[]).and_then(|()| writer.flush()).map_err(failed)
    }
}

/// It takes the place of any that begin as deep or deeper.
fn start(folder: &Path, segment: Segment) -> io::Result<()> {
    for later in Segment::all_in(folder).iter().rev().take_while(|other| other.first >= segment.first) {
        std::fs::remove_dir_all(later.folder(folder))?;
    }
    std::fs::create_dir_all(segment.folder(folder))
}
