//! FORK. One in a loop is copied, so that each runs at most once for each run of its FORKING.
//!
//! Every FORK gets a thread, which is idle until it is started and again once it has finished. The end of the
//! FORKING waits to find each idle, in order, so that a thread is asked only after whatever might start it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::call::Callee;
use super::communication::signal;
use super::data::{Data, Type};
use super::{Binding, Done, Elaborator, Repetition, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::Expr;
use crate::occam::ir::{Action, ChannelId, NodeId, Purpose, Role, Slot};
use crate::occam::syntax::tree::{Direction, Formal, Line, Mode, Shape, Term};

/// The innermost FORKING, or the one that is implied around the whole program.
#[derive(Clone, Default)]
pub struct Forking {
    /// The channels on which its threads say that they are idle. It is `None` if nothing waits for them.
    awaited: Option<Rc<RefCell<Vec<ChannelId>>>>,
    /// The loops between it and here.
    pub repetition: Repetition,
    /// How many channels were declared before the outermost of those.
    pub channels_before_loop: usize,
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn forking(&mut self, line: &'t Line) -> Done {
        // Waiting for one fork that goes on would hide that another is stuck.
        if self.shows_parts && !self.context.is_tail {
            return unsupported(line.span, "for stuck parts, a FORKING that something waits for");
        }
        let awaited = (!self.context.is_tail).then(Rc::default);
        self.scoped(|this| {
            this.context.forking = Forking { awaited: awaited.clone(), ..Forking::default() };
            this.body(&line.children, line.span)
        })?;
        let channels = awaited.map(|all| all.take()).unwrap_or_default();
        channels.into_iter().try_for_each(|channel| self.handshake(channel.expr(), Direction::In, line.span))
    }

    pub(super) fn fork(&mut self, call: &'t Term, span: Span) -> Done {
        let Shape::Call { name, arguments } = &*call.shape else {
            return refuse(call.span, "expected a call");
        };
        let callee = match self.look_up(&name.text, name.span)? {
            Binding::Routine { routine, body, scope } if routine.results.is_empty() => {
                Callee { routine, body, scope }
            }
            _ => return refuse(name.span, format!("`{}` is not a PROC", name.text)),
        };
        if self.context.forking.repetition != Repetition::None {
            return self.fork_in_loop(call, span);
        }
        let older_cells = self.program.cells.len();
        let actuals = self.actuals(callee.routine, &callee.scope, arguments, span)?;
        let copies =
            callee.routine.formals.iter().zip(arguments).zip(actuals).map(|((formal, term), data)| {
                match formal.mode == Mode::Reference && data.of.is_data() && self.expose_argument(term, &data)
                {
                    // It has cells only in an attempt that is about to be given up.
                    true if data.is_opaque => self.pinned(data, &formal.name),
                    _ => self.copy(formal, data, span),
                }
            });
        let actuals = copies.collect::<Done<Vec<_>>>()?;
        let outer_cells = self.program.cells.len();
        let start = self.channel("start".to_owned(), Purpose::Bookkeeping, Rc::default(), true);
        let awaited = self.context.forking.awaited.clone();
        if let Some(all) = &awaited {
            all.borrow_mut().push(start.twin());
        }
        let parent = self.here;
        let fields = self.scoped(|this| {
            let idle = this.spawn(name.text.clone(), span)?;
            let thread = &mut this.program.threads[this.context.thread.index()];
            thread.idle = Some(idle);
            thread.is_forked = true;
            this.context.is_tail = awaited.is_none();
            let (entry, end) = this.aside(|this| {
                this.is_nameless = true;
                this.inline(name, callee, actuals, span)
            })?;
            let fields = this.handed_over(entry, older_cells, outer_cells)?;
            let mut guards =
                vec![this.guard(signal(start.expr(), Direction::In, fields.clone(), entry), span)];
            if awaited.is_some() {
                this.jump(end, idle);
                guards.push(this.guard(signal(start.twin().expr(), Direction::Out, Vec::new(), idle), span));
            }
            this.fill(idle, Action::Alt(guards), span).map(|()| fields)
        })?;
        self.here = parent;
        self.is_nameless = false;
        self.offer(span, |next| signal(start.expr(), Direction::Out, fields, next))
    }

    fn fork_in_loop(&mut self, call: &'t Term, span: Span) -> Done {
        let Forking { repetition, channels_before_loop, .. } = self.context.forking;
        let first_node = self.program.nodes.len();
        let own_channels = self.program.channels.len();
        let construct = "a FORK in a loop without a small constant count";
        self.once_each(repetition, span, construct, |this| this.fork(call, span))?;
        let guards = self.program.nodes[first_node..].iter().flat_map(|node| node.action.guards());
        let mut used =
            Vec::from_iter(guards.filter_map(|guard| guard.offer.channel()).flat_map(ChannelId::all_of));
        for (&(shared, _), claims) in &self.claims {
            used.extend(claims.iter().any(|claim| claim.0.index() >= own_channels).then_some(shared));
        }
        // A process may outlive its turn, so it cannot use channels that the next turn takes for new ones.
        for channel in used.into_iter().filter(|channel| channel.index() < own_channels) {
            match self.ends.types.get(&channel.first_of_pair()).cloned() {
                Some(key) if self.hints.moving.contains_key(&key) => {}
                Some(key) => return self.set_moving(&key, span),
                None if channel.index() < channels_before_loop => {}
                None => return unsupported(span, "a FORK that uses a channel which is declared in its loop"),
            }
        }
        Ok(())
    }

    /// A parameter that the parent cannot change afterwards.
    fn copy(&mut self, formal: &'t Formal, data: Data, span: Span) -> Done<Data> {
        if *data.of.dimensions().1 == Type::Barrier {
            return unsupported(span, "a BARRIER passed to a FORK");
        }
        let is_constant = formal.mode != Mode::Reference && data.all().all(|it| it.constant().is_some());
        if !data.of.is_data() || is_constant {
            return self.pinned(data, &formal.name);
        }
        let role = if formal.mode == Mode::Reference { Role::Declared } else { Role::Temporary };
        let copy = self.allocate(&formal.name, &data.of, role)?;
        self.assign(copy.all().zip(data.present()).collect(), span)?;
        let copy = Data {
            count: data.count,
            is_opaque: data.is_opaque || copy.is_opaque,
            alias: data.alias,
            ..copy
        };
        self.pinned(copy, &formal.name)
    }

    /// The parent's cells that the code from `entry` on uses. Those below `older` are not its parameters.
    fn handed_over(&mut self, entry: NodeId, older: usize, outer: usize) -> Done<Vec<(Slot, Expr)>> {
        self.spend(self.program.nodes.len() - entry.index(), self.program.span)?;
        let mut used = BTreeMap::new();
        for node in &self.program.nodes[entry.index()..] {
            node.action.visit(&mut |expr, _| {
                expr.cells(&mut |cell| used.extend((cell.index() < outer).then_some((cell, node.span))));
            });
        }
        for (cell, span) in used.iter().filter(|(cell, _)| cell.index() < older) {
            if self.expose_if_shared(*cell) {
                continue;
            }
            let variable = self.program.variable_of(*cell);
            if variable.role == Role::Declared {
                return refuse(
                    *span,
                    format!("a forked process cannot use the outer variable `{}`", variable.name),
                );
            }
        }
        Ok(used.into_keys().map(|cell| (Slot { item: cell.index(), index: 0 }, Expr::Cell(cell))).collect())
    }
}
