//! Where each tracked cell can still affect a test, and so which parts of each message matter.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::budget::{Budget, Spent};
use crate::occam::expr::Expr;
use crate::occam::ir::{Action, CellId, ChannelId, NodeId, Program, Slot};

type Field = (ChannelId, usize, Slot);

#[derive(Default)]
pub struct Liveness {
    /// On arrival at the node.
    pub cells: FxHashSet<(NodeId, CellId)>,
    pub fields: FxHashSet<Field>,
}

#[derive(Clone, Copy)]
enum Source<'p> {
    Value(&'p Expr),
    Field { channel: &'p Expr, tag: usize, slot: Slot },
}

/// A way into a node, with the tracked cells that it may write.
struct Edge<'p> {
    from: NodeId,
    writes: FxHashMap<CellId, Vec<(&'p Expr, Source<'p>)>>,
}

pub fn liveness(program: &Program, is_tracked: &[bool], budget: &Budget) -> Result<Liveness, Spent> {
    let mut edges: Vec<Vec<Edge>> = program.nodes.iter().map(|_| Vec::new()).collect();
    let mut sent: FxHashMap<Field, Vec<(NodeId, &Expr)>> = FxHashMap::default();
    let mut pending: Vec<(NodeId, CellId)> = Vec::new();
    for (from, node) in (0..).map(NodeId).zip(&program.nodes) {
        budget.poll()?;
        for test in &node.action.tests() {
            test.cells(&mut |cell| pending.push((from, cell)));
        }
        let mut edge = |next: NodeId, pairs: Vec<_>| {
            let mut writes: FxHashMap<CellId, Vec<_>> = FxHashMap::default();
            for pair @ (target, _) in pairs {
                Expr::targets(target, &mut |cell| {
                    if is_tracked[cell.index()] {
                        writes.entry(cell).or_default().push(pair);
                    }
                });
            }
            edges[next.index()].push(Edge { from, writes });
        };
        match &node.action {
            Action::Assign { pairs, next } => {
                edge(*next, pairs.iter().map(|(target, value)| (target, Source::Value(value))).collect());
            }
            Action::Clock { target, next } => edge(*next, vec![(target, Source::Value(&Expr::Unknown))]),
            Action::Alt(_) => {}
            other => {
                for next in other.successors().into_iter() {
                    edge(next, Vec::new());
                }
            }
        }
        for offer in node.action.guards().iter().map(|guard| &guard.offer) {
            if let Some(next) = offer.exit() {
                edge(next, Vec::new());
            }
            for (message, channel) in offer.messages().iter().filter_map(|it| Some((it, offer.channel()?))) {
                let tag = message.tag;
                let fields = message.fields.iter();
                if !offer.is_send() {
                    edge(
                        message.next,
                        fields.map(|(slot, it)| (it, Source::Field { channel, tag, slot: *slot })).collect(),
                    );
                    continue;
                }
                edge(message.next, Vec::new());
                for id in ChannelId::all_of(channel) {
                    for (slot, value) in fields.clone() {
                        sent.entry((id, tag, *slot)).or_default().push((from, value))
                    }
                }
            }
        }
    }
    let mut live = Liveness::default();
    while let Some((node, cell)) = pending.pop() {
        budget.poll()?;
        if !is_tracked[cell.index()] || !live.cells.insert((node, cell)) {
            continue;
        }
        for Edge { from, writes } in &edges[node.index()] {
            let writes = writes.get(&cell).map_or(&[][..], Vec::as_slice);
            if !writes.iter().any(|write| matches!(write.0, Expr::Cell(_))) {
                pending.push((*from, cell));
            }
            for (target, source) in writes {
                target.subscripts(&mut |cell| pending.push((*from, cell)));
                match *source {
                    Source::Value(value) => value.cells(&mut |cell| pending.push((*from, cell))),
                    Source::Field { channel, tag, slot } => {
                        // A subscript may be an earlier item of the same message.
                        target.subscripts(&mut |cell| pending.push((node, cell)));
                        let fields = ChannelId::all_of(channel).into_iter().map(|id| (id, tag, slot));
                        for field in fields.filter(|field| live.fields.insert(*field)) {
                            for (sender, value) in sent.get(&field).into_iter().flatten() {
                                value.cells(&mut |cell| pending.push((*sender, cell)));
                            }
                        }
                    }
                }
            }
        }
    }
    Ok(live)
}
