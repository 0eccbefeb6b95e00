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
    let text = match value {
        Value::Table(table) => {
            let mut inner = table.iter_mut();
            return inner
                .try_for_each(|(name, it)| check(it, &key.child(name), &[path, &[name]].concat()));
        }
        Value::Array(values) => return values.iter_mut().try_for_each(|it| check(it, key, path)),
        Value::String(text) => text,
        _ => return Ok(()),
    };
    let is_template = match path {
        [.., "file"] => false,
        ["target", name, ..] | ["check", _, "judge" | "json", name] | ["check", _, name] => {
            TEMPLATES.contains(name)
        }
        _ => false,
    };
    if !is_template
        && let Some(raw) = text.strip_prefix(RAW[0]).and_then(|it| it.strip_suffix(RAW[1]))
    {
        *text = raw.into();
        return Ok(());
    }
    let holds = |start, end| text.split_once(start).is_some_and(|(_, rest)| rest.contains(end));
    // A shell expands the variables of a line that it is given, and a prompt may quote code.
    let is_one_argument =
        matches!(path.last(), Some(&"command" | &"worker")) && !text.contains(' ');
    let cause = if !is_template && holds("{{", "}}") {
        "is not a template, so its {{ … }} would be sent as it stands; for several values, use variants"
    } else if (!is_template || is_one_argument) && holds("${", "}") {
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
