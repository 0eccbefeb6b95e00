//! Writing and reading the artifact: an [`Outcome`] as JSON, in Foundry's schema 4.
//!
//! ```
//! use trialrun::{Cases, Experiment, Options, Outcome, artifact};
//!
//! let outcome = Experiment::new("double", Cases::numbered("numbers", [1, 2]))
//!     .task(async |trial| Ok(trial.case() * 2))
//!     .run_blocking(Options::new("example", 1))?;
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("outcome.json");
//! artifact::save(&outcome, &path)?;
//! let read: Outcome<i32, i32> = artifact::load(&path)?;
//! assert_eq!(read.items()[1].output(), Some(&4));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read, Write},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Outcome, json::formatting};

const BUFFER: usize = 128 * 1024;

/// Streams the artifact to `out`, indented. For a compact one, use `serde_json` directly.
pub fn write<C: Serialize, O: Serialize>(
    outcome: &Outcome<C, O>,
    out: impl Write,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER, out);
    formatting::indented(&mut out, outcome)?;
    out.flush()
}

/// Reads an artifact, ours or Foundry's.
pub fn read<C: DeserializeOwned, O: DeserializeOwned>(
    from: impl Read,
) -> io::Result<Outcome<C, O>> {
    Ok(serde_json::from_reader(BufReader::with_capacity(BUFFER, from))?)
}

/// [`write`](fn@write)s to a file, by [atomic rename](replace_file).
pub fn save<C: Serialize, O: Serialize>(
    outcome: &Outcome<C, O>,
    path: impl AsRef<Path>,
) -> io::Result<()> {
    replace_file(path, |file| write(outcome, file))
}

/// [`read`]s from a file. An error names the path.
pub fn load<C: DeserializeOwned, O: DeserializeOwned>(
    path: impl AsRef<Path>,
) -> io::Result<Outcome<C, O>> {
    let path = path.as_ref();
    File::open(path).and_then(read).map_err(|error| naming("read", path, &error))
}

/// Lets `fill` write a new file that then takes the place of `path`, so that nobody ever sees half
/// of it. On an error, which names the path, the old file is untouched.
pub fn replace_file(
    path: impl AsRef<Path>,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let path = path.as_ref();
    let replace = || {
        let folder = path.parent().unwrap_or(path);
        // Made this way, it gets the permissions of an ordinary file rather than a secret's.
        let mut draft =
            tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_data()?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    replace().map_err(|error| naming("write", path, &error))
}

fn naming(verb: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}
