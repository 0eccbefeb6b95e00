//! The ranked table of a run's variants, as the text of its cells.

use alloc::{format, string::String, vec::Vec};

use crate::{
    Decision,
    compare::{RankedVariant, Ranking, Standing},
    stats::Interval,
    summary::{NumberFormat, duration},
    text::id,
};

/// How many characters the drawing of an interval has.
const DRAWING: usize = 21;

/// The cells of a [`Ranking`]. A column that would be empty is left out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RankedTable {
    /// The columns, from the left. The first has the names, which are the user's text.
    pub columns: Vec<Column>,
    /// What the changes and their drawings mean, as a sentence without its full stop.
    pub legend: String,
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
        use ColumnKind::{Drawing, Name, Number, Words};

        let (plain, change) = (NumberFormat::of(&self.scoring), self.change_format());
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
            column("", Drawing, &|row| self.drawing(row)),
            column("Trials", Number, &|row| Some(format!("{}", row.trials))),
            column("Unknown", Number, &|row| (row.unknown > 0).then(|| format!("{}", row.unknown))),
            column("Cost/trial", Number, &|row| {
                (row.cost != 0.0).then(|| NumberFormat::PLAIN.show(cost(row)))
            }),
            column("Latency", Number, &|row| row.latency.map(duration)),
        ];
        let unit = if plain.is_rate { " in points" } else { "" };
        let from = self
            .reference
            .as_ref()
            .map_or("the recorded run".into(), |it| format!("\"{}\"", id(it)));
        let legend = format!("changes are{unit} from {from}, on the trials that both ran");
        RankedTable { columns: columns.into_iter().flatten().collect(), legend }
    }

    /// How to write a change from the reference.
    pub fn change_format(&self) -> NumberFormat {
        NumberFormat::of_change(&self.scoring, self.bound)
    }

    /// The range of changes that holds every interval, the bound and zero.
    pub fn axis(&self) -> Interval {
        let ends =
            self.variants.iter().filter_map(|row| row.interval).flat_map(|it| [it.lower, it.upper]);
        let changes = self.variants.iter().filter_map(|row| row.change);
        ends.chain(changes).chain(self.bound.map(|bound| bound.value())).fold(
            Interval::point(0.0),
            |axis, it| Interval { lower: axis.lower.min(it), upper: axis.upper.max(it) },
        )
    }

    /// `──●──  │`, where the upright line is no change.
    fn drawing(&self, row: &RankedVariant) -> Option<String> {
        let Interval { lower: left, upper: right } = self.axis();
        self.variants.iter().find_map(|row| row.interval).filter(|_| left < right)?;
        let at = |value: f64| {
            libm::round((value - left) / (right - left) * (DRAWING - 1) as f64) as usize
        };
        let mut marks = [' '; DRAWING];
        if let Some(Interval { lower, upper }) = row.interval.filter(|it| it.lower <= it.upper) {
            marks[at(lower)..=at(upper)].fill('─');
        }
        marks[at(0.0)] = if marks[at(0.0)] == ' ' { '│' } else { '┼' };
        if let Some(change) = row.change {
            marks[at(change)] = '●';
        }
        Some(String::from_iter(marks))
    }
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
