//! What a generated experiment is made of, and what each of its callbacks will do.

use std::time::Duration;

use trialrun::{AttemptStatus, Case, Retry, millis};
use trialrun_core::{
    machine::{Config, Step},
    seed,
};

use crate::dice::Dice;

/// Waits last an even number of milliseconds and limits an odd one. So items often tie with each
/// other, which the schedule decides, but none ties with its own deadline.
const TIMEOUT: Duration = Duration::from_millis(5);

/// After this many attempts nothing is throttled, so every item ends.
const LAST_THROTTLE: u32 = 4;

const ACTS: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Script {
    pub cases: u32,
    pub trials: u32,
    pub config: Config,
    pub most_attempts: u32,
    pub leases: u32,
    /// Whether all scopes offer the same feature.
    pub clash: bool,
    /// Whether tasks may block the thread. When a neighbour wakes then depends on the schedule.
    pub blocks: bool,
    pub may_stop_early: bool,
    acts: [[u8; 2]; ACTS],
}

/// What cuts a run short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    Never,
    CancelAt(Duration),
    /// The run's future is dropped.
    DropAt(Duration),
    /// These strike once this many steps have begun.
    CancelInStep(u32),
    CancelInObserver(u32),
    Fatal(u32),
    EndlessThrottle(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Act {
    pub wait: Wait,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wait {
    None,
    /// It ignores its signal. A sleep of zero only yields.
    Sleep(Duration),
    /// It gives up when signalled.
    Heedful(Duration),
    Block(Duration),
    /// A long set-up off the clock, and then a sleep.
    Untimed(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Fine,
    Error,
    Panic,
    Permanent,
    GiveUp,
    Throttled(Duration),
    Fatal,
}

impl Script {
    pub(super) fn new(dice: &mut Dice<'_>) -> Self {
        let most_attempts = dice.pick(&[1, 2, 3, 3]);
        let retry = Retry::attempts(most_attempts).after(millis(dice.pick(&[0, 2, 4, 3_600_000])));
        let any_ending = retry.on(&AttemptStatus::ALL[1..]);
        let config = Config {
            timeout: dice.pick(&[None, Some(TIMEOUT), Some(TIMEOUT)]),
            grace: dice.pick(&[Some(millis(2)), Some(Duration::ZERO), None]),
            retry: dice.pick(&[retry, any_ending, retry.backoff(2.0).jitter()]),
            ask_retry: dice.one_in(4),
            limited: dice.one_in(3),
            scopes: dice.pick(&[0, 0, 1, 2]),
            prerequisites: dice.pick(&[0, 1, 2, 3]),
            cleanup_timeout: millis(7),
            evaluated: !dice.one_in(3),
            evaluation_bound: dice.pick(&[1, 2]),
            evaluation_timeout: dice.pick(&[None, Some(TIMEOUT)]),
            live_bound: dice.pick(&[4096, 1, 3]),
            throttle_budget: Duration::from_secs(86_400 * 7),
            ..Config::new(dice.pick(&[1, 2, 2, 3, 4]))
        };
        Self {
            cases: dice.pick(&[1, 1, 2, 2, 2, 3, 3, 0]),
            trials: dice.pick(&[1, 2, 2, 3]),
            config,
            most_attempts,
            leases: dice.pick(&[1, 2]),
            clash: dice.one_in(8),
            blocks: dice.one_in(8),
            may_stop_early: dice.one_in(4),
            acts: [(); ACTS].map(|()| [(); 2].map(|()| dice.below(256) as u8)),
        }
    }

    pub(super) fn cases(&self) -> Vec<Case<u32>> {
        (0..self.cases).map(|case| Case::new(case.to_string(), case)).collect()
    }

    pub(super) fn items(&self) -> u32 {
        self.cases * self.trials
    }

    /// What `step` does for an item that has `made` attempts on its record. The schedule has no say.
    pub(super) fn act(&self, sequence: u32, step: Step, made: u32) -> Act {
        let (kind, detail) = match step {
            Step::Attempt => (0, made),
            Step::AskRetry => (1, made),
            Step::Lease => (2, made),
            Step::Activate(scope) => (3, made * 2 + u32::from(scope)),
            Step::Deactivate(scope) => (4, made * 2 + u32::from(scope)),
            Step::Enter(scope) => (5, scope.into()),
            Step::Complete(scope) | Step::Abort(scope) => (6, scope.into()),
            Step::Dispose(scope) => (7, scope.into()),
            Step::Evaluate | Step::Release | Step::Resume => (8, 0),
        };
        let point = [kind, detail.into()].into_iter().fold(sequence.into(), seed::derive);
        let mut dice = Dice(&self.acts[point as usize % ACTS]);

        let is_task = matches!(step, Step::Attempt | Step::Evaluate);
        let roll = dice.below(64);
        let length = millis([0, 2, 2, 2, 4, 4, 6, 100][roll % 8]);
        let wait = match roll / 8 {
            // Past the cleanup timeout, a disposal that only yields is in a race by design.
            _ if length.is_zero() && matches!(step, Step::Dispose(_)) => Wait::None,
            0..2 => Wait::None,
            2 if is_task => Wait::Heedful(length),
            3 if is_task => Wait::Untimed(length),
            4..6 if is_task && self.blocks => Wait::Block(length),
            _ => Wait::Sleep(length),
        };
        let ending = match (dice.below(32), step) {
            (_, Step::Lease | Step::Release) => Ending::Fine,
            (31, _) => Ending::Panic,
            (29..31, _) | (15..23, Step::Attempt) => Ending::Error,
            (28, Step::Attempt) => Ending::Permanent,
            (27, Step::Attempt) | (24..29, Step::AskRetry) => Ending::GiveUp,
            (roll @ 23..27, Step::Attempt) if made <= LAST_THROTTLE => {
                Ending::Throttled(millis([0, 2, 2, 60_000][roll - 23]))
            }
            _ => Ending::Fine,
        };
        Act { wait, ending }
    }
}

impl Stop {
    pub(super) fn new(dice: &mut Dice<'_>) -> Self {
        let (time, steps) = (millis(dice.below(16) as u64), dice.below(16) as u32);
        let stops = [
            Self::CancelAt(time),
            Self::DropAt(time),
            Self::CancelInStep(steps),
            Self::CancelInObserver(steps),
            Self::Fatal(steps),
            Self::EndlessThrottle(steps),
        ];
        if dice.one_in(2) { dice.pick(&stops) } else { Self::Never }
    }
}

impl Act {
    /// Whether it overruns `timeout` when nothing gets in its way.
    pub(super) fn is_late(self, timeout: Option<Duration>) -> bool {
        let length = match self.wait {
            Wait::None => Duration::ZERO,
            Wait::Sleep(it) | Wait::Heedful(it) | Wait::Block(it) | Wait::Untimed(it) => it,
        };
        timeout.is_some_and(|timeout| length > timeout)
    }

    /// How an attempt that does this goes on the record.
    pub(super) fn status(self, timeout: Option<Duration>) -> AttemptStatus {
        match self.ending {
            _ if self.is_late(timeout) => AttemptStatus::TimedOut,
            Ending::Fine => AttemptStatus::Succeeded,
            Ending::GiveUp => AttemptStatus::Canceled,
            _ => AttemptStatus::Failed,
        }
    }
}
