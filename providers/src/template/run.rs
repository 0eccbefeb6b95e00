//! The trial, as templates see it.

use minijinja::Value;
use trialrun::{Json, Trial};

use super::{error::TemplateError, row::Row};

/// What a template sees as `run`.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    /// The ID of the run.
    pub id: &'a str,
    /// Which trial of the case this is, from 1.
    pub trial: u32,
    /// Which attempt this is, from 1.
    pub attempt: u32,
    /// The seed of the trial.
    pub seed: u64,
    /// The output, once there is one.
    pub output: Option<&'a Json>,
}

impl<'a> Run<'a> {
    /// A first attempt, for rendering outside a run.
    pub const PREVIEW: Self = Self { id: "preview", trial: 1, attempt: 1, seed: 0, output: None };

    /// The values of `trial`, with no output.
    pub fn of<C>(trial: &'a Trial<C>) -> Self {
        let (id, attempt, seed) = (trial.run().id(), trial.attempt(), trial.seed());
        Self { id, trial: trial.index(), attempt, seed, output: None }
    }

    /// The same values, for a check of `output`.
    #[must_use]
    pub fn with_output(self, output: &'a Json) -> Self {
        Self { output: Some(output), ..self }
    }

    pub(super) fn value(self, with_output: bool) -> Result<Value, TemplateError> {
        let output = self.output.filter(|_| with_output).map(Row::parse).transpose()?;
        let values = [
            ("id", Value::from(self.id)),
            ("trial", self.trial.into()),
            ("attempt", self.attempt.into()),
            ("seed", self.seed.into()),
        ];
        Ok(Value::from_pairs(values.into_iter().chain(output.map(|it| ("output", it.value())))))
    }
}
