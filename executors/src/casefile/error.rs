//! Why a case file is refused.

use std::{fmt, path::PathBuf};

/// Why a file gave no cases. It displays as `path:line: cause`.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct FileError {
    /// The file, as it was given.
    pub path: PathBuf,
    /// The line that is wrong, from 1, or `None` for the file as a whole.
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

/// These leave the path empty, for `CaseFile::read` to fill in.
impl FileError {
    pub(super) fn at(line: usize, cause: impl ToString) -> Self {
        Self { line: Some(line), ..Self::of_file(cause) }
    }

    pub(super) fn of_file(cause: impl ToString) -> Self {
        Self { path: PathBuf::new(), line: None, cause: cause.to_string() }
    }
}

/// The text of a JSON error without its position.
pub(super) fn message(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    text.strip_suffix(&position).unwrap_or(&text).chars().take(300).collect()
}

/// The start of a user's text, made safe for a message.
pub(super) fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
