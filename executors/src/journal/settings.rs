//! The settings that a run's results depend on, which a resume and a merge must keep.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trialrun_core::machine::Config;

use crate::Retry;

/// Those that the caller gave to [`Journal::setting`](crate::journal::Journal::setting), by name.
pub(super) type UserSettings = BTreeMap<String, Value>;

/// Those that the runner knows itself. The keys are part of the format, and never change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BuiltInSettings {
    attempt_timeout_seconds: Option<f64>,
    evaluation_timeout_seconds: Option<f64>,
    retry: Retry,
    has_retry_closure: bool,
    has_evaluators: bool,
    pub may_stop_early: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cases_take_turns: bool,
    scopes: u32,
}

impl BuiltInSettings {
    pub(crate) fn new(config: &Config, may_stop_early: bool, cases_take_turns: bool) -> Self {
        Self {
            attempt_timeout_seconds: config.timeout.map(|it| it.as_secs_f64()),
            evaluation_timeout_seconds: config.evaluation_timeout.map(|it| it.as_secs_f64()),
            retry: config.retry,
            has_retry_closure: config.ask_retry,
            has_evaluators: config.evaluated,
            may_stop_early,
            cases_take_turns,
            scopes: config.scopes,
        }
    }

    /// Each setting, with its name in a message.
    pub(super) fn described(&self) -> [(&'static str, Value); 8] {
        [
            ("the attempt timeout in seconds", json!(self.attempt_timeout_seconds)),
            ("the evaluation timeout in seconds", json!(self.evaluation_timeout_seconds)),
            ("the retry policy", json!(self.retry)),
            ("whether a closure decides on retries", json!(self.has_retry_closure)),
            ("whether outputs are evaluated", json!(self.has_evaluators)),
            ("whether the run may stop early", json!(self.may_stop_early)),
            ("whether a comparison may stop early", json!(self.cases_take_turns)),
            ("the number of scopes", json!(self.scopes)),
        ]
    }

    /// Format 1 kept these among the caller's settings, under the keys below. Takes them out.
    pub(super) fn take_from_format_1(settings: &mut UserSettings) -> serde_json::Result<Self> {
        let mut take = |key| settings.remove(key).unwrap_or_default();
        let retry = take("the retry policy");
        serde_json::from_value(json!({
            "attemptTimeoutSeconds": take("the attempt timeout in seconds"),
            "evaluationTimeoutSeconds": take("the evaluation timeout in seconds"),
            "retry": retry[0],
            "hasRetryClosure": retry[1],
            "hasEvaluators": take("whether outputs are evaluated"),
            "mayStopEarly": take("whether the run may stop early"),
            "scopes": take("the number of scopes"),
        }))
    }
}
