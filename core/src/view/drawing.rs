//! Changes and their intervals drawn in characters, for the formats that have only text.

use alloc::{format, string::String, vec::Vec};

use crate::{
    stats::{Bound, Interval},
    summary::NumberFormat,
};

/// How many characters a drawing has.
const WIDTH: usize = 21;

/// A change to draw, as in `  ┊ ──●─┼─`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drawing {
    /// What was seen.
    pub change: f64,
    /// Where the true change plausibly lies.
    pub interval: Option<Interval>,
    /// How changes are written, with the margin as its bound.
    pub format: NumberFormat,
}

impl Drawing {
    /// The smallest range that holds zero and all that `drawings` show.
    pub fn axis(drawings: &[Self]) -> Interval {
        let values = drawings.iter().flat_map(|it| {
            let ends = it.interval.into_iter().flat_map(|it| [it.lower, it.upper]);
            ends.chain([it.change]).chain(it.margin())
        });
        values.fold(Interval::point(0.0), |axis, it| Interval {
            lower: axis.lower.min(it),
            upper: axis.upper.max(it),
        })
    }

    /// The text of each, all on one [axis](Self::axis).
    pub fn texts(drawings: &[Self]) -> Vec<String> {
        let axis = Self::axis(drawings);
        drawings.iter().map(|drawing| drawing.text(axis)).collect()
    }

    /// What its marks mean, as a sentence without its full stop.
    pub fn key(&self) -> String {
        let margin =
            self.margin().map(|it| format!(", and ┊ is the margin at {}", self.format.show(it)));
        format!("● is what was seen, │ is no change{}", margin.unwrap_or_default())
    }

    fn margin(&self) -> Option<f64> {
        self.format.bound.map(Bound::value).filter(|&margin| margin != 0.0)
    }

    fn text(&self, Interval { lower: left, upper: right }: Interval) -> String {
        let at = |value: f64| {
            let share = if left < right { (value - left) / (right - left) } else { 0.5 };
            libm::round(share * (WIDTH - 1) as f64) as usize
        };
        let mut marks = [' '; WIDTH];
        if let Some(Interval { lower, upper }) = self.interval {
            (at(lower)..=at(upper)).for_each(|place| marks[place] = '─');
        }
        let zero = if marks[at(0.0)] == ' ' { '│' } else { '┼' };
        if let Some(margin) = self.margin() {
            marks[at(margin)] = '┊';
        }
        marks[at(0.0)] = zero;
        marks[at(self.change)] = '●';
        String::from_iter(marks)
    }
}
