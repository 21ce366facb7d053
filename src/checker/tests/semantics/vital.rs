//! Vital channels, from their definition, on networks in which all who know an event take part in it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::generate::Generator;
use super::syntax::{Binary, Events, Model, Process, Unary, name};
use crate::event::Event;

pub struct Network {
    pub parts: Vec<Rc<Process>>,
    pub hidden: Events,
    pub inputs: Events,
    pub vital: Events,
    /// The first two parts, which a template can stand for.
    pub pair: Rc<Process>,
    pub whole: Rc<Process>,
}

impl Model {
    fn offers(&self, state: &Rc<Process>) -> Events {
        self.steps(state).unwrap().iter().map(|step| step.event).filter(|event| event.is_named()).collect()
    }

    fn alphabet(&self, part: &Rc<Process>) -> Events {
        self.graph(part).unwrap().states.iter().flat_map(|state| self.offers(state)).collect()
    }
}

/// The states of the parts, from left to right.
fn parts_of(state: &Rc<Process>) -> Vec<Rc<Process>> {
    match &**state {
        Process::Unary(_, operand) => parts_of(operand),
        Process::Binary(Binary::Parallel(_), left, right) => [parts_of(left), parts_of(right)].concat(),
        _ => vec![state.clone()],
    }
}

impl Network {
    pub fn random(generator: &mut Generator, model: &Model) -> Network {
        let parts: Vec<_> = (0..3).map(|_| Rc::new(generator.call())).collect();
        let [first, second, third] = [0, 1, 2].map(|part| model.alphabet(&parts[part]));
        let known = &(&first | &second) | &third;
        let hidden = generator.actions();
        let mut vital = &generator.actions() & &known;
        vital.extend(generator.random.choice(&known));
        let inputs = &(&(&vital | &generator.actions()) | &generator.actions()) - &hidden;
        // Each of several readers of an input may take it alone.
        let apart = &generator.actions() & &inputs;
        let join = |shared: Events, left: &Rc<Process>, right: &Rc<Process>| {
            Rc::new(Process::Binary(Binary::Parallel(&shared - &apart), left.clone(), right.clone()))
        };
        let pair = join(&first & &second, &parts[0], &parts[1]);
        let all = join(&(&first | &second) & &third, &pair, &parts[2]);
        let whole = Rc::new(Process::Unary(Unary::Hide(hidden.clone()), all));
        Network { parts, hidden, inputs, vital, pair, whole }
    }

    /// What each part must offer whenever the network is quiet.
    fn duties(&self, model: &Model) -> Vec<Events> {
        let alphabets: Vec<Events> = self.parts.iter().map(|part| model.alphabet(part)).collect();
        let mut duties: Vec<Events> =
            alphabets.iter().map(|own| &(own & &self.vital) & &self.inputs).collect();
        let mut links = BTreeMap::<(char, Vec<usize>), Events>::new();
        for &event in self.vital.intersection(&self.hidden) {
            let ends = (0..self.parts.len()).filter(|&part| alphabets[part].contains(&event)).collect();
            links.entry((name(event).chars().next().unwrap(), ends)).or_default().insert(event);
        }
        for ((_, ends), events) in links {
            let rating = |&end: &usize| {
                let states = model.graph(&self.parts[end]).unwrap().states;
                let counts =
                    Vec::from_iter(states.iter().map(|state| (&model.offers(state) & &events).len()));
                (counts.iter().all(|&count| count == 0 || count == events.len()), counts[0] > 0)
            };
            let best = ends.iter().map(rating).max();
            for &end in ends.iter().filter(|end| Some(rating(end)) == best) {
                duties[end].extend(&events);
            }
        }
        duties
    }

    pub fn is_ready(&self, model: &Model) -> bool {
        let duties = self.duties(model);
        let graph = model.graph(&self.whole).unwrap();
        graph.states.iter().zip(&graph.steps).all(|(state, steps)| {
            let events: Vec<Event> = steps.iter().map(|(step, _)| step.event).collect();
            let is_quiet = events.iter().all(|event| self.inputs.contains(event));
            !is_quiet
                || parts_of(state).iter().zip(&duties).all(|(part, duty)| duty.is_subset(&model.offers(part)))
        })
    }
}
