//! The classes of a variable's values that no test tells apart: each constant that it is compared with, and the gaps
//! between those.

use std::collections::BTreeSet;

use crate::occam::interval::Interval;

#[derive(Clone, Copy)]
pub struct Classes<'c> {
    pub constants: &'c BTreeSet<i64>,
    /// All the values of its type.
    pub range: Interval,
}

impl Classes<'_> {
    fn of(self, value: i64) -> Interval {
        if self.constants.contains(&value) {
            return Interval::point(value);
        }
        let below = self.constants.range(..value).next_back();
        let above = self.constants.range(value..).next();
        Interval {
            low: below.map_or(i64::MIN, |below| below + 1).max(self.range.low),
            high: above.map_or(i64::MAX, |above| above - 1).min(self.range.high),
        }
    }

    /// All the classes that it touches, as one.
    pub fn widen(self, value: Interval) -> Interval {
        self.of(value.low).hull(self.of(value.high)).hull(value)
    }

    /// Its part in each class.
    pub fn split(self, value: Interval) -> Vec<Interval> {
        let mut parts = Vec::new();
        let mut low = value.low;
        loop {
            let high = self.of(low).high.clamp(low, value.high);
            parts.push(Interval { low, high });
            if high == value.high {
                return parts;
            }
            low = high + 1;
        }
    }
}
