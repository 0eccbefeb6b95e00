//! The operations: run, dry run, resume, score and merge. Each but the dry run prepares a [`Job`].

use std::{mem, num::NonZero, path::Path, pin::pin, sync::Arc};

use futures::future::{Either, select};
use trialrun::{
    Cancel, Case, Cases, Json, Notice, Outcome, Plan, Policy,
    journal::{Journal, JournalError, Recording},
    policy::Gate,
};
use trialrun_providers::{check::Checks, process};

use crate::{
    Error, GateOverrides, Observer, Project, Result, RunFolder, Settings, Update,
    job::{Job, Outputs},
    project::Origin,
    text::shell_word,
    wiring::{cases, checks::CheckSet, edits, gates, options, target::Target},
};

/// How many cases a dry run shows.
const PREVIEWS: usize = 5;

/// Runs projects into run folders, on any async runtime.
#[derive(Clone, Default)]
#[must_use]
pub struct Runner {
    pub(crate) observer: Observer,
    pub(crate) cancel: Cancel,
    pub(crate) accepts_changed_files: bool,
}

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
}

/// What a run would do.
#[derive(Debug)]
#[non_exhaustive]
pub struct DryRun {
    /// Its cases and trials.
    pub plan: Plan<Json>,
    /// The most attempts at once.
    pub concurrency: u32,
    /// The first five cases, each with what the target would get, for people to read.
    pub previews: Vec<Case<String>>,
}

impl Runner {
    /// A runner that nobody observes or cancels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `observer` with each warning and event, from any thread. The run waits for it.
    pub fn observe(self, observer: impl Fn(Update<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Observer(Some(Arc::new(observer))), ..self }
    }

    /// Stops with [`Error::Canceled`] when `signal` fires.
    pub fn cancel_on(self, signal: &Cancel) -> Self {
        Self { cancel: signal.clone(), ..self }
    }

    /// Whether to resume or merge even though a file that the target or a scorer names has changed
    /// between trials. The verdict then says so. By default that is refused.
    pub fn accept_changed_files(self, accept: bool) -> Self {
        Self { accepts_changed_files: accept, ..self }
    }

    /// Runs `project` into `folder`. A shard that has already begun there is resumed.
    pub async fn run(&self, project: &Project, folder: &RunFolder) -> Result<Outcome<Json, Json>> {
        let resumed = project.overrides.shard.and_then(|_| folder.journal_to_resume());
        let job = self.target_job(Settings::new(project.clone())?, folder, None).await?;
        job.run(folder, resumed, self).await
    }

    /// Checks the config and every case as a run would, but starts no trial and writes nothing.
    pub async fn dry_run(&self, project: &Project) -> Result<DryRun> {
        let (settings, folder) = (Settings::new(project.clone())?, RunFolder::default_for(project));
        let Job { settings, cases, outputs, .. } = self.target_job(settings, &folder, None).await?;
        let Outputs::Target(target) = outputs else { unreachable!("the job calls the target") };
        drop(options::build(&settings, &self.observer)?);
        let plan = Plan::new(cases.cases, settings.trials()).map_err(Error::invalid)?;
        for gate in gates::build(&settings)? {
            let policy: &dyn Policy<Json, Json> = &gate;
            if let Some(reason) = policy.cannot_pass(&plan) {
                self.observer.warn(Notice::CannotPass { policy: policy.name().into(), reason });
            }
        }
        let mut previews = Vec::new();
        for case in plan.cases().iter().take(PREVIEWS) {
            let input = target.preview(&case.value, &project.run_id)?;
            previews.push(Case::new(&*case.id, settings.redactor.text(&input)));
        }
        Ok(DryRun { plan, concurrency: settings.concurrency(), previews })
    }

    /// Finishes the run, score or merge in `folder`, and keeps the trials that had finished.
    pub async fn resume(&self, folder: &RunFolder, how: Resume) -> Result<Outcome<Json, Json>> {
        let mut project = folder.project()?;
        project.overrides.concurrency = how.concurrency.or(project.overrides.concurrency);
        let mut resumed = folder.journal_to_resume();
        let name = shell_word(folder.path());
        let source = |path| {
            let recording = RunFolder::open(path).and_then(|it| it.finished_recording());
            recording.map_err(|error| {
                Error::Invalid(format!("{name} needs the run that it is made from: {error}"))
            })
        };
        let job = match project.origin.clone() {
            Some(_) if how.retry_errors => Err(Error::Invalid(format!(
                "{name} was made by score or merge, which never call the target; retry the errors \
                 in the run that it came from"
            ))),
            Some(_) if how.recheck => Err(Error::Invalid(format!(
                "{name} was made by score or merge; for other checks, use `trialrun score` with \
                 another --out"
            ))),
            Some(Origin::Score(path)) => self.score_job(source(path)?, project.reload()?, folder),
            Some(Origin::Merge(paths)) => merge_job(paths.into_iter().map(source), project),
            None => {
                if how.retry_errors {
                    resumed = resumed.map(Journal::retry_errors);
                }
                if how.recheck {
                    resumed = resumed.map(Journal::evaluate_again);
                }
                let settings = Settings::new(project.reload()?)?;
                if how.retry_errors && settings.exit_status_is_the_result() {
                    return Err(Error::invalid(
                        "this run has no check, so the command's exit status is its result, and \
                         --retry-errors would replace failures until they pass; start a new run",
                    ));
                }
                // The case file is read again if it exists, so that an edited case is noticed.
                let is_gone = settings.case_file().is_some_and(|file| !file.exists());
                let recorded = if is_gone { Some(folder.recording()?.cases()) } else { None };
                self.target_job(settings, folder, recorded).await
            }
        };
        job?.run(folder, resumed, self).await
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
        if config.is_some() || gates != GateOverrides::default() {
            project.overrides.gates = gates;
        }
        let project = match config {
            Some(path) => project.with_config(path)?,
            None => project.reload()?,
        };
        let resumed = unfinished_journal(&project, out);
        self.score_job(recording, project, out)?.run(out, resumed, self).await
    }

    /// Joins all the shards of a run, and applies the gates that they were started with. No check
    /// runs, so it needs neither the config file nor a model's key.
    pub async fn merge(
        &self,
        shards: &[RunFolder],
        out: &RunFolder,
    ) -> Result<Outcome<Json, Json>> {
        let mut project =
            shards.first().ok_or(JournalError::MissingShards(Vec::new()))?.project()?;
        project.overrides.shard = None;
        let paths = shards.iter().map(|shard| shard.path().canonicalize());
        project.origin = Some(Origin::Merge(paths.collect::<Result<_, _>>()?));
        let resumed = unfinished_journal(&project, out);
        let job = merge_job(shards.iter().map(RunFolder::finished_recording), project)?;
        job.run(out, resumed, self).await
    }

    /// A job that calls the target, on the `recorded` cases or else on those of the config.
    async fn target_job(
        &self,
        settings: Settings,
        folder: &RunFolder,
        recorded: Option<Cases<Json>>,
    ) -> Result<Job> {
        let checks = CheckSet::new(&settings, folder)?;
        let target = Target::new(&settings, folder, &self.observer)?;
        let cases = match recorded {
            Some(cases) => cases,
            None => {
                let loading = cases::load(&settings, &target, &checks, &self.observer);
                match select(pin!(loading), pin!(self.cancel.canceled())).await {
                    Either::Left((cases, _)) => cases?,
                    Either::Right(_) => return Err(Error::Canceled),
                }
            }
        };
        Ok(Job { settings, cases, checks: checks.checks, outputs: Outputs::Target(target.into()) })
    }

    fn score_job(&self, recording: Recording, project: Project, out: &RunFolder) -> Result<Job> {
        let mut original = Settings::new(project.original.as_deref().unwrap_or(&project).clone())?;
        let mut settings = Settings::new(project)?;
        settings.redactor.verify(&settings.config, &self.observer)?;
        let checks = CheckSet::new(&settings, out)?;
        let cases = edits::apply(recording.cases(), &original, &settings, &self.observer)?;
        for case in &cases.cases {
            checks.verify(&case.value, format_args!("recorded case {:?}", case.id))?;
        }
        // The outputs are those of the original target, whatever the new config says.
        settings.config.target = mem::take(&mut original.config.target);
        settings.config.name = Some(recording.experiment().into());
        let outputs = Outputs::Recording(recording.accept_edited_cases().into());
        Ok(Job { settings, cases, checks: checks.checks, outputs })
    }
}

impl RunFolder {
    /// The first gate that the run was started with, if the folder still tells.
    pub fn first_gate(&self) -> Option<Gate> {
        let settings = self.project().and_then(Settings::new).ok()?;
        gates::build(&settings).ok()?.into_iter().next()
    }
}

fn merge_job(
    shards: impl ExactSizeIterator<Item = Result<Recording>>,
    project: Project,
) -> Result<Job> {
    // Each journal stays open, since large outputs stay in it.
    process::reserve_files(shards.len() as u64);
    let shards = shards.collect::<Result<Vec<_>>>()?;
    let cases = shards.first().ok_or(JournalError::MissingShards(Vec::new()))?.cases();
    let settings = Settings::new(project)?;
    Ok(Job { settings, cases, checks: Checks::new(), outputs: Outputs::Shards(shards) })
}

/// The journal in `out`, if the same score or merge began there and did not end.
fn unfinished_journal(project: &Project, out: &RunFolder) -> Option<Journal> {
    let is_same = out.project().is_ok_and(|old| old.origin == project.origin);
    if is_same && !out.artifact().exists() { out.journal_to_resume() } else { None }
}
