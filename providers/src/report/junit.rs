//! JUnit XML: a suite of gates, which holds the verdict, and a suite of cases, which holds the facts.

use std::{
    io::{self, Write},
    time::Duration,
};

use quick_junit::{
    NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite, XmlString,
};
use serde::Serialize;
use trialrun::{Attempt, Decision, Item, RunResult, policy::PolicyResult};

use super::{
    Out,
    figure::counted,
    focus::{Focus, Mark},
    text::{Excerpt, clipped, legible, message},
};

/// How many trials and retries of a case are described, and how many bytes of each text.
const TRIALS: usize = 5;
const RETRIES: usize = 20;
const TEXT: usize = 1000;

pub(super) fn write<C, O: Serialize>(run: &RunResult<C, O>, out: &mut Out<'_>) -> io::Result<()> {
    let focus = Focus::of(run);
    let replay = run.replay_note().map(|note| format!("; {note}")).unwrap_or_default();
    let gates = run.policies.iter().map(|policy| Ok(gate(policy, &replay)));
    let cases = focus.scores(&run.items).by_case().map(|(items, _)| case(&focus, items));
    let mut report = Report::new(xml(&run.experiment));
    report.add_test_suites([suite(run, "gates", gates)?, suite(run, "cases", cases)?]);
    report.set_time(run.duration);
    let mut out = Watched { out, error: None };
    let written = report.serialize(&mut out);
    written.map_err(|error| io::Error::new(out.error.unwrap_or(io::ErrorKind::Other), error))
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
    suite.add_property(("run_id", &*legible(&run.run_id)));
    suite.add_property(("decision", &*run.decision().to_string()));
    Ok(suite)
}

/// A required gate is green only if it passed. An optional one that did not is skipped.
fn gate(policy: &PolicyResult, replay: &str) -> TestCase {
    let mut status = match policy.decision {
        Decision::Passed => TestCaseStatus::success(),
        _ if !policy.required => TestCaseStatus::skipped(),
        _ if policy.failure.is_some() => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let said = xml(&format!("{}: {}{replay}", policy.decision, policy.reason()));
    status.set_type(policy.decision.to_string()).set_message(&*said).set_description(&*said);
    let mut test = TestCase::new(xml(&policy.name), status);
    test.set_time(Duration::ZERO).add_property(("reason", &*said));
    test
}

/// A case is a failure if an output fell short, and else an error if any trial did not pass.
fn case<C, O: Serialize>(focus: &Focus<'_>, items: &[Item<C, O>]) -> io::Result<TestCase> {
    let marked = items.iter().map(|item| (focus.mark(item), item));
    let mut missed = Vec::from_iter(marked.filter(|&(mark, _)| mark != Mark::Passed));
    missed.sort_by_key(|&(mark, _)| mark != Mark::Failed);
    let mut status = match missed.first() {
        None => TestCaseStatus::success(),
        Some(&(mark, item)) => {
            let kind =
                if mark == Mark::Failed { NonSuccessKind::Failure } else { NonSuccessKind::Error };
            let why = focus.why(item).map(|why| format!(": {}", clipped(why, 200)));
            let (all, why) = (counted(items.len(), "trial"), why.unwrap_or_default());
            let mut status = TestCaseStatus::non_success(kind);
            status.set_type(mark.name()).set_description(xml(&describe(focus, &missed)?));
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
    focus: &Focus<'_>,
    missed: &[(Mark, &Item<C, O>)],
) -> io::Result<String> {
    let mut lines = Vec::new();
    for &(mark, item) in missed.iter().take(TRIALS) {
        lines.push(format!("trial {}: {}", item.trial(), mark.name()));
        lines.extend(focus.why(item).map(|why| format!("  why: {}", clipped(why, TEXT))));
        if let Some(output) = item.output() {
            lines.push(format!("  output: {}", Excerpt::of(output, TEXT)?));
        }
    }
    if missed.len() > TRIALS {
        lines.push(format!("and {}", counted(missed.len() - TRIALS, "more trial")));
    }
    Ok(lines.join("\n"))
}

/// The attempts that failed and were followed by another, as Maven Surefire reports them.
fn retries<C, O>(item: &Item<C, O>) -> impl Iterator<Item = TestRerun> {
    let earlier = item.attempts().take((item.attempt_count() as usize).saturating_sub(1));
    earlier.filter(Attempt::counts).filter_map(|attempt| {
        let failure = attempt.failure?;
        let said = format!("trial {}: {}", item.trial(), clipped(message(&failure), TEXT));
        let mut rerun = TestRerun::new(NonSuccessKind::Error);
        rerun.set_type(xml(failure.type_name())).set_message(xml(&said)).set_time(attempt.duration);
        Some(rerun)
    })
}

/// The library would drop tabs and escape sequences, which can make two names one.
fn xml(text: &str) -> XmlString {
    legible(text).replace('\t', r"\t").into()
}

/// Notes the kind of the writer's error, by which callers know a closed pipe. The library hides it.
struct Watched<W> {
    out: W,
    error: Option<io::ErrorKind>,
}

impl<W: Write> Write for Watched<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect_err(|error| self.error = Some(error.kind()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
