//! The system under test.

use std::collections::BTreeSet;

use anyhow::Result;
use trialrun::{Error, Json, Trial, minutes};
use trialrun_providers::{
    check::View,
    process::Workers,
    template::{Row, Run, Template, TemplateError},
};

use super::{Setup, cases::Unfit, chat::Prompting, command::CommandLine};
use crate::{config::Place, run_dir::RunDir, terminal, worker_log::WorkerLog};

pub(crate) struct Target<'a> {
    setup: &'a Setup,
    /// The key that says what kind it is.
    place: Place<'a>,
    view: View,
    kind: Kind,
}

enum Kind {
    Command(CommandLine),
    Worker(Workers),
    Chat(Box<Prompting>),
}

impl Setup {
    /// The target of a run in `dir`.
    pub(crate) fn target(&self, dir: &RunDir) -> Result<Target<'_>> {
        let (config, place) = (&self.config.target, self.at("target"));
        let view = self.view()?;
        self.refuse_strays()?;
        let (place, kind) = match (&config.command, &config.worker, &config.url) {
            (Some(argv), None, None) => {
                if config.start_timeout.is_some() {
                    let cause = "only a worker has a start timeout";
                    return Err(place.key("start_timeout").error(cause));
                }
                let line = CommandLine::new(self, argv, &place.key("command"))?;
                (place.key("command"), Kind::Command(line.with_env(&config.env).for_run_in(dir)))
            }
            (None, Some(argv), None) => {
                let place = place.key("worker");
                let line =
                    CommandLine::new(self, argv, &place)?.with_env(&config.env).for_run_in(dir);
                if line.templates().next().is_some() {
                    let cause = "a worker serves many cases, so its arguments cannot be templates";
                    return Err(place.error(format!("{cause}; it reads each case from stdin")));
                }
                let patient = self.timeout()?.max(minutes(1));
                let log = WorkerLog::new(dir.worker_log(), &self.secrets, &self.meter);
                let workers = Workers::new(line.program(&argv.0))
                    .start_timeout(config.start_timeout.map_or(patient, |span| span.0))
                    .on_log(move |line| log.write(line));
                (place, Kind::Worker(workers))
            }
            (None, None, Some(url)) => {
                (place.key("prompt"), Kind::Chat(self.prompting(url)?.into()))
            }
            _ => {
                return Err(
                    place.error("[target] needs exactly one of `command`, `worker` and `url`")
                );
            }
        };
        Ok(Target { setup: self, place, view, kind })
    }
}

impl<'a> Target<'a> {
    /// Finds what would keep `case` from being sent.
    pub(crate) fn verify(&self, case: &Json) -> Result<(), Unfit<'a>> {
        let fields = || self.setup.at("target").key("fields");
        let sent = self.view.of(case).map_err(|error| Unfit(fields(), error.to_string()))?;
        let words = self.words(case, &sent, Run::PREVIEW);
        words.map(drop).map_err(|error| Unfit(self.place.clone(), error.to_string()))
    }

    /// Warns of each answer that a template hands to the target by name.
    pub(crate) fn warn_of_answers(&self, case: &Json) -> Result<()> {
        let templates: Vec<_> = match (&self.kind, &self.setup.config.target.fields) {
            (Kind::Command(line), None) => line.templates().collect(),
            (Kind::Chat(chat), None) => chat.templates.iter().collect(),
            _ => return Ok(()),
        };
        let (whole, sent) = (Row::parse(case)?, Row::parse(&self.view.of(case)?)?);
        let read: BTreeSet<_> = templates.into_iter().flat_map(Template::fields).collect();
        for field in read.into_iter().filter(|field| whole.has(field) && !sent.has(field)) {
            terminal::warn(format!(
                "{} shows the target `{field}`, which is an expected answer; if that is meant, \
                 list it in target.fields",
                self.place
            ));
        }
        Ok(())
    }

    /// Warns if a model would get nothing of any case.
    pub(crate) fn warn_of_a_fixed_prompt(&self) {
        let reads_case = |it: &Template| it.reads_whole_case() || it.fields().next().is_some();
        if matches!(&self.kind, Kind::Chat(chat) if !chat.templates.iter().any(reads_case)) {
            terminal::warn(format!(
                "{} reads no field, so every case asks the same; a field is written {{{{ name }}}}",
                self.place
            ));
        }
    }

    /// What is sent for `case`, for people to read.
    pub(crate) fn preview(&self, case: &Json, run: Run<'_>) -> Result<String> {
        let sent = self.view.of(case)?;
        let (row, words) = (sent.text()?, self.words(case, &sent, run)?);
        let quoted: Vec<_> = words.iter().map(|word| terminal::word(word)).collect();
        Ok(match &self.kind {
            Kind::Command(_) => format!("  command: {}\n  stdin:   {row}", quoted.join(" ")),
            Kind::Chat(chat) => chat.preview(&words),
            Kind::Worker(_) => format!("  case: {row}"),
        })
    }

    pub(crate) async fn attempt(&self, trial: Trial<Json>) -> Result<Json, Error> {
        let secrets = &self.setup.secrets;
        Ok(secrets.json(self.send(&trial).await.map_err(|error| secrets.error(error))?)?)
    }

    /// Lets the target wind down, once the run is over.
    pub(crate) async fn close(&self) {
        if let Kind::Worker(workers) = &self.kind {
            workers.close().await;
        }
    }

    /// A template that fails here, having passed before the run, is a broken set-up.
    async fn send(&self, trial: &Trial<Json>) -> Result<Json, Error> {
        let sent = self.view.of(trial.case()).map_err(Error::fatal)?;
        let words = self.words(trial.case(), &sent, Run::of(trial)).map_err(Error::fatal)?;
        match &self.kind {
            Kind::Command(line) => line.program(&words).run(trial, &sent).await,
            Kind::Chat(chat) => chat.ask(trial, &words).await,
            Kind::Worker(workers) => workers.ask(trial, &sent).await,
        }
    }

    fn words(&self, case: &Json, sent: &Json, run: Run<'_>) -> Result<Vec<String>, TemplateError> {
        let render = |template: &Template| render(template, case, sent, run);
        match &self.kind {
            Kind::Command(line) => line.words(render),
            Kind::Chat(chat) => chat.templates.iter().map(render).collect(),
            Kind::Worker(_) => Ok(Vec::new()),
        }
    }
}

/// A template gets any field that it names, but `case` as a whole is only what is `sent`.
pub(super) fn render(
    template: &Template,
    case: &Json,
    sent: &Json,
    run: Run<'_>,
) -> Result<String, TemplateError> {
    template.render(&Row::parse(if template.reads_whole_case() { sent } else { case })?, run)
}
