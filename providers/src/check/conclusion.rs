//! Which numbers of a text may be its answer: all that are left once its working is taken out.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    markup::{self, CONTRAST, pattern},
    mention::{GIVES, Mention, denies, mentions},
    numeral::{LINK, Number, Prose, numerals},
    words,
};
use crate::reasoning::has_second_thought;

/// How much of the end of a text is read, since each number in it takes memory.
pub(super) const MOST_BYTES: usize = 256 << 10;

/// After a number that has no more than its unit in the rest of the clause.
static ENDS_SOON: LazyLock<Regex> = pattern!(r"^[^ .,\n]*(?: [^ .,\n]+){0,3}(?:[.,\n]| \(| *$)");
/// Between two numbers that may be one value: `1 500`, `3, 4`, `2 hours 30`, `3 km to 5`.
static JOINS: LazyLock<Regex> = pattern!(
    r"^[%°]?,? *(?:[\p{Latin}\p{Cyrillic}]+ +)?(?:(?:and|or|to|to the|of|by|[-–*]) +)?$",
    r"|^ or [a-z]+ +$|^(?:[,;]|,? and|,? or) +[a-z] *= *$|^[\p{Han}、，~:']$",
);
/// Between two numbers, if the text has gone on to say something else.
static GOES_ON: LazyLock<Regex> = pattern!(r"\n|\. |, (?:and|but|then) ");

pub(super) struct Conclusion {
    /// The numbers that the text may mean as its answer.
    pub offered: Vec<Number>,
    /// Those, and all that it could mean instead. Unless the text names its answer, that is any number.
    pub possible: Vec<Number>,
    /// Whether the text names its answer, in a box or with words such as `The answer is`.
    pub is_named: bool,
    /// Whether the answer may instead be a sentence such as `There are none`.
    pub may_be_none: bool,
}

impl Conclusion {
    /// Reads the last `\boxed{}` of `text` and any answer that is stated after it, or else all of the
    /// text, as a reply to the `question`.
    pub(super) fn of(text: &str, question: &str) -> Self {
        let plain = markup::plain(text);
        let Some((inside, after)) = markup::boxed(&plain) else {
            return Self::of_part(&plain, false, question);
        };
        let mut boxed = Self::of_part(inside, true, question);
        let later = Self::of_part(after, false, question);
        if later.is_named || has_second_thought(after) {
            boxed.offered.extend(later.offered);
            boxed.possible.extend(later.possible);
        }
        boxed
    }

    fn of_part(text: &str, is_boxed: bool, question: &str) -> Self {
        let text = text.trim();
        let prose =
            Prose::new(&text[text.floor_char_boundary(text.len().saturating_sub(MOST_BYTES))..]);
        let (text, all) = (&*prose.text, mentions(&prose));
        let Some(last) = all.last().map(|it| it.at.end) else {
            let name = numerals(text).last().map(|at| prose.number(&at, false));
            let offered = name.into_iter().collect();
            return Self { offered, possible: Vec::new(), is_named: is_boxed, may_be_none: false };
        };
        let mut offered = Vec::from_iter(&all);
        prefer(&mut offered, |it| !it.is_in_remark);
        let statement = keep_statement(text, &mut offered);
        drop_working(text, question, &mut offered);

        let joins = |a: &Mention, b: &Mention| {
            let gap = text.get(a.at.end..b.at.start).unwrap_or_default();
            let is_word = |it: &Mention| text[it.at.clone()].starts_with(char::is_alphabetic);
            JOINS.is_match(gap)
                && is_word(a) == is_word(b)
                && !LINK.is_match(gap)
                && !GIVES.is_match(gap)
                && !prose.number(&a.at, true).is_same_share(&prose.number(&b.at, true))
        };
        let offered_end = offered.last().map_or(last, |it| it.at.end);
        // Accountants write a negative number as `(3)`, and in a box a dash or a `!` is mathematics.
        let is_sound = !has_second_thought(&text[offered_end..])
            && (&text[..all[0].at.start], &text[last..]) != ("(", ")")
            && !(is_boxed && (text.starts_with("- ") || text.ends_with('!')));
        let number = |it: &Mention| {
            let place = all.partition_point(|other| other.at.start < it.at.start);
            let around = &all[place.saturating_sub(1)..all.len().min(place + 2)];
            prose.number(&it.at, is_sound && !around.windows(2).any(|it| joins(&it[0], &it[1])))
        };
        let possible = all.iter().filter(|it| Some(it.sentence) >= statement).map(number).collect();
        let is_named = is_boxed || statement.is_some();
        let is_firm = |it: &&Mention| it.is_set_off || it.is_concluded;
        let may_be_none = !is_named && !offered.iter().any(is_firm) && denies(text);
        Self { offered: offered.into_iter().map(number).collect(), possible, is_named, may_be_none }
    }
}

/// Keeps the last sentence that states the answer, what follows it if that may be a correction, and
/// the earlier statements that it does not correct. Gives the start of the first that it keeps.
fn keep_statement(text: &str, numbers: &mut Vec<&Mention>) -> Option<usize> {
    let stated = *numbers.iter().rfind(|it| it.is_stated)?;
    let after = &text[stated.at.end..];
    let is_last_word =
        ENDS_SOON.is_match(after) && !has_second_thought(after) && !CONTRAST.is_match(after);
    let mut first = stated;
    for &earlier in numbers.iter().rev().filter(|it| it.is_stated).skip(1) {
        if has_second_thought(text.get(earlier.at.end..first.at.start).unwrap_or_default()) {
            break;
        }
        first = earlier;
    }
    numbers.retain(|it| match it.at.start < stated.at.start {
        true => it.at.start >= first.at.start && it.is_stated,
        false => it.sentence == stated.sentence || !is_last_word,
    });
    Some(first.sentence)
}

/// Takes out the numbers that lead to another, or that only repeat the question.
fn drop_working(text: &str, question: &str, numbers: &mut Vec<&Mention>) {
    let value = |it: &Mention| spelling(&text[it.at.clone()]);
    let given = numerals(question).chain(words::places(question));
    let given = HashSet::<_>::from_iter(given.map(|at| spelling(&question[at])));
    // A number is used up by a later sum that has it, or by the reason for a later sentence.
    let mut last_uses = HashMap::new();
    for it in numbers.iter().filter(|it| it.is_input || it.is_aside) {
        let place = if it.is_aside { it.sentence } else { it.at.end };
        let written = &text[it.at.clone()];
        last_uses.extend(written.split('/').chain([written]).map(|it| (spelling(it), place)));
    }
    prefer(numbers, |it| !it.is_aside);
    let last_bold = numbers.iter().rfind(|it| it.is_set_off).copied();
    let is_marked = |it: &Mention| it.is_stated || it.is_set_off;

    // A number of the question may be the answer too, if the text works it out or ends with it.
    let is_new = |it: &Mention| {
        is_marked(it) || it.is_computed || !it.is_known && !given.contains(&value(it))
    };
    let new_end = numbers.iter().rfind(|it| is_new(it)).map_or(0, |it| it.at.end);
    let goes_on = GOES_ON.find_at(text, new_end).map_or(text.len(), |it| it.end());
    prefer(numbers, |it| is_new(it) || last_bold.is_none() && it.at.start >= goes_on);

    // A text concludes with a word such as `so`, or by coming back to its opening or to a result.
    let (opening, last) = (numbers[0], numbers[numbers.len() - 1]);
    let comes_back = numbers.iter().any(|it| {
        let is_claim = it.at == opening.at && !it.is_input || it.is_computed && !last.is_computed;
        is_claim && it.sentence < last.sentence && value(it) == value(last)
    });
    let conclusion = numbers.iter().rfind(|it| comes_back || it.is_concluded).copied();
    prefer(numbers, |it| {
        let is_used = last_uses.get(&value(it)).is_some_and(|&at| at > it.at.start);
        // A text may open with its answer, and then conclude something else from it.
        let leads_to_conclusion = conclusion.is_some_and(|end| match it.sentence == end.sentence {
            true => !it.is_concluded && end.is_concluded,
            false => it.at.start < end.at.start && (it.at != opening.at || it.is_computed),
        });
        let is_last_bold = last_bold.is_some_and(|bold| bold.at == it.at);
        is_last_bold || !is_used && (it.is_stated || !leads_to_conclusion)
    });

    // Beside a number in bold, only one that is worked out after it may be the answer. But bold may
    // be mere emphasis in a sentence that has no working, and then so may any in a later sentence.
    if let Some(bold) = last_bold {
        let lead = &text[bold.sentence..bold.at.start];
        let is_emphasis = !bold.is_concluded
            && lead.contains(char::is_alphabetic)
            && !lead.contains(char::is_numeric);
        let may_be_answer = |it: &Mention| {
            it.is_computed || it.is_concluded || is_emphasis && it.sentence > bold.sentence
        };
        numbers.retain(|it| is_marked(it) || it.at.start > bold.at.start && may_be_answer(it));
    }
}

/// One spelling for `1,200`, `1200.00` and `twelve hundred`.
fn spelling(number: &str) -> String {
    let is_word = number.starts_with(char::is_alphabetic);
    let digits = is_word.then(|| words::digits(number)).flatten();
    let digits = digits.unwrap_or_else(|| number.replace(',', ""));
    match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').into(),
        false => digits,
    }
}

/// Keeps the numbers that pass, unless none does.
fn prefer(numbers: &mut Vec<&Mention>, passes: impl Fn(&Mention) -> bool) {
    if numbers.iter().any(|it| passes(it)) {
        numbers.retain(|it| passes(it));
    }
}
