//! Where a model's reasoning ends and its answer begins.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// The reasoning in `text`, if any is marked, and the answer.
///
/// Only a leading `<think>` marks reasoning, or else a `</think>` alone on a line, as when the
/// opening tag was in the prompt. So an answer can mention either tag. Reasoning that is never
/// closed leaves an empty answer.
pub(crate) fn split(text: &str) -> (Option<&str>, &str) {
    let parts = match text.trim_start().strip_prefix(OPEN) {
        Some(rest) => rest.split_once(CLOSE).or(Some((rest, ""))),
        None => around_closing_line(text),
    };
    parts.map_or((None, text), |(reasoning, answer)| (Some(reasoning.trim()), answer.trim_start()))
}

fn around_closing_line(text: &str) -> Option<(&str, &str)> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if line.trim() == CLOSE {
            return Some((&text[..start], &text[start + line.len()..]));
        }
        start += line.len();
    }
    None
}
