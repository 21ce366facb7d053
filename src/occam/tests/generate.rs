//! Random programs that keep occam's usage rules, and their text.

use fastrand::Rng;

use super::reference::*;

/// What a process may use.
#[derive(Clone, Default)]
struct Share {
    own: Vec<usize>,
    read_only: Vec<usize>,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    has_console: bool,
}

struct Generator(Rng);

pub fn program(seed: u64) -> Process {
    let all: Vec<usize> = (0..CHANNELS).collect();
    let share = Share {
        own: (0..VARIABLES).collect(),
        read_only: Vec::new(),
        inputs: all.clone(),
        outputs: all,
        has_console: true,
    };
    let mut generator = Generator(Rng::with_seed(seed));
    let network = generator.parallel(&share, 3);
    match generator.0.usize(..4) {
        0 => Process::Seq(vec![generator.alone(&share), network, generator.alone(&share)]),
        1 => Process::Repeat(Value::Number(2), Box::new(network)),
        _ => network,
    }
}

impl Generator {
    fn pick(&mut self, options: &[usize]) -> Option<usize> {
        self.0.choice(options).copied()
    }

    fn value(&mut self, share: &Share) -> Value {
        match (self.0.usize(..5), self.pick(&[&share.own[..], &share.read_only[..]].concat())) {
            (0, _) => Value::Sum(Box::new(self.value(share)), Box::new(self.value(share))),
            (1 | 2, Some(variable)) => Value::Variable(variable),
            _ => Value::Number(self.0.u8(..3)),
        }
    }

    fn test(&mut self, share: &Share) -> Test {
        match self.0.usize(..10) {
            0 => Test::And(Box::new(self.test(share)), Box::new(self.test(share))),
            1 => Test::Or(Box::new(self.test(share)), Box::new(self.test(share))),
            kind => {
                let left = self
                    .pick(&share.own)
                    .filter(|_| kind > 3)
                    .map_or_else(|| self.value(share), Value::Variable);
                Test::Compare(left, ["=", "<>", "<", ">", "<=", ">="][self.0.usize(..6)], self.value(share))
            }
        }
    }

    fn mostly_true(&mut self, share: &Share) -> Test {
        if self.0.usize(..3) == 0 { self.test(share) } else { Test::True }
    }

    fn channel(&mut self, ends: &[usize], share: &Share) -> Option<Channel> {
        let has_all = (0..TAGGED).all(|channel| ends.contains(&channel));
        if has_all && self.0.bool() {
            Some(Channel::Indexed(self.value(share)))
        } else {
            self.pick(ends).map(Channel::Fixed)
        }
    }

    fn alone(&mut self, share: &Share) -> Process {
        self.process(&Share { inputs: Vec::new(), outputs: Vec::new(), ..share.clone() }, 2)
    }

    fn parallel(&mut self, share: &Share, depth: usize) -> Process {
        let count = 2 + usize::from(self.0.usize(..4) == 0);
        let mut shares = vec![Share { read_only: share.read_only.clone(), ..Share::default() }; count];
        for (position, &variable) in share.own.iter().enumerate() {
            match self.0.usize(..8) {
                0 => shares.iter_mut().for_each(|share| share.read_only.push(variable)),
                _ => shares[position % count].own.push(variable),
            }
        }
        let is_one_way = self.0.usize(..3) == 0;
        let used = self.0.usize(..CHANNELS);
        for channel in
            (0..CHANNELS).filter(|channel| is_one_way || depth < 3 || (channel + used) % CHANNELS < 2)
        {
            let reader = if is_one_way { 0 } else { self.0.usize(..count) };
            shares[reader].inputs.extend(share.inputs.contains(&channel).then_some(channel));
            shares[(reader + 1) % count].outputs.extend(share.outputs.contains(&channel).then_some(channel));
        }
        shares[self.0.usize(..count)].has_console = share.has_console;
        let branch = |share: &Share| match self.process(share, depth) {
            body if depth == 3 && self.0.bool() => Process::While(self.mostly_true(share), Box::new(body)),
            body => body,
        };
        Process::Par(shares.iter().map(branch).collect())
    }

    fn guard(&mut self, share: &Share, depth: usize) -> Guard {
        match (self.0.usize(..10), self.channel(&share.inputs, share), self.pick(&share.own)) {
            (0, ..) => Guard::Timeout,
            (1 | 2, _, Some(variable)) if share.has_console => Guard::Key(variable),
            (kind @ 2.., Some(Channel::Fixed(TAGGED)), Some(variable)) => Guard::Variants(
                (kind != 3).then(|| (variable, Box::new(self.process(share, depth)))),
                (kind != 4).then(|| Box::new(self.process(share, depth))),
            ),
            (3, Some(Channel::Fixed(channel)), Some(variable)) => {
                let inputs = share.inputs.iter().copied().filter(|other| *other != channel).collect();
                Guard::Extended(
                    channel,
                    variable,
                    Box::new(self.process(&Share { inputs, ..share.clone() }, depth)),
                )
            }
            (2.., Some(channel), Some(variable)) => Guard::Input(channel, variable),
            _ => Guard::Skip,
        }
    }

    fn process(&mut self, share: &Share, depth: usize) -> Process {
        let inner = depth.saturating_sub(1);
        let count = self.0.usize(2..4);
        match self.0.usize(if depth == 0 { 0..9 } else { 6..24 }) {
            0 if share.has_console => Process::Print,
            0 if self.0.usize(..4) == 0 => Process::Stop,
            0..3 => self
                .pick(&share.own)
                .map_or(Process::Skip, |variable| Process::Assign(variable, self.value(share))),
            3..5 | 8 => match self.guard(&Share { outputs: Vec::new(), ..share.clone() }, 0) {
                Guard::Skip => Process::Skip,
                guard => Process::Alt(false, vec![(Test::True, guard, Process::Skip)]),
            },
            5..8 => self.channel(&share.outputs, share).map_or(Process::Skip, |channel| {
                let is_ping = channel == Channel::Fixed(TAGGED) && self.0.bool();
                Process::Output(channel, (!is_ping).then(|| self.value(share)))
            }),
            9..14 => Process::Seq((0..count).map(|_| self.process(share, inner)).collect()),
            14..17 => {
                let arm = |left| {
                    (
                        if left == 0 { self.mostly_true(share) } else { self.test(share) },
                        self.process(share, inner),
                    )
                };
                Process::If((0..count).rev().map(arm).collect())
            }
            17 => Process::While(self.test(share), Box::new(self.process(share, inner))),
            18 => Process::Repeat(self.value(share), Box::new(self.process(share, inner))),
            19 | 20 => self.parallel(share, inner),
            kind => {
                let arm = |_| (self.mostly_true(share), self.guard(share, 0), self.process(share, inner));
                Process::Alt(kind == 21, (0..count).map(arm).collect())
            }
        }
    }
}

fn value(it: &Value) -> String {
    match it {
        Value::Number(number) => number.to_string(),
        Value::Variable(index @ ..3) => format!("x{index}"),
        Value::Variable(index) => format!("y[{}]", index - 3),
        Value::Sum(left, right) => format!("sum ({}, {})", value(left), value(right)),
    }
}

fn variable(index: &usize) -> String {
    value(&Value::Variable(*index))
}

fn test(it: &Test) -> String {
    match it {
        Test::True => "TRUE".to_owned(),
        Test::Compare(left, operator, right) => format!("({} {operator} {})", value(left), value(right)),
        Test::And(left, right) => format!("({} AND {})", test(left), test(right)),
        Test::Or(left, right) => format!("({} OR {})", test(left), test(right)),
    }
}

fn channel(it: &Channel) -> String {
    match it {
        Channel::Fixed(index) => format!("c[{index}]"),
        Channel::Indexed(index) => format!("c[{}]", value(index)),
    }
}

pub fn block(head: &str, parts: impl IntoIterator<Item = String>) -> String {
    let lines =
        parts.into_iter().flat_map(|part| part.lines().map(|line| format!("\n  {line}")).collect::<Vec<_>>());
    std::iter::once(head.to_owned()).chain(lines).collect()
}

fn guarded((condition, guard, body): &(Test, Guard, Process)) -> String {
    let head = |guard: String| format!("{} & {guard}", test(condition));
    let after = |first: String| block("SEQ", [first, text(body)]);
    match guard {
        Guard::Skip => block(&head("SKIP".to_owned()), [text(body)]),
        Guard::Timeout => block(&head("clock ? AFTER 1000".to_owned()), [text(body)]),
        Guard::Key(index) => {
            let store = format!("{} := INT (key \\ 3)", variable(index));
            format!("BYTE key:\n{}", block(&head("keys ? key".to_owned()), [after(store)]))
        }
        Guard::Input(from, index) => {
            block(&head(format!("{} ? {}", channel(from), variable(index))), [text(body)])
        }
        Guard::Extended(from, index, during) => {
            block(&head(format!("c[{from}] ?? {}", variable(index))), [text(during), text(body)])
        }
        Guard::Variants(data, ping) => {
            let data = data
                .iter()
                .map(|(index, next)| block(&format!("data; {}", variable(index)), [after(text(next))]));
            block(
                &head("tagged ? CASE".to_owned()),
                data.chain(ping.iter().map(|next| block("ping", [after(text(next))]))),
            )
        }
    }
}

fn text(process: &Process) -> String {
    match process {
        Process::Skip => "SKIP".to_owned(),
        Process::Stop | Process::Waiting(_) | Process::Release(_) => "STOP".to_owned(),
        Process::Print => "screen ! 'x'".to_owned(),
        Process::Assign(index, new) => format!("{} := {}", variable(index), value(new)),
        Process::Output(_, None) => "tagged ! ping".to_owned(),
        Process::Output(Channel::Fixed(TAGGED), Some(sent)) => format!("tagged ! data; {}", value(sent)),
        Process::Output(to, Some(sent)) => format!("{} ! {}", channel(to), value(sent)),
        Process::Seq(parts) => block("SEQ", parts.iter().map(text)),
        Process::Par(parts) => block("PAR", parts.iter().map(text)),
        Process::If(arms) => block("IF", arms.iter().map(|arm| block(&test(&arm.0), [text(&arm.1)]))),
        Process::While(condition, body) => block(&format!("WHILE {}", test(condition)), [text(body)]),
        Process::Repeat(count, body) => block(&format!("SEQ i = 0 FOR {}", value(count)), [text(body)]),
        Process::Alt(is_prioritised, guards) => {
            block(if *is_prioritised { "PRI ALT" } else { "ALT" }, guards.iter().map(guarded))
        }
    }
}

pub fn source(process: &Process) -> String {
    let declarations = "INITIAL INT x0 IS 0:\nINITIAL INT x1 IS 0:\nINITIAL INT x2 IS 0:\nINITIAL [3]INT y IS [0, 0, 0]:\n\
                        [3]CHAN INT c:\nCHAN TAGGED tagged:\nTIMER clock:";
    format!(
        "PROTOCOL TAGGED\n  CASE\n    data; INT\n    ping\n:\n\
         INT FUNCTION sum (VAL INT a, b) IS (a + b) \\ 3:\n{}\n:\n",
        block("PROC main (CHAN BYTE keys?, screen!)", [declarations.to_owned(), text(process)])
    )
}
