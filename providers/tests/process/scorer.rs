use trialrun::{
    Experiment, Metric,
    MetricValue::{Boolean, Numeric},
    Severity,
    measure::metric_passed,
};
use trialrun_providers::process::{Scorer, Workers};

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

#[test]
fn a_false_that_may_be_the_verdict_keeps_an_answer_from_passing() {
    for (answer, passed) in [
        (r#"{"score":0.9,"success":false}"#, None),
        (r#"{"score":0.9,"result":{"ok":[true,false]}}"#, None),
        (r#"{"score":0.9,"verdict":"FAIL"}"#, None),
        (r#"{"scores":{"a":true},"success":false}"#, None),
        (r#"{"scores":{"a":{"score":0.9,"success":false}},"pass":true}"#, None),
        (r#"{"score":0.1,"success":false}"#, Some(false)),
        (r#"{"score":0.9,"success":true,"reason":"no"}"#, Some(true)),
        (r#"{"score":0.9,"pass":true,"cached":false}"#, Some(true)),
    ] {
        let metric = score(Scorer::new("m", Program::new("echo").args([answer])).at_least(0.5));
        assert_eq!(metric_passed(&metric), passed, "{answer}");
        assert!(passed.is_some() || metric.reason().unwrap().contains(r#"verdict as "pass""#));
    }
}

#[test]
fn with_exit_status_nothing_else_counts() {
    for (script, passed) in [
        ("echo false; echo 'Traceback (most recent call last)' >&2", Some(true)),
        ("echo true; echo warning >&2; exit 1", Some(false)),
        ("exit 2", Some(false)),
        ("no-such-program", None),
        ("kill -9 $$", None),
    ] {
        let metric = score(Scorer::new("m", sh(script)).exit_status());
        assert_eq!(metric_passed(&metric), passed, "{script}");
    }
}

#[test]
fn a_scorer_that_stays_running_answers_as_a_command_prints() {
    for (reply, passed, reason) in [
        (r#""output":true"#, Some(true), "the scorer passed it"),
        (r#""output":"fail""#, Some(false), "the scorer failed it"),
        (r#""output":{"scores":{"a":0.9,"b":0.1}}"#, Some(false), "m.b: the scorer gave 0.1"),
        (r#""output":null"#, None, "the scorer's last line is no verdict: null"),
        (r#""output":"""#, None, r#"the scorer's last line is no verdict: """#),
        (r#""error":"no key""#, None, "no key"),
    ] {
        let each = format!(
            r#"case $line in *'"case":{{"a":1}}'*'"output":"hi"}}') reply '{reply}';; *) exit;; esac"#
        );
        let workers = Workers::new(workers::worker("", &each));
        let metric = score(Scorer::with_workers("m", workers).at_least(0.5));
        assert_eq!((metric_passed(&metric), metric.reason()), (passed, Some(reason)), "{reply}");
    }
}
