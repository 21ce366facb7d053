//! Small random programs with every kind of statement.

use fastrand::Rng;

const HEAD: &str = "
int(0..2) x, y = 1;
int(-1..2) a[2] = {0, 1};
bool flag;
volatile int(0..2) v;
volatile bool w[2];
semaphore(2) s = 1;
semaphore(1) t[2];
mutex m;
mutex(inherit) n[2];
condition c;
channel int(0..2) link;
channel bell;
int(0..2) next(int(-1..3) p) { if (p >= 2) return 0; return p + 1; }
bool probe(bool q) { if (q) { return w[0]; } else if (v != 2) return !flag; }
void bump() { v = (v + 1) % 3; }
";

pub struct Generator {
    random: Rng,
    /// Few programs would be free of faults if all used everything.
    uses_plain: bool,
    is_careless: bool,
    /// The statements that this program favours.
    favourites: Vec<usize>,
    has_handler: bool,
    has_id: bool,
    may_wait: bool,
    is_atomic: bool,
    is_in_loop: bool,
    loops: usize,
}

const KINDS: usize = 22;

impl Generator {
    pub fn program(seed: u64) -> String {
        let mut random = Rng::with_seed(seed);
        let mut generator = Generator {
            uses_plain: random.bool(),
            is_careless: random.u8(..4) == 0,
            favourites: (0..5).map(|_| random.usize(..KINDS)).collect(),
            has_handler: random.u8(..3) == 0,
            has_id: false,
            may_wait: true,
            is_atomic: false,
            is_in_loop: false,
            loops: 0,
            random,
        };
        generator.routines()
    }

    fn pick(&mut self, options: &[&str]) -> String {
        options[self.random.usize(..options.len())].to_owned()
    }

    fn routines(&mut self) -> String {
        let mut text = HEAD.to_owned();
        let has_priorities = self.random.bool();
        for task in 0..self.random.usize(2..4) {
            self.has_id = task == 0 && self.random.u8(..4) == 0;
            let count = if self.has_id { "[2]" } else { "" };
            let priority = if has_priorities { self.random.u8(..3) } else { 0 };
            let mut body = self.statements(2, 1 + usize::from(task < 2 && !self.has_id) * 2);
            if self.random.u8(..4) == 0 {
                body = format!("while (true) {{ {body} }}");
            }
            text += &format!(
                "task t{task}{count} priority {priority} {{\n  int(0..2) k = 1;\n  bool own[2];\n  {body}\n}}\n"
            );
        }
        (self.has_id, self.may_wait) = (false, false);
        for handler in 0..if self.has_handler { self.random.usize(1..3) } else { 0 } {
            let (priority, gap, body) = (self.random.u8(..2), self.random.u8(..3), self.statements(1, 1));
            text += &format!(
                "interrupt h{handler} priority {priority} every {gap} {{ int(0..2) k; bool own[2]; {body} }}\n"
            );
        }
        text
    }

    fn index(&mut self) -> String {
        match self.random.u8(..8) {
            0 if self.is_careless => self.variable(),
            1 => format!("{} % 2", self.pick(&["v", "k"])),
            2 | 3 if self.has_id => self.pick(&["id", "1 - id"]),
            _ => self.pick(&["0", "1"]),
        }
    }

    fn variable(&mut self) -> String {
        match self.random.u8(..if self.uses_plain { 9 } else { 5 }) {
            0 | 1 => "v".to_owned(),
            2 => "k".to_owned(),
            3 => format!("w[{}]", self.index()),
            4 => format!("own[{}]", self.index()),
            5 => format!("a[{}]", self.index()),
            _ => self.pick(&["x", "y", "flag"]),
        }
    }

    fn expression(&mut self, depth: usize) -> String {
        if depth == 0 {
            return if self.random.u8(..3) == 0 { self.pick(&["0", "1", "2"]) } else { self.variable() };
        }
        let [one, other] = [(); 2].map(|()| {
            let depth = self.random.usize(..depth);
            self.expression(depth)
        });
        match self.random.u8(..12) {
            0 => format!("!{one}"),
            1 => format!("({one} ? {other} : {})", self.expression(0)),
            2 => format!("next({one} % 2)"),
            3 if self.is_careless => format!("probe({one})"),
            4 => "any(0..1)".to_owned(),
            5 if self.is_careless => format!("({one} {} {other})", self.pick(&["/", "%"])),
            6 => format!("((-{one} - 1) {} 2)", self.pick(&["/", "%"])),
            _ => format!(
                "({one} {} {other})",
                self.pick(&["&&", "||", "&&", "||", "==", "!=", "<", ">", ">=", "<=", "+", "-", "*"])
            ),
        }
    }

    /// As a rule, within 0..2.
    fn value(&mut self) -> String {
        let value = self.expression(2);
        if self.is_careless { value } else { format!("({value} % 3 + 3) % 3") }
    }

    fn statements(&mut self, depth: usize, most: usize) -> String {
        Vec::from_iter((0..self.random.usize(1..=most)).map(|_| self.statement(depth))).join(" ")
    }

    /// The first statement follows only its success.
    fn waiting(&mut self, call: String, then: &str) -> String {
        match self.random.u8(..3) {
            _ if !self.may_wait => format!("if ({call} within 0) {{ {then} }}"),
            0 => format!(
                "if ({call} within {}) {{ {then} }} else v = 2;",
                self.pick(&["0", "1", "2", "k", "v"])
            ),
            _ => format!("{{ {call}; {then} }}"),
        }
    }

    fn statement(&mut self, depth: usize) -> String {
        let kind = if self.random.u8(..3) > 0 {
            self.favourites[self.random.usize(..5)]
        } else {
            self.random.usize(..KINDS)
        };
        let inner =
            |this: &mut Self| if depth == 0 { "k = 2;".to_owned() } else { this.statements(depth - 1, 2) };
        match kind {
            0 => format!("if ({}) {{ {} }} else {{ {} }}", self.expression(2), inner(self), inner(self)),
            1 if !self.is_atomic && depth > 0 => {
                self.loops += 1;
                let counter = format!("i{}", self.loops);
                let outer = std::mem::replace(&mut self.is_in_loop, true);
                let body = inner(self);
                self.is_in_loop = outer;
                match self.may_wait && self.random.bool() {
                    true => format!("do {{ {body} }} while ({});", self.expression(1)),
                    false => {
                        format!("for (int(0..2) {counter} = 0; {counter} < 2; {counter}++) {{ {body} }}")
                    }
                }
            }
            2 if self.is_in_loop => {
                format!("if ({}) {};", self.expression(1), self.pick(&["break", "continue"]))
            }
            3 if !self.is_atomic => {
                let first = if self.may_wait {
                    self.pick(&["", "", "await(v != 1);", "wait(s);", "wait(t[0]) within 1;"])
                } else {
                    String::new()
                };
                let outer = std::mem::replace(&mut self.may_wait, false);
                self.is_atomic = true;
                let body = inner(self);
                (self.is_atomic, self.may_wait) = (false, outer);
                format!("atomic {{ {first} {body} }}")
            }
            4 => format!("assert({} || {} != 2);", self.expression(1), self.variable()),
            5 | 6 => {
                let mutex = self.pick(&["m", "n[0]", "n[1]"]);
                let then = format!("{} unlock({mutex});", inner(self));
                self.waiting(format!("lock({mutex})"), &then)
            }
            7 => {
                let call = format!("wait(t[{}])", self.index());
                self.waiting(call, "w[1] = true;")
            }
            8 => format!("signal(t[{}]);", self.index()),
            9 => {
                let then = format!("{} signal(s);", inner(self));
                self.waiting("wait(s)".to_owned(), &then)
            }
            10 | 11 => {
                let call = match self.random.u8(..6) {
                    0 | 1 => format!("send(link, {})", self.value()),
                    2 | 3 => format!("receive(link, {})", self.variable()),
                    _ => self.pick(&["send(bell)", "receive(bell)"]),
                };
                self.waiting(call, "")
            }
            12 | 13 => match self.may_wait && self.random.bool() {
                true => {
                    format!("{{ lock(m); {} unlock(m); }}", self.waiting("wait(c, m)".to_owned(), "bump();"))
                }
                false => self.pick(&["notify(c);", "notify_all(c);"]),
            },
            14 if self.may_wait => format!("delay({});", self.pick(&["1", "2", "k"])),
            15 => {
                let call = format!(
                    "await({})",
                    self.pick(&[
                        "v == k",
                        "w[0] || v == 2",
                        "v == 2 || w[v]",
                        "!w[k % 2]",
                        "v > 0 && !w[v - 1]"
                    ])
                );
                self.waiting(call, "")
            }
            16 if self.has_handler => {
                let which = self.pick(&["", "h0"]);
                format!("{{ mask({which}); {} unmask({which}); }}", inner(self))
            }
            17 if self.is_careless => self.pick(&[
                "unlock(m);",
                "v++;",
                "--k;",
                "x += v;",
                "a[k] -= next(v);",
                "await(w[v]) within 0;",
            ]),
            18 => self.pick(&["bump();", "bump();", "return;"]),
            _ => format!("{} = {};", self.variable(), self.value()),
        }
    }
}
