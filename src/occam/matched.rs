//! Counted loops that keep step with each other.
//!
//! Suppose that all the outputs on a channel lie in one loop, all the inputs in another of the same count, and each turn of
//! either has the same number of them. Then at every message the two counters are equal. So each loop gets a flag for its
//! last turn, the message carries the writer's, and the reader goes on only if its own agrees. No run of the program
//! changes, and a model that forgets the counters still knows that the loops end together.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expr::{Expr, Operator, Scalar};
use super::ir::*;

/// A loop up to this long is simply counted.
pub const SHORT_LOOP: i64 = 64;
/// The most nodes that are visited in all.
const WORK_LIMIT: usize = 20_000_000;

#[derive(Clone)]
struct Loop {
    /// It sets the counter to zero, and leads to the head.
    start: NodeId,
    head: NodeId,
    entry: NodeId,
    region: Range<usize>,
    turns: Expr,
    count: i64,
}

fn counted_loop(program: &Program, start: NodeId) -> Option<Loop> {
    let Action::Assign { pairs, next: head } = &program[start].action else { return None };
    let [(turns @ Expr::Cell(cell), Expr::Constant(0))] = &pairs[..] else { return None };
    let Action::Branch { arms, region, .. } = &program[*head].action else { return None };
    let [(Expr::Dyadic { operator: Operator::Less, operands, .. }, entry)] = &arms[..] else { return None };
    let count = operands[1].constant().filter(|&count| count > 0 && operands[0] == *turns)?;
    let found =
        Loop { start, head: *head, entry: *entry, region: region.clone(), turns: turns.clone(), count };
    matches!(program.variable_of(*cell).role, Role::Counter(_)).then_some(found)
}

struct Matcher<'p> {
    program: &'p Program,
    loops: FxHashMap<ThreadId, Vec<Loop>>,
    work: usize,
}

impl Matcher<'_> {
    /// All that can be reached from some nodes, going on from neither of the `stops`.
    fn reach(&mut self, mut pending: Vec<NodeId>, stops: [NodeId; 2]) -> Option<FxHashSet<NodeId>> {
        let mut seen = FxHashSet::default();
        while let Some(node) = pending.pop() {
            self.work = self.work.checked_sub(1)?;
            if seen.insert(node) && !stops.contains(&node) {
                pending.extend(self.program[node].action.successors());
            }
        }
        Some(seen)
    }

    /// The innermost loop round a node, if every turn passes it just once and none leaves early.
    fn around(&mut self, node: NodeId) -> Option<Loop> {
        let loops = self.loops.get(&self.program[node].thread)?;
        self.work = self.work.checked_sub(loops.len())?;
        let holding = loops.iter().filter(|it| it.start != node && it.region.contains(&node.index()));
        let found = holding.min_by_key(|it| it.region.len())?.clone();
        let before = self.reach(vec![found.entry], [found.head, node])?;
        let after = self.reach(self.program[node].action.successors(), [found.head, node])?;
        let is_inside = |it: &NodeId| *it == found.head || found.region.contains(&it.index());
        let is_once = !before.contains(&found.head) && !after.contains(&node);
        (is_once && before.iter().chain(&after).all(is_inside)).then_some(found)
    }

    /// From the inside out, the loops that all these nodes share.
    fn nest(&mut self, nodes: &[NodeId]) -> Option<Vec<Loop>> {
        let own = nodes.iter().map(|&node| self.around(node)).collect::<Option<Vec<Loop>>>()?;
        let mut nest = vec![own.first().filter(|first| own.iter().all(|it| it.head == first.head))?.clone()];
        while let Some(outer) = self.around(nest[nest.len() - 1].start) {
            nest.push(outer);
        }
        Some(nest)
    }
}

/// For each channel, the nodes that input from it and those that output, unless one of them has a choice.
fn plain_uses(program: &Program) -> BTreeMap<ChannelId, [Vec<NodeId>; 2]> {
    let mut uses = BTreeMap::<ChannelId, [Vec<NodeId>; 2]>::new();
    let mut doubtful = FxHashSet::default();
    for (id, node) in (0..).map(NodeId).zip(&program.nodes) {
        for Guard { condition, offer, .. } in node.action.guards() {
            let Some(expr) = offer.channel() else { continue };
            for channel in ChannelId::all_of(expr) {
                uses.entry(channel).or_default()[usize::from(offer.is_send())].push(id);
                if node.action.guards().len() > 1 || *condition != Expr::TRUE || expr.constant().is_none() {
                    doubtful.insert(channel);
                }
            }
        }
    }
    uses.retain(|channel, ends| !doubtful.contains(channel) && ends[0].len() == ends[1].len());
    uses
}

pub fn relate_counters(program: &mut Program) {
    let mut loops = FxHashMap::<ThreadId, Vec<Loop>>::default();
    for found in (0..program.nodes.len()).filter_map(|node| counted_loop(program, NodeId::new(node))) {
        loops.entry(program[found.head].thread).or_default().push(found);
    }
    if !loops.values().flatten().any(|it| it.count > SHORT_LOOP) {
        return;
    }
    let mut matcher = Matcher { program, loops, work: WORK_LIMIT };
    let mut matches = Vec::new();
    for ends in plain_uses(program).into_values() {
        let Some((readers, writers)) = matcher.nest(&ends[0]).zip(matcher.nest(&ends[1])) else { continue };
        let pairs =
            readers.into_iter().zip(writers).take_while(|(reader, writer)| reader.count == writer.count);
        matches.extend(pairs.filter(|pair| pair.0.count > SHORT_LOOP).map(|pair| (ends.clone(), pair)));
    }
    let Some(span) = matches.first().map(|found| program[found.1.0.head].span) else { return };
    program.variables.push(Variable { name: "a last turn".to_owned(), span, role: Role::Exact });
    let mut flags = FxHashMap::default();
    for (index, ([inputs, outputs], (reader, writer))) in matches.into_iter().enumerate() {
        let [own, theirs] = [reader, writer]
            .map(|it| flags.entry(it.head).or_insert_with(|| flag_last_turn(program, &it)).clone());
        let slot = Slot { item: usize::MAX, index };
        for node in outputs {
            messages(program, node)[0].fields.push((slot, theirs.clone()));
        }
        let heard = new_flag(program);
        for node in inputs {
            for case in 0..messages(program, node).len() {
                let next = messages(program, node)[case].next;
                // A model that has guessed wrong goes round here, and so is never stuck.
                let never = NodeId::new(program.nodes.len());
                add_node(program, node, Action::Assign { pairs: Vec::new(), next: never });
                let arms = vec![(heard.clone().with(Operator::Equal, own.clone()), next)];
                let test = add_node(program, node, Action::Branch { arms, otherwise: never, region: 0..0 });
                let message = &mut messages(program, node)[case];
                message.fields.push((slot, heard.clone()));
                message.next = test;
            }
        }
    }
}

/// Of a node with one guard.
fn messages(program: &mut Program, node: NodeId) -> &mut [Message] {
    let Action::Alt(guards) = &mut program.nodes[node.index()].action else { return &mut [] };
    match &mut guards[0].offer {
        Offer::Send { message, .. } => std::slice::from_mut(message),
        Offer::Receive { cases, .. } => cases,
        _ => &mut [],
    }
}

/// Of the last variable.
fn new_flag(program: &mut Program) -> Expr {
    let variable = VariableId::new(program.variables.len() - 1);
    program.cells.push(Cell { variable, scalar: Scalar::Bool, is_whole: false });
    Expr::Cell(CellId::new(program.cells.len() - 1))
}

fn add_node(program: &mut Program, beside: NodeId, action: Action) -> NodeId {
    let Node { thread, span, ref call, priority, .. } = program[beside];
    program.nodes.push(Node { action, thread, span, call: call.clone(), priority });
    NodeId::new(program.nodes.len() - 1)
}

/// From now on the loop ends by the flag, which each turn sets from the counter.
fn flag_last_turn(program: &mut Program, found: &Loop) -> Expr {
    let flag = new_flag(program);
    let [goes_on, ends] = [Expr::FALSE, Expr::TRUE].map(|value| {
        add_node(
            program,
            found.head,
            Action::Assign { pairs: vec![(flag.clone(), value)], next: found.entry },
        )
    });
    let arms = vec![(found.turns.clone().less(Expr::Constant(found.count - 1)), goes_on)];
    let decision =
        add_node(program, found.head, Action::Branch { arms, otherwise: ends, region: found.region.clone() });
    if let Action::Branch { arms, .. } = &mut program.nodes[found.head.index()].action {
        *arms = vec![(flag.clone().negated(), decision)];
    }
    if let Action::Assign { pairs, .. } = &mut program.nodes[found.start.index()].action {
        pairs.push((flag.clone(), Expr::FALSE));
    }
    flag
}
