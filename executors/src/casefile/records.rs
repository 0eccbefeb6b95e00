//! The rows of a table, with the two things that the `csv` crate does not tell: the line on which
//! each starts, and whether its quotes are balanced.

use csv::StringRecord;

use super::encoding_and_lines::LineCounter;

#[derive(Default)]
pub(super) struct Record<'a> {
    pub cells: StringRecord,
    pub line: usize,
    /// Where `text` starts.
    pub offset: usize,
    pub text: &'a str,
    /// Whether an empty row comes just before this one.
    pub after_gap: bool,
}

impl Record<'_> {
    /// The number of cells up to the last that is not blank.
    pub(super) fn width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|it| it.trim().is_empty()).count()
    }

    /// Each cell, with whether it is written in quotes. `None` if a cell opens with a quote and does
    /// not close with it: the reader drops other quotes, and takes the rest of the file for a cell
    /// that is never closed.
    pub(super) fn quoted_cells(&self) -> impl Iterator<Item = Option<(&str, bool)>> {
        let mut rest = self.text;
        self.cells.iter().map(move |cell| {
            let is_quoted = rest.starts_with('"');
            let after = match rest.strip_prefix('"') {
                Some(inside) => inside
                    .strip_prefix(&cell.replace('"', "\"\""))
                    .and_then(|it| it.strip_prefix('"')),
                None => rest.get(cell.len()..),
            };
            rest = after.and_then(|it| it.get(1..)).unwrap_or_default();
            after.map(|_| (cell, is_quoted))
        })
    }
}

/// The rows that are not empty.
pub(super) struct Records<'a> {
    text: &'a str,
    reader: csv::Reader<&'a [u8]>,
    lines: LineCounter<'a>,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, separator: u8, quoting: bool) -> Self {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .quoting(quoting)
            .from_reader(text.as_bytes());
        Self { text, reader, lines: LineCounter::new(text) }
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    fn next(&mut self) -> Option<Record<'a>> {
        let mut record = Record::default();
        loop {
            let start = self.reader.position().byte() as usize;
            let read = self.reader.read_record(&mut record.cells);
            if !read.expect("a flexible reader of text in memory has no errors") {
                return None;
            }
            let end = self.reader.position().byte() as usize;
            record.text = self.text[start..end].trim_start_matches(['\n', '\u{feff}']);
            record.offset = end - record.text.len();
            record.line = self.lines.at(record.offset);
            record.after_gap |= record.offset > start || record.width() == 0;
            if record.width() > 0 {
                return Some(record);
            }
        }
    }
}

/// Removes the spaces that follow each separator outside quotes.
pub(super) fn unpad(text: &str, separator: u8) -> String {
    let separator = char::from(separator);
    let (mut previous, mut in_quotes, mut cell_is_quoted) = ('\n', false, false);
    let keep = |&next: &char| {
        if !in_quotes && (previous == separator || previous == '\n') {
            if next == ' ' && previous == separator {
                return false;
            }
            cell_is_quoted = next == '"';
        }
        in_quotes ^= cell_is_quoted && next == '"';
        previous = next;
        true
    };
    text.chars().filter(keep).collect()
}
