//! A small occam with a naive interpreter, which shares nothing with the front end. Values are 0, 1 and 2.
//!
//! As on a transputer, a writer leaves its message in the channel and waits for the reader to take it.

use std::collections::HashSet;

pub const VARIABLES: usize = 6;
/// Plain ones first, and then one with the tags `data; INT` and `ping`.
pub const CHANNELS: usize = 4;
pub const TAGGED: usize = 3;
const PING: u8 = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Number(u8),
    Variable(usize),
    /// Modulo 3.
    Sum(Box<Value>, Box<Value>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    True,
    Compare(Value, &'static str, Value),
    And(Box<Test>, Box<Test>),
    Or(Box<Test>, Box<Test>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Fixed(usize),
    /// Any of the plain ones.
    Indexed(Value),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    Skip,
    Timeout,
    Key(usize),
    Input(Channel, usize),
    Extended(usize, usize, Box<Process>),
    /// What follows `data`, with its variable, and what follows `ping`.
    Variants(Option<(usize, Box<Process>)>, Option<Box<Process>>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Process {
    Skip,
    Stop,
    Print,
    Assign(usize, Value),
    /// `None` is `ping`.
    Output(Channel, Option<Value>),
    Seq(Vec<Process>),
    Par(Vec<Process>),
    If(Vec<(Test, Process)>),
    While(Test, Box<Process>),
    Repeat(Value, Box<Process>),
    Alt(bool, Vec<(Test, Guard, Process)>),
    /// Only in a run.
    Waiting(usize),
    Release(usize),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Memory {
    variables: [u8; VARIABLES],
    channels: [Option<u8>; CHANNELS],
    /// Every timeout is for the same time.
    is_late: bool,
}

impl Memory {
    fn value(&self, value: &Value) -> u8 {
        match value {
            Value::Number(number) => *number,
            Value::Variable(variable) => self.variables[*variable],
            Value::Sum(left, right) => (self.value(left) + self.value(right)) % 3,
        }
    }

    fn holds(&self, test: &Test) -> bool {
        match test {
            Test::True => true,
            Test::And(left, right) => self.holds(left) && self.holds(right),
            Test::Or(left, right) => self.holds(left) || self.holds(right),
            Test::Compare(left, operator, right) => match self.value(left).cmp(&self.value(right)) {
                std::cmp::Ordering::Less => operator.contains('<'),
                std::cmp::Ordering::Equal => operator.contains('='),
                std::cmp::Ordering::Greater => operator.contains('>'),
            },
        }
    }

    fn channel(&self, channel: &Channel) -> usize {
        match channel {
            Channel::Fixed(index) => *index,
            Channel::Indexed(index) => self.value(index).into(),
        }
    }

    fn with(mut self, variable: usize, value: u8) -> Memory {
        self.variables[variable] = value;
        self
    }

    fn holding(mut self, channel: usize, message: Option<u8>) -> Memory {
        self.channels[channel] = message;
        self
    }

    fn guard(self, guard: &Guard) -> Vec<(Process, Memory)> {
        let taken = |channel: usize| self.holding(channel, None);
        let step = match guard {
            Guard::Skip => Some((Process::Skip, self)),
            Guard::Timeout => Some((Process::Skip, Memory { is_late: true, ..self })),
            Guard::Key(variable) => {
                return (0..3).map(|key| (Process::Skip, self.with(*variable, key))).collect();
            }
            Guard::Input(channel, variable) => {
                let channel = self.channel(channel);
                self.channels[channel].map(|value| (Process::Skip, taken(channel).with(*variable, value)))
            }
            Guard::Extended(channel, variable, during) => self.channels[*channel].map(|value| {
                (
                    Process::Seq(vec![(**during).clone(), Process::Release(*channel)]),
                    self.with(*variable, value),
                )
            }),
            Guard::Variants(data, ping) => self.channels[TAGGED].map(|value| match (value, data) {
                (PING, _) => (ping.as_deref().cloned().unwrap_or(Process::Stop), taken(TAGGED)),
                (_, Some((variable, next))) => ((**next).clone(), taken(TAGGED).with(*variable, value)),
                (_, None) => (Process::Stop, self),
            }),
        };
        step.into_iter().collect()
    }

    fn steps(self, process: &Process) -> Vec<(Process, Memory)> {
        let only = |next: Process| vec![(next, self)];
        let within = |parts: &[Process], at: usize, rebuild: fn(Vec<Process>) -> Process| {
            let replace = |(next, memory)| {
                let mut parts = parts.to_vec();
                parts[at] = next;
                parts.retain(|part| *part != Process::Skip);
                (if parts.len() > 1 { rebuild(parts) } else { parts.pop().unwrap_or(Process::Skip) }, memory)
            };
            let steps = if parts[at] == Process::Skip { only(Process::Skip) } else { self.steps(&parts[at]) };
            steps.into_iter().map(replace).collect::<Vec<_>>()
        };
        match process {
            Process::Skip | Process::Stop => Vec::new(),
            Process::Print => only(Process::Skip),
            Process::Assign(variable, value) => {
                vec![(Process::Skip, self.with(*variable, self.value(value)))]
            }
            Process::Output(channel, value) => {
                let channel = self.channel(channel);
                let message = value.as_ref().map_or(PING, |it| self.value(it));
                vec![(Process::Waiting(channel), self.holding(channel, Some(message)))]
            }
            Process::Waiting(channel) if self.channels[*channel].is_some() => Vec::new(),
            Process::Waiting(_) => only(Process::Skip),
            Process::Release(channel) => vec![(Process::Skip, self.holding(*channel, None))],
            Process::Seq(parts) => within(parts, 0, Process::Seq),
            Process::Par(parts) => (0..parts.len()).flat_map(|at| within(parts, at, Process::Par)).collect(),
            Process::If(arms) => {
                only(arms.iter().find(|arm| self.holds(&arm.0)).map_or(Process::Stop, |arm| arm.1.clone()))
            }
            Process::While(test, body) if self.holds(test) => {
                only(Process::Seq(vec![(**body).clone(), process.clone()]))
            }
            Process::While(..) => only(Process::Skip),
            Process::Repeat(count, body) => only(Process::Seq(
                [vec![Process::Skip], vec![(**body).clone(); self.value(count).into()]].concat(),
            )),
            Process::Alt(is_prioritised, guards) => {
                let mut all = Vec::new();
                for (_, guard, body) in guards.iter().filter(|guard| self.holds(&guard.0)) {
                    let steps = self.guard(guard);
                    let may_wait =
                        matches!(guard, Guard::Key(_)) || *guard == Guard::Timeout && !self.is_late;
                    let is_certain = !steps.is_empty() && !may_wait;
                    all.extend(
                        steps
                            .into_iter()
                            .map(|(first, memory)| (Process::Seq(vec![first, body.clone()]), memory)),
                    );
                    if *is_prioritised && is_certain {
                        break;
                    }
                }
                all
            }
        }
    }
}

/// By visiting every state. `None` if there are too many.
pub fn can_deadlock(process: &Process) -> Option<bool> {
    let mut pending = vec![(process.clone(), Memory::default())];
    let mut seen = HashSet::new();
    while let Some((process, memory)) = pending.pop() {
        let steps = memory.steps(&process);
        if steps.is_empty() && process != Process::Skip {
            return Some(true);
        }
        pending.extend(steps.into_iter().filter(|step| seen.insert(step.clone())));
        if seen.len() > 5000 {
            return None;
        }
    }
    Some(false)
}
