//! Pieces of messages.

use std::{env, ffi::OsStr, path::Path};

/// `text` as one word of a shell command that the user can paste.
pub fn shell_word(text: impl AsRef<OsStr>) -> String {
    shlex::try_quote(&text.as_ref().to_string_lossy()).unwrap_or_default().into()
}

/// `; did you mean ...?` with the most similar of `known`, or nothing if none is close.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    let rated = known.into_iter().map(|it| (strsim::jaro(&given, &it.to_lowercase()), it));
    let best = rated.filter(|(likeness, _)| *likeness > 0.75).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// `path` relative to the current folder, if it is inside that folder.
pub(crate) fn relative(path: &Path) -> &Path {
    env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}
