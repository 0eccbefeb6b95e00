//! The variants of a target: its `[variant.NAME]` tables, and each combination of its `[matrix]`.

use toml::{Table, Value};

use super::file::ConfigKey;
use crate::Result;

/// The keys of a target whose tables are merged. Any other key replaces the target's.
const MERGED: [&str; 3] = ["env", "headers", "params"];

/// The keys that say what kind of target it is. A variant that gives one drops the target's.
const KINDS: [&str; 4] = ["command", "worker", "python", "url"];

/// The library refuses more, and a matrix could multiply to far more before it saw them.
const MOST: usize = 256;

/// A longer value is too long to name its variant.
const LONGEST_NAME: usize = 40;

/// A name, and the keys of a target that go with it.
#[derive(Clone)]
pub(crate) struct Variant {
    pub name: String,
    pub target: Table,
}

/// The variants of the config `root`, in the order listed, each with its whole target. `key` gives
/// a top-level key, for errors.
pub(crate) fn expand(root: &Table, key: impl Fn(&str) -> ConfigKey) -> Result<Vec<Variant>> {
    let table = |name| root.get(name).and_then(Value::as_table).cloned().unwrap_or_default();
    let named = table("variant")
        .into_iter()
        .map(|(name, keys)| Variant { name, target: keys.as_table().cloned().unwrap_or_default() });
    let mut axes = vec![Vec::from_iter(named)];
    axes.retain(|named| !named.is_empty());
    for (name, values) in table("matrix") {
        axes.extend(axes_of(&name, values, &key("matrix").child(&name))?);
    }
    if axes.is_empty() {
        return Ok(Vec::new());
    }
    let mut variants = vec![Variant { name: String::new(), target: table("target") }];
    for axis in axes {
        if variants.len() * axis.len() > MOST {
            return Err(key("matrix").error(format!("a run can have at most {MOST} variants")));
        }
        let combined = variants.iter().flat_map(|variant| axis.iter().map(|it| variant.with(it)));
        variants = combined.collect();
    }
    Ok(variants)
}

impl Variant {
    fn with(&self, changes: &Self) -> Self {
        let mut target = self.target.clone();
        if KINDS.iter().any(|&kind| changes.target.contains_key(kind)) {
            target.retain(|name, _| !KINDS.contains(&name));
        }
        for (name, value) in changes.target.clone() {
            match (target.get_mut(&name), value) {
                (Some(Value::Table(own)), Value::Table(more)) if MERGED.contains(&&*name) => {
                    own.extend(more)
                }
                (_, value) => drop(target.insert(name, value)),
            }
        }
        let joint = if self.name.is_empty() { "" } else { "+" };
        Self { name: format!("{}{joint}{}", self.name, changes.name), target }
    }
}

/// The choices that one key of the matrix gives. In a merged table, as in
/// `params.temperature = [0, 1]`, each list is a choice of its own.
fn axes_of(name: &str, values: Value, key: &ConfigKey) -> Result<Vec<Vec<Variant>>> {
    let entry = |name: &str, value| Table::from_iter([(name.to_owned(), value)]);
    let mut axes = Vec::new();
    match values {
        Value::Array(values) => axes.push(listed(name, values, |value| entry(name, value))),
        Value::Table(values) => {
            let mut named = Vec::new();
            for (inner, value) in values {
                match value {
                    Value::Array(values) if MERGED.contains(&name) => {
                        axes.push(listed(&inner, values, |it| {
                            entry(name, entry(&inner, it).into())
                        }));
                    }
                    value => named.push(Variant { name: inner, target: entry(name, value) }),
                }
            }
            axes.extend(Some(named).filter(|named| !named.is_empty()));
        }
        _ => {}
    }
    if axes.is_empty() || axes.iter().any(Vec::is_empty) {
        let forms = r#"a list of values, as in ["a", "b"], or a table that names each"#;
        return Err(key.error(format!("a key of the matrix takes {forms}")));
    }
    Ok(axes)
}

/// A choice among `values` for the key `name`. Each is named by its value if that is a short word.
fn listed(name: &str, values: Vec<Value>, target: impl Fn(Value) -> Table) -> Vec<Variant> {
    let is_word = |text: &str| {
        let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_.:/@+".contains(c));
        is_plain && (1..=LONGEST_NAME).contains(&text.len())
    };
    let variant = |(value, number): (Value, u32)| Variant {
        name: match &value {
            Value::String(text) if is_word(text) => text.clone(),
            Value::Integer(value) => format!("{name}={value}"),
            Value::Float(value) => format!("{name}={value}"),
            Value::Boolean(value) => format!("{name}={value}"),
            _ => format!("{name}-{number}"),
        },
        target: target(value),
    };
    values.into_iter().zip(1..).map(variant).collect()
}
