//! An index of a definition with many clauses, by the constants in their patterns.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::expression::literal;
use super::value::Value;
use super::{Evaluator, Outcome};
use crate::cspm::program::{Literal, Pattern, PatternKind, SymbolId};
use crate::process::Halt;

/// So few are quicker to try one by one.
pub const FEW_CLAUSES: usize = 16;

/// The clauses that fix the same parameters, in the order of the first of each.
pub type ClauseIndex = Vec<Shape>;

pub struct Shape {
    first: usize,
    /// Each parameter's position, and whether only its constructor is fixed.
    parameters: Vec<(usize, bool)>,
    /// The numbers of the clauses, by the atoms of those parameters. The atoms of only the first few have none.
    by_atoms: FxHashMap<Vec<Value>, Vec<usize>>,
}

impl Evaluator<'_> {
    /// The clauses from `start` on that may match, in order, and where to go on if none does. Stopping there
    /// leaves unevaluated the arguments that only later clauses look at.
    pub(super) fn candidates(
        &mut self,
        function: SymbolId,
        arguments: &[Value],
        start: usize,
    ) -> Outcome<(Vec<usize>, Option<usize>)> {
        if !self.clause_indexes.contains_key(&function) {
            let index = self.index_clauses(function);
            self.clause_indexes.insert(function, index.into());
        }
        let index = self.clause_indexes[&function].clone();
        let (begun, later) = index.split_at(index.partition_point(|shape| shape.first <= start));
        let end = later.first().map(|shape| shape.first);
        let mut numbers = Vec::new();
        for shape in begun {
            match self.look_up(shape, arguments) {
                Ok(found) => numbers.extend(found),
                // Matching may never come to the argument that fails.
                Err(Halt::Error(_)) => numbers.extend(shape.by_atoms.values().flatten()),
                Err(spent) => return Err(spent),
            }
        }
        numbers.retain(|number| (start..end.unwrap_or(usize::MAX)).contains(number));
        numbers.sort_unstable();
        Ok((numbers, end))
    }

    fn look_up<'s>(&mut self, shape: &'s Shape, arguments: &[Value]) -> Outcome<&'s [usize]> {
        let mut atoms = Vec::new();
        for &(position, is_head) in &shape.parameters {
            let count = atoms.len();
            self.atoms(&arguments[position], &mut atoms)?;
            if is_head {
                atoms.truncate(count + 1);
            }
            if !shape.by_atoms.contains_key(&atoms) {
                return Ok(&[]);
            }
        }
        Ok(&shape.by_atoms[&atoms])
    }

    fn index_clauses(&self, function: SymbolId) -> ClauseIndex {
        let mut shapes = IndexMap::<Vec<(usize, bool)>, Shape>::new();
        for (number, clause) in self.clauses(function).iter().enumerate() {
            let mut parameters = Vec::new();
            let mut prefixes = vec![Vec::new()];
            for (position, pattern) in clause.parameters.iter().flatten().enumerate() {
                let (atoms, is_head) = match (self.fixed_atoms(pattern), &pattern.kind) {
                    (None, PatternKind::Dot(parts)) if matches!(parts[0].kind, PatternKind::Constant(_)) => {
                        (self.fixed_atoms(&parts[0]), true)
                    }
                    (atoms, _) => (atoms, false),
                };
                if let Some(atoms) = atoms {
                    parameters.push((position, is_head));
                    prefixes.push([&prefixes[prefixes.len() - 1][..], &atoms].concat());
                }
            }
            let empty =
                Shape { first: number, parameters: parameters.clone(), by_atoms: FxHashMap::default() };
            let shape = shapes.entry(parameters).or_insert(empty);
            shape.by_atoms.entry(prefixes.pop().unwrap_or_default()).or_default().push(number);
            for prefix in prefixes {
                shape.by_atoms.entry(prefix).or_default();
            }
        }
        shapes.into_values().collect()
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
