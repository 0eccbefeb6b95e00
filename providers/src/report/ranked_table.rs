//! The table of a run's variants.

use serde::Serialize;
use trialrun::{
    Decision,
    compare::{RankedVariant, Ranking, Standing},
    measure::Latency,
    stats::Bound,
    summary::duration,
    view::{ColumnKind, View},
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
    /// One for each column. That of the drawing is empty, since each format draws `bar` itself.
    pub cells: Vec<String>,
    /// What the result of the variant amounts to.
    pub decision: Decision,
    pub bar: Option<Bar>,
}

impl Table {
    /// `views` are those of the variants, in the order of the ranking.
    pub(super) fn ranked<C, O>(ranking: &Ranking, views: &[View<'_, C, O>]) -> Self {
        let (table, axis) = (ranking.table(), axis(ranking));
        let rows = ranking.variants.iter().zip(views).enumerate().map(|(at, (row, view))| {
            let cells = table.columns.iter().map(|column| match column.kind {
                ColumnKind::Drawing => String::new(),
                _ => clipped(&column.cells[at], NAME),
            });
            let is_reference = ranking.reference.as_ref() == Some(&row.name);
            let change = row.change.or(is_reference.then_some(0.0));
            let compared = view.run.comparison().map_or(in_contest(row), |found| found.decision);
            Row {
                cells: cells.collect(),
                decision: Decision::reduce([row.decision, in_contest(row)]),
                bar: change.map(|change| axis.bar(compared, change, row.interval)),
            }
        });
        let columns = table.columns.iter().map(|it| Column { title: it.title, kind: it.kind });
        let has_margin = ranking.bound.is_some_and(|bound| bound.value() != 0.0);
        let margin = match has_margin && is_contest(ranking) {
            true => "; the margin is how much better than the leader another variant may be",
            false => "",
        };
        Self { columns: columns.collect(), rows: rows.collect(), legend: table.legend + margin }
    }

    /// For a shard, whose variants are not compared.
    pub(super) fn unranked<C, O>(views: &[View<'_, C, O>]) -> Self {
        let columns = vec![
            Column { title: "Variant", kind: ColumnKind::Name },
            Column { title: "Result", kind: ColumnKind::Number },
            Column { title: "Latency", kind: ColumnKind::Number },
        ];
        let rows = views.iter().map(|View { run, scoring, .. }| {
            let cells = vec![
                clipped(run.variant.as_deref().unwrap_or_default(), NAME),
                short_score(scoring, scoring.score(&run.items)),
                Latency::of(&run.items).map(|latency| duration(latency.p50)).unwrap_or_default(),
            ];
            Row { cells, decision: Decision::NotEvaluated, bar: None }
        });
        let legend =
            "the variants are in the order listed, and are ranked once the shards are merged";
        Self { columns, rows: rows.collect(), legend: legend.into() }
    }
}

/// Whether the run searched for the best variant.
fn is_contest(ranking: &Ranking) -> bool {
    ranking.variants.iter().any(|row| in_contest(row) != Decision::NotEvaluated)
}

/// How a variant fared in the search for the best. One that is behind has not failed anything.
fn in_contest(row: &RankedVariant) -> Decision {
    match row.standing {
        Standing::Best => Decision::Passed,
        Standing::Remaining => Decision::Inconclusive,
        _ => Decision::NotEvaluated,
    }
}

/// A baseline bounds how much worse a variant may be. In the search for the best, changes are from
/// the leader, so the margin bounds how much better another may be.
fn axis(ranking: &Ranking) -> Axis {
    let mut format = ranking.change_format();
    format.bound = ranking.bound.map(|bound| match bound.value().abs() {
        margin if is_contest(ranking) == ranking.scoring.lower_is_better => Bound::AtLeast(-margin),
        margin => Bound::AtMost(margin),
    });
    let (changes, edge) = (ranking.axis(), format.bound.map_or(0.0, Bound::value));
    let (least, most) = (changes.lower.min(edge), changes.upper.max(edge));
    let room = (most - least) * ROOM;
    Axis { format, range: (room > 0.0).then_some([least - room, most + room]) }
}
