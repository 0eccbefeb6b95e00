//! Telling the quotes that enclose a cell from those that are its text.

use super::{
    error::FileError,
    records::{Record, Records},
};

/// Whether quotes enclose the cells of a tab-separated `text`, which has `lines_above` it.
///
/// Spreadsheets quote a cell as in CSV, either if it needs that or if it is text. Other programs never
/// quote, so that a quote is part of the text.
pub(super) fn enclose_cells(text: &str, lines_above: usize) -> Result<bool, FileError> {
    let (mut stray, mut doubled, mut is_needed, mut has_bare_text) = (None, None, false, false);
    for (row, record) in Records::new(text, b'\t', true).enumerate() {
        let line = lines_above + record.line;
        for cell in record.quoted_cells() {
            let Some((cell, is_quoted)) = cell else {
                stray = stray.or(Some(line));
                break;
            };
            if is_quoted {
                doubled = doubled.or(cell.contains('"').then_some(line));
                is_needed |=
                    row == 0 || cell.is_empty() || cell.contains(['"', '\t', '\n', ',', ';']);
            } else {
                has_bare_text |= row > 0 && cell.contains(char::is_alphabetic);
            }
        }
    }
    match (stray, doubled) {
        (Some(line), Some(other)) => {
            Err(FileError::at(line, format!("{NOT_CLOSED}, as on line {other}")))
        }
        _ => Ok(stray.is_none() && (is_needed || !has_bare_text)),
    }
}

/// Whether any cell opens with a space and then a quote. A program would have put that cell in quotes.
pub(super) fn follow_a_space(text: &str, separator: u8) -> bool {
    let is_such = |(cell, is_quoted): (&str, bool)| {
        !is_quoted && cell.starts_with(' ') && cell.trim_start().starts_with('"')
    };
    text.contains(" \"")
        && Records::new(text, separator, true).any(|it| it.quoted_cells().flatten().any(is_such))
}

const NOT_CLOSED: &str = "a cell opens with a quote that does not close it; put the whole cell in quotes and write each quote inside it twice";

/// Refuses a quote that is not closed, or that only a stray quote in a later row may have closed.
pub(super) fn check(record: &Record<'_>, separator: u8) -> Result<(), String> {
    if record.quoted_cells().any(|cell| cell.is_none()) {
        return Err(NOT_CLOSED.into());
    }
    let (separator, width) = (char::from(separator), record.cells.len());
    let lines = || record.text.lines().filter(|line| !line.is_empty());
    let is_row = |line: &str| line.split(separator).count() == width;
    // Prose has commas too, but with a space after them, and seldom in the same number on each line.
    let may_be_prose = separator != '\t'
        && (lines().count() < 3 || record.text.contains(&format!("{separator} ")));
    if width > 1 && lines().count() > 1 && lines().all(is_row) && !may_be_prose {
        return Err(format!(
            "a quote joins {} lines into one row, but each of them is a whole row; if the quote is text, put its cell in quotes and write it twice; if not, save the cases as JSON Lines",
            lines().count()
        ));
    }
    Ok(())
}
