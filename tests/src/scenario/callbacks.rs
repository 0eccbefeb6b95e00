//! The callbacks of a scenario: each logs its event, and then does as the script says.

use std::{collections::BTreeMap, future::pending, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use trialrun::{
    Cancel, Case, Cases, Correlation, Error, Evaluator, Features, Invalid, ItemStatus, Metric,
    Policy, Published, RunContext, RunEvaluator, RunResult, Scope, ScopeProvider, Sink, Source,
    Trial,
    policy::{Kind, Measured, Verdict},
};

use super::script::{self, Ending, Rule, Scenario};

type Item = trialrun::Item<Value, Value>;

/// The script, and the events so far.
pub(super) struct ScenarioRun {
    pub script: Scenario,
    pub cancel: Cancel,
    /// By the sequence of the item, or `None` for the run.
    pub events: Mutex<BTreeMap<Option<u32>, Vec<String>>>,
}

impl ScenarioRun {
    pub(super) fn log(&self, sequence: Option<u32>, event: String) {
        if self.script.cancel_at.as_ref() == Some(&event) {
            self.cancel.cancel();
        }
        self.events.lock().entry(sequence).or_default().push(event);
    }

    fn script_of(&self, trial: &Trial<Value>) -> &script::Trial {
        let case = self.script.cases.iter().find(|case| case.id == trial.case_id());
        let trials = &case.expect("every case has a script").trials;
        &trials[(trial.index() as usize - 1) % trials.len()]
    }

    pub(super) async fn attempt(self: Arc<Self>, trial: Trial<Value>) -> Result<Value, Error> {
        self.log(Some(trial.sequence()), format!("task {}{}", trial.attempt(), features(&trial)));
        let attempt = nth(&self.script_of(&trial).attempts, trial.attempt());
        if attempt.wait {
            trial.canceled().await;
        }
        match &attempt.ending {
            Ending::Succeed { output } => Ok(output.clone()),
            Ending::Fail { message } => Err(message.into()),
            Ending::Cancel => Err(Error::canceled()),
        }
    }
}

/// The entry for attempt `number`. The last one repeats.
pub(super) fn nth<T>(entries: &[T], number: u32) -> &T {
    &entries[entries.len().min(number as usize) - 1]
}

struct FeatureA(String);
struct FeatureB(String);

fn features(trial: &Trial<Value>) -> String {
    let a = trial.feature().map(|FeatureA(value)| format!(" a={value}"));
    let b = trial.feature().map(|FeatureB(value)| format!(" b={value}"));
    a.unwrap_or_default() + &b.unwrap_or_default()
}

/// The source, an evaluator, a policy, a scope provider or a sink, as the script describes it.
pub(super) struct Callback {
    pub run: Arc<ScenarioRun>,
    /// Its position in the script's list of callbacks of that kind.
    pub index: usize,
}

impl Source<Value> for Callback {
    async fn load(self, _: &RunContext) -> Result<Cases<Value>, Error> {
        let Scenario { source, cases, .. } = &self.run.script;
        if let Some(message) = &source.fail {
            return Err(message.into());
        }
        let cases = cases.iter().map(|case| Case {
            tags: case.tags.clone(),
            trials: Some(case.trial_count.try_into().unwrap_or(u32::MAX)),
            ..Case::new(&case.id, case.value.clone())
        });
        Ok(Cases { source: source.info.clone(), cases: cases.collect() })
    }
}

impl Evaluator<Value, Value> for Callback {
    async fn evaluate(
        &self,
        trial: Trial<Value>,
        _: &Value,
        item: &Item,
    ) -> Result<Vec<Metric>, Error> {
        let event = format!("evaluate {}{}", item.attempt_count(), features(&trial));
        self.run.log(Some(trial.sequence()), event);
        self.run.script_of(&trial).evaluate.result(f64::NAN)
    }
}

impl RunEvaluator<Value, Value> for Callback {
    async fn evaluate(&self, _: &RunContext, items: &[Item]) -> Result<Vec<Metric>, Error> {
        let script = &self.run.script.run_evaluators[self.index];
        self.run.log(None, format!("runEvaluator {} {}", script.name, items.len()));
        let succeeded = items.iter().filter(|item| item.status() == ItemStatus::Succeeded).count();
        script.evaluation.result(succeeded as f64 / items.len() as f64)
    }
}

impl Sink<Value, Value> for Callback {
    fn name(&self) -> &str {
        &self.run.script.sinks[self.index].name
    }

    fn is_required(&self) -> bool {
        self.run.script.sinks[self.index].required
    }

    async fn publish(
        &self,
        _: &RunContext,
        result: &RunResult<Value, Value>,
    ) -> Result<Published, Error> {
        let script = &self.run.script.sinks[self.index];
        self.run.log(None, format!("sink {} {}", script.name, result.decision()));
        script.fail.as_ref().map_or(Ok(script.report.result()), |message| Err(message.into()))
    }
}

/// A scripted policy, or a built-in one wrapped so that it logs.
pub(super) struct LoggedPolicy {
    pub callback: Callback,
    pub built_in: Option<Box<dyn Policy<Value, Value>>>,
}

impl LoggedPolicy {
    fn script(&self) -> &script::Policy {
        &self.callback.run.script.policies[self.callback.index]
    }
}

impl Policy<Value, Value> for LoggedPolicy {
    fn name(&self) -> &str {
        &self.script().name
    }

    fn kind(&self) -> Kind {
        match self.script().rule {
            Rule::Scripted { kind, .. } => kind,
            _ => self.built_in.as_ref().map_or(Kind::Deterministic, |built_in| built_in.kind()),
        }
    }

    fn is_required(&self) -> bool {
        self.script().required
    }

    fn validate(&self) -> Result<(), Invalid> {
        self.built_in.as_ref().map_or(Ok(()), |built_in| built_in.validate())
    }

    fn decide(&self, run: &Measured<'_, Value, Value>) -> Result<Verdict, Error> {
        self.callback.run.log(None, format!("policy {}", self.name()));
        match &self.script().rule {
            Rule::Scripted { decision, fail, .. } => decision.map(Verdict::from).ok_or(fail.into()),
            _ => self.built_in.as_ref().expect("the other rules are built in").decide(run),
        }
    }
}

impl ScopeProvider<Value, Value> for Callback {
    type Scope = ScriptedScope;

    fn name(&self) -> &str {
        &self.run.script.scopes[self.index].name
    }

    fn is_required(&self) -> bool {
        self.run.script.scopes[self.index].required
    }

    fn is_prerequisite(&self) -> bool {
        self.run.script.scopes[self.index].mode == "executionPrerequisite"
    }

    async fn enter(&self, trial: Trial<Value>) -> Result<ScriptedScope, Error> {
        let scope =
            ScriptedScope { run: self.run.clone(), index: self.index, trial, activations: 0 };
        scope.step("enter", "", "enter").map(|()| scope)
    }
}

pub(super) struct ScriptedScope {
    run: Arc<ScenarioRun>,
    index: usize,
    trial: Trial<Value>,
    activations: u32,
}

impl ScriptedScope {
    fn name(&self) -> &str {
        &self.run.script.scopes[self.index].name
    }

    fn script(&self) -> Option<&script::ScopeScript> {
        self.run.script_of(&self.trial).scopes.get(self.name())
    }

    /// Logs `verb`, and fails if the script lists `step`.
    fn step(&self, verb: &str, detail: &str, step: &str) -> Result<(), Error> {
        self.run.log(Some(self.trial.sequence()), format!("{verb} {}{detail}", self.name()));
        match self.script().is_some_and(|script| script.fail.iter().any(|listed| listed == step)) {
            true => Err(format!("{step} fails").into()),
            false => Ok(()),
        }
    }

    async fn clean_up(&self, verb: &str) -> Result<(), Error> {
        let result = self.step(verb, "", verb);
        if self.script().is_some_and(|script| script.hang.iter().any(|listed| listed == verb)) {
            pending::<()>().await;
        }
        result
    }
}

impl Scope<Value, Value> for ScriptedScope {
    fn features(&self) -> Features {
        let listed = &self.run.script.scopes[self.index].features;
        listed.iter().fold(Features::new(), |features, kind| match &**kind {
            "a" => features.with(FeatureA(self.name().into())),
            _ => features.with(FeatureB(self.name().into())),
        })
    }

    fn activate(&mut self) -> Result<(), Error> {
        self.activations += 1;
        self.step("activate", "", &format!("activate {}", self.activations))
    }

    fn deactivate(&mut self) -> Result<(), Error> {
        self.step("deactivate", "", &format!("deactivate {}", self.activations))
    }

    async fn complete(&mut self, item: &Item) -> Result<(Published, Vec<Correlation>), Error> {
        self.step("complete", &format!(" {}", item.status()), "complete")?;
        let result =
            |script: &script::ScopeScript| (script.report.result(), script.correlations.clone());
        Ok(self.script().map_or((Published::Succeeded, Vec::new()), result))
    }

    async fn abort(&mut self) -> Result<(), Error> {
        self.clean_up("abort").await
    }

    async fn dispose(&mut self) -> Result<(), Error> {
        self.clean_up("dispose").await
    }
}
