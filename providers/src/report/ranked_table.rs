//! The table of a run's variants.

use serde::Serialize;
use trialrun::{
    Decision,
    compare::{RankedVariant, Ranking, Standing},
    measure::Latency,
    stats::Interval,
    summary::duration,
    view::{ColumnKind, Drawing, View},
};

use super::{
    numbers::{Axis, Bar, short_score},
    text::{NAME, clipped},
};

/// The room on each side of the intervals, as a share of the width that they take.
const ROOM: f64 = 0.08;

#[derive(Serialize)]
pub(super) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// What the figures mean, as a sentence without its full stop.
    pub legend: String,
    /// What the marks mean in the drawings that are made of text.
    #[serde(skip)]
    pub key: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Column {
    pub title: &'static str,
    #[serde(with = "Kind")]
    pub kind: ColumnKind,
}

#[derive(Serialize)]
#[serde(remote = "ColumnKind", rename_all = "camelCase")]
enum Kind {
    Name,
    Words,
    Number,
    Drawing,
}

#[derive(Serialize)]
pub(super) struct Row {
    /// One for each column. In place of the drawing, the page shows `bar`.
    pub cells: Vec<String>,
    /// What the result of the variant amounts to.
    pub decision: Decision,
    pub bar: Option<Bar>,
}

impl Table {
    /// `views` are those of the variants, in the order of the ranking.
    pub(super) fn ranked<C, O>(ranking: &Ranking, views: &[View<'_, C, O>]) -> Self {
        let table = ranking.table();
        let range = range(&Vec::from_iter(table.drawings.iter().flatten().copied()));
        let rows = ranking.variants.iter().zip(views).enumerate().map(|(at, (row, view))| {
            let compared = view.run.comparison().map_or(in_contest(row), |found| found.decision);
            let bar = |Drawing { change, interval, format }| {
                Axis { format, range }.bar(compared, change, interval)
            };
            Row {
                cells: table.columns.iter().map(|it| clipped(&it.cells[at], NAME)).collect(),
                decision: Decision::reduce([row.decision, in_contest(row)]),
                bar: table.drawings[at].map(bar),
            }
        });
        let columns = table.columns.iter().map(|it| Column { title: it.title, kind: it.kind });
        Self {
            columns: columns.collect(),
            rows: rows.collect(),
            key: table.key(),
            legend: table.legend,
        }
    }

    /// For a shard or an unfinished run, whose variants are not compared.
    pub(super) fn unranked<C, O>(views: &[View<'_, C, O>], is_unfinished: bool) -> Self {
        let (result, until) = match is_unfinished {
            true => ("So far", "the run has finished"),
            false => ("Result", "the shards are merged"),
        };
        let columns = vec![
            Column { title: "Variant", kind: ColumnKind::Name },
            Column { title: result, kind: ColumnKind::Number },
            Column { title: "Latency", kind: ColumnKind::Number },
        ];
        let rows = views.iter().map(|View { run, scoring, .. }| {
            let cells = vec![
                clipped(run.variant.as_deref().unwrap_or_default(), NAME),
                match run.items.is_empty() {
                    true => "no trial".into(),
                    false => short_score(scoring, scoring.score(&run.items)),
                },
                Latency::of(&run.items).map(|latency| duration(latency.p50)).unwrap_or_default(),
            ];
            Row { cells, decision: Decision::NotEvaluated, bar: None }
        });
        let legend = format!("the variants are in the order listed, and are ranked once {until}");
        Self { columns, rows: rows.collect(), legend, key: None }
    }
}

/// How a variant fared in the search for the best. One that is behind has not failed anything.
fn in_contest(row: &RankedVariant) -> Decision {
    match row.standing {
        Standing::Best => Decision::Passed,
        Standing::Remaining => Decision::Inconclusive,
        _ => Decision::NotEvaluated,
    }
}

/// The changes that the page's axis covers, unless all are zero.
fn range(drawings: &[Drawing]) -> Option<[f64; 2]> {
    let Interval { lower, upper } = Drawing::axis(drawings);
    let room = (upper - lower) * ROOM;
    (room > 0.0).then_some([lower - room, upper + room])
}
