//! The secrets of every target that a project describes, whether it runs or not. A run's folder stores
//! the whole config, with the values that were overridden and the variants that were left out.

use toml::{Table, Value};

use super::{in_command, in_text, is_credential, may_be_secret};
use crate::Project;

/// `listed` are the names of variables that are secret whatever they look like.
pub(crate) fn as_written(project: &Project, listed: &[String]) -> Vec<String> {
    let root: Table = project.config.as_ref().and_then(|it| it.parse().ok()).unwrap_or_default();
    let mut pending = Vec::from_iter(
        ["target", "variant", "matrix"]
            .into_iter()
            .filter_map(|it| Some((vec![it], root.get(it)?))),
    );
    let mut found = Vec::from_iter(project.overrides.set.iter().flat_map(|it| in_text(it)));
    let mut of_listed = Vec::new();
    while let Some((path, value)) = pending.pop() {
        let is_command = path.contains(&"command") || path.contains(&"worker");
        match value {
            Value::Table(table) => {
                let inner = table.iter().map(|(name, it)| ([&path[..], &[name]].concat(), it));
                pending.extend(inner);
            }
            Value::Array(words) if is_command && !words.iter().any(Value::is_array) => {
                found.extend(in_command(&Vec::from_iter(words.iter().map(text))));
            }
            Value::Array(values) => pending.extend(values.iter().map(|it| (path.clone(), it))),
            _ if is_command => found.extend(in_command(&[text(value)])),
            _ if path.contains(&"url") => found.extend(in_text(&text(value))),
            _ => {
                let value = text(value);
                for name in
                    path.iter().skip_while(|it| !["env", "headers", "params"].contains(it)).skip(1)
                {
                    found.extend(in_text(&value));
                    found.extend(is_credential(name, &value).then(|| value.clone()));
                    of_listed.extend(listed.iter().any(|it| it == name).then(|| value.clone()));
                }
            }
        }
    }
    found.retain(|value| may_be_secret(value, &project.working_dir));
    [found, of_listed].concat()
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        _ => String::new(),
    }
}
