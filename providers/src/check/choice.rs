//! The multiple-choice letter that a text picks: the one that it states as its answer, or else the
//! only one that it offers.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    finding::Finding,
    markup::{self, CONTRAST, OWN, end, line_end, pattern},
};
use crate::{reasoning::has_second_thought, template::excerpt};

/// What may stand between a word and its letter.
const THEN: &str = r#"(?:[\s*:"'`$(\[{]|(?i:option|choice))*\z"#;
const NOT: &str = r"(?i)(?:(?-u:\b)(?:not|nor|neither|incorrect|wrong|false|except|least|rule out|eliminate)(?-u:\b)|n't";

static LETTER: LazyLock<Regex> = pattern!(r"(?-u:\b)[A-Za-z](?-u:\b)");
/// Before a letter that is a variable or a unit: `P(A)`, `30 °C`.
static FORMULA: LazyLock<Regex> = pattern!(r"(?:(?-u:\b)[A-Za-z]{1,2}[(\[]|[0-9°|∩∪] ?)$");
static STATES: LazyLock<Regex> = pattern!(
    OWN,
    r#"(?:(?:answer|答案|choice|option|pick)(?: to [^.\n]*)?[\s*"']*"#,
    r"(?:is|(?:would|should|must) be|[:=是为\n])",
    r"|I(?:'d|'ll|'m| would| will)? (?:choose|pick|select|say|go(?:ing)? with))",
    THEN,
);
/// Before a letter that a clause leads to: `It's B`, `so B`, `Antwort: B`.
static LEADS_TO: LazyLock<Regex> =
    pattern!(r"(?i)(?:(?-u:\b)(?:is|be|leaves|so,?)|'s|:)", THEN, r"|\*\*\(?\z");
/// After a letter that its clause says no more about. The text of its option may follow.
static ENDS_CLAUSE: LazyLock<Regex> = pattern!(
    r#"^[*"'`$\]} ]*(?:[.,;:!。(\n]|[-–—] |$|(?:because|since|as|instead) )"#,
    r"|^\**\)\**(?:$|[^ *]| [^a-z])",
);
static IS_RIGHT: LazyLock<Regex> =
    pattern!(r"^[)*]* (?:is|fits) (?:the )?(?:correct|right|best|better|answer)");
/// After a letter that is not all of the answer: `C++`, `D.C.`, `B?`, `B or C`.
static PART_AFTER: LazyLock<Regex> = pattern!(
    r"^(?:[+#^]|[-._'][A-Za-z0-9]|[)*]*(?:\?| (?:only )?if | unless ))",
    r"|^[)*\s]*(?:,|/|&|(?:, )?(?:or|and))[\s(*]*[A-HJ-Z](?-u:\b)",
);
/// Before a letter that no word but `Option` comes before.
static ONLY_LABEL: LazyLock<Regex> = pattern!(r"(?i)\A[\W_]*(?:option |choice )?\z");
/// The label of an option in a question.
static LABEL: LazyLock<Regex> = pattern!(r"(?-u:\b)([A-Z])[.):] ");
/// Before the first word of a sentence or a quotation.
static STARTS_SENTENCE: LazyLock<Regex> = pattern!(r#"(?:\A|[.!?:\n"(—-])[\W_]*\z"#);
/// Before words that hold only on a condition.
static CONDITION: LazyLock<Regex> = pattern!(r"(?-u:\b)(?:If|Assuming) [^.\n]*\z");
static SENTENCE_BREAK: LazyLock<Regex> = pattern!(r"\p{L}{2}[.!?;]\s+\S|\n");

static DENIAL: LazyLock<Regex> = pattern!(NOT, ")");
/// Before words that their clause denies, supposes, or gives as the view of others.
static DOUBTED: LazyLock<Regex> = pattern!(
    NOT,
    r"|(?-u:\b)(?:I doubt|if(?: [^.]* would)?|whether|thought|might|some|many)(?-u:\b))[^.,;:!?\n]*:?[-\s*(]*\z"
);
/// After a letter that is rejected.
static DENIED: LazyLock<Regex> =
    pattern!(r"^[)*]* is(?: not|n't)|^[).*]*[^.,;\n]{0,40} is (?:wrong|incorrect|false)");
static NAMES_AN_ANSWER: LazyLock<Regex> =
    pattern!("(?i)(?:answer|choice)(?: is| would be|:)", THEN);

/// The part that a letter has in its text.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Part {
    /// `not B`, `B is wrong`
    Denied,
    /// `vitamin B`, an item of a list, `the next best answer is B`
    Discussed,
    /// `(B)`, `option B`
    Marked,
    /// `B) Paris` at the start, `It is B.`, `**B**`, `B is correct`
    Offered,
    /// `The answer is B.`
    Stated,
}

enum Pick {
    Letter(char),
    Unclear,
    Nothing,
}

/// Compares the letter that each text picks. The error says that `expected` picks none.
pub(super) fn check(expected: &str, output: &str, question: &str) -> Result<Finding, String> {
    let Pick::Letter(wanted) = pick(expected, "") else {
        return Err(format!("the expected {} is not a letter", excerpt(expected)));
    };
    Ok(match pick(output, question) {
        Pick::Letter(found) => {
            Finding::compared(found == wanted, &wanted.to_string(), &found.to_string())
        }
        Pick::Nothing if has_text_of_option(output, wanted, question) => {
            Finding::unknown(format!("expected {wanted}, found no letter but that option's text"))
        }
        Pick::Nothing => Finding::new(false, format!("expected {wanted}, found no letter")),
        Pick::Unclear => Finding::unknown(format!("expected {wanted}, found no one clear choice")),
    })
}

fn pick(text: &str, question: &str) -> Pick {
    let text = markup::plain(text);
    let Some((inside, after)) = markup::boxed(&text) else { return pick_in(&text, question) };
    let rejects = |boxed: char| {
        let least = if has_second_thought(after) { Part::Discussed } else { Part::Stated };
        let mut others = LETTER.find_iter(after).filter(|it| !it.as_str().starts_with(boxed));
        others.any(|it| part(after, it.start()) >= Some(least))
    };
    match pick_in(inside, question) {
        Pick::Nothing => pick_in(&text, question),
        Pick::Letter(boxed) if rejects(boxed) => Pick::Unclear,
        pick => pick,
    }
}

/// Whether `output` has the text that the `question` lists after the `letter`, as in `B) Paris`.
fn has_text_of_option(output: &str, letter: char, question: &str) -> bool {
    let labels = Vec::from_iter(LABEL.captures_iter(question));
    let Some(place) = labels.iter().rposition(|it| it[1].starts_with(letter)) else { return false };
    let end = labels.get(place + 1).map_or(question.len(), |it| it.get_match().start());
    let option = question[labels[place].get_match().end()..end].lines().next().unwrap_or_default();
    let option = option.trim_matches(|it: char| !it.is_alphanumeric()).to_lowercase();
    !option.is_empty() && output.to_lowercase().contains(&option)
}

fn pick_in(text: &str, question: &str) -> Pick {
    let bare = text.trim_start_matches(|it: char| !it.is_alphanumeric());
    let bare = bare.trim_end_matches(|it: char| !it.is_alphanumeric() && !"+#".contains(it));
    if let [only] = bare.as_bytes()
        && only.is_ascii_alphabetic()
    {
        return Pick::Letter(only.to_ascii_uppercase().into());
    }
    let letter = |at: usize| char::from(text.as_bytes()[at].to_ascii_uppercase());
    let places = LETTER.find_iter(text).map(|it| it.start());
    let mut all = Vec::from_iter(places.filter_map(|at| Some((at, part(text, at)?))));
    discuss_lists(text, &mut all);
    let Some(&(at, top)) = all.iter().max_by_key(|it| it.1) else { return Pick::Nothing };
    let (before, after) = (&text[..at], &text[at + 1..]);
    let second_thought = has_second_thought(after);
    let competes = |&(other, part): &(usize, Part)| {
        let sentence = line_end(&text[..other]).rsplit(". ").next().unwrap_or_default();
        match (letter(other) == letter(at), other > at) {
            (true, is_later) => is_later && part == Part::Denied,
            _ if top == Part::Marked => true,
            (false, true) => {
                part > Part::Denied
                    && (second_thought || CONTRAST.is_match(sentence) || sentence.ends_with(" or "))
            }
            (false, false) => false,
        }
    };
    // A pick replaces an earlier one only as a correction.
    let rival = all.iter().rfind(|it| it.1 == top && letter(it.0) != letter(at));
    let is_clear = top >= Part::Marked
        && rival.is_none_or(|it| top == Part::Stated && has_second_thought(&text[it.0..at]))
        && !PART_AFTER.is_match(after)
        && !CONDITION.is_match(before)
        && !all.iter().any(competes)
        // To call an option correct is not to pick it, if the question asks which one is not.
        && !(IS_RIGHT.is_match(after) && (DENIAL.is_match(question) || DENIAL.is_match(before)))
        // A letter that is only marked may be what a remark is about: `Paris. Option A is a trap.`
        && (top > Part::Marked || is_all_that_is_said(before, after));
    if is_clear { Pick::Letter(letter(at)) } else { Pick::Unclear }
}

/// Whether a letter ends the first or last sentence, or is in the only one with no `but` after it.
fn is_all_that_is_said(before: &str, after: &str) -> bool {
    let [is_first, is_last] = [before, after].map(|part| !SENTENCE_BREAK.is_match(part.trim()));
    is_first && is_last && !CONTRAST.is_match(after)
        || (is_first || is_last) && ENDS_CLAUSE.is_match(after)
}

/// Items that are written in the same way, with rising letters, are a list and pick nothing.
fn discuss_lists(text: &str, letters: &mut [(usize, Part)]) {
    let mut items = Vec::from_iter(letters.iter_mut().filter(|it| is_item(text, it.0)));
    let form = |at: usize| (line_end(&text[..at]), text[at + 1..].chars().next());
    for place in 1..items.len() {
        let (first, next) = (items[place - 1].0, items[place].0);
        if form(first) == form(next) && text.as_bytes()[first] < text.as_bytes()[next] {
            items[place - 1].1 = Part::Discussed;
            if items[place].1 != Part::Stated {
                items[place].1 = Part::Discussed;
            }
        }
    }
}

/// Whether the letter `at` starts a line as the label of an option.
fn is_item(text: &str, at: usize) -> bool {
    let after = &text[at + 1..];
    ONLY_LABEL.is_match(line_end(&text[..at]))
        && (after.starts_with(')') || ENDS_CLAUSE.is_match(after))
}

/// `None` if the letter `at` is no option's.
fn part(text: &str, at: usize) -> Option<Part> {
    let (before, line, after) = (end(&text[..at]), line_end(&text[..at]), &text[at + 1..]);
    let is_named = ["option ", "choice "].iter().any(|it| line.to_lowercase().ends_with(it));
    // The article has a capital only at the start of a sentence.
    let is_article =
        !is_named && STARTS_SENTENCE.is_match(before) && !NAMES_AN_ANSWER.is_match(before);
    let is_word = is_word(&text[at..]) && (is_article || !text[at..].starts_with("A "));
    let (ends_clause, is_item) = (ENDS_CLAUSE.is_match(after), is_item(text, at));
    let is_stated = (ends_clause || after.starts_with(')')) && STATES.is_match(before);
    let is_plain_lowercase =
        text[at..].starts_with(char::is_lowercase) && !is_stated && !is_item && !is_named;
    if is_word || is_plain_lowercase || FORMULA.is_match(line) || after.starts_with('(') {
        return None;
    }
    let is_opening = is_item && ONLY_LABEL.is_match(before);
    Some(match () {
        _ if DOUBTED.is_match(before) || DENIED.is_match(after) => Part::Denied,
        _ if is_stated => Part::Stated,
        _ if NAMES_AN_ANSWER.is_match(before) => Part::Discussed,
        // These also start an answer, a question or a sentence.
        _ if is_item
            && !is_named
            && ["A:", "Q:", "I,"].iter().any(|it| text[at..].starts_with(it)) =>
        {
            Part::Discussed
        }
        _ if is_opening || ends_clause && LEADS_TO.is_match(before) => Part::Offered,
        _ if IS_RIGHT.is_match(after) => Part::Offered,
        // It may start a list that was cut off.
        _ if is_item && text[at..].starts_with('A') => Part::Discussed,
        _ if is_item || is_named || after.starts_with(')') => Part::Marked,
        _ => Part::Discussed,
    })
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
