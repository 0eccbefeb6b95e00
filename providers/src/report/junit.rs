//! JUnit XML: a suite of gates, which holds the verdict, and a suite of cases, which holds their results.

use std::{
    io::{self, Write},
    time::Duration,
};

use quick_junit::{
    NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite, XmlString,
};
use serde::Serialize;
use trialrun::{
    Attempt, Decision, Item, RunResult,
    measure::Scoring,
    policy::PolicyResult,
    summary::{counted, message},
    view::{TrialResult, View},
};

use super::{
    numbers::count,
    text::{Excerpt, clipped, escaped},
};

/// How many trials and retries of a case are described, and how many bytes of each text.
const TRIALS: usize = 5;
const RETRIES: usize = 20;
const TEXT: usize = 1000;

pub(super) fn write<C, O: Serialize>(view: &View<'_, C, O>, mut out: impl Write) -> io::Result<()> {
    let run = view.run;
    let notes = run.replay_note().into_iter().chain(run.conditions.notes.iter().cloned());
    let notes = String::from_iter(notes.map(|note| format!("; {note}")));
    let gates = run.policies.iter().map(|policy| Ok(gate(policy, &notes)));
    let cases = view.cases().map(|it| case(&view.scoring, it.items));
    let mut report = Report::new(xml(&run.experiment));
    report.add_test_suites([suite(run, "gates", gates)?, suite(run, "cases", cases)?]);
    report.set_time(run.duration);
    // Given the writer, the library would hide the kind of its error, such as a closed pipe.
    out.write_all(report.to_string().map_err(io::Error::other)?.as_bytes())
}

fn suite<C, O>(
    run: &RunResult<C, O>,
    kind: &str,
    tests: impl Iterator<Item = io::Result<TestCase>>,
) -> io::Result<TestSuite> {
    let name = xml(&format!("{}.{kind}", run.experiment));
    let mut suite = TestSuite::new(name.clone());
    for test in tests {
        let mut test = test?;
        test.classname = Some(name.clone());
        suite.add_test_case(test);
    }
    suite.timestamp = run.started_at.to_string().parse().ok();
    suite.set_time(suite.test_cases.iter().filter_map(|test| test.time).sum());
    suite.add_property(("run_id", &*escaped(&run.run_id)));
    suite.add_property(("decision", &*run.decision().to_string()));
    Ok(suite)
}

/// A required gate succeeds only if it passed. An optional one that did not is skipped.
fn gate(policy: &PolicyResult, notes: &str) -> TestCase {
    let mut status = match policy.decision {
        Decision::Passed => TestCaseStatus::success(),
        _ if !policy.required => TestCaseStatus::skipped(),
        _ if policy.failure.is_some() => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let said = xml(&format!("{}: {}{notes}", policy.decision, policy.reason()));
    status.set_type(policy.decision.to_string()).set_message(&*said).set_description(&*said);
    let mut test = TestCase::new(xml(&policy.name), status);
    test.set_time(Duration::ZERO).add_property(("reason", &*said));
    test
}

/// A case is a failure if an output fell short, and else an error if any trial did not pass.
fn case<C, O: Serialize>(scoring: &Scoring, items: &[Item<C, O>]) -> io::Result<TestCase> {
    let results = items.iter().map(|item| (scoring.result(item), item));
    let mut missed = Vec::from_iter(results.filter(|&(result, _)| result != TrialResult::Passed));
    missed.sort_by_key(|&(result, _)| result != TrialResult::Failed);
    let mut status = match missed.first() {
        None => TestCaseStatus::success(),
        Some(&(result, item)) => {
            let kind = if result == TrialResult::Failed {
                NonSuccessKind::Failure
            } else {
                NonSuccessKind::Error
            };
            let why = scoring.why(item).map(|why| format!(": {}", clipped(why, 200)));
            let (all, why) = (counted(count(items.len()), "trial"), why.unwrap_or_default());
            let mut status = TestCaseStatus::non_success(kind);
            status.set_type(result.name()).set_description(xml(&describe(scoring, &missed)?));
            status.set_message(xml(&format!("{} of {all} did not pass{why}", missed.len())));
            status
        }
    };
    status.add_reruns(items.iter().flat_map(retries).take(RETRIES));
    let mut test = TestCase::new(xml(&items[0].case().id), status);
    test.set_time(items.iter().flat_map(Item::attempts).map(|attempt| attempt.duration).sum());
    Ok(test)
}

fn describe<C, O: Serialize>(
    scoring: &Scoring,
    missed: &[(TrialResult, &Item<C, O>)],
) -> io::Result<String> {
    let mut lines = Vec::new();
    for &(result, item) in missed.iter().take(TRIALS) {
        lines.push(format!("trial {}: {}", item.trial(), result.name()));
        lines.extend(scoring.why(item).map(|why| format!("  why: {}", clipped(why, TEXT))));
        if let Some(output) = item.output() {
            lines.push(format!("  output: {}", Excerpt::of(output, TEXT)?));
        }
    }
    if missed.len() > TRIALS {
        lines.push(format!("and {}", counted(count(missed.len() - TRIALS), "more trial")));
    }
    Ok(lines.join("\n"))
}

/// The attempts that failed and were followed by another, as Maven Surefire reports them. Each is a
/// failure, not an error, since Jenkins and other readers know only `flakyFailure`.
fn retries<C, O>(item: &Item<C, O>) -> impl Iterator<Item = TestRerun> {
    let earlier = item.attempts().take((item.attempt_count() as usize).saturating_sub(1));
    earlier.filter(Attempt::counts).filter_map(|attempt| {
        let failure = attempt.failure?;
        let said = format!("trial {}: {}", item.trial(), clipped(message(&failure), TEXT));
        let mut rerun = TestRerun::new(NonSuccessKind::Failure);
        rerun.set_type(xml(failure.type_name())).set_message(xml(&said)).set_time(attempt.duration);
        Some(rerun)
    })
}

/// The library would drop tabs and escape sequences, which can make two names one.
fn xml(text: &str) -> XmlString {
    escaped(text).replace('\t', r"\t").into()
}
