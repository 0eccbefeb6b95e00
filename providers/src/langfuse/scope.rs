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
    Correlation, Error, Item, Published, RunContext, Scope, ScopeProvider, Trial, seconds,
};

use super::{
    api::{Failed, Repeat, parse},
    destination::{Destination, EXPORTED, LINK, LINKED_RUN, NAME, Names, TRACE, noted, receipt},
    span::{self, BATCH},
};

/// The shortest time between exports of batches that are not full.
const LINGER: Duration = seconds(5);
/// How long a call under way may hold up a run that has been stopped.
const GRACE: Duration = seconds(2);

pub(super) struct Traces<C> {
    destination: Option<Arc<Destination<C>>>,
    required: bool,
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
        Self { destination, required, waiting: Arc::default() }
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
        Ok(Trace { destination, waiting, run: trial.run().clone() })
    }
}

pub(super) struct Trace<C> {
    destination: Option<Arc<Destination<C>>>,
    waiting: Arc<Mutex<Waiting>>,
    run: RunContext,
}

impl<C: Send + Sync, O: Serialize + Sync> Scope<C, O> for Trace<C> {
    async fn complete(
        &mut self,
        item: &Item<C, O>,
    ) -> Result<(Published, Vec<Correlation>), Error> {
        let Some(destination) = &self.destination else {
            return Ok((Published::NotAttempted, Vec::new()));
        };
        let mut notes = vec![(TRACE, destination.trace(&self.run, item))];
        let stopped = async {
            self.run.canceled().await;
            self.run.sleep(GRACE).await;
        };
        let linked =
            match select(pin!(self.publish(destination, item, &mut notes)), pin!(stopped)).await {
                Either::Left((linked, _)) => linked,
                // The sink sends the trace when the run is resumed, and reports a missing link.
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

impl<C> Trace<C> {
    /// Fails if a link is missing. The trace goes either way.
    async fn publish<O: Serialize>(
        &self,
        destination: &Destination<C>,
        item: &Item<C, O>,
        notes: &mut Vec<(&'static str, String)>,
    ) -> Result<(), Failed> {
        let run = &self.run;
        let site = destination.site(run).await?;
        let mut names = destination.names(run, &site, item);
        let linked = match &site.needs_links {
            Ok(true) => self.link(destination, &names, item).await.map(|(link, linked_run)| {
                names.experiment_id.clone_from(&linked_run);
                notes.extend([(LINK, link), (LINKED_RUN, linked_run)]);
            }),
            unneeded_or_unknown => unneeded_or_unknown.clone().map(drop),
        };

        let trace = destination.spans(run, &site, &names, item);
        let batch = self.waiting.lock().add(run.runtime().now(), receipt(item), trace);
        if let Some(Batch { traces, receipts, .. }) = batch
            && span::export(&destination.api, run, Repeat::Never, &traces).await.is_ok()
        {
            notes.push((EXPORTED, receipts.join(" ")));
        }
        linked
    }

    /// The IDs of the link and of its run. Each call makes a new link, so a trial that has been
    /// here before makes none, even if it never learned how its first call ended.
    async fn link<O>(
        &self,
        destination: &Destination<C>,
        names: &Names,
        item: &Item<C, O>,
    ) -> Result<(String, String), Failed> {
        let earlier = |name| noted(item, &names.trace, name).map(str::to_owned);
        if earlier(TRACE).is_some() {
            let lost = || Failed::odd("an earlier try failed, and may have made a link");
            return earlier(LINK).zip(earlier(LINKED_RUN)).ok_or_else(lost);
        }
        let mut body = json!({
            "runName": names.experiment,
            "datasetItemId": item.case().id,
            "traceId": names.trace,
            "observationId": names.root_span,
        });
        if let Some(version) = destination.version() {
            body["datasetVersion"] = json!(version);
        }
        let (clock, body) = (self.run.runtime(), body.to_string());
        let made: Linked = parse(
            &destination.api.post(clock, Repeat::IfUnheard, "dataset-run-items", &body).await?,
        )?;
        let echo = [&made.dataset_run_name, &made.dataset_item_id, &made.trace_id];
        let has_ids = [&made.id, &made.dataset_run_id].iter().all(|id| !id.trim().is_empty());
        if !has_ids || echo != [&names.experiment, &item.case().id, &names.trace] {
            return Err(Failed::odd("the reply is not about this trial"));
        }
        Ok((made.id, made.dataset_run_id))
    }
}
