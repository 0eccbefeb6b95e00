//! Where the store is, and what its cache keeps.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use trialrun::minutes;

/// A folder of results and cached replies, in the layout that `dotnet aieval` reads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reporting {
    pub(super) root: PathBuf,
    pub(super) reuse: Reuse,
    pub(super) lifetime: Duration,
}

/// When a reply is replayed from the cache. It is only ever for the same request to the same model
/// in the same trial of the same case and variant, so trials stay independent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reuse {
    /// Never: there is no cache.
    #[default]
    Never,
    /// In later attempts of the same run, and when it is resumed.
    WithinRun,
    /// In later attempts and in other runs.
    AcrossRuns,
}

impl Reporting {
    /// The store in the folder `root`, which is made when it is first written. Nothing is cached.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), reuse: Reuse::Never, lifetime: minutes(14 * 24 * 60) }
    }

    /// Caches the replies of models that go through [`chat`](Self::chat).
    pub fn reuse(self, reuse: Reuse) -> Self {
        Self { reuse, ..self }
    }

    /// How long a cached reply lives. The default is 14 days.
    pub fn lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }
}

/// `time` as .NET reads it: in UTC, with a `Z`.
pub(super) fn utc(time: SystemTime) -> jiff::Timestamp {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    jiff::Timestamp::UNIX_EPOCH.checked_add(since).unwrap_or(jiff::Timestamp::MAX)
}
