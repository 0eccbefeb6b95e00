//! Reading a file in the format that its extension names.

use std::{collections::HashMap, fs, path::Path};

use serde::de::DeserializeOwned;

use super::{
    encoding_and_lines::decode,
    error::{FileError, quote},
    id_trials_tags::Metadata,
    json, table,
};
use crate::{Case, Cases};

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
    /// The line of a table's header, if that could as well be a case, as `cat,Katze` could.
    pub doubtful_header: Option<usize>,
}

impl<C: DeserializeOwned> CaseFile<C> {
    /// Reads a file as [`Cases::from_file`] does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        Self::load(path, None).map_err(|error| FileError { path: path.into(), ..error })
    }

    /// Reads a table that has no header, and whose columns have these names.
    pub fn read_with_columns(
        path: impl AsRef<Path>,
        columns: &[String],
    ) -> Result<Self, FileError> {
        let path = path.as_ref();
        Self::load(path, Some(columns)).map_err(|error| FileError { path: path.into(), ..error })
    }

    fn load(path: &Path, columns: Option<&[String]>) -> Result<Self, FileError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut file =
            Self { cases: Cases::new(name, []), lines: Vec::new(), doubtful_header: None };
        let bytes = || fs::read(path).map_err(FileError::of_file);
        let add = |line, metadata, value| file.push(line, metadata, value);
        let doubtful_header = match path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            Some("jsonl" | "ndjson" | "json") if columns.is_some() => {
                return Err(FileError::of_file("only a table has columns to name"));
            }
            Some(form @ ("jsonl" | "ndjson" | "json")) => {
                json::read(&decode(&bytes()?)?, form == "json", add)?;
                None
            }
            Some("csv") => table::read(&decode(&bytes()?)?, b',', columns, add)?,
            Some("tsv" | "txt") => table::read(&decode(&bytes()?)?, b'\t', columns, add)?,
            _ => return Err(FileError::of_file("a case file ends in .jsonl, .json, .csv or .tsv")),
        };
        if file.lines.is_empty() {
            return Err(FileError::of_file("the file has no cases"));
        }
        let mut seen = HashMap::new();
        for (case, &line) in file.cases.cases.iter().zip(&file.lines) {
            if let Some(first) = seen.insert(&case.id, line) {
                let cause = format!("the ID {} is on lines {first} and {line}", quote(&case.id));
                return Err(FileError::at(line, cause));
            }
        }
        Ok(Self { doubtful_header, ..file })
    }

    fn push(&mut self, line: usize, Metadata { id, trials, tags }: Metadata, value: C) {
        self.lines.push(line);
        let id = id.unwrap_or_else(|| self.lines.len().to_string());
        self.cases.cases.push(Case { id, value, tags, trials });
    }
}
