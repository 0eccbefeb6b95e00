//! Progress on stderr: a bar on a terminal, an occasional line elsewhere, or lines of JSON.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use serde_json::{Value, json};
use trialrun::{
    Cancel, Event, Item, Json, Progress,
    measure::Scoring,
    seconds,
    stats::{DEFAULT_CONFIDENCE, Tally},
    summary::{counted, headline, printable},
    view::TrialResult,
};
use trialrun_project::Update;
use trialrun_providers::report::json_line;

use crate::{args::ProgressFormat, terminal};

const FRAME: Duration = Duration::from_millis(100);
const PLAIN_INTERVAL: Duration = Duration::from_secs(15);

/// Shows how far a run is, and prints its warnings.
pub(crate) struct ProgressDisplay {
    is_json: bool,
    bar: ProgressBar,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    progress: Progress,
    /// The trials that were finished before a resume. The estimate of the time left ignores them.
    restored: u32,
    /// How trials are scored. It is there once the run has started.
    scoring: Option<Scoring>,
    has_ended: bool,
    /// One for each variant that has begun, or else one for the run.
    tallies: Vec<Tally>,
    unknown: u32,
    paused_until: Option<Instant>,
    /// The case of the latest pause.
    paused_by: Option<String>,
    /// The service that the run waits for when no trial is under way.
    destination: Option<&'static str>,
}

impl ProgressDisplay {
    pub(crate) fn new(format: ProgressFormat) -> Self {
        let style = ProgressStyle::with_template("{bar:30.cyan/blue} {prefix}\n{wide_msg}");
        let style = style.expect("the template is valid").progress_chars("━╸─");
        let is_json = format == ProgressFormat::Json;
        let bar = if is_json { ProgressBar::hidden() } else { ProgressBar::new(0) };
        Self { is_json, bar: bar.with_style(style), state: Mutex::default() }
    }

    pub(crate) fn update(&self, update: Update<'_>) {
        match update {
            Update::Warning(text) if self.is_json => remark_json(&json!({"warning": text})),
            Update::Warning(text) => self.bar.suspend(|| terminal::warn(text)),
            Update::PublishesTo(service) => self.state.lock().destination = Some(service),
            Update::Starting(scoring) => self.state.lock().scoring = Some(scoring.clone()),
            Update::Event(event, progress) => self.record(event, progress),
            Update::Ended => self.state.lock().has_ended = true,
            _ => {}
        }
    }

    /// How far the run got, as in `3 of 10 trials`.
    pub(crate) fn finished_trials(&self) -> String {
        let Progress { planned, finished, .. } = self.state.lock().progress;
        format!("{finished} of {}", counted(planned as usize, "trial"))
    }

    fn record(&self, event: Event<'_, Json, Json>, progress: Progress) {
        let mut state = self.state.lock();
        state.progress = progress;
        match event {
            Event::AttemptStarted(item) => _ = state.tally(item.variant()),
            Event::Finished(item) => state.count(item),
            Event::Restored(item) => {
                state.restored += 1;
                state.count(item);
            }
            Event::Throttled(item, wait, cause) => {
                let case = printable(&item.case().id, 40).to_string();
                if state.paused_by.is_none() {
                    let cause = printable(headline(cause.message()), 400);
                    self.update(Update::Warning(&format!("pausing at case {case}: {cause}")));
                }
                state.paused_by = Some(case);
                state.paused_until = state.paused_until.max(Instant::now().checked_add(wait));
            }
            _ => {}
        }
    }

    /// Draws until `channel` is closed or the run is canceled. It goes by a timer, so that events
    /// cost no drawing and the clock moves even without events.
    pub(crate) fn draw_until(&self, channel: Receiver<()>, cancel: &Cancel) {
        let pause = if self.bar.is_hidden() && !self.is_json { PLAIN_INTERVAL } else { FRAME };
        while channel.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) && !cancel.is_canceled()
        {
            if self.state.lock().is_under_way() {
                self.draw();
            }
        }
        if self.is_json && self.state.lock().progress.planned > 0 {
            self.draw();
        } else if !cancel.is_canceled() {
            self.bar.finish_and_clear();
        } else if !self.bar.is_hidden() {
            // The echo of Ctrl-C has moved the cursor, so the bar cannot be erased.
            self.bar.set_draw_target(ProgressDrawTarget::hidden());
            terminal::remark("\nStopping. Ctrl-C again stops at once.");
        }
    }

    fn draw(&self) {
        let (elapsed, state) = (self.bar.elapsed(), self.state.lock());
        let Progress { planned, finished, running, .. } = state.progress;
        let headline = format!("{finished}/{planned}, {}", state.status(elapsed));
        let counts = state.counts();
        let (failed, unknown) = (state.failed(), state.unknown);
        drop(state);
        if self.is_json {
            return remark_json(&json!({"progress": {
                "planned": planned,
                "finished": finished,
                "running": running,
                "failed": failed,
                "unknown": unknown,
                "text": format!("{headline}; {counts}"),
            }}));
        }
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

fn remark_json(object: &Value) {
    if let Ok(line) = json_line(object) {
        terminal::remark(line);
    }
}

impl State {
    fn is_under_way(&self) -> bool {
        self.scoring.is_some() && !self.has_ended
    }

    fn failed(&self) -> u32 {
        self.tallies.iter().map(|tally| tally.failures).sum()
    }

    fn tally(&mut self, variant: u32) -> &mut Tally {
        let at = variant as usize;
        self.tallies.resize(self.tallies.len().max(at + 1), Tally::default());
        &mut self.tallies[at]
    }

    fn count(&mut self, item: &Item<Json, Json>) {
        match self.scoring.as_ref().map(|scoring| scoring.result(item)) {
            Some(TrialResult::Unknown) | None => self.unknown += 1,
            Some(result) => self.tally(item.variant()).add(result == TrialResult::Passed),
        }
    }

    /// What the run is waiting for, or else how long it has left.
    fn status(&self, elapsed: Duration) -> String {
        if self.has_ended {
            return format!("took {:#}", HumanDuration(elapsed));
        }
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
        let usual = [(running, "running"), (parked, "parked"), (self.failed(), "failed")];
        let rare = [(evaluating, "scoring"), (self.unknown, "unknown")];
        let counts = usual.into_iter().chain(rare.into_iter().filter(|(count, _)| *count > 0));
        let parts = self
            .pass_rate()
            .into_iter()
            .chain(counts.map(|(count, what)| format!("{count} {what}")));
        parts.collect::<Vec<_>>().join(", ")
    }

    /// Variants are never pooled, since their rate together is that of none of them.
    fn pass_rate(&self) -> Option<String> {
        // No number falls short of a mean that has no bound.
        self.scoring.as_ref().filter(|it| it.quantity.is_rate() || it.bound.is_some())?;
        if let [tally] = self.tallies[..] {
            let (rate, interval) = tally.rate().zip(tally.wilson(DEFAULT_CONFIDENCE))?;
            let [rate, lower, upper] = [rate, interval.lower, interval.upper].map(|it| it * 100.0);
            return Some(format!("{rate:.1}% pass ({lower:.1} to {upper:.1})"));
        }
        let rates = self.tallies.iter().filter_map(|tally| Some(tally.rate()? * 100.0));
        let (best, worst) = (rates.clone().reduce(f64::max)?, rates.reduce(f64::min)?);
        Some(format!("best variant {best:.1}% pass, worst {worst:.1}%"))
    }
}

#[cfg(test)]
mod tests {
    use trialrun::{Cases, Experiment, Options, measure::Quantity};

    use super::*;

    #[test]
    fn the_pass_rates_of_variants_are_not_pooled() {
        for (variants, expected) in [
            (&[][..], "75.0% pass ("),
            (&["some", "all", "none"], "best variant 100.0% pass, worst 0.0%, 0 running"),
        ] {
            let display = std::sync::Arc::new(ProgressDisplay::new(ProgressFormat::Text));
            display.update(Update::Starting(&Scoring::new(Quantity::Task)));
            let (observer, null) =
                (display.clone(), || serde_json::from_str::<Json>("null").unwrap());
            Experiment::new("rates", Cases::numbered("one", [null()]))
                .trials(4)
                .variants(variants.iter().copied())
                .task(async |trial| match (trial.variant(), trial.index()) {
                    ("none", _) | ("some" | "", 1) => Err("wrong".into()),
                    _ => Ok(null()),
                })
                .observe(move |event, progress| observer.update(Update::Event(event, progress)))
                .run_blocking(Options::new("test", 1))
                .unwrap();
            let counts = display.state.lock().counts();
            assert!(counts.starts_with(expected), "{counts}");
        }
    }

    #[test]
    fn a_run_with_no_trial_under_way_is_said_to_be_publishing() {
        let display = ProgressDisplay::new(ProgressFormat::Text);
        display.update(Update::PublishesTo("Langfuse"));
        let mut state = display.state.lock();
        (state.progress.planned, state.progress.finished, state.progress.running) = (3, 2, 1);
        assert!(state.status(FRAME).ends_with(" left"));
        (state.progress.finished, state.progress.running) = (3, 0);
        assert_eq!(state.status(FRAME), "publishing to Langfuse");
    }
}
