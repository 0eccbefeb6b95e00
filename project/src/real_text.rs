//! The real cases and outputs, for targets and checks, where the run holds redacted ones.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use trialrun::{Cases, Error, Evaluator, Item, Json, Metric, Trial};
use trialrun_providers::{check::Checks, secrets::is_redacted};

use crate::{Redactor, Result, Settings};

/// The name of the annotation on an attempt whose output was redacted.
pub(crate) const REDACTED_OUTPUT: &str = "redacted";

pub(crate) struct RealText {
    redactor: Redactor,
    /// Release 0.1 did not annotate, so in its runs any output with the mark may have had a secret.
    is_from_0_1: bool,
    /// By ID, each case that had a secret. `None` is one that is known only as it was recorded.
    cases: HashMap<String, Option<Arc<Json>>>,
    /// By sequence, each output that had a secret, until its trial is finished. The run starts no
    /// attempt while many outputs wait for their checks, so there are few.
    outputs: Mutex<HashMap<u32, Arc<Json>>>,
}

impl RealText {
    pub(crate) fn new(settings: &Settings) -> Self {
        let (redactor, is_from_0_1) = (settings.redactor.clone(), settings.project.is_from_0_1());
        Self { redactor, is_from_0_1, cases: HashMap::new(), outputs: Mutex::default() }
    }

    /// Redacts `cases`, and keeps their real values. Their IDs stay if they `are_recorded`.
    pub(crate) fn take_from(&mut self, cases: &mut Cases<Json>, are_recorded: bool) -> Result<()> {
        cases.source.name = self.redactor.text(&cases.source.name);
        for case in &mut cases.cases {
            let recorded_id = are_recorded.then(|| case.id.clone());
            let real = self.redactor.case(case)?;
            if let Some(id) = recorded_id {
                case.id = id;
            }
            if let Some(real) = real {
                self.cases.insert(case.id.clone(), Some(real.into()));
            }
        }
        Ok(())
    }

    /// Notes that the case `id` was recorded without a secret, unless its real value is here.
    pub(crate) fn note_redacted(&mut self, id: &str) {
        self.cases.entry(id.into()).or_default();
    }

    /// The IDs of the cases that the run holds without a secret, in order.
    pub(crate) fn redacted_cases(&self) -> Vec<String> {
        let mut ids = Vec::from_iter(self.cases.keys().cloned());
        ids.sort();
        ids
    }

    /// `trial` with its real case.
    pub(crate) fn trial(&self, trial: Trial<Json>) -> Result<Trial<Json>, Error> {
        match self.cases.get(trial.case_id()) {
            None => Ok(trial),
            Some(Some(case)) => Ok(trial.with_case(case.clone())),
            Some(None) => Err(cannot_check("case")),
        }
    }

    /// What an attempt gave, as the run holds it. Keeps the real output for the checks.
    pub(crate) fn hold(
        &self,
        trial: &Trial<Json>,
        given: Result<Json, Error>,
    ) -> Result<Json, Error> {
        let redactor = self.redactor_for(trial.case_id())?;
        let output = given.map_err(|error| redactor.trial_error(error))?;
        let clean = match redactor.changed_json(&output)? {
            Some(clean) => {
                trial.annotate(REDACTED_OUTPUT, "a secret was taken out of this output");
                clean
            }
            None if self.may_be_redacted(&output)? => output.clone(),
            None => return Ok(output),
        };
        self.outputs.lock().insert(trial.sequence(), output.into());
        Ok(clean)
    }

    /// The redactor that also knows the secrets of the case `id`. A key that is known only by the name
    /// of its field is no longer known when a target repeats it alone.
    fn redactor_for(&self, id: &str) -> Result<Redactor> {
        match self.cases.get(id) {
            Some(Some(case)) => self.redactor.with_secrets_of(case),
            _ => Ok(self.redactor.clone()),
        }
    }

    /// Drops the real output of an item that is finished.
    pub(crate) fn release(&self, item: &Item<Json, Json>) {
        self.outputs.lock().remove(&item.sequence());
    }

    /// The real output of `item`, if that is not the one that is `held`.
    fn output(&self, item: &Item<Json, Json>, held: &Json) -> Result<Option<Arc<Json>>, Error> {
        if !has_annotation(item, REDACTED_OUTPUT) && !self.may_be_redacted(held)? {
            return Ok(None);
        }
        let real = self.outputs.lock().get(&item.sequence()).cloned();
        real.map(Some).ok_or_else(|| cannot_check("output"))
    }

    fn may_be_redacted(&self, output: &Json) -> Result<bool, Error> {
        Ok(self.is_from_0_1 && is_redacted(&output.text()?))
    }
}

fn has_annotation(item: &Item<Json, Json>, name: &str) -> bool {
    item.attempts().next_back().is_some_and(|last| last.annotations.iter().any(|it| it.0 == name))
}

fn cannot_check(what: &str) -> Error {
    let cause =
        format!("the {what} was recorded without a secret that it held, so it cannot be checked");
    Error::permanent(cause)
}

/// Gives the checks the real case and output, and redacts what they say.
pub(crate) struct RealChecks {
    pub checks: Checks,
    pub real: Arc<RealText>,
    /// With no checks, nothing depends on the text.
    pub is_empty: bool,
}

impl Evaluator<Json, Json> for RealChecks {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        item: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let Self { checks, real, is_empty } = self;
        if *is_empty {
            return checks.evaluate(trial, output, item).await;
        }
        let real_case = real.cases.get(trial.case_id()).and_then(Option::as_deref);
        let (trial, real_output) = (real.trial(trial)?, real.output(item, output)?);
        let mut given =
            checks.evaluate(trial, real_output.as_deref().unwrap_or(output), item).await;
        for quoted in real_case.into_iter().chain(real_output.as_deref()) {
            given = real.redactor.for_quotes_of(quoted)?.metrics(given);
        }
        real.redactor.metrics(given)
    }
}
