//! The operations: run, dry run, resume, score and merge. Each but the dry run prepares a [`Job`].

use std::{
    mem,
    num::NonZero,
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
};

use futures::future::{Either, select};
use trialrun::{
    Cancel, Case, Experiment, Forecast, Json, Notice, Outcome, Plan, Policy,
    journal::{Journal, JournalError, Recording},
    policy::Gate,
};
use trialrun_providers::{check::Checks, process};

use crate::{
    Error, GateOverrides, Observer, Project, Redactor, Rerun, Result, RunFolder, Settings, Update,
    git,
    job::{Caller, Job, Outputs},
    project::Origin,
    text::shell_word,
    wiring::{cases, checks::CheckSet, comparison, edits, gates, options, target::Target},
};

/// How many cases a dry run shows.
const PREVIEWS: usize = 5;

/// Runs projects into run folders, on any async runtime.
#[derive(Clone, Default)]
#[must_use]
pub struct Runner(Caller);

/// How to [resume](Runner::resume) a run. The default only finishes it.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args), group(skip))]
#[non_exhaustive]
pub struct Resume {
    /// Also give more attempts to the trials that ended in an error, and check again the outputs on
    /// which a judge or a scorer erred
    #[cfg_attr(feature = "clap", arg(long))]
    pub retry_errors: bool,
    /// Check every recorded output again, with the checks as the config has them now
    #[cfg_attr(feature = "clap", arg(long))]
    pub recheck: bool,
    /// The most attempts at once [default: as before]
    #[cfg_attr(feature = "clap", arg(short = 'j', long, value_name = "N"))]
    pub concurrency: Option<NonZero<u32>>,
    /// Start nothing more once the whole run has cost this much [default: as before]
    #[cfg_attr(feature = "clap", arg(long, value_name = "COST"))]
    pub max_cost: Option<f64>,
}

impl Resume {
    /// Gives `project` the limits that this resume asks for.
    fn set_limits(self, Project { overrides, .. }: &mut Project) {
        overrides.concurrency = self.concurrency.or(overrides.concurrency);
        overrides.max_cost = self.max_cost.or(overrides.max_cost);
    }

    /// Has the `journal` of a run of `project` repeat what is asked for.
    fn apply(self, mut journal: Option<Journal>, project: &Project) -> Result<Option<Journal>> {
        if self.retry_errors {
            if Settings::new(project.clone())?.exit_status_is_the_result() {
                return Err(Error::invalid(
                    "this run has no check, so the command's exit status is its result, and \
                     --retry-errors would replace failures until they pass; start a new run",
                ));
            }
            journal = journal.map(Journal::retry_errors);
        }
        if self.recheck {
            journal = journal.map(Journal::evaluate_again);
        }
        Ok(journal)
    }
}

/// What a run would do.
#[derive(Debug)]
#[non_exhaustive]
pub struct DryRun {
    /// Its cases and trials.
    pub plan: Plan<Json>,
    /// The most attempts at once.
    pub concurrency: u32,
    /// What the target would get, for people to read: for each of the first five cases or, if there
    /// are variants, for the first case of each.
    pub previews: Vec<Case<String>>,
    /// What a decision would take, going by the history or else the recorded base.
    pub forecast: Option<Forecast>,
}

/// What a job is prepared from, besides its project.
enum Source {
    Target { is_resume: bool },
    Score(Box<Recording>),
    Merge(Vec<Recording>),
}

impl Runner {
    /// A runner that nobody observes or cancels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `observer` with each warning and event, from any thread. The run waits for it.
    pub fn observe(self, observer: impl Fn(Update<'_>) + Send + Sync + 'static) -> Self {
        Self(Caller { observer: Observer(Some(Arc::new(observer))), ..self.0 })
    }

    /// Stops with [`Error::Canceled`] when `signal` fires.
    pub fn cancel_on(self, signal: &Cancel) -> Self {
        Self(Caller { cancel: signal.clone(), ..self.0 })
    }

    /// Whether to go on even though a file that the target or a scorer names has changed between
    /// trials. The summary then says so. By default that is refused, or stops the run.
    pub fn accept_changed_files(self, accept: bool) -> Self {
        Self(Caller { accepts_changed_files: accept, ..self.0 })
    }

    /// Runs `project` into `folder`. A shard that has already begun there is resumed.
    pub async fn run(&self, project: &Project, folder: &RunFolder) -> Result<Outcome<Json, Json>> {
        let mut project = project.clone();
        project.commit = git::commit(&project.working_dir);
        let before = folder.project().ok();
        // A folder cannot hold such arguments, so giving them again is the way to resume.
        let needs_arguments = before.as_ref().filter(|it| {
            it.redacted.arguments && it.origin.is_none() && !folder.artifact().exists()
        });
        let may_resume = project.overrides.shard.is_some() || needs_arguments.is_some();
        let resumed = if may_resume { folder.journal_to_resume() } else { None };
        if let Some(before) = before.as_ref().filter(|_| resumed.is_some()) {
            project.format = before.format;
            if project.overrides.shard.is_none() {
                project.run_id.clone_from(&before.run_id);
            }
        }
        self.perform(project, Source::Target { is_resume: false }, folder, resumed).await
    }

    /// Runs `project` into `folder`, or continues the run that is there. Unlike
    /// [`resume`](Self::resume), it goes by `project`, and refuses if that differs from the run.
    pub async fn run_or_resume(
        &self,
        project: &Project,
        folder: &RunFolder,
        how: Resume,
    ) -> Result<Outcome<Json, Json>> {
        let mut project = project.clone();
        how.set_limits(&mut project);
        let Some(journal) = folder.journal_to_resume() else {
            return self.run(&project, folder).await;
        };
        let before = folder.project()?;
        if before.origin.is_some() {
            let name = shell_word(folder.path());
            return Err(Error::Invalid(format!(
                "{name} was made by score or merge; choose another folder"
            )));
        }
        (project.format, project.run_id) = (before.format, before.run_id);
        // `--failed latest` now means this run itself.
        (project.commit, project.failed_cases) = (before.commit, before.failed_cases);
        let resumed = how.apply(Some(journal), &project)?;
        self.perform(project, Source::Target { is_resume: false }, folder, resumed).await
    }

    /// Checks the config and every case as a run would, but starts no trial and writes nothing.
    pub async fn dry_run(&self, project: &Project) -> Result<DryRun> {
        let settings = Settings::new(project.clone().with_runs_found()?)?;
        let redactor = settings.redactor.clone();
        self.redacting(&redactor).preview(settings).await.map_err(|it| redactor.run_error(it))
    }

    async fn preview(&self, settings: Settings) -> Result<DryRun> {
        let folder = RunFolder::default_for(&settings.project);
        let Job { settings, mut cases, outputs, .. } =
            self.target_job(settings, &folder, false).await?;
        options::max_cost(&settings, &outputs)?;
        let Outputs::Target(targets) = outputs else { unreachable!("the job calls the target") };
        let (observer, redactor) = (&self.0.observer, &settings.redactor);
        let options = options::build(&settings, observer)?;
        let (mut previews, shown) =
            (Vec::new(), if settings.variants.is_empty() { PREVIEWS } else { 1 });
        for (target, own) in targets.iter().zip(settings.targets()) {
            for case in cases.cases.iter().take(shown) {
                let input = target.preview(&case.value, &settings.project.run_id)?;
                previews.push(Case::new(
                    own.recorded_name(&redactor.text(&case.id)),
                    redactor.text(&input),
                ));
            }
        }
        for case in &mut cases.cases {
            redactor.case(case)?;
        }
        let plan = Plan::new(cases.cases.clone(), settings.trials())
            .and_then(|it| it.with_variants(settings.variant_names()));
        let (plan, gates) = (plan.map_err(Error::invalid)?, gates::build(&settings)?);
        for gate in &gates {
            let policy: &dyn Policy<Json, Json> = gate;
            if let Some(reason) = policy.cannot_pass(&plan) {
                observer.warn(Notice::CannotPass { policy: policy.name().into(), reason });
            }
        }
        let experiment = Experiment::new(settings.name(), cases).trials(settings.trials());
        let (experiment, base) =
            (gates.into_iter().fold(experiment, Experiment::policy), comparison::base(&settings)?);
        let experiment = comparison::attach(experiment, &settings, base.as_ref(), true, observer)?;
        let forecast = experiment.forecast(options).await.map_err(Error::invalid)?;
        if forecast.is_none() && (base.is_some() || settings.project.overrides.history.is_some()) {
            observer.warn("there is no forecast: the earlier run lacks these variants or cases, or the plan is too large");
        }
        Ok(DryRun { plan, concurrency: settings.concurrency(), previews, forecast })
    }

    /// Finishes the run, score or merge in `folder`, and keeps the trials that had finished.
    pub async fn resume(&self, folder: &RunFolder, how: Resume) -> Result<Outcome<Json, Json>> {
        let mut project = folder.project()?;
        how.set_limits(&mut project);
        let mut resumed = folder.journal_to_resume();
        let name = shell_word(folder.path());
        let open = |path| {
            let recording = RunFolder::open(path).and_then(|it| it.finished_recording());
            recording.map_err(|error| {
                Error::Invalid(format!("{name} needs the run that it is made from: {error}"))
            })
        };
        let (project, source) = match project.origin.clone() {
            Some(_) if how.retry_errors => Err(Error::Invalid(format!(
                "{name} was made by score or merge, which never call the target; retry the errors \
                 in the run that it came from"
            ))),
            Some(_) if how.recheck => Err(Error::Invalid(format!(
                "{name} was made by score or merge; for other checks, use `trialrun score` with \
                 another --out"
            ))),
            Some(Origin::Score(path)) => Ok((project.reload()?, Source::Score(open(path)?.into()))),
            Some(Origin::Merge(paths)) => Ok((project, shards(paths.into_iter().map(open))?)),
            None if project.redacted.arguments => Err(Error::Invalid(format!(
                "the arguments of this run held a secret, which was not stored; to continue, give \
                 the same command again with --out {name}"
            ))),
            None => {
                let project = project.reload()?;
                resumed = how.apply(resumed, &project)?;
                Ok((project, Source::Target { is_resume: true }))
            }
        }?;
        self.perform(project, source, folder, resumed).await
    }

    /// Runs one trial of the run in `folder` again, alone, with the seed that it had and the config
    /// and the code as they are now. The outcome has that trial and no verdict. The run stays as it
    /// is, and any logs go to `rerun` in its folder.
    pub async fn rerun(&self, folder: &RunFolder, which: &Rerun) -> Result<Outcome<Json, Json>> {
        let project = folder.project()?;
        if project.origin.is_some() || project.redacted.arguments {
            return Err(Error::invalid(
                "this folder cannot call the target: it was made by score or merge, or its command \
                 held a secret that was not stored",
            ));
        }
        let settings = Settings::new(project.reload()?)?;
        let (redactor, logs) =
            (settings.redactor.clone(), RunFolder::new(folder.path().join("rerun")));
        let runner = self.redacting(&redactor);
        let running = async {
            logs.create()?;
            let job = runner.target_job(settings, &logs, false).await?;
            Box::pin(job.rerun(folder, which, &runner.0)).await
        };
        running.await.map_err(|error| redactor.run_error(error))
    }

    /// Applies the checks and gates of `config`, or else of the run's own config as it is now, to
    /// the outputs of the finished `run`. The target is not called.
    pub async fn score(
        &self,
        run: &RunFolder,
        config: Option<&Path>,
        gates: GateOverrides,
        out: &RunFolder,
    ) -> Result<Outcome<Json, Json>> {
        let mut project = run.project()?;
        let recording = run.finished_recording().map_err(|error| match error {
            Error::Journal(it @ JournalError::Unfinished { .. }) if project.origin.is_none() => {
                Error::NeedsRecheck(it, run.path().into())
            }
            error => error,
        })?;
        if project.original.is_none() {
            project.original = Some(project.clone().into());
        }
        project.origin = Some(Origin::Score(run.path().canonicalize()?));
        let mut project = match config {
            Some(path) => {
                (project.overrides.set, project.overrides.max_cost) = Default::default();
                project.with_config(path)?
            }
            None => project.reload()?,
        };
        // The run's own flags stand in only for gates that nothing else gives.
        let has_gates = !Settings::new(project.clone())?.config.gate.is_empty();
        if config.is_some() || has_gates || gates != GateOverrides::default() {
            project.overrides.gates = gates;
        }
        let resumed = unfinished_journal(&project, out);
        self.perform(project, Source::Score(recording.into()), out, resumed).await
    }

    /// Joins all the shards of a run, and applies the gates that they were started with. No check
    /// runs, so it needs neither the config file nor a model's key.
    pub async fn merge(
        &self,
        folders: &[RunFolder],
        out: &RunFolder,
    ) -> Result<Outcome<Json, Json>> {
        let mut project =
            folders.first().ok_or(JournalError::MissingShards(Vec::new()))?.project()?;
        project.overrides.shard = None;
        let paths = folders.iter().map(|shard| shard.path().canonicalize());
        project.origin = Some(Origin::Merge(paths.collect::<Result<_, _>>()?));
        let resumed = unfinished_journal(&project, out);
        let source = shards(folders.iter().map(RunFolder::finished_recording))?;
        self.perform(project, source, out, resumed).await
    }

    /// Prepares a job and runs it. Every warning and error on the way is redacted.
    async fn perform(
        &self,
        project: Project,
        source: Source,
        folder: &RunFolder,
        resumed: Option<Journal>,
    ) -> Result<Outcome<Json, Json>> {
        let settings = Settings::new(project.with_runs_found()?)?;
        let redactor = settings.redactor.clone();
        let runner = self.redacting(&redactor);
        let performing = async {
            let job = match source {
                Source::Target { is_resume } => {
                    runner.target_job(settings, folder, is_resume).await?
                }
                Source::Score(recording) => runner.score_job(*recording, settings, folder)?,
                Source::Merge(shards) => merge_job(shards, settings)?,
            };
            // A run's future is large, and a debug build would copy it at each level of the stack.
            Box::pin(job.run(folder, resumed, &runner.0)).await
        };
        performing.await.map_err(|error| redactor.run_error(error))
    }

    fn redacting(&self, redactor: &Redactor) -> Self {
        Self(Caller {
            observer: redactor.observer(&self.0.observer.without_repeats()),
            ..self.0.clone()
        })
    }

    /// A job that calls the target. A resume takes the recorded cases if their file is gone.
    async fn target_job(
        &self,
        settings: Settings,
        folder: &RunFolder,
        is_resume: bool,
    ) -> Result<Job> {
        let checks = CheckSet::new(&settings, folder, &self.0.observer)?;
        let targets = settings.targets().iter().map(|it| Target::new(it, folder, &self.0.observer));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        // The case file is read again if it exists, so that an edited case is noticed.
        let cases = match settings.case_file().filter(|file| is_resume && !file.exists()) {
            Some(file) if !settings.project.redacted.cases.is_empty() => {
                return Err(Error::Invalid(format!(
                    "{} is gone, and the run's copy of it lacks the secrets that it held; put it back",
                    file.display()
                )));
            }
            Some(_) => folder.recording()?.cases(),
            None => {
                let loading =
                    cases::load(&settings.targets()[0], &targets[0], &checks, &self.0.observer);
                match select(pin!(loading), pin!(self.0.cancel.canceled())).await {
                    Either::Left((cases, _)) => cases?,
                    Either::Right(_) => return Err(Error::Canceled),
                }
            }
        };
        for (target, own) in targets.iter().zip(settings.targets()).skip(1) {
            target.verify(&cases, own, &self.0.observer)?;
        }
        let CheckSet { checks, workers: scorers, .. } = checks;
        Ok(Job { settings, cases, checks, scorers, outputs: Outputs::Target(targets) })
    }

    fn score_job(
        &self,
        recording: Recording,
        mut settings: Settings,
        out: &RunFolder,
    ) -> Result<Job> {
        let project = &settings.project;
        let mut original = Settings::new(project.original.as_deref().unwrap_or(project).clone())?;
        settings.redactor.verify(&settings.config, &settings.project, &self.0.observer)?;
        let checks = CheckSet::new(&settings, out, &self.0.observer)?;
        let mut cases = recording.cases();
        for target in original.targets() {
            cases = edits::apply(recording.cases(), target, &settings, &self.0.observer)?;
        }
        // A run of some cases may well lack those that a check is for.
        if project.overrides.takes_all_cases() {
            checks.refuse_unused(&cases.cases, &settings)?;
        }
        for case in &cases.cases {
            checks.verify(&case.value, format_args!("recorded case {:?}", case.id))?;
        }
        // The outputs are those of the original target, whatever the new config says.
        settings.config.target = mem::take(&mut original.config.target);
        settings.variants = original.variants;
        settings.config.name = Some(recording.experiment().into());
        let outputs = Outputs::Recording(recording.accept_edited_cases().into());
        Ok(Job { settings, cases, checks: checks.checks, scorers: checks.workers, outputs })
    }
}

impl RunFolder {
    /// The config and the case file that the run was made from, if the folder still tells.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.project().and_then(Settings::new).map(|it| it.input_files()).unwrap_or_default()
    }

    /// The first gate that the run was started with, if the folder still tells.
    pub fn first_gate(&self) -> Option<Gate> {
        let settings = self.project().and_then(Settings::new).ok()?;
        gates::build(&settings).ok()?.into_iter().next()
    }
}

fn shards(recordings: impl ExactSizeIterator<Item = Result<Recording>>) -> Result<Source> {
    // Each journal stays open, since large outputs stay in it.
    process::reserve_files(recordings.len() as u64);
    recordings.collect::<Result<_>>().map(Source::Merge)
}

fn merge_job(shards: Vec<Recording>, settings: Settings) -> Result<Job> {
    let cases = shards.first().ok_or(JournalError::MissingShards(Vec::new()))?.cases();
    Ok(Job {
        settings,
        cases,
        checks: Checks::new(),
        scorers: Vec::new(),
        outputs: Outputs::Shards(shards),
    })
}

/// The journal in `out`, if the same score or merge began there and did not end.
fn unfinished_journal(project: &Project, out: &RunFolder) -> Option<Journal> {
    let is_same = out.project().is_ok_and(|old| old.origin == project.origin);
    if is_same && !out.artifact().exists() { out.journal_to_resume() } else { None }
}
