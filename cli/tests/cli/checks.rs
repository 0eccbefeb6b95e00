//! Which fields the target gets, and checks that take lists.

use crate::project::Project;

#[test]
fn a_target_that_echoes_its_input_finds_no_answer_in_it() {
    let judge =
        "judge = { url = 'http://localhost/v1', model = 'm', rubric = '{{ n }} {{ answer }}' }";
    for (check, sent) in [
        ("regex = '(?i){{ city | regex_escape }}'", r#"{"n":1,"answer":2,"goldLabel":3}"#),
        ("not_contains = '{{ answer }}{{ city }}'", r#"{"n":1,"city":"Oslo","goldLabel":3}"#),
        ("command = ['test', '{{ answer }}', '{{ city }}']", r#"{"n":1,"city":"Oslo"}"#),
        ("command = ['true']", r#"{"n":1,"city":"Oslo"}"#),
        (judge, r#"{"n":1,"city":"Oslo"}"#),
    ] {
        let project = Project::command("", "cat", &format!("[check.x]\n{check}"));
        project.write("cases.jsonl", r#"{"n": 1, "city": "Oslo", "answer": 2, "goldLabel": 3}"#);
        project.run("trialrun run --dry-run").exits(0).says(&format!("stdin: {sent}"));
    }
    let project = Project::command("", "cat", "[check.x]\nregex = 'answer.:{{ answer }}'");
    project.run("trialrun run").exits(1);
}

#[test]
fn fields_that_are_held_back_are_named_at_the_start_and_beside_a_failure() {
    let note = "held back from the target: `order_id`";
    for script in ["grep order_id", "printf 'a\\nb' >&2; exit 1", "echo no such order"] {
        let project = Project::command("", script, "[check.x]\ncontains = '{{ order_id }}'");
        project.write("cases.jsonl", r#"{"n": 1, "order_id": "A-17"}"#);
        project.run("trialrun run --out out").exits(1).remarks(note).remarks("target.fields");
        project.run("trialrun show out").says(note);
        project.run("trialrun show out --case 1").says(note);

        project.edit("trialrun.toml", "[target]", "[target]\nfields = ['n', 'order_id']");
        let ran = project.run("trialrun run");
        assert!(!ran.stderr.contains("held back") && !ran.stdout.contains("held back"));
    }
}

#[test]
fn a_list_comes_from_the_config_or_from_the_case() {
    for (check, status) in [
        ("contains_any = ['Bern', '{{ cities[0] }}']", 0),
        ("contains_any = ['Bern', 7]", 1),
        ("contains_any = '{{ cities }}'", 0),
        ("contains_all = '{{ cities }}'", 1),
        ("contains_all = ['Os', 'lo']", 0),
        ("not_contains = ['Bern', 'Oslo']", 1),
        ("equals = ['Bern', 'Oslo']", 0),
    ] {
        let project = Project::command("", "echo Oslo", &format!("[check.x]\n{check}"));
        project.write("cases.jsonl", r#"{"n": 1, "cities": ["Oslo", "Rome"]}"#);
        project.run("trialrun run").exits(status);
    }
    for (check, message) in [
        ("contains = '{{ [n, 2] }}'", "contains_any or contains_all"),
        ("contains = ['a', 'b']", "contains_any or contains_all"),
        ("contains_all = []", "the list is empty"),
    ] {
        let project = Project::command("", "", &format!("[check.x]\n{check}"));
        project.run("trialrun run").exits(2).remarks(message);
    }
}

#[test]
fn colour_codes_are_no_part_of_an_answer() {
    let checks = "[check.n]\nnumber = '{{ answer }}'\n[check.e]\nequals = '{{ answer }}'\n";
    let project = Project::command("", r"printf '\033[32m%s\033[0m\n' $1", checks);
    project.run("trialrun run").exits(0).says("4 of 4");
}
