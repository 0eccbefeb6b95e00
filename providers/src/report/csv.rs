//! A row for each trial, for notebooks and spreadsheets.

use std::{collections::BTreeSet, io};

use csv::{QuoteStyle, WriterBuilder};
use serde::Serialize;
use trialrun::{
    Attempt, Item, Metric,
    summary::{message, metric_value},
    view::View,
};

use super::{
    numbers::millis,
    text::{Excerpt, clipped},
};

/// With its note, a text that is cut here stays within 32,000 bytes. A cell of Excel holds 32,767.
const CELL: usize = 31_900;

const COLUMNS: [&str; 15] = [
    "sequence",
    "case",
    "trial",
    "tags",
    "result",
    "status",
    "attempts",
    "started_at",
    "duration_ms",
    "input_tokens",
    "output_tokens",
    "cost",
    "error",
    "input",
    "output",
];

/// `views` are those of the variants, or else of the run alone.
pub(super) fn write<C: Serialize, O: Serialize>(
    views: &[View<'_, C, O>],
    mut out: impl io::Write,
) -> io::Result<()> {
    let mut metrics = BTreeSet::new();
    let items = views.iter().flat_map(|view| &view.run.items);
    metrics.extend(items.flat_map(Item::metrics).map(Metric::name));
    // Excel reads a file as UTF-8 only if it starts with a byte order mark.
    out.write_all("\u{feff}".as_bytes())?;
    // Quotes keep a cell whole in a spreadsheet that also splits at semicolons or tabs.
    let mut csv = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out);
    let titles =
        metrics.iter().flat_map(|name| [format!("metric.{name}"), format!("reason.{name}")]);
    let titles = COLUMNS.map(String::from).into_iter().chain(titles.map(|title| cell(&title)));
    let variant = views.iter().any(|view| view.run.variant.is_some()).then(|| "variant".into());
    csv.write_record(variant.into_iter().chain(titles)).map_err(io_error)?;

    for (view, items) in views.iter().flat_map(|it| it.cases().map(move |case| (it, case.items))) {
        let (case, variant) = (items[0].case(), view.run.variant.as_deref().map(cell));
        let input = without_formula(Excerpt::of(&case.value, CELL)?.to_string());
        for item in items {
            let (last, usage) = (item.attempts().rfind(Attempt::counts), item.usage());
            let output = item.output().map(|output| Excerpt::of(output, CELL)).transpose()?;
            let fixed: [String; COLUMNS.len()] = [
                item.sequence().to_string(),
                cell(&case.id),
                item.trial().to_string(),
                cell(&case.tags.join(", ")),
                view.scoring.result(item).name().into(),
                item.status().to_string(),
                item.attempt_count().to_string(),
                last.as_ref().map(|last| last.started_at.to_string()).unwrap_or_default(),
                last.map(|last| millis(last.duration).to_string()).unwrap_or_default(),
                usage.input_tokens.to_string(),
                usage.output_tokens.to_string(),
                usage.cost.to_string(),
                item.failure().map(message).map(cell).unwrap_or_default(),
                input.clone(),
                output.map(|output| without_formula(output.to_string())).unwrap_or_default(),
            ];
            let measured = metrics.iter().map(|name| item.metric(name)).flat_map(|metric| {
                let value = metric.and_then(metric_value).map(|value| cell(&value));
                [value, metric.and_then(Metric::reason).map(cell)].map(Option::unwrap_or_default)
            });
            let cells = variant.iter().cloned().chain(fixed).chain(measured);
            csv.write_record(cells).map_err(io_error)?;
        }
    }
    csv.flush()
}

fn cell(text: &str) -> String {
    without_formula(clipped(text, CELL))
}

/// Puts an apostrophe before what a spreadsheet would run as a formula. A number is not one.
fn without_formula(mut text: String) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula && !text.parse().is_ok_and(f64::is_finite) {
        text.insert(0, '\'');
    }
    text
}

/// Keeps the kind of the writer's error, by which callers know a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
