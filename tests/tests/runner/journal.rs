//! Recording, replaying and resuming.

use std::{collections::BTreeMap, fs, path::Path};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize, Serializer, de::DeserializeOwned};
use serde_json::Value;
use trialrun::{
    Case, Cases, Correlation, Error, Event, Experiment, FairLimiter, Item, ItemStatus, Json,
    Metric, Options, Outcome, Published, Retry, RunError, Scope, ScopeProvider, SuccessRate, Trial,
    Usage, artifact,
    journal::{Buffer, Journal, JournalError, Recording},
    millis, seconds,
    sim::{Fault, Sim},
};
use trialrun_tests::host::Host;

use crate::support::{Log, Logged, json, numbers, options, sim_with_panics, statuses, substance};

/// Something of everything: retries, a permanent error, a timeout, a throttle, usage and a scope.
pub(crate) fn varied() -> Experiment<'static, u32, Vec<u32>> {
    numbers(6)
        .trials(2)
        .scope(Logged::to(&Log::default()))
        .metric(|case, output: &Vec<u32>| {
            Metric::new("ok", output[0] == *case).because("it \"echoes\"")
        })
        .score("ratio", |case, _| 1.0 / f64::from(*case))
        .measure("counts", |items| vec![Metric::new("items", items.len() as f64)])
        .policy(SuccessRate::of("ok").at_least(0.3))
}

pub(crate) async fn varied_task(trial: Trial<u32>) -> Result<Vec<u32>, Error> {
    trial.report(Usage::tokens(10, 2).cost(0.1));
    trial.sleep(millis(trial.seed() % 3)).await;
    match (trial.case(), trial.attempt()) {
        (1, _) => Err("always down".into()),
        (2, _) => Err(Error::permanent("bad request")),
        (3, _) => Err(Error::canceled()),
        (case, _) => Ok(vec![*case, trial.index()]),
    }
}

pub(crate) fn varied_options() -> Options {
    options(3)
        .retry(Retry::attempts(2).after(millis(2)).jitter())
        .limiter(FairLimiter::new(2).unwrap())
}

fn record(seed: u64, journal: Journal) -> Result<Outcome<u32, Vec<u32>>, RunError> {
    let sim = Sim::new(seed);
    sim.inject(|point| match (point.case_id, point.trial, point.attempt, point.stage) {
        ("5", 1, _, trialrun::sim::Stage::Attempt) => Some(Fault::Hang),
        ("6", 1, 1, trialrun::sim::Stage::Attempt) => {
            Some(Fault::Error(Error::throttled(seconds(1), "429")))
        }
        _ => None,
    });
    sim.run(varied().task(varied_task).journal(journal), varied_options().timeout(seconds(5)))
}

fn recorded() -> (Vec<u8>, Outcome<u32, Vec<u32>>) {
    let buffer = Buffer::new();
    let outcome = record(1, Journal::in_memory(&buffer)).unwrap();
    (buffer.to_vec(), outcome)
}

/// Changes the text of a journal and then mends its checksums.
pub(crate) fn forge(journal: &[u8], old: &str, new: &str) -> Vec<u8> {
    let text = str::from_utf8(journal).unwrap();
    assert!(text.contains(old));
    let mut chain = crc32fast::Hasher::new();
    let seal = |line: &str| {
        let body = line.rsplit_once(",\"crc\"").unwrap().0;
        chain.update(body.as_bytes());
        format!("{body},\"crc\":\"{:08x}\"}}\n", chain.clone().finalize())
    };
    text.replace(old, new).lines().map(seal).collect::<String>().into()
}

#[test]
fn one_seed_gives_one_journal_and_one_artifact() {
    let ((journal, outcome), (again, same)) = (recorded(), recorded());
    assert_eq!((journal, json(&outcome)), (again, json(&same)));
}

#[test]
fn a_run_on_real_threads_replays_to_the_same_bytes() {
    for host in [Host::Smol, Host::Tokio] {
        for parallel in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("journal.jsonl");
            let experiment = varied().trials(20).task(varied_task).journal(Journal::create(&path));
            // So short a timeout races with the tasks, and the replay must agree whoever won.
            let outcome =
                host.run(parallel, experiment, varied_options().timeout(millis(2))).unwrap();
            assert_eq!(json(&Recording::open(&path).unwrap().replay().unwrap()), json(&outcome));
        }
    }
}

#[test]
fn a_divergence_names_its_line_and_the_facts_still_give_the_outcome() {
    let (journal, outcome) = recorded();
    let forged = forge(&journal, "\"ruling\":\"timedOut\"", "\"ruling\":\"accepted\"");
    let line = str::from_utf8(&journal)
        .unwrap()
        .lines()
        .position(|it| it.contains("\"ruling\":\"timedOut\""));
    let error = Recording::from_bytes(&forged).unwrap().replay().unwrap_err();
    assert!(
        matches!(error, JournalError::Diverged { line: at, .. } if Some(at as usize - 1) == line),
        "{error}"
    );
    assert_eq!(
        json(&Recording::from_bytes(&forged).unwrap().into_outcome().unwrap()),
        json(&outcome)
    );
}

#[test]
fn a_journal_of_another_machine_gives_its_outcome_from_its_facts() {
    let (journal, outcome) = recorded();
    let other =
        forge(&forge(&journal, "\"machine\":1", "\"machine\":99"), "\"poll\"", "\"summon\"");
    assert_eq!(json(&Recording::from_bytes(&other).unwrap().replay().unwrap()), json(&outcome));
}

#[test]
fn a_call_that_this_machine_does_not_know_is_a_divergence_and_no_damage() {
    let recording = Recording::from_bytes(&forge(&recorded().0, "\"poll\"", "\"summon\"")).unwrap();
    let error = recording.replay().unwrap_err().to_string();
    assert!(error.contains("diverges at line 9: unknown variant `summon`"), "{error}");
}

#[test]
fn a_journal_cut_at_any_byte_opens_or_says_that_its_run_had_not_begun() {
    let buffer = Buffer::new();
    let experiment = numbers(2).task(async |_| Ok("é".to_string())).check("ok", |_, _| true);
    Sim::new(0).run(experiment.journal(Journal::in_memory(&buffer)), options(2)).unwrap();
    let journal = buffer.to_vec();
    let mut finished_so_far = None;
    for length in 0..journal.len() {
        match Recording::from_bytes(&journal[..length]) {
            Ok(recording) => {
                let finished = Some(recording.finished_items().count());
                assert!(finished >= finished_so_far && !recording.is_finished());
                finished_so_far = finished;
            }
            Err(error) => {
                assert!(matches!((error, finished_so_far), (JournalError::NotBegun { .. }, None)))
            }
        }
    }
    assert_eq!(finished_so_far, Some(2));
}

#[test]
fn a_run_cut_off_anywhere_resumes_to_the_same_result_and_replays() {
    let (journal, whole) = recorded();
    let ends = (0..journal.len()).filter(|&at| journal[at] == b'\n');
    for (seed, cut) in (0..).zip(ends.map(|end| end + 1 - end % 2 * 9)) {
        let buffer = Buffer::from(journal[..cut].to_vec());
        let resumed = record(seed, Journal::in_memory(&buffer)).unwrap();
        assert_eq!(substance(&resumed), substance(&whole), "cut at {cut}");
        assert_eq!(resumed.result.usage().input_tokens, whole.result.usage().input_tokens);
        assert_eq!(
            json(&Recording::from_bytes(&buffer.to_vec()).unwrap().replay().unwrap()),
            json(&resumed)
        );
    }
}

#[test]
fn damage_is_refused_with_its_line() {
    let text = String::from_utf8(recorded().0).unwrap();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let changed = lines[20].replacen("\"at\":", "\"at\":1", 1);
    for middle in [vec![&*changed], vec![], vec![lines[19], lines[20]], vec!["\n", lines[20]]] {
        let damaged = [&lines[..20], &middle, &lines[21..]].concat().concat();
        let error = Recording::from_bytes(damaged.as_bytes()).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the journal (in memory) is damaged at line 21: its checksum is wrong"
        );
    }
    let newer = text.replacen("\"version\":2", "\"version\":3", 1);
    assert!(matches!(
        Recording::from_bytes(newer.as_bytes()),
        Err(JournalError::Version { version: 3, .. })
    ));
}

#[test]
fn another_file_is_never_written_over() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.txt");
    fs::write(&path, "my notes").unwrap();
    assert!(
        record(0, Journal::create(&path))
            .unwrap_err()
            .to_string()
            .starts_with("cannot create the journal")
    );
    assert!(
        record(0, Journal::resume(&path))
            .unwrap_err()
            .to_string()
            .ends_with("is not a trialrun journal")
    );
    assert!(record(0, Journal::resume(folder.path().join("absent"))).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "my notes");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn two_runs_cannot_write_one_journal() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.jsonl");
    let experiment =
        numbers(1).task(async |_| Ok(record(0, Journal::resume(&path)).unwrap_err().to_string()));
    let outcome = Sim::new(0).run(experiment.journal(Journal::create(&path)), options(1)).unwrap();
    assert!(outcome.items()[0].output().unwrap().ends_with("is in use by another run"));
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing_that_was_reported() {
    for limit in (0..9000).step_by(450) {
        let (buffer, mut reported) = (Buffer::new(), 0);
        let task = async |trial: Trial<u32>| Ok(*trial.case());
        let watched = numbers(40)
            .task(task)
            .observe(|event, _| reported += usize::from(matches!(event, Event::Finished(_))));
        let error = Sim::new(0)
            .run(watched.journal(Journal::in_memory(&buffer.full_at(limit))), options(4));
        assert_eq!(
            error.unwrap_err().to_string(),
            "cannot write the journal (in memory): no storage space"
        );
        assert_eq!(
            Recording::from_bytes(&buffer.to_vec()).map_or(0, |it| it.finished_items().count()),
            reported
        );
        let resumed = Sim::new(0)
            .run(numbers(40).task(task).journal(Journal::in_memory(&buffer)), options(4));
        assert_eq!(statuses(&resumed.unwrap()), [ItemStatus::Succeeded; 40]);
    }
}

#[test]
fn a_fatal_attempt_uses_no_retry_and_an_output_is_not_made_twice() {
    let (buffer, calls) = (Buffer::new(), Mutex::new(Vec::new()));
    let run = |broken: &'static str| {
        let experiment = numbers(2).task(|trial| {
            calls.lock().push((*trial.case(), trial.attempt()));
            async move { if broken == "task" { Err(Error::fatal("401")) } else { Ok(()) } }
        });
        let judge = move |_, ()| async move {
            if broken == "judge" { Err(Error::fatal("401")) } else { Ok(vec![]) }
        };
        Sim::new(0).run(experiment.evaluate(judge).journal(Journal::in_memory(&buffer)), options(1))
    };
    assert!(run("task").is_err() && run("judge").is_err());
    let outcome = run("nothing").unwrap();
    assert_eq!(*calls.lock(), [(0, 1), (0, 2), (1, 1)]);
    assert_eq!(
        (statuses(&outcome), outcome.result.resumed_at.len()),
        (vec![ItemStatus::Succeeded; 2], 2)
    );
}

#[test]
fn errored_trials_get_more_attempts_only_when_asked_and_keep_their_history() {
    let buffer = Buffer::new();
    let run = |journal| {
        let experiment = numbers(2).task(async |trial| match (trial.case(), trial.attempt()) {
            (1, ..=3) => Err("down".into()),
            _ => Ok(()),
        });
        let outcome = Sim::new(0)
            .run(experiment.journal(journal), options(1).retry(Retry::attempts(2)))
            .unwrap();
        assert_eq!(
            json(&Recording::from_bytes(&buffer.to_vec()).unwrap().replay().unwrap()),
            json(&outcome)
        );
        outcome
            .items()
            .iter()
            .map(|item| (item.attempt_count(), item.output().is_some()))
            .collect::<Vec<_>>()
    };
    assert_eq!(run(Journal::in_memory(&buffer)), [(1, true), (2, false)]);
    assert_eq!(run(Journal::in_memory(&buffer)), [(1, true), (2, false)]);
    assert_eq!(run(Journal::in_memory(&buffer).retry_errors()), [(1, true), (4, true)]);
}

#[test]
fn resuming_matches_cases_by_id_and_names_what_changed() {
    let buffer = Buffer::new();
    let run = |cases: &[(&str, u32)], model: &str, options| {
        let cases = Cases::new("cases", cases.iter().map(|&(id, value)| Case::new(id, value)));
        let experiment = Experiment::new("test", cases).task(async |trial| Ok(*trial.case()));
        let result = Sim::new(0)
            .run(experiment.journal(Journal::in_memory(&buffer).setting("model", model)), options);
        result.map(|outcome| substance(&outcome)).map_err(|error| error.to_string())
    };
    let first = run(&[("a", 1), ("b", 2), ("c", 3)], "small", options(1));
    assert_eq!(run(&[("c", 3), ("a", 1), ("b", 2)], "small", options(9)), first);
    let before = buffer.to_vec();
    assert_eq!(
        run(&[("a", 2), ("b", 2), ("d", 3)], "large", options(1).timeout(seconds(5))).unwrap_err(),
        "(in memory) was written for another set-up: model was \"small\" and is now \"large\"; \
         the attempt timeout in seconds was unset and is now 5.0; \
         case \"d\" is new; case \"a\" has changed; case \"c\" is gone"
    );
    assert_eq!(buffer.to_vec(), before);
}

#[test]
fn a_large_json_output_moves_into_the_journal() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.jsonl");
    let text = |case: u32| "é\n".repeat(case as usize * 1000);
    let experiment = numbers(3)
        .task(async |trial| Ok(Json::new(&[text(*trial.case())])?))
        .check("whole", |case, output| output.parse::<[String; 1]>().unwrap() == [text(*case)]);
    let outcome = Sim::new(0).run(experiment.journal(Journal::create(&path)), options(2)).unwrap();
    let replayed = Recording::open(&path).unwrap().replay().unwrap();
    assert!(outcome.items().iter().all(|item| item.metrics()[0].as_bool() == Some(true)));
    for output in [outcome.items()[2].output(), replayed.items()[2].output()] {
        assert_eq!(format!("{:?}", output.unwrap()), "<8004 bytes of JSON in a journal>");
    }
    assert_eq!(json(&replayed), json(&outcome));
}

/// Runs two trials, and gives why the second, whose output is `unfit`, stopped the run. Then mends
/// that one and resumes.
fn refusal_of<O>(fit: O, unfit: O) -> String
where
    O: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let buffer = Buffer::new();
    let run = |outputs: [&O; 2]| {
        let experiment = numbers(2).task(async |trial| Ok(outputs[*trial.case() as usize].clone()));
        sim_with_panics().run(experiment.journal(Journal::in_memory(&buffer)), options(1))
    };
    let Err(RunError::Fatal { cause, .. }) = run([&fit, &unfit]) else {
        panic!("it has a verdict")
    };
    // The first trial is kept, so it never gives this output.
    let resumed = run([&unfit, &fit]).unwrap();
    assert_eq!(statuses(&resumed), [ItemStatus::Succeeded; 2]);
    let replayed = Recording::from_bytes(&buffer.to_vec()).unwrap().replay().unwrap();
    assert_eq!(json(&replayed), json(&resumed));
    cause
}

/// Deeper than `serde_json` reads.
fn too_deep() -> Value {
    (0..200).fold(Value::Null, |inner, _| Value::Array(vec![inner]))
}

#[derive(Clone, Deserialize)]
struct Touchy(bool);

impl Serialize for Touchy {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        assert!(!self.0, "touched");
        self.0.serialize(to)
    }
}

#[test]
fn an_output_that_would_not_come_back_stops_the_run_resumably() {
    let not_finite = "an output does not fit the journal: it cannot be read back from JSON: \
                      invalid type: null, expected f64";
    for (refusal, expected) in [
        (refusal_of(0.5, f64::NAN), not_finite),
        (refusal_of(vec![0.5], vec![f64::INFINITY]), "(JSON has null for NaN and infinity)"),
        (refusal_of(Value::Null, too_deep()), "recursion limit"),
        (refusal_of(BTreeMap::new(), BTreeMap::from([((1, 2), 3)])), "key must be a string"),
        (refusal_of(Touchy(false), Touchy(true)), "panicked: touched"),
    ] {
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_setting_that_would_not_come_back_is_refused_before_any_trial() {
    let buffer = Buffer::new();
    let error = record(0, Journal::in_memory(&buffer).setting("schema", too_deep())).unwrap_err();
    assert!(error.to_string().starts_with("a setting does not fit the journal"), "{error}");
    record(0, Journal::in_memory(&buffer)).unwrap();
}

/// These files were written by the first release. They must never be changed or written again.
#[test]
fn stored_files_of_version_1_open_whole() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("stored");
    let expected = fs::read_to_string(stored.join("outcome-v4.json")).unwrap();
    let journal = fs::read(stored.join("journal-v1.jsonl")).unwrap();
    assert_eq!(json(&Recording::from_bytes(&journal).unwrap().replay().unwrap()), expected);
    let outcome: Outcome<u32, Vec<u32>> = artifact::read(expected.as_bytes()).unwrap();
    assert_eq!(json(&outcome), expected);
    let half = Buffer::from(journal[..journal.len() / 2].to_vec());
    assert_eq!(substance(&record(0, Journal::in_memory(&half)).unwrap()), substance(&outcome));
}

/// Takes a second to complete, and says how many correlations the item already had.
struct Counting;

impl ScopeProvider<u32, u32> for Counting {
    type Scope = Completing;

    fn name(&self) -> &str {
        "counting"
    }

    async fn enter(&self, trial: Trial<u32>) -> Result<Completing, Error> {
        Ok(Completing(trial))
    }
}

struct Completing(Trial<u32>);

impl Scope<u32, u32> for Completing {
    async fn complete(
        &mut self,
        item: &Item<u32, u32>,
    ) -> Result<(Published, Vec<Correlation>), Error> {
        self.0.sleep(seconds(1)).await;
        let earlier = item.correlations().count().to_string();
        Ok((Published::Succeeded, vec![Correlation::new("counting", "earlier", earlier)]))
    }
}

#[test]
fn a_scope_that_completed_despite_a_stop_finds_its_correlations_on_resume() {
    let folder = tempfile::tempdir().unwrap();
    let run = |is_broken: bool| {
        let journal = Journal::create_or_resume(folder.path().join("journal.jsonl"));
        let experiment = Experiment::new("stopped", Cases::numbered("two", [0, 1]))
            .scope(Counting)
            .journal(journal)
            .task(async |trial| {
                trial.sleep(millis((*trial.case()).into())).await;
                if is_broken && *trial.case() == 1 { Err(Error::fatal("broken")) } else { Ok(0) }
            });
        Sim::new(1).run(experiment, Options::new("run", 2))
    };
    assert!(matches!(run(true), Err(RunError::Fatal { .. })));
    let outcome = run(false).unwrap();
    let earlier = outcome.items().iter().flat_map(Item::correlations).map(|it| it.value.as_str());
    assert_eq!(earlier.collect::<Vec<_>>(), ["1", "0"]);
}

#[test]
fn scoring_again_counts_only_what_the_new_evaluators_spend() {
    let (buffer, sim) = (Buffer::new(), Sim::new(0));
    let judged = || {
        numbers::<u32>(1).evaluate(async |trial, _| {
            trial.report(trialrun::Usage::tokens(10, 0));
            Ok(Vec::new())
        })
    };
    sim.run(judged().task(async |_| Ok(0)).journal(Journal::in_memory(&buffer)), options(1))
        .unwrap();
    let recording = Recording::from_bytes(&buffer.to_vec()).unwrap();
    let again = sim.block_on(judged().rescore(recording, options(1).runtime(sim.clone())));
    assert_eq!(again.unwrap().unwrap().result.usage().input_tokens, 10);
}

#[test]
fn no_crash_mixes_the_metrics_of_two_evaluators() {
    let run = |journal: Journal, lenient: bool| {
        let journal = journal.setting("judge", lenient).evaluator_settings("judge");
        let experiment = numbers(3).task(async |_| Ok(())).check("good", move |_, ()| lenient);
        let outcome = Sim::new(0).run(experiment.journal(journal), options(1)).ok()?;
        let passes = outcome.items().iter().filter(|it| it.metrics()[0].as_bool() == Some(true));
        Some(passes.count())
    };
    let buffer = Buffer::new();
    assert_eq!(run(Journal::in_memory(&buffer), false), Some(0));
    let start = buffer.to_vec().len();
    assert_eq!(run(Journal::in_memory(&buffer).evaluate_again(), true), Some(3));
    let bytes = buffer.to_vec();
    for end in (start..=bytes.len()).filter(|end| bytes[end - 1] == b'\n') {
        let resume = |lenient| run(Journal::in_memory(&bytes[..end].to_vec().into()), lenient);
        let passes = [resume(false), resume(true)];
        assert!(matches!(passes, [Some(0), None] | [None, Some(3)] | [Some(0), Some(3)]));
    }
}
