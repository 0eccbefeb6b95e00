//! Comparing an output with a text, and looking for texts in it.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::{
    conversation,
    finding::{Finding, canonical},
    json,
    markup::{self, pattern},
    number,
    subject::{Expected, Output},
};
use crate::template::{excerpt, with_strings};

/// Markdown sets words off with these, also inside a phrase.
const EMPHASIS: [char; 2] = ['*', '`'];

/// How many of its texts a check wants the output to hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wanted {
    /// There is just one.
    One,
    OneInAnyCase,
    Any,
    All,
    None,
}

pub(super) fn equals(expected: &Expected, output: &Output) -> Finding {
    if !output.is_string {
        return json::compare(&expected.text, &output.text);
    }
    let answer = output.answer();
    let whole = same_text(&expected.text, answer);
    let is_same = |finding: Finding| finding.holds == Some(true);
    let is_item = expected.items.iter().flatten().any(|it| is_same(same_text(it, answer)));
    // Texts are other ways to say one answer, but `[2, 3, 5]` may well be the answer itself.
    let is_of_texts = || serde_json::from_str::<Vec<String>>(&expected.text).is_ok();
    let has_one_item = expected.items.as_ref().is_some_and(|items| items.len() == 1);
    match expected.is_json {
        true if is_item && (has_one_item || is_of_texts()) => {
            Finding::new(true, "equal to one of the list")
        }
        true if is_same(json::check("", Some((&expected.text, None)), answer)) => {
            Finding::new(true, "equal")
        }
        true if is_item => Finding::unknown("equal to one item of a list that may be wanted whole"),
        false
            if is_item
                && expected.text.contains(|it: char| it.is_alphabetic() || "\"'".contains(it)) =>
        {
            Finding::unknown("equal to an item of a text that may be a list")
        }
        _ => whole,
    }
}

/// Compares two different texts that spell the same number or boolean, as `8` and `8.0` do. The
/// `expected` one is such a value for sure if it `is_value`, and otherwise has no type.
pub(super) fn same_value(expected: &str, found: &str, is_value: bool) -> Option<Finding> {
    let (expected, found) = (expected.trim(), found.trim());
    let is_number = |text| serde_json::from_str::<serde_json::Number>(text).is_ok();
    if !is_number(expected) || !is_number(found) {
        let is_same = expected.eq_ignore_ascii_case(found)
            && ["true", "false"].iter().any(|it| it.eq_ignore_ascii_case(found));
        return is_same.then(|| Finding::new(true, "equal"));
    }
    json::compare(expected, found).holds.filter(|&are_equal| are_equal)?;
    let is_whole = |text: &str| text.parse::<i128>().is_ok();
    Some(match is_value || is_whole(expected) || is_whole(found) {
        true => Finding::new(true, "equal as numbers"),
        // The version `3.10` is not `3.1`.
        false => Finding::unknown("equal as numbers but not as text; for numbers, use `number`"),
    })
}

fn same_text(expected: &str, found: &str) -> Finding {
    let (expected, found) = (canonical(expected), canonical(found));
    let (expected, found) = (expected.trim(), found.trim());
    if expected == found {
        return Finding::new(true, "equal");
    }
    // Long texts are shown from just before where they differ.
    let shared = expected.bytes().zip(found.bytes()).take_while(|(a, b)| a == b).count();
    let start = if shared > 40 { found.floor_char_boundary(shared - 20) } else { 0 };
    let show =
        |text: &str| format!("{}{}", if start > 0 { "…" } else { "" }, excerpt(&text[start..]));
    let differs_in_case = expected.to_lowercase() == found.to_lowercase();
    let hint = if differs_in_case { "; letter case counts" } else { "" };
    Finding::compared(false, &show(expected), &(show(found) + hint))
}

pub(super) fn search(wanted: Wanted, texts: &[String], output: &Output) -> Finding {
    let forbids = wanted == Wanted::None;
    let text = if forbids { &output.text } else { output.answer() };
    let mut found = search_in(text, wanted, texts);
    if found.holds == Some(!forbids)
        && let Some(said) = conversation::without_other_speakers(text)
        && search_in(&said, wanted, texts).holds != found.holds
    {
        found = Finding::unknown(found.reason + ", but not in what the assistant said");
    }
    found
}

fn search_in(output: &str, wanted: Wanted, texts: &[String]) -> Finding {
    // JSON holds a text whether or not it writes it with escapes.
    let is_json = output.contains('\\') && json::check("", None, output).holds == Some(true);
    let decoded = is_json.then(|| with_strings(output, |text| format!("\"{text}\"")));
    let fold = |text: &str| match wanted {
        Wanted::OneInAnyCase => as_typed(text).to_lowercase(),
        _ => as_typed(text),
    };
    let unmarked = output.contains(EMPHASIS).then(|| output.replace(EMPHASIS, ""));
    let without_latex = (!is_json && output.contains('\\')).then(|| markup::plain(output));
    let forms = decoded.iter().chain(&unmarked).chain(&without_latex).map(String::as_str);
    let mut forms = Vec::from_iter(forms.chain([output]).map(fold));
    // A phrase may be wrapped over two lines.
    if texts.iter().any(|it| it.contains(' ')) {
        let on_one_line = |form: &String| Vec::from_iter(form.split_whitespace()).join(" ");
        forms.extend(Vec::from_iter(forms.iter().map(on_one_line)));
    }
    let look_for = |text: &String| {
        // To forbid a mark such as `—` is to ask about typography, so no other mark stands for it.
        if wanted == Wanted::None && !text.contains(char::is_alphanumeric) {
            let is_found = decoded.iter().any(|it| it.contains(text)) || output.contains(text);
            return searched(is_found, text, "");
        }
        // A forbidden number counts however it is written, and also as mere text.
        let as_number = number::within(text, decoded.as_deref().unwrap_or(output))
            .filter(|it| wanted != Wanted::None || it.holds == Some(true));
        as_number.unwrap_or_else(|| {
            let needle = fold(text);
            let spellings = [needle.clone()].into_iter().chain(as_first_word(&needle));
            let spellings = Vec::from_iter(spellings);
            let places = forms.iter().flat_map(|form| {
                spellings
                    .iter()
                    .flat_map(move |it| form.match_indices(it).map(move |it| (form, it.0)))
            });
            // `know` does not hold `no`, but `refunded` holds `refund`.
            let mut places = places
                .filter(|&(form, at)| wanted == Wanted::None || !splits_a_word(form, at))
                .peekable();
            let is_found = places.peek().is_some();
            let is_whole = |(form, at): (&String, usize)| {
                let end = at + needle.len();
                let is_cut_short = splits_a_number(form, end)
                    || ends_in_a_whole_word(text) && is_between_letters(form, end);
                !splits_a_number(form, at) && (!is_cut_short || has_only_an_ending(form, end))
            };
            if is_found && wanted != Wanted::None && !places.any(is_whole) {
                let text = excerpt(text);
                return Finding::unknown(format!("found {text}, but in a longer number or word"));
            }
            let in_any_case =
                || forms.iter().any(|it| it.to_lowercase().contains(&needle.to_lowercase()));
            let differs_in_case = !is_found && !forms[0].contains(&needle) && in_any_case();
            let hint = if differs_in_case { ", except in another letter case" } else { "" };
            searched(is_found, text, hint)
        })
    };
    let mut findings: Vec<_> = texts.iter().map(look_for).collect();
    // One text that is missing decides `All`, and one that is found decides the others.
    let first = |holds| findings.iter().position(|it| it.holds == holds);
    let decisive = first(Some(wanted != Wanted::All)).or(first(None));
    let Finding { holds, reason } = match (decisive, findings.len()) {
        (Some(at), _) => findings.swap_remove(at),
        (None, 1) => findings.swap_remove(0),
        (None, 0) if wanted != Wanted::None => return Finding::unknown("the list is empty"),
        (None, count) if wanted == Wanted::All => Finding::new(true, format!("found all {count}")),
        (None, count) => Finding::new(false, format!("found none of {count}")),
    };
    Finding { holds: holds.map(|is_found| is_found != (wanted == Wanted::None)), reason }
}

fn searched(is_found: bool, text: &str, hint: &str) -> Finding {
    let verb = if is_found { "found" } else { "did not find" };
    Finding::new(is_found, format!("{verb} {}{hint}", excerpt(text)))
}

/// `text` as it is typed on a plain keyboard: `H₂O` is `H2O`, `5 %` is `5%`, and each dash is `-`.
fn as_typed(text: &str) -> String {
    let mut typed = String::new();
    for character in canonical(text).chars() {
        match character {
            '₀'..='₉' => typed.extend(character.nfkc()),
            '‒' | '–' | '—' | '−' => typed.push('-'),
            '%' | '°'
                if typed.strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_numeric)) =>
            {
                typed.pop();
                typed.push(character);
            }
            _ => typed.push(character),
        }
    }
    typed
}

/// `text` as it is written at the start of a sentence, if that differs.
fn as_first_word(text: &str) -> Option<String> {
    let first = text.chars().next().filter(|it| it.is_lowercase())?;
    let capitalized = first.to_uppercase().to_string() + &text[first.len_utf8()..];
    (capitalized.len() == text.len()).then_some(capitalized)
}

/// Whether the last word is short or a name. Either also starts words that have nothing to do with it,
/// as `no` does `note` and `Niger` does `Nigeria`.
fn ends_in_a_whole_word(text: &str) -> bool {
    let word = text.rsplit(|it: char| !it.is_alphabetic()).next().unwrap_or_default();
    word.chars().count() <= 3 || word.starts_with(char::is_uppercase)
}

/// Whether all that follows `at` in its word or number leaves the meaning as it is, as in `dog|s`,
/// `PASS|ED` and `$5|.00`.
fn has_only_an_ending(text: &str, at: usize) -> bool {
    static STEM: LazyLock<Regex> = pattern!(r"\p{L}{3}$");
    static ENDING: LazyLock<Regex> = pattern!(r"^(?i:s|es|ed|ing)(?:$|\P{L})");
    static ZEROS: LazyLock<Regex> = pattern!(r"^\.00?(?:$|[^0-9.]|\.(?:$|[^0-9]))");
    let (before, after) = text.split_at(at);
    ZEROS.is_match(after) || ENDING.is_match(after) && STEM.is_match(before)
}

/// Whether a cut at `at` splits a number, as `5 mg` does `25 mg` and `$5` does `$5.99`.
fn splits_a_number(text: &str, at: usize) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let (before, after) = text.split_at(at);
    let is_digit_at =
        |before: &str, after: &str| before.ends_with(is_digit) && after.starts_with(is_digit);
    is_digit_at(before.strip_suffix(['.', ',']).unwrap_or(before), after)
        || is_digit_at(before, after.strip_prefix(['.', ',']).unwrap_or(after))
}

/// Whether a cut at `at` splits a word, as in `un|happy` and `non-|toxic`.
fn splits_a_word(text: &str, at: usize) -> bool {
    static NEGATION: LazyLock<Regex> = pattern!(r"(?i)(?:^|\P{L})(?:non|not|un)[-_]$");
    let (before, after) = text.split_at(at);
    // A word also starts in `ValueError`, and after an escape such as `\n`.
    let starts_anew = before.ends_with(char::is_lowercase) && after.starts_with(char::is_uppercase)
        || before.chars().nth_back(1) == Some('\\');
    is_between_letters(text, at) && !starts_anew || NEGATION.is_match(markup::end(before))
}

/// Scripts with no capitals may not part words, so their letters do not count.
fn is_between_letters(text: &str, at: usize) -> bool {
    let is_letter = |it: char| it.is_lowercase() || it.is_uppercase();
    text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter)
}
