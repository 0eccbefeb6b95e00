//! What children print and do, and how that is shown.

use std::io::{BufRead, BufReader, read_to_string};

use rustix::process::Signal;
use serde_json::Value;
use trialrun::{Cases, Experiment, Options, artifact};

use crate::project::{BINARY, CHECK, Project};

/// A project whose check `x` runs `script`, and passes scores from 0.5 up.
fn scored(top: &str, script: &str) -> Project {
    let check = "[check.x]\ncommand = ['sh', 'scorer.sh']\nat_least = 0.5";
    let project = Project::command(top, "echo $1", check);
    project.write("scorer.sh", script);
    project
}

#[test]
fn further_scores_are_kept_and_a_failing_one_cannot_pass() {
    let (passed, failed, unknown) = (0, 1, 3);
    for (printed, status, kept) in [
        (r#"{"scores":{"a":0.9,"b":true}}"#, passed, "x.a: 0.9"),
        (r#"{"scores":{"a":0.1,"b":true}}"#, failed, "x.b: true"),
        (
            r#"{"pass":true,"scores":{"a":{"pass":false,"reason":"rude"}}}"#,
            failed,
            "x.a: false, rude",
        ),
        (r#"{"score":1,"scores":{"a":{"score":0.2,"pass":true}}}"#, failed, "x.a: 0.2"),
        (r#"{"pass":true,"scores":{"a":null}}"#, unknown, "x.a: unknown"),
        (r#"{"pass":true,"scores":{"a":"n/a","b":false}}"#, failed, "x.a: unknown"),
        (r#"{"scores":[{"name":"a","score":1},0]}"#, failed, "x.2: 0"),
        (r#"{"scores":{}}"#, unknown, "x: unknown"),
        (r#"{"pass":true,"seconds":0.1,"cached":false,"by":"me"}"#, passed, "x.seconds: 0.1"),
        (r#"{"pass":true,"more":{"f1":0.1}}"#, passed, "x.more.f1: 0.1"),
        (r#"{"score":1,"tests":[{"name":"a","pass":false}]}"#, failed, "x.tests.a: false"),
        (r#"{"toxic":true}"#, unknown, "x.toxic: true"),
        ("{\"name\":\"a\",\"score\":0}\nlog\n{\"name\":\"b\",\"score\":1}", failed, "x.a: 0"),
        ("false\ntrue", unknown, "x.line 1: false"),
        ("0.7\n0.9", passed, "x.line 1: 0.7"),
    ] {
        let project = scored("", "cat printed");
        project.write("printed", printed).run("trialrun run --limit 1 --out out").exits(status);
        project.run("trialrun show out --case a").says(kept);
    }
}

#[test]
fn an_output_counts_beside_an_empty_error_or_odd_usage() {
    for (more, tokens, warnings) in [
        (r#""error":"""#, 0, 0),
        (r#""error":false"#, 0, 0),
        (r#""error":{ }"#, 0, 0),
        (r#""usage":{"input_tokens":12.0,"cost":"0.25"}"#, 12, 0),
        (r#""usage":{"input_tokens":12,"prompt_tokens":12}"#, 12, 0),
        (r#""usage":{"input_tokens":12,"output_tokens":-1,"cost":"free"}"#, 12, 1),
        (r#""usage":[1]"#, 0, 1),
    ] {
        let project = Project::worker("", &format!(r#"reply '"output":1,{more}'"#), "");
        let ran = project.run("trialrun run --out out").exits(0).says("4 of 4");
        assert_eq!(ran.stderr.matches("warning:").count(), warnings, "{more}: {}", ran.stderr);
        let rows = project.run("trialrun report out --format csv").stdout;
        assert_eq!(rows.lines().nth(1).unwrap().split(',').nth(9), Some(&*tokens.to_string()));
    }
}

#[test]
fn children_and_their_groups_end_when_the_run_is_killed() {
    let hold = "exec 3>life; sleep 100 & sleep 20; echo outlived >&3; kill 0";
    for project in
        [Project::command("", &format!("read -r case; {hold}"), ""), Project::worker("", hold, "")]
    {
        let life = project.fifo("life");
        let running = project.start("trialrun run --limit 1");
        let life = life();
        running.signal(Signal::KILL);
        assert_eq!(read_to_string(life).unwrap(), "");
        running.wait();
    }
}

/// `script` gives the run a terminal.
#[cfg(target_os = "linux")]
#[test]
fn a_command_has_no_controlling_terminal() {
    let project = Project::command("", "(: </dev/tty) && echo 0 || echo $1", CHECK);
    let in_terminal = |line| project.run(&format!("script -qec '{BINARY} {line}' log </dev/null"));
    in_terminal("run").exits(0).says("4 of 4");
    project.write("broken", "#!/no/such/interpreter\n").run("chmod +x broken");
    in_terminal("run -- ./broken").exits(2).says("the interpreter on its #! line is missing");
    in_terminal("run -- ./agent.sh").exits(2).says("chmod +x");
}

#[test]
fn a_worker_that_falls_silent_has_its_last_line_shown_before_the_timeout() {
    let printed = [r#"{"id":0,"output":1}\n"#, r"It is 4.\n", r#"{"id":1,"output":1}"#];
    let projects =
        printed.map(|it| Project::worker("timeout = '30s'", &format!("printf '{it}'"), ""));
    let runs = projects.each_ref().map(|project| project.start("trialrun run --limit 1"));
    for (mut running, printed) in runs.into_iter().zip(printed) {
        let (mut stderr, mut warning) =
            (BufReader::new(running.0.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut warning).unwrap();
        assert!(warning.trim_end().ends_with(printed.trim_end_matches(r"\n")), "{warning}");
        running.signal(Signal::INT);
        running.wait().exits(130);
    }
}

#[test]
fn colour_codes_are_shown_as_plain_text_and_stored_as_they_are() {
    let script = r"printf '\033[1;31m\033[Kred\033(B\033[m text\n\033[0m\n'; [ $1 = 1 ]";
    let project = Project::command("", script, "[check.x]\ncommand = ['false']");
    let summary = project.run("trialrun run --out out").exits(1).says("status 1: red text").stdout;
    let formats =
        ["junit", "markdown", "csv", "html"].map(|it| format!("report out --format {it}"));
    let verbs =
        ["show out --case a", "show out --case b"].map(String::from).into_iter().chain(formats);
    for shown in verbs.map(|verb| project.run(&format!("trialrun {verb}")).stdout).chain([summary])
    {
        assert!(shown.contains("red text") && !shown.contains("[1;31m"), "{shown}");
    }
    let stored = &project.result("out")["items"][0]["output"];
    assert_eq!(*stored, Value::from("\x1b[1;31m\x1b[Kred\x1b(B\x1b[m text\n\x1b[0m"));
}

#[test]
fn csv_starts_with_a_byte_order_mark_and_junit_calls_a_retry_a_flaky_failure() {
    let project = Project::command("", "[ $TRIALRUN_ATTEMPT = 2 ]", "[retry]\nattempts = 2");
    project.run("trialrun run --out out").exits(0);
    let report = |format| project.run(&format!("trialrun report out --format {format}")).stdout;
    let starts = (report("csv").chars().next(), report("junit").matches("<flakyFailure").count());
    assert_eq!(starts, (Some('\u{feff}'), 4));
}

#[test]
fn reports_count_the_unknown_trials() {
    let project = scored("trials = 2", "[ $TRIALRUN_TRIAL = 1 ] || exit 2; echo true");
    project.run("trialrun run --limit 1 --out out").exits(3);
    project.run("trialrun show out --case a").says("1 of 2 trials passed, 1 unknown");
    project.run("trialrun report out").says("| `a` | 1/2 with 1 unknown |");
    let page = project.read("out/report.html");
    assert!(page.contains(r#""result":"1/2 with 1 unknown""#));
    assert!(page.contains(r#""name":"x","value":"100%","rate":1.0,"samples":"2 with 1 unknown""#));
}

#[test]
fn annotations_are_shown_with_their_trial() {
    let project = Project::empty();
    let experiment =
        Experiment::new("thinks", Cases::numbered("numbers", [0])).task(async |trial| {
            trial.annotate("reasoning", "Two and two.");
            Ok(4)
        });
    let outcome = experiment.run_blocking(Options::new("library", 1)).unwrap();
    artifact::save(&outcome, project.path("outcome.json")).unwrap();
    project.run("trialrun show outcome.json --case 1").says("reasoning: Two and two.");
    let page = project.run("trialrun report outcome.json --format html").stdout;
    assert!(page.contains(r#""annotations":[["reasoning",{"text":"Two and two."}]]"#));
}

/// Runs the recipe's own commands. Its actions copy what `results` holds straight into `shards`, as
/// they do with one artifact.
#[test]
fn the_github_recipe_merges_one_shard() {
    let recipe = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/batch/github-actions.yml");
    let recipe = std::fs::read_to_string(recipe).unwrap();
    let commands = Vec::from_iter(recipe.lines().filter_map(|it| it.trim().strip_prefix("tool/")));
    let &[run, merge] = &commands[..] else { panic!("{commands:?}") };
    let project = Project::command("", "echo $1", CHECK);
    project.run(&format!("CONFIG=trialrun.toml RUN_ID=r SHARD=1 SHARDS=1; {run}")).exits(0);
    project.run(&format!("mv results shards; {merge}")).exits(0).says("4 of 4");
}
