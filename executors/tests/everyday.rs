//! Errors, tasks and outcomes in ordinary Rust code.
#![cfg(feature = "smol")]

use std::{error, fmt, io, rc::Rc, sync::Mutex};

use anyhow::Context;
use trialrun::{
    Cases, Error, ErrorKind, Experiment, Options, SuccessRate, Trial,
    runtime::block_on,
    seconds,
    stats::{Requirement, Tally},
};

async fn parse(trial: Trial<&str>) -> anyhow::Result<u32> {
    trial.case().parse().context("not a number")
}

#[test]
fn a_function_that_returns_an_anyhow_result_is_a_task() {
    let experiment = || {
        let texts = Experiment::new("parsing", Cases::numbered("texts", ["12", "x"]));
        texts.task_fn(parse).check("even", |_, number| number % 2 == 0)
    };
    let options = || Options::new("a", 2);
    let local = experiment().run_blocking(options());
    for outcome in [local, block_on(experiment().run_parallel(options()))] {
        let outcome = outcome.unwrap();
        assert_eq!(outcome.items()[0].output(), Some(&12));
        let failure = outcome.items()[1].failure().unwrap();
        assert_eq!(failure.message(), "not a number: invalid digit found in string");
    }
}

#[test]
fn an_error_displays_and_is_made_from_whatever_displays() {
    struct NotSend(Rc<str>);
    impl fmt::Display for NotSend {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(&self.0)
        }
    }
    let lock = Mutex::new(());
    let errors: [Error; 7] = [
        "reset".into(),
        String::from("reset").into(),
        io::Error::other("reset").into(),
        anyhow::anyhow!("reset").into(),
        Box::<dyn error::Error>::from("reset").into(),
        Box::<dyn error::Error + Send + Sync>::from("reset").into(),
        NotSend("reset".into()).into(),
    ];
    for error in errors {
        assert_eq!((format!("{error}"), error.kind()), ("reset".into(), ErrorKind::Ordinary));
    }
    let borrowing = Error::from(std::sync::PoisonError::new(lock.lock().unwrap()));
    assert!(borrowing.to_string().contains("poisoned"));
}

#[test]
fn an_error_keeps_its_kind_through_the_question_mark() {
    let error = Error::throttled(seconds(1), "slow down");
    let pass_on = || -> Result<u32, Error> { Ok(Err::<u32, _>(error.clone())? + 1) };
    assert_eq!(pass_on(), Err(error.clone()));
}

#[test]
fn outcomes_and_items_can_be_cloned() {
    let experiment = Experiment::new("parsing", Cases::numbered("texts", ["12", "x"]))
        .variants(["one", "other"])
        .task(async |trial| Ok(trial.case().parse::<u32>()?));
    let outcome = experiment.run_blocking(Options::new("a", 2)).unwrap();
    assert_eq!(outcome.clone(), outcome);
    let items = outcome.variants[0].items();
    assert_eq!((&items.to_vec()[..], items.len()), (items, 2));
}

#[test]
fn the_exact_test_on_counts_decides_as_a_gate_on_one_case_does() {
    for (rate, trials) in [(0.0, 3), (0.5, 12), (0.9, 28), (0.9, 29), (0.9, 60), (1.0, 5)] {
        for failures in 0..=trials {
            let outcome = Experiment::new("counts", Cases::numbered("one", [()]))
                .trials(trials)
                .task(async |trial| Ok(trial.index() > failures))
                .check("passed", |_, passed| *passed)
                .policy(SuccessRate::of("passed").at_least(rate))
                .run_blocking(Options::new("a", 1));
            let tally = Tally { successes: trials - failures, failures };
            let exact = Requirement::at_least(rate).exact(tally);
            assert_eq!(exact, outcome.unwrap().decision(), "{tally:?} for {rate}");
        }
    }
}
