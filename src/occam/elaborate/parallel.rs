//! PAR. The parent runs the first branch itself. Each other is a thread, which the parent starts and awaits by
//! messages that carry the variables that it uses. All events stay binary, as the local rules need.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::bounded::Extent;
use super::communication::signal;
use super::process::groups;
use super::servers::Enrolment;
use super::{Binding, Done, Elaborator};
use crate::diagnostic::{Diagnostic, Span};
use crate::occam::expr::Expr;
use crate::occam::ir::{Action, CellId, ChannelId, NodeId, Offer, Purpose, Slot, ThreadId};
use crate::occam::syntax::tree::{Direction, Line, Replicator, Term};

struct Branch {
    thread: ThreadId,
    entry: NodeId,
    end: NodeId,
    usage: Usage,
}

/// What a branch does with the cells and channels that are declared outside it, and where.
#[derive(Default)]
struct Usage {
    used: BTreeMap<CellId, Span>,
    written: BTreeSet<CellId>,
    ends: BTreeMap<(ChannelId, bool), Span>,
}

fn fields(cells: impl Iterator<Item = CellId>) -> Vec<(Slot, Expr)> {
    cells.map(|cell| (Slot { item: cell.index(), index: 0 }, Expr::Cell(cell))).collect()
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn parallel(
        &mut self,
        line: &'t Line,
        is_prioritised: bool,
        replicator: Option<&'t Replicator>,
        barriers: &'t [Term],
    ) -> Done {
        let span = line.span;
        self.program.has_priorities |= is_prioritised;
        let extent = match replicator {
            Some(replicator) => self.extent(replicator, "a replicated PAR")?,
            None => Extent::exactly(groups(&line.children).count()),
        };
        let enrolment = self.enrol(barriers, extent.copies, span)?;
        let mut branches = Vec::new();
        // A parent that is busy with a branch would hide that the PAR can never end.
        let is_watched = self.shows_parts && !self.context.is_tail;
        let mut is_fresh = None;
        let mut branch = |this: &mut Self, lines: &'t [Line], exists: Expr| {
            let is_fresh = *is_fresh.get_or_insert(this.is_fresh && this.context.is_once());
            let made = this.scoped(|this| {
                this.context.priority += if is_prioritised { branches.len() } else { 0 };
                this.is_fresh = is_fresh;
                let depth = this.relays.len();
                this.relays.extend(enrolment.line.get(branches.len()));
                let made = this.branch(lines, exists, branches.is_empty() && !is_watched, &enrolment, span);
                this.relays.truncate(depth);
                made
            })?;
            branches.push(made);
            Ok(())
        };
        match replicator {
            Some(replicator) => self.replicate(replicator, &extent, &mut |this, exists| {
                if let Some(Binding::Data(index)) = this.context.scope.find(&replicator.name.text)
                    && let Some(index) = index.at(0).constant()
                {
                    this.context.indices = format!("{}[{index}]", this.context.indices).into();
                }
                branch(this, &line.children, exists)
            })?,
            None => groups(&line.children).try_for_each(|group| branch(self, group, Expr::TRUE))?,
        }
        if extent.varies() {
            // Which branch has which channel is known only when the PAR starts.
            for (channel, _) in
                branches.iter_mut().flat_map(|it| std::mem::take(&mut it.usage.ends).into_keys())
            {
                self.program.channels[channel.index()].is_shared = true;
            }
        }
        self.check_disjoint(&branches)?;
        self.wire(&branches, is_fresh.unwrap_or_default(), span)
    }

    fn branch(
        &mut self,
        lines: &'t [Line],
        exists: Expr,
        is_first: bool,
        Enrolment { resignations, line }: &Enrolment,
        span: Span,
    ) -> Done<Branch> {
        let name = match &*self.context.indices {
            "" => self.context.call.to_string(),
            indices => format!("{}{indices}", self.context.call.split(['[', '(']).next().unwrap_or_default()),
        };
        self.is_nameless = !is_first || self.context.is_tail;
        if !is_first {
            self.spawn(name, span)?;
        } else if self.is_nameless && !self.context.indices.is_empty() {
            self.program.threads[self.context.thread.index()].name = name;
        }
        let outer = self.here;
        let entry = self.blank();
        let cells = self.program.cells.len();
        let channels = self.program.channels.len();
        self.here = entry;
        self.scoped(|this| {
            this.context.is_tail &= resignations.is_empty() && line.is_empty();
            this.when(exists, span, |this| this.body(lines, span))
        })?;
        resignations.iter().try_for_each(|channel| self.handshake(channel.expr(), Direction::Out, span))?;
        if !line.is_empty() {
            self.keep_relaying(self.relays.len() - 1, span)?;
        }
        self.spend(self.program.nodes.len() - entry.index(), span)?;
        let usage = self.usage(entry.index()..self.program.nodes.len(), cells, channels);
        Ok(Branch {
            thread: self.context.thread,
            entry,
            end: std::mem::replace(&mut self.here, outer),
            usage,
        })
    }

    fn usage(&self, nodes: Range<usize>, outer_cells: usize, outer_channels: usize) -> Usage {
        let mut usage = Usage::default();
        for node in &self.program.nodes[nodes] {
            let mut is_bookkeeping = false;
            for guard in node.action.guards() {
                for id in guard.offer.channel().into_iter().flat_map(ChannelId::all_of) {
                    let channel = &self.program[id];
                    is_bookkeeping |= channel.purpose == Purpose::Bookkeeping;
                    if id.index() < outer_channels && !channel.is_shared {
                        usage.ends.insert((id, guard.offer.is_send()), guard.span);
                    }
                }
            }
            node.action.visit(&mut |expr, is_target| {
                let is_outer = |cell: CellId| cell.index() < outer_cells && !is_bookkeeping;
                expr.cells(&mut |cell| usage.used.extend(is_outer(cell).then_some((cell, node.span))));
                if is_target {
                    expr.targets(&mut |cell| usage.written.extend(is_outer(cell).then_some(cell)));
                }
            });
        }
        usage
    }

    fn check_disjoint(&mut self, branches: &[Branch]) -> Done {
        let mut all = Usage::default();
        let clash = |message: String, here: Span, there: Span| {
            Err(Diagnostic::at(here, message).label(there, "and in another branch here").into())
        };
        for Branch { usage, .. } in branches {
            for (cell, &span) in &usage.used {
                let is_written = all.written.contains(cell) || usage.written.contains(cell);
                if let Some(other) = all.used.insert(*cell, span).filter(|_| is_written)
                    && !self.expose_if_shared(*cell)
                {
                    let name = &self.program.variable_of(*cell).name;
                    return clash(
                        format!("`{name}` is changed in one branch of a PAR and used in another"),
                        span,
                        other,
                    );
                }
            }
            all.written.extend(&usage.written);
            for (&(channel, is_output), &span) in &usage.ends {
                if let Some(other) = all.ends.insert((channel, is_output), span) {
                    let name = &self.program[channel].name;
                    let verb = if is_output { "output on" } else { "input from" };
                    return clash(format!("two branches of a PAR {verb} `{name}`"), span, other);
                }
            }
        }
        Ok(())
    }

    fn wire(&mut self, branches: &[Branch], is_fresh: bool, span: Span) -> Done {
        let own = branches.first().filter(|first| first.thread == self.context.thread);
        let others = &branches[usize::from(own.is_some())..];
        let mut ends = Vec::new();
        let mut awaited = Vec::new();
        for branch in others {
            let start = self.channel("start".to_owned(), Purpose::Bookkeeping, Rc::default(), true);
            self.program.channels[start.twin().index()].name = "done".to_owned();
            let given = || fields(branch.usage.used.keys().copied());
            let returned = || fields(branch.usage.written.iter().copied());
            let idle = self.program[branch.thread].entry;
            if is_fresh {
                self.jump(idle, branch.entry);
            } else {
                self.offer(span, |next| signal(start.expr(), Direction::Out, given(), next))?;
                self.fill_in(
                    branch.thread,
                    idle,
                    signal(start.expr(), Direction::In, given(), branch.entry),
                    span,
                )?;
                self.program.threads[branch.thread.index()].idle = Some(idle);
            }
            if !self.context.is_tail {
                let next = if self.context.is_once() { self.blank() } else { idle };
                self.program.nodes[next.index()].thread = branch.thread;
                let done = start.twin().expr();
                self.fill_in(
                    branch.thread,
                    branch.end,
                    signal(done.clone(), Direction::Out, returned(), next),
                    span,
                )?;
                awaited.push((done, returned()));
                ends.push(branch.end);
            }
        }
        if let Some(own) = own {
            self.jump(self.here, own.entry);
            self.here = own.end;
        }
        self.is_fresh &= branches.is_empty();
        self.is_nameless &= branches.is_empty();
        if self.shows_parts && ends.len() > 1 {
            self.await_any(&ends, span)?;
        }
        for (done, returned) in awaited {
            self.offer(span, |next| signal(done, Direction::In, returned, next))?;
        }
        Ok(())
    }

    /// The parent picks a branch and waits for its end, so that it is stuck with any branch that is.
    fn await_any(&mut self, ends: &[NodeId], span: Span) -> Done {
        let mut guards = Vec::new();
        let mut lasts = Vec::new();
        for &end in ends {
            let channel = self.channel("done".to_owned(), Purpose::Bookkeeping, Rc::default(), true).expr();
            let guard = self.guard(signal(channel.clone(), Direction::Out, Vec::new(), end), span);
            if let Action::Alt(own) = &mut self.program.nodes[end.index()].action {
                own.push(guard);
            }
            let (entry, last) = self.aside(|this| this.handshake(channel, Direction::In, span))?;
            guards.push(self.guard(Offer::Skip(entry), span));
            lasts.push(last);
        }
        self.fill(self.here, Action::Alt(guards), span)?;
        self.join(lasts);
        Ok(())
    }

    fn fill_in(&mut self, thread: ThreadId, node: NodeId, offer: Offer, span: Span) -> Done {
        let priority = self.program[node].priority;
        self.scoped(|this| {
            this.context.thread = thread;
            this.context.priority = priority;
            this.fill(node, Action::Alt(vec![this.guard(offer, span)]), span)
        })
    }
}
