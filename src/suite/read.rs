//! From a suite file to a plan, with every mistake found before anything is checked.

use std::path::{Path, PathBuf};
use std::time::Duration;

use yaml_serde::Value;

use super::format::{self, CheckKeys, Expect, Keys, Outline, TestModel, VERSION};
use super::{Planned, Step, Wanted, size};
use crate::budget::Limits;
use crate::diagnostic::{Diagnostic, Span};
use crate::engines::local::Method;
use crate::engines::local::Property;
use crate::engines::local::Request;
use crate::event::Model;
use crate::report::{FileReport, Status};
use crate::source::NOT_UTF_8;
use crate::task::{Selection, Work};
use crate::{conformance, monitor, occam};

/// The most settings of one matrix.
const SETTING_LIMIT: usize = 10_000;
/// The most checks of one suite, each counted for every file and setting.
const CHECK_LIMIT: usize = 1_000_000;

type Setting = Vec<(String, String)>;

struct Reader<'a> {
    text: &'a str,
    path: &'a str,
    whole: Span,
    folder: &'a Path,
}

/// Puts what goes wrong in the report.
pub fn read(path: &Path, report: &mut FileReport) -> Vec<Planned> {
    let text = match report.sources.read(path) {
        Ok(text) => text,
        Err(error) => {
            report.errors.push(Diagnostic::unreadable(path, &error));
            return Vec::new();
        }
    };
    let file = report.sources.add(&report.path, text.clone());
    let reader = Reader {
        text: &text,
        path: &report.path,
        whole: report.sources.whole(file),
        folder: path.parent().unwrap_or(path),
    };
    let suite = match reader.suite() {
        Ok(suite) => suite,
        Err(error) => {
            report.errors.push(error);
            return Vec::new();
        }
    };
    let keys: Outline<Keys> = yaml_serde::from_str(&text).unwrap_or_default();
    let checks: Outline<CheckKeys> = yaml_serde::from_str(&text).unwrap_or_default();
    let mut plan = Vec::new();
    let mut count = 0;
    for (position, script) in suite.scripts.iter().enumerate() {
        let check_keys =
            checks.scripts.get(position).and_then(|script| script.checks.as_deref()).unwrap_or_default();
        match reader.script(script, &suite.limits, keys.scripts.get(position), check_keys) {
            Ok(planned) => {
                count += planned.iter().map(|each| each.settings.len() * each.steps.len()).sum::<usize>();
                plan.extend(planned);
            }
            Err(error) => report.errors.push(error),
        }
        if count > CHECK_LIMIT {
            let span = reader.key(keys.scripts.get(position), &["path"]);
            report
                .errors
                .push(Diagnostic::at(span, format!("this suite has more than {CHECK_LIMIT} checks")));
            return Vec::new();
        }
    }
    plan
}

impl Reader<'_> {
    fn span(&self, start: usize, length: usize) -> Span {
        Span { start: start as u32, end: (start + length) as u32, ..self.whole }
    }

    /// Of the first of the names that the mapping has, or else of any of its keys.
    fn key(&self, keys: Option<&Keys>, names: &[&str]) -> Span {
        let key = keys.and_then(|keys| {
            names.iter().find_map(|&name| keys.get_key_value(name)).or(keys.first_key_value())
        });
        key.map_or(self.span(0, 0), |(key, _)| {
            self.span(key.as_ptr().addr() - self.text.as_ptr().addr(), key.len())
        })
    }

    fn suite(&self) -> Result<format::Suite, Diagnostic> {
        size::check(self.text).map_err(|why| Diagnostic::new(format!("{}: {why}", self.path)))?;
        let suite: format::Suite = yaml_serde::from_str(self.text).map_err(|error| {
            let start = error.location().map_or(0, |location| location.index());
            let start = (0..=start.min(self.text.len()))
                .rfind(|&start| self.text.is_char_boundary(start))
                .unwrap_or(0);
            let message = error.to_string();
            let error =
                Diagnostic::at(self.span(start, 0), message.split(" at line ").next().unwrap_or(&message));
            let advice = [
                ("expected a string", "put CSPm that holds braces, brackets or colons in quotes"),
                ("any token", "YAML is indented with spaces, not tabs, and a value that starts with a symbol needs quotes"),
            ];
            advice.iter().filter(|entry| message.contains(entry.0)).fold(error, |error, entry| error.help(entry.1))
        })?;
        self.check_encoding()?;
        let keys: Option<Keys> = yaml_serde::from_str(self.text).ok();
        let at = |name| self.key(keys.as_ref(), &[name]);
        if suite.version.is_some_and(|version| version != VERSION) {
            return Err(Diagnostic::at(
                at("version"),
                format!("this cspcheck reads version {VERSION} of the suite format"),
            ));
        }
        if suite.scripts.is_empty() {
            return Err(Diagnostic::at(at("scripts"), "this suite checks nothing"));
        }
        limits(&[&suite.limits]).map_err(|why| Diagnostic::at(at("limits"), why))?;
        Ok(suite)
    }

    fn check_encoding(&self) -> Result<(), Diagnostic> {
        let damaged = || self.text.match_indices(char::REPLACEMENT_CHARACTER).map(|found| found.0);
        let Some(first) = damaged().next() else { return Ok(()) };
        // Only the parser knows what is a comment.
        let values =
            yaml_serde::from_str::<Value>(self.text).and_then(|values| yaml_serde::to_string(&values));
        if values.is_ok_and(|values| !values.contains(char::REPLACEMENT_CHARACTER)) {
            return Ok(());
        }
        let follows_no_hash =
            |&start: &usize| self.text[..start].rsplit(['\n']).next().is_some_and(|line| !line.contains('#'));
        Err(Diagnostic::at(self.span(damaged().find(follows_no_hash).unwrap_or(first), 0), NOT_UTF_8))
    }

    /// Each with its name from the suite's folder.
    fn paths(&self, pattern: &str) -> Result<Vec<(String, PathBuf)>, String> {
        if self.folder.join(pattern).is_file() {
            return Ok(vec![(pattern.to_owned(), self.folder.join(pattern))]);
        }
        let whole = Path::new(&glob::Pattern::escape(&self.folder.to_string_lossy())).join(pattern);
        let found = glob::glob(&whole.to_string_lossy())
            .map_err(|error| format!("`{pattern}` is no pattern: {}", error.msg))?;
        let found: Vec<PathBuf> = found.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
        let named = |path: PathBuf| {
            (path.strip_prefix(self.folder).unwrap_or(&path).to_string_lossy().into_owned(), path)
        };
        let paths: Vec<_> = found.into_iter().filter(|path| path.is_file()).map(named).collect();
        if paths.is_empty() {
            Err(format!("no file matches `{pattern}`; paths start from the suite's folder"))
        } else {
            Ok(paths)
        }
    }

    fn script(
        &self,
        script: &format::Script,
        outer: &format::Limits,
        keys: Option<&Keys>,
        check_keys: &[Keys],
    ) -> Result<Vec<Planned>, Diagnostic> {
        let blame = |name: &'static str| move |why: String| Diagnostic::at(self.key(keys, &[name]), why);
        let paths = self.paths(&script.path).map_err(blame("path"))?;
        let span = self.key(keys, &["path"]);
        if let Some(name) = script.matrix.keys().find(|name| script.define.contains_key(*name)) {
            return Err(blame("matrix")(format!("`{name}` is both defined and swept")));
        }
        let settings = settings(&script.matrix).map_err(blame("matrix"))?;
        limits(&[&script.limits]).map_err(blame("limits"))?;
        let usual = [format::Check { own: Some("all".to_owned()), ..format::Check::default() }];
        let mut steps = Vec::new();
        for (position, check) in script.checks.as_deref().unwrap_or(&usual).iter().enumerate() {
            let span = check_keys.get(position).map_or(span, |keys| {
                self.key(Some(keys), &["own", "assert", "deadlock", "bounds", "monitor", "test"])
            });
            let step = || {
                Ok::<_, String>(Step {
                    span,
                    work: self.work(check)?,
                    wanted: wanted(check)?,
                    limits: limits(&[&check.limits, &script.limits, outer])?,
                })
            };
            steps.push(step().map_err(|why| Diagnostic::at(span, why))?);
        }
        if steps.is_empty() {
            return Err(blame("checks")("this entry checks nothing".to_owned()));
        }
        let is_alone = paths.len() == 1;
        let planned = |(file, path): (String, PathBuf)| Planned {
            name: script
                .name
                .as_ref()
                .map_or(file.clone(), |name| if is_alone { name.clone() } else { format!("{name}: {file}") }),
            span,
            path,
            defines: script.define.clone().into_iter().collect(),
            settings: settings.clone(),
            steps: steps.clone(),
        };
        Ok(paths.into_iter().map(planned).collect())
    }

    fn work(&self, check: &format::Check) -> Result<Work, String> {
        let needs = [
            (!check.abstractions.is_empty(), "abstract", "deadlock"),
            (check.vital.is_some(), "vital", "deadlock"),
            (check.inputs.is_some(), "inputs", "vital"),
            (check.rule.is_some(), "rule", "deadlock"),
            (check.local_only, "local-only", "deadlock"),
            (check.partial, "partial", "deadlock"),
            (check.livelock, "livelock", "deadlock"),
            (check.for_all.is_some(), "for-all", "deadlock"),
            (!check.track.is_empty(), "track", "deadlock"),
            (!check.include.is_empty(), "include", "deadlock"),
            (check.stand_ins.is_some(), "stand-ins", "deadlock"),
            (check.from.is_some(), "from", "bounds"),
            (check.to.is_some(), "to", "bounds"),
            (check.tick.is_some(), "tick", "bounds"),
            (check.least.is_some(), "least", "bounds"),
            (check.greatest.is_some(), "greatest", "bounds"),
            (check.log.is_some(), "log", "monitor"),
            (check.skip_unknown, "skip-unknown", "monitor"),
            (check.run.is_some(), "run", "test"),
            (check.model.is_some(), "model", "test"),
            (check.extra_states.is_some(), "extra-states", "test"),
            (check.alphabet.is_some(), "alphabet", "test"),
            (check.random.is_some(), "random", "test"),
            (check.seed.is_some(), "seed", "test"),
        ];
        let given = [
            ("deadlock", &check.deadlock),
            ("vital", &check.vital),
            ("bounds", &check.bounds),
            ("monitor", &check.monitor),
            ("test", &check.test),
        ];
        if let Some((_, key, needed)) = needs.iter().find(|need| need.0 && given.contains(&(need.2, &None))) {
            return Err(format!("`{key}` belongs in a check with `{needed}`"));
        }
        let kinds = [&check.own, &check.assert, &check.deadlock, &check.bounds, &check.monitor, &check.test];
        if kinds.iter().filter(|kind| kind.is_some()).count() != 1 {
            return Err(
                "a check has just one of `own`, `assert`, `deadlock`, `bounds`, `monitor` and `test`"
                    .to_owned(),
            );
        }
        Ok(match check {
            format::Check { own: Some(own), .. } => Work::Check(Selection {
                only: Vec::from_iter((own != "all").then(|| own.clone())),
                ..Selection::default()
            }),
            format::Check { assert: Some(claim), .. } => {
                Work::Check(Selection { assertions: vec![claim.clone()], ..Selection::default() })
            }
            format::Check { deadlock: Some(process), .. } => {
                let rule = |name: &String| {
                    Method::named(name).ok_or_else(|| {
                        format!("the rules are {}", Method::NAMES.map(|entry| entry.0).join(", "))
                    })
                };
                if check.partial && check.livelock {
                    return Err("`partial` does not go with `livelock`".to_owned());
                }
                let request = Request {
                    property: Property::of(check.partial, check.livelock),
                    for_all: check.for_all.as_deref().map(str::parse).transpose()?,
                    is_local_only: check.local_only,
                    rule: check.rule.as_ref().map(rule).transpose()?,
                    vital: check.vital.clone(),
                    inputs: check.inputs.clone(),
                    abstractions: check.abstractions.clone(),
                };
                let occam = occam::Options {
                    track: check.track.clone(),
                    search_path: check.include.iter().map(|folder| self.folder.join(folder)).collect(),
                    stand_ins: check.stand_ins.as_ref().map(|file| self.folder.join(file)),
                    ..Default::default()
                };
                Work::Deadlock { process: (process != "*").then(|| process.clone()), request, occam }
            }
            format::Check { bounds: Some(process), .. } => {
                let (from, to) =
                    check.from.clone().zip(check.to.clone()).ok_or("`bounds` needs `from` and `to`")?;
                Work::Bounds {
                    process: process.clone(),
                    from,
                    to,
                    tick: check.tick.clone().unwrap_or_else(|| "tock".to_owned()),
                }
            }
            _ => self.observation(check)?,
        })
    }

    /// Of a log, or of a running program.
    fn observation(&self, check: &format::Check) -> Result<Work, String> {
        if let Some(specification) = check.monitor.clone() {
            let log = self.folder.join(check.log.as_ref().ok_or("`monitor` needs `log`")?);
            return Ok(Work::Monitor {
                specification,
                request: monitor::Request { log, skips_unknown: check.skip_unknown },
            });
        }
        Ok(Work::Test(conformance::Request {
            specification: check.test.clone().unwrap_or_default(),
            command: check.run.clone().ok_or("`test` needs `run`")?,
            folder: self.folder.to_owned(),
            model: if check.model == Some(TestModel::T) { Model::Traces } else { Model::Failures },
            extra_states: check.extra_states.unwrap_or(0),
            alphabet: check.alphabet.clone(),
            random_runs: check.random.map(u64::from),
            seed: check.seed.unwrap_or(0),
            ..Default::default()
        }))
    }
}

fn wanted(check: &format::Check) -> Result<Wanted, String> {
    let greatest = |text: &String| match text.as_str() {
        "unbounded" => Ok(None),
        number => number.parse().map(Some).map_err(|_| "`greatest` is a number, or `unbounded`"),
    };
    let status = check.expect.map(|expect| match expect {
        Expect::Pass => Status::Pass,
        Expect::Fail => Status::Fail,
        Expect::Unknown => Status::Unknown,
    });
    if check.trace.is_some() && status != Some(Status::Fail) {
        return Err("`trace` belongs in a check with `expect: fail`".to_owned());
    }
    Ok(Wanted {
        status,
        trace: check.trace.clone(),
        least: check.least,
        greatest: check.greatest.as_ref().map(greatest).transpose()?,
    })
}

/// The first that sets a limit wins.
fn limits(levels: &[&format::Limits]) -> Result<Limits, String> {
    let time = levels.iter().find_map(|level| level.timeout).map(Duration::try_from_secs_f64);
    let memory = levels
        .iter()
        .find_map(|level| level.max_memory.as_ref())
        .map(|size| size.parse::<bytesize::ByteSize>());
    Ok(Limits {
        time: time.transpose().map_err(|_| "`timeout` is a number of seconds")?,
        states: levels.iter().find_map(|level| level.max_states),
        memory: memory.transpose().map_err(|_| "`max-memory` is a size such as 512MiB")?.map(|size| size.0),
        ..Limits::default()
    })
}

fn values(axis: &Value) -> Option<Vec<String>> {
    let scalar = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(truth.to_string()),
        _ => None,
    };
    let mut values: Vec<String> = match axis {
        Value::Sequence(values) => values.iter().map(scalar).collect::<Option<_>>()?,
        range => {
            let (low, high) = range.as_str()?.split_once("..")?;
            (low.trim().parse::<i64>().ok()?..=high.trim().parse().ok()?)
                .take(SETTING_LIMIT + 1)
                .map(|value| value.to_string())
                .collect()
        }
    };
    if values.iter().all(|value| value.parse::<i64>().is_ok()) {
        values.sort_by_key(|value| value.parse::<i64>().ok());
    }
    values.dedup();
    Some(values).filter(|values| !values.is_empty())
}

/// In ascending order, with the first constant changing slowest.
fn settings(matrix: &indexmap::IndexMap<String, Value>) -> Result<Vec<Setting>, String> {
    let mut settings = vec![Setting::new()];
    for (name, axis) in matrix {
        let values = values(axis).ok_or_else(|| {
            format!("`{name}` needs some values: a list such as [1, 2], or a range such as 2..8")
        })?;
        if settings.len() * values.len() > SETTING_LIMIT {
            return Err(format!("this matrix has more than {SETTING_LIMIT} settings"));
        }
        let extended = |setting: &Setting| -> Vec<Setting> {
            values.iter().map(|value| [&setting[..], &[(name.clone(), value.clone())]].concat()).collect()
        };
        settings = settings.iter().flat_map(extended).collect();
    }
    Ok(settings)
}
