//! Strongly connected components, by Tarjan's algorithm with an explicit stack, one root at a time.

use super::{Edge, Graph, StateId};
use crate::budget::Spent;

id!(
    /// Components are numbered so that no edge leads to a greater one.
    ComponentId
);

const UNSEEN: u32 = u32::MAX;
/// Added to the stack position of a state whose component is still open.
const OPEN: u32 = 1 << 31;

#[derive(Default)]
pub struct Components {
    /// For each state: [`UNSEEN`], a position in `open` plus [`OPEN`], or its component.
    marks: Vec<u32>,
    cyclic: Vec<bool>,
    finished: Vec<StateId>,
    open: Vec<StateId>,
    calls: Vec<Call>,
}

#[derive(Clone, Copy)]
struct Call {
    state: StateId,
    next_edge: u32,
    /// The least mark of an open state that an edge from this subtree leads to.
    low: u32,
}

impl Components {
    pub fn with_states(count: usize) -> Components {
        Components { marks: vec![UNSEEN; count], ..Components::default() }
    }

    /// The component of a visited state.
    #[inline]
    pub fn of(&self, state: StateId) -> ComponentId {
        ComponentId(self.marks[state.index()])
    }

    #[inline]
    pub fn is_visited(&self, state: StateId) -> bool {
        self.mark(state) != UNSEEN
    }

    /// Whether a visited state can return to itself in one step or more.
    #[inline]
    pub fn is_on_cycle(&self, state: StateId) -> bool {
        self.cyclic[self.of(state).index()]
    }

    /// The visited states, in order of their components.
    pub fn states(&self) -> &[StateId] {
        &self.finished
    }

    /// Finds the components that `root` reaches. After an error, `self` is of no further use.
    #[inline]
    pub fn visit<G: Graph>(
        &mut self,
        graph: &mut G,
        root: StateId,
        keep: impl Fn(&Edge) -> bool,
        poll: impl Fn() -> Result<(), Spent>,
    ) -> Result<(), G::Error> {
        if self.is_visited(root) {
            return Ok(());
        }
        self.enter(root);
        'calls: while let Some(mut call) = self.calls.pop() {
            poll()?;
            for edge in &graph.edges(call.state)?[call.next_edge as usize..] {
                call.next_edge += 1;
                if !keep(edge) {
                    continue;
                }
                match self.mark(edge.target) {
                    UNSEEN => {
                        self.calls.push(call);
                        self.enter(edge.target);
                        continue 'calls;
                    }
                    mark @ OPEN.. => call.low = call.low.min(mark),
                    _ => {}
                }
            }
            self.leave(call);
        }
        Ok(())
    }

    #[inline]
    fn mark(&self, state: StateId) -> u32 {
        self.marks.get(state.index()).copied().unwrap_or(UNSEEN)
    }

    #[inline]
    fn enter(&mut self, state: StateId) {
        if state.index() >= self.marks.len() {
            self.marks.resize(state.index() + 1, UNSEEN);
        }
        self.marks[state.index()] = OPEN + self.open.len() as u32;
        self.open.push(state);
        self.calls.push(Call { state, next_edge: 0, low: UNSEEN });
    }

    #[inline]
    fn leave(&mut self, call: Call) {
        let own = self.marks[call.state.index()];
        if call.low >= own {
            for state in self.open.drain((own - OPEN) as usize..) {
                self.marks[state.index()] = self.cyclic.len() as u32;
                self.finished.push(state);
            }
            self.cyclic.push(call.low == own);
        } else if let Some(caller) = self.calls.last_mut() {
            caller.low = caller.low.min(call.low);
        }
    }
}
