//! Whole commands on small instances, to compare two versions of the code: `cargo bench`.

use criterion::{Criterion, criterion_group, criterion_main};

fn commands(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = |name: &str| folder.path().join(name).to_string_lossy().into_owned();
    let run = |output: &str, arguments: &[&str]| {
        assert_eq!(
            cspcheck::run([&["cspcheck", "--threads", "1", "--output", output], arguments].concat()),
            0
        )
    };
    let mut measure = |name: &str, arguments: &[&str]| {
        _ = criterion.bench_function(name, |bencher| bencher.iter(|| run(&path("out"), arguments)))
    };

    for family in ["phils", "milner", "buffers", "pegs", "filter"] {
        let model = format!("benches/models/{family}.csp");
        measure(&format!("search/{family}"), &["check", &model, "--no-reduce"]);
        measure(&format!("reduce/{family}"), &["check", &model]);
    }
    for family in ["counters", "twophase", "register", "ring"] {
        let model = format!("benches/models/data/{family}.csp");
        measure(&format!("search/{family}"), &["check", &model, "--no-reduce"]);
    }
    for family in ["memory", "packets", "reset", "soup", "spy", "timed", "variable"] {
        measure(&format!("data/{family}"), &["check", &format!("benches/models/data/{family}.csp")]);
    }
    let claim = "BOARD \\ {| hop |} :[divergence free]";
    measure("divergence", &["check", "benches/models/pegs.csp", "--no-reduce", "--assert", claim]);
    measure("small script", &["check", "csp_models/transmission.csp"]);
    measure("evaluate", &["eval", "tests/expressions/prelude.csp", "take(200, sieve(<2..>))"]);

    let graph = path("chain.aut");
    run(&graph, &["lts", "benches/models/buffers.csp", "CHAIN"]);
    for method in ["sbisim", "bbisim", "wbisim", "normal"] {
        measure(&format!("minimise/{method}"), &["minimise", &graph, "--compress", method]);
    }
}

criterion_group! { name = benches; config = Criterion::default().sample_size(20); targets = commands }
criterion_main!(benches);
