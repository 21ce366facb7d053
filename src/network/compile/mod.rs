//! Terms to networks.

mod alike;
mod control;
mod labels;
mod leaf;
mod rules;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::minimise::{EFFORT_LIMIT, Minimised, Minimiser, Tabulation};
use super::{
    Component, ComponentId, GroupId, LeafId, Machine, Network, Origin, Reduction, Rider, Rule, Shape, Size,
    Thresholds,
};
use crate::compress::Compression;
use crate::cspm::compiled::{Reference, Runtime, Worker};
use crate::cspm::eval::Evaluator;
use crate::event::{Event, Model};
use crate::lts::Lts;
use crate::process::{Halt, Operator, Processes, Term, TermId};
use crate::stack::deeper;
use labels::Labels;
use leaf::Compilation;
pub use leaf::Leaves;

/// What the assertions of one script share.
#[derive(Default)]
pub struct Machines {
    pub leaves: Leaves,
    /// How many control components there have been.
    controls: u32,
    /// Or else the limit that was not enough.
    compressed: FxHashMap<(TermId, Context), Result<Rc<Compressed>, u64>>,
    /// The tables that the present check has broken off.
    unfinished: FxHashMap<(TermId, Context), (Box<Tabulation<'static>>, Shape)>,
    /// Templates that take the place of the states which refine them.
    stand_ins: FxHashMap<TermId, Rc<Compressed>>,
}

impl Machines {
    /// Each state comes with its own network and the graph of its template. A counterexample passes back
    /// through a template as through a compression, if it can.
    pub fn set_stand_ins(&mut self, templates: Vec<(TermId, Compiled, Lts)>) {
        let stand_in = |(state, Compiled { network, shape, .. }, lts)| {
            let origin = Origin::Compressed { network, is_pruned: false, is_bisimilar: false };
            (
                state,
                Rc::new(Compressed {
                    machine: Arc::new(Machine { lts: Arc::new(lts), origin }),
                    shape: Rc::new(shape),
                    remarks: Remarks::default(),
                }),
            )
        };
        self.stand_ins = templates.into_iter().map(stand_in).collect();
        self.compressed.clear();
        self.unfinished.clear();
    }

    pub fn drop_unfinished_tables(&mut self) {
        self.unfinished.clear();
    }
}

struct Compressed {
    machine: Arc<Machine>,
    shape: Rc<Shape>,
    remarks: Remarks,
}

/// What the user should hear about how a process was compiled.
#[derive(Clone, Default)]
pub struct Remarks {
    pub reductions: Vec<Reduction>,
    pub notes: Vec<String>,
    /// Whether a higher limit might let some compression be applied.
    pub has_skipped_compression: bool,
    /// Whether one of those is of less than the whole process, so that the search multiplies what it would save.
    pub has_skipped_part: bool,
    /// Whether some sequential process was too large for the plain rules.
    pub has_compiled_leaves: bool,
    /// An event of each channel that some operator synchronises on, and that one of its sides never offers.
    pub unmatched: Vec<Event>,
}

impl Remarks {
    pub fn extend(&mut self, other: &Remarks) {
        self.reductions.extend_from_slice(&other.reductions);
        self.unmatched.extend_from_slice(&other.unmatched);
        self.has_skipped_compression |= other.has_skipped_compression;
        self.has_skipped_part |= other.has_skipped_part;
        self.has_compiled_leaves |= other.has_compiled_leaves;
        for note in &other.notes {
            self.note(note.clone());
        }
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

#[derive(Clone)]
pub struct Compiled {
    pub network: Network,
    pub shape: Shape,
    pub remarks: Remarks,
}

/// What the operators above a term, and the check, can see of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Context {
    Traces,
    Failures,
    FinerModel,
    Priority,
    Chase,
}

/// The rules of a part of the network, by their events.
type Fragment = FxHashMap<Event, Vec<Rule>>;

pub struct Compiler<'a, 's> {
    pub processes: &'a mut Processes<Evaluator<'s>>,
    /// Without one, every component is a table of terms, and a large one has open states.
    pub runtime: Option<&'a Runtime>,
    pub machines: &'a mut Machines,
    pub thresholds: &'a Thresholds,
    /// Whether to apply reductions that the script did not ask for.
    pub reduce: bool,
    /// The most edges to tabulate for a compression that it did ask for. With 0, all are left out.
    pub limit: u64,
    /// Whether a large table may have aliases, which only local proofs can read.
    pub allows_aliases: bool,
}

/// A network under construction.
#[derive(Default)]
struct Draft {
    network: Network,
    remarks: Remarks,
    labels: Labels,
    /// The terms whose control components are being built.
    controls: Vec<TermId>,
    /// Control components that could not be built.
    refused: FxHashSet<TermId>,
    /// For each compression that was too large, the leaves of its operand.
    skipped: Vec<usize>,
}

impl Draft {
    fn add(&mut self, machine: Arc<Machine>, context: Context) -> (ComponentId, LeafId) {
        // A chase would stop short in a state whose hidden steps are not known.
        assert!(context != Context::Chase || !machine.is_partial() && !machine.is_program());
        let Network { components, start, .. } = &mut self.network;
        let first = start.len();
        start.extend_from_slice(machine.start());
        let mut component = Component::new(machine, (first..start.len()).map(LeafId::new).collect());
        component.is_opaque |= context == Context::Chase;
        components.push(component);
        (ComponentId::new(components.len() - 1), LeafId::new(first))
    }

    fn add_alone(&mut self, machine: Arc<Machine>, context: Context) -> (Fragment, LeafId) {
        let mut events = machine.lts.events();
        events.extend(machine.aliases().iter().flat_map(|aliases| aliases.keys()));
        let (component, leaf) = self.add(machine, context);
        (events.into_iter().map(|event| (event, vec![Rule::alone(component, event)])).collect(), leaf)
    }

    /// The components and groups from these on are those of one `prioritise`.
    fn note_priority(&mut self, first_component: usize, first_group: usize, fragment: &mut Fragment) {
        let Network { components, groups, .. } = &mut self.network;
        let beneath = &mut components[first_component..];
        let is_compressed =
            |component: &Component| matches!(component.machine.origin, Origin::Compressed { .. });
        // Where compression has left no τ, a counterexample must still take the real ones first.
        let is_urgent = |event: &Event| matches!(*event, Event::TAU | Event::TICK);
        if beneath.iter().any(is_compressed) && !fragment.keys().any(is_urgent) {
            let rider = Rider::Unless(GroupId::new(groups.len()));
            groups.push(Vec::new());
            for rule in fragment.iter_mut().filter(|entry| entry.0.is_named()).flat_map(|entry| entry.1) {
                rule.riders.push(rider.clone());
            }
        }
        for component in beneath {
            component.priorities.extend((first_group..groups.len()).map(GroupId::new));
        }
    }

    fn finish(mut self, fragment: Fragment, shape: Shape) -> Compiled {
        let mut by_event = Vec::from_iter(fragment);
        by_event.sort_unstable_by_key(|entry| entry.0);
        self.network.rules = by_event
            .into_iter()
            .flat_map(|(event, rules)| rules.into_iter().map(move |rule| Rule { event, ..rule }))
            .collect();
        Compiled { network: self.network, shape, remarks: self.remarks }
    }
}

impl Compiler<'_, '_> {
    /// The network is equivalent to the state in `model`.
    pub fn compile(&mut self, state: TermId, model: Model) -> Result<Compiled, Halt> {
        let context = match model {
            Model::Traces => Context::Traces,
            Model::Failures | Model::FailuresDivergences => Context::Failures,
            _ => Context::FinerModel,
        };
        self.network(state, context, &[])
    }

    /// `controls` are those being built around it.
    fn network(&mut self, state: TermId, context: Context, controls: &[TermId]) -> Result<Compiled, Halt> {
        let mut labels = Labels::default();
        loop {
            let mut draft = Draft { labels, controls: controls.to_vec(), ..Draft::default() };
            let (fragment, shape) = deeper(|| self.part(state, context, &mut draft))?;
            let Some(revised) = draft.labels.revised(&mut self.processes.definitions)? else {
                draft.remarks.has_skipped_part =
                    draft.skipped.iter().any(|&leaves| leaves < draft.network.start.len());
                return Ok(draft.finish(fragment, shape));
            };
            labels = revised;
        }
    }

    fn part(
        &mut self,
        state: TermId,
        context: Context,
        draft: &mut Draft,
    ) -> Result<(Fragment, Shape), Halt> {
        self.processes.budget.poll()?;
        if let Some(template) = self.machines.stand_ins.get(&state).filter(|_| context == Context::Failures) {
            let (fragment, first) = draft.add_alone(template.machine.clone(), context);
            return Ok((fragment, Shape::Nested(first, template.shape.clone())));
        }
        let Term { operator, operands } = self.processes.terms[state].clone();
        let inner = match operator {
            Operator::Compress(method) => return self.compression(state, method, context, draft),
            Operator::Chase if context != Context::Chase && !self.can_rank(state)? => {
                return match self.runtime {
                    Some(_)
                        if !self.machines.leaves.explore(
                            state,
                            self.thresholds.interpreted,
                            self.processes,
                        )? =>
                    {
                        self.compiled(state, 0, context, draft)
                    }
                    _ => self.table(state, context, draft),
                };
            }
            Operator::Chase => Context::Chase,
            Operator::Prioritise(_) if context != Context::Chase => Context::Priority,
            Operator::Hide(_) | Operator::Project(_) | Operator::Rename(_) => context,
            _ if operator.roots_network() => context,
            _ => return self.sequential(state, context, draft),
        };
        let first_component = draft.network.components.len();
        let parts = operands.iter().map(|&operand| deeper(|| self.part(operand, inner, draft)));
        let (fragments, shapes): (Vec<_>, Vec<_>) = parts.collect::<Result<_, _>>()?;
        let first_group = draft.network.groups.len();
        let mut fragment = self.combine(&operator, fragments, inner, draft)?;
        if let Operator::Prioritise(_) = operator {
            draft.note_priority(first_component, first_group, &mut fragment);
        }
        Ok((fragment, Shape::Operator(operator, shapes)))
    }

    fn sequential(
        &mut self,
        state: TermId,
        context: Context,
        draft: &mut Draft,
    ) -> Result<(Fragment, Shape), Halt> {
        // The order of choice beneath `chase` is defined on leaves, so no control component goes there.
        let may_control = context != Context::Chase && !draft.refused.contains(&state);
        let allowance = self.machines.leaves.allowance(self.thresholds);
        let interpreted =
            if self.runtime.is_some() { allowance.min(self.thresholds.interpreted) } else { allowance };
        if may_control
            && self.machines.leaves.needs_control(state, interpreted, self.processes, self.thresholds)?
        {
            if let Some(part) = self.control(state, context, draft)? {
                return Ok(part);
            }
            draft.refused.insert(state);
        }
        if self.allows_aliases
            && !self.machines.leaves.explore(state, interpreted, self.processes)?
            && let Some(machine) = alike::table(state, self.processes)?
        {
            let (fragment, leaf) = draft.add_alone(Arc::new(machine), context);
            return Ok((fragment, Shape::Leaf(leaf)));
        }
        if self.runtime.is_some() && !self.machines.leaves.explore(state, interpreted, self.processes)? {
            return self.compiled(state, if interpreted < allowance { allowance } else { 0 }, context, draft);
        }
        self.table(state, context, draft)
    }

    fn table(
        &mut self,
        state: TermId,
        context: Context,
        draft: &mut Draft,
    ) -> Result<(Fragment, Shape), Halt> {
        let is_ranked = context == Context::Chase;
        let machine = self.machines.leaves.machine(state, is_ranked, self.processes, self.thresholds)?;
        let (fragment, leaf) = draft.add_alone(machine, context);
        Ok((fragment, Shape::Leaf(leaf)))
    }

    /// Whether the plain rules can tabulate every process beneath a `chase`, and so give its order of choice,
    /// and every τ there is one to follow. Otherwise they run the whole of it.
    fn can_rank(&mut self, chase: TermId) -> Result<bool, Halt> {
        if self.processes.has_labels(chase) {
            return Ok(false);
        }
        let terms = &self.processes.terms;
        let leaves = self.processes.sequential_parts(chase, |part| {
            let operator = &terms[part].operator;
            operator.roots_network()
                || matches!(operator, Operator::Hide(_) | Operator::Project(_) | Operator::Rename(_))
        });
        for leaf in leaves {
            let leaves = &mut self.machines.leaves;
            if !leaves.explore(leaf, 5 * self.thresholds.eager, self.processes)?
                || leaves.has_labels(leaf, self.processes)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A table, if compiled code can finish one within the limit, or else a program.
    fn compiled(
        &mut self,
        state: TermId,
        limit: u64,
        context: Context,
        draft: &mut Draft,
    ) -> Result<(Fragment, Shape), Halt> {
        let leaves = &mut self.machines.leaves;
        if let (None, Some(runtime)) = (leaves.compilation(state), self.runtime) {
            let budget = self.processes.budget.clone();
            let processes = RefCell::new(&mut *self.processes);
            leaves.tabulate(
                state,
                limit,
                &mut Worker::new(Reference::new(&processes, runtime), limit / 32, &budget),
            )?;
        }
        let machine = match leaves.compilation(state).expect("it has been compiled") {
            Compilation::Table(machine) => machine.clone(),
            Compilation::Program(program, _) => Arc::new(draft.labels.machine(program.clone())),
        };
        draft.remarks.has_compiled_leaves = true;
        let (fragment, leaf) = draft.add_alone(machine, context);
        Ok((fragment, Shape::Leaf(leaf)))
    }

    /// Compression is a hint: where it would be unsound or too costly, something safe happens instead.
    fn compression(
        &mut self,
        state: TermId,
        asked: Compression,
        context: Context,
        draft: &mut Draft,
    ) -> Result<(Fragment, Shape), Halt> {
        let operator = Operator::Compress(asked);
        let operand = self.processes.terms[state].operands[0];
        let name = asked.name();
        let method = match context {
            _ if asked == Compression::Lazyenumerate || self.limit == 0 => None,
            Context::Chase => {
                draft.remarks.note(format!("`{name}` was left out beneath `chase`, which follows the hidden steps of the process as written"));
                None
            }
            Context::Priority | Context::FinerModel if !asked.is_bisimulation() => {
                let place =
                    if context == Context::Priority { "beneath `prioritise`" } else { "in this model" };
                draft.remarks.note(format!("`{name}` is not sound {place}, so `bbisim` was used instead"));
                Some(Compression::Bbisim)
            }
            _ => Some(asked),
        };
        if let Some(method) = method
            && let Some(compressed) = self.compressed(state, method, context, draft)?
        {
            draft.remarks.extend(&compressed.remarks);
            let (fragment, first) = draft.add_alone(compressed.machine.clone(), context);
            return Ok((
                fragment,
                Shape::Operator(operator, vec![Shape::Nested(first, compressed.shape.clone())]),
            ));
        }
        let first = draft.network.components.len();
        let (fragment, shape) = deeper(|| self.part(operand, context, draft))?;
        let components = &draft.network.components[first..];
        if method.is_some() && !components.iter().any(|component| component.machine.is_program()) {
            draft.skipped.push(components.iter().map(|component| component.leaves.len()).sum());
        }
        Ok((fragment, Shape::Operator(operator, vec![shape])))
    }

    fn compressed(
        &mut self,
        state: TermId,
        method: Compression,
        context: Context,
        outer: &mut Draft,
    ) -> Result<Option<Rc<Compressed>>, Halt> {
        let key = (state, context);
        let operand = self.processes.terms[state].operands[0];
        let subject = self.processes.name_of(operand).unwrap_or_else(|| "a process".to_owned());
        let is_new = |known: &Result<_, u64>| known.as_ref().is_err_and(|&tried| tried < self.limit);
        if self.machines.compressed.get(&key).is_none_or(is_new) {
            let result = self.compress(key, method, &subject, outer)?;
            self.machines.compressed.insert(key, result.ok_or(self.limit));
        }
        let found = self.machines.compressed[&key].clone().ok();
        if found.is_none() {
            outer.remarks.has_skipped_compression = true;
            let name = method.name();
            outer
                .remarks
                .note(format!("`{name}` was left out for {subject}, which is large without its context"));
        }
        Ok(found)
    }

    /// `None` if the limit is too low.
    fn compress(
        &mut self,
        key: (TermId, Context),
        method: Compression,
        subject: &str,
        outer: &Draft,
    ) -> Result<Option<Rc<Compressed>>, Halt> {
        let (state, context) = key;
        let operand = self.processes.terms[state].operands[0];
        let Some(runtime) = self.runtime else { return Ok(None) };
        let Compiled { network, shape, mut remarks } = self.network(operand, context, &outer.controls)?;
        let model = match context {
            Context::Traces => Model::Traces,
            Context::Failures => Model::Failures,
            _ => Model::RefusalTestingDivergences,
        };
        // What holds a part that was too large is seldom smaller, and such compressions nest deeply.
        let is_innermost = !remarks.has_skipped_compression;
        let is_last_try = self.limit >= EFFORT_LIMIT;
        let budget = self.processes.budget.clone();
        let processes = RefCell::new(&mut *self.processes);
        let minimiser = Minimiser {
            method,
            model,
            reduce: self.reduce,
            limit: if is_innermost || is_last_try { self.limit } else { self.limit / 16 },
            thresholds: self.thresholds,
            reference: Reference::new(&processes, runtime),
            budget: &budget,
        };
        // The shape goes with the table: each compilation gives its controls slots of their own.
        let unfinished = self.machines.unfinished.remove(&key);
        let (minimised, shape) =
            match unfinished.and_then(|(tabulation, shape)| Some((tabulation.detached()?, shape))) {
                Some((tabulation, shape)) => (minimiser.resume(tabulation)?, shape),
                None => (minimiser.run(network)?, shape),
            };
        match minimised {
            Minimised::Whole(machine, before) => {
                remarks.reductions.push(
                    Reduction::new(method.name(), subject, false).sized(before, Size::of(&machine.lts)),
                );
                remarks.has_skipped_compression = false;
                Ok(Some(Rc::new(Compressed { machine, shape: Rc::new(shape), remarks })))
            }
            Minimised::TooLarge(tabulation) => {
                if let Some(tabulation) = tabulation.detached().filter(|_| is_innermost && !is_last_try) {
                    self.machines.unfinished.insert(key, (tabulation, shape));
                }
                Ok(None)
            }
        }
    }
}
