//! The web pages. Each is the files of `../page` and some JSON, whose form is in `data.d.ts`.
//!
//! Every number and sentence is worked out here or in the core. The script only draws and filters.

mod comparison;
mod grid;
mod time;
mod trial;

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
pub(super) use comparison::write as comparison;
use serde::Serialize;
use serde_json::ser::Formatter;
use sha2::{Digest, Sha256};
use trialrun::{
    Publication, RunResult,
    measure::{self, Score},
};

use self::{
    grid::Grid,
    time::{Histogram, Timeline},
    trial::Measurement,
};
use super::{
    Out,
    figure::{Axis, count},
    focus::Focus,
    overview::{NAME, Overview},
    text::clipped,
};

const PAGE: &str = include_str!("../page/page.html");
const STYLES: [&str; 5] = [
    include_str!("../page/page.css"),
    include_str!("../page/verdict.css"),
    include_str!("../page/charts.css"),
    include_str!("../page/cases.css"),
    include_str!("../page/panel.css"),
];
/// Each after those that it imports.
const MODULES: [&str; 8] = [
    include_str!("../page/dom.js"),
    include_str!("../page/interval.js"),
    include_str!("../page/charts.js"),
    include_str!("../page/trial.js"),
    include_str!("../page/grid.js"),
    include_str!("../page/run.js"),
    include_str!("../page/comparison.js"),
    include_str!("../page/main.js"),
];

/// How many metrics and tags are listed, and how many metrics of a run evaluator.
const LINES: usize = 30;
const MEASUREMENTS: usize = 200;

/// The first of some things, and how many there are.
#[derive(Serialize)]
struct List<T> {
    first: Vec<T>,
    total: usize,
}

impl<T> List<T> {
    fn of(all: impl ExactSizeIterator<Item = T>, kept: usize) -> Self {
        Self { total: all.len(), first: all.take(kept).collect() }
    }
}

impl<T> List<io::Result<T>> {
    fn transpose(self) -> io::Result<List<T>> {
        Ok(List { first: self.first.into_iter().collect::<io::Result<_>>()?, total: self.total })
    }
}

#[derive(Serialize)]
struct RunPage<'a> {
    #[serde(flatten)]
    overview: &'a Overview<'a>,
    metrics: List<Line>,
    tags: List<Line>,
    evaluations: Vec<(String, List<Measurement<'a>>)>,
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
        let axis = if score.is_mean() { Axis::PLAIN } else { Axis::RATE };
        Self {
            name: clipped(name, NAME).into(),
            value: score.value().map_or("unknown".into(), |value| axis.show(value)),
            rate: score.value().filter(|_| axis.is_rate),
            samples: count(score.tally.samples()),
        }
    }
}

pub(super) fn run<C: Serialize, O: Serialize>(
    run: &RunResult<C, O>,
    sinks: &[Publication],
    out: &mut Out<'_>,
) -> io::Result<()> {
    let focus = Focus::of(run);
    let overview = Overview::of(run, sinks, &focus);
    let mut tags = Vec::from_iter(focus.scores(&run.items).by_tag());
    tags.sort_by(|(_, a), (_, b)| focus.merit(*a).total_cmp(&focus.merit(*b)));
    let evaluations = run.evaluations.iter().filter_map(|evaluation| {
        let metrics = evaluation.metrics.as_ref().ok()?.iter().map(Measurement::rounded);
        Some((clipped(&evaluation.name, NAME).into(), List::of(metrics, MEASUREMENTS)))
    });
    let data = RunPage {
        overview: &overview,
        metrics: List::of(measure::by_metric(&run.items).into_iter().map(Line::of), LINES),
        tags: List::of(tags.into_iter().map(Line::of), LINES),
        evaluations: evaluations.collect(),
        latency: Histogram::of(&run.items),
        timeline: Timeline::of(run),
    };
    let replay = overview.replay.as_ref().map(|note| format!("; {note}")).unwrap_or_default();
    let headline = format!("{}: {}{replay}.", overview.decision, overview.reason);
    page(&headline, out, |out| {
        block("run", out, |out| embed(&data, out))?;
        Grid::new(run, &focus).write(out)
    })
}

/// Writes the page around `data`. The headline is for readers whose browser runs no script.
fn page(
    headline: &str,
    out: &mut Out<'_>,
    data: impl FnOnce(&mut Out<'_>) -> io::Result<()>,
) -> io::Result<()> {
    // A browser hashes the text after it has made every line end a line feed.
    let unix = |text: &str| text.replace("\r\n", "\n");
    let script = MODULES.map(|module| without_imports(&unix(module)).to_owned()).concat();
    let style = unix(&STYLES.concat());
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let mut data = Some(data);
    for (index, part) in PAGE.split("@@").enumerate() {
        match part {
            text if index % 2 == 0 => out.write_all(text.as_bytes()),
            "style-hash" => write!(out, "{}", hash(&style)),
            "script-hash" => write!(out, "{}", hash(&script)),
            "style" => write!(out, "<style>{style}</style>"),
            "script" => write!(out, "<script type=\"module\">{script}</script>"),
            "headline" => write!(out, "{}", headline.replace('&', "&amp;").replace('<', "&lt;")),
            _ => data.take().map_or(Ok(()), |data| data(out)),
        }?;
    }
    Ok(())
}

/// The modules become one, in which what they import from each other is already in scope.
fn without_imports(module: &str) -> &str {
    module.rsplit_once(".js\";\n").map_or(module, |(_, body)| body)
}

/// An element that holds JSON, which browsers never run.
fn block(
    id: &str,
    out: &mut Out<'_>,
    json: impl FnOnce(&mut Out<'_>) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, "<script type=\"application/json\" id=\"{id}-data\">")?;
    json(out)?;
    writeln!(out, "</script>")
}

/// Writes JSON with no `<` in it, which is all that could end a [`block`].
fn embed(value: &impl Serialize, out: impl Write) -> io::Result<()> {
    struct NoMarkup;

    impl Formatter for NoMarkup {
        fn write_string_fragment<W: ?Sized + Write>(
            &mut self,
            out: &mut W,
            text: &str,
        ) -> io::Result<()> {
            let mut pieces = text.as_bytes().split(|&byte| byte == b'<');
            out.write_all(pieces.next().unwrap_or_default())?;
            pieces
                .try_for_each(|piece| out.write_all(br"\u003c").and_then(|()| out.write_all(piece)))
        }
    }

    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, NoMarkup))?)
}
