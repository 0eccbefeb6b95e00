//! JSON as templates see it: parsed one level at a time, with its text kept, so that integers stay
//! exact, keys stay in order, and a field that nobody reads costs next to nothing.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use indexmap::IndexMap;
use minijinja::{
    Error, ErrorKind, Value,
    value::{Enumerator, Object, ObjectRepr},
};
use regex::{Captures, Regex};
use serde_json::value::RawValue;
use trialrun::Json;

use super::error::{TemplateError, excerpt};

/// The value of a case, parsed once for any number of templates. Clones are cheap.
///
/// A name finds the field that is spelled so, or else one that differs only in letter case, spaces,
/// `_` and `-`: `expected_answer` finds the column `Expected Answer`.
#[derive(Clone, Debug, Default)]
pub struct Row(pub(super) Value);

impl Row {
    /// Parses a case. One that is not an object has no fields, and is seen only as `case`.
    pub fn parse(case: &Json) -> Result<Self, TemplateError> {
        let unreadable =
            |error: &dyn fmt::Display| TemplateError::Value(format!("unreadable JSON: {error}"));
        let text = case.text().map_err(|error| unreadable(&error))?;
        value_of(&text, true).map(Self).map_err(|error| unreadable(&error))
    }

    /// Whether `name` finds a field.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The name of each field, and its JSON, in the order of the row.
    pub(crate) fn entries(&self) -> Option<impl Iterator<Item = (&str, &RawValue)>> {
        Some(self.map()?.fields.iter().map(|(name, json)| (&**name, &**json)))
    }

    /// The field that `name` finds, with the name that it has in the row.
    pub(crate) fn find(&self, name: &str) -> Option<(&str, &RawValue)> {
        self.map()?.find(name)
    }

    /// The content of a field that is a string, or else its JSON with numbers as the row spells them.
    pub(super) fn text(&self, name: &str) -> Result<String, TemplateError> {
        let json = self.find(name).ok_or_else(|| self.missing_field(name))?.1.get();
        if !json.starts_with('"') {
            return Ok(decoded(json));
        }
        serde_json::from_str(json)
            .map_err(|error| TemplateError::Value(format!("`{name}`: {error}")))
    }

    pub(super) fn field(&self, name: &str) -> Option<Value> {
        Some(child(self.find(name)?.1))
    }

    pub(crate) fn missing_field(&self, field: &str) -> TemplateError {
        let names = || self.entries().into_iter().flatten().map(|(name, _)| name);
        let distance =
            |name: &str| strsim::osa_distance(&name.to_lowercase(), &field.to_lowercase());
        let nearest = names().min_by_key(|name| distance(name));
        let fix = match nearest {
            Some(name) if distance(name) <= field.len() / 3 => {
                format!("did you mean {}?", excerpt(name))
            }
            _ if field == "output" => "the target's output is `run.output`".into(),
            Some(_) => {
                format!("it has {}", names().take(12).map(excerpt).collect::<Vec<_>>().join(", "))
            }
            None => "it has no fields at all".into(),
        };
        TemplateError::Invalid(format!("the case has no field `{field}`; {fix}"))
    }

    fn map(&self) -> Option<&Map> {
        self.0.downcast_object_ref()
    }
}

/// Whether two names differ only in letter case, spaces, `_` and `-`.
pub(crate) fn is_same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|it| !matches!(it, ' ' | '_' | '-')).flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

/// `json` with no more escapes than JSON needs, so that `"K\u00f6ln"` reads `"Köln"`.
pub(crate) fn decoded(json: &str) -> String {
    with_strings(json, |text| serde_json::Value::from(text).to_string())
}

/// `json` with each string replaced by what `write` makes of its content.
pub(crate) fn with_strings(json: &str, write: impl Fn(String) -> String) -> String {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("the pattern is valid"));
    let rewrite =
        |it: &Captures<'_>| serde_json::from_str(&it[0]).map_or_else(|_| it[0].into(), &write);
    STRING.replace_all(json, rewrite).into_owned()
}

pub(super) fn to_json(value: &Value, indented: bool) -> Result<String, Error> {
    let as_written = (value.downcast_object_ref::<Map>().map(|map| &map.json))
        .or(value.downcast_object_ref::<List>().map(|list| &list.json));
    let json = match as_written {
        _ if value.is_undefined() => return Err(ErrorKind::UndefinedError.into()),
        _ if indented => serde_json::to_string_pretty(value),
        Some(json) => Ok(decoded(json)),
        None => serde_json::to_string(value),
    };
    json.map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

pub(super) fn value_of(json: &str, is_row: bool) -> serde_json::Result<Value> {
    use serde_json::from_str as parse;

    Ok(match json.as_bytes().first() {
        Some(b'{') => Value::from_object(Map { fields: parse(json)?, json: json.into(), is_row }),
        Some(b'[') => Value::from_object(List { items: parse(json)?, json: json.into() }),
        Some(b'"') => parse::<String>(json)?.into(),
        Some(b't' | b'f') => parse::<bool>(json)?.into(),
        Some(b'n') => ().into(),
        _ if json.contains(['.', 'e', 'E']) => parse::<f64>(json)?.into(),
        // An integer too large to compute with keeps its digits as text.
        _ => (json.parse::<i64>().map(Value::from))
            .or_else(|_| json.parse::<i128>().map(Value::from))
            .unwrap_or_else(|_| json.into()),
    })
}

fn child(json: &RawValue) -> Value {
    let invalid = |error| Error::new(ErrorKind::InvalidOperation, format!("{error}")).into();
    value_of(json.get(), false).unwrap_or_else(invalid)
}

#[derive(Debug)]
struct Map {
    fields: IndexMap<String, Box<RawValue>>,
    json: String,
    is_row: bool,
}

impl Map {
    fn find(&self, name: &str) -> Option<(&str, &RawValue)> {
        let respelled = || self.fields.iter().find(|(field, _)| is_same_name(field, name));
        let found = self.fields.get_key_value(name).or_else(|| self.is_row.then(respelled)?);
        found.map(|(name, json)| (&**name, &**json))
    }
}

impl Object for Map {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        Some(child(self.find(name.as_str()?)?.1))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.fields.keys().map(Value::from).collect())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&decoded(&self.json))
    }
}

#[derive(Debug)]
struct List {
    items: Vec<Box<RawValue>>,
    json: String,
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, index: &Value) -> Option<Value> {
        Some(child(self.items.get(index.as_usize()?)?))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items.len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&decoded(&self.json))
    }
}
