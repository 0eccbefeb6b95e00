use std::{future::poll_fn, pin::pin, task::Poll};

use trialrun::{Cancel, Experiment, ItemStatus, Retry, millis, runtime::block_on};

use super::*;

async fn start(program: &Program, values: &[&str], options: Options) -> Run {
    let experiment = Experiment::new("command", cases(values));
    experiment.task(async |trial| program.run(&trial, trial.case()).await).run(options).await
}

fn run(program: &Program, values: &[&str], options: Options) -> Run {
    block_on(start(program, values, options))
}

#[test]
fn stdout_less_one_line_end_is_the_output() {
    for (script, expected) in [
        ("cat", r#"{"b":12345678901234567890123,  "a":"é"}"#),
        (r"printf 'a\n\n'", "a\n"),
        (r"printf 'a\r\n'", "a"),
        (r"printf ' a\377'; echo noise >&2", " a\u{fffd}"),
        ("echo $TRIALRUN_CASE $TRIALRUN_TRIAL $TRIALRUN_ATTEMPT ${TRIALRUN_SEED:+s}", "1 1 1 s"),
    ] {
        let case = "{\"b\":12345678901234567890123,\n  \"a\":\"é\"}";
        assert_eq!(results(run(&sh(script), &[case], serial())), [expected], "{script}");
    }
}

#[test]
fn a_failure_keeps_the_tails() {
    let script = "seq 100000; echo first >&2; echo cause >&2; exit 3";
    let message = results(run(&sh(script), &["1"], serial())).remove(0);
    assert!(message.starts_with("!the command exited with status 3: cause\n"), "{message}");
    assert!(message.ends_with("100000\n--- stderr ---\nfirst\ncause"), "{message}");
    assert!(message.len() < 3000);
    assert!(results(run(&sh("kill -9 $$"), &["1"], serial()))[0].contains("SIGKILL"));
}

#[test]
fn a_missing_program_is_fatal() {
    let cause = fatal_cause(run(&Program::new("no such program"), &["1"], serial()));
    assert!(cause.contains("no such program") && cause.contains("not a shell line"), "{cause}");
}

#[test]
fn an_impossible_argument_fails_its_case_alone() {
    let options = serial().retry(Retry::attempts(3));
    let outcome = run(&Program::new("true").args(["a\0b"]), &["1"], options).unwrap();
    assert_eq!(outcome.items()[0].status(), ItemStatus::ExecutionFailed);
    assert_eq!(outcome.items()[0].attempt_count(), 1);
}

#[test]
fn full_pipes_never_deadlock() {
    let large = format!("\"{}\"", "x".repeat(1 << 20));
    for (script, length) in [
        ("echo unread", 6),
        ("cat", large.len()),
        ("head -c 1000000 /dev/zero >&2; yes | head -c 1000000; cat >/dev/null", 999_999),
    ] {
        assert_eq!(results(run(&sh(script), &[&large], serial()))[0].len(), length, "{script}");
    }
}

#[test]
fn a_long_output_comes_back_whole() {
    let expected: Vec<_> = (1..=100_000).map(|n| n.to_string()).collect();
    assert!(results(run(&sh("seq 100000"), &["1"], serial())) == [expected.join("\n")]);
}

#[test]
fn a_long_output_with_nowhere_to_wait_fails_no_trial() {
    let cause = fatal_cause(run(&sh("seq 100000").spill_dir("/dev/null/x"), &["1"], serial()));
    assert!(cause.contains("cannot keep a long text in /dev/null/x"), "{cause}");
}

#[test]
fn a_flood_fails_the_attempt_and_names_the_limit() {
    for (script, expected) in [
        ("yes", "!stdout is over the limit of 16 MiB"),
        ("yes >&2", "!stderr is over the limit of 256 MiB"),
    ] {
        assert_eq!(results(run(&sh(script), &["1"], serial())), [expected]);
    }
}

#[test]
fn a_background_child_that_holds_stdout_is_killed() {
    let life = Lifeline::new();
    let program = sh("exec 3>life; sleep 1000 & echo done").current_dir(life.folder());
    assert_eq!(results(run(&program, &["1"], serial())), ["done"]);
    assert_eq!(life.last_words(), "");
}

#[test]
fn a_timeout_ends_the_attempt() {
    let outcome = run(&sh("sleep 1000"), &["1"], serial().timeout(millis(20))).unwrap();
    assert_eq!(outcome.items()[0].status(), ItemStatus::TimedOut);
}

/// Polls `run` until its script holds `life`.
async fn until_held(life: &Lifeline, mut run: std::pin::Pin<&mut impl Future<Output = Run>>) {
    poll_fn(|cx| {
        assert!(run.as_mut().poll(cx).is_pending());
        cx.waker().wake_by_ref();
        std::thread::yield_now();
        if life.is_held() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

#[test]
fn a_stopped_command_may_clean_up_and_is_then_killed() {
    let (life, cancel) = (Lifeline::new(), Cancel::new());
    let script = "trap 'echo cleaned >&3' TERM; exec 3>life; while :; do sleep 0.05; done";
    let program = sh(script).current_dir(life.folder());
    let ended = block_on(async {
        let mut run = pin!(start(&program, &["1"], serial().cancel_on(&cancel)));
        until_held(&life, run.as_mut()).await;
        cancel.cancel();
        run.await
    });
    assert!(matches!(ended, Err(RunError::Canceled { .. })));
    assert_eq!(life.last_words(), "cleaned\n");
}

#[test]
fn dropping_the_run_kills_the_group() {
    let life = Lifeline::new();
    let program = sh("exec 3>life; sleep 1000 & sleep 1000").current_dir(life.folder());
    block_on(async { until_held(&life, pin!(start(&program, &["1"], serial()))).await });
    assert_eq!(life.last_words(), "");
}

#[test]
fn it_runs_in_parallel_under_tokio() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let experiment = Experiment::new("command", cases(&["1", "2", "3"]))
        .task(async |trial| Program::new("cat").run(&trial, trial.case()).await);
    let run = runtime.block_on(experiment.run_parallel(Options::new("test", 2)));
    assert_eq!(results(run), ["1", "2", "3"]);
}

#[test]
fn a_command_chooses_its_kind_of_error_with_both_a_status_and_a_reply() {
    use trialrun::ErrorKind::{Fatal, Ordinary, Throttled};

    let (busy, broken) =
        (r#"{"error": "busy", "retry_after": 2}"#, r#"{"error": "no key", "fatal": true}"#);
    for (line, status, kind) in [
        (busy, 75, Throttled(millis(2000))),
        (broken, 78, Fatal),
        (busy, 1, Ordinary),
        (broken, 1, Ordinary),
        ("75 failing", 75, Ordinary),
        (r#"{"error": "78 failing"}"#, 78, Ordinary),
    ] {
        let program = sh(&format!("echo log; echo '{line}'; exit {status}"));
        let experiment = Experiment::new("command", cases(&["1"]))
            .task(async |trial| Ok(program.run(&trial, &1).await.unwrap_err().kind() == kind));
        assert_eq!(
            experiment.run_blocking(serial()).unwrap().items()[0].output(),
            Some(&true),
            "{line}"
        );
    }
}
