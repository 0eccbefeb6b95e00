//! The page of one run.

use std::io::{self, Write};

use serde::Serialize;
use trialrun::{
    Publication,
    measure::{self, Score, Top},
    summary::NumberFormat,
    view::View,
};

use super::{
    grid, page,
    time::{Histogram, Timeline},
    trial::Measurement,
};
use crate::report::{
    changes::{WorseCase, worse_cases},
    numbers::{count, trials},
    overview::Overview,
    text::{NAME, clipped},
};

/// How many metrics and tags are listed, and how many metrics of a run evaluator.
const LINES: usize = 30;
const MEASUREMENTS: usize = 200;

#[derive(Serialize)]
struct RunPage<'a> {
    #[serde(flatten)]
    overview: &'a Overview<'a>,
    worse: Top<WorseCase>,
    metrics: Top<Line>,
    tags: Top<Line>,
    evaluations: Vec<(String, Top<Measurement>)>,
    latency: Option<Histogram>,
    timeline: Option<Timeline>,
}

/// The score of a metric or a tag.
#[derive(Serialize)]
struct Line {
    name: String,
    value: String,
    rate: Option<f64>,
    samples: String,
}

impl Line {
    /// A run that stopped early is no fair sample, so it gets counts in place of rates.
    fn of((name, score): (&str, Score), is_stopped: bool) -> Self {
        let format = NumberFormat::new(!score.is_mean, None);
        let value = match score.value() {
            None => "unknown".into(),
            Some(mean) if score.is_mean => format!("mean {}", format.show(mean)),
            Some(_) if is_stopped => format!("{} passed", count(score.tally.successes)),
            Some(rate) => format.show(rate),
        };
        Self {
            name: clipped(name, NAME),
            value,
            rate: score.value().filter(|_| format.is_rate && !is_stopped),
            samples: trials(score),
        }
    }
}

pub(in crate::report) fn run<C: Serialize, O: Serialize>(
    view: &View<'_, C, O>,
    sinks: &[Publication],
    out: &mut impl Write,
) -> io::Result<()> {
    let (View { run, scoring, .. }, overview) = (view, Overview::of(view, sinks));
    let mut tags = Vec::from_iter(scoring.by_tag(&run.items));
    tags.sort_by(|a, b| scoring.sort_key(a.1.value()).total_cmp(&scoring.sort_key(b.1.value())));
    let evaluations = run.evaluations.iter().filter_map(|evaluation| {
        let metrics = evaluation.metrics.as_ref().ok()?.iter().map(Measurement::rounded);
        Some((clipped(&evaluation.name, NAME), Top::of(metrics, MEASUREMENTS)))
    });
    let mut metrics = measure::by_metric(&run.items);
    let is_stopped = run.stopped.is_some();
    // The verdict has the figure for its own metric, from the trials that counted.
    metrics.retain(|&name, _| !is_stopped || Some(name) != scoring.quantity.metric());
    let line = |score| Line::of(score, is_stopped);
    let data = RunPage {
        overview: &overview,
        worse: worse_cases(run.comparison()),
        metrics: Top::of(metrics.into_iter().map(line), LINES),
        tags: Top::of(tags.into_iter().map(line), LINES),
        evaluations: evaluations.collect(),
        latency: Histogram::of(&run.items),
        timeline: Timeline::of(run),
    };
    let replay = overview.replay.as_ref().map(|note| format!("; {note}")).unwrap_or_default();
    let headline = format!("{}: {}{replay}.", overview.verdict.title, overview.verdict.reason);
    page::write(&headline, out, |out| {
        page::block("run", &data, out)?;
        grid::write(view, &overview.errors.first, out)
    })
}
