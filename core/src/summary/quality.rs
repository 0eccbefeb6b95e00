//! The rows about how well the system did.

use alloc::{borrow::Cow, format, string::String, vec::Vec};
use core::fmt;

use super::{
    Figures, Highlights, MESSAGE, Page, Render, WIDTH, counted, headline, id, percent, printable,
    reason::tallied, text::more, why,
};
use crate::{
    measure::{self, Consistency, Quantity, Score, Scores, smallest},
    policy::{GateEvidence, Rule},
    record::{Item, RunResult},
};

const WORST_CASES: usize = 3;
const OTHER_METRICS: usize = 4;

/// The quantity that the summary is about: that of the gate which decided, if one did.
pub(super) struct Focus<'a, C, O> {
    run: &'a RunResult<C, O>,
    gate: Option<&'a GateEvidence>,
    pub quantity: Cow<'a, Quantity>,
    figures: Figures,
}

impl<'a, C, O> Focus<'a, C, O> {
    pub(super) fn of(run: &'a RunResult<C, O>) -> Self {
        let gate = run.leading_gate();
        let quantity = match gate {
            Some(gate) => Cow::Borrowed(&gate.rule.quantity),
            None => Cow::Owned(Quantity::success(&run.items)),
        };
        let figures = Figures::of(&quantity, gate.map(|gate| gate.rule.bound));
        Self { run, gate, quantity, figures }
    }

    pub(super) fn scores(&self) -> Scores<'_, C, O> {
        match self.rule() {
            Some(rule) => rule.scores(&self.run.items),
            None => Scores::new(&self.run.items, &self.quantity),
        }
    }

    pub(super) fn write(
        &self,
        page: &mut Page<'_, '_>,
        seen: &Highlights,
        render: Render<'_, O>,
    ) -> fmt::Result {
        page.row("Result", self.result(seen))?;
        page.row("Cases", self.cases(seen))?;
        page.top("Metrics", self.other_metrics(), OTHER_METRICS, "metric")?;
        page.row("Worst", self.worst(render))
    }

    fn rule(&self) -> Option<&'a Rule> {
        self.gate.map(|gate| &gate.rule)
    }

    fn result(&self, highlights: &Highlights) -> Vec<String> {
        let Highlights { total, confidence, these_cases, other_cases, .. } = *highlights;
        let seen = total.value().map(|it| tallied(&self.quantity, self.figures, total.tally, it));
        let unknown = (total.unknown > 0).then(|| {
            let counted_in = total.tally.samples() as usize == self.run.items.len();
            let fate = if counted_in { "counted as failed" } else { "left out" };
            format!("{} could not be scored ({fate})", counted(total.unknown, "trial"))
        });
        let example = unknown.as_ref().and_then(|_| self.first_unknown());
        let intervals =
            [("on these cases", these_cases), ("on other cases like these", other_cases)];
        let mut note = Some(format!(" (each end at {} confidence)", percent(confidence)));
        let intervals = intervals.into_iter().filter_map(|(question, interval)| {
            let span = self.figures.span(interval?);
            Some(format!("{question}: {span}{}", note.take().unwrap_or_default()))
        });
        let biased =
            self.run.stopped.map(|_| "the plain rate of a run that stops early is biased".into());
        seen.into_iter().chain(unknown).chain(example).chain(intervals).chain(biased).collect()
    }

    /// Why a trial could not be scored, since that is what stands between the user and a verdict.
    fn first_unknown(&self) -> Option<String> {
        let scale = self.scores().scale;
        let item = self.run.items.iter().find(|&item| scale.score([item]).unknown > 0)?;
        let metric = self.quantity.metric().and_then(|name| item.metric(name));
        let why = match (item.failure(), metric) {
            (None, None) => "the metric is missing",
            _ => why(item, &self.quantity).unwrap_or("the metric has no usable value"),
        };
        Some(format!("  such as {}: {}", id(&item.case().id), printable(headline(why), MESSAGE)))
    }

    fn cases(&self, highlights: &Highlights) -> impl Iterator<Item = String> {
        let kinds =
            highlights.consistency.map(|Consistency { always_pass, flaky, always_fail }| {
                format!("{always_pass} always passed, {flaky} flaky, {always_fail} always failed")
            });
        let repeats = highlights.repeats.map(|(k, all, any)| {
            let (all, any) = (self.figures.show(all), self.figures.show(any));
            format!("pass^{k} {all} (all {k} trials pass), pass@{k} {any} (at least one does)")
        });
        kinds.into_iter().chain(repeats)
    }

    fn other_metrics(&self) -> impl ExactSizeIterator<Item = String> {
        let mut scores = measure::by_metric(&self.run.items);
        self.quantity.metric().and_then(|metric| scores.remove(metric));
        scores.into_iter().map(|(name, score)| {
            let (successes, samples) = (score.tally.successes, score.tally.samples());
            let value = match score.value() {
                None => "unknown".into(),
                Some(mean) if score.is_mean() => {
                    format!("mean {} in {}", Figures::PLAIN.show(mean), counted(samples, "trial"))
                }
                Some(rate) => format!("{successes} of {samples} ({})", Figures::RATE.show(rate)),
            };
            format!("{}: {value}", id(name))
        })
    }

    /// The cases with a failure or, for a mean, on the wrong side of the bound.
    fn worst(&self, render: Render<'_, O>) -> Vec<String> {
        let (scores, mut count, mut lines) = (self.scores(), 0, Vec::new());
        let merit = |score: Score| score.value().map(|value| scores.scale.merit(value));
        let falls_short = |score: Score| match (self.rule(), score.value()) {
            (Some(rule), Some(mean)) if score.is_mean() => !rule.bound.holds(mean),
            _ => score.tally.failures > 0,
        };
        let short = scores.by_case().filter(|&(_, score)| falls_short(score));
        let worst =
            smallest(short.inspect(|_| count += 1), WORST_CASES, |&(_, score)| merit(score));
        for &(items, score) in &worst {
            let scored =
                items.iter().filter_map(|item| Some((item, merit(scores.scale.score([item]))?)));
            // Of equally bad trials, one with an output tells more.
            let example = smallest(scored, 1, |&(item, merit)| (merit, item.output().is_none()));
            let example = example.first().map(|&(item, _)| item);
            let result = match score.value() {
                Some(mean) if score.is_mean() => format!("mean {}", self.figures.show(mean)),
                _ => format!("{} of {}", score.tally.successes, score.tally.samples()),
            };
            let why = example.and_then(|item| why(item, &self.quantity)).map(headline);
            let why = why.map(|why| format!(": {}", printable(why, MESSAGE))).unwrap_or_default();
            lines.push(format!("{} ({result}){why}", id(&items[0].case().id)));
            if let Some((render, output)) = render.zip(example.and_then(Item::output)) {
                lines.push(format!("  output: {}", printable(&render(output), WIDTH)));
            }
        }
        lines.extend(more(count - worst.len(), "case"));
        lines
    }
}
