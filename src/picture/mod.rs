//! Labelled graphs for people to look at, as DOT and as SVG.

mod layout;
mod svg;

use std::io::{self, Write};

use crate::lts::Lts;
use crate::markup::plain;

/// The most vertices that are laid out. Nobody can read more.
pub const DRAWING_LIMIT: usize = 5000;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Picture {
    pub vertices: Vec<Vertex>,
    pub arcs: Vec<Arc>,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Vertex {
    pub label: String,
    pub stands_out: bool,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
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
        Picture { vertices: vertices(lts).collect(), arcs: arcs(lts, names).collect() }
    }

    pub fn dot(&self) -> String {
        let vertices = self.vertices.iter().enumerate().map(|(number, vertex)| vertex.dot(number));
        let lines: String = vertices.chain(self.arcs.iter().map(Arc::dot)).collect();
        format!("digraph {{\n{lines}}}\n")
    }
}

/// As [`Picture::dot`], without holding all of it.
pub fn write_dot(lts: &Lts, names: &[String], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "digraph {{")?;
    let vertices = vertices(lts).enumerate().map(|(number, vertex)| vertex.dot(number));
    vertices
        .chain(arcs(lts, names).map(|arc| arc.dot()))
        .try_for_each(|line| out.write_all(line.as_bytes()))?;
    writeln!(out, "}}")
}

fn vertices(lts: &Lts) -> impl Iterator<Item = Vertex> {
    lts.states().map(|state| Vertex { label: state.0.to_string(), stands_out: state == Lts::INITIAL })
}

fn arcs(lts: &Lts, names: &[String]) -> impl Iterator<Item = Arc> {
    lts.states().flat_map(move |state| {
        lts.edges(state).iter().map(move |edge| Arc {
            from: state.index(),
            to: edge.target.index(),
            label: names[edge.event.index()].clone(),
            is_directed: true,
            is_dashed: edge.is_hidden(),
            stands_out: false,
        })
    })
}

fn quoted(label: &str) -> String {
    let label = plain(label);
    label.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

fn option(is_set: bool, text: &str) -> &str {
    if is_set { text } else { "" }
}

impl Vertex {
    fn dot(&self, number: usize) -> String {
        format!(
            "  {number} [label=\"{}\"{}];\n",
            quoted(&self.label),
            option(self.stands_out, ", style=bold")
        )
    }
}

impl Arc {
    fn dot(&self) -> String {
        let options = [
            option(!self.is_directed, ", dir=none"),
            option(self.is_dashed, ", style=dashed"),
            option(self.stands_out, ", color=red"),
        ];
        format!("  {} -> {} [label=\"{}\"{}];\n", self.from, self.to, quoted(&self.label), options.concat())
    }
}
