//! What the analysis says of a model, put in the terms of the program.

use super::Model;
use crate::check::{Analysis, Counterexample, Place};
use crate::occam::ir::{Action, NodeId, Program, ThreadId};

impl Model {
    /// A long call may have been cut short with `…`.
    fn thread(&self, call: &str) -> Option<&(ThreadId, Vec<NodeId>)> {
        let Some((start, _)) = call.split_once('…') else { return self.calls.get(call) };
        self.calls
            .range(start.to_owned()..)
            .next()
            .filter(|entry| entry.0.starts_with(start))
            .map(|entry| entry.1)
    }

    fn node(&self, component: &str, place: &Place) -> Option<NodeId> {
        self.thread(component)?.1.get(place.call.strip_prefix('S')?.parse::<usize>().ok()?).copied()
    }

    /// The STOPs that can be reached in the threads that have stopped at the end of a counterexample.
    pub fn stops(&self, alarm: &Counterexample, program: &Program) -> Vec<NodeId> {
        let stopped =
            alarm.components.iter().filter(|it| it.end.as_ref().is_some_and(|end| end.call == "STOP"));
        let nodes = stopped.filter_map(|it| self.thread(&it.name)).flat_map(|thread| &thread.1).copied();
        nodes
            .filter(|node| matches!(&program[*node].action, Action::Alt(guards) if guards.is_empty()))
            .collect()
    }

    /// With each thread's call replaced by its name.
    pub fn retold(&self, mut text: &str, program: &Program) -> String {
        let mut result = String::new();
        while let Some(first) = text.chars().next() {
            let word = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(text.len());
            let arguments = text[word..].starts_with('(').then(|| text.find(')')).flatten();
            let call = &text[..arguments.map_or(word, |end| end + 1)];
            let (length, name) = match self.thread(call).filter(|_| word > 0) {
                Some((thread, _)) => (call.len(), Some(&*program[*thread].name)),
                None => (word.max(first.len_utf8()), None),
            };
            result += name.unwrap_or(&text[..length]);
            text = &text[length..];
        }
        result
    }

    pub fn retell(&self, analysis: &mut Analysis, program: &Program) {
        for miss in &mut analysis.near_misses {
            let node = self.node(&miss.component, &miss.place).map(|node| &program[node]);
            let call =
                node.map_or_else(|| self.retold(&miss.component, program), |node| node.call.to_string());
            miss.place = Place { call, span: node.map(|node| node.span), ..Place::default() };
        }
        let texts = (analysis.graph.vertices.iter_mut().map(|vertex| &mut vertex.label))
            .chain(analysis.cycles.iter_mut().flat_map(|cycle| &mut cycle.1))
            .chain(analysis.near_misses.iter_mut().flat_map(|miss| [&mut miss.component, &mut miss.why]))
            .chain(&mut analysis.explanation);
        for text in texts {
            *text = self.retold(text, program);
        }
    }
}
