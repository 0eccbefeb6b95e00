//! Values with a syntax of their own: lengths of time, rates, commands and JSON checks.

use std::{str::FromStr, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use toml::Value;

/// A length of time, such as `90s`, `1.5m` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "Text", into = "String")]
pub struct TimeSpan(pub Duration);

impl FromStr for TimeSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.trim().to_lowercase().parse::<jiff::SignedDuration>().ok();
        parsed.and_then(|span| span.try_into().ok()).map(Self).ok_or_else(|| {
            format!(r#"{text:?} is not a length of time; give a unit, as in "500ms", "30s", "2m" or "1h""#)
        })
    }
}

impl TryFrom<Text> for TimeSpan {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        text.0.parse()
    }
}

impl From<TimeSpan> for String {
    fn from(span: TimeSpan) -> Self {
        format!("{:?}", span.0)
    }
}

/// How many attempts may start in a period, such as `60/min` or `5/10s`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Text")]
pub(crate) struct Rate {
    pub count: u32,
    pub period: Duration,
}

impl TryFrom<Text> for Rate {
    type Error = String;

    fn try_from(Text(text): Text) -> Result<Self, String> {
        let rate = text.split_once('/').and_then(|(count, period)| {
            let TimeSpan(period) = period.parse().or_else(|_| format!("1{period}").parse()).ok()?;
            Some(Self { count: count.trim().parse().ok()?, period })
        });
        rate.ok_or_else(|| format!(r#"{text:?} is not a rate; write it as "60/min" or "5/s""#))
    }
}

/// Text, which needs no quotes if it is a number or a boolean.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub(crate) struct Text(pub String);

impl TryFrom<Value> for Text {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Ok(Self(match value {
            Value::String(text) => text,
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Boolean(flag) => flag.to_string(),
            other => return Err(format!("expected text in quotes, not this {}", other.type_str())),
        }))
    }
}

/// Text that may be in a file of its own, as in `{ file = "prompt.md" }`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Value", into = "String")]
pub(crate) struct LongText {
    /// Empty until the `file` has been read.
    pub text: String,
    pub file: Option<String>,
}

impl TryFrom<Value> for LongText {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = r#"text in quotes, or { file = "prompt.md" }"#)]
        struct Table {
            file: String,
        }

        match value {
            Value::String(text) => Ok(Self { text, file: None }),
            other => {
                table(other).map(|Table { file }| Self { text: String::new(), file: Some(file) })
            }
        }
    }
}

impl From<LongText> for String {
    fn from(long: LongText) -> Self {
        long.text
    }
}

/// A text, or a list of them.
#[derive(Deserialize, Serialize)]
#[serde(try_from = "Value", untagged)]
pub(crate) enum Texts {
    One(Text),
    List(Vec<Text>),
}

impl Texts {
    pub(crate) fn to_vec(&self) -> Vec<&str> {
        match self {
            Self::One(text) => vec![&text.0],
            Self::List(texts) => texts.iter().map(|text| &*text.0).collect(),
        }
    }
}

impl TryFrom<Value> for Texts {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Array(items) => {
                items.into_iter().map(Text::try_from).collect::<Result<_, _>>().map(Self::List)
            }
            one => Text::try_from(one).map(Self::One),
        }
    }
}

/// A program and its arguments. It is never empty.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub(crate) struct Argv(pub Vec<String>);

impl TryFrom<Value> for Argv {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Array(words) if !words.is_empty() => {
                let words = words.into_iter().map(|word| Text::try_from(word).map(|text| text.0));
                words.collect::<Result<_, _>>().map(Self)
            }
            Value::String(line) => {
                let is_plain = !line.contains(['|', '&', ';', '<', '>', '$', '*', '{']);
                let example = || ["python3", "agent.py", "{{ question }}"].map(String::from).into();
                let words = shlex::split(&line).filter(|_| is_plain).unwrap_or_else(example);
                Err(format!("a command is a list of arguments, not a shell line, as in {words:?}"))
            }
            _ => {
                Err(r#"expected a program and its arguments, as in ["python3", "agent.py"]"#.into())
            }
        }
    }
}

/// `true` for any valid JSON, a pointer that must have a value, or `{ pointer, equals }`.
#[derive(Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub(crate) struct JsonCheck {
    pub pointer: String,
    pub equals: Option<Text>,
    /// Whether `equals` was written as a number or a boolean, with no quotes.
    #[serde(skip)]
    pub is_literal: bool,
}

impl TryFrom<Value> for JsonCheck {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            #[serde(default)]
            pointer: String,
            equals: Option<Text>,
        }

        let is_literal = value.get("equals").is_some_and(|it| !it.is_str());
        match value {
            Value::Boolean(true) => Ok(Self { pointer: String::new(), equals: None, is_literal }),
            Value::String(pointer) => Ok(Self { pointer, equals: None, is_literal }),
            Value::Table(_) => {
                table(value).map(|Table { pointer, equals }| Self { pointer, equals, is_literal })
            }
            _ => Err(r#"expected true, or { pointer = "/name", equals = "{{ name }}" }"#.into()),
        }
    }
}

/// Reads the table form of a value that also has shorter forms.
pub(super) fn table<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    value.try_into().map_err(|error: toml::de::Error| error.message().into())
}
