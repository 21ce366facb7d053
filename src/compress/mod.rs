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
}
