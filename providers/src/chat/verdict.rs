//! Finding the verdict in a judge's reply.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use trialrun::Error;

use super::reply::Reply;
use crate::reasoning::has_second_thought;

pub(super) struct Verdict {
    pub passes: bool,
    pub reason: String,
}

#[derive(Deserialize)]
struct Fields {
    verdict: String,
    reason: Option<String>,
}

impl Verdict {
    /// Reads the one JSON object in the answer. Other text may come before or after it, but the
    /// object does not count if the judge may only be quoting it: in the middle of a sentence, or
    /// copied from the `output` that was graded. Nor does it if it may be a draft.
    pub(super) fn find(reply: &Reply, output: &str) -> Result<Self, Error> {
        static OBJECT_START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"\{\s*""#).expect("the pattern is valid"));

        let answer = reply.whole_answer()?;
        let start = OBJECT_START.find(answer).ok_or("it has no JSON object")?.start();
        let (before, rest) = answer.split_at(start);
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let Fields { verdict, reason } = values.next().ok_or("it has no JSON object")??;
        let (object, after) = rest.split_at(values.byte_offset());
        if OBJECT_START.is_match(after) {
            return Err("it has more than one JSON object".into());
        }

        let has_words = |text: &str| {
            text.split_whitespace()
                .any(|word| !word.starts_with("```") && word.contains(char::is_alphanumeric))
        };
        let same_line = [before.rsplit('\n').next(), after.split('\n').next()];
        let is_in_a_sentence = same_line.into_iter().flatten().all(has_words);
        let is_copied = (has_words(before) || has_words(after)) && output.contains(object);
        if is_in_a_sentence || is_copied {
            return Err("its JSON object may be a quotation".into());
        }
        let passes = match &*verdict.trim().to_lowercase() {
            "pass" => true,
            "fail" => false,
            _ => return Err("it is neither pass nor fail".into()),
        };
        if is_draft(passes, before, after) {
            return Err("its JSON object may be a draft".into());
        }
        Ok(Self { passes, reason: reason.unwrap_or_default() })
    }
}

/// Whether a verdict is inside reasoning, or the text after it corrects it or names the other one.
fn is_draft(passes: bool, before: &str, after: &str) -> bool {
    static THINKING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)[<\[](/?)[a-z:_]*(?:think|thought|reasoning|scratch|draft)[a-z_]*[>\]]")
            .expect("the pattern is valid")
    });
    let is_inside = THINKING.captures_iter(before).last().is_some_and(|tag| tag[1].is_empty())
        || THINKING.captures(after).is_some_and(|tag| !tag[1].is_empty());
    let other = if passes { "fail" } else { "pass" };
    let names_other = after.to_lowercase().replace(&format!("not {other}"), "").contains(other);
    let objects = ["But ", "However"].iter().any(|word| after.contains(word));
    is_inside || names_other || objects || has_second_thought(after)
}
