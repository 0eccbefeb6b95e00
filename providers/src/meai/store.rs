//! Result files, at `results/<run>/<case>/<trial>.json`, and the report that gathers them.

use std::{
    cmp::Reverse,
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use trialrun::{Metric, artifact};

use super::{
    messages::{ChatMessage, Response, Tokens},
    metrics::Evaluation,
    reporting::{Reporting, utc},
};
use crate::chat::Reply;

/// MEAI's `ScenarioRunResult`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResultFile {
    pub scenario_name: String,
    pub iteration_name: String,
    pub execution_name: String,
    pub creation_time: String,
    pub messages: Vec<ChatMessage>,
    pub model_response: Response,
    pub evaluation_result: Evaluation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat_details: Option<ChatDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    pub format_version: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ChatDetails {
    pub turn_details: Vec<Turn>,
}

/// One call that got a reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Turn {
    /// In seconds.
    pub latency: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_hit: Option<bool>,
}

/// One result of a store, whether this crate or Microsoft's library wrote it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredTrial {
    /// The run ID.
    pub execution: String,
    /// The case ID.
    pub scenario: String,
    /// The trial index.
    pub iteration: String,
    /// The tags of the case.
    pub tags: Vec<String>,
    /// What was evaluated.
    pub reply: Reply,
    /// The metrics, sorted by name.
    pub metrics: Vec<Metric>,
    /// For each model call, whether it was replayed from the cache.
    pub replayed: Vec<bool>,
}

impl Reporting {
    /// Every result: the newest run first, and within a run by case ID and then by trial.
    pub fn results(&self) -> io::Result<Vec<StoredTrial>> {
        let stored = |path: &PathBuf| {
            let (file, _) = read(path)?;
            let turns = file.chat_details.into_iter().flat_map(|details| details.turn_details);
            Ok(StoredTrial {
                execution: file.execution_name,
                scenario: file.scenario_name,
                iteration: file.iteration_name,
                tags: file.tags.unwrap_or_default(),
                reply: file.model_response.into(),
                metrics: file.evaluation_result.metrics.into_values().map(Metric::from).collect(),
                replayed: turns.map(|turn| turn.cache_hit == Some(true)).collect(),
            })
        };
        self.files()?.iter().map(stored).collect()
    }

    /// Writes the JSON report of all [`results`](Self::results) to `path`, by atomic rename.
    pub fn write_report(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let files = self.files()?;
        artifact::replace_file(path.as_ref(), |out| {
            let mut out = BufWriter::new(out);
            write!(out, "{{\"scenarioRunResults\": [")?;
            for (index, file) in files.iter().enumerate() {
                // The text goes in as it is, with whatever this crate has no field for.
                write!(out, "{}\n{}", if index == 0 { "" } else { "," }, read(file)?.1)?;
            }
            let (now, version) = (utc(SystemTime::now()), env!("CARGO_PKG_VERSION"));
            write!(out, "\n], \"createdAt\": \"{now}\", ")?;
            writeln!(out, "\"generatorVersion\": \"trialrun {version}\"}}")?;
            out.flush()
        })
    }

    pub(super) fn store(&self, file: &ResultFile) -> io::Result<()> {
        let folder = self.root.join("results").join(&file.execution_name).join(&file.scenario_name);
        let path = folder.join(format!("{}.json", file.iteration_name));
        // One half-written `.json` file would fail every read of the store.
        let draft = path.with_extension(format!("{}.tmp", process::id()));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&draft, serde_json::to_vec_pretty(file)?))
            .and_then(|()| fs::rename(&draft, &path))
            .map_err(naming(&path))
    }

    fn files(&self) -> io::Result<Vec<PathBuf>> {
        let mut runs = list(&self.root.join("results"), Path::is_dir)?;
        runs.sort_by_cached_key(|run| Reverse(run.metadata().and_then(|it| it.created()).ok()));
        let mut files = Vec::new();
        for run in runs {
            for case in list(&run, Path::is_dir)? {
                let mut trials =
                    list(&case, |path| path.extension().is_some_and(|it| it == "json"))?;
                trials.sort_by_key(|path| path.as_os_str().len());
                files.extend(trials);
            }
        }
        Ok(files)
    }
}

fn read(path: &Path) -> io::Result<(ResultFile, String)> {
    let text = fs::read_to_string(path).map_err(naming(path))?;
    Ok((serde_json::from_str(&text).map_err(io::Error::from).map_err(naming(path))?, text))
}

/// The wanted entries of `folder`, by name.
fn list(folder: &Path, is_wanted: fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(naming(folder))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| is_wanted(path));
    paths.sort();
    Ok(paths)
}

/// Names `path` in an error.
pub(super) fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
