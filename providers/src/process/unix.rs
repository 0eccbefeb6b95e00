//! All that is particular to the operating system: groups, signals, exits and limits.

use std::{
    io::{self, PipeReader},
    os::fd::OwnedFd,
    process::{Child, ExitStatus},
};

use async_io::Async;
use rustix::{
    io::{Errno, ioctl_fionread},
    process::{
        Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit, kill_process,
        kill_process_group, setrlimit, waitid,
    },
};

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

/// A file that becomes readable when `child` exits, where the system offers one.
pub(super) fn exit_notice(child: &Child) -> Option<Async<OwnedFd>> {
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

/// Raises a soft limit to `wanted`, or as near as its hard limit allows, and gives what it then is.
/// Children inherit it, so it is raised no further.
pub(super) fn raise_limit(resource: Resource, wanted: u64) -> u64 {
    let limit = getrlimit(resource);
    let [soft, hard] = [limit.current, limit.maximum].map(|it| it.unwrap_or(u64::MAX));
    let new = Rlimit { current: Some(wanted.min(hard)), ..limit };
    if soft < wanted && setrlimit(resource, new).is_ok() { wanted.min(hard) } else { soft }
}
