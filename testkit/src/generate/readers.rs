//! The journal and artifact readers, on arbitrary bytes.

use trialrun::{Json, Outcome, artifact, journal::Recording};

use super::artifact_of;

/// Reads `bytes` as an artifact, as a journal, and as a journal whose checksums have been put
/// right. Says how many of the three gave an outcome.
///
/// # Panics
///
/// If a reader panics, or gives an outcome that changes when it is written and read again.
pub fn check(bytes: &[u8]) -> usize {
    let journals = [bytes, &with_valid_checksums(bytes)].map(|bytes| {
        let recording = Recording::from_bytes(bytes).ok()?;
        recording.replay().or_else(|_| Recording::from_bytes(bytes)?.into_outcome()).ok()
    });
    let outcomes = journals.into_iter().chain([artifact::read(bytes).ok()]).flatten();
    outcomes.map(|outcome| assert_round_trip(&outcome)).count()
}

fn assert_round_trip(outcome: &Outcome<Json, Json>) {
    assert!(!outcome.to_string().contains('\x1b'), "a summary is safe for a terminal");
    let written = artifact_of(outcome);
    let read: Outcome<Json, Json> =
        artifact::read(written.as_bytes()).unwrap_or_else(|error| panic!("{error} in {written}"));
    assert_eq!(artifact_of(&read), written);
}

/// Gives each line the checksum that `docs/journal.md` describes.
fn with_valid_checksums(journal: &[u8]) -> Vec<u8> {
    let (mut repaired, mut sum) = (Vec::new(), crc32fast::Hasher::new());
    for line in journal.split_inclusive(|&byte| byte == b'\n') {
        let body = &line[..line.iter().rposition(|&byte| byte == b',').unwrap_or(0)];
        sum.update(body);
        repaired.extend(body);
        repaired.extend(format!(",\"crc\":\"{:08x}\"}}\n", sum.clone().finalize()).bytes());
    }
    repaired
}
