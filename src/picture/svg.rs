//! Draws a picture. Arcs between the same two vertices share a line.

use askama::Template;
use indexmap::IndexMap;

use super::layout::{Point, place};
use super::{Arc, Picture};

const LETTER_WIDTH: f64 = 7.4;
const HALF_HEIGHT: f64 = 13.0;
const LABEL_LIMIT: usize = 28;
const INK: &str = "#44515e";
const ALERT: &str = "#c62828";

/// All lengths are in whole pixels.
#[derive(Template)]
#[template(path = "picture/picture.svg")]
struct Drawing {
    left: i64,
    top: i64,
    width: i64,
    height: i64,
    curves: Vec<Curve>,
    frames: Vec<Frame>,
}

/// A quadratic Bézier curve, for the arcs from one vertex to another.
struct Curve {
    start: String,
    control: String,
    end: String,
    colour: &'static str,
    is_dashed: bool,
    /// Its angle in degrees.
    arrow: Option<i64>,
    label: Label,
}

/// The box of a vertex.
struct Frame {
    left: i64,
    top: i64,
    width: i64,
    fill: &'static str,
    stroke: &'static str,
    label: Label,
}

struct Label {
    x: i64,
    y: i64,
    short: String,
    whole: String,
}

fn whole(number: f64) -> i64 {
    number.round_ties_even() as i64
}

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

fn label_at([x, y]: Point, text: &str) -> Label {
    Label { x: whole(x), y: whole(y + 4.0), short: shortened(text), whole: text.to_owned() }
}

fn joint_label(arcs: &[&Arc]) -> String {
    Vec::from_iter(arcs.iter().map(|arc| arc.label.as_str())).join(", ")
}

fn curve([start, control, end]: [Point; 3], arcs: &[&Arc]) -> Curve {
    let mut middle = [0, 1].map(|axis| (start[axis] + 2.0 * control[axis] + end[axis]) / 4.0);
    if arcs[0].from == arcs[0].to {
        middle[1] -= 9.0;
    }
    let angle = (end[1] - control[1]).atan2(end[0] - control[0]).to_degrees();
    let [start, control, end] = [start, control, end].map(|[x, y]| format!("{} {}", whole(x), whole(y)));
    Curve {
        start,
        control,
        end,
        colour: if arcs.iter().any(|arc| arc.stands_out) { ALERT } else { INK },
        is_dashed: arcs.iter().all(|arc| arc.is_dashed),
        arrow: arcs.iter().any(|arc| arc.is_directed).then_some(whole(angle)),
        label: label_at(middle, &joint_label(arcs)),
    }
}

impl Picture {
    pub fn svg(&self) -> String {
        let mut bundles: IndexMap<(usize, usize), Vec<&Arc>> = IndexMap::new();
        for arc in &self.arcs {
            bundles.entry((arc.from, arc.to)).or_default().push(arc);
        }
        let widths: Vec<f64> = self.vertices.iter().map(|vertex| half_width(&vertex.label)).collect();
        let widest_label = bundles.values().map(|arcs| half_width(&joint_label(arcs))).fold(0.0, f64::max);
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
        let mut curves = Vec::new();
        for (&(from, to), arcs) in &bundles {
            let one = points[from];
            let other = points[to];
            let shape = if from == to {
                let [x, y] = one;
                [[x - 9.0, y - HALF_HEIGHT], [x, y - 62.0], [x + 9.0, y - HALF_HEIGHT - 1.0]]
            } else {
                let length = (one[0] - other[0]).hypot(one[1] - other[1]).max(1.0);
                let bend = if bundles.contains_key(&(to, from)) { 36.0 / length } else { 0.0 };
                let control = [
                    (one[0] + other[0]) / 2.0 + bend * (other[1] - one[1]),
                    (one[1] + other[1]) / 2.0 - bend * (other[0] - one[0]),
                ];
                [rim(one, widths[from], control), control, rim(other, widths[to], control)]
            };
            curves.push(curve(shape, arcs));
        }
        let mut frames = Vec::new();
        for ((vertex, point), half) in self.vertices.iter().zip(&points).zip(&widths) {
            let (fill, stroke) = if vertex.stands_out { ("#fdecea", ALERT) } else { ("#eef3f8", INK) };
            frames.push(Frame {
                left: whole(point[0] - half),
                top: whole(point[1] - HALF_HEIGHT),
                width: whole(2.0 * half),
                fill,
                stroke,
                label: label_at(*point, &vertex.label),
            });
        }
        let [left, top, width, height] = [left, top, right - left, bottom - top].map(whole);
        Drawing { left, top, width, height, curves, frames }.to_string()
    }
}
