//! Numbers that are written in words.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use text2num::{Language, text2digits};

use super::{decimal::Decimal, markup::pattern};

const WORD: &str = concat!(
    r"(?:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand",
    r"|(?:twen|thir|for|four|fif|six|seven|eigh|nine)(?:teen|ty))(?-u:\b)",
);

/// `one` alone is a number only where it cannot be a pronoun.
static NUMBER: LazyLock<Regex> = pattern!(
    r"(?i)(?-u:\b)((?:one )?",
    WORD,
    "(?:(?:-| | and )(?:one(?-u:\\b)|",
    WORD,
    r"))*)|(?:^| is )(one)\W*$|([二三四五六七八九十])"
);

/// Words that often are no number, and the one that each may stand for.
const LOOSE_WORDS: [(&str, &str); 9] = [
    ("no", "0"),
    ("none", "0"),
    ("nothing", "0"),
    ("half", "0.5"),
    ("once", "1"),
    ("single", "1"),
    ("twice", "2"),
    ("both", "2"),
    ("dozen", "12"),
];

/// Where `text` has words that are surely a number.
pub(super) fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
    NUMBER.captures_iter(text).filter_map(|it| Some(it.iter().flatten().last()?.range()))
}

/// `42` for `forty-two`.
pub(super) fn digits(words: &str) -> Option<String> {
    text2digits(words, &Language::english()).ok()
}

/// The numbers that single words of `text` may stand for, as `none`, `one` and `third` do.
pub(super) fn possible_values(text: &str) -> impl Iterator<Item = (&str, Decimal)> {
    text.split(|it: char| !it.is_ascii_alphabetic()).filter_map(|word| {
        let loose = LOOSE_WORDS.iter().find(|it| it.0.eq_ignore_ascii_case(word));
        let digits = loose.map(|it| it.1.into()).or_else(|| digits(word))?;
        Some((word, Decimal::parse(digits.trim_end_matches(char::is_alphabetic))?))
    })
}
