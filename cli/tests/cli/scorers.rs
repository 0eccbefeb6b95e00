//! Scorers that stay running, and scorers that look at an attempt's folder.

use rustix::process::Signal;

use crate::project::Project;

#[test]
fn a_scorer_starts_once_and_gives_several_scores_to_gate_on() {
    let worker = r#"echo >>starts; trap 'echo >>exits' EXIT
        while read -r line; do echo "${line%%,*}"',"output":{"scores":{"tone":0.75,"safe":true}}}'; done"#;
    let function = "import atexit
open('starts', 'a').write('\\n')
atexit.register(lambda: open('exits', 'a').write('\\n'))
def grade(case, output): return {'tone': 0.75, 'safe': int(output) == case['answer']}";
    for kind in ["worker = ['sh', 'grade.sh']\nin_flight = 64", "python = 'grade:grade'"] {
        let gate = "[gate.tone]\nmetric = 'x.tone'\nat_most = 0.8\nmethod = 'observed'";
        let tables = format!("[check.x]\n{kind}\nat_least = 0.5\n{gate}");
        let project = Project::command("trials = 3\nconcurrency = 4", "echo $1", &tables);
        project.write("grade.sh", worker).write("grade.py", function);
        project.run("trialrun run --out out").exits(0).says("x.safe: 12 of 12");
        project.run("trialrun score out --out again").exits(0).says("x.safe: 12 of 12");
        assert_eq!([project.read("starts"), project.read("exits")], ["\n\n"; 2], "{kind}");
    }
}

/// The agent writes a function, which is wrong for the second case and no Python for the third.
fn coding_agent() -> Project {
    let agent = r#"case $1 in 2) body='a - b';; 3) body='a +';; *) body='a + b';; esac
        echo "def add(a, b): return $body" >"$TRIALRUN_DIR/solution.py"; echo done"#;
    let tests = "import unittest, solution
class Add(unittest.TestCase):
    def test_add(self): self.assertEqual(solution.add(2, 3), 5)";
    let command = "PYTHONPATH=$TRIALRUN_DIR python3 -B -m unittest -q test_add";
    let check = format!("[check.tests]\ncommand = ['sh', '-c', '{command}']\nexit_status = true");
    let project = Project::command("concurrency = 4", agent, &check);
    project.write("test_add.py", tests);
    project
}

#[test]
fn a_coding_agent_is_graded_by_tests_on_its_folder_which_is_then_gone() {
    let project = coding_agent();
    let in_tmp = "mkdir -p tmp; export TMPDIR=$PWD/tmp; trialrun";
    project.run(&format!("{in_tmp} run --out out")).exits(1).says("2 of 4");
    project.run("trialrun show out --case b").says("AssertionError: -1 != 5");
    project.run("trialrun show out --case c").says("SyntaxError");
    assert_eq!(project.run("ls -A tmp").stdout, "");
    for later in ["score out --out again", "resume out --recheck"] {
        project.run(&format!("trialrun {later}")).exits(3).says("left in its folder are gone");
    }
}

#[test]
fn a_temporary_folder_that_cannot_be_written_is_not_needed() {
    let project = coding_agent();
    project.run("export TMPDIR=/no/such/folder; trialrun run --out out").exits(1).says("2 of 4");
    assert!(!project.run("ls out").stdout.contains("trialrun-"));
}

#[test]
fn a_resume_repeats_an_attempt_whose_files_were_never_checked() {
    let project = coding_agent();
    project.edit(
        "trialrun.toml",
        "PYTHONPATH",
        "[ -e killed ] || { : >begun; sleep 1000; }; PYTHONPATH",
    );
    let begun = project.fifo("begun");
    let running = project.start("trialrun run --limit 1 --out out");
    begun();
    running.signal(Signal::KILL);
    running.wait();
    project.write("killed", "").run("trialrun resume out").exits(0).says("1 of 1");
}

#[test]
fn a_key_in_the_arguments_of_a_scorer_that_stays_running_is_a_secret() {
    let secret = "q7Zr2LmX9vB4nK8wT3yH";
    let check = format!("[check.x]\nworker = ['sh', 'grade.sh', '--token={secret}']");
    let project = Project::command("", "echo $1", &check);
    project.write(
        "grade.sh",
        r#"while read -r line; do echo "${1#*=}"; echo "${line%%,*},\"output\":true}"; done"#,
    );
    let ran = project.run("trialrun run --out out").exits(0);
    project.write("trialrun.toml", "").never_shows(&ran, secret);
}
