//! Random scripts with finitely many states, over every operator.

use proptest::prelude::*;
use proptest::sample::select;

const DECLARATIONS: &str = "
channel a, b, tock
channel c, d : {0..1}
transparent sbisim, bbisim, wbisim, dbisim, normal, diamond, tau_loop_factor, explicate, model_compress
external chase, prioritise, prioritisepo, loop
image(f, xs) = {f(x) | x <- xs}
";

pub const COMPRESSIONS: [&str; 9] = [
    "sbisim",
    "bbisim",
    "wbisim",
    "dbisim",
    "normal",
    "diamond",
    "tau_loop_factor",
    "explicate",
    "model_compress",
];

pub fn event() -> impl Strategy<Value = &'static str> {
    select(vec!["a", "b", "c.0", "c.1", "d.0"])
}

pub fn events() -> impl Strategy<Value = &'static str> {
    select(vec!["{}", "{a}", "{b}", "{a, b}", "{| c |}", "{a, c.0}", "{| b, d |}", "{| a, b, c, d |}"])
}

/// The body of `S(n)` or `T(n)`, which may call either after a prefix.
fn sequential() -> impl Strategy<Value = String> {
    let next = select(vec!["S(n)", "T(n)", "S(1 - n)", "T(0)", "SKIP", "STOP", "d!n -> S(n)"]);
    let prefix = select(vec!["a", "b", "c.n", "c?n", "d$n", "c?x:{n}", "n == 0 & a"]);
    (prefix, next).prop_map(|(prefix, next)| format!("({prefix} -> {next})")).prop_recursive(
        2,
        4,
        2,
        |inner| {
            (inner.clone(), select(vec!["[]", "[]", "|~|", "[>"]), inner)
                .prop_map(|(left, operator, right)| format!("({left} {operator} {right})"))
        },
    )
}

#[derive(Clone, Copy)]
pub enum Extra {
    None,
    Compression,
    Chase,
}

pub fn process(extra: Extra) -> BoxedStrategy<String> {
    let leaf = select(vec![
        "S(0)",
        "S(1)",
        "T(0)",
        "T(1)",
        "S(0)",
        "T(1)",
        "SKIP",
        "STOP",
        "DIV",
        "(a -> SKIP)",
        "(b -> c.0 -> SKIP)",
        "CHAOS({a})",
        "RUN({b})",
        "([] X : image(S, {0, 1}) @ X)",
    ]);
    let wrappers = match extra {
        Extra::None => vec![""],
        Extra::Compression => COMPRESSIONS.to_vec(),
        Extra::Chase => vec!["chase", "chase", "chase", "chase", "normal", "diamond", "bbisim"],
    };
    let recurse = move |inner: BoxedStrategy<String>| {
        let operator = select(vec![
            "[]",
            "|~|",
            "[>",
            ";",
            ";",
            "/\\",
            "|||",
            "|||",
            "[| @ |]",
            "[| @ |]",
            "[| @ |]",
            "[| @ |>",
            "[+ @ +]",
            "/+ @ +\\",
            "[@ || {| a, c |}]",
            "[c <-> d]",
            "[a <-> b]",
        ]);
        let unary = select(vec![
            "(# \\ @)",
            "(# \\ @)",
            "(# \\ @)",
            "(# |\\ @)",
            "(#[[a <- b]])",
            "(#[[a <- a, a <- b, c <- d]])",
            "(a -> #)",
            "loop(b -> #)",
            "prioritise(#, <{}, @>)",
            "prioritise(#, <{a}, {b}, {| c |}>)",
            "prioritisepo(#, {a, b}, {(a, b)}, {a})",
            "(||| i : {0, 1} @@ #[[a <- c.i]])",
            "([| @ |] i : {0, 1} @@ #)",
            "(|| i : {0, 1} @@ [{a, c.i}] #)",
            "(; i : <0, 1> @@ #)",
            "([] i : {0, 1} @@ d.i -> #)",
            "(|~| i : {0, 1} @@ c.i -> #)",
            "([c <-> d] i : <0, 1> @@ #)",
        ]);
        let fill = |form: &str, set: &str| form.replace("@@", "%").replace('@', set).replace('%', "@");
        prop_oneof![
            5 => (inner.clone(), operator, events(), inner.clone()).prop_map(move |(left, form, set, right)| format!("({left} {} {right})", fill(form, set))),
            4 => (unary, events(), inner.clone()).prop_map(move |(form, set, operand)| fill(form, set).replace('#', &operand)),
            3 => (select(wrappers.clone()), inner).prop_map(|(wrapper, operand)| format!("{wrapper}({operand})")),
        ]
    };
    leaf.prop_map(str::to_owned).prop_recursive(4, 7, 2, recurse).boxed()
}

/// Layers of priority, hiding and control over small networks, as tools generate them from state machines.
pub fn layered() -> impl Strategy<Value = String> {
    let leaf = select(vec![
        "S(0)",
        "T(1)",
        "(S(1) \\ {a})",
        "(T(0) \\ {| c |})",
        "RUN({b})",
        "(a -> b -> SKIP)",
        "(c?x -> d!x -> a -> SKIP)",
        "(b -> SKIP [] a -> DIV)",
        "bbisim((a -> b -> a -> c.0 -> STOP) \\ {a})",
    ]);
    let recurse = |inner: BoxedStrategy<String>| {
        let operator = select(vec!["|||", "[| @ |]", "[| @ |]", "[| {b} |]", "[| @ |>", "/\\", ";", "[]"]);
        let layer = select(vec![
            "#",
            "(# \\ @)",
            "prioritise(#, <{}, {b}>)",
            "prioritise(# \\ @, <{}, {b}>)",
            "(prioritise(#, <{}, {b}>) \\ @)",
            "(prioritise(#, <{a}, {b}, {| c |}>) \\ @)",
            "prioritisepo(#, {a, b, c.0}, {(a, b)}, {a, c.0})",
            "(prioritise(#[[b <- b, b <- d.0]], <{a, c.0}, {b}>) \\ {b})",
            "(# [| @ |> SKIP)",
            "loop(a -> #)",
            "dbisim(#)",
        ]);
        (inner.clone(), operator, events(), inner, layer, events()).prop_map(
            |(left, operator, shared, right, layer, hidden)| {
                let network = format!("({left} {} {right})", operator.replace('@', shared));
                layer.replace('@', hidden).replace('#', &network)
            },
        )
    };
    leaf.prop_map(str::to_owned).prop_recursive(3, 12, 2, recurse)
}

/// What the processes need.
pub fn declarations() -> impl Strategy<Value = String> {
    (sequential(), sequential()).prop_map(|(s, t)| format!("{DECLARATIONS}S(n) = {s}\nT(n) = {t}\n"))
}
