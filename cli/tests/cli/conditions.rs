//! A pass must rest on what the run measured: `compare`, `resume` and `merge` hold runs to it.

use serde_json::json;

use crate::{
    project::{CHECK, Project},
    server::{Answer, Server},
};

/// Forty cases, whose `n` is also the answer.
fn with_forty_cases(project: Project) -> Project {
    let line = |n| format!("{{\"id\": \"c{n}\", \"n\": {n}, \"answer\": {n}}}\n");
    project.write("cases.jsonl", String::from_iter((1..=40).map(line)));
    project
}

/// A project with a run in `base` in which every answer is right.
fn with_base(tables: &str) -> Project {
    let project = with_forty_cases(Project::command("", "echo $1", tables));
    project.run("trialrun run --no-gate --out base").exits(0);
    project
}

#[test]
fn a_loosened_check_is_refused_by_name_and_another_target_is_shown() {
    let project = with_base(CHECK);
    project.write("agent.sh", "echo $1 # tidied").run("trialrun run --out tidied").exits(0);
    let ran = project.run("trialrun compare base tidied --margin 0.2").exits(0);
    ran.says("target (agent.sh) has changed");

    project.write("agent.sh", "echo wrong");
    project.edit("trialrun.toml", "number = '{{ answer }}'", "regex = '.'");
    project.run("trialrun run --out new").exits(0);
    for new in ["new", "new/outcome.json"] {
        let ran = project.run(&format!("trialrun compare base/outcome.json {new} --margin 0.2"));
        ran.exits(2).remarks("check.correct.regex was unset");
    }
}

#[test]
fn an_edited_scorer_is_another_check() {
    let project = Project::command("", "echo $1", "[check.x]\ncommand = ['sh', 'grade.sh']");
    project.write("grade.sh", "exit 1").run("trialrun run --out base").exits(1);
    project.write("grade.sh", "exit 0").run("trialrun run --out new").exits(0);
    project.run("trialrun compare base new").exits(2).remarks("check.x (grade.sh) has changed");
    project.run("trialrun resume base").exits(2).remarks("--recheck");
    project.run("trialrun score base --out alike").exits(0);
    project.run("trialrun compare alike new").exits(0);
}

#[test]
fn a_regression_does_not_become_the_base_by_running_again() {
    let project = with_forty_cases(Project::command("", "echo $1", CHECK));
    let again = "trialrun run --against latest --margin 0.2";
    project.run("trialrun run").exits(0);
    project.run(&format!("{again} --run-id same")).exits(0);
    project.write("agent.sh", "echo $(($1 * ($1 % 2)))");
    project.run(&format!("{again} --run-id worse")).exits(1);
    project.run(again).exits(2).remarks(".trialrun/same to keep that base");
    project.run("trialrun run --against worse --margin 0.2").exits(0);
}

#[test]
fn a_base_with_only_some_cases_is_refused() {
    let project = with_forty_cases(Project::command("", "echo $1", CHECK));
    let against = "trialrun run --against part --margin 0.5";
    project.run("trialrun run --limit 20 --out part").exits(0);
    project.run(against).exits(2).remarks("only some of the cases");
    project.run(&format!("{against} --limit 20")).exits(0);
    project.run(&format!("{against} --common-cases")).exits(0);
}

#[test]
fn the_data_and_the_folders_that_only_a_scorer_names_are_part_of_the_check() {
    for (arguments, script, file, status) in [
        ("", "# rubric.md", "rubric.md", 2),
        (", 'golden'", "", "golden/deep/a.txt", 2),
        ("", "# golden/$TRIALRUN_CASE", "golden/deep/a.txt", 2),
        (", 'golden'", "", "golden/__pycache__/a.pyc", 0),
        (", 'golden/{{ id }}.txt'", "", "golden/a.txt", 2),
        (", '.'", "", "rubric.md", 0),
        ("", "# src/ and prompt.md", "src/notes.txt", 0),
        ("", "# src/ and prompt.md", "prompt.md", 0),
        ("", "# trialrun.toml", "trialrun.toml", 0),
    ] {
        let check = format!("[check.x]\ncommand = ['sh', 'grade.sh'{arguments}]");
        let project = Project::command("", "echo $1 # prompt.md src/a.txt", &check);
        project.write("grade.sh", format!("echo true {script}"));
        project.run("mkdir -p golden/deep golden/__pycache__ src").exits(0);
        project.run(&format!("touch prompt.md src/a.txt {file}; trialrun run --out base")).exits(0);
        project.run(&format!("echo >> {file}; trialrun run --out new")).exits(0);
        let ran = project.run("trialrun compare base new").exits(status);
        assert_eq!(ran.stderr.contains(&format!("check.x ({file})")), status == 2);
    }
}

#[test]
fn a_shard_or_the_base_itself_is_no_new_run() {
    let project = with_base(CHECK);
    project.run("trialrun run --run-id r --shard 1/2 --out half").exits(0);
    project.run("trialrun compare base half --margin 0.5").exits(2).remarks("only shard 1/2");
    let ran = project.run("cp -R base copy; trialrun compare base copy/outcome.json --margin 0.5");
    ran.exits(2).remarks("the same run");
}

#[test]
fn fewer_or_edited_cases_pass_only_when_the_common_ones_are_accepted() {
    let project = with_base(CHECK);
    project.run("trialrun run --limit 30 --out fewer").exits(0);
    project.edit("cases.jsonl", r#""n": 7, "answer": 7"#, r#""n": 1, "answer": 1"#);
    project.run("trialrun run --out edited").exits(0);
    for new in ["fewer", "edited"] {
        let compare = format!("trialrun compare base {new} --margin 0.3");
        project.run(&compare).exits(3).says("--common-cases");
        project.run(&format!("{compare} --common-cases")).exits(0);
    }
}

#[test]
fn errors_in_the_base_run_do_not_pay_for_broken_cases() {
    let project = with_forty_cases(Project::command("", "[ $(($1 % 2)) = 0 ] && echo $1", CHECK));
    project.run("trialrun run --no-gate --out base").exits(0);
    project.write("agent.sh", "echo $(($1 > 28 && $1 % 2 == 0 ? 0 : $1))");
    project.run("trialrun run --no-gate --out new").exits(0);
    project.run("trialrun compare base new --margin 0.1").exits(3).says("ended in an error");
}

#[test]
fn without_checks_errors_are_what_is_compared() {
    let project = with_forty_cases(Project::command("", "[ $1 -gt $BROKEN ]", ""));
    project.run("export BROKEN=38; trialrun run --no-gate --out base").exits(0);
    project.run("export BROKEN=0; trialrun run --no-gate --out new").exits(0);
    project.run("trialrun compare base new --margin 0.05").exits(0);
    project.run("trialrun compare new base --margin 0.05").exits(1);
}

#[test]
fn a_new_run_from_the_cache_is_inconclusive() {
    let server = Server::new(|_| Answer::chat("ok"));
    let target =
        format!("url = '{}'\nmodel = 'm'\nprompt = '{{{{ n }}}}'\ncache = true", server.url());
    let project =
        with_forty_cases(Project::with_target("", &target, "", "[check.x]\nregex = 'ok'"));
    project.run("trialrun run --out base").exits(0);
    project.run("trialrun run --out new").exits(0);
    project.run("trialrun compare base new --margin 0.3").exits(3).says("came from a cache");
}

#[test]
fn the_gates_rule_for_unknown_trials_holds_in_a_comparison() {
    let scorer = "[check.x]\ncommand = ['sh', '-c', '[ {{ n }} != $ERRS ] || exit 9; [ {{ n }} -gt $BROKEN ]']";
    let gate = "[gate.g]\nat_least = 0.1\nunknown = 'fail'";
    let project = with_forty_cases(Project::command("", "echo $1", &format!("{scorer}\n{gate}")));
    project.run("export ERRS=0 BROKEN=0; trialrun run --out base").exits(0);
    project.run("export ERRS=40 BROKEN=20; trialrun run --out new").exits(0);
    project.run("trialrun compare base new --margin 0.05").exits(1);
}

#[test]
fn an_edited_script_resumes_only_when_that_is_accepted() {
    let project = Project::command("", "[ $1 != 2 ] && echo $1", CHECK);
    project.run("trialrun run --out out").exits(1);
    project.write("agent.sh", "echo $1");
    let resume = "trialrun resume out --retry-errors";
    project.run(resume).exits(2).remarks("agent.sh").remarks("--accept-changed-files");
    let ran = project.run(&format!("{resume} --accept-changed-files")).exits(0);
    ran.says("(agent.sh) was changed part of the way through").says("were tried again");
    let junit = project.run("trialrun report out --format junit").exits(0);
    junit.says("was changed part of the way through");
    project.run("trialrun replay out").exits(0);
}

#[test]
fn shards_merge_only_if_they_ran_the_same_script() {
    let target = "command = ['sh', 'agent.sh', '{{ n }}', '--log=calls']";
    let project = Project::with_target("", target, "echo $1 | tee -a calls", CHECK);
    let shard = |index, out| format!("trialrun run --run-id r --shard {index}/2 --out {out}");
    project.write("calls", "").run(&shard(1, "one")).exits(0);
    project.run(&shard(2, "two")).exits(0);
    project.run("trialrun merge one two --out logged").exits(0);

    project.write("agent.sh", "echo $1");
    project.run(&shard(2, "two")).exits(2).remarks("agent.sh");
    project.run(&shard(2, "again")).exits(0);
    let merge = "trialrun merge one again --out all";
    project.run(merge).exits(2).remarks("agent.sh").remarks("--accept-changed-files");
    let ran = project.run(&format!("{merge} --accept-changed-files")).exits(0);
    ran.says("was not the same for all shards");
}

#[test]
fn errors_are_not_retried_where_the_exit_status_is_the_result() {
    let project = Project::empty();
    project.run("trialrun run -n 5 --out out -- test -e fixed").exits(1);
    let ran = project.write("fixed", "").run("trialrun resume out --retry-errors");
    ran.exits(2).remarks("exit status is its result");
    project.run("trialrun resume out").exits(1);
}

#[test]
fn the_verdict_says_when_answers_were_not_checked() {
    let project = Project::command("", "echo wrong", "");
    project.run("trialrun run").exits(0).says("outputs were not checked");
    let ran = project.write("cases.jsonl", r#"{"n": 1}"#).run("trialrun run").exits(0);
    assert!(!ran.stdout.contains("not checked"), "{}", ran.stdout);
}

#[test]
fn a_scorer_beside_the_configs_folder_is_held_to_as_well() {
    let project = Project::command("", "echo $1", "[check.x]\ncommand = ['sh', '../grade.sh']");
    project.run("mkdir evals; mv trialrun.toml cases.jsonl agent.sh evals").exits(0);
    let run = |out| format!("trialrun run evals/trialrun.toml --out {out}");
    project.write("grade.sh", "exit 1").run(&run("base")).exits(1);
    project.write("grade.sh", "exit 0").run(&run("new")).exits(0);
    project.run("trialrun compare base new").exits(2).remarks("(../grade.sh) has changed");
}

#[test]
fn scoring_applies_the_configs_gates_whatever_flags_the_run_had() {
    let project = Project::command("", "echo 0", CHECK);
    project.run("trialrun run --no-gate --out out").exits(0);
    project.run("trialrun score out --out ungated").exits(0);
    project.edit("trialrun.toml", CHECK, &format!("{CHECK}[gate.g]\nat_least = 0.9"));
    project.run("trialrun score out --out gated").exits(1);
}

#[test]
fn a_silent_scorer_does_not_reach_its_bound() {
    let scorer = "[check.x]\ncommand = ['sh', '-c', 'echo judge down >&2']\nat_least = 0.8";
    Project::command("", "echo $1", scorer).run("trialrun run").exits(3).says("judge down");
}

#[test]
fn a_pattern_from_a_blank_field_passes_nothing() {
    let project = Project::command("", "echo $1", "[check.x]\nregex = '(?i){{ answer }}'");
    project.write("cases.jsonl", r#"{"n": 1, "answer": ""}"#).run("trialrun run").exits(3);
}

#[test]
fn a_run_says_that_replies_were_cut_off() {
    let server = Server::new(|_| Answer::choice(json!({ "content": "It is 1" }), "length"));
    let target = format!("url = '{}'\nmodel = 'm'\nprompt = '{{{{ n }}}}'", server.url());
    Project::with_target("", &target, "", CHECK).run("trialrun run").exits(1).says("cut off");
}

#[test]
fn a_scorer_that_crashes_in_a_pipe_passes_nothing() {
    let scorer = "[check.x]\ncommand = ['sh', '-c', 'python3 -c 1/0 | tail -1']";
    Project::command("", "echo $1", scorer).run("trialrun run").exits(3).says("ZeroDivisionError");
}

#[test]
fn a_scorer_that_was_edited_during_one_run_is_another_check() {
    let script = "[ -z $EDITS ] || echo '# edited' >>grade.sh; echo $1";
    let project = Project::command("", script, "[check.x]\ncommand = ['sh', 'grade.sh']");
    project.write("grade.sh", "true\n").run("trialrun run --out base").exits(0);
    project.run("export EDITS=1; trialrun run --out new").exits(0);
    project.run("trialrun compare base new").exits(2).remarks("(grade.sh) has changed");
}

#[test]
fn a_python_module_is_a_file_that_the_target_names() {
    let project = Project::with_target("", "command = ['python3', '-m', 'agent']", "", "");
    project.write("agent.py", "print(1)").run("trialrun run --limit 1 --out out").exits(0);
    project.write("agent.py", "print(2)").run("trialrun resume out").exits(2).remarks("agent.py");
}

#[test]
fn the_verdict_says_when_the_same_checks_ran_again() {
    let project = Project::command("", "echo $1", CHECK);
    project.run("trialrun run --out out").exits(0);
    project.run("trialrun resume out --recheck").exits(0).says("graded again by the same checks");
}

#[test]
fn a_comparison_names_a_gated_number_that_it_leaves_out() {
    let scorer = r#"[check.k]
        command = ['echo', '{"pass": true, "tone": 0.9}']
        [gate.g]
        metric = 'k.tone'
        range = [0, 1]
        at_least = 0.1"#;
    let project = with_forty_cases(Project::command("", "echo $1", scorer));
    for out in ["base", "new"] {
        project.run(&format!("trialrun run --out {out}")).exits(0);
    }
    project.run("trialrun compare base new").exits(0).says("gate is on `k.tone`");
}

#[test]
fn a_file_that_the_script_imports_or_reads_is_held_too() {
    for (script, file) in [
        (". \"$PWD/lib/a.sh\"", "lib/a.sh"),
        (". \"$PWD/lib/a.sh\"", "lib/prompt.txt"),
        ("# from lib.a import x", "lib/a.sh"),
        ("# require('./lib')", "lib/a.sh"),
        ("# here = Path('lib')\n# open(here / 'prompt.txt')", "lib/prompt.txt"),
    ] {
        let project = Project::command("", &format!("{script}\necho $1"), CHECK);
        project.run("mkdir lib").exits(0);
        project.write("lib/a.sh", "# prompt.txt").write("lib/prompt.txt", "").write("other.sh", "");
        let shard = "trialrun run --run-id r --shard 1/2";
        project.run(shard).exits(0);
        project.write("other.sh", "# edited").run(shard).exits(0);
        project.write(file, "# edited").run(shard).exits(2).remarks(&format!("({file})"));
    }
}

#[test]
fn what_a_scorer_imports_is_part_of_the_check_unless_it_is_under_test() {
    let project = Project::command("", "echo $1", "[check.x]\ncommand = ['sh', 'grade.sh']");
    project.write("grade.sh", ". ./rule.sh # of agent.sh").write("rule.sh", "echo true");
    project.run("trialrun run --out base").exits(0);
    project.write("agent.sh", "echo $1 # tidied").run("trialrun run --out new").exits(0);
    project.run("trialrun compare base new").exits(0);
    project.write("rule.sh", "echo pass").run("trialrun run --out looser").exits(0);
    project.run("trialrun compare base looser").exits(2).remarks("check.x (rule.sh)");
}

#[test]
fn a_setting_in_a_file_of_variables_is_held_and_a_key_there_is_not() {
    for (top, script, file) in [
        ("", "echo $1", ".env"),
        ("", ". ./.env; echo $1", ".env"),
        ("env_file = 'vars'", "echo $1", "vars"),
    ] {
        let project = Project::command(top, script, CHECK);
        let shard = |index| format!("trialrun run --run-id r --shard {index}/2 --out s{index}");
        project
            .write(file, "MODEL=small\nAPI_KEY=\nDB=pg://a:Tr0ub4dor77@db")
            .run(&shard(1))
            .exits(0);
        let rest = "# Put right.\nAPI_KEY=Zq8w7E6r5T4y3U2i\nDB=pg://a:Tr0ub4dor88@db";
        project.write(file, format!("{rest}\nMODEL=small")).run("trialrun resume s1").exits(0);
        for setting in ["MODEL=large", "", "MODEL=small\nSTYLE=terse"] {
            let ran = project.write(file, format!("{rest}\n{setting}")).run("trialrun resume s1");
            ran.exits(2).remarks("a setting in a .env file");
        }
        project.run(&shard(2)).exits(0);
        project.run("trialrun merge s1 s2 --out all").exits(2).remarks("a setting in a .env file");
        project.run("trialrun merge s1 s2 --out all --accept-changed-files").exits(0);
    }
}

#[test]
fn a_scorers_helper_outside_the_configs_folder_is_part_of_the_check() {
    for (scorer, text, helper) in [
        ("../lib/grade.py", "import rule", "lib/rule.py"),
        ("grade.py", "sys.path.append('../lib'); import rule", "lib/rule.py"),
        ("grade.py", "sys.path.append(str(Path.cwd().parent / 'lib'))\nimport rule", "lib/rule.py"),
        ("grade.py", "sys.path.append('..')\nfrom lib import rule", "lib/rule.py"),
    ] {
        let check = format!("[check.x]\ncommand = ['python3', '-B', '{scorer}']");
        let project = Project::command("", "echo $1", &check);
        project.run("mkdir evals lib; mv trialrun.toml cases.jsonl agent.sh evals").exits(0);
        let text = format!("import sys\nfrom pathlib import Path\n{text}");
        project.write(&format!("evals/{scorer}"), text);
        let run = |out| format!("trialrun run evals --limit 1 --out {out}");
        project.write(helper, "print('false')").run(&run("base")).exits(1);
        project.write(helper, "print('true')").run(&run("new")).exits(0);
        project.run("trialrun compare base new").exits(2).remarks("check.x (../lib/rule.py)");
        project.run("trialrun resume base").exits(2).remarks("--recheck");
    }
}

#[test]
fn a_script_that_is_edited_during_the_run_stops_it() {
    // The third trial stands in for the user.
    let edit = "[ $TRIALRUN_CASE != c ] || [ -z $EDIT ] || echo '# edited' >>$EDIT\n";
    let check = "[check.x]\ncommand = ['sh', 'grade.sh']";
    for file in ["agent.sh", "lib.sh", "grade.sh"] {
        let (by_target, by_scorer) = if file == "grade.sh" { ("", edit) } else { (edit, "") };
        let script = format!(". ./lib.sh\n{by_target}echo $1\n");
        let project = Project::command("concurrency = 1", &script, check);
        project.write("lib.sh", "").write("grade.sh", format!("{by_scorer}true\n"));
        let (before, edits) = (project.read(file), format!("export EDIT={file}; trialrun run"));
        for out in ["undone", "accepted"] {
            let ran = project.write(file, &before).run(&format!("{edits} --out {out}")).exits(2);
            ran.remarks(&format!("{file} was edited during the run"));
        }
        project.run("trialrun resume accepted").exits(2).remarks(&format!("({file})"));
        let ran = project.run("trialrun resume accepted --accept-changed-files").exits(0);
        ran.says("was changed part of the way through");
        project.write(file, &before).run("trialrun resume undone").exits(0).says("4 of 4");
        project.run(&format!("{edits} --accept-changed-files")).exits(0).says("during the run");
    }
}

#[test]
fn a_file_that_the_command_writes_is_not_its_script() {
    for command in
        ["sh agent.sh out.sh", "sh -c 'echo >>out.sh; sh out.sh'", "./run out.sh", "tee -a out.sh"]
    {
        let project = Project::empty();
        project.write("agent.sh", "echo >>out.sh").write("run", "#!/bin/sh\necho >>$1");
        let run = format!("chmod +x run; trialrun run -n 3 -- {command}");
        project.write("out.sh", "").run(&run).exits(0).says("(out.sh), during the run");
    }
}

#[test]
fn a_script_may_write_a_module_that_it_imports() {
    let script = "echo \"echo $1\" >answer.sh\n. ./answer.sh\n";
    let project = Project::command("concurrency = 1", script, CHECK);
    project.write("answer.sh", "").run("trialrun run").exits(0).says("4 of 4");
}

#[test]
fn only_an_edit_to_a_setting_in_dot_env_stops_a_command_that_is_running() {
    for (line, code) in [("MODEL=large", 2), ("STYLE=be brief", 2), ("API_KEY=other", 0)] {
        let project = Project::command("", &format!("echo '{line}' >>.env; echo $1"), CHECK);
        let ran = project.write(".env", "MODEL=small\n").run("trialrun run").exits(code);
        assert_eq!(ran.stderr.contains(".env was edited during the run"), code == 2);
    }
}
