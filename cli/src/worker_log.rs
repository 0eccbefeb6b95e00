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

use crate::{progress::Meter, secrets::Secrets};

const MAX_BYTES: usize = 64 << 20;

/// The file is made with its first line. Trouble with it never stops a run.
pub(crate) struct WorkerLog {
    path: PathBuf,
    file: OnceLock<Option<File>>,
    written: AtomicUsize,
    near_reply: Once,
    secrets: Secrets,
    meter: Meter,
}

impl WorkerLog {
    pub(crate) fn new(path: PathBuf, secrets: &Secrets, meter: &Meter) -> Self {
        let (secrets, meter) = (secrets.clone(), meter.clone());
        let (file, written) = Default::default();
        Self { path, file, written, near_reply: Once::new(), secrets, meter }
    }

    pub(crate) fn write(&self, log: Log<'_>) {
        let (Log::Line(line) | Log::NearReply(line)) = log;
        if self.written.load(Ordering::Relaxed) > MAX_BYTES {
            return;
        }
        let line = self.secrets.text(line);
        if let Log::NearReply(_) = log {
            self.near_reply.call_once(|| {
                self.meter.warn(format!(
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
