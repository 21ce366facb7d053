//! How a concrete run gets past a test of a value that it does not know. If the test lies in a computation that is
//! certain to end at one place, the run goes on from there, and forgets all that the computation may assign. The
//! computation may output to the environment, which never makes it wait.

use std::collections::BTreeSet;

use petgraph::algo::is_cyclic_directed;
use petgraph::graphmap::DiGraphMap;

use crate::occam::expr::Expr;
use crate::occam::ir::{Action, CellId, ChannelId, Guard, NodeId, Offer, Program, Role};

/// How far back the statements around a test are sought.
const REACH: usize = 5000;

pub struct Bypass {
    pub exit: NodeId,
    pub assigned: BTreeSet<CellId>,
    pub writes_registers: bool,
    pub has_output: bool,
}

/// What the nodes inside a statement do.
#[derive(Default)]
struct Computation {
    exits: Vec<NodeId>,
    assigned: BTreeSet<CellId>,
    has_output: bool,
}

impl Bypass {
    /// By the end of the test's own statement, or of the nearest one around it that has a single end.
    pub fn of(program: &Program, test: NodeId) -> Option<Bypass> {
        let earlier = (0..=test.index()).rev().take(REACH).map(NodeId::new);
        for head in earlier {
            let Action::Branch { region, .. } = &program[head].action else { continue };
            if head != test && !region.contains(&test.index()) {
                continue;
            }
            let Computation { exits, assigned, has_output } =
                compute(program, test, |node| node == head || region.contains(&node.index()))?;
            if let [exit] = exits[..] {
                let writes_registers = program.register_writes.keys().any(|it| region.contains(&it.index()));
                return Some(Bypass { exit, assigned, writes_registers, has_output });
            }
        }
        None
    }
}

/// Of the nodes that are inside, from `start` on. `None` if they may wait, stop or loop.
fn compute(program: &Program, start: NodeId, is_inside: impl Fn(NodeId) -> bool) -> Option<Computation> {
    let mut found = Computation::default();
    let mut seen = BTreeSet::from([start]);
    let mut pending = vec![start];
    // Without the steps that count a turn, only a WHILE leaves a cycle.
    let mut steps = DiGraphMap::<NodeId, ()>::new();
    while let Some(node) = pending.pop() {
        if !is_inside(node) {
            found.exits.push(node);
            continue;
        }
        let action = &program[node].action;
        let mut successors = action.successors();
        let mut counts_a_turn = false;
        match action {
            Action::Assign { pairs, .. } => {
                for (target, value) in pairs {
                    target.targets(&mut |cell| _ = found.assigned.insert(cell));
                    counts_a_turn |= is_next_turn(program, target, value);
                }
            }
            Action::Branch { arms, .. } => {
                let certain = arms.iter().position(|arm| arm.0 == Expr::TRUE);
                successors.truncate(certain.unwrap_or(arms.len()) + 1);
            }
            Action::Alt(guards) if is_outer_output(program, guards) => found.has_output = true,
            _ => return None,
        }
        for next in successors {
            if !counts_a_turn {
                steps.add_edge(node, next, ());
            }
            if seen.insert(next) {
                pending.push(next);
            }
        }
    }
    (!is_cyclic_directed(&steps)).then_some(found)
}

fn is_outer_output(program: &Program, guards: &[Guard]) -> bool {
    let [Guard { condition, offer: Offer::Send { channel, .. }, .. }] = guards else { return false };
    *condition == Expr::TRUE && ChannelId::all_of(channel).into_iter().all(|it| program.is_environment(it))
}

fn is_next_turn(program: &Program, target: &Expr, value: &Expr) -> bool {
    let (Expr::Cell(cell), Expr::Dyadic { operands, .. }) = (target, value) else { return false };
    matches!(program.variable_of(*cell).role, Role::Counter(_)) && operands[0] == *target
}
