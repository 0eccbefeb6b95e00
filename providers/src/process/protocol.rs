//! The lines that a worker reads and writes.

use std::{collections::BTreeMap, num::NonZero, path::Path, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use trialrun::{Error, ErrorKind, Json, Usage};

pub(super) type RequestId = u64;

/// The type name of an error that a worker puts down to a server that it calls.
pub(super) const OUTAGE: &str = "trialrun::Outage";

#[derive(Serialize)]
pub(super) struct Request<'a, C: ?Sized, O> {
    pub id: RequestId,
    pub case: &'a C,
    pub trial: u32,
    pub attempt: u32,
    pub seed: u64,
    pub case_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<&'a Path>,
    /// For a scorer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<&'a O>,
}

pub(super) fn cancel(id: RequestId) -> String {
    format!("{{\"id\":{id},\"cancel\":true}}\n")
}

/// `value` as one line of JSON, for a child's stdin.
pub(super) fn line(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>, Error> {
    let mut line = serde_json::to_vec(value).map_err(Error::permanent)?;
    // Raw JSON keeps its layout. A line break in it is never inside a string.
    if memchr::memchr2(b'\n', b'\r', &line).is_some() {
        line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    }
    line.push(b'\n');
    Ok(line)
}

/// The kind of error that `line` asks for, if it is an error reply. It needs no ID.
pub(super) fn error_kind(line: &str) -> Option<ErrorKind> {
    let reply = RawReply(serde_json::from_str(line).ok()?);
    Some(reply.error(reply.failure()?).ok()?.kind())
}

/// A line on a worker's stdout.
pub(super) enum Line {
    Reply(RequestId, Reply),
    Signal(Signal),
    /// The text of a log, which may name its request.
    Log(Option<RequestId>, String),
    /// It has the `id` of a reply, or its `output`, but not both.
    NearReply(Option<RequestId>),
    Other,
}

/// What a worker says about itself.
pub(super) enum Signal {
    /// It has started, and can hold this many requests, or else any number.
    Ready(Option<NonZero<usize>>),
    /// Its event loop runs.
    Alive,
    /// Its event loop is blocked, by this request or by something else.
    BlockedBy(Option<RequestId>),
}

#[derive(Debug)]
pub(super) struct Reply {
    pub result: Result<Json, Error>,
    pub usage: Usage,
    /// Whether some of its `usage` could not be read, and was left out.
    pub has_bad_usage: bool,
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self { result: Err(error), usage: Usage::default(), has_bad_usage: false }
    }
}

/// Each field is left raw, so that a wrong type fails the reply instead of making the line a log.
struct RawReply<'a>(BTreeMap<String, &'a RawValue>);

impl Line {
    pub(super) fn read(line: &str) -> Self {
        if !line.trim_start().starts_with('{') {
            return Self::Other;
        }
        let failed = |message: String| Reply::from(Error::from(message));
        let raw = match serde_json::from_str(line) {
            Ok(fields) => RawReply(fields),
            Err(error) => {
                let Some(id) = id_of_broken_reply(line) else { return Self::Other };
                // The column varies with the length of the ID, and would keep equal errors from being grouped.
                let error = error.to_string().replacen(" at line 1 column", "\nat column", 1);
                let message = format!("the reply is not valid JSON: {error} of {line}");
                return Self::Reply(id, failed(message));
            }
        };
        let output = raw.0.get("output").copied();
        let Some(id) = raw.field("id") else {
            let other = if output.is_some() { Self::NearReply(None) } else { Self::Other };
            return raw.without_id().unwrap_or(other);
        };
        match (id.get().trim_matches('"').parse(), raw.failure().or(output)) {
            (Ok(id), Some(content)) => Self::Reply(id, raw.reply(content).unwrap_or_else(failed)),
            (Ok(id), None) => Self::NearReply(Some(id)),
            (Err(_), _) => Self::Other,
        }
    }
}

/// Looks among logs for a reply that does not have a line to itself.
#[derive(Default)]
pub(super) struct MisprintDetector {
    /// The least indentation of a line with an `id`, and that ID.
    id: Option<(usize, RequestId)>,
    /// The least indentation of a line with a result.
    result: Option<usize>,
}

impl MisprintDetector {
    /// Gives the request whose reply it has found, and what is wrong with that.
    pub(super) fn inspect_log(&mut self, log: &str) -> Option<(RequestId, &'static str)> {
        let text = log.trim_start();
        let Some((key, value)) = text.split_once(':').filter(|_| text.starts_with('"')) else {
            let starts = text.match_indices(r#"{""#).take(3).map(|(at, _)| at);
            let id = starts.filter(|at| *at > 0 && text.ends_with('}')).find_map(|at| {
                if let Line::Reply(id, _) = Line::read(&text[at..]) { Some(id) } else { None }
            });
            return Some((id?, "the reply follows other text on its line; print logs to stderr"));
        };
        let indent = log.len() - text.len();
        match key {
            r#""id""# if self.id.is_none_or(|(least, _)| indent <= least) => {
                self.id = Some((indent, value.trim_matches([' ', ',', '"']).parse().ok()?));
            }
            r#""output""# | r#""error""# => {
                self.result = Some(self.result.map_or(indent, |least| least.min(indent)));
            }
            _ => return None,
        }
        let (_, id) = self.id.filter(|(least, _)| self.result == Some(*least))?;
        Some((id, "the reply is spread over several lines; print it on one"))
    }
}

impl RawReply<'_> {
    /// Such a line has no other keys, so that a worker's own logs in JSON stay logs.
    fn without_id(&self) -> Option<Line> {
        #[derive(Deserialize)]
        struct Ready {
            in_flight: Option<NonZero<usize>>,
        }

        Some(match Vec::from_iter(self.0.keys().map(String::as_str))[..] {
            ["alive"] if self.optional("alive").ok()?? => Line::Signal(Signal::Alive),
            ["blocked_by"] => Line::Signal(Signal::BlockedBy(self.optional("blocked_by").ok()?)),
            ["ready"] => {
                Line::Signal(Signal::Ready(self.optional::<Ready>("ready").ok()??.in_flight))
            }
            ["log"] | ["for", "log"] => {
                Line::Log(self.optional("for").ok()?, self.optional("log").ok()??)
            }
            _ => return None,
        })
    }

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
        } else if self.optional("outage")? == Some(true) {
            Error::named(ErrorKind::Unknown, OUTAGE, message)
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

/// The ID in a line that is not JSON but was meant as a reply, as when Python writes `NaN` or prints
/// a dict. Taking it for a log would leave the attempt waiting for its timeout.
fn id_of_broken_reply(line: &str) -> Option<RequestId> {
    let start: String = line.chars().filter(|c| !c.is_whitespace()).take(48).collect();
    let start = start.replace('\'', "\"");
    let (id, rest) = start.strip_prefix(r#"{"id":"#)?.split_once(',')?;
    let has_result = [r#""output":"#, r#""error":"#].iter().any(|key| rest.starts_with(key));
    id.parse().ok().filter(|_| has_result)
}
