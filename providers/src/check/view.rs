//! Keeping the answer from the target.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{
    from_str,
    value::{RawValue, to_raw_value},
};
use trialrun::Json;

use super::markup::pattern;
use crate::template::{Row, TemplateError, is_same_name};

/// The part of a case that the target may see. [`Checks::view`](super::Checks::view) derives one.
///
/// Render the target's templates from what [`of`](Self::of) gives, and they cannot show it the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    fields: Vec<String>,
    /// Whether `fields` are the ones to show, rather than the ones to hide.
    is_only: bool,
    hides_answers: bool,
}

impl View {
    /// Every field but `expected` and these, which are found as a template would find them.
    pub fn without(fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let fields = fields.into_iter().map(Into::into).collect();
        Self { fields, is_only: false, hides_answers: false }
    }

    /// Also hides each field that is named like an answer: `target`, `label` or `output`, or any name
    /// with a word such as `answer`, `expected`, `reference`, `solution`, `gold` or `truth`. A name with
    /// such a word is hidden at any depth.
    #[must_use]
    pub fn without_answers(self) -> Self {
        Self { hides_answers: true, ..self }
    }

    /// Also hides these fields, unless this view lists [`only`](Self::only) those to show.
    #[must_use]
    pub fn and_without(mut self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.fields.extend(fields.into_iter().filter(|_| !self.is_only).map(Into::into));
        self
    }

    /// Exactly these fields, in this order and spelled so.
    pub fn only(fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { is_only: true, ..Self::without(fields) }
    }

    /// What the target gets for `case`. Values keep their JSON text. A case that is not an object
    /// has no fields to hide.
    ///
    /// # Errors
    ///
    /// If the case lacks a field that [`only`](Self::only) lists.
    pub fn of(&self, case: &Json) -> Result<Json, TemplateError> {
        let row = Row::parse(case)?;
        let mut shown = IndexMap::new();
        if self.is_only {
            for name in &self.fields {
                shown.insert(&**name, row.find(name).ok_or_else(|| row.missing_field(name))?.1);
            }
        } else {
            let Some(entries) = row.entries() else { return Ok(case.clone()) };
            shown.extend(entries.filter(|(name, _)| {
                !(is_same_name(name, "expected") || self.hides_answers && names_an_answer(name))
            }));
            for (name, _) in self.fields.iter().filter_map(|field| row.find(field)) {
                shown.shift_remove(name);
            }
        }
        let depth = if self.hides_answers && !self.is_only { Json::MAX_DEPTH } else { 0 };
        let shown = shown.into_iter().map(|(name, json)| (name, without_answers(json, depth)));
        Json::new(&IndexMap::<_, _>::from_iter(shown))
            .map_err(|error| TemplateError::Value(error.to_string()))
    }
}

/// `json` without the members that are named with a word for an answer, down to `depth` levels.
fn without_answers(json: &RawValue, depth: usize) -> Box<RawValue> {
    let (text, inner) = (json.get(), |it| without_answers(it, depth - 1));
    let rewritten = match text.as_bytes()[0] {
        b'[' if depth > 0 => from_str(text)
            .and_then(|items: Vec<_>| to_raw_value(&Vec::from_iter(items.into_iter().map(inner)))),
        b'{' if depth > 0 => from_str(text).and_then(|fields: IndexMap<String, _>| {
            let kept = fields.into_iter().filter(|it| !has_answer_word(&it.0));
            to_raw_value(&IndexMap::<_, _>::from_iter(kept.map(|(name, it)| (name, inner(it)))))
        }),
        _ => return json.to_owned(),
    };
    rewritten.unwrap_or_else(|_| json.to_owned())
}

/// The words of a name, in any of the usual ways to join them.
static WORD: LazyLock<Regex> = pattern!("[A-Z]?[a-z]+|[A-Z]+");
static ANSWER: LazyLock<Regex> = pattern!(
    "(?i)^(?:[a-z]*answer|expected[a-z]*|reference|solution|gold|golden|(?:ground)?truth|correct|ideal)s?$",
);

pub(super) fn names_an_answer(name: &str) -> bool {
    // In a longer name, such as `target_language`, these words say nothing.
    ["target", "targets", "label", "labels", "output"].iter().any(|it| is_same_name(it, name))
        || has_answer_word(name)
}

fn has_answer_word(name: &str) -> bool {
    WORD.find_iter(name).any(|word| ANSWER.is_match(word.as_str()))
}
