//! How many children the system has room for. Its limits are the process's, so all runs share this.

use std::{io, time::Duration};

use event_listener::{Event, EventListener};
use parking_lot::Mutex;

use super::unix;

/// A child's pipes, exit notice and spills.
const FILES_EACH: u64 = 7;
/// For journals, the runtime, the pipes of a child that is being started, and children with no rival.
pub(super) const FILES_SPARE: u64 = 64;
/// A child must be able to start threads and children of its own, or it would fail its trial.
pub(super) const TASKS_EACH: u64 = 16;

/// How often to look again, since room that another process frees gives no notice.
pub(super) const RECHECK: Duration = Duration::from_secs(1);
/// How many times the system may refuse a child that has no rival to wait for.
const REFUSALS: u32 = 10;

static ROOM: Mutex<Room> =
    Mutex::new(Room { children: 0, commands: 0, ceiling: u64::MAX, reserved: 0 });
static FREED: Event = Event::new();

struct Room {
    children: u64,
    /// The children that will end without being told to.
    commands: u64,
    /// Learned from refusals, for limits that cannot be read, such as a container's.
    ceiling: u64,
    /// Files that are not for children.
    reserved: u64,
}

/// Keeps `files` open files free of children, as for sockets, in place of any earlier reservation.
/// It raises the soft limit as needed, and gives how many it could keep: at most half of all.
pub fn reserve_files(files: u64) -> u64 {
    let allowed = unix::allow_up_to(files.saturating_mul(2).saturating_add(FILES_SPARE));
    let reserved = files.min(allowed.saturating_sub(FILES_SPARE) / 2);
    ROOM.lock().reserved = reserved;
    reserved
}

/// The room that one child takes.
pub(super) struct Place {
    is_command: bool,
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut room = ROOM.lock();
        room.children -= 1;
        room.commands -= u64::from(self.is_command);
        if room.children == 0 {
            room.ceiling = u64::MAX;
        }
        FREED.notify(1);
    }
}

/// Ready when a child has ended.
pub(super) fn freed() -> EventListener {
    FREED.listen()
}

/// Who asks for room. One with no rival, whose end or return it could wait for, is always let try.
#[derive(Clone, Copy)]
pub(super) enum Applicant {
    Command,
    Worker { has_rival: bool },
}

/// One attempt's tries at getting room.
#[derive(Default)]
pub(super) struct Application {
    refusals: u32,
}

impl Application {
    /// Calls `start` if there is room. `None` means to wait and try again.
    pub(super) fn try_start<T>(
        &mut self,
        applicant: Applicant,
        start: impl FnOnce(Place) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let mut room = ROOM.lock();
        let (is_command, has_rival) = match applicant {
            Applicant::Command => (true, room.commands > 0),
            Applicant::Worker { has_rival } => (false, has_rival),
        };
        let wanted = room.children + 1;
        let files = wanted * FILES_EACH + FILES_SPARE + room.reserved;
        let fits = wanted <= room.ceiling && unix::allows(files, wanted * TASKS_EACH);
        if !fits && has_rival {
            return Ok(None);
        }
        room.children = wanted;
        room.commands += u64::from(is_command);
        drop(room);

        match start(Place { is_command }) {
            Err(error) if unix::is_shortage(&error) && self.refusals < REFUSALS => {
                self.refusals += u32::from(!has_rival);
                ROOM.lock().ceiling = wanted / 2;
                Ok(None)
            }
            started => started.map(Some),
        }
    }
}
