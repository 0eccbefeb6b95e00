//! `PassRate`, as a test uses it.

use std::{
    env,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    process::Command,
    thread,
};

use anyhow::Context;
use futures::FutureExt;
use trialrun::{PassRate, TrialResult, millis};

/// The message of the assertion, if it fails, and how many trials it ran.
fn check<R: TrialResult>(rate: PassRate, trial: impl Fn(u32) -> R) -> (Option<String>, u32) {
    let mut calls = 0;
    let asserted = catch_unwind(AssertUnwindSafe(|| {
        rate.assert(|| {
            calls += 1;
            trial(calls)
        });
    }));
    (asserted.err().map(|payload| *payload.downcast().unwrap()), calls)
}

#[test]
fn it_stops_early_and_says_what_it_found() {
    let rate = PassRate::at_least(0.9);
    // One trial in so many fails; how the message starts; and how many trials it takes.
    let cases = [
        (rate, u32::MAX, None, 29..60),
        (rate, 50, None, 60..200),
        (rate, 1, Some("failed: 0 of "), 2..6),
        (rate, 2, Some("failed: "), 4..30),
        (rate, 10, Some("inconclusive: 900 of 1000 trials passed"), 1000..1001),
        (rate.max_trials(5), u32::MAX, Some("inconclusive: 5 of 5 "), 5..6),
        (rate.allow_inconclusive(), 10, None, 1000..1001),
        (rate.allow_inconclusive(), 2, Some("failed: "), 4..30),
        (PassRate::at_least(0.999), u32::MAX, None, 2995..6000),
        (PassRate::at_least(1.0), 2, Some("the required rate"), 0..1),
        (PassRate::at_least(f64::NAN), 2, Some("the required success rate"), 0..1),
        (rate.max_trials(0).allow_inconclusive(), 1, Some("the number of trials"), 0..1),
    ];
    for (rate, period, start, trials) in cases {
        let (message, calls) = check(rate, |number| number % period != 0);
        let found = format!("{rate:?}, {period}: {message:?} after {calls}");
        assert!(trials.contains(&calls) && message.is_some() == start.is_some(), "{found}");
        assert!(message.unwrap_or_default().starts_with(start.unwrap_or_default()), "{found}");
    }
}

#[test]
fn it_shows_the_first_failure_of_any_kind() {
    let rate = PassRate::at_least(0.9);
    let cases = [
        (check(rate, |n| n < 3), "trial 3 returned false"),
        (check(rate, |n| anyhow::Ok(n < 3)), "trial 3 returned false"),
        (check(rate, |_| None::<()>.context("no reply")), "trial 1 returned an error: no reply"),
        (check(rate, |n| assert!(n < 2, "got {n}")), concat!("trial 2 panicked at ", file!())),
        (check(rate, |n| assert!(n < 2, "got {n}")), "\ngot 2"),
        (check::<()>(rate, |_| resume_unwind(Box::new("far"))), "trial 1 panicked: far"),
    ];
    for ((message, _), expected) in cases {
        assert!(message.as_ref().unwrap().contains(expected), "{message:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_async_closure_may_borrow_wait_and_panic() {
    for (period, passes) in [(50, true), (2, false)] {
        let mut calls = 0;
        let asserting = PassRate::at_least(0.9).assert_async(async || {
            calls += 1;
            tokio::time::sleep(millis(10)).await;
            assert!(calls % period != 0);
        });
        assert_eq!(AssertUnwindSafe(asserting).catch_unwind().await.is_ok(), passes);
        assert!((period..200).contains(&calls));
    }
}

#[test]
fn only_the_panics_of_its_own_trials_are_kept_quiet() {
    const NAME: &str = "only_the_panics_of_its_own_trials_are_kept_quiet";
    if env::var_os(NAME).is_none() {
        let mut test = Command::new(env::current_exe().unwrap());
        let output = test.args([NAME, "--nocapture"]).env(NAME, "child").output().unwrap();
        let printed = String::from_utf8(output.stderr).unwrap();
        let counts = ["in a trial", "on another thread", "between polls", "afterwards"]
            .map(|text| printed.matches(text).count());
        assert_eq!((output.status.success(), counts), (true, [0, 1, 1, 1]), "{printed}");
        return;
    }
    let (message, calls) = check(PassRate::at_least(0.5), |number| {
        if number == 1 {
            thread::spawn(|| panic!("on another thread")).join().unwrap_err();
        }
        assert!(number > 3, "in a trial");
    });
    assert!(message.is_none() && calls > 3);
    let mut waiting = Box::pin(PassRate::at_least(0.5).assert_async(std::future::pending::<()>));
    assert!(waiting.as_mut().now_or_never().is_none());
    catch_unwind(|| panic!("between polls")).unwrap_err();
    drop(waiting);
    catch_unwind(|| panic!("afterwards")).unwrap_err();
}
