//! Finding the number that a text gives as its answer.
//!
//! Digits count only if they are a whole value. Whatever stands next to them and may change their
//! meaning makes the answer unclear. Nothing is computed.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    decimal::Decimal,
    markup::{self, line_end, pattern},
};

/// Digits with what belongs to them, or numerals that cannot be read, such as `½`.
static NUMERAL: LazyLock<Regex> =
    pattern!(r"[-−–]?\.?[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]{1,4}|/[0-9]+)?|[\p{N}--0-9]+");

/// Currency signs and emphasis go, once the two forms in which they change a value are spelled out.
static DECORATION: [(LazyLock<Regex>, &str); 3] = [
    (pattern!(r"\p{Sc}([0-9.,]+)m(?-u:\b)"), "$1 million"),
    (pattern!(r"([0-9)]) ?\*\* ?([0-9])"), "$1^$2"),
    (pattern!(r"[A-Z]+\p{Sc}([0-9])|\p{Sc}|\*\*|`"), "$1"),
];

/// Before digits that are part of a name or a unit: `Step 2`, `CO2`, `x_1`, `GPT-4`, `cm^2`.
static NAME: LazyLock<Regex> = pattern!(
    r"^[# ]*Step $|",
    r"(?:^|[^\\A-Za-z])",
    r"(?:[A-Za-z]+(?:_\{?|⁻)?|[A-Z]{2,}-|(?:[A-Za-z]{2,}|[ms])\^[{(]?)$",
);

const MONTH: &str = concat!(
    r"(?-i:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?",
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)",
);

/// Before digits that are only part of the value.
static PART_BEFORE: LazyLock<Regex> = pattern!(
    // An operator, a function or a comparison.
    r"(?i)(?:[\^√∛×÷/±≠≤≥·]|[a-z0-9]_|\+ |!=|\\[a-z]+|[a-z\]}][({]|[^-=>\s] *[<>]=?|^ *<)[ ({]*$",
    r"|(?:[0-9)%}²³π]|(?:^|[^a-z'])[a-z]) *[-−–+*][ (]*$|[0-9][:';]$|^>=?$",
    r"|[=({] *[-–] +$|− +$|-\($",
    // A word that changes the value, or denies it.
    r"|(?-u:\b)(?:than|up to|at least|at most|under|over|minus|negative|(?:root|power|half) of",
    r"|sqrt|log|ln|sin|cos|tan|",
    MONTH,
    r") +$|(?:not|n't|never|nicht| pas|no es) +(?:(?:be|equal|to|exactly|quite) +)*$|不是 *$",
    r"|(?:(?:not|n't) (?:think|believe|sure)|(?-u:\b)I doubt)[^.,;:]*$",
);

/// Another number, at most a word away: `1 500`, `3, 4`, `2 hours 30`, `3 km to 5`, `3 out of 4`.
static NEIGHBOUR: LazyLock<Regex> = pattern!(
    r"[0-9][%°]?,? *(?:[\p{Latin}\p{Cyrillic}]+ +)?(?:(?:and|or|to|to the|of|by|[-–*]) +)?$",
    r"|[0-9] or [a-z]+ +$",
    r"|[0-9](?:,|,? and|,? or) +[a-z] *= *$|[0-9][\p{Han}、，~]$",
);

/// A word that sets a result apart from the numbers before it.
static EQUALS: LazyLock<Regex> =
    pattern!(r"(?:(?-u:\b)(?:is|are|was|equals|gives|makes|leaves|yields)|[是为得]) *$");

/// After digits that are multiplied by a word.
const SCALE: &str = concat!(
    r"^[ -]*(?:(?i:hundreds?|thousands?|tausend|mille?|[a-z]{1,5}il(?:lion|liard|l[oó]n|h[õã])[a-z]*",
    r"|dozen|lakhs?|crores?|bn|mn|mio|mrd|mil)(?-u:\b)|тыс|млн|млрд|миллион|[万亿億千百])",
);

/// After digits that are only part of the value.
static PART_AFTER: LazyLock<Regex> = pattern!(
    SCALE,
    // A letter that is no common unit, such as a variable or the `k` of thousands.
    r"|^(?:[A-Za-z]+[0-9]|(?:[A-Za-z--gmshlLVWNJ]|[abcxyz]+| +[xyzkMB])(?-u:\b))",
    // An operator, or a symbol.
    r"|^(?:!!|[+(?]|-$)|^ *(?:[\\^√π]|[-−–+*/×÷·=x] *(?:[a-z](?-u:\b)|[0-9\\(√π]))",
    // A word that changes the value, or denies it.
    r"|^[ -]*(?i:pi|squared|cubed|factorial|or (?:more|less|fewer)|and an? (?:half|third|quarter)",
    r"|halves|thirds?|(?:four|fif|six|seven|eigh|nin|ten|hundred)ths?",
    r"|(?:is|was) (?:not|wrong|incorrect)|isn't|",
    MONTH,
    r")(?-u:\b)",
);

/// Before and after digits that are spelled as part of a larger number: `2^8`, `1 500`, `5 million`.
static LARGER_BEFORE: LazyLock<Regex> = pattern!(r"(?:\^|√|\\sqrt)[{(]?$");
static LARGER_AFTER: LazyLock<Regex> = pattern!(SCALE, r"|^(?:\^|[\p{N}--0-9]| [0-9]{3}(?-u:\b))");

/// Before digits that only qualify an earlier number of their sentence: `18 dollars in 1 day`.
static QUALIFIES: LazyLock<Regex> = pattern!(
    r"[0-9](?:[^.!?]|\.[0-9])* (?:in|for|per|after|during|within|every|each|on|at|from|across|out of) ",
    r"(?:(?:the|all|first|last|next) )*$",
);

/// Before digits that are in brackets, as a citation or a remark is.
static BRACKET: LazyLock<Regex> = pattern!(r"(?:^|[^\[])[(\[][^()\[\]]*$");
static STATED: LazyLock<Regex> = pattern!(r#"(?i)answer"?(?: is)?:? *(?:[a-z] *= *)?$"#);
/// Text in bold, or a number that is set as mathematics, and the colon after it if it is a label.
static SET_OFF: LazyLock<Regex> = pattern!(r"(?:\*\*([^*]+)\*\*|\$([0-9.,]+)\$)(:?)");
static VERIFIES: LazyLock<Regex> = pattern!(r"(?im)^\W*(?:check|verif[a-z]+) *:");
static JSON_FIELD: LazyLock<Regex> = pattern!(r#"": *$"#);
static PERCENT: LazyLock<Regex> = pattern!(r"^ *(?:%|per ?cent)");

static IN_WORDS: LazyLock<Regex> = pattern!(
    r"(?i)(?-u:\b)(?:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand",
    r"|(?:twen|thir|for|four|fif|six|seven|eigh|nine)(?:teen|ty))(?-u:\b)",
    r"|(?:^| is )one(?-u:\b)|[二三四五六七八九十]",
);

/// What a text gives as its answer.
pub(super) enum Answer {
    Number {
        digits: String,
        is_percent: bool,
    },
    /// With the text that leaves doubt.
    Unclear(String),
    Nothing,
}

/// The number in the last `\boxed{}`, or else the last number.
pub(super) fn answer(original: &str) -> Answer {
    let whole = plain(original);
    let boxed = markup::boxed(&whole);
    let text = boxed.unwrap_or(&whole).trim();
    let is_name = |at: &Range<usize>| NAME.is_match(line_end(&text[..at.start]));
    let values: Vec<_> = numerals(text).filter(|at| !is_name(at)).collect();
    let Some((last, earlier)) = values.split_last() else {
        let may_be_number = NUMERAL.is_match(text) || IN_WORDS.is_match(text);
        return if may_be_number { Answer::Unclear(text.into()) } else { Answer::Nothing };
    };
    let (before, after) = (line_end(&text[..last.start]), &text[last.end..]);
    let value = |at: &Range<usize>| Decimal::parse(&text[at.clone()]);

    let follows = |lead: &Regex, at: &Range<usize>| lead.is_match(line_end(&text[..at.start]));

    let is_aside = !earlier.is_empty() && (BRACKET.is_match(before) || QUALIFIES.is_match(before));
    // Accountants write a negative number as `(3)`, and a dash in a box marks no list.
    let may_be_negative = (before, after) == ("(", ")") || boxed.is_some() && before.trim() == "-";
    let shares_box = boxed.is_some() && (!earlier.is_empty() || after.starts_with('!'));
    // An answer is also given by saying so, by a first line of its own, or by a field of an object.
    let rival = (values.iter().rfind(|at| follows(&STATED, at)))
        .or(earlier
            .first()
            .filter(|at| text.lines().next() == Some(&text[..at.end]) && at.start == 0))
        .or(earlier.iter().find(|at| follows(&JSON_FIELD, at) && follows(&JSON_FIELD, last)));
    let has_rival = rival.is_some_and(|at| is_whole(text, at) && value(at) != value(last));
    let has_rival = has_rival || boxed.is_none() && sets_off_another(original, value(last));
    if !is_whole(text, last) || is_aside || may_be_negative || shares_box || has_rival {
        let start = text.floor_char_boundary(last.start - before.len().min(30));
        return Answer::Unclear(text[start..].into());
    }
    Answer::Number { digits: text[last.clone()].into(), is_percent: PERCENT.is_match(after) }
}

/// Whether the last line that has digits sets off numbers, and none of them is its `last` one, as
/// in `It takes **18 hours** to paint 3 rooms`.
fn sets_off_another(text: &str, last: Option<Decimal>) -> bool {
    let line = text.lines().rfind(|line| NUMERAL.is_match(line)).unwrap_or_default();
    let mut set_off = Vec::new();
    for found in SET_OFF.captures_iter(line).filter(|it| it[3].is_empty()) {
        let words = plain(found.get(1).or(found.get(2)).map_or("", |it| it.as_str()));
        if !words.ends_with(':') && !words.starts_with("Step ") {
            set_off.extend(numerals(&words).map(|at| Decimal::parse(&words[at])));
        }
    }
    !set_off.is_empty() && !set_off.contains(&last)
}

/// Whether `wanted` is in the sentence of the last number, and that sentence does not work the last
/// one out: `There are 6 ways to arrange 3 books`. Before a check of the result, it may be anywhere.
pub(super) fn has_beside_the_last(text: &str, wanted: &Decimal) -> bool {
    let text = plain(text);
    let Some(last) = numerals(&text).last().filter(|_| markup::boxed(&text).is_none()) else {
        return false;
    };
    let before = &text[..last.start];
    let sentence = line_end(before).rsplit(". ").next().unwrap_or_default();
    let is_result = EQUALS.is_match(sentence) || sentence.trim_end().ends_with(['=', ':']);
    let is_wanted = |number: &str| Decimal::parse(number).as_ref() == Some(wanted);
    if let Some(check) = VERIFIES.find(before) {
        return numerals(&before[..check.start()]).any(|at| is_wanted(&before[at]));
    }
    let has_noun = |end: usize| sentence[end..].starts_with(' ');
    !is_result && numerals(sentence).any(|at| has_noun(at.end) && is_wanted(&sentence[at]))
}

/// `text` as [`numerals`] needs it.
pub(super) fn plain(text: &str) -> String {
    let mut text = markup::plain(text);
    for (decoration, replacement) in &DECORATION {
        text = decoration.replace_all(&text, *replacement).into_owned();
    }
    text
}

/// Where each run of digits is, with its sign.
pub(super) fn numerals(text: &str) -> impl Iterator<Item = Range<usize>> {
    NUMERAL.find_iter(text).map(|found| {
        // In `16-7`, `GPT-4` and `so...5`, what comes before the digits belongs to the text.
        let is_joined = text[..found.start()]
            .ends_with(|it: char| it.is_ascii_alphanumeric() || ").%-".contains(it));
        match is_joined {
            true => {
                found.end() - found.as_str().trim_start_matches(['-', '−', '–', '.']).len()
                    ..found.end()
            }
            false => found.range(),
        }
    })
}

/// Whether the digits `at` may be only a piece of the number that is written there.
pub(super) fn is_piece(text: &str, at: &Range<usize>) -> bool {
    let (before, after) = (line_end(&text[..at.start]), &text[at.end..]);
    let follows_digit =
        before.strip_suffix(' ').is_some_and(|it| it.ends_with(|c: char| c.is_ascii_digit()));
    follows_digit && at.len() == 3 || LARGER_BEFORE.is_match(before) || LARGER_AFTER.is_match(after)
}

fn is_whole(text: &str, at: &Range<usize>) -> bool {
    let (before, after) = (line_end(&text[..at.start]), &text[at.end..]);
    let has_neighbour = NEIGHBOUR.is_match(before) && !EQUALS.is_match(before);
    !has_neighbour && !PART_BEFORE.is_match(before) && !PART_AFTER.is_match(after)
}
