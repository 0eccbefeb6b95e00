//! The verbs and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use trialrun_project::{Error, GateOverrides, Overrides, Rerun, Resume, RunFolder};

/// Repeated trials of things that do not behave the same way twice, with an honest verdict.
#[derive(Parser)]
#[command(
    name = "trialrun",
    version,
    after_help = "\
Examples:
  trialrun run -n 200 -j 8 --at-least 0.95 -- ./flaky-test.sh
  trialrun init && trialrun run
  trialrun compare .trialrun/before .trialrun/after --margin 0.05

Exit status:
  0 passed, or nothing to decide   3 inconclusive
  1 failed                         4 passed, but a required publication failed
  2 could not run                  130, 143 interrupted, terminated"
)]
pub(crate) enum Verb {
    /// Run the experiment in a config, or one command many times
    #[command(after_help = "\
Examples:
  trialrun run                              the experiment in trialrun.toml
  trialrun run evals.toml --case refund -n 1
  trialrun run --dry-run                    what the target would be sent
  trialrun run --run-id nightly --shard 2/4
  trialrun run -n 200 --at-least 0.95 -- cargo test flaky")]
    Run(Box<Run>),
    /// Write a small experiment that runs as it stands
    #[command(after_help = "Examples:\n  trialrun init && trialrun run\n  trialrun init --python")]
    Init {
        /// Where to write it
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Write one whose target and check are Python functions
        #[arg(long)]
        python: bool,
    },
    /// Finish a run that was interrupted, keeping its finished trials
    #[command(after_help = "Example:\n  trialrun resume .trialrun/nightly --retry-errors")]
    Resume {
        /// The run: its folder, its ID, or `latest`
        #[arg(value_name = "RUN", value_parser = run_folder)]
        dir: PathBuf,
        #[command(flatten)]
        how: Resume,
        /// Go on even though a file that the target or a scorer names has changed
        #[arg(long)]
        accept_changed_files: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Run one trial of a run again, alone, with the seed that it had
    #[command(after_help = "Example:\n  trialrun rerun latest --case refund --trial 3")]
    Rerun {
        /// The run: its folder, its ID, or `latest`
        #[arg(value_name = "RUN", value_parser = run_folder)]
        dir: PathBuf,
        #[command(flatten)]
        which: Rerun,
    },
    /// Apply new checks and gates to the recorded outputs of a run
    #[command(after_help = "Example:\n  trialrun score .trialrun/nightly strict.toml --out strict")]
    Score {
        /// The run: its folder, its ID, or `latest`
        #[arg(value_name = "RUN", value_parser = run_folder)]
        dir: PathBuf,
        /// The config with the checks and gates [default: the run's own, as it is now]
        config: Option<PathBuf>,
        /// The folder for the new results
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        gates: GateOverrides,
        #[command(flatten)]
        output: Output,
    },
    /// Rebuild the outcome of a run from its journal, and check that it is identical
    #[command(after_help = "Example:\n  trialrun replay .trialrun/nightly")]
    Replay {
        /// The run: its folder, its ID, or `latest`
        #[arg(value_name = "RUN", value_parser = run_folder)]
        dir: PathBuf,
    },
    /// Join the shards of a run, and give its verdict
    #[command(after_help = "Example:\n  trialrun merge .trialrun/nightly/shard-* --out nightly")]
    Merge {
        /// The folders of all the shards
        #[arg(required = true)]
        dirs: Vec<PathBuf>,
        /// The folder for the whole run
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Join them even though a file that the target or a scorer names was not the same for all
        #[arg(long)]
        accept_changed_files: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Compare two runs case by case
    #[command(after_help = "Example:\n  trialrun compare main-run branch-run --margin 0.05")]
    Compare(Compare),
    /// List the runs in .trialrun, from the newest
    #[command(after_help = "Example:\n  trialrun list | head")]
    List {
        /// Another folder of runs
        dir: Option<PathBuf>,
        /// Print a JSON list, for programs
        #[arg(long)]
        json: bool,
    },
    /// Print the summary of a run, or every trial of one case
    #[command(after_help = "Example:\n  trialrun show .trialrun/nightly --case refund")]
    Show {
        /// The run: its folder, its ID, or `latest`
        #[arg(value_name = "RUN", value_parser = run_folder)]
        dir: PathBuf,
        /// The case to show in full
        #[arg(long, value_name = "ID")]
        case: Option<String>,
        /// Print the verdict and the figures as one JSON object
        #[arg(long, conflicts_with = "case")]
        json: bool,
    },
    /// Write the report of a run as HTML, JUnit, Markdown, CSV, JSON Lines or JSON
    #[command(
        after_help = "Example:\n  trialrun report .trialrun/nightly --format junit --out junit.xml"
    )]
    Report(Report),
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  source <(trialrun completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run_folder(name: &str) -> Result<PathBuf, Error> {
    Ok(RunFolder::find(name)?.path().into())
}

impl Verb {
    /// Whether stdout is to hold one JSON object, however the verb ends.
    pub(crate) fn prints_json(&self) -> bool {
        match self {
            Self::Run(run) => run.output.json,
            Self::Resume { output, .. }
            | Self::Score { output, .. }
            | Self::Merge { output, .. } => output.json,
            Self::Show { json, .. } => *json,
            _ => false,
        }
    }
}

/// How a verb that writes a run reports on it.
#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Output")]
pub(crate) struct Output {
    /// Print the verdict and the figures as one JSON object
    #[arg(long)]
    pub json: bool,
    /// How progress and warnings are written to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub progress: ProgressFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum ProgressFormat {
    /// A bar on a terminal, and otherwise an occasional line
    Text,
    /// Lines of JSON for programs
    Json,
}

#[derive(Args)]
#[command(mut_arg("shard", |shard| shard.requires("run_id").conflicts_with("stop_early")))]
pub(crate) struct Run {
    /// The experiment, or - to read it from stdin [default: trialrun.toml]
    #[arg(conflicts_with = "command")]
    pub config: Option<PathBuf>,
    /// A command to run instead of a config; its exit status is the result
    #[arg(last = true)]
    pub command: Vec<String>,
    /// The folder for the results [default: .trialrun/<run id>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The name of this run [default: the time and a random suffix]
    #[arg(long, value_name = "ID")]
    pub run_id: Option<String>,
    /// Check the experiment and show what would be sent, without running it
    #[arg(long, conflicts_with = "json")]
    pub dry_run: bool,
    /// If the folder holds an unfinished run of the same experiment, continue it
    #[arg(long)]
    pub resume: bool,
    /// With --resume, also give more attempts to the trials that ended in an error
    #[arg(long, requires = "resume")]
    pub retry_errors: bool,
    /// With --resume, check every recorded output again
    #[arg(long, requires = "resume")]
    pub recheck: bool,
    /// Go on even though a file that the target or a scorer names has changed
    #[arg(long)]
    pub accept_changed_files: bool,
    #[command(flatten)]
    pub overrides: Overrides,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub(crate) struct Compare {
    /// The run to compare with: its folder or outcome.json, its ID, or `latest`
    #[arg(value_parser = run_folder)]
    pub base: PathBuf,
    /// The new run
    #[arg(value_parser = run_folder)]
    pub new: PathBuf,
    /// The metric to compare [default: passed]
    #[arg(long, value_name = "NAME")]
    pub metric: Option<String>,
    /// Pass only if the new run is worse by no more than this
    #[arg(long)]
    pub margin: Option<f64>,
    /// The least and greatest values of a numeric metric [default: from its gate]
    #[arg(long, num_args = 2, value_names = ["MIN", "MAX"], allow_negative_numbers = true)]
    pub range: Option<Vec<f64>>,
    /// A rise in the numeric metric is the regression [default: from its gate]
    #[arg(long)]
    pub lower_is_better: bool,
    /// Decide on the cases that both runs have unchanged, though the new run lacks or edits others
    #[arg(long)]
    pub common_cases: bool,
    /// What the verdict is about
    #[arg(long, default_value = "trials")]
    pub over: Over,
    /// What a trial of the new run that could not be scored means [default: from its gate]
    #[arg(long)]
    pub unknown: Option<Unknown>,
    /// The one-sided confidence level
    #[arg(long, value_name = "LEVEL", default_value_t = trialrun::stats::DEFAULT_CONFIDENCE)]
    pub confidence: f64,
    /// What to print
    #[arg(long, ignore_case = true, default_value = "text")]
    pub format: CompareFormat,
    /// Also write the comparison as a web page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Over {
    /// These cases
    Trials,
    /// Other cases like these
    Cases,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Unknown {
    /// Decide only if its score would not matter
    Inconclusive,
    /// Count it as a failure
    Fail,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum CompareFormat {
    /// A summary for the terminal
    Text,
    /// A summary for a pull request
    #[value(alias = "md")]
    Markdown,
    /// One object for programs
    Json,
}

#[derive(Args)]
pub(crate) struct Report {
    /// The run: its folder or outcome.json, its ID, or `latest`
    #[arg(value_name = "RUN", value_parser = run_folder)]
    pub dir: PathBuf,
    /// The kind of report [default: by the extension of --out, or markdown without one]
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
    /// The file to write [default: stdout]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// One page that needs no network
    #[value(alias = "htm")]
    Html,
    /// XML for a CI system
    #[value(alias = "xml")]
    Junit,
    /// A summary for a pull request
    #[value(alias = "md")]
    Markdown,
    /// A row for each trial
    Csv,
    /// The same rows as lines of JSON, with exact text
    #[value(alias = "ndjson")]
    Jsonl,
    /// The artifact
    Json,
}
