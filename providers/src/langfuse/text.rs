//! IDs, long texts and times, as Langfuse takes them.

use sha2::{Digest, Sha256};

/// The first `digits` hex digits of the SHA-256 of `parts` as compact JSON.
pub(super) fn id_of(parts: serde_json::Value, digits: usize) -> String {
    format!("{:x}", Sha256::digest(parts.to_string()))[..digits].into()
}

/// `text`, cut to about `limit` bytes.
pub(super) fn clip(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        let whole = text.len();
        text.truncate(text.floor_char_boundary(limit));
        text += &format!("… (cut from {whole} bytes)");
    }
    text
}

/// `time` as Langfuse takes it: to the millisecond, with a `Z`.
pub(super) fn utc(time: trialrun::Timestamp) -> String {
    let millis = jiff::Timestamp::from_millisecond((time.0 / 1_000_000) as i64);
    format!("{:.3}", millis.unwrap_or_default())
}
