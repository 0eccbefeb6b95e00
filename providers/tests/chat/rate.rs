use trialrun::{Cases, Experiment, Options, RateLimiter, Retry, seconds, sim::Sim};

#[test]
fn attempts_and_retries_start_at_an_even_pace() {
    let experiment = Experiment::new("paced", Cases::numbered("one", [()]))
        .trials(10)
        .task(async |trial| if trial.attempt() == 1 { Err("not yet".into()) } else { Ok(()) });
    let limiter = RateLimiter::per_minute(30).unwrap();
    let options = Options::new("run", 8).retry(Retry::attempts(2)).limiter(limiter);
    let outcome = Sim::new(1).run(experiment, options).unwrap();

    let attempts = outcome.items().iter().flat_map(|item| item.attempts());
    let mut starts: Vec<_> =
        attempts.map(|a| a.started_at.since(outcome.result.started_at)).collect();
    starts.sort();
    assert_eq!(starts, (0..20).map(|n| seconds(2 * n)).collect::<Vec<_>>());
}

#[test]
fn runs_share_the_pace_and_save_up_no_burst() {
    let (sim, limiter) = (Sim::new(1), RateLimiter::per_minute(60).unwrap());
    let run = |id| {
        let experiment = Experiment::new("paced", Cases::numbered("one", [()])).trials(3);
        let options = Options::new(id, 8).limiter(limiter.clone());
        sim.run(experiment.task(async |_| Ok(())), options).unwrap().result.duration
    };
    assert_eq!([run("first"), run("second")], [seconds(2), seconds(3)]);
    sim.block_for(seconds(100));
    assert_eq!(run("after a rest"), seconds(2));
    assert!(RateLimiter::per_minute(0).is_err());
}
