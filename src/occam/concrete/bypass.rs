//! How a concrete run gets past a test of a value that it does not know. If the test lies in a computation that is
//! certain to end at one place, the run goes on from there, and forgets all that the computation may assign.

use std::collections::BTreeSet;

use petgraph::algo::is_cyclic_directed;
use petgraph::graphmap::DiGraphMap;

use crate::occam::expr::Expr;
use crate::occam::ir::{Action, CellId, NodeId, Program, Role};

/// How far back the statements around a test are sought.
const REACH: usize = 5000;

pub struct Bypass {
    pub exit: NodeId,
    pub assigned: BTreeSet<CellId>,
    pub writes_registers: bool,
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
            let (exits, assigned) =
                compute(program, test, |node| node == head || region.contains(&node.index()))?;
            if let [exit] = exits[..] {
                let writes_registers = program.register_writes.keys().any(|it| region.contains(&it.index()));
                return Some(Bypass { exit, assigned, writes_registers });
            }
        }
        None
    }
}

/// Where the nodes that are inside lead from `start`, and what they assign. `None` if they may wait, stop or loop.
fn compute(
    program: &Program,
    start: NodeId,
    is_inside: impl Fn(NodeId) -> bool,
) -> Option<(Vec<NodeId>, BTreeSet<CellId>)> {
    let mut exits = Vec::new();
    let mut assigned = BTreeSet::new();
    let mut seen = BTreeSet::from([start]);
    let mut pending = vec![start];
    // Without the steps that count a turn, only a WHILE leaves a cycle.
    let mut steps = DiGraphMap::<NodeId, ()>::new();
    while let Some(node) = pending.pop() {
        if !is_inside(node) {
            exits.push(node);
            continue;
        }
        let action = &program[node].action;
        let mut successors = action.successors();
        let mut counts_a_turn = false;
        match action {
            Action::Assign { pairs, .. } => {
                for (target, value) in pairs {
                    target.targets(&mut |cell| _ = assigned.insert(cell));
                    counts_a_turn |= is_next_turn(program, target, value);
                }
            }
            Action::Branch { arms, .. } => {
                let certain = arms.iter().position(|arm| arm.0 == Expr::TRUE);
                successors.truncate(certain.unwrap_or(arms.len()) + 1);
            }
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
    (!is_cyclic_directed(&steps)).then_some((exits, assigned))
}

fn is_next_turn(program: &Program, target: &Expr, value: &Expr) -> bool {
    let (Expr::Cell(cell), Expr::Dyadic { operands, .. }) = (target, value) else { return false };
    matches!(program.variable_of(*cell).role, Role::Counter(_)) && operands[0] == *target
}
