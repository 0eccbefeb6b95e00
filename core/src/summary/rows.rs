//! The layout of a summary: a verdict, then labelled rows.

use alloc::{format, string::String};

use crate::{Decision, record::Outcome, text::counted};

/// The width of a row's label, and of the text beside it.
const LABEL: usize = 11;
const COLUMN: usize = 89;

/// A summary that is being written. It does not end in a line break.
pub(crate) struct Rows(pub String);

impl Rows {
    pub(crate) fn new(decision: Decision, reason: &str) -> Self {
        let verdict = match decision {
            Decision::Passed => "PASSED",
            Decision::Failed => "FAILED",
            Decision::Inconclusive => "INCONCLUSIVE",
            Decision::NotEvaluated => "NO VERDICT",
        };
        Self(format!("{verdict}: {reason}."))
    }

    /// The start of the summary of `outcome`.
    pub(crate) fn of<C, O>(outcome: &Outcome<C, O>) -> Self {
        let Some(planned) = outcome.result.unfinished else {
            return Self::new(outcome.decision(), &outcome.result.reason());
        };
        let finished = outcome.parts().iter().map(|it| it.items().len()).sum::<usize>();
        let finished = counted(finished, "trial");
        Self(format!(
            "UNFINISHED: {finished} of {planned} finished so far, so there is no verdict."
        ))
    }

    /// Adds a row, unless there are no lines. A blank line comes before the first row.
    pub(crate) fn add(&mut self, mut label: &str, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            let gap = if self.0.contains('\n') { "\n" } else { "\n\n" };
            self.0 += &format!("{gap}{label:LABEL$}{line}");
            label = "";
        }
    }
}

/// The first `limit` lines, and one more that counts the rest.
pub(crate) fn limited(
    lines: impl ExactSizeIterator<Item = String>,
    limit: usize,
    noun: &str,
) -> impl Iterator<Item = String> {
    let rest = more(lines.len().saturating_sub(limit), noun);
    lines.take(limit).chain(rest)
}

/// `and 3 more cases`, unless there are none.
pub(super) fn more(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("and {}", counted(count, &format!("more {noun}"))))
}

/// Breaks a sentence between words, to fit beside a label.
pub(super) fn wrapped(text: &str) -> String {
    let (mut lines, mut used) = (String::new(), 0);
    for word in text.split_inclusive(' ') {
        if used > 0 && used + word.trim_end().chars().count() > COLUMN {
            lines = format!("{}\n{:LABEL$}  ", lines.trim_end(), "");
            used = 2;
        }
        lines += word;
        used += word.chars().count();
    }
    lines
}
