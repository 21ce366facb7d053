//! Types as they are written in annotations.

use super::table::*;
use crate::cspm::program::Program;

/// A type longer than this is cut short.
const LENGTH_LIMIT: usize = 300;

/// Gives each variable the same letter throughout one message.
pub struct Printer<'a> {
    table: &'a Table,
    program: &'a Program,
    variables: Vec<Type>,
    /// Those that have their names from annotations.
    named: Vec<Type>,
    text: String,
}

impl<'a> Printer<'a> {
    pub fn new(table: &'a Table, program: &'a Program) -> Self {
        Printer { table, program, variables: Vec::new(), named: Vec::new(), text: String::new() }
    }

    pub fn show(&mut self, ty: Type) -> String {
        self.write(ty, 0);
        std::mem::take(&mut self.text)
    }

    /// With the constraints on its variables in front, as in `(Eq a, Set b) => ...`.
    pub fn show_scheme(mut self, ty: Type) -> String {
        let body = self.show(ty);
        let mut constraints = Vec::new();
        for variable in [&self.named[..], &self.variables].concat() {
            let Node::Variable(traits, _) = *self.table.node(variable) else { continue };
            // Each of these three implies those after it.
            let comparison =
                [(ORD, "Ord"), (EQ, "Eq"), (SET, "Set")].into_iter().find(|it| traits & it.0 != 0);
            let others = [(COMPLETE, "Complete"), (YIELDABLE, "Yieldable")];
            for (_, name) in comparison.into_iter().chain(others).filter(|it| traits & it.0 != 0) {
                constraints.push(format!("{name} {}", self.show(variable)));
            }
        }
        match &constraints[..] {
            [] => body,
            [only] => format!("{only} => {body}"),
            _ => format!("({}) => {body}", constraints.join(", ")),
        }
    }

    fn write(&mut self, ty: Type, depth: usize) {
        if self.text.len() + depth > LENGTH_LIMIT {
            return self.text.push('…');
        }
        let (form, parts) = match self.table.node(ty) {
            Node::Made(form, parts) => (*form, &parts[..]),
            Node::Variable(_, Some(name)) => {
                let variable = self.table.resolve(ty);
                if !self.named.contains(&variable) {
                    self.named.push(variable);
                }
                return self.text.push_str(name);
            }
            _ => return self.variable(self.table.resolve(ty)),
        };
        match form {
            Form::Int | Form::Bool | Form::Char | Form::Event | Form::Proc => {
                self.text += &format!("{form:?}")
            }
            Form::Nothing => self.text += "no field",
            Form::Data(name) => self.text += &self.program[name].name,
            Form::Set => self.list("{", parts, "", "}", depth),
            Form::Seq => self.list("<", parts, "", ">", depth),
            Form::Map => self.list("(| ", parts, " => ", " |)", depth),
            Form::Tuple => self.list("(", parts, ", ", ")", depth),
            Form::Function => {
                self.list("(", &parts[..parts.len() - 1], ", ", ") -> ", depth);
                self.write(parts[parts.len() - 1], depth + 1);
            }
            Form::Dot => self.list("", parts, ".", "", depth),
            Form::Dotable if self.table.unbound(parts[0]).is_some_and(|traits| traits & OPTIONAL != 0) => {
                self.list("", parts, " =>* ", "", depth)
            }
            Form::Dotable => self.list("", parts, " => ", "", depth),
        }
    }

    fn list(&mut self, open: &str, parts: &[Type], separator: &str, close: &str, depth: usize) {
        self.text += open;
        for (position, &part) in parts.iter().enumerate().take(LENGTH_LIMIT) {
            self.text += if position == 0 { "" } else { separator };
            if separator == "." && self.table.form(part) == Some(Form::Dotable) {
                self.list("(", &[part], "", ")", depth);
            } else {
                self.write(part, depth + 1);
            }
        }
        self.text += close;
    }

    fn variable(&mut self, variable: Type) {
        let position = self.variables.iter().position(|&known| known == variable).unwrap_or_else(|| {
            self.variables.push(variable);
            self.variables.len() - 1
        });
        self.text.push((b'a' + (position % 26) as u8) as char);
        self.text += &"'".repeat(position / 26);
    }
}
