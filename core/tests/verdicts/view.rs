//! The reading of a run that the summary and every report share.

use trialrun_core::{
    compare::Compare,
    policy::{Mean, SuccessRate},
    record::{FailureCode, Metric, MetricValue, Severity},
    summary::{headline, on_one_line},
    view::{Trend, View},
};

use crate::runs::{Run, erred, gates, measured, tally};

const FRAMES: &str = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\n";

#[test]
fn the_headline_of_a_traceback_is_its_exception() {
    let group = "  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\"\n  \
        | ExceptionGroup: tasks (1 sub-exception)\n  +-+-- 1 --\n    \
        | Traceback (most recent call last):\n    |   File \"b.py\"\n    | OSError: full\n    +--";
    for (message, expected) in [
        ("\n boom \nat 1".into(), "boom"),
        (format!("{FRAMES}KeyError: 'a'\n"), "KeyError: 'a'"),
        (format!("it failed: {FRAMES}Invalid: 2 errors\nname\n  missing"), "Invalid: 2 errors"),
        (format!("{FRAMES}KeyError\n\nThen another:\n\n{FRAMES}ValueError"), "ValueError"),
        (format!("{FRAMES}KeyError\n--- stderr ---\n{FRAMES}Logged"), "KeyError"),
        (format!("exited: OSError\n{FRAMES}OSError"), "exited: OSError"),
        (FRAMES.replacen(':', ": (a note)", 1) + "KeyError", "KeyError"),
        (group.into(), "OSError: full"),
        (FRAMES.to_owned(), "Traceback (most recent call last):"),
    ] {
        assert_eq!(headline(&message), expected, "{message}");
    }
}

#[test]
fn errors_that_differ_only_in_ids_and_amounts_are_one_group() {
    let amounts = Vec::from_iter((0..6).map(|n| format!("Error 429: asked for {n}1, limit 9")));
    let amounts = Vec::from_iter(amounts.iter().map(String::as_str));
    let table: [(&[&str], &[&str]); 9] = [
        (&["boom\nat 1", "boom\nat 2"], &["2 × boom"]),
        (&["no", "req_a1 failed.", "req_7-b failed."], &["2 × … failed.", "1 × no"]),
        (&["took 1.5s.", "took 80µs."], &["2 × took …."]),
        (&["took 30 seconds", "took 31 seconds"], &["2 × took … seconds"]),
        (&["gpt-4o: 1,204 tokens", "gpt-4o: 987 tokens"], &["2 × gpt-4o: … tokens"]),
        (&["予約1は失敗", "予約a2は失敗"], &["2 × 予約…は失敗"]),
        (
            &["HTTP 500 (a1)", "HTTP 429 (b2)", "HTTP 500 (c3)"],
            &["2 × HTTP 500 (…)", "1 × HTTP 429 (b2)"],
        ),
        (
            &["exited with status 1", "exited with status 2"],
            &["1 × exited with status 1", "1 × exited with status 2"],
        ),
        (&amounts, &["6 × Error 429: asked for …, limit 9"]),
    ];
    for (messages, expected) in table {
        let crash = |message: &&str| vec![erred(FailureCode::ExecutionFailed, "Error", message)];
        let outcome = Run::scripted(vec![messages.iter().map(crash).collect()]).outcome(&gates([]));
        let (groups, summary) = (View::of(&outcome.result).errors(), outcome.to_string());
        let lines =
            Vec::from_iter(groups.iter().map(|it| format!("{} × {}", it.ended, it.message)));
        assert_eq!(lines, expected);
        assert!(lines.iter().all(|line| summary.contains(line)), "{summary}");
        assert!(groups.iter().all(|group| group.trials.len() == group.ended as usize));
    }
}

#[test]
fn a_check_that_crashed_is_an_error_and_explains_an_open_verdict() {
    let blank = || Metric::new("m", MetricValue::Boolean(None));
    let crashed = blank().with_diagnostic(Severity::Error, format!("{FRAMES}KeyError"));
    let trials = [blank(), Metric::new("m", true), crashed].map(|metric| measured([metric]));
    let outcome =
        Run::scripted(vec![trials.into()]).outcome(&gates([SuccessRate::of("m").every_trial()]));
    let view = View::of(&outcome.result);
    let [group] = &view.errors()[..] else { panic!("{outcome}") };
    assert_eq!((&*group.message, &*group.trials), ("m: KeyError", &[2][..]));
    let unscored = view.unscored().unwrap();
    assert_eq!((unscored.trials, unscored.example.sequence(), unscored.is_error), (2, 2, true));
}

#[test]
fn a_number_is_held_against_the_bound_of_its_gate() {
    let mean = || Mean::of("m").within(0.0..=9.0);
    let outcome =
        Run::of("345x").outcome(&gates([mean().at_least(3.5), mean().at_most(4.0).named("low")]));
    let scorings = View::of(&outcome.result).scorings();
    let said = outcome.items().iter().map(|item| scorings.iter().find_map(|it| it.shortfall(item)));
    let expected = [
        Some("\"m\" is 3, and a gate requires a mean of at least 3.5".to_owned()),
        None,
        Some("\"m\" is 5, and a gate requires a mean of at most 4".to_owned()),
        None,
    ];
    assert_eq!(Vec::from_iter(said), expected);
}

#[test]
fn a_comparison_has_a_trend_without_a_margin() {
    let run = |passed| Run::of(&tally(passed, 100 - passed)).outcome(&gates([]));
    for (passed, trend) in [
        (20, Trend::Worse),
        (49, Trend::MaybeWorse),
        (50, Trend::Same),
        (51, Trend::MaybeBetter),
        (80, Trend::Better),
    ] {
        let found = Compare::new(SuccessRate::of("m")).between(&run(50), &run(passed)).unwrap();
        assert_eq!(found.trend(), Some(trend), "{found}");
    }
}

#[test]
fn json_is_shown_with_only_the_escapes_that_it_needs() {
    for (json, expected) in [
        (r#"["\u4e88\u7d04", "\ud83d\ude00\u00e9"]"#, r#"["予約", "😀é"]"#),
        (r#""\\u4e88 \u0022 \u005c \u001b \u202e \ud83d \n""#, ""),
        (r#""cut \u4e"#, ""),
        (r#""cut \"#, ""),
    ] {
        assert_eq!(on_one_line(json), if expected.is_empty() { json } else { expected });
    }
}
