//! Graphs in Graphviz's language.

use std::io::{self, Write};

use super::Lts;

/// `names` has the name of each event by its index.
pub fn write(lts: &Lts, names: &[String], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "digraph {{\n  node [shape=circle];\n  0 [style=bold];")?;
    let labels: Vec<String> = names
        .iter()
        .map(|name| name.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
        .collect();
    for state in lts.states() {
        for edge in lts.edges(state) {
            let style = if edge.is_hidden() { ", style=dashed" } else { "" };
            writeln!(
                out,
                "  {} -> {} [label=\"{}\"{style}];",
                state.0,
                edge.target.0,
                labels[edge.event.index()]
            )?;
        }
    }
    writeln!(out, "}}")
}
