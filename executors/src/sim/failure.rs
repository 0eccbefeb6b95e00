//! What is said of a test that fails, or that does not repeat.

use std::{fmt, time::Duration};

use super::{
    choices::{Choices, Turn},
    history::History,
    shrink::shrink,
    test_run::{Test, TestRun},
    token,
};

/// How often a failure must repeat, before shrinking and after, so that chance seldom explains it.
const REPEATS: u32 = 4;

const NOT_REPEATABLE: &str = "it does not give the same run twice. The usual causes are:
  state that outlives one call of the test, such as a static, a counter or a file
  the order of a HashMap or a HashSet
  random numbers that do not come from `trial.seed()`
  a real clock, thread or socket, or `spawn_blocking`
  `futures::select!`, or `tokio::select!` without `biased;` or `--cfg tokio_unstable`
  `tokio::sync::watch` with several receivers, unless in `sim::tokio` with that flag";

/// A seed under which a test fails, and what that failure needs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FailedSeed {
    /// The seed.
    pub seed: u64,
    /// What the test panicked with, or that the seed does not give the same run twice.
    pub message: String,
    /// The faults and the wake-ups held back that are left after shrinking, in order of time.
    pub trace: Vec<String>,
    /// Gives the run of the trace to [`replay`](super::replay), for as long as the test stays as it
    /// is. `None` if the failure could not be repeated in that way.
    pub token: Option<String>,
}

impl FailedSeed {
    /// What is wrong with `run`, if it failed or if `choices` give another run a second time.
    pub(super) fn find(choices: &Choices, run: &TestRun, test: Test<'_>) -> Option<Self> {
        let Some(panic) = &run.panic else { return Self::unless_it_repeats(choices, run, test, 1) };
        if let Some(failure) = Self::unless_it_repeats(choices, run, test, REPEATS) {
            return Some(failure);
        }
        match shrink(choices, run, test) {
            Some((choices, run)) => Self::unless_it_repeats(&choices, &run, test, REPEATS)
                .or_else(|| Self::of_replay(&choices, run)),
            None => Some(Self::without_trace(choices, panic.message.clone())),
        }
    }

    fn unless_it_repeats(
        choices: &Choices,
        run: &TestRun,
        test: Test<'_>,
        times: u32,
    ) -> Option<Self> {
        let mut repeats = (0..times).map(|_| TestRun::new(choices, test, true));
        let other = repeats.find(|it| !it.ends_like(run) || it.history != run.history)?;
        let message = match run.panic.as_ref().or(other.panic.as_ref()) {
            Some(panic) => format!("{}\nand {NOT_REPEATABLE}", panic.message),
            None => NOT_REPEATABLE.into(),
        };
        Some(Self::without_trace(choices, message))
    }

    fn without_trace(choices: &Choices, message: String) -> Self {
        Self { seed: choices.seed, message, trace: Vec::new(), token: None }
    }

    /// The failure of a run that followed a token's `choices`, if it failed.
    pub(super) fn of_replay(choices: &Choices, run: TestRun) -> Option<Self> {
        let (trace, token) = (trace(choices, &run.history), Some(token::write(choices)));
        Some(Self { seed: choices.seed, message: run.panic?.message, trace, token })
    }
}

impl fmt::Display for FailedSeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "with seed {}: {}", self.seed, self.message)?;
        let Some(token) = &self.token else { return Ok(()) };
        match self.trace.is_empty() {
            true => write!(f, "\nit needs no fault and no change of order")?,
            false => write!(f, "\nit needs only this:\n  {}", self.trace.join("\n  "))?,
        }
        write!(f, "\ntoken: {token}")
    }
}

fn trace(choices: &Choices, history: &History) -> Vec<String> {
    let faults = history.steps.iter().filter_map(|step| {
        let (at, effect) = step.fault.as_ref()?;
        Some((*at, format!("{} {effect}", step.name)))
    });
    let holds = history.turns.iter().filter_map(|record| {
        let (hold, held_for) = (choices.holds.get(&record.turn)?, record.held_for?);
        let until = match hold.after.and_then(|after| name(history, after, true)) {
            Some(after) if hold.time.is_some() => format!("for {held_for:?}, until after {after}"),
            Some(after) => format!("until after {after}"),
            None if held_for == Duration::ZERO => "until nothing else is ready".into(),
            None => format!("for {held_for:?}"),
        };
        let held = name(history, record.turn, false)?;
        Some((record.at - held_for, format!("{held} is held back {until}")))
    });
    let mut lines = Vec::from_iter(faults.chain(holds));
    lines.sort_by_key(|(at, _)| *at);
    let ties = choices.source.seed.map(|_| "the seed orders whatever is ready at once".into());
    ties.into_iter().chain(lines.iter().map(|(at, line)| format!("at {at:?}, {line}"))).collect()
}

/// The last turn of a step is called its end if it `is_awaited`.
fn name(history: &History, turn: Turn, is_awaited: bool) -> Option<String> {
    let step = history.step(turn.step)?;
    Some(match turn.number {
        number if is_awaited && step.end.is_some() && number >= step.turns.saturating_sub(1) => {
            format!("the end of {}", step.name)
        }
        0 => format!("the start of {}", step.name),
        number => format!("wake-up {number} of {}", step.name),
    })
}
