//! CSPm names for occam's, and the environment's events.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cspm::builtin::Builtin;
use crate::occam::ir::{ChannelId, Program};

const KEYWORDS: &str = "and or not if then else let within true false channel datatype subtype nametype assert \
                        external transparent module exports endmodule instance Timed include print";

#[derive(Default)]
pub struct Names {
    taken: FxHashSet<String>,
    /// How often each stem has been asked for again.
    repeats: FxHashMap<String, usize>,
}

/// The name without its arguments or subscripts.
pub fn stem(name: &str) -> &str {
    name.split(['[', '(', '#']).next().unwrap_or(name)
}

impl Names {
    /// Dots become underscores, and a name that is in use gets a number.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let stem = wanted.replace(']', "").replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let is_state = stem.strip_prefix('S').is_some_and(|rest| rest.parse::<usize>().is_ok());
        let is_reserved =
            is_state || Builtin::named(&stem).is_some() || KEYWORDS.split(' ').any(|it| it == stem);
        let mut name = if is_reserved { format!("{stem}_") } else { stem.clone() };
        while !self.taken.insert(name.clone()) {
            let count = self.repeats.entry(stem.clone()).or_insert(1);
            *count += 1;
            name = format!("{stem}_{count}");
        }
        name
    }
}

/// The environment's channels. An event is the channel's name, its subscripts and its tag.
#[derive(Default)]
pub struct Ports {
    pub declarations: String,
    pub channels: FxHashMap<ChannelId, String>,
    tags: FxHashMap<ChannelId, Vec<String>>,
}

impl Ports {
    pub fn of(program: &Program, names: &mut Names) -> Ports {
        let mut this = Ports::default();
        let mut protocols = FxHashMap::default();
        let titles: Vec<String> = program.ports.iter().map(|port| names.fresh(&port.name)).collect();
        for (port, title) in program.ports.iter().zip(titles) {
            let Some(tags) = port.channels.first().map(|channel| &program[*channel].tags) else { continue };
            let mut fields: Vec<String> =
                port.dimensions.iter().map(|size| format!("{{0..{}}}", size - 1)).collect();
            if !tags.is_empty() {
                let (kind, tags) = protocols.entry(tags).or_insert_with(|| {
                    let tags: Vec<String> = tags.iter().map(|tag| names.fresh(tag)).collect();
                    let kind = names.fresh(&format!("Tag_{title}"));
                    this.declarations += &format!("datatype {kind} = {}\n", tags.join(" | "));
                    (kind, tags)
                });
                fields.push(kind.clone());
                this.tags.extend(port.channels.iter().map(|channel| (*channel, tags.clone())));
            }
            let kind = if fields.is_empty() { String::new() } else { format!(" : {}", fields.join(".")) };
            this.declarations += &format!("channel {title}{kind}\n");
            for &channel in &port.channels {
                let subscripts = program[channel].name[port.name.len()..].replace('[', ".").replace(']', "");
                this.channels.insert(channel, format!("{title}{subscripts}"));
            }
        }
        this
    }

    /// A list of the program's own names, such as `in.a, c[2]`, as a set of events. Anything else is CSPm already.
    pub fn set(&self, text: &str, program: &Program) -> String {
        let mut events = std::collections::BTreeSet::new();
        for wanted in text.trim_matches(['{', '|', '}', ' ']).split(',').map(str::trim) {
            let is_meant = |channel: ChannelId| {
                program[channel]
                    .name
                    .strip_prefix(wanted)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
            };
            let meant =
                Vec::from_iter(self.channels.iter().filter(|it| is_meant(*it.0)).map(|it| it.1.as_str()));
            if meant.is_empty() {
                return text.to_owned();
            }
            events.extend(meant);
        }
        format!("{{| {} |}}", Vec::from_iter(events).join(", "))
    }

    /// What follows the channel in an event.
    pub fn tag(&self, channel: ChannelId, tag: usize) -> String {
        self.tags.get(&channel).map_or_else(String::new, |tags| format!(".{}", tags[tag]))
    }

    pub fn event(&self, channel: ChannelId, tag: usize) -> String {
        format!("{}{}", self.channels[&channel], self.tag(channel, tag))
    }
}
