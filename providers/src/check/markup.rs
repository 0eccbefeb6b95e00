//! An answer without its LaTeX and HTML, and the part of it that is in `\boxed{}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::finding::canonical;

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {
        std::sync::LazyLock::new(|| {
            regex::Regex::new(&[$($part),+].concat()).expect("the pattern is valid")
        })
    };
}
pub(super) use pattern;

/// Thousands that are grouped by a space which does not break.
static SPACED: LazyLock<Regex> =
    pattern!(r"[0-9](?:(?:[\u{A0}\u{2009}\u{202F}]|\\,)[0-9]{3}(?-u:\b))+");
static SPACE: LazyLock<Regex> = pattern!(r"\s|\\,");

/// Markup, and the plain text that says the same.
static MARKUP: [(LazyLock<Regex>, &str); 9] = [
    (pattern!(r"\\! ?"), ""),
    (pattern!(r"\{(,)\}|\\([%$])"), "$1$2"),
    (pattern!(r"\^\{\\circ\}|\^\\circ|\\degree"), "°"),
    (pattern!(r"\\(?:text[a-z]*|math[a-z]+|mbox) *\{([^{}]*)\}"), "$1"),
    (pattern!(r"([0-9])(\\[dt]?frac)"), "$1 $2"),
    (pattern!(r"\\[dt]?frac *(?:\{(-?[0-9]+)\}|([0-9]))(?:\{([0-9]+)\}|([0-9]))"), "$1$2/$3$4"),
    (pattern!(r"\\(?:approx|[Rr]ightarrow|implies|therefore)"), "="),
    (pattern!(r"<answer>\s*"), "\nanswer: "),
    (
        pattern!(
            r"\\[\\()\[\],;: ]|\\(?:left|right|displaystyle|q?quad)(?-u:\b)",
            r"|\\(?:begin|end)\{[a-z*]+\}|</?[a-z_]+>",
        ),
        " ",
    ),
];

/// `text` with what only sets its looks taken out. LaTeX that changes a value, such as `\sqrt`, stays.
pub(super) fn plain(text: &str) -> String {
    let text =
        SPACED.replace_all(text, |it: &Captures<'_>| SPACE.replace_all(&it[0], ",").into_owned());
    // A full-width comma never groups thousands.
    let narrow = |it| match it {
        '！'..='～' if it != '，' => char::from((u32::from(it) - 0xFEE0) as u8),
        _ => it,
    };
    let mut text: String = canonical(&text).chars().map(narrow).collect();
    for (markup, replacement) in &MARKUP {
        text = markup.replace_all(&text, *replacement).into_owned();
    }
    text
}

/// One box, or several that are offered together.
static BOXES: LazyLock<Regex> =
    pattern!(r"(?:boxed\{[^\n{}]*\}[ $,]*(?:or|and)?[ $]*\\)*", r"boxed\{\s*[^\s}]",);

/// What is in the last box, and what follows it. Boxes that are offered together, or one that is never closed, keep their
/// markup, and so are not taken for one value.
pub(super) fn boxed(text: &str) -> Option<(&str, &str)> {
    let found = BOXES.find_iter(text).last()?;
    let (rest, mut depth) = (&text[found.start()..], 0);
    let end = rest.find(|it| {
        depth += i32::from(it == '{') - i32::from(it == '}');
        it == '}' && depth == 0
    });
    match end {
        Some(end) if found.as_str().matches("boxed{").count() == 1 => {
            Some((&rest["boxed{".len()..end], &rest[end + 1..]))
        }
        _ => Some((rest, "")),
    }
}

/// Before `answer` where it is the text's own, unlike `the next best answer` or `a wrong answer`.
pub(super) const OWN: &str = concat!(
    r"(?im)(?:^|[^a-z0-9 -]|\B-|(?-u:\b)(?:the|my|our|so|thus|therefore|final|a better))",
    r" *(?:(?:correct|right|best|closest|only|most (?:likely|accurate|appropriate)) )*",
);

pub(super) static CONTRAST: LazyLock<Regex> = pattern!(r"(?i)(?-u:\b)(?:but|however)(?-u:\b)");

/// The end of `text`: as much as can bear on what follows it.
pub(super) fn end(text: &str) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(200))..]
}

pub(super) fn line_end(text: &str) -> &str {
    end(text).rsplit('\n').next().unwrap_or_default()
}
