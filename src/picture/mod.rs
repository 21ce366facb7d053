//! Labelled graphs for people to look at, as DOT and as SVG.

mod layout;
mod svg;

use std::fmt::Write;

use crate::lts::Lts;

/// The most vertices that are laid out. Nobody can read more.
pub const DRAWING_LIMIT: usize = 5000;

#[derive(Clone, Debug, Default)]
pub struct Picture {
    pub vertices: Vec<Vertex>,
    pub arcs: Vec<Arc>,
}

#[derive(Clone, Debug, Default)]
pub struct Vertex {
    pub label: String,
    pub stands_out: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Arc {
    pub from: usize,
    pub to: usize,
    pub label: String,
    pub is_directed: bool,
    pub is_dashed: bool,
    pub stands_out: bool,
}

impl Picture {
    /// `names` has the name of each event by its index.
    pub fn of_lts(lts: &Lts, names: &[String]) -> Picture {
        let vertex = |state: crate::lts::StateId| Vertex {
            label: state.0.to_string(),
            stands_out: state == Lts::INITIAL,
        };
        let arcs = lts.states().flat_map(|state| {
            lts.edges(state).iter().map(move |edge| Arc {
                from: state.index(),
                to: edge.target.index(),
                label: names[edge.event.index()].clone(),
                is_directed: true,
                is_dashed: edge.is_hidden(),
                stands_out: false,
            })
        });
        Picture { vertices: lts.states().map(vertex).collect(), arcs: arcs.collect() }
    }

    pub fn dot(&self) -> String {
        let quoted = |label: &str| {
            let label: String =
                label
                    .chars()
                    .flat_map(|letter| {
                        if letter.is_control() { letter.escape_default().collect() } else { vec![letter] }
                    })
                    .collect();
            label.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
        };
        let option = |is_set: bool, text: &'static str| if is_set { text } else { "" };
        let mut dot = "digraph {\n".to_owned();
        for (number, vertex) in self.vertices.iter().enumerate() {
            _ = writeln!(
                dot,
                "  {number} [label=\"{}\"{}];",
                quoted(&vertex.label),
                option(vertex.stands_out, ", style=bold")
            );
        }
        for arc in &self.arcs {
            let options = [
                option(!arc.is_directed, ", dir=none"),
                option(arc.is_dashed, ", style=dashed"),
                option(arc.stands_out, ", color=red"),
            ];
            _ = writeln!(
                dot,
                "  {} -> {} [label=\"{}\"{}];",
                arc.from,
                arc.to,
                quoted(&arc.label),
                options.concat()
            );
        }
        dot + "}\n"
    }
}
