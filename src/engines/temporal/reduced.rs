//! LTL on a network that has been reduced, for formulas that speak only of events and deadlock.
//!
//! Branching bisimulation and stubborn sets keep the traces, and those of them that can end in deadlock or divergence,
//! which is all that such a formula can see. A lasso cannot be brought back through them, so this engine only proves.
//! It ignores fairness: what holds of all runs holds of the fair ones.

use super::check_formula;
use super::kripke::Kripke;
use super::letters::Letters;
use super::system::Packed;
use crate::check::{Account, Answer, Engine, Formula, Opening, Problem, Stop, Turn};
use crate::compress::Compression;
use crate::event::{Event, Model};
use crate::logic::formula::{FormulaId, Formulas};
use crate::logic::tableau::Tableau;
use crate::logic::{Atom, Fairness, Logic, UNFINISHED_VACUITY};
use crate::network::compile::Compiled;
use crate::network::minimise::{EFFORT_LIMIT, Minimised, Minimiser, Tabulation};
use crate::network::{Network, Reduction, Size};
use crate::process::Halt;

/// The lead's work before the first turn, in units of `Thresholds::patience`.
const FIRST_TURN: u64 = 100;
/// An edge of a table, with its share of the reductions, costs this many transitions of a search.
const EDGE_COST: u64 = 12;

pub struct Reduced<'p, 's> {
    problem: Problem<'p, 's>,
    formula: &'p Formula,
    network: &'p Network,
    /// The most edges to tabulate, over all turns so far.
    limit: u64,
    tabulation: Option<Box<Tabulation<'p>>>,
    hides: bool,
}

impl<'p, 's> Reduced<'p, 's> {
    pub fn beside_search(
        problem: Problem<'p, 's>,
        formula: &'p Formula,
        compiled: &'p Compiled,
    ) -> Option<Self> {
        let network = &compiled.network;
        let property = &formula.property;
        let is_visible = |atom| matches!(atom, Atom::Does(_) | Atom::Deadlock);
        let fits = property.logic == Logic::Ltl && property.formulas.atoms(property.root).all(is_visible);
        (fits && network.components.len() > 2 && !network.has_programs()).then_some(Reduced {
            problem,
            formula,
            network,
            limit: 0,
            tabulation: None,
            hides: false,
        })
    }

    /// Whether the events in none of the property's sets can be hidden without losing a run that breaks the formula.
    fn can_hide(&self, formulas: &Formulas, root: FormulaId) -> Result<bool, Halt> {
        let mut tableau = Tableau::refuting(formulas, root, self.problem.budget);
        let letters = Letters::new(self.problem, self.formula, self.network, &tableau)?;
        Ok(letters
            .automaton(&mut tableau)?
            .is_some_and(|automaton| automaton.can_skip(Letters::UNNAMED, &tableau)))
    }

    fn first_network(&mut self) -> Result<Network, Halt> {
        let property = &self.formula.property;
        let mut network = self.network.clone();
        self.hides = self.can_hide(&property.formulas, property.root)?;
        if self.hides {
            network.hide(&Letters::unnamed(self.problem, self.formula, self.network)?);
        }
        Ok(network)
    }
}

impl Engine for Reduced<'_, '_> {
    fn name(&self) -> &'static str {
        "explicit"
    }

    fn opening(&self) -> Opening {
        let thresholds = &self.problem.session.settings.thresholds;
        if thresholds.force_reductions {
            return Opening::Favoured { trial: u64::MAX };
        }
        Opening::After(FIRST_TURN * thresholds.patience + 64 * self.network.edge_count())
    }

    fn keeps_its_work(&self) -> bool {
        true
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        let Problem { session, question, budget } = self.problem;
        self.limit = self.limit.saturating_add(1 + turn.allowance.left() / EDGE_COST).min(EFFORT_LIMIT);
        let minimiser = Minimiser {
            method: Compression::Bbisim,
            model: Model::Failures,
            reduce: true,
            limit: self.limit,
            reference: session.reference(),
            thresholds: &session.settings.thresholds,
            budget,
        };
        let minimised = match self.tabulation.take() {
            Some(tabulation) => minimiser.resume(tabulation)?,
            None => minimiser.run(self.first_network()?)?,
        };
        let gave_up = || Ok(Answer::GaveUp("the reduced network does not settle it".to_owned()));
        let (machine, before) = match minimised {
            Minimised::Whole(machine, before) if !machine.lts.events().contains(&Event::FAULT) => {
                (machine, before)
            }
            Minimised::TooLarge(tabulation) if self.limit < EFFORT_LIMIT => {
                self.tabulation = Some(tabulation);
                return Ok(Answer::OutOfAllowance);
            }
            _ => return gave_up(),
        };
        let after = Size::of(&machine.lts);
        let network = Network::of(machine);
        let mut system = Packed::new(self.problem, &network, &self.formula.sets, false)?;
        let fairness = Fairness::default();
        let mut kripke = Kripke::new(&mut system, &fairness, budget);
        let mut holds = |formulas: &Formulas, root| {
            Ok::<_, Halt>(check_formula(Logic::Ltl, formulas, root, &mut kripke)?.holds)
        };
        let property = &self.formula.property;
        if !holds(&property.formulas, property.root)? {
            return gave_up();
        }
        account.remarks = Default::default();
        let mut is_unfinished = false;
        let never_happens = |formulas: &Formulas, root| {
            let is_sound = !self.hides || self.can_hide(formulas, root)?;
            is_unfinished |= !is_sound;
            Ok::<_, Halt>(is_sound && holds(formulas, root)?)
        };
        if !question.is_negated
            && (property.warn(&mut account.warnings, never_happens).is_err() || is_unfinished)
        {
            account.remarks.note(UNFINISHED_VACUITY.to_owned());
        }
        let subject = "the process".to_owned();
        account.remarks.reductions.push(Reduction::new("bbisim", subject, true).sized(before, after));
        account.states = after.states;
        account.transitions = after.transitions;
        Ok(Answer::Settled)
    }
}
