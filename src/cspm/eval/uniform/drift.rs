//! Recursion must not shift an index again and again.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Obstacle, Reader, Unit};
use crate::cspm::eval::environment::Definition;
use crate::cspm::program::{Composition, Declaration, ExprId, ExprKind, Replication, SymbolId};

/// A function, and a position among all its parameters.
type Parameter = (SymbolId, usize);

impl Reader<'_, '_> {
    /// The groups are of definitions that mention each other.
    pub(super) fn forbid_drift(&mut self, groups: &[Vec<Unit>]) -> Result<(), Obstacle> {
        for group in groups {
            self.forbid_hidden_recursion(group)?;
        }
        self.forbid_dialogue()?;
        let parameters = self.parameters();
        let owners = self.program.owners();
        let mut flow = DiGraphMap::<Parameter, ()>::new();
        let mut shifts = Vec::new();
        for call in self.exprs() {
            let Some(callee) = self.callee(call) else { continue };
            for (position, argument) in self.call(call).1.into_iter().enumerate() {
                // A function that is wrapped on each round can shift what it is given each time.
                let may_be_function = !self.is_data(argument) && !self.evaluator.types.is_process(argument);
                if !self.carries(argument) && !may_be_function {
                    continue;
                }
                let variables = self.evaluator.live(argument).clone();
                let known: Option<Vec<Parameter>> =
                    variables.iter().map(|it| parameters.get(it).copied()).collect();
                let is_plain =
                    matches!(self.program[argument].kind, ExprKind::Name(it) if parameters.contains_key(&it));
                // A guard may tie an input to any parameter.
                for source in known.unwrap_or_else(|| self.in_scope(call, &owners)) {
                    flow.add_edge(source, (callee, position), ());
                    shifts.extend((!is_plain).then_some((source, (callee, position), argument)));
                }
            }
        }
        let mut class_of = FxHashMap::default();
        for (class, members) in kosaraju_scc(&flow).into_iter().enumerate() {
            class_of.extend(members.into_iter().map(|member| (member, class)));
        }
        match shifts.into_iter().find(|(source, target, _)| class_of[source] == class_of[target]) {
            Some((.., argument)) => {
                Err((self.program[argument].span, "changes an index on each round of a recursion"))
            }
            None => Ok(()),
        }
    }

    /// The sides of a synchronising choice or interrupt are one component, yet can pass an index to and fro.
    fn forbid_dialogue(&self) -> Result<(), Obstacle> {
        use Composition::{SynchronisingExternal, SynchronisingInterrupt};
        for expr in self.exprs() {
            if let ExprKind::Compose(SynchronisingExternal(set) | SynchronisingInterrupt(set), ..)
            | ExprKind::Replicated(Replication::SynchronisingExternal(set), ..) = self.program[expr].kind
                && self.carries(set)
            {
                return Err((
                    self.program[expr].span,
                    "lets two sides of one component pass indices to and fro",
                ));
            }
        }
        Ok(())
    }

    /// Recursion has to be by plain calls, which give no index back.
    fn forbid_hidden_recursion(&self, group: &[Unit]) -> Result<(), Obstacle> {
        let exprs = || group.iter().flat_map(|unit| self.bodies[unit].exprs.iter().copied());
        let mut called = FxHashSet::default();
        for call in exprs().filter(|&call| self.callee(call).is_some_and(|it| group.contains(&self.unit(it))))
        {
            if self.carries(call) || !self.is_data(call) && !self.evaluator.types.is_process(call) {
                return Err((self.program[call].span, "computes indices by recursion"));
            }
            called.insert(self.call(call).0);
        }
        for expr in exprs().filter(|expr| !called.contains(expr) && !self.evaluator.types.is_process(*expr)) {
            let is_recursive = self.named_by(expr).into_iter().any(|symbol| group.contains(&Some(symbol)));
            if is_recursive && (self.carries(expr) || !self.is_data(expr)) {
                return Err((self.program[expr].span, "is recursive other than by a plain call"));
            }
        }
        Ok(())
    }

    /// The one that each variable is bound by.
    fn parameters(&self) -> FxHashMap<SymbolId, Parameter> {
        let mut parameters = FxHashMap::default();
        for declaration in self.bodies.keys().flatten().map(|unit| self.declarations[unit]) {
            let Declaration::Function { name, clauses } = declaration else { continue };
            for clause in clauses {
                for (position, pattern) in clause.parameters.iter().flatten().enumerate() {
                    parameters.extend(pattern.variables().into_iter().map(|it| (it, (*name, position))));
                }
            }
        }
        parameters
    }

    fn in_scope(&self, expr: ExprId, owners: &[Option<SymbolId>]) -> Vec<Parameter> {
        let mut all = Vec::new();
        let mut owner = owners[expr.index()];
        while let Some(symbol) = owner {
            if let Some(Declaration::Function { clauses, .. }) = self.declarations.get(&symbol) {
                all.extend(
                    (0..clauses[0].parameters.iter().flatten().count()).map(|position| (symbol, position)),
                );
            }
            owner = match self.evaluator.definitions[symbol.index()] {
                Definition::Local(_, outer) => owners[outer.index()],
                _ => None,
            };
        }
        all
    }
}
