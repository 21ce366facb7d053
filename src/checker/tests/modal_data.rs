//! Formulas with data, against an evaluator that follows the definitions.

use std::collections::{BTreeMap, BTreeSet};

use proptest::sample::select;

use super::*;
use crate::lts::StateId;

/// All data lie in `{0, 1}`. The variables are `x` and `y`, and the fixpoints `X` and `Y`, whose parameters those are.
type Values = [u8; 2];
type States = BTreeSet<StateId>;

#[derive(Clone, Copy, Debug)]
enum Term {
    Constant(u8),
    Variable(usize),
    Other(usize),
}

#[derive(Clone, Debug)]
enum Action {
    Any,
    Plain(&'static str),
    With(&'static str, Term),
    Equal(Term, Term),
    Not(Box<Action>),
    And(Box<Action>, Box<Action>),
    Quantified { is_all: bool, variable: usize, body: Box<Action> },
}

#[derive(Clone, Debug)]
enum Formula {
    Equal(Term, Term),
    Call(usize, Term),
    /// It has no calls of outer fixpoints inside.
    Not(Box<Formula>),
    Both {
        is_all: bool,
        sides: Box<[Formula; 2]>,
    },
    Step {
        is_all: bool,
        repeats: bool,
        action: Action,
        then: Box<Formula>,
    },
    Quantified {
        is_all: bool,
        variable: usize,
        bound: Term,
        body: Box<Formula>,
    },
    Fixpoint {
        is_greatest: bool,
        variable: usize,
        initial: Term,
        body: Box<Formula>,
    },
}

const VARIABLES: [&str; 2] = ["x", "y"];
const FIXPOINTS: [&str; 2] = ["X", "Y"];

fn term() -> impl Strategy<Value = Term> {
    prop_oneof![
        1 => (0..2u8).prop_map(Term::Constant),
        3 => (0..2usize).prop_map(Term::Variable),
        2 => (0..2usize).prop_map(Term::Other),
    ]
}

fn action() -> impl Strategy<Value = Action> {
    let leaf = prop_oneof![
        2 => Just(Action::Any),
        1 => select(vec!["a", "b"]).prop_map(Action::Plain),
        4 => (select(vec!["c", "d"]), term()).prop_map(|(channel, term)| Action::With(channel, term)),
        1 => (term(), term()).prop_map(|(a, b)| Action::Equal(a, b)),
    ];
    leaf.prop_recursive(2, 3, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|a| Action::Not(a.into())),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| Action::And(a.into(), b.into())),
            (any::<bool>(), 0..2usize, inner).prop_map(|(is_all, variable, body)| Action::Quantified {
                is_all,
                variable,
                body: body.into()
            }),
        ]
    })
}

fn formula() -> impl Strategy<Value = Formula> {
    let leaf = prop_oneof![
        (term(), term()).prop_map(|(a, b)| Formula::Equal(a, b)),
        (0..2usize, term()).prop_map(|(fixpoint, term)| Formula::Call(fixpoint, term)),
    ];
    leaf.prop_recursive(6, 20, 2, |inner| {
        let flag = any::<bool>;
        prop_oneof![
            1 => inner.clone().prop_map(|a| Formula::Not(a.into())),
            3 => (flag(), inner.clone(), inner.clone())
                .prop_map(|(is_all, a, b)| Formula::Both { is_all, sides: [a, b].into() }),
            5 => (flag(), prop::bool::weighted(0.3), action(), inner.clone())
                .prop_map(|(is_all, repeats, action, then)| Formula::Step { is_all, repeats, action, then: then.into() }),
            2 => (flag(), 0..2usize, term(), inner.clone())
                .prop_map(|(is_all, variable, bound, body)| Formula::Quantified { is_all, variable, bound, body: body.into() }),
            3 => (flag(), 0..2usize, term(), inner)
                .prop_map(|(is_greatest, variable, initial, body)| Formula::Fixpoint { is_greatest, variable, initial, body: body.into() }),
        ]
    })
}

fn with(mut values: Values, variable: usize, value: u8) -> Values {
    values[variable] = value;
    values
}

fn quantifier(is_all: bool) -> &'static str {
    if is_all { "forall" } else { "exists" }
}

impl Term {
    fn text(self) -> String {
        match self {
            Term::Constant(value) => value.to_string(),
            Term::Variable(variable) => VARIABLES[variable].to_owned(),
            Term::Other(variable) => format!("(1 - {})", VARIABLES[variable]),
        }
    }

    fn value(self, values: Values) -> u8 {
        match self {
            Term::Constant(value) => value,
            Term::Variable(variable) => values[variable],
            Term::Other(variable) => 1 - values[variable],
        }
    }
}

impl Action {
    fn text(&self) -> String {
        match self {
            Action::Any => "true".to_owned(),
            Action::Plain(name) => (*name).to_owned(),
            Action::With(channel, term) => format!("{channel}.{}", term.text()),
            Action::Equal(a, b) => format!("val({} == {})", a.text(), b.text()),
            Action::Not(a) => format!("!({})", a.text()),
            Action::And(a, b) => format!("({}) && ({})", a.text(), b.text()),
            Action::Quantified { is_all, variable, body } => {
                format!("{} {} : {{0, 1}} . {}", quantifier(*is_all), VARIABLES[*variable], body.text())
            }
        }
    }

    fn matches(&self, event: &str, values: Values) -> bool {
        match self {
            Action::Any => true,
            Action::Plain(name) => event == *name,
            Action::With(channel, term) => event == format!("{channel}.{}", term.value(values)),
            Action::Equal(a, b) => a.value(values) == b.value(values),
            Action::Not(a) => !a.matches(event, values),
            Action::And(a, b) => a.matches(event, values) && b.matches(event, values),
            Action::Quantified { is_all, variable, body } => {
                let count =
                    (0..2).filter(|&value| body.matches(event, with(values, *variable, value))).count();
                if *is_all { count == 2 } else { count > 0 }
            }
        }
    }
}

impl Formula {
    /// A call of a fixpoint that is not bound stands for `false`.
    fn text(&self, bound: [bool; 2]) -> String {
        match self {
            Formula::Equal(a, b) => format!("val({} == {})", a.text(), b.text()),
            Formula::Call(fixpoint, term) if bound[*fixpoint] => {
                format!("{}({})", FIXPOINTS[*fixpoint], term.text())
            }
            Formula::Call(..) => "false".to_owned(),
            Formula::Not(a) => format!("!({})", a.text([false; 2])),
            Formula::Both { is_all, sides } => {
                format!(
                    "({}) {} ({})",
                    sides[0].text(bound),
                    if *is_all { "&&" } else { "||" },
                    sides[1].text(bound)
                )
            }
            Formula::Step { is_all, repeats, action, then } => {
                let [open, close] = if *is_all { ['[', ']'] } else { ['<', '>'] };
                let star = if *repeats { "*" } else { "" };
                format!("{open}({}){star}{close} ({})", action.text(), then.text(bound))
            }
            Formula::Quantified { is_all, variable, bound: least, body } => {
                let name = VARIABLES[*variable];
                format!("{} {name} : {{{}..1}} . {}", quantifier(*is_all), least.text(), body.text(bound))
            }
            Formula::Fixpoint { is_greatest, variable, initial, body } => {
                let mut bound = bound;
                bound[*variable] = true;
                let binder = if *is_greatest { "nu" } else { "mu" };
                let (name, parameter) = (FIXPOINTS[*variable], VARIABLES[*variable]);
                format!("{binder} {name}({parameter} = {}). {}", initial.text(), body.text(bound))
            }
        }
    }
}

/// For each state, its steps: any hidden ones and then an event.
struct Steps(BTreeMap<StateId, BTreeSet<(String, StateId)>>);

impl Steps {
    fn new(lts: &Lts, names: &[String]) -> Steps {
        let mut steps = BTreeMap::new();
        for state in lts.states() {
            let mut closure = vec![state];
            let mut found = BTreeSet::new();
            let mut next = 0;
            while let Some(&member) = closure.get(next) {
                next += 1;
                for edge in lts.edges(member) {
                    if !edge.is_hidden() {
                        found.insert((names[edge.event.index()].clone(), edge.target));
                    } else if !closure.contains(&edge.target) {
                        closure.push(edge.target);
                    }
                }
            }
            steps.insert(state, found);
        }
        Steps(steps)
    }

    fn those(&self, holds: impl Fn(StateId) -> bool) -> States {
        self.0.keys().copied().filter(|&state| holds(state)).collect()
    }

    fn combine(&self, is_all: bool, sets: &[States]) -> States {
        self.those(|state| match is_all {
            true => sets.iter().all(|set| set.contains(&state)),
            false => sets.iter().any(|set| set.contains(&state)),
        })
    }

    fn before(&self, is_all: bool, action: &Action, values: Values, then: &States) -> States {
        self.those(|state| {
            let mut steps = self.0[&state].iter().filter(|step| action.matches(&step.0, values));
            let is_good = |step: &(String, StateId)| then.contains(&step.1);
            if is_all { steps.all(is_good) } else { steps.any(is_good) }
        })
    }

    /// `fixpoints` has the states for each argument of each.
    fn satisfying(&self, formula: &Formula, values: Values, fixpoints: &[[States; 2]; 2]) -> States {
        match formula {
            Formula::Equal(a, b) => self.those(|_| a.value(values) == b.value(values)),
            Formula::Call(fixpoint, term) => fixpoints[*fixpoint][term.value(values) as usize].clone(),
            Formula::Not(a) => {
                let inner = self.satisfying(a, values, &Default::default());
                self.those(|state| !inner.contains(&state))
            }
            Formula::Both { is_all, sides } => {
                self.combine(*is_all, &sides.each_ref().map(|side| self.satisfying(side, values, fixpoints)))
            }
            Formula::Step { is_all, repeats, action, then } => {
                let mut states = self.satisfying(then, values, fixpoints);
                loop {
                    let before = self.before(*is_all, action, values, &states);
                    if !repeats {
                        return before;
                    }
                    let next = self.combine(*is_all, &[states.clone(), before]);
                    if std::mem::replace(&mut states, next) == states {
                        return states;
                    }
                }
            }
            Formula::Quantified { is_all, variable, bound, body } => {
                let each = |value| self.satisfying(body, with(values, *variable, value), fixpoints);
                self.combine(*is_all, &Vec::from_iter((bound.value(values)..2).map(each)))
            }
            Formula::Fixpoint { is_greatest, variable, initial, body } => {
                let mut fixpoints = fixpoints.clone();
                fixpoints[*variable] = [0, 1].map(|_| self.those(|_| *is_greatest));
                loop {
                    let next =
                        [0, 1].map(|value| self.satisfying(body, with(values, *variable, value), &fixpoints));
                    if next == fixpoints[*variable] {
                        return next[initial.value(values) as usize].clone();
                    }
                    fixpoints[*variable] = next;
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn formulas_with_data_get_the_verdicts_of_the_definitions(
        head in declarations(),
        process in process(Extra::None),
        formulas in prop::collection::vec(formula(), 6),
    ) {
        // Outside any binder, the variables are constants of the script.
        let mut text = format!("{head}x = 0\ny = 1\nIMPL = {process}\n");
        for formula in &formulas {
            text += &format!("assert IMPL |= MU: \"val(true) && ({})\"\n", formula.text([false; 2]));
        }
        let script = load(&text);
        let assertions = &script.program.assertions;
        let Ok((lts, names)) = Session::new(&script, &plain()).graph(assertions[0].process, None, &at_most(60)) else {
            return skip("too many states");
        };
        let steps = Steps::new(&lts, &names);
        for settings in [plain(), Settings::default(), variations().swap_remove(2)] {
            let checker = Checker::new(&script, &settings);
            for (formula, assertion) in formulas.iter().zip(assertions) {
                let holds = steps.satisfying(formula, [0, 1], &Default::default()).contains(&Lts::INITIAL);
                let verdict = checker.check(assertion, &Budget::unlimited()).verdict;
                prop_assert!(is_verdict(&verdict, holds), "{}: {:?} in\n{}", assertion.text, verdict, text);
            }
        }
    }
}
