//! Cases from JSON Lines, a JSON array, CSV or TSV.
//!
//! [`Cases::from_file`] is all that most programs need. [`CaseFile`] also tells the line of each
//! case, for messages about a case that turns out to be wrong.

mod cell;
mod header;
mod json;
mod records;
mod special;
mod table;

use std::{
    borrow::Cow,
    fmt, fs,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use self::special::Special;
use crate::{Case, Cases, Invalid, Plan};

/// The most text that one case may take in a file: 16 MiB.
pub const MAX_CASE_BYTES: usize = 16 << 20;

/// How deep the arrays and objects of one case may nest.
pub const MAX_DEPTH: usize = 64;

impl<C: DeserializeOwned> Cases<C> {
    /// Reads a `.jsonl`, `.json`, `.csv` or `.tsv` file, each row of which is the value of a case.
    ///
    /// The fields `id`, `trials` and `tags`, in any letter case, also set those of the [`Case`].
    /// Without `id`, the ID is the row's number from 1. A table's cells are text, unless `C` asks
    /// for a number or a boolean.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Sum {
    ///     question: String,
    ///     expected: i64,
    /// }
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("sums.csv");
    /// std::fs::write(&path, "ID;Question;Expected\nsmall;1 + 2;3\n")?;
    /// let sums = trialrun::Cases::<Sum>::from_file(&path)?;
    /// assert_eq!((&*sums.cases[0].id, sums.cases[0].value.expected), ("small", 3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the file is missing, has no cases, repeats an ID, or has a row that is not a `C`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, FileError> {
        CaseFile::read(path).map(|file| file.cases)
    }
}

/// The cases of a file, and where in it they are.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CaseFile<C> {
    /// The cases in the order of the file, from a source with the file's name.
    pub cases: Cases<C>,
    /// The line on which each case starts, from 1.
    pub lines: Vec<usize>,
}

impl<C: DeserializeOwned> CaseFile<C> {
    /// Reads a file as [`Cases::from_file`] does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        Self::load(path).map_err(|Fault { line, cause }| FileError {
            path: path.into(),
            line,
            cause,
        })
    }

    fn load(path: &Path) -> Result<Self, Fault> {
        let read: fn(&str, &mut Self) -> Result<(), Fault> =
            match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
                Some("jsonl" | "ndjson") => |text, file| json::read(text, json::Form::Lines, file),
                Some("json") => |text, file| json::read(text, json::Form::Array, file),
                Some("csv") => |text, file| table::read(text, b',', file),
                Some("tsv" | "txt") => |text, file| table::read(text, b'\t', file),
                _ => return Err(Fault::of_file("a case file ends in .jsonl, .json, .csv or .tsv")),
            };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut file = Self { cases: Cases::new(name, []), lines: Vec::new() };
        read(&decode(&fs::read(path).map_err(Fault::of_file)?)?, &mut file)?;
        if file.lines.is_empty() {
            return Err(Fault::of_file("the file has no cases"));
        }
        file.refuse_repeated_ids()?;
        Ok(file)
    }

    fn push(&mut self, line: usize, Special { id, trials, tags }: Special, value: C) {
        self.lines.push(line);
        let id = id.unwrap_or_else(|| self.lines.len().to_string());
        self.cases.cases.push(Case { id, value, tags, trials });
    }

    fn refuse_repeated_ids(&self) -> Result<(), Fault> {
        let cases = &self.cases.cases;
        let Err(Invalid::Repeated { name, .. }) = Plan::check(cases, 1) else { return Ok(()) };
        let places = cases.iter().zip(&self.lines).filter(|(case, _)| case.id == name);
        let lines: Vec<_> = places.map(|(_, &line)| line).take(2).collect();
        let (id, first, line) = (quote(&name), lines[0], lines[1]);
        Err(Fault::at(line, format!("the ID {id} is on lines {first} and {line}")))
    }
}

/// Why a file gave no cases. It displays as `path:line: cause`.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct FileError {
    /// The file, as it was given.
    pub path: PathBuf,
    /// The line at fault, from 1, unless it is the file as a whole.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: String,
}

/// The message, because this is the form that `main` and `unwrap` print.
impl fmt::Debug for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A [`FileError`] that does not know its file yet.
struct Fault {
    line: Option<usize>,
    cause: String,
}

impl Fault {
    fn at(line: usize, cause: impl ToString) -> Self {
        Self { line: Some(line), cause: cause.to_string() }
    }

    fn of_file(cause: impl ToString) -> Self {
        Self { line: None, cause: cause.to_string() }
    }
}

/// The text of a file, with `\n` for every line end.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let (mut text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    for end in ["\r\n", "\r"] {
        if text.contains('\r') {
            text = text.replace(end, "\n").into();
        }
    }
    if malformed {
        let line = Lines::new(&text).at(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        let cause = format!("this is not {} text; save the file as UTF-8", encoding.name());
        return Err(Fault::at(line, cause));
    }
    Ok(text)
}

fn check_size(row: &str) -> Result<(), String> {
    match row.len() {
        ..=MAX_CASE_BYTES => Ok(()),
        size => {
            Err(format!("the case has {size} bytes; the limit is {} MiB", MAX_CASE_BYTES >> 20))
        }
    }
}

/// The start of a user's text, made safe for a message.
fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Turns rising offsets into line numbers, in one pass over the text.
struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    fn at(&mut self, offset: usize) -> usize {
        self.line += self.text[self.offset..offset].iter().filter(|&&byte| byte == b'\n').count();
        self.offset = offset;
        self.line
    }
}
