//! Runs under the system's limits. `scripts/stress` has those that are slow or need root.

use crate::{
    project::{CHECK, Project},
    server::{Answer, Server},
};

#[test]
fn concurrency_above_the_open_file_limit_fails_no_trial() {
    let (top, scorer) = ("trials = 30\nconcurrency = 120", "[check.x]\ncommand = ['true']");
    for limit in ["-Sn 40", "-n 100"] {
        for project in [
            Project::command(top, "sleep 0.01", scorer),
            Project::worker(top, r#"sleep 0.01; reply '"output":1'"#, scorer),
        ] {
            project.run(&format!("ulimit {limit}; trialrun run")).exits(0).says("120 of 120");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_follow_the_size_of_outputs() {
    let script =
        "head -c 500000 /dev/zero | tr '\\0' x; grep -E 'VmHWM|RssFile' /proc/$PPID/status >>peaks";
    let project = Project::command("trials = 25\nconcurrency = 1", script, "");
    project.run("trialrun run").exits(0);
    let peak = peak(&project);
    assert!(peak < 10_000, "50 MB of outputs took {peak} kB");
}

/// As JSON, each NUL takes six bytes. At a quarter of the limit on outputs, this is quick.
#[cfg(target_os = "linux")]
#[test]
fn a_long_output_is_held_at_most_three_times() {
    let project = Project::command("concurrency = 2", "head -c 4194304 /dev/zero", "");
    for verb in ["run --limit 2 --out out", "resume out"] {
        project.run(&format!("ulimit -d 105000; trialrun {verb}")).exits(0).says("2 of 2");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn long_outputs_fit_under_a_limit_on_address_space() {
    let project = Project::command("concurrency = 2", "head -c 8388608 /dev/zero", "");
    project.run("ulimit -v 280000; trialrun run --limit 2").exits(0).says("2 of 2");
}

#[test]
fn calls_to_models_stay_within_the_open_file_limit() {
    let server = Server::script([Answer::chat(r#"{"reason":"It is clear.","verdict":"pass"}"#)]);
    let model = format!("url = '{}'\nmodel = 'small'", server.url());
    let checks =
        format!("[check.x]\ncommand = ['true']\n[check.y.judge]\nrubric = 'Clear?'\n{model}");
    let target = format!("{model}\nprompt = '{{{{ n }}}}'");
    let project = Project::with_target("trials = 25\nconcurrency = 100", &target, "", &checks);
    let raised = project.run("ulimit -Sn 20; ulimit -Hn 1000; trialrun run").exits(0);
    assert_eq!(raised.says("100 of 100").stderr, "");
    let lowered = project.run("ulimit -n 96; trialrun run").exits(0);
    lowered.says("100 of 100").remarks("room for 4 at once, not 100");
}

#[test]
fn any_open_file_limit_gives_the_whole_result_or_a_clear_error() {
    let project = Project::command("", "echo $1 | cat", CHECK);
    for limit in (4..48).step_by(2) {
        let ran = project.run(&format!("ulimit -n {limit}; trialrun run"));
        match ran.code {
            Some(0) => ran.says("4 of 4"),
            _ => ran.exits(2).remarks("the limit on open files (ulimit -n) is too low"),
        };
    }
    project.run("ulimit -Sn 8; trialrun run").exits(0);
}

#[test]
fn a_merge_raises_the_limit_for_its_shards() {
    let project = Project::command("trials = 10", "echo $1", CHECK);
    let shards = "for i in $(seq 40); do (trialrun run --run-id r --shard $i/40) || exit; done";
    project.run(shards).exits(0);
    project.run("ulimit -Sn 32; trialrun merge .trialrun/r/* --out m").exits(0).says("40 of 40");
}

#[test]
fn a_run_that_could_not_write_is_resumed_to_the_whole_result() {
    // The first fills the journal, and the second the file in which a long output waits.
    for script in ["echo $1", "printf %200000s $1"] {
        let project = Project::command("trials = 5", script, CHECK);
        let ran = project.run("ulimit -f 8; trialrun run --out out").exits(2);
        ran.remarks("File too large").remarks("trialrun resume out");
        project.run("trialrun resume out").exits(0).says("20 of 20");
    }
}

/// Each child has 2 MB on its way, and goes on only when all 60 have, so none can be held back.
#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_follow_the_output_in_flight() {
    let all_meet = "touch met/$$; until [ $(ls met | wc -l) -ge 60 ]; do sleep 0.2; done
        grep -E 'VmHWM|RssFile' /proc/$PPID/status >>peaks";
    let long = "head -c 2000000 /dev/zero | tr -c x x";
    let floods = format!("{long}; {all_meet}");
    let reply = format!(r#"printf '%s,"output":"' "${{line%%,*}}"; {floods}; echo '"}}'"#);
    let scorer = format!("[check.x]\ncommand = ['sh', '-c', '''{all_meet}''']");
    for project in [
        Project::command("", &floods, ""),
        Project::worker("", &reply, ""),
        Project::worker("", &format!(r#"{long} >&2; {all_meet}; reply '"output":1'"#), ""),
        Project::command("", long, &scorer),
    ] {
        project.run("mkdir met; trialrun run --limit 1 -n 60 -j 60").exits(0).says("60 of 60");
        let peak = peak(&project);
        assert!(peak < 30_000, "120 MB in flight took {peak} kB");
    }
}

/// The most memory, in kB, that the lines of /proc in the file `peaks` tell of. The program's own code,
/// which is most of a debug build's memory, is left out.
#[cfg(target_os = "linux")]
fn peak(project: &Project) -> u32 {
    let peaks = project.read("peaks");
    let most = |name| {
        let lines = peaks.lines().filter_map(|line| line.strip_prefix(name));
        lines.filter_map(|it| it.trim().trim_end_matches(" kB").parse::<u32>().ok()).max().unwrap()
    };
    most("VmHWM:") - most("RssFile:")
}

#[cfg(target_os = "linux")]
#[test]
fn no_descriptor_is_leaked_however_an_attempt_ends() {
    let script = "ls /proc/$PPID/fd | wc -l >>open
        case $1 in 1) exit 1;; 2) kill -9 $$;; 3) printf %99999s;; 4) sleep 1000 & esac";
    let project = Project::command("trials = 20\nconcurrency = 1", script, "");
    project.run("trialrun run").exits(1).says("40 of 80");
    let open: Vec<u32> = project.read("open").lines().map(|it| it.parse().unwrap()).collect();
    // A child may count before its parent has closed the ends of its pipes.
    let [first, last] = [&open[..10], &open[70..]].map(|counts| counts.iter().min().unwrap());
    assert!(*last <= first + 5, "{open:?}");
}

#[test]
fn memory_follows_the_trials_that_ran_and_not_the_budget() {
    let line = "ulimit -d 200000; trialrun run -n 500000000 --stop-early --at-least 0.9 -- true";
    Project::empty().run(line).exits(0).says("decided at trial 55");
}
