//! The tree of lines to a [`Program`]: calls are inlined, PAR and ALT unrolled, arrays and records scalarised.
//!
//! Only what the main process reaches is elaborated. Code is emitted forwards, into the blank node `here`.

mod alternation;
mod attempts;
mod bounded;
mod bundle;
mod call;
mod communication;
mod data;
mod exposed;
mod expression;
mod fork;
mod gap;
mod handle;
mod hardware;
mod mobile;
mod operator;
mod parallel;
mod placed_channel;
mod process;
mod recursion;
mod register;
mod relay;
mod retype;
mod scope;
mod servers;
mod specification;
mod stand_in;
mod unchanged;
mod untyped;

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Failure;
use super::expr::{Expr, Scalar};
use super::ir::*;
use super::syntax::Unit;
use super::syntax::tree::{Direction, Form, Line, Name, Routine, Specification, Term};
use crate::budget::Budget;
use crate::diagnostic::{Diagnostic, FileId, Span};
use attempts::Hints;
pub use attempts::elaborate;
use data::{Bundle, Data, Protocol, Type};
use scope::Scope;
pub use stand_in::StandIns;

/// On cells, channels and expression parts together, after inlining.
const SIZE_LIMIT: usize = 20_000_000;
const NODE_LIMIT: usize = 2_000_000;
const THREAD_LIMIT: usize = 50_000;

type Done<T = ()> = Result<T, Failure>;

fn refuse<T>(span: Span, message: impl Into<String>) -> Done<T> {
    Err(Diagnostic::at(span, message).into())
}

fn unsupported<T>(span: Span, construct: &str) -> Done<T> {
    Err(Failure::Unmodelled(unmodelled(span, construct), None))
}

fn unmodelled(span: Span, construct: &str) -> Diagnostic {
    Diagnostic::at(span, format!("{construct} cannot be modelled"))
}

#[derive(Clone)]
enum Binding<'t> {
    Data(Data),
    Routine {
        routine: &'t Routine,
        body: &'t [Line],
        scope: Scope<'t>,
    },
    Type(Type),
    Bundle(Rc<Bundle>),
    Protocol(Rc<Protocol>),
    /// Marks a file that was not found.
    Missing(Span, &'t str),
    /// A top-level definition whose error matters only if it is used.
    Broken(Diagnostic),
    /// Likewise, one that is valid.
    Unmodelled(Diagnostic),
}

/// The loops around a piece of code.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Repetition {
    #[default]
    None,
    /// Only replicated SEQs that could be unrolled.
    Short,
    Long,
}

/// What holds for a piece of code and all inside it.
#[derive(Clone, Default)]
struct Context<'t> {
    scope: Scope<'t>,
    thread: ThreadId,
    repetition: Repetition,
    /// Nothing waits for it to end.
    is_tail: bool,
    is_function: bool,
    /// It is in a routine that was called, not in the main PROC's own text.
    is_inlined: bool,
    call: Rc<str>,
    /// The indices of the replicated PARs around it, as in `[2][0]`.
    indices: Rc<str>,
    /// Inside the built-in library, the user's call, and whether a concrete run may pick its GUESSes.
    site: Option<(Span, bool)>,
    priority: usize,
    /// How many channels were declared before the PROCESSOR that it is in.
    channels_outside_processor: usize,
    /// The RECURSIVE routines that it is inside, once for each call.
    recursion: Rc<[Span]>,
    forking: fork::Forking,
}

impl Context<'_> {
    fn is_once(&self) -> bool {
        self.repetition == Repetition::None
    }
}

struct Elaborator<'t, 's, 'x> {
    program: Program,
    context: Context<'t>,
    here: NodeId,
    /// Nothing at all precedes `here`, so a PAR's branches need no signal to start.
    is_fresh: bool,
    /// The next call gives the thread its name.
    is_nameless: bool,
    has_read_options: bool,
    room: usize,
    hints: Hints,
    variables: FxHashMap<Span, VariableId>,
    /// For each shared channel end, a channel for every CLAIM of it.
    claims: BTreeMap<(ChannelId, Option<Direction>), servers::Claims>,
    barriers: BTreeMap<ChannelId, servers::Barrier>,
    /// The channels on which statements in loops ask how often they have run.
    counted: Vec<(ChannelId, Span)>,
    placements: BTreeMap<ChannelId, placed_channel::Placement>,
    ends: bundle::Ends,
    pools: FxHashMap<data::Key, handle::Pool>,
    registers: register::Registers,
    /// What each scalar INITIAL or VAL that has a cell was given.
    first_values: FxHashMap<CellId, Expr>,
    shared_names: &'t [String],
    /// The channels that RETYPES has replaced with new ones.
    replaced: BTreeMap<ChannelId, Span>,
    /// The routines of each object.
    exports: Vec<Vec<(&'t str, Binding<'t>)>>,
    /// The operators that have a definition somewhere, without their quotes.
    operators: FxHashSet<&'t str>,
    operand_types: FxHashMap<Span, (Type, data::Alias)>,
    /// For each DATA TYPE that is an array, its dimensions and the alias of its elements.
    array_aliases: FxHashMap<Rc<str>, (usize, data::Alias)>,
    built_in: &'t [FileId],
    /// Those of the enclosing PARs, from the outside in.
    relays: Vec<relay::Relay>,
    /// Whether a branch that is stuck must show as such, whatever its siblings do.
    shows_parts: bool,
    stand_ins: &'s mut StandIns<'x>,
    budget: &'s Budget,
}

impl<'t, 's, 'x> Elaborator<'t, 's, 'x> {
    fn new(
        unit: &'t Unit,
        hints: Hints,
        shows_parts: bool,
        stand_ins: &'s mut StandIns<'x>,
        budget: &'s Budget,
    ) -> Self {
        Elaborator {
            program: Program::default(),
            context: Context { is_tail: true, ..Context::default() },
            here: NodeId(0),
            is_fresh: true,
            is_nameless: false,
            has_read_options: false,
            room: SIZE_LIMIT,
            hints,
            variables: FxHashMap::default(),
            claims: BTreeMap::new(),
            barriers: BTreeMap::new(),
            counted: Vec::new(),
            placements: BTreeMap::new(),
            ends: bundle::Ends::default(),
            pools: FxHashMap::default(),
            registers: register::Registers::default(),
            first_values: FxHashMap::default(),
            shared_names: &unit.shared_names,
            replaced: BTreeMap::new(),
            exports: Vec::new(),
            operators: FxHashSet::default(),
            operand_types: FxHashMap::default(),
            array_aliases: FxHashMap::default(),
            built_in: &unit.built_in,
            relays: Vec::new(),
            shows_parts,
            stand_ins,
            budget,
        }
    }

    fn main(&mut self, unit: &'t Unit, process: Option<&str>, defines: &'t [(String, Term)]) -> Done {
        let is_wanted = |line: &Line| match &line.form {
            Form::Specification(Specification::Routine(routine)) if routine.results.is_empty() => {
                let is_own = !routine.is_external && !unit.built_in.contains(&line.span.file);
                process.map_or(is_own, |name| name == routine.name.text)
            }
            Form::Specification(Specification::Unsupported { name: Some(name), construct }) => {
                process.map_or(construct.contains("process"), |wanted| wanted == name)
            }
            _ => false,
        };
        let in_main = unit.lines.iter().rposition(|line| line.span.file == unit.main && is_wanted(line));
        let last = in_main.filter(|_| process.is_none()).or_else(|| unit.lines.iter().rposition(is_wanted));
        let Some(last) = last else {
            let name = process.map_or_else(String::new, |name| format!(" named `{name}`"));
            return Err(Diagnostic::new(format!("the program has no PROC{name}")).into());
        };
        self.here = self.spawn(String::new(), unit.lines[last].span)?;
        self.program.assumptions = unit.assumptions.clone();
        self.top_level(&unit.predefined, &[])?;
        unit.objects.iter().try_for_each(|lines| self.object(lines))?;
        self.top_level(&unit.lines[..last], defines)?;
        let line = &unit.lines[last];
        match &line.form {
            Form::Specification(Specification::Routine(routine)) => self.enter(routine, line)?,
            _ => self.specification(line)?,
        }
        self.locks()?;
        self.barrier_managers()?;
        self.run_counters()?;
        self.connect_placed_channels()?;
        let mut uses: FxHashMap<String, usize> = FxHashMap::default();
        for thread in &mut self.program.threads {
            let count = *uses.entry(thread.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if count > 1 {
                thread.name += &format!("#{count}");
            }
        }
        Ok(())
    }

    /// Runs `work`, and then restores the context.
    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Done<T>) -> Done<T> {
        self.budget.poll()?;
        let outer = self.context.clone();
        let result = crate::stack::deeper(|| work(self));
        self.context = outer;
        result
    }

    fn bind(&mut self, name: &'t str, binding: Binding<'t>) {
        self.context.scope =
            self.context.scope.with(name, binding, self.context.is_once() && !self.context.is_inlined);
    }

    fn look_up(&self, name: &str, span: Span) -> Done<Binding<'t>> {
        match self.context.scope.find(name) {
            Some(Binding::Broken(error)) => Err(error.clone().label(span, "needed here").into()),
            Some(Binding::Unmodelled(error)) => {
                Err(Failure::Unmodelled(error.clone().label(span, "needed here"), None))
            }
            Some(binding) => Ok(binding.clone()),
            None => Err(self.undeclared(name, span).into()),
        }
    }

    fn undeclared(&self, name: &str, span: Span) -> Diagnostic {
        let mut error = Diagnostic::at(span, format!("`{name}` is not declared"));
        for (_, binding) in self.context.scope.entries() {
            if let Binding::Missing(place, file) = binding {
                error = error
                    .label(*place, format!("`{file}` was not found"))
                    .help("name its folder with -I, or give each missing PROC a stand-in with --stand-ins");
            }
        }
        let nameless = self.context.scope.entries().find_map(|entry| match entry {
            ("", Binding::Broken(error) | Binding::Unmodelled(error)) => error.span(),
            _ => None,
        });
        error.labels.extend(nameless.map(|span| (span, "this line was not understood".to_owned())));
        let near = self.context.scope.entries().find(|entry| strsim::osa_distance(entry.0, name) == 1);
        let hint = near.filter(|_| name.len() > 2).map(|entry| format!("did you mean `{}`?", entry.0));
        Diagnostic { help: hint.or(error.help.take()), ..error }
    }

    fn assume(&mut self, assumption: &str) {
        if !self.program.assumptions.iter().any(|known| known == assumption) {
            self.program.assumptions.push(assumption.to_owned());
        }
    }

    fn spend(&mut self, size: usize, span: Span) -> Done {
        self.room = self.room.saturating_sub(size);
        if self.room == 0
            || self.program.nodes.len() > NODE_LIMIT
            || self.program.threads.len() > THREAD_LIMIT
        {
            self.room = 0;
            let limits = format!(
                "once calls are inlined and replicators unrolled, the limits are {THREAD_LIMIT} processes, \
                 {NODE_LIMIT} statements and {SIZE_LIMIT} scalars and operators"
            );
            return Err(Diagnostic::at(self.shown(span), "the program is too large").note(limits).into());
        }
        Ok(self.budget.poll()?)
    }

    /// The built-in library's statements count as the user's call.
    fn shown(&self, span: Span) -> Span {
        self.context.site.map_or(span, |site| site.0)
    }

    fn blank(&mut self) -> NodeId {
        let Context { thread, ref call, priority, .. } = self.context;
        let span = self.program.span;
        self.program.nodes.push(Node { action: Action::End, thread, span, call: call.clone(), priority });
        NodeId::new(self.program.nodes.len() - 1)
    }

    fn fill(&mut self, node: NodeId, action: Action, span: Span) -> Done {
        let mut room = self.room;
        action.visit(&mut |expr, _| _ = expr.fits(&mut room));
        self.spend(self.room - room + 1, span)?;
        let &Context { thread, ref call, priority, .. } = &self.context;
        let span = self.shown(span);
        self.program.nodes[node.index()] = Node { action, thread, span, call: call.clone(), priority };
        Ok(())
    }

    /// Appends an action, which is told its successor.
    fn emit(&mut self, span: Span, action: impl FnOnce(NodeId) -> Action) -> Done {
        let next = self.blank();
        let node = self.here;
        self.here = next;
        self.is_fresh = false;
        self.fill(node, action(next), span)
    }

    fn assign(&mut self, pairs: Vec<(Expr, Expr)>, span: Span) -> Done {
        self.emit(span, |next| Action::Assign { pairs, next })
    }

    fn run_time_error(&mut self, span: Span) -> Done {
        self.assign(vec![(Expr::FALSE, Expr::FALSE.unless(Expr::TRUE))], span)
    }

    fn jump(&mut self, from: NodeId, next: NodeId) {
        self.program.nodes[from.index()].action = Action::Assign { pairs: Vec::new(), next };
    }

    /// Continues from wherever the `ends` have come to.
    fn join(&mut self, ends: Vec<NodeId>) {
        self.here = self.blank();
        for end in ends {
            self.jump(end, self.here);
        }
    }

    /// Makes `test` lead to the latest code, from `entry` to `end`, if the condition holds, and otherwise past it.
    fn branch_round(
        &mut self,
        test: NodeId,
        condition: Expr,
        entry: NodeId,
        end: NodeId,
        span: Span,
    ) -> Done {
        let region = entry.index()..self.program.nodes.len();
        self.join(vec![end]);
        self.fill(test, Action::Branch { arms: vec![(condition, entry)], otherwise: self.here, region }, span)
    }

    /// Emits code that is reached from elsewhere, and gives its first node and its blank last one.
    fn aside(&mut self, work: impl FnOnce(&mut Self) -> Done) -> Done<(NodeId, NodeId)> {
        let outer = self.here;
        let entry = self.blank();
        self.here = entry;
        self.is_fresh = false;
        self.is_nameless = false;
        self.scoped(work)?;
        Ok((entry, std::mem::replace(&mut self.here, outer)))
    }

    /// Makes a new thread the current one, and gives its first node.
    fn spawn(&mut self, name: String, span: Span) -> Done<NodeId> {
        self.spend(1, span)?;
        self.context.thread = ThreadId::new(self.program.threads.len());
        let entry = self.blank();
        self.program.threads.push(Thread { name, entry, idle: None, is_forked: false });
        Ok(entry)
    }

    fn variable(&mut self, name: &Name, role: Role) -> VariableId {
        let all = &mut self.program.variables;
        let id = *self.variables.entry(name.span).or_insert_with(|| {
            all.push(Variable { name: name.text.clone(), span: name.span, role });
            VariableId::new(all.len() - 1)
        });
        if let (Role::Counter(known), Role::Counter(new)) = (&mut all[id.index()].role, role) {
            *known = known.zip(new).map(|(known, new)| known.max(new));
        }
        id
    }

    fn cell(&mut self, variable: VariableId, scalar: Scalar, is_whole: bool) -> Expr {
        self.program.cells.push(Cell { variable, scalar, is_whole });
        Expr::Cell(CellId::new(self.program.cells.len() - 1))
    }

    fn channel(&mut self, name: String, purpose: Purpose, tags: Rc<[String]>, is_shared: bool) -> ChannelId {
        let twin = Channel {
            name: format!("{name}.end"),
            purpose: Purpose::Bookkeeping,
            is_shared: true,
            tags: Rc::default(),
        };
        let id = ChannelId::new(self.program.channels.len());
        let purpose = if self.hints.outer.contains(&id) { Purpose::Environment } else { purpose };
        self.program.channels.extend([Channel { name, purpose, is_shared, tags }, twin]);
        id
    }
}
