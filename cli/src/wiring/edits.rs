//! Scoring recorded outputs against a case file that has been edited since.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde_json::Value;
use trialrun::{Cases, Json, casefile::CaseFile};
use trialrun_providers::{
    check::View,
    template::{Run, Template},
};

use super::{Setup, command::CommandLine, target::render};
use crate::{
    config::relative,
    terminal::{counted, warn},
};

impl Setup {
    /// The `recorded` cases with the values and tags that the case file now gives them. A case for
    /// which the target of `ran` would now get something else is refused.
    pub(crate) fn edited_cases(
        &self,
        mut recorded: Cases<Json>,
        ran: &Self,
    ) -> Result<Cases<Json>> {
        let Some(path) = self.case_file().or_else(|| ran.case_file()) else { return Ok(recorded) };
        let (path, mut missing) = (relative(&path), Vec::new());
        let shown = path.display();
        if !path.exists() {
            warn(format!("{shown} is not there, so the cases are scored as they were recorded"));
            return Ok(recorded);
        }
        let Cases { source, cases: rows } = CaseFile::<Json>::read(path)?.cases;
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.id.clone(), row)).collect();
        let input = Input::of(ran, self)?;
        for case in &mut recorded.cases {
            let Some(row) = rows.remove(&case.id) else {
                missing.push(case.id.clone());
                continue;
            };
            let value = self.secrets.json(ran.secrets.json(row.value)?)?;
            ensure!(
                value == case.value || input.is_same(&case.value, &value).unwrap_or(false),
                "{shown}: case {:?} has changed in what the target gets, so its recorded outputs \
                 answer another question; undo that edit, or run it again",
                case.id
            );
            (case.value, case.tags) = (value, row.tags);
        }
        if let [first, ..] = &missing[..] {
            let cases = counted(missing.len(), "case");
            warn(format!(
                "{shown} lacks {cases} of the run, such as {first:?}; scored as recorded"
            ));
        }
        Ok(Cases { source, ..recorded })
    }
}

/// What a target got of each case. Unlike the target itself, this needs no key.
struct Input {
    view: View,
    templates: Vec<Template>,
    /// A chat model gets only its messages.
    gets_row: bool,
    /// The view under the checks that score it now, if they have one.
    new_view: Option<View>,
}

impl Input {
    fn of(ran: &Setup, now: &Setup) -> Result<Self> {
        let target = &ran.config.target;
        let messages = target.prompt.iter().chain(&target.system).map(Template::new);
        let mut templates = messages.collect::<Result<Vec<_>, _>>()?;
        if let Some(argv) = &target.command {
            templates.extend(CommandLine::new(ran, argv, &ran.at("target"))?.templates().cloned());
        }
        let (view, new_view) = (ran.view()?, now.view().ok());
        Ok(Self { view, templates, gets_row: target.url.is_none(), new_view })
    }

    fn is_same(&self, old: &Json, new: &Json) -> Result<bool> {
        let (was, is) = (self.view.of(old)?, self.view.of(new)?);
        for template in &self.templates {
            if render(template, old, &was, Run::PREVIEW)?
                != render(template, new, &is, Run::PREVIEW)?
            {
                return Ok(false);
            }
        }
        let (was, mut is): (Value, Value) = (was.parse()?, is.parse()?);
        // A field that was added as the answer of a new check is no input.
        if let (Some(fields), Some(view)) = (is.as_object_mut(), &self.new_view) {
            let shown: Value = view.of(new)?.parse()?;
            fields.retain(|name, _| was.get(name).or(shown.get(name)).is_some());
        }
        Ok(!self.gets_row || was == is)
    }
}
