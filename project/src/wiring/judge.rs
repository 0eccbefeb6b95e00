//! The `judge` check.

use trialrun::{Error, Evaluator, Item, Json, Metric, Trial, minutes};
use trialrun_providers::{
    chat::{Judge, OpenAi},
    meai::Recorded,
    secrets::is_redacted,
    template::{Row, Run, Template},
};

use super::model;
use crate::{Result, Settings, config::JudgeConfig};

/// A judge whose rubric is a template.
pub(super) struct JudgeCheck {
    judge: Judge<Recorded<OpenAi>>,
    pub rubric: Template,
}

impl JudgeCheck {
    pub(super) fn new(name: &str, config: &JudgeConfig, settings: &Settings) -> Result<Self> {
        let key = settings.key("check").child(name).child("judge");
        let rubric = key
            .child("rubric")
            .locate(settings.template(&settings.redactor.text(&config.rubric.text)))?;
        if config.rubric.text.trim().is_empty() {
            return Err(key.child("rubric").error("the rubric is blank"));
        }
        if rubric.reads_output() {
            let cause = "the judge gets the output apart from the rubric, so that it cannot pose as part of it";
            return Err(key.child("rubric").error(format!("leave run.output out: {cause}")));
        }
        let timeout = key.child("timeout").timeout(config.timeout, minutes(2))?;
        let client = model::client(config.model(), timeout, &key, settings)?;
        let mut judge = Judge::new(name, "", client).timeout(timeout);
        if let Some(attempts) = config.attempts {
            judge = judge.attempts(attempts.get());
        }
        for (name, value) in model::params(config.params.as_ref(), &key)? {
            judge = judge.param(&name, value);
        }
        Ok(Self { judge, rubric })
    }
}

impl Evaluator<Json, Json> for JudgeCheck {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        _: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let mut rubric = self.rubric.render(&Row::parse(trial.case())?, Run::of(&trial))?;
        if [&*rubric, &output.text()?, &trial.case().text()?].into_iter().any(is_redacted) {
            rubric +=
                "\n\nEach [redacted] stands for a key or a password, not always the same one.";
            trial.run().notice("a judge graded text from which a secret had been redacted");
        }
        Ok(vec![self.judge.grade(&trial, &rubric, trial.case(), output).await?])
    }
}
