//! The output under check, and what a check expects of it.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use serde_json::{Value, value::RawValue};
use trialrun::{Json, summary::without_colour};

use super::{finding::canonical, markup::pattern, view::names_an_answer};
use crate::{
    reasoning,
    template::{Row, Run, Template, TemplateError, decoded, excerpt, is_same_name},
};

/// What the checks of one evaluation share.
pub(super) struct Subject<'a> {
    pub row: Result<Row, TemplateError>,
    pub output: Result<Output, TemplateError>,
    pub run: Run<'a>,
    pub latency: Result<Duration, &'static str>,
}

pub(super) struct Output {
    pub text: String,
    pub is_string: bool,
    /// The text without its colour codes, if it may have any.
    uncoloured: Option<String>,
}

impl Output {
    pub(super) fn new(text: String, is_string: bool) -> Self {
        let uncoloured = text.contains('\x1b').then(|| without_colour(&text).collect());
        Self { text, is_string, uncoloured }
    }

    pub(super) fn read(output: &Json) -> std::io::Result<Self> {
        let json = output.text()?;
        let is_string = json.starts_with('"');
        let text = if is_string { serde_json::from_str(&json)? } else { decoded(&json) };
        Ok(Self::new(text, is_string))
    }

    /// The text without colour codes, and without any reasoning before it.
    pub(super) fn answer(&self) -> &str {
        reasoning::split(self.uncoloured.as_ref().unwrap_or(&self.text)).1
    }

    /// If it is JSON with a conversation: the same JSON with only the assistant's messages.
    pub(super) fn without_other_speakers(&self) -> Option<String> {
        let json = Some(self.answer()).filter(|text| text.contains("\"role\""))?;
        let mut value = serde_json::from_str(json).ok()?;
        drop_other_speakers(&mut value).then(|| value.to_string())
    }
}

/// Removes the messages that the assistant did not write, and says whether there were any.
fn drop_other_speakers(value: &mut Value) -> bool {
    let is_told = |message: &Value| {
        matches!(
            message["role"].as_str(),
            Some("system" | "developer" | "user" | "tool" | "function")
        ) && message.get("content").is_some()
            || message["type"] == "function_call_output"
    };
    match value {
        Value::Array(items) => {
            let count = items.len();
            items.retain(|item| !is_told(item));
            items.len() < count
        }
        Value::Object(fields) => {
            fields.values_mut().fold(false, |any, it| any | drop_other_speakers(it))
        }
        _ => false,
    }
}

/// What a template gave.
pub(super) struct Expected {
    pub text: String,
    /// Whether it gave a list, an object or `null`, and not text that looks like one.
    pub is_json: bool,
    /// The items of a list, or of a field that spells a list, as a table's cell does.
    pub items: Option<Vec<String>>,
}

impl Subject<'_> {
    pub(super) fn row(&self) -> Result<&Row, TemplateError> {
        self.row.as_ref().map_err(Clone::clone)
    }

    /// The prose in the fields that are not the `answer`, nor named like one.
    pub(super) fn question(&self, answer: &Template) -> String {
        let fields = self.row.iter().filter_map(Row::entries).flatten().filter(|(name, json)| {
            let is_answer =
                names_an_answer(name) || answer.fields().any(|it| is_same_name(it, name));
            !is_answer && json.get().contains(' ')
        });
        fields.map(|(_, json)| decoded(json.get())).collect()
    }

    pub(super) fn expected(&self, template: &Template) -> Result<Expected, TemplateError> {
        let row = self.row()?;
        let text = template.render(row, self.run)?;
        let is_json =
            (text.starts_with(['[', '{']) || text == "null") && !template.gives_text(row, self.run);
        let is_cell = template.reads.sole_field.is_some();
        let items = if is_json { json_list(&text) } else { cell_list(&text).filter(|_| is_cell) };
        Ok(Expected { text, is_json, items })
    }

    /// What a check that takes no list expects. A list of one item stands for that item.
    pub(super) fn one(&self, template: &Template) -> Result<String, TemplateError> {
        match self.expected(template)? {
            Expected { is_json: true, items: Some(mut items), .. } if items.len() == 1 => {
                Ok(items.remove(0))
            }
            Expected { is_json: true, items: Some(_), text } => {
                Err(TemplateError::Invalid(format!(
                    "{} is a list, but this check takes one value; for a list, use equals, \
                 contains_any or contains_all",
                    excerpt(&text)
                )))
            }
            Expected { is_json: true, text, .. } if text == "null" => Ok(String::new()),
            Expected { text, .. } => Ok(text),
        }
    }

    /// Each text that `templates` give, with a list standing for its items.
    pub(super) fn search_texts(
        &self,
        templates: &[Template],
    ) -> Result<Vec<String>, TemplateError> {
        let mut texts = Vec::new();
        for template in templates {
            let items = match self.expected(template)?.items {
                // `"red, blue" | split(",")` leaves a space that is no part of an item.
                Some(items) => items.iter().map(|item| item.trim().into()).collect(),
                None => vec![self.one(template)?],
            };
            for item in items {
                texts.push(search_text(template, item)?);
            }
        }
        Ok(texts)
    }
}

pub(super) fn json_list(text: &str) -> Option<Vec<String>> {
    let item = |it: &RawValue| serde_json::from_str(it.get()).unwrap_or_else(|_| it.to_string());
    Some(serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(item).collect())
}

/// The items of a list as programs and people write it in a cell: `['a' 'b']`, `[1, 2]`, `[a, b]`.
pub(super) fn cell_list(text: &str) -> Option<Vec<String>> {
    static ITEM: LazyLock<Regex> = pattern!(r#"'([^']*)'|"([^"]*)"|[^,\s][^,]*"#);
    let inner = text.trim().strip_prefix('[')?.strip_suffix(']')?;
    // `[1]` is more likely a citation than a list, and `[a] or [b]` is none.
    let is_list =
        inner.parse::<u64>().is_err() && (inner.starts_with(['"', '\'']) || !inner.contains(']'));
    let items = ITEM.captures_iter(inner).filter_map(|it| it.iter().flatten().last());
    is_list.then(|| {
        json_list(text).unwrap_or_else(|| items.map(|it| it.as_str().trim().into()).collect())
    })
}

/// Text to look for. Every output holds the empty text, so an empty cell would decide the check.
pub(super) fn search_text(template: &Template, text: String) -> Result<String, TemplateError> {
    let visible = canonical(&text);
    if text.is_empty() || visible.trim().is_empty() && !template.is_constant() {
        let cause = format!("{} gives nothing to look for", excerpt(&template.source));
        return Err(TemplateError::Value(cause));
    }
    // A stray space in a cell is not part of the answer, but one in the template is meant.
    Ok(if template.reads.sole_field.is_some() { text.trim().into() } else { text })
}
