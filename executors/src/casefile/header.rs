//! Finding the separator and the header of a table.
//!
//! To take a case for the header would lose it silently. So rows are skipped as a title only on
//! good evidence; without it the first row is the header, and a row that does not fit is refused.

use std::{cmp::Reverse, iter};

use super::{
    Fault, quote,
    records::{Record, Records},
    special::Field,
};

/// How many rows are looked at.
const SAMPLE: usize = 40;

pub(super) struct Header<'a> {
    pub separator: u8,
    pub record: Record<'a>,
}

/// The header, unless the text has no rows. The `usual` separator wins a tie.
pub(super) fn find(text: &str, usual: u8) -> Result<Option<Header<'_>>, Fault> {
    // Excel reads a first line such as `sep=;`.
    let hint = match text.lines().next().unwrap_or_default().trim_matches(['"', ' ']).as_bytes() {
        &[b's', b'e', b'p', b'=', separator] => Some(separator),
        _ => None,
    };
    let separators = hint.map_or(vec![usual, b',', b';', b'\t'], |it| vec![it]);
    let candidates = separators.into_iter().filter_map(|separator| {
        let mut records = Records::new(text, separator, true);
        let rows = iter::from_fn(|| records.advance().cloned());
        let mut rows: Vec<_> = rows.skip(hint.is_some().into()).take(SAMPLE).collect();
        let titles = (0..rows.len()).find(|&at| heads(&rows[at..], &rows[..at]));
        let rows = rows.split_off(titles.unwrap_or(0));
        let width = rows.first()?.cells.len();
        let regular = rows.iter().filter(|row| row.cells.len() == width).count();
        Some(((width > 1, regular * 100 / rows.len(), width), separator, rows))
    });
    let Some((_, separator, mut rows)) = candidates.min_by_key(|it| Reverse(it.0)) else {
        return Ok(None);
    };
    if let [first, second, ..] = &rows[..]
        && first.cells.len() == 1
        && (second.after_gap && is_title(first) || is_comment(first) || is_grid(&rows[1..], usual))
    {
        let name = quote(&first.cells[0]);
        let cause = format!(
            "{name} may be a title or the only column's name; start with the header, and put the cases right below it"
        );
        return Err(Fault::at(first.line, cause));
    }
    Ok(Some(Header { separator, record: rows.swap_remove(0) }))
}

/// Whether the first of `rows` is the header, given the rows `above` it.
fn heads(rows: &[Record<'_>], above: &[Record<'_>]) -> bool {
    let [header, cases @ ..] = rows else { return false };
    let names = || header.cells.iter().take(header.width()).map(str::trim);
    let is_known =
        |name: &str| Field::named(name).is_some() || name.eq_ignore_ascii_case("expected");
    let has_known = |row: &Record<'_>| row.cells.iter().any(|name| is_known(name.trim()));
    if above.is_empty() {
        let is_complete = header.width() > 1 && names().skip(1).all(|name| !name.is_empty());
        let covers_next = cases.first().is_none_or(|next| next.width() <= header.width());
        let is_set_apart = cases.first().is_some_and(|next| next.after_gap && has_known(next));
        return has_known(header)
            || is_complete && covers_next && !is_set_apart && !is_comment(header);
    }
    let is_name = |name: &str| {
        name.contains(char::is_alphabetic) && name.len() <= 60 && !name.ends_with(['.', '?', '!'])
    };
    let is_plausible = header.width() > 1
        && !is_comment(header)
        && names().all(is_name)
        && cases.first().is_some_and(|next| next.cells.len() >= header.width())
        && cases.iter().all(|row| row.width() <= header.width());
    let is_set_apart = header.after_gap && cases.first().is_some_and(|next| !next.after_gap);
    // Only a header with an unnamed or missing column would be as wide as this one.
    let is_narrower = |row: &Record<'_>| row.width() < header.width();
    let follows_title = above.iter().all(|row| is_comment(row) || is_title(row))
        || is_set_apart && above.len() <= 10 && above.iter().all(is_narrower);
    let is_table = header.width() > 1 && cases.first().is_some_and(|next| next.cells.len() > 1);
    is_table && has_known(header) && above.len() <= 10 || is_plausible && follows_title
}

fn is_comment(row: &Record<'_>) -> bool {
    row.text.starts_with("# ") && row.cells[0].contains(':')
}

/// One cell of several words, or one that a spreadsheet has padded to the width of its table.
fn is_title(row: &Record<'_>) -> bool {
    row.width() == 1 && (row.cells.len() > 1 || row.cells[0].trim().contains(' '))
}

/// Whether rows that were read as single cells look like a table with this separator instead.
fn is_grid(rows: &[Record<'_>], separator: u8) -> bool {
    let cells = |row: &Record<'_>| row.text.split(char::from(separator)).count();
    let is_prose = rows[0].text.starts_with('"') || rows[0].text.contains(", ");
    !is_prose && cells(&rows[0]) > 1 && rows.iter().all(|row| cells(row) == cells(&rows[0]))
}
