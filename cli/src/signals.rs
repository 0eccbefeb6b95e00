//! The first signal stops a run cleanly, and the second at once.

use std::{
    fs, io,
    pin::pin,
    process,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use futures::future::{Either, select};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    flag,
    iterator::Signals,
};
use trialrun::Cancel;

use crate::exit::Exit;

/// How long the main thread has, after a second signal, to kill the children and return.
const EXIT_DEADLINE: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct SignalHandler {
    /// Fires at the first signal.
    pub cancel: Cancel,
    /// Fires at the second.
    abort: Cancel,
    first: Arc<OnceLock<u8>>,
    /// Until a run starts there is nothing to clean up, so a signal ends the process as usual.
    is_inactive: Arc<AtomicBool>,
}

impl SignalHandler {
    /// Prepares to handle the signals that would end this process and leave its children running.
    pub(crate) fn install() -> io::Result<Self> {
        let handler = Self { is_inactive: Arc::new(true.into()), ..Self::default() };
        let hang_up = (!ignores_hang_up()).then_some(SIGHUP);
        let numbers = [SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hang_up);
        for number in numbers.clone() {
            flag::register_conditional_default(number, handler.is_inactive.clone())?;
        }
        let (mut signals, receiver) = (Signals::new(numbers)?, handler.clone());
        thread::Builder::new()
            .spawn(move || signals.forever().for_each(|it| receiver.receive(it)))?;
        Ok(handler)
    }

    pub(crate) fn activate(&self) {
        self.is_inactive.store(false, Ordering::SeqCst);
    }

    /// How to exit, if a signal has come.
    pub(crate) fn exit(&self) -> Option<Exit> {
        self.first.get().copied().map(Exit::Signal)
    }

    /// Awaits `run`, or drops it at a second signal.
    pub(crate) async fn unless_aborted<T>(&self, run: impl Future<Output = T>) -> Option<T> {
        match select(pin!(run), pin!(self.abort.canceled())).await {
            Either::Left((value, _)) => Some(value),
            Either::Right(_) => None,
        }
    }

    fn receive(&self, signal: i32) {
        // A closing terminal hangs up twice: once by the shell and once by the kernel.
        if self.first.set(signal as u8).is_ok() || signal == SIGHUP {
            return self.cancel.cancel();
        }
        self.abort.cancel();
        thread::sleep(EXIT_DEADLINE);
        process::exit(self.exit().unwrap_or(Exit::CouldNotRun).code().into());
    }
}

/// Whether SIGHUP is ignored, as under `nohup`, which a handler would undo. Without `unsafe`, this
/// can be found out only on Linux.
fn ignores_hang_up() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
