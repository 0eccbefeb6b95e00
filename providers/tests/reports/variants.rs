//! Runs with variants, and comparisons as gates.

use std::{convert::identity, fs, io};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};
use trialrun::{
    Cases, Experiment, Mean, Options, SuccessRate, Usage, compare::Compare, policy::Over,
};
use trialrun_providers::report::{self, Format, ReportFile};

use crate::{
    FORMATS,
    html::{block, compared, data},
    runs::{self, MARKUP, PROMPTS, Run, correct, prompts, shard_of_prompts},
    tables::{junit, rows},
    written,
};

fn gated() -> Run {
    prompts(&PROMPTS, Some(correct().baseline("main")), identity)
}

/// The text of each cell of each table, header first. Any link or HTML fails the test.
fn tables(markdown: &str) -> Vec<Vec<Vec<String>>> {
    let (mut tables, mut text) = (Vec::<Vec<Vec<String>>>::new(), String::new());
    for event in Parser::new_ext(markdown, pulldown_cmark::Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Table(_)) => tables.push(Vec::new()),
            Event::Start(Tag::TableHead | Tag::TableRow) => {
                tables.last_mut().unwrap().push(Vec::new());
            }
            Event::Start(Tag::TableCell) => text.clear(),
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::TableCell) => {
                tables.last_mut().unwrap().last_mut().unwrap().push(text.clone());
            }
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::HtmlBlock)
            | Event::InlineHtml(_) => panic!("{event:?} in {markdown}"),
            _ => {}
        }
    }
    tables
}

#[test]
fn markdown_and_the_page_have_the_cells_of_the_ranking() {
    let early = correct().baseline("main").stop_early();
    for compare in [Some(correct().baseline("main")), Some(early), Some(correct()), None] {
        let run = prompts(&PROMPTS, compare, identity);
        let (markdown, page) = (written(Format::Markdown, &run), data(&run, "variants"));
        let table = tables(&markdown).remove(0);
        for (at, column) in run.result.ranking().unwrap().table().columns.iter().enumerate() {
            assert_eq!(table[0][at], column.title);
            let cells = column.cells.iter().enumerate().filter(|_| !column.title.is_empty());
            for (row, cell) in cells {
                assert_eq!(table[row + 1][at], *cell);
                assert_eq!(page["table"]["rows"][row]["cells"][at], *cell);
            }
        }
        assert!(table[0].ends_with(&["Cost/trial".into(), "Latency".into()]), "{markdown}");
    }
}

#[test]
fn markdown_gives_the_decision_the_sentence_the_table_and_the_losses_in_that_order() {
    let text = written(Format::Markdown, &gated());
    assert!(
        text.starts_with("## ❌ Failed: `prompts`\n\n**Why:** \"small model\" scored"),
        "{text}"
    );
    assert!(text.len() < 3000, "{text}");
    let [ranked, worse, gates, errors] = &tables(&text)[..] else { panic!("{text}") };
    let names = Vec::from_iter(ranked[1..].iter().map(|row| &row[0]));
    assert_eq!(names, ["step by step", "main", "terse", "small model"]);
    assert!(worse.len() == 11 && worse[1][0].ends_with(" in small model"), "{text}");
    assert_eq!((gates.len(), &*gates[1][0]), (2, "terse"));
    assert_eq!(errors[1], ["small model", "the model is overloaded", "1"]);
}

#[test]
fn drawings_in_text_share_an_axis_and_are_on_their_side_of_the_margin() {
    let ranked = tables(&written(Format::Markdown, &gated())).remove(0);
    let at = ranked[0].iter().position(String::is_empty).unwrap();
    let place = |row: &[String], mark| row[at].chars().position(|c| c == mark).unwrap();
    assert!(ranked[1..].iter().all(|row| place(row, '┊') == place(&ranked[1], '┊')));
    let is_above = ranked[1..].iter().map(|row| place(row, '●') > place(row, '┊'));
    assert_eq!(Vec::from_iter(is_above), [true, true, true, false]);
}

#[test]
fn the_margin_is_on_the_side_that_decides() {
    let length = || Compare::new(Mean::of("length").within(0.0..=4.0)).margin(0.5);
    for (compare, bound) in [
        (length().baseline("a"), json!({"atLeast": -0.5})),
        (length().baseline("a").lower_is_better(), json!({"atMost": 0.5})),
        (length(), json!({"atMost": 0.5})),
        (length().lower_is_better(), json!({"atLeast": -0.5})),
    ] {
        let run = Experiment::new("length", Cases::numbered("two", [json!(0), json!(1)]))
            .variants(["a", "bb"])
            .task(async |trial| Ok(trial.variant().to_owned()))
            .score("length", |_, said| said.len() as f64)
            .compare(compare)
            .run_blocking(Options::new("test", 1));
        let page = data(&run.unwrap(), "variants");
        assert_eq!(page["table"]["rows"][0]["bar"]["axis"]["bound"], bound);
    }
}

#[test]
fn junit_has_the_verdict_and_then_a_suite_for_each_variant() {
    let report = junit(&gated());
    let suites = Vec::from_iter(report.test_suites.iter().map(|it| (it.name.as_str(), it.tests)));
    let expected = [
        ("prompts.gates", 1),
        ("prompts.main", 40),
        ("prompts.terse", 41),
        ("prompts.step by step", 41),
        ("prompts.small model", 41),
    ];
    assert_eq!(suites, expected);
    let tests = &report.test_suites[2].test_cases;
    let classes = [0, 1].map(|at| tests[at].classname.as_deref().unwrap());
    assert_eq!(classes, ["prompts.terse.gates", "prompts.terse.cases"]);

    for (compare, failures_and_skipped) in
        [(Some(correct().baseline("main")), (1, 0)), (Some(correct()), (0, 0)), (None, (0, 1))]
    {
        let run = prompts(&PROMPTS, compare, identity);
        let verdict = junit(&run).test_suites.remove(0);
        assert_eq!((verdict.failures, verdict.skipped), failures_and_skipped);
        let reason = &verdict.test_cases[0].properties[0].value;
        assert_eq!(reason.as_str(), format!("{}: {}", run.decision(), run.result.reason()));
    }
}

#[test]
fn csv_names_the_variant_only_if_there_is_one() {
    let run = gated();
    let all = rows(&run);
    let listed = all.chunks(400).map(|rows| &*rows[399]["variant"]);
    assert_eq!(Vec::from_iter(listed), PROMPTS);
    assert_eq!(all[400..800], rows(run.variant("terse").unwrap()));
    assert!(!rows(&runs::sums(0, []))[0].contains_key("variant"));
}

#[test]
fn a_shard_lists_its_variants_with_no_verdict() {
    let shard = shard_of_prompts();
    let text = written(Format::Markdown, &shard);
    assert!(text.starts_with("## No verdict") && text.contains("800 trials of"), "{text}");
    let table = tables(&text).remove(0);
    assert_eq!(Vec::from_iter(table[1..].iter().map(|row| &row[0])), PROMPTS);
    assert!(table[1..].iter().all(|row| row[1].ends_with("/200")), "{text}");
    assert_eq!(data(&shard, "variants")["table"]["rows"][1]["cells"], json!(table[2]));
    assert_eq!((junit(&shard).test_suites.len(), rows(&shard).len()), (5, 800));
}

#[test]
fn the_name_of_a_variant_stays_text() {
    let of = |name| prompts(&["main", name], Some(correct().baseline("main")), identity);
    let (marked_up, plain) = (of(MARKUP), of("plain"));
    for (marked_up, plain) in [(&marked_up, &plain), (&marked_up.variants[1], &plain.variants[1])] {
        let tags = |run| written(Format::Html, run).matches('<').count();
        assert_eq!(tags(marked_up), tags(plain));
        let shape = |run| {
            let tables = tables(&written(Format::Markdown, run));
            Vec::from_iter(
                tables.iter().flatten().map(|row| row.iter().filter(|it| !it.is_empty()).count()),
            )
        };
        assert_eq!(shape(marked_up), shape(plain));
        assert_eq!(junit(marked_up).tests, junit(plain).tests);
        assert!(rows(marked_up).last().unwrap()["variant"].starts_with("'=1+1"));
        for format in FORMATS {
            let steers = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
            assert_eq!(written(format, marked_up).chars().find(|&c| steers(c)), None, "{format:?}");
        }
    }
}

#[test]
fn only_a_linked_page_has_links() {
    let (run, mut page) = (gated(), Vec::new());
    report::linked_page(&run, |name| ["each", name].iter().collect(), &mut page).unwrap();
    let linked = block(&String::from_utf8(page).unwrap(), "variants");
    assert_eq!(linked["variants"][0]["link"], json!(["each", "step by step"]));
    assert_eq!(data(&run, "variants")["variants"][0]["link"], Value::Null);
}

#[test]
fn a_comparison_is_a_gate_with_its_interval_drawn() {
    let base = runs::sums(0, []);
    let against = Experiment::new(
        "sums",
        Cases::new("sums", base.items().iter().step_by(10).map(|it| it.case().clone())),
    )
    .trials(10)
    .task(async |trial| Ok(trial.case()["n"].to_string()))
    .check("correct", |_, said| said.len() == 1)
    .compare(correct())
    .against(&base)
    .run_blocking(Options::new("new", 1));
    let is_drawn = |text: &str| text.split_once("●─").is_some_and(|(_, rest)| rest.contains('┊'));
    for run in [&against.unwrap(), gated().variant("small model").unwrap()] {
        let found = run.result.comparison().unwrap();
        let span = found.change_format().span(found.interval.unwrap());
        let page = data(run, "run");
        let bar = &page["gates"][0]["bars"][0];
        assert_eq!(bar["interval"][0]["value"], found.interval.unwrap().lower);
        assert_eq!(json!([bar["decision"], bar["bound"]["text"]]), json!(["failed", "-5"]));
        assert_eq!(page["worse"]["total"], found.worse_and_better().0.len());
        let row = tables(&written(Format::Markdown, run)).remove(1).remove(1);
        assert!(row[2] == span && is_drawn(&row[3]), "{row:?}");
        let drawn = junit(run).test_suites.remove(0).test_cases.remove(0).system_out.unwrap();
        assert!(drawn.contains(&span) && is_drawn(&drawn), "{drawn:?}");
    }
}

#[test]
fn two_runs_are_compared_with_both_intervals_of_which_one_decides() {
    let run = gated();
    let (base, new) = (&run.variants[0], &run.variants[3]);
    for (over, deciding) in [(Over::Trials, 0), (Over::Cases, 1)] {
        let compare = correct().over(over);
        let found = compare.between(base, new).unwrap();
        let bars = block(&compared(&compare, base, new), "comparison")["bars"].take();
        assert_eq!(bars[deciding]["decision"], json!(found.decision));
        assert_eq!(bars[1 - deciding]["decision"], "notEvaluated");
        let mut text = Vec::new();
        report::comparison_markdown(&compare, base, new, &mut text).unwrap();
        let table = tables(&String::from_utf8(text).unwrap()).remove(0);
        let spans = [found.these_cases, found.other_cases];
        let spans = spans.map(|interval| found.change_format().span(interval.unwrap()));
        assert_eq!([&table[1][2], &table[2][2]], spans.each_ref());
    }
    let refused = report::comparison_markdown(&correct(), &run, new, io::sink());
    assert_eq!(refused.unwrap_err().kind(), io::ErrorKind::InvalidInput);
}

#[test]
fn a_replay_in_one_variant_is_told_with_the_verdict_of_the_whole() {
    let run = Experiment::new("cached", Cases::numbered("one", [json!(1)]))
        .variants(["fresh", "cached"])
        .task(async |trial| {
            let replayed = u64::from(trial.variant() == "cached");
            trial.report(Usage { replayed, ..Usage::default() });
            Ok(String::new())
        })
        .policy(SuccessRate::of_task().every_trial())
        .run_blocking(Options::new("test", 1))
        .unwrap();
    for format in [Format::Html, Format::Junit, Format::Markdown] {
        assert!(written(format, &run).contains("1 of 1 trial came from the cache"), "{format:?}");
    }
}

#[test]
fn a_sink_writes_a_file_for_each_variant() {
    let folder = tempfile::tempdir().unwrap();
    let run = Experiment::new("names", Cases::numbered("one", [1]))
        .variants(["v1.5", "../v2"])
        .task(async |trial| Ok(trial.variant().to_owned()))
        .sink(ReportFile::new(Format::Csv, folder.path().join("trials.csv")))
        .sink(ReportFile::new(Format::Csv, folder.path().join("bare")))
        .run_blocking(Options::new("test", 1))
        .unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 4);
    for (file, variant) in
        [("trials-v1.5.csv", 0), ("trials-.._v2.csv", 1), ("bare-v1.5", 0), ("bare-.._v2", 1)]
    {
        let saved = fs::read_to_string(folder.path().join(file)).unwrap();
        assert_eq!(saved, written(Format::Csv, &run.variants[variant]));
    }
}
