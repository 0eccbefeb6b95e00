//! JUnit XML: a suite of gates, which holds the verdict, and a suite of cases, which holds their results.
//! A run with variants has the suite of gates, and then one suite for each variant.

use std::{
    io::{self, Write},
    slice,
    time::Duration,
};

use quick_junit::{
    NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite, XmlString,
};
use serde::Serialize;
use trialrun::{
    Attempt, Decision, Item, RunResult,
    compare::Comparison,
    measure::Scoring,
    policy::{Evidence, PolicyResult},
    summary::{counted, headline, message},
    view::{TrialResult, View},
};

use super::{
    changes,
    numbers::count,
    numbers::drawings,
    text::{Excerpt, clipped, escaped},
    verdict::how_far,
};

/// How many trials and retries of a case are described, and how many bytes of each text.
const TRIALS: usize = 5;
const RETRIES: usize = 20;
const TEXT: usize = 1000;
/// What stands for the decision of a run that has not ended.
const UNFINISHED: &str = "unfinished";

pub(super) fn run<C, O: Serialize>(view: &View<'_, C, O>, out: impl Write) -> io::Result<()> {
    let run = view.run;
    let gates =
        suite(run, class(run, "gates"), gates(run, slice::from_ref(view), run.replay_note()));
    write(run, [gates, suite(run, class(run, "cases"), cases(view)?)], out)
}

pub(super) fn variants<C, O: Serialize>(
    whole: &RunResult<C, O>,
    views: &[View<'_, C, O>],
    out: impl Write,
) -> io::Result<()> {
    let is_replayed = views.iter().any(|view| view.run.replay_note().is_some());
    let replay = is_replayed.then(|| "some outputs came from the cache".into());
    let mut suites = vec![suite(whole, class(whole, "gates"), gates(whole, views, replay))];
    for view @ View { run, .. } in views {
        let tests =
            gates(run, slice::from_ref(view), run.replay_note()).into_iter().chain(cases(view)?);
        suites.push(suite(run, xml(&name(run)), tests));
    }
    write(whole, suites, out)
}

fn write<C, O>(
    run: &RunResult<C, O>,
    suites: impl IntoIterator<Item = TestSuite>,
    mut out: impl Write,
) -> io::Result<()> {
    let mut report = Report::new(xml(&name(run)));
    report.add_test_suites(suites).set_time(run.duration);
    // Given the writer, the library would hide the kind of its error, such as a closed pipe.
    out.write_all(report.to_string().map_err(io::Error::other)?.as_bytes())
}

/// `EXPERIMENT`, or `EXPERIMENT.VARIANT`.
fn name<C, O>(run: &RunResult<C, O>) -> String {
    match &run.variant {
        Some(variant) => format!("{}.{variant}", run.experiment),
        None => run.experiment.clone(),
    }
}

fn class<C, O>(run: &RunResult<C, O>, kind: &str) -> XmlString {
    xml(&format!("{}.{kind}", name(run)))
}

/// `parts` hold the trials of `run`: its variants, or else itself.
fn gates<C, O>(
    run: &RunResult<C, O>,
    parts: &[View<'_, C, O>],
    replay: Option<String>,
) -> Vec<TestCase> {
    let notes = replay.into_iter().chain(run.conditions.notes.iter().cloned());
    let notes = String::from_iter(notes.map(|note| format!("; {note}")));
    let classname = Some(class(run, "gates"));
    let tests = run.policies.iter().map(|policy| {
        // A ranking with nothing to decide is stored as an optional policy that is inconclusive.
        let is_ranking = matches!(policy.evidence, Some(Evidence::Ranking(_)));
        let mut test =
            gate(policy, if is_ranking { run.decision() } else { policy.decision }, &notes);
        test.classname.clone_from(&classname);
        test
    });
    let finished = parts.iter().map(|part| part.run.items.len()).sum();
    let mut ending = run.unfinished.map(|planned| unfinished(&how_far(finished, planned)));
    if let Some(test) = &mut ending {
        test.classname.clone_from(&classname);
    }
    ending.into_iter().chain(tests).collect()
}

/// A run that has not ended has no gates yet, and with no test in their place it would be green.
fn unfinished(how_far: &str) -> TestCase {
    let said = format!("{UNFINISHED}: {how_far}");
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_type(UNFINISHED).set_message(&*said).set_description(&*said);
    let mut test = TestCase::new("finished", status);
    test.set_time(Duration::ZERO).add_property(("reason", &*said));
    test
}

fn cases<C, O: Serialize>(view: &View<'_, C, O>) -> io::Result<Vec<TestCase>> {
    let classname = Some(class(view.run, "cases"));
    let tests = view.cases().map(|it| {
        let mut test = case(view, it.items)?;
        test.classname.clone_from(&classname);
        Ok(test)
    });
    tests.collect()
}

fn suite<C, O>(
    run: &RunResult<C, O>,
    name: XmlString,
    tests: impl IntoIterator<Item = TestCase>,
) -> TestSuite {
    let mut suite = TestSuite::new(name);
    suite.add_test_cases(tests);
    suite.timestamp = run.started_at.to_string().parse().ok();
    suite.set_time(suite.test_cases.iter().filter_map(|test| test.time).sum());
    suite.add_property(("run_id", &*escaped(&run.run_id)));
    let decision = run.unfinished.map_or(run.decision().to_string(), |_| UNFINISHED.into());
    suite.add_property(("decision", &*decision));
    suite
}

/// A required gate succeeds only if it passed. An optional one that did not is skipped.
fn gate(policy: &PolicyResult, decision: Decision, notes: &str) -> TestCase {
    let mut status = match decision {
        Decision::Passed => TestCaseStatus::success(),
        _ if !policy.required => TestCaseStatus::skipped(),
        _ if policy.failure.is_some() => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let said = xml(&format!("{decision}: {}{notes}", policy.reason()));
    status.set_type(decision.to_string()).set_message(&*said).set_description(&*said);
    let mut test = TestCase::new(xml(&policy.name), status);
    test.set_time(Duration::ZERO).add_property(("reason", &*said));
    if let Some(Evidence::Comparison(found)) = &policy.evidence {
        test.set_system_out(xml(&change(found)));
    }
    test
}

/// A line for each interval of a comparison, with its drawing.
fn change(found: &Comparison) -> String {
    let bars = changes::bars(found);
    let lines = bars.iter().zip(drawings(&bars)).map(|(bar, marks)| {
        let span = bar.label.as_ref().zip(bar.span());
        let span = span.map(|(about, span)| format!("; {}, {span}", about.to_lowercase()));
        format!("[{marks}] {}{}", bar.estimate.text, span.unwrap_or_default())
    });
    let title = format!("The {}:", changes::title(found));
    let key = bars.first().map(|bar| bar.drawing().key());
    Vec::from_iter([title].into_iter().chain(lines).chain(key)).join("\n")
}

/// A case is a failure if an output fell short, and else an error if any trial did not pass. In
/// an unfinished run it cannot succeed, since more of its trials may follow.
fn case<C, O: Serialize>(view: &View<'_, C, O>, items: &[Item<C, O>]) -> io::Result<TestCase> {
    let (scoring, all) = (&view.scoring, counted(count(items.len()), "trial"));
    let results = items.iter().map(|item| (scoring.result(item), item));
    let mut missed = Vec::from_iter(results.filter(|&(result, _)| result != TrialResult::Passed));
    missed.sort_by_key(|&(result, _)| result != TrialResult::Failed);
    let mut status = match missed.first() {
        None if view.run.unfinished.is_some() => {
            let mut status = TestCaseStatus::skipped();
            status.set_type(UNFINISHED).set_message(format!("{all} passed so far"));
            status
        }
        None => TestCaseStatus::success(),
        Some(&(result, item)) => {
            let kind = if result == TrialResult::Failed {
                NonSuccessKind::Failure
            } else {
                NonSuccessKind::Error
            };
            let why = scoring.shortfall(item).or_else(|| Some(headline(scoring.why(item)?).into()));
            let why = why.map(|why| format!(": {}", clipped(&why, 200))).unwrap_or_default();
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
