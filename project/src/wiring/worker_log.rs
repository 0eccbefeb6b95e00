//! `worker.log`: what workers print besides their replies.

use std::{
    fs::{File, OpenOptions},
    io::Write,
    path::PathBuf,
    sync::{
        Once, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use trialrun::summary::printable;
use trialrun_providers::process::{Log, Origin};

use crate::{Observer, Redactor};

const MAX_BYTES: usize = 64 << 20;
const NEAR_REPLY: &str =
    r#"a reply needs "id", and "output" or "error", so this was taken for a log"#;
const UNANSWERED: &str = "still waiting for a worker's reply, which is JSON with the request's \
                          \"id\" and a line end; the last line on its stdout is";

/// The file is created when the first line comes. An error in writing it never stops a run.
pub(super) struct WorkerLog {
    path: PathBuf,
    /// The variant or the check whose workers these are.
    owner: Option<String>,
    file: OnceLock<Option<File>>,
    written: AtomicUsize,
    warning: Once,
    redactor: Redactor,
    observer: Observer,
}

impl WorkerLog {
    pub(super) fn new(
        path: PathBuf,
        owner: Option<String>,
        redactor: &Redactor,
        observer: &Observer,
    ) -> Self {
        let (redactor, observer) = (redactor.clone(), observer.clone());
        let (file, written) = Default::default();
        Self { path, owner, file, written, warning: Once::new(), redactor, observer }
    }

    pub(super) fn write(&self, log: Log<'_>, origin: Option<&Origin>) {
        match log {
            Log::Line(line) => self.append(line, origin),
            Log::NearReply(line) => {
                self.warn(NEAR_REPLY, line);
                self.append(line, origin);
            }
            Log::Unanswered(line) => self.warn(UNANSWERED, line),
            _ => {}
        }
    }

    fn warn(&self, cause: &str, line: &str) {
        self.warning.call_once(|| {
            self.observer.warn(format!("{cause}: {}", printable(&self.redactor.text(line), 200)));
        });
    }

    fn append(&self, line: &str, origin: Option<&Origin>) {
        if self.written.load(Ordering::Relaxed) > MAX_BYTES {
            return;
        }
        let trial = origin.map(|it| format!("case {}, trial {}", it.case_id, it.trial));
        let label = Vec::from_iter(self.owner.clone().into_iter().chain(trial)).join(", ");
        let label = if label.is_empty() { label } else { format!("[{}] ", printable(&label, 200)) };
        let line = label + &self.redactor.text(line);
        let length = line.len() + 1;
        let is_last = self.written.fetch_add(length, Ordering::Relaxed) + length > MAX_BYTES;
        let line = if is_last { "(the log is full)".into() } else { line };
        let open = || OpenOptions::new().append(true).create(true).open(&self.path).ok();
        if let Some(mut file) = self.file.get_or_init(open).as_ref() {
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
    }
}
