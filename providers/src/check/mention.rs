//! The numbers of a text, each with the part that it has in its sentence.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    markup::{OWN, end, line_end, pattern},
    numeral::{Prose, numerals},
    words,
};

/// A field of a JSON object counts as a sentence.
static SENTENCE: LazyLock<Regex> = pattern!(r#"(?:[^\n.!?。,]|[.!?]+[^\s.!?]|, ?[^"\n ])+[.!?]*"#);
/// Before digits that are part of a name or a unit: `Step 2`, `CO2`, `x_1`, `GPT-4`, `cm^2`.
static NAME: LazyLock<Regex> = pattern!(
    r"(?:^[# ]*(?:Step|Part|Problem)|[Qq]uestion) $|(?:^|[^\\A-Za-z])",
    r"(?:[A-Za-z]+(?:_\{?|⁻)?|[A-Z]{2,}-|(?:[A-Za-z]{2,}|[ms])\^[{(]?)$",
);
/// A numbered label, as in `Year 3: 40`.
static LABEL: LazyLock<Regex> = pattern!(r"^\W*[A-Za-z]+ [0-9]+: .*[0-9]");
static ITEM: LazyLock<Regex> = pattern!(r"^[0-9]{1,2}[.)] ");

/// Before a number that is called the answer. GSM8K does that with `A:` and `####`.
static STATES: LazyLock<Regex> = pattern!(
    r"(?:",
    OWN,
    r#"(?:answer|答案)(?: to [^.\n]*)?"?(?: is|[:是\n])|^A:|^####)"#,
    r#"[\s:"]*(?:about |approximately |[a-z] *= *)?\z"#,
);
static CONCLUDES: LazyLock<Regex> = pattern!(
    r"(?i)(?-u:\b)(?:so|therefore|thus|hence|comes to|round[a-z]* to)(?-u:\b)|所以|[一总]共"
);
/// Before a number in the line below a heading such as `Final answer`.
static UNDER_ANSWER: LazyLock<Regex> = pattern!(OWN, r"answer:?\s*\n[^\n]*\z");
static COMPUTED: LazyLock<Regex> = pattern!(r"(?:[=≈→]|[->]>) *$");
/// Between two numbers of one clause, if the second follows from the first: `6 times 7 is 42`.
pub(super) static GIVES: LazyLock<Regex> = pattern!(
    r"^[^,;]*(?:(?-u:\b)(?:is|are|equals|gives|makes|leaves)|[是为得]) *(?:about |approximately )?$"
);
/// Before the right side of an equation that is not solved yet: `2x = 36`.
static UNSOLVED: LazyLock<Regex> = pattern!(r"[0-9][a-z](?: [^=,]*)?= *$");

/// Before a number that the reader is taken to know: `the 3 books`, `After 3 years`.
static KNOWN: LazyLock<Regex> =
    pattern!(r"(?:(?i-u:\bthe)|^ *(?:After|At|For|In|With)(?: the [a-z]+)?) $");

/// A sentence that may answer without a number: `There are none`, `I cannot tell`.
static DENIES: LazyLock<Regex> =
    pattern!(r"(?i)(?-u:\b)(?:no|none|nothing|cannot)(?-u:\b)|I [a-z]+n't");
/// A sentence that comments on the answer, or checks it.
static REMARK: LazyLock<Regex> = pattern!(
    r"(?i)^\W*(?:note|confidence|let me know)(?-u:\b)|by the way|(?:in|for) (?:contrast|comparison)|\?$"
);
static VERIFIES: LazyLock<Regex> = pattern!(
    r"(?i)(?-u:\b)(?:check|verif)[^.]*:",
    r"|^\W*(?:to (?:check|verify)|(?:substituting|plugging) (?:[a-z]+ )?back)",
);
/// Before a number in brackets, or in a later clause that gives a reason or a contrast.
static ASIDE: LazyLock<Regex> = pattern!(
    r"[(\[][^()\[\]]*$|, not $",
    r"|(?:(?-u:\b)(?:because|since|if|when|while|whereas|including|instead of|by [a-z]+ing)|, as) (?:[^,;]|,\S)*$",
);

pub(super) struct Mention {
    pub at: Range<usize>,
    /// Where its sentence starts.
    pub sentence: usize,
    /// Its sentence is a note, a question or a check of the result.
    pub is_in_remark: bool,
    /// It is in brackets, or in a clause such as `because …`.
    pub is_aside: bool,
    /// It follows words such as `The answer is`.
    pub is_stated: bool,
    /// It is in bold, or on a line of its own.
    pub is_set_off: bool,
    /// It follows `=`.
    pub is_computed: bool,
    /// It follows a word such as `so`.
    pub is_concluded: bool,
    /// Its sentence works out another number from it.
    pub is_input: bool,
    /// The reader is taken to know it.
    pub is_known: bool,
}

/// Every number but those in names and those that count a list.
pub(super) fn mentions(prose: &Prose) -> Vec<Mention> {
    let (text, mut all, mut verifies) = (&*prose.text, Vec::new(), false);
    for found in SENTENCE.find_iter(text) {
        let (sentence, start) = (found.as_str(), found.start());
        // A check of the result goes on until the text concludes again.
        verifies = VERIFIES.is_match(sentence) || verifies && !CONCLUDES.is_match(sentence);
        let is_remark = REMARK.is_match(sentence);
        let digits = numerals(sentence)
            .skip(LABEL.is_match(sentence).into())
            .filter(|at| !NAME.is_match(end(&sentence[..at.start])));
        let mut places = Vec::from_iter(digits.chain(words::places(sentence)));
        places.sort_by_key(|at| at.start);
        let mut numbers = Vec::new();
        for at in places {
            let (lead, at) = (end(&sentence[..at.start]), start + at.start..start + at.end);
            let (before, rest) = (end(&text[..at.start]), &text[at.start..]);
            let starts_line = line_end(before).trim().is_empty();
            if starts_line && ITEM.is_match(rest) && (at.start > 0 || &text[at.clone()] == "1") {
                continue;
            }
            let is_alone = starts_line && text[at.end..].chars().next().is_none_or(|it| it == '\n');
            let (is_stated, is_bold) = (STATES.is_match(before), prose.is_bold(at.start));
            let is_ordinal = text[at.end..].starts_with(char::is_alphabetic);
            numbers.push(Mention {
                at,
                sentence: start,
                is_in_remark: is_remark || verifies && !is_stated,
                is_aside: !is_bold && ASIDE.is_match(lead),
                is_stated,
                is_set_off: is_alone || is_bold,
                is_computed: COMPUTED.is_match(lead),
                is_concluded: CONCLUDES.is_match(lead) || UNDER_ANSWER.is_match(before),
                is_input: UNSOLVED.is_match(lead),
                is_known: KNOWN.is_match(lead) && !is_ordinal,
            });
        }
        mark_inputs(text, &mut numbers);
        all.append(&mut numbers);
    }
    all
}

/// Whether a sentence of `text` has no number, and says that there is none.
pub(super) fn denies(text: &str) -> bool {
    let mut sentences = SENTENCE.find_iter(text).map(|it| it.as_str());
    sentences
        .any(|it| DENIES.is_match(it) && numerals(it).chain(words::places(it)).next().is_none())
}

/// Marks what comes before the last `=` of a sentence, or before `is` in one of its clauses.
fn mark_inputs(text: &str, sentence: &mut [Mention]) {
    let (mut before_equals, mut before_is) = (false, false);
    for place in (1..sentence.len()).rev() {
        let [.., number, next] = &mut sentence[..=place] else { continue };
        let gap = text.get(number.at.end..next.at.start).unwrap_or_default();
        let ends_clause = gap.contains([',', ';']) || gap.contains(" and ");
        before_equals |= next.is_computed && !next.is_aside;
        before_is = !ends_clause && (before_is || GIVES.is_match(gap) && !next.is_aside);
        number.is_input |= before_equals || before_is;
    }
}
