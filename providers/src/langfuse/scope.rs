//! What happens as each trial ends: its link, and now and then an export of the traces so far.
//!
//! An export here is tried once, and holds up only the trial that set it off. That trial notes
//! what went, in a correlation, so the journal remembers it; the sink sends all the rest.

use std::{mem, pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use trialrun::{
    Correlation, Error, FairLimiter, Item, Limiter, Published, RunContext, Scope, ScopeProvider,
    Trial, seconds,
};

use super::{
    api::{Failed, Repeat, parse},
    destination::{
        Destination, EXPORTED, LINK, LINKED_RUN, NAME, Names, TRACE, UNANSWERED, noted, receipt,
    },
    span::{self, BATCH},
};

/// The shortest time between exports of batches that are not full.
const LINGER: Duration = seconds(5);
/// How long a call under way may hold up a run that has been stopped.
const GRACE: Duration = seconds(2);
/// The most link calls at once.
const LANES: u32 = 16;

pub(super) struct Traces<C> {
    destination: Option<Arc<Destination<C>>>,
    required: bool,
    lanes: FairLimiter,
    waiting: Arc<Mutex<Waiting>>,
}

/// Traces that are ready to go.
#[derive(Default)]
struct Waiting {
    batch: Batch,
    /// When the first trial ended, and when the next export is due.
    times: Option<(Duration, Duration)>,
}

#[derive(Default)]
struct Batch {
    traces: Vec<String>,
    receipts: Vec<String>,
    bytes: usize,
}

impl Waiting {
    /// Adds a trace, and gives the batch if it is time to send it. The gaps grow with the run, so
    /// that a long one makes few requests.
    fn add(&mut self, now: Duration, receipt: String, trace: String) -> Option<Batch> {
        let Self { batch, times } = self;
        batch.bytes += trace.len();
        batch.traces.push(trace);
        batch.receipts.push(receipt);
        let (first, due) = times.get_or_insert((now, now + LINGER));
        (now >= *due || batch.traces.len() >= BATCH.0 || batch.bytes >= BATCH.1).then(|| {
            *due = now + (now.saturating_sub(*first) / 2).max(LINGER);
            mem::take(batch)
        })
    }
}

impl<C> Traces<C> {
    pub(super) fn new(destination: Option<Arc<Destination<C>>>, required: bool) -> Self {
        let lanes = FairLimiter::new(LANES).expect("there are some");
        Self { destination, required, lanes, waiting: Arc::default() }
    }
}

impl<C: Send + Sync + 'static, O: Serialize + Sync> ScopeProvider<C, O> for Traces<C> {
    type Scope = Trace<C>;

    fn name(&self) -> &str {
        NAME
    }

    fn is_required(&self) -> bool {
        self.required
    }

    async fn enter(&self, trial: Trial<C>) -> Result<Trace<C>, Error> {
        let (destination, waiting) = (self.destination.clone(), self.waiting.clone());
        let (lanes, run) = (self.lanes.clone(), trial.run().clone());
        Ok(Trace { destination, lanes, waiting, run, was_active: false })
    }
}

pub(super) struct Trace<C> {
    destination: Option<Arc<Destination<C>>>,
    lanes: FairLimiter,
    waiting: Arc<Mutex<Waiting>>,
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
        let Some(destination) = &self.destination else {
            return Ok((Published::NotAttempted, Vec::new()));
        };
        let trace = destination.trace(&self.run, item);
        let mut notes = vec![(TRACE, trace.clone())];
        for name in [LINK, LINKED_RUN, UNANSWERED, EXPORTED] {
            notes.extend(noted(item, &trace, name).map(|earlier| (name, earlier.into())));
        }
        let stopped = async {
            self.run.canceled().await;
            self.run.sleep(GRACE).await;
        };
        let linked =
            match select(pin!(self.publish(destination, item, &mut notes)), pin!(stopped)).await {
                Either::Left((linked, _)) => linked,
                // The notes tell a resumed run how far this got.
                Either::Right(_) => Ok(()),
            };
        let published = linked.map_or_else(
            |failed| Published::Failed(format!("cannot link the trace: {failed}").into()),
            |()| Published::Succeeded,
        );
        Ok((
            published,
            notes.into_iter().map(|(name, value)| Correlation::new(NAME, name, value)).collect(),
        ))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Linked {
    id: String,
    dataset_run_id: String,
    dataset_run_name: String,
    dataset_item_id: String,
    trace_id: String,
}

type Notes = Vec<(&'static str, String)>;

impl<C> Trace<C> {
    /// Fails if a link is missing. The trace goes either way.
    async fn publish<O: Serialize>(
        &self,
        to: &Destination<C>,
        item: &Item<C, O>,
        notes: &mut Notes,
    ) -> Result<(), Failed> {
        let run = &self.run;
        let site = to.site(run).await?;
        let mut names = to.names(run, &site, item);
        let is_noted = noted(item, &names.trace, TRACE).is_some();
        // The item ended in a process that was killed before it could note what it had published.
        let is_orphan = !is_noted && !self.was_active && item.attempt_count() > 0;
        let has = |name| notes.iter().any(|note| note.0 == name);
        let linked = match &site.needs_links {
            Ok(true) if has(LINK) => Ok(()),
            // Each call makes a new link.
            Ok(true) if has(UNANSWERED) || is_orphan => {
                notes.retain(|note| note.0 != UNANSWERED);
                notes.push((UNANSWERED, "unanswered".into()));
                Err(Failed::odd("an earlier call may have made a link, so none is made again"))
            }
            Ok(true) => self.link(to, &mut names, item, notes).await,
            unneeded_or_unknown => unneeded_or_unknown.clone().map(drop),
        };

        // Only the sink can tell whether the trace of a trial that has been here before has gone.
        if is_noted || is_orphan {
            return linked;
        }
        let trace = to.spans(run, &site, &names, item);
        let batch = self.waiting.lock().add(run.runtime().now(), receipt(item), trace);
        if let Some(Batch { traces, receipts, .. }) = batch
            && span::export(&to.api, run, Repeat::Never, &traces).await.is_ok()
        {
            notes.push((EXPORTED, receipts.join(" ")));
        }
        linked
    }

    /// Links the trace, and takes the server's ID for the experiment.
    async fn link<O>(
        &self,
        to: &Destination<C>,
        names: &mut Names,
        item: &Item<C, O>,
        notes: &mut Notes,
    ) -> Result<(), Failed> {
        let mut body = json!({
            "runName": names.experiment,
            "datasetItemId": item.case().id,
            "traceId": names.trace,
            "observationId": names.root_span,
        });
        if let Some(version) = to.version() {
            body["datasetVersion"] = json!(version);
        }
        let _lane = self.lanes.acquire(&self.run).await;
        if self.run.is_canceled() {
            return Err(Failed::odd("the run was stopped"));
        }
        notes.push((UNANSWERED, "unanswered".into()));
        let (clock, body) = (self.run.runtime(), body.to_string());
        let made: Linked =
            parse(&to.api.post(clock, Repeat::IfUnheard, "dataset-run-items", &body).await?)?;
        let echo = [&made.dataset_run_name, &made.dataset_item_id, &made.trace_id];
        let has_ids = [&made.id, &made.dataset_run_id].iter().all(|id| !id.trim().is_empty());
        if !has_ids || echo != [&names.experiment, &item.case().id, &names.trace] {
            return Err(Failed::odd("the reply is not about this trial"));
        }
        notes.pop();
        names.experiment_id.clone_from(&made.dataset_run_id);
        notes.extend([(LINK, made.id), (LINKED_RUN, made.dataset_run_id)]);
        Ok(())
    }
}
