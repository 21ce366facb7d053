//! What a user reads. To add a case, put a script in `tests/scripts` and run `cargo insta review`.

mod common;

use common::run;

#[test]
fn reports_as_text() {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"\d+\.\d\d s(: [^)]*)?\)", "… s)");
    settings.bind(|| {
        insta::glob!("scripts/*.csp", |path| {
            let ran = run(&["check", "-"], std::fs::read(path).unwrap());
            insta::assert_snapshot!(format!("{}{}exit status {}", ran.out, ran.err, ran.status));
        });
    });
}

#[test]
fn report_as_json() {
    let script =
        "channel a, b\nP = a -> b -> P\nprint 1 + 1\nassert STOP [T= P \\ {a}\nassert P [T= 1 / 0 == 0 & P";
    let mut document: serde_json::Value =
        serde_json::from_str(&run(&["check", "-", "--format", "json"], script).out).unwrap();
    for assertion in document["files"][0]["assertions"].as_array_mut().unwrap() {
        assertion["seconds"] = 0.into();
        for seconds in assertion["phases"].as_object_mut().unwrap().values_mut() {
            *seconds = 0.into();
        }
    }
    insta::assert_snapshot!(format!("{document:#}"));
}
