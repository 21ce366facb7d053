//! A process taken apart for local analysis, with the way back to the user's terms.

use super::vital::Vital;
use super::wiring::Wiring;
use crate::budget::Phase;
use crate::check::{Checker, Job, Place, Stop, tracker};
use crate::cspm::eval::Evaluator;
use crate::cspm::program::ExprId;
use crate::deadlock::design;
use crate::deadlock::flatten::{flatten, plain_rules};
use crate::deadlock::net::{Net, Role, RuleId};
use crate::deadlock::topology::Topology;
use crate::event::{Event, Model};
use crate::lts::StateId;
use crate::network::compile::{Compiled, Compiler};
use crate::network::{ComponentId, Network, Origin, Rule, Shape, Thresholds};
use crate::process::{Halt, Operator, Processes, TermId};
use crate::stack::deeper;

/// What termination counts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Allowed,
    Deadlock,
}

pub struct Subject {
    pub process: TermId,
    pub network: Network,
    pub shape: Shape,
    /// The sources of the net's rules, with their parties sorted.
    pub rules: Vec<Rule>,
    pub net: Net,
    pub topology: Topology,
    /// If the same operators always stand above the components.
    pub wiring: Option<Wiring>,
    pub names: Vec<String>,
    pub vital: Option<Vital>,
}

pub struct Names<'a, 's>(&'a Checker<'s>, &'a Subject);

impl design::Names for Names<'_, '_> {
    fn component(&self, component: ComponentId) -> String {
        self.1.names[component.index()].clone()
    }

    fn event(&self, rule: RuleId) -> String {
        let Names(checker, subject) = self;
        let event = shown(
            &mut checker.processes.borrow_mut(),
            subject.wiring.as_ref(),
            &subject.rules[subject.net[rule].source],
        );
        checker.name(event)
    }
}

/// The event of a rule, under the name that it had before it was hidden.
pub fn shown(processes: &mut Processes<Evaluator>, wiring: Option<&Wiring>, rule: &Rule) -> Event {
    match wiring {
        _ if rule.event != Event::TAU => rule.event,
        Some(wiring) => wiring.shown(processes, rule).ok().flatten().unwrap_or(Event::TAU),
        None => rule.parties.first().map_or(Event::TAU, |party| party.event),
    }
}

impl Subject {
    /// The term of a state of the net, unless the component is a template.
    pub fn term(&self, component: ComponentId, state: StateId) -> Option<TermId> {
        match &self.network.components[component.index()].machine.origin {
            Origin::Terms { states, .. } => Some(states[self.net[component].origins[state.index()].index()]),
            _ => None,
        }
    }

    pub fn place(&self, checker: &Checker, component: ComponentId, state: StateId) -> Place {
        let name = &self.names[component.index()];
        self.term(component, state).map_or_else(
            || Place { call: format!("the template of {name}"), ..Place::default() },
            |term| tracker::place(&checker.processes.borrow(), term, name),
        )
    }

    /// The states that failed to evaluate, or have not been explored.
    pub fn faults(&self) -> Vec<(ComponentId, StateId)> {
        let states = self
            .net
            .components()
            .flat_map(|component| self.net[component].lts.states().map(move |state| (component, state)));
        let is_faulty = |&(component, state): &(ComponentId, StateId)| {
            !self.network.components[component.index()]
                .lts()
                .after(self.net[component].origins[state.index()], Event::FAULT)
                .is_empty()
        };
        states.filter(is_faulty).collect()
    }
}

impl<'s> Job<'_, 's> {
    pub(super) fn names<'a>(&'a self, subject: &'a Subject) -> Names<'a, 's> {
        Names(self.checker, subject)
    }

    /// Without compression. To be thorough is to work harder for whole components, each with no network inside.
    pub(super) fn flattened(&self, state: TermId, is_thorough: bool) -> Result<Compiled, Halt> {
        self.budget.enter(Phase::Compiling);
        let processes = &mut *self.checker.processes.borrow_mut();
        let machines = &mut *self.checker.machines.borrow_mut();
        let usual = &self.checker.settings.thresholds;
        let patient = Thresholds { flat: 10 * usual.flat, ..usual.clone() };
        let mut compiler =
            Compiler { processes, runtime: None, machines, thresholds: usual, reduce: false, limit: 0 };
        let mut compiled = compiler.compile(state, Model::Failures)?;
        if is_thorough && compiled.network.components.iter().any(|component| component.gate.is_some()) {
            compiler.thresholds = &patient;
            compiled = compiler.compile(state, Model::Failures)?;
        }
        if is_thorough && compiler.machines.leaves.complete(&compiled.network, compiler.processes)? {
            compiled = compiler.compile(state, Model::Failures)?;
        }
        Ok(compiled)
    }

    /// `vital` has the vital events and perhaps the inputs. `None` means that the network has no plain rules.
    pub(super) fn subject(
        &mut self,
        process: TermId,
        Compiled { network, shape, .. }: Compiled,
        ending: Ending,
        vital: Option<(ExprId, Option<ExprId>)>,
    ) -> Result<Option<Subject>, Stop> {
        let Some(mut rules) = plain_rules(&network, self.budget)? else { return Ok(None) };
        for rule in &mut rules {
            rule.parties.sort_unstable();
        }
        let wiring = Wiring::new(&shape, &network);
        let names = self.component_names(process, &shape, &network);
        let vital = vital
            .map(|(vital, inputs)| self.vital(&network, &rules, wiring.as_ref(), &names, vital, inputs))
            .transpose()?;
        let role = |event| match event {
            Event::FAULT => Role::Idle,
            Event::TICK if ending == Ending::Allowed => Role::Idle,
            _ if vital.as_ref().is_some_and(|vital| vital.inputs.contains(&event)) => Role::Input,
            _ => Role::Progress,
        };
        let mut net = flatten(&network, &rules, role, self.budget)?;
        net.suspects = vital.as_ref().and_then(|vital| vital.suspects(&network, &net));
        Ok(Some(Subject {
            process,
            topology: Topology::new(&net),
            network,
            shape,
            rules,
            net,
            wiring,
            names,
            vital,
        }))
    }

    /// A component goes by the name of the outermost call that stands for it alone.
    pub(super) fn component_names(&self, process: TermId, shape: &Shape, network: &Network) -> Vec<String> {
        fn visit(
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
                            deeper(|| visit(processes, network, shape, None, names));
                        }
                    }
                }
                Shape::Operator(_, shapes) => {
                    let outer = outer.or_else(|| processes.name_of(term)).filter(|_| shapes.len() == 1);
                    for (&operand, shape) in processes.terms[term].operands.iter().zip(shapes) {
                        deeper(|| visit(processes, operand, shape, outer.clone(), names));
                    }
                }
            }
        }
        let mut names = vec![None; network.start.len()];
        visit(&self.checker.processes.borrow(), process, shape, None, &mut names);
        (1..)
            .zip(&network.components)
            .map(|(number, component)| {
                names[component.leaves[0].index()].take().unwrap_or_else(|| format!("(unnamed {number})"))
            })
            .collect()
    }
}
