//! The checks that wait on something outside, such as a scorer process or a judge.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc};

use futures::{
    FutureExt,
    future::{BoxFuture, try_join_all},
};
use parking_lot::Mutex;
use trialrun::{Error, ErrorKind, Evaluator, Item, Json, Metric, Severity, Trial};

use super::Finding;

#[derive(Default)]
pub(super) struct Outside {
    checks: Vec<(Arc<str>, Box<dyn AnyCheck>)>,
    /// By run ID, case ID and trial.
    put_off: Mutex<HashMap<(String, String, u32), PutOff>>,
}

/// A trial with a throttled check. The answers of its other checks are not paid for twice.
struct PutOff {
    output: Json,
    answers: Vec<Answer>,
}

/// A check's metrics, or the error that says it is throttled.
type Answer = Result<Vec<Metric>, Error>;

impl Outside {
    pub(super) fn add(&mut self, name: Arc<str>, check: impl Evaluator<Json, Json> + 'static) {
        self.checks.push((name, Box::new(check)));
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.checks.iter().map(|check| &check.0)
    }

    /// The metrics of each check. All that have not answered yet run at once.
    pub(super) async fn ask(
        &self,
        trial: &Trial<Json>,
        output: &Json,
        item: &Item<Json, Json>,
    ) -> Result<Vec<Vec<Metric>>, Error> {
        if self.checks.is_empty() {
            return Ok(Vec::new());
        }
        let key = (trial.run().id().into(), trial.case_id().into(), trial.index());
        let earlier = self.put_off.lock().remove(&key).filter(|it| it.output == *output);
        let mut earlier = earlier.into_iter().flat_map(|it| it.answers);
        let asking = self.checks.iter().map(|(name, check)| {
            let answered = earlier.next().filter(Result::is_ok);
            async move {
                match answered {
                    Some(answer) => Ok(answer),
                    None => contain(name, check.start(trial.clone(), output, item)).await,
                }
            }
        });
        let answers = try_join_all(asking).await?;
        let wait = |error: &&Error| match error.kind() {
            ErrorKind::Throttled(wait) => Some(wait),
            _ => None,
        };
        let longest = answers.iter().filter_map(|it| it.as_ref().err()).max_by_key(wait);
        let Some(throttled) = longest.cloned() else {
            return answers.into_iter().collect();
        };
        self.put_off.lock().insert(key, PutOff { output: output.clone(), answers });
        Err(throttled)
    }
}

/// Only a fatal error cuts the other checks short. Any but a throttled one is an unknown metric.
async fn contain(name: &Arc<str>, check: BoxFuture<'_, Answer>) -> Result<Answer, Error> {
    let reason: String = match AssertUnwindSafe(check).catch_unwind().await {
        Ok(Ok(metrics)) => return Ok(Ok(metrics)),
        Ok(Err(error)) => match error.kind() {
            ErrorKind::Fatal => return Err(error),
            ErrorKind::Throttled(_) => return Ok(Err(error)),
            _ => error.message().chars().take(1000).collect(),
        },
        Err(_) => "the check panicked".into(),
    };
    Ok(Ok(vec![Finding::unknown(&reason).named(name).with_diagnostic(Severity::Error, reason)]))
}

/// [`Evaluator`] as a trait object.
trait AnyCheck: Send + Sync {
    fn start<'a>(
        &'a self,
        trial: Trial<Json>,
        output: &'a Json,
        item: &'a Item<Json, Json>,
    ) -> BoxFuture<'a, Answer>;
}

impl<E: Evaluator<Json, Json>> AnyCheck for E {
    fn start<'a>(
        &'a self,
        trial: Trial<Json>,
        output: &'a Json,
        item: &'a Item<Json, Json>,
    ) -> BoxFuture<'a, Answer> {
        // Called inside the future, so that a panic before its first wait is caught too.
        async move { self.evaluate(trial, output, item).await }.boxed()
    }
}
