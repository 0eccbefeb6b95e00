//! Finding credentials in arguments, shell lines, URLs and other text.

use std::iter;

use percent_encoding::percent_decode_str;

use super::looks::{
    is_hash, is_hexadecimal_key, is_like_password, is_name, is_token, looks_random,
};
use crate::config::names_a_credential;

/// The last word of a name decides by itself. An earlier one, as in `API_KEY_PROD`, needs a value
/// that looks like a key.
pub(super) fn is_credential(name: &str, value: &str) -> bool {
    let mut words = name.split(|c: char| !c.is_alphabetic());
    // A key of a table or a cache, such as `SORT_KEY=created_at`, is a short name.
    let lower = name.to_lowercase();
    let is_plain_key = lower.ends_with("key")
        && !["api", "access", "secret", "private"].iter().any(|word| lower.contains(word))
        && value.len() < 16
        && value.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    // These two are seldom part of the name of anything else, as `token` is of `TOKEN_LIMIT`.
    let is_password = (lower.contains("pass") || lower.contains("secret"))
        && (is_like_password(value) || is_word_and_digits(value));
    names_a_credential(name) && !is_plain_key
        || is_password
        || words.any(names_a_credential) && looks_random(value) && !value.contains("://")
}

fn is_word_and_digits(value: &str) -> bool {
    value.chars().all(char::is_alphanumeric)
        && value.contains(char::is_alphabetic)
        && value.contains(char::is_numeric)
}

/// The credentials in a URL, a shell line, JSON or a line of a config.
pub(crate) fn in_text(text: &str) -> Vec<String> {
    let words = words_of(text);
    let in_urls = words.iter().flat_map(|word| in_url(word));
    // A program that connects to the URL has its password decoded.
    let in_urls =
        in_urls.flat_map(|it| [it.into(), percent_decode_str(it).decode_utf8_lossy().into()]);
    in_urls.chain(in_words(&words)).collect()
}

pub(super) fn words_of(text: &str) -> Vec<String> {
    // This brings a name and its value together, however they are quoted.
    let text = text.replace('\'', "\"").replace(" = ", "=").replace("=\"", "=").replace("\":", ":");
    let words = text.split(|c: char| c.is_whitespace() || "\",;{}".contains(c));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// The name and the value of each `NAME=value`, also in a form's body, `--name=value`, `--name value`,
/// `Name: value` and `Bearer value`. A value that looks random may follow any word, or `Name:`.
pub(super) fn labelled(words: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let fields = words.iter().flat_map(|word| iter::once(&**word).chain(word.split('&').skip(1)));
    let joined = fields.filter_map(|field| field.split_once('='));
    let headers = words.iter().filter_map(|word| word.split_once(':'));
    let headers = headers.filter(|(_, value)| is_key(value));
    let joined = joined.chain(headers).filter(|(name, _)| !name.contains(['?', ' ', '/']));
    let apart = words.windows(2).filter(|pair| !pair[1].starts_with('-')).filter_map(|pair| {
        let is_label = pair[0].starts_with('-') || pair[0].ends_with(':');
        let is_scheme = pair[0].ends_with("Bearer") || is_key(&pair[1]);
        (is_label && !pair[0].contains('=') || is_scheme)
            .then(|| (pair[0].trim_end_matches(':'), &*pair[1]))
    });
    joined.chain(apart)
}

/// Whether `value` looks like a key, given that something suggests one.
pub(super) fn is_key(value: &str) -> bool {
    is_token(value) || is_hash(value)
}

pub(super) fn is_id(name: &str) -> bool {
    name.to_lowercase().ends_with("id")
}

/// The values whose names are those of credentials, and the password in `-u name:password`.
pub(super) fn in_words(words: &[String]) -> Vec<String> {
    let value = |(name, value): (&str, &str)| match name {
        "-u" | "--user" => value.split_once(':').map(|(_, password)| password.into()),
        _ => is_credential(name, value).then(|| value.into()),
    };
    labelled(words).filter_map(value).collect()
}

/// The arguments that are secrets by their looks. A one-letter flag is a hint at most: `-p` may also
/// give a port or a package, and `-k` the name of a test. Hexadecimal is a hash if a name says so.
pub(super) fn in_arguments(words: &[String]) -> Vec<&str> {
    let is_password = |value: &str, is_attached: bool| {
        let has_letters = value.is_ascii() && value.contains(char::is_alphabetic);
        // `-pedantic-errors` is one flag, and `-p base64-simd` a flag and a name.
        let is_flag = value.contains(['-', '_', ':']) && !value.contains(char::is_numeric);
        has_letters
            && !value.contains([' ', '/', '='])
            && (!is_name(value) || is_attached && !is_flag)
    };
    let before = iter::once("").chain(words.iter().map(String::as_str));
    let secrets = before.zip(words).filter_map(|(before, word)| {
        let (label, value) = match word.split_once('=') {
            Some((name, value)) if value.contains(|c| c != '=') => (name, value),
            _ if word.starts_with('-') => word.split_at_checked(2).filter(|it| it.0 != "--")?,
            _ => (before, &**word),
        };
        let is_secret = match label {
            "-p" => is_password(value, word.starts_with("-p")) || is_token(value),
            "-k" | "-t" => is_key(value),
            _ if label.len() == 2 && label.starts_with('-') && is_like_password(value) => true,
            _ if is_id(label) => false,
            _ => {
                let is_named = label.starts_with("--") && label != "--"
                    || label.ends_with(':')
                    || word.contains('=');
                is_token(value) || !is_named && is_hexadecimal_key(value)
            }
        };
        is_secret.then_some(value)
    });
    secrets.collect()
}

/// The password or token before the host, a token in the path, and each query value that is named
/// like a key or looks like one.
fn in_url(url: &str) -> Vec<&str> {
    let rest = match url.split_once("://") {
        Some((_, rest)) => rest,
        // Go writes a connection string with no scheme: `app:password@tcp(db)/name`.
        None if url.contains("@tcp(") => url,
        // Oracle's has none either: `scott/password@db`. Nor has `actions/checkout@v4` a password.
        None => {
            let password = url.rsplit_once('@').and_then(|(user, _)| user.rsplit_once(['/', ':']));
            return Vec::from_iter(password.map(|it| it.1).filter(|it| is_like_password(it)));
        }
    };
    let start = rest.split(['/', '?']).next().unwrap_or_default();
    // What follows a colon and is no port is a password, even if it has a `/` that is not escaped.
    let is_cut = start.rsplit_once(':').is_some_and(|(_, end)| end.contains(char::is_alphabetic));
    let user = start.rsplit_once('@').or(rest.rsplit_once('@').filter(|_| is_cut));
    let password = user.and_then(|(user, _)| match user.split_once(':') {
        Some((_, password)) => Some(password),
        None => Some(user).filter(|token| looks_random(token)),
    });
    let pairs = rest.split(['?', '&', '#']).skip(1).filter_map(|pair| pair.split_once('='));
    let keys = pairs.filter(|(name, value)| names_a_credential(name) || looks_random(value));
    keys.map(|(_, value)| value).chain(password).chain(in_path(url, url.contains("hook"))).collect()
}

/// The tokens in the path of `url`. Only for a webhook is a hash or a UUID there a secret too.
pub(super) fn in_path(url: &str, is_webhook: bool) -> impl Iterator<Item = &str> {
    let address = url.split_once("://").and_then(|(_, rest)| rest.split(['?', '#']).next());
    let parts = address.unwrap_or_default().split(['/', ':']).skip(1);
    parts.filter(move |part| is_token(part) || is_webhook && is_hash(part))
}
