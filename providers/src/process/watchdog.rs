//! A shell that kills the children's groups if this process ends without doing so, as on SIGKILL.
//!
//! It reads commands from a pipe that only this process holds, and has a variable for each group.
//! The end of the pipe, however that comes about, makes it exit and run its trap.

use std::{
    io::{self, PipeWriter, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

/// Its arguments are folders to remove. Last, it kills its own group, in which children wait until they have a session.
const TRAP: &str = r#"trap 'set | while IFS="_=" read -r kind id rest; do
    [ "$kind" = group ] && kill -s KILL -- "-$id"
done; rm -rf -- "$@"; kill -s KILL 0' EXIT
"#;

/// `None` on a system with no shell.
pub(super) static WATCHDOG: LazyLock<Option<Watchdog>> = LazyLock::new(|| Watchdog::start().ok());

pub(super) struct Watchdog {
    /// It leads a group of its own, so that a signal to this process's group spares it.
    pub shell: Child,
    commands: PipeWriter,
}

impl Watchdog {
    fn start() -> io::Result<Self> {
        let (stdin, mut commands) = io::pipe()?;
        commands.write_all(TRAP.as_bytes())?;
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().current_dir("/").process_group(0);
        let shell = shell.stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { shell, commands })
    }
}

pub(super) fn watch(leader: &Child) {
    send(&format!("group_{}=\n", leader.id()));
}

/// Has `folder` removed when this process ends, if it is still there. Its name must be random.
pub(super) fn remove_at_exit(folder: &Path) {
    if let Some(path) = folder.to_str() {
        send(&format!("set -- \"$@\" '{}'\n", path.replace('\'', r"'\''")));
    }
}

/// Call it before `leader` is reaped, after which its ID could be another's.
pub(super) fn forget(leader: &Child) {
    send(&format!("unset group_{}\n", leader.id()));
}

/// A write this short is never mixed with another thread's. If the shell is gone, the run goes on.
fn send(command: &str) {
    if let Some(watchdog) = &*WATCHDOG {
        let _ = (&watchdog.commands).write_all(command.as_bytes());
    }
}
