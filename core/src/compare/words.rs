//! A comparison in words.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use super::{Change, Comparison, Table, paired::Doubt};
use crate::{
    Decision,
    policy::smallest_size,
    stats::{Interval, bounded},
    summary::{NumberFormat, Rows, limited, percent, subject},
    text::{counted, id},
};

/// How many cases a row names.
const NAMED: usize = 5;

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Rows::new(self.decision, &self.reason());
        rows.add("Note", self.notes.iter().cloned());
        rows.add("Target", limited(self.target_changes.iter().cloned(), NAMED, "change"));
        if let Some(table @ Table { both, base_only, new_only, neither }) = self.table {
            let counts = format!(
                "both {both}, base only {base_only}, new only {new_only}, neither {neither}"
            );
            let p = NumberFormat::PLAIN.show(table.p_value());
            rows.add("Passed in", [counts, format!("p = {p} (exact McNemar test, two-sided)")]);
        }
        let ((worse, better), format) = (self.worse_and_better(), NumberFormat::of(self.scoring()));
        let line = |it: &Change| {
            format!("{}: {} to {}", id(&it.id), format.show(it.base), format.show(it.new))
        };
        rows.add("Worse", limited(worse.iter().map(line), NAMED, "case"));
        rows.add("Better", limited(better.iter().rev().map(line), NAMED, "case"));
        rows.add("Removed", names(&self.only_in_base, "only in the base run"));
        rows.add("Added", names(&self.only_in_new, "only in the new run"));
        rows.add("Edited", names(&self.edited, "with another value in the new run"));
        f.write_str(&rows.0)
    }
}

fn names(ids: &[String], what: &str) -> Option<String> {
    let named = Vec::from_iter(ids.iter().take(NAMED).map(|name| format!("{}", id(name))));
    let more = if ids.len() > NAMED { ", …" } else { "" };
    let cases = counted(ids.len(), "case");
    (!ids.is_empty()).then(|| format!("{cases} {what}: {}{more}", named.join(", ")))
}

impl Comparison {
    /// What changed and what follows from it, as a sentence without its full stop.
    pub fn reason(&self) -> String {
        let (what, format) = (subject(&self.scoring().quantity), NumberFormat::of(self.scoring()));
        let Some((base, new)) = self.means else {
            return format!("no case gives {what} in both runs");
        };
        let (base, new, cases) = (format.show(base), format.show(new), counted(self.cases, "case"));
        let seen = format!("{what} went from {base} to {new} on {cases}");
        match (self.interval, self.doubt) {
            (_, Some(doubt)) => format!("{seen}, but {}", self.explain(doubt)),
            (Some(interval), _) => format!("{seen}, {}", self.claim(interval)),
            (None, _) if self.cases == 1 => format!("{seen}, too few for an interval"),
            (None, _) => format!("{seen}; an interval needs the range of the metric"),
        }
    }

    /// About how many cases would settle the regression gate, if they differed as these do.
    pub fn cases_to_settle(&self) -> Option<u32> {
        let (bound, [a, b]) = (self.bound()?, self.scoring().quantity.range()?);
        let (mean, variance) = (self.difference()?, self.differences.variance()?);
        smallest_size(self.cases + 1, |cases| {
            let interval = bounded(mean, variance, cases, [a - b, b - a], self.settings.confidence);
            interval.is_some_and(|interval| bound.decide(interval) != Decision::Inconclusive)
        })
    }

    /// How to write a change between the runs.
    pub fn change_format(&self) -> NumberFormat {
        NumberFormat { is_change: true, bound: self.bound(), ..NumberFormat::of(self.scoring()) }
    }

    fn explain(&self, doubt: Doubt) -> String {
        match doubt {
            Doubt::StoppedEarly => "a run that stopped early is not a fair sample".into(),
            Doubt::OtherCases => {
                let cases = counted(self.only_in_base.len() + self.edited.len(), "case");
                format!("the new run lacks or has edited {cases} of the base run")
            }
            Doubt::Replayed => "outputs of the new run came from a cache, and test nothing".into(),
            Doubt::Unscored => format!("{} could not be scored", counted(self.unscored, "trial")),
            Doubt::Errors => {
                "it does not pass once the trials that ended in an error are left out of both runs"
                    .into()
            }
        }
    }

    fn claim(&self, Interval { lower, upper }: Interval) -> String {
        let format = self.change_format();
        let change = |value| format.show(value) + if format.is_rate { " points" } else { "" };
        let (lower, upper) = (change(lower), change(upper));
        let sure = percent(self.settings.confidence);
        let claim = format!(
            "so the true change is between {lower} and {upper} (each end at {sure} confidence)"
        );
        let Some(bound) = self.bound() else { return claim };
        let claim = format!("{claim}; the limit is {}", change(bound.value()));
        match (self.decision, self.cases_to_settle()) {
            (Decision::Inconclusive, Some(cases)) => {
                format!("{claim}, and about {cases} cases would settle it")
            }
            _ => claim,
        }
    }
}
