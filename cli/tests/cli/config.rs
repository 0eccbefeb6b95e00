//! Configs and case files: what is refused before any trial, and what the target gets to see.

use crate::project::{CHECK, Project};

#[test]
fn a_bad_config_is_refused_with_its_line_and_the_likely_fix() {
    for (top, tables, message) in [
        ("trails = 2", "", ":2: unknown key `trails`; did you mean `trials`?"),
        ("", "trials = 2", ":5: unknown key `trials` here; move it above the first [table]"),
        ("trials = 0", "", ":2: invalid value: integer `0`, expected a whole number from 1"),
        ("timeout = 30", "", r#":2: "30" is not a length of time; give a unit"#),
        ("timeout = '0s'", "", ":2: timeout must be above 0"),
        ("rate = '60'", "", r#":2: "60" is not a rate"#),
        ("", "worker = ['cat']", ":3: [target] needs exactly one of"),
        ("", "fields = ['nn']", r#":5: case "a" at cases.jsonl:1: the case has no field `nn`"#),
        ("", "[retry]\nattempts = 2\nbackoff = 0.5", ":5: the backoff factor must be"),
        ("", "[check.x]\nequals = '{{ answer'", ":6: syntax error"),
        ("", "[check.x]\nequals = '{{ anser }}'", r#"no field `anser`; did you mean "answer"?"#),
        ("", "[check.x]\ncommand = ['echo', '{{ anser }}']", "no field `anser`"),
        (
            "",
            "[check.x]\ncommand = 'grep -q a'",
            r#":6: a command is a list of arguments, not a shell line, as in ["grep", "-q", "a"]"#,
        ),
        ("", "[check.x]\nequals = 'a'\nregex = 'a'", ":5: [check.x] needs exactly one of"),
        ("", "[check.x]\ncommand = ['true']\nat_least = nan", ":7: at_least must be a finite"),
        ("", "[check.x]\nregex = '('", ":6: \"(\" is not a regular expression"),
        ("", "[check.x]\nnumber = 'answer'", "has no number; a field is written {{ name }}"),
        ("", "[check.x]\nnumber = '{{ id }}'", r#"cases.jsonl:1: the expected "a" has no number"#),
        ("", "[check.x]\ncommand = ['./score']", r#":6: cannot start "./score": no such program"#),
        ("", "[check.x]\ncommand = ['agent.sh']", r#"write it as "./agent.sh""#),
        ("", "in_flight = 4", ":5: only a worker holds requests in flight"),
        ("", "[check.x]\npython = 'score.py'", ":6: write the module and its function as in"),
        ("", "[check.x]\nworker = ['./score']", r#":6: cannot start "./score": no such program"#),
        ("", "[check.x]\nworker = ['cat', '{{ n }}']", ":6: a worker serves many cases"),
        ("", "[check.x]\nworker = ['cat']\npython = 'a:b'", ":5: [check.x] needs exactly one of"),
        ("", "[check.x]\nworker = ['cat']\nexit_status = true", ":7: exit_status goes beside"),
        (
            "",
            "[check.x]\ncommand = ['true']\nexit_status = true\nat_least = 1",
            ":8: at_least needs",
        ),
        ("interpreter = ['python9']", "[check.x]\npython = 'a:b'", r#":2: cannot start "python9""#),
        ("", "[check]\nequals = 'a'", "a table with a name, such as [check.correct]"),
        ("", "[gate.g]\nat_least = 80", ":5: the required"),
        (
            "",
            "[gate.g]\nat_least = 0.5\nmetric = 'pased'",
            ":7: no check is named `pased`; did you mean `passed`?",
        ),
        (
            "",
            "[gate.g]\nat_least = 0.5\nover = 'each_case'",
            ":7: unknown value `each_case`; did you mean `each-case`?",
        ),
    ] {
        let project = Project::command(top, "touch started", tables);
        project.run("trialrun run").exits(2).remarks("error: trialrun.toml:").remarks(message);
        assert!(!project.path("started").exists() && !project.path(".trialrun").exists());
    }
    Project::empty().run("trialrun run").exits(2).remarks("trialrun init");
}

#[test]
fn bad_cases_are_refused_with_their_lines() {
    let project = Project::command("", "touch started", "");
    let deep = format!("{{\"n\": {}{}}}", "[".repeat(1000), "]".repeat(1000));
    for (cases, message) in [
        ("", "cases.jsonl: the file has no cases"),
        ("{\"id\": 1, \"n\": 1}\n\n{\"id\": 1, \"n\": 2}", "lines 1 and 3"),
        (
            "{\"n\": 1}\n{\"m\": 2}",
            r#"trialrun.toml:4: case "2" at cases.jsonl:2: the case has no field `n`"#,
        ),
        (&deep, "the limit of 100 levels"),
    ] {
        project.write("cases.jsonl", cases).run("trialrun run").exits(2).remarks(message);
    }
    project.run("rm cases.jsonl; trialrun run").exits(2).remarks("cases.jsonl");
    assert!(!project.path("started").exists());
}

#[test]
fn files_from_a_windows_desktop_work_like_clean_ones() {
    let project =
        Project::command("", r#"printf %s "$1""#, "[check.same]\nequals = '{{ answer }}'");
    let config = project.read("trialrun.toml").replace("jsonl", "csv").replace('\n', "\r\n");
    project.write("trialrun.toml", format!("\u{feff}{config}"));
    project.write(
        "cases.csv",
        "\u{feff}ID;N;Answer\r\nx;007;007\r\n;;\r\ny;\"a\r\nb\";\"a\r\nb\"\r\n",
    );
    project.run("trialrun run --out out").exits(0);
    assert_eq!(project.items("out", "/output"), ["007", "a\nb"]);
}

#[test]
fn paths_start_at_the_config() {
    let project = Project::command("", "echo $1", CHECK);
    project.run("mkdir elsewhere; cd elsewhere; trialrun run ../trialrun.toml").exits(0);
}

#[test]
fn the_target_does_not_see_the_answer() {
    let project = Project::command("", r#"cat; echo "$1""#, CHECK);
    project.write("cases.jsonl", r#"{"n": "{{ answer }}", "answer": 1, "expected": 2}"#);
    project.edit("trialrun.toml", "{{ n }}", "{{ case }}");
    project.run("trialrun run --dry-run").exits(0).says(r#"stdin: {"n":"{{ answer }}"}"#);
    assert!(!project.path(".trialrun").exists());
    project.run("trialrun run --out out").exits(1);
    assert_eq!(project.items("out", "/output"), [[r#"{"n":"{{ answer }}"}"#; 2].join("\n")]);

    project.edit("trialrun.toml", "{{ case }}", "{{ answer }}");
    project.run("trialrun run --dry-run").exits(0).remarks("shows the target `answer`");
    project.edit("trialrun.toml", "[target]", "[target]\nfields = ['expected']");
    project.run("trialrun run --dry-run").exits(0).says(r#"stdin: {"expected":2}"#);
}

#[test]
fn single_braces_and_a_hopeless_gate_get_warnings() {
    let project = Project::command("", "", "[gate.g]\nat_least = 0.99");
    project.edit("trialrun.toml", "'{{ n }}'", "'-c', '{n} ${id} {other}'");
    let ran = project.run("trialrun run --dry-run").exits(0).remarks(r#"gate "g" cannot pass"#);
    let ran = ran.remarks("trialrun.toml:4: {n} stays as it is; for the field, write {{ n }}");
    assert_eq!(ran.stderr.matches("stays as it is").count(), 1);
}

#[test]
fn a_prompt_that_reads_no_field_gets_a_warning() {
    for (prompt, warns) in [("question", true), ("{{ n }}", false), ("{{ case }}", false)] {
        let target = format!("url = 'http://localhost/v1'\nmodel = 'm'\nprompt = '{prompt}'");
        let ran = Project::with_target("", &target, "", "").run("trialrun run --dry-run").exits(0);
        assert_eq!(ran.stderr.contains("target.prompt reads no field"), warns);
    }
}
