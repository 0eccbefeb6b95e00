//! The multiple-choice letter that a text picks.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    finding::Finding,
    markup::{self, line_end, pattern},
};
use crate::template::excerpt;

const IS_LETTER: &str = concat!(
    r#"[\s*"']*(?i:is|(?:would|should|must) be|[:=是为])"#,
    r#"(?:[\s*:"'`$(\[{]|(?i:option|choice))*([A-Za-z])(?-u:\b)"#,
);

/// `The answer is (B)`, `Answer: b`, `"answer": "B"`; and, with less weight, `My choice is B`.
static STATED: [LazyLock<Regex>; 2] =
    [pattern!("(?i:answer|答案)", IS_LETTER), pattern!("(?i:choice|option)", IS_LETTER)];

/// `B) …`, `(B)`, `**B**`, `B is correct`, `Option B`, `Antwort: B`, `I choose B`.
static MARKED: LazyLock<Regex> = pattern!(
    r"(?m)^[ *]*([A-Z])(?:[.):]|\**\s*$)|\(([A-Z])\)|\*\*([A-Z])[.)]?\*\*",
    r"|\A([A-H]),? (?:because|since)|^\(?([a-z])[.)] |(?-u:\b)([A-Z]) is (?:correct|right|the (?:correct |right |best )?answer)",
    r"|(?:(?i:option|choice) |: *)([A-Z])[ .。*]*$",
    r"|I(?:'d|'ll| would| will)? (?:choose|pick|select|go with) (?:option )?([A-Z])(?-u:\b)",
);

/// Words that announce a list of the options.
static REVIEW: LazyLock<Regex> =
    pattern!(r"(?i)(?:each|every) (?:answer choice|option|choice|answer)");

/// A capital that stands alone.
static LONE: LazyLock<Regex> = pattern!(r"(?-u:\b)[A-Z](?-u:\b)");

/// After a letter that is not all of the answer: `C++`, `D.C.`, `B?`, `B or C`.
static PART_AFTER: LazyLock<Regex> = pattern!(
    r"^(?:[+#^]|[-._'][A-Za-z0-9]|[)*]*(?:\?| (?:only )?if | unless ))",
    r"|^[)*\s]*(?:,|/|&|(?:, )?(?:or|and))[\s(*]*[A-HJ-Z](?-u:\b)",
);

const NOT: &str = r"(?i)(?:(?-u:\b)(?:not|incorrect|wrong|except|rule out|eliminate)(?-u:\b)|n't";
static DENIAL: LazyLock<Regex> = pattern!(NOT, ")");

/// Before words that their clause denies, or only supposes.
static DOUBTED: LazyLock<Regex> =
    pattern!(NOT, r"|(?-u:\b)(?:I doubt|if|whether)(?-u:\b))[^.,;:!?]*$");

/// After a letter that is offered as an answer, rather than discussed.
static OFFERED: LazyLock<Regex> = pattern!(
    r"^[)*]*(?:[.!?]? *(?:\n|$)|,? (?:because|since|instead)| is (?:correct|right|better))",
);

static SECOND_THOUGHT: LazyLock<Regex> =
    pattern!(r"(?i)(?-u:\b)(?:(?:wait|actually|correction|sorry|or)(?-u:\b)|no,)");

enum Pick {
    Letter(char),
    Unclear,
    Nothing,
}

/// Compares the letter that each text picks. The error says that `expected` picks none.
pub(super) fn check(expected: &str, output: &str) -> Result<Finding, String> {
    let Pick::Letter(wanted) = pick(expected) else {
        return Err(format!("the expected {} is not a letter", excerpt(expected)));
    };
    Ok(match pick(output) {
        Pick::Letter(found) => {
            Finding::compared(found == wanted, &wanted.to_string(), &found.to_string())
        }
        Pick::Nothing => Finding::new(false, format!("expected {wanted}, found no letter")),
        Pick::Unclear => Finding::unknown(format!("expected {wanted}, found no one clear choice")),
    })
}

fn pick(text: &str) -> Pick {
    let text = markup::plain(text);
    match markup::boxed(&text).map(pick_in) {
        None | Some(Pick::Nothing) => pick_in(&text),
        Some(pick) => pick,
    }
}

fn pick_in(text: &str) -> Pick {
    let bare = text.trim_start_matches(|it: char| !it.is_alphanumeric());
    let bare = bare.trim_end_matches(|it: char| !it.is_alphanumeric() && !"+#".contains(it));
    if let [only] = bare.as_bytes()
        && only.is_ascii_alphabetic()
    {
        return Pick::Letter(only.to_ascii_uppercase().into());
    }
    let letter = |at: usize| char::from(text.as_bytes()[at].to_ascii_uppercase());
    let picked = |at: usize, is_meant: bool| {
        let after = &text[at + 1..];
        let is_clear = is_meant && !PART_AFTER.is_match(after) && !is_taken_back(letter(at), after);
        if is_clear { Pick::Letter(letter(at)) } else { Pick::Unclear }
    };
    let review = REVIEW.find(text);
    for statement in &STATED {
        let found = statement.captures_iter(text);
        let found = found.filter_map(|it| Some((it.get(0)?.start(), it.get(1)?.start())));
        let is_stated = |&(start, at): &(usize, usize)| {
            !is_word(&text[at..]) && !review.is_some_and(|it| it.range().contains(&start))
        };
        let found = Vec::from_iter(found.filter(is_stated));
        if let Some(&(start, at)) = found.last() {
            // After another answer, one that "would be" is only supposed.
            let is_supposed = text[start..at].contains("would") && letter(found[0].1) != letter(at);
            return picked(at, !is_supposed && !DOUBTED.is_match(line_end(&text[..start])));
        }
    }
    let marked = MARKED
        .captures_iter(text)
        .filter_map(|it| Some(it.iter().skip(1).flatten().next()?.start()));
    let marked: Vec<_> = marked.collect();
    if let Some(&at) = marked.first() {
        let is_alone = marked.iter().all(|&other| letter(other) == letter(at));
        // `B) It does not` picks B, but `It is not (B)` and `(B) is wrong` do not.
        let leads = !text[..at].contains(char::is_alphanumeric)
            && !text[at + 1..].trim_start_matches([')', '*']).starts_with(" is ");
        let starts_a_list = review.is_some_and(|it| it.start() < at);
        return picked(at, is_alone && !starts_a_list && (leads || !DENIAL.is_match(text)));
    }
    if letters(text).next().is_some() { Pick::Unclear } else { Pick::Nothing }
}

/// Whether the text `after` a pick offers another letter. To discuss or reject one is no offer.
fn is_taken_back(picked: char, after: &str) -> bool {
    letters(after).filter(|&at| !after[at..].starts_with(picked)).any(|at| {
        let before = line_end(&after[..at]);
        let ends_sentence =
            after[at + 1..].starts_with('.') && before.contains(char::is_alphabetic);
        let is_offered =
            ends_sentence || OFFERED.is_match(&after[at + 1..]) || SECOND_THOUGHT.is_match(before);
        let is_unit = before.trim_end().ends_with(|it: char| it == '°' || it.is_ascii_digit());
        is_offered && !is_unit && !DOUBTED.is_match(before)
    })
}

/// Where each capital is that stands alone and is no word.
fn letters(text: &str) -> impl Iterator<Item = usize> {
    LONE.find_iter(text).map(|it| it.start()).filter(|&at| !is_word(&text[at..]))
}

/// Whether the letter that starts `text` is a word or starts one, as in `a prime`, `I'm` and `Bécs`.
fn is_word(text: &str) -> bool {
    let (letter, rest) = text.split_at(1);
    let next = rest.strip_prefix([' ', '\'', '-']).unwrap_or_default();
    let next = next.split(|it: char| !it.is_alphanumeric()).next().unwrap_or_default();
    let may_be_word = matches!(letter, "A" | "I") || letter.starts_with(char::is_lowercase);
    rest.starts_with(char::is_lowercase)
        || may_be_word
            && !next.is_empty()
            && !matches!(next, "because" | "since" | "as" | "is" | "or" | "and")
}
