//! The latency histogram and the timeline. Their size does not grow with the run.

use std::time::Duration;

use serde::Serialize;
use trialrun::{Attempt, Item, RunResult, Timestamp, measure::Latency};

use crate::report::numbers::millis;

const BINS: usize = 36;
const SLICES: usize = 240;

/// How long the last attempt of each trial took, in milliseconds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Histogram {
    least: f64,
    most: f64,
    /// Whether each bin is wider than the last by a factor, as a long tail needs.
    is_log: bool,
    counts: Vec<u32>,
    median: f64,
    p90: f64,
}

impl Histogram {
    pub(super) fn of<C, O>(items: &[Item<C, O>]) -> Option<Self> {
        let Latency { p50, p90, max, .. } = Latency::of(items)?;
        let last = items.iter().filter_map(|item| item.attempts().rfind(Attempt::counts));
        let times = last.map(|attempt| millis(attempt.duration));
        let (least, most) = (times.clone().reduce(f64::min)?.max(0.001), millis(max));
        if most <= least {
            return None;
        }
        let is_log = most > 10.0 * least;
        let scale = |time: f64| if is_log { time.ln() } else { time };
        let (start, width) = (scale(least), (scale(most) - scale(least)) / BINS as f64);
        let mut counts = vec![0; BINS];
        times
            .for_each(|time| counts[(((scale(time) - start) / width) as usize).min(BINS - 1)] += 1);
        Some(Self { least, most, is_log, counts, median: millis(p50), p90: millis(p90) })
    }
}

/// How many trials were running or waiting in each slice of the run.
#[derive(Serialize)]
pub(super) struct Timeline {
    /// In milliseconds, without the gaps before resumes.
    span: f64,
    succeeded: Series,
    failed: Series,
    parked: Series,
    /// The share of each slice for which a rate limit paused the whole run.
    paused: Series,
}

#[derive(Serialize)]
struct Series {
    /// In milliseconds.
    total: f64,
    levels: Vec<f32>,
}

impl Timeline {
    pub(super) fn of<C, O>(run: &RunResult<C, O>) -> Option<Self> {
        let clock = clock(run);
        let end = |attempt: &Attempt| clock(attempt.started_at) + attempt.duration;
        let span = run.items.iter().flat_map(Item::attempts).map(|it| end(&it)).max()?;
        if span.is_zero() {
            return None;
        }
        let [mut succeeded, mut failed, mut parked, mut paused] = [(); 4].map(|()| Load::new(span));
        let mut pauses = Vec::new();
        for item in &run.items {
            let mut parked_at = None;
            for attempt in item.attempts() {
                let (from, to) = (clock(attempt.started_at), end(&attempt));
                if let Some(since) = parked_at.replace(to) {
                    parked.add(since, from);
                }
                if attempt.failure.is_none() { &mut succeeded } else { &mut failed }.add(from, to);
                let wait = attempt.retry_after.filter(|_| attempt.is_throttled());
                pauses.extend(wait.map(|wait| (to, to.saturating_add(wait).min(span))));
            }
        }
        // Pauses that overlap are one pause.
        pauses.sort_unstable();
        let mut counted_to = Duration::ZERO;
        for (from, to) in pauses {
            paused.add(from.max(counted_to), to);
            counted_to = counted_to.max(to);
        }
        let [succeeded, failed, parked, paused] =
            [succeeded, failed, parked, paused].map(Load::series);
        Some(Self { span: millis(span), succeeded, failed, parked, paused })
    }
}

/// The time for which a run had been running. It stands still from a stop to the resume.
fn clock<C, O>(run: &RunResult<C, O>) -> impl Fn(Timestamp) -> Duration {
    let read = |stretches: &[(Timestamp, Duration)], at: Timestamp| {
        let stretch = stretches.iter().rfind(|&&(began, _)| began <= at);
        stretch.map_or(Duration::ZERO, |&(began, read)| read + at.since(began))
    };
    let attempts = run.items.iter().flat_map(Item::attempts);
    let first = attempts.clone().map(|it| it.started_at).fold(run.started_at, Timestamp::min);
    // When each stretch of the run began, and what the clock read then.
    let mut stretches = vec![(first, Duration::ZERO)];
    for &resumed in &run.resumed_at {
        let before = attempts.clone().filter(|attempt| attempt.started_at < resumed);
        let last = before.map(|it| read(&stretches, it.started_at) + it.duration).max();
        stretches.push((resumed, last.unwrap_or_default()));
    }
    move |at| read(&stretches, at)
}

/// The mean number of time spans that overlap each slice. Adding a span takes constant time.
struct Load {
    span: Duration,
    total: Duration,
    /// By how much each slice's mean is above that of the slice before.
    rises: [f64; SLICES + 2],
}

impl Load {
    fn new(span: Duration) -> Self {
        Self { span, total: Duration::ZERO, rises: [0.0; SLICES + 2] }
    }

    fn add(&mut self, from: Duration, to: Duration) {
        if to <= from {
            return;
        }
        self.total = self.total.saturating_add(to - from);
        for (time, rise) in [(from, 1.0), (to, -1.0)] {
            let at = time.div_duration_f64(self.span).min(1.0) * SLICES as f64;
            self.rises[at as usize] += rise * (1.0 - at.fract());
            self.rises[at as usize + 1] += rise * at.fract();
        }
    }

    fn series(self) -> Series {
        let levels = self.rises[..SLICES].iter().scan(0.0, |level, rise| {
            *level += rise;
            Some(((*level * 1e3).round() / 1e3).max(0.0) as f32)
        });
        Series { total: millis(self.total), levels: levels.collect() }
    }
}
