//! The variables of a formula with data, and the expressions that use them.

use super::Resolver;
use super::scope::Meaning;
use crate::cspm::program::*;
use crate::cspm::syntax::{self, Rule, is_name_part};
use crate::diagnostic::{Diagnostic, Span, counted};
use crate::logic::Place;
use crate::logic::data::{Arguments, Call, Data};

pub struct Variables<'d> {
    data: &'d Data,
    /// One for each binder.
    symbols: Vec<SymbolId>,
}

impl Resolver<'_> {
    pub fn data_variables<'d>(&mut self, data: &'d Data) -> Variables<'d> {
        let mut symbols = Vec::new();
        for binder in &data.binders {
            symbols.push(SymbolId::new(self.program.symbols.len()));
            self.program.symbols.push(Symbol {
                name: binder.name.clone(),
                span: binder.span,
                kind: SymbolKind::Local,
            });
        }
        Variables { data, symbols }
    }

    /// Resolves an expression with the variables that are in scope where `within` starts.
    pub fn open(
        &mut self,
        variables: &Variables,
        within: Span,
        resolve: impl FnOnce(&mut Self) -> Result<ExprId, Diagnostic>,
    ) -> Result<Open, Diagnostic> {
        let mut in_scope = variables.data.in_scope(within);
        let first = self.program.exprs.len();
        let expr = self.locally(|this, _| {
            for binder in &in_scope {
                let name = this.sources.text(variables.data.binders[binder.index()].span);
                this.bind_local(name, Meaning::Symbol(variables.symbols[binder.index()]));
            }
            resolve(this)
        })?;
        let is_used = |symbol| {
            self.program.exprs[first..]
                .iter()
                .any(|expr| matches!(expr.kind, ExprKind::Name(name) if name == symbol))
        };
        in_scope.retain(|binder| is_used(variables.symbols[binder.index()]));
        Ok(Open { expr, uses: in_scope.into_iter().collect() })
    }

    pub fn open_expr(&mut self, variables: &Variables, span: Span) -> Result<Open, Diagnostic> {
        self.open(variables, span, |this| this.embedded(span))
    }

    pub fn binders(&mut self, variables: &Variables) -> Result<Vec<DataVariable>, Diagnostic> {
        let mut resolved = Vec::new();
        for (binder, &symbol) in variables.data.binders.iter().zip(&variables.symbols) {
            let domain = binder.domain.map(|span| self.open_expr(variables, span)).transpose()?;
            let pattern = Pattern { kind: PatternKind::Variable(symbol), span: binder.span };
            resolved.push(DataVariable { symbol, pattern, domain });
        }
        Ok(resolved)
    }

    pub fn arguments(&mut self, variables: &Variables, call: &Call) -> Result<Vec<Open>, Diagnostic> {
        let span = match &call.arguments {
            Arguments::Initial(spans) => {
                return spans.iter().map(|&span| self.open_expr(variables, span)).collect();
            }
            &Arguments::Listed(span) => span,
        };
        let list = syntax::parse_expression(self.sources.text(span), span)?;
        let given = if list.rule == Rule::tuple { &list.children[..] } else { std::slice::from_ref(&list) };
        if given.len() != call.parameters.len() {
            let wanted = counted(call.parameters.len() as u64, "parameter");
            return Err(Diagnostic::at(
                span,
                format!("the fixpoint has {wanted}, and is given {}", given.len()),
            ));
        }
        given.iter().map(|tree| self.open(variables, span, |this| Ok(this.expr(tree)))).collect()
    }

    /// States are marked for `at` before any variable has a value.
    pub fn refuse_data_in(&self, place: &Place, data: &Data) -> Result<(), Diagnostic> {
        for &span in place.arguments.iter().chain(&place.condition).chain([&place.name]) {
            let words = Vec::from_iter(self.sources.text(span).split(|letter| !is_name_part(letter)));
            let names =
                data.in_scope(span).into_iter().map(|binder| data.binders[binder.index()].name.as_str());
            if let Some(name) = names.into_iter().find(|name| words.contains(name)) {
                return Err(Diagnostic::at(span, format!("`at` cannot use the formula's variable `{name}`"))
                    .help("let the process show the value in an event"));
            }
        }
        Ok(())
    }
}
