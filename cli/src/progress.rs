//! Progress on stderr: a bar on a terminal, and otherwise an occasional line.

use std::{
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use trialrun::{
    Cancel, Event, Item, Notice, Progress,
    measure::Quantity,
    seconds,
    stats::{DEFAULT_CONFIDENCE, Tally},
    summary::{headline, printable},
};
use trialrun_providers::check::PASSED;

use crate::{
    summary,
    terminal::{self, counted},
};

const FRAME: Duration = Duration::from_millis(100);
const PLAIN_INTERVAL: Duration = Duration::from_secs(15);

/// What is known of the run so far. Clones share it.
#[derive(Clone)]
pub(crate) struct Meter {
    bar: ProgressBar,
    state: Arc<Mutex<State>>,
}

struct State {
    began: Instant,
    progress: Progress,
    /// The finished trials that this process did not run, which say nothing of its pace.
    restored: u32,
    tally: Tally,
    unknown: u32,
    paused_until: Option<Instant>,
    /// The case of the latest pause.
    paused_by: Option<String>,
    /// Where the results go once no trial is under way, if that can take a while.
    destination: Option<&'static str>,
}

/// Shows a [`Meter`] until it is dropped.
pub(crate) struct Shown(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Meter {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30.cyan/blue} {prefix}\n{wide_msg}");
        let style = style.expect("the template is valid").progress_chars("━╸─");
        let state = State {
            began: Instant::now(),
            progress: Progress::default(),
            restored: 0,
            tally: Tally::default(),
            unknown: 0,
            paused_until: None,
            paused_by: None,
            destination: None,
        };
        Self { bar: ProgressBar::new(0).with_style(style), state: Arc::new(Mutex::new(state)) }
    }

    /// An observer that keeps this up to date.
    pub(crate) fn observer<C, O>(
        &self,
    ) -> impl FnMut(Event<'_, C, O>, Progress) + Send + use<C, O> {
        let (meter, success) = (self.clone(), Quantity::Rate { metric: PASSED.into() });
        move |event, progress| {
            let mut state = meter.state.lock();
            state.progress = progress;
            match event {
                Event::Finished(item) => state.count(item, &success),
                Event::Restored(item) => {
                    state.restored += 1;
                    state.count(item, &success);
                }
                Event::Throttled(item, wait, cause) => {
                    let case = printable(&item.case().id, 40).to_string();
                    if state.paused_by.is_none() {
                        let cause = printable(headline(cause.message()), 400);
                        meter.warn(format!("pausing at case {case}: {cause}"));
                    }
                    state.paused_by = Some(case);
                    state.paused_until = state.paused_until.max(Instant::now().checked_add(wait));
                }
                Event::Notice(notice) if is_useful(notice) => meter.warn(notice),
                _ => {}
            }
        }
    }

    /// Names what the run waits for when no trial is under way.
    pub(crate) fn publishes_to(&self, destination: &'static str) {
        self.state.lock().destination = Some(destination);
    }

    /// How far the run got, as in `3 of 10 trials`.
    pub(crate) fn extent(&self) -> String {
        let Progress { planned, finished, .. } = self.state.lock().progress;
        format!("{finished} of {}", counted(planned as usize, "trial"))
    }

    /// Prints a warning above the bar.
    pub(crate) fn warn(&self, text: impl std::fmt::Display) {
        self.bar.suspend(|| terminal::warn(text));
    }

    /// Draws from a thread, so that a quick run pays nothing and a quiet one still shows its clock.
    pub(crate) fn show(&self, stop: &Cancel) -> Shown {
        let (meter, stop, (sender, closed)) = (self.clone(), stop.clone(), mpsc::channel());
        let pause = if self.bar.is_hidden() { PLAIN_INTERVAL } else { FRAME };
        let thread = thread::Builder::new().spawn(move || {
            let waits = || closed.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
            while waits() && !stop.is_canceled() {
                meter.draw();
            }
            if !stop.is_canceled() {
                meter.bar.finish_and_clear();
            } else if !meter.bar.is_hidden() {
                // The echo of Ctrl-C has moved the cursor, so the bar could not be erased.
                meter.bar.set_draw_target(ProgressDrawTarget::hidden());
                terminal::remark("\nStopping. Ctrl-C again stops at once.");
            }
        });
        Shown(thread.ok().map(|thread| (sender, thread)))
    }

    fn draw(&self) {
        let state = self.state.lock();
        let Progress { planned, finished, .. } = state.progress;
        let (headline, counts) =
            (format!("{finished}/{planned}, {}", state.outlook()), state.counts());
        drop(state);
        if self.bar.is_hidden() {
            return terminal::remark(format!("{headline}; {counts}"));
        }
        self.bar.update(|bar| {
            bar.set_len(planned.into());
            bar.set_pos(finished.into());
        });
        self.bar.set_prefix(headline);
        self.bar.set_message(counts);
    }
}

impl State {
    fn count<C, O>(&mut self, item: &Item<C, O>, success: &Quantity) {
        match summary::passed(item, success) {
            Some(passed) => self.tally.add(passed),
            None => self.unknown += 1,
        }
    }

    fn outlook(&self) -> String {
        let pause = self.paused_until.and_then(|end| end.checked_duration_since(Instant::now()));
        if let Some((pause, case)) = pause.zip(self.paused_by.as_ref()) {
            let pause = HumanDuration(pause.max(seconds(1)));
            return format!("throttled at case {case}: paused for {pause:#}");
        }
        let Progress { planned, finished, running, parked, evaluating, .. } = self.progress;
        let is_idle = finished > 0 && running + parked + evaluating == 0;
        if let Some(destination) = self.destination.filter(|_| is_idle) {
            return format!("publishing to {destination}");
        }
        let elapsed = self.began.elapsed();
        match finished.saturating_sub(self.restored) {
            0 => format!("{:#} so far", HumanDuration(elapsed)),
            ran => {
                let left = (elapsed / ran).saturating_mul(planned.saturating_sub(finished));
                format!("about {:#} left", HumanDuration(left))
            }
        }
    }

    fn counts(&self) -> String {
        let Progress { running, parked, evaluating, .. } = self.progress;
        let rate = self.tally.rate().zip(self.tally.wilson(DEFAULT_CONFIDENCE));
        let rate = rate.map(|(rate, interval)| {
            let [rate, lower, upper] = [rate, interval.lower, interval.upper].map(|it| it * 100.0);
            format!("{rate:.1}% pass ({lower:.1} to {upper:.1})")
        });
        let usual = [(running, "running"), (parked, "parked"), (self.tally.failures, "failed")];
        let rare = [(evaluating, "scoring"), (self.unknown, "unknown")];
        let counts = usual.into_iter().chain(rare.into_iter().filter(|(count, _)| *count > 0));
        let parts = rate.into_iter().chain(counts.map(|(count, what)| format!("{count} {what}")));
        parts.collect::<Vec<_>>().join(", ")
    }
}

impl Drop for Shown {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

/// A stall here is a busy machine that is slow to start a process. The advice is for Rust tasks.
pub(crate) fn is_useful(notice: &Notice) -> bool {
    !matches!(notice, Notice::Stall { .. })
}

#[cfg(test)]
mod tests {
    use super::Meter;

    #[test]
    fn a_run_with_no_trial_under_way_is_said_to_be_publishing() {
        let meter = Meter::new();
        meter.publishes_to("Langfuse");
        let mut state = meter.state.lock();
        (state.progress.planned, state.progress.finished, state.progress.running) = (3, 2, 1);
        assert!(state.outlook().ends_with(" left"));
        (state.progress.finished, state.progress.running) = (3, 0);
        assert_eq!(state.outlook(), "publishing to Langfuse");
    }
}
