//! Scalar expressions. Their constructors fold constants.

use std::rc::Rc;

use super::interval::Interval;
use super::ir::CellId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Byte,
    Int16,
    /// Also INT32.
    Int,
    Int64,
    /// Either size. Its values are never known.
    Real,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Plus,
    Minus,
    Times,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Less,
    Equal,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Constant(i64),
    Cell(CellId),
    /// Any value. It is only ever the whole of what is assigned or sent.
    Unknown,
    /// Likewise, but the environment's choice, so a concrete run may pick it.
    Guess,
    Dyadic {
        operator: Operator,
        scalar: Scalar,
        operands: Rc<[Expr; 2]>,
    },
    /// Lazy, and a run-time error if the index is out of range. So it also serves for AND, OR, NOT and checks.
    /// A target is a cell, or a selection among targets.
    Select {
        index: Rc<Expr>,
        options: Rc<[Expr]>,
    },
    /// A function that is not evaluated, such as arithmetic on reals.
    Opaque {
        name: Rc<str>,
        scalar: Scalar,
        operands: Rc<[Expr]>,
    },
}

impl Expr {
    pub const FALSE: Expr = Expr::Constant(0);
    pub const TRUE: Expr = Expr::Constant(1);

    pub fn number(number: usize) -> Expr {
        Expr::Constant(number as i64)
    }

    /// A value that is not known, and is not known to equal any other. As a target it takes nothing.
    pub fn arbitrary(scalar: Scalar) -> Expr {
        thread_local!(static COUNT: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
        let name = format!("#{}", COUNT.replace(COUNT.get() + 1)).into();
        Expr::Opaque { name, scalar, operands: Rc::default() }
    }

    pub fn constant(&self) -> Option<i64> {
        if let Expr::Constant(value) = self { Some(*value) } else { None }
    }

    pub fn dyadic(operator: Operator, scalar: Scalar, left: Expr, right: Expr) -> Expr {
        let folded = left.constant().zip(right.constant()).and_then(|(left, right)| {
            Interval::point(left).apply(operator, scalar, Interval::point(right))?.single()
        });
        match (folded, operator, left.constant(), right.constant()) {
            (Some(value), ..) => Expr::Constant(value),
            (_, Operator::Add, Some(0), _) => right,
            (_, Operator::Add | Operator::Subtract, _, Some(0)) | (_, Operator::Multiply, _, Some(1)) => left,
            _ => Expr::Dyadic { operator, scalar, operands: Rc::new([left, right]) },
        }
    }

    pub fn select(index: Expr, options: Rc<[Expr]>) -> Expr {
        let known = index.constant().and_then(|index| options.get(usize::try_from(index).ok()?));
        known.cloned().unwrap_or_else(|| Expr::Select { index: Rc::new(index), options })
    }

    pub fn choose(self, then: Expr, otherwise: Expr) -> Expr {
        Expr::select(self, Rc::new([otherwise, then]))
    }

    pub fn negated(self) -> Expr {
        self.choose(Expr::FALSE, Expr::TRUE)
    }

    /// A run-time error if `error` holds.
    pub fn unless(self, error: Expr) -> Expr {
        Expr::select(error, Rc::new([self]))
    }

    /// A run-time error if it is not of this type.
    pub fn narrowed(self, scalar: Scalar) -> Expr {
        match self {
            Expr::Constant(value) if scalar.wrap(value.into()) == value => self,
            _ => Expr::Dyadic { operator: Operator::Add, scalar, operands: Rc::new([self, Expr::number(0)]) },
        }
    }

    /// For counts and offsets, which are too small to overflow in 64 bits.
    pub fn with(self, operator: Operator, right: Expr) -> Expr {
        Expr::dyadic(operator, Scalar::Int64, self, right)
    }

    pub fn less(self, right: Expr) -> Expr {
        self.with(Operator::Less, right)
    }

    fn parts(&self) -> impl Iterator<Item = &Expr> {
        let (first, rest): (Option<&Expr>, &[Expr]) = match self {
            Expr::Dyadic { operands, .. } => (None, &operands[..]),
            Expr::Select { index, options } => (Some(index), options),
            Expr::Opaque { operands, .. } => (None, operands),
            _ => (None, &[]),
        };
        first.into_iter().chain(rest)
    }

    pub fn walk(&self, each: &mut impl FnMut(&Expr)) {
        each(self);
        for part in self.parts() {
            part.walk(each);
        }
    }

    /// Takes its size from `room`, and stops as soon as that runs out.
    pub fn fits(&self, room: &mut usize) -> bool {
        room.checked_sub(1).map(|left| *room = left).is_some() && self.parts().all(|part| part.fits(room))
    }

    pub fn cells(&self, each: &mut impl FnMut(CellId)) {
        self.walk(&mut |part| {
            if let Expr::Cell(cell) = part {
                each(*cell);
            }
        });
    }

    /// Everything that it may select.
    pub fn options(&self, each: &mut impl FnMut(&Expr)) {
        match self {
            Expr::Select { options, .. } => {
                for option in options.iter() {
                    option.options(each);
                }
            }
            _ => each(self),
        }
    }

    pub fn map_options(&self, change: &mut impl FnMut(&Expr) -> Expr) -> Expr {
        let Expr::Select { index, options } = self else { return change(self) };
        Expr::Select {
            index: index.clone(),
            options: options.iter().map(|it| it.map_options(change)).collect(),
        }
    }

    pub fn replaced(&self, old: &Expr, new: &Expr) -> Expr {
        let within = |part: &Expr| part.replaced(old, new);
        match self {
            _ if self == old => new.clone(),
            &Expr::Dyadic { operator, scalar, ref operands } => {
                Expr::Dyadic { operator, scalar, operands: Rc::new(operands.each_ref().map(within)) }
            }
            Expr::Select { index, options } => {
                Expr::Select { index: Rc::new(within(index)), options: options.iter().map(within).collect() }
            }
            _ => self.clone(),
        }
    }

    /// The cells that a target may be.
    pub fn targets(&self, each: &mut impl FnMut(CellId)) {
        self.options(&mut |option| option.cells(each));
    }

    /// The cells that decide which of them it is.
    pub fn subscripts(&self, each: &mut impl FnMut(CellId)) {
        if let Expr::Select { index, options } = self {
            index.cells(each);
            for option in options.iter() {
                option.subscripts(each);
            }
        }
    }
}
