//! What a client has seen of its server, and so which kind of error each failure is.

use std::time::Duration;

use trialrun::{ErrorKind, backoff::Backoff, millis, seconds};

use super::{
    errors::Cause,
    wire::{Added, AddedFields},
};

/// How long a server that has never answered may go on failing.
const STARTUP_GRACE: Duration = seconds(5);

/// The place of a call or a failure among all those of a client. Two can share a clock reading.
pub(super) type Moment = u64;

#[derive(Debug, Default)]
pub(super) struct History {
    latest: Moment,
    /// Whether it has ever sent a completion.
    has_answered: bool,
    /// Pauses since the last completion.
    pauses: u32,
    /// When it was first found to be down, by the run's clock.
    first_down: Option<Duration>,
    /// When it was last found to be down.
    last_down: Option<Moment>,
    /// When the first completion after that arrived.
    back_up: Option<Moment>,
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
        (self.has_answered, self.pauses) = (true, 0);
        self.accepted.extend(fields);
        // A slow answer to a call from before an outage does not show that it is over.
        if self.back_up.is_none() && Some(sent) > self.last_down {
            self.back_up = Some(self.next_moment());
        }
    }

    /// Notes that a request which should work got no answer.
    pub(super) fn record_outage(&mut self) {
        (self.last_down, self.back_up) = (Some(self.next_moment()), None);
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
        match cause {
            Cause::Busy(wait) => self.pause(wait),
            // A pause halves the concurrency.
            Cause::OutOfFiles => ErrorKind::Throttled(millis(100)),
            Cause::Unusable => ErrorKind::Permanent,
            Cause::QuotaSpent | Cause::Refused { .. } => ErrorKind::Fatal,
            Cause::Unreachable if !self.has_answered => ErrorKind::Fatal,
            Cause::Unreachable | Cause::TimedOut | Cause::Broke { .. } => self.outage(now),
        }
    }

    /// The kind of a failure after which a probe was answered. It is the trial's own, unless the
    /// call was `sent` before the end of an outage, which may have ended just before the probe.
    pub(super) fn kind_of_own(&self, sent: Moment, may_retry: bool) -> ErrorKind {
        if self.last_down.is_some() && self.back_up.is_none_or(|back_up| sent < back_up) {
            return ErrorKind::Throttled(Duration::ZERO);
        }
        if may_retry { ErrorKind::Ordinary } else { ErrorKind::Permanent }
    }

    /// A server that has never answered may be starting. If that goes on, no model is there, as
    /// behind a forwarded port that leads nowhere.
    fn outage(&mut self, now: Duration) -> ErrorKind {
        if self.has_answered {
            return self.pause(None);
        }
        match now.saturating_sub(*self.first_down.get_or_insert(now)) < STARTUP_GRACE {
            true => ErrorKind::Throttled(millis(500)),
            false => ErrorKind::Fatal,
        }
    }

    /// The server's wait, or else one that grows with each pause.
    fn pause(&mut self, wait: Option<Duration>) -> ErrorKind {
        self.pauses = self.pauses.saturating_add(1);
        ErrorKind::Throttled(wait.unwrap_or_else(|| Backoff::SERVER.delay(self.pauses)))
    }
}
