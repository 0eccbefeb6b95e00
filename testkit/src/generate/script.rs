//! What a generated experiment is made of, and what each of its callbacks will do.

use std::time::Duration;

use trialrun::{AttemptStatus, Retry, millis};
use trialrun_core::{
    machine::{Config, Step},
    seed,
};

use super::design::Design;
use crate::choices::Choices;

/// Waits last an even number of milliseconds, and timeouts an odd number. So steps often end at the
/// same instant, in an order that the schedule picks, but none ends exactly at its own deadline.
const TIMEOUT: Duration = Duration::from_millis(5);

/// In milliseconds. A stop that interrupts an attempt of 100 may take it for a hang, which changes the
/// result.
const LONGEST_WAIT: u64 = 98;

/// After this many attempts nothing is throttled, so every item ends.
const LAST_THROTTLE: u32 = 4;

/// How many behaviours a script has. Each step gets one by a hash of its item and its kind.
const BEHAVIOURS: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Script {
    pub design: Design,
    pub config: Config,
    pub most_attempts: u32,
    pub leases: u32,
    /// Whether all scopes offer the same feature.
    pub features_clash: bool,
    /// Whether tasks may block the thread. If so, results depend on the schedule.
    pub blocks: bool,
    /// Whether every step ends well, so that a comparison has few unknown trials.
    is_reliable: bool,
    behaviours: [[u8; 2]; BEHAVIOURS],
}

/// What cuts a run short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    Never,
    CancelAt(Duration),
    /// The run's future is dropped.
    DropAt(Duration),
    /// This and the stops below take effect once this many steps have begun.
    CancelInStep(u32),
    CancelInObserver(u32),
    Fatal(u32),
    EndlessThrottle(u32),
}

/// What one callback does: it waits, and then it ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct Behaviour {
    pub wait: Wait,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wait {
    None,
    /// A sleep that ignores cancellation. One of zero only yields.
    Sleep(Duration),
    /// A sleep that ends when the trial is canceled.
    Cancelable(Duration),
    Block(Duration),
    /// A long wait that does not count toward the timeout, and then a sleep.
    Untimed(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Success,
    Error,
    Panic,
    Permanent,
    Canceled,
    Throttled(Duration),
    Fatal,
}

impl Script {
    pub(super) fn new(choices: &mut Choices<'_>) -> Self {
        let most_attempts = choices.pick(&[1, 2, 3, 3]);
        let retry =
            Retry::attempts(most_attempts).after(millis(choices.pick(&[0, 2, 4, 3_600_000])));
        let any_ending = retry.on(&AttemptStatus::ALL[1..]);
        let config = Config {
            timeout: choices.pick(&[None, Some(TIMEOUT), Some(TIMEOUT)]),
            grace: choices.pick(&[Some(millis(2)), Some(Duration::ZERO), None]),
            retry: choices.pick(&[retry, any_ending, retry.backoff(2.0).jitter()]),
            ask_retry: choices.one_in(4),
            limited: choices.one_in(3),
            scopes: choices.pick(&[0, 0, 1, 2]),
            prerequisites: choices.pick(&[0, 1, 2, 3]),
            cleanup_timeout: millis(7),
            evaluated: !choices.one_in(3),
            evaluation_bound: choices.pick(&[1, 2]),
            evaluation_timeout: choices.pick(&[None, Some(TIMEOUT)]),
            live_bound: choices.pick(&[4096, 1, 3]),
            throttle_budget: Duration::from_secs(86_400 * 7),
            ..Config::new(choices.pick(&[1, 2, 2, 3, 4]))
        };
        Self {
            design: Design::new(choices),
            config,
            most_attempts,
            leases: choices.pick(&[1, 2]),
            features_clash: choices.one_in(8),
            blocks: choices.one_in(8),
            is_reliable: choices.one_in(4),
            behaviours: [(); BEHAVIOURS].map(|()| [(); 2].map(|()| choices.below(256) as u8)),
        }
    }

    /// What `step` does for an item that has this many recorded attempts, whatever the schedule.
    pub(super) fn behaviour(&self, sequence: u32, step: Step, attempts_kept: u32) -> Behaviour {
        let (kind, detail) = match step {
            Step::Attempt => (0, attempts_kept),
            Step::AskRetry => (1, attempts_kept),
            Step::Lease => (2, attempts_kept),
            Step::Activate(scope) => (3, attempts_kept * 2 + u32::from(scope)),
            Step::Deactivate(scope) => (4, attempts_kept * 2 + u32::from(scope)),
            Step::Enter(scope) => (5, scope.into()),
            Step::Complete(scope) | Step::Abort(scope) => (6, scope.into()),
            Step::Dispose(scope) => (7, scope.into()),
            Step::Evaluate | Step::Release | Step::Resume => (8, 0),
        };
        let point = [kind, detail.into()].into_iter().fold(sequence.into(), seed::derive);
        let mut choices = Choices(&self.behaviours[point as usize % BEHAVIOURS]);

        let is_task = matches!(step, Step::Attempt | Step::Evaluate);
        let draw = choices.below(64);
        let length = millis([0, 2, 2, 2, 4, 4, 6, LONGEST_WAIT][draw % 8]);
        let wait = match draw / 8 {
            // After the cleanup timeout, the schedule would decide whether a disposal that only
            // yields is abandoned. So it does not yield.
            _ if length.is_zero() && matches!(step, Step::Dispose(_)) => Wait::None,
            0..2 => Wait::None,
            2 if is_task => Wait::Cancelable(length),
            3 if is_task => Wait::Untimed(length),
            4..6 if is_task && self.blocks => Wait::Block(length),
            _ => Wait::Sleep(length),
        };
        let ending = match (choices.below(32), step) {
            _ if self.is_reliable => Ending::Success,
            (_, Step::Lease | Step::Release) => Ending::Success,
            (31, _) => Ending::Panic,
            (29..31, _) | (15..23, Step::Attempt) => Ending::Error,
            (28, Step::Attempt) => Ending::Permanent,
            (27, Step::Attempt) | (24..29, Step::AskRetry) => Ending::Canceled,
            (draw @ 23..27, Step::Attempt) if attempts_kept <= LAST_THROTTLE => {
                Ending::Throttled(millis([0, 2, 2, 60_000][draw - 23]))
            }
            _ => Ending::Success,
        };
        Behaviour { wait, ending }
    }
}

impl Stop {
    /// A stop that may come at any point of a run with so many `items`.
    pub(super) fn new(choices: &mut Choices<'_>, items: u32) -> Self {
        let [time, steps] = [(); 2].map(|()| choices.below(16.max(2 * items as usize)));
        let (time, steps) = (millis(time as u64), steps as u32);
        let stops = [
            Self::CancelAt(time),
            Self::DropAt(time),
            Self::CancelInStep(steps),
            Self::CancelInObserver(steps),
            Self::Fatal(steps),
            Self::EndlessThrottle(steps),
        ];
        if choices.one_in(2) { choices.pick(&stops) } else { Self::Never }
    }
}

impl Behaviour {
    /// Whether it overruns `timeout` when nothing gets in its way.
    pub(super) fn is_late(self, timeout: Option<Duration>) -> bool {
        let length = match self.wait {
            Wait::None => Duration::ZERO,
            Wait::Sleep(it) | Wait::Cancelable(it) | Wait::Block(it) | Wait::Untimed(it) => it,
        };
        timeout.is_some_and(|timeout| length > timeout)
    }

    /// The status that is recorded for an attempt that does this.
    pub(super) fn status(self, timeout: Option<Duration>) -> AttemptStatus {
        match self.ending {
            _ if self.is_late(timeout) => AttemptStatus::TimedOut,
            Ending::Success => AttemptStatus::Succeeded,
            Ending::Canceled => AttemptStatus::Canceled,
            _ => AttemptStatus::Failed,
        }
    }
}
