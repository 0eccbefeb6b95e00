//! Guessing each case's mean from its values so far. Correcting a value by its guess takes out the
//! variation between cases, which is no chance, and so a decision comes sooner.

use alloc::collections::BTreeMap;

use super::{Interval, Moments, Observation};

/// The guesses for a fixed set of cases, which take turns to give a value.
#[derive(Clone, Debug)]
pub(crate) struct Guesses {
    cases: u32,
    /// By the position of the case. Only cases with values are here, so memory follows those.
    seen: BTreeMap<u32, SeenCase>,
    /// The shift of a case with no values at the last guess, and the range of all shifts.
    unseen_shift: f64,
    shifts: Interval,
    /// How many values are left until the next guess.
    until_next: u32,
}

#[derive(Clone, Copy, Debug)]
struct SeenCase {
    history: Moments,
    own: Moments,
    shift: f64,
}

impl SeenCase {
    fn values(&self) -> Moments {
        let mut all = self.history;
        all.merge(self.own);
        all
    }
}

impl Guesses {
    /// For so many `cases`, starting from the values that an earlier run had for some of them.
    pub(crate) fn new(cases: u32, history: impl IntoIterator<Item = (u32, Moments)>) -> Self {
        let case = |history| SeenCase { history, own: Moments::default(), shift: 0.0 };
        let seen = history.into_iter().map(|(position, values)| (position, case(values))).collect();
        let shifts = Interval::point(0.0);
        let mut guesses = Self { cases, seen, unseen_shift: 0.0, shifts, until_next: cases };
        guesses.guess();
        guesses
    }

    /// `value` with the present shift of its case.
    pub(crate) fn correct(&self, case: u32, value: Interval) -> Observation {
        let shift = self.seen.get(&case).map_or(self.unseen_shift, |case| case.shift);
        Observation { value, shift, shifts: self.shifts }
    }

    /// Takes in the next value, or `None` for an unknown one.
    pub(crate) fn add(&mut self, case: u32, value: Option<f64>) {
        if let Some(value) = value {
            let ([history, own], shift) = (Default::default(), self.unseen_shift);
            self.seen.entry(case).or_insert(SeenCase { history, own, shift }).own.add(value);
        }
        self.until_next -= 1;
        if self.until_next == 0 {
            self.until_next = self.cases;
            self.guess();
        }
    }

    /// Goes on as if there had been no earlier run.
    pub(crate) fn forget_history(&mut self) {
        self.seen.values_mut().for_each(|case| case.history = Moments::default());
        self.guess();
    }

    fn guess(&mut self) {
        let pool = Pool::of(self.seen.values().map(SeenCase::values));
        let mut sum = 0.0;
        for case in self.seen.values_mut() {
            case.shift = -pool.distance_from_mean(case.values());
            sum += case.shift;
        }
        // The shifts of all cases add up to zero, so that they leave the mean as it is.
        self.unseen_shift = -sum / f64::from(self.cases.max(1));
        self.shifts = Interval::point(0.0);
        self.seen.values_mut().for_each(|case| case.shift += self.unseen_shift);
        let unseen = (self.seen.len() < self.cases as usize).then_some(self.unseen_shift);
        for shift in self.seen.values().map(|case| case.shift).chain(unseen) {
            self.shifts.lower = self.shifts.lower.min(shift);
            self.shifts.upper = self.shifts.upper.max(shift);
        }
    }
}

/// What the values of all cases together say about any one of them.
pub(crate) struct Pool {
    mean: f64,
    /// The correlation between two values of one case.
    correlation: f64,
}

impl Pool {
    pub(crate) fn of(cases: impl Iterator<Item = Moments>) -> Self {
        let (mut all, mut squares, mut freedom) = (Moments::default(), 0.0, 0.0);
        for case in cases {
            all.merge(case);
            if let Some(variance) = case.variance() {
                squares += variance * f64::from(case.count() - 1);
                freedom += f64::from(case.count() - 1);
            }
        }
        let correlation = match all.variance().filter(|&variance| variance > 0.0) {
            None => 0.0,
            // Until a case has two values, nothing says how alike they are.
            Some(_) if freedom == 0.0 => 0.5,
            Some(variance) => (1.0 - squares / freedom / variance).max(0.0),
        };
        Self { mean: all.mean().unwrap_or_default(), correlation }
    }

    /// How much a case's own `count` values weigh against the mean of all, from 0 to 1.
    pub(crate) fn weight(&self, count: u32) -> f64 {
        let count = f64::from(count);
        count * self.correlation / (1.0 + (count - 1.0) * self.correlation)
    }

    fn distance_from_mean(&self, case: Moments) -> f64 {
        case.mean().map_or(0.0, |mean| self.weight(case.count()) * (mean - self.mean))
    }
}
