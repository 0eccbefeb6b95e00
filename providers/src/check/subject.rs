//! The output under check, and what a check expects of it.

use std::{borrow::Cow, time::Duration};

use trialrun::{Json, summary::without_colour};

use super::{conversation, decimal::Decimal, finding::canonical, view::names_an_answer};
use crate::{
    reasoning,
    template::{
        Row, Run, Template, TemplateError, cell_list, decoded, excerpt, is_same_name, json_list,
        with_strings,
    },
};

/// What the checks of one evaluation share.
pub(super) struct Subject<'a> {
    pub row: Result<Row, TemplateError>,
    pub output: Result<Output, TemplateError>,
    /// Whether the target's silence is a result, as a command's is.
    pub may_be_empty: bool,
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

    /// The [`answer`](Self::answer) or, if that is a conversation, the assistant's part in it.
    pub(super) fn reply(&self) -> Cow<'_, str> {
        let answer = self.answer();
        let last = conversation::last_reply(answer).map(|it| reasoning::split(&it).1.into());
        last.or_else(|| conversation::without_other_speakers(answer))
            .map_or(answer.into(), Cow::Owned)
    }

    /// Whether there is no answer to judge. An output that `may_be_empty` lacks one only if it began
    /// to give one, with reasoning or a conversation.
    pub(super) fn lacks_answer(&self, may_be_empty: bool) -> bool {
        let is_null = !self.is_string && self.text == "null";
        let is_empty = is_null || self.uncoloured.as_ref().unwrap_or(&self.text).trim().is_empty();
        if is_empty { !may_be_empty } else { self.reply().trim().is_empty() }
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
        fields.map(|(_, json)| with_strings(json.get(), |text| text + "\n")).collect()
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

    /// Each text that `templates` give, with a list standing for its items. Text that `is_typed` is a
    /// list only if its items are in quotes, so that `[INST]` is itself.
    pub(super) fn search_texts(
        &self,
        templates: &[Template],
        is_typed: bool,
    ) -> Result<Vec<String>, TemplateError> {
        let mut texts = Vec::new();
        for template in templates {
            let Expected { text, is_json, items } = self.expected(template)?;
            let is_list = is_json || !is_typed || text == "[]" || text.contains(['"', '\'']);
            let items = match items.filter(|_| is_list) {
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

    /// The items of a field such as `refund, discount`, which may be one text or a list.
    pub(super) fn possible_items(&self, template: &Template) -> Option<Vec<String>> {
        template.reads.sole_field.as_ref()?;
        let Expected { text, items: None, is_json: false } = self.expected(template).ok()? else {
            return None;
        };
        let is_edge = |it: char| it.is_whitespace() || "(){}'\"".contains(it);
        let text = canonical(&text);
        let items = text.split([',', ';', '|', '\n']).map(|it| it.trim_matches(is_edge));
        let items = Vec::from_iter(items.filter(|it| !it.is_empty()).map(String::from));
        let is_number = text.starts_with(char::is_numeric) && Decimal::parse(text.trim()).is_some();
        (items.len() > 1 && !is_number).then_some(items)
    }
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
