//! Reading one number in a text.
//!
//! Digits count only if they are a whole value. Whatever stands next to them and may change their
//! meaning makes them unclear. Nothing is computed.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    decimal::Decimal,
    markup::{line_end, pattern},
    words,
};

/// Digits with what belongs to them, or numerals that cannot be read, such as `½`.
static NUMERAL: LazyLock<Regex> =
    pattern!(r"[-−–]?\.?[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]{1,4}|/[0-9]+)?|[\p{N}--0-9]+");

/// The two forms in which a currency sign or emphasis changes a value, and words that only seem to.
static REWRITES: [(LazyLock<Regex>, &str); 3] = [
    (pattern!(r"(\p{Sc}[0-9.,]+)m(?-u:\b)"), "$1 million"),
    (pattern!(r"([0-9)]) ?\*\* ?([0-9])"), "$1^$2"),
    (
        pattern!(r"[A-Z]+(\p{Sc}[0-9])|`|((?:[Rr]ound|[Aa]dd)[a-z]*) up|[0-9][0-9.,]* or rather "),
        "$1$2",
    ),
];
static SIGN_OR_BOLD: LazyLock<Regex> = pattern!(r"\p{Sc}|\*\*");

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
    r"|(?:(?:not|n't) (?:think|believe|sure|tell|know|say)|(?-u:\b)I doubt)[^.,;:]*$",
);

/// After digits that are multiplied by a word.
const SCALE: &str = concat!(
    r"^[ -]*(?:(?i:hundreds?|thousands?|tausend|mille?|[a-z]{1,5}il(?:lion|liard|l[oó]n|h[õã])[a-z]*",
    r"|grand|dozen|lakhs?|crores?|bn|mn|mio|mrd|mil)(?-u:\b)|тыс|млн|млрд|миллион|[万亿億千百])",
);

/// After digits that are only part of the value.
static PART_AFTER: LazyLock<Regex> = pattern!(
    SCALE,
    // A letter that is no common unit, such as a variable or the `k` of thousands.
    r"|^(?:[A-Za-z]+[0-9]|(?:[A-Za-z--gmshlLVWNJ]|[abcxyz]+| +[xyzkMB])(?-u:\b))",
    // An operator, or a symbol.
    r"|^(?:!!|[+(?]|-$)|^ *(?:[\\^√π]|[-−–+*/×÷·x] *(?:[a-z](?-u:\b)|[0-9\\(√π]))",
    // A word that changes the value, or denies it.
    r"|^[ -]*(?i:pi|squared|cubed|factorial|or (?:more|less|fewer)|and an? (?:half|third|quarter)",
    r"|halves|thirds?|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)ths?|(?:[a-z°]+ )?below zero",
    r"|(?:is|was) (?:not|wrong|incorrect)|isn't|(?:only )?if|",
    MONTH,
    r")(?-u:\b)",
);

/// Before and after digits that are spelled as part of a larger number: `2^8`, `1 500`, `5 million`.
static LARGER_BEFORE: LazyLock<Regex> = pattern!(r"(?:\^|√|\\sqrt)[{(]?$");
static LARGER_AFTER: LazyLock<Regex> = pattern!(SCALE, r"|^(?:\^|[\p{N}--0-9]| [0-9]{3}(?-u:\b))");

/// After digits: a scale that can be read, and then a unit.
static SCALE_AND_UNIT: LazyLock<Regex> = pattern!(
    r"^(?: ?(?:(thousand)|(million)|(billion)|(trillion))(?-u:\b))?",
    r"( ?(?:per cent|[\p{L}°%][\p{L}/^²³0-9]*))?",
);
/// A word that is no unit, and does not join two numbers into one value.
pub(super) static LINK: LazyLock<Regex> = pattern!(
    r"^,? ?(?:a|a[st]|after|because|each|every|for|if|i[ns]|left|not|on|per|since|so|total|when|with) ?$",
);
/// Ways to write one unit. Any others may be different units.
const SAME_UNITS: &str = "% percent,$ dollar USD,€ euro EUR,£ pound GBP,° degree,s sec second,\
    min minute,h hr hrs hour,g gram,kg kilogram,lb lbs pound,mi mile,ft foot feet,L l liter litre,\
    m meter metre,cm centimeter centimetre,km kilometer kilometre,mm millimeter millimetre";

/// A text without its currency signs and emphasis, and where they were.
#[derive(Default)]
pub(super) struct Prose {
    pub text: String,
    signs: HashMap<usize, String>,
    bold_edges: Vec<usize>,
}

impl Prose {
    pub(super) fn new(plain: &str) -> Self {
        let rewrite = |text: String, (from, to): &(LazyLock<Regex>, &str)| {
            from.replace_all(&text, *to).into_owned()
        };
        let (marked, mut prose) = (REWRITES.iter().fold(plain.into(), rewrite), Self::default());
        let mut marks = SIGN_OR_BOLD.find_iter(&marked).map(|it| it.as_str());
        for piece in SIGN_OR_BOLD.split(&marked) {
            prose.text += piece;
            match marks.next() {
                Some("**") => prose.bold_edges.push(prose.text.len()),
                sign => prose.signs.extend(sign.map(|it| (prose.text.len(), it.into()))),
            }
        }
        prose
    }

    /// Whether `at` is in bold, other than in a label such as `**Part 2:**`.
    pub(super) fn is_bold(&self, at: usize) -> bool {
        let edge = self.bold_edges.partition_point(|&it| it <= at);
        let is_label = |end| self.text[..end].ends_with(':') || self.text[end..].starts_with(':');
        let starts_line = |at| !line_end(&self.text[..at]).contains(char::is_alphabetic);
        let end = self.bold_edges.get(edge).filter(|_| edge % 2 == 1);
        end.is_some_and(|&end| !(is_label(end) && starts_line(self.bold_edges[edge - 1])))
    }

    /// The number `at`, which is whole only if it `may_be_whole`.
    pub(super) fn number(&self, at: &Range<usize>, may_be_whole: bool) -> Number {
        let (written, after) = (&self.text[at.clone()], &self.text[at.end..]);
        let is_word = written.starts_with(char::is_alphabetic);
        let digits = is_word.then(|| words::digits(written)).flatten().unwrap_or(written.into());
        let found = SCALE_AND_UNIT.captures(after).expect("each part is optional");
        let scale = (1..=4).find_map(|it| Some((3 * it as i64, found.get(it)?.end())));
        let (places, scale_end) = scale.unwrap_or_default();
        let unit = found.get(5).map(|it| it.as_str()).filter(|it| !LINK.is_match(it));
        // Between two dollar signs, a number is LaTeX.
        let sign = self.signs.get(&at.start).filter(|_| !self.signs.contains_key(&at.end));
        let units = unit.map(|it| it.replace(' ', "").replace('²', "^2").replace('³', "^3"));
        Number {
            shown: format!("{written}{}", &after[..scale_end]),
            value: Decimal::parse(&digits).map(|it| it.shifted(places)),
            units: units.into_iter().chain(sign.cloned()).collect(),
            is_whole: may_be_whole
                && !PART_BEFORE.is_match(line_end(&self.text[..at.start]))
                && !PART_AFTER.is_match(&after[scale_end..]),
            digits,
        }
    }
}

pub(super) const AS_SHARE: &str = "only one of them is in hundredths";

pub(super) struct Number {
    pub shown: String,
    value: Option<Decimal>,
    is_whole: bool,
    digits: String,
    units: Vec<String>,
}

impl Number {
    /// Whether it is the `wanted` number, or why that is in doubt.
    pub(super) fn equals(&self, wanted: &Self) -> Result<bool, &'static str> {
        let value =
            wanted.value.as_ref().filter(|_| self.is_whole).ok_or("it is no plain number")?;
        // `3,5` may have a decimal comma, or be a list, and `5 million` may be asked for in millions.
        let swap = |digits: &str| {
            Vec::from_iter(digits.split(',').map(|it| it.replace('.', ","))).join(".")
        };
        let swapped = swap(&self.digits);
        let is_wanted_swapped =
            Decimal::parse(&swap(&wanted.digits)).is_some_and(|it| self.has_value(&it));
        let items = self.digits.split(',').filter(|_| self.value.is_none());
        let others = Vec::from_iter(items.chain([&*swapped]).filter_map(Decimal::parse));
        let has_units = !self.units.is_empty() && !wanted.units.is_empty();
        if has_units && !wanted.units.iter().any(|it| self.has_unit(it)) {
            Err("the units may differ")
        } else if self.value == wanted.value {
            Ok(true)
        } else if self.is_same_share(wanted) {
            Err(AS_SHARE)
        } else if others.contains(value) || is_wanted_swapped || self.digits == wanted.digits {
            Err("it is equal only with a decimal comma, or on another scale")
        } else if self.value.is_none() && others.is_empty() {
            Err("it is no plain number")
        } else {
            Ok(false)
        }
    }

    pub(super) fn has_value(&self, value: &Decimal) -> bool {
        self.value.as_ref() == Some(value)
    }

    /// Whether one of the two is the other in hundredths, as `25%` is `1/4`.
    pub(super) fn is_same_share(&self, other: &Self) -> bool {
        let is_share = |it: &Self| it.has_unit("%") || it.has_unit("cent");
        let (share, plain) = if is_share(self) { (self, other) } else { (other, self) };
        let value = share.value.as_ref().map(|it| it.shifted(-2));
        is_share(share) && !is_share(plain) && value.is_some() && value == plain.value
    }

    fn has_unit(&self, unit: &str) -> bool {
        // `ms` is no plural of `m`, and `mW` is not `MW`.
        let is = |a: &str, b: &str| {
            a == b || b.len() > 2 && a.trim_end_matches('s').eq_ignore_ascii_case(b)
        };
        let is_in = |group: &str, unit| group.split(' ').any(|it| is(unit, it));
        let is_synonym = |own| SAME_UNITS.split(',').any(|it| is_in(it, own) && is_in(it, unit));
        self.units.iter().any(|own| is(own, unit) || is(unit, own) || is_synonym(own))
    }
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
    // A space may part groups of digits, as in `1 500`, but not in `HTTP/1.1 200`.
    let follows_group = before.strip_suffix(' ').is_some_and(|it| {
        let rest = it.trim_end_matches(|c: char| c.is_ascii_digit());
        rest.len() < it.len() && !rest.ends_with('.')
    });
    follows_group && at.len() == 3 || LARGER_BEFORE.is_match(before) || LARGER_AFTER.is_match(after)
}
