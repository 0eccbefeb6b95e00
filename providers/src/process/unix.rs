//! All that is particular to the operating system: groups, signals, exits and limits.

use std::{
    io::{self, PipeReader},
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Child, Command, ExitStatus},
};

use async_io::Async;
use rustix::{
    io::{Errno, ioctl_fionread},
    process::{
        Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit, kill_process,
        kill_process_group, setrlimit, waitid,
    },
};

/// Starts the leader of a new process group. Unlike a `pre_exec` hook, this keeps `posix_spawn`.
pub(super) fn spawn_leader(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// Asks the group of `leader` to end.
pub(super) fn terminate_group(leader: &Child) {
    let _ = kill_process_group(Pid::from_child(leader), Signal::TERM);
}

/// Kills the group of `leader`, which must not have been reaped: its ID could be another's by now.
pub(super) fn kill_group(leader: &Child) {
    // These fail only if nobody is left. The second is for a leader that has changed its group.
    let _ = kill_process_group(Pid::from_child(leader), Signal::KILL);
    let _ = kill_process(Pid::from_child(leader), Signal::KILL);
}

/// Whether `child` has exited. It is not reaped.
pub(super) fn has_exited(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
}

/// Becomes readable when a child exits.
pub(super) type ExitNotice = Async<OwnedFd>;

/// The notice for `child`, where the system offers one.
pub(super) fn exit_notice(child: &Child) -> Option<ExitNotice> {
    #[cfg(target_os = "linux")]
    let notice =
        rustix::process::pidfd_open(Pid::from_child(child), rustix::process::PidfdFlags::empty());
    #[cfg(not(target_os = "linux"))]
    let notice = Err::<OwnedFd, _>(child);
    Async::new_nonblocking(notice.ok()?).ok()
}

/// How many bytes wait in `pipe`.
pub(super) fn unread(pipe: &PipeReader) -> io::Result<usize> {
    Ok(ioctl_fionread(pipe)? as usize)
}

/// How a process ended, in words that follow its name.
pub(super) fn describe_exit(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("was killed by {status}"),
    }
}

/// Whether `error` says that the system is out of files, processes or memory for now.
pub(super) fn is_shortage(error: &io::Error) -> bool {
    let shortages = [Errno::MFILE, Errno::NFILE, Errno::AGAIN, Errno::NOMEM];
    Errno::from_io_error(error).is_some_and(|errno| shortages.contains(&errno))
}

/// Whether this process may have `files` open files and its user `tasks` processes and threads.
pub(super) fn allows(files: u64, tasks: u64) -> bool {
    raise_to(Resource::Nofile, files) && raise_to(Resource::Nproc, tasks)
}

/// How many processes and threads the user may have.
pub(super) fn task_limit() -> u64 {
    getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX)
}

/// Lets this process have `files` open files, or as many as its hard limit allows. Says how many.
pub(super) fn allow_up_to(files: u64) -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let files = files.min(maximum.unwrap_or(u64::MAX));
    if raise_to(Resource::Nofile, files) { files } else { current.unwrap_or(files) }
}

/// Raises the soft limit to `wanted`, if it is lower. Children inherit it, so it is raised no further.
fn raise_to(resource: Resource, wanted: u64) -> bool {
    let limit = getrlimit(resource);
    limit.current.is_none_or(|soft| soft >= wanted)
        || setrlimit(resource, Rlimit { current: Some(wanted), ..limit }).is_ok()
}
