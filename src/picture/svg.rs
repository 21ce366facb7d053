//! Draws a picture. Arcs between the same two vertices share a line.

use std::fmt::Write;

use indexmap::IndexMap;

use super::layout::{Point, place};
use super::{Arc, Picture};
use crate::markup::escape;

const LETTER_WIDTH: f64 = 7.4;
const HALF_HEIGHT: f64 = 13.0;
const LABEL_LIMIT: usize = 28;
const INK: &str = "#44515e";
const ALERT: &str = "#c62828";

fn shortened(label: &str) -> String {
    if label.chars().count() > LABEL_LIMIT {
        label.chars().take(LABEL_LIMIT - 1).chain(['…']).collect()
    } else {
        label.to_owned()
    }
}

fn half_width(label: &str) -> f64 {
    (shortened(label).chars().count() as f64 * LETTER_WIDTH / 2.0 + 8.0).max(HALF_HEIGHT)
}

/// Where the line from the middle of a box to a point leaves the box.
fn rim(middle: Point, half_width: f64, towards: Point) -> Point {
    let gap = [towards[0] - middle[0], towards[1] - middle[1]];
    let share = ((half_width + 2.0) / gap[0].abs()).min((HALF_HEIGHT + 2.0) / gap[1].abs()).min(1.0);
    [middle[0] + share * gap[0], middle[1] + share * gap[1]]
}

fn text([x, y]: Point, label: &str, style: &str) -> String {
    format!(
        "<text x=\"{x:.0}\" y=\"{:.0}\"{style}>{}<title>{}</title></text>",
        y + 4.0,
        escape(&shortened(label)),
        escape(label)
    )
}

impl Picture {
    pub fn svg(&self) -> String {
        let mut bundles: IndexMap<(usize, usize), Vec<&Arc>> = IndexMap::new();
        for arc in &self.arcs {
            bundles.entry((arc.from, arc.to)).or_default().push(arc);
        }
        let label = |arcs: &[&Arc]| arcs.iter().map(|arc| arc.label.as_str()).collect::<Vec<_>>().join(", ");
        let widths: Vec<f64> = self.vertices.iter().map(|vertex| half_width(&vertex.label)).collect();
        let widest_label = bundles.values().map(|arcs| half_width(&label(arcs))).fold(0.0, f64::max);
        let unit = 50.0 + 2.0 * widths.iter().copied().fold(0.0, f64::max) + 1.6 * widest_label;
        let points: Vec<Point> = place(widths.len(), bundles.keys().copied())
            .iter()
            .map(|point| [point[0] * unit, point[1] * unit * 0.75])
            .collect();
        let margins = [unit / 2.0 + 20.0, 70.0];
        let [left, top] =
            [0, 1].map(|axis| points.iter().map(|point| point[axis]).fold(0.0, f64::min) - margins[axis]);
        let [right, bottom] =
            [0, 1].map(|axis| points.iter().map(|point| point[axis]).fold(0.0, f64::max) + margins[axis]);
        let width = right - left;
        let height = bottom - top;
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"{left:.0} {top:.0} {width:.0} {height:.0}\" font-family=\"monospace\" font-size=\"12\" text-anchor=\"middle\">\n<rect x=\"{left:.0}\" y=\"{top:.0}\" width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
        );
        let mut labels = String::new();
        for (&(from, to), arcs) in &bundles {
            let one = points[from];
            let other = points[to];
            let (start, control, end) = if from == to {
                (
                    [one[0] - 9.0, one[1] - HALF_HEIGHT],
                    [one[0], one[1] - 62.0],
                    [one[0] + 9.0, one[1] - HALF_HEIGHT - 1.0],
                )
            } else {
                let bend = if bundles.contains_key(&(to, from)) {
                    36.0 / (one[0] - other[0]).hypot(one[1] - other[1]).max(1.0)
                } else {
                    0.0
                };
                let control = [
                    (one[0] + other[0]) / 2.0 + bend * (other[1] - one[1]),
                    (one[1] + other[1]) / 2.0 - bend * (other[0] - one[0]),
                ];
                (rim(one, widths[from], control), control, rim(other, widths[to], control))
            };
            let colour = if arcs.iter().any(|arc| arc.stands_out) { ALERT } else { INK };
            let dashes = if arcs.iter().all(|arc| arc.is_dashed) { " stroke-dasharray=\"5 3\"" } else { "" };
            _ = writeln!(
                svg,
                "<path d=\"M{:.0} {:.0}Q{:.0} {:.0} {:.0} {:.0}\" fill=\"none\" stroke=\"{colour}\"{dashes}/>",
                start[0], start[1], control[0], control[1], end[0], end[1]
            );
            if arcs.iter().any(|arc| arc.is_directed) {
                let angle = (end[1] - control[1]).atan2(end[0] - control[0]).to_degrees();
                _ = writeln!(
                    svg,
                    "<path d=\"M0 0l-9 -4v8z\" fill=\"{colour}\" transform=\"translate({:.0} {:.0}) rotate({angle:.0})\"/>",
                    end[0], end[1]
                );
            }
            let middle = [0, 1].map(|axis| {
                (start[axis] + 2.0 * control[axis] + end[axis]) / 4.0
                    - if from == to { [0.0, 9.0][axis] } else { 0.0 }
            });
            labels += &text(
                middle,
                &label(arcs),
                &format!(" fill=\"{colour}\" stroke=\"white\" stroke-width=\"4\" paint-order=\"stroke\""),
            );
        }
        for ((vertex, point), half) in self.vertices.iter().zip(&points).zip(&widths) {
            let (fill, stroke) = if vertex.stands_out { ("#fdecea", ALERT) } else { ("#eef3f8", INK) };
            _ = writeln!(
                svg,
                "<rect x=\"{:.0}\" y=\"{:.0}\" width=\"{:.0}\" height=\"26\" rx=\"13\" fill=\"{fill}\" stroke=\"{stroke}\"/>{}",
                point[0] - half,
                point[1] - HALF_HEIGHT,
                2.0 * half,
                text(*point, &vertex.label, "")
            );
        }
        svg + &labels + "\n</svg>\n"
    }
}
