//! Finding the separator and the header of a table.
//!
//! The header is the first row, after any `sep=` line, `# name: value` lines and one title. A case
//! has a header above it, so none of those can be a case. A file that leaves doubt is refused.

use std::cmp::Reverse;

use super::{
    error::{FileError, quote},
    id_trials_tags::Field,
    records::{Record, Records},
};

/// How many rows are looked at.
const SAMPLE: usize = 40;

/// What the columns of case files are most often called.
const USUAL_NAMES: [&str; 14] = [
    "id", "trials", "tags", "expected", "question", "answer", "input", "output", "prompt", "query",
    "text", "label", "target", "name",
];

pub(super) struct Header<'t> {
    pub separator: u8,
    pub row: Record<'t>,
    /// Whether one of its cells can only be a name. Otherwise it may be a case, as `cat,Katze` may.
    pub is_sure: bool,
}

/// The header, unless the text has no rows. The `usual` separator wins a tie.
pub(super) fn find(text: &str, usual: u8) -> Result<Option<Header<'_>>, FileError> {
    let readings = readings(text, usual).filter_map(|(separator, rows)| {
        let mut above: Vec<_> = rows.skip_while(is_comment).take(SAMPLE).collect();
        let table = above.split_off(table_start(&above).unwrap_or(0));
        let width = table.first()?.cells.len();
        let has_columns = table.iter().take(2).all(|row| row.cells.len() > 1);
        let regular = table.iter().filter(|row| row.cells.len() == width).count();
        let fit = (has_columns, width > 1, above.is_empty(), regular * 100 / table.len(), width);
        Some((fit, separator, above, table))
    });
    let Some((_, separator, above, mut table)) = readings.min_by_key(|it| Reverse(it.0)) else {
        return Ok(None);
    };
    if let Some(row) = doubtful_title(&above, &table) {
        let text = quote(row.text.trim_end());
        let fix = "if it is a title, remove it; if not, name every column in the first row, put the cases right below it, and quote each cell that holds a separator";
        return Err(FileError::at(
            row.line,
            format!("{text} may be a title or part of the table; {fix}"),
        ));
    }
    let is_sure = check_names(&table[0], &table[1..])?;
    if holds_units(&table[1..]) {
        let cause = "the row looks like units; remove it, or move it down if it is a case";
        return Err(FileError::at(table[1].line, cause));
    }
    Ok(Some(Header { separator, row: table.swap_remove(0), is_sure }))
}

/// The first row of a table that has no header, and `width` columns.
pub(super) fn first_row(text: &str, usual: u8, width: usize) -> Option<Header<'_>> {
    let rows =
        readings(text, usual).filter_map(|(separator, mut rows)| Some((separator, rows.next()?)));
    let (separator, row) = rows.min_by_key(|(_, row)| row.cells.len().abs_diff(width))?;
    Some(Header { separator, row, is_sure: true })
}

/// Each separator that the text may have, from the `usual` one, with the rows that it gives.
fn readings(text: &str, usual: u8) -> impl Iterator<Item = (u8, impl Iterator<Item = Record<'_>>)> {
    // Excel reads a first line such as `sep=;`.
    let hint = match text.lines().next().unwrap_or_default().trim_matches(['"', ' ']).as_bytes() {
        &[b's', b'e', b'p', b'=', separator] => Some(separator),
        _ => None,
    };
    let separators = hint.map_or(vec![usual, b',', b';', b'\t'], |it| vec![it]).into_iter();
    separators.map(move |it| (it, Records::new(text, it, true).skip(hint.is_some().into())))
}

/// Where a table starts below any rows of one cell. Most of its rows have several cells.
fn table_start(rows: &[Record<'_>]) -> Option<usize> {
    let start = rows.iter().position(|row| row.width() > 1 && !is_comment(row))?;
    let (first, table) = (&rows[0], &rows[start..]);
    let is_table =
        table.iter().filter(|row| row.cells.len() > 1).count() > (table.len() / 2).max(1);
    (is_table && (is_title(first, &table[0]) || !is_prose(first, &table[0]))).then_some(start)
}

/// A row `above` the table that may belong to it, or a header that may be a title.
fn doubtful_title<'r, 't>(
    above: &'r [Record<'t>],
    table: &'r [Record<'t>],
) -> Option<&'r Record<'t>> {
    match (above, table) {
        ([title, ..], [header, ..]) if !is_title(title, header) || is_prose(title, header) => {
            Some(title)
        }
        ([_, rest @ ..], _) => rest.iter().find(|row| !is_comment(row)),
        ([], [first, next, ..]) if next.after_gap => {
            let is_phrase = first.cells.len() == 1 && first.cells[0].trim().contains(' ');
            (is_phrase || next.cells.iter().any(|it| Field::named(it).is_some())).then_some(first)
        }
        _ => None,
    }
}

/// Whether the first of `rows` has only words, and only above columns of numbers, and is blank above
/// the others.
fn holds_units(rows: &[Record<'_>]) -> bool {
    let [first, cases @ ..] = rows else { return false };
    let is_blank = |cell: &str| cell.trim().is_empty();
    let is_unit = |(column, cell): (usize, &str)| {
        let mut below = cases.iter().filter_map(|row| row.cells.get(column));
        is_blank(cell) || !is_number(cell) && below.all(is_number)
    };
    cases.len() > 1
        && first.cells.iter().any(is_blank)
        && first.cells.iter().enumerate().all(is_unit)
}

fn is_number(cell: &str) -> bool {
    cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic)
}

fn is_comment(row: &Record<'_>) -> bool {
    row.text.starts_with("# ") && row.cells[0].contains(':')
}

/// A title has several words, or the empty cells that a spreadsheet adds, or an empty row below.
fn is_title(row: &Record<'_>, header: &Record<'_>) -> bool {
    row.cells[0].trim().contains(' ') || row.cells.len() > 1 || header.after_gap
}

/// Whether `row` may be a case such as `Hello, world` in a single column that `first` names.
fn is_prose(first: &Record<'_>, row: &Record<'_>) -> bool {
    first.cells.len() == 1 && row.cells.iter().skip(1).any(|cell| cell.starts_with(' '))
}

/// Refuses a header that may be a case: it has a cell that looks like a value, and none that can only
/// be a name. Says whether it has one of those.
fn check_names(header: &Record<'_>, cases: &[Record<'_>]) -> Result<bool, FileError> {
    let names: Vec<_> = header.cells.iter().map(str::trim).collect();
    let below = |column| cases.iter().filter_map(move |row| row.cells.get(column)).map(str::trim);
    let is_lowercase_word =
        |cell: &str| cell.starts_with(char::is_lowercase) && !cell.contains(' ');
    let has_phrase = names.iter().any(|name| name.contains(' '));
    let years: Vec<u16> = names.iter().filter_map(|name| name.parse().ok()).collect();
    let are_years = years.len() > 1
        && years.windows(2).all(|it| (1900..2100).contains(&it[0]) && it[0].abs_diff(it[1]) == 1);

    let mut value = None;
    for (column, &name) in names.iter().enumerate().filter(|it| !it.1.is_empty()) {
        let is_usual = USUAL_NAMES.iter().any(|it| name.eq_ignore_ascii_case(it));
        let recurs = below(column).any(|cell| cell == name);
        let stands_out =
            !has_phrase && is_lowercase_word(name) && !below(column).any(is_lowercase_word);
        if is_usual && !recurs || stands_out {
            return Ok(true);
        }
        let words = name.split_whitespace().count();
        let is_sentence = words > 1 && name.ends_with(['.', '?', '!']) || words > 6;
        if is_number(name) && !are_years || is_sentence || recurs && !is_usual {
            value = value.or(Some(name));
        }
    }
    let cause = "looks like a value, not a column's name; add a header row above the cases, or name a column `id` or `question`";
    value.map_or(Ok(false), |it| Err(FileError::at(header.line, format!("{} {cause}", quote(it)))))
}
