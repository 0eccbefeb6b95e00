use trialrun::{
    Experiment, Metric,
    MetricValue::{Boolean, Numeric},
    Severity,
};
use trialrun_providers::process::Scorer;

use super::*;

fn score(scorer: Scorer) -> Metric {
    let experiment = Experiment::new("scorer", cases(&[r#"{"a":1}"#]));
    let run = experiment.task(async |_| Ok("hi")).evaluator(scorer).run_blocking(serial());
    run.unwrap().items()[0].metric("m").unwrap().clone()
}

fn is_unknown(metric: &Metric) -> bool {
    *metric.value() == Boolean(None)
        || metric.diagnostics().iter().any(|it| it.severity == Severity::Error)
}

#[test]
fn answers_become_metrics() {
    for (script, value, reason) in [
        (
            r#"grep -qxF '{"case":{"a":1},"output":"hi"}'"#,
            Boolean(Some(true)),
            "the scorer passed it",
        ),
        ("echo too short; exit 1", Boolean(Some(false)), "too short"),
        ("echo log; echo False", Boolean(Some(false)), "the scorer failed it"),
        ("echo true; exit 1", Boolean(Some(false)), "the scorer failed it"),
        ("echo FAIL", Boolean(Some(false)), "the scorer failed it"),
        ("echo no", Boolean(Some(false)), "the scorer failed it"),
        ("echo Yes", Boolean(Some(true)), "the scorer passed it"),
        ("echo 'score: 0.1'", Boolean(None), "the scorer's last line is no verdict: score: 0.1"),
        (
            "echo false; echo done",
            Boolean(None),
            "the scorer's last line is no verdict: done\n--- stdout ---\nfalse\ndone",
        ),
        (r#"echo '{"pass":true,"error":""}'"#, Boolean(Some(true)), "the scorer passed it"),
        (r#"echo '{"pass":false,"error":"2 != 3"}'"#, Boolean(Some(false)), "the scorer failed it"),
        ("echo 0.25", Numeric(Some(0.25)), "the scorer gave 0.25"),
        (r#"echo '{"pass":false,"reason":"rude"}'"#, Boolean(Some(false)), "rude"),
    ] {
        let metric = score(Scorer::new("m", sh(script)));
        assert_eq!((metric.value(), metric.reason()), (&value, Some(reason)), "{script}");
        assert_eq!(is_unknown(&metric), value == Boolean(None));
    }
}

#[test]
fn a_score_is_marked_only_by_a_verdict_or_a_bound() {
    for (answer, bound, failed) in [
        ("0.5", None, None),
        ("0.5", Some(0.5), Some(false)),
        ("0.4", Some(0.5), Some(true)),
        (r#"{"score":0.9,"pass":false}"#, Some(0.5), Some(true)),
        (r#"{"score":0.1,"pass":true}"#, None, Some(false)),
    ] {
        let scorer = Scorer::new("m", Program::new("echo").args([answer]));
        let metric = score(bound.into_iter().fold(scorer, Scorer::at_least));
        assert_eq!(metric.interpretation().map(|it| it.failed), failed, "{answer}");
    }
}

#[test]
fn a_scorer_that_cannot_tell_gives_neither_a_pass_nor_a_fail() {
    for script in [
        "echo Traceback >&2; exit 1",
        "echo 'Traceback (most recent call last):'; echo KeyError; exit 1",
        r"printf 'TypeError: x\n    at f (a.js:1)\n'; exit 1",
        r#"echo '{"pass":true,"error":"no key"}'"#,
        r#"echo '{"error":"rate limited"}'; exit 1"#,
        r#"echo '{"score":1,"error":{"code":500}}'"#,
        r#"echo '{"scores":{"a":{"pass":true,"error":"no key"}}}'"#,
        "exit 2",
        "echo NaN",
        "echo 1e999",
        r#"echo '{"score":1e999}'"#,
        r#"echo '{"score":NaN}'"#,
        r#"echo '{"verdict":"maybe"}'"#,
    ] {
        let metric = score(Scorer::new("m", sh(script)).at_least(0.5));
        assert!(is_unknown(&metric), "{script}");
        assert_eq!((metric.as_bool(), metric.as_number()), (None, None), "{script}");
    }
}
