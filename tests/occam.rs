//! occam programs through the command line. The shipped ones are checked by their suite.

mod common;

use common::{Folder, Ran, run};
use serde_json::Value;

const FREE: i32 = 0;
const STUCK: i32 = 1;
const REFUSED: i32 = 2;
const UNKNOWN: i32 = 3;

fn deadlock(text: &str, flags: &[&str]) -> Ran {
    Folder::with(&[("a.occ", text)]).run(&[&["deadlock", "a.occ"], flags].concat())
}

/// A main PROC with this body, in which `|` ends a line. What comes before `||` goes above the PROC.
fn program(text: &str) -> String {
    let (above, body) = text.split_once("||").unwrap_or(("", text));
    let above = above.replace('|', "\n");
    let body = body.replace('|', "\n  ");
    format!("{above}\nPROC main (CHAN BYTE in?, out!)\n  {body}\n:\n")
}

#[track_caller]
fn expect(status: i32, text: &str) -> String {
    let ran = deadlock(&program(text), &[]);
    assert_eq!(ran.status, status, "{}\n{}{}", program(text), ran.out, ran.err);
    ran.out + &ran.err
}

/// Both that the claim can be proved and that its opposite can be refuted.
#[track_caller]
fn holds(before: &str, claim: &str) {
    expect(FREE, &format!("{before}|  IF|    {claim}|      SKIP"));
    expect(STUCK, &format!("{before}|  IF|    NOT ({claim})|      SKIP"));
}

#[test]
fn a_deadlock_is_told_in_statements() {
    let ran = run(&["deadlock", "csp_models/occam/counting.occ", "faulty"], "");
    assert_eq!(ran.out.matches("out ! i (csp_models/occam/counting.occ:7)").count(), 5, "{}", ran.out);
    assert!(ran.out.contains("with i = 5  csp_models/occam/counting.occ:16  ready for {c ?}"), "{}", ran.out);
}

#[test]
fn a_ring_of_a_thousand_needs_no_search() {
    let ran = run(&["deadlock", "csp_models/occam/ring.occ", "--local-only", "--format", "json"], "");
    let result = &serde_json::from_str::<Value>(&ran.out).unwrap()["files"][0]["assertions"][0];
    assert_eq!((ran.status, &result["states"]), (FREE, &0.into()), "{result}");
}

#[test]
fn refinement_names_what_it_kept_and_track_skips_it() {
    let path = "csp_models/occam/mode_bits.occ";
    assert!(run(&["deadlock", path], "").out.contains("variables kept, after 1 false alarm: mode"));
    assert!(run(&["deadlock", path, "--track", "mode"], "").out.contains("variables kept: mode"));
    assert_eq!(run(&["deadlock", path, "--track", "nothing"], "").status, REFUSED);
}

#[test]
fn long_counts_are_followed_up_to_a_limit() {
    let count = |n: u32, m: u32| {
        format!("CHAN INT c:|PAR|  SEQ i = 0 FOR {n}|    c ! i|  INT x:|  SEQ j = 0 FOR {m}|    c ? x")
    };
    expect(FREE, &count(500, 500));
    expect(STUCK, &count(20_000, 20_001));
    expect(FREE, &count(100_000, 100_000));
    let said = expect(UNKNOWN, &count(10_000, 5000).replace("c ? x", "SEQ|      c ? x|      c ? x"));
    assert!(said.contains("too many values to keep: i (a.occ:5), j (a.occ:8)"), "{said}");
}

#[test]
fn data_is_evaluated_as_in_occam() {
    holds("[4]INT a:|SEQ|  a := [1, 2, 3, 4]|  [a FOR 2] := [a FROM 2]", "(a[0] + a[1]) = 7");
    holds("INT a, b:|SEQ|  a, b := 1, 2|  a, b := b, a", "(a - b) = 1");
    holds(
        "DATA TYPE P|  RECORD|    INT x:|    [2]BYTE y:|:||[2]P p:|SEQ|  p[1] := [3, \"ab\"]",
        "p[1][y][1] = 'b'",
    );
    holds("INT n:|SEQ|  n := (MOSTPOS INT) PLUS 1", "(n = #80000000) AND (((-7) \\ 2) = (-1))");
    holds("INITIAL INT n IS 0:|SEQ|  SEQ i = 9 FOR 3 STEP -2|    n := n + i", "n = 21");
    holds("[3]INT a:|INITIAL INT k IS 1:|SEQ|  INT e IS a[k]:|  e := 5", "a[1] = 5");
    holds("INT n:|SEQ|  IF|    IF i = 0 FOR 100|      (i * i) > 50|        n := i", "n = 8");
    holds("INT n:|SEQ|  CASE 'b'|    'a', 'b'|      n := 1|    ELSE|      n := 2", "n = 1");
    holds("PROC set (RESULT INT x)|  x := 4|:||INT a, b:|SEQ|  PAR|    set (a)|    set (b)", "a = b");
}

#[test]
fn functions_run_only_behind_their_guards() {
    let risky = "BOOL FUNCTION risky (VAL INT n)|  VALOF|    IF|      n > 0|        SKIP|    RESULT TRUE|:||";
    let start = format!("{risky}INITIAL INT n IS 0:|IF");
    expect(FREE, &format!("{start}|  (n > 0) AND risky (n)|    STOP|  TRUE|    SKIP"));
    expect(FREE, &format!("{start}|  n = 0|    SKIP|  risky (n)|    SKIP"));
    expect(STUCK, &format!("{start}|  risky (n) OR TRUE|    SKIP"));
}

#[test]
fn an_if_stops_only_when_an_input_escapes_it() {
    expect(FREE, "BYTE x:|SEQ|  in ? x|  IF|    x < 7|      SKIP|    x = 7|      SKIP|    x > 7|      SKIP");
    assert!(
        expect(STUCK, "BYTE x:|SEQ|  in ? x|  IF|    x < 7|      SKIP|    x > 7|      SKIP")
            .contains("in ? 7")
    );
    expect(FREE, "INITIAL REAL32 x IS 0.5:|IF|  x < 1.0|    SKIP|  x >= 1.0|    SKIP");
    expect(UNKNOWN, "INITIAL REAL32 x IS 0.5:|IF|  x < 1.0|    SKIP");
}

#[test]
fn protocols_carry_values() {
    let counted = "PROTOCOL P IS BOOL; INT::[]BYTE; INT:||CHAN P c:|BOOL b:|INT n, m:|[8]BYTE s:|SEQ|  PAR";
    holds(
        &format!("{counted}|    c ? b; n::s; m|    c ! TRUE; 2::\"abc\"; 7"),
        "b AND ((n + m) = 9) AND (s[1] = 'b')",
    );
    let tagged = "PROTOCOL P|  CASE|    go; INT|    halt|:||CHAN OF P c:|INT x:|PAR|  c ? CASE go; x";
    expect(FREE, &format!("{tagged}|  c ! go; 1"));
    expect(STUCK, &format!("{tagged}|  c ! halt"));
}

#[test]
fn a_replicated_alt_may_cover_a_variable_part_of_an_array() {
    let alt = |n| {
        format!(
            "[3]CHAN INT c:|INITIAL INT n IS {n}:|INT x:|PAR|  c[2] ! 0|  ALT i = 1 FOR n|    c[i] ? x|      SKIP"
        )
    };
    expect(FREE, &alt(2));
    expect(STUCK, &alt(1));
}

#[test]
fn an_extended_input_holds_the_writer() {
    let writer = "CHAN INT a, b:|INT x:|PAR|  SEQ|    a ! 1|    b ! 2|  a ?? x";
    expect(STUCK, &format!("{writer}|    b ? x"));
    expect(FREE, &format!("{writer}|    SKIP|    b ? x"));
}

#[test]
fn claims_exclude_and_barriers_gather() {
    let pair =
        "SHARED ! CHAN INT c:|PAR|  PAR i = 0 FOR 3|    CLAIM c!|      SEQ|        c ! i|        c ! i";
    expect(
        FREE,
        &format!(
            "{pair}|  SEQ j = 0 FOR 3|    INT x, y:|    SEQ|      c ? x|      c ? y|      IF|        x = y|          SKIP"
        ),
    );
    let nested = |first, second| format!("|  CLAIM {first}!|    CLAIM {second}!|      SKIP");
    expect(STUCK, &format!("SHARED ! CHAN INT a, b:|PAR{}{}", nested('a', 'b'), nested('b', 'a')));
    expect(FREE, "BARRIER b:|SEQ|  PAR i = 0 FOR 4 ENROLL b|    SEQ j = 0 FOR i|      SYNC b|  SYNC b");
    expect(
        STUCK,
        "BARRIER b:|CHAN INT c:|INT x:|PAR ENROLL b|  SEQ|    SYNC b|    c ! 1|  SEQ|    c ? x|    SYNC b",
    );
}

#[test]
fn priority_and_time_are_honoured_in_deadlocks() {
    expect(STUCK, "ALT|  SKIP|    SKIP|  SKIP|    STOP");
    expect(UNKNOWN, "PRI ALT|  SKIP|    SKIP|  SKIP|    STOP");
    let poll =
        |par| format!("CHAN INT c:|INT x:|{par}|  c ! 1|  PRI ALT|    c ? x|      SKIP|    SKIP|      STOP");
    expect(STUCK, &poll("PAR"));
    expect(UNKNOWN, &poll("PRI PAR"));
    let timed = "TIMER tim:|INT t, u:|SEQ|  tim ? t|  tim ? AFTER t PLUS 10|  tim ? u|  IF";
    expect(STUCK, &format!("{timed}|    (u MINUS t) < 500|      SKIP"));
    expect(UNKNOWN, &format!("{timed}|    u AFTER t|      SKIP"));
}

#[test]
fn what_cannot_be_modelled_is_refused_by_name_and_line() {
    for (text, message) in [
        ("PROC p ()|  SKIP|:||WHILE TRUE|  FORK p ()", "a FORK in a loop without a small constant count"),
        ("REC PROC p (CHAN BYTE c!)|  SEQ|    c ! 0|    p (c!)|:||p (out!)", "recursion"),
        ("INT n:|PAR i = 0 FOR n|  SKIP", "a replicated PAR whose size varies and may exceed 8"),
        ("INT x:|PAR|  x := 1|  x := 2", "`x` is changed in one branch of a PAR and used in another"),
        ("PAR|  out ! 1|  out ! 2", "two branches of a PAR output on `out`"),
        ("in ! 1", "this channel end is for input only"),
        ("out ! 1 + 2 * 3", "no precedence"),
        ("SEQ|   SKIP", "indented by 5, not 4"),
        ("[1000000][1000000]CHAN INT a:|SKIP", "the program is too large"),
        ("#INCLUDE \"gone.inc\"||draw (out!)", "`gone.inc` was not found"),
    ] {
        let said = expect(REFUSED, text);
        assert!(said.contains(message), "{said}");
    }
    expect(FREE, "#INCLUDE \"gone.inc\"|PROC unused ()|  INT n:|  PAR i = 0 FOR n|    SKIP|:||SKIP");
}

#[test]
fn layout_follows_occam() {
    let text = "#IF DEFINED (X)\r\nnonsense!\r\n#ELSE\r\nVAL []BYTE s IS \"a--*\r\n  *b\": -- é\r\n#ENDIF\r\n\
                VAL []INT t IS [i = 0 FOR 3 | i * i]:\nPROC main (CHAN BYTE in?,\n  out!)\n  SEQ\n    IF\n      \
                (SIZE s) =\n   t[2]\n\tout ! s[3]\n:";
    assert_eq!(deadlock(text, &[]).status, FREE, "{}", deadlock(text, &[]).out);
}

#[test]
fn includes_are_searched_for_and_constants_can_be_defined() {
    let main = program("#USE \"sizes.lib\"||IF|  n < 5|    SKIP");
    let folder = Folder::with(&[
        ("a.occ", &main),
        ("lib/sizes.occ", "VAL INT n IS 3:"),
        ("b.occ", "#INCLUDE \"b.occ\""),
    ]);
    let status = |flags: &[&str]| folder.run(&[&["deadlock", "a.occ", "-I", "lib"], flags].concat()).status;
    assert_eq!(
        [status(&[]), status(&["--define", "n=5"]), status(&["--define", "m=5"])],
        [FREE, STUCK, REFUSED]
    );
    assert_eq!(folder.run(&["deadlock", "b.occ"]).status, REFUSED);
}

#[test]
fn the_course_library_writes_and_reads_exactly() {
    let course = "#INCLUDE \"course.module\"||CHAN BYTE c:";
    let read = "|[4]BYTE s:|SEQ|  PAR|    out.int (-42, 4, c!)|    SEQ i = 0 FOR 4|      c ? s[i]";
    holds(&format!("{course}{read}"), "equal.string (s, \" -42\")");
    let parse = "|INT n:|BOOL ok:|SEQ|  PAR|    out.string (\" -17 \", 0, c!)|    file.in.int (n, 5, ok, c?)";
    holds(&format!("{course}{parse}"), "ok AND (n = (-17))");
    expect(
        STUCK,
        &format!("{course}|INT n:|SEQ|  ask.int (\"?\", n, 4, in?, out!)|  IF|    n <> 1234|      SKIP"),
    );
}

#[test]
fn a_stand_in_takes_the_place_of_a_missing_proc() {
    let main = program("CHAN INT a, b:|INT x:|PAR|  far.call (3, a?, b!)|  SEQ|    a ! 1|    b ? x");
    for (script, status) in
        [("a -> b -> SKIP", FREE), ("a -> (b -> SKIP |~| SKIP)", STUCK), ("a -> c", REFUSED)]
    {
        let folder = Folder::with(&[("a.occ", &main), ("s.csp", &format!("far_call(a, b) = {script}"))]);
        let ran = folder.run(&["deadlock", "a.occ", "--stand-ins", "s.csp"]);
        assert_eq!(ran.status, status, "{}{}", ran.out, ran.err);
    }
}

#[test]
fn a_vital_channel_must_be_read_when_all_is_quiet() {
    let text =
        |body| format!("PROC main (CHAN BYTE alarm?, keys?)\n  BYTE x:\n  WHILE TRUE\n    {body}\n:\n");
    let flags = ["--vital", "{alarm}", "--inputs", "{alarm, keys}"];
    let ran = deadlock(&text("ALT\n      alarm ? x\n        SKIP\n      keys ? x\n        keys ? x"), &flags);
    assert!(
        ran.status == STUCK && ran.out.contains("main is not ready for the vital event alarm"),
        "{}",
        ran.out
    );
    assert_eq!(
        deadlock(&text("ALT\n      alarm ? x\n        SKIP\n      keys ? x\n        SKIP"), &flags).status,
        FREE
    );
}

#[test]
fn a_translation_can_be_held_against_a_specification() {
    let model = run(&["translate", "csp_models/occam/farm.occ"], "").out;
    // A job is with the farmer, one of four workers or the collector.
    let script = "include \"farm.csp\"\n\
                  OWED(n, most) = n < most & jobs.item -> OWED(n + 1, most) [] jobs.retire -> OWED(n, most)\n\
                    [] n > 0 & results -> OWED(n - 1, most) [] n == 0 & SKIP\n\
                  assert OWED(0, 6) [T= farm\n\
                  assert not OWED(0, 5) [T= farm";
    let ran = Folder::with(&[("farm.csp", &model), ("s.csp", script)]).run(&["check", "s.csp"]);
    assert_eq!(ran.status, FREE, "{}{}", ran.out, ran.err);
}

#[test]
fn a_counted_array_can_be_the_whole_input() {
    holds(
        "PROTOCOL P IS INT::[]BYTE:||CHAN P c:|INT n:|[4]BYTE s:|SEQ|  PAR|    c ? n::s|    c ! 2::\"ab\"",
        "n = 2",
    );
}

#[test]
fn a_run_ends_at_a_bad_subscript_of_a_mobile_array() {
    let text = |index| format!("MOBILE []INT a:|SEQ|  a := MOBILE [2]INT|  a[{index}] := 0|  STOP");
    expect(STUCK, &text(1));
    assert_ne!(deadlock(&program(&text(2)), &[]).status, STUCK);
}

#[test]
fn an_undefined_setting_may_be_a_string() {
    expect(FREE, "MOBILE []BYTE s:|SEQ|  s := ##FOLDER|  SEQ i = 0 FOR SIZE s|    out ! s[i]");
}

#[test]
fn a_run_that_passes_over_a_loop_is_repeated_in_full() {
    let text = |size| {
        format!(
            "#PRAGMA EXTERNAL \"PROC C.open (RESULT INT r) = 0\"||[{size}]INT a:|INT r:|SEQ|  C.open (r)|  IF\
             |    r = 7|      SEQ|        SEQ i = 0 FOR 5000|          a[i] := 0|        STOP|    TRUE|      SKIP"
        )
    };
    assert!(expect(STUCK, &text(5000)).contains("C.open gives 7"));
    assert_ne!(deadlock(&program(&text(4000)), &[]).status, STUCK);
}

#[test]
fn the_innermost_of_many_names_is_found() {
    let names = String::from_iter((0..300).map(|value| format!("VAL INT n{} IS {value}:|", value % 70)));
    holds(&format!("{names}|SEQ"), "(n0 = 280) AND ((n20 = 230) AND (n69 = 279))");
}

#[test]
fn a_slice_that_external_code_fills_may_start_anywhere() {
    let external = "#PRAGMA EXTERNAL \"PROC C.fill ([]BYTE s) = 0\"||";
    let start = "[4]BYTE s:|INT from, count:|SEQ|  from, count := 2, 1";
    for statement in
        ["C.fill ([s FROM from FOR count])", "[]INT16 t RETYPES [s FROM from FOR count + 1]:|  SKIP"]
    {
        expect(STUCK, &format!("{external}{start}|  {statement}|  IF|    from = 3|      SKIP"));
    }
}

#[test]
fn output_of_unknown_length_does_not_hide_a_deadlock() {
    let said =
        expect(STUCK, "#INCLUDE \"course.module\"||REAL32 x:|SEQ|  out.int (INT ROUND x, 0, out!)|  STOP");
    assert!(said.contains("the trace leaves out some output"), "{said}");
}

#[test]
fn a_proof_warns_of_an_error_that_cuts_the_program_short() {
    let said = expect(FREE, "CHAN INT c:|SEQ|  CAUSEERROR ()|  c ! 0");
    assert!(said.contains("a.occ:5 has a run-time error whenever it is reached"), "{said}");
    assert!(said.contains("such as a.occ:6"), "{said}");
}

#[test]
fn a_pragma_lets_branches_take_turns_at_a_channel() {
    let branches =
        "CHAN BOOL turn:|PAR|  SEQ|    out ! 'a'|    turn ! TRUE|  BOOL b:|  SEQ|    turn ? b|    out ! 'b'";
    expect(REFUSED, branches);
    expect(FREE, &format!("#PRAGMA SHARED out|{branches}"));
}

#[test]
fn the_channel_that_names_a_blocking_call_carries_nothing() {
    let call = |name| format!("#PRAGMA EXTERNAL \"PROC {name} (CHAN INT c) = 0\"||CHAN INT c:|{name} (c)");
    expect(FREE, &call("BX.wait"));
    expect(REFUSED, &call("B.wait"));
}

#[test]
fn a_mobile_barrier_that_stays_put_is_a_barrier() {
    let start = "MOBILE BARRIER b:|CHAN INT c:|SEQ|  b := MOBILE BARRIER|  PAR ENROLL b|    SYNC b";
    expect(FREE, &format!("{start}|    SYNC b"));
    expect(STUCK, &format!("{start}|    c ! 0"));
}

#[test]
fn a_run_ends_at_a_slice_that_a_routine_takes_outside_its_array() {
    for statement in
        ["[a FROM 5 FOR 0] := [a FOR 0]", "n := SIZE [a FOR 10]", "[a FROM 5 FOR n] := [a FOR n]"]
    {
        let routine = format!("PROC p ([]INT a)|  INITIAL INT n IS 1:|  SEQ|    {statement}|    STOP|:");
        assert!(expect(FREE, &format!("{routine}||[3]INT a:|p (a)")).contains("warning"));
    }
}

#[test]
fn data_that_is_decoded_may_change_through_its_address() {
    let start = "INT x, address, size:|SEQ|  x := 1|  DECODE.DATA (x, address, size)";
    expect(FREE, start);
    expect(UNKNOWN, &format!("{start}|  IF|    x = 1|      SKIP"));
}
