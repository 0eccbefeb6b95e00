//! The summary, `show --case` and every report give the same results and figures for a run.
//!
//! Runs are generated from a seed. What each output should say is worked out here, from the script
//! of the run, and compared with what the binary prints.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::Value;
use trialrun::{
    Case, Cases, Error, Experiment, Mean, Metric, MetricValue, Options, Retry, SuccessRate,
    artifact,
    policy::{Gate, Method, Unknown},
    seconds,
    sim::Sim,
};

use crate::project::Project;

const SEEDS: u64 = 36;
const CASES: [&str; 4] = ["w", "x", "y", "z"];
/// The bound of a gate on the mean of `score`, which runs from 0 to 8.
const BOUND: f64 = 4.0;

/// What is to happen in one trial.
#[derive(Clone, Copy)]
struct Script {
    fails_once_first: bool,
    ending: Ending,
}

#[derive(Clone, Copy)]
enum Ending {
    Checked { a: Option<bool>, b: bool, score: f64 },
    Error,
    Timeout,
    EvaluatorError,
}

impl Script {
    /// `mishaps` is the chance of each thing that can go wrong, apart from a failed check.
    fn random(rng: &mut Rng, skill: f64, mishaps: f64) -> Self {
        let a = Some(rng.f64() < skill).filter(|_| rng.f64() >= mishaps);
        let checked = Ending::Checked { a, b: rng.f64() < 0.6, score: rng.u8(0..=8).into() };
        let mut endings = [Ending::Error, Ending::Timeout, Ending::EvaluatorError].into_iter();
        let ending = endings.find(|_| rng.f64() < mishaps).unwrap_or(checked);
        Self { fails_once_first: rng.f64() < mishaps, ending }
    }
}

/// The metrics of an output, with `passed` for both checks as the command line gives it.
fn metrics(ending: Ending) -> Result<Vec<Metric>, Error> {
    let Ending::Checked { a, b, score } = ending else { return Err("no judge".into()) };
    let passed = if b { a } else { Some(false) };
    let flags = [("a", a), ("b", Some(b)), ("passed", passed)];
    let flags = flags.map(|(name, value)| Metric::new(name, MetricValue::Boolean(value)));
    Ok(flags.into_iter().chain([Metric::new("score", score)]).collect())
}

/// Each gate is named after what it measures, and `low` is the one that wants a low score.
fn gates(seed: u64, unknown: Unknown) -> Vec<Gate> {
    let score = Mean::of("score").within(0.0..=8.0);
    let observed = |metric, rate| SuccessRate::of(metric).at_least(rate).method(Method::Observed);
    let gates = match seed % 6 {
        0 => vec![],
        1 => vec![SuccessRate::of("a").at_least(0.5)],
        2 => vec![observed("b", 0.1), observed("a", 0.9)],
        3 => vec![SuccessRate::of("a").at_least(0.9).stop_early()],
        4 => vec![score.at_least(BOUND)],
        _ => vec![score.at_most(BOUND).named("low")],
    };
    gates.into_iter().map(|gate| gate.unknown(unknown)).collect()
}

/// What every output should say of one trial.
struct Trial {
    number: u32,
    result: &'static str,
    /// What it adds to the rate or mean, if anything.
    sample: Option<f64>,
    retried: bool,
    error: Option<&'static str>,
}

impl Trial {
    fn expected(number: u32, script: Script, gate: &str, unknown: Unknown) -> Self {
        let worst = if gate == "low" { 8.0 } else { 0.0 };
        let unscored = ("unknown", (unknown == Unknown::CountAsFailure).then_some(worst));
        let judged = |passed, value| (if passed { "passed" } else { "failed" }, Some(value));
        let flag = |flag: Option<bool>| flag.map_or(unscored, |it| judged(it, f64::from(it)));
        let ((result, sample), error) = match script.ending {
            Ending::Error => (("error", Some(worst)), Some("boom")),
            Ending::Timeout => (("timeout", Some(worst)), Some("timed out")),
            Ending::EvaluatorError => (unscored, Some("no judge")),
            Ending::Checked { a, b, score } => match gate {
                "a" => (flag(a), None),
                "b" => (flag(Some(b)), None),
                "score" => (judged(score >= BOUND, score), None),
                "low" => (judged(score <= BOUND, score), None),
                _ => (flag(if b { a } else { Some(false) }), None),
            },
        };
        let retried = script.fails_once_first || matches!(result, "error" | "timeout");
        Self { number, result, sample, retried, error }
    }
}

/// A generated run, whose artifact is in `project`.
struct Run {
    project: Project,
    cases: BTreeMap<String, Vec<Trial>>,
    /// The name of the gate that decided, or `passed` if there is none.
    gate: String,
    stopped_early: bool,
}

impl Run {
    fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let unknown = [Unknown::Inconclusive, Unknown::CountAsFailure][rng.usize(..2)];
        let (trials, mishaps) = (rng.u32(1..=8), [0.0, 0.05, 0.2][rng.usize(..3)]);
        let mut scripts = Vec::new();
        for _ in CASES {
            let skill = [0.0, 0.5, 1.0][rng.usize(..3)];
            scripts.extend((0..trials).map(|_| Script::random(&mut rng, skill, mishaps)));
        }
        let scripts = &scripts;
        let mut experiment =
            Experiment::new("made", Cases::new("cases", CASES.map(|id| Case::new(id, ()))))
                .trials(trials)
                .task(move |trial| async move {
                    let script = scripts[trial.sequence() as usize];
                    match script.ending {
                        _ if script.fails_once_first && trial.attempt() == 1 => Err("hiccup")?,
                        Ending::Error => Err("boom")?,
                        Ending::Timeout => trial.sleep(seconds(60)).await,
                        _ => {}
                    }
                    Ok(trial.sequence())
                })
                .evaluator(Scripted(scripts));
        for gate in gates(seed, unknown) {
            experiment = experiment.policy(gate);
        }
        let options = Options::new("run", 1).timeout(seconds(1)).retry(Retry::attempts(2));
        let outcome = Sim::new(seed).run(experiment, options).unwrap();
        let project = Project::empty();
        artifact::save(&outcome, project.path("run.json")).unwrap();

        let deciding = outcome.result.policies.iter().find(|it| it.decision == outcome.decision());
        let gate = deciding.map_or("passed", |policy| &policy.name).to_owned();
        let unknown = if deciding.is_some() { unknown } else { Unknown::Inconclusive };
        let mut cases = BTreeMap::<_, Vec<_>>::new();
        for item in outcome.items() {
            let script = scripts[item.sequence() as usize];
            let trial = Trial::expected(item.trial(), script, &gate, unknown);
            cases.entry(item.case().id.clone()).or_default().push(trial);
        }
        Self { project, cases, gate, stopped_early: outcome.result.stopped.is_some() }
    }

    fn trials(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.cases.values().flatten()
    }

    fn is_mean(&self) -> bool {
        ["score", "low"].contains(&&*self.gate)
    }

    /// The numbers in the score of `trials`: their mean, or their successes and their total. Then
    /// comes the number that were left out as unknown, if any were.
    fn score(&self, trials: &[Trial]) -> Vec<f64> {
        let ((sum, count), total) = (sum_and_count(trials), trials.len() as f64);
        let mut numbers = match count {
            0.0 => return vec![],
            _ if self.is_mean() => vec![sum / count],
            _ => vec![sum, total],
        };
        numbers.extend(Some(total - count).filter(|left_out| *left_out > 0.0));
        numbers
    }

    /// pass^k, if the run has one.
    fn pass_all(&self, k: usize) -> Option<f64> {
        let of_case = |trials: &Vec<Trial>| {
            let (passed, count) = sum_and_count(trials);
            let draws = (0..k).map(|i| (passed - i as f64).max(0.0) / (count - i as f64));
            (k as f64 <= count).then(|| draws.product::<f64>())
        };
        let sum = self.cases.values().map(of_case).sum::<Option<f64>>()?;
        (!self.is_mean() && !self.stopped_early).then_some(sum / self.cases.len() as f64)
    }

    fn print(&self, verb: &str, flags: &str) -> String {
        self.project.run(&format!("trialrun {verb} run.json {flags}")).exits(0).stdout
    }
}

struct Scripted<'a>(&'a [Script]);

impl trialrun::Evaluator<(), u32> for Scripted<'_> {
    async fn evaluate(
        &self,
        _: trialrun::Trial<()>,
        sequence: &u32,
        _: &trialrun::Item<(), u32>,
    ) -> Result<Vec<Metric>, Error> {
        metrics(self.0[*sequence as usize].ending)
    }
}

fn sum_and_count<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> (f64, f64) {
    let samples = Vec::from_iter(trials.into_iter().filter_map(|trial| trial.sample));
    (samples.iter().sum(), samples.len() as f64)
}

/// How many trials are unknown, unless none is.
fn unknown_count(trials: &[Trial]) -> Vec<f64> {
    let count = trials.iter().filter(|trial| trial.result == "unknown").count();
    if count > 0 { vec![count as f64] } else { vec![] }
}

/// What the binary printed for a run.
struct Outputs {
    summary: String,
    markdown: String,
    junit: String,
    csv: String,
    /// The data in the HTML page.
    page: Value,
    grid: Value,
}

impl Outputs {
    fn of(run: &Run) -> Self {
        let [html, markdown, junit, csv] = ["html", "markdown", "junit", "csv"]
            .map(|format| run.print("report", &format!("--format {format}")));
        let [page, grid] = ["run", "grid"].map(|id| {
            serde_json::from_str(between(&html, &format!("id=\"{id}-data\">"), "</script>"))
                .unwrap()
        });
        Self { summary: run.print("show", ""), markdown, junit, csv, page, grid }
    }

    /// The lines of a row of the summary, without its label.
    fn row(&self, label: &str) -> Vec<&str> {
        let mut lines = self.summary.lines().skip_while(|line| !line.starts_with(label));
        let first = lines.next();
        let lines = first.into_iter().chain(lines.take_while(|line| line.starts_with(' ')));
        lines.map(|line| &line[11..]).collect()
    }

    /// The cells of a table in the Markdown, without its header.
    fn table(&self, title: &str) -> Vec<Vec<&str>> {
        let section = between(&self.markdown, &format!("### {title}\n\n"), "\n\n");
        let cells = |line| str::split(line, '|').skip(1).map(|it| it.trim_matches([' ', '`']));
        section.lines().skip(2).map(|line| cells(line).collect()).collect()
    }

    /// A headline figure with its notes, which the page and the Markdown must both give.
    fn fact(&self, label: &str) -> String {
        let mut facts = self.page["facts"].as_array().unwrap().iter();
        let in_page = facts.find(|fact| fact["label"] == label);
        let in_page = in_page.map(|it| format!("{} {}", it["value"], it["notes"]));
        let in_markdown = between(&self.markdown, &format!("- **{label}:** "), "\n");
        assert_eq!(numbers(&in_page.unwrap_or_default()), numbers(in_markdown), "{label}");
        in_markdown.into()
    }

    fn grid_rows(&self) -> impl Iterator<Item = (&str, &Value)> {
        let rows = self.grid["rows"].as_array().unwrap().iter();
        rows.map(|row| (row["id"].as_str().unwrap(), row))
    }
}

/// What follows `start`, up to `end` or the end of the text. It is empty if there is no `start`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).map_or("", |(_, rest)| rest.split(end).next().unwrap())
}

fn numbers(text: &str) -> Vec<f64> {
    let words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    words.filter_map(|word| word.parse().ok()).collect()
}

/// Outputs round to three digits, or to three decimals.
#[track_caller]
fn assert_close(shown: &[f64], expected: &[f64]) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= (0.005 * b.abs()).max(0.000_51);
    let agree = shown.len() == expected.len() && shown.iter().zip(expected).all(is_close);
    assert!(agree, "{shown:?} is not {expected:?}");
}

fn check_trials(run: &Run, outputs: &Outputs) {
    for (id, trials) in &run.cases {
        let expected = BTreeMap::from_iter(trials.iter().map(|it| (it.number, it.result)));
        let not_passed = trials.iter().filter(|it| it.result != "passed").count();

        let shown = run.print("show", &format!("--case {id}")).replace("timed out (", "timeout (");
        let lines = shown.lines().filter_map(|line| line.strip_prefix("Trial ")?.split_once(": "));
        let lines = lines.map(|(n, rest)| (n.parse().unwrap(), between(rest, "", " (")));
        assert_eq!(BTreeMap::from_iter(lines), expected, "show --case {id}");
        let counts = [trials.len() - not_passed, trials.len()].map(|count| count as f64);
        let counts = [counts.into(), unknown_count(trials)].concat();
        assert_eq!(numbers(shown.lines().next().unwrap()), counts, "show --case {id}");

        let rows = outputs.csv.lines().map(|line| line.split(',').map(|it| it.trim_matches('"')));
        let rows = rows.map(Vec::from_iter).filter(|cells| cells[1] == id);
        let rows = rows.map(|cells| (cells[2].parse().unwrap(), cells[4]));
        assert_eq!(BTreeMap::from_iter(rows), expected, "CSV, case {id}");

        let (_, row) = outputs.grid_rows().find(|(row, _)| row == id).unwrap();
        let mark = |it: &Trial| match &it.result[..1] {
            letter if it.retried => letter.to_uppercase(),
            letter => letter.into(),
        };
        assert_eq!(row["marks"], String::from_iter(trials.iter().map(mark)), "HTML, case {id}");
        assert_close(&numbers(row["result"].as_str().unwrap()), &run.score(trials));

        let test = between(&outputs.junit, &format!("<testcase name=\"{id}\""), "<testcase");
        let has_failed = trials.iter().any(|it| it.result == "failed");
        let elements = [test.contains("<failure"), test.contains("<error")];
        assert_eq!(elements, [has_failed, not_passed > 0 && !has_failed], "JUnit, case {id}");
        let says = |(n, result): &(&u32, &&str)| test.contains(&format!("trial {n}: {result}"));
        assert_eq!(expected.iter().filter(says).count(), not_passed.min(5), "JUnit, case {id}");
        let count = test.contains(&format!("\"{not_passed} of {} trial", trials.len()));
        assert_eq!(count, not_passed > 0, "JUnit, case {id}");
    }
}

fn check_figures(run: &Run, outputs: &Outputs) {
    let (result, (sum, count)) = (outputs.row("Result"), sum_and_count(run.trials()));
    let fact = outputs.fact(if run.is_mean() { "Mean" } else { "Pass rate" });
    if count > 0.0 {
        let value = sum / count * if run.is_mean() { 1.0 } else { 100.0 };
        let total = run.trials().count() as f64;
        let expected = match (run.is_mean(), count == total) {
            (true, true) => vec![value, total],
            (true, false) => vec![value, count, total],
            (false, true) => vec![sum, total, value],
            (false, false) => vec![sum, total],
        };
        assert_close(&numbers(result[0]), &expected);
        assert_close(&numbers(&fact)[..1], &[value]);
    }
    let unknown = run.trials().filter(|it| it.result == "unknown").count();
    let told = result.iter().find(|line| line.contains("could not be scored"));
    assert_eq!(told.map_or(0.0, |line| numbers(line)[0]), unknown as f64);
    assert_eq!(fact.contains(&format!("{unknown} trial")), unknown > 0, "{fact}");

    let mut expected = Vec::new();
    if !run.is_mean() && run.trials().count() > run.cases.len() {
        expected = vec![0.0; 3];
        for (passed, count) in run.cases.values().map(sum_and_count).filter(|it| it.1 > 0.0) {
            expected[usize::from(passed < count) + usize::from(passed == 0.0)] += 1.0;
        }
    }
    let (cases, fact) = (outputs.row("Cases"), outputs.fact("Flaky cases"));
    assert_eq!(numbers(cases.first().unwrap_or(&"")), expected);
    if let [always, flaky, never] = expected[..] {
        assert_eq!(numbers(&fact)[..3], [flaky, always, never]);
    }
    let repeats = (2..=5).rev().find_map(|k| Some([k as f64, 100.0 * run.pass_all(k)?]));
    for text in [&cases.join("\n"), &fact] {
        assert_close(&numbers(between(text, "pass^", "%")), repeats.as_ref().map_or(&[], |it| it));
    }
    if let [line] = outputs.row("pass^k")[..] {
        let expected = Vec::from_iter((1..=8).map_while(|k| run.pass_all(k)));
        assert_close(&numbers(between(line, "", " for k")), &expected);
    }

    let retried = run.trials().filter(|it| it.retried).count() as f64;
    for text in [outputs.row("Retries").concat(), outputs.fact("Trials retried")] {
        assert_eq!(numbers(&text).first().unwrap_or(&0.0), &retried);
    }
}

fn check_worst_cases(run: &Run, outputs: &Outputs) {
    let falls_short = |id: &&str| run.cases[*id].iter().any(|it| it.result != "passed");
    let worst = Vec::from_iter(outputs.grid_rows().map(|(id, _)| id).filter(falls_short));
    let goodness = |id: &&str| match sum_and_count(&run.cases[*id]) {
        (_, 0.0) => f64::NEG_INFINITY,
        (sum, count) => sum / count * if run.gate == "low" { -1.0 } else { 1.0 },
    };
    assert!(worst.iter().map(goodness).is_sorted_by(|a, b| *a <= b + 1e-9), "{worst:?}");

    let table = outputs.table("Worst cases");
    assert_eq!(Vec::from_iter(table.iter().map(|cells| cells[0])), worst, "Markdown");
    let mut lines = outputs.row("Worst");
    lines.retain(|line| !line.starts_with(' ') && !line.starts_with("and "));
    let named = Vec::from_iter(lines.iter().map(|line| between(line, "", " (")));
    assert_eq!(named, worst[..worst.len().min(3)], "the summary");
    for (line, cells) in lines.iter().zip(&table) {
        assert_close(&numbers(between(line, "(", ")")), &run.score(&run.cases[cells[0]]));
        assert_close(&numbers(cells[1]), &run.score(&run.cases[cells[0]]));
        assert_eq!(between(line, "): ", "\n"), cells[2], "the reason for case {}", cells[0]);
    }
    assert_eq!(between(outputs.row("Next")[0], "--case ", "\n"), *worst.first().unwrap_or(&""));
}

fn check_errors(run: &Run, outputs: &Outputs) {
    let groups = outputs.page["errors"]["first"].as_array().unwrap().iter();
    let groups = groups.map(|it| format!("{} × {}", it["ended"], it["message"].as_str().unwrap()));
    let mut groups = Vec::from_iter(groups);
    let table = outputs.table("Errors").into_iter();
    assert_eq!(Vec::from_iter(table.map(|cells| format!("{} × {}", cells[1], cells[0]))), groups);
    groups.retain(|group| !group.starts_with("0 "));
    assert_eq!(outputs.row("Errors"), groups);
    for error in ["boom", "timed out", "no judge"] {
        let shown = groups.iter().find(|group| group.contains(error));
        let expected = run.trials().filter(|it| it.error == Some(error)).count();
        assert_eq!(shown.map_or(0.0, |group| numbers(group)[0]), expected as f64, "{error}");
    }
}

#[test]
fn every_output_follows_the_gate_that_decided() {
    let mut seen = BTreeSet::new();
    for seed in 0..SEEDS {
        let run = Run::generate(seed);
        let outputs = Outputs::of(&run);
        println!("Seed {seed}:\n{}", outputs.summary);
        check_trials(&run, &outputs);
        check_figures(&run, &outputs);
        check_worst_cases(&run, &outputs);
        check_errors(&run, &outputs);

        seen.extend(run.trials().map(|trial| trial.result));
        seen.extend(run.stopped_early.then_some("stopped early"));
        seen.extend(
            ["counted as failed", "left out", "needed a retry", "pass^k"]
                .into_iter()
                .filter(|text| outputs.summary.contains(text)),
        );
    }
    assert_eq!(seen.len(), 10, "the generated runs cover only {seen:?}");
}

#[test]
fn an_unfinished_run_is_shown_by_its_first_gate() {
    let checks = "[check.a]\nnumber = '{{ answer }}'\n[check.b]\nequals = 'never'\n";
    let gate = "[gate.g]\nmetric = 'a'\nat_least = 0.1\n";
    let project = Project::command("", "echo $1", &format!("{checks}{gate}"));
    project.run("trialrun run --out run").exits(0);
    let journal = project.read("run/journal.jsonl");
    let lines = journal.split_inclusive('\n').take_while(|line| !line.contains("\"concluded\""));
    project.write("run/journal.jsonl", String::from_iter(lines));
    project.run("trialrun show run").exits(0).says("UNFINISHED: 4 trials");
    project.run("trialrun show run --case a").exits(0).says("Trial 1: passed");
}
