//! The names under which `summary.rs` and `verbs/show.rs` import parts of [`trialrun_project`].

use std::path::{Path, PathBuf};

use trialrun::{Json, Outcome};
pub(crate) use trialrun_project::text::{counted, shell_word as word, suggestion};
use trialrun_project::{Error, RunFolder};

pub(crate) struct RunDir(pub PathBuf, RunFolder);

impl RunDir {
    pub(crate) fn new(path: &Path) -> Self {
        Self(path.into(), RunFolder::new(path))
    }

    pub(crate) fn word(&self) -> String {
        word(&self.0)
    }

    pub(crate) fn outcome(path: &Path) -> Result<Outcome<Json, Json>, Error> {
        RunFolder::read_outcome(path)
    }
}

impl std::ops::Deref for RunDir {
    type Target = RunFolder;

    fn deref(&self) -> &RunFolder {
        &self.1
    }
}
