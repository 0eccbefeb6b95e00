//! A report as a sink.

use std::{fs, path::PathBuf};

use serde::Serialize;
use trialrun::{Error, Published, RunContext, RunResult, Sink, artifact};

use super::Format;

/// A sink that writes a report to a file, by atomic rename, and makes its folder if need be.
///
/// It writes on the thread of the run, once every trial is over. A sink cannot see what other
/// sinks did, so the publication health in its report is that of the scopes.
#[derive(Clone, Debug)]
#[must_use]
pub struct ReportFile {
    format: Format,
    path: PathBuf,
    name: String,
    required: bool,
}

impl ReportFile {
    /// An optional sink that is named after `path`.
    pub fn new(format: Format, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { format, name: path.display().to_string(), path, required: false }
    }

    /// Makes a failure to write the report fail the run's publication.
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }
}

impl<C: Serialize + Send + Sync, O: Serialize + Sync> Sink<C, O> for ReportFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_required(&self) -> bool {
        self.required
    }

    async fn publish(&self, _: &RunContext, run: &RunResult<C, O>) -> Result<Published, Error> {
        self.path.parent().map(fs::create_dir_all).transpose()?;
        artifact::replace_file(&self.path, |file| self.format.write_run(run, &[], file))?;
        Ok(Published::Succeeded)
    }
}
