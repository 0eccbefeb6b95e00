//! Langfuse, against stand-ins on loopback.
#![cfg(feature = "langfuse")]

mod dataset;
mod failures;
mod publish;
mod resume;
mod stand_in;
mod variants;

use serde::{Deserialize, Serialize};
use trialrun::{Delivery, Experiment, Metric, Options, Outcome, SuccessRate};
use trialrun_providers::langfuse::{Dataset, DatasetItem, Langfuse, Publisher};
use trialrun_testkit::{clock, langfuse as fake, server};

use self::fake::{Fake, PUBLIC_KEY, SECRET_KEY};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Input {
    n: u64,
}

type Sum = DatasetItem<Input, u64>;

fn connect(fake: &Fake) -> Langfuse {
    Langfuse::new(&fake.url(), PUBLIC_KEY, SECRET_KEY).unwrap()
}

fn sums(fake: &Fake) -> Dataset<Input, u64> {
    connect(fake).dataset("sums")
}

/// A run that passes, with three metrics for each trial and one for the run.
fn run(
    dataset: Dataset<Input, u64>,
    trials: u32,
    configure: impl FnOnce(Publisher<Sum>) -> Publisher<Sum>,
    options: Options,
) -> Outcome<Sum, u64> {
    let experiment = Experiment::new("doubling", dataset.clone())
        .trials(trials)
        .task(async |trial| Ok(trial.case().input.n * 2))
        .check("correct", |case, output| case.expected == Some(*output))
        .score("size", |_, output| *output as f64)
        .metric(|_, _| Metric::new("parity", "even").because("it was doubled"))
        .measure("totals", |items| vec![Metric::new("count", items.len() as f64)])
        .policy(SuccessRate::of("correct").at_least(0.01));
    let outcome = configure(dataset.publisher()).attach(experiment).run_blocking(options).unwrap();
    outcome.assert_passed();
    outcome
}

/// Why the sink failed.
fn problem<C, O>(outcome: &Outcome<C, O>) -> &str {
    match &outcome.sinks[0].delivery {
        Delivery::Failed(failure) => failure.message(),
        other => panic!("the sink did not fail: {other:?}"),
    }
}

fn requests_to(fake: &Fake, route: &str) -> usize {
    fake.server.received().iter().filter(|request| request.target.ends_with(route)).count()
}
