//! Events, and the semantic models in which processes are compared.

id!(
    /// The label of a transition. Whoever builds a graph numbers its events from [`Event::FIRST`].
    Event
);

impl Event {
    /// A hidden step.
    pub const TAU: Event = Event(0);
    /// Termination: a refusable event after which nothing happens.
    pub const TICK: Event = Event(1);
    /// Offered by a state whose evaluation failed. No operator can hide, rename or block it, so every
    /// reduction keeps it reachable.
    pub const FAULT: Event = Event(2);
    /// The first event that a script can name.
    pub const FIRST: Event = Event(3);

    /// Whether a script can name this event, and so hide, rename or synchronise on it.
    #[inline]
    pub fn is_named(self) -> bool {
        self >= Event::FIRST
    }
}

/// What an observer can tell about a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Model {
    Traces,
    Failures,
    FailuresDivergences,
    Revivals,
    RevivalsDivergences,
    RefusalTesting,
    RefusalTestingDivergences,
}

impl Model {
    pub const ALL: [Model; 7] = [
        Model::Traces,
        Model::Failures,
        Model::FailuresDivergences,
        Model::Revivals,
        Model::RevivalsDivergences,
        Model::RefusalTesting,
        Model::RefusalTestingDivergences,
    ];

    /// Whether divergence is observed, and anything is allowed after it.
    pub fn sees_divergence(self) -> bool {
        matches!(
            self,
            Model::FailuresDivergences | Model::RevivalsDivergences | Model::RefusalTestingDivergences
        )
    }

    /// Whether the model sees more than failures do, so that only bisimulations preserve it.
    pub fn is_finer_than_failures(self) -> bool {
        !matches!(self, Model::Traces | Model::Failures | Model::FailuresDivergences)
    }

    /// The letters between `[` and `=`.
    pub fn letters(self) -> &'static str {
        match self {
            Model::Traces => "T",
            Model::Failures => "F",
            Model::FailuresDivergences => "FD",
            Model::Revivals => "V",
            Model::RevivalsDivergences => "VD",
            Model::RefusalTesting => "R",
            Model::RefusalTestingDivergences => "RD",
        }
    }
}
