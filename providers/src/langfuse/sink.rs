//! The end of a run: the traces that have not been exported yet, and every score.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    iter,
};

use futures::{StreamExt, future::join, stream};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use trialrun::{Error, Item, Metric, Published, RunContext, RunResult, Sink};

use super::{
    api::{BatchLimit, Failed, Repeat},
    destination::{
        Destination, EXPORTED, LINKED_RUN, NAME, Names, export_key, old_export_key, recorded,
    },
    scope::Publishing,
    score::{self, score},
    span::{self, end_of},
};

/// The most requests at once for traces, and again for scores.
const CONCURRENCY: usize = 8;

type Named<'a, C, O> = (Names, &'a Item<C, O>);

impl<C: Send + Sync, O: Serialize + Sync> Sink<C, O> for Publishing<C> {
    fn name(&self) -> &str {
        NAME
    }

    fn is_required(&self) -> bool {
        self.required
    }

    async fn publish(
        &self,
        run: &RunContext,
        result: &RunResult<C, O>,
    ) -> Result<Published, Error> {
        let Some(shared) = self.shared.as_ref().filter(|_| !result.items.is_empty()) else {
            return Ok(Published::NotAttempted);
        };
        let to = &shared.destination;
        // A server that was in trouble during the run may have recovered. One that has not is waited
        // for once, however many variants there are.
        shared.first_sink.call_once(|| to.api.renew_budget());
        let info = match to.info(run).await {
            Ok(info) => info,
            Err(_) => to.fetch_info(run).await?,
        };
        let items: Vec<_> =
            result.items.iter().map(|item| (to.names(run, &info, item), item)).collect();

        let ways_refused = &shared.ways_refused;
        let exports = items.iter().filter_map(|(it, item)| recorded(item, &it.trace, EXPORTED));
        let exported: HashSet<_> = exports.flat_map(|keys| keys.split(' ')).collect();
        let left = items.iter().filter(|(names, item)| {
            let keys = [export_key(names, item), old_export_key(item)];
            !keys.iter().any(|key| exported.contains(&**key))
        });
        let left = Box::new(left.map(|(names, item)| to.spans(run, names, item)));
        let traces = deliver("trace", left, span::BATCH, |batch| async move {
            span::export(&to.api, run, Repeat::Freely, &batch).await
        });
        let scores =
            deliver("score", scores(to, result, &items), score::BATCH, |batch| async move {
                score::send(&to.api, run.runtime(), ways_refused, &batch).await
            });
        let (traces, scores) = join(traces, scores).await;

        let links =
            info.needs_links.as_ref().is_ok_and(|needed| *needed).then(|| check_links(&items));
        let problems: Vec<_> = [traces, scores, links.flatten()].into_iter().flatten().collect();
        if problems.is_empty() {
            return Ok(Published::Succeeded);
        }
        Ok(Published::Failed(problems.join("; ").into()))
    }
}

/// Parts of requests, each made only when it is needed, as outputs may be large.
type Parts<'a> = Box<dyn Iterator<Item = String> + Send + 'a>;

fn scores<'a, C: Send + Sync, O: Sync>(
    to: &'a Destination<C>,
    result: &'a RunResult<C, O>,
    items: &'a [Named<'a, C, O>],
) -> Parts<'a> {
    let environment = &to.settings.environment;
    let of_trials = items.iter().flat_map(move |(Names { trace, root_span, .. }, item)| {
        let ended = item.attempts().next_back().map_or(result.started_at, |last| end_of(&last));
        let target = json!({ "traceId": trace, "observationId": root_span });
        item.metrics().iter().filter_map(move |metric| {
            score(metric, &target, json!([trace, metric.name()]), ended, environment)
        })
    });

    let decision = Metric::new("experiment_decision", format!("{:?}", result.decision()));
    let mut metrics = Vec::new();
    for evaluation in &result.evaluations {
        let measured = evaluation.metrics.iter().flat_map(|metrics| metrics.iter());
        metrics.extend(measured.map(|metric| (Some(evaluation.name.as_str()), metric)));
    }
    metrics.extend(to.settings.decision.then_some((None, &decision)));
    let mut of_run = Vec::new();
    for (own_id, linked_ids) in experiments(items).into_values() {
        let experiment_id = linked_ids.first().unwrap_or(&own_id);
        let target = json!({ "datasetRunId": experiment_id });
        for &(evaluator, metric) in &metrics {
            let key = json!([experiment_id, evaluator, metric.name()]);
            of_run.extend(score(metric, &target, key, result.started_at, environment));
        }
    }
    Box::new(of_trials.chain(of_run))
}

/// By the name of each experiment: its ID, and the IDs that the replies to links gave it.
fn experiments<'a, C, O>(
    items: &'a [Named<'a, C, O>],
) -> BTreeMap<&'a str, (&'a str, BTreeSet<&'a str>)> {
    let mut experiments = BTreeMap::new();
    for (names, item) in items {
        let entry = experiments.entry(&*names.experiment);
        let (_, linked_ids) = entry.or_insert((&*names.experiment_id, BTreeSet::new()));
        linked_ids.extend(recorded(item, &names.trace, LINKED_RUN));
    }
    experiments
}

fn check_links<C, O>(items: &[Named<'_, C, O>]) -> Option<String> {
    let unlinked =
        items.iter().filter(|(names, item)| recorded(item, &names.trace, LINKED_RUN).is_none());
    let split = experiments(items).into_iter().find(|(_, (_, linked_ids))| linked_ids.len() > 1);
    match (unlinked.count(), split) {
        (0, None) => None,
        (0, Some((name, _))) => Some(format!("the server linked {name:?} to more than one run")),
        (count, _) => Some(format!("there is no link for {count} of the trials")),
    }
}

/// Sends `parts` in batches of at most `count`, or about `bytes`, and says what did not arrive.
/// After a failure that is not about its one request, the rest are only counted.
async fn deliver<F: Future<Output = Result<(), Failed>>>(
    what: &str,
    mut parts: Parts<'_>,
    BatchLimit { count, bytes }: BatchLimit,
    send: impl Fn(Vec<String>) -> F,
) -> Option<String> {
    let lost = Mutex::new((0, None::<Failed>));
    let batches = iter::from_fn(|| {
        let (mut batch, mut size) = (Vec::new(), 0);
        while batch.len() < count && size < bytes {
            let Some(part) = parts.next() else { break };
            size += part.len();
            batch.push(part);
        }
        (!batch.is_empty()).then_some(batch)
    });
    let send_or_count = |batch: Vec<String>| async {
        let size = batch.len();
        let outage = lost.lock().1.clone().filter(|it| !it.is_about_one_request());
        let sent = if let Some(outage) = outage { Err(outage) } else { send(batch).await };
        if let Err(failed) = sent {
            let mut lost = lost.lock();
            *lost = (lost.0 + size, Some(failed));
        }
    };
    stream::iter(batches).for_each_concurrent(CONCURRENCY, send_or_count).await;
    let (count, cause) = lost.into_inner();
    cause.map(|cause| match count {
        1 => format!("a {what} was not exported: {cause}"),
        _ => format!("up to {count} {what}s were not exported: {cause}"),
    })
}
