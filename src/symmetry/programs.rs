//! The names in the states of programs, and their permutation. Here `None` means that a state holds something that only the
//! interpreter can read.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::labelling::{Labelling, Mention};
use super::{NameId, Permutation};
use crate::budget::Spent;
use crate::cspm::compiled::code::{Entry, Source};
use crate::cspm::compiled::store::{Store, mix};
use crate::cspm::compiled::word::{Header, Kind, Sort, Word};
use crate::cspm::compiled::{Listing, Worker};
use crate::cspm::eval::{Evaluator, Name, Uses};
use crate::cspm::program::Program;
use crate::cspm::types::{Selector, SortId, Sorts};
use crate::stack::deeper;

/// The steps of the walk along which a program is seen to commute with permutations.
const WALK_LENGTH: usize = 100;

pub type Items = SmallVec<[Word; 16]>;

pub struct Programs {
    sorts: Sorts,
    /// The sorts of the items of each call, and of the fields of each tag.
    inputs: FxHashMap<Entry, Vec<SortId>>,
    fields: Vec<Vec<SortId>>,
    /// Each name as a word, and the way back. A number is known by its sort too.
    words: Vec<Word>,
    ids: FxHashMap<(Word, Option<SortId>), NameId>,
}

/// Adds the code that a state refers to.
pub fn sources_in(word: Word, program: &Program, store: &Store, sources: &mut Vec<Source>) -> Option<()> {
    if word.sort() != Sort::Process {
        return word.is_data().then_some(());
    }
    let node = store.node(word);
    match node.header.kind() {
        Kind::Term => return None,
        kind if has_entry(kind) => sources.push(program.source(Entry(node.header.detail()))),
        _ => {}
    }
    node.items.iter().try_for_each(|&item| deeper(|| sources_in(item, program, store, sources)))
}

fn has_entry(kind: Kind) -> bool {
    matches!(kind, Kind::Call | Kind::Choice | Kind::Internal | Kind::Function | Kind::Lambda)
}

/// If the order of a node's items means nothing, how many of them go together.
fn unordered(kind: Kind) -> Option<usize> {
    match kind {
        Kind::Set | Kind::External | Kind::Interleave | Kind::Shared => Some(1),
        Kind::Map => Some(2),
        _ => None,
    }
}

/// Those of a collection, a compound value or a process.
fn parts(word: Word, store: &Store) -> Option<(Header, Items)> {
    if word.is_interned() {
        let node = store.node(word);
        return Some((node.header, node.items.into()));
    }
    let (kind, items) = store.spelled_out(word)?;
    Some((Header::new(kind, 0, items.len()), items))
}

impl Programs {
    pub fn new(names: &[Option<Name>], uses: &Uses, sorts: &Sorts, evaluator: &Evaluator) -> Programs {
        let found = |list: &[SortId]| Vec::from_iter(list.iter().map(|&sort| sorts.find(sort)));
        let mut programs = Programs {
            sorts: sorts.clone(),
            inputs: uses.inputs.iter().map(|(&entry, inputs)| (entry, found(inputs))).collect(),
            fields: evaluator.tagged().into_iter().map(|symbol| found(sorts.of_fields(symbol))).collect(),
            words: Vec::new(),
            ids: FxHashMap::default(),
        };
        for (id, name) in (0..).map(NameId).zip(names) {
            let (word, sort) = match *name {
                Some(Name::Constant(tag)) => (Some(Word::new(Sort::Tag, tag.0.into())), None),
                Some(Name::Number(sort, number)) => (Word::int(number), Some(sort)),
                None => (None, None),
            };
            programs.words.push(word.unwrap_or(Word::UNSET));
            programs.ids.extend(word.map(|word| ((word, sort), id)));
        }
        programs
    }

    fn id(&self, word: Word, sort: Option<SortId>) -> Option<NameId> {
        self.ids.get(&(word, sort.filter(|_| word.sort() == Sort::Int))).copied()
    }

    /// The sort of each item of a node that has the given one.
    fn item_sorts(&self, header: Header, sort: Option<SortId>) -> Option<impl Fn(usize) -> Option<SortId>> {
        let kind = header.kind();
        let listed: &[SortId] = match kind {
            Kind::Term => return None,
            Kind::Data => &self.fields[header.detail() as usize],
            _ if has_entry(kind) => self.inputs.get(&Entry(header.detail()))?,
            _ => &[],
        };
        Some(move |position| match kind {
            Kind::Tuple => self.sorts.part(sort, Selector::Item(position)),
            Kind::Dot => self.sorts.part(sort, Selector::Piece(position)),
            Kind::Map if position % 2 == 0 => self.sorts.part(sort, Selector::Key),
            Kind::Seq | Kind::Set | Kind::Map => self.sorts.part(sort, Selector::Member),
            _ => listed.get(position).copied(),
        })
    }

    fn permuted(
        &self,
        word: Word,
        sort: Option<SortId>,
        permutation: &Permutation,
        store: &Store,
    ) -> Option<Word> {
        match word.sort() {
            Sort::Foreign => None,
            Sort::Scalar => Some(word),
            Sort::Int | Sort::Tag => {
                Some(self.id(word, sort).map_or(word, |id| self.words[permutation[id.index()].index()]))
            }
            _ => {
                let (header, mut items) = parts(word, store)?;
                let has_changed = deeper(|| self.permute(header, &mut items, sort, permutation, store))?;
                if has_changed { store.intern(header, &items) } else { Some(word) }
            }
        }
    }

    /// The items of a node. Says whether any has changed.
    pub fn permute(
        &self,
        header: Header,
        items: &mut [Word],
        sort: Option<SortId>,
        permutation: &Permutation,
        store: &Store,
    ) -> Option<bool> {
        let sort_at = self.item_sorts(header, sort)?;
        let mut has_changed = false;
        for (position, item) in items.iter_mut().enumerate() {
            let image = self.permuted(*item, sort_at(position), permutation, store)?;
            has_changed |= std::mem::replace(item, image) != image;
        }
        match unordered(header.kind()) {
            Some(1) if !items.is_sorted() => items.sort_unstable(),
            Some(2) if has_changed => items.as_chunks_mut::<2>().0.sort_unstable(),
            _ => return Some(has_changed),
        }
        Some(true)
    }

    /// Adds the facts of a state, whose component mentions some names itself. `pending` is working memory.
    pub fn describe(
        &self,
        (header, items): (Header, &[Word]),
        own: &[Mention],
        salt: u32,
        store: &Store,
        labelling: &mut Labelling,
        pending: &mut Vec<Mention>,
    ) -> Option<()> {
        pending.clear();
        pending.extend_from_slice(own);
        let mut reader = Reader { programs: self, store, labelling, pending, salt };
        let content = reader.node(header, items, None, 0)?;
        reader.close(0, content);
        Some(())
    }

    /// A second opinion on the reading of the text: along a random walk, permuted states must have permuted steps.
    pub fn commutes(
        &self,
        start: Word,
        permutations: &[Vec<NameId>],
        worker: &mut Worker,
    ) -> Result<bool, Spent> {
        let store = worker.store();
        let identity = Vec::from_iter((0..self.words.len()).map(NameId::new));
        let mut random = fastrand::Rng::with_seed(0);
        let mut state = start;
        for permutation in permutations.iter().cycle().take(WALK_LENGTH) {
            let Some(image) = self.permuted(state, None, permutation, store) else { return Ok(false) };
            let [own, others] = [steps(state, worker)?, steps(image, worker)?];
            let under = |steps: &[[Word; 2]], permutation: &Permutation| {
                let step = |step: &[Word; 2]| {
                    Some([
                        self.permuted(step[0], None, permutation, store)?,
                        self.permuted(step[1], None, permutation, store)?,
                    ])
                };
                steps.iter().map(step).collect::<Option<std::collections::BTreeSet<_>>>()
            };
            if under(&own, permutation).is_none_or(|expected| Some(expected) != under(&others, &identity)) {
                return Ok(false);
            }
            state = random.choice(&own).map_or(start, |step| step[1]);
        }
        Ok(true)
    }
}

/// The events and targets, but for those of wide inputs.
fn steps(state: Word, worker: &mut Worker) -> Result<Vec<[Word; 2]>, Spent> {
    let node = worker.node(state);
    worker.expand(node.header, node.items, Listing::Narrow)?;
    let mut steps = Vec::new();
    for step in worker.steps.clone().into_iter().filter(|step| step.event != Word::FAULT) {
        steps.push([step.event, worker.intern(step.target).ok_or(Spent::Memory)?]);
    }
    Ok(steps)
}

/// The role of a name is its path from the top of a state. A compound member of a set, or an entry of a map, is a fact of its own.
struct Reader<'a> {
    programs: &'a Programs,
    store: &'a Store,
    labelling: &'a mut Labelling,
    /// The mentions of the facts that are being read.
    pending: &'a mut Vec<Mention>,
    salt: u32,
}

impl Reader<'_> {
    /// Gives a hash of all but its names.
    fn word(&mut self, word: Word, sort: Option<SortId>, path: u64) -> Option<u64> {
        match word.sort() {
            Sort::Foreign => None,
            Sort::Scalar => Some(word.0),
            Sort::Int | Sort::Tag => {
                let Some(name) = self.programs.id(word, sort) else { return Some(word.0) };
                self.pending.push(Mention { name, role: path as u32 });
                Some(Word::UNSET.0)
            }
            _ => {
                let (header, items) = parts(word, self.store)?;
                deeper(|| self.node(header, &items, sort, path))
            }
        }
    }

    fn node(&mut self, header: Header, items: &[Word], sort: Option<SortId>, path: u64) -> Option<u64> {
        let sort_at = self.programs.item_sorts(header, sort)?;
        let together = unordered(header.kind());
        let path = mix(path, header.0);
        let mut content = header.0;
        for group in items.chunks(together.unwrap_or(items.len().max(1))) {
            let start = self.pending.len();
            let mut own = 0;
            for (position, &item) in group.iter().enumerate() {
                own = mix(own, self.word(item, sort_at(position), mix(path, position as u64))?);
            }
            content = content.wrapping_add(own);
            if together.is_some() && self.pending.len() > start + 1 {
                self.close(start, own);
            } else if together.is_some() {
                for mention in &mut self.pending[start..] {
                    mention.role = mix(mention.role.into(), own) as u32;
                }
            }
        }
        Some(content)
    }

    /// Makes a fact of the last mentions.
    fn close(&mut self, start: usize, content: u64) {
        // A fact mentions each name once, in all its roles together.
        self.pending[start..].sort_unstable_by_key(|mention| mention.name);
        let mut end = start;
        let mut position = start;
        while let Some(&Mention { name, .. }) = self.pending.get(position) {
            let mut roles = 0;
            for same in self.pending[position..].iter().take_while(|other| other.name == name) {
                roles += u64::from(same.role);
                position += 1;
            }
            self.pending[end] = Mention { name, role: mix(0, roles) as u32 };
            end += 1;
        }
        self.pending.truncate(end);
        self.labelling.add(&self.pending[start..], mix(self.salt.into(), content) as u32 | 1);
        self.pending.truncate(start);
    }
}
