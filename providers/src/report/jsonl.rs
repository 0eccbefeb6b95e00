//! The rows of the CSV as lines of JSON, with nothing cut or changed.

use std::{
    collections::BTreeSet,
    fmt::Write as _,
    io::{self, Write},
};

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::Value;
use trialrun::{Attempt, Item, Metric, MetricValue, summary::message, view::View};

use super::numbers::millis;

/// `value` as one line of JSON, without a line end. It is ASCII, so it is exact and yet cannot steer
/// a terminal.
pub fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string(value)?;
    let mut line = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => line.push(byte.into()),
            // Inside a string these are escaped already, so they are the layout of raw JSON.
            Ok(b'\n' | b'\r' | b'\t') => {}
            _ => _ = write!(line, "\\u{unit:04x}"),
        }
    }
    Ok(line)
}

/// `views` are those of the variants, or else of the run alone.
pub(super) fn write<C: Serialize, O: Serialize>(
    views: &[View<'_, C, O>],
    mut out: impl Write,
) -> io::Result<()> {
    let items = views.iter().flat_map(|view| &view.run.items);
    let metrics = BTreeSet::from_iter(items.flat_map(Item::metrics).map(Metric::name));
    for view in views {
        for item in &view.run.items {
            writeln!(out, "{}", json_line(&Row { view, item, metrics: &metrics })?)?;
        }
    }
    Ok(())
}

struct Row<'a, C, O> {
    view: &'a View<'a, C, O>,
    item: &'a Item<C, O>,
    /// Those of all rows, so that every row has the same keys.
    metrics: &'a BTreeSet<&'a str>,
}

impl<C: Serialize, O: Serialize> Serialize for Row<'_, C, O> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { view, item, metrics } = self;
        let (case, usage) = (item.case(), item.usage());
        let last = item.attempts().rfind(Attempt::counts);
        let mut row = serializer.serialize_map(None)?;
        if let Some(variant) = &view.run.variant {
            row.serialize_entry("variant", variant)?;
        }
        row.serialize_entry("sequence", &item.sequence())?;
        row.serialize_entry("case", &case.id)?;
        row.serialize_entry("trial", &item.trial())?;
        row.serialize_entry("tags", &case.tags)?;
        row.serialize_entry("result", view.scoring.result(item).name())?;
        row.serialize_entry("status", &item.status().to_string())?;
        row.serialize_entry("attempts", &item.attempt_count())?;
        row.serialize_entry("started_at", &last.as_ref().map(|it| it.started_at.to_string()))?;
        row.serialize_entry("duration_ms", &last.map(|it| millis(it.duration)))?;
        row.serialize_entry("input_tokens", &usage.input_tokens)?;
        row.serialize_entry("output_tokens", &usage.output_tokens)?;
        row.serialize_entry("cost", &usage.cost)?;
        row.serialize_entry("error", &item.failure().map(message))?;
        row.serialize_entry("input", &case.value)?;
        row.serialize_entry("output", &item.output())?;
        for name in *metrics {
            let metric = item.metric(name);
            row.serialize_entry(&format_args!("metric.{name}"), &metric.map(value))?;
            row.serialize_entry(&format_args!("reason.{name}"), &metric.and_then(Metric::reason))?;
        }
        row.end()
    }
}

fn value(metric: &Metric) -> Value {
    match metric.value() {
        MetricValue::Boolean(flag) => (*flag).into(),
        MetricValue::Numeric(number) => (*number).into(),
        MetricValue::Text(text) => text.as_deref().into(),
        MetricValue::None | MetricValue::Unknown => Value::Null,
    }
}
