//! The multiple-choice letter that a text picks.

use std::{cmp::Reverse, sync::LazyLock};

use regex::{Match, Regex};

use self::Weight::{Bare, Bold, Chosen, Doubted, Marked, Stated};
use super::{
    finding::Finding,
    markup::{self, CONTRAST, OWN, end, line_end, pattern},
};
use crate::{reasoning::has_second_thought, template::excerpt};

const IS: &str = r#"(?: to [^.\n]*)?[\s*"']*(?:is|(?:would|should|must) be|[:=是为\n])"#;
/// What may stand between a word and its letter.
const THEN: &str = r#"(?:[\s*:"'`$(\[{]|(?i:option|choice))*\z"#;

static LETTER: LazyLock<Regex> = pattern!(r"(?-u:\b)[A-Za-z](?-u:\b)");
/// Before a letter that is a variable or a unit: `P(A)`, `30 °C`.
static FORMULA: LazyLock<Regex> = pattern!(r"(?:(?-u:\b)[A-Za-z]{1,2}[(\[]|[0-9°|∩∪] ?)$");
static STATES: LazyLock<Regex> = pattern!(OWN, "(?:answer|答案)", IS, THEN);
static NAMES_AN_ANSWER: LazyLock<Regex> = pattern!("(?i)(?:answer|choice|option)", IS, THEN);
static CHOOSES: LazyLock<Regex> = pattern!(
    OWN,
    "(?:(?:choice|option|pick|(?:correct|right|best) [a-z]+)",
    IS,
    r"|I(?:'d|'ll| would| will)? (?:choose|pick|select|say|go with))",
    THEN,
);
/// Before a letter that is chosen if its clause ends with it: `It's B.`, `Antwort: B`.
static LEADS_TO: LazyLock<Regex> = pattern!(
    r"(?i)(?-u:\b)(?:(?:it|that|which)(?:'s| is| must be| would be| leaves)|so,?|is:)",
    THEN,
    r"|:[ *]*\z",
);
static ENDS_CLAUSE: LazyLock<Regex> =
    pattern!(r"^\**(?:[).,!。]|: | [-–—] | *(?:\n|$)| (?:because|since|instead))");
static IS_RIGHT: LazyLock<Regex> = pattern!(
    r"^[)*]* (?:is|fits) (?:the )?(?:correct|right|best|better|answer)",
    r"|^[).:].{0,200} [-–—] \**(?i:correct)[*.]*(?:\n|$)",
);
static LIST: LazyLock<Regex> = pattern!(r"(?ms)^[- *(]*A\**[.):][ *].*^[- *(]*B\**[.):]");

/// After a letter that is not all of the answer: `C++`, `D.C.`, `B?`, `B or C`.
static PART_AFTER: LazyLock<Regex> = pattern!(
    r"^(?:[+#^]|[-._'][A-Za-z0-9]|[)*]*(?:\?| (?:only )?if | unless ))",
    r"|^[)*\s]*(?:,|/|&|(?:, )?(?:or|and))[\s(*]*[A-HJ-Z](?-u:\b)",
);

/// After a letter about which the sentence says something more.
static GOES_ON: LazyLock<Regex> = pattern!(r"^[)*]* [a-z]+ ");
static SENTENCE_BREAK: LazyLock<Regex> = pattern!(r"\p{L}{2}[.!?;]\s+\S|\n");

const NOT: &str = r"(?i)(?:(?-u:\b)(?:not|nor|neither|incorrect|wrong|false|except|rule out|eliminate)(?-u:\b)|n't";
static DENIAL: LazyLock<Regex> = pattern!(NOT, ")");
/// Before words that their clause denies, supposes, or gives as the view of others.
static DOUBTED: LazyLock<Regex> = pattern!(
    NOT,
    r"|(?-u:\b)(?:I doubt|if(?: [^.]* would)?|whether|thought|might|some|many)(?-u:\b))[^.,;:!?]*:?[ *(]*$"
);
/// After a letter that is rejected.
static DENIED: LazyLock<Regex> =
    pattern!(r"^[)*]* is(?: not|n't)|^[).*]*[^.,;\n]{0,40} is (?:wrong|incorrect|false)");

/// How firmly a text puts a letter forward.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Weight {
    /// `not B`, `the next best answer is B`
    Doubted,
    /// `vitamin B`
    Bare,
    /// `(B)`, `option B`, an item of a list
    Marked,
    Bold,
    /// `I choose B`, `B is correct`, or `B)` as the start of the text
    Chosen,
    /// `The answer is B`
    Stated,
}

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
    let has_list = LIST.is_match(text);
    let weighed = |it: Match<'_>| Some((it.start(), weigh(text, it.start(), has_list)?));
    let all = Vec::from_iter(LETTER.find_iter(text).filter_map(weighed));
    // The last statement counts, but of any other kind the first, which the rest must agree with.
    let firmest = all.iter().max_by_key(|it| (it.1, (it.1 != Stated).then_some(Reverse(it.0))));
    let Some(&(at, top)) = firmest else { return Pick::Nothing };
    let thinks_again = has_second_thought(&text[at..]);
    // To discuss or reject another letter takes nothing back, but to offer it does.
    let takes_back = |&(other, weight): &(usize, Weight)| {
        let (before, after) = (line_end(&text[..other]), &text[other + 1..]);
        let ends_sentence =
            before.contains(char::is_alphabetic) && after.chars().next().is_none_or(|it| it == '.');
        let is_offered = weight >= top.min(Chosen)
            || ends_sentence
            || before.ends_with(" or ")
            || CONTRAST.is_match(before.rsplit(". ").next().unwrap_or_default());
        match letter(other) == letter(at) {
            true => other > at && weight == Doubted,
            false if weight == Doubted => top == Marked,
            false => other > at && (is_offered || thinks_again),
        }
    };
    let is_clear = (top >= Chosen || top > Bare && stands_as_answer(text, at))
        && !PART_AFTER.is_match(&text[at + 1..])
        && !all.iter().any(takes_back);
    if is_clear { Pick::Letter(letter(at)) } else { Pick::Unclear }
}

/// Whether a letter that is only marked or in bold is the answer. It may instead be what a remark is
/// about, as in `Paris. Option A is a trap.`
fn stands_as_answer(text: &str, at: usize) -> bool {
    let [is_first, is_last] =
        [&text[..at], &text[at + 1..]].map(|part| !SENTENCE_BREAK.is_match(part.trim()));
    let is_subject = GOES_ON.is_match(&text[at + 1..]);
    if is_subject { is_first && is_last } else { is_first || is_last }
}

/// `None` if the letter `at` is no option's.
fn weigh(text: &str, at: usize, has_list: bool) -> Option<Weight> {
    let (before, line, after) = (end(&text[..at]), line_end(&text[..at]), &text[at + 1..]);
    let is_named = ["option ", "choice "].iter().any(|it| line.to_lowercase().ends_with(it));
    let is_word = is_word(&text[at..]) && !(is_named && text[at..].starts_with("A "));
    if is_word || FORMULA.is_match(line) || after.starts_with('(') {
        return None;
    }
    let is_stated = STATES.is_match(before);
    let is_chosen = CHOOSES.is_match(before) || IS_RIGHT.is_match(after);
    let is_other_answer = !is_stated && !is_chosen && NAMES_AN_ANSWER.is_match(before);
    let is_item = !line.contains(char::is_alphanumeric) && ENDS_CLAUSE.is_match(after);
    let is_led_to = LEADS_TO.is_match(before) && ENDS_CLAUSE.is_match(after);
    let is_marked = after.starts_with(')') || is_named;
    let is_option = is_stated || is_chosen || is_named || is_item;
    let sentence = line.rsplit(". ").next()?.chars().chain(after.chars().take(200));
    let sentence = String::from_iter(sentence.take_while(|it| !".\n".contains(*it)));
    let is_first = text[at..].starts_with('A');
    Some(match () {
        _ if text[at..].starts_with(char::is_lowercase) && !is_option => return None,
        _ if DOUBTED.is_match(line) || DENIED.is_match(after) => Doubted,
        _ if is_item
            && has_list
            && is_first
            && !is_chosen
            && !after.trim_start_matches('*').starts_with('\n') =>
        {
            Marked
        }
        _ if is_stated => Stated,
        _ if is_other_answer => Doubted,
        // These also start an answer, a question or a sentence.
        _ if is_item && ["A:", "Q:", "I,"].iter().any(|it| text[at..].starts_with(it)) => Bare,
        _ if is_chosen || is_led_to || is_item && !before.contains(char::is_alphanumeric) => Chosen,
        _ if line.ends_with("**")
            && !(is_item && has_list)
            && after.starts_with(['*', '.', ')']) =>
        {
            Bold
        }
        // It may be a list that was cut off.
        _ if is_item && is_first => Bare,
        _ if is_item || is_marked && !DENIAL.is_match(&sentence) => Marked,
        _ => Bare,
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
