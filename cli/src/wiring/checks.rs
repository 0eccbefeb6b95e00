//! The checks.

use std::sync::Arc;

use anyhow::Result;
use trialrun::{Error, Evaluator, Item, Json, Metric, Trial};
use trialrun_providers::{
    check::{Check, CheckError, Checks, View},
    process::Scorer,
    template::{Row, Run, Template, TemplateError},
};

use super::{Setup, cases::Unfit, command::CommandLine};
use crate::{
    config::{CheckConfig, Place, Text},
    run_dir::RunDir,
    secrets::Secrets,
};

/// The checks of a config.
#[derive(Default)]
pub(crate) struct Judging {
    pub checks: Checks,
    /// The templates that `checks` cannot see into, each with the name of its check.
    templates: Vec<(String, Template)>,
}

impl Setup {
    /// The checks of a run in `dir`.
    pub(crate) fn judging(&self, dir: &RunDir) -> Result<Judging> {
        let Judging { mut checks, mut templates } = Judging::default();
        for (name, config) in &self.config.check {
            let place = self.at("check").key(name);
            let mut simple = simple_checks(config, &place)?;
            let added = match (simple.pop(), &config.command, &config.judge) {
                (_, None, _) if config.at_least.is_some() => {
                    let cause = "at_least goes in a [gate.NAME], or beside a scorer's `command`";
                    return Err(place.key("at_least").error(cause));
                }
                _ if config.at_least.is_some_and(|bound| !bound.is_finite()) => {
                    return Err(place.key("at_least").error("at_least must be a finite number"));
                }
                (Some(check), None, None) if simple.is_empty() => checks.check(name, check),
                (None, None, Some(judge)) => {
                    let grading = self.grading(name, judge, &place.key("judge"))?;
                    templates.push((name.clone(), grading.rubric.clone()));
                    checks.evaluator(name, grading)
                }
                (None, Some(argv), None) => {
                    let line = CommandLine::new(self, argv, &place.key("command"))?.for_run_in(dir);
                    place.key("command").blame(line.verify())?;
                    templates.extend(line.templates().map(|it| (name.clone(), it.clone())));
                    let (at_least, secrets) = (config.at_least, self.secrets.clone());
                    checks.evaluator(
                        name,
                        Scoring { name: name.as_str().into(), line, at_least, secrets },
                    )
                }
                _ => {
                    return Err(place.error(format!(
                        "[{place}] needs exactly one of equals, contains, not_contains, regex, \
                         number, choice, json, max_latency, command and judge"
                    )));
                }
            };
            checks = place.blame(added)?;
        }
        Ok(Judging { checks, templates })
    }

    /// The part of a case that the target may see. Scorers and judges hide nothing from it.
    pub(crate) fn view(&self) -> Result<View> {
        if let Some(fields) = &self.config.target.fields {
            return Ok(View::only(fields));
        }
        let mut checks = Checks::new();
        for (name, config) in &self.config.check {
            if let Some(check) = simple_checks(config, &self.at("check").key(name))?.pop() {
                checks = checks.check(name, check)?;
            }
        }
        checks.view().map_err(|error| self.at("check").error(format!("{error} in target.fields")))
    }
}

impl Judging {
    /// Finds what would keep a check from working on `case`.
    pub(crate) fn verify<'a>(&self, setup: &'a Setup, case: &Json) -> Result<(), Unfit<'a>> {
        let unfit = |name: &str, cause: &dyn ToString| {
            let place = match setup.config.check.get_key_value(name) {
                Some((name, _)) => setup.at("check").key(name),
                None => setup.at("check"),
            };
            Unfit(place, cause.to_string())
        };
        let row = Row::parse(case).map_err(|error| unfit("", &error))?;
        self.checks.verify(&row).map_err(|error| match &error {
            CheckError::Unfit { check, cause } => unfit(check, cause),
            _ => unfit("", &error),
        })?;
        let mut templates = self.templates.iter();
        templates.try_for_each(|(name, it)| it.verify(&row).map_err(|error| unfit(name, &error)))
    }
}

fn simple_checks(config: &CheckConfig, place: &Place<'_>) -> Result<Vec<Check>> {
    let of_text = |text: &Option<Text>, make: fn(&str) -> Result<Check, TemplateError>| {
        text.as_ref().map(|text| make(&text.0))
    };
    let json = config.json.as_ref();
    let kinds = [
        ("equals", of_text(&config.equals, Check::equals)),
        ("contains", of_text(&config.contains, Check::contains)),
        ("not_contains", of_text(&config.not_contains, Check::not_contains)),
        ("regex", of_text(&config.regex, Check::regex)),
        ("number", of_text(&config.number, Check::number)),
        ("choice", of_text(&config.choice, Check::choice)),
        ("json", json.map(|it| Check::json_at(&it.pointer, it.equals.as_ref().map(|it| &*it.0)))),
        ("max_latency", config.max_latency.map(|span| Ok(Check::max_latency(span.0)))),
    ];
    kinds.into_iter().filter_map(|(key, check)| Some(place.key(key).blame(check?))).collect()
}

/// A scorer whose arguments are templates.
struct Scoring {
    name: Arc<str>,
    line: CommandLine,
    at_least: Option<f64>,
    secrets: Secrets,
}

impl Scoring {
    /// A scorer's own words are in the reason and the diagnostics.
    fn redacted(&self, metric: &Metric) -> Metric {
        let reason = self.secrets.text(metric.reason().unwrap_or_default()).into_owned();
        let clean = Metric::new(self.name.clone(), metric.value().clone()).because(reason);
        let clean =
            metric.interpretation().into_iter().cloned().fold(clean, Metric::with_interpretation);
        metric.diagnostics().iter().fold(clean, |clean, it| {
            clean.with_diagnostic(it.severity, self.secrets.text(&it.message).into_owned())
        })
    }
}

impl Evaluator<Json, Json> for Scoring {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        _: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let (row, run) = (Row::parse(trial.case())?, Run::of(&trial).with_output(output));
        let words = self.line.words(|template| template.render(&row, run))?;
        let scorer = Scorer::new(self.name.clone(), self.line.program(&words));
        let scorer = self.at_least.into_iter().fold(scorer, Scorer::at_least);
        let metric = scorer.score(&trial, output).await.map_err(|it| self.secrets.error(it))?;
        Ok(vec![self.redacted(&metric)])
    }
}
