//! Variables that something else may change at any time: a parallel process under `#PRAGMA SHARED`, or code that has
//! their address. Once that is seen, the next attempt gives them no cells, so that each reading is unknown.

use super::data::{Data, Type};
use super::expression::{conform, unknown};
use super::{Done, Elaborator};
use crate::diagnostic::Span;
use crate::occam::expr::Expr;
use crate::occam::ir::{CellId, ChannelId, Role};
use crate::occam::syntax::tree::{Name, Shape, Term};

fn cells_of(data: &Data) -> Vec<CellId> {
    let mut cells = Vec::new();
    data.row.iter().for_each(|scalar| scalar.targets(&mut |cell| cells.push(cell)));
    cells
}

impl<'t> Elaborator<'t, '_, '_> {
    fn expose(&mut self, cell: CellId) {
        let variable = self.program.variable_of(cell);
        self.hints.exposed.extend((variable.role == Role::Declared).then_some(variable.span));
    }

    /// Whether a pragma lets processes share it. Scopes are ignored, which can only forget more.
    pub(super) fn expose_if_shared(&mut self, cell: CellId) -> bool {
        let variable = self.program.variable_of(cell);
        let is_shared = variable.role == Role::Declared && self.shared_names.contains(&variable.name);
        if is_shared {
            self.expose(cell);
        }
        is_shared
    }

    /// A pragma may let branches share a channel too. They are trusted to take turns.
    pub(super) fn share_if_named(&mut self, name: &Name, data: &Data) {
        if matches!(data.of.dimensions().1, Type::Channel(_)) && self.shared_names.contains(&name.text) {
            for channel in data.row.iter().flat_map(ChannelId::all_of) {
                self.program.channels[channel.index()].is_shared = true;
            }
        }
    }

    /// Whether a FORK's argument is a variable that the parent keeps too.
    pub(super) fn expose_argument(&mut self, mut term: &Term, data: &Data) -> bool {
        while let Shape::Subscript { array, .. } | Shape::Slice { array, .. } = &*term.shape {
            term = array;
        }
        let is_named = term.name().is_some_and(|name| self.shared_names.iter().any(|it| it == name));
        let mut is_shared = is_named;
        for cell in cells_of(data) {
            if is_named {
                self.expose(cell);
            }
            is_shared |= self.expose_if_shared(cell);
        }
        is_shared
    }

    /// The predefined `DECODE.DATA`, which gives the address and the size of data of any type.
    pub(super) fn decode(&mut self, data: &'t Term, results: [&'t Term; 2], span: Span) -> Done {
        self.address_of(data)?;
        let mut pairs = Vec::new();
        for term in results {
            pairs.push((conform(self.target(term)?, &Type::INT, term.span)?.at(0), Expr::Unknown));
        }
        self.assign(pairs, span)
    }

    /// `ADDROF` and `HWADDROF`.
    pub(super) fn address_of(&mut self, term: &'t Term) -> Done<Data> {
        let data = self.data(term, None)?;
        self.registers.alias(&data);
        // The contents of a hollow array are unknown already, and its size is not at that address.
        if !data.is_hollow() {
            cells_of(&data).into_iter().for_each(|cell| self.expose(cell));
        }
        Ok(unknown(None))
    }
}
