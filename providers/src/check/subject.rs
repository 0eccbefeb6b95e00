//! The case and the output under check.

use std::{cell::OnceCell, time::Duration};

use trialrun::Json;

use crate::template::{Row, Run, Template, TemplateError, excerpt};

/// What the checks of one evaluation share. The row and the output are each read at most once.
pub(super) struct Subject<'a> {
    case: &'a Json,
    output: &'a Json,
    run: Run<'a>,
    pub latency: Result<Duration, &'static str>,
    row: OnceCell<Result<Row, TemplateError>>,
    parsed_output: OnceCell<Result<Output, TemplateError>>,
}

pub(super) struct Output {
    pub text: String,
    pub is_string: bool,
}

impl<'a> Subject<'a> {
    pub(super) fn new(
        case: &'a Json,
        output: &'a Json,
        run: Run<'a>,
        latency: Result<Duration, &'static str>,
    ) -> Self {
        let run = run.with_output(output);
        let (row, parsed_output) = Default::default();
        Self { case, output, run, latency, row, parsed_output }
    }

    pub(super) fn render(&self, template: &Template) -> Result<String, TemplateError> {
        let row = self.row.get_or_init(|| Row::parse(self.case));
        template.render(row.as_ref().map_err(Clone::clone)?, self.run)
    }

    /// Text to look for. Every output holds the empty text, so an empty cell would decide the check.
    pub(super) fn search_text(&self, template: &Template) -> Result<String, TemplateError> {
        let text = self.render(template)?;
        if text.is_empty() || text.trim().is_empty() && !template.is_constant() {
            let cause = format!("{} gives nothing to look for", excerpt(template.source()));
            return Err(TemplateError::Value(cause));
        }
        // A stray space in a cell is not part of the answer, but one in the template is meant.
        Ok(if template.is_one_field() { text.trim().into() } else { text })
    }

    pub(super) fn output(&self) -> Result<&Output, TemplateError> {
        let read = || -> std::io::Result<_> {
            let json = self.output.text()?;
            let is_string = json.starts_with('"');
            let text = if is_string { serde_json::from_str(&json)? } else { json.into_owned() };
            Ok(Output { text, is_string })
        };
        let unreadable = |error| TemplateError::Value(format!("cannot read the output: {error}"));
        self.parsed_output.get_or_init(|| read().map_err(unreadable)).as_ref().map_err(Clone::clone)
    }
}
