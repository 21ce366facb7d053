//! Symbolic search: the reachable states as a decision diagram, with a level for each component.
//!
//! `plan` puts the question in a form that needs no interpreter, and `race` tries it under several orders. What it has
//! not been told, the states of a large component or the nodes of a large normal form, it learns as it reaches them.

mod bounds;
mod cycles;
mod encoding;
mod graph;
mod kripke;
mod ltl;
mod order;
mod plan;
mod race;
mod refinement;
mod structure;

use crate::budget::{Allowance, GaveUp, Phase, Spent};
use crate::check::{Account, Answer, Claim, Engine, Evidence, Opening, Problem, Stop, Turn, Witness, Wrong};
use crate::engines::explicit::{Description, Specification};
use crate::event::Model;
use crate::logic::{Fairness, UNFINISHED_VACUITY};
use crate::lts::normal::NodeId;
use crate::network::compile::{Compiled, Remarks};
use crate::network::expander::Expander;
use crate::network::lift::Path;
use crate::network::{Network, Shape};
use crate::outcome::Diagram;
use crate::session::Care;
use encoding::Trace;
use kripke::Labels;
use plan::{Conclusion, Found, Goal, Plan};
use race::Race;
use refinement::Refinement;

/// The lead's work before the first turn, in units of `Thresholds::patience`.
const FIRST_TURN: u64 = 100;
/// The same if components have to be learned, in units of `Thresholds::eager`. The plain rules spend that much on
/// each before they begin.
const FIRST_TURN_WITH_PROGRAMS: u64 = 100;
/// The nodes that it gets at once, in units of `Thresholds::patience`. The first ones are cheap, since they fit in the cache.
const ADVANCE: u64 = 8;
/// For `count` its share is this many times the usual, and so most of the time.
const COUNTING_FAVOUR: u64 = 64;
/// To look up a node takes as long as so many units of the lead's work.
const NODE_COST: u64 = 5;
/// A unit of work on terms, or on a normal form, takes as long as so many nodes.
const TERM_COST: u64 = 16;
const NORMAL_FORM_COST: u64 = 2;

pub struct Symbolic<'p, 's> {
    problem: Problem<'p, 's>,
    opening: Opening,
    /// It gets this many times the usual share.
    favour: u64,
    /// What is left of earlier turns, in nodes.
    savings: Allowance,
    /// Until the first turn.
    compiled: Option<Compiled>,
    work: Option<Work<'p>>,
    conclusion: Option<Conclusion>,
    /// For the witnesses.
    expander: Option<Expander<'static>>,
}

struct Work<'p> {
    plan: Plan,
    shape: Shape,
    remarks: Remarks,
    specification: Option<Specification<'p>>,
    race: Race,
    /// The work for which to look beyond what has been reached, the next time that something has to be learned.
    lookahead: u64,
    /// Whether the plan must be made again.
    partial: Option<Conclusion>,
}

/// Why it cannot take a question, if it cannot.
fn obstacle(problem: Problem, network: &Network) -> Option<&'static str> {
    if problem.question.model.is_finer_than_failures() {
        Some("the symbolic engine decides refinement only in T, F and FD")
    } else if matches!(&problem.question.claim, Claim::Satisfies(formula) if formula.open.is_some()) {
        Some("the symbolic engine does not take formulas with data")
    } else if network.has_chase() {
        Some("the symbolic engine cannot read `chase` over a network")
    } else {
        None
    }
}

impl<'p, 's> Symbolic<'p, 's> {
    pub fn new(problem: Problem<'p, 's>, compiled: Compiled) -> Self {
        let network = &compiled.network;
        let thresholds = &problem.session.settings.thresholds;
        let favour = if matches!(problem.question.claim, Claim::Count) { COUNTING_FAVOUR } else { 1 };
        let setup = network.edge_count() + network.rules.len() as u64;
        let mut due = (FIRST_TURN * thresholds.patience + 256 * setup) / favour;
        if network.has_programs() {
            due += FIRST_TURN_WITH_PROGRAMS * thresholds.eager;
        }
        Symbolic {
            problem,
            opening: Opening::After(due),
            favour,
            savings: Allowance::new(ADVANCE * thresholds.patience, problem.budget),
            compiled: Some(compiled),
            work: None,
            conclusion: None,
            expander: None,
        }
    }

    /// Unless it could only add to the work of an explicit search.
    pub fn beside_search(problem: Problem<'p, 's>, compiled: &Compiled) -> Option<Self> {
        let network = &compiled.network;
        let can_help = network.components.len() > 2 && obstacle(problem, network).is_none();
        can_help.then(|| Symbolic::new(problem, compiled.clone()))
    }

    fn begin(&self, mut compiled: Compiled) -> Result<Work<'p>, Stop> {
        let Problem { session, question, budget } = self.problem;
        let remarks = std::mem::take(&mut compiled.remarks);
        if compiled.network.has_programs() {
            // It learns components as they are written, and would count the states that a compression merges.
            if matches!(question.claim, Claim::Count) && !remarks.reductions.is_empty() {
                let why = "the symbolic engine cannot count compressed components beside a very large one";
                return Err(Stop::Unproved(why.to_owned()));
            }
            compiled = session.compile_flat(question.process, Care::Quick, budget)?;
        }
        let specification = match &question.claim {
            Claim::Refines(_) | Claim::HasTrace(_) => {
                Some(Specification::whole(self.problem, &mut Default::default())?)
            }
            _ => None,
        };
        let nodes = Vec::from_iter(specification.iter().map(|_| None));
        let mut work = Work {
            plan: self.plan(compiled.network, nodes)?,
            shape: compiled.shape,
            remarks,
            specification,
            race: Race::new(budget),
            lookahead: session.settings.thresholds.flat,
            partial: None,
        };
        if work.specification.is_some() {
            work.partial = Some(Conclusion { undescribed: vec![0], ..Conclusion::default() });
        }
        Ok(work)
    }

    fn plan(&self, network: Network, nodes: Vec<Option<Description>>) -> Result<Plan, Stop> {
        let Problem { question, budget, .. } = self.problem;
        if let Some(why) = obstacle(self.problem, &network) {
            return Err(Stop::Unproved(why.to_owned()));
        }
        let goal = match &question.claim {
            Claim::Satisfies(formula) => {
                let labels = Labels::new(self.problem, &network, &formula.sets, &formula.property.fairness)?;
                Goal::Property(Box::new(formula.property.clone()), labels, !question.is_negated)
            }
            Claim::Bounds(sets) => {
                Goal::Bounds(Labels::new(self.problem, &network, sets, &Fairness::default())?)
            }
            claim => Goal::Refinement(Refinement {
                forbids_deadlock: matches!(claim, Claim::DeadlockFree).then_some(question.ending),
                forbids_divergence: question.model == Model::FailuresDivergences,
                forbids_nondeterminism: matches!(claim, Claim::Deterministic),
                wants_trace: matches!(claim, Claim::HasTrace(_)),
                nodes,
            }),
        };
        Ok(Plan::new(network, goal, budget)?)
    }

    /// Works out what was reached without being known, and more that lies beyond it.
    fn learn(&self, work: &mut Work<'p>, partial: Conclusion) -> Result<(), Stop> {
        let Problem { session, question, budget } = self.problem;
        let mut nodes = match &mut work.plan.goal {
            Goal::Refinement(refinement) => std::mem::take(&mut refinement.nodes),
            _ => Vec::new(),
        };
        if let Some(specification) = &mut work.specification {
            budget.enter(Phase::Normalising);
            let limit = specification.work() + work.lookahead;
            let mut wanted = partial.undescribed;
            let needed = wanted.len();
            let mut next = 0;
            while next < wanted.len() && (next < needed || specification.work() < limit) {
                let node = specification
                    .describe(NodeId(wanted[next]), question.model, budget)
                    .map_err(GaveUp::into_halt)?;
                wanted.extend(nodes.len() as u32..specification.node_count() as u32);
                nodes.resize_with(specification.node_count(), || None);
                nodes[wanted[next] as usize] = Some(node);
                next += 1;
            }
        }
        let mut network = std::mem::take(&mut work.plan.network);
        if !partial.unexplored.is_empty() {
            budget.enter(Phase::Compiling);
            for (component, states) in &partial.unexplored {
                let root = network.components[component.index()].machine.start()[0];
                let lookahead = work.lookahead / partial.unexplored.len() as u64;
                if !session.machines_mut().leaves.learn(
                    root,
                    states,
                    lookahead,
                    &mut session.processes_mut(),
                )? {
                    return Err(Stop::Unproved(
                        "the symbolic engine cannot list the values of a wide input".to_owned(),
                    ));
                }
            }
            let compiled = session.compile_flat(question.process, Care::Quick, budget)?;
            network = compiled.network;
            work.shape = compiled.shape;
        }
        work.plan = self.plan(network, nodes)?;
        work.race.start_again();
        work.lookahead = 2 * work.lookahead + 1;
        Ok(())
    }

    /// `None` if the savings run out first.
    fn conclude(&self, work: &mut Work<'p>) -> Result<Option<Conclusion>, Stop> {
        let Problem { session, budget, .. } = self.problem;
        loop {
            let cost = |partial: &Conclusion| {
                if partial.unexplored.is_empty() { NORMAL_FORM_COST } else { TERM_COST }
            };
            if let Some(partial) =
                work.partial.take_if(|partial| self.savings.take(cost(partial) * work.lookahead))
            {
                self.learn(work, partial)?;
            }
            if work.partial.is_some() {
                return Ok(None);
            }
            budget.enter(Phase::Searching);
            match work.race.run(&work.plan, &self.savings, session.settings.threads) {
                Ok(conclusion) if conclusion.is_partial() => work.partial = Some(conclusion),
                Ok(conclusion) => return Ok(Some(conclusion)),
                Err(GaveUp::OutOfAllowance) => return Ok(None),
                Err(GaveUp::Halted(spent)) => return Err(spent.into()),
            }
        }
    }

    fn advance(&mut self) -> Result<(), Stop> {
        let mut work = match (self.work.take(), self.compiled.take()) {
            (Some(work), _) => work,
            (None, compiled) => self.begin(compiled.expect("it is not run again once it has given up"))?,
        };
        self.conclusion = self.conclude(&mut work)?;
        if let Some(conclusion) = &mut self.conclusion {
            if let Some(why) = conclusion.doubt {
                return Err(Stop::Unproved(why.to_owned()));
            }
            conclusion.found.reverse();
            work.race.start_again();
        }
        self.work = Some(work);
        Ok(())
    }

    fn witness(&mut self, found: Found) -> Result<Witness<'_>, Spent> {
        let Problem { session, question, budget } = self.problem;
        let Work { plan, shape, .. } = self.work.as_ref().expect("there has been work");
        let network = &plan.network;
        let expander =
            &*self.expander.insert(Expander::new(network, 0, &session.settings.thresholds, budget)?);
        let evidence = |trace: Trace, rests_at_end: bool| {
            let mut path = Path { events: trace.events, ..Path::default() };
            for values in trace.states {
                let mut state = expander.initial();
                for (field, value) in expander.layout.fields.iter().zip(values) {
                    field.set(&mut state, value);
                }
                path.states.push(state);
            }
            path.rests.extend(rests_at_end.then_some(path.events.len()));
            Evidence {
                process: question.process,
                network,
                shape,
                packing: expander,
                path,
                hides_events: false,
            }
        };
        Ok(match found {
            Found::Path(trace, wrong) => {
                Witness::Path(evidence(trace, matches!(wrong, Wrong::Refusal(_))), wrong)
            }
            Found::Nondeterminism { refusing, accepting, event } => Witness::Nondeterminism {
                refusing: evidence(refusing, true),
                accepting: evidence(accepting, false),
                event,
            },
            Found::Run(trace, run) => Witness::Run(evidence(trace, false), run),
        })
    }
}

impl Engine for Symbolic<'_, '_> {
    fn name(&self) -> &'static str {
        "symbolic"
    }

    fn opening(&self) -> Opening {
        self.opening
    }

    fn keeps_its_work(&self) -> bool {
        true
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        if self.conclusion.is_none() {
            self.savings.grant((turn.allowance.left() / NODE_COST).saturating_mul(self.favour));
            self.advance()?;
        }
        let Some(conclusion) = &mut self.conclusion else { return Ok(Answer::OutOfAllowance) };
        let wants_more = self.problem.session.settings.counterexamples > 1 && !turn.allowance.is_unlimited();
        if !conclusion.found.is_empty() && !turn.takes_any_witness && (wants_more || !conclusion.is_shortest)
        {
            return Ok(Answer::OutOfAllowance);
        }
        if let Some(found) = conclusion.found.pop() {
            return Ok(self.witness(found)?.into());
        }
        account.remarks = self.work.as_ref().expect("there has been work").remarks.clone();
        if conclusion.lacks_warnings {
            account.remarks.note(UNFINISHED_VACUITY.to_owned());
        }
        account.warnings = std::mem::take(&mut conclusion.warnings);
        account.bounds = conclusion.bounds;
        account.diagram = Some(Diagram { states: conclusion.states.clone(), nodes: conclusion.nodes as u64 });
        Ok(if conclusion.holds_despite_faults { Answer::HoldsDespiteFaults } else { Answer::Settled })
    }
}
