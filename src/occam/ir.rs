//! A program as a fixed set of threads, each a control-flow graph over scalar cells and binary channels.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, Range};
use std::rc::Rc;

use super::expr::{Expr, Scalar};
use crate::diagnostic::{Diagnostic, Span};

id!(
    /// One scalar of one instance of a variable.
    CellId
);
id!(
    /// A declaration in the source, with all its instances. It is tracked or forgotten as a whole.
    VariableId
);
id!(NodeId);
id!(ThreadId);
id!(ChannelId);

#[derive(Default)]
pub struct Program {
    pub cells: Vec<Cell>,
    pub variables: Vec<Variable>,
    pub nodes: Vec<Node>,
    pub threads: Vec<Thread>,
    pub channels: Vec<Channel>,
    /// The main process's channel parameters, and the placed channels that lead out of the program.
    pub ports: Vec<Port>,
    pub name: String,
    pub span: Span,
    pub has_priorities: bool,
    /// The nodes that only serve the program's own processes, at a lock or a barrier.
    pub services: BTreeSet<NodeId>,
    /// The assignments that take what an external routine gives, with its name.
    pub externals: BTreeMap<NodeId, String>,
    /// The assignments that take a reading of a placed variable.
    pub readings: BTreeMap<NodeId, Register>,
    /// If there are any readings, the assignments to placed variables.
    pub register_writes: BTreeMap<NodeId, Vec<Register>>,
    /// Whether placed variables may be written elsewhere too.
    pub has_unseen_writes: bool,
    /// Whether it subscripts an array whose contents are not modelled.
    pub has_unknown_elements: bool,
    /// The PROCs for which a stand-in was used.
    pub stand_ins: Vec<String>,
    /// What else was taken on trust in reading it.
    pub assumptions: Vec<String>,
}

/// A scalar of a placed variable.
#[derive(Clone)]
pub struct Register {
    pub name: Rc<str>,
    pub address: Expr,
    pub bytes: usize,
}

pub struct Cell {
    pub variable: VariableId,
    pub scalar: Scalar,
    /// Whether it is the whole of its variable.
    pub is_whole: bool,
}

pub struct Variable {
    pub name: String,
    pub span: Span,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Declared,
    /// A replicator's count of turns, with its limit if that is constant.
    Counter(Option<i64>),
    /// Holds a parameter or a result on its way.
    Temporary,
    /// A barrier's count, which is always kept.
    Exact,
}

pub struct Thread {
    pub name: String,
    pub entry: NodeId,
    /// Where it waits for work that may never come. There it does not keep the program from ending.
    pub idle: Option<NodeId>,
    pub is_forked: bool,
}

pub struct Channel {
    pub name: String,
    pub purpose: Purpose,
    pub is_shared: bool,
    pub tags: Rc<[String]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Declared,
    Environment,
    /// A CLAIM or a SYNC.
    Synchronisation,
    /// A step of the model's own, such as the start of a PAR's branch.
    Bookkeeping,
}

pub struct Port {
    pub name: String,
    pub dimensions: Vec<usize>,
    pub channels: Vec<ChannelId>,
}

pub struct Node {
    pub action: Action,
    pub thread: ThreadId,
    pub span: Span,
    /// The innermost call of one of the user's PROCs.
    pub call: Rc<str>,
    /// Zero is the most urgent.
    pub priority: usize,
}

pub enum Action {
    /// Simultaneous, from values to targets. With no pairs it is a jump.
    Assign {
        pairs: Vec<(Expr, Expr)>,
        next: NodeId,
    },
    Clock {
        target: Expr,
        next: NodeId,
    },
    /// `region` holds the nodes whose running it decides.
    Branch {
        arms: Vec<(Expr, NodeId)>,
        otherwise: NodeId,
        region: Range<usize>,
    },
    /// With no guards it is STOP.
    Alt(Vec<Guard>),
    /// What cannot be modelled, and why. Nothing is known of a run that comes here.
    Gap(Rc<Diagnostic>),
    End,
}

pub struct Guard {
    pub condition: Expr,
    pub offer: Offer,
    pub span: Span,
    /// For each ALT around it, outermost first: its position, and whether that ALT is PRI.
    pub rank: Vec<(usize, bool)>,
}

pub enum Offer {
    Skip(NodeId),
    Timeout {
        time: Expr,
        next: NodeId,
    },
    Send {
        channel: Expr,
        message: Message,
    },
    /// One case for every tag, in order.
    Receive {
        channel: Expr,
        cases: Vec<Message>,
    },
}

/// The fields are values in an output, and in an input targets, which are filled from left to right.
pub struct Message {
    pub tag: usize,
    pub fields: Vec<(Slot, Expr)>,
    pub next: NodeId,
}

/// A scalar's place in a message. The ends of a counted array need not agree on how many there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub item: usize,
    pub index: usize,
}

impl ChannelId {
    /// Channels come in pairs. The second ends an extended rendezvous, a CLAIM or a SYNC.
    pub fn twin(self) -> ChannelId {
        ChannelId(self.0 + 1)
    }

    pub fn first_of_pair(self) -> ChannelId {
        ChannelId(self.0 & !1)
    }

    pub fn expr(self) -> Expr {
        Expr::Constant(self.0.into())
    }

    /// Those that an expression may denote.
    pub fn all_of(channel: &Expr) -> Vec<ChannelId> {
        let mut all = Vec::new();
        channel.options(&mut |option| all.extend(option.constant().map(|id| ChannelId(id as u32))));
        all
    }
}

impl Message {
    pub fn signal(next: NodeId) -> Message {
        Message { tag: 0, fields: Vec::new(), next }
    }
}

impl Guard {
    pub fn outranks(&self, other: &Guard) -> bool {
        let parting = self.rank.iter().zip(&other.rank).find(|(mine, theirs)| mine != theirs);
        parting.is_some_and(|(mine, theirs)| mine.1 && mine.0 < theirs.0)
    }
}

impl Offer {
    pub fn channel(&self) -> Option<&Expr> {
        match self {
            Offer::Send { channel, .. } | Offer::Receive { channel, .. } => Some(channel),
            Offer::Skip(_) | Offer::Timeout { .. } => None,
        }
    }

    pub fn messages(&self) -> &[Message] {
        match self {
            Offer::Send { message, .. } => std::slice::from_ref(message),
            Offer::Receive { cases, .. } => cases,
            Offer::Skip(_) | Offer::Timeout { .. } => &[],
        }
    }

    /// Where it leads, if it needs no partner.
    pub fn exit(&self) -> Option<NodeId> {
        match self {
            Offer::Skip(next) | Offer::Timeout { next, .. } => Some(*next),
            Offer::Send { .. } | Offer::Receive { .. } => None,
        }
    }

    pub fn is_send(&self) -> bool {
        matches!(self, Offer::Send { .. })
    }
}

impl Action {
    pub fn guards(&self) -> &[Guard] {
        if let Action::Alt(guards) = self { guards } else { &[] }
    }

    pub fn successors(&self) -> Vec<NodeId> {
        match self {
            Action::Assign { next, .. } | Action::Clock { next, .. } => vec![*next],
            Action::Branch { arms, otherwise, .. } => {
                arms.iter().map(|arm| arm.1).chain([*otherwise]).collect()
            }
            Action::Alt(guards) => (guards.iter().map(|guard| &guard.offer))
                .flat_map(|offer| offer.messages().iter().map(|message| message.next).chain(offer.exit()))
                .collect(),
            Action::Gap(_) | Action::End => Vec::new(),
        }
    }

    /// What decides where it goes, and on which channels.
    pub fn tests(&self) -> Vec<&Expr> {
        match self {
            Action::Branch { arms, .. } => arms.iter().map(|arm| &arm.0).collect(),
            _ => (self.guards().iter())
                .flat_map(|guard| std::iter::once(&guard.condition).chain(guard.offer.channel()))
                .collect(),
        }
    }

    /// Calls `each` with every expression, and whether it is a target.
    pub fn visit(&self, each: &mut impl FnMut(&Expr, bool)) {
        for test in self.tests() {
            each(test, false);
        }
        match self {
            Action::Assign { pairs, .. } => {
                for (target, value) in pairs.iter() {
                    each(target, true);
                    each(value, false);
                }
            }
            Action::Clock { target, .. } => each(target, true),
            _ => {}
        }
        for Guard { offer, .. } in self.guards() {
            if let Offer::Timeout { time, .. } = offer {
                each(time, false);
            }
            let fields = offer.messages().iter().flat_map(|message| &message.fields);
            for field in fields {
                each(&field.1, !offer.is_send());
            }
        }
    }
}

impl Program {
    pub fn is_environment(&self, channel: ChannelId) -> bool {
        self[channel].purpose == Purpose::Environment
    }

    /// Whether a thread that stays here for ever is no process of the program that is stuck.
    pub fn may_rest(&self, node: NodeId) -> bool {
        let guards = self[node].action.guards();
        let mut channels = guards.iter().map(|guard| guard.offer.channel().and_then(Expr::constant));
        let is_own = |id: i64| self[ChannelId(id as u32).first_of_pair()].purpose == Purpose::Bookkeeping;
        matches!(self[node].action, Action::End)
            || self.services.contains(&node)
            || !guards.is_empty() && channels.all(|channel| channel.is_some_and(is_own))
    }

    /// Why a node cannot be modelled, if it is a gap.
    pub fn gap(&self, node: NodeId) -> Option<&Diagnostic> {
        if let Action::Gap(cause) = &self[node].action { Some(cause) } else { None }
    }

    pub fn variable_of(&self, cell: CellId) -> &Variable {
        &self[self[cell].variable]
    }
}

macro_rules! tables {
    ($($id:ident => $table:ident: $entry:ident),*) => {$(
        impl Index<$id> for Program {
            type Output = $entry;

            fn index(&self, id: $id) -> &$entry {
                &self.$table[id.index()]
            }
        }
    )*};
}

tables!(CellId => cells: Cell, VariableId => variables: Variable, NodeId => nodes: Node);
tables!(ThreadId => threads: Thread, ChannelId => channels: Channel);
