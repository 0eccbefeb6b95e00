//! The case and the output under check.

use std::time::Duration;

use trialrun::Json;

use crate::template::{Row, Run, Template, TemplateError, excerpt};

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
}

impl Output {
    pub(super) fn read(output: &Json) -> std::io::Result<Self> {
        let json = output.text()?;
        let is_string = json.starts_with('"');
        let text = if is_string { serde_json::from_str(&json)? } else { json.into_owned() };
        Ok(Self { text, is_string })
    }
}

impl Subject<'_> {
    pub(super) fn render(&self, template: &Template) -> Result<String, TemplateError> {
        template.render(self.row.as_ref().map_err(Clone::clone)?, self.run)
    }

    /// Text to look for. Every output holds the empty text, so an empty cell would decide the check.
    pub(super) fn search_text(&self, template: &Template) -> Result<String, TemplateError> {
        let text = self.render(template)?;
        if text.is_empty() || text.trim().is_empty() && !template.is_constant() {
            let cause = format!("{} gives nothing to look for", excerpt(&template.source));
            return Err(TemplateError::Value(cause));
        }
        // A stray space in a cell is not part of the answer, but one in the template is meant.
        Ok(if template.reads.sole_field.is_some() { text.trim().into() } else { text })
    }
}
