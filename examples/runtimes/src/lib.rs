//! The experiment that every runtime runs, and what must come of it.

use std::future::pending;

use trialrun::{
    AttemptStatus, Case, Cases, Error, Experiment, Options, Outcome, Retry, SuccessRate, Trial,
    millis, seconds,
};

/// Ten trials of each case. One case's first attempts fail, and another's hang.
pub fn experiment() -> Experiment<'static, u32, u32> {
    let cases = [Case::new("steady", 1), Case::new("fails", 2), Case::new("hangs", 3)];
    Experiment::new("doubling", Cases::new("numbers", cases))
        .trials(10)
        .check("correct", |number, double| *double == 2 * number)
        .policy(SuccessRate::of("correct").at_least(0.9))
}

/// Doubles a number, after a wait by the run's clock.
pub async fn task(trial: Trial<u32>) -> Result<u32, Error> {
    trial.sleep(millis(2)).await;
    match (trial.case_id(), trial.attempt()) {
        ("fails", 1) => Err("the connection was reset".into()),
        ("hangs", 1) => pending().await,
        _ => Ok(trial.case() + trial.case()),
    }
}

pub fn options() -> Options {
    let retry = Retry::attempts(2).after(millis(5));
    Options::new("runtimes", 16).timeout(seconds(1)).grace(millis(5)).retry(retry)
}

/// Panics unless the run passed, with the retries and the timeouts that it should have.
pub fn check(outcome: &Outcome<u32, u32>) {
    use AttemptStatus::{Failed, Succeeded, TimedOut};

    outcome.assert_passed();
    assert_eq!(outcome.items().len(), 30);
    for item in outcome.items() {
        let expected: &[_] = match &*item.case().id {
            "fails" => &[Failed, Succeeded],
            "hangs" => &[TimedOut, Succeeded],
            _ => &[Succeeded],
        };
        let statuses = Vec::from_iter(item.attempts().map(|attempt| attempt.status()));
        assert_eq!(statuses, expected, "case {}", item.case().id);
    }
    assert!(outcome.result.duration >= seconds(1), "the timeout came too soon");
}
