//! Which numbers of a text are its answer.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    markup::{self, CONTRAST, OWN, end, line_end, pattern},
    numeral::{LINK, Number, Prose, numerals},
    words,
};
use crate::reasoning::has_second_thought;

/// How much of the end of a text is read, since each number in it takes memory.
const MOST_BYTES: usize = 256 << 10;

static SENTENCE: LazyLock<Regex> = pattern!(r"(?:[^\n.!?。]|[.!?]+[^\s.!?])+[.!?]*");
/// Before digits that are part of a name or a unit: `Step 2`, `CO2`, `x_1`, `GPT-4`, `cm^2`.
static NAME: LazyLock<Regex> = pattern!(
    r"(?:^[# ]*(?:Step|Part|Problem)|[Qq]uestion) $|(?:^|[^\\A-Za-z])",
    r"(?:[A-Za-z]+(?:_\{?|⁻)?|[A-Z]{2,}-|(?:[A-Za-z]{2,}|[ms])\^[{(]?)$",
);
/// Before a number that is called the answer. GSM8K does that with `A:` and `####`.
static STATES: LazyLock<Regex> = pattern!(
    r"(?:",
    OWN,
    r#"(?:answer|答案)(?: to [^.\n]*)?"?(?: is|[:是\n])|^A:|^####)"#,
    r#"[\s:"]*(?:about |approximately |[a-z] *= *)?\z"#,
);
static CONCLUDES: LazyLock<Regex> = pattern!(
    r"(?i)(?-u:\b)(?:so|therefore|thus|hence|result|total|altogether|comes to)(?-u:\b)|所以|[一总]共"
);
/// A sentence that comments on the answer.
static REMARK: LazyLock<Regex> = pattern!(
    r"(?i)^\W*(?:note|tip|confidence|source|let me know|(?:that|this)(?:'s| is) because)(?-u:\b)",
    r"|by the way|for (?:comparison|reference)|^ *\([^()]*\)?$|\?$",
);
static SUPPOSES: LazyLock<Regex> = pattern!(r"(?i)(?-u:\b)if .*(?: would|'d) ");
/// After a number that has no more than its unit in the rest of the clause.
static ENDS_SOON: LazyLock<Regex> = pattern!(r"^[^ .,\n]*(?: [^ .,\n]+){0,3}(?:[.,\n]| \(| *$)");
static VERIFIES: LazyLock<Regex> = pattern!(
    r"(?i)(?-u:\b)(?:check|verif)[^.]*:",
    r"|^\W*(?:to (?:check|verify)|(?:substituting|plugging) (?:[a-z]+ )?back)",
);
/// Before a number in brackets, or in a clause that gives a reason or a contrast.
static ASIDE: LazyLock<Regex> = pattern!(
    r"(?i)[(\[][^()\[\]]*$|, not $",
    r"|(?:(?-u:\b)(?:because|since|if|when|while|whereas|including|instead of)|, as) (?:[^,;]|,\S)*$",
);
/// Before a number that the reader is taken to know: `the 3 books`, `After 3 years`.
static KNOWN: LazyLock<Regex> =
    pattern!(r"(?:(?i-u:\b(?:the|all|these|those))|^ *(?:After|At|For|In|With)(?: the [a-z]+)?) $");
static COMPUTED: LazyLock<Regex> = pattern!(r"(?:[=≈→]|[->]>) *$");
static RESULT: LazyLock<Regex> = pattern!(
    r"(?:(?-u:\b)(?:is|are|was|be|equals|gives|makes|leaves|yields)|[是为得]|\D:) *(?:about |approximately )?$"
);
/// Before a number that is not in the clause of the first one.
static LATER_CLAUSE: LazyLock<Regex> =
    pattern!(r#"[0-9].*(?:(?:[,;]| and| or| but) [a-zA-Z"]|，)"#);
/// A numbered label, as in `Year 3: 40`.
static LABEL: LazyLock<Regex> = pattern!(r"^\W*[A-Za-z]+ [0-9]+: .*[0-9]");
static ITEM: LazyLock<Regex> = pattern!(r"^[0-9]{1,2}[.)] ");
/// Between two numbers that may be one value: `1 500`, `3, 4`, `2 hours 30`, `3 km to 5`.
static JOINS: LazyLock<Regex> = pattern!(
    r"^[%°]?,? *(?:[\p{Latin}\p{Cyrillic}]+ +)?(?:(?:and|or|to|to the|of|by|[-–*]) +)?$",
    r"|^ or [a-z]+ +$|^(?:[,;]|,? and|,? or) +[a-z] *= *$|^[\p{Han}、，~:']$",
);

pub(super) struct Conclusion {
    /// The numbers that the text may mean as its answer.
    pub offered: Vec<Number>,
    /// Those, and all that it could mean instead. Unless the text names its answer, that is any number.
    pub possible: Vec<Number>,
    /// Whether the text names its answer, in a box or with words such as `The answer is`.
    pub is_named: bool,
}

/// A number in its sentence.
struct Mention<'a> {
    at: Range<usize>,
    /// The text before it in the sentence.
    lead: &'a str,
    is_in_remark: bool,
    is_stated: bool,
    /// In bold, or on a line of its own.
    is_set_off: bool,
    is_word: bool,
}

impl Mention<'_> {
    fn is_computed(&self) -> bool {
        COMPUTED.is_match(self.lead)
    }

    fn is_final(&self) -> bool {
        self.is_stated || self.is_set_off || CONCLUDES.is_match(self.lead)
    }
}

impl Conclusion {
    /// Reads the last `\boxed{}` of `text`, or else all of it. A number that the `question` has is
    /// taken to be repeated from there, if that leaves another.
    pub(super) fn of(text: &str, question: &str) -> Self {
        let plain = markup::plain(text);
        let boxed = markup::boxed(&plain);
        let text = boxed.unwrap_or(&plain).trim();
        let prose =
            Prose::new(&text[text.floor_char_boundary(text.len().saturating_sub(MOST_BYTES))..]);
        let (text, sentences) = (&*prose.text, sentences(&prose));
        let all = Vec::from_iter(sentences.iter().flatten());
        let Some(last) = all.last().map(|it| it.at.end) else {
            let name = numerals(text).last().map(|at| prose.number(&at, false));
            let (offered, is_named) = (name.into_iter().collect(), boxed.is_some());
            return Self { offered, possible: Vec::new(), is_named };
        };
        let given = HashSet::<_>::from_iter(numerals(question).map(|at| &question[at]));
        let is_new = |it: &&Mention<'_>| !given.contains(&text[it.at.clone()]);
        let (offered, statement) = passage(text, &sentences, is_new);

        let joins = |a: &Mention<'_>, b: &Mention<'_>| {
            let gap = text.get(a.at.end..b.at.start).unwrap_or_default();
            let is_restated =
                || prose.number(&a.at, true).is_same_share(&prose.number(&b.at, true));
            JOINS.is_match(gap)
                && a.is_word == b.is_word
                && !LINK.is_match(gap)
                && !RESULT.is_match(gap)
                && !is_restated()
        };
        let offered_end = offered.last().map_or(last, |it| it.at.end);
        // Accountants write a negative number as `(3)`, and in a box a dash or a `!` is mathematics.
        let is_sound = !has_second_thought(&text[offered_end..])
            && (&text[..all[0].at.start], &text[last..]) != ("(", ")")
            && boxed.is_none_or(|_| !text.starts_with("- ") && !text.ends_with('!'));
        let number = |it: &&Mention<'_>| {
            let place = all.partition_point(|other| other.at.start < it.at.start);
            let around = &all[place.saturating_sub(1)..all.len().min(place + 2)];
            prose.number(&it.at, is_sound && !around.windows(2).any(|it| joins(it[0], it[1])))
        };
        let possible = all.iter().filter(|it| Some(it.at.start) >= statement).map(number).collect();
        let is_named = boxed.is_some() || statement.is_some();
        Self { offered: offered.iter().map(number).collect(), possible, is_named }
    }
}

/// The numbers of each sentence that has any, but for those in names and those that count a list.
fn sentences(prose: &Prose) -> Vec<Vec<Mention<'_>>> {
    let (text, mut sentences, mut verifies) = (&*prose.text, Vec::new(), false);
    for found in SENTENCE.find_iter(text) {
        let (sentence, start) = (found.as_str(), found.start());
        // A check of the result goes on until the text concludes again.
        verifies = VERIFIES.is_match(sentence) || verifies && !CONCLUDES.is_match(sentence);
        let is_remark = verifies || REMARK.is_match(sentence);
        let digits = numerals(sentence)
            .skip(LABEL.is_match(sentence).into())
            .filter(|at| !NAME.is_match(end(&sentence[..at.start])));
        let places =
            digits.map(|at| (at, false)).chain(words::places(sentence).map(|at| (at, true)));
        let mut numbers = Vec::new();
        for (at, is_word) in places {
            let (lead, at) = (end(&sentence[..at.start]), start + at.start..start + at.end);
            let (before, rest) = (end(&text[..at.start]), &text[at.start..]);
            let starts_line = line_end(before).trim().is_empty();
            if !(starts_line && ITEM.is_match(rest) && (at.start > 0 || &text[at.clone()] == "1")) {
                let is_alone =
                    starts_line && text[at.end..].chars().next().is_none_or(|it| it == '\n');
                let (is_stated, is_set_off) =
                    (STATES.is_match(before), is_alone || prose.is_bold(at.start));
                let is_in_remark = is_remark && !(verifies && is_stated);
                numbers.push(Mention { at, lead, is_in_remark, is_stated, is_set_off, is_word });
            }
        }
        numbers.sort_by_key(|it| it.at.start);
        sentences.extend((!numbers.is_empty()).then_some(numbers));
    }
    sentences
}

/// The numbers that may be the answer, and the start of the sentence that states it, if one does.
fn passage<'a>(
    text: &str,
    sentences: &'a [Vec<Mention<'a>>],
    is_new: impl Fn(&&Mention<'_>) -> bool + Copy,
) -> (Vec<&'a Mention<'a>>, Option<usize>) {
    let mut all = Vec::from_iter(sentences.iter().map(|it| results(it, is_new)));
    prefer(&mut all, |it| !it[0].is_in_remark);
    let opening = Some(all[0].clone()).filter(|it| !it[0].is_computed() && !ITEM.is_match(text));
    prefer(&mut all, |it| !it[0].is_word || it[0].is_final());
    let (last, earlier) = all.split_last().expect("the text has a number");

    // An answer that is stated, or set off at the start, stands unless the text concludes anew.
    let leading = opening.as_ref().filter(|it| it[0].is_set_off);
    if let Some(firm) = all.iter().rfind(|it| it[0].is_stated).or(leading) {
        let (after, ending) = (&text[firm[0].at.end..], last[0]);
        let is_reopened = has_second_thought(after)
            || CONTRAST.is_match(after)
            || CONCLUDES.find(ending.lead).is_some_and(|it| it.start() <= 1)
            || match firm[0].is_stated {
                true => !ENDS_SOON.is_match(after),
                false => !is_new(&firm[0]) || ending.is_final() || ending.is_computed(),
            };
        let statement = firm[0].is_stated.then(|| firm[0].at.start - firm[0].lead.len());
        return ([&firm[..], if is_reopened { last } else { &[] }].concat(), statement);
    }
    if let Some(before) = earlier.last().filter(|_| SUPPOSES.is_match(last[0].lead)) {
        return ([&before[..], last].concat(), None);
    }
    if last[0].is_final() {
        return (last.clone(), None);
    }
    // A last number that the text neither works out nor concludes with may only follow the answer.
    let mut computed =
        sentences.iter().flatten().filter(|it| it.is_computed() && !it.is_in_remark).peekable();
    let opening = opening.filter(|it| it.len() == 1 && computed.peek().is_none());
    if computed.any(|it| text[it.at.clone()] == text[last[0].at.clone()]) {
        return (last.clone(), None);
    }
    let concluded =
        earlier.iter().rfind(|it| it[0].is_set_off || it[0].is_final() && !it[0].is_computed());
    let just_computed = earlier.last().filter(|it| it[0].is_computed());
    let rival = concluded.or(opening.as_ref()).or(just_computed);
    let mut offered = Vec::from_iter(rival.into_iter().chain([last]).flatten().copied());
    prefer(&mut offered, is_new);
    (offered, None)
}

/// The numbers that a sentence puts forward.
fn results<'a>(
    sentence: &'a [Mention<'a>],
    is_new: impl Fn(&&Mention<'_>) -> bool,
) -> Vec<&'a Mention<'a>> {
    let mut numbers = Vec::from_iter(sentence);
    prefer(&mut numbers, |it| it.is_set_off || !ASIDE.is_match(it.lead));
    // What comes before the last `=` is how that was worked out.
    if let Some(&outcome) = numbers.iter().rfind(|it| it.is_computed()) {
        let is_apart = !outcome.is_set_off && LATER_CLAUSE.is_match(outcome.lead);
        numbers.retain(|it| {
            it.at.start >= outcome.at.start || is_apart && (it.is_stated || it.is_set_off)
        });
    }
    prefer(&mut numbers, |it| it.is_stated || it.is_set_off);
    prefer(&mut numbers, |it| !it.is_word);
    prefer(&mut numbers, |it| it.is_final());
    prefer(&mut numbers, is_new);
    prefer(&mut numbers, |it| !KNOWN.is_match(it.lead));
    if !LATER_CLAUSE.is_match(numbers[numbers.len() - 1].lead) {
        prefer(&mut numbers, |it| it.is_computed() || RESULT.is_match(it.lead));
    }
    numbers
}

/// Keeps the items that pass, unless none does.
fn prefer<T>(items: &mut Vec<T>, passes: impl Fn(&T) -> bool) {
    if items.len() > 1 && items.iter().any(&passes) {
        items.retain(passes);
    }
}
