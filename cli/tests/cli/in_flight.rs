//! Workers that hold many requests, and Python functions in a process or behind a socket.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write, read_to_string},
    os::unix::net::{UnixListener, UnixStream},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::{CHECK, Project};

/// A project whose target is the function `answer` in `script`, with all four cases at once.
fn python(top: &str, script: &str, tables: &str) -> Project {
    let top = format!("concurrency = 4\n{top}");
    let project = Project::with_target(&top, "python = 'agent:answer'", "", tables);
    project.write("agent.py", format!("import asyncio, os, threading, time, trialrun\n{script}"));
    project
}

#[test]
fn one_process_holds_all_the_calls_of_a_function() {
    for script in [
        "came = []
async def answer(case):
    came.append(case)
    while len(came) < 4: await asyncio.sleep(0.01)
    print('got', case['n'])
    return case['n']",
        "all_came = threading.Barrier(4)
def answer(case):
    all_came.wait()
    print('got', case['n'])
    return case['n']",
    ] {
        let project = python("timeout = '60s'", script, CHECK);
        project.run("trialrun run --out out").exits(0).says("4 of 4");
        assert!(project.read("out/worker.log").contains("[case c, trial 1] got 3\n"));
    }
}

#[test]
fn a_variant_may_be_a_function_and_its_logs_name_it() {
    let variants = "[variant.old]\n[variant.new]\npython = 'agent:answer'";
    let project = Project::command("", "echo $1", &format!("{variants}\n{CHECK}"));
    let script = "import trialrun
def answer(case):
    print(trialrun.current_trial().variant)
    return case['n']";
    project.write("agent.py", script).run("trialrun run --out out").exits(0);
    assert!(project.read("out/worker.log").contains("[new, case a, trial 1] new\n"));
}

#[test]
fn only_the_call_that_kills_or_blocks_its_process_fails() {
    for (crime, status) in
        [("os.kill(os.getpid(), 9)", "executionFailed"), ("time.sleep(1000)", "timedOut")]
    {
        let script = format!(
            "async def answer(case):
    await asyncio.sleep(0.2 if case['n'] == 2 else 0.5)
    if case['n'] == 2: {crime}
    return case['n']"
        );
        let project = python("timeout = '3s'", &script, CHECK);
        let ran = project.run("trialrun run --out out").exits(1).says("3 of 4");
        assert_eq!(project.items("out", "/status")[1], status);
        let is_warned = ran.stdout.contains("calls waited for their worker's event loop");
        assert!(status != "timedOut" || is_warned, "{}", ran.stdout);
    }
}

#[test]
fn a_run_that_is_killed_leaves_no_process_or_folder_and_resumes() {
    let script = "import subprocess
came = []
async def answer(case):
    came.append(case)
    if case['n'] > 1 and not os.path.exists('killed'):
        (trialrun.current_trial().dir / 'work').touch()
        if len(came) == 4:
            life = open('life', 'w')
            subprocess.Popen(['sleep', '1000'], stdout=life)
        await asyncio.sleep(1000)
    return case['n']";
    let project = python("", script, CHECK);
    let life = project.fifo("life");
    let running =
        project.start("mkdir tmp; TMPDIR=$PWD/tmp; export TMPDIR; trialrun run --out out");
    let life = life();
    assert_eq!(fs::read_dir(project.path("tmp")).unwrap().count(), 1);
    running.signal(Signal::KILL);
    assert_eq!(read_to_string(life).unwrap(), "");
    running.wait();
    let is_empty = r#"timeout 60 sh -c 'while [ -n "$(ls tmp)" ]; do sleep 0.01; done'"#;
    project.run(is_empty).exits(0);
    project.write("killed", "").run("trialrun resume out").exits(0).says("4 of 4");
}

/// The Python package's end of the socket.
struct Caller(BufReader<UnixStream>);

impl Caller {
    fn accept(listener: &UnixListener, role: &str) -> Self {
        let mut caller = Self(BufReader::new(listener.accept().unwrap().0));
        assert_eq!(caller.read(), json!({"serve": "agent:answer", "as": role}));
        caller.write(json!({"ready": {"in_flight": null}}));
        caller
    }

    /// Null at the end.
    fn read(&mut self) -> Value {
        let line = self.0.by_ref().lines().next();
        line.map_or(Value::Null, |line| serde_json::from_str(&line.unwrap()).unwrap())
    }

    fn write(&mut self, line: Value) {
        writeln!(self.0.get_mut(), "{line}").unwrap();
    }
}

const SERVED: &str = "export TRIALRUN_PYTHON_SOCKET=socket; trialrun";

#[test]
fn the_end_of_the_socket_stops_the_run_which_resumes() {
    let project = python("", "raise SystemExit", CHECK);
    let listener = UnixListener::bind(project.path("socket")).unwrap();
    let running = project.start(&format!("{SERVED} run --out out"));
    let mut caller = Caller::accept(&listener, "task");
    assert!([(); 4].map(|()| caller.read()).iter().all(|it| it["case"]["answer"].is_null()));
    drop(caller);
    running.wait().exits(2).remarks("the connection to Python has ended").remarks("resume out");

    let running = project.start(&format!("{SERVED} resume out"));
    let mut caller = Caller::accept(&listener, "task");
    while let request @ Value::Object(_) = caller.read() {
        caller.write(json!({"id": request["id"], "output": request["case"]["n"]}));
    }
    running.wait().exits(0).says("4 of 4");
}

#[test]
fn it_does_so_while_nothing_is_asked_and_no_child_learns_of_the_socket() {
    let script = r#"exec 3>life; printf %s "$TRIALRUN_PYTHON_SOCKET" >&3; sleep 1000"#;
    let project = Project::command("", script, "[check.x]\npython = 'agent:answer'");
    let (listener, life) =
        (UnixListener::bind(project.path("socket")).unwrap(), project.fifo("life"));
    let running = project.start(&format!("{SERVED} run --limit 1"));
    let (caller, life) = (Caller::accept(&listener, "scorer"), life());
    drop(caller);
    running.wait().exits(2).remarks("the connection to Python has ended");
    assert_eq!(read_to_string(life).unwrap(), "");
}

#[test]
fn what_functions_print_raise_and_score_is_redacted() {
    let script = "KEY = os.environ['SERVICE_TOKEN']
async def answer(case):
    print(KEY)
    if case['n'] == 1: raise ValueError(KEY)
    if case['n'] == 2: os._exit(3)
    (trialrun.current_trial().dir / 'key').write_text(KEY)
    return KEY
def grade(case, output):
    print(output)
    assert case['n'] == 3, output
    return {KEY: output == KEY}";
    let project = python("", script, "[check.x]\npython = 'agent:grade'");
    let secret = "q7Zr2LmX9vB4nK8wT3yH";
    let ran = project.run(&format!("export SERVICE_TOKEN={secret}; trialrun run --out out"));
    project.never_shows(&ran.exits(1).says("1 of 4"), secret);
    assert!(project.read("out/worker.log").contains("[check x, case c, trial 1] [redacted]\n"));
}

#[test]
fn the_node_example_serves_all_its_requests_in_one_process() {
    let project = Project::empty();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/node");
    let counted = r#"target.worker=["sh", "-c", "echo >>starts; exec node agent.mjs"]"#;
    project
        .run(&format!("cp '{example}'/* .; trialrun run --set '{counted}'"))
        .exits(0)
        .says("9 of 9");
    assert_eq!(project.read("starts"), "\n");
}

#[test]
fn a_crash_that_no_call_repeats_leaves_one_trial_unknown() {
    let script = "came = []
async def answer(case):
    came.append(case)
    while not os.path.exists('died'):
        if len(came) == 4: open('died', 'w'), os.kill(os.getpid(), 9)
        await asyncio.sleep(0.01)
    return case['n']";
    for tables in [CHECK, "", "[retry]\nattempts = 3"] {
        let project = python("", script, tables);
        project.run("trialrun run --out out").exits(3).says("3 of 4").says("stands for a crash");
        project.run("trialrun replay out").exits(0);
        project.run("trialrun show out/outcome.json").says("1 trial could not be scored");
        project.run("trialrun score out --out again").exits(3);
        project.run("trialrun resume out").exits(3);
        project.run("trialrun resume out --retry-errors").exits(0).says("4 of 4");
    }
}

#[test]
fn a_resume_is_refused_once_the_module_of_a_function_has_changed() {
    for (file, remark) in [("agent.py", "agent.py"), ("grade/__init__.py", "--recheck")] {
        let project = python("", "def answer(case): return 1", "[check.x]\npython = 'grade:grade'");
        project.run("mkdir grade").exits(0);
        project.write("grade/__init__.py", "def grade(case, output): return True");
        project.run("trialrun run --out out").exits(0);
        project.edit(file, "return", "return 0 +");
        project.run("trialrun resume out").exits(2).remarks(remark);
    }
}
