//! What can be wrong with a template, or with a case for it.

use minijinja::ErrorKind;

/// Why a template gave no text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TemplateError {
    /// The template is wrong, or does not fit the case, whatever the output.
    #[error("{0}")]
    Invalid(String),
    /// A value is missing or does not suit what the template does with it.
    #[error("{0}")]
    Value(String),
}

impl TemplateError {
    pub(super) fn at(error: &minijinja::Error, source: &str) -> Self {
        let mut text = error.kind().to_string();
        if let Some(detail) = error.detail() {
            text = format!("{text}: {}", detail.chars().take(200).collect::<String>());
        }
        if let Some(part) = error.range().and_then(|range| source.get(range)) {
            text = format!("{text}, at {}", excerpt(part));
        }
        if let Some(line) = error.line().filter(|&line| line > 1) {
            text = format!("{text} (line {line} of the template)");
        }
        match error.kind() {
            ErrorKind::SyntaxError
            | ErrorKind::BadEscape
            | ErrorKind::UnknownFilter
            | ErrorKind::UnknownTest
            | ErrorKind::UnknownFunction => Self::Invalid(text),
            _ => Self::Value(text),
        }
    }
}

/// The start of a user's text, quoted so that it is safe in a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
