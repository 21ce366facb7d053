//! A process taken apart for local analysis, with the way back to the user's terms.

use std::cell::OnceCell;

use super::methods::design;
use super::methods::flatten::flatten;
use super::methods::hubs::Folded;
use super::methods::net::{Net, Role, RuleId};
use super::methods::partial::frozen;
use super::methods::topology::Topology;
use super::methods::walk::{Firing, end};
use super::vital::Vital;
use crate::budget::{Budget, Phase, Spent};
use crate::check::{self, Ending, Evidence, Firings, Problem, Stop, Witness, Wrong};
use crate::cspm::eval::Evaluator;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::compile::Compiled;
use crate::network::expander::Expander;
use crate::network::lift::Path;
use crate::network::wiring::{Wiring, shown};
use crate::network::{ComponentId, Network, Origin, Rule, Shape};
use crate::outcome::Place;
use crate::process::{Halt, Operator, Processes, TermId};
use crate::session::{Session, tracker};
use crate::stack::deeper;

/// A network whose rules have no riders but resets.
pub struct Parts {
    pub process: TermId,
    pub network: Network,
    pub shape: Shape,
    /// The sources of the net's rules, with their parties sorted.
    pub rules: Vec<Rule>,
    /// If the same operators always stand above the components.
    pub wiring: Option<Wiring>,
    /// The call that each component stands for in the script.
    calls: Vec<String>,
    /// The same, in the language that the user wrote.
    pub names: Vec<String>,
}

pub struct Subject {
    pub parts: Parts,
    pub net: Net,
    pub topology: Topology,
    pub vital: Option<Vital>,
    /// For a witness that has to be a path of packed states.
    expander: OnceCell<Expander<'static>>,
}

/// The rules are those of the folded net, if there is one.
pub struct Names<'a, 's>(&'a Session<'s>, &'a Subject, Option<&'a Folded>);

impl design::Names for Names<'_, '_> {
    fn component(&self, component: ComponentId) -> String {
        self.1.parts.names[component.index()].clone()
    }

    fn event(&self, rule: RuleId) -> String {
        let Names(session, Subject { parts, net, .. }, folded) = self;
        let rule = folded.map_or(rule, |folded| folded.rule(rule));
        let event =
            shown(&mut session.processes_mut(), parts.wiring.as_ref(), &parts.rules[net[rule].source]);
        session.name(event)
    }
}

fn source_name(session: &Session, call: &str) -> String {
    session.source_map.and_then(|map| map.component(call)).unwrap_or(call).to_owned()
}

impl Parts {
    /// `None` if the network has no plain rules.
    pub fn new(problem: Problem, process: TermId, compiled: Compiled) -> Result<Option<Parts>, Halt> {
        let Compiled { network, shape, .. } = compiled;
        let Some(mut rules) = network.plain_rules(problem.budget)? else { return Ok(None) };
        for rule in &mut rules {
            rule.parties.sort_unstable();
        }
        let wiring = Wiring::new(&shape, &network);
        let calls = component_calls(&problem.session.processes(), process, &shape, &network);
        let names = calls.iter().map(|call| source_name(problem.session, call)).collect();
        Ok(Some(Parts { process, network, shape, rules, wiring, calls, names }))
    }

    /// It keeps the rules that can never fire, since whom a component waits for matters even then.
    pub fn partial_net(&self, budget: &Budget) -> Result<Net, Spent> {
        let role = |event| match event {
            Event::TICK => None,
            Event::FAULT => Some(Role::Idle),
            _ => Some(Role::Progress),
        };
        let ends = |lts: &Lts| lts.states().map(|state| !lts.after(state, Event::TICK).is_empty()).collect();
        let resting = self.network.components.iter().map(|component| ends(component.lts())).collect();
        Ok(Net { resting: Some(resting), ..flatten(&self.network, &self.rules, role, budget)? })
    }

    /// With all that each component could do by itself.
    fn whole_net(&self, ending: Ending, vital: Option<&Vital>, budget: &Budget) -> Result<Net, Spent> {
        let role = |event| match event {
            Event::FAULT => Role::Idle,
            Event::TICK if ending == Ending::Allowed => Role::Idle,
            _ if vital.is_some_and(|vital| vital.inputs.contains(&event)) => Role::Input,
            _ => Role::Progress,
        };
        flatten(&self.network, &self.rules, |event| Some(role(event)), budget)
    }
}

impl Subject {
    fn of(parts: Parts, net: Net, vital: Option<Vital>) -> Subject {
        Subject { parts, topology: Topology::new(&net), net, vital, expander: OnceCell::new() }
    }

    pub fn new(
        problem: Problem,
        parts: Parts,
        ending: Ending,
        vital: Option<Vital>,
    ) -> Result<Subject, Halt> {
        let mut net = parts.whole_net(ending, vital.as_ref(), problem.budget)?.pruned();
        net.suspects = vital.as_ref().and_then(|vital| vital.suspects(&parts.network, &net));
        Ok(Subject::of(parts, net, vital))
    }

    /// The net of the `deadlock` command, with the states and rules that are out of reach.
    pub fn unpruned_net(&self, budget: &Budget) -> Result<Net, Spent> {
        let mut net = self.parts.whole_net(Ending::Allowed, self.vital.as_ref(), budget)?;
        net.suspects = self.vital.as_ref().and_then(|vital| vital.suspects(&self.parts.network, &net));
        Ok(net)
    }

    pub fn for_partial_deadlock(parts: Parts, budget: &Budget) -> Result<Subject, Spent> {
        let net = parts.partial_net(budget)?;
        Ok(Subject::of(parts, net, None))
    }

    /// Only its hidden rules count as progress.
    pub fn for_livelock(parts: Parts, budget: &Budget) -> Result<Subject, Spent> {
        let role = |event| Some(if event == Event::TAU { Role::Progress } else { Role::Input });
        let net = flatten(&parts.network, &parts.rules, role, budget)?.pruned();
        Ok(Subject::of(parts, net, None))
    }

    /// Whether a component, or one that a template stands for, can start processes of its own.
    pub fn has_inner_networks(&self, session: &Session) -> bool {
        let processes = &session.processes();
        let mut pending = Vec::from_iter(&self.parts.network.components);
        while let Some(component) = pending.pop() {
            match &component.machine.origin {
                Origin::Compressed { network, .. } => pending.extend(&network.components),
                Origin::Terms { states, .. } if !states.iter().any(|&term| processes.is_composite(term)) => {}
                _ => return true,
            }
        }
        false
    }

    /// Whether a component, or one that a template stands for, has a state that failed to evaluate or has not been
    /// explored, even one that is out of reach.
    pub fn has_any_fault(&self) -> bool {
        let is_open =
            |origin: &Origin| matches!(origin, Origin::Compressed { network, .. } if network.is_partial());
        let mut components = self.parts.network.components.iter();
        components.any(|it| it.lts().events().contains(&Event::FAULT) || is_open(&it.machine.origin))
    }

    /// What a proof rules out.
    pub fn stuck_state(&self) -> &'static str {
        match (&self.vital, &self.net.resting) {
            (Some(_), _) => "only inputs can happen and a vital event is refused",
            (_, Some(_)) => "some components wait only for each other",
            _ => "nothing can move",
        }
    }

    pub fn names<'a, 's>(&'a self, session: &'a Session<'s>, folded: Option<&'a Folded>) -> Names<'a, 's> {
        Names(session, self, folded)
    }

    /// The state of the compiled component that a state of the net stands for.
    fn origin(&self, component: ComponentId, state: StateId) -> StateId {
        self.net[component].origins[state.index()]
    }

    /// The term of a state of the net, unless the component is a template.
    pub fn term(&self, component: ComponentId, state: StateId) -> Option<TermId> {
        self.parts.network.components[component.index()].machine.term(self.origin(component, state))
    }

    /// In the script.
    pub fn place(&self, session: &Session, component: ComponentId, state: StateId) -> Place {
        let name = &self.parts.names[component.index()];
        match self.term(component, state) {
            Some(term) => {
                let place = tracker::place(&session.processes(), term, name);
                Place { call: source_name(session, &place.call), ..place }
            }
            None => Place { call: format!("the template of {name}"), ..Place::default() },
        }
    }

    /// In the language that the user wrote.
    pub fn source_place(&self, session: &Session, component: ComponentId, state: StateId) -> Place {
        let place = self.place(session, component, state);
        let Some(map) = session.source_map else { return place };
        match map.statement(&self.parts.calls[component.index()], &place.call) {
            Some((call, span)) => Place { call: call.to_owned(), span: Some(span), ..Place::default() },
            None => Place { call: self.parts.names[component.index()].clone(), ..Place::default() },
        }
    }

    /// The states that failed to evaluate, or have not been explored.
    pub fn faults(&self) -> Vec<(ComponentId, StateId)> {
        let mut faults = Vec::new();
        for component in self.net.components() {
            let compiled = self.parts.network.components[component.index()].lts();
            for state in self.net[component].lts.states() {
                if !compiled.after(self.origin(component, state), Event::FAULT).is_empty() {
                    faults.push((component, state));
                }
            }
        }
        faults
    }

    /// Whether every fault is an error. Otherwise a deadlock may lie beyond one.
    pub fn is_explored(&self, session: &Session) -> Result<bool, Halt> {
        for (component, state) in self.faults() {
            match self.term(component, state) {
                Some(term) if session.offers(term)?.contains(&Event::FAULT) => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn event(&self, firing: &Firing) -> Event {
        self.parts.rules[self.net[firing.rule].source].event
    }

    /// The error of a component that has run into one by the end of a trace.
    pub fn error_at_end(&self, session: &Session, trace: &[Firing]) -> Option<Diagnostic> {
        let last = self.net.components().zip(end(&self.net, trace));
        let terms: Vec<TermId> =
            last.map(|(component, state)| self.term(component, state)).collect::<Option<_>>()?;
        let state = self.parts.shape.term(&terms, &mut session.processes_mut()).ok()?;
        let events = trace.iter().map(|firing| self.event(firing)).filter(|&event| event != Event::TAU);
        session.error_in(state, &Vec::from_iter(events))
    }

    /// `last` has the compiled state of each component at the end of the path.
    pub fn wrong_at(&self, session: &Session, last: &[StateId]) -> Result<Wrong, Stop> {
        Ok(match &self.vital {
            Some(vital) => {
                Wrong::Starvation(vital.inputs.clone(), vital.starvation(session, &self.parts, last)?)
            }
            None if self.net.resting.is_some() => {
                let is_frozen = frozen(&self.net, last);
                Wrong::Frozen(self.net.components().filter(|it| is_frozen[it.index()]).collect())
            }
            None => Wrong::Refusal(Vec::new()),
        })
    }

    pub fn evidence<'e>(&'e self, packing: &'e Expander<'static>, path: Path) -> Evidence<'e> {
        let Parts { process, network, shape, .. } = &self.parts;
        Evidence { process: *process, network, shape, packing, path, hides_events: false }
    }

    /// A trace of the net that gets stuck or else ends with a loop, in the terms of the compiled network.
    pub fn witness(
        &self,
        problem: Problem,
        trace: &[Firing],
        loop_start: Option<usize>,
    ) -> Result<Witness<'_>, Stop> {
        let Problem { session, budget, .. } = problem;
        let Parts { network, shape, rules, calls, .. } = &self.parts;
        budget.enter(Phase::Explaining);
        let last = self.net.components().zip(end(&self.net, trace));
        let last: Vec<StateId> = last.map(|(component, state)| self.origin(component, state)).collect();
        let wrong =
            loop_start.map_or_else(|| self.wrong_at(session, &last), |start| Ok(Wrong::Divergence(start)))?;
        let moves = |firing: &Firing| {
            let parties = self.net[firing.rule].parties.iter().zip(firing.targets.clone());
            parties.map(|(party, target)| (party.component, self.origin(party.component, target)))
        };
        let has_terms = self.net.components().all(|component| self.term(component, Lts::INITIAL).is_some());
        if has_terms && let Some(wiring) = &self.parts.wiring {
            let step = |firing: &Firing| check::Firing {
                rule: self.net[firing.rule].source,
                targets: moves(firing).map(|(_, target)| target).collect(),
            };
            let steps = trace.iter().map(step).collect();
            return Ok(Witness::Firings(
                Firings { network, shape, wiring, rules, names: calls, steps },
                wrong,
            ));
        }
        let expander = Expander::new(network, 0, &session.settings.thresholds, budget)?;
        let expander = self.expander.get_or_init(|| expander);
        budget.reserve(trace.len() * expander.layout.words * size_of::<u64>())?;
        let mut path = Path { states: vec![expander.initial()], rests: vec![trace.len()], ..Path::default() };
        for firing in trace {
            let mut state = path.states[path.events.len()].clone();
            for (component, target) in moves(firing) {
                expander.layout.fields[component.index()].set(&mut state, target.0);
            }
            path.events.push(self.event(firing));
            path.states.push(state);
        }
        Ok(Witness::Path(self.evidence(expander, path), wrong))
    }
}

/// A component goes by the outermost call that stands for it alone.
fn component_calls(
    processes: &Processes<Evaluator>,
    process: TermId,
    shape: &Shape,
    network: &Network,
) -> Vec<String> {
    let mut of_leaves = vec![None; network.start.len()];
    name_leaves(processes, process, shape, None, &mut of_leaves);
    let mut calls = Vec::new();
    for component in &network.components {
        let call = of_leaves[component.leaves[0].index()].take();
        calls.push(call.unwrap_or_else(|| format!("(unnamed {})", calls.len() + 1)));
    }
    calls
}

fn name_leaves(
    processes: &Processes<Evaluator>,
    term: TermId,
    shape: &Shape,
    outer: Option<String>,
    names: &mut [Option<String>],
) {
    match shape {
        Shape::Leaf(leaf) | Shape::Nested(leaf, _) => {
            names[leaf.index()] = outer.or_else(|| tracker::name(processes, term))
        }
        Shape::Control(leaf, slots) => {
            names[leaf.index()] = outer.or_else(|| processes.name_of(term));
            for (&slot, shape) in slots {
                if let Operator::Slot(network, _) = processes.terms[slot].operator {
                    deeper(|| name_leaves(processes, network, shape, None, names));
                }
            }
        }
        Shape::Operator(_, shapes) => {
            let outer = outer.or_else(|| processes.name_of(term)).filter(|_| shapes.len() == 1);
            for (&operand, shape) in processes.terms[term].operands.iter().zip(shapes) {
                deeper(|| name_leaves(processes, operand, shape, outer.clone(), names));
            }
        }
    }
}
