//! A temporary folder in which to run `trialrun`, and what came of that.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_trialrun");

/// Four cases, whose `n` is also the answer.
pub(crate) const CASES: &str = r#"{"id": "a", "n": 1, "answer": 1, "tags": ["odd"]}
{"id": "b", "n": 2, "answer": 2}
{"id": "c", "n": 3, "answer": 3, "tags": ["odd"]}
{"id": "d", "n": 4, "answer": 4}
"#;

pub(crate) const CHECK: &str = "[check.correct]\nnumber = '{{ answer }}'\n";

pub(crate) struct Project(tempfile::TempDir);

pub(crate) struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub(crate) struct Running(pub Child);

impl Project {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// [`CASES`], and a command that runs `script` with the case's `n` as `$1`. The config has
    /// `top` before its target and `tables` after it.
    pub(crate) fn command(top: &str, script: &str, tables: &str) -> Self {
        Self::with_target(top, "command = ['sh', 'agent.sh', '{{ n }}']", script, tables)
    }

    /// Like [`command`](Self::command), with a worker that runs `each` for each request.
    pub(crate) fn worker(top: &str, each: &str, tables: &str) -> Self {
        let script = format!(
            r#"reply() {{ printf '%s,%s}}\n' "${{line%%,*}}" "$1"; }}
            n=0; while read -r line; do n=$((n + 1)); {each}; done"#
        );
        Self::with_target(top, "worker = ['sh', 'agent.sh']", &script, tables)
    }

    pub(crate) fn with_target(top: &str, target: &str, script: &str, tables: &str) -> Self {
        let project = Self::empty();
        let config = format!("cases = 'cases.jsonl'\n{top}\n[target]\n{target}\n{tables}");
        project
            .write("trialrun.toml", config)
            .write("cases.jsonl", CASES)
            .write("agent.sh", script);
        project
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} has no {old}");
        self.write(name, self.read(name).replace(old, new));
    }

    /// Fails if `ran` printed `secret`, or any file here holds it.
    #[track_caller]
    pub(crate) fn never_shows(&self, ran: &Ran, secret: &str) {
        let found =
            Command::new("grep").args(["-rlF", secret]).arg(self.0.path()).output().unwrap();
        assert_eq!(
            (found.status.code(), String::from_utf8(found.stdout).unwrap()),
            (Some(1), String::new())
        );
        assert!(!ran.stdout.contains(secret) && !ran.stderr.contains(secret));
    }

    /// Makes a named pipe. Opening it waits for the other end, which tells a test how far a script is.
    pub(crate) fn fifo(&self, name: &str) -> impl Fn() -> File + use<> {
        let path = self.path(name);
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        move || File::open(&path).unwrap()
    }

    /// The `result` of the artifact in `dir`.
    pub(crate) fn result(&self, dir: &str) -> Value {
        serde_json::from_str::<Value>(&self.read(&format!("{dir}/outcome.json"))).unwrap()["result"]
            .take()
    }

    /// The value at `pointer` in each item of the artifact in `dir`.
    pub(crate) fn items(&self, dir: &str, pointer: &str) -> Vec<Value> {
        let result = self.result(dir);
        let items = result["items"].as_array().unwrap().iter();
        items.map(|item| item.pointer(pointer).unwrap().clone()).collect()
    }

    /// A shell line, in which `trialrun` is the binary and takes the shell's place.
    pub(crate) fn start(&self, line: &str) -> Running {
        let script = format!(r#"trialrun() {{ exec "$0" "$@"; }}; {line}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, BINARY]).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        shell.env_remove("LANGFUSE_BASE_URL").env_remove("LANGFUSE_HOST");
        shell.env_remove("LANGFUSE_PUBLIC_KEY").env_remove("LANGFUSE_SECRET_KEY");
        Running(shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.start(line).wait()
    }
}

impl Running {
    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub(crate) fn wait(self) -> Ran {
        let Output { status, stdout, stderr } = self.0.wait_with_output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: status.code(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        let unwrapped = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(unwrapped.contains(text), "stdout lacks {text:?}:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub(crate) fn remarks(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}:\n{}", self.stderr);
        self
    }
}
