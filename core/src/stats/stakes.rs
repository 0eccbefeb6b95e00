//! The evidence of the rule for stopping early: twelve products, each of which grows on average only
//! if a claim about the mean is true.

use super::{Bound, Interval};

const STAKES: usize = 12;

/// The greatest share of a product that one value may take away.
const GREATEST_LOSS: f64 = 0.95;

/// Products are kept between this and its inverse, so that their logarithms are finite.
const SMALLEST_PRODUCT: f64 = 1e-300;

/// One value, with the correction for how easy its case was guessed to be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observation {
    /// The least and the greatest that it can be. They differ only if it is unknown.
    pub value: Interval,
    /// The mean guess of all cases, less the guess of this one.
    pub shift: f64,
    /// The least and the greatest shift of any case.
    pub shifts: Interval,
}

impl Observation {
    pub(crate) fn without_shift(value: Interval) -> Self {
        Self { value, shift: 0.0, shifts: Interval::point(0.0) }
    }
}

/// The evidence that the mean of values in a range is beyond a bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stakes {
    pub claim: Bound,
    /// The distance from the bound to the end of the range that speaks against the claim.
    room: f64,
    /// How strongly each product follows a value.
    stakes: [f64; STAKES],
    products: [f64; STAKES],
}

impl Stakes {
    pub(crate) fn new(claim: Bound, [least, most]: [f64; 2]) -> Self {
        let room = match claim {
            Bound::AtLeast(bound) => bound - least,
            Bound::AtMost(bound) => most - bound,
        };
        let room = room.max(SMALLEST_PRODUCT);
        let stakes = core::array::from_fn(|index| {
            let share = (index as f64 + 0.5) / STAKES as f64;
            share * libm::sqrt(share) / room
        });
        Self { claim, room, stakes, products: [1.0; STAKES] }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn add(&mut self, observation: &Observation) {
        let factors = self.factors(observation);
        for (product, factor) in self.products.iter_mut().zip(factors) {
            *product = limited(*product * factor);
        }
    }

    /// The evidence of these values alone, each seen so many times.
    pub(super) fn of_counts(self, counts: [(f64, u32); 2]) -> Self {
        let mut logarithms = [0.0; STAKES];
        for (value, count) in counts {
            let factors = self.factors(&Observation::without_shift(Interval::point(value)));
            for (sum, factor) in logarithms.iter_mut().zip(factors) {
                *sum += f64::from(count) * libm::log(factor);
            }
        }
        Self { products: logarithms.map(|sum| limited(libm::exp(sum))), ..self }
    }

    /// The mean product. If the claim is false, its chance of ever reaching `x` is at most `1 / x`.
    pub(crate) fn evidence(&self) -> f64 {
        self.products.iter().sum::<f64>() / STAKES as f64
    }

    fn factors(&self, &Observation { value, shift, shifts }: &Observation) -> [f64; STAKES] {
        let (gain, worst_shift) = match self.claim {
            Bound::AtLeast(bound) => (value.lower + shift - bound, -shifts.lower),
            Bound::AtMost(bound) => (bound - value.upper - shift, shifts.upper),
        };
        let greatest_stake = GREATEST_LOSS / (self.room + worst_shift);
        self.stakes.map(|stake| 1.0 + stake.min(greatest_stake) * gain)
    }
}

fn limited(product: f64) -> f64 {
    product.clamp(SMALLEST_PRODUCT, 1.0 / SMALLEST_PRODUCT)
}

/// The bound between `proved` and `unproved` at which a claim stops being `is_proved`.
pub(crate) fn furthest_proved(
    mut proved: f64,
    mut unproved: f64,
    is_proved: impl Fn(f64) -> bool,
) -> f64 {
    // Each step reads every value again, and this many leave a billionth of the range.
    for _ in 0..30 {
        let middle = proved.midpoint(unproved);
        *(if is_proved(middle) { &mut proved } else { &mut unproved }) = middle;
    }
    proved
}
