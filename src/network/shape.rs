//! The way back from the states of leaves to the term of the whole.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::LeafId;
use crate::process::{Definitions, Halt, Operator, Processes, TermId};
use crate::stack::deeper;

#[derive(Clone)]
pub enum Shape {
    Leaf(LeafId),
    Operator(Operator, Vec<Shape>),
    /// A leaf whose term has slots, with what fills each.
    Control(LeafId, FxHashMap<TermId, Shape>),
    /// A shape whose own leaves are numbered from this one.
    Nested(LeafId, Rc<Shape>),
}

impl Shape {
    pub fn term<D: Definitions>(
        &self,
        leaves: &[TermId],
        processes: &mut Processes<D>,
    ) -> Result<TermId, Halt> {
        match self {
            Shape::Leaf(leaf) => Ok(leaves[leaf.index()]),
            Shape::Operator(operator, operands) => {
                let operands: Vec<TermId> = operands
                    .iter()
                    .map(|operand| deeper(|| operand.term(leaves, processes)))
                    .collect::<Result<_, _>>()?;
                processes.build(operator.clone(), &operands)
            }
            Shape::Control(leaf, slots) => processes.rewrite(leaves[leaf.index()], &mut |processes, term| {
                slots.get(&term).map(|shape| shape.term(leaves, processes)).transpose()
            }),
            Shape::Nested(first, shape) => shape.term(&leaves[first.index()..], processes),
        }
    }
}
