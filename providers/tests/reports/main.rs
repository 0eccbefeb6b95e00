//! Every report, read back by a parser of its format. `scripts/reports` opens them in a browser.

mod html;
mod runs;
mod tables;
mod unfinished;
mod variants;

use std::{fs, io};

use serde::Serialize;
use trialrun::{
    Cases, Error, Evaluator, Experiment, Item, Metric, Options, Outcome, PublicationStatus,
    SuccessRate, Trial, Usage, compare::Compare,
};
use trialrun_providers::report::{self, Format, ReportFile};

const FORMATS: [Format; 4] = [Format::Html, Format::Junit, Format::Markdown, Format::Csv];

fn written<C: Serialize, O: Serialize>(format: Format, outcome: &Outcome<C, O>) -> String {
    let mut bytes = Vec::new();
    format.write(outcome, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn every_format_takes_foundrys_artifact_and_a_run_with_no_cases() {
    for format in FORMATS {
        assert!(written(format, &runs::foundry()).contains("judge unavailable"), "{format:?}");
        assert!(written(format, &runs::echo([], 1)).contains("case"), "{format:?}");
    }
}

#[test]
fn a_replay_is_told_wherever_the_verdict_is() {
    let run = |cached: u64| {
        let experiment = Experiment::new("cached", Cases::numbered("numbers", [1, 2, 3]))
            .task(move |trial| async move {
                trial.report(Usage {
                    replayed: 2 * u64::from(*trial.case() <= cached),
                    ..Usage::default()
                });
                Ok(())
            })
            .policy(SuccessRate::of_task().every_trial());
        experiment.run_blocking(Options::new("test", 1)).unwrap()
    };
    let (fresh, replayed, note) =
        (run(0), run(2), "the outputs of 2 of 3 trials came from the cache");
    for format in [Format::Html, Format::Junit, Format::Markdown] {
        assert!(written(format, &replayed).contains(note), "{format:?}");
        assert!(!written(format, &fresh).contains("came from the cache"), "{format:?}");
    }
    let mut page = Vec::new();
    report::comparison(&Compare::new(SuccessRate::of_task()), &replayed, &fresh, &mut page)
        .unwrap();
    assert!(String::from_utf8(page).unwrap().contains(&format!("in the base run, {note}")));
}

#[test]
fn what_judges_cost_is_told_apart() {
    struct Judge;
    impl Evaluator<u32, ()> for Judge {
        async fn evaluate(
            &self,
            trial: Trial<u32>,
            _: &(),
            _: &Item<u32, ()>,
        ) -> Result<Vec<Metric>, Error> {
            trial.report(Usage::default().cost(0.25));
            Ok(Vec::new())
        }
    }
    let experiment = Experiment::new("judged", Cases::numbered("numbers", [1, 2]))
        .task(async |trial| {
            trial.report(Usage::default().cost(1.0));
            Ok(())
        })
        .evaluator(Judge);
    let text =
        written(Format::Markdown, &experiment.run_blocking(Options::new("test", 1)).unwrap());
    assert!(text.contains("**Cost:** 2.5 (0.5 of it for judges)"), "{text}");
}

#[test]
fn no_format_can_steer_a_terminal() {
    for format in FORMATS {
        let text = written(format, &runs::marked_up(false));
        let steers = |c: char| (c.is_control() && c != '\n') || "\u{202e}\u{ffff}".contains(c);
        assert_eq!(text.chars().find(|&c| steers(c)), None, "{format:?}");
        assert!(text.contains("u{1b}"), "{format:?} spells the escape out");
    }
}

#[test]
fn a_long_output_is_cut_with_a_note_wherever_the_cut_falls() {
    for shift in 0..9 {
        let run = runs::echo(["x".repeat(shift) + &"é\"\u{1}".repeat(20_000)], 1);
        for format in [Format::Junit, Format::Csv] {
            let text = written(format, &run);
            assert!(text.contains("the whole text is in the run"), "{format:?}");
            assert!(!text.contains(r"\u0001"), "{format:?} shows the content, not its JSON");
        }
    }
}

#[test]
fn a_closed_pipe_is_reported_as_one() {
    let run = runs::echo((0..2000).map(|n| format!("a long and wrong answer, {n}")), 1);
    for format in FORMATS {
        let (reader, closed) = io::pipe().unwrap();
        drop(reader);
        assert_eq!(format.write(&run, closed).unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}

#[test]
fn a_sink_writes_what_the_format_does_and_reports_what_it_cannot() {
    let folder = tempfile::tempdir().unwrap();
    let path = |format| folder.path().join(format!("new/{format:?}"));
    let run = |sinks: Vec<ReportFile>| {
        let experiment = Experiment::new("double", Cases::numbered("numbers", [1, 2]))
            .task(async |trial| Ok(trial.case() * 2));
        let experiment = sinks.into_iter().fold(experiment, Experiment::sink);
        experiment.run_blocking(Options::new("test", 1)).unwrap()
    };

    let mut outcome = run(FORMATS.map(|format| ReportFile::new(format, path(format))).into());
    assert_eq!(outcome.publication_status(), PublicationStatus::Succeeded);
    outcome.sinks.clear();
    for format in FORMATS {
        assert_eq!(fs::read_to_string(path(format)).unwrap(), written(format, &outcome));
    }

    let blocked = ReportFile::new(Format::Csv, path(Format::Csv).join("inside a file"));
    assert_eq!(run(vec![blocked.clone()]).publication_status(), PublicationStatus::PartiallyFailed);
    assert_eq!(run(vec![blocked.required()]).publication_status(), PublicationStatus::Failed);
}
