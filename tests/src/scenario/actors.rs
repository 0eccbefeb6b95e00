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

use super::script::{self, Act, Rule, Scenario};

type Item = trialrun::Item<Value, Value>;

/// The script, and the events so far.
pub(super) struct Stage {
    pub script: Scenario,
    pub cancel: Cancel,
    /// By the sequence of the item, or `None` for the run.
    pub events: Mutex<BTreeMap<Option<u32>, Vec<String>>>,
}

impl Stage {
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
        match &attempt.act {
            Act::Succeed { output } => Ok(output.clone()),
            Act::Fail { message } => Err(message.into()),
            Act::Cancel => Err(Error::canceled()),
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

/// Plays entry `.1` of whichever list of the script it is registered for.
pub(super) struct Actor(pub Arc<Stage>, pub usize);

impl Source<Value> for Actor {
    async fn load(self, _: &RunContext) -> Result<Cases<Value>, Error> {
        let Scenario { source, cases, .. } = &self.0.script;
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

impl Evaluator<Value, Value> for Actor {
    async fn evaluate(
        &self,
        trial: Trial<Value>,
        _: &Value,
        item: &Item,
    ) -> Result<Vec<Metric>, Error> {
        let event = format!("evaluate {}{}", item.attempt_count(), features(&trial));
        self.0.log(Some(trial.sequence()), event);
        self.0.script_of(&trial).evaluate.play(f64::NAN)
    }
}

impl RunEvaluator<Value, Value> for Actor {
    async fn evaluate(&self, _: &RunContext, items: &[Item]) -> Result<Vec<Metric>, Error> {
        let script = &self.0.script.run_evaluators[self.1];
        self.0.log(None, format!("runEvaluator {} {}", script.name, items.len()));
        let succeeded = items.iter().filter(|item| item.status() == ItemStatus::Succeeded).count();
        script.evaluation.play(succeeded as f64 / items.len() as f64)
    }
}

impl Sink<Value, Value> for Actor {
    fn name(&self) -> &str {
        &self.0.script.sinks[self.1].name
    }

    fn is_required(&self) -> bool {
        self.0.script.sinks[self.1].required
    }

    async fn publish(
        &self,
        _: &RunContext,
        result: &RunResult<Value, Value>,
    ) -> Result<Published, Error> {
        let script = &self.0.script.sinks[self.1];
        self.0.log(None, format!("sink {} {}", script.name, result.decision()));
        script.fail.as_ref().map_or(Ok(script.report.play()), |message| Err(message.into()))
    }
}

/// A scripted policy, or a built-in one wrapped so that it logs.
pub(super) struct PolicyActor(pub Actor, pub Option<Box<dyn Policy<Value, Value>>>);

impl PolicyActor {
    fn script(&self) -> &script::Policy {
        &self.0.0.script.policies[self.0.1]
    }
}

impl Policy<Value, Value> for PolicyActor {
    fn name(&self) -> &str {
        &self.script().name
    }

    fn kind(&self) -> Kind {
        match self.script().rule {
            Rule::Scripted { kind, .. } => kind,
            _ => self.1.as_ref().map_or(Kind::Deterministic, |built_in| built_in.kind()),
        }
    }

    fn is_required(&self) -> bool {
        self.script().required
    }

    fn validate(&self) -> Result<(), Invalid> {
        self.1.as_ref().map_or(Ok(()), |built_in| built_in.validate())
    }

    fn decide(&self, run: &Measured<'_, Value, Value>) -> Result<Verdict, Error> {
        self.0.0.log(None, format!("policy {}", self.name()));
        match &self.script().rule {
            Rule::Scripted { decision, fail, .. } => decision.map(Verdict::from).ok_or(fail.into()),
            _ => self.1.as_ref().expect("the other rules are built in").decide(run),
        }
    }
}

impl ScopeProvider<Value, Value> for Actor {
    type Scope = ScopeActor;

    fn name(&self) -> &str {
        &self.0.script.scopes[self.1].name
    }

    fn is_required(&self) -> bool {
        self.0.script.scopes[self.1].required
    }

    fn is_prerequisite(&self) -> bool {
        self.0.script.scopes[self.1].mode == "executionPrerequisite"
    }

    async fn enter(&self, trial: Trial<Value>) -> Result<ScopeActor, Error> {
        let scope = ScopeActor { stage: self.0.clone(), index: self.1, trial, activations: 0 };
        scope.step("enter", "", "enter").map(|()| scope)
    }
}

pub(super) struct ScopeActor {
    stage: Arc<Stage>,
    index: usize,
    trial: Trial<Value>,
    activations: u32,
}

impl ScopeActor {
    fn name(&self) -> &str {
        &self.stage.script.scopes[self.index].name
    }

    fn script(&self) -> Option<&script::ScopeScript> {
        self.stage.script_of(&self.trial).scopes.get(self.name())
    }

    /// Logs `verb`, and fails if the script lists `step`.
    fn step(&self, verb: &str, detail: &str, step: &str) -> Result<(), Error> {
        self.stage.log(Some(self.trial.sequence()), format!("{verb} {}{detail}", self.name()));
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

impl Scope<Value, Value> for ScopeActor {
    fn features(&self) -> Features {
        let listed = &self.stage.script.scopes[self.index].features;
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
        let play =
            |script: &script::ScopeScript| (script.report.play(), script.correlations.clone());
        Ok(self.script().map_or((Published::Succeeded, Vec::new()), play))
    }

    async fn abort(&mut self) -> Result<(), Error> {
        self.clean_up("abort").await
    }

    async fn dispose(&mut self) -> Result<(), Error> {
        self.clean_up("dispose").await
    }
}
