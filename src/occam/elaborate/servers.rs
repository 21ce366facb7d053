//! CLAIM and SYNC. Each shared channel end gets a lock, and each barrier a manager, as threads of their own.

use std::rc::Rc;

use super::communication::{signal, twin};
use super::data::Type;
use super::relay::Relay;
use super::{Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::{Action, ChannelId, Guard, NodeId, Purpose, Role};
use crate::occam::syntax::tree::{Direction, Line, Name, Term};

pub type Claims = Vec<(ChannelId, Span)>;

/// A PAR with more branches than this relays a barrier's signals.
const MANAGED_LIMIT: usize = 8;

/// What the branches of a PAR do for its barriers.
#[derive(Default)]
pub struct Enrolment {
    /// The channels on which each resigns.
    pub resignations: Vec<ChannelId>,
    /// For each, its place in a line, if there is one.
    pub line: Vec<Relay>,
}

pub struct Barrier {
    span: Span,
    /// For each PAR that enrols on it, a channel and the number of branches. They resign on its twin.
    enrolments: Vec<(ChannelId, usize)>,
}

fn plus(cell: &Expr, change: i64) -> (Expr, Expr) {
    (cell.clone(), cell.clone().with(Operator::Add, Expr::Constant(change)))
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn claim(&mut self, term: &'t Term, line: &'t Line) -> Done {
        let data = self.claimed(term)?;
        let span = self.shown(line.span);
        let data = self.pinned(data, &Name { text: "a subscript".to_owned(), span: term.span })?;
        let is_shared = |channel: &ChannelId| self.program[*channel].is_shared;
        if !matches!(data.of, Type::Channel(_)) || !ChannelId::all_of(&data.at(0)).iter().all(is_shared) {
            return refuse(term.span, "only a SHARED channel can be claimed");
        }
        if data.direction.is_none() {
            return refuse(term.span, "a CLAIM needs `!` or `?`, to say which end it is of");
        }
        self.spend(data.row.len(), span)?;
        let lock = data.at(0).map_options(&mut |option| {
            let shared = ChannelId(option.constant().unwrap_or(0) as u32);
            let name = format!("claim.{}", self.program[shared].name);
            let lock = self.channel(name, Purpose::Synchronisation, Rc::default(), true);
            self.claims.entry((shared, data.direction)).or_default().push((lock, span));
            lock.expr()
        });
        self.handshake(lock.clone(), Direction::Out, span)?;
        self.scoped(|this| {
            this.context.is_tail = false;
            this.body(&line.children, span)
        })?;
        self.handshake(twin(&lock), Direction::Out, span)
    }

    pub(super) fn server(&mut self, name: String, span: Span) -> Done<NodeId> {
        // It stands for the run-time system, which no process holds up.
        self.context.call = name.as_str().into();
        self.context.priority = 0;
        self.here = self.spawn(name, span)?;
        Ok(self.here)
    }

    pub(super) fn serve(&mut self, idle: NodeId, guards: Vec<Guard>, span: Span) -> Done {
        self.program.threads[self.context.thread.index()].idle = Some(idle);
        let first = self.program[self.context.thread].entry.index();
        self.program.services.extend((first..self.program.nodes.len()).map(NodeId::new));
        self.fill(idle, Action::Alt(guards), span)
    }

    /// A guard that takes a signal, runs `work` and goes back to `head`.
    fn request(
        &mut self,
        channel: ChannelId,
        head: NodeId,
        span: Span,
        work: impl FnOnce(&mut Self) -> Done,
    ) -> Done<Guard> {
        let (entry, end) = self.aside(work)?;
        self.jump(end, head);
        Ok(self.guard(signal(channel.expr(), Direction::In, Vec::new(), entry), span))
    }

    pub(super) fn locks(&mut self) -> Done {
        for ((shared, _), claims) in std::mem::take(&mut self.claims) {
            let idle = self.server(format!("lock({})", self.program[shared].name), claims[0].1)?;
            let guard = |&(lock, span): &(ChannelId, Span)| {
                self.request(lock, idle, span, |this| this.handshake(lock.twin().expr(), Direction::In, span))
            };
            let guards = claims.iter().map(guard).collect::<Done<_>>()?;
            self.serve(idle, guards, claims[0].1)?;
        }
        Ok(())
    }

    /// Processes arrive on its channel and leave on the twin.
    pub(super) fn barrier(&mut self, name: String, span: Span) -> ChannelId {
        let channel = self.channel(name, Purpose::Synchronisation, Rc::default(), true);
        self.barriers.insert(channel, Barrier { span, enrolments: Vec::new() });
        channel
    }

    /// Whether nothing can have enrolled on it yet, so that it is as good as a new one.
    pub(super) fn is_unused_barrier(&mut self, term: &'t Term) -> Done<bool> {
        let id = self.typed(term, &Type::Barrier)?.at(0).constant().map(|id| ChannelId(id as u32));
        let barrier = id.and_then(|id| self.barriers.get(&id));
        Ok(self.relays.is_empty() && barrier.is_some_and(|barrier| barrier.enrolments.is_empty()))
    }

    pub(super) fn synchronise(&mut self, term: &'t Term, span: Span) -> Done {
        let barrier = self.typed(term, &Type::Barrier)?.at(0);
        match ChannelId::all_of(&barrier)[..] {
            [only] if barrier.constant().is_some() => self.synchronise_within(only, self.relays.len(), span),
            ref all if self.relays.iter().any(|relay| all.contains(&relay.barrier)) => {
                unsupported(span, "SYNC with a variable subscript on a barrier of many members")
            }
            _ => self.meet_at_manager(barrier, span),
        }
    }

    /// As a process that is inside only so many of the relays.
    pub(super) fn synchronise_within(&mut self, barrier: ChannelId, depth: usize, span: Span) -> Done {
        match self.relays[..depth].iter().rposition(|relay| relay.barrier == barrier) {
            Some(position) => self.arrive(position, span),
            None => self.meet_at_manager(barrier.expr(), span),
        }
    }

    fn meet_at_manager(&mut self, barrier: Expr, span: Span) -> Done {
        self.handshake(barrier.clone(), Direction::Out, span)?;
        self.handshake(twin(&barrier), Direction::Out, span)
    }

    pub(super) fn enrol(&mut self, barriers: &'t [Term], count: usize, span: Span) -> Done<Enrolment> {
        let mut enrolment = Enrolment::default();
        for term in barriers.iter().filter(|_| count > 0) {
            let data = self.data(term, None)?;
            if *data.of.dimensions().1 != Type::Barrier {
                return refuse(term.span, format!("expected a BARRIER, found {}", data.of));
            }
            for barrier in data.all() {
                let Some(id) = barrier.constant().filter(|_| data.count.is_none()) else {
                    return unsupported(term.span, "ENROLL on a barrier with a variable subscript");
                };
                let id = ChannelId(id as u32);
                let is_relayed = self.relays.iter().any(|relay| relay.barrier == id);
                // A branch that has ended can serve only one line.
                if enrolment.line.is_empty() && (count > MANAGED_LIMIT || is_relayed) {
                    enrolment.line = self.line_of(id, count);
                    continue;
                } else if is_relayed {
                    return unsupported(term.span, "ENROLL on several barriers of many members");
                }
                let channel = self.channel("enrol".to_owned(), Purpose::Bookkeeping, Rc::default(), true);
                self.barriers.entry(id).and_modify(|it| it.enrolments.push((channel, count)));
                self.handshake(channel.expr(), Direction::Out, span)?;
                enrolment.resignations.push(channel.twin());
            }
        }
        Ok(enrolment)
    }

    pub(super) fn barrier_managers(&mut self) -> Done {
        std::mem::take(&mut self.barriers).into_iter().try_for_each(|(channel, it)| self.manage(channel, it))
    }

    fn manage(&mut self, channel: ChannelId, Barrier { span, enrolments }: Barrier) -> Done {
        let name = self.program[channel].name.clone();
        self.server(format!("barrier({name})"), span)?;
        let variable = self.variable(&Name { text: name, span }, Role::Exact);
        let counts: Vec<Expr> =
            (0..enrolments.len() + 2).map(|_| self.cell(variable, Scalar::Int, false)).collect();
        // The process that declares it is enrolled. The rest count the branches left in each PAR.
        let enrolled = &counts[0];
        let waiting = &counts[1];
        let zero = Expr::number(0);
        self.assign(
            counts.iter().map(|cell| (cell.clone(), Expr::Constant((cell == enrolled).into()))).collect(),
            span,
        )?;
        let head = self.here;
        let idle = self.blank();
        let leaving = self.blank();
        let leave = self.blank();
        let branch = |condition, then, otherwise| Action::Branch {
            arms: vec![(condition, then)],
            otherwise,
            region: 0..0,
        };
        self.fill(head, branch(waiting.clone().less(enrolled.clone()), idle, leaving), span)?;
        self.fill(leaving, branch(zero.clone().less(waiting.clone()), leave, head), span)?;
        let guard =
            self.request(channel.twin(), leaving, span, |this| this.assign(vec![plus(waiting, -1)], span))?;
        self.fill(leave, Action::Alt(vec![guard]), span)?;
        let mut guards =
            vec![self.request(channel, head, span, |this| this.assign(vec![plus(waiting, 1)], span))?];
        for ((enrolment, count), left) in enrolments.into_iter().zip(&counts[2..]) {
            let pairs = vec![plus(left, count as i64), plus(enrolled, count as i64 - 1)];
            let guard = self.request(enrolment, head, span, |this| this.assign(pairs, span))?;
            guards.push(Guard { condition: left.clone().with(Operator::Equal, zero.clone()), ..guard });
            // The last branch to end hands its enrolment back to the parent.
            let remaining = Expr::number(1).less(left.clone()).choose(plus(enrolled, -1).1, enrolled.clone());
            let pairs = vec![plus(left, -1), (enrolled.clone(), remaining)];
            let guard = self.request(enrolment.twin(), head, span, |this| this.assign(pairs, span))?;
            guards.push(Guard { condition: zero.clone().less(left.clone()), ..guard });
        }
        self.serve(idle, guards, span)
    }
}
