//! JSON Lines and JSON arrays.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::de::{DeserializeOwned, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    encoding_and_lines::{LineCounter, check_size},
    error::{FileError, message, quote},
    id_trials_tags::{Field, Metadata},
};
use crate::json::{Json, scanner::Scanner};

/// Reads either form. With `expects_array`, a file of one object holds the cases in a list.
pub(super) fn read<C: DeserializeOwned>(
    text: &str,
    expects_array: bool,
    mut add: impl FnMut(usize, Metadata, C),
) -> Result<(), FileError> {
    let mut lines = LineCounter::new(text);
    for row in rows(text, expects_array)? {
        let line = lines.at(row.get().as_ptr().addr() - text.as_ptr().addr());
        let (metadata, value) = case(row.get()).map_err(|it| FileError::at(line, it))?;
        add(line, metadata, value);
    }
    Ok(())
}

/// The text of each case, borrowed from `text`.
fn rows(text: &str, expects_array: bool) -> Result<Vec<&RawValue>, FileError> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut values = Vec::new();
    while let Some(value) = stream.next() {
        values.push(value.map_err(|error| syntax_error(text, stream.byte_offset(), &error))?);
    }
    match values[..] {
        [only] if only.get().starts_with('[') => {
            serde_json::from_str(text).map_err(FileError::of_file)
        }
        [only] if holds_columns(only) => Err(FileError::of_file(
            "the file holds a table by its columns; in pandas, save it with to_json(orient=\"records\")",
        )),
        [only] if expects_array => only_list(only).ok_or_else(|| {
            FileError::of_file(
                "the file holds one value, not an array of cases or an object with just one list of them; write it as [{…}, {…}]",
            )
        }),
        _ => Ok(values),
    }
}

/// Whether each member of `value` is an object whose keys are row numbers.
fn holds_columns(value: &RawValue) -> bool {
    let columns = serde_json::from_str::<BTreeMap<String, BTreeMap<u64, IgnoredAny>>>(value.get());
    columns.is_ok_and(|it| !it.is_empty() && it.values().all(|rows| !rows.is_empty()))
}

/// The list of objects among the members of `wrapper`, if there is just one.
fn only_list(wrapper: &RawValue) -> Option<Vec<&RawValue>> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(wrapper.get()).ok()?;
    let mut lists = members
        .into_values()
        .filter_map(|member| serde_json::from_str::<Vec<&RawValue>>(member.get()).ok())
        .filter(|list| list.iter().any(|item| item.get().starts_with('{')));
    lists.next().filter(|_| lists.next().is_none())
}

/// Describes an error in the value that starts at the offset `start`.
fn syntax_error(text: &str, start: usize, error: &serde_json::Error) -> FileError {
    let mut line = error.line();
    // A row that is cut short is only noticed on a later line.
    let first = text[start..].lines().next().unwrap_or_default().trim();
    if first.starts_with('{') && first.len() > 1 {
        line = LineCounter::new(text).at(start);
    }
    let cause = message(error);
    if line != error.line() || error.is_eof() {
        return FileError::at(line, format!("not valid JSON: the value is not complete ({error})"));
    }
    let content = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let above: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let (before, after) =
        text.split_at(text.floor_char_boundary(above + error.column().saturating_sub(1)));
    if after.starts_with([']', '}']) && before.trim_end().ends_with(',') {
        return FileError::at(line, "not valid JSON: remove the comma after the last item");
    }
    let near = quote(&content[content.floor_char_boundary(error.column().saturating_sub(20))..]);
    let column = error.column();
    FileError::at(line, format!("not valid JSON: {cause} at column {column}, near {near}"))
}

fn case<C: DeserializeOwned>(row: &str) -> Result<(Metadata, C), String> {
    check_size(row)?;
    // Without its white space, a case is the same single line however its file was laid out.
    let mut scanner = Scanner::new(row);
    let json = String::from_iter(&mut scanner);
    if scanner.deepest > Json::MAX_DEPTH {
        return Err(format!("the case nests deeper than the limit of {} levels", Json::MAX_DEPTH));
    }
    let metadata = match json.starts_with('{') {
        true => serde_json::Deserializer::from_str(&json).deserialize_map(Metadata::default()),
        false => Ok(Metadata::default()),
    };
    metadata.and_then(|it| Ok((it, serde_json::from_str(&json)?))).map_err(|it| message(&it))
}

impl<'de> Visitor<'de> for Metadata {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut names = BTreeSet::new();
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            let (field, json) = (Field::named(&name), value.get());
            if let Some(name) = names.replace(name) {
                return Err(Error::custom(format!("two fields are named {}", quote(&name))));
            }
            let Some(field) = field else { continue };
            let set = match (field, json.as_bytes()[0]) {
                (_, b'n') => Ok(()),
                (_, b'"') => {
                    self.set(field, &serde_json::from_str::<String>(json).map_err(Error::custom)?)
                }
                (_, b'-' | b'0'..=b'9') | (Field::Tags, b'[') | (Field::Trials, _) => {
                    self.set(field, json)
                }
                (Field::Id, _) => {
                    Err(format!("`id` must be text or a number, not {}", quote(json)))
                }
                (Field::Tags, _) => Err(format!("`tags` must be a list, not {}", quote(json))),
            };
            set.map_err(Error::custom)?;
        }
        Ok(self)
    }
}
