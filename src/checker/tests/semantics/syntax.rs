//! Processes as trees, their text, and what a Timed section makes of them.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::event::Event;
use crate::lts::random::event;

pub type Events = BTreeSet<Event>;

const NAMES: [&str; 6] = ["a", "b", "c.0", "c.1", "d", "tock"];
/// It takes one `tock` in a Timed section, and the others take none.
pub const A: Event = event(0);
pub const TOCK: Event = event(5);
pub const ACTIONS: [Event; 5] = [A, event(1), event(2), event(3), event(4)];

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Process {
    Stop,
    Skip,
    Call(usize),
    Wait(u8),
    Prefix(Event, Rc<Process>),
    /// Lets time pass until its operand, which is stable, does something.
    Idle(Rc<Process>),
    Unary(Unary, Rc<Process>),
    Binary(Binary, Rc<Process>, Rc<Process>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Unary {
    Hide(Events),
    Rename(Event, Events),
    Prioritise(Vec<Events>),
    Chase,
    /// A function that changes nothing.
    Apply(&'static str),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Binary {
    Internal,
    Sequence,
    Slide,
    Throw(Events),
    External(Events),
    Interrupt(Events),
    Parallel(Events),
}

pub struct Definition {
    pub text: String,
    pub meaning: Rc<Process>,
}

#[derive(Default)]
pub struct Model {
    pub definitions: Vec<Definition>,
}

pub fn name(event: Event) -> &'static str {
    NAMES[event.index() - A.index()]
}

pub fn set(events: &Events) -> String {
    format!("{{{}}}", Vec::from_iter(events.iter().copied().map(name)).join(", "))
}

impl Model {
    /// Gives it the name `P` and the next number.
    pub fn define(&mut self, process: Process, is_timed: bool) -> Rc<Process> {
        let text = format!("P{} = {}\n", self.definitions.len(), process.text());
        let definition = if is_timed {
            Definition { text: format!("Timed(duration) {{\n{text}}}\n"), meaning: process.timed() }
        } else {
            Definition { text, meaning: Rc::new(process) }
        };
        let meaning = definition.meaning.clone();
        self.definitions.push(definition);
        meaning
    }

    pub fn text(&self) -> String {
        let head = "channel a, b, d, tock\nchannel c : {0, 1}\nexternal chase, prioritise\n\
                    transparent sbisim, wbisim, bbisim, normal, diamond\n\
                    duration(event) = if event == a then 1 else 0\nsame(x) = x\n";
        self.definitions.iter().fold(head.to_owned(), |text, definition| text + &definition.text)
    }
}

impl Process {
    pub fn is_network(&self) -> bool {
        match self {
            Process::Binary(Binary::Parallel(_), ..) => true,
            Process::Binary(_, left, right) => left.is_network() || right.is_network(),
            Process::Unary(_, operand) => operand.is_network(),
            _ => false,
        }
    }

    pub fn text(&self) -> String {
        match self {
            Process::Stop => "STOP".to_owned(),
            Process::Skip => "SKIP".to_owned(),
            Process::Call(number) => format!("P{number}"),
            Process::Wait(tocks) => format!("WAIT({tocks})"),
            Process::Prefix(event, next) => format!("({} -> {})", name(*event), next.text()),
            Process::Idle(_) => unreachable!("only the translation of a Timed section has it"),
            Process::Unary(operator, operand) => operator.text(&operand.text()),
            Process::Binary(operator, left, right) => {
                format!("({} {} {})", left.text(), operator.text(), right.text())
            }
        }
    }

    /// The translation in FDR's manual.
    fn timed(&self) -> Rc<Process> {
        let with_tock = |events: &Events| events | &Events::from([TOCK]);
        Rc::new(match self {
            Process::Stop | Process::Skip => Process::Idle(Rc::new(self.clone())),
            Process::Wait(0) => return Process::Skip.timed(),
            Process::Wait(tocks) => Process::Prefix(TOCK, Process::Wait(tocks - 1).timed()),
            Process::Prefix(event, next) => {
                let next =
                    if *event == A { Rc::new(Process::Prefix(TOCK, next.timed())) } else { next.timed() };
                Process::Idle(Rc::new(Process::Prefix(*event, next)))
            }
            Process::Call(_) | Process::Idle(_) => self.clone(),
            Process::Unary(operator, operand) => Process::Unary(operator.clone(), operand.timed()),
            Process::Binary(operator, left, right) => {
                let operator = match operator {
                    Binary::External(shared) => Binary::External(with_tock(shared)),
                    Binary::Interrupt(shared) => Binary::Interrupt(with_tock(shared)),
                    Binary::Parallel(shared) => Binary::Parallel(with_tock(shared)),
                    untouched => untouched.clone(),
                };
                Process::Binary(operator, left.timed(), right.timed())
            }
        })
    }
}

impl Unary {
    fn text(&self, operand: &str) -> String {
        match self {
            Unary::Hide(hidden) => format!("({operand} \\ {})", set(hidden)),
            Unary::Rename(from, to) => format!("({operand}[[{} <- to | to <- {}]])", name(*from), set(to)),
            Unary::Prioritise(levels) => {
                format!("prioritise({operand}, <{}>)", Vec::from_iter(levels.iter().map(set)).join(", "))
            }
            Unary::Chase => format!("chase({operand})"),
            Unary::Apply(function) => format!("{function}({operand})"),
        }
    }
}

impl Binary {
    fn text(&self) -> String {
        let (plain, open, events, close) = match self {
            Binary::Internal => return "|~|".to_owned(),
            Binary::Sequence => return ";".to_owned(),
            Binary::Slide => return "[>".to_owned(),
            Binary::Throw(thrown) => return format!("[| {} |>", set(thrown)),
            Binary::External(shared) => ("[]", "[+", shared, "+]"),
            Binary::Interrupt(shared) => ("/\\", "/+", shared, "+\\"),
            Binary::Parallel(shared) => ("|||", "[|", shared, "|]"),
        };
        if events.is_empty() { plain.to_owned() } else { format!("{open} {} {close}", set(events)) }
    }
}
