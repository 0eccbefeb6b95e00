use std::sync::{Arc, Mutex};

use trialrun::{AttemptStatus, Experiment, Retry, Usage, millis, runtime::block_on, seconds};
use trialrun_providers::process::{Log, Workers};

use super::*;

/// A worker that runs `before` once and `each` for each request, in which `reply` answers.
pub(super) fn worker(before: &str, each: &str) -> Program {
    sh(&format!(
        r#"reply() {{ printf '%s,%s}}\n' "${{line%%,*}}" "$1"; }}
        {before}
        n=0; while read -r line; do n=$((n + 1)); {each}; done"#
    ))
}

pub(super) fn ask(workers: &Workers, values: &[&str], options: Options) -> Run {
    let experiment = Experiment::new("workers", cases(values));
    experiment.task(async |trial| workers.ask(&trial, trial.case()).await).run_blocking(options)
}

fn run(each: &str, values: &[&str], options: Options) -> Run {
    ask(&Workers::new(worker("", each)), values, options)
}

#[test]
fn one_worker_answers_request_after_request() {
    let outputs = results(run(r#"reply "\"output\":[$n,$line]""#, &["{\n\"a\":1}", "2"], serial()));
    assert!(outputs[0].starts_with(r#"[1,{"id":1,"case":{"a":1},"trial":1,"attempt":1,"seed":"#));
    assert!(outputs[1].starts_with(r#"[2,{"id":2,"case":2,"#), "{outputs:?}");
}

#[test]
fn replies_are_read_exactly() {
    let deep = format!(r#""output":{}{}"#, "[".repeat(101), "]".repeat(101));
    let brackets = format!(r#""output":["\"{}"]"#, "[".repeat(200));
    for (reply, expected) in [
        (r#""output":null"#, "null"),
        (r#""output":1.10,"error":null"#, "1.10"),
        (&brackets, r#"["\"[[["#),
        (r#""error":"no luck","output":1"#, "!no luck"),
        (r#""error":{"code":7}"#, r#"!{"code":7}"#),
        (r#""output":NaN"#, "!the reply is not valid JSON"),
        (r#""output":1,"usage":{"cost":"free"}"#, "1"),
        (r#""error":false"#, "!false"),
        (r#""error":"x","retry_after":-1"#, r#"!the reply has a bad "retry_after""#),
        (&deep, "!the output nests deeper than the limit of 100"),
    ] {
        let result = results(run(&format!("reply '{reply}'"), &["1"], serial())).remove(0);
        assert!(result.starts_with(expected), "{reply} gave {result}");
    }
}

#[test]
fn errors_have_their_kinds_and_usage_is_kept() {
    let each = r#"case $n in
        1) reply '"error":"slow down","retry_after":0.001';;
        2) reply '"error":"again","usage":{"prompt_tokens":3,"completion_tokens":4,"cost":0.5}';;
        *) reply '"error":"never","permanent":true';; esac"#;
    let outcome = run(each, &["1"], serial().retry(Retry::attempts(9))).unwrap();
    let throttled: Vec<_> = outcome.items()[0].attempts().map(|it| it.is_throttled()).collect();
    assert_eq!(throttled, [true, false, false]);
    assert_eq!(outcome.result.usage(), Usage::tokens(3, 4).cost(0.5));

    let fatal = run(r#"reply '"error":"bad key","fatal":true'"#, &["1"], serial());
    assert!(fatal_cause(fatal).contains("bad key"));
}

#[test]
fn other_lines_and_stale_replies_are_logs() {
    let each =
        r#"echo hello; echo '{"id":99,"output":"stale"}'; reply '"note":1'; reply '"output":1'"#;
    let logs = Arc::new(Mutex::new(Vec::new()));
    let kept = logs.clone();
    let workers = Workers::new(worker("", each)).on_log(move |log| {
        kept.lock().unwrap().push(matches!(log, Log::NearReply(_)));
    });
    assert_eq!(results(ask(&workers, &["1"], serial())), ["1"]);
    assert_eq!(*logs.lock().unwrap(), [false, false, true]);
}

#[test]
fn a_worker_that_dies_fails_that_attempt_and_is_replaced() {
    let each = r#"[ $n = 3 ] && { printf boom >&2; exit 7; }; reply "\"output\":$n""#;
    let died = "!the worker exited with status 7: boom";
    assert_eq!(results(run(each, &["0"; 7], serial())), ["1", "2", died, "1", "2", died, "1"]);
}

#[test]
fn a_worker_that_leaves_between_requests_fails_none() {
    assert_eq!(results(run(r#"reply '"output":1'; exit"#, &["0"; 20], serial())), ["1"; 20]);
}

#[test]
fn a_worker_that_times_out_is_replaced() {
    let each = r#"case $line in *'"attempt":1'*) sleep 1000;; esac; reply "\"output\":$n""#;
    let outcome =
        run(each, &["0"], serial().timeout(seconds(1)).retry(Retry::attempts(2))).unwrap();
    let statuses: Vec<_> = outcome.items()[0].attempts().map(|it| it.status()).collect();
    assert_eq!(statuses, [AttemptStatus::TimedOut, AttemptStatus::Succeeded]);
    assert_eq!(results(Ok(outcome)), ["1"]);
}

#[test]
fn starting_is_outside_the_timeout() {
    let workers = Workers::new(worker("sleep 1.5", r#"reply '"output":1'"#));
    assert_eq!(results(ask(&workers, &["0"], serial().timeout(seconds(1)))), ["1"]);
}

#[test]
fn a_worker_that_does_not_start_is_fatal() {
    let workers = Workers::new(sh("echo 'No module named agent' >&2; exit 1"));
    let cause = fatal_cause(ask(&workers, &["0"], serial()));
    assert!(cause.contains("status 1 on start-up: No module named agent"), "{cause}");

    let workers = Workers::new(sh("sleep 1000")).start_timeout(millis(20));
    let cause = fatal_cause(ask(&workers, &["0"], serial()));
    assert!(cause.contains("did not read its stdin within 20ms"), "{cause}");
    assert!(cause.contains("start_timeout") && cause.contains("-j"), "{cause}");
}

#[test]
fn an_endless_line_fails_the_attempt_and_names_the_limit() {
    let failure = "!a line is over the limit of 16 MiB";
    assert_eq!(results(run("cat /dev/zero", &["0"], serial())), [failure]);
}

#[test]
fn requests_and_replies_may_be_larger_than_a_pipe() {
    let large = format!("\"{}\"", "x".repeat(100_000));
    let outputs = results(run(r#"reply "\"output\":$line""#, &[&large, &large], serial()));
    assert!(outputs.iter().all(|output| output.contains(&large)));
}

#[test]
fn no_worker_outlives_its_pool() {
    for (closes, last_words) in [(true, "bye\n"), (false, "")] {
        let life = Lifeline::new();
        let program =
            worker("exec 3>life; trap 'echo bye >&3' EXIT; sleep 1000 &", r#"reply '"output":1'"#);
        let workers = Workers::new(program.current_dir(life.folder()));
        assert_eq!(results(ask(&workers, &["0"], serial())), ["1"]);
        if closes {
            block_on(workers.close());
        }
        drop(workers);
        assert_eq!(life.last_words(), last_words);
    }
}

#[test]
fn slow_replies_get_a_worker_for_each_slot() {
    // No worker replies until all have a request.
    let slots = std::thread::available_parallelism().unwrap().get() + 3;
    let each = format!(
        r#"touch $$; until [ $(ls | wc -l) = {slots} ]; do sleep 0.02; done; reply '"output":1'"#
    );
    let folder = tempfile::tempdir().unwrap();
    let workers = Workers::new(worker("", &each).current_dir(folder.path()));
    let options = Options::new("test", slots as u32).timeout(seconds(60));
    assert_eq!(results(ask(&workers, &vec!["0"; slots], options)), vec!["1"; slots]);
}

#[test]
fn quick_replies_share_workers_however_long_the_queue() {
    let outputs =
        results(run(r#"reply "\"output\":$$""#, &["0"; 5000], Options::new("test", 2000)));
    let workers: std::collections::HashSet<_> = outputs.iter().collect();
    assert!(outputs.iter().all(|pid| pid.parse::<u32>().is_ok()));
    assert!(workers.len() < 500, "{} workers", workers.len());
}

#[test]
fn a_worker_that_is_slow_to_start_holds_back_further_starts() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let folder = tempfile::tempdir().unwrap();
    let workers = Workers::new(sh("touch $$; sleep 1000").current_dir(folder.path()));
    let options = Options::new("test", 4 * cores as u32);
    fatal_cause(ask(&workers.start_timeout(millis(500)), &vec!["0"; 4 * cores], options));
    // A start may follow each failure before the run has stopped.
    assert!(fs::read_dir(folder.path()).unwrap().count() <= 2 * cores);
}

#[test]
fn a_misprinted_reply_fails_without_a_timeout_unless_a_proper_one_follows() {
    let spread = r#"printf '{\n  "id": 1,\n  "output": 1\n}\n'"#;
    for (each, expected) in [
        (r#"printf thinking...; reply '"output":1'"#, "!the reply follows other text on its line"),
        (spread, "!the reply is spread over several lines"),
        (&format!(r#"{spread}; cat; reply '"output":2'"#), "2"),
    ] {
        let result = results(run(each, &["0"], serial())).remove(0);
        assert!(result.starts_with(expected), "{each} gave {result}");
    }
}

#[test]
fn a_timeout_gives_a_hint_and_the_last_logs() {
    let workers = Workers::new(sh("echo loaded >&2; cat >/dev/null"));
    let outcome = ask(&workers, &["0"], serial().timeout(millis(100))).unwrap();
    assert_eq!(outcome.items()[0].attempts().next().unwrap().status(), AttemptStatus::TimedOut);
    let result = results(Ok(outcome)).remove(0);
    assert!(result.contains("not all of stdin") && result.ends_with("\nloaded"), "{result}");
}

#[test]
fn like_replies_that_are_not_json_share_their_first_line() {
    let results = results(run(r#"reply '"output":NaN'"#, &["0"; 10], serial()));
    assert_eq!(results[0].lines().next(), results[9].lines().next());
}

#[test]
fn long_lines_come_back_whole_and_long_errors_are_cut() {
    let numbers = (1..=50_000).map(|n| n.to_string()).collect::<Vec<_>>().join(" ");
    let each = r#"all=$(seq -s ' ' 50000); echo "$all"; echo "$all" >&2
        [ $n = 1 ] && key=output || key=error; reply "\"$key\":\"$all\"""#;
    let logs = Arc::new(Mutex::new(Vec::new()));
    let (kept, expected) = (logs.clone(), numbers.clone());
    let workers = Workers::new(worker("", each))
        .on_log(move |log| kept.lock().unwrap().push(log == Log::Line(&expected)));
    let results = results(ask(&workers, &["0"; 2], serial()));
    block_on(workers.close());
    assert_eq!(*logs.lock().unwrap(), [true; 4]);
    assert!(results[0] == numbers);
    assert!(results[1].starts_with("!1 2 3 ") && results[1].ends_with(" 3497 3498 …"));
}
