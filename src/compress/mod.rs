//! Graph compression. docs/compression.md says what each function preserves.

mod colour;
mod labelled;
#[cfg(test)]
mod naive;
mod partition;
mod quotient;
#[cfg(test)]
mod tests;
mod weak;

use crate::budget::{Budget, Spent};
use crate::event::Model;
use crate::lts::Lts;
use partition::Hidden;
use quotient::{contract_hidden_cycles, quotient};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compression {
    Sbisim,
    /// Divergence-preserving branching bisimulation.
    Bbisim,
    Dbisim,
    Wbisim,
    Normal,
    Lazynorm,
    Diamond,
    TauLoopFactor,
    ModelCompress,
    Explicate,
    Lazyenumerate,
}

/// For each state, a number below the count of states, which just the strongly bisimilar ones share.
pub fn bisimilar_classes(lts: &Lts, budget: &Budget) -> Result<Vec<usize>, Spent> {
    Ok(partition::refine(lts, Hidden::Ordinary, budget)?.into_iter().map(|block| block.index()).collect())
}

impl Compression {
    pub const NAMES: [(&str, Compression); 11] = [
        ("sbisim", Compression::Sbisim),
        ("bbisim", Compression::Bbisim),
        ("dbisim", Compression::Dbisim),
        ("wbisim", Compression::Wbisim),
        ("normal", Compression::Normal),
        ("lazynorm", Compression::Lazynorm),
        ("diamond", Compression::Diamond),
        ("tau_loop_factor", Compression::TauLoopFactor),
        ("model_compress", Compression::ModelCompress),
        ("explicate", Compression::Explicate),
        ("lazyenumerate", Compression::Lazyenumerate),
    ];

    pub fn named(name: &str) -> Option<Compression> {
        Compression::NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn name(self) -> &'static str {
        Compression::NAMES[self as usize].0
    }

    /// Whether it keeps what every model and every operator can see.
    pub fn is_bisimulation(self) -> bool {
        !matches!(
            self,
            Compression::Normal
                | Compression::Lazynorm
                | Compression::Diamond
                | Compression::ModelCompress
                | Compression::TauLoopFactor
        )
    }

    /// The result is equivalent to `lts` in `model`; in any but the traces model, in both F and FD.
    pub fn apply(self, lts: &Lts, model: Model, budget: &Budget) -> Result<Lts, Spent> {
        self.apply_within(u64::MAX, lts, model, budget)
    }

    /// After about `limit` steps of closure, it settles for the branching quotient.
    pub fn apply_within(self, limit: u64, lts: &Lts, model: Model, budget: &Budget) -> Result<Lts, Spent> {
        match self {
            Compression::Explicate | Compression::Lazyenumerate => Ok(lts.clone()),
            Compression::Sbisim => Ok(quotient(lts, &partition::refine(lts, Hidden::Ordinary, budget)?)),
            Compression::TauLoopFactor => Ok(contract_hidden_cycles(lts).reachable()),
            Compression::Bbisim => {
                let acyclic = contract_hidden_cycles(lts);
                let blocks = partition::refine(&acyclic.lts, Hidden::Inert, budget)?;
                Ok(acyclic.quotient(&blocks))
            }
            Compression::Dbisim | Compression::Wbisim => {
                // The branching quotient is cheap, and leaves few hidden steps to close over.
                let acyclic = contract_hidden_cycles(&Compression::Bbisim.apply(lts, model, budget)?);
                Ok(match weak::refine(&acyclic.lts, self == Compression::Wbisim, limit, budget)? {
                    Some(blocks) => acyclic.quotient(&blocks),
                    None => acyclic.reachable(),
                })
            }
            Compression::Normal | Compression::Lazynorm => {
                let small = Compression::Bbisim.apply(lts, model, budget)?;
                if small.is_deterministic() {
                    return Ok(small);
                }
                match labelled::normal(&small, model, limit, budget)? {
                    Some(normal) => Compression::Sbisim.apply(&normal, model, budget),
                    None => Ok(small),
                }
            }
            Compression::Diamond => {
                labelled::diamond(&Compression::Bbisim.apply(lts, model, budget)?, model, limit, budget)
            }
            Compression::ModelCompress => Compression::Sbisim.apply(
                &Compression::Diamond.apply_within(limit, lts, model, budget)?,
                model,
                budget,
            ),
        }
    }
}
