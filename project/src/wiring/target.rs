//! The system under test: a command, a pool of workers or a chat model.

use trialrun::{Cases, ErrorKind, Json, Trial};
use trialrun_providers::{
    process::{Role, TestSuite, Workers},
    template::Run,
};

use super::{chat::ChatTarget, command::Launcher, input::Input, worker_log::WorkerLog, workers};
use crate::{
    Error, Observer, Result, RunFolder, Settings,
    config::{ConfigKey, TargetConfig},
    text::shell_word,
};

pub(crate) struct Target {
    pub input: Input,
    kind: Kind,
}

enum Kind {
    Command(Launcher, Option<Box<TestSuite>>),
    Worker(Box<Workers>),
    Chat(Box<ChatTarget>),
}

impl Target {
    pub(crate) fn new(
        settings: &Settings,
        folder: &RunFolder,
        observer: &Observer,
    ) -> Result<Self> {
        let (config, key) = (&settings.config.target, settings.key("target"));
        refuse_keys_of_other_kinds(config, &key)?;
        let input = Input::new(settings)?;
        let launcher = Launcher::new(settings, folder, config.env.clone());
        let kinds = [&config.command, &config.worker].into_iter().flatten().count()
            + [&config.python, &config.url].into_iter().flatten().count();
        if kinds != 1 {
            let cause = "[target] needs exactly one of `command`, `worker`, `python` and `url`";
            return Err(key.error(cause));
        }
        let owner = settings.variant.clone();
        let log = WorkerLog::new(folder.worker_log(), owner, &settings.redactor, observer);
        let workers = workers::build(config.workers(), Role::Task, &key, &launcher, log, settings)?;
        let junit = settings.project.overrides.junit.as_deref();
        if junit.is_some() && config.command.is_none() {
            return Err(Error::invalid(
                "--junit needs a command, which writes that file in each trial",
            ));
        }
        let suite = junit.map(|file| TestSuite::new(file, settings.concurrency()).into());
        let kind = match (workers, config.model()) {
            (Some(workers), _) => Kind::Worker(workers.into()),
            (None, Some(model)) => Kind::Chat(ChatTarget::new(model, settings)?.into()),
            (None, None) => Kind::Command(launcher, suite),
        };
        Ok(Self { input, kind })
    }

    /// Refuses a case that cannot be sent to this target, whose `settings` are those of a variant.
    pub(crate) fn verify(
        &self,
        cases: &Cases<Json>,
        settings: &Settings,
        observer: &Observer,
    ) -> Result<()> {
        for case in &cases.cases {
            self.input.verify(&case.value, format_args!("case {:?}", case.id))?;
        }
        self.input
            .warn_of_mistakes(&cases.cases[0].value, settings, observer)
            .map_err(Error::invalid)
    }

    /// What is sent for `case`, for people to read.
    pub(crate) fn preview(&self, case: &Json, run_id: &str) -> Result<String> {
        let visible = self.input.view.of(case).map_err(Error::invalid)?;
        let run = Run { id: run_id, ..Run::PREVIEW };
        let texts = self.input.render(case, &visible, run).map_err(Error::invalid)?;
        Ok(match &self.kind {
            Kind::Command(..) => {
                let command = Vec::from_iter(texts.iter().map(shell_word)).join(" ");
                format!("  command: {command}\n  stdin:   {}", visible.text()?)
            }
            Kind::Chat(_) => {
                ChatTarget::preview(&self.input.messages(&texts).map_err(Error::Invalid)?)
            }
            Kind::Worker(_) => format!("  case: {}", visible.text()?),
        })
    }

    pub(crate) async fn attempt(
        &self,
        trial: &Trial<Json>,
        case: &Json,
    ) -> Result<Json, trialrun::Error> {
        // Every case was tried before the run, so a template that fails now is a broken set-up.
        let fatal = trialrun::Error::fatal;
        let visible = self.input.view.of(case).map_err(fatal)?;
        let texts = self.input.render(case, &visible, Run::of(trial)).map_err(fatal)?;
        let output = match &self.kind {
            Kind::Command(launcher, None) => launcher.program(&texts).run(trial, &visible).await,
            Kind::Command(launcher, Some(suite)) => {
                suite.run(&launcher.program(&texts), trial, &visible).await
            }
            Kind::Chat(chat) => {
                chat.ask(trial, self.input.messages(&texts).map_err(trialrun::Error::fatal)?).await
            }
            Kind::Worker(workers) => workers.ask(trial, &visible).await,
        };
        output.map_err(|error| match self.input.held_back(case, error.message()) {
            Some(note)
                if !matches!(self.kind, Kind::Chat(_)) && error.kind() != ErrorKind::Canceled =>
            {
                // A summary shows only the first line.
                let mut message = error.message().to_owned();
                message
                    .insert_str(message.find('\n').unwrap_or(message.len()), &format!(" ({note})"));
                trialrun::Error::named(error.kind(), error.type_name(), message)
            }
            _ => error,
        })
    }

    pub(crate) fn workers(&self) -> Option<&Workers> {
        if let Kind::Worker(workers) = &self.kind { Some(workers) } else { None }
    }
}

fn refuse_keys_of_other_kinds(config: &TargetConfig, key: &ConfigKey) -> Result<()> {
    let of_chat = [
        ("model", config.model.is_some()),
        ("prompt", config.prompt.is_some()),
        ("system", config.system.is_some()),
        ("messages", config.messages.is_some()),
        ("headers", config.headers.is_some()),
        ("api_key_env", config.api_key_env.is_some()),
        ("params", config.params.is_some()),
        ("price", config.price.is_some()),
        ("cache", config.cache.is_some()),
    ];
    let of_process =
        [("env", !config.env.is_empty()), ("start_timeout", config.start_timeout.is_some())];
    let (others, owner) = match config.url {
        Some(_) => (&of_process[..], "a process"),
        None => (&of_chat[..], "a `url`"),
    };
    let Some((name, _)) = others.iter().find(|(_, is_set)| *is_set) else { return Ok(()) };
    Err(key.child(name).error(format!("`{name}` is only for {owner} target")))
}
