//! A row of a table as a Rust value. A cell is text unless the type asks for something else.

use std::{cell::OnceCell, iter, str::FromStr};

use csv::StringRecord;
use serde::{
    Deserializer, Serialize, Serializer,
    de::{
        Error as _, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::{Error, Value};

use super::error::{message, quote};

pub(super) struct Columns {
    /// The names in the header. A column with an empty one is left out of the row.
    pub names: Vec<String>,
    /// The same names as the struct that is being read spells them.
    pub as_fields: OnceCell<Vec<String>>,
}

impl Columns {
    /// Lets the column `Expected Answer` fill the field `expected_answer`.
    fn spelled_as(&self, fields: &[&str]) -> &[String] {
        let letters = |name: &str| name.to_lowercase().replace([' ', '_', '-'], "");
        let respell = |name: &String| {
            let is_unclaimed = |field: &str| !self.names.iter().any(|name| name == field);
            let field = fields.iter().find(|it| letters(it) == letters(name) && is_unclaimed(it));
            field.filter(|_| !fields.contains(&&**name)).map_or(name.clone(), |it| (*it).into())
        };
        self.as_fields.get_or_init(|| self.names.iter().map(respell).collect())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub columns: &'a Columns,
    pub cells: &'a StringRecord,
}

impl<'a> Row<'a> {
    fn keyed_by(self, keys: &'a [String]) -> impl Iterator<Item = (&'a str, Cell<'a>)> {
        let texts = self.cells.iter().chain(iter::repeat(""));
        let cells =
            self.columns.names.iter().zip(texts).map(|(column, text)| Cell { column, text });
        keys.iter().map(String::as_str).zip(cells).filter(|(key, _)| !key.is_empty())
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.keyed_by(&self.columns.names).map(|(name, cell)| (name, cell.text)))
    }
}

/// Raw JSON, and so [`Json`](crate::Json), asks for a newtype whose name no Rust type can have.
/// Only `serde_json` can answer that.
fn wants_raw_json(newtype: &str) -> bool {
    newtype.starts_with('$')
}

impl<'de> Deserializer<'de> for Row<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        MapDeserializer::new(self.keyed_by(&self.columns.names)).deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        MapDeserializer::new(self.keyed_by(self.columns.spelled_as(fields)))
            .deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !wants_raw_json(name) {
            return visitor.visit_newtype_struct(self);
        }
        serde_json::Deserializer::from_reader(&*serde_json::to_vec(&self)?)
            .deserialize_newtype_struct(name, visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let cells = self.keyed_by(&self.columns.names).map(|(_, cell)| cell);
        SeqDeserializer::new(cells).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct tuple_struct map enum identifier ignored_any
    }
}

/// Reads `3`, and the `3.0` that pandas writes in a column with gaps.
pub(super) fn whole_number<T: FromStr>(text: &str) -> Option<T> {
    match text.split_once('.') {
        Some((whole, fraction)) if fraction == "0" || fraction == "00" => whole.parse().ok(),
        _ => text.parse().ok(),
    }
}

fn boolean(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Cell<'a> {
    column: &'a str,
    text: &'a str,
}

impl Cell<'_> {
    fn refuse(self, cause: &str) -> Error {
        Error::custom(format!("column {} holds {}: {cause}", quote(self.column), quote(self.text)))
    }

    fn explain<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| self.refuse(&message(&error)))
    }
}

impl<'de> IntoDeserializer<'de, Error> for Cell<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! parse_cell {
    ($($parse:expr, $expected:literal: $($method:ident $visit:ident),+;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit($parse(self.text.trim()).ok_or_else(|| self.refuse($expected))?)
        }
    )+)+};
}

impl<'de> Deserializer<'de> for Cell<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.explain(visitor.visit_borrowed_str(self.text))
    }

    parse_cell! {
        boolean, "expected true or false": deserialize_bool visit_bool;
        |text: &str| text.parse().ok(), "expected a number such as 1234.5":
            deserialize_f32 visit_f32, deserialize_f64 visit_f64;
        whole_number, "expected a whole number that fits the field":
            deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32,
            deserialize_i64 visit_i64, deserialize_i128 visit_i128,
            deserialize_u8 visit_u8, deserialize_u16 visit_u16, deserialize_u32 visit_u32,
            deserialize_u64 visit_u64, deserialize_u128 visit_u128;
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.text.trim().is_empty() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match wants_raw_json(name) {
            true => Value::from(self.text).deserialize_newtype_struct(name, visitor),
            false => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let text = self.text.trim();
        let respelled = variants.iter().find(|it| it.eq_ignore_ascii_case(text));
        let variant = respelled.filter(|_| !variants.contains(&text)).unwrap_or(&text);
        self.explain(visitor.visit_enum(variant.into_deserializer()))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.text.trim_start().starts_with('[') {
            return self.deserialize_map(visitor);
        }
        // Only tags have an agreed separator: in `1,5` a comma may be a decimal point.
        if !self.text.trim().is_empty() && !self.column.eq_ignore_ascii_case("tags") {
            return Err(self.refuse("expected a JSON array"));
        }
        let parts = self.text.split([',', ';']).map(str::trim).filter(|part| !part.is_empty());
        SeqDeserializer::new(parts.map(|text| Cell { text, ..self })).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    /// A list or a record in a cell is written as JSON.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut json = serde_json::Deserializer::from_str(self.text);
        self.explain(json.deserialize_any(visitor).and_then(|value| json.end().map(|()| value)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct tuple_struct identifier ignored_any
    }
}
