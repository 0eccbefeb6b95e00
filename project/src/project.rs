//! What to run. A run folder stores it as `command.json`, for later resumes, scores and merges.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    num::NonZero,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use trialrun::Shard;
use trialrun_providers::secrets::is_redacted;

use crate::{
    Error, Result, RunFolder,
    config::{ConfigFile, TimeSpan},
    wiring::earlier_run::EarlierRun,
};

/// The name of the config that a folder stands for.
pub const DEFAULT_CONFIG: &str = "trialrun.toml";

/// An experiment to run once: a config or a bare command, and what the caller changes about it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    /// The name of the run, and the source of its seed. By default, the time and a random suffix.
    pub run_id: String,
    /// The target's working folder, from which the config's paths start.
    #[serde(rename = "folder")]
    pub(crate) working_dir: PathBuf,
    pub(crate) config: Option<Arc<ConfigFile>>,
    /// What is run if there is no config.
    pub(crate) command: Vec<String>,
    /// Values that take the place of the config's.
    #[serde(rename = "flags")]
    pub overrides: Overrides,
    /// Where the outputs came from, if not from the target.
    pub(crate) origin: Option<Origin>,
    /// The project that called the target, if this one only scores its outputs.
    #[serde(rename = "ran")]
    pub(crate) original: Option<Box<Project>>,
    /// [`FORMAT`], or 0 for a run that release 0.1 began.
    #[serde(default)]
    pub(crate) format: u32,
    #[serde(default)]
    pub(crate) redacted: RedactedParts,
    /// The git commit that was checked out when the run began.
    #[serde(default)]
    pub(crate) commit: Option<String>,
    /// The texts that the config takes from files, by their paths there.
    #[serde(default)]
    pub(crate) texts: BTreeMap<String, String>,
    /// The cases that [`Overrides::failed`] picked when the run began.
    #[serde(default, rename = "failedCases")]
    pub(crate) failed_cases: Option<BTreeSet<String>>,
    /// The run that they were picked from. A resume does not read it again.
    #[serde(skip)]
    pub(crate) earlier_run: Option<Arc<EarlierRun>>,
}

const FORMAT: u32 = 1;

/// The parts of a run that its folder holds without a secret that they had.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct RedactedParts {
    /// A value in the config.
    pub config: bool,
    /// The bare command, or a name or a value among the overrides.
    pub arguments: bool,
    /// The IDs of cases.
    pub cases: Vec<String>,
}

/// Values that take the place of a config's, as the flags of `trialrun run` do.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct Overrides {
    /// Trials of each case that has no count of its own
    #[cfg_attr(feature = "clap", arg(short = 'n', long, value_name = "N"))]
    pub trials: Option<NonZero<u32>>,
    /// The most attempts at once [default: the number of cores; 8 for a url; 1 with no config]
    #[cfg_attr(feature = "clap", arg(short = 'j', long, value_name = "N"))]
    pub concurrency: Option<NonZero<u32>>,
    /// The time for each attempt, such as 30s [default: 10m]
    #[cfg_attr(feature = "clap", arg(long, value_name = "TIME"))]
    pub timeout: Option<TimeSpan>,
    /// Start nothing more once this much is spent, judges included
    #[cfg_attr(feature = "clap", arg(long, value_name = "COST"))]
    #[serde(default)]
    pub max_cost: Option<f64>,
    /// The seed of the run [default: from the run ID]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub seed: Option<u64>,
    /// Run part I of N, from 1; the same command again resumes it
    #[cfg_attr(feature = "clap", arg(long, value_name = "I/N", value_parser = shard))]
    pub shard: Option<Shard>,
    /// Read the JUnit file that each trial writes, and name the flaky tests. With -j, the command
    /// must write it in $TRIALRUN_DIR
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    #[serde(default)]
    pub junit: Option<PathBuf>,
    /// Override a key of the config, as in target.model=large; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "KEY=VALUE"))]
    #[serde(default)]
    pub set: Vec<String>,
    /// Only this variant; may be repeated
    #[cfg_attr(feature = "clap", arg(long = "variant", value_name = "NAME"))]
    #[serde(default)]
    pub variants: Vec<String>,
    /// An earlier run, from which an early stop and a dry run learn how each case behaves
    #[cfg_attr(feature = "clap", arg(long, value_name = "RUN"))]
    #[serde(default)]
    pub history: Option<PathBuf>,
    /// Only this case; may be repeated
    #[cfg_attr(feature = "clap", arg(long = "case", value_name = "ID", help_heading = "Cases"))]
    pub cases: Vec<String>,
    /// Only the cases with this tag; may be repeated
    #[cfg_attr(feature = "clap", arg(long = "tag", value_name = "TAG", help_heading = "Cases"))]
    pub tags: Vec<String>,
    /// Only the cases that had a trial not pass in this run
    #[cfg_attr(feature = "clap", arg(long, value_name = "RUN", help_heading = "Cases"))]
    #[serde(default)]
    pub failed: Option<PathBuf>,
    /// Only the first N cases
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Cases"))]
    pub limit: Option<NonZero<usize>>,
    /// Changes to the gates.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(rename = "verdict")]
    pub gates: GateOverrides,
}

impl Overrides {
    pub(crate) fn takes_all_cases(&self) -> bool {
        self.cases.is_empty()
            && self.tags.is_empty()
            && self.failed.is_none()
            && self.limit.is_none()
    }
}

/// Changes to a config's gates.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Verdict"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GateOverrides {
    /// Require this pass rate, from 0 to 1, in place of the config's gates
    #[cfg_attr(feature = "clap", arg(long, value_name = "RATE"))]
    pub at_least: Option<f64>,
    /// Gate against this recorded run, in place of the default gate
    #[cfg_attr(feature = "clap", arg(long, value_name = "RUN", conflicts_with = "no_gate"))]
    #[serde(default)]
    pub against: Option<PathBuf>,
    /// How much worse than the base still passes, such as 0.05 for five points [default: 0]
    #[cfg_attr(feature = "clap", arg(long, conflicts_with = "no_gate"))]
    #[serde(default)]
    pub margin: Option<f64>,
    /// Decide on the cases that both runs have unchanged, though this one lacks or edits others
    #[cfg_attr(feature = "clap", arg(long, requires = "against"))]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub common_cases: bool,
    /// Stop as soon as the verdict is known
    #[cfg_attr(feature = "clap", arg(long, conflicts_with = "no_gate"))]
    pub stop_early: bool,
    /// Measure, and decide nothing
    #[cfg_attr(feature = "clap", arg(long, conflicts_with = "at_least"))]
    pub no_gate: bool,
}

#[cfg(feature = "clap")]
fn shard(text: &str) -> Result<Shard, String> {
    let parts = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
    let (index, count) = parts.ok_or("write it as I/N, such as 2/4")?;
    let shard = Shard { index, count };
    shard.validate().map(|()| shard).map_err(|invalid| invalid.to_string())
}

/// The operation that made a run from other runs, with the absolute paths of their folders.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Origin {
    Score(PathBuf),
    Merge(Vec<PathBuf>),
}

impl Project {
    /// Reads the config at `path`, or the [`DEFAULT_CONFIG`] in that folder. A run checks it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::command(Vec::new())?.with_config(path.as_ref())
    }

    /// A program and its arguments as the only case. Its exit status is the result of a trial.
    pub fn command(command: Vec<String>) -> Result<Self> {
        let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        Ok(Self {
            run_id: format!("{now}-{:06x}", fastrand::u32(..1 << 24)),
            working_dir: env::current_dir()?,
            config: None,
            command,
            overrides: Overrides::default(),
            origin: None,
            original: None,
            format: FORMAT,
            redacted: RedactedParts::default(),
            commit: None,
            texts: BTreeMap::new(),
            failed_cases: None,
            earlier_run: None,
        })
    }

    pub(crate) fn with_config(mut self, path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(DEFAULT_CONFIG) } else { path.into() };
        let config = ConfigFile::read(&path)?;
        self.redacted.config = false;
        self.texts.clear();
        let working_dir = config.path.parent().unwrap_or(&self.working_dir).into();
        Ok(Self { working_dir, config: Some(config.into()), ..self })
    }

    /// Finds the other runs that it names, so that a resume has the same ones from any folder.
    pub(crate) fn with_runs_found(mut self) -> Result<Self> {
        let Overrides { history, gates, failed, .. } = &mut self.overrides;
        if let (Some(run), None) = (&failed, &self.failed_cases) {
            let folder = RunFolder::find(run)?;
            let set = folder.project().map(|it| it.overrides.set).unwrap_or_default();
            let run = EarlierRun::new(&RunFolder::read_so_far(folder.path())?, set);
            self.failed_cases = Some(run.failed.iter().map(|case| case.id.clone()).collect());
            self.earlier_run = Some(run.into());
        }
        if let Some(path) = history {
            *path = path::absolute(RunFolder::find(&path)?.path())?;
        }
        if let Some(path) = &mut gates.against {
            let base = RunFolder::find_base(path)?;
            *path = path::absolute(base.path())?;
            self.refuse_partial_base(&base)?;
        }
        Ok(self)
    }

    /// A regression could hide in the cases that `base` left out.
    fn refuse_partial_base(&self, base: &RunFolder) -> Result<()> {
        let filter = |Self { overrides: it, failed_cases, .. }: &Self| {
            (it.cases.clone(), it.tags.clone(), it.limit, failed_cases.clone())
        };
        let is_partial = |it: Self| !it.overrides.takes_all_cases() && filter(&it) != filter(self);
        if self.overrides.gates.common_cases || !base.project().is_ok_and(is_partial) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the base {} ran only some of the cases; give another base, pick the same cases, or add \
             --common-cases to decide on those alone",
            base.path().display()
        )))
    }

    pub(crate) fn is_from_0_1(&self) -> bool {
        self.format == 0
    }

    /// Reads the config again. If it is gone, the stored copy is used, unless that was redacted.
    pub(crate) fn reload(self) -> Result<Self> {
        // Release 0.1 kept no record of it.
        let may_lack_secrets = |text: &str| self.is_from_0_1() && is_redacted(text);
        match self.config.clone() {
            Some(copy) if copy.path.exists() => self.with_config(&copy.path),
            Some(copy) if self.redacted.config || may_lack_secrets(&copy.text) => {
                Err(Error::Invalid(format!(
                    "{} is gone, and the run's copy of it lacks the secrets that it held; put it back",
                    copy.path.display()
                )))
            }
            _ => Ok(self),
        }
    }
}
