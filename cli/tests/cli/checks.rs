//! Which fields the target gets, and checks that take lists.

use crate::project::{CHECK, Project};

#[test]
fn a_target_that_echoes_its_input_finds_no_answer_in_it() {
    let judge =
        "judge = { url = 'http://localhost/v1', model = 'm', rubric = '{{ n }} {{ city }}' }";
    for (check, sent) in [
        ("regex = '(?i){{ city | regex_escape }}'", r#"{"n":1,"query":4}"#),
        ("not_contains = '{{ city }}'", r#"{"n":1,"city":"Oslo","query":4}"#),
        ("command = ['test', '{{ n }}', '{{ city }}', '{{ query }}']", r#"{"n":1,"query":4}"#),
        ("command = ['true']", r#"{"n":1,"city":"Oslo","query":4}"#),
        (judge, r#"{"n":1,"query":4}"#),
        ("json = true", r#"{"n":1,"city":"Oslo","answer":2,"goldLabel":3,"query":4}"#),
    ] {
        let project = Project::command("", "cat", &format!("[check.x]\n{check}"));
        project.write(
            "cases.jsonl",
            r#"{"n": 1, "city": "Oslo", "answer": 2, "goldLabel": 3, "query": 4}"#,
        );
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
        ("contains_all = ['Oslo', 'lo']", 1),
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

#[test]
fn answers_are_held_back_at_any_depth() {
    let project = Project::command("", "cat", CHECK);
    let nested = r#""meta":{"answer":2,"z":1.50},"options":[{"label":"A","is_correct":true}]"#;
    project.write("cases.jsonl", format!(r#"{{"n":1,"answer":2,"solution":"2",{nested}}}"#));
    project
        .run("trialrun run --dry-run")
        .says(r#"stdin: {"n":1,"meta":{"z":1.50},"options":[{"label":"A"}]}"#)
        .remarks("held back from the target: `meta.answer`, `options.is_correct`, `solution`");
}

#[test]
fn json_has_the_types_that_the_config_or_the_case_file_gives() {
    for (file, equals, statuses) in [
        ("cases.jsonl", "1", [0, 1]),
        ("cases.jsonl", "'1'", [1, 0]),
        ("cases.jsonl", "'{{ n }}'", [0, 1]),
        ("cases.jsonl", "'{{ text }}'", [1, 0]),
        ("cases.csv", "'{{ text }}'", [0, 0]),
        ("cases.csv", "'{{ text | int }}'", [0, 1]),
    ] {
        for (value, status) in ["1", r#""1""#].into_iter().zip(statuses) {
            let check = format!("[check.x]\njson = {{ pointer = '/a', equals = {equals} }}");
            let project = Project::command("", &format!(r#"echo '{{"a": {value}}}'"#), &check);
            project
                .write("cases.jsonl", r#"{"n": 1, "text": "1"}"#)
                .write("cases.csv", "n,text\n1,1");
            project.edit("trialrun.toml", "cases.jsonl", file);
            project.run("trialrun run").exits(status);
        }
    }
}

#[test]
fn no_case_is_left_out_silently() {
    let project = Project::command("", "echo $1", CHECK);
    project.run("trialrun run --case a --case b --tag odd").exits(2).remarks(r#"case "b""#);
    project.run("trialrun run --case a --tag odd --out a").exits(0);

    project.run("trialrun run --out all").exits(0);
    project
        .write("cases.jsonl", project.read("cases.jsonl") + r#"{"id": "e", "n": 5, "answer": 6}"#);
    project
        .run("trialrun score all --out again")
        .exits(0)
        .remarks(r#"1 case that the run lacks, such as "e""#);
}

#[test]
fn a_scorer_cannot_take_the_only_input_from_the_target() {
    let scorer = "[check.x]\ncommand = ['test', '{{ article }}']";
    let project = Project::with_target("", "command = ['cat']", "", scorer);
    project.write("cases.jsonl", r#"{"id": "a", "article": "Text"}"#);
    project.run("trialrun run").exits(2).remarks("`article`").remarks("target.fields");
    project.edit("trialrun.toml", "[target]", "[target]\nfields = ['article']");
    project.run("trialrun run").exits(0);
}

#[test]
fn only_a_command_passes_a_forbidden_text_by_saying_nothing() {
    let check = "[check.x]\nnot_contains = 'error'";
    for (project, result) in [
        (Project::command("", "true", check), "4 of 4"),
        (Project::worker("", r#"reply '"output":""'"#, check), "no answer to check"),
    ] {
        let code = project.run("trialrun run --out out").says(result).code;
        assert_eq!(code == Some(0), result == "4 of 4");
        project.write("again.toml", check);
        assert_eq!(project.run("trialrun score out again.toml --out again").code, code);
    }
}

#[test]
fn a_table_is_graded_like_the_same_cases_with_types() {
    for (check, status) in [
        ("equals = '{{ answer }}'", 0),
        ("equals = 8.0", 0),
        ("contains = '{% if off %}9{% else %}8{% endif %}'", 0),
        ("equals = 9\nwhen = '{{ off or on }}'", 1),
        ("equals = '{{ names | join }}'", 1),
    ] {
        let project = Project::command("", "echo 8", &format!("[check.x]\n{check}"));
        let row = r#"{"n": 1, "answer": 8.0, "off": false, "on": true, "names": ["a"]}"#;
        project.write("cases.jsonl", row).run("trialrun run").exits(status);
        project.write("cases.csv", "n,answer,off,on,names\n1,8.0,no,yes,['a']");
        project.edit("trialrun.toml", "cases.jsonl", "cases.csv");
        project.run("trialrun run").exits(status);
    }
}

#[test]
fn text_in_a_json_file_is_text_whatever_it_spells() {
    let row = r#"{"language": "no", "word": "ab", "token": "[INST]"}"#;
    let argument = "{% if language %}{{ word | join('-') }}{% endif %}";
    let target = format!("command = ['echo', \"{argument} INST\"]");
    for (check, status) in [
        ("equals = 'a-b INST'", 0),
        ("not_contains = '{{ token }}'", 0),
        ("not_contains = '—'", 0),
        ("not_contains = '-'", 1),
    ] {
        let project = Project::with_target("", &target, "", &format!("[check.x]\n{check}"));
        project.write("cases.jsonl", row).run("trialrun run").exits(status);
    }
}
