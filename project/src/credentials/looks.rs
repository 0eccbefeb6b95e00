//! What a value looks like: a name, a hash or a random token.

use trialrun_providers::secrets::has_random_capitals;

fn parts(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric())
}

/// The parts that are too long for a date or a version, and are no word. Even a UUID has one.
fn random_parts(value: &str) -> impl Iterator<Item = &str> {
    let is_word = |part: &str| part.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    parts(value).filter(move |part| value.len() >= 16 && part.len() >= 12 && !is_word(part))
}

/// Enough for a value that is also named or placed like a secret.
pub(super) fn looks_random(value: &str) -> bool {
    random_parts(value).next().is_some()
}

/// A hash or a UUID, which is usually no secret.
pub(super) fn is_hash(value: &str) -> bool {
    looks_random(value) && value.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

/// At least 128 bits in hexadecimal, but not with the 40 digits of a commit.
pub(super) fn is_hexadecimal_key(value: &str) -> bool {
    value.len() >= 32
        && value.len() != 40
        && value.chars().all(|c| c.is_ascii_hexdigit())
        && value.contains(char::is_alphabetic)
}

/// Random letters and digits, and not a path, a hash, a time or words such as `TestUserLogin2`.
pub(super) fn is_token(value: &str) -> bool {
    let is_random = |part: &str| {
        let numbers = part.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty());
        !part.chars().all(|c| c.is_ascii_hexdigit())
            && (numbers.count() >= 3 || has_random_capitals(part.as_bytes()))
    };
    // Base64 has slashes too, but none of the other marks.
    let is_path = value.starts_with('/') || value.contains('/') && value.contains(['-', '.', '_']);
    value.chars().all(is_in_token) && !is_path && random_parts(value).any(is_random)
}

/// Letters that are mixed with digits or marks, as in `Tr0ub4dor` and `hunter2!`, unlike a name, a
/// path, a version or words such as `TestUserLogin2`.
pub(super) fn is_like_password(value: &str) -> bool {
    let has_digit_in_word =
        value.as_bytes().windows(2).any(|it| it[0].is_ascii_digit() && it[1].is_ascii_lowercase());
    let has_mark = value.contains(char::is_numeric) && value.contains(['!', '#', '%', '&']);
    value.contains(char::is_alphabetic)
        && !value.contains([' ', '/', '=', '.', ':', '-', '_', ','])
        && (has_mark || has_digit_in_word && value.contains(char::is_uppercase))
}

pub(super) fn is_in_token(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+-./=_".contains(character)
}

/// A word, or several with separators, as in `postgres`, `base64-simd` and `no:cacheprovider`.
pub(crate) fn is_name(value: &str) -> bool {
    let is_word = value.chars().all(|c| c.is_ascii_lowercase());
    let separators = ['-', '_', '.', ':'];
    let is_joined = value.contains(separators)
        && value
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || separators.contains(&c));
    (is_word || is_joined) && !looks_random(value)
}
