//! The checks that wait on something outside, such as a scorer process or a judge.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc};

use futures::{
    FutureExt,
    future::{BoxFuture, try_join_all},
};
use parking_lot::Mutex;
use trialrun::{Error, ErrorKind, Evaluator, Item, Json, Metric, Severity, Trial};

use super::finding::Finding;

#[derive(Default)]
pub(super) struct Outside {
    pub checks: Vec<(Arc<str>, Box<AnyCheck>)>,
    /// By run ID, case ID and trial.
    postponed: Mutex<HashMap<(String, String, u32), Postponed>>,
}

/// A trial with a throttled check. Its other checks keep their answers, and do not run again.
struct Postponed {
    output: Json,
    answers: Vec<Answer>,
}

/// An [`Evaluator`] of any type.
type AnyCheck = dyn for<'a> Fn(Trial<Json>, &'a Json, &'a Item<Json, Json>) -> BoxFuture<'a, Answer>
    + Send
    + Sync;

/// A check's metrics, or the error that says it is throttled.
type Answer = Result<Vec<Metric>, Error>;

impl Outside {
    pub(super) fn add(&mut self, name: Arc<str>, check: impl Evaluator<Json, Json> + 'static) {
        let check = Arc::new(check);
        let start: Box<AnyCheck> = Box::new(move |trial, output, item| {
            let check = check.clone();
            // Called inside the future, so that a panic before its first wait is caught too.
            async move { check.evaluate(trial, output, item).await }.boxed()
        });
        self.checks.push((name, start));
    }

    /// The metrics of each check. All that have not answered yet, and are not `left_out`, run at once.
    pub(super) async fn ask(
        &self,
        trial: &Trial<Json>,
        output: &Json,
        item: &Item<Json, Json>,
        left_out: &[&str],
    ) -> Result<Vec<Vec<Metric>>, Error> {
        let key = (trial.run().id().into(), trial.case_id().into(), trial.index());
        let earlier = self.postponed.lock().remove(&key).filter(|it| it.output == *output);
        let mut earlier = earlier.into_iter().flat_map(|it| it.answers);
        let asking = self.checks.iter().map(|(name, check)| {
            let answered = earlier.next().filter(Result::is_ok);
            async move {
                match answered {
                    Some(answer) => Ok(answer),
                    None if left_out.contains(&&**name) => Ok(Ok(Vec::new())),
                    None => run_isolated(name, check(trial.clone(), output, item)).await,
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
        self.postponed.lock().insert(key, Postponed { output: output.clone(), answers });
        Err(throttled)
    }
}

/// Runs one check. A fatal error stops them all, and a throttled one is kept as the answer. Any
/// other error, or a panic, gives an unknown metric.
async fn run_isolated(name: &Arc<str>, check: BoxFuture<'_, Answer>) -> Result<Answer, Error> {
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
