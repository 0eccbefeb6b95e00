//! What a check found, and the form in which texts are compared.

use std::sync::Arc;

use trialrun::{Metric, MetricValue};
use unicode_normalization::UnicodeNormalization;

/// Removes the differences of typography: the kind of line end, space, hyphen and quotation mark,
/// characters of no width, and whether an accent is a character of its own.
pub(super) fn canonical(text: &str) -> String {
    let plain = |it| match it {
        '\u{AD}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2060}' | '\u{FEFF}' => None,
        '\u{A0}' | '\u{2000}'..='\u{200A}' | '\u{202F}' => Some(' '),
        '\u{2010}' | '\u{2011}' => Some('-'),
        '‘' | '’' | 'ʼ' => Some('\''),
        '“' | '”' | '„' => Some('"'),
        _ => Some(it),
    };
    let text = text.replace("\r\n", "\n");
    if text.is_ascii() { text } else { text.chars().filter_map(plain).nfc().collect() }
}

/// What a check found, and why.
pub(super) struct Finding {
    pub holds: Option<bool>,
    pub reason: String,
}

impl Finding {
    pub(super) fn new(holds: bool, reason: impl Into<String>) -> Self {
        Self { holds: Some(holds), reason: reason.into() }
    }

    pub(super) fn unknown(reason: impl ToString) -> Self {
        Self { holds: None, reason: reason.to_string() }
    }

    /// The result of comparing two values, each of which is short enough to show.
    pub(super) fn compared(are_equal: bool, expected: &str, found: &str) -> Self {
        match are_equal {
            true => Self::new(true, format!("found {found}")),
            false => Self::new(false, format!("expected {expected}, found {found}")),
        }
    }

    pub(super) fn named(self, name: &Arc<str>) -> Metric {
        Metric::new(name.clone(), MetricValue::Boolean(self.holds)).because(self.reason)
    }
}
