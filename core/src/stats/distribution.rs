//! The distribution functions that the gates need.

use core::f64::consts::SQRT_2;

/// The `x` for which a standard normal variable is at most `x` with probability `p`.
pub fn normal_quantile(p: f64) -> f64 {
    symmetric_quantile(p, |x| libm::erfc(x / SQRT_2) / 2.0)
}

/// Inverts the upper tail of a distribution that is symmetric about zero.
fn symmetric_quantile(p: f64, tail: impl Fn(f64) -> f64) -> f64 {
    let beyond = p.min(1.0 - p);
    libm::copysign(boundary(f64::MAX, |x| tail(x) >= beyond), p - 0.5)
}

/// The largest number in `0.0..limit` that is `inside`, which must hold up to some point and not
/// after it. Zero if there is none.
///
/// Positive floats are ordered as their bits are, so 63 halvings find the last digit at any scale.
pub(super) fn boundary(limit: f64, inside: impl Fn(f64) -> bool) -> f64 {
    let (mut low, mut high) = (0, limit.to_bits());
    for _ in 0..u64::BITS {
        let middle = u64::midpoint(low, high);
        *(if inside(f64::from_bits(middle)) { &mut low } else { &mut high }) = middle;
    }
    f64::from_bits(low)
}
