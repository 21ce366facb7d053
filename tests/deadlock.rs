//! The `deadlock` command: the traps that local analysis must not fall into, templates and vital channels.

mod common;

use std::fs;

use common::{Ran, report, run, verdicts};

const RULES: &str = "tree resource-order client-server io-par io-seq cyclic-order sdd flashing-sdd weighted-sdd pair \
                     pair+trap pair+linear groups bridges directed-search";
const LIBRARY: &str = "include \"cspcheck-templates.csp\"\n";

const PASS: i32 = 0;
const FAIL: i32 = 1;
const ERROR: i32 = 2;
const UNKNOWN: i32 = 3;

fn deadlock(script: &str, flags: &[&str]) -> Ran {
    run(&[&["deadlock", "-", "NET"], flags].concat(), script)
}

#[track_caller]
fn says(ran: Ran, status: i32, words: &[&str]) {
    let text = ran.out + &ran.err;
    assert_eq!(ran.status, status, "{text}");
    for word in words {
        assert!(text.contains(word), "no `{word}` in\n{text}");
    }
}

/// The command and plain search agree on NET, and no rule alone says otherwise.
#[track_caller]
fn is_settled_as(status: i32, definitions: &str) {
    let script = format!(
        "channel a, b, c, x, y\nchannel d, e : {{0, 1}}\n{definitions}\nassert NET ; RUN({{x}}) :[deadlock free [F]]\n"
    );
    says(deadlock(&script, &[]), status, &[]);
    says(run(&["check", "-"], script.clone()), status, &[]);
    says(run(&["check", "-", "--no-reduce"], script.clone()), status, &[]);
    for rule in RULES.split(' ') {
        let ran = deadlock(&script, &["--rule", rule]);
        assert!([status, UNKNOWN].contains(&ran.status) && !ran.out.contains("fault"), "{rule}: {}", ran.out);
    }
}

mod traps {
    use super::*;

    #[test]
    fn a_component_that_stops_blocks_others_with_no_cycle() {
        is_settled_as(FAIL, "NET = (a -> STOP) [| {a} |] ((a -> b -> RUN({a})) [| {b} |] RUN({b}))");
    }

    #[test]
    fn an_event_outside_the_alphabet_is_no_way_out() {
        is_settled_as(FAIL, "P = a -> RUN({x})\nNET = P [{a} || {a, b}] (RUN({a}) ||| STOP)");
    }

    #[test]
    fn termination_is_no_deadlock_unless_some_are_left_behind() {
        is_settled_as(PASS, "NET = (a -> SKIP) [| {a} |] ((a -> b -> SKIP) [| {b} |] (b -> SKIP))");
        is_settled_as(FAIL, "NET = (a -> SKIP) [| {a} |] ((a -> b -> a -> SKIP) [| {b} |] (b -> SKIP))");
    }

    #[test]
    fn termination_in_an_external_choice_waits_for_the_others() {
        let with = |choice| format!("P = SKIP {choice} a -> P\nNET = P [| {{a}} |] (RUN({{a}}) ||| SKIP)");
        is_settled_as(PASS, &with("[]"));
        is_settled_as(FAIL, &with("|~|"));
    }

    #[test]
    fn the_left_of_a_sequence_is_not_the_whole_network() {
        is_settled_as(FAIL, "NET = (a -> SKIP ||| b -> SKIP ||| c -> SKIP) ; STOP");
    }

    #[test]
    fn every_pair_may_agree_on_an_event_that_needs_three() {
        is_settled_as(FAIL, "NET = [| {a, b, c} |] s : {{a, b}, {b, c}, {c, a}} @ RUN(s)");
    }

    #[test]
    fn alphabets_come_from_the_operators() {
        is_settled_as(PASS, "NET = (a -> STOP ||| RUN({a})) [| {a} |] RUN({a})");
        is_settled_as(FAIL, "NET = (RUN({a}) ||| RUN({b})) [| {a, b, c} |] RUN({c})");
    }

    #[test]
    fn a_hidden_event_does_not_meet_its_namesake() {
        is_settled_as(FAIL, "P = a -> b -> P\nNET = ((P [| {a} |] RUN({a})) \\ {a}) [| {a, b} |] P");
    }

    #[test]
    fn divergence_fails_only_the_model_that_sees_it() {
        let script = "channel a, b\nP = a -> b -> P\nNET = ((RUN({a}) [| {a} |] P) [| {b} |] RUN({b})) \\ {a, b}\n\
                      assert NET :[deadlock free [F]]\nassert NET :[deadlock free]\n";
        says(deadlock(script, &["--local-only"]), PASS, &[]);
        assert_eq!(verdicts(&report(&["check", "-"], script).1), ["pass", "fail"]);
    }

    #[test]
    fn renaming_makes_and_merges_rules() {
        is_settled_as(PASS, "P = a -> b -> P\nNET = RUN({c})[[c <- a, c <- b]] [| {a, b} |] (P ||| STOP)");
        is_settled_as(FAIL, "NET = (RUN({a}) [| {a, b} |] RUN({b}))[[a <- c, b <- c]] [| {c} |] RUN({c})");
    }

    #[test]
    fn data_is_not_forgotten() {
        is_settled_as(FAIL, "NET = (RUN({d.0}) [| {| d |} |] RUN({d.1})) ||| STOP");
    }

    #[test]
    fn each_stable_state_has_its_own_offers() {
        let with =
            |choice| format!("P = a -> P {choice} b -> P\nNET = P [| {{a, b}} |] (RUN({{a}}) ||| STOP)");
        is_settled_as(FAIL, &with("|~|"));
        is_settled_as(PASS, &with("[]"));
    }

    #[test]
    fn a_template_must_be_refined_in_failures_and_in_that_direction() {
        let script =
            "channel a, b\nP = a -> P |~| b -> P\nQ = a -> Q [] b -> Q\nNET = P [| {a, b} |] RUN({a})\n";
        says(
            deadlock(script, &["--abstract", "P = Q"]),
            UNKNOWN,
            &["obligation Q [F= P fails", "can settle"],
        );
    }

    #[test]
    fn nothing_is_abstracted_under_priority() {
        let script = "external prioritise\nchannel a, b\nP = a -> P [] b -> P\nQ = a -> Q |~| b -> Q\n\
                      NET = prioritise(P ||| STOP, <{a}, {b}>) [| {a, b} |] RUN({b})\n";
        says(deadlock(script, &[]), FAIL, &[]);
        says(deadlock(script, &["--abstract", "P = Q"]), ERROR, &["matches no part"]);
    }

    #[test]
    fn one_ticking_clock_keeps_a_network_free() {
        is_settled_as(PASS, "NET = ((a -> b -> STOP) [| {a, b} |] (b -> a -> STOP)) ||| RUN({c})");
    }

    #[test]
    fn a_limit_gives_no_verdict() {
        let script = "channel a, b\nUP(n) = a -> UP(n + 1)\nNET = UP(0) [| {a} |] (RUN({a}) ||| STOP)\n";
        says(deadlock(script, &["--max-states", "2000"]), UNKNOWN, &[]);
    }
}

mod rules {
    use super::*;

    fn network(name: &str, flags: &[&str]) -> Ran {
        let path = format!("csp_models/networks/{name}.csp");
        run(&[&["deadlock", &path, "SYSTEM", "-D", "N=5"], flags].concat(), "")
    }

    #[test]
    fn each_rule_settles_a_network_of_its_kind() {
        for (rule, name) in [
            ("tree", "cs_tree"),
            ("resource-order", "phils_asym"),
            ("client-server", "cs_farm"),
            ("io-par", "torus_iopar"),
            ("io-seq", "systolic_ioseq"),
            ("cyclic-order", "systolic_ioseq"),
            ("sdd", "resource_order"),
            ("flashing-sdd", "ring_nonfill"),
            ("weighted-sdd", "ftc_voter"),
            ("pair", "barrier"),
            ("pair+trap", "token_ring"),
            ("pair+linear", "phils_butler"),
        ] {
            says(network(name, &["--rule", rule]), PASS, &["by "]);
        }
        says(network("phils_asym_bad", &["--rule", "directed-search"]), FAIL, &["by directed-search"]);
    }

    #[test]
    fn a_forced_rule_does_not_borrow_from_a_stronger_one() {
        for (rule, name) in [("sdd", "token_ring"), ("pair", "phils_butler"), ("tree", "phils_asym")] {
            says(network(name, &["--rule", rule]), UNKNOWN, &["does not settle it"]);
        }
    }

    #[test]
    fn a_near_miss_names_its_source_line() {
        let words = ["Breaks the resource-order rule: PHIL(", "phils_asym_bad.csp:"];
        says(network("phils_asym_bad", &["--rule", "resource-order"]), UNKNOWN, &words);
    }

    #[test]
    fn both_graphs_are_drawn_in_both_formats() {
        let folder = tempfile::tempdir().unwrap();
        for (ending, opening) in [("dot", "digraph"), ("svg", "<svg")] {
            let paths = ["all", "waits"].map(|name| format!("{}/{name}.{ending}", folder.path().display()));
            says(network("phils_asym_bad", &["--graph", &paths[0], "--wait-graph", &paths[1]]), FAIL, &[]);
            for text in paths.map(|path| fs::read_to_string(path).unwrap()) {
                assert!([opening, "PHIL(4)", "FORK(0)"].iter().all(|word| text.contains(word)), "{text}");
            }
        }
    }
}

mod templates {
    use super::*;

    /// A template, a component with its pattern, and one without.
    const INSTANCES: [[&str; 3]; 12] = [
        ["Buffer(C(0), C(1), 1)", "c.0?v -> c.1!v -> P", "c.0.0 -> c.1.0 -> P"],
        ["Buffer(C(0), C(1), 2)", "COPY(0, 3) [c.3 <-> c.4] COPY(4, 1)", "COPY(0, 1)"],
        ["Multiplexer({C(0), C(1)}, C(2))", "[] i : {0, 1} @ c.i?v -> c.2!v -> P", "COPY(0, 2)"],
        ["Demultiplexer(C(0), {C(1), C(2)})", "c.0?v -> c.(v + 1)!v -> P", "c.0?v -> P"],
        ["Distributor(C(0), <C(1), C(2)>)", "c.0?v -> c.1!v -> c.2!v -> P", "c.0?v -> c.2!v -> c.1!v -> P"],
        ["Client({(C(0), C(1))})", "c.0!1 -> c.1?v -> P", "c.0!1 -> c.1!1 -> P"],
        [
            "Server({(C(0), C(1)), (C(2), C(3))})",
            "[] i : {0, 2} @ c.i?v -> c.(i + 1)!v -> P",
            "|~| i : {0, 2} @ c.i?v -> c.(i + 1)!v -> P",
        ],
        ["Resource({(C(0), C(1))})", "c.0?v -> c.1?w -> P", "c.0?v -> c.1!v -> P"],
        [
            "User(<(C(0), C(1)), (C(2), C(3))>)",
            "c.0.0 -> c.2.0 -> c.3.0 -> c.1.0 -> P",
            "c.2.0 -> c.0.0 -> c.3.0 -> c.1.0 -> P",
        ],
        ["IOPar({C(0)}, {C(1)})", "(c.0?v -> SKIP ||| c.1!0 -> SKIP) ; P", "COPY(0, 1)"],
        [
            "IOSeq({C(0)}, {C(1), C(2)})",
            "c.0?v -> (c.1!v -> SKIP ||| c.2!v -> SKIP) ; P",
            "c.0?v -> c.1!v -> c.2!v -> P",
        ],
        [
            "Voter({C(0), C(1)}, <C(2)>)",
            "[] i : {0, 1} @ c.i?v -> c.(1 - i)?w -> c.2!(v * w) -> P",
            "c.0?v -> c.1?w -> c.2!(v * w) -> P",
        ],
    ];
    const WORKING: [&str; 3] =
        ["Working(COPY(0, 1), {| c.0, c.1 |}, C(2))", "c.0?v -> c.2!v -> c.1!v -> P", "c.0?v -> STOP"];

    #[test]
    fn each_template_takes_its_own_kind_and_no_other() {
        for [template, instance, stranger] in INSTANCES.into_iter().chain([WORKING]) {
            for (component, status, words) in
                [(instance, PASS, "stand in for 1 part"), (stranger, UNKNOWN, "fails")]
            {
                let script = format!(
                    "{LIBRARY}channel c : {{0..4}}.{{0, 1}}\nC(i) = {{| c.i |}}\n\
                     COPY(i, j) = c.i?v -> c.j!v -> COPY(i, j)\nP = {component}\nNET = P [| Events |] RUN(Events)\n"
                );
                let abstraction = format!("P = Template::{template}");
                says(deadlock(&script, &["--abstract", &abstraction]), status, &[words]);
            }
        }
    }

    #[test]
    fn the_printed_library_loads_beside_channels_with_everyday_names() {
        let channels =
            "channel c, e, n, in, out, request, reply, claim, release, own, next, size, empty, set\n";
        says(run(&["typecheck", "-"], channels.to_owned() + &run(&["templates"], "").out), PASS, &[]);
    }

    const MODES: &str = "channel a, b\nP(bit) = if bit == 1 then a -> P(0) else b -> P(1)\n\
                         Q(bit) = if bit == 1 then a -> Q(0) else b -> Q(1)\nVAGUE = a -> VAGUE |~| b -> VAGUE\n";

    #[test]
    fn a_deadlock_that_only_the_templates_have_is_no_verdict() {
        let script = format!("{MODES}NET = P(1) [| {{a, b}} |] Q(1)\n");
        says(deadlock(&script, &[]), PASS, &[]);
        says(deadlock(&script, &["--abstract", "P(bit) = VAGUE"]), UNKNOWN, &["abstraction too coarse"]);
    }

    #[test]
    fn a_real_deadlock_is_told_in_terms_of_the_components() {
        let script = format!("{MODES}NET = P(0) [| {{a, b}} |] Q(1)\n");
        says(deadlock(&script, &["--abstract", "P(bit) = VAGUE"]), FAIL, &["P(0)"]);
    }

    #[test]
    fn a_pattern_abstracts_only_the_calls_that_it_matches() {
        let script = "channel c : {0..2}\nP(i) = c.i -> P(i)\nNET = ||| i : {0..2} @ P(i)\n";
        says(deadlock(script, &["--abstract", "P(1) = RUN({c.1})"]), PASS, &["for 1 part"]);
        says(deadlock(script, &["--abstract", "P(i) = RUN({c.i})"]), PASS, &["for 3 parts"]);
        says(deadlock(script, &["--abstract", "P(7) = STOP"]), ERROR, &["matches no part"]);
    }
}

mod vital {
    use super::*;

    #[test]
    fn the_reader_of_an_inner_channel_must_be_ready_when_all_is_quiet() {
        let with = |reader| {
            format!(
                "channel in, go\nchannel m : {{0, 1}}\nW = in -> (|~| v : {{0, 1}} @ m!v -> W)\nR = {reader}\n\
                 NET = (W [| {{| m |}} |] R) \\ {{| m |}}\n"
            )
        };
        let flags = ["--vital", "{| m |}", "--inputs", "{in, go}"];
        says(deadlock(&with("m?v -> R"), &flags), PASS, &["is taken to be R"]);
        says(deadlock(&with("m?v -> go -> R"), &flags), FAIL, &["is taken to be R"]);
        // No rule has m.1, and yet the writer waits to send it.
        says(deadlock(&with("m.0 -> R"), &flags), FAIL, &["m.1"]);
    }

    #[test]
    fn two_channels_between_two_components_each_have_their_reader() {
        for [there, back] in [["m", "r"], ["k.0", "k.1"]] {
            let script = format!(
                "channel in\nchannel m, r : {{0, 1}}\nchannel k : {{0, 1}}.{{0, 1}}\n\
                 A = in -> in -> {there}!0 -> A [] {back}?v -> A\nB = {there}?v -> {back}!v -> B\n\
                 NET = (A [| {{| m, r, k |}} |] B) \\ {{| m, r, k |}}\n"
            );
            let flags = ["--vital", &format!("{{| {there}, {back} |}}"), "--inputs", "{}"];
            let readers = [format!("{there}.0 is taken to be B"), format!("{back}.0 is taken to be A")];
            says(deadlock(&script, &flags), FAIL, &[&readers[0], &readers[1]]);
        }
    }

    const HANDOVER: &str = "channel in, go, m, n\nW = in -> m -> W\nR = m -> go -> R\nPAIR = (W [| {m} |] R) \\ {m}\n\
                            NET = PAIR ||| RUN({n})\n";

    #[test]
    fn a_template_does_not_change_who_reads() {
        let script = format!("{HANDOVER}EAGER = R |~| R2\nR2 = m -> go -> R2\n");
        let flags = ["--vital", "{m}", "--inputs", "{in, go, n}", "--abstract", "R = EAGER"];
        let ran = deadlock(&script, &flags);
        assert!(!ran.out.contains("W and R"), "{}", ran.out);
        says(ran, FAIL, &["is taken to be R", "R is not ready"]);
    }

    #[test]
    fn a_template_cannot_swallow_a_vital_channel() {
        let flags = ["--vital", "{m, n}", "--inputs", "{in, go, n}", "--abstract", "PAIR = CHAOS({in, go})"];
        says(deadlock(HANDOVER, &flags[..4]), FAIL, &["R is not ready"]);
        says(deadlock(HANDOVER, &flags), ERROR, &["m is inside an abstracted part"]);
    }

    #[test]
    fn an_input_that_nobody_reads_is_refused() {
        let script = "channel c : {0, 1}\nNET = RUN({c.0}) ||| STOP\n";
        says(deadlock(script, &["--vital", "{| c |}"]), FAIL, &["c.1"]);
        says(
            deadlock(script, &["--vital", "{| c |}", "--rule", "tree"]),
            ERROR,
            &["says nothing about vital"],
        );
    }

    /// A ring of three: `P(i)` reads `v.i`, and shares `m.i` and `m.(i + 1)` with its neighbours.
    fn random_ring(random: &mut fastrand::Rng) -> String {
        let mut script = "channel v : {0..2}.{0, 1}\nchannel m : {0..2}\nchannel w, out\n".to_owned();
        for i in 0..3 {
            let events =
                [format!("m.{i}"), format!("m.{}", (i + 1) % 3), "w".into(), "out".into(), "out".into()];
            let mut step =
                || format!("{} -> S({i}, {})", random.choice(&events).unwrap(), random.usize(..5) % 3);
            let [first, second, third, fourth] = [(); 4].map(|()| step());
            let choice = ["[]", "|~|", "[]", "[>"][random.usize(..4)];
            script += &format!(
                "S({i}, 0) = v.{i}?x -> S({i}, x + 1) [] {first}\nS({i}, 1) = {second} {choice} {third}\n\
                 S({i}, 2) = {fourth} [] v.{i}?x -> S({i}, 0)\n"
            );
        }
        script
            + "P(i) = S(i, 0)\nNET = ((P(0) [| {m.1} |] P(1)) [| {m.0, m.2} |] P(2)) \\ {| m |}\n\
               V = {| v.0 |}\nI = {| v, w |}\nLOOSE(i) = P(i) |~| (out -> P(i))\n\
               VITAL = ([] e : V @ e -> VITAL) [] (STOP |~| ([] e : diff(I, V) @ e -> VITAL))\n\
               assert VITAL [F= NET \\ diff(Events, I)\n"
    }

    #[test]
    fn vital_inputs_agree_with_the_equivalent_refinement() {
        let mut counts = [0; 2];
        for seed in 0..40 {
            let script = random_ring(&mut fastrand::Rng::with_seed(seed));
            let expected = run(&["check", "-", "--no-reduce"], script.clone()).status;
            counts[expected as usize] += 1;
            let status = |more: &[&str]| {
                deadlock(&script, &[&["--vital", "V", "--inputs", "I"], more].concat()).status
            };
            assert_eq!(status(&[]), expected, "seed {seed}\n{script}");
            for more in [&["--local-only"][..], &["--abstract", "P(i) = LOOSE(i)"]] {
                assert!([expected, UNKNOWN].contains(&status(more)), "seed {seed}, {more:?}\n{script}");
            }
        }
        assert!(counts.iter().all(|&count| count >= 5), "{counts:?}");
    }

    #[test]
    fn the_fault_tolerant_computer_is_settled_through_its_templates() {
        let computer = |echo: &str, more: &[&str]| {
            let path = "csp_models/case_studies/fault_tolerant_computer.csp";
            let parts = [
                "MUX(i) = Mux(i)",
                "DIST(i) = Dist(i)",
                "VOTER(i) = Voter(i)",
                "LINK(f, t) = Link(f, t)",
                echo,
            ];
            let abstractions = parts.map(|part| ["--abstract", part]).concat();
            run(&[&["deadlock", path, "SYSTEM", "--local-only"], &abstractions[..], more].concat(), "")
        };
        let serving = "ECHO(i) = Echo(i)";
        let polling = "ECHO(i) = Polling(i)";
        says(
            computer(serving, &["--vital", "Inputs"]),
            PASS,
            &["stand in for 40 parts", "a vital event is refused"],
        );
        says(computer(serving, &["-D", "Faulty=true"]), UNKNOWN, &["Echo(0) [F= ECHO(0) fails"]);
        says(computer(polling, &["-D", "Faulty=true"]), PASS, &[]);
        says(computer(polling, &["-D", "Faulty=true", "--vital", "Inputs"]), FAIL, &["MUX("]);
    }
}

#[test]
fn a_lock_with_a_state_for_each_of_many_writers_is_proved_locally() {
    let script = "I = {0..149}
        channel read, done, write, written : I
        USER(i) = read.i -> done.i -> USER(i) |~| write.i -> written.i -> USER(i)
        LOCK(n) = n < 150 & read?i -> LOCK(n + 1) [] n > 0 & done?i -> LOCK(n - 1) [] n == 0 & write?i -> written.i -> LOCK(0)
        SYSTEM = (||| i : I @ USER(i)) [| Events |] LOCK(0)";
    let (status, file) = common::report(&["deadlock", "-", "SYSTEM", "--local-only"], script);
    assert_eq!((status, &file["assertions"][0]["largest_group"]), (0, &2.into()));
}

#[test]
fn an_index_of_a_vital_channel_is_an_input_though_another_is_hidden() {
    let script = "channel c : {0, 1}.{0, 1}
FRONT = c.0.0 -> c.1.0 -> FRONT
BACK = c.1?x -> BACK
SYSTEM = (FRONT [| {| c.1 |} |] BACK) \\ {| c.1 |}";
    let status = |vital| common::run(&["deadlock", "-", "SYSTEM", "--vital", vital], script).status;
    assert_eq!(["{| c.0, c.1 |}", "{| c.0.0, c.1 |}"].map(status), [1, 0]);
}

#[test]
fn a_template_does_not_cover_for_one_of_two_readers() {
    let script = "channel go
channel v : {0, 1}
STEADY = v?x -> STEADY
PAIR = STEADY ||| v?x -> STOP
ANY = v?x -> ANY
SYSTEM = PAIR ||| RUN({go})";
    let arguments = ["--vital", "{| v |}", "--inputs", "{| v, go |}", "--abstract", "PAIR = ANY"];
    let ran = common::run(&[&["deadlock", "-", "SYSTEM"], &arguments[..]].concat(), script);
    assert!(ran.status == 1 || ran.status == 3, "{}", ran.out);
}
