//! Finding keys by the forms that their issuers give them, and by the names that stand before them.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

const PEM_START: &str = "-----BEGIN[A-Z ]* PRIVATE KEY[A-Z ]*-----";

/// The start and the rest of each form. No hash, UUID or other ID has such a start.
const FORMS: [(&str, &str); 8] = [
    (
        r"ya29\.|lsv2_|sk-|xai-|pplx-|nvapi-|tvly-|glpat-|xox[abeprs]-|[sr]k_live_|[sr]k_test_|github_pat_",
        r"[\w-]{20,}",
    ),
    ("gh[oprsu]_|gsk_|hf_|npm_|r8_|whsec_", "[[:alnum:]]{30,}"),
    ("AKIA|ASIA", r"[A-Z0-9]{16}\b"),
    ("AIza", r"[\w-]{34}(?:\w\b|-)"),
    // A JSON Web Token.
    ("eyJ", r"[\w-]+\.eyJ[\w-]+\.[\w-]{20,}"),
    (r"hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/", r"[\w/-]{20,}"),
    // Up to its last line, whatever a log or a list puts between its lines.
    (PEM_START, "(?:-?[^-]){0,100}?[[:alnum:]+/]{20}(?:-?[^-])*-----END[A-Z ]*-----"),
    // One that was cut short.
    (PEM_START, r"(?:\s|\\+[rn])*[[:alnum:]+/]{20}[[:alnum:]+/\s\\]*[[:alnum:]+/]"),
];

/// Where `text` has a key of a well-known form, or one that it calls a key.
pub(super) fn find(text: &[u8]) -> Vec<Range<usize>> {
    [by_issuer(text), by_label(text), in_cookies(text)].concat()
}

/// Each random value in a `Cookie` or `Set-Cookie` header, however the header is quoted.
fn in_cookies(text: &[u8]) -> Vec<Range<usize>> {
    // It ends with its line, or at a quote that is not around a value.
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        let pairs = r#"[\w.-]+=(?:\\*")?(?:=\\*"|\\*";|\\+/|\\+u00|[^\r\n"'\\])*"#;
        Regex::new(&format!(r#"(?i-u)cookies?(?:[\\"' :=,\[\]]|b')+({pairs})"#))
            .expect("the pattern is valid")
    });
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)([\w.-]+)=(?:\\*")?((?:\\+/|\\+u00|[^\s;,"\\])+)"#)
            .expect("the pattern is valid")
    });
    let mut values = Vec::new();
    for header in HEADER.captures_iter(text).filter_map(|it| it.get(1)) {
        for pair in PAIR.captures_iter(header.as_bytes()) {
            let is_place =
                [&b"domain"[..], b"path"].iter().any(|it| it.eq_ignore_ascii_case(&pair[1]));
            let value = pair.get(2).filter(|it| !is_place && is_real(it.as_bytes()));
            values.extend(value.map(|it| header.start() + it.start()..header.start() + it.end()));
        }
    }
    values
}

/// The random value in `api_key: …`, `"token": "…"`, `--token …` or `Bearer …`, and the password in a URL.
fn by_label(text: &[u8]) -> Vec<Range<usize>> {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        let name = concat!(
            "(?:api|access|secret|private|auth|license|refresh|session)[ _-]?(?:key|token)",
            r"|secret|passw(?:or)?d|\btoken|[?&](?:key|sig|[a-z-]*signature)",
        );
        let quotes = r#"[\\"' ]*"#;
        let label = [
            &format!("(?:{name})(?:{quotes}[:=]|', b){quotes}"),
            &format!(r#"--[a-z-]*(?:{name})[\\"', ]+"#),
            &format!("authorization{quotes}[:,]{quotes}[a-z-]+ "),
            r#"api key(?: [a-z]+)?[\\"': ]+|bearer "#,
            // How HTTP clients refuse a key that was read with its line end.
            r#"header value:? b?[\\"']+"#,
        ]
        .join("|");
        let pattern =
            format!(r#"(?i-u)(?:{label})([\w+/.~-]{{16,}}=*)|://[\w.-]*:([[!-~]--[@/"]]+)@"#);
        Regex::new(&pattern).expect("the pattern is valid")
    });
    // A name in a program, such as `readTokenFromFile2`, has no digit before a letter.
    let is_random = |value: &[u8]| {
        let mixed =
            value.windows(2).filter(|it| it[0].is_ascii_digit() && it[1].is_ascii_alphabetic());
        let mut parts = value.split(|it| !it.is_ascii_alphanumeric());
        (mixed.count() > 1 || parts.any(|it| it.len() >= 16 && super::has_random_capitals(it)))
            && is_real(value)
            && !value.starts_with(b"0x")
    };
    let is_password = |value: &[u8]| {
        let stands_for_one = matches!(value[0], b'$' | b'{' | b'<' | b'[' | b'*' | b'%');
        let is_words = value.iter().all(|it| it.is_ascii_alphabetic() || b"_-".contains(it));
        value.len() >= super::SHORTEST && !stands_for_one && !is_words
    };
    let values = LABELLED.captures_iter(text).filter_map(|found| {
        let key = found.get(1).filter(|it| is_random(it.as_bytes()));
        key.or(found.get(2).filter(|it| is_password(it.as_bytes())))
    });
    values.map(|it| it.range()).collect()
}

fn by_issuer(text: &[u8]) -> Vec<Range<usize>> {
    static START: LazyLock<Regex> = LazyLock::new(|| any_of(FORMS.map(|it| it.0.into())));
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| any_of(FORMS.map(|(start, rest)| format!("^(?:{start}){rest}"))));

    let (mut keys, mut end) = (Vec::new(), 0);
    for start in START.find_iter(text).map(|it| it.start()) {
        if start >= end
            && starts_a_word(text, start)
            && let Some(key) = KEY.find(&text[start..])
        {
            end = start + key.len();
            keys.extend(is_real(key.as_bytes()).then_some(start..end));
        }
    }
    keys
}

fn any_of(patterns: [String; FORMS.len()]) -> Regex {
    Regex::new(&format!("(?-u){}", patterns.join("|"))).expect("the patterns are valid")
}

/// Whether what starts `at` is not the rest of a word, as in `task-…`. An escape ends a word too.
fn starts_a_word(text: &[u8], at: usize) -> bool {
    match &text[..at] {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        // The end of a colour code.
        [.., b'0'..=b'9' | b'[', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric() || text[at] == b'-',
        [] => true,
    }
}

/// A real key has a long part that is no word. One in a manual has words, or a row of `x`.
fn is_real(key: &[u8]) -> bool {
    let is_word = |part: &[u8]| part.len() < 20 && part.iter().all(u8::is_ascii_lowercase);
    let is_example = |part: &[u8]| {
        part.ends_with(b"EXAMPLE") || part[4..].iter().all(|it| it.eq_ignore_ascii_case(&b'x'))
    };
    let mut parts = key.split(|byte| !byte.is_ascii_alphanumeric());
    parts.any(|part| part.len() >= 12 && !is_word(part) && !is_example(part))
}
