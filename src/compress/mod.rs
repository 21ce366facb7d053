//! Graph compression.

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
