//! The multiple-choice letter that a text picks.

use std::sync::LazyLock;

use regex::Regex;

use super::finding::Finding;
use crate::template::excerpt;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// `The answer is (B)`, `Answer: b`, `\boxed{B}`, `"answer": "B"`.
static STATED: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r#"(?i:(?:answer|choice|option)[\s*"']*(?:is|would be|:|=|>)|boxed)"#;
    let filler = r#"(?:[\s*:"'`$(\[{]|\\text(?:bf)?|(?i:option|choice))*"#;
    regex(&format!(r"{lead}{filler}([A-Za-z])(?-u:\b)"))
});

/// `B) …`, `(B)`, `**B**`, `B is correct`.
static MARKED: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?m)^[\s*]*([A-Z])(?:[.):]|\**\s*$)|\(([A-Z])\)|\*\*([A-Z])[.)]?\*\*|(?-u:\b)([A-Z]) is (?:correct|right|the (?:correct |right |best )?answer)",
    )
});

/// A capital that stands alone.
static LONE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u:\b)[A-Z](?-u:\b)"));

/// After a letter, a second one: ` or C`.
static ANOTHER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^[)*\s]*(?:,|/|&|(?:, )?(?:or|and))[\s(*]*[A-HJ-Z](?-u:\b)"));

static DENIAL: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)(?-u:\b)(?:not|incorrect|wrong|except)(?-u:\b)|n['’]t"));

enum Pick {
    Letter(char),
    Unclear,
    Nothing,
}

pub(super) fn check(expected: &str, output: &str) -> Finding {
    let Pick::Letter(wanted) = pick(expected) else {
        return Finding::unknown(format!("the expected {} is not a letter", excerpt(expected)));
    };
    match pick(output) {
        Pick::Letter(found) => {
            Finding::compared(found == wanted, &wanted.to_string(), &found.to_string())
        }
        Pick::Nothing => Finding::new(false, format!("expected {wanted}, found no letter")),
        Pick::Unclear => Finding::unknown(format!("expected {wanted}, found no one clear choice")),
    }
}

fn pick(text: &str) -> Pick {
    let letter = |at: usize| char::from(text.as_bytes()[at].to_ascii_uppercase());
    if let [only] = text.trim_matches(|it: char| !it.is_alphanumeric()).as_bytes()
        && only.is_ascii_alphabetic()
    {
        return Pick::Letter(only.to_ascii_uppercase().into());
    }
    let stated = STATED.captures_iter(text).filter_map(|it| Some(it.get(1)?.start()));
    if let Some(at) = stated.filter(|&at| !is_word(&text[at..])).last() {
        let is_alone = !ANOTHER.is_match(&text[at + 1..]);
        return if is_alone { Pick::Letter(letter(at)) } else { Pick::Unclear };
    }
    let marked = MARKED
        .captures_iter(text)
        .filter_map(|it| Some(it.iter().skip(1).flatten().next()?.start()));
    let marked: Vec<_> = marked.collect();
    if let Some(&at) = marked.first() {
        let is_alone = marked.iter().all(|&other| letter(other) == letter(at))
            && !ANOTHER.is_match(&text[at + 1..]);
        // `B) It does not` picks B, but `It is not (B)` and `(B) is wrong` do not.
        let leads = !text[..at].contains(char::is_alphanumeric)
            && !text[at + 1..].trim_start_matches([')', '*']).starts_with(" is ");
        let is_clear = is_alone && (leads || !DENIAL.is_match(text));
        return if is_clear { Pick::Letter(letter(at)) } else { Pick::Unclear };
    }
    match LONE.find_iter(text).any(|it| !is_word(&text[it.start()..])) {
        true => Pick::Unclear,
        false => Pick::Nothing,
    }
}

/// Whether the letter that starts `text` is a word, as in `a prime`, `I think` and `I'm`.
fn is_word(text: &str) -> bool {
    let (letter, rest) = text.split_at(1);
    let next = rest.strip_prefix([' ', '\'', '’', '-']).unwrap_or_default();
    let next = next.split(|it: char| !it.is_alphanumeric()).next().unwrap_or_default();
    let may_be_word = matches!(letter, "A" | "I") || letter.starts_with(char::is_lowercase);
    may_be_word
        && !next.is_empty()
        && !matches!(next, "because" | "since" | "as" | "is" | "or" | "and")
}
