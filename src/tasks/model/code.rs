//! A clause of `Code` for each node that a thread can come to.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Model;
use super::expression::literal;
use crate::tasks::ir::{Access, Action, Expr, LocalId, Node, NodeId, Wait};

/// The arguments with which a step goes on.
#[derive(Clone)]
struct Next {
    /// One local may have a new value.
    set: Option<(LocalId, String)>,
    memory: String,
    context: String,
}

pub struct Coder<'m> {
    model: &'m Model,
    contested: Vec<bool>,
    pending: Vec<NodeId>,
    pub clauses: BTreeMap<NodeId, String>,
    /// The clauses of `awaited`.
    pub conditions: Vec<String>,
}

impl Model {
    /// Where the step after a pause at the node begins.
    pub fn resumption(&self, mut id: NodeId) -> NodeId {
        let mut seen = FxHashSet::default();
        loop {
            let node = &self.program.nodes[id.index()];
            if !node.is_bare() || !matches!(node.action, Action::Jump | Action::Pause) || !seen.insert(id) {
                return id;
            }
            id = node.next;
        }
    }

    /// The sequence of those that are live at the node.
    pub(super) fn locals(&self, id: NodeId, set: Option<&(LocalId, String)>) -> String {
        let value = |local: &LocalId| {
            set.filter(|set| set.0 == *local).map_or(&self.names.locals[local.index()], |set| &set.1).as_str()
        };
        format!("<{}>", Vec::from_iter(self.live[id.index()].iter().map(value)).join(", "))
    }
}

impl<'m> Coder<'m> {
    pub fn new(model: &'m Model) -> Coder<'m> {
        let pending = model.program.routines.iter().map(|routine| model.resumption(routine.entry)).collect();
        let mut coder = Coder {
            model,
            contested: model.program.contested(),
            pending,
            clauses: BTreeMap::new(),
            conditions: Vec::new(),
        };
        while let Some(id) = coder.pending.pop() {
            if !coder.clauses.contains_key(&id) {
                let clause = coder.clause(id);
                coder.clauses.insert(id, clause);
            }
        }
        coder
    }

    fn pause(&mut self, id: NodeId, next: &Next) -> String {
        let id = self.model.resumption(id);
        self.pending.push(id);
        format!(
            "Pause({}, {}, {}, {})",
            id.0,
            self.model.locals(id, next.set.as_ref()),
            next.memory,
            next.context
        )
    }

    fn goto(&mut self, mut id: NodeId, next: &Next) -> String {
        loop {
            let node = &self.model.program.nodes[id.index()];
            match node.action {
                Action::Jump if node.is_bare() => id = node.next,
                Action::Pause if node.is_bare() => return self.pause(node.next, next),
                _ => break,
            }
        }
        self.pending.push(id);
        format!(
            "Code({}, {}, {}, {})",
            id.0,
            self.model.locals(id, next.set.as_ref()),
            next.memory,
            next.context
        )
    }

    /// As a set, unless none can race.
    fn uses<'a>(&self, accesses: impl Iterator<Item = &'a Access>) -> Option<String> {
        let mut certain = Vec::new();
        let mut sets = Vec::new();
        for access in accesses.filter(|access| self.contested[access.cell.variable.index()]) {
            let pair = format!(
                "({}, {})",
                self.model.cell(&access.cell),
                if access.writes { "Write" } else { "Read" }
            );
            match &access.guard {
                Some(guard) => {
                    sets.push(format!("(if {} then {{{pair}}} else {{}})", self.model.condition(guard)))
                }
                None if certain.contains(&pair) => {}
                None => certain.push(pair),
            }
        }
        sets.extend((!certain.is_empty()).then(|| format!("{{{}}}", certain.join(", "))));
        sets.into_iter().reduce(|one, other| format!("union({one}, {other})"))
    }

    fn clause(&mut self, id: NodeId) -> String {
        let model = self.model;
        let node = &model.program.nodes[id.index()];
        let mut lines = vec![format!("Code({}, {}, m, c) =", id.0, model.locals(id, None))];
        for check in &node.checks {
            let value = if check.range.is_some() { model.number(&check.value) } else { "0".to_owned() };
            lines.push(format!(
                "if {} then Fail({}, {value}, m, c) else",
                model.fails(check),
                check.fault.0 + 1
            ));
        }
        lines.extend(
            self.uses(node.accesses.iter())
                .map(|uses| format!("if races(c, {uses}) then Race({uses}, m, c) else")),
        );
        let lasting = self.uses(node.accesses.iter().filter(|access| !access.is_atomic));
        let context = lasting.map_or("c".to_owned(), |uses| format!("use(c, {uses})"));
        lines.extend(self.action(id, node, Next { set: None, memory: "m".to_owned(), context }));
        lines.join("\n  ")
    }

    fn action(&mut self, id: NodeId, node: &Node, next: Next) -> Vec<String> {
        let model = self.model;
        let line = match &node.action {
            Action::Jump => self.goto(node.next, &next),
            Action::Pause => self.pause(node.next, &next),
            Action::Set(local, value) => {
                self.goto(node.next, &Next { set: Some((*local, model.operand(value))), ..next })
            }
            Action::Store(cell, value) => self.goto(
                node.next,
                &Next { memory: format!("put(m, {}, {})", model.cell(cell), model.number(value)), ..next },
            ),
            Action::Choose(local, range) => {
                let name = &model.names.locals[local.index()];
                format!(
                    "[] {name} : {{{}..{}}} @ {}",
                    literal(range.low),
                    literal(range.high),
                    self.goto(node.next, &next)
                )
            }
            Action::Branch(condition, otherwise) => {
                let then = format!("if {} then {}", model.condition(condition), self.goto(node.next, &next));
                return vec![then, format!("else {}", self.goto(*otherwise, &next))];
            }
            Action::Wait(wait, timeout) => return self.wait(id, node, wait, timeout.as_ref(), next),
            Action::Notify { condition, wakes_all: true } => {
                let context =
                    format!("wake_all({}, waiters(Sleeping, {}, c))", next.context, model.cell(condition));
                self.goto(node.next, &Next { context, ..next })
            }
            Action::Notify { condition, wakes_all: false } => {
                let woken = Next { context: format!("wake({}, u, 0)", next.context), ..next.clone() };
                return vec![
                    self.meet("Sleeping", &model.cell(condition), node.next, &woken),
                    self.goto(node.next, &next),
                ];
            }
            Action::Mask(handler, is_masked) => {
                let memory = format!(
                    "put(m, Masked.{}, {})",
                    model.names.routines[handler.index()],
                    u8::from(*is_masked)
                );
                self.goto(node.next, &Next { memory, ..next })
            }
            Action::Finish => format!("Finish({}, m, c)", id.0),
        };
        vec![line]
    }

    /// With one of the best of the threads `u` that wait so, if there are any.
    fn meet(&mut self, kind: &str, cell: &str, target: NodeId, next: &Next) -> String {
        format!(
            "if not null(waiters({kind}, {cell}, c)) then ([] u : partners({kind}, {cell}, m, c) @ {}) else",
            self.goto(target, next)
        )
    }

    fn wait(
        &mut self,
        id: NodeId,
        node: &Node,
        wait: &Wait,
        timeout: Option<&(Expr, NodeId)>,
        next: Next,
    ) -> Vec<String> {
        let model = self.model;
        let locals = model.locals(id, None);
        // Only inside `atomic` can one step try twice.
        let tries_again = model.program.routines[node.routine.index()].has_atomic;
        let next =
            if tries_again { Next { context: format!("released({})", next.context), ..next } } else { next };
        let mut lines = Vec::new();
        let mut on = |this: &mut Self, condition: String, next: &Next| {
            lines.push(format!("if {condition} then {} else", this.goto(node.next, next)));
        };
        let waits = match wait {
            Wait::Until(condition) => {
                let reasons =
                    node.checks.iter().map(|check| model.fails(check)).chain([model.condition(condition)]);
                self.conditions.push(format!(
                    "awaited({}, {locals}, m) = {}",
                    id.0,
                    Vec::from_iter(reasons).join(" or ")
                ));
                if *condition != Expr::Number(0) {
                    on(self, model.condition(condition), &next);
                }
                "Awaiting, Fault, 0".to_owned()
            }
            Wait::Take(cell) => {
                let cell = model.cell(cell);
                on(
                    self,
                    format!("get(m, {cell}) > 0"),
                    &Next { memory: format!("put(m, {cell}, get(m, {cell}) - 1)"), ..next.clone() },
                );
                format!("Taking, {cell}, 0")
            }
            Wait::Lock(cell) => {
                let cell = model.cell(cell);
                on(
                    self,
                    format!("get(m, {cell}) == 0"),
                    &Next { memory: format!("put(m, {cell}, own(c))"), ..next.clone() },
                );
                format!("Locking, {cell}, 0")
            }
            Wait::Notified(cell) => {
                on(self, "woken(c)".to_owned(), &next);
                format!("Sleeping, {}, 0", model.cell(cell))
            }
            Wait::Send(cell, message) => {
                let (cell, message) = (model.cell(cell), model.number(message));
                on(self, "woken(c)".to_owned(), &next);
                let met = Next { context: format!("wake({}, u, {message})", next.context), ..next.clone() };
                lines.push(self.meet("Receiving", &cell, node.next, &met));
                format!("Sending, {cell}, {message}")
            }
            Wait::Receive(cell, local) => {
                let cell = model.cell(cell);
                on(
                    self,
                    "woken(c)".to_owned(),
                    &Next { set: Some((*local, "received(c)".to_owned())), ..next.clone() },
                );
                let set = Some((*local, "carried(c, u)".to_owned()));
                let met = Next { set, context: format!("wake({}, u, 0)", next.context), ..next.clone() };
                lines.push(self.meet("Sending", &cell, node.next, &met));
                format!("Receiving, {cell}, 0")
            }
        };
        let ticks = timeout.map_or("Forever".to_owned(), |timeout| model.number(&timeout.0));
        lines.extend(
            timeout
                .map(|timeout| format!("if expired(c, {ticks}) then {} else", self.goto(timeout.1, &next))),
        );
        lines.push(format!("Block({}, {locals}, ({waits}), {ticks}, m, c)", id.0));
        lines
    }
}
