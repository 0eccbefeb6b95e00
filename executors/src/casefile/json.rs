//! JSON Lines and JSON arrays.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize,
    de::{DeserializeOwned, Deserializer, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    CaseFile, Fault, Lines, MAX_DEPTH, check_size, quote,
    special::{Field, Special},
};

/// What the name of a file promises. Either form is read under either name.
#[derive(PartialEq)]
pub(super) enum Form {
    Lines,
    Array,
}

pub(super) fn read<C: DeserializeOwned>(
    text: &str,
    form: Form,
    file: &mut CaseFile<C>,
) -> Result<(), Fault> {
    let (mut lines, mut buffer) = (Lines::new(text), String::new());
    for row in rows(text, form)? {
        let line = lines.at(row.get().as_ptr().addr() - text.as_ptr().addr());
        let (special, value) = case(row.get(), &mut buffer).map_err(|it| Fault::at(line, it))?;
        file.push(line, special, value);
    }
    Ok(())
}

/// The text of each case, borrowed from `text`.
fn rows(text: &str, form: Form) -> Result<Vec<&RawValue>, Fault> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut values = Vec::new();
    while let Some(value) = stream.next() {
        values.push(value.map_err(|error| syntax(text, stream.byte_offset(), &error))?);
    }
    match values[..] {
        [only] if only.get().starts_with('[') => serde_json::from_str(text).map_err(Fault::of_file),
        // More likely a wrapper around the cases than a case.
        [_] if form == Form::Array => Err(Fault::of_file(
            "the file holds one value, not an array of cases; write it as [{…}, {…}]",
        )),
        _ => Ok(values),
    }
}

/// Describes an error in the value that starts at the offset `start`.
fn syntax(text: &str, start: usize, error: &serde_json::Error) -> Fault {
    let mut line = error.line();
    // A row that is cut short is only noticed on a later line.
    let first = text[start..].lines().next().unwrap_or_default().trim();
    if first.starts_with('{') && first.len() > 1 {
        line = Lines::new(text).at(start);
    }
    let cause = message(error);
    if line != error.line() || error.is_eof() {
        return Fault::at(line, format!("not valid JSON: the value is not complete ({error})"));
    }
    let content = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let above: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let (before, after) =
        text.split_at(text.floor_char_boundary(above + error.column().saturating_sub(1)));
    if after.starts_with([']', '}']) && before.trim_end().ends_with(',') {
        return Fault::at(line, "not valid JSON: remove the comma after the last item");
    }
    let near = quote(&content[content.floor_char_boundary(error.column().saturating_sub(20))..]);
    Fault::at(line, format!("not valid JSON: {cause} at column {}, near {near}", error.column()))
}

/// The text of an error without its position.
pub(super) fn message(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    text.strip_suffix(&position).unwrap_or(&text).chars().take(300).collect()
}

fn case<C: DeserializeOwned>(row: &str, buffer: &mut String) -> Result<(Special, C), String> {
    check_size(row)?;
    compact(row, buffer)?;
    let special = match buffer.starts_with('{') {
        true => serde_json::Deserializer::from_str(buffer).deserialize_map(Special::default()),
        false => Ok(Special::default()),
    };
    special.and_then(|it| Ok((it, serde_json::from_str(buffer)?))).map_err(|it| message(&it))
}

/// Copies valid JSON without the space between its tokens, so that a case is the same single line
/// however its file was laid out.
fn compact(json: &str, to: &mut String) -> Result<(), String> {
    to.clear();
    let (mut depth, mut copied) = (0, 0);
    let mut bytes = json.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => {
                while let Some((_, b'\\')) = bytes.find(|(_, byte)| matches!(byte, b'"' | b'\\')) {
                    bytes.next();
                }
            }
            b'[' | b'{' if depth == MAX_DEPTH => {
                return Err(format!("the case nests deeper than the limit of {MAX_DEPTH} levels"));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b' ' | b'\t' | b'\n' => {
                to.push_str(&json[copied..at]);
                copied = at + 1;
            }
            _ => {}
        }
    }
    to.push_str(&json[copied..]);
    Ok(())
}

/// A key, which is copied only if it has an escape.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Special {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        use serde::de::Error;

        while let Some((Name(name), value)) = map.next_entry::<_, &RawValue>()? {
            let (Some(field), json) = (Field::named(&name), value.get()) else { continue };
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
