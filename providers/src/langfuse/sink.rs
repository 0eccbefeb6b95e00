//! The end of a run: the traces that have not gone yet, and every score.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    iter,
    sync::Arc,
};

use futures::future::{join, join_all};
use parking_lot::Mutex;
use serde::Serialize;
use trialrun::{Error, Item, Metric, Published, RunContext, RunResult, Sink};

use super::{
    api::{Failed, Repeat},
    destination::{Destination, EXPORTED, LINKED_RUN, NAME, Names, Site, noted, receipt},
    score::{self, Sender, Target, score},
    span::{self, end_of},
};

/// The most requests at once for traces, and again for scores.
const LANES: usize = 8;

pub(super) struct Scores<C> {
    pub destination: Option<Arc<Destination<C>>>,
    pub required: bool,
}

type Named<'a, C, O> = (Names, &'a Item<C, O>);

impl<C: Send + Sync, O: Serialize + Sync> Sink<C, O> for Scores<C> {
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
        let Some(to) = self.destination.as_ref().filter(|_| !result.items.is_empty()) else {
            return Ok(Published::NotAttempted);
        };
        // A server that was in trouble during the run may be well again.
        to.api.renew_budget();
        let site = match to.site(run).await {
            Ok(site) => site,
            Err(_) => to.survey(run).await?,
        };
        let items: Vec<_> =
            result.items.iter().map(|item| (to.names(run, &site, item), item)).collect();

        let sender = Sender::default();
        let traces =
            deliver("trace", to.traces_left(run, &site, &items), span::BATCH, |batch| async move {
                span::export(&to.api, run, Repeat::Freely, &batch).await
            });
        let scores = deliver("score", to.scores(result, &items), score::BATCH, |batch| {
            let sender = &sender;
            async move { sender.send(&to.api, run.runtime(), &batch).await }
        });
        let (traces, scores) = join(traces, scores).await;

        let links =
            site.needs_links.as_ref().is_ok_and(|needed| *needed).then(|| check_links(&items));
        let problems: Vec<_> = [traces, scores, links.flatten()].into_iter().flatten().collect();
        Ok(if problems.is_empty() {
            Published::Succeeded
        } else {
            Published::Failed(problems.join("; ").into())
        })
    }
}

/// Parts of requests, each made only when it is needed, as outputs may be large.
type Parts<'a> = Box<dyn Iterator<Item = String> + Send + 'a>;

impl<C: Send + Sync> Destination<C> {
    fn traces_left<'a, O: Serialize + Sync>(
        &'a self,
        run: &'a RunContext,
        site: &'a Site,
        items: &'a [Named<'a, C, O>],
    ) -> Parts<'a> {
        let exports = items.iter().filter_map(|(names, item)| noted(item, &names.trace, EXPORTED));
        let exported: HashSet<_> = exports.flat_map(|receipts| receipts.split(' ')).collect();
        let left = items.iter().filter(move |(_, item)| !exported.contains(&*receipt(item)));
        Box::new(left.map(|(names, item)| self.spans(run, site, names, item)))
    }

    fn scores<'a, O: Sync>(
        &'a self,
        result: &'a RunResult<C, O>,
        items: &'a [Named<'a, C, O>],
    ) -> Parts<'a> {
        let environment = &self.settings.environment;
        let of_trials = items.iter().flat_map(move |(Names { trace, root_span, .. }, item)| {
            let ended = item.attempts().next_back().map_or(result.started_at, |last| end_of(&last));
            let target = Target::Trial { trace, root_span };
            item.metrics()
                .iter()
                .filter_map(move |metric| score(metric, target, ended, environment))
        });

        let decision = Metric::new("experiment_decision", format!("{:?}", result.decision()));
        let mut metrics = Vec::new();
        for evaluation in &result.evaluations {
            let measured = evaluation.metrics.iter().flat_map(|metrics| metrics.iter());
            metrics.extend(measured.map(|metric| (Some(evaluation.name.as_str()), metric)));
        }
        metrics.extend(self.settings.decision.then_some((None, &decision)));
        let mut of_run = Vec::new();
        for (own_id, linked_ids) in experiments(items).into_values() {
            let experiment_id = linked_ids.first().unwrap_or(&own_id);
            of_run.extend(metrics.iter().filter_map(|&(evaluator, metric)| {
                score(
                    metric,
                    Target::Run { experiment_id, evaluator },
                    result.started_at,
                    environment,
                )
            }));
        }
        Box::new(of_trials.chain(of_run))
    }
}

/// By the name of each experiment: its ID, and the IDs that the replies to links gave it.
fn experiments<'a, C, O>(
    items: &'a [Named<'a, C, O>],
) -> BTreeMap<&'a str, (&'a str, BTreeSet<&'a str>)> {
    let mut experiments = BTreeMap::new();
    for (names, item) in items {
        let entry = experiments.entry(&*names.experiment);
        let (_, linked_ids) = entry.or_insert((&*names.experiment_id, BTreeSet::new()));
        linked_ids.extend(noted(item, &names.trace, LINKED_RUN));
    }
    experiments
}

fn check_links<C, O>(items: &[Named<'_, C, O>]) -> Option<String> {
    let unlinked =
        items.iter().filter(|(names, item)| noted(item, &names.trace, LINKED_RUN).is_none());
    let split = experiments(items).into_iter().find(|(_, (_, linked_ids))| linked_ids.len() > 1);
    match (unlinked.count(), split) {
        (0, None) => None,
        (0, Some((name, _))) => Some(format!("the server linked {name:?} to more than one run")),
        (count, _) => Some(format!("there is no link for {count} of the trials")),
    }
}

/// Sends `parts` in batches of at most `count`, or about `bytes`, and says what did not arrive.
/// Once the server has failed in a way that no other batch would escape, the rest are only counted.
async fn deliver<F: Future<Output = Result<(), Failed>>>(
    what: &str,
    parts: Parts<'_>,
    (count, bytes): (usize, usize),
    send: impl Fn(Vec<String>) -> F,
) -> Option<String> {
    let (parts, lost) = (Mutex::new(parts), Mutex::new((0, None::<Failed>)));
    let next_batch = || {
        let (mut parts, mut size) = (parts.lock(), 0);
        let next = || (size < bytes).then(|| parts.next())?.inspect(|part| size += part.len());
        Some(iter::from_fn(next).take(count).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
    };
    let lane = |_| async {
        while let Some(batch) = next_batch() {
            let (size, outage) =
                (batch.len(), lost.lock().1.clone().filter(|it| !it.is_particular()));
            let sent = match outage {
                Some(outage) => Err(outage),
                None => send(batch).await,
            };
            if let Err(failed) = sent {
                let mut lost = lost.lock();
                *lost = (lost.0 + size, Some(failed));
            }
        }
    };
    join_all((0..LANES).map(lane)).await;
    let (count, cause) = lost.into_inner();
    cause.map(|cause| match count {
        1 => format!("a {what} was not exported: {cause}"),
        _ => format!("up to {count} {what}s were not exported: {cause}"),
    })
}
