//! The journal and artifact readers, on bytes that nothing wrote.

use trialrun::{Json, Outcome, artifact, journal::Recording};

use super::artifact_of;

/// Reads `bytes` as an artifact, as a journal, and as a journal whose checksums have been put
/// right. Says how many of the three gave an outcome.
///
/// # Panics
///
/// If a reader does, or gives an outcome that does not survive being written and read.
pub fn check(bytes: &[u8]) -> usize {
    let journals = [bytes, &resealed(bytes)].map(|bytes| {
        let recording = Recording::from_bytes(bytes).ok()?;
        recording.replay().or_else(|_| Recording::from_bytes(bytes)?.into_outcome()).ok()
    });
    let outcomes = journals.into_iter().chain([artifact::read(bytes).ok()]).flatten();
    outcomes.map(|outcome| survives(&outcome)).count()
}

fn survives(outcome: &Outcome<Json, Json>) {
    assert!(!outcome.to_string().contains('\x1b'), "a summary is safe for a terminal");
    let written = artifact_of(outcome);
    let read: Outcome<Json, Json> =
        artifact::read(written.as_bytes()).unwrap_or_else(|error| panic!("{error} in {written}"));
    assert_eq!(artifact_of(&read), written);
}

/// Gives each line the checksum that `docs/journal.md` describes.
fn resealed(journal: &[u8]) -> Vec<u8> {
    let (mut sealed, mut sum) = (Vec::new(), crc32fast::Hasher::new());
    for line in journal.split_inclusive(|&byte| byte == b'\n') {
        let body = &line[..line.iter().rposition(|&byte| byte == b',').unwrap_or(0)];
        sum.update(body);
        sealed.extend(body);
        sealed.extend(format!(",\"crc\":\"{:08x}\"}}\n", sum.clone().finalize()).bytes());
    }
    sealed
}
