//! What model calls consumed.

use core::{iter::Sum, ops::AddAssign};

/// Tokens and money spent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase", default))]
pub struct Usage {
    /// Tokens sent.
    pub input_tokens: u64,
    /// Tokens received.
    pub output_tokens: u64,
    /// The price, in the caller's currency.
    pub cost: f64,
    /// Replies that came from a cache, and so cost nothing.
    pub replayed: u64,
}

impl Usage {
    /// Tokens with no price.
    pub fn tokens(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Sets the price.
    #[must_use]
    pub fn cost(self, cost: f64) -> Self {
        Self { cost, ..self }
    }

    /// Whether nothing was reported.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Counts saturate. A cost that would make the total infinite or NaN is left out: JSON has no
/// spelling for either.
impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.replayed = self.replayed.saturating_add(other.replayed);
        self.cost = Some(self.cost + other.cost).filter(|sum| sum.is_finite()).unwrap_or(self.cost);
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
