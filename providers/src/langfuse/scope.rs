//! What happens as each trial ends: its link, and now and then an export of the traces so far.
//!
//! An export here is tried once, and holds up only the trial that set it off. That trial lists
//! the exported traces in a correlation, which the journal keeps; the sink sends all the rest.

use std::{
    collections::HashMap,
    mem,
    pin::pin,
    sync::{Arc, Once, atomic::AtomicU8},
    time::Duration,
};

use futures::future::{Either, select};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use trialrun::{
    Correlation, Error, FairLimiter, Item, Limiter, Published, RunContext, Scope, ScopeProvider,
    Trial, seconds,
};

use super::{
    api::{Failed, Repeat, parse},
    destination::{
        Destination, EXPORTED, LINK, LINKED_RUN, NAME, Names, TRACE, UNANSWERED, export_key,
        recorded,
    },
    span::{self, BATCH},
};

/// The shortest time between exports of batches that are not full.
const SHORTEST_GAP: Duration = seconds(5);
/// How long a call under way may hold up a run that has been stopped.
const GRACE: Duration = seconds(2);
/// The most link calls at once.
const LINK_CONCURRENCY: u32 = 16;

/// The provider of each trial's scope, and also the sink.
pub(super) struct Publishing<C> {
    pub shared: Option<Arc<Shared<C>>>,
    pub required: bool,
}

/// What the scopes of all trials and the sinks of all variants share.
pub(super) struct Shared<C> {
    pub destination: Destination<C>,
    link_limiter: FairLimiter,
    /// By run ID. The sink of a variant sees only its own items, so no batch may mix variants.
    waiting: Mutex<HashMap<String, Waiting>>,
    pub first_sink: Once,
    /// How many of the ways to send scores the server has refused.
    pub ways_refused: AtomicU8,
}

/// Traces that wait to be exported.
#[derive(Default)]
struct Waiting {
    /// Each with its export key.
    batch: Vec<(String, String)>,
    /// When the first trial ended, and when the next export is due.
    times: Option<(Duration, Duration)>,
}

impl Waiting {
    /// Adds a trace, and gives the batch if it is time to send it. The gaps grow with the run, so
    /// that a long one makes few requests.
    fn add(&mut self, now: Duration, key: String, trace: String) -> Option<Vec<(String, String)>> {
        let Self { batch, times } = self;
        batch.push((trace, key));
        let bytes: usize = batch.iter().map(|(trace, _)| trace.len()).sum();
        let (first, due) = times.get_or_insert((now, now + SHORTEST_GAP));
        if now < *due && batch.len() < BATCH.count && bytes < BATCH.bytes {
            return None;
        }
        *due = now + (now.saturating_sub(*first) / 2).max(SHORTEST_GAP);
        Some(mem::take(batch))
    }
}

impl<C> Publishing<C> {
    pub(super) fn new(destination: Option<Destination<C>>, required: bool) -> Self {
        let link_limiter = FairLimiter::new(LINK_CONCURRENCY).expect("the size is not zero");
        let share = |destination| Shared {
            destination,
            link_limiter,
            waiting: Mutex::default(),
            first_sink: Once::new(),
            ways_refused: AtomicU8::new(0),
        };
        Self { shared: destination.map(share).map(Arc::new), required }
    }
}

impl<C: Send + Sync + 'static, O: Serialize + Sync> ScopeProvider<C, O> for Publishing<C> {
    type Scope = Trace<C>;

    fn name(&self) -> &str {
        NAME
    }

    fn is_required(&self) -> bool {
        self.required
    }

    async fn enter(&self, trial: Trial<C>) -> Result<Trace<C>, Error> {
        Ok(Trace { shared: self.shared.clone(), run: trial.run().clone(), was_active: false })
    }
}

pub(super) struct Trace<C> {
    shared: Option<Arc<Shared<C>>>,
    run: RunContext,
    was_active: bool,
}

impl<C: Send + Sync, O: Serialize + Sync> Scope<C, O> for Trace<C> {
    fn activate(&mut self) -> Result<(), Error> {
        self.was_active = true;
        Ok(())
    }

    async fn complete(
        &mut self,
        item: &Item<C, O>,
    ) -> Result<(Published, Vec<Correlation>), Error> {
        let Some(shared) = &self.shared else {
            return Ok((Published::NotAttempted, Vec::new()));
        };
        let trace = shared.destination.trace(&self.run, item);
        let mut ids = vec![(TRACE, trace.clone())];
        for name in [LINK, LINKED_RUN, UNANSWERED, EXPORTED] {
            ids.extend(recorded(item, &trace, name).map(|earlier| (name, earlier.into())));
        }
        let stopped = async {
            self.run.canceled().await;
            self.run.sleep(GRACE).await;
        };
        let published =
            match select(pin!(self.publish(shared, item, &mut ids)), pin!(stopped)).await {
                Either::Left((Err(failed), _)) => {
                    Published::Failed(format!("cannot link the trace: {failed}").into())
                }
                // If the run was stopped, the correlations tell a resumed one how far this got.
                _ => Published::Succeeded,
            };
        let ids = ids.into_iter().map(|(name, value)| Correlation::new(NAME, name, value));
        Ok((published, ids.collect()))
    }
}

impl<C> Trace<C> {
    /// Adds to `ids`, the names and values of the correlations that the item will get. Fails if a
    /// link is missing; the trace is exported either way.
    async fn publish<O: Serialize>(
        &self,
        shared: &Shared<C>,
        item: &Item<C, O>,
        ids: &mut Vec<(&'static str, String)>,
    ) -> Result<(), Failed> {
        let (run, to) = (&self.run, &shared.destination);
        let info = to.info(run).await?;
        let mut names = to.names(run, &info, item);
        let was_completed = recorded(item, &names.trace, TRACE).is_some();
        // The item ended in a process that was killed before it could record what it had published.
        let was_interrupted = !was_completed && !self.was_active && item.attempt_count() > 0;
        let has = |name| ids.iter().any(|it| it.0 == name);
        let linked = match &info.needs_links {
            Ok(true) if has(LINK) => Ok(()),
            // Each call makes a new link.
            Ok(true) if has(UNANSWERED) || was_interrupted => {
                ids.retain(|it| it.0 != UNANSWERED);
                ids.push((UNANSWERED, "unanswered".into()));
                let cause = "an earlier call may have made a link, so none is made again";
                Err(Failed::other(cause))
            }
            Ok(true) => self.link(shared, &mut names, item, ids).await,
            unneeded_or_unknown => unneeded_or_unknown.clone().map(drop),
        };

        // If an earlier process completed this trial, only the sink can tell whether it was exported.
        if was_completed || was_interrupted {
            return linked;
        }
        let (trace, key) = (to.spans(run, &names, item), export_key(&names, item));
        let now = run.runtime().now();
        let batch = shared.waiting.lock().entry(run.id().into()).or_default().add(now, key, trace);
        if let Some((traces, export_keys)) =
            batch.map(|it| it.into_iter().unzip::<_, _, Vec<_>, Vec<_>>())
            && span::export(&to.api, run, Repeat::Never, &traces).await.is_ok()
        {
            ids.push((EXPORTED, export_keys.join(" ")));
        }
        linked
    }

    /// Links the trace, and takes the server's ID for the experiment.
    async fn link<O>(
        &self,
        shared: &Shared<C>,
        names: &mut Names,
        item: &Item<C, O>,
        ids: &mut Vec<(&'static str, String)>,
    ) -> Result<(), Failed> {
        let to = &shared.destination;
        let mut body = json!({
            "runName": names.experiment,
            "datasetItemId": item.case().id,
            "traceId": names.trace,
            "observationId": names.root_span,
        });
        if let Some(version) = to.version() {
            body["datasetVersion"] = json!(version);
        }
        let _lease = shared.link_limiter.acquire(&self.run).await;
        if self.run.is_canceled() {
            return Err(Failed::other("the run was stopped"));
        }
        ids.push((UNANSWERED, "unanswered".into()));
        let (clock, body) = (self.run.runtime(), body.to_string());
        let made: Value =
            parse(&to.api.post(clock, Repeat::IfNotReceived, "dataset-run-items", &body).await?)?;
        let field = |name: &str| made[name].as_str().unwrap_or_default();
        let echo = ["datasetRunName", "datasetItemId", "traceId"].map(field);
        let (link, linked_run) = (field("id"), field("datasetRunId"));
        let has_ids = [link, linked_run].iter().all(|id| !id.trim().is_empty());
        if !has_ids || echo != [&names.experiment, &item.case().id, &names.trace] {
            return Err(Failed::other("the reply is not about this trial"));
        }
        ids.pop();
        names.experiment_id = linked_run.into();
        ids.extend([(LINK, link.into()), (LINKED_RUN, linked_run.into())]);
        Ok(())
    }
}
