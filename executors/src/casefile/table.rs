//! CSV and TSV.

use std::{cell::OnceCell, collections::HashSet};

use serde::de::DeserializeOwned;

use super::{
    CaseFile, Fault,
    cell::{Columns, Row},
    check_size,
    header::{self, Header},
    json, quote,
    records::{Record, Records, unpad},
    special::{Field, Special},
};

pub(super) fn read<C: DeserializeOwned>(
    text: &str,
    usual_separator: u8,
    file: &mut CaseFile<C>,
) -> Result<(), Fault> {
    let Some(Header { separator, record: header }) = header::find(text, usual_separator)? else {
        return Ok(());
    };
    let (text, lines_above) = (&text[header.offset..], header.line - 1);
    // A header typed as `a, b, c` shows that those spaces are layout.
    let is_padded = header.width() > 1
        && header.cells.iter().take(header.width()).skip(1).all(|it| it.starts_with(' '));
    let unpadded = is_padded.then(|| unpad(text, separator));
    let text = unpadded.as_deref().unwrap_or(text);

    let quoting = separator != b'\t' || is_well_quoted(text, separator);
    let mut records = Records::new(text, separator, quoting);
    let (mut columns, mut totals) = (None, None);
    while let Some(record) = records.advance() {
        let line = lines_above + record.line;
        let fault = |cause| Fault::at(line, cause);
        if quoting && !record.is_well_quoted() {
            let cause = "a cell opens with a quote that does not close it; put the whole cell in quotes and write each quote inside it twice";
            return Err(Fault::at(line, cause));
        }
        check_size(record.text).map_err(fault)?;
        match &columns {
            None => columns = Some(names(record).map_err(fault)?),
            Some(columns) => {
                check_shape(record, columns, header.line).map_err(fault)?;
                let (special, value) = case(record, columns).map_err(fault)?;
                file.push(line, special, value);
                totals = is_totals(record).then_some(line);
            }
        }
    }
    let cause = "the last row looks like totals; remove it, or move it up if it is a case";
    totals.filter(|_| file.lines.len() > 2).map_or(Ok(()), |line| Err(Fault::at(line, cause)))
}

fn is_totals(record: &Record<'_>) -> bool {
    let mut cells = record.cells.iter().map(str::trim);
    let is_label = |cell: &str| {
        ["total", "totals", "grand total"].iter().any(|it| cell.eq_ignore_ascii_case(it))
    };
    cells.next().is_some_and(is_label)
        && record.width() > 1
        && cells.all(|cell| !cell.contains(char::is_alphabetic))
}

/// Spreadsheets quote the cells of a TSV file as in CSV. Other programs never quote, so that a
/// quote is part of the text.
fn is_well_quoted(text: &str, separator: u8) -> bool {
    let mut records = Records::new(text, separator, true);
    std::iter::from_fn(|| records.advance().map(Record::is_well_quoted)).all(|sound| sound)
}

fn names(header: &Record<'_>) -> Result<Columns, String> {
    if header.text.contains('\0') {
        return Err("this is not UTF-8 text; save the file as UTF-8".into());
    }
    let names: Vec<_> = header.cells.iter().take(header.width()).map(str::trim).collect();
    let mut seen = HashSet::new();
    match names.iter().find(|name| !name.is_empty() && !seen.insert(**name)) {
        Some(name) => Err(format!("two columns are named {}", quote(name))),
        None => Ok(Columns::new(names.into_iter().map(Into::into).collect())),
    }
}

fn check_shape(record: &Record<'_>, columns: &Columns, header_line: usize) -> Result<(), String> {
    let (names, cells) = (&columns.names, &record.cells);
    let is_optional =
        |name: &String| matches!(Field::named(name), Some(Field::Trials | Field::Tags));
    if record.width() > names.len() || !names.iter().skip(cells.len()).all(is_optional) {
        return Err(format!(
            "expected {} cells, as in the header on line {header_line}, but found {}; a cell that holds a separator or a line break needs quotes",
            names.len(),
            cells.len(),
        ));
    }
    // pandas and R save their row numbers as a first column with no name.
    let is_index = |at, cell: &str| at == 0 && cell.bytes().all(|byte| byte.is_ascii_digit());
    let lost = names.iter().zip(cells).enumerate().find(|&(at, (name, cell))| {
        name.is_empty() && !cell.trim().is_empty() && !is_index(at, cell)
    });
    lost.map_or(Ok(()), |(at, (_, cell))| {
        let (column, cell) = (at + 1, quote(cell));
        Err(format!(
            "column {column} holds {cell} but has no name in the header on line {header_line}"
        ))
    })
}

fn case<C: DeserializeOwned>(
    record: &Record<'_>,
    columns: &Columns,
) -> Result<(Special, C), String> {
    let mut special = Special::default();
    for (name, cell) in columns.names.iter().zip(&record.cells) {
        Field::named(name).map_or(Ok(()), |field| special.set(field, cell))?;
    }
    let row = Row { columns, cells: &record.cells, json: &OnceCell::new() };
    Ok((special, C::deserialize(row).map_err(|error| json::message(&error))?))
}
