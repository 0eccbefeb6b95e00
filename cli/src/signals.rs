//! The first signal stops a run cleanly, and the second at once.

use std::{
    fs,
    pin::pin,
    process,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::future::{Either, select};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ},
    flag,
    iterator::Signals,
};
use trialrun::Cancel;

use crate::exit::Exit;

/// How long the main thread has, after a second signal, to kill the children and return.
const LAST_CHANCE: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct Stops {
    /// Fires at the first signal.
    pub clean: Cancel,
    abrupt: Cancel,
    first: Arc<OnceLock<u8>>,
}

impl Stops {
    /// Takes over the signals that would end this process and leave its children running.
    pub(crate) fn listen() -> Result<Self> {
        let hang_up = (!ignores_hang_up()).then_some(SIGHUP);
        let signals = Signals::new([SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hang_up));
        let (mut signals, stops) = (signals.context("cannot handle signals")?, Self::default());
        let theirs = stops.clone();
        let listen = move || signals.forever().for_each(|signal| theirs.receive(signal));
        thread::Builder::new().spawn(listen).context("cannot handle signals")?;
        Ok(stops)
    }

    /// How to exit, if a signal has come.
    pub(crate) fn exit(&self) -> Option<Exit> {
        self.first.get().copied().map(Exit::Signal)
    }

    /// Awaits `run`, or drops it at a second signal.
    pub(crate) async fn unless_abrupt<T>(&self, run: impl Future<Output = T>) -> Option<T> {
        match select(pin!(run), pin!(self.abrupt.canceled())).await {
            Either::Left((value, _)) => Some(value),
            Either::Right(_) => None,
        }
    }

    fn receive(&self, signal: i32) {
        // A closing terminal hangs up twice: once by the shell and once by the kernel.
        if self.first.set(signal as u8).is_ok() || signal == SIGHUP {
            return self.clean.cancel();
        }
        self.abrupt.cancel();
        thread::sleep(LAST_CHANCE);
        process::exit(self.exit().unwrap_or(Exit::CouldNotRun).code().into());
    }
}

/// Makes a write past `ulimit -f` fail, as on a full disk. It would otherwise end this process.
pub(crate) fn outlive_file_size_limit() -> Result<()> {
    flag::register(SIGXFSZ, Arc::default()).map(drop).context("cannot handle signals")
}

/// Whether this runs under `nohup`, which a handler would undo. Only Linux tells safe code.
fn ignores_hang_up() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
