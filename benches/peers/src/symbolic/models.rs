//! Scalable models, written in the form that `net` reads. Neighbours are adjacent, so the order of the units
//! is a good order for the levels.

use std::collections::BTreeSet;

/// An automaton that starts in state 0, as its steps `(from, event, to)`.
type Unit = Vec<(usize, usize, usize)>;

/// A unit that repeats these events.
fn cycle(events: &[usize]) -> Unit {
    events.iter().enumerate().map(|(state, &event)| (state, event, (state + 1) % events.len())).collect()
}

/// Each takes the left fork and then the right, and puts them down in the same order.
fn philosophers(n: usize) -> Vec<Unit> {
    let seat = |i: usize| {
        let [take_left, take_right, drop_left, drop_right] =
            [0, 1, 2, 3].map(|k| move |i: usize| 4 * (i % n) + k);
        let before = i + n - 1;
        let fork = vec![
            (0, take_left(i), 1),
            (1, drop_left(i), 0),
            (0, take_right(before), 2),
            (2, drop_right(before), 0),
        ];
        [fork, cycle(&[take_left(i), take_right(i), drop_left(i), drop_right(i)])]
    };
    (0..n).flat_map(seat).collect()
}

/// Milner's cyclers: each starts its task when it has the token, then ends it and passes the token on in
/// either order.
fn scheduler(n: usize) -> Vec<Unit> {
    let cycler = |i: usize| {
        let (receive, start, end, pass) = (3 * i, 3 * i + 1, 3 * i + 2, 3 * ((i + 1) % n));
        // The first begins with the token.
        let (idle, ready) = if i == 0 { (1, 0) } else { (0, 1) };
        vec![
            (idle, receive, ready),
            (ready, start, 2),
            (2, end, 3),
            (3, pass, idle),
            (2, pass, 4),
            (4, end, idle),
        ]
    };
    (0..n).map(cycler).collect()
}

/// A chain of one-place buffers over four values.
fn buffers(n: usize) -> Vec<Unit> {
    const VALUES: usize = 4;
    let cell = |i: usize| {
        (0..VALUES).flat_map(|v| [(0, VALUES * i + v, v + 1), (v + 1, VALUES * (i + 1) + v, 0)]).collect()
    };
    (0..n).map(cell).collect()
}

/// Mutual exclusion on a ring: a station lets its client in only while it holds the token.
fn mutex(n: usize) -> Vec<Unit> {
    let station = |i: usize| {
        let [receive, request, enter, leave] = [0, 1, 2, 3].map(|k| 4 * i + k);
        let pass = 4 * ((i + 1) % n);
        let (idle, holding) = if i == 0 { (1, 0) } else { (0, 1) };
        let station = vec![
            (idle, receive, holding),
            (holding, pass, idle),
            (holding, enter, 2),
            (2, leave, 3),
            (3, pass, idle),
        ];
        [station, cycle(&[request, enter, leave])]
    };
    (0..n).flat_map(station).collect()
}

fn script(units: &[Unit]) -> String {
    let last_event = units.iter().flatten().map(|step| step.1).max().unwrap_or(0);
    let mut text = format!("channel t : {{0..{last_event}}}\n");
    for (u, steps) in units.iter().enumerate() {
        for state in steps.iter().map(|step| step.0).collect::<BTreeSet<_>>() {
            let choices = steps.iter().filter(|step| step.0 == state);
            let choices: Vec<_> = choices.map(|(_, event, to)| format!("t.{event} -> U{u}_{to}")).collect();
            text += &format!("U{u}_{state} = {}\n", choices.join(" [] "));
        }
    }
    for u in 0..units.len() {
        text += &format!("UNIT({u}) = U{u}_0\n");
    }
    for (u, steps) in units.iter().enumerate() {
        let events: BTreeSet<_> = steps.iter().map(|step| step.1).collect();
        let events: Vec<_> = events.iter().map(|event| format!("t.{event}")).collect();
        text += &format!("A({u}) = {{{}}}\n", events.join(", "));
    }
    text + &format!("SYSTEM = || u : {{0..{}}} @ [A(u)] UNIT(u)\n", units.len() - 1)
}

/// Each model's name and script.
pub fn all() -> Vec<(String, String)> {
    let family = |name: &str, units: fn(usize) -> Vec<Unit>, sizes: [usize; 3]| {
        sizes.map(|n| (format!("{name}-{n}"), script(&units(n))))
    };
    [
        family("philosophers", philosophers, [20, 40, 500]),
        family("scheduler", scheduler, [25, 80, 1000]),
        family("buffers", buffers, [20, 40, 300]),
        family("mutex", mutex, [25, 80, 1000]),
    ]
    .concat()
}
