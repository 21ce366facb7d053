//! Statements that cannot be modelled. Each is left as a gap, where a run is given up.
//!
//! A run that avoids the gaps is a run of the program, so its deadlock is real. And if a model never comes to a gap,
//! nor does the program, so its proof holds.

use std::rc::Rc;

use super::{Done, Elaborator, unmodelled, unsupported};
use crate::diagnostic::Span;
use crate::occam::Failure;
use crate::occam::expr::Expr;
use crate::occam::ir::Action;
use crate::occam::syntax::tree::Line;

impl<'t> Elaborator<'t, '_, '_> {
    /// A process with its specifications.
    pub(super) fn statement(&mut self, group: &'t [Line]) -> Done {
        let span = group[0].span;
        if let Some((_, cause)) = self.hints.gaps.iter().find(|gap| gap.0 == span) {
            let gap = Action::Gap(cause.clone());
            self.is_nameless = false;
            return self.emit(span, |_| gap);
        }
        self.within(group, Self::process).map_err(|failure| match failure {
            Failure::Unmodelled(cause, None) => Failure::Unmodelled(cause, Some(span)),
            other => other,
        })
    }

    /// Goes on only if the condition holds. Otherwise the construct is beyond the model.
    pub(super) fn gap_unless(&mut self, condition: Expr, span: Span, construct: &str) -> Done {
        if self.shows_parts {
            return unsupported(span, construct);
        }
        let gap = self.blank();
        self.fill(gap, Action::Gap(Rc::new(unmodelled(span, construct))), span)?;
        let region = gap.index()..gap.index() + 1;
        self.emit(span, |next| Action::Branch { arms: vec![(condition, next)], otherwise: gap, region })
    }
}
