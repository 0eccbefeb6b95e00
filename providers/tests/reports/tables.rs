//! JUnit, Markdown and CSV.

use std::collections::BTreeMap;

use pulldown_cmark::{Event, Options, Parser, Tag};
use quick_junit::{Report, TestCaseStatus};
use trialrun::{Cases, Experiment, sim::Sim};
use trialrun_providers::report::Format;

use crate::{
    runs::{self, Run, at_least},
    written,
};

pub(crate) fn junit(run: &Run) -> Report {
    Report::deserialize_from_str(&written(Format::Junit, run)).unwrap()
}

pub(crate) fn rows(run: &Run) -> Vec<BTreeMap<String, String>> {
    let text = written(Format::Csv, run);
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn a_required_gate_is_green_in_junit_only_if_it_passed() {
    let gates = [
        at_least(0.9).named("passed"),
        at_least(0.95).named("inconclusive"),
        at_least(0.99).named("failed"),
        at_least(0.99).named("optional").optional(),
    ];
    let report = junit(&runs::sums(4, gates));
    let kinds = report.test_suites[0].test_cases.iter().map(|test| match &test.status {
        TestCaseStatus::Success { .. } => "green".into(),
        TestCaseStatus::NonSuccess { ty, .. } => format!("red, {}", ty.as_deref().unwrap()),
        TestCaseStatus::Skipped { .. } => "skipped".into(),
    });
    assert_eq!(Vec::from_iter(kinds), ["green", "red, inconclusive", "red, failed", "skipped"]);
    let cases = &report.test_suites[1];
    assert_eq!((cases.tests, cases.failures, cases.errors), (24, 4, 2));
}

#[test]
fn markup_stays_text_in_junit() {
    let report = junit(&runs::marked_up(false));
    assert_eq!((report.tests, report.failures, report.errors), (3, 2, 1));
    let name = report.test_suites[1].test_cases[1].name.as_str();
    assert!(name.starts_with("=1+1</script><!--<script><img "), "{name}");
    assert!(name.contains(r"@me\u{1b}[2J\u{0}\u{ffff}\u{202e}"), "{name}");
}

#[test]
fn markup_stays_text_in_markdown() {
    let text = written(Format::Markdown, &runs::marked_up(false));
    let (mut prose, mut code, mut cells, mut headings) = (String::new(), Vec::new(), 0, 0);
    for event in Parser::new_ext(&text, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Event::Text(text) => prose += &text,
            Event::Code(text) => code.push(text.into_string()),
            Event::Start(Tag::TableCell) => cells += 1,
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::HtmlBlock)
            | Event::InlineHtml(_) => panic!("{event:?} in {text}"),
            _ => {}
        }
    }
    assert_eq!((headings, cells), (5, 2 * 3 + 3 * 4 + 2 * 3 + 2 * 4));
    assert!(prose.contains("=1+1</script><!--<script>"), "{prose}");
    // The experiment, the run, the gate and its metric, two cases with two reasons and an output, an error, and a
    // sink with its error.
    assert_eq!(code.iter().filter(|span| span.contains("|**b**[l](https://")).count(), 12);
}

#[test]
fn a_name_in_a_sentence_mentions_nobody_and_links_nowhere() {
    let mut run = runs::echo([], 1);
    run.result.policies[0].evidence = None;
    run.result.policies[0].name = "@me #1 www.a.io http://a.io".into();
    let text = written(Format::Markdown, &run);
    let sentence = text.lines().find(|line| line.starts_with("**Why")).unwrap();
    assert!(sentence.replace('\u{2060}', "").contains(&run.result.policies[0].name));
    assert!(["@me", "#1", "www.", "://"].iter().all(|live| !sentence.contains(live)), "{sentence}");
}

#[test]
fn markdown_stays_short_and_counts_what_it_leaves_out() {
    let text = written(Format::Markdown, &runs::echo(vec!["wrong ".repeat(1000); 300], 1));
    assert!(text.starts_with("## ❌ Failed: `echo`") && text.len() < 4000, "{text}");
    assert!(text.contains("And 290 more cases"), "{text}");
}

#[test]
fn the_worst_of_many_cases_come_first_and_equals_keep_their_order() {
    let experiment = Experiment::new("many", Cases::numbered("numbers", 1..=100))
        .trials(2)
        .task(async |trial| Ok(trial.case() % 45 != 0 && trial.index() == 1))
        .check("correct", |_, correct| *correct);
    let run = Sim::new(1).run(experiment, trialrun::Options::new("many", 4)).unwrap();
    let text = written(Format::Markdown, &run);
    let named = text.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0));
    assert_eq!(Vec::from_iter(named), ["45", "90", "1", "2", "3", "4", "5", "6", "7", "8"]);
}

#[test]
fn csv_has_a_row_for_each_trial() {
    let rows = rows(&runs::sums(4, []));
    assert_eq!(rows.len(), 240);
    let columns = ["case", "trial", "result", "attempts", "error", "output", "metric.correct"];
    let row = |at: usize| columns.map(|column| &*rows[at][column]);
    assert_eq!(row(31), ["sum-3", "2", "passed", "2", "", "That makes 10.", "true"]);
    assert_eq!(row(53), ["sum-5", "4", "error", "2", "the connection was reset", "", ""]);
    assert_eq!(row(230), ["sum-23", "1", "failed", "1", "", "That makes 31.", "false"]);
}

#[test]
fn no_cell_of_the_csv_is_a_formula() {
    let table = [
        ("=A1", "'=A1"),
        ("\t+A1", "'\t+A1"),
        ("-2+A1", "'-2+A1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-inf", "'-inf"),
        ("-2.5", "-2.5"),
        ("a,\"b\"\r\n;=c", "a,\"b\"\r\n;=c"),
    ];
    let said = rows(&runs::echo(table.map(|(said, _)| said.into()), 1));
    assert_eq!(Vec::from_iter(said.iter().map(|row| &row["output"])), table.map(|(_, cell)| cell));
    let marked_up = rows(&runs::marked_up(false));
    let mut cells = marked_up.iter().flatten().flat_map(|(title, cell)| [title, cell]);
    assert_eq!(cells.find(|cell| cell.starts_with('=')), None);
}

#[test]
fn a_cut_cell_is_within_the_limit_with_its_note() {
    let rows = rows(&runs::echo(["x".repeat(1 << 20)], 1));
    assert!((31_900..=32_000).contains(&rows[0]["output"].len()));
}
