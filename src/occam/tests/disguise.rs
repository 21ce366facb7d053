//! A random program's text, rewritten to do the same with other features of the language.

use fastrand::Rng;

use super::generate::block;

const CHANNELS: &str = "[3]CHAN INT c:";
const KEY: &str = "(key \\ 3)";

/// Rewrites each line, given the lines below it as they have become.
fn rewritten(source: &str, change: &mut impl FnMut(&str, Vec<String>) -> String) -> Vec<String> {
    let mut all = Vec::new();
    let mut lines = source.lines().peekable();
    while let Some(head) = lines.next() {
        let below = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("  ")));
        let below = String::from_iter(below.map(|line| format!("{}\n", &line[2..])));
        let parts = rewritten(&below, change);
        all.push(change(head, parts));
    }
    all
}

fn with_lines(source: &str, mut change: impl FnMut(&str, Vec<String>) -> String) -> String {
    rewritten(source, &mut change).join("\n") + "\n"
}

/// With each PAR and ALT as a replicated one whose count is computed. It would STOP if it had one copy more.
pub fn with_varying_sizes(source: &str) -> String {
    with_lines(source, |head, parts| {
        let (count, construct) = match head {
            "PAR" => {
                let count = parts.len();
                let arms = parts.into_iter().chain(["STOP".to_owned()]).enumerate();
                let arms = arms.map(|(at, part)| block(&format!("copy = {at}"), [part]));
                (count, block("PAR copy = 0 FOR copies", [block("IF", arms)]))
            }
            "ALT" | "PRI ALT" => {
                let mut count = 0;
                let mut guards = Vec::new();
                for part in parts {
                    if part.ends_with(':') {
                        guards.push(part);
                    } else {
                        guards.push(format!("(copy = {count}) AND {part}"));
                        count += 1;
                    }
                }
                guards.push(block(&format!("(copy = {count}) & SKIP"), ["STOP".to_owned()]));
                // A copy that does not exist must not work this out.
                let share = "VAL INT share IS 6 / (copies - copy):".to_owned();
                (count, block(&format!("{head} copy = 0 FOR copies"), [share, block(head, guards)]))
            }
            _ => return block(head, parts),
        };
        block("SEQ", [format!("INT copies:\n{}", block("SEQ", [format!("copies := {count}"), construct]))])
    })
}

fn is_simple(statement: &str) -> bool {
    statement == "STOP" || statement.contains(" := ") || statement.contains(" ! ")
}

/// With something that cannot be modelled in place of a few statements.
pub fn with_gaps(source: &str, seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    with_lines(source, |head, parts| match is_simple(head) && random.usize(..5) == 0 {
        true => block("ASM", ["STOPP".to_owned()]),
        false => block(head, parts),
    })
}

/// With its outputs made by processes that are forked in loops.
pub fn with_forks_in_loops(source: &str) -> String {
    let source = with_lines(source, |head, parts| {
        let Some((channel, value)) = head.split_once(" ! ").filter(|it| it.0.starts_with("c[")) else {
            return block(head, parts);
        };
        let turn = block("SEQ", [format!("FORK send ({value}, {channel}!)"), "again := FALSE".to_owned()]);
        block("FORKING", ["INITIAL BOOL again IS TRUE:".to_owned(), block("WHILE again", [turn])])
    });
    format!("PROC send (VAL INT n, CHAN INT out!)\n  out ! n\n:\n{source}")
}

/// With its assignments and STOPs at the bottom of a recursion that constants do not end.
pub fn with_recursion(source: &str) -> String {
    let routine = |heading: &str, call: &str, last: &str| {
        format!("RECURSIVE PROC {heading}\n  IF\n    depth = 0\n      {last}\n    TRUE\n      {call}\n:\n")
    };
    let source = with_lines(source, |head, parts| {
        let call = match head.split_once(" := ") {
            Some((target, value)) => format!("VAL INT value IS {value}:\nset (depth, value, {target})"),
            None if head == "STOP" => "halt (depth)".to_owned(),
            None => return block(head, parts),
        };
        block("SEQ", [format!("INT depth:\n{}", block("SEQ", ["depth := 3".to_owned(), call]))])
    });
    routine("set (VAL INT depth, value, INT target)", "set (depth - 1, value, target)", "target := value")
        + &routine("halt (VAL INT depth)", "halt (depth - 1)", "STOP")
        + &source
}

/// With its plain channels placed in memory. Both ends of each are used, if only where the program never comes.
pub fn with_placed_channels(source: &str) -> String {
    let (head, body) = source.split_once("  TIMER clock:\n").unwrap();
    let body =
        String::from_iter(body.lines().take_while(|line| *line != ":").map(|line| format!("    {line}\n")));
    format!(
        "{head}  TIMER clock:\n  PLACE c AT 100:\n  INITIAL BOOL never IS FALSE:\n  IF\n    never\n      PAR
        c[x0] ! 0\n        c[x0] ? x1\n    TRUE\n{body}:\n"
    )
}

/// With keys that an external routine replaces, and assignments and printing behind tests of an unknown real.
pub fn obscured(source: &str, seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut lines = vec!["#PRAGMA EXTERNAL \"PROC C.read (RESULT BYTE key) = 0\"".to_owned()];
    for line in source.lines() {
        let statement = line.trim_start().to_owned();
        let is_assignment = statement.contains(" := ");
        let replacement = if is_assignment && statement.contains("key") {
            block("SEQ", ["C.read (key)".to_owned(), statement])
        } else if (is_assignment || statement.starts_with("screen !")) && random.usize(..3) == 0 {
            let once = block("SEQ once = 0 FOR 1", [statement.clone()]);
            let arms = [block("noise > 0.0", [once]), block("TRUE", [statement])];
            format!("REAL32 noise:\n{}", block("IF", arms))
        } else {
            statement
        };
        let margin = &line[..line.len() - line.trim_start().len()];
        lines.extend(replacement.lines().map(|line| format!("{margin}{line}")));
    }
    lines.join("\n") + "\n"
}

/// With its plain channels in a bundle, whose ends are replaced before they are used.
pub fn with_moving_ends(source: &str) -> String {
    let (head, body) = source.split_once("  TIMER clock:\n").unwrap();
    let head = head.replace(CHANNELS, "LINK! client, other.client:\n  LINK? server, other.server:");
    let lines = body.lines().take_while(|line| *line != ":").map(|line| {
        let end = if line.contains(" ! ") { "client[c][" } else { "server[c][" };
        format!("  {}\n", line.replace("c[", end))
    });
    format!(
        "CHAN TYPE LINK\n  MOBILE RECORD\n    [3]CHAN INT c?:\n:\n{head}  TIMER clock:\n  SEQ
    client, server := MOBILE LINK\n    other.client, other.server := MOBILE LINK
    client, server := other.client, other.server\n{}:\n",
        String::from_iter(lines)
    )
}

/// With channels of `ANY`, unless it has an extended input.
pub fn untyped(source: &str) -> String {
    if source.contains("??") { source.to_owned() } else { source.replace(CHANNELS, "[3]CHAN OF ANY c:") }
}

/// With readings of the hardware for the values of keys.
pub fn with_readings(source: &str) -> String {
    let placed = format!("PLACED [2]BYTE port 32:\n  {CHANNELS}");
    source.replace(CHANNELS, &placed).replace(KEY, "(port[1] \\ 3)")
}

/// With keys that pass through an array whose contents are not kept.
pub fn with_big_array(source: &str) -> String {
    let function = "BYTE FUNCTION stored (VAL BYTE key)\n  [300]BYTE big:\n  VALOF\n    big[INT key] := key
    RESULT big[INT key]\n:\n";
    function.to_owned() + &source.replace(KEY, "(stored (key) \\ 3)")
}
