//! The distribution functions that the gates need.

use core::f64::consts::{SQRT_2, TAU};

/// The `x` for which a standard normal variable is at most `x` with probability `p`.
pub fn normal_quantile(p: f64) -> f64 {
    symmetric_quantile(p, |x| libm::erfc(x / SQRT_2) / 2.0)
}

/// The same for Student's t with these degrees of freedom.
pub fn t_quantile(p: f64, freedom: u32) -> f64 {
    let df = f64::from(freedom);
    symmetric_quantile(p, |t| {
        let ratio = t * t / df;
        beta(df / 2.0, 0.5, 1.0 / (1.0 + ratio), 1.0 / (1.0 + 1.0 / ratio)) / 2.0
    })
}

/// Inverts the upper tail of a distribution that is symmetric about zero.
fn symmetric_quantile(p: f64, tail: impl Fn(f64) -> f64) -> f64 {
    let beyond = p.min(1.0 - p);
    libm::copysign(boundary(f64::MAX, |x| tail(x) >= beyond), p - 0.5)
}

/// The largest number in `0.0..limit` that is `inside`, which must hold up to some point and not
/// after it. Zero if there is none.
///
/// Positive floats sort as their bits do, so a binary search on the bits is exact at any scale.
pub(super) fn boundary(limit: f64, inside: impl Fn(f64) -> bool) -> f64 {
    let (mut low, mut high) = (0, limit.to_bits());
    for _ in 0..u64::BITS {
        let middle = u64::midpoint(low, high);
        *(if inside(f64::from_bits(middle)) { &mut low } else { &mut high }) = middle;
    }
    f64::from_bits(low)
}

/// The regularised incomplete beta function at `x`. The caller gives `y = 1 - x` too, since it can
/// often compute that without losing digits.
pub(super) fn beta(a: f64, b: f64, x: f64, y: f64) -> f64 {
    // The fraction converges quickly only on the near side of the mean.
    if x * (b + 1.0) < y * (a + 1.0) { near_tail(a, b, x, y) } else { 1.0 - near_tail(b, a, y, x) }
}

/// The continued fraction of DLMF 8.17.22, by Lentz's method.
fn near_tail(a: f64, b: f64, x: f64, y: f64) -> f64 {
    let (mut value, mut upper, mut lower) = (1.0, 1.0, 0.0);
    // Counts of 2³² take a few thousand rounds; the limit only ends a call that was given a NaN.
    for m in (0..100_000).map(f64::from) {
        let (before, k) = (value, a + 2.0 * m);
        let odd = -(a + m) * (a + b + m) * x / (k * (k + 1.0));
        let even = (m + 1.0) * (b - m - 1.0) * x / ((k + 1.0) * (k + 2.0));
        for term in [odd, even] {
            upper = 1.0 + term / upper;
            lower = 1.0 / (1.0 + term * lower);
            value *= upper * lower;
        }
        if (1.0 - 1e-15..1.0 + 1e-15).contains(&(value / before)) {
            break;
        }
    }
    density(a, b, x, y) / (a * value)
}

/// `xᵃ yᵇ / B(a, b)`, arranged around Stirling's formula: the logarithms of the gamma functions
/// themselves are so large at 10⁹ trials that their difference has few digits left.
fn density(a: f64, b: f64, x: f64, y: f64) -> f64 {
    let (n, excess) = (a + b, x * b - y * a);
    let power = |a: f64, x: f64, excess: f64| match excess / a {
        close @ -0.5.. => a * libm::log1p(close),
        _ => a * libm::log(x * n / a),
    };
    let exponent = power(a, x, excess) + power(b, y, -excess);
    let correction = stirling_error(n) - stirling_error(a) - stirling_error(b);
    libm::sqrt(a * b / (TAU * n)) * libm::exp(exponent + correction)
}

/// What Stirling's formula leaves out of `ln Γ(z)`.
fn stirling_error(z: f64) -> f64 {
    match z {
        1e4.. => 1.0 / (12.0 * z),
        _ => libm::lgamma(z) - (z - 0.5) * libm::log(z) + z - libm::log(TAU) / 2.0,
    }
}
