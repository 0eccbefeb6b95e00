//! The data in the pages.

use serde_json::{Value, json};
use trialrun::{Mean, SuccessRate, compare::Compare, seconds};
use trialrun_providers::report::{self, Format};

use crate::{
    runs::{self, MARKUP, Run, at_least},
    written,
};

/// The JSON of a block, which ends where a browser would end it.
pub(crate) fn block(page: &str, name: &str) -> Value {
    let (_, rest) = page.split_once(&format!(r#"id="{name}-data">"#)).unwrap();
    serde_json::from_str(rest.split_once("</").unwrap().0).unwrap()
}

pub(crate) fn data(run: &Run, name: &str) -> Value {
    block(&written(Format::Html, run), name)
}

pub(crate) fn compared(compare: &Compare, base: &Run, new: &Run) -> String {
    let mut page = Vec::new();
    report::comparison(compare, base, new, &mut page).unwrap();
    String::from_utf8(page).unwrap()
}

#[test]
fn markup_adds_no_tag_to_a_page() {
    let tags = |page: &str| page.matches('<').count();
    let (plain, marked_up) = (runs::echo([], 1), runs::marked_up(false));
    assert_eq!(tags(&written(Format::Html, &marked_up)), tags(&written(Format::Html, &plain)));
    let output = &data(&marked_up, "trials")[1][2]["output"]["text"];
    assert!(output.as_str().unwrap().starts_with(MARKUP.split_once('\u{1b}').unwrap().0));

    let compare = Compare::new(SuccessRate::of(MARKUP));
    let page = compared(&compare, &marked_up, &runs::marked_up(true));
    assert_eq!(tags(&page), tags(&compared(&compare, &plain, &plain)));
    assert_eq!(block(&page, "comparison")["improved"]["total"], 1);
}

#[test]
fn the_grid_is_worst_first_and_tells_each_kind_of_trial() {
    let grid = data(&runs::sums(2, [at_least(0.9)]), "grid");
    let rows = grid["rows"].as_array().unwrap().iter().take(8);
    let rows = Vec::from_iter(rows.map(|row| json!([row["id"], row["result"], row["marks"]])));
    let expected = json!([
        ["sum-23", "6/10", "fppfppfppf"],
        ["sum-22", "7/10", "pppfppfppf"],
        ["sum-5", "9/10", "pppEpppppp"],
        ["sum-7", "9/10", "ppppppppTp"],
        ["sum-0", "10/10", "pppppppppp"],
        ["sum-1", "10/10", "pppppppppp"],
        ["sum-2", "10/10", "pppppppppp"],
        ["sum-3", "10/10", "pPpppPpppp"],
    ]);
    assert_eq!(Value::from(rows), expected);
}

#[test]
fn the_figures_are_those_of_the_summary() {
    // The second bound is so near the lower end of the interval that three digits would mislead.
    for bound in [0.9, 0.9214] {
        let run = runs::sums(4, [at_least(bound)]);
        let (summary, facts) =
            (run.to_string().replace(".0ms", "ms"), data(&run, "run")["facts"].take());
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let span = |note: &Value| text(note).split(" on ").next().unwrap().to_owned();
        for said in [
            format!("({}) passed", text(&facts[0]["value"])),
            format!("on these cases: {}", span(&facts[0]["notes"][0])),
            format!("on other cases like these: {}", span(&facts[0]["notes"][1])),
            format!("{} flaky", text(&facts[1]["value"])),
            format!("{} trials needed a retry", text(&facts[2]["value"])),
            format!("median {}", text(&facts[3]["value"])),
            format!("cost {}", text(&facts[4]["value"])),
        ] {
            assert!(summary.contains(&said), "{said} is not in {summary}");
        }
    }
}

#[test]
fn a_run_that_stopped_early_shows_no_fixed_size_interval() {
    let run = data(&runs::sums(0, [at_least(0.8).stop_early()]), "run");
    assert_eq!(
        run["facts"][0]["notes"],
        json!(["of the 26 trials that counted", "biased, since the run stopped early"])
    );
    assert_eq!(run["gates"][0]["detail"]["sequential"]["early"], true);
}

#[test]
fn the_timeline_accounts_for_attempts_and_pauses() {
    let run = runs::sums(0, []);
    let timeline = data(&run, "run")["timeline"].take();
    let total = |name: &str| timeline[name]["total"].as_f64().unwrap();
    let attempts = run.items().iter().flat_map(|item| item.attempts());
    let spent: u128 = attempts.map(|attempt| attempt.duration.as_millis()).sum();
    assert_eq!(total("succeeded") + total("failed"), spent as f64);
    assert_eq!(total("paused"), 4000.0);
    for name in ["succeeded", "failed", "parked", "paused"] {
        let levels = timeline[name]["levels"].as_array().unwrap();
        let mean = levels.iter().filter_map(Value::as_f64).sum::<f64>() / levels.len() as f64;
        let drawn = mean * timeline["span"].as_f64().unwrap();
        assert!((drawn / total(name) - 1.0).abs() < 0.01, "{name}: {drawn}");
    }
}

#[test]
fn the_timeline_skips_the_wait_for_a_resume() {
    let mut run = runs::sums(0, []);
    let span = data(&run, "run")["timeline"]["span"].take();
    run.result.resumed_at.push(run.result.started_at);
    run.result.started_at.0 -= seconds(3600).as_nanos() as u64;
    assert_eq!(data(&run, "run")["timeline"]["span"], span);
}

#[test]
fn a_page_too_large_to_hold_every_trial_keeps_one_failure_of_each_case() {
    let mut run = runs::echo((0..3).map(|n| "x".repeat(n * 30)), 34_000);
    run.result.policies.clear();
    let page = written(Format::Html, &run);
    assert_eq!(block(&page, "grid")["unopenedTrials"], 2000);
    let (_, trials) = page.split_once(r#"id="trials-data">"#).unwrap();
    let places = trials.lines().filter_map(|line| Some(line.split_once(",{")?.0));
    assert_eq!(Vec::from_iter(places.take(3)), ["[0,0", "[1,0", "[0,1"]);
}

#[test]
fn long_texts_share_the_room_that_short_ones_leave() {
    let short = (0..2000).map(|n| n.to_string());
    let output = |run: &Run| data(run, "trials")[0][2]["output"].take();
    let long = format!("start{}end", "x".repeat(300_000));
    let alone = output(&runs::echo(short.chain([long.clone()]), 1));
    assert_eq!(alone, json!({"text": long}));

    let crowded = runs::echo(vec![long; 50], 1);
    let (cut, page) = (output(&crowded), written(Format::Html, &crowded));
    let text = cut["text"].as_str().unwrap();
    assert!(
        text.starts_with("startx") && text.contains(" bytes left out") && text.ends_with("xend")
    );
    assert!(cut["cut"] == true && (12 << 20..13 << 20).contains(&page.len()), "{}", page.len());
}

#[test]
fn the_page_knows_the_fields_that_checks_expect() {
    let mut run = runs::echo([], 1);
    let settings = [
        ("check.a.equals", "{{ capital }}"),
        ("check.b.not_contains", "{{ secret }}"),
        ("check.c.judge.rubric", "Does it answer {{ question }}?"),
        ("target.prompt", "{{ question }}"),
    ];
    run.result.conditions.settings.extend(settings.map(|(key, it)| (key.into(), it.into())));
    assert_eq!(data(&run, "grid")["expectedFields"], json!(["capital"]));
}

#[test]
fn a_comparison_sorts_changes_by_which_way_is_better() {
    let length = |said: [&'static str; 2]| {
        let cases = trialrun::Cases::numbered("two", [json!(0), json!(1)]);
        let experiment = trialrun::Experiment::new("length", cases)
            .task(move |trial| async move { Ok(said[trial.sequence() as usize].to_owned()) })
            .score("length", |_, said| said.len() as f64);
        experiment.run_blocking(trialrun::Options::new("test", 1)).unwrap()
    };
    let (base, new) = (length(["a", "b"]), length(["a", "longer"]));
    let compare = Compare::new(Mean::of("length"));
    for (compare, side) in [(compare.clone(), "improved"), (compare.lower_is_better(), "regressed")]
    {
        let change = block(&compared(&compare, &base, &new), "comparison")[side]["first"][0].take();
        assert_eq!(json!([change["id"], change["new"]["result"]]), json!(["2", "6"]), "{side}");
        assert_eq!(change["new"]["trial"]["output"]["text"], "longer");
    }
}
