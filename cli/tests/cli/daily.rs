//! The daily loop: find a run, read it while it goes on, run its failures again, and cap the cost.

use serde_json::{Value, json};

use crate::{
    project::{CHECK, Project},
    server::{Answer, Server},
    stored,
};

const GIT: &str = "git -c user.name=n -c user.email=n@example.invalid -c commit.gpgsign=false";

fn shown(project: &Project, run: &str) -> Value {
    serde_json::from_str(&project.run(&format!("trialrun show {run} --json")).stdout).unwrap()
}

fn listed(project: &Project, field: &str) -> Vec<Value> {
    let entries: Vec<Value> =
        serde_json::from_str(&project.run("trialrun list --json").exits(0).stdout).unwrap();
    entries.iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn a_run_is_named_by_its_folder_its_id_or_latest() {
    let project = Project::command("", "echo $1", CHECK);
    project.run("trialrun show latest").exits(2).remarks("no run yet");
    project.run("trialrun run --run-id pr/7").exits(0);
    project.run("trialrun run --run-id b --out .trialrun/other").exits(0);
    for (name, id) in [("pr/7", "pr/7"), ("b", "b"), ("latest", "b"), (".trialrun/other", "b")] {
        project.run(&format!("trialrun show {name}")).exits(0).says(&format!("({id})"));
    }
    for line in [
        "report latest --format csv",
        "replay pr/7",
        "resume latest",
        "compare pr/7 latest",
        "score latest --out scored",
        "run --against latest --margin 0.9 --history pr/7",
    ] {
        project.run(&format!("trialrun {line}")).exits(0);
    }
    project.run("trialrun show c").exits(2).remarks("c holds no run");
}

#[test]
fn the_list_gives_each_run_from_the_newest() {
    let each = r#"reply '"output":1,"usage":{"cost":0.25}'"#;
    let project = Project::worker("name = 'sums'", each, CHECK);
    project.run("trialrun list").exits(0).remarks("no runs");
    let commit = project
        .run(&format!("git init -q; git add .; {GIT} commit -qm x; git rev-parse --short HEAD"));
    project.run("trialrun run --run-id old").exits(1);
    project.run("trialrun run --run-id half --shard 1/2").exits(0);
    project.run("trialrun run --run-id new --case a").exits(0);
    let ran = project.run("trialrun list").exits(0);
    let rows =
        Vec::from_iter(ran.stdout.lines().skip(1).map(|it| Vec::from_iter(it.split_whitespace())));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row[0])), ["new", "half/shard-1-of-2", "old"]);
    assert_eq!(rows[2][3..], ["sums", "failed", "25%", "1", commit.stdout.trim()]);
    assert_eq!(rows[0][4..7], ["passed", "(some", "cases)"]);
    project.run("trialrun show half/shard-1-of-2").exits(0).says("shard 1/2");
}

#[test]
fn the_list_gives_a_failed_comparison_the_rate_of_its_worst_variant() {
    let variants = "[variant.old]\n[variant.new]\n[compare]\nbaseline = 'old'";
    let script = "[ $TRIALRUN_VARIANT = old ] && echo $1 || echo 1";
    let project = Project::command("trials = 10", script, &format!("{CHECK}{variants}"));
    project.run("trialrun run").exits(1);
    assert_eq!(listed(&project, "score"), [0.25]);
}

#[test]
fn a_file_in_git_that_is_edited_during_the_run_stops_it_unless_the_run_writes_it() {
    // The third trial stands in for the user.
    let script =
        "echo $1 >>log.txt; cat prompt.txt >/dev/null; echo $1; [ $1 != 3 ] || echo x >>$EDIT";
    let project = Project::command("concurrency = 1", script, CHECK);
    project.write("prompt.txt", "old").write("log.txt", "");
    project.run(&format!("git init -q; git add .; {GIT} commit -qm x")).exits(0);
    project.run("export EDIT=log.txt; trialrun run").exits(0).says("4 of 4");
    let ran = project.run("export EDIT=prompt.txt; trialrun run --out out").exits(2);
    ran.remarks("prompt.txt was edited during the run");
    project.run("export EDIT=log.txt; trialrun resume out").exits(2).remarks("has changed");
}

#[test]
fn the_list_reads_the_folders_of_release_0_1() {
    for (fixture, is_finished) in [("finished", true), ("stopped", false)] {
        let project = stored::copy(fixture);
        project.run("mkdir .trialrun; mv run .trialrun/").exits(0);
        let verdicts = listed(&project, "verdict");
        assert_eq!((verdicts.len(), verdicts[0].is_string()), (1, is_finished));
        assert_eq!(listed(&project, "verdict"), verdicts);
    }
}

#[test]
fn only_the_cases_that_did_not_pass_run_again() {
    let script = "[ $1$TRIALRUN_TRIAL = 22 ] && exit 1; [ $1 = 4 ] && echo 0 || echo $1";
    let project = Project::command("trials = 2", script, CHECK);
    project.run("trialrun run").exits(1);
    project.write("agent.sh", "echo $1");
    project
        .run("trialrun run --failed latest --out again")
        .exits(0)
        .says("only the cases that had not passed");
    assert_eq!(project.items("again", "/case/id"), ["b", "b", "d", "d"]);
    project.run("rm -r .trialrun; trialrun resume again").exits(0);
    project.run("trialrun run --failed again").exits(2).remarks("nothing to run again");
}

#[test]
fn failures_are_not_repeated_with_other_cases_in_their_place() {
    let project = Project::command("", "[ $1 = 2 ] || echo $1", CHECK);
    let row = |n| format!("{{\"n\":{n},\"answer\":{n}}}\n");
    project.write("cases.jsonl", String::from_iter([1, 2].map(row)));
    project.run("trialrun run --run-id a").exits(1);
    project.write("cases.jsonl", String::from_iter([0, 1, 2].map(row)));
    for verb in ["run --failed a", "rerun a"] {
        let ran = project.run(&format!("trialrun {verb}")).exits(2);
        ran.remarks(r#"case "2" of the earlier run is now case "3""#);
    }
    project.write("cases.jsonl", String::from_iter([1, 5].map(row)));
    project.run("trialrun run --failed a").exits(0);
}

#[test]
fn running_failures_again_says_what_it_does_not_repeat() {
    let project = Project::command("", "echo $WRONG$1", CHECK);
    project.run("trialrun run --run-id a --set target.env.WRONG=9").exits(1);
    project.edit("cases.jsonl", r#""b""#, r#""renamed""#);
    let ran = project.run("trialrun run --failed a").exits(0);
    ran.remarks(r#"1 failed case, such as "b""#).remarks("had --set target.env.WRONG=9");
}

#[test]
fn a_run_in_progress_is_shown_and_reported_without_being_disturbed() {
    let project = Project::command(
        "concurrency = 1",
        "until [ $1 != 3 -o -e go ]; do sleep 0.01; done; echo $(($1 == 2 ? 0 : $1))",
        CHECK,
    );
    let running = project.start("trialrun run");
    while !project.run("trialrun show latest").stdout.contains("UNFINISHED: 2 trials of 4") {}
    project.run("trialrun show latest").says("expected 2, found 0");
    let report = project.run("trialrun report latest --format csv").exits(0);
    assert_eq!(report.stdout.lines().count(), 3);
    project.run("trialrun report latest --format json").exits(2);
    let so_far = shown(&project, "latest");
    assert_eq!((&so_far["decision"], &so_far["counts"]["failed"]), (&Value::Null, &json!(1)));
    assert_eq!(listed(&project, "verdict"), [Value::Null]);
    project.write("go", "");
    running.wait().exits(1).says("3 of 4");
    assert_eq!(listed(&project, "verdict"), ["failed"]);
}

#[test]
fn a_cap_on_the_cost_stops_the_run_and_a_higher_one_finishes_it() {
    let server = Server::new(|it| match it.json()["model"].as_str() {
        Some("judge") => Answer::chat(r#"{"reason": "fine", "verdict": "pass"}"#),
        _ => Answer::chat("1"),
    });
    let model = |name| {
        format!("url = '{}'\nmodel = '{name}'\nprice = {{ input = 1e6, output = 0 }}", server.url())
    };
    let (target, judge) = (model("m") + "\nprompt = '{{ n }}'", model("judge"));
    let tables = format!("[check.j.judge]\nrubric = 'ok'\n{judge}");
    let project =
        Project::with_target("trials = 5\nconcurrency = 2\nmax_cost = 1", &target, "", &tables);
    let ran = project.run("trialrun run --out out").exits(2);
    ran.remarks("max_cost is 1").remarks("trialrun resume out --max-cost COST");
    assert!(server.calls() <= 2);
    project.run("trialrun resume out").exits(2).remarks("max_cost is 1");
    assert!(server.calls() <= 2);
    project.run("trialrun resume out --max-cost 1e6").exits(0).says("(target ").says(", judges ");
    assert_eq!(server.calls(), 40);
    let figures = shown(&project, "out");
    let cost = |key: &str| figures[key]["cost"].as_f64().unwrap();
    assert_eq!([cost("targetUsage"), cost("judgeUsage")], [cost("usage") / 2.0; 2]);
    project.run("trialrun replay out").exits(0);
    // A config that is given has its own cap, and pays only for its judges.
    project.run("trialrun run --max-cost 1e6 --out whole").exits(0);
    project
        .run("trialrun score whole trialrun.toml --out scored")
        .exits(2)
        .remarks("max_cost is 1;");
    assert!((81..=82).contains(&server.calls()));
}

#[test]
fn a_reply_that_does_not_say_what_it_cost_stops_a_run_with_a_cap() {
    let reply = json!({"choices": [{"message": {"role": "assistant", "content": "1"}}]});
    let server = Server::script([Answer::chat("1"), Answer::new(200, reply.to_string())]);
    let target = format!(
        "url = '{}'\nmodel = 'm'\nprompt = '{{{{ n }}}}'\nprice = {{ input = 1, output = 1 }}",
        server.url()
    );
    let project = Project::with_target("concurrency = 1\nmax_cost = 5", &target, "", "");
    project.run("trialrun run").exits(2).remarks("its reply has no usage");
    assert_eq!(server.calls(), 2);
}

#[test]
fn runs_are_found_from_a_folder_below_and_wherever_they_were_put() {
    let project = Project::command("", "echo $1", CHECK);
    project.run("trialrun run --run-id first").exits(0);
    project.run("trialrun run --run-id second --out base").exits(0);
    project.run("mkdir below; cd below; trialrun show latest").exits(0).says("(second)");
    project.run("cd below; trialrun show first").exits(0).says("(first)");
    project.run("rm -r base").exits(0);
    assert_eq!(listed(&project, "id"), ["first"]);
}

#[test]
fn a_report_never_takes_the_place_of_the_cases() {
    let project = Project::command("", "echo $1", CHECK);
    project.run("trialrun run").exits(0);
    project.run("trialrun report latest --out cases.jsonl").exits(2).remarks("case file");
}

#[test]
fn a_cap_with_no_price_or_reported_cost_is_refused() {
    let target = "url = 'http://127.0.0.1:9'\nmodel = 'm'\nprompt = '{{ n }}'";
    let project = Project::with_target("max_cost = 5", target, "", "");
    for line in ["trialrun run", "trialrun run --dry-run"] {
        project.run(line).exits(2).remarks("needs the price of the model \"m\"");
    }
    let project = Project::command("max_cost = 5\ntrials = 9", "echo $1", CHECK);
    project.run("trialrun run").exits(2).remarks("reported no cost");
}

#[test]
fn a_case_that_has_plainly_failed_is_not_repeated() {
    let gate = "[gate.each]\nat_least = 0.5\nover = 'each-case'";
    let project =
        Project::command("trials = 100", "echo $(($1 == 2 ? 0 : $1))", &format!("{CHECK}{gate}"));
    project
        .run("trialrun run --stop-early --out out")
        .exits(1)
        .says("3 of 4 cases cleared the gate");
    assert!(project.items("out", "/case/id").len() < 100);
    project.run("trialrun replay out").exits(0);
}

#[test]
fn a_check_with_a_condition_is_only_for_the_cases_that_meet_it() {
    let checks = "[check.must]\nwhen = '{{ must is defined }}'\ncontains_all = '{{ must }}'
        [check.scored]\nwhen = '{{ n == 3 }}'\ncommand = ['echo', '{{ verdict }}']";
    let project = Project::command("", "echo $1 a", checks);
    let rows =
        [json!({"n": 1, "must": ["a", "1"]}), json!({"n": 2}), json!({"n": 3, "verdict": "fail"})];
    project.write("cases.jsonl", json!(rows).to_string());
    let ran = project.run("trialrun run --out out").exits(1).says("2 of 3").says("must: 1 of 1");
    assert!(!ran.stdout.contains("unknown"), "{}", ran.stdout);
    project
        .run("trialrun run --set gate.g.metric=must --set gate.g.at_least=0.5")
        .exits(2)
        .remarks("only some cases");
    project
        .run("trialrun run --set \"check.must.when='{{ n }}'\"")
        .exits(2)
        .remarks("neither true nor false");
    project.run("trialrun run --case 2").exits(0);
    project.edit("trialrun.toml", "must is defined", "musst is defined");
    for verb in ["run", "score out --out scored"] {
        project.run(&format!("trialrun {verb}")).exits(2).remarks("true of no case");
    }
}

#[test]
fn a_table_with_no_header_takes_its_columns_from_the_config() {
    let project = Project::command("", "echo $1", CHECK);
    project.edit("trialrun.toml", "'cases.jsonl'", "{ file = 'x.csv', columns = ['n', 'answer'] }");
    for table in ["1,1\n2,2\n", "\u{feff}1;1\r\n\r\n2;2", "sep=\t\n1\t1\n2\t2\n"] {
        project.write("x.csv", table).run("trialrun run").exits(0).says("2 of 2");
    }
    for (table, cause) in
        [("N,Answer\n1,1\n", "repeats the list of columns"), ("1,1,1\n", "expected 2 cells")]
    {
        project
            .write("x.csv", table)
            .run("trialrun run")
            .exits(2)
            .remarks("x.csv:1")
            .remarks(cause);
    }
}

#[test]
fn an_edit_to_any_file_in_git_is_noticed_by_a_shard_that_goes_on() {
    let project = Project::command("", "echo $1", CHECK);
    project
        .write("far.txt", "old")
        .run(&format!("git init -q; git add .; {GIT} commit -qm x"))
        .exits(0);
    let shard = "trialrun run --run-id r --shard 1/2";
    project.write("far.txt", "edited").run(shard).exits(0);
    project.edit("trialrun.toml", "[target]", "concurrency = 3\n[target]");
    project.run(&format!("{GIT} commit -qam y; {shard}")).exits(0);
    project.write("far.txt", "edited again").run(shard).exits(2).remarks("git repository");
}

#[test]
fn one_trial_runs_again_alone_with_its_seed() {
    let script = "echo $TRIALRUN_VARIANT$1 $TRIALRUN_SEED >> calls; [ $TRIALRUN_VARIANT$1$TRIALRUN_TRIAL != y32 ] && echo $1";
    let project =
        Project::command("trials = 3", script, &format!("{CHECK}[variant.x]\n[variant.y]"));
    project.run("trialrun run --out out").exits(1);
    project.run("mv calls before").exits(0);
    let journal = project.read("out/journal.jsonl");
    project
        .run("trialrun rerun out")
        .exits(1)
        .says("Case c in variant \"y\"")
        .says("Trial 2: error");
    let call = project.read("calls");
    assert!(
        call.starts_with("y3 ")
            && call.lines().count() == 1
            && project.read("before").contains(&call)
    );
    project
        .run("trialrun rerun out --case a --trial 3 --variant x")
        .exits(0)
        .says("Trial 3: passed");
    project.run("trialrun rerun out --case a --trial 4 --variant x").exits(2).remarks("1 to 3");
    project.write("agent.sh", "echo $1").run("trialrun rerun out").exits(0);
    assert_eq!(project.read("out/journal.jsonl"), journal);
}

#[test]
fn a_check_that_scores_nothing_does_not_spend_the_budget_of_an_early_stop() {
    let tables = "[check.x]\ncommand = ['sh', 'grade.sh']\n[gate.g]\nat_least = 0.5";
    let project =
        Project::command("trials = 200\nconcurrency = 1", "echo $1 | tee -a calls", tables);
    project.write("grade.sh", "echo broken >&2; exit 9");
    project.run("trialrun run --stop-early --out out").exits(2).remarks("could be scored");
    assert!(project.read("calls").lines().count() < 100);
    project.write("grade.sh", "echo true").run("trialrun resume out --recheck").exits(0);
}

#[test]
fn the_summary_shows_a_conversation_by_its_last_reply() {
    let project = Project::command("", "", "");
    let turns = json!([
        {"role": "system", "content": "Be brief. ".repeat(40)},
        {"role": "assistant", "content": "I do not know"},
    ]);
    let worker =
        format!(r#"while read -r line; do echo "${{line%%,*}},"'"output":{turns}}}'; done"#);
    project.write("worker.sh", worker);
    project.write(
        "trialrun.toml",
        "cases = 'cases.jsonl'\ntarget.worker = ['sh', 'worker.sh']\ncheck.x.contains = 'Paris'",
    );
    project.run("trialrun run").exits(1).says("I do not know");
}
