//! FDR's plain output, drawn from the same document as its other formats.

use serde_json::Value;

use crate::diagnostic::grouped;
use crate::markup::plain;

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    plain(value.as_str().unwrap_or_default())
}

/// `refinement_divergence` as `Refinement Divergence`.
fn capitalised(kind: &str) -> String {
    let word = |word: &str| {
        word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
    };
    kind.split('_').map(word).collect::<Vec<_>>().join(" ")
}

struct Page<'d> {
    names: &'d Value,
    text: String,
}

impl Page<'_> {
    fn line(&mut self, depth: usize, text: &str) {
        self.text.extend(text.lines().map(|line| format!("{}{}\n", "    ".repeat(depth), plain(line))));
    }

    fn events(&self, events: &[Value]) -> String {
        events
            .iter()
            .filter(|event| **event != 0)
            .map(|event| string(&self.names[event.to_string()]))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn behaviour(&mut self, depth: usize, behaviour: &Value) {
        let kind = if behaviour["type"] == "min_acceptance" {
            "Failure".to_owned()
        } else {
            capitalised(&string(&behaviour["type"]))
        };
        let name = behaviour.get("machine_name").map_or_else(|| "(Unnamed)".to_owned(), string);
        self.line(depth, &format!("{name} ({kind} Behaviour):"));
        self.details(depth + 1, behaviour);
        for child in items(&behaviour["child_behaviours"]) {
            self.behaviour(depth + 1, child);
        }
    }

    fn details(&mut self, depth: usize, behaviour: &Value) {
        let lists = [
            ("trace", "Trace: <", ">"),
            ("revealed_trace", "Revealed Trace: <", ">"),
            ("available_events", "Available Events: {", "}"),
            ("acceptance", "Min Acceptance: {", "}"),
        ];
        for (key, opening, closing) in lists.into_iter().filter(|list| behaviour[list.0].is_array()) {
            self.line(depth, &format!("{opening}{}{closing}", self.events(items(&behaviour[key]))));
        }
        if let Some(event) = behaviour.get("error_event").filter(|event| **event != 0) {
            self.line(depth, &format!("Error Event: {}", self.events(std::slice::from_ref(event))));
        }
        if let Some(start) = behaviour.get("loop_start") {
            self.line(depth, &format!("Loop Start: {start}"));
        }
    }

    fn result(&mut self, result: &Value, is_brief: bool, colour: bool) {
        let (word, shade) = match result["result"].as_u64() {
            Some(1) => ("Passed", anstyle::AnsiColor::Green),
            // Whoever looks only for this word must not take an error for a pass.
            _ => ("Failed", anstyle::AnsiColor::Red),
        };
        let style = if colour { shade.on_default() } else { anstyle::Style::new() };
        let title = string(&result["assertion_string"]);
        self.text += &if is_brief {
            format!("{title}: {style}{word}{style:#}\n")
        } else {
            format!("{title}:\n    Log:\n        Result: {style}{word}{style:#}\n")
        };
        for error in items(&result["errors"]) {
            self.line(2, &format!("Error: {}", error.as_str().unwrap_or_default()));
        }
        for (key, title) in
            [("visited_states", "States"), ("visited_transitions", "Transitions"), ("visited_plys", "Plys")]
        {
            if let Some(count) = result[key].as_u64().filter(|_| !is_brief) {
                self.line(2, &format!("Visited {title}: {}", grouped(count)));
            }
        }
        for found in items(&result["counterexamples"]) {
            self.line(
                2,
                &format!("Counterexample ({} Counterexample)", capitalised(&string(&found["type"]))),
            );
            if let Some(specification) = found.get("specification_behaviour") {
                self.line(3, "Specification Debug:");
                self.details(4, specification);
                self.line(3, "Implementation Debug:");
            } else {
                self.line(3, "Machine Debug:");
            }
            self.behaviour(4, &found["implementation_behaviour"]);
        }
    }
}

pub fn page(document: &Value, is_brief: bool, colour: bool) -> String {
    let mut page = Page { names: &document["event_map"], text: String::new() };
    for result in items(&document["results"]) {
        page.result(result, is_brief, colour);
    }
    for print in items(&document["print_statement_results"]) {
        page.line(0, &format!("{}:", string(&print["print_statement"])));
        page.line(1, print.get("result").unwrap_or(&print["errors"][0]).as_str().unwrap_or_default());
    }
    page.text
}
