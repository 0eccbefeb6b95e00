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
    numbers::trials,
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
    fn of((name, score): (&str, Score)) -> Self {
        let format = NumberFormat::new(!score.is_mean, None);
        Self {
            name: clipped(name, NAME),
            value: score.value().map_or("unknown".into(), |value| format.show(value)),
            rate: score.value().filter(|_| format.is_rate),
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
    let metrics = measure::by_metric(&run.items).into_iter();
    let data = RunPage {
        overview: &overview,
        worse: worse_cases(run.comparison()),
        metrics: Top::of(metrics.map(Line::of), LINES),
        tags: Top::of(tags.into_iter().map(Line::of), LINES),
        evaluations: evaluations.collect(),
        latency: Histogram::of(&run.items),
        timeline: Timeline::of(run),
    };
    let replay = overview.replay.as_ref().map(|note| format!("; {note}")).unwrap_or_default();
    let headline = format!("{}: {}{replay}.", overview.decision, overview.reason);
    page::write(&headline, out, |out| {
        page::block("run", &data, out)?;
        grid::write(view, out)
    })
}
