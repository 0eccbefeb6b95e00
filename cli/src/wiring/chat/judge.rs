//! The `judge` check.

use anyhow::Result;
use trialrun::{Error, Evaluator, Item, Json, Metric, Trial, minutes};
use trialrun_providers::{
    chat::{Judge, OpenAi},
    meai::Recorded,
    template::{Row, Run, Template},
};

use super::{Access, params};
use crate::{
    config::{JudgeConfig, Place},
    wiring::Setup,
};

impl Setup {
    pub(crate) fn grading(
        &self,
        name: &str,
        config: &JudgeConfig,
        place: &Place<'_>,
    ) -> Result<Grading> {
        let rubric = place.key("rubric").blame(Template::new(&config.rubric))?;
        if config.rubric.trim().is_empty() {
            return Err(place.key("rubric").error("the rubric is blank"));
        }
        if rubric.reads_output() {
            let cause = "the judge gets the output apart from the rubric, so that it cannot pose as part of it";
            return Err(place.key("rubric").error(format!("leave run.output out: {cause}")));
        }
        let timeout = config.timeout.map_or(minutes(2), |span| span.0);
        if timeout.is_zero() {
            return Err(place.key("timeout").error("timeout must be above 0"));
        }
        let access = Access {
            url: &config.url,
            model: &config.model,
            api_key_env: config.api_key_env.as_deref(),
            price: config.price,
            cache: config.cache.as_ref().or(self.config.target.cache.as_ref()),
            timeout,
        };
        let mut judge = Judge::new(name, "", self.model(access, place)?).timeout(timeout);
        judge = config.attempts.into_iter().fold(judge, |judge, most| judge.attempts(most.get()));
        for (name, value) in params(config.params.as_ref(), place)? {
            judge = judge.param(&name, value);
        }
        Ok(Grading { judge, rubric })
    }
}

/// A judge whose rubric is a template.
pub(crate) struct Grading {
    judge: Judge<Recorded<OpenAi>>,
    pub rubric: Template,
}

impl Evaluator<Json, Json> for Grading {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        _: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let rubric = self.rubric.render(&Row::parse(trial.case())?, Run::of(&trial))?;
        Ok(vec![self.judge.grade(&trial, &rubric, trial.case(), output).await?])
    }
}
