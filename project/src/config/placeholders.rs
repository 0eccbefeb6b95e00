//! Refusing a `{{ … }}` or a `${…}` that nothing would expand, so that none is sent as it stands.

use toml::{Table, Value};

use super::ConfigKey;
use crate::Result;

/// The keys whose values are templates, or lists of them.
const TEMPLATES: [&str; 15] = [
    "command",
    "prompt",
    "system",
    "messages",
    "rubric",
    "when",
    "equals",
    "contains",
    "contains_any",
    "contains_all",
    "not_contains",
    "regex",
    "number",
    "choice",
    "worker",
];

/// Text between these two is meant as it stands.
const RAW: [&str; 2] = ["{% raw %}", "{% endraw %}"];

/// Checks each text in `root`, which has no variants left, and takes the [`RAW`] marks off. `key`
/// gives a top-level key, for errors.
pub(crate) fn refuse(root: &mut Table, key: impl Fn(&str) -> ConfigKey) -> Result<()> {
    root.iter_mut().try_for_each(|(name, value)| check(value, &key(name), &[name]))
}

fn check(value: &mut Value, key: &ConfigKey, path: &[&str]) -> Result<()> {
    match value {
        Value::Table(table) => table
            .iter_mut()
            .try_for_each(|(name, it)| check(it, &key.child(name), &[path, &[name]].concat())),
        Value::Array(values) => {
            let mut is_shell_line = false;
            values.iter_mut().try_for_each(|value| {
                let Value::String(text) = value else { return check(value, key, path) };
                let checked = check_text(text, key, path, is_shell_line);
                is_shell_line = gives_a_shell_its_line(text);
                checked
            })
        }
        Value::String(text) => check_text(text, key, path, false),
        _ => Ok(()),
    }
}

/// As in `sh -c` and `bash -lc`.
fn gives_a_shell_its_line(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.ends_with('c')
}

fn check_text(
    text: &mut String,
    key: &ConfigKey,
    path: &[&str],
    is_shell_line: bool,
) -> Result<()> {
    let is_template = match path {
        [.., "file"] => false,
        ["target", name, ..] | ["check", _, "judge" | "json", name] | ["check", _, name] => {
            TEMPLATES.contains(name)
        }
        _ => false,
    };
    if let Some(raw) = text.strip_prefix(RAW[0]).and_then(|it| it.strip_suffix(RAW[1])) {
        // A template needs the marks for as long as the text could be taken for its own syntax.
        if !is_template || !["{{", "{%", "{#"].iter().any(|it| raw.contains(it)) {
            *text = raw.into();
        }
        return Ok(());
    }
    let has_template = text.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"));
    // In `${{ price }}`, the braces are a template's.
    let names_a_variable =
        text.split("${").skip(1).any(|it| !it.starts_with('{') && it.contains('}'));
    // A prompt may quote code, and a shell expands the variables of a line that it is given.
    let may_name_variables = match path.last() {
        Some(&"command" | &"worker") => is_shell_line || text.contains(RAW[0]),
        _ => is_template,
    };
    let cause = if !is_template && has_template {
        "is not a template, so its {{ … }} would be sent as it stands; for several values, use variants"
    } else if !may_name_variables && names_a_variable {
        "expands no variable, so its ${…} would be sent as it stands; programs inherit the \
         environment, and --set gives a key its value"
    } else {
        return Ok(());
    };
    Err(key.error(format!(
        "{key} {cause}. If that is meant, put the text between {} and {}",
        RAW[0], RAW[1]
    )))
}
