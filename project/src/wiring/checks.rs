//! The checks: built-in ones, scorer programs and judges.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use trialrun::{Cases, Error, Evaluator, Item, Json, Metric, Trial};
use trialrun_providers::{
    check::{Check, CheckError, Checks, View},
    process::Scorer,
    template::{Row, Run, Template, TemplateError},
};

use super::{
    command::{Launcher, Part},
    judge::JudgeCheck,
};
use crate::{
    Result, RunFolder, Settings,
    config::{CheckConfig, ConfigKey, Text},
};

/// All the checks of a config.
pub(crate) struct CheckSet {
    pub checks: Checks,
    /// The templates of scorers and judges, which `checks` cannot verify, by the name of the check.
    templates: Vec<(String, Template)>,
    key: ConfigKey,
}

impl CheckSet {
    pub(crate) fn new(settings: &Settings, folder: &RunFolder) -> Result<Self> {
        let (mut checks, mut templates) = (Checks::new(), Vec::new());
        for (name, config) in &settings.config.check {
            let key = settings.key("check").child(name);
            let mut built_in = built_in_checks(config, &key)?;
            let added = match (built_in.pop(), &config.command, &config.judge) {
                (_, None, _) if config.at_least.is_some() => {
                    let cause = "at_least goes in a [gate.NAME], or beside a scorer's `command`";
                    return Err(key.child("at_least").error(cause));
                }
                _ if config.at_least.is_some_and(|bound| !bound.is_finite()) => {
                    return Err(key.child("at_least").error("at_least must be a finite number"));
                }
                (Some(check), None, None) if built_in.is_empty() => checks.check(name, check),
                (None, None, Some(judge)) => {
                    let judge = JudgeCheck::new(name, judge, settings)?;
                    templates.push((name.clone(), judge.rubric.clone()));
                    checks.evaluator(name, settings.redactor.judge(judge))
                }
                (None, Some(argv), None) => {
                    let parts = Part::of_command(argv, &key.child("command"), settings)?;
                    let launcher = Launcher::new(settings, folder, BTreeMap::new());
                    if let Part::Plain(_) = parts[0] {
                        let found = launcher.program(&argv.0[..1]).verify();
                        found.map_err(|error| key.child("command").error(error.message()))?;
                    }
                    let own = parts.iter().filter_map(Part::template);
                    templates.extend(own.map(|template| (name.clone(), template.clone())));
                    let at_least = config.at_least;
                    let scorer = ScorerCheck { name: name[..].into(), parts, launcher, at_least };
                    // `Checks` shortens a long error, and half of a secret could not be redacted.
                    checks.evaluator(name, settings.redactor.evaluator(scorer))
                }
                _ => {
                    return Err(key.error(format!(
                        "[{key}] needs exactly one of equals, contains, contains_any, contains_all, \
                         not_contains, regex, number, choice, json, max_latency, command and judge"
                    )));
                }
            };
            checks = key.locate(added)?;
        }
        // A model gets each field that its prompt names, and a score calls no target.
        let target = &settings.config.target;
        if target.fields.is_none() && target.url.is_none() && settings.project.origin.is_none() {
            let key = settings.key("target").child("command");
            let parts = target.command.as_ref().map(|argv| Part::of_command(argv, &key, settings));
            let parts = parts.transpose()?.unwrap_or_default();
            let given = parts.iter().filter_map(Part::template).flat_map(Template::fields);
            checks = checks.note_held_back(&Vec::from_iter(given));
        }
        Ok(Self { checks, templates, key: settings.key("check") })
    }

    /// Refuses a case that a check cannot work on. The error calls it `label`.
    pub(crate) fn verify(&self, case: &Json, label: impl Display) -> Result<()> {
        let refuse = |check: &str, cause: &dyn Display| {
            self.key.child(check).error(format!("{label}: {cause}"))
        };
        let row = Row::parse(case).map_err(|error| refuse("", &error))?;
        self.checks.verify(&row).map_err(|error| match &error {
            CheckError::Unfit { check, cause } => refuse(check, cause),
            _ => refuse("", &error),
        })?;
        let mut templates = self.templates.iter();
        templates.try_for_each(|(name, it)| it.verify(&row).map_err(|error| refuse(name, &error)))
    }
}

/// Whether the cases say what is right, and yet no check looks at an output.
pub(crate) fn ignore_answers(settings: &Settings, cases: &Cases<Json>) -> bool {
    let has_answer = |row: Row| row.has("expected") || row.has("answer");
    settings.config.check.is_empty()
        && cases.cases.iter().any(|case| Row::parse(&case.value).is_ok_and(has_answer))
}

/// The fields of a case that the target may see.
pub(crate) fn view(settings: &Settings) -> Result<View> {
    if let Some(fields) = &settings.config.target.fields {
        return Ok(View::only(fields));
    }
    let (mut checks, key) = (Checks::new(), settings.key("check"));
    // A scorer or a judge gets the whole case, so it reads every field.
    let mut reads_all = false;
    for (name, config) in &settings.config.check {
        match built_in_checks(config, &key.child(name))?.pop() {
            Some(check) => checks = key.child(name).locate(checks.check(name, check))?,
            None => reads_all = true,
        }
    }
    let view = checks.view().map_err(|error| key.error(format!("{error} in target.fields")))?;
    Ok(if reads_all { view.without_answers() } else { view })
}

fn built_in_checks(config: &CheckConfig, key: &ConfigKey) -> Result<Vec<Check>> {
    let of_text = |text: &Option<Text>, make: fn(&str) -> Result<Check, TemplateError>| {
        text.as_ref().map(|text| make(&text.0))
    };
    let contains = |texts: &[&str]| match texts {
        [text] => Check::contains(text),
        _ => Err(TemplateError::Invalid("for a list, use contains_any or contains_all".into())),
    };
    let json = config.json.as_ref();
    let kinds = [
        ("equals", config.equals.as_ref().map(|it| Check::equals_any(&it.to_vec()))),
        ("contains", config.contains.as_ref().map(|it| contains(&it.to_vec()))),
        ("contains_any", config.contains_any.as_ref().map(|it| Check::contains_any(&it.to_vec()))),
        ("contains_all", config.contains_all.as_ref().map(|it| Check::contains_all(&it.to_vec()))),
        ("not_contains", config.not_contains.as_ref().map(|it| Check::contains_none(&it.to_vec()))),
        ("regex", of_text(&config.regex, Check::regex)),
        ("number", of_text(&config.number, Check::number)),
        ("choice", of_text(&config.choice, Check::choice)),
        ("json", json.map(|it| Check::json_at(&it.pointer, it.equals.as_ref().map(|it| &*it.0)))),
        ("max_latency", config.max_latency.map(|span| Ok(Check::max_latency(span.0)))),
    ];
    kinds.into_iter().filter_map(|(name, check)| Some(key.child(name).locate(check?))).collect()
}

/// A scorer whose arguments may be templates.
struct ScorerCheck {
    name: Arc<str>,
    parts: Vec<Part>,
    launcher: Launcher,
    at_least: Option<f64>,
}

impl Evaluator<Json, Json> for ScorerCheck {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        item: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let (row, run) = (Row::parse(trial.case())?, Run::of(&trial).with_output(output));
        let words = Part::render_all(&self.parts, |template| template.render(&row, run))?;
        let mut scorer = Scorer::new(self.name.clone(), self.launcher.program(&words));
        if let Some(bound) = self.at_least {
            scorer = scorer.at_least(bound);
        }
        scorer.evaluate(trial, output, item).await
    }
}
