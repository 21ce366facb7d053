//! A model as a front end: its script, and the way back from its processes to the program's threads.

use std::collections::BTreeSet;
use std::path::Path;

use super::Model;
use crate::cspm::{self, Additions, Script, TEMPLATES};
use crate::diagnostic::{Diagnostic, Span};
use crate::front_end::{FrontEnd, SourceMap};
use crate::occam::ir::{Action, NodeId, Program};
use crate::outcome::Counterexample;
use crate::source::Sources;

pub struct Translation<'t> {
    /// Of the program.
    pub path: &'t Path,
    pub program: &'t Program,
    pub model: &'t Model,
    /// Whether the script includes the built-in templates.
    pub has_templates: bool,
}

impl FrontEnd for Translation<'_> {
    fn script(&self, additions: &Additions, sources: &mut Sources) -> Result<Script, Vec<Diagnostic>> {
        let mut text = self.model.text.clone();
        if self.has_templates {
            text += &format!("include \"{}\"\n", TEMPLATES.file);
        }
        cspm::load(&self.path.with_extension("occ.csp"), text, additions, sources)
    }

    fn source_map(&self) -> Option<&dyn SourceMap> {
        Some(self)
    }
}

impl SourceMap for Translation<'_> {
    fn component(&self, call: &str) -> Option<&str> {
        Some(&self.program[self.model.calls.get(call)?.0].name)
    }

    fn statement(&self, component: &str, state: &str) -> Option<(&str, Span)> {
        let nodes = &self.model.calls.get(component)?.1;
        let node = &self.program[*nodes.get(self.model.state_names.get_index_of(state)?)?];
        Some((&node.call, node.span))
    }
}

impl Model {
    /// The STOPs that can be reached in the threads that have stopped at the end of a counterexample.
    pub fn stops(&self, alarm: &Counterexample, program: &Program) -> Vec<NodeId> {
        // A lone thread is no component of a network.
        if program.threads.len() == 1 {
            return self.all_stops(program);
        }
        let stopped =
            alarm.components.iter().filter(|it| it.end.as_ref().is_some_and(|end| end.call == "STOP"));
        let nodes = stopped.filter_map(|it| self.calls.get(&it.name)).flat_map(|thread| &thread.1).copied();
        nodes.filter(|node| is_stop(program, *node)).collect()
    }

    /// Those that can be reached in any thread, in order.
    pub fn all_stops(&self, program: &Program) -> Vec<NodeId> {
        let nodes = self.calls.values().flat_map(|thread| &thread.1).copied();
        Vec::from_iter(nodes.filter(|node| is_stop(program, *node)).collect::<BTreeSet<_>>())
    }
}

fn is_stop(program: &Program, node: NodeId) -> bool {
    matches!(&program[node].action, Action::Alt(guards) if guards.is_empty())
}
