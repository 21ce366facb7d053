//! An index of a definition with many clauses, by the constants in their patterns.

use rustc_hash::FxHashMap;

use super::expression::literal;
use super::value::Value;
use super::{Evaluator, Outcome};
use crate::cspm::program::{Literal, Pattern, PatternKind, SymbolId};
use crate::process::Halt;

/// So few are quicker to try one by one.
pub const FEW_CLAUSES: usize = 16;

/// For each set of parameters that some clauses fix, the numbers of those clauses by the values.
pub type ClauseIndex = Vec<(Vec<usize>, FxHashMap<Vec<Value>, Vec<usize>>)>;

impl Evaluator<'_> {
    /// The numbers of the clauses that may match, in order.
    pub(super) fn candidates(&mut self, function: SymbolId, arguments: &[Value]) -> Outcome<Vec<usize>> {
        if !self.clause_indexes.contains_key(&function) {
            let index = self.index_clauses(function);
            self.clause_indexes.insert(function, index.into());
        }
        let mut numbers = Vec::new();
        for (positions, by_values) in self.clause_indexes[&function].clone().iter() {
            let mut atoms = Vec::new();
            match positions.iter().try_for_each(|&position| self.atoms(&arguments[position], &mut atoms)) {
                Ok(()) => numbers.extend(by_values.get(&atoms).into_iter().flatten()),
                // Matching may never come to the argument that fails.
                Err(Halt::Error(_)) => numbers.extend(by_values.values().flatten()),
                Err(spent) => return Err(spent),
            }
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn index_clauses(&self, function: SymbolId) -> ClauseIndex {
        let mut shapes = FxHashMap::<Vec<usize>, FxHashMap<Vec<Value>, Vec<usize>>>::default();
        for (number, clause) in self.clauses(function).iter().enumerate() {
            let mut positions = Vec::new();
            let mut atoms = Vec::new();
            for (position, pattern) in clause.parameters.iter().flatten().enumerate() {
                if let Some(own) = self.fixed_atoms(pattern) {
                    positions.push(position);
                    atoms.extend(own);
                }
            }
            shapes.entry(positions).or_default().entry(atoms).or_default().push(number);
        }
        shapes.into_iter().collect()
    }

    /// If the pattern matches just one value.
    fn fixed_atoms(&self, pattern: &Pattern) -> Option<Vec<Value>> {
        match &pattern.kind {
            PatternKind::Literal(Literal::String(_)) => None,
            PatternKind::Literal(value) => Some(vec![literal(value)]),
            PatternKind::Constant(symbol) => {
                Some(vec![Value::Data(self.tag(*symbol), self.no_fields.clone())])
            }
            PatternKind::Dot(parts) | PatternKind::Tuple(parts) => {
                let parts: Option<Vec<_>> = parts.iter().map(|part| self.fixed_atoms(part)).collect();
                Some(parts?.concat())
            }
            _ => None,
        }
    }

    /// The tags and scalars of a value, from left to right.
    fn atoms(&mut self, value: &Value, atoms: &mut Vec<Value>) -> Outcome<()> {
        let parts = match self.force(value)? {
            Value::Data(tag, fields) => {
                atoms.push(Value::Data(tag, self.no_fields.clone()));
                fields
            }
            Value::Dot(parts) | Value::Tuple(parts) => parts,
            scalar @ (Value::Int(_) | Value::Bool(_) | Value::Char(_)) => {
                atoms.push(scalar);
                return Ok(());
            }
            // No fixed pattern has such a part.
            _ => {
                atoms.push(Value::list(Vec::new()));
                return Ok(());
            }
        };
        parts.iter().try_for_each(|part| self.nested(|this| this.atoms(part, atoms)))
    }
}
