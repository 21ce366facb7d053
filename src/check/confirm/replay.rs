//! Follows a path again through the plain firing rules, which share nothing with the packed expanders.

use crate::cspm::compiled::Word;
use crate::cspm::eval::Bridge;
use crate::event::Event;
use crate::network::Shape;
use crate::network::lift::{Change, Stage, Update};
use crate::outcome::{Division, Step};
use crate::process::{self, Definitions, Focus, Halt, Operator, Processes, TermId, Then};
use crate::session::Session;
use crate::session::division::Operand;
use crate::session::tracker::Tracker;
use crate::stack::deeper;

pub struct Replay {
    /// One more than there are steps.
    pub states: Vec<TermId>,
    pub events: Vec<Event>,
    /// For each stage, the steps taken before its own.
    pub arrivals: Vec<usize>,
    taken: Vec<(process::Step, Focus)>,
}

impl Replay {
    /// `events` has the event of each stage's step, if they are known. Where that is τ, it may be one of `hidden`,
    /// which is in order. `None` means that the rules disagree.
    pub fn new(
        mut bridge: Bridge,
        shape: &Shape,
        start: TermId,
        leaves: &[TermId],
        stages: &[Stage],
        events: Option<&[Event]>,
        hidden: &[Event],
    ) -> Result<Option<Replay>, Halt> {
        let mut replay =
            Replay { states: vec![start], events: Vec::new(), arrivals: Vec::new(), taken: Vec::new() };
        let mut leaves = leaves.to_vec();
        let mut advance = |replay: &mut Replay, update: &Update, event: Option<Event>| {
            let focus = focus(bridge.processes, replay.last(), update, event);
            for change in update {
                match *change {
                    Change::Term(leaf, term) => leaves[leaf.index()] = term,
                    Change::Word(leaf, event, state) => {
                        leaves[leaf.index()] = successor(&mut bridge, leaves[leaf.index()], event, state)?
                    }
                    Change::Event(_) => {}
                }
            }
            let wanted = shape.term(&leaves, bridge.processes)?;
            // The focus misses an input that a control component makes, and an error in listing one.
            let is_found =
                focus.is_some() && replay.step(bridge.processes, focus, (event, hidden), wanted)?;
            Ok::<_, Halt>(is_found || replay.step(bridge.processes, None, (event, hidden), wanted)?)
        };
        for (position, stage) in stages.iter().enumerate() {
            for update in &stage.before {
                if !advance(&mut replay, update, events.map(|_| Event::TAU))? {
                    return Ok(None);
                }
            }
            replay.arrivals.push(replay.events.len());
            if let Some(update) = &stage.step
                && !advance(&mut replay, update, events.map(|events| events[position]))?
            {
                return Ok(None);
            }
        }
        Ok(Some(replay))
    }

    pub fn last(&self) -> TermId {
        self.states[self.events.len()]
    }

    pub fn trace(&self) -> Vec<Event> {
        self.events.iter().copied().filter(|&event| event != Event::TAU).collect()
    }

    pub fn truncate(&mut self, steps: usize) {
        self.states.truncate(steps + 1);
        self.events.truncate(steps);
        self.taken.truncate(steps);
    }

    fn step<D: Definitions>(
        &mut self,
        processes: &mut Processes<D>,
        focus: Focus,
        event: (Option<Event>, &[Event]),
        wanted: TermId,
    ) -> Result<bool, Halt> {
        let state = self.last();
        let found =
            processes.focused(focus.clone(), |processes| find_step(processes, state, event, wanted))?;
        let Some(step) = found else { return Ok(false) };
        self.states.push(wanted);
        self.events.push(step.event);
        self.taken.push((step, focus));
        Ok(true)
    }

    /// If the settings ask for it.
    pub fn divide(&self, session: &Session) -> Result<Option<Division>, Halt> {
        // A division relies on `|||` dropping its finished operands.
        if !session.settings.divides || session.keeps_networks() {
            return Ok(None);
        }
        let mut whole = Operand::new(&session.processes(), self.states[0]);
        for (step, focus) in &self.taken {
            session
                .processes_mut()
                .focused(focus.clone(), |processes| whole.follow(processes, Some(step)))?;
        }
        whole.finish(session).map(Some)
    }

    /// The steps in the user's terms, and who took them.
    pub fn narrate<'c, 's>(&self, session: &'c Session<'s>) -> Result<(Vec<Step>, Tracker<'c, 's>), Halt> {
        let mut tracker = Tracker::new(session, self.states[0]);
        let mut steps = Vec::new();
        for (pair, (step, focus)) in self.states.windows(2).zip(&self.taken) {
            session.processes_mut().set_focus(focus.clone());
            let told = tracker.follow(pair[0], step, pair[1]);
            session.processes_mut().set_focus(None);
            steps.push(told?);
        }
        Ok((steps, tracker))
    }
}

/// The events of a step, if the state has wide inputs and the events are known.
fn focus<D: Definitions>(
    processes: &Processes<D>,
    state: TermId,
    update: &Update,
    event: Option<Event>,
) -> Focus {
    let own = update.iter().filter_map(|change| match *change {
        Change::Word(_, event, _) | Change::Event(event) => Some(event),
        Change::Term(..) => None,
    });
    let mut events: Vec<Event> = own.collect();
    if events.is_empty() || processes.width(state) == 0 {
        return None;
    }
    events.extend(event);
    events.sort_unstable();
    events.dedup();
    Some(events.into())
}

/// The term for the compiled state that a leaf comes to by an event. Errors have no identity, so for a faulty
/// state any that the plain rules give will do.
fn successor(bridge: &mut Bridge, leaf: TermId, event: Event, state: Word) -> Result<TermId, Halt> {
    let targets = bridge.processes.focused(Some([event].into()), |processes| {
        let steps = processes.steps(leaf)?;
        let steps = steps.iter().filter(|step| step.event == event);
        steps.map(|step| processes.target(leaf, step)).collect::<Result<Vec<TermId>, Halt>>()
    })?;
    let term = bridge.state_of(state)?;
    if targets.contains(&term) {
        return Ok(term);
    }
    let faulty = targets.iter().copied().find(|&target| bridge.processes.error_in(target).is_some());
    Ok(faulty.filter(|_| bridge.processes.error_in(term).is_some()).unwrap_or(term))
}

fn find_step<D: Definitions>(
    processes: &mut Processes<D>,
    state: TermId,
    (event, hidden): (Option<Event>, &[Event]),
    wanted: TermId,
) -> Result<Option<process::Step>, Halt> {
    let steps = processes.steps(state)?;
    let fits = |found: Event| {
        event
            .is_none_or(|event| event == found || event == Event::TAU && hidden.binary_search(&found).is_ok())
    };
    for guesses in [true, false] {
        for step in steps.iter().filter(|step| fits(step.event)) {
            if (!guesses || may_reach(processes, state, step, wanted)?)
                && processes.target(state, step)? == wanted
            {
                return Ok(Some(step.clone()));
            }
        }
    }
    // An expander that cannot list an input stays where it is, while the plain rules go to the error.
    let may_be_fault = wanted == state && event.is_none_or(|event| event == Event::FAULT);
    Ok(steps.iter().find(|step| may_be_fault && step.event == Event::FAULT).cloned())
}

/// A quick guess, which spares building the target of every step of a large network.
fn may_reach<D: Definitions>(
    processes: &mut Processes<D>,
    state: TermId,
    step: &process::Step,
    wanted: TermId,
) -> Result<bool, Halt> {
    let from = processes.terms[state].clone();
    let to = processes.terms[wanted].clone();
    if state == wanted
        || step.then != Then::Stay
        || from.operator != to.operator
        || from.operands.len() != to.operands.len()
        || from.operator == Operator::Chase
    {
        return Ok(true);
    }
    for &(position, index) in &step.moves {
        let operand = from.operands[position as usize];
        let wanted = to.operands[position as usize];
        if operand != wanted {
            let steps = processes.steps(operand)?;
            return deeper(|| may_reach(processes, operand, &steps[index as usize], wanted));
        }
    }
    Ok(false)
}
