//! The files that a run's results depend on: hashing them, and noticing when the run changes one.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::JournalError;

/// A file that was given to [`Journal::file`](crate::journal::Journal::file).
pub(super) struct WatchedFile {
    pub name: String,
    pub hash: String,
    path: PathBuf,
    /// Its length and modification time when it was last known to have that hash.
    metadata: Option<(u64, SystemTime)>,
}

impl WatchedFile {
    pub(super) fn read(name: &str, path: &Path) -> Result<Self, JournalError> {
        let metadata = metadata_of(path);
        let hash = File::open(path)
            .and_then(hash_of)
            .map_err(|error| JournalError::File { path: path.into(), error })?;
        Ok(Self { name: name.into(), hash, path: path.into(), metadata })
    }

    /// Whether its content has changed. It is read again only if its metadata has.
    pub(super) fn has_changed(&mut self) -> bool {
        let before = std::mem::replace(&mut self.metadata, metadata_of(&self.path));
        before != self.metadata
            && File::open(&self.path).and_then(hash_of).ok().is_none_or(|hash| hash != self.hash)
    }
}

fn metadata_of(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// The length and the CRC-32. This is to notice an edit, and is quick even on a model's weights.
pub(super) fn hash_of(contents: impl Read) -> io::Result<String> {
    let (mut file, mut crc, mut length) = (BufReader::new(contents), crc32fast::Hasher::new(), 0);
    while let chunk @ [_, ..] = file.fill_buf()? {
        let read = chunk.len();
        crc.update(chunk);
        file.consume(read);
        length += read;
    }
    Ok(format!("{length}-{:08x}", crc.finalize()))
}
