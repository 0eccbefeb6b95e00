//! The ranked table of a run's variants, as the text of its cells.

use alloc::{format, string::String, vec::Vec};

use super::Drawing;
use crate::{
    Decision,
    compare::{RankedVariant, Ranking, Standing},
    summary::{NumberFormat, duration},
    text::id,
};

/// The cells of a [`Ranking`]. A column that would be empty is left out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RankedTable {
    /// The columns, from the left. The first has the names, which are the user's text.
    pub columns: Vec<Column>,
    /// What the figures mean, as a sentence without its full stop.
    pub legend: String,
    /// The change of each variant, from the best, if it has one.
    pub drawings: Vec<Option<Drawing>>,
}

/// One column of a [`RankedTable`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Column {
    /// Its heading.
    pub title: &'static str,
    /// What it holds.
    pub kind: ColumnKind,
    /// One for each variant, from the best.
    pub cells: Vec<String>,
}

/// What a [`Column`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// Names that the user chose.
    Name,
    /// A few words.
    Words,
    /// Numbers, which line up on the right.
    Number,
    /// Intervals drawn in characters of one width.
    Drawing,
}

impl Ranking {
    /// The table that the summary and every report show.
    pub fn table(&self) -> RankedTable {
        use ColumnKind::{Name, Number, Words};

        let (plain, change) =
            (NumberFormat::of(&self.scoring), NumberFormat::of_change(&self.scoring, self.bound));
        let drawings = Vec::from_iter(self.variants.iter().map(|row| self.drawing(row, change)));
        let column = |title, kind, cell: &dyn Fn(&RankedVariant) -> Option<String>| {
            let cells =
                Vec::from_iter(self.variants.iter().map(|row| cell(row).unwrap_or_default()));
            cells.iter().any(|cell| !cell.is_empty()).then_some(Column { title, kind, cells })
        };
        let cost = |row: &RankedVariant| row.cost / f64::from(row.trials);
        let columns = [
            column("Variant", Name, &|row| Some(row.name.clone())),
            column("Result", Words, &|row| Some(result(row).into())),
            column(if plain.is_rate { "Rate" } else { "Mean" }, Number, &|row| {
                Some(plain.show(row.estimate?))
            }),
            column("Change", Number, &|row| Some(change.show(row.change?))),
            column("Interval", Number, &|row| Some(change.span(row.interval?))),
            drawn(&drawings),
            column("Trials", Number, &|row| Some(format!("{}", row.trials))),
            column("Unknown", Number, &|row| (row.unknown > 0).then(|| format!("{}", row.unknown))),
            column("Cost/trial", Number, &|row| {
                (row.cost != 0.0).then(|| NumberFormat::PLAIN.show(cost(row)))
            }),
            column("Latency", Number, &|row| row.latency.map(duration)),
        ];
        let columns = columns.into_iter().flatten().collect();
        RankedTable { columns, legend: self.legend(plain), drawings }
    }

    fn drawing(&self, row: &RankedVariant, format: NumberFormat) -> Option<Drawing> {
        Some(Drawing { change: self.change(row)?, interval: row.interval, format })
    }

    fn legend(&self, plain: NumberFormat) -> String {
        let (values, unit) = if plain.is_rate { ("rates", " in points") } else { ("means", "") };
        let mut legend = format!("{values} are of all the trials that each ran");
        if self.variants.iter().any(|row| row.change.is_some()) {
            let named = self.reference.as_ref().map(|name| format!("\"{}\"", id(name)));
            let from = named.unwrap_or_else(|| "the recorded run".into());
            legend += &format!(
                "; changes are{unit} from {from}, case by case on the trials that both ran"
            );
        }
        let is_contest =
            |row: &RankedVariant| matches!(row.standing, Standing::Best | Standing::Remaining);
        if self.variants.iter().any(is_contest) && self.bound.is_some_and(|it| it.value() != 0.0) {
            legend += "; the margin is how much better than the leader another variant may be";
        }
        legend
    }
}

impl RankedTable {
    /// What the marks in its column of drawings mean, if it has one.
    pub fn key(&self) -> Option<String> {
        let is_drawn = self.columns.iter().any(|column| column.kind == ColumnKind::Drawing);
        self.drawings.iter().flatten().find(|_| is_drawn).map(Drawing::key)
    }
}

/// The column of drawings, if there is an interval to draw.
fn drawn(drawings: &[Option<Drawing>]) -> Option<Column> {
    let all = Vec::from_iter(drawings.iter().flatten().copied());
    all.iter().find_map(|drawing| drawing.interval)?;
    let mut texts = Drawing::texts(&all).into_iter();
    let cells = drawings.iter().map(|it| it.and_then(|_| texts.next()).unwrap_or_default());
    Some(Column { title: "", kind: ColumnKind::Drawing, cells: cells.collect() })
}

/// A gate that did not pass says more than a place in the comparison.
fn result(row: &RankedVariant) -> &'static str {
    match (row.standing, row.decision) {
        (_, Decision::Failed) => "failed",
        (_, Decision::Inconclusive) => "inconclusive",
        (Standing::Baseline, _) => "baseline",
        (Standing::Best, _) => "best",
        (Standing::Remaining, _) => "close",
        (Standing::Behind, _) => "behind",
        (Standing::Gated, Decision::Passed) => "passed",
        (Standing::Gated, Decision::NotEvaluated) => "",
    }
}
