//! CSV and TSV.

use std::{cell::OnceCell, collections::HashSet};

use serde::de::DeserializeOwned;

use super::{
    cell::{Columns, Row},
    encoding_and_lines::check_size,
    error::{FileError, message, quote},
    header::{self, Header},
    id_trials_tags::{Field, Metadata},
    quotes,
    records::{Record, Records, unpad},
};

/// With `given` names for its columns, the table has no header. Gives the line of the header, if
/// nothing shows that it is one.
pub(super) fn read<C: DeserializeOwned>(
    text: &str,
    usual_separator: u8,
    given: Option<&[String]>,
    mut add: impl FnMut(usize, Metadata, C),
) -> Result<Option<usize>, FileError> {
    if text.lines().next().is_some_and(|line| line.contains('\0')) {
        return Err(FileError::at(1, "this is not UTF-8 text; save the file as UTF-8"));
    }
    let header = match given {
        Some(names) => header::first_row(text, usual_separator, names.len()),
        None => header::find(text, usual_separator)?,
    };
    let Some(Header { separator, row: header, is_sure }) = header else { return Ok(None) };
    let source = match given {
        Some(_) => "the list of columns".into(),
        None => format!("the header on line {}", header.line),
    };
    let (text, lines_above) = (&text[header.offset..], header.line - 1);
    // A header typed as `a, b, c`, or a row typed as `"a", "b"`, shows that the space after each
    // separator is not data.
    let is_padded = header.width() > 1
        && (header.cells.iter().take(header.width()).skip(1).all(|it| it.starts_with(' '))
            || separator != b'\t' && quotes::follow_a_space(text, separator));
    let unpadded = is_padded.then(|| unpad(text, separator));
    let text = unpadded.as_deref().unwrap_or(text);

    let quoting = separator != b'\t' || quotes::enclose_cells(text, lines_above)?;
    let columns = given.map(|names| columns_named(names.to_vec())).transpose();
    let (mut columns, mut totals, mut count) = (columns.map_err(FileError::of_file)?, None, 0);
    for record in Records::new(text, separator, quoting) {
        let line = lines_above + record.line;
        let at_line = |cause| FileError::at(line, cause);
        if quoting {
            quotes::check(&record, separator).map_err(at_line)?;
        }
        check_size(record.text).map_err(at_line)?;
        match &columns {
            None => columns = Some(names(&record).map_err(at_line)?),
            Some(columns) => {
                check_shape(&record, columns, &source).map_err(at_line)?;
                let (metadata, value) = case(&record, columns).map_err(at_line)?;
                add(line, metadata, value);
                count += 1;
                totals = is_totals(&record).then_some(line);
            }
        }
    }
    let cause = "the last row looks like totals; remove it, or move it up if it is a case";
    match totals.filter(|_| count > 2) {
        Some(line) => Err(FileError::at(line, cause)),
        None => Ok((!is_sure).then_some(header.line)),
    }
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

fn names(header: &Record<'_>) -> Result<Columns, String> {
    columns_named(header.cells.iter().take(header.width()).map(|it| it.trim().into()).collect())
}

fn columns_named(names: Vec<String>) -> Result<Columns, String> {
    let mut seen = HashSet::new();
    match names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => Err(format!("two columns are named {}", quote(name))),
        None => Ok(Columns { names, as_fields: OnceCell::new() }),
    }
}

/// `source` says where the names of the columns are from.
fn check_shape(record: &Record<'_>, columns: &Columns, source: &str) -> Result<(), String> {
    let (names, cells) = (&columns.names, &record.cells);
    let is_name = |(cell, name): (&str, &String)| cell.trim().eq_ignore_ascii_case(name);
    if names.len() > 1 && record.width() == names.len() && cells.iter().zip(names).all(is_name) {
        return Err(format!("the row repeats {source}; remove it"));
    }
    let is_optional =
        |name: &String| matches!(Field::named(name), Some(Field::Trials | Field::Tags));
    if record.width() > names.len() || !names.iter().skip(cells.len()).all(is_optional) {
        return Err(format!(
            "expected {} cells, as in {source}, but found {}; a cell that holds a separator or a line break needs quotes",
            names.len(),
            cells.len(),
        ));
    }
    // pandas and R save their row numbers as a first column with no name.
    let is_index = |at, cell: &str| at == 0 && cell.bytes().all(|byte| byte.is_ascii_digit());
    let unnamed = names.iter().zip(cells).enumerate().find(|&(at, (name, cell))| {
        name.is_empty() && !cell.trim().is_empty() && !is_index(at, cell)
    });
    unnamed.map_or(Ok(()), |(at, (_, cell))| {
        let (column, cell) = (at + 1, quote(cell));
        Err(format!("column {column} holds {cell} but has no name in {source}"))
    })
}

fn case<C: DeserializeOwned>(
    record: &Record<'_>,
    columns: &Columns,
) -> Result<(Metadata, C), String> {
    let mut metadata = Metadata::default();
    for (name, cell) in columns.names.iter().zip(&record.cells) {
        Field::named(name).map_or(Ok(()), |field| metadata.set(field, cell))?;
    }
    let row = Row { columns, cells: &record.cells };
    Ok((metadata, C::deserialize(row).map_err(|error| message(&error))?))
}
