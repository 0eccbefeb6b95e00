//! Keeping the answer from the target.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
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
    /// with a word such as `answer`, `expected`, `reference`, `solution`, `gold` or `truth`.
    #[must_use]
    pub fn without_answers(self) -> Self {
        Self { hides_answers: true, ..self }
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
        Json::new(&shown).map_err(|error| TemplateError::Value(error.to_string()))
    }
}

/// The words of a name, in any of the usual ways to join them.
static WORD: LazyLock<Regex> = pattern!("[A-Z]?[a-z]+|[A-Z]+");
static ANSWER: LazyLock<Regex> = pattern!(
    "(?i)^(?:[a-z]*answer|expected[a-z]*|reference|solution|gold|golden|(?:ground)?truth|correct|ideal)s?$",
);

pub(super) fn names_an_answer(name: &str) -> bool {
    // In a longer name, such as `target_language`, these words say nothing.
    ["target", "targets", "label", "labels", "output"].iter().any(|it| is_same_name(it, name))
        || WORD.find_iter(name).any(|word| ANSWER.is_match(word.as_str()))
}
