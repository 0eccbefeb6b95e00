//! `--set KEY=VALUE`, which overrides any key of a config.

use toml::{Table, Value};

use super::{file::explain, tables::Config};
use crate::{Error, Result};

/// Applies each of `assignments` to the config `root`, which may lack keys that they add.
pub(crate) fn apply(root: &mut Table, assignments: &[String]) -> Result<()> {
    for assignment in assignments {
        // The value may be a secret, so no error shows it.
        let parts = assignment.split_once('=').and_then(|(key, text)| Some((path(key)?, text)));
        let form = "--set takes KEY=VALUE, as in --set target.model=large";
        let (path, text) = parts.ok_or_else(|| Error::invalid(form))?;
        let with = |value| {
            let mut changed = root.clone();
            insert(&mut changed, &path, value).then_some(changed)
        };
        // A value needs no quotes, so `4` is a number unless only text will do there.
        let typed =
            format!("value = {text}").parse::<Table>().ok().filter(|table| table.len() == 1);
        let values = typed.and_then(|mut it| it.remove("value")).into_iter().chain([text.into()]);
        let tables = Vec::from_iter(values.filter_map(with));
        let chosen = tables.iter().find(|table| config_of(table).is_ok()).or(tables.first());
        let key = path.join(".");
        let inside =
            || Error::Invalid(format!("--set {key}: that is inside a value which is no table"));
        *root = chosen.ok_or_else(inside)?.clone();
    }
    Ok(())
}

/// The config that `table` is, or why it is none.
pub(crate) fn config_of(table: &Table) -> Result<Config, String> {
    let config = table.clone().try_into();
    config.map_err(|error: toml::de::Error| explain(error.message().trim_end()))
}

/// The parts of a dotted key, which may be quoted as in a config.
fn path(key: &str) -> Option<Vec<String>> {
    let (mut value, mut path) = (Value::Table(format!("{key} = 0").parse().ok()?), Vec::new());
    while let Value::Table(table) = value {
        let (name, inner) = table.into_iter().next()?;
        path.push(name);
        value = inner;
    }
    Some(path)
}

fn insert(table: &mut Table, path: &[String], value: Value) -> bool {
    match path {
        [name, rest @ ..] if !rest.is_empty() => {
            let inner = table.entry(name).or_insert_with(|| Table::new().into());
            inner.as_table_mut().is_some_and(|inner| insert(inner, rest, value))
        }
        [name] => {
            table.insert(name.clone(), value);
            true
        }
        _ => false,
    }
}
