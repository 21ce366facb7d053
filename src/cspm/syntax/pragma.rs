//! The comments in which ProB keeps temporal assertions.

use crate::diagnostic::Span;
use crate::logic::Logic;

#[derive(Clone, Copy, Debug)]
pub struct Pragma {
    pub span: Span,
    pub logic: Logic,
    /// Between the first two quotes. A remark may follow.
    pub formula: Option<Span>,
}

impl Pragma {
    /// If the block comment is one.
    pub(super) fn parse(comment: &str, span: Span) -> Option<Pragma> {
        let body = comment.strip_prefix("{-#")?.trim_start();
        let (logic, rest) = match body.split_at_checked("assert_ltl".len())? {
            ("assert_ltl", rest) => (Logic::Ltl, rest),
            ("assert_ctl", rest) => (Logic::Ctl, rest),
            _ => return None,
        };
        let formula = rest.trim_start().strip_prefix('"').and_then(|inside| {
            let start = span.start + (comment.len() - inside.len()) as u32;
            Some(Span { start, end: start + inside.find('"')? as u32, ..span })
        });
        Some(Pragma { span, logic, formula })
    }
}
