//! The folder of each attempt.

use std::collections::HashSet;

use trialrun::{Experiment, Retry};
use trialrun_providers::process::{AttemptDirs, Scorer};

use super::*;

#[test]
fn each_attempt_gets_a_new_empty_folder_which_its_scorer_sees_and_is_then_removed() {
    let is_fresh = r#"cd "$TRIALRUN_DIR" && [ -z "$(ls -A)" ] && pwd || exit 9"#;
    for (work, test) in [
        ("", "[ -z \"$(ls -A)\" ]"),
        ("", "touch left-by-the-scorer"),
        ("echo $TRIALRUN_ATTEMPT >a; [ $TRIALRUN_ATTEMPT = 2 ]", "[ $(cat a) = 2 ]"),
        ("mkdir -p a/b; chmod -R a-w .", "[ -d a/b ]"),
    ] {
        let dirs = AttemptDirs::new();
        let agent = sh(&format!("{is_fresh}; {work}")).attempt_dirs(&dirs);
        let tests = sh(&format!(r#"cd "$TRIALRUN_DIR" && grep -qF "$PWD" && {test}"#));
        let run = Experiment::new("dirs", cases(&["0"; 4]))
            .task(async |trial| agent.run(&trial, &0).await)
            .evaluator(Scorer::new("m", tests.attempt_dirs(&dirs)).exit_status())
            .observe(dirs.observer())
            .run_blocking(serial().retry(Retry::attempts(2)));
        for item in run.as_ref().unwrap().items() {
            assert_eq!(item.metric("m").unwrap().as_bool(), Some(true), "{work}");
        }
        let used = HashSet::<_>::from_iter(results(run).into_iter().map(PathBuf::from));
        assert!(used.len() == 4 && used.iter().all(|dir| !dir.exists()), "{used:?}");
        drop((agent, dirs));
        assert!(used.iter().all(|dir| !dir.parent().unwrap().exists()));
    }
}

#[test]
fn a_trial_that_waits_for_a_retry_holds_no_folder() {
    let dirs = AttemptDirs::new();
    let agent = sh(
        r#"touch "$TRIALRUN_DIR/a"; ls "$TRIALRUN_DIR"/../*/a | wc -l; [ $TRIALRUN_ATTEMPT = 2 ]"#,
    );
    let agent = agent.attempt_dirs(&dirs);
    let run = Experiment::new("dirs", cases(&["0"; 4]))
        .task(async |trial| agent.run(&trial, &0).await)
        .observe(dirs.observer())
        .run_blocking(serial().retry(Retry::attempts(2).after(trialrun::millis(50))));
    assert_eq!(results(run), ["1"; 4]);
}
