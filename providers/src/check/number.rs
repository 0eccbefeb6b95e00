//! Numbers in prose, compared as exact decimals.

use std::sync::LazyLock;

use regex::Regex;

use super::finding::Finding;
use crate::template::excerpt;

/// Digits with what may belong to them. `{,}` and `\,` are how LaTeX groups thousands.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let sign = r"(?:[-−–](?:\\?\p{Sc})?|\p{Sc}[-−–])?";
    let digits = r"\.?[0-9]+(?:(?:[.,]|\{,\}|\\,)[0-9]+|[\u{A0}\u{2009}\u{202F}][0-9]{3}(?-u:\b))*";
    let fraction = r"\\[dt]?frac\{[0-9]+\}\{[0-9]+\}";
    Regex::new(&format!(r"{sign}(?:{fraction}|{digits}(?:[eE][-+]?[0-9]{{1,4}}|/[0-9]+)?)"))
        .expect("the pattern is valid")
});

/// A whole text such as `1 250`, `(3)` or `3-`. It may be one number, grouped with spaces or negative
/// as accountants write it, or it may not.
static AMBIGUOUS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:-?[0-9]{1,3}(?: [0-9]{3})+(?:[.,][0-9]+)?|\(\p{Sc}?[0-9.,]+\)|[0-9.,]+-)$")
        .expect("the pattern is valid")
});

/// Compares the last number of each text.
pub(super) fn last(expected: &str, output: &str) -> Finding {
    let (expected, output) = (&*ascii_digits(expected.trim()), &*ascii_digits(output));
    if AMBIGUOUS.is_match(expected) {
        let expected = excerpt(expected);
        return Finding::unknown(format!(
            "the expected {expected} is unclear; write it like -1250.5"
        ));
    }
    let Some(wanted) = numbers(expected).last() else {
        return Finding::unknown(format!("the expected {} has no number", excerpt(expected)));
    };
    let Some(found) = numbers(output).last() else {
        return Finding::new(false, format!("expected {}, found no number", show(wanted)));
    };
    let are_equal = match (Decimal::parse(wanted), Decimal::parse(found)) {
        (Some(wanted), Some(found)) => wanted == found,
        _ if wanted == found => true,
        _ if readings(wanted).any(|it| readings(found).any(|other| it == other)) => {
            let (wanted, found) = (show(wanted), show(found));
            return Finding::unknown(format!(
                "expected {wanted}, found {found}: a comma may be a decimal point"
            ));
        }
        _ => false,
    };
    Finding::compared(are_equal, &show(wanted), &show(found))
}

/// Looks for `text` among the numbers of `output`, if it is a number and not a code such as `007`.
pub(super) fn within(text: &str, output: &str) -> Option<Finding> {
    let text = text.trim();
    let is_code = text.len() > 1 && text.starts_with('0') && !text.starts_with("0.");
    let wanted = Decimal::parse(numbers(text).next().filter(|&it| it == text && !is_code)?)?;
    let is_wanted = |number: &str| Decimal::parse(number).is_some_and(|it| it == wanted);
    // A list such as `3,4,5`, a score such as `3/5` and a version contain each of their parts.
    let holds = |number: &str| {
        let is_whole = Decimal::parse(number).is_some() && !number.contains('/');
        is_wanted(number)
            || !is_whole
                && (number.split([',', '/']).any(is_wanted)
                    || number.starts_with(&format!("{text}.")) && text.contains('.'))
    };
    let is_found = numbers(output).any(holds);
    let verb = if is_found { "found" } else { "did not find" };
    Some(Finding::new(is_found, format!("{verb} the number {}", show(text))))
}

fn ascii_digits(text: &str) -> String {
    let is_wide = |it: char| matches!(it, '０'..='９' | '．' | '－');
    let narrow =
        |it: char| if is_wide(it) { char::from((u32::from(it) - 0xFEE0) as u8) } else { it };
    text.chars().map(narrow).collect()
}

fn show(number: &str) -> String {
    if number.len() > 40 { excerpt(number) } else { number.into() }
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    NUMBER.find_iter(text).map(|found| {
        // In `16-7`, `GPT-4` and `so...5`, what comes before the digits belongs to the text.
        let is_joined = text[..found.start()]
            .ends_with(|it: char| it.is_ascii_alphanumeric() || ").%-".contains(it));
        match is_joined {
            true => found.as_str().trim_start_matches(['-', '−', '–', '.']),
            false => found.as_str(),
        }
    })
}

/// What a number may mean. `3,5` may end a list or be written with a decimal comma.
fn readings(number: &str) -> impl Iterator<Item = Decimal> {
    let readings = match (Decimal::parse(number), number.rsplit_once(',')) {
        (None, Some((whole, last))) => {
            [Decimal::parse(last), Decimal::parse(&format!("{}.{last}", whole.replace('.', "")))]
        }
        (plain, _) => [plain, None],
    };
    readings.into_iter().flatten()
}

/// `digits × 10^exponent / divisor`, with no zero at either end of the digits.
pub(super) struct Decimal {
    is_negative: bool,
    digits: String,
    exponent: i64,
    divisor: u64,
}

impl Decimal {
    /// Reads a JSON number or a match of [`NUMBER`], unless its commas do not group thousands.
    pub(super) fn parse(number: &str) -> Option<Self> {
        let start = number.find(|it: char| it.is_ascii_digit() || it == '.')?;
        let is_negative = number[..start].contains(['-', '−', '–']);
        let number = (number[start..].replace("{,}", ",").replace("\\,", ",").replace("}{", "/"))
            .replace(['\u{A0}', '\u{2009}', '\u{202F}'], ",");
        let (number, divisor) =
            number.trim_end_matches('}').split_once('/').unwrap_or((&number, "1"));
        let (number, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains(['.', ',']) || !is_well_grouped(whole) {
            return None;
        }
        let digits = whole.replace(',', "") + fraction;
        let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
        let divisor = divisor.parse().ok().filter(|&divisor| divisor > 0)?;
        let (digits, exponent) = normalize(&digits, exponent);
        Some(Self { is_negative: is_negative && !digits.is_empty(), digits, exponent, divisor })
    }

    fn times(&self, factor: u64) -> (String, i64) {
        let (mut product, mut carry) = (Vec::new(), 0);
        // The zeros make room for the last carry.
        for digit in self.digits.bytes().rev().chain([b'0'; 20]) {
            carry += u128::from(digit - b'0') * u128::from(factor);
            product.push(char::from(b'0' + (carry % 10) as u8));
            carry /= 10;
        }
        normalize(&product.iter().rev().collect::<String>(), self.exponent)
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.is_negative == other.is_negative
            && self.times(other.divisor) == other.times(self.divisor)
    }
}

fn normalize(digits: &str, exponent: i64) -> (String, i64) {
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    match digits.trim_matches('0') {
        "" => (String::new(), 0),
        digits => (digits.into(), exponent + zeros as i64),
    }
}

/// Accepts `1234`, `1,234,567` and the Indian `12,34,567`.
fn is_well_grouped(whole: &str) -> bool {
    let groups: Vec<_> = whole.split(',').map(str::len).collect();
    match groups[..] {
        [first, ref middle @ .., last] => {
            let are_all = |size| first <= size && middle.iter().all(|&it| it == size);
            last == 3 && !whole.starts_with('0') && (are_all(3) || are_all(2))
        }
        _ => true,
    }
}
