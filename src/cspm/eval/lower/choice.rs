//! Choices among prefixes. Their first step resolves them, so a state need not hold their branches.

use super::{Evaluator, Lowering, NESTING_LIMIT};
use crate::cspm::builtin::Builtin;
use crate::cspm::compiled::code::{self, Choice, Delay, Offers, Prefix, Source, Successor};
use crate::cspm::program::*;
use crate::stack::deeper;

/// What is known of a process that, whatever its variables, is a choice among prefixes and `SKIP`.
#[derive(Clone, Copy)]
pub struct Plain {
    /// If it is timed, the channel on which all of it waits.
    tock: Option<SymbolId>,
    /// How deeply its code nests.
    height: usize,
}

impl Evaluator<'_> {
    fn tock_symbol(&self, expr: ExprId) -> Option<SymbolId> {
        self.program[expr].timed.map(|section| self.program.timed[section.index()].tock)
    }

    /// The outer `None` means that compiled code cannot call it.
    fn duration(&self, prefix: ExprId) -> Option<Option<SymbolId>> {
        let section = self.program[prefix].timed.map(|section| &self.program.timed[section.index()]);
        let Some(duration) = section.and_then(|section| section.duration) else { return Some(None) };
        let ExprKind::Name(function) = self.program[duration].kind else { return None };
        (self.is_uncurried(function) && self.program[function].kind == SymbolKind::Global)
            .then_some(Some(function))
    }

    pub(super) fn is_compiled_prefix(&self, expr: ExprId) -> bool {
        let ExprKind::Prefix { fields, .. } = &self.program[expr].kind else { return false };
        let mut pieces = 0;
        for field in fields {
            match field {
                Field::Input { internal: true, .. } => return false,
                Field::Input { pattern, .. } => pieces += pattern.pieces().len(),
                Field::Output(_) => pieces += 1,
            }
        }
        pieces < NESTING_LIMIT && self.duration(expr).is_some()
    }

    pub(super) fn plain(&mut self, expr: ExprId) -> Option<Plain> {
        if let Some(&known) = self.plain.get(&expr) {
            return known;
        }
        // What is met again on the way is recursive, and may never get to a prefix.
        self.plain.insert(expr, None);
        let plain = deeper(|| self.find_plain(expr)).filter(|plain| plain.height < NESTING_LIMIT);
        self.plain.insert(expr, plain);
        plain
    }

    fn find_plain(&mut self, expr: ExprId) -> Option<Plain> {
        let own = Plain { tock: self.tock_symbol(expr), height: 0 };
        if let Some(call) = self.direct_call(expr) {
            if let Some(&known) = self.plain_definitions.get(&call.definition) {
                return known;
            }
            self.plain_definitions.insert(call.definition, None);
            let bodies = self.bodies(Source::Definition(call.definition));
            let bodies: Vec<ExprId> = bodies.into_iter().map(|clause| clause.1).collect();
            let plain = self.all_plain(&bodies, None).map(|plain| Plain { height: 0, ..plain });
            self.plain_definitions.insert(call.definition, plain);
            return plain;
        }
        match self.program[expr].kind {
            ExprKind::Builtin(Builtin::Stop | Builtin::Skip) => Some(own),
            ExprKind::Prefix { event, .. } => {
                // A timed choice is not resolved by `tock`, even one that is written out.
                let head =
                    if let ExprKind::Dot(pieces) = &self.program[event].kind { pieces[0] } else { event };
                let is_not_tock = matches!(self.program[head].kind, ExprKind::Name(channel) if self.program[channel].kind == SymbolKind::Channel && Some(channel) != own.tock);
                (self.is_compiled_prefix(expr) && (own.tock.is_none() || is_not_tock)).then_some(own)
            }
            ExprKind::If(_, yes, no) => self.all_plain(&[yes, no], None),
            ExprKind::Let(_, body) => self.all_plain(&[body], None),
            ExprKind::Guard(_, process) => self.all_plain(&[process], Some(own)),
            ExprKind::Compose(Composition::External, ..) => {
                self.all_plain(&self.program.operands(expr), Some(own))
            }
            ExprKind::Replicated(Replication::External, ref statements, body) => {
                let plain = self.all_plain(&[body], Some(own))?;
                Some(Plain { height: plain.height + statements.len(), ..plain })
            }
            _ => None,
        }
    }

    /// They must all be timed alike, and like the operator above them if there is one.
    fn all_plain(&mut self, parts: &[ExprId], mut whole: Option<Plain>) -> Option<Plain> {
        for &part in parts {
            let part = self.plain(part)?;
            let whole = whole.get_or_insert(part);
            if whole.tock != part.tock {
                return None;
            }
            whole.height = whole.height.max(part.height + 1);
        }
        whole
    }
}

impl Lowering<'_, '_> {
    pub(super) fn choice(&mut self, expr: ExprId) -> Choice {
        let hidden = |this: &mut Self, branch| Offers::Hidden(Box::new(this.successor(branch)));
        let offers = match self.program[expr].kind {
            ExprKind::Compose(Composition::Internal, left, right) => {
                Offers::All(Box::new([hidden(self, left), hidden(self, right)]))
            }
            ExprKind::Replicated(Replication::Internal, ref statements, body) => {
                Offers::Each(self.statements(statements), Box::new(hidden(self, body)))
            }
            _ => {
                let tock = self.evaluator.tock_symbol(expr).map(|tock| self.tag(tock));
                return Choice { offers: self.offers(expr), tock };
            }
        };
        Choice { offers, tock: None }
    }

    fn offers(&mut self, expr: ExprId) -> Offers {
        if let Some(call) = self.evaluator.direct_call(expr) {
            let (entry, inputs) = self.call(&call);
            return Offers::Call(entry, inputs);
        }
        match self.program[expr].kind {
            ExprKind::Builtin(Builtin::Stop) => Offers::All(Box::default()),
            ExprKind::Builtin(Builtin::Skip) => Offers::Skip,
            ExprKind::Prefix { event, ref fields, then } => {
                Offers::Prefix(Box::new(self.prefix(expr, event, fields, then)))
            }
            ExprKind::If(condition, yes, no) => {
                Offers::If(Box::new((self.value(condition), self.offers(yes), self.offers(no))))
            }
            ExprKind::Let(ref declarations, body) => {
                Offers::Let(self.enter(expr, declarations), Box::new(self.offers(body)))
            }
            ExprKind::Guard(condition, process) => {
                Offers::Guard(self.value(condition), Box::new(self.offers(process)))
            }
            ExprKind::Compose(..) => Offers::All(
                self.program.operands(expr).into_iter().map(|branch| self.offers(branch)).collect(),
            ),
            ExprKind::Replicated(_, ref statements, body) => {
                Offers::Each(self.statements(statements), Box::new(self.offers(body)))
            }
            _ => unreachable!("nothing else is plain"),
        }
    }

    fn successor(&mut self, expr: ExprId) -> Successor {
        Successor { process: self.process(expr), question: self.question(expr) }
    }

    fn prefix(&mut self, expr: ExprId, event: ExprId, written: &[Field], then: ExprId) -> Prefix {
        let event = self.value(event);
        let mut fields = Vec::new();
        for (position, field) in written.iter().enumerate() {
            match field {
                Field::Output(value) => fields.push(code::Field::Output(self.value(*value))),
                Field::Input { pattern, restriction: Some(set), .. } => {
                    let set = self.value(*set);
                    fields.push(code::Field::Restricted(self.pattern(pattern), set));
                }
                Field::Input { pattern, .. } => {
                    for (number, piece) in pattern.pieces().iter().enumerate() {
                        let takes_rest =
                            position + 1 == written.len() && number + 1 == pattern.pieces().len();
                        fields.push(match &piece.kind {
                            PatternKind::Constant(symbol) => code::Field::Fixed(self.tag(*symbol)),
                            PatternKind::Literal(value) => code::Field::Fixed(self.literal(value)),
                            _ if takes_rest => code::Field::Rest(self.pattern(piece)),
                            _ => code::Field::Next(self.pattern(piece)),
                        });
                    }
                }
            }
        }
        let delay = self.evaluator.tock_symbol(expr).map(|tock| {
            let duration = self.evaluator.duration(expr).flatten();
            Delay {
                tock: self.tag(tock),
                duration: duration.map(|function| self.program.entry(Source::Definition(function))),
                then: self.value(then),
            }
        });
        Prefix {
            event,
            open_from: open_from(&fields),
            fields: fields.into(),
            then: self.successor(then),
            delay,
        }
    }
}

/// The first input that has only inputs after it. A restriction, which might fail, must be the last field.
fn open_from(fields: &[code::Field]) -> usize {
    if let Some(code::Field::Restricted(..)) = fields.last() {
        return fields.len() - 1;
    }
    let mut first = fields.len();
    for (position, field) in fields.iter().enumerate().rev() {
        match field {
            code::Field::Next(_) | code::Field::Rest(_) => first = position,
            code::Field::Fixed(piece) if piece.is_data() => {}
            _ => break,
        }
    }
    first
}
