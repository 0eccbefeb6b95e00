//! A comparison in words.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use super::{Change, Comparison, Differences, Table, comparison::Doubt};
use crate::{
    Decision,
    measure::Scoring,
    policy::{Over, smallest_size},
    stats::{Bound, Interval, Risk},
    summary::{NumberFormat, Rows, limited, percent, subject},
    text::{counted, id},
};

/// How many cases a row names.
const NAMED: usize = 5;

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Rows::new(self.decision, &self.reason());
        self.add_rows(&mut rows);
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
        let Some(seen) = self.observation() else {
            return format!("no case gives {} in both runs", subject(&self.scoring().quantity));
        };
        let reason = match (self.interval, self.doubt) {
            (_, Some(doubt)) => format!("{seen}, but {}", self.explain(doubt)),
            (Some(interval), _) => format!("{seen}, {}", self.conclusion(interval)),
            (None, _) if self.settings.width().is_some() => {
                format!("{seen}, too few for an interval")
            }
            (None, _) => format!("{seen}; an interval needs the range of the metric"),
        };
        match self.only_in_new.len() {
            0 => reason,
            added => format!(
                "{reason}; this says nothing of {} that the base lacks",
                counted(added, "case")
            ),
        }
    }

    /// About how many cases would settle the regression gate across cases, if they differed as
    /// these do.
    pub fn cases_to_settle(&self) -> Option<u32> {
        self.size_to_settle(Over::Cases)
    }

    /// About how many trials of each case, in each run, would settle the regression gate on these
    /// cases, if results went on as they were seen.
    pub fn trials_to_settle(&self) -> Option<u32> {
        self.size_to_settle(Over::Trials)
    }

    fn size_to_settle(&self, over: Over) -> Option<u32> {
        let (differences, risk) = self.sample?;
        differences.size_to_settle(self.bound()?, over, risk)
    }

    /// How to write a change between the runs.
    pub fn change_format(&self) -> NumberFormat {
        NumberFormat::of_change(self.scoring(), self.bound())
    }

    fn add_rows(&self, rows: &mut Rows) {
        let span = |about, interval| format!("{about}: {}", self.span(interval, "to"));
        let these = self.these_cases.map(|it| span("on these cases", it));
        let others = self.other_cases.map(|it| span("on other cases like these", it));
        rows.add("Change", these.into_iter().chain(others));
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
    }

    /// `"terse" scored 2 points worse than "main" on 50 cases (the pass rate went from 84% to 82%)`.
    fn observation(&self) -> Option<String> {
        let (scoring, format) = (self.scoring(), NumberFormat::of(self.scoring()));
        let (gain, means) = (scoring.sort_key(self.difference()), self.means?);
        let how = match gain {
            0.0 => "the same as".into(),
            ..0.0 => format!("{} worse than", amount(scoring, -gain)),
            _ => format!("{} better than", amount(scoring, gain)),
        };
        let [base, new] = [(0, "the base run"), (1, "the new run")].map(|(side, whole_run)| {
            self.variants[side].as_ref().map_or(whole_run.into(), |it| format!("\"{}\"", id(it)))
        });
        let cases = counted(self.cases, "case");
        let sample = match self.decided_after {
            Some(trials) => format!("in the first {} of {cases}", counted(trials, "trial")),
            None => format!("on {cases}"),
        };
        let (what, from, to) =
            (subject(&scoring.quantity), format.show(means.0), format.show(means.1));
        Some(format!("{new} scored {how} {base} {sample} ({what} went from {from} to {to})"))
    }

    fn explain(&self, doubt: Doubt) -> String {
        match doubt {
            Doubt::StoppedEarly if self.interval.is_some() => {
                "the run stopped before the comparison could tell".into()
            }
            Doubt::StoppedEarly => "a run that stopped early is not a fair sample".into(),
            Doubt::SameRun => "both are the same run".into(),
            Doubt::OtherCases => {
                let cases = counted(self.only_in_base.len() + self.edited.len(), "case");
                format!("the new run lacks or has edited {cases} of the base run")
            }
            Doubt::Replayed => "outputs of the new run came from a cache, and test nothing".into(),
            Doubt::Errors => {
                "it may pass only thanks to trials of the base that ended in an error".into()
            }
            Doubt::NothingPassed => "no trial passed, so there is nothing to compare".into(),
        }
    }

    fn conclusion(&self, interval: Interval) -> String {
        let (over, sure) = (self.settings.over, percent(self.settings.confidence));
        let about = if over == Over::Cases { "other cases like these" } else { "these cases" };
        let span = self.span(interval, "and");
        let mut claim = format!(
            "the true change on {about} is between {span}, with {sure} confidence in each end"
        );
        if self.unscored > 0 {
            claim += &format!(
                " and allowing for {} that could not be scored",
                counted(self.unscored, "trial")
            );
        }
        let worse = match self.settings.margin {
            None => return format!("so {claim}"),
            Some(0.0) => "worse".into(),
            Some(margin) => {
                format!("worse by more than the allowed {}", amount(self.scoring(), margin))
            }
        };
        match self.decision {
            Decision::Inconclusive if self.rests_on_unknowns() => {
                format!("and may be {worse}: {claim}; find out why they could not")
            }
            Decision::Passed => format!("so it is not {worse}: {claim}"),
            Decision::Failed => format!("so it is {worse}: {claim}"),
            _ => format!("and may be {worse}: {claim}; {}", self.advice()),
        }
    }

    fn rests_on_unknowns(&self) -> bool {
        self.sample.is_some_and(|(differences, risk)| {
            differences.rests_on_unknowns(self.settings.over, risk)
        })
    }

    fn advice(&self) -> String {
        let (over, size) = (self.settings.over, self.size_to_settle(self.settings.over));
        let is_recorded = self.variants[0].is_none() && over != Over::Cases;
        match size {
            Some(_) if is_recorded => format!("in both runs, {}", settling(size, over)),
            _ => settling(size, over),
        }
    }

    fn span(&self, Interval { lower, upper }: Interval, joint: &str) -> String {
        let format = self.change_format();
        let unit = if format.is_rate { " points" } else { "" };
        format!("{} {joint} {}{unit}", format.show(lower), format.show(upper))
    }
}

impl Differences {
    /// The smallest larger [size](Self::size) that decides on `bound`.
    fn size_to_settle(self, bound: Bound, over: Over, risk: Risk) -> Option<u32> {
        smallest_size(self.size(over) + 1, |size| {
            let interval = self.interval_at(size, over, risk);
            interval.is_some_and(|interval| bound.decide(interval) != Decision::Inconclusive)
        })
    }
}

/// The size of a change: `5 points` of a rate, or a plain number.
pub(crate) fn amount(scoring: &Scoring, change: f64) -> String {
    match scoring.quantity.is_rate() {
        true => counted(NumberFormat::PLAIN.show(change * 100.0), "point"),
        false => NumberFormat::PLAIN.show(change),
    }
}

/// What would settle a comparison, given the size that it needs.
pub(crate) fn settling(size: Option<u32>, over: Over) -> String {
    let each = if over == Over::Cases { Over::Cases } else { Over::EachCase };
    match size {
        Some(size) => format!("about {} would settle it", each.counted(size)),
        None => "more trials would not settle it, but a wider margin might".into(),
    }
}
