//! The output under check, and what a check expects of it.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use serde_json::value::RawValue;
use trialrun::{Json, summary::without_colour};

use super::{finding::canonical, markup::pattern};
use crate::{
    reasoning,
    template::{Row, Run, Template, TemplateError, decoded, excerpt},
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
    pub(super) fn expected(&self, template: &Template) -> Result<Expected, TemplateError> {
        let row = self.row.as_ref().map_err(Clone::clone)?;
        let text = template.render(row, self.run)?;
        let is_json =
            (text.starts_with(['[', '{']) || text == "null") && !template.gives_text(row, self.run);
        let items = if is_json {
            json_list(&text)
        } else if template.reads.sole_field.is_some() {
            // `[1]` is more likely a citation than a list.
            python_list(&text)
                .or_else(|| json_list(&text).filter(|it| it.len() > 1 || text.contains('"')))
        } else {
            None
        };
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

fn json_list(text: &str) -> Option<Vec<String>> {
    let item = |it: &RawValue| serde_json::from_str(it.get()).unwrap_or_else(|_| it.to_string());
    Some(serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(item).collect())
}

static QUOTED: LazyLock<Regex> = pattern!(r#"'[^'\\]*'|"[^"\\]*""#);

/// The texts in a list as Python, pandas and NumPy write it: `["it's", 'a']` or `['a' 'b']`.
fn python_list(text: &str) -> Option<Vec<String>> {
    let inner = text.trim().strip_prefix('[')?.strip_suffix(']')?;
    let is_list = QUOTED.split(inner).all(|between| matches!(between.trim(), "" | ","));
    let items = QUOTED.find_iter(inner).map(|it| it.as_str()[1..it.len() - 1].into());
    is_list.then(|| items.collect())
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
