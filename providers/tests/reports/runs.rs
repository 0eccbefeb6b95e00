//! Runs to report on, in virtual time.

use std::sync::Arc;

use serde_json::{Value, json};
use trialrun::{
    Case, Cases, Delivery, Error, Experiment, Failure, FailureCode, Json, Metric, Options, Outcome,
    Publication, Retry, SuccessRate, Usage, artifact, compare::Compare, millis, policy::Gate,
    seconds, sim::Sim,
};

pub(crate) type Run = Outcome<Value, String>;

/// Text that would act in a page, in XML, in Markdown, in a spreadsheet or in a terminal.
pub(crate) const MARKUP: &str = "=1+1</script><!--<script><img src=x onerror=\"window.ran=1\">]]>&amp;\
    `|\\|**b**[l](https://example.com)@me\u{1b}[2J\0\u{ffff}\u{202e}\n# end";

pub(crate) fn at_least(rate: f64) -> Gate {
    SuccessRate::of("correct").at_least(rate).named("quality")
}

/// 24 sums, ten times each. The agent slips on the last `weak` of them, and its connection is poor.
pub(crate) fn sums(weak: u64, gates: impl IntoIterator<Item = Gate>) -> Run {
    let cases = (0..24).map(|n| {
        let value = json!({"question": format!("What is {n} + 7?"), "n": n});
        Case::new(format!("sum-{n}"), value).tag(if n < 20 { "short" } else { "long" })
    });
    let experiment = Experiment::new("sums", Cases::new("sums.jsonl", cases))
        .trials(10)
        .task(move |trial| async move {
            let (n, index) = (trial.case()["n"].as_u64().unwrap(), u64::from(trial.index()));
            trial.sleep(millis(200 + (trial.seed() % 30) * (trial.seed() % 31))).await;
            trial.report(Usage::tokens(120, 30).cost(0.0004));
            match (n, index, trial.attempt()) {
                (3 | 9, 2 | 6, 1) | (5, 4, _) => return Err("the connection was reset".into()),
                (12, 1, 1) => return Err(Error::throttled(seconds(4), "slow down")),
                (7, 9, _) => trial.sleep(seconds(60)).await,
                _ => {}
            }
            let slips = n + weak >= 24 && (index * 7 + n) % 10 + 19 < n;
            Ok(format!("That makes {}.", n + 7 + u64::from(slips)))
        })
        .metric(|case, said| {
            let sum = case["n"].as_u64().unwrap() + 7;
            let correct = said.ends_with(&format!(" {sum}."));
            Metric::new("correct", correct).because(format!("expected {sum}"))
        });
    let experiment = gates.into_iter().fold(experiment, Experiment::policy);
    let retry = Retry::attempts(2).after(seconds(1));
    Sim::new(1)
        .run(experiment, Options::new("nightly", 4).timeout(seconds(3)).retry(retry))
        .unwrap()
}

pub(crate) const PROMPTS: [&str; 4] = ["main", "terse", "step by step", "small model"];

pub(crate) fn correct() -> Compare {
    Compare::new(SuccessRate::of("correct")).margin(0.05)
}

/// 40 questions, ten times each, in up to four variants. The second is a little worse than the first,
/// the third is better, and the fourth is much worse and ends one trial in an error.
pub(crate) fn prompts(
    names: &[&str],
    compare: Option<Compare>,
    change: impl FnOnce(Options) -> Options,
) -> Run {
    let listed = Vec::from_iter(names.iter().map(|&name| name.to_owned()));
    let cases = (0..40).map(|n| Case::new(format!("q-{n}"), json!(n)));
    let experiment = Experiment::new("prompts", Cases::new("questions.jsonl", cases))
        .trials(10)
        .variants(listed.clone())
        .task(async |trial| {
            let at = listed.iter().position(|name| name == trial.variant()).unwrap();
            let (n, index) = (trial.case().as_u64().unwrap(), u64::from(trial.index()));
            trial.sleep(millis([400, 250, 900, 120][at])).await;
            trial.report(Usage::tokens(100, 20).cost([0.002, 0.001, 0.005, 0.0004][at]));
            if (at, n, index) == (3, 0, 1) {
                return Err("the model is overloaded".into());
            }
            let slips = (n * 7 + index * 13 + at as u64 * 5) % 50 < [8, 9, 1, 20][at];
            Ok(if slips { "wrong" } else { "right" }.to_owned())
        })
        .metric(|_, said| Metric::new("correct", said == "right").because("it must be right"));
    let experiment = compare.into_iter().fold(experiment, Experiment::compare);
    Sim::new(1).run(experiment, change(Options::new("nightly", 8))).unwrap()
}

/// The first shard of two, which has no ranking.
pub(crate) fn shard_of_prompts() -> Run {
    prompts(&PROMPTS, Some(correct()), |options| options.shard(1, 2))
}

/// `run` as its journal had it when the first `finished` trials of each variant were over.
pub(crate) fn unfinished(mut run: Run, finished: usize) -> Run {
    let planned = run.parts().iter().map(|part| part.items().len() as u32).sum();
    run.variants = run.variants.into_iter().map(|it| unfinished(it, finished)).collect();
    run.result.unfinished = Some(planned);
    run.result.items.truncate(finished);
    run.result.policies.clear();
    run
}

/// One case for each of `said`, whose output it is, and which is correct if it is short.
pub(crate) fn echo(said: impl IntoIterator<Item = String>, trials: u32) -> Run {
    let experiment =
        Experiment::new("echo", Cases::numbered("said", said.into_iter().map(Value::from)))
            .trials(trials)
            .task(async |trial| Ok(trial.case().as_str().unwrap().to_owned()))
            .metric(|_, said| Metric::new("correct", said.len() < 20).because("it must be short"))
            .policy(at_least(0.5));
    Sim::new(1).run(experiment, Options::new("echo", 64)).unwrap()
}

/// [`MARKUP`] wherever a user or a model has a say. Its second case is correct only if `fixed`.
pub(crate) fn marked_up(fixed: bool) -> Run {
    let ids = [format!("{MARKUP} errs"), MARKUP.into()];
    let cases = ids.map(|id| Case::new(id, json!({MARKUP: MARKUP})).tag(MARKUP));
    let experiment = Experiment::new(MARKUP, Cases::new(MARKUP, cases))
        .task(
            async |trial| {
                if trial.sequence() == 0 { Err(MARKUP.into()) } else { Ok(MARKUP.into()) }
            },
        )
        .metric(move |_, _| {
            Metric::new(MARKUP, fixed).because(MARKUP).with_metadata(MARKUP, MARKUP)
        })
        .policy(SuccessRate::of(MARKUP).every_trial().named(MARKUP));
    let options = Options::new(MARKUP, 1).retry(Retry::attempts(2));
    let mut run = Sim::new(1).run(experiment, options).unwrap();
    let failure = Failure::new(FailureCode::ResultSinkFailed, MARKUP, MARKUP);
    let (name, delivery) = (Arc::from(MARKUP), Delivery::Failed(failure));
    run.sinks.push(Publication { name, required: true, delivery, correlations: Vec::new() });
    run
}

/// An artifact that Foundry wrote.
pub(crate) fn foundry() -> Outcome<Json, Json> {
    artifact::read(FOUNDRY.as_bytes()).unwrap()
}

pub(crate) const FOUNDRY: &str = include_str!("../../../core/tests/verdicts/foundry-artifact.json");
