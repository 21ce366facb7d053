//! Places vertices so that distances on the page follow distances in the graph: stress minimised by
//! stochastic gradient descent, after Zheng, Pawar and Goodman.

use std::collections::VecDeque;

pub type Point = [f64; 2];

/// The most vertices whose distances to all others are kept.
const PIVOT_LIMIT: usize = 150;
const ROUNDS: i32 = 30;

/// Neighbours end up about one unit apart.
pub fn place(count: usize, links: impl Iterator<Item = (usize, usize)>) -> Vec<Point> {
    let mut neighbours = vec![Vec::new(); count];
    for (one, other) in links.filter(|link| link.0 != link.1) {
        neighbours[one].push(other);
        neighbours[other].push(one);
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut terms = Vec::new();
    let stride = count.div_ceil(PIVOT_LIMIT).max(1);
    for source in 0..count {
        let is_pivot = source % stride == 0;
        let reached = distances(&neighbours, source, if is_pivot { count } else { 20 });
        let mut is_reached = vec![false; if is_pivot { count } else { 0 }];
        for entry in reached.iter().filter(|_| is_pivot) {
            is_reached[entry.0] = true;
        }
        // Separate parts keep a little way apart.
        let apart = reached[reached.len() - 1].1 + 1.0 + (count as f64).sqrt() / 3.0;
        terms.extend(
            (0..is_reached.len()).filter(|&other| !is_reached[other]).map(|other| (source, other, apart)),
        );
        terms.extend(reached[1..].iter().map(|&(other, distance)| (source, other, distance)));
    }
    let longest = terms.iter().map(|term| term.2).fold(1.0, f64::max);
    let mut points: Vec<Point> = (0..count).map(|_| [random.f64(), random.f64()]).collect();
    for round in 0..ROUNDS {
        let step = longest.powi(2) * (0.02 / longest.powi(2)).powf(f64::from(round) / f64::from(ROUNDS - 1));
        random.shuffle(&mut terms);
        for &(one, other, wanted) in &terms {
            let gap = [0, 1].map(|axis| points[one][axis] - points[other][axis]);
            let length = gap[0].hypot(gap[1]).max(1e-9);
            let share = (step / wanted.powi(2)).min(1.0) * (length - wanted) / (2.0 * length);
            for axis in 0..2 {
                points[one][axis] -= share * gap[axis];
                points[other][axis] += share * gap[axis];
            }
        }
    }
    levelled(points)
}

/// About the nearest `most` vertices, the source first.
fn distances(neighbours: &[Vec<usize>], source: usize, most: usize) -> Vec<(usize, f64)> {
    let mut reached = indexmap::IndexMap::from([(source, 0.0)]);
    let mut queue = VecDeque::from([source]);
    while let Some(vertex) = queue.pop_front().filter(|_| reached.len() < most) {
        let next = reached[&vertex] + 1.0;
        for &other in neighbours[vertex].iter().take(4 * most) {
            reached.entry(other).or_insert_with(|| {
                queue.push_back(other);
                next
            });
        }
    }
    reached.into_iter().collect()
}

/// Turned so that the long side is horizontal, with the first vertex on the left.
fn levelled(points: Vec<Point>) -> Vec<Point> {
    let centre = [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64);
    let moment = |one: usize, other: usize| {
        points.iter().map(|point| (point[one] - centre[one]) * (point[other] - centre[other])).sum::<f64>()
    };
    let (sine, cosine) = ((2.0 * moment(0, 1)).atan2(moment(0, 0) - moment(1, 1)) / 2.0).sin_cos();
    let turn = |point: &Point| {
        let [x, y] = [0, 1].map(|axis| point[axis] - centre[axis]);
        [x * cosine + y * sine, y * cosine - x * sine]
    };
    let side = if points.first().is_some_and(|first| turn(first)[0] > 0.0) { -1.0 } else { 1.0 };
    points.iter().map(turn).map(|[x, y]| [side * x, y]).collect()
}
