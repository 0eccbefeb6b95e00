//! Whose fault it is when a call fails or gets no answer in time.
//!
//! There is one question: does a request that should work get an answer now? That request is the
//! probe.

use std::{future::pending, pin::pin, time::Duration};

use futures::future::{Either, select};
use trialrun::{Error, ErrorKind, Trial, backoff::Backoff};

use super::{
    errors::{Cause, Failure},
    history::Moment,
    message::Request,
    openai::OpenAi,
    reply::Reply,
    wire::{self, AddedFields},
};

/// How many probes in a row a server that has answered before must refuse to stop the run.
const REFUSALS_TO_STOP: u32 = 3;

#[derive(Debug)]
pub(super) struct Probe {
    request: Request,
    sent: Moment,
    result: Result<(), Failure>,
}

impl OpenAi {
    /// Makes the call, and makes it again only if it had a field of ours that the server refuses.
    pub(super) async fn call_and_blame<C>(
        &self,
        trial: &Trial<C>,
        request: &Request,
    ) -> Result<Reply, Error> {
        let was_kept_waiting = self.history.lock().was_kept_waiting(trial.seed());
        // Another request would only join the same queue.
        if was_kept_waiting || self.history.lock().is_silent() {
            let probed = trial.untimed(self.probe(trial, request.probe())).await;
            probed.map_err(|failure| self.servers_error(trial, failure))?;
        }
        loop {
            let added = self.fields_to_add(request);
            for field in wire::added_fields(request).difference(&added) {
                let (model, server) = (&self.model, &self.server);
                trial.run().notice(format!(
                    "{model} at {server} refuses `{field}`, so requests go without it"
                ));
            }
            let sent = self.history.lock().next_moment();
            let failure = match self.watched_call(trial, request, &added, sent).await {
                Ok(reply) => {
                    self.history.lock().keep_if_longest(request);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            if !matches!(
                failure.cause,
                Cause::Broke | Cause::Overloaded | Cause::Refused | Cause::TimedOut
            ) {
                return Err(self.servers_error(trial, failure));
            }
            if let Some(has_failed) = &request.has_failed {
                has_failed.get_or_init(|| ());
            }
            if failure.cause == Cause::Overloaded {
                return Err(match trial.untimed(self.kind_of_overload(trial, request)).await {
                    Ok(kind) => self.error(kind, &failure.problem),
                    Err(of_probe) => self.servers_error(trial, failure.followed_by(of_probe)),
                });
            }
            if let Err(of_probe) = trial.untimed(self.rule_out_server(trial, request, sent)).await {
                return Err(self.servers_error(trial, failure.followed_by(of_probe)));
            }
            if self.fields_to_add(request) == added {
                let kind = self.history.lock().kind_of_own(sent, failure.may_retry);
                return Err(self.error(kind, &failure.problem));
            }
        }
    }

    /// The error for a failure that no answered probe has shown to be the trial's own.
    fn servers_error<C>(&self, trial: &Trial<C>, failure: Failure) -> Error {
        let kind = self.history.lock().kind_of(failure.cause, trial.run().runtime().now());
        let id = failure.request_id.filter(|_| kind == ErrorKind::Fatal);
        let id = id.map(|id| format!(" (request {id})")).unwrap_or_default();
        self.error(kind, &format!("{}{id}", failure.problem))
    }

    /// Makes the call, and gives it up shortly before the caller would if the wait is the server's.
    async fn watched_call<C>(
        &self,
        trial: &Trial<C>,
        request: &Request,
        added: &AddedFields,
        sent: Moment,
    ) -> Result<Reply, Failure> {
        let (_in_flight, is_first_in_line) = self.history.lock().start_call();
        // Its probe has just been answered, and no call of ours is ahead of it. So a server that does
        // one request at a time, and would hold up the next probe, is busy with this one.
        let has_its_turn = is_first_in_line && self.history.lock().was_kept_waiting(trial.seed());
        let watch = async {
            match request.time_limit.filter(|_| !has_its_turn) {
                Some(limit) if !self.answers_others(trial, request, sent, limit).await => {
                    self.history.lock().record_kept_waiting(trial.seed());
                    let problem = "no reply in time, and none to a short request sent meanwhile";
                    Err(Failure::of(Cause::KeptWaiting, problem))
                }
                _ => pending().await,
            }
        };
        let (Either::Left((result, _)) | Either::Right((result, _))) =
            select(pin!(self.call(trial, request, added)), pin!(watch)).await;
        result
    }

    /// Waits for nine tenths of `limit`, with a probe halfway. Says whether the server has been up
    /// since `sent`, and has answered a request from that second half.
    async fn answers_others<C>(
        &self,
        trial: &Trial<C>,
        request: &Request,
        sent: Moment,
        limit: Duration,
    ) -> bool {
        let nearly_over = trial.sleep(limit - limit / 10);
        trial.sleep(limit / 2).await;
        let halfway = self.history.lock().next_moment();
        let probing = async {
            // The probe records its result in the history, which is read below.
            let _ = self.probe(trial, request.probe()).await;
            pending::<()>().await;
        };
        select(pin!(probing), nearly_over).await;
        let history = self.history.lock();
        history.has_answered_one_sent_after(halfway) && !history.was_down_since(sent)
    }

    /// Probes after the failure of a call that was `sent` then, until a probe fails too or the
    /// trial's errors are too many to be the server's random ones.
    async fn rule_out_server<C>(
        &self,
        trial: &Trial<C>,
        request: &Request,
        sent: Moment,
    ) -> Result<(), Failure> {
        let errors = self.history.lock().count_error(trial.seed());
        loop {
            self.probe(trial, request.probe()).await?;
            let history = self.history.lock();
            if history.was_down_since(sent) || !history.needs_more_probes(errors) {
                return Ok(());
            }
        }
    }

    /// An overloaded server may still answer a short probe. So an overload is the trial's own only if
    /// it keeps coming while the server answers a full request, which it has answered before.
    async fn kind_of_overload<C>(
        &self,
        trial: &Trial<C>,
        request: &Request,
    ) -> Result<ErrorKind, Failure> {
        let (seed, history) = (trial.seed(), &self.history);
        let errors = history.lock().count_error(seed);
        let Some(full) = history.lock().answered_like(request).filter(|_| errors > 1) else {
            self.probe(trial, request.probe()).await?;
            return Ok(ErrorKind::Throttled(Backoff::SERVER.delay(errors)));
        };
        // With a probe after each error, a server that takes every other request would take only probes.
        if errors.is_multiple_of(2) {
            let probed = self.probe(trial, full).await;
            history.lock().record_full_probe(seed, probed.is_ok());
            probed?;
        }
        Ok(history.lock().kind_of_overload(seed))
    }

    /// Whether `request`, which should work, is answered. Only one sent from now on counts.
    async fn probe<C>(&self, trial: &Trial<C>, request: Request) -> Result<(), Failure> {
        let asked = self.history.lock().next_moment();
        let mut last = self.last_probe.lock().await;
        if let Some(probe) = last.as_ref().filter(|it| it.sent > asked && it.request == request) {
            return probe.result.clone();
        }
        let sent = self.history.lock().next_moment();
        let mut tries = if self.history.lock().has_answered() { REFUSALS_TO_STOP } else { 1 };
        loop {
            let sending = self.send_probe(trial, &request);
            let result = match request.time_limit {
                Some(limit) => trial.run().timeout(limit, sending).await.unwrap_or_else(|| {
                    let problem = format!("no reply within {limit:?}, even to a short request");
                    Err(Failure::of(Cause::TimedOut, problem))
                }),
                None => sending.await,
            };
            let cause = result.as_ref().err().map(|failure| failure.cause);
            self.history.lock().record_probe(cause);
            tries -= 1;
            if tries == 0 || cause != Some(Cause::Refused) {
                return last.insert(Probe { request, sent, result }).result.clone();
            }
        }
    }

    /// If the server refuses the probe, this finds out whether a field that we added is to blame.
    async fn send_probe<C>(&self, trial: &Trial<C>, probe: &Request) -> Result<(), Failure> {
        let added = self.fields_to_add(probe);
        let mut suspects = self.history.lock().suspects(&added).into_iter();
        let mut left_out = AddedFields::new();
        loop {
            match self.call(trial, probe, &(&added - &left_out)).await {
                Ok(reply) => {
                    trial.report(reply.spent());
                    self.history.lock().refused.extend(left_out);
                    return Ok(());
                }
                Err(failure @ Failure { cause: Cause::Refused, .. }) => {
                    left_out = suspects.next().ok_or(failure)?;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// The fields that we add to `request`, less those that the server has refused.
    fn fields_to_add(&self, request: &Request) -> AddedFields {
        &wire::added_fields(request) - &self.history.lock().refused
    }
}
