//! The lines that a worker reads and writes.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use trialrun::{Error, Json, Usage};

use super::tail::{abridged, tail};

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
}

/// Each field is left raw, so that a wrong type fails the reply instead of making the line a log.
#[derive(Deserialize)]
struct RawReply<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "some_even_if_null")]
    output: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
    usage: Option<&'a RawValue>,
    retry_after: Option<&'a RawValue>,
    permanent: Option<&'a RawValue>,
    fatal: Option<&'a RawValue>,
}

fn some_even_if_null<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

/// Takes the names that the common model APIs use, so that their `usage` can be passed on as it is.
#[derive(Default, Deserialize)]
struct RawUsage {
    #[serde(alias = "prompt_tokens", alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "completion_tokens", alias = "outputTokens")]
    output_tokens: Option<u64>,
    cost: Option<f64>,
}

impl Line {
    pub(super) fn read(line: &str, id: u64) -> Self {
        if !line.trim_start().starts_with('{') {
            return Self::Log;
        }
        let id = id.to_string();
        let raw = match serde_json::from_str::<RawReply<'_>>(line) {
            Ok(raw) => raw,
            Err(error) if opens_a_reply(line, &id) => {
                let line = tail(line.as_bytes());
                // The column varies with the length of the ID, and would keep equal errors from being grouped.
                let error = error.to_string().replacen(" at line 1 column", "\nat column", 1);
                return Self::failed(format!("the reply is not valid JSON: {error} of {line}"));
            }
            Err(_) => return Self::Log,
        };
        let is_ours = raw.id.is_some_and(|theirs| theirs.get().trim_matches('"') == id);
        match (is_ours, raw.error.or(raw.output)) {
            (true, Some(content)) => raw.reply(content).map_or_else(Self::failed, Self::Reply),
            (true, None) => Self::NearReply,
            (false, _) if raw.id.is_none() && raw.output.is_some() => Self::NearReply,
            (false, _) => Self::Log,
        }
    }

    fn failed(message: String) -> Self {
        Self::Reply(Reply { result: Err(message.into()), usage: Usage::default() })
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
        let spent: RawUsage = optional("usage", self.usage)?.unwrap_or_default();
        let usage =
            Usage::tokens(spent.input_tokens.unwrap_or(0), spent.output_tokens.unwrap_or(0))
                .cost(spent.cost.unwrap_or(0.0));
        let output = Json::from(content.to_owned());
        let result = if self.error.is_some() {
            Err(self.error(content)?)
        } else if output.depth().is_ok_and(|depth| depth > Json::MAX_DEPTH) {
            Err(format!("the output nests deeper than the limit of {}", Json::MAX_DEPTH).into())
        } else {
            Ok(output)
        };
        Ok(Reply { result, usage })
    }

    fn error(&self, content: &RawValue) -> Result<Error, String> {
        let text = content.get();
        let message = abridged(serde_json::from_str(text).unwrap_or_else(|_| text.into()));
        Ok(if optional("fatal", self.fatal)? == Some(true) {
            Error::fatal(message)
        } else if let Some(seconds) = optional("retry_after", self.retry_after)? {
            let wait = Duration::try_from_secs_f64(seconds);
            Error::throttled(wait.map_err(|error| bad_field("retry_after", error))?, message)
        } else if optional("permanent", self.permanent)? == Some(true) {
            Error::permanent(message)
        } else {
            message.into()
        })
    }
}

fn optional<'a, T: Deserialize<'a>>(
    key: &str,
    part: Option<&'a RawValue>,
) -> Result<Option<T>, String> {
    part.map(|part| serde_json::from_str(part.get()))
        .transpose()
        .map_err(|error| bad_field(key, error))
}

fn bad_field(key: &str, error: impl std::fmt::Display) -> String {
    abridged(format!("the reply has a bad {key:?}: {error}"))
}

/// Whether a line that is not JSON was meant as the reply, as when Python writes `NaN` or prints a
/// dict. Taking it for a log would leave the attempt waiting for its timeout.
fn opens_a_reply(line: &str, id: &str) -> bool {
    let start: String = line.chars().filter(|c| !c.is_whitespace()).take(48).collect();
    let start = start.replace('\'', "\"");
    ["output", "error"].iter().any(|key| start.starts_with(&format!(r#"{{"id":{id},"{key}":"#)))
}
