//! Numbers in prose, compared as exact decimals.

use super::{
    conclusion::{Conclusion, MOST_BYTES},
    decimal::Decimal,
    finding::Finding,
    markup,
    numeral::{self, Number, Prose, numerals},
    words,
};
use crate::template::excerpt;

/// Compares the number that each text gives as its answer to the `question`. The error says why
/// `expected` gives none.
pub(super) fn check(expected: &str, output: &str, question: &str) -> Result<Finding, String> {
    let offered = Conclusion::of(expected, "").offered;
    let is_clear = |it: &&_| offered.iter().all(|other| other.equals(it) == Ok(true));
    let wanted = offered.first().filter(is_clear).ok_or_else(|| {
        let fault = match offered.is_empty() {
            true => "has no number",
            false => {
                "is not one clear number; write it like -1250.5 or 3/4, or compare with a scorer"
            }
        };
        format!("the expected {} {fault}", excerpt(expected))
    })?;
    let (Conclusion { offered, possible, is_named, may_be_none }, shown) =
        (Conclusion::of(output, question), show(&wanted.shown));
    if output.len() > MOST_BYTES && !is_named {
        return Ok(Finding::unknown(
            "the output is too long to read, and does not end with its answer",
        ));
    }
    let equal = possible.iter().find(|it| it.equals(wanted) == Ok(true));
    // In `1/4, or 25%`, the form that is equal settles the other.
    let agrees = |it: &Number| matches!(it.equals(wanted), Ok(true) | Err(numeral::AS_SHARE));
    let doubtful = offered.iter().find_map(|it| Some((it, it.equals(wanted).err()?)));
    let (found, doubt) = match (equal, doubtful) {
        (Some(equal), _) if may_be_none => (equal, "the output may say that there is none"),
        (Some(equal), _) if offered.iter().all(agrees) => {
            return Ok(Finding::compared(true, &shown, &show(&equal.shown)));
        }
        (None, None) => {
            let mut words = words::possible_values(if is_named { "" } else { output });
            return Ok(match words.find(|(_, value)| wanted.has_value(value)) {
                Some((word, _)) => {
                    Finding::unknown(format!("expected {shown}, found {word:?}, which may mean it"))
                }
                None => {
                    let found = offered.last().map_or("no number".into(), |it| show(&it.shown));
                    Finding::compared(false, &shown, &found)
                }
            });
        }
        (_, Some(doubtful)) => doubtful,
        (Some(equal), None) => (equal, "another number may be the answer"),
    };
    Ok(Finding::unknown(format!("expected {shown}, found {}: {doubt}", show(&found.shown))))
}

/// Looks for `text` among the numbers of `output`, if it is a number and not a code such as `007`.
pub(super) fn within(text: &str, output: &str) -> Option<Finding> {
    let text = text.trim();
    let is_code = text.len() > 1 && text.starts_with('0') && !text.starts_with("0.");
    if is_code || numerals(text).next()? != (0..text.len()) {
        return None;
    }
    let wanted = Decimal::parse(text)?;
    let is_wanted = |number: &str| Decimal::parse(number).is_some_and(|it| it == wanted);
    // A list such as `3,4,5`, a score such as `3/5` and a version contain each of their parts.
    let holds = |number: &str| {
        let is_whole = Decimal::parse(number).is_some() && !number.contains('/');
        is_wanted(number)
            || !is_whole
                && (number.split([',', '/']).any(is_wanted)
                    || number.starts_with(&format!("{text}.")) && text.contains('.'))
    };
    let output = Prose::new(&markup::plain(output)).text;
    let found: Vec<_> = numerals(&output).filter(|at| holds(&output[at.clone()])).collect();
    let is_found = !found.is_empty();
    if is_found && found.iter().all(|at| numeral::is_piece(&output, at)) {
        return Some(Finding::unknown(format!(
            "found {}, but perhaps as part of another number",
            show(text)
        )));
    }
    let verb = if is_found { "found" } else { "did not find" };
    Some(Finding::new(is_found, format!("{verb} the number {}", show(text))))
}

fn show(number: &str) -> String {
    if number.len() > 40 { excerpt(number) } else { number.into() }
}
