//! Where a model's reasoning ends and its answer begins, and whether it takes that answer back.

use std::sync::LazyLock;

use regex::Regex;

/// The opening and closing tags.
const TAGS: [(&str, &str); 5] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
];

/// The reasoning in `text`, if any is marked, and the answer.
///
/// Only a leading opening tag marks reasoning, or else a closing tag alone on a line, as when the
/// opening tag was in the prompt. So an answer can mention either tag. Reasoning that is never
/// closed leaves an empty answer.
pub(crate) fn split(text: &str) -> (Option<&str>, &str) {
    let opened = TAGS.iter().find_map(|(open, close)| {
        let rest = text.trim_start().strip_prefix(open)?;
        rest.split_once(close).or(Some((rest, "")))
    });
    let parts = opened.or_else(|| around_closing_line(text));
    parts.map_or((None, text), |(reasoning, answer)| (Some(reasoning.trim()), answer.trim_start()))
}

fn around_closing_line(text: &str) -> Option<(&str, &str)> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if TAGS.iter().any(|(_, close)| line.trim() == *close) {
            return Some((&text[..start], &text[start + line.len()..]));
        }
        start += line.len();
    }
    None
}

/// Whether the text `after` an answer starts to correct it.
pub(crate) fn has_second_thought(after: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words = concat!(
            r"(?-u:\b)(?:Wait|Actually|Correction|Oops|(?i:(?:wait|actually|sorry|no|hmm),",
            r"|second thought|on reflection|reconsider|my mistake|I was wrong|I mean))",
        );
        Regex::new(words).expect("the pattern is valid")
    });
    WORDS.is_match(after)
}
