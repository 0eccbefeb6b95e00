//! JSON outputs, compared by value: keys in any order, and numbers as exact decimals.

use std::collections::BTreeMap;

use serde_json::{from_str as parse, value::RawValue};
use trialrun::Json;

use super::{
    decimal::Decimal,
    finding::{Finding, canonical},
};
use crate::template::{cell_list, excerpt, json_list};

type Object<'a> = BTreeMap<String, &'a RawValue>;
type Array<'a> = Vec<&'a RawValue>;

/// The `expected` text comes with whether it stands for a string, if that is known.
pub(super) fn check(
    pointer: &str,
    expected: Option<(&str, Option<bool>)>,
    output: &str,
) -> Finding {
    let root: &RawValue = match parse(output) {
        Ok(root) => root,
        Err(error) => return Finding::new(false, format!("not JSON: {error}")),
    };
    match (pointer.split('/').skip(1).try_fold(root, child), expected) {
        (None, _) => Finding::new(false, format!("nothing at {pointer}")),
        // Text is also the way to write a list, an object or `null`.
        (Some(value), Some((expected, Some(is_string))))
            if value.get().starts_with('"') != is_string
                && !(is_string && value.get().starts_with(['[', '{', 'n'])) =>
        {
            let found = if is_string { "no string" } else { "a string" };
            Finding::compared(false, &excerpt(expected), found)
        }
        (Some(value), Some((expected, _))) => compare(expected, value.get()),
        (Some(_), None) if pointer.is_empty() => Finding::new(true, "valid JSON"),
        (Some(_), None) => Finding::new(true, format!("found a value at {pointer}")),
    }
}

fn child<'a>(parent: &'a RawValue, step: &str) -> Option<&'a RawValue> {
    match parse::<Object<'_>>(parent.get()) {
        Ok(mut object) => object.remove(&step.replace("~1", "/").replace("~0", "~")),
        Err(_) => parse::<Array<'_>>(parent.get()).ok()?.get(step.parse::<usize>().ok()?).copied(),
    }
}

/// Compares a string with the `expected` text, and any other value with that text read as JSON.
pub(super) fn compare(expected: &str, json: &str) -> Finding {
    let expected = expected.trim();
    if let Ok(text) = parse::<String>(json) {
        let are_equal = canonical(text.trim()) == canonical(expected);
        return Finding::compared(are_equal, &excerpt(expected), &excerpt(&text));
    }
    let are_equal = match parse::<&RawValue>(expected) {
        Ok(expected) => are_equal(expected.get(), json, Json::MAX_DEPTH),
        Err(_) if json.starts_with('[') => Some(cell_list(expected) == json_list(json)),
        // Spreadsheets write `TRUE`.
        Err(_) => Some(matches!(json, "true" | "false") && expected.eq_ignore_ascii_case(json)),
    };
    match are_equal {
        Some(are_equal) => Finding::compared(are_equal, &excerpt(expected), &excerpt(json)),
        None => Finding::unknown(format!(
            "the values nest deeper than {} levels, or cannot be read",
            Json::MAX_DEPTH
        )),
    }
}

/// Each level reads its part of the text again, so it gives up below `depth` levels.
fn are_equal(a: &str, b: &str, depth: usize) -> Option<bool> {
    let pairs: Vec<(&RawValue, &RawValue)> = match (a.as_bytes()[0], b.as_bytes()[0]) {
        _ if a == b => return Some(true),
        (b'{', b'{') => {
            let (a, b): (Object<'_>, Object<'_>) = (parse(a).ok()?, parse(b).ok()?);
            if !a.keys().eq(b.keys()) {
                return Some(false);
            }
            a.into_values().zip(b.into_values()).collect()
        }
        (b'[', b'[') => {
            let (a, b): (Array<'_>, Array<'_>) = (parse(a).ok()?, parse(b).ok()?);
            if a.len() != b.len() {
                return Some(false);
            }
            a.into_iter().zip(b).collect()
        }
        (b'"', b'"') => return Some(parse::<String>(a).ok()? == parse::<String>(b).ok()?),
        (b'-' | b'0'..=b'9', b'-' | b'0'..=b'9') => {
            return Some(Decimal::parse(a)? == Decimal::parse(b)?);
        }
        _ => return Some(false),
    };
    let depth = depth.checked_sub(1)?;
    pairs
        .iter()
        .try_fold(true, |so_far, (a, b)| Some(so_far && are_equal(a.get(), b.get(), depth)?))
}
