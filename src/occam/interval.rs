//! Interval arithmetic. It is exact on single values, so concrete runs use it too.

use std::fmt;

use super::expr::{Operator, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Scalar {
    pub fn range(self) -> Interval {
        let (low, high) = match self {
            Scalar::Bool => (0, 1),
            Scalar::Byte => (0, 255),
            Scalar::Int16 => (i16::MIN.into(), i16::MAX.into()),
            Scalar::Int => (i32::MIN.into(), i32::MAX.into()),
            Scalar::Int64 | Scalar::Real => (i64::MIN, i64::MAX),
        };
        Interval { low, high }
    }

    pub fn show(self, value: i64) -> String {
        if self == Scalar::Bool {
            if value == 0 { "FALSE" } else { "TRUE" }.to_owned()
        } else {
            value.to_string()
        }
    }

    /// How many values it has.
    pub fn modulus(self) -> i128 {
        i128::from(self.range().high) - i128::from(self.range().low) + 1
    }

    pub fn wrap(self, value: i128) -> i64 {
        let low = i128::from(self.range().low);
        (value.wrapping_sub(low).rem_euclid(self.modulus()) + low) as i64
    }
}

impl Interval {
    pub const ALL: Interval = Interval { low: i64::MIN, high: i64::MAX };

    pub fn point(value: i64) -> Interval {
        Interval { low: value, high: value }
    }

    pub fn single(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn meet(self, other: Interval) -> Option<Interval> {
        self.within(other.low.into(), other.high.into())
    }

    pub fn within(self, low: i128, high: i128) -> Option<Interval> {
        let low = low.max(self.low.into());
        let high = high.min(self.high.into());
        (low <= high).then_some(Interval { low: low as i64, high: high as i64 })
    }

    /// The results that are not run-time errors, if there are any.
    pub fn apply(self, operator: Operator, scalar: Scalar, other: Interval) -> Option<Interval> {
        let [a, b, c, d] = [self.low, self.high, other.low, other.high].map(i128::from);
        let range = scalar.range();
        let are_single = a == b && c == d;
        let spread =
            |ends: [i128; 4]| ends.iter().fold((ends[0], ends[0]), |(l, h), &x| (l.min(x), h.max(x)));
        let wrapped = |(low, high): (i128, i128)| match range.within(low, high) {
            Some(inside) if (inside.low.into(), inside.high.into()) == (low, high) => Some(inside),
            _ if low == high => Some(Interval::point(scalar.wrap(low))),
            _ => Some(range),
        };
        let truth = |must: bool, may: bool| Some(Interval { low: must.into(), high: may.into() });
        let (low, high) = match operator {
            Operator::Add => (a + c, b + d),
            Operator::Subtract => (a - d, b - c),
            Operator::Multiply => spread([a * c, a * d, b * c, b * d]),
            Operator::Plus => return wrapped((a + c, b + d)),
            Operator::Minus => return wrapped((a - d, b - c)),
            Operator::Times => return wrapped(spread([a * c, a * d, b * c, b * d])),
            Operator::Less => return truth(b < c, a < d),
            Operator::Equal => return truth(are_single && a == c, a <= d && c <= b),
            Operator::Divide | Operator::Remainder if c == 0 && d == 0 => return None,
            Operator::Divide if c > 0 || d < 0 => spread([a / c, a / d, b / c, b / d]),
            Operator::Remainder if are_single => (a % c, a % c),
            Operator::Remainder => {
                let most = c.abs().max(d.abs()) - 1;
                (a.max(-most).min(0), b.min(most).max(0))
            }
            Operator::BitAnd if are_single => (a & c, a & c),
            Operator::BitOr if are_single => (a | c, a | c),
            Operator::BitXor if are_single => (a ^ c, a ^ c),
            Operator::BitAnd if c >= 0 => (0, d),
            Operator::BitAnd if a >= 0 => (0, b),
            Operator::ShiftLeft | Operator::ShiftRight if d < 0 || c > scalar.modulus().ilog2().into() => {
                return None;
            }
            Operator::ShiftLeft if are_single => return wrapped((a << c, a << c)),
            // Shifts are logical.
            Operator::ShiftRight if are_single => {
                let shifted = a.rem_euclid(scalar.modulus()) >> c;
                return wrapped((shifted, shifted));
            }
            Operator::ShiftRight if a >= 0 && c >= 0 => (a >> d.min(64), b >> c),
            _ => return Some(range),
        };
        range.within(low, high)
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.low == self.high {
            write!(f, "{}", self.low)
        } else {
            write!(f, "{}..{}", self.low, self.high)
        }
    }
}
