//! What a client has seen of its server, and so which kind of error each failure is.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use trialrun::{ErrorKind, backoff::Backoff, millis, minutes, seconds};

use super::{
    errors::Cause,
    message::Request,
    wire::{Added, AddedFields},
};

/// How long a server that has never answered may go on failing.
const STARTUP_GRACE: Duration = seconds(5);
/// How long a server may hang. The run's throttle budget counts only pauses, and not these waits.
const LONGEST_SILENCE: Duration = minutes(10);
/// A trial's repeated errors are its own once the server's random errors are less likely than this
/// to explain them.
const CHANCE: f64 = 0.001;
/// However often a server is overloaded, it turns two requests away and then takes the next with at
/// most this chance.
const CHANCE_OF_BEING_SINGLED_OUT: f64 = 4.0 / 27.0;

/// The place of a call or a failure among all those of a client. Two can share a clock reading.
pub(super) type Moment = u64;

#[derive(Debug, Default)]
pub(super) struct History {
    latest: Moment,
    /// When the latest request that got a completion was sent.
    last_answered: Option<Moment>,
    /// Pauses since the last completion.
    pauses: u32,
    /// When it was first found to be down since its last completion, by the run's clock.
    first_down: Option<Duration>,
    /// When it was last found to be down.
    last_down: Option<Moment>,
    /// When the first completion after that arrived.
    back_up: Option<Moment>,
    /// How many probes have ended, less those that followed a failed one, so that an outage counts once.
    probes: u32,
    /// How many of those failed.
    failed_probes: u32,
    /// Whether the last probe failed.
    is_failing_probes: bool,
    /// By the seed of each trial that has had errors, how many.
    errors: HashMap<u64, u32>,
    /// By seed, how often in a row it was overloaded for that trial and then answered a full request.
    singled_out: HashMap<u64, i32>,
    /// The longest request of a trial that it has answered.
    longest_answered: Option<Request>,
    /// The seeds of the trials that it has kept waiting.
    kept_waiting: HashSet<u64>,
    /// When it last kept one waiting.
    last_silent: Option<Moment>,
    /// Each call in flight holds a clone.
    in_flight: Arc<()>,
    /// The added fields that it has answered a request with.
    accepted: AddedFields,
    /// The added fields without which it answers.
    pub refused: AddedFields,
}

impl History {
    pub(super) fn next_moment(&mut self) -> Moment {
        self.latest += 1;
        self.latest
    }

    /// Notes a completion for a request with `fields` that was `sent` then.
    pub(super) fn record_answer(&mut self, sent: Moment, fields: &AddedFields) {
        self.last_answered = self.last_answered.max(Some(sent));
        (self.pauses, self.first_down) = (0, None);
        self.accepted.extend(fields);
        // A slow answer to a call from before an outage does not show that it is over.
        if self.back_up.is_none() && Some(sent) > self.last_down {
            self.back_up = Some(self.next_moment());
        }
    }

    /// Notes that the `request` of a trial was answered.
    pub(super) fn keep_if_longest(&mut self, request: &Request) {
        let length = |it: &Request| {
            it.messages.iter().flat_map(|it| &it.content).map(String::len).sum::<usize>()
        };
        if self.longest_answered.as_ref().is_none_or(|it| length(it) < length(request)) {
            self.longest_answered = Some(Request { has_failed: None, ..request.clone() });
        }
    }

    /// A request of full size that should work, with the settings of `request`.
    pub(super) fn answered_like(&self, request: &Request) -> Option<Request> {
        self.longest_answered.as_ref().filter(|it| it.probe() == request.probe()).cloned()
    }

    /// Notes whether such a request was answered, after an overload for the trial with this seed.
    pub(super) fn record_full_probe(&mut self, seed: u64, is_answered: bool) {
        let count = self.singled_out.entry(seed).or_default();
        *count = if is_answered { *count + 1 } else { 0 };
    }

    /// An overload is the trial's own once it has been singled out too often in a row for chance.
    pub(super) fn kind_of_overload(&mut self, seed: u64) -> ErrorKind {
        let count = self.singled_out.get(&seed).copied().unwrap_or_default();
        match CHANCE_OF_BEING_SINGLED_OUT.powi(count) <= CHANCE {
            true => ErrorKind::Ordinary,
            false => self.pause(None),
        }
    }

    pub(super) fn has_answered(&self) -> bool {
        self.last_answered.is_some()
    }

    pub(super) fn has_answered_one_sent_after(&self, moment: Moment) -> bool {
        self.last_answered > Some(moment)
    }

    /// What a call holds while it is in flight, and whether no other call is.
    pub(super) fn start_call(&self) -> (Arc<()>, bool) {
        let is_first = Arc::strong_count(&self.in_flight) == 1;
        (self.in_flight.clone(), is_first)
    }

    /// Notes how a probe ended: with an answer, or with a failure of this cause.
    pub(super) fn record_probe(&mut self, failure: Option<Cause>) {
        use Cause::{Broke, Overloaded, Refused, TimedOut, Unreachable};

        let has_failed = match failure {
            None => false,
            Some(Broke | Overloaded | Refused | Unreachable | TimedOut) => true,
            // A limit says nothing about whether the server is up.
            Some(_) => return,
        };
        if !self.is_failing_probes {
            self.probes += 1;
            self.failed_probes += u32::from(has_failed);
        }
        self.is_failing_probes = has_failed;
        if has_failed {
            self.record_outage();
        }
    }

    /// Notes that a call of the trial with this seed was given up, since the server was silent.
    pub(super) fn record_kept_waiting(&mut self, seed: u64) {
        self.kept_waiting.insert(seed);
        self.record_outage();
        self.last_silent = self.last_down;
    }

    /// Whether it has kept a call waiting, and has answered none that was sent since.
    pub(super) fn is_silent(&self) -> bool {
        self.last_silent > self.last_answered
    }

    pub(super) fn was_kept_waiting(&self, seed: u64) -> bool {
        self.kept_waiting.contains(&seed)
    }

    fn record_outage(&mut self) {
        (self.last_down, self.back_up) = (Some(self.next_moment()), None);
    }

    /// Whether a call that was `sent` then began before the end of the last outage.
    pub(super) fn was_down_since(&self, sent: Moment) -> bool {
        self.last_down.is_some() && self.back_up.is_none_or(|back_up| sent < back_up)
    }

    /// Notes an error of the trial with this seed, and says how many it has had.
    pub(super) fn count_error(&mut self, seed: u64) -> u32 {
        let errors = self.errors.entry(seed).or_default();
        *errors += 1;
        *errors
    }

    /// Whether a trial's repeated `errors` may still be the server's random ones, going by how often
    /// probes fail. The estimate is Laplace's, which needs many probes to come near zero.
    pub(super) fn needs_more_probes(&self, errors: u32) -> bool {
        let rate = f64::from(self.failed_probes + 1) / f64::from(self.probes + 2);
        errors > 1 && rate.powf(errors.into()) > CHANCE
    }

    /// The sets of `fields` that may be why a request was refused, smallest first.
    pub(super) fn suspects(&self, fields: &AddedFields) -> Vec<AddedFields> {
        let untried: Vec<Added> = fields.difference(&self.accepted).copied().collect();
        let mut sets: Vec<_> = untried.iter().map(|&field| AddedFields::from([field])).collect();
        if untried.len() > 1 {
            sets.push(untried.into_iter().collect());
        }
        sets
    }

    /// The kind of a failure that needs no probe, or that a probe got too.
    pub(super) fn kind_of(&mut self, cause: Cause, now: Duration) -> ErrorKind {
        let has_answered = self.has_answered();
        let mut down_for = || now.saturating_sub(*self.first_down.get_or_insert(now));
        match cause {
            Cause::Busy(wait) => self.pause(wait),
            // A pause halves the concurrency.
            Cause::OutOfFiles => ErrorKind::Throttled(millis(100)),
            Cause::Unusable => ErrorKind::Permanent,
            Cause::QuotaSpent | Cause::Refused => ErrorKind::Fatal,
            Cause::Unreachable | Cause::TimedOut if !has_answered => ErrorKind::Fatal,
            Cause::KeptWaiting | Cause::TimedOut if down_for() >= LONGEST_SILENCE => {
                ErrorKind::Fatal
            }
            // The waiting is done by the next probe.
            Cause::KeptWaiting | Cause::TimedOut => ErrorKind::Throttled(millis(500)),
            Cause::Unreachable | Cause::Broke | Cause::Overloaded if has_answered => {
                self.pause(None)
            }
            // A server that has never answered may be starting. If that goes on, no model is there,
            // as behind a forwarded port that leads nowhere.
            _ if down_for() < STARTUP_GRACE => ErrorKind::Throttled(millis(500)),
            _ => ErrorKind::Fatal,
        }
    }

    /// The kind of a failure after which a probe was answered. It is the trial's own, unless the
    /// call was `sent` before the end of an outage, which may have ended just before the probe.
    pub(super) fn kind_of_own(&self, sent: Moment, may_retry: bool) -> ErrorKind {
        if self.was_down_since(sent) {
            return ErrorKind::Throttled(Duration::ZERO);
        }
        if may_retry { ErrorKind::Ordinary } else { ErrorKind::Permanent }
    }

    /// The server's wait, or else one that grows with each pause.
    fn pause(&mut self, wait: Option<Duration>) -> ErrorKind {
        self.pauses = self.pauses.saturating_add(1);
        ErrorKind::Throttled(wait.unwrap_or_else(|| Backoff::SERVER.delay(self.pauses)))
    }
}
