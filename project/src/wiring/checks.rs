//! The checks: built-in ones, scorer programs and judges.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use trialrun::{Case, Cases, Error, Evaluator, Item, Json, Metric, Trial};
use trialrun_providers::{
    check::{Check, CheckError, Checks, View},
    process::{Role, Scorer, Workers},
    template::{Row, Run, Template, TemplateError},
};

use super::{
    command::{Launcher, Part},
    input,
    judge::JudgeCheck,
    worker_log::WorkerLog,
    workers,
};
use crate::{
    Observer, Result, RunFolder, Settings,
    config::{CheckConfig, ConfigKey, JsonCheck, Text, Texts},
};

/// The last words of the usual names for what a target is asked.
const INPUT_NAMES: [&str; 12] = [
    "id",
    "question",
    "input",
    "prompt",
    "query",
    "instruction",
    "task",
    "problem",
    "request",
    "message",
    "messages",
    "context",
];

/// All the checks of a config.
pub(crate) struct CheckSet {
    pub checks: Checks,
    /// The scorers that stay running.
    pub workers: Vec<Arc<Workers>>,
    /// The templates of scorers and judges, which `checks` cannot verify, by the name of the check.
    templates: Vec<(String, Template)>,
    key: ConfigKey,
}

impl CheckSet {
    pub(crate) fn new(
        settings: &Settings,
        folder: &RunFolder,
        observer: &Observer,
    ) -> Result<Self> {
        let (mut checks, mut templates, mut all_workers) = (Checks::new(), Vec::new(), Vec::new());
        let redactor = &settings.redactor;
        for (name, config) in &settings.config.check {
            let key = settings.key("check").child(name);
            let mut built_in = built_in_checks(name, config, settings)?;
            refuse_wrong_keys(config, built_in.len(), &key)?;
            let launcher = Launcher::new(settings, folder, BTreeMap::new());
            let owner = Some(format!("check {name}"));
            let log = WorkerLog::new(folder.worker_log(), owner, redactor, observer);
            let workers =
                workers::build(config.workers(), Role::Scorer, &key, &launcher, log, settings)?;
            // `Checks` shortens a long error, and half of a secret could not be redacted. So each
            // evaluator is redacted by itself.
            let added = if let Some(workers) = workers.map(Arc::new) {
                all_workers.push(workers.clone());
                let scorer = Scorer::with_workers(&**name, workers);
                let scorer = config.at_least.into_iter().fold(scorer, Scorer::at_least);
                checks.evaluator(name, redactor.evaluator(scorer))
            } else if let Some(argv) = &config.command {
                let parts = Part::of_command(argv, &key.child("command"), settings)?;
                if let Part::Plain(_) = parts[0] {
                    let found = launcher.program(&argv.0[..1]).verify();
                    found.map_err(|error| key.child("command").error(error.message()))?;
                }
                let own = parts.iter().filter_map(Part::template);
                templates.extend(own.map(|template| (name.clone(), template.clone())));
                let scorer = ScorerCheck {
                    name: name[..].into(),
                    parts,
                    launcher,
                    at_least: config.at_least,
                    exit_status: config.exit_status == Some(true),
                };
                checks.evaluator(name, redactor.evaluator(scorer))
            } else if let Some(judge) = &config.judge {
                let judge = JudgeCheck::new(name, judge, settings)?;
                templates.push((name.clone(), judge.rubric.clone()));
                checks.evaluator(name, redactor.judge(judge))
            } else {
                checks.check(name, built_in.remove(0))
            };
            checks = key.locate(added)?;
            if let Some(condition) = &config.when {
                checks = key.child("when").locate(checks.when(name, condition))?;
            }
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
        if calls_only_commands(settings)? {
            checks = checks.allow_empty_output();
        }
        Ok(Self { checks, workers: all_workers, templates, key: settings.key("check") })
    }

    /// Refuses a check that none of `cases` has, as after a typing error in its condition.
    pub(crate) fn refuse_unused(&self, cases: &[Case<Json>], settings: &Settings) -> Result<()> {
        for (name, _) in settings.config.check.iter().filter(|(_, check)| check.when.is_some()) {
            let lacks = |case: &Case<Json>| {
                Row::parse(&case.value)
                    .is_ok_and(|row| self.checks.applies(name, &row) == Ok(false))
            };
            if cases.iter().all(lacks) {
                let cause = "this is true of no case, so the check would never run";
                return Err(self.key.child(name).child("when").error(cause));
            }
        }
        Ok(())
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
        for (name, template) in &self.templates {
            if self.checks.applies(name, &row) == Ok(true) {
                template.verify(&row).map_err(|error| refuse(name, &error))?;
            }
        }
        Ok(())
    }
}

/// Whether the outputs are what commands print. In a `score`, the original run made them.
fn calls_only_commands(settings: &Settings) -> Result<bool> {
    let original = settings.project.original.as_deref().cloned().map(Settings::new).transpose()?;
    let targets = original.as_ref().unwrap_or(settings).targets();
    Ok(targets.iter().all(|it| it.config.target.command.is_some()))
}

/// Refuses a check that is not of exactly one kind, or has a key that does not go with its kind.
fn refuse_wrong_keys(config: &CheckConfig, built_in: usize, key: &ConfigKey) -> Result<()> {
    let refuse = |name, cause| Err(key.child(name).error(cause));
    if config.at_least.is_some() && !config.is_scorer() {
        let cause =
            "at_least goes in a [gate.NAME], or beside a scorer's `command`, `worker` or `python`";
        return refuse("at_least", cause);
    }
    if config.at_least.is_some_and(|bound| !bound.is_finite()) {
        return refuse("at_least", "at_least must be a finite number");
    }
    if config.exit_status.is_some() && config.command.is_none() {
        return refuse("exit_status", "exit_status goes beside a scorer's `command`");
    }
    if config.exit_status == Some(true) && config.at_least.is_some() {
        return refuse("at_least", "at_least needs a number, and exit_status gives none");
    }
    let CheckConfig { command, worker, python, judge, .. } = config;
    let others = [command.is_some(), worker.is_some(), python.is_some(), judge.is_some()];
    if built_in + others.into_iter().filter(|is_given| *is_given).count() != 1 {
        return Err(key.error(format!(
            "[{key}] needs exactly one of equals, contains, contains_any, contains_all, \
             not_contains, regex, number, choice, json, max_latency, command, worker, python and judge"
        )));
    }
    Ok(())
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
    if settings.project.is_from_0_1() {
        return Ok(view_of_0_1(settings));
    }
    let (mut checks, key) = (Checks::new(), settings.key("check"));
    for (name, config) in &settings.config.check {
        if let Some(check) = built_in_checks(name, config, settings)?.pop() {
            checks = key.child(name).locate(checks.check(name, check))?;
        }
    }
    let view = checks.view().map_err(|error| key.error(format!("{error} in target.fields")))?;
    // A scorer or a judge gets the whole case, so it reads every field.
    let reads_all = settings.config.check.values().any(|it| it.is_scorer() || it.judge.is_some());
    Ok(if reads_all {
        view.without_answers().and_without(possible_answers(settings)?)
    } else {
        view
    })
}

/// Release 0.1 hid fewer fields. The rest of such a run must get what its first trials got.
fn view_of_0_1(settings: &Settings) -> View {
    let answers = settings.config.check.values().flat_map(|check| {
        let lists = [&check.equals, &check.contains].into_iter().flatten();
        let at_pointer = check.json.iter().flat_map(|json| &json.equals);
        let single = [&check.number, &check.choice].into_iter().flatten().chain(at_pointer);
        lists.flat_map(Texts::to_vec).chain(single.map(|text| &*text.0))
    });
    let templates = Vec::from_iter(answers.flat_map(Template::new));
    View::without(templates.iter().flat_map(Template::fields))
}

/// The fields that a scorer's arguments or a rubric name, but for those that are plainly inputs.
pub(super) fn possible_answers(settings: &Settings) -> Result<Vec<String>> {
    let mut outside = Vec::new();
    for (name, config) in &settings.config.check {
        let key = settings.key("check").child(name);
        if let Some(argv) = &config.command {
            outside.extend(Part::of_command(argv, &key.child("command"), settings)?);
        } else if let Some(judge) = &config.judge {
            let rubric =
                key.child("judge").child("rubric").locate(Template::new(&judge.rubric.text))?;
            outside.push(Part::Template(rubric));
        }
    }
    let target = input::parts(settings)?;
    let named = Vec::from_iter(target.iter().filter_map(Part::template).flat_map(Template::fields));
    let is_input = |field: &str| {
        let lowercase = field.to_lowercase();
        named.iter().any(|it| it.eq_ignore_ascii_case(field))
            || INPUT_NAMES.iter().any(|it| lowercase.rsplit(['_', ' ', '-']).next() == Some(it))
    };
    let read = outside.iter().filter_map(Part::template).flat_map(Template::fields);
    Ok(read.filter(|it| !is_input(it)).map(Into::into).collect())
}

/// A `json` check. A value keeps the type that the config or the case file gives it.
fn json_check(json: &JsonCheck, settings: &Settings) -> Result<Check, TemplateError> {
    let Some(Text(text)) = &json.equals else { return Check::json_at(&json.pointer, None) };
    if json.is_literal {
        return Check::json_at(&json.pointer, Some(&format!("{{{{ {text} }}}}")));
    }
    let check = Check::json_at(&json.pointer, Some(text))?;
    Ok(if settings.reads_table() && text.contains("{{") { check } else { check.with_typed_text() })
}

fn built_in_checks(name: &str, config: &CheckConfig, settings: &Settings) -> Result<Vec<Check>> {
    let key = settings.key("check").child(name);
    let of_text = |text: &Option<Text>, make: fn(&str) -> Result<Check, TemplateError>| {
        text.as_ref().map(|text| make(&text.0))
    };
    let contains = |texts: &[&str]| match texts {
        [text] => Check::contains(text),
        _ => Err(TemplateError::Invalid("for a list, use contains_any or contains_all".into())),
    };
    // A field of a JSON file has its type, and so has any value in the config but a number or a
    // boolean, which reaches the check as text.
    let typed = |texts: &[&str], check: Result<Check, TemplateError>| {
        let is_untyped = |text: &&str| match text.contains("{{") {
            true => settings.reads_table(),
            false => text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok(),
        };
        check.map(|it| if texts.iter().any(is_untyped) { it } else { it.with_typed_text() })
    };
    let equals = |texts: &[&str]| typed(texts, Check::equals_any(texts));
    let not_contains = |texts: &[&str]| typed(texts, Check::contains_none(texts));
    let kinds = [
        ("equals", config.equals.as_ref().map(|it| equals(&it.to_vec()))),
        ("contains", config.contains.as_ref().map(|it| contains(&it.to_vec()))),
        ("contains_any", config.contains_any.as_ref().map(|it| Check::contains_any(&it.to_vec()))),
        ("contains_all", config.contains_all.as_ref().map(|it| Check::contains_all(&it.to_vec()))),
        ("not_contains", config.not_contains.as_ref().map(|it| not_contains(&it.to_vec()))),
        ("regex", of_text(&config.regex, Check::regex)),
        ("number", of_text(&config.number, Check::number)),
        ("choice", of_text(&config.choice, Check::choice)),
        ("json", config.json.as_ref().map(|it| json_check(it, settings))),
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
    exit_status: bool,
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
        if self.exit_status {
            scorer = scorer.exit_status();
        }
        scorer.evaluate(trial, output, item).await
    }
}
