//! Sample runs whose verdicts need explaining.

use serde_json::Value;
use trialrun::{
    Cases, Experiment, Mean, Metric, MetricValue, Options, Severity, SuccessRate, millis,
    policy::{Gate, Method},
    sim::Sim,
};

use crate::runs::Run;

const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"agent.py\", line 3, in answer\n    \
    return row[\"city\"]\nKeyError: 'city'";

/// One trial for each number below `cases`.
fn numbers(
    cases: u64,
    task: impl Fn(u64) -> Result<String, String>,
    metrics: &[fn(u64) -> Metric],
    gates: impl IntoIterator<Item = Gate>,
) -> Run {
    let number = |case: &Value| case.as_u64().unwrap();
    let mut experiment =
        Experiment::new("numbers", Cases::numbered("numbers", (0..cases).map(Value::from)))
            .task(async |trial| Ok(task(number(trial.case()))?));
    for &metric in metrics {
        experiment = experiment.metric(move |case, _| metric(number(case)));
    }
    Sim::new(1)
        .run(gates.into_iter().fold(experiment, Experiment::policy), Options::new("run", 4))
        .unwrap()
}

fn said(number: u64) -> Result<String, String> {
    Ok(format!("It is {number}."))
}

/// Errors of five kinds, and outputs that quote one of them.
pub(crate) fn errors() -> Run {
    let task = |n: u64| match n {
        0..58 => Err(format!("request req_{:x}9 gave up after {} ms", n * 7919, 300 + n % 3)),
        58..91 => Err("rate limited".into()),
        91..110 => Err("rate limited for the day".into()),
        110..114 => Err(TRACEBACK.into()),
        114..116 => Err(TRACEBACK.replace("KeyError: 'city'", "ValueError: no city")),
        _ => Ok("I was rate limited".into()),
    };
    numbers(132, task, &[], [])
}

/// The first gate fails for the first six cases, and the second for the 60 cases after the third.
pub(crate) fn two_gates() -> Run {
    let metrics: [fn(u64) -> Metric; 3] = [
        |n| Metric::new("correct", n >= 6),
        |n| Metric::new("polite", !(3..63).contains(&n)).because("it must say please"),
        |n| Metric::new("short", n != 99),
    ];
    numbers(100, said, &metrics, ["correct", "polite"].map(|it| SuccessRate::of(it).every_trial()))
}

/// A scorer crashes twice, and passes all else.
pub(crate) fn crashed_scorer() -> Run {
    let metric = |n| match n {
        3 | 4 => Metric::new("correct", MetricValue::Boolean(None))
            .with_diagnostic(Severity::Error, TRACEBACK),
        _ => Metric::new("correct", true),
    };
    let gate = SuccessRate::of("correct").at_least(0.8).method(Method::Wilson);
    numbers(60, said, &[metric], [gate])
}

/// The first case scores 3 and the others 5, and all pass their check.
pub(crate) fn graded() -> Run {
    let metrics: [fn(u64) -> Metric; 2] =
        [|n| Metric::new("grade", if n == 0 { 3.0 } else { 5.0 }), |_| Metric::new("passed", true)];
    numbers(20, said, &metrics, [Mean::of("grade").within(1.0..=5.0).at_least(3.5)])
}

/// A gate decides on the first trials, which all pass, while later ones are under way and fail.
pub(crate) fn stopped() -> Run {
    let run = |passing: u32| {
        let experiment = Experiment::new("early", Cases::numbered("one", [Value::Null]))
            .trials(200)
            .task(async |trial| {
                trial.sleep(millis(if trial.index() == 1 { 900 } else { 100 })).await;
                Ok(if trial.index() <= passing { "right" } else { "wrong" }.to_owned())
            })
            .check("correct", |_, said| said == "right")
            .check("brief", |_, said| said == "right")
            .policy(SuccessRate::of("correct").at_least(0.8).stop_early());
        Sim::new(1).run(experiment, Options::new("early", 32)).unwrap()
    };
    run(run(200).result.stopped.unwrap().decided_at.unwrap())
}

/// 50 cases, of which so many pass.
pub(crate) fn passing(share: u64) -> Run {
    let experiment = Experiment::new("shares", Cases::numbered("cases", (0..50).map(Value::from)))
        .trials(10)
        .task(async |trial| {
            Ok(if trial.case().as_u64() < Some(share) { "right" } else { "wrong" }.to_owned())
        })
        .check("correct", |_, said| said == "right");
    Sim::new(1).run(experiment, Options::new(format!("{share} right"), 4)).unwrap()
}
