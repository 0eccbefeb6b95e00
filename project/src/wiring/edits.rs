//! Scoring recorded outputs against a case file that has been edited since the run.

use std::{collections::HashMap, error::Error as StdError};

use serde_json::Value;
use trialrun::{Cases, Json, summary::counted};
use trialrun_providers::template::Run;

use super::{checks, input::Input};
use crate::{Error, Observer, Result, Settings, text::relative};

/// Gives the `recorded` cases the values and tags that the case file has `now`. An edit that would
/// have changed what the `original` target got is refused.
pub(crate) fn apply(
    mut recorded: Cases<Json>,
    original: &Settings,
    now: &Settings,
    observer: &Observer,
) -> Result<Cases<Json>> {
    let owner = if now.case_file().is_some() { now } else { original };
    let Some(path) = owner.case_file() else { return Ok(recorded) };
    let (path, shown) = (relative(&path), relative(&path).display());
    if !path.exists() {
        observer
            .warn(format!("{shown} is not there, so the cases are scored as they were recorded"));
        return Ok(recorded);
    }
    let Cases { source, cases: rows } = owner.read_cases(path)?.cases;
    let mut rows: HashMap<_, _> =
        rows.into_iter().map(|row| (now.redactor.text(&row.id), row)).collect();

    let (input, new_view) = (Input::new(original)?, checks::view(now).ok());
    let is_same_input = |old: &Json, new: &Json| -> Result<bool, Box<dyn StdError>> {
        let (was, is) = (input.view.of(old)?, input.view.of(new)?);
        if input.render(old, &was, Run::PREVIEW)? != input.render(new, &is, Run::PREVIEW)? {
            return Ok(false);
        }
        let (was, mut is): (Value, Value) = (was.parse()?, is.parse()?);
        // A field that was added as the answer for a new check is not an input.
        if let (Some(fields), Some(view)) = (is.as_object_mut(), &new_view) {
            let visible: Value = view.of(new)?.parse()?;
            fields.retain(|name, _| was.get(name).or(visible.get(name)).is_some());
        }
        // A process also gets the fields themselves, but a chat model gets only its messages.
        Ok(original.config.target.url.is_some() || was == is)
    };

    let mut missing = Vec::new();
    for case in &mut recorded.cases {
        let Some(row) = rows.remove(&now.redactor.text(&case.id)) else {
            missing.push(case.id.clone());
            continue;
        };
        let (was, is) = (now.redactor.json(&case.value)?, now.redactor.json(&row.value)?);
        if was != is && !is_same_input(&was, &is).unwrap_or(false) {
            return Err(Error::Invalid(format!(
                "{shown}: case {:?} has changed in what the target gets, so its recorded outputs \
                 answer another question; undo that edit, or run it again",
                case.id
            )));
        }
        (case.value, case.tags) = (row.value, row.tags);
    }
    if let [first, ..] = &missing[..] {
        let cases = counted(missing.len(), "case");
        observer.warn(format!(
            "{shown} lacks {cases} of the run, such as {first:?}; scored as recorded"
        ));
    }
    if let Some(first) = rows.keys().min() {
        let cases = counted(rows.len(), "case");
        observer.warn(format!(
            "{shown} has {cases} that the run lacks, such as {first:?}; the verdict covers only \
             the cases that ran"
        ));
    }
    Ok(Cases { source, ..recorded })
}
