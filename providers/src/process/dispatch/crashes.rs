//! Finding which of the requests that a worker held has killed it.
//!
//! The suspects are split into groups, and a worker holds requests of one group only. A group that
//! kills its worker is split again, until the guilty request is alone.

use std::collections::{HashMap, VecDeque};

use trialrun::Error;

use super::RequestId;

/// The most groups for the suspects of one crash. A worker for each of hundreds would not fit.
const MOST_GROUPS: usize = 8;

/// Requests that may share a worker. The default is the group of all that are not suspects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Group {
    crash: u64,
    part: usize,
}

#[derive(Default)]
pub(super) struct Crashes {
    count: u64,
    suspects: HashMap<RequestId, Group>,
    /// By number, each crash that no suspect has repeated yet.
    open: HashMap<u64, Crash>,
    /// The causes of those whose suspects have all finished.
    unexplained: VecDeque<String>,
}

struct Crash {
    cause: String,
    suspects_left: usize,
}

impl Crashes {
    pub(super) fn group_of(&self, id: RequestId) -> Group {
        self.suspects.get(&id).copied().unwrap_or_default()
    }

    pub(super) fn record(&mut self, error: &Error, suspects: &[RequestId]) {
        if suspects.is_empty() {
            return;
        }
        self.count += 1;
        for (place, &id) in suspects.iter().enumerate() {
            self.explain(id);
            self.suspects.insert(id, Group { crash: self.count, part: place % MOST_GROUPS });
        }
        let crash = Crash { cause: error.message().into(), suspects_left: suspects.len() };
        self.open.insert(self.count, crash);
    }

    /// This request has lost another worker, which is counted in place of the earlier crash.
    pub(super) fn explain(&mut self, id: RequestId) {
        self.open.remove(&self.group_of(id).crash);
    }

    pub(super) fn finish(&mut self, id: RequestId) {
        let Some(Group { crash: number, .. }) = self.suspects.remove(&id) else { return };
        let Some(crash) = self.open.get_mut(&number) else { return };
        crash.suspects_left -= 1;
        if crash.suspects_left == 0 {
            self.unexplained.extend(self.open.remove(&number).map(|crash| crash.cause));
        }
    }

    /// The error that takes the place of the next output, so that a crash which did not come again
    /// still counts. A failure is never replaced, since that would hide it.
    pub(super) fn take_unexplained(&mut self) -> Option<Error> {
        let cause = self.unexplained.pop_front()?;
        Some(Error::unknown(format!(
            "this trial stands for a crash that none of the worker's requests repeated: {cause}"
        )))
    }
}
