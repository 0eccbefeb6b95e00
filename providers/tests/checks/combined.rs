//! Checks together: `passed`, outside checks, and what the target may see.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use trialrun::{
    Error, Evaluator, Interpretation, Item, Json, Metric, Metrics, Rating, RunError, Trial, seconds,
};
use trialrun_providers::{
    check::{Check, CheckError, Checks, View},
    template::Row,
};

use crate::{json, run};

type Reply = fn() -> Result<Vec<Metric>, Error>;

struct Scorer(Reply);

impl Evaluator<Json, Json> for Scorer {
    fn evaluate(
        &self,
        _: Trial<Json>,
        _: &Json,
        _: &Item<Json, Json>,
    ) -> impl Future<Output = Result<Vec<Metric>, Error>> + Send {
        std::future::ready(self.0())
    }
}

fn verdict(metrics: &Metrics, name: &str) -> Option<bool> {
    metrics.named(name).unwrap().as_bool()
}

#[test]
fn passed_is_false_if_any_check_is_and_true_only_if_all_are() {
    let table: [(&[&str], _); 5] = [
        (&[], Some(true)),
        (&["1", "1.0"], Some(true)),
        (&["1", "2"], Some(false)),
        (&["none", "2"], Some(false)),
        (&["1", "{{ missing }}"], None),
    ];
    for (numbers, passed) in table {
        let add = |checks: Checks, it: &&str| checks.check(it, Check::number(it).unwrap());
        let metrics =
            run(numbers.iter().try_fold(Checks::new(), add).unwrap(), "{}", json("1")).unwrap();
        assert_eq!(verdict(&metrics, "passed"), passed, "{numbers:?}");
        assert_eq!(metrics.len(), numbers.len() + 1);
    }
}

#[test]
fn only_a_fatal_error_from_an_outside_check_costs_the_others_their_results() {
    fn rated(score: f64, failed: bool) -> Result<Vec<Metric>, Error> {
        let opinion = Interpretation { rating: Rating::Unknown, failed, reason: None };
        Ok(vec![Metric::new("scorer", score).with_interpretation(opinion)])
    }
    let with = |reply| {
        let checks = Checks::new().check("valid", Check::json()).unwrap();
        run(checks.evaluator("scorer", Scorer(reply)).unwrap(), "{}", json("1"))
    };
    let table: [(Reply, _); 11] = [
        (|| Ok(vec![Metric::new("scorer", true), Metric::new("aside", false)]), Some(true)),
        (|| Ok(vec![Metric::new("scorer", false)]), Some(false)),
        (|| rated(0.9, false), Some(true)),
        (|| rated(0.1, true), Some(false)),
        (|| rated(f64::NAN, false), None),
        (|| Ok(vec![Metric::new("scorer", 0.9)]), None),
        (|| Ok(vec![]), None),
        (|| Ok(vec![Metric::new("scorer", true), Metric::new("valid", false)]), None),
        (|| Ok(vec![Metric::new("scorer", true), Metric::new("passed", true)]), None),
        (|| Err("no reply".into()), None),
        (|| panic!("a bug"), None),
    ];
    for (row, (reply, passed)) in table.into_iter().enumerate() {
        let metrics = with(reply).unwrap();
        assert_eq!(
            (verdict(&metrics, "valid"), verdict(&metrics, "passed")),
            (Some(true), passed),
            "row {row}"
        );
    }
    assert!(matches!(with(|| Err(Error::fatal("bad key"))), Err(RunError::Fatal { .. })));
}

#[test]
fn each_check_needs_a_name_of_its_own() {
    for name in ["a", " ", "passed"] {
        let checks = Checks::new().check("a", Check::json()).unwrap();
        assert_eq!(checks.check(name, Check::json()).unwrap_err(), CheckError::Name(name.into()));
    }
}

#[test]
fn a_case_that_a_check_cannot_work_on_is_found_before_the_run() {
    let checks = Checks::new().check("form", Check::regex("{{ pattern }}").unwrap()).unwrap();
    let verify =
        |case| checks.verify(&Row::parse(&json(case)).unwrap()).map_err(|it| it.to_string());
    assert_eq!(verify(r#"{"pattern":"a+"}"#), Ok(()));
    assert!(verify(r#"{"pattern":"a("}"#).unwrap_err().contains("not a regular expression"));
    let message = "check `form`: the case has no field `pattern`; did you mean \"patern\"?";
    assert_eq!(verify(r#"{"patern":"a"}"#).unwrap_err(), message);
}

#[test]
fn the_target_sees_no_field_that_holds_an_answer() {
    let checks = [
        Check::equals("{{ a[:3] }}"),
        Check::contains("{% set b = b | trim %}{{ b }}"),
        Check::number("{{ case['c c'] }}"),
        Check::choice("{{ case.right_letter }}"),
        Check::json_at("", Some("{{ e | default('') }}")),
        Check::not_contains("{{ secret }}"),
    ];
    let add = |all: Checks, (at, check): (usize, Result<_, _>)| {
        all.check(&at.to_string(), check.unwrap())
    };
    let view = checks.into_iter().enumerate().try_fold(Checks::new(), add).unwrap().view().unwrap();
    let case =
        json(r#"{"z":1.50,"a":1,"b":1,"c c":1,"Right Letter":1,"e":1,"EXPECTED":1,"secret":2}"#);
    assert_eq!(view.of(&case).unwrap(), json(r#"{"z":1.50,"secret":2}"#));

    assert_eq!(
        View::only(["expected", "z"]).of(&case).unwrap(),
        json(r#"{"expected":1,"z":1.50}"#)
    );
    assert!(View::only(["secrets"]).of(&case).unwrap_err().to_string().contains("did you mean"));

    let whole = Checks::new().check("it", Check::equals("{{ case[key] }}").unwrap()).unwrap();
    assert_eq!(whole.view(), Err(CheckError::WholeCase { check: "it".into() }));
}

#[test]
fn a_throttled_check_is_asked_again_and_the_others_are_not() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    /// The two checks share a limit that lets every other call through.
    fn rationed(name: &str) -> Result<Vec<Metric>, Error> {
        match CALLS.fetch_add(1, Relaxed) % 2 {
            0 => Ok(vec![Metric::new(name, true)]),
            _ => Err(Error::throttled(seconds(1), "429")),
        }
    }
    let checks = Checks::new().evaluator("first", Scorer(|| rationed("first"))).unwrap();
    let checks = checks.evaluator("second", Scorer(|| rationed("second"))).unwrap();
    let metrics = run(checks, "{}", json("1")).unwrap();
    assert_eq!((verdict(&metrics, "passed"), CALLS.load(Relaxed)), (Some(true), 3));
}

#[test]
fn of_two_throttled_checks_the_longer_wait_counts() {
    let checks = Checks::new();
    let checks =
        checks.evaluator("a", Scorer(|| Err(Error::throttled(seconds(1), "soon")))).unwrap();
    let checks =
        checks.evaluator("b", Scorer(|| Err(Error::throttled(seconds(86_400), "tomorrow"))));
    let stop = run(checks.unwrap(), "{}", json("1")).unwrap_err().to_string();
    assert!(stop.ends_with("tomorrow"), "{stop}");
}
