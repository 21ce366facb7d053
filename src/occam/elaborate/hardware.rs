//! Placed variables, ports and assembly code. What the hardware holds is never known.

use super::data::{Alias, Data, Type};
use super::{Binding, Done, Elaborator, refuse, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::Purpose;
use crate::occam::syntax::tree::{Form, Item, Kind, Line, Name, Shape, Term};

/// The depth of the transputer's stack.
const REGISTERS: usize = 3;

impl<'t> Elaborator<'t, '_, '_> {
    /// `PLACED T name address`.
    pub(super) fn placed(&mut self, kind: &'t Kind, name: &'t Name, address: &'t Term, span: Span) -> Done {
        let of = self.resolve(kind)?;
        if let Type::Channel(_) = of.dimensions().1 {
            let data = self.declare(name, &of, kind, Purpose::Declared)?;
            self.place_channels(&data, address, span)?;
            self.bind(&name.text, Binding::Data(data));
            return Ok(());
        }
        self.place(name, of, kind.alias(), Some(address), span)
    }

    /// `PLACE target AT address`.
    pub(super) fn placement(
        &mut self,
        name: &'t Name,
        target: &'t Term,
        address: &'t Term,
        span: Span,
    ) -> Done {
        let data = self.data(target, None)?;
        match data.of.dimensions().1 {
            Type::Channel(_) => self.place_channels(&data, address, span),
            _ if target.name().is_some() => self.place(name, data.of, data.alias, None, span),
            _ => unsupported(span, "PLACE of a part of a variable"),
        }
    }

    fn place(
        &mut self,
        name: &'t Name,
        of: Type,
        alias: Alias,
        address: Option<&'t Term>,
        span: Span,
    ) -> Done {
        self.spend(of.stored().width(), span)?;
        let data = match &of {
            Type::Array(None, element) if of.is_plain() => {
                Data::view(element, Expr::arbitrary(Scalar::Int), true)
            }
            _ if of.is_plain() => Data::opaque(of, true),
            _ if matches!(of.dimensions().1, Type::Port(_) | Type::Timer) => {
                Data::new(of.clone(), vec![Expr::FALSE; of.width()])
            }
            _ => return unsupported(span, &format!("a placed {of}")),
        };
        let address = address.filter(|_| data.is_opaque).and_then(|term| self.constant_address(term));
        self.registers.have_escaped |= address.is_none();
        self.bind(&name.text, Binding::Data(Data { alias, address, ..data }));
        Ok(())
    }

    /// A number or a constant's name, which takes no code to find.
    fn constant_address(&mut self, term: &'t Term) -> Option<i64> {
        let is_simple = matches!(*term.shape, Shape::Name(_) | Shape::Integer { .. });
        is_simple.then(|| self.scalar(term, None).ok()?.1.constant())?
    }

    pub(super) fn is_port(&self, mut term: &Term) -> bool {
        while let Shape::Subscript { array, .. } = &*term.shape {
            term = array;
        }
        let binding = term.name().and_then(|name| self.context.scope.find(name));
        matches!(binding, Some(Binding::Data(data)) if matches!(data.of.dimensions().1, Type::Port(_)))
    }

    /// An input or an output, neither of which waits.
    pub(super) fn port(&mut self, port: &'t Term, items: &'t [Item], line: &'t Line) -> Done {
        self.childless(line)?;
        let (Type::Port(of), [Item { count: None, value }]) = (self.data(port, None)?.of, items) else {
            return refuse(line.span, "expected one port and one item");
        };
        if let Form::Output { .. } = line.form {
            return self.typed(value, &of).map(drop);
        }
        let target = self.target(value)?;
        self.assign(target.all().map(|cell| (cell, Expr::Unknown)).collect(), line.span)
    }

    /// Only straight-line arithmetic on words is understood.
    pub(super) fn assembly(&mut self, block: &'t Line) -> Done {
        let mut stack: Vec<Expr> = Vec::new();
        for line in &block.children {
            let refusal = || unsupported(line.span, "this ASM instruction");
            let Form::Instruction { name, operands } = &line.form else { return refusal() };
            let operator = match name.as_str() {
                "EQC" => Some(Operator::Equal),
                "ADC" | "ADD" => Some(Operator::Add),
                "SUB" => Some(Operator::Subtract),
                "SUM" => Some(Operator::Plus),
                "DIFF" => Some(Operator::Minus),
                "AND" => Some(Operator::BitAnd),
                "OR" => Some(Operator::BitOr),
                "XOR" => Some(Operator::BitXor),
                _ => None,
            };
            match (name.as_str(), &operands[..]) {
                ("LD" | "LDC" | "EQC" | "ADC", [operand]) => stack.push(self.integer(operand)?),
                ("LDAB", [top, below]) => stack.extend([self.integer(below)?, self.integer(top)?]),
                ("POP", []) if !stack.is_empty() => drop(stack.pop()),
                // A store could change anything but a constant that is left on the stack.
                ("ST", [operand])
                    if stack
                        .split_last()
                        .is_some_and(|it| it.1.iter().all(|left| left.constant().is_some())) =>
                {
                    let target = super::expression::conform(self.target(operand)?, &Type::INT, line.span)?;
                    self.assign(vec![(target.at(0), stack.remove(stack.len() - 1))], line.span)?;
                }
                (_, []) if operator.is_some() => {}
                _ => return refusal(),
            }
            // The operand of EQC or ADC takes no register.
            if stack.len() > REGISTERS + usize::from(operator.is_some()) {
                return refusal();
            }
            if let Some(operator) = operator {
                let (Some(right), Some(left)) = (stack.pop(), stack.pop()) else { return refusal() };
                let result = Expr::dyadic(operator, Scalar::Int, left, right);
                if !result.fits(&mut { super::expression::SMALL }) {
                    return refusal();
                }
                stack.push(result);
            }
        }
        Ok(())
    }
}
