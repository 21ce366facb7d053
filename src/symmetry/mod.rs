//! Symmetries of a network, and a representative for each orbit of its states.
//!
//! A *name* is a constant of a datatype, a number of some sort, or one of several like components. A *class* is a set of
//! names of which any two can be exchanged, and the group is made of all the permutations within classes.
//!
//! - `naming` proposes families of names, from the script.
//! - `finder` splits those into classes. It confirms each exchange on the rules (`graph`) and on every edge of every table
//!   (`tables`), so for tables nothing rests on the text. A program has no table, and rests on `cspm/eval/uses.rs`.
//! - `action` tabulates what the group does to the states of components, and `programs` works it out on compiled values.
//! - `labelling` orders the names of a state by how they are used in it, and `representatives` renames the state to that order.
//!
//! The initial state need not be symmetric. An exchange maps steps to steps and faults to faults, and that is enough.

mod action;
mod finder;
mod graph;
mod labelling;
mod naming;
mod programs;
mod representatives;
mod tables;
#[cfg(test)]
mod tests;

use std::ops::Range;

use num_bigint::BigUint;

pub use finder::{Class, Finder};
pub use naming::{EXPRESSION_WORK, Naming};
pub use representatives::{Representatives, Scratch};

use crate::cspm::eval::Name;
use crate::cspm::types::Sorts;
use action::Action;
use programs::Programs;

id!(
    /// Those of one class are consecutive.
    NameId
);
id!(
    /// A state of a component, together with that component. Bisimilar states are one.
    LocalId
);

/// For each name, its image.
pub type Permutation = [NameId];

pub struct Group {
    pub classes: Vec<Class>,
    pub sorts: Sorts,
    ranges: Vec<Range<usize>>,
    /// A like component has none, and nor has the blank, which comes last.
    names: Vec<Option<Name>>,
    action: Action,
    /// For each component and then the observer, if there is one: the local state that each of its own is.
    locals: Vec<Vec<LocalId>>,
    /// For each local state, its component and the least state of that which it stands for.
    places: Vec<(usize, u32)>,
    programs: Option<Programs>,
}

impl Group {
    pub fn identity(&self) -> Vec<NameId> {
        (0..self.names.len()).map(NameId::new).collect()
    }

    pub fn image(&self, name: Name, permutation: &Permutation) -> Name {
        let position = self.names.iter().position(|&own| own == Some(name));
        position.and_then(|position| self.names[permutation[position].index()]).unwrap_or(name)
    }

    pub fn order(&self) -> BigUint {
        self.classes.iter().flat_map(|class| 1..=class.size).map(BigUint::from).product()
    }
}

/// The order of the group that some classes make. It may be infinite.
pub fn rough_order(sizes: impl IntoIterator<Item = usize>) -> f64 {
    sizes.into_iter().flat_map(|size| 1..=size).map(|factor| factor as f64).product()
}

/// Spreads the bits of a word, so that sums of the results seldom collide.
#[inline(always)]
fn scramble(word: u64) -> u64 {
    crate::cspm::compiled::store::mix(0, word)
}
