//! Where the bytes of a journal go: a locked file that is synced in the background, or memory.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::Mutex;

use super::JournalError;

/// A power cut may lose about a second: this long, and the time that a sync takes.
const SYNC_INTERVAL: Duration = Duration::from_millis(500);

/// What messages call a journal that has no path.
pub(super) const IN_MEMORY: &str = "(in memory)";

/// A journal in memory, for tests and simulations. Clones are the same bytes.
#[derive(Clone, Debug, Default)]
pub struct Buffer {
    bytes: Arc<Mutex<Vec<u8>>>,
    limit: Option<usize>,
}

impl Buffer {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same bytes, on a disk that is full once they are `limit` long.
    #[must_use]
    pub fn full_at(&self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self.clone() }
    }

    /// A copy of the bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        self.bytes.lock().clone()
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes: Arc::new(Mutex::new(bytes)), limit: None }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Location {
    Create(PathBuf),
    Resume(PathBuf),
    CreateOrResume(PathBuf),
    Memory(Buffer),
}

pub(super) enum Storage {
    File(LockedFile),
    Memory(Buffer),
}

pub(super) struct LockedFile {
    pub path: PathBuf,
    file: Arc<File>,
    /// A handle with a position of its own, for outputs that stay in the file.
    reader: Arc<Mutex<File>>,
    /// The thread ends when the sender is dropped, or when a sync fails.
    syncer: Option<(mpsc::Sender<()>, JoinHandle<io::Result<()>>)>,
}

impl Storage {
    /// Opens it for this process alone.
    pub(super) fn open(location: &Location) -> Result<Self, JournalError> {
        let mut options = OpenOptions::new();
        options.append(true);
        let (path, verb, options) = match location {
            Location::Create(path) => (path, "create", options.create_new(true)),
            Location::Resume(path) => (path, "open", &mut options),
            Location::CreateOrResume(path) => (path, "open", options.create(true)),
            Location::Memory(buffer) => return Ok(Self::Memory(buffer.clone())),
        };
        let journal = || path.display().to_string();
        let failed = |error| JournalError::Io { journal: journal(), verb, error };
        let file = Arc::new(options.open(path).map_err(failed)?);
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => JournalError::InUse { journal: journal() },
            TryLockError::Error(error) => failed(error),
        })?;
        let reader = Arc::new(Mutex::new(File::open(path).map_err(failed)?));
        let syncer = Some(start_syncer(&file, path).map_err(failed)?);
        Ok(Self::File(LockedFile { path: path.clone(), file, reader, syncer }))
    }

    /// What messages call it.
    pub(super) fn name(&self) -> String {
        if let Self::File(locked) = self {
            locked.path.display().to_string()
        } else {
            IN_MEMORY.into()
        }
    }

    pub(super) fn reader(&self) -> Option<&Arc<Mutex<File>>> {
        if let Self::File(locked) = self { Some(&locked.reader) } else { None }
    }

    pub(super) fn truncate(&mut self, length: u64) -> io::Result<()> {
        match self {
            Self::File(locked) => return locked.file.set_len(length),
            Self::Memory(buffer) => buffer.bytes.lock().truncate(length as usize),
        }
        Ok(())
    }

    /// Once this returns, the bytes survive a crash of the process.
    pub(super) fn append(&mut self, more: &[u8]) -> io::Result<()> {
        match self {
            Self::File(locked) => {
                if locked.syncer.as_ref().is_some_and(|(_, thread)| thread.is_finished()) {
                    locked.stop_syncer()?;
                }
                (&*locked.file).write_all(more)
            }
            Self::Memory(Buffer { bytes, limit }) => {
                let mut bytes = bytes.lock();
                let room = limit.unwrap_or(usize::MAX).saturating_sub(bytes.len());
                bytes.extend(&more[..more.len().min(room)]);
                if more.len() > room { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
            }
        }
    }

    /// Once this returns, the bytes survive a power cut.
    pub(super) fn close(&mut self) -> io::Result<()> {
        if let Self::File(locked) = self { locked.stop_syncer() } else { Ok(()) }
    }
}

impl LockedFile {
    fn stop_syncer(&mut self) -> io::Result<()> {
        let Some((stop, thread)) = self.syncer.take() else { return Ok(()) };
        drop(stop);
        thread.join().expect("syncing does not panic")
    }
}

impl Drop for LockedFile {
    /// A child that another thread is spawning holds a copy of the descriptor for a moment, and
    /// with it the lock, so closing is not enough.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// Syncs in the background, so that no trial waits for the disk, and a last time when told to stop.
fn start_syncer(
    file: &Arc<File>,
    path: &Path,
) -> io::Result<(mpsc::Sender<()>, JoinHandle<io::Result<()>>)> {
    let (file, path) = (file.clone(), std::path::absolute(path)?);
    let (stop, stopped) = mpsc::channel();
    let thread = thread::Builder::new().name("trialrun-journal".into()).spawn(move || {
        // This makes the name of a new file durable, where the system lets a folder be synced.
        let _ = path.parent().map(|folder| File::open(folder)?.sync_all());
        while stopped.recv_timeout(SYNC_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
            file.sync_data()?;
        }
        file.sync_data()
    })?;
    Ok((stop, thread))
}
