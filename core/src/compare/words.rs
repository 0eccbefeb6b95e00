//! A comparison in words.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use super::{Change, Comparison, Table};
use crate::{
    Decision,
    policy::least,
    stats::{Interval, bounded},
    summary::{Figures, Page, counted, id, percent, subject},
};

/// How many cases a row names.
const NAMED: usize = 5;

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = Page::new(f, self.decision, &self.reason())?;
        page.row("Note", self.notes.iter().cloned())?;
        let figures = Figures::of(self.quantity(), None);
        if let Some(table @ Table { both, base_only, new_only, neither }) = self.table {
            let p = Figures::PLAIN.show(table.p_value());
            page.row(
                "Passed in",
                [
                    format!(
                        "both {both}, base only {base_only}, new only {new_only}, neither {neither}"
                    ),
                    format!("p = {p} (exact McNemar test, two-sided)"),
                ],
            )?;
        }
        let scale = self.settings.scale();
        let losses = self.changes.partition_point(|it| scale.merit(it.new) < scale.merit(it.base));
        let (worse, better) = self.changes.split_at(losses);
        let line = |it: &Change| {
            format!("{}: {} to {}", id(&it.id), figures.show(it.base), figures.show(it.new))
        };
        page.top("Worse", worse.iter().map(line), NAMED, "case")?;
        page.top("Better", better.iter().rev().map(line), NAMED, "case")?;
        page.row("Removed", names(&self.only_in_base, "only in the base run"))?;
        page.row("Added", names(&self.only_in_new, "only in the new run"))?;
        page.row("Edited", names(&self.edited, "with another value in the new run"))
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
        let (what, figures) = (subject(self.quantity()), Figures::of(self.quantity(), None));
        let Some((base, new)) = self.means else {
            return format!("no case gives {what} in both runs");
        };
        let (base, new, cases) =
            (figures.show(base), figures.show(new), counted(self.cases, "case"));
        let seen = format!("{what} went from {base} to {new} on {cases}");
        match (self.interval, self.unscored) {
            _ if self.stopped_early => {
                format!("{seen}, but a run that stopped early is not a fair sample")
            }
            (_, trials @ 1..) => {
                format!("{seen}, but {} could not be scored", counted(trials, "trial"))
            }
            (Some(interval), _) => format!("{seen}, {}", self.claim(interval)),
            (None, _) if self.cases == 1 => format!("{seen}, too few for an interval"),
            (None, _) => format!("{seen}; an interval needs the range of the metric"),
        }
    }

    /// About how many cases would settle the regression gate, if they differed as these do.
    pub fn cases_to_settle(&self) -> Option<u32> {
        let (bound, [a, b]) = (self.bound()?, self.quantity().range()?);
        let (mean, variance) = (self.difference()?, self.differences.variance()?);
        least(self.cases + 1, |cases| {
            let interval = bounded(mean, variance, cases, [a - b, b - a], self.settings.confidence);
            interval.is_some_and(|interval| bound.decide(interval) != Decision::Inconclusive)
        })
    }

    fn claim(&self, Interval { lower, upper }: Interval) -> String {
        let figures = Figures::of(self.quantity(), self.bound());
        let (lower, upper) = (figures.change(lower), figures.change(upper));
        let sure = percent(self.settings.confidence);
        let claim = format!(
            "so the true change is between {lower} and {upper} (each end at {sure} confidence)"
        );
        let Some(bound) = self.bound() else { return claim };
        let claim = format!("{claim}; the limit is {}", figures.change(bound.value()));
        match (self.decision, self.cases_to_settle()) {
            (Decision::Inconclusive, Some(cases)) => {
                format!("{claim}, and about {cases} cases would settle it")
            }
            _ => claim,
        }
    }
}
