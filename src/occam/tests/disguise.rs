//! A random program's text, rewritten to do the same with other features of the language.

use fastrand::Rng;

use super::generate::block;

const CHANNELS: &str = "[3]CHAN INT c:";
const KEY: &str = "(key \\ 3)";

/// With keys that an external routine replaces, and assignments behind tests of an unknown real.
pub fn obscured(source: &str, seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut lines = vec!["#PRAGMA EXTERNAL \"PROC C.read (RESULT BYTE key) = 0\"".to_owned()];
    for line in source.lines() {
        let statement = line.trim_start().to_owned();
        let is_assignment = statement.contains(" := ");
        let replacement = if is_assignment && statement.contains("key") {
            block("SEQ", ["C.read (key)".to_owned(), statement])
        } else if is_assignment && random.usize(..3) == 0 {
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
