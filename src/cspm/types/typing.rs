//! The types of a program's names, kept for an editor whatever the errors.

use super::Checker;
use super::show::Printer;
use super::table::{Form, Table, Type};
use crate::cspm::builtin::Builtin;
use crate::cspm::program::{Program, SymbolId};
use crate::diagnostic::{Diagnostic, Span};

pub struct Typing {
    table: Table,
    symbols: Vec<Option<Type>>,
    /// In the order of [`Builtin::ALL`].
    builtins: Vec<Type>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// With or without parameters.
    Process,
    Function,
    Value,
}

/// Gives the errors, and then those of `print`s and pragmas, which do not stop a script from loading.
/// A definition in one of the `damaged` spans fits anywhere.
pub fn infer(program: &Program, damaged: &[Span]) -> (Typing, Vec<Diagnostic>, Vec<Diagnostic>) {
    let mut checker = Checker { damaged, ..Checker::new(program, Table::new()) };
    checker.globals();
    checker.statements_at_top();
    checker.check_comparisons();
    let errors = std::mem::take(&mut checker.errors);
    let prints = program.prints.iter().filter_map(|print| checker.print_error(*print.expr.as_ref().ok()?));
    let mut warnings: Vec<_> = prints.collect();
    warnings.extend(program.assertions.iter().filter_map(|assertion| checker.pragma_error(assertion)));

    let mut symbols: Vec<_> = checker.symbols.iter().map(|scheme| scheme.map(|scheme| scheme.ty)).collect();
    for (symbol, guess) in checker.guesses {
        symbols[symbol.index()] = Some(guess);
    }
    (Typing::new(checker.table, symbols), errors, warnings)
}

impl Default for Typing {
    fn default() -> Typing {
        Typing::new(Table::new(), Vec::new())
    }
}

impl Typing {
    fn new(mut table: Table, symbols: Vec<Option<Type>>) -> Typing {
        let builtins = Builtin::ALL.iter().map(|&builtin| table.builtin(builtin)).collect();
        Typing { table, symbols, builtins }
    }

    pub fn of_symbol(&self, symbol: SymbolId) -> Option<Type> {
        self.symbols[symbol.index()]
    }

    pub fn of_builtin(&self, builtin: Builtin) -> Type {
        self.builtins[builtin as usize]
    }

    pub fn show(&self, ty: Type, program: &Program) -> String {
        Printer::new(&self.table, program).show_scheme(ty)
    }

    pub fn shape(&self, ty: Type) -> Shape {
        let mut result = ty;
        while self.table.form(result) == Some(Form::Function) {
            result = self.table.parts(result).pop().unwrap_or(Type::NOTHING);
        }
        match self.table.form(result) {
            Some(Form::Proc) => Shape::Process,
            _ if result != ty => Shape::Function,
            _ => Shape::Value,
        }
    }
}
