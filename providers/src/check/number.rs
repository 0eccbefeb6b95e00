//! Numbers in prose, compared as exact decimals.

use super::{
    decimal::Decimal,
    finding::Finding,
    numeral::{self, Answer, numerals},
};
use crate::template::excerpt;

/// Compares the number that each text gives as its answer. The error says why `expected` gives none.
pub(super) fn check(expected: &str, output: &str) -> Result<Finding, String> {
    let unclear = || {
        let fix = "write it like -1250.5 or 3/4, or compare with a scorer";
        format!("the expected {} is not one clear number; {fix}", excerpt(expected))
    };
    let (shown, wants_percent) = match numeral::answer(expected) {
        Answer::Number { digits, is_percent } => (digits, is_percent),
        Answer::Unclear(_) => return Err(unclear()),
        Answer::Nothing => return Err(format!("the expected {} has no number", excerpt(expected))),
    };
    let (wanted, shown) = (Decimal::parse(&shown).ok_or_else(unclear)?, show(&shown));
    let unknown = |text: &str| {
        Finding::unknown(format!(
            "expected {shown}, found no one clear number in {}",
            excerpt(text)
        ))
    };
    let (digits, is_percent) = match numeral::answer(output) {
        Answer::Number { digits, is_percent } => (digits, is_percent),
        Answer::Unclear(text) => return Ok(unknown(&text)),
        Answer::Nothing => {
            return Ok(Finding::new(false, format!("expected {shown}, found no number")));
        }
    };
    let (found, others) = (Decimal::parse(&digits), other_readings(&digits));
    let is_same_share = |found: &Decimal| match (wants_percent, is_percent) {
        (true, false) => wanted.hundredth() == *found,
        (false, true) => wanted == found.hundredth(),
        _ => false,
    };
    let doubt = match &found {
        Some(found) if *found == wanted => {
            return Ok(Finding::compared(true, &shown, &show(&digits)));
        }
        Some(found) if is_same_share(found) => "only one of them is a percentage",
        _ if others.contains(&wanted) => "a comma may be a decimal point",
        _ if numeral::has_beside_the_last(output, &wanted) => {
            "the last number may not be the answer"
        }
        None if others.is_empty() => return Ok(unknown(&digits)),
        _ => return Ok(Finding::compared(false, &shown, &show(&digits))),
    };
    Ok(Finding::unknown(format!("expected {shown}, found {}: {doubt}", show(&digits))))
}

/// What else a number may mean: `3,5` may have a decimal comma, or be a list.
fn other_readings(number: &str) -> Vec<Decimal> {
    let swapped = number.split(',').map(|it| it.replace('.', ",")).collect::<Vec<_>>().join(".");
    let items = number.split(',').filter(|_| Decimal::parse(number).is_none());
    items.chain([&*swapped]).filter_map(Decimal::parse).collect()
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
    let output = numeral::plain(output);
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
