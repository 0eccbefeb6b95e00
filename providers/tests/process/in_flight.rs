//! Workers that hold many requests.

use std::sync::{Arc, Mutex};

use trialrun::{Experiment, ItemStatus, runtime::block_on, seconds};
use trialrun_providers::process::{AttemptDirs, Log, Role, Workers};

use super::{
    workers::{ask, worker},
    *,
};

/// The first worker dies once it holds four requests, and leaves a file in the folder of each. The
/// others run `each`.
fn after_a_crash(each: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let each = format!(
        r#"dir=${{line##*:\"}}; dir=${{dir%\"*}}
        [ -e died ] || {{ touch "$dir/old"; [ $n = 4 ] || continue; touch died; kill -9 $$; }}
        {each}"#
    );
    let program = worker("", &each).current_dir(folder.path()).attempt_dirs(&AttemptDirs::new());
    ask(&Workers::new(program).in_flight(4), &["1", "2", "3", "4"], Options::new("test", 4))
}

const LIST_DIR: &str = r#"reply "\"output\":\"$(ls "$dir" 2>&1)\"""#;

#[test]
fn one_process_answers_in_any_order() {
    let each = r#"all="$line
$all"; [ $n = 3 ] || continue
        printf %s "$all" | while read -r line; do reply "\"output\":$line"; done"#;
    let workers = Workers::new(worker("", each)).in_flight(3);
    let outputs = results(ask(&workers, &["7", "8", "9"], Options::new("test", 3)));
    for (output, case) in outputs.iter().zip(7..) {
        assert!(output.contains(&format!(r#""case":{case},"#)), "{outputs:?}");
    }
}

/// The neighbour starts half-way to the timeout, and is answered only after the cancel.
#[test]
fn a_timeout_harms_no_neighbour_and_late_and_repeated_replies_are_harmless() {
    let each = r#"case $line in
        *'"case":"hangs"'*) ;;
        *'"case":"slow"'*) sleep 2; reply "\"output\":$$";;
        *'"case":"neighbour"'*) neighbour=$line;;
        '{"id":1,"cancel":true}') reply '"output":"late"'; reply '"output":"later"'
            line=$neighbour; reply "\"output\":$$"; reply '"error":"again"';;
        *) reply "\"output\":$$";; esac"#;
    let cases = [r#""hangs""#, r#""slow""#, r#""neighbour""#, "4", "5"];
    let workers = Workers::new(worker("", each)).in_flight(2);
    let outcome = ask(&workers, &cases, Options::new("test", 2).timeout(seconds(4))).unwrap();
    assert_eq!(outcome.items()[0].status(), ItemStatus::TimedOut);
    let pids =
        Vec::from_iter(results(Ok(outcome))[1..].iter().map(|it| it.parse::<u32>().unwrap()));
    assert_eq!(pids, [pids[0]; 4]);
}

#[test]
fn a_worker_that_has_stopped_answering_is_replaced() {
    let each = r#"case $line in *'"case":1'*) sleep 1000;; esac; reply "\"output\":$n""#;
    let workers = Workers::new(worker("", each)).in_flight(8);
    assert_eq!(results(ask(&workers, &["1", "2"], serial().timeout(seconds(1))))[1], "1");
}

#[test]
fn only_the_request_that_kills_a_worker_fails_and_the_others_start_afresh() {
    for (crime, failure) in [
        ("echo boom >&2; exit 7", "!the worker exited with status 7: boom"),
        ("cat /dev/zero", "!a line is over the limit of 16 MiB"),
    ] {
        let each = format!(r#"case $line in *'"case":3'*) {crime};; esac; {LIST_DIR}"#);
        assert_eq!(results(after_a_crash(&each)), ["", "", failure, ""]);
    }
}

#[test]
fn a_crash_that_does_not_come_again_counts_as_one_unknown_trial() {
    let outcome = after_a_crash(LIST_DIR).unwrap();
    let others = outcome.items().iter().filter(|item| item.status() != ItemStatus::Succeeded);
    let [item] = Vec::from_iter(others)[..] else { panic!("{outcome}") };
    assert_eq!(item.status(), ItemStatus::EvaluationFailed);
    assert!(item.failure().unwrap().message().contains("SIGKILL"));
}

#[test]
fn limits_hold_for_each_request() {
    let folder = tempfile::tempdir().unwrap();
    let script = "import asyncio, json
async def answer(case):
    await asyncio.sleep(0.05)
    if case == 'error': raise ValueError('word ' * 10_000)
    return {'long': 'x' * (17 << 20), 'deep': json.loads('[' * 101 + ']' * 101)}.get(case, case)";
    fs::write(folder.path().join("agent.py"), script).unwrap();
    let python = Program::new("python3").current_dir(folder.path());
    let workers = Workers::python(python, "agent:answer", Role::Task);
    let cases = [r#""long""#, r#""deep""#, r#""error""#, "4"];
    let results = results(ask(&workers, &cases, Options::new("test", 4)));
    assert_eq!(results[0], "!a line is over the limit of 16 MiB");
    assert_eq!(results[1], "!the output nests deeper than the limit of 100");
    assert!(results[2].starts_with("!ValueError: word") && results[2].len() < 17 << 10);
    assert_eq!(results[3], "4");
}

#[test]
fn a_log_has_its_trial_where_that_is_known() {
    let each = r#"echo plain; echo '{"log":"named","for":1}'; echo '{"log":"own","level":1}'"#;
    let answers = r#"reply '"output":1'; line='{"id":1,'; reply '"output":1'"#;
    let shared = format!("[ $n = 2 ] || continue; {each}; {answers}");
    let alone = format!(r#"{each}; reply '"output":1'"#);
    let own = r#"{"log":"own","level":1}"#;
    for (each, cases, expected) in [
        (alone, &["0"][..], [("named", Some("1")), ("plain", Some("1")), (own, Some("1"))]),
        (shared, &["0", "0"], [("named", Some("1")), ("plain", None), (own, None)]),
    ] {
        let logs = Arc::new(Mutex::new(Vec::new()));
        let kept = logs.clone();
        let workers = Workers::new(worker("", &each)).on_log_with_origin(move |log, origin| {
            let Log::Line(line) = log else { panic!("{log:?}") };
            kept.lock().unwrap().push((line.to_owned(), origin.map(|it| it.case_id.clone())));
        });
        let workers = workers.in_flight(2);
        ask(&workers, cases, Options::new("test", 2)).unwrap();
        block_on(workers.close());
        logs.lock().unwrap().sort();
        assert_eq!(*logs.lock().unwrap(), expected.map(|it| (it.0.into(), it.1.map(Into::into))));
    }
}

#[test]
fn a_run_on_several_threads_shares_the_workers() {
    let workers = Arc::new(Workers::new(worker("", r#"reply "\"output\":$line""#)).in_flight(8));
    let experiment = Experiment::new("threads", cases(&["0"; 500])).task(move |trial| {
        let workers = workers.clone();
        async move { workers.ask(&trial, &trial.sequence()).await }
    });
    let threads = tokio::runtime::Builder::new_multi_thread().enable_time().build().unwrap();
    let options =
        Options::new("test", 32).runtime(trialrun::runtime::Tokio::new(threads.handle().clone()));
    let outputs = results(threads.block_on(experiment.run_parallel(options)));
    assert!(outputs.iter().zip(0..).all(|(it, n)| it.contains(&format!(r#""case":{n},"#))));
}

/// Each call is within the timeout only if it is not charged for the others' blocks.
#[test]
fn a_blocked_loop_counts_toward_the_latency_of_other_calls_but_not_their_timeouts() {
    let folder = tempfile::tempdir().unwrap();
    let script = "import asyncio, time
came = []
async def answer(case):
    came.append(case)
    while len(came) < 4: await asyncio.sleep(0.01)
    await asyncio.sleep(0.2)
    if case == 'blocks': time.sleep(2)
    await asyncio.sleep(1000 if case == 'hangs' else 0.2)
    return case";
    fs::write(folder.path().join("agent.py"), script).unwrap();
    let python = Program::new("python3").current_dir(folder.path());
    let workers = Workers::python(python, "agent:answer", Role::Task);
    let cases = [r#""blocks""#, r#""blocks""#, r#""waits""#, r#""hangs""#];
    let outcome = ask(&workers, &cases, Options::new("test", 4).timeout(seconds(4))).unwrap();
    let statuses = Vec::from_iter(outcome.items().iter().map(Item::status));
    assert_eq!(statuses[..3], [ItemStatus::Succeeded; 3]);
    assert_eq!(statuses[3], ItemStatus::TimedOut);
    assert!(outcome.items()[2].attempts().next().unwrap().duration > seconds(4));
}
