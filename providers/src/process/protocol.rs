//! The lines that a worker reads and writes.

use std::{collections::BTreeMap, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use trialrun::{Error, ErrorKind, Json, Usage};

#[derive(Serialize)]
pub(super) struct Request<'a, T: ?Sized> {
    pub id: u64,
    pub case: &'a T,
    pub trial: u32,
    pub attempt: u32,
    pub seed: u64,
}

/// `value` as one line of JSON, for a child's stdin.
pub(super) fn line(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>, Error> {
    let mut line = serde_json::to_vec(value).map_err(Error::permanent)?;
    // Raw JSON keeps its layout. A line break in it is never inside a string.
    line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    line.push(b'\n');
    Ok(line)
}

/// The kind of error that `line` asks for, if it is an error reply. It needs no ID.
pub(super) fn error_kind(line: &str) -> Option<ErrorKind> {
    let reply = RawReply(serde_json::from_str(line).ok()?);
    Some(reply.error(reply.failure()?).ok()?.kind())
}

/// A line on a worker's stdout, as it relates to the current request.
pub(super) enum Line {
    Reply(Reply),
    /// A log that has the `id` of a reply, or its `output`, but not both.
    NearReply,
    Log,
}

pub(super) struct Reply {
    pub result: Result<Json, Error>,
    pub usage: Usage,
    /// Whether some of its `usage` could not be read, and was left out.
    pub has_bad_usage: bool,
}

/// Each field is left raw, so that a wrong type fails the reply instead of making the line a log.
struct RawReply<'a>(BTreeMap<String, &'a RawValue>);

impl Line {
    pub(super) fn read(line: &str, id: u64) -> Self {
        if !line.trim_start().starts_with('{') {
            return Self::Log;
        }
        let id = id.to_string();
        let raw = match serde_json::from_str(line) {
            Ok(fields) => RawReply(fields),
            Err(error) if opens_a_reply(line, &id) => {
                // The column varies with the length of the ID, and would keep equal errors from being grouped.
                let error = error.to_string().replacen(" at line 1 column", "\nat column", 1);
                return Self::failed(format!("the reply is not valid JSON: {error} of {line}"));
            }
            Err(_) => return Self::Log,
        };
        let (theirs, output) = (raw.field("id"), raw.0.get("output").copied());
        let is_ours = theirs.is_some_and(|theirs| theirs.get().trim_matches('"') == id);
        match (is_ours, raw.failure().or(output)) {
            (true, Some(content)) => raw.reply(content).map_or_else(Self::failed, Self::Reply),
            (true, None) => Self::NearReply,
            (false, _) if theirs.is_none() && output.is_some() => Self::NearReply,
            (false, _) => Self::Log,
        }
    }

    fn failed(message: String) -> Self {
        Self::Reply(Reply {
            result: Err(message.into()),
            usage: Usage::default(),
            has_bad_usage: false,
        })
    }
}

/// Looks among the logs of one request for a reply that does not have a line to itself.
#[derive(Default)]
pub(super) struct MisprintDetector {
    /// What is wrong with it, once there is one.
    pub cause: Option<&'static str>,
    /// The least indentation of a line with the request's `id`, and of one with a result.
    indents: [Option<usize>; 2],
}

impl MisprintDetector {
    pub(super) fn inspect_log(&mut self, log: &str, id: u64) {
        let text = log.trim_start();
        if let Some((key, value)) = text.split_once(':').filter(|_| text.starts_with('"')) {
            let is_ours = || value.trim_matches([' ', ',', '"']).parse() == Ok(id);
            let least = match key {
                r#""id""# if is_ours() => &mut self.indents[0],
                r#""output""# | r#""error""# => &mut self.indents[1],
                _ => return,
            };
            *least = least.iter().copied().chain([log.len() - text.len()]).min();
            if self.indents[0] == self.indents[1] {
                self.cause = Some("the reply is spread over several lines; print it on one");
            }
        } else if text.trim_end().ends_with('}') {
            let mut starts = text.match_indices(r#"{""#).take(3).filter(|(at, _)| *at > 0);
            if starts.any(|(at, _)| matches!(Line::read(&text[at..], id), Line::Reply(_))) {
                self.cause = Some("the reply follows other text on its line; print logs to stderr");
            }
        }
    }
}

impl RawReply<'_> {
    fn reply(&self, content: &RawValue) -> Result<Reply, String> {
        let (usage, has_bad_usage) = self.field("usage").map(read_usage).unwrap_or_default();
        let output = Json::from(content.to_owned());
        let result = if self.failure().is_some() {
            Err(self.error(content)?)
        } else if output.depth().is_ok_and(|depth| depth > Json::MAX_DEPTH) {
            Err(format!("the output nests deeper than the limit of {}", Json::MAX_DEPTH).into())
        } else {
            Ok(output)
        };
        Ok(Reply { result, usage, has_bad_usage })
    }

    /// The `error`. Beside an output, an empty one is how many languages say that there is none.
    fn failure(&self) -> Option<&RawValue> {
        let is_empty = |error: &RawValue| {
            let text = String::from_iter(error.get().split_whitespace());
            matches!(&*text, r#""""# | "false" | "0" | "[]" | "{}")
        };
        self.field("error").filter(|error| !(self.0.contains_key("output") && is_empty(error)))
    }

    fn error(&self, content: &RawValue) -> Result<Error, String> {
        let text = content.get();
        let message: String = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        Ok(if self.optional("fatal")? == Some(true) {
            Error::fatal(message)
        } else if let Some(seconds) = self.optional("retry_after")? {
            let wait = Duration::try_from_secs_f64(seconds);
            Error::throttled(wait.map_err(|error| bad_field("retry_after", error))?, message)
        } else if self.optional("permanent")? == Some(true) {
            Error::permanent(message)
        } else {
            message.into()
        })
    }

    /// A field that is there, and is not null.
    fn field(&self, key: &str) -> Option<&RawValue> {
        self.0.get(key).copied().filter(|value| value.get() != "null")
    }

    fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, String> {
        let parsed = self.field(key).map(|value| serde_json::from_str(value.get()));
        parsed.transpose().map_err(|error| bad_field(key, error))
    }
}

/// The figures of `usage` that can be read, and whether any cannot. It takes the names that the
/// common model APIs use, so that their `usage` can be passed on as it is.
fn read_usage(usage: &RawValue) -> (Usage, bool) {
    let Ok(Value::Object(fields)) = serde_json::from_str(usage.get()) else {
        return (Usage::default(), true);
    };
    let mut is_bad = false;
    let mut figure = |names: &[&str]| {
        let mut given = names.iter().filter_map(|name| fields.get(*name));
        let Some(value) = given.find(|value| !value.is_null()) else { return 0.0 };
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let number = number.filter(|number| number.is_finite() && *number >= 0.0);
        is_bad |= number.is_none();
        number.unwrap_or_default()
    };
    let input = figure(&["input_tokens", "prompt_tokens", "inputTokens"]);
    let output = figure(&["output_tokens", "completion_tokens", "outputTokens"]);
    let usage = Usage::tokens(input.round() as u64, output.round() as u64).cost(figure(&["cost"]));
    (usage, is_bad)
}

fn bad_field(key: &str, error: impl std::fmt::Display) -> String {
    format!("the reply has a bad {key:?}: {error}")
}

/// Whether a line that is not JSON was meant as the reply, as when Python writes `NaN` or prints a
/// dict. Taking it for a log would leave the attempt waiting for its timeout.
fn opens_a_reply(line: &str, id: &str) -> bool {
    let start: String = line.chars().filter(|c| !c.is_whitespace()).take(48).collect();
    let start = start.replace('\'', "\"");
    ["output", "error"].iter().any(|key| start.starts_with(&format!(r#"{{"id":{id},"{key}":"#)))
}
