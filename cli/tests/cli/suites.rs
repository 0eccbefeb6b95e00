//! `run --junit`: naming the flaky tests of a suite.

use crate::project::Project;

/// Writes the JUnit file `$1`. `flaky` fails in every fourth trial, `late` runs only after trial 4 and
/// fails in trial 5, and `retried` passes at its second try in trial 1. Trial 8 writes nothing.
const SUITE: &str = r#"
t=$TRIALRUN_TRIAL
[ $t = 8 ] && exit 1
test() { echo "<testcase classname='m' name='$1'>$2</testcase>"; }
{
  echo '<?xml version="1.0"?><testsuites><testsuite>'
  for n in $(seq 300); do echo "<testcase classname='m' name='steady_$n'/>"; done
  test flaky "$([ $((t % 4)) = 1 ] && echo '<failure message="1 &lt; 2">trace</failure>')"
  [ $t -gt 4 ] && test late "$([ $t = 5 ] && echo '<error/>')"
  test retried "$([ $t = 1 ] && echo '<flakyFailure type="test failure"/>')"
  test broken '<failure message="no"/>'
  test ignored '<skipped/>'
  echo '</testsuite></testsuites>'
} > "$(eval echo $1)"
exit 1
"#;

fn suite() -> Project {
    let project = Project::empty();
    project.write("suite.sh", SUITE);
    project
}

#[test]
fn each_flaky_test_is_named_with_its_rate_among_the_trials_in_which_it_ran() {
    let own = "'$TRIALRUN_DIR/j.xml'";
    for flags in [
        "--junit j.xml -- sh suite.sh j.xml".to_owned(),
        format!("-j 3 --junit j.xml -- sh suite.sh {own}"),
        format!("-j 3 --junit {own} -- sh suite.sh {own}"),
    ] {
        let project = suite();
        let ran = project.run(&format!("trialrun run -n 9 --out out {flags}")).exits(1);
        for ran in [ran, project.run("rm out/journal.jsonl; trialrun show out")] {
            ran.says("300 always passed, 3 flaky, 1 always failed 1 trial gave no results")
                .says("Flaky m::flaky: passed 5 of 8 (62.5%; true rate ")
                .says("1 < 2")
                .says("m::late: passed 3 of 4")
                .says("m::retried: passed 7 of 8")
                .says("Failing m::broken: always failed, in 8 trials");
        }
        project
            .run("trialrun show out --json")
            .says(r#""flaky":[{"#)
            .says(r#""alwaysFailed":[{"#)
            .says(r#""name":"m::broken""#);
        project.run("trialrun report out").says("Flaky tests").says("| `m::flaky` | 5 of 8 |");
        assert!(project.read("out/report.html").contains(r#""name":"m::flaky","passed":"5 of 8""#));
        assert_eq!(project.read("out/outcome.json").matches("steady_300").count(), 1);
    }
}

#[test]
fn a_failed_test_fails_its_trial_whatever_the_exit_status() {
    let project = Project::empty();
    for (inside, status) in [("", 0), ("<skipped/>", 3), ("<failure/>", 1), ("<flakyError/>", 1)] {
        project
            .write("x", format!("<testsuite><testcase name='a'>{inside}</testcase></testsuite>"));
        let ran = project.run("trialrun run -n 2 --junit j.xml -- cp x j.xml").exits(status);
        assert_eq!(ran.stdout.contains("exited with 0, but the test a failed"), status == 1);
    }
}

#[test]
fn shards_add_up() {
    let project = suite();
    for shard in [1, 2] {
        let flags = format!("--run-id r --shard {shard}/2 --junit j.xml");
        project.run(&format!("trialrun run -n 9 {flags} -- sh suite.sh j.xml")).exits(0);
    }
    project.run("trialrun merge .trialrun/r/* --out all").exits(1).says("m::late: passed 3 of 4");
}

#[test]
fn a_file_that_trials_would_share_stops_the_run() {
    suite()
        .run("trialrun run -n 9 -j 2 --junit j.xml -- sh suite.sh j.xml")
        .exits(2)
        .remarks("$TRIALRUN_DIR");
}

#[test]
fn a_file_that_is_old_or_broken_gives_no_results() {
    let whole = "<testsuite><testcase name='a'><failure/></testcase></testsuite>";
    for (command, text, cause) in [
        ("true", whole, "none was written"),
        ("cp x j.xml", "<testsuite><testcase name='a'/>", "cut short"),
        ("cp x j.xml", "ok", "no <testsuite>"),
    ] {
        let project = Project::empty();
        project.write("j.xml", whole).write("x", text);
        let ran = project.run(&format!("trialrun run -n 2 --junit j.xml -- {command}")).exits(3);
        assert!(!ran.remarks(cause).stdout.contains("Failing"));
    }
}
