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
use trialrun_providers::process::Log;

use crate::{Observer, Redactor};

const MAX_BYTES: usize = 64 << 20;

/// The file is created when the first line comes. An error in writing it never stops a run.
pub(super) struct WorkerLog {
    path: PathBuf,
    file: OnceLock<Option<File>>,
    written: AtomicUsize,
    warning: Once,
    redactor: Redactor,
    observer: Observer,
}

impl WorkerLog {
    pub(super) fn new(path: PathBuf, redactor: &Redactor, observer: &Observer) -> Self {
        let (redactor, observer) = (redactor.clone(), observer.clone());
        let (file, written) = Default::default();
        Self { path, file, written, warning: Once::new(), redactor, observer }
    }

    pub(super) fn write(&self, log: Log<'_>) {
        let (Log::Line(line) | Log::NearReply(line)) = log;
        if self.written.load(Ordering::Relaxed) > MAX_BYTES {
            return;
        }
        let line = self.redactor.text(line);
        if let Log::NearReply(_) = log {
            self.warning.call_once(|| {
                self.observer.warn(format!(
                    r#"a reply needs "id", and "output" or "error", so this was taken for a log: {}"#,
                    printable(&line, 200)
                ));
            });
        }
        let length = line.len() + 1;
        let is_last = self.written.fetch_add(length, Ordering::Relaxed) + length > MAX_BYTES;
        let line = if is_last { "(the log is full)".into() } else { line };
        let open = || OpenOptions::new().append(true).create(true).open(&self.path).ok();
        if let Some(mut file) = self.file.get_or_init(open).as_ref() {
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
    }
}
