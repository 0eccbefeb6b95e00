//! A secret of many lines, with a hook that knows it only as a whole.

use std::sync::{Arc, Mutex};

use trialrun::Experiment;
use trialrun_providers::process::{Log, Scorer, Workers};

use super::*;

/// A script with a key of 50 lines in `$KEY`, and as the content of a JSON string in `$ESCAPED`.
fn with_key(script: &str) -> Program {
    let key = Vec::from_iter((0..50).map(|line| format!("SECRET{line:058}"))).join("\n");
    let escaped = key.replace('\n', r"\n");
    let program = sh(script).env("KEY", &key).env("ESCAPED", &escaped);
    program.redact(move |text| text.replace(&key, "[key]").replace(&escaped, "[key]"))
}

#[track_caller]
fn assert_redacted(text: &str, script: &str) {
    assert!(!text.contains("SECRET") && !text.contains("00000"), "{script} gave {text}");
}

#[test]
fn no_part_of_a_secret_survives_the_cut_of_a_failure_or_a_reason() {
    for script in [
        r#"echo "$KEY" >&2; exit 3"#,
        r#"seq 99999; echo "$KEY"; exit 1"#,
        r#"for n in $(seq 99); do echo "$KEY"; done >&2; exit 3"#,
        r#"printf '{"pass":false,"reason":"%15000s%s"}' "" "$ESCAPED"; exit 1"#,
    ] {
        let program = with_key(script);
        let experiment = Experiment::new("command", cases(&["1"]));
        let run = experiment.task(async |trial| program.run(&trial, &1).await);
        assert_redacted(&results(run.run_blocking(serial()))[0], script);

        let experiment = Experiment::new("scorer", cases(&["1"])).task(async |_| Ok(1));
        let outcome = experiment.evaluator(Scorer::new("m", program)).run_blocking(serial());
        assert_redacted(outcome.unwrap().items()[0].metrics()[0].reason().unwrap(), script);
    }
}

#[test]
fn a_workers_logs_and_errors_are_redacted_whole_and_its_output_is_not() {
    let by_line = r#"echo "$KEY" | while read -r part; do echo "$part"; done"#;
    for (script, keys, is_output) in [
        (format!("{by_line}; {by_line} >&2; exit 3"), 2, false),
        (format!("for n in $(seq 99); do {by_line}; done >&2; exit 3"), 99, false),
        (r#"printf '{"id":1,"error":"%15000s%s"}\n' "" "$ESCAPED""#.into(), 0, false),
        (r#"printf %s "$KEY" >&2; printf '{"id":1,"output":"%s"}\n' "$ESCAPED""#.into(), 1, true),
    ] {
        let logs = Arc::new(Mutex::new(String::new()));
        let kept = logs.clone();
        let workers =
            Workers::new(with_key(&format!("read -r line; {script}"))).on_log(move |log| {
                if let Log::Line(line) = log {
                    *kept.lock().unwrap() += line;
                }
            });
        let experiment = Experiment::new("workers", cases(&["1"]));
        let run = experiment.task(async |trial| workers.ask(&trial, &1).await);
        let result = results(run.run_blocking(serial())).remove(0);
        assert_eq!(result.contains("SECRET"), is_output, "{script} gave {result}");
        assert_eq!(*logs.lock().unwrap(), "[key]".repeat(keys), "{script}");
    }
}

#[test]
fn a_secret_is_redacted_whole_though_another_request_is_answered_in_the_middle_of_it() {
    for print in [r#"echo "$part""#, r#"echo "{\"log\":\"$part\",\"for\":2}""#] {
        let script = format!(
            r#"read -r line; read -r line; n=0; echo "$KEY" | while read -r part; do
                {print}; n=$((n + 1)); [ $n != 25 ] || {{ echo '{{"id":1,"output":1}}'; sleep 0.1; }}
            done; echo '{{"id":2,"output":2}}'"#
        );
        let logs = Arc::new(Mutex::new(Vec::new()));
        let kept = logs.clone();
        let workers = Workers::new(with_key(&script))
            .in_flight(2)
            .on_log(move |log| kept.lock().unwrap().push(log == Log::Line("[key]")));
        let run = workers::ask(&workers, &["1", "2"], Options::new("test", 2));
        assert_eq!(results(run), ["1", "2"]);
        assert_eq!(*logs.lock().unwrap(), [true], "{print}");
    }
}
