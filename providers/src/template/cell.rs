//! Text that stands for a boolean, a list or a number, as a table's cell does.

use std::sync::LazyLock;

use minijinja::Value;
use regex::Regex;
use serde_json::value::RawValue;

use super::{
    error::{TemplateError, excerpt},
    reads::Use,
    row,
};

/// The value of the field `name`, which holds `text`, for a template that has these `uses` for it.
pub(super) fn value(name: &str, text: &str, uses: &[Use]) -> Result<Value, TemplateError> {
    let has = |wanted| uses.contains(&wanted);
    let refuse = |used_as, fix: String| {
        let text = excerpt(text);
        Err(TemplateError::Invalid(format!(
            "`{name}` is the text {text}, but the template uses it as {used_as}; {fix}"
        )))
    };
    // `[a note]` has a length and a first letter, so it is a list only where text would not do.
    let is_quoted = !text.trim().trim_start_matches('[').starts_with(char::is_alphabetic);
    if has(Use::List) || has(Use::ListOrText) && is_quoted {
        match cell_list(text).or_else(|| json_list(text)) {
            Some(items) => return Ok(row::value_of(text.trim(), false).unwrap_or(items.into())),
            None if !has(Use::List) => {}
            None if text.trim().is_empty() => return Ok(Vec::<Value>::new().into()),
            None => {
                let fix = format!(r#"write it as ["a", "b"], or use `{name} | split(",")`"#);
                return refuse("a list", fix);
            }
        }
    }
    if has(Use::Number) && text.trim().parse::<f64>().is_ok_and(f64::is_finite) {
        return refuse(
            "a number",
            format!("write `{name} | int` or `{name} | float`, or join texts with `~`"),
        );
    }
    match boolean(text).filter(|_| has(Use::Condition)) {
        Some(flag) if uses.iter().all(|it| *it == Use::Condition) => Ok(flag.into()),
        // In `{% if hint %}{{ hint }}{% endif %}`, `no` and `0` are hints like any other.
        Some(_) if text.trim().eq_ignore_ascii_case("false") => refuse(
            "both a condition and text",
            format!(r#"test `{name} | lower == "true"`, or `{name} != ""`"#),
        ),
        _ => Ok(text.into()),
    }
}

/// The boolean that `text` spells, in any letter case.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 3]| words.iter().any(|it| text.trim().eq_ignore_ascii_case(it));
    is_any(["true", "yes", "1"]).then_some(true).or(is_any(["false", "no", "0"]).then_some(false))
}

pub(crate) fn json_list(text: &str) -> Option<Vec<String>> {
    let item = |it: &RawValue| serde_json::from_str(it.get()).unwrap_or_else(|_| it.to_string());
    Some(serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(item).collect())
}

/// The items of a list as programs and people write it in a cell: `['a' 'b']`, `[1, 2]`, `[a, b]`.
pub(crate) fn cell_list(text: &str) -> Option<Vec<String>> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'([^']*)'|"([^"]*)"|‘([^’]*)’|“([^”]*)”|[^,\s][^,]*"#)
            .expect("the pattern is valid")
    });
    let inner = text.trim().strip_prefix('[')?.strip_suffix(']')?;
    // `[1]` is more likely a citation than a list, and `[a] or [b]` is none.
    let is_list =
        inner.parse::<u64>().is_err() && (inner.starts_with(['"', '\'']) || !inner.contains(']'));
    let items = ITEM.captures_iter(inner).filter_map(|it| it.iter().flatten().last());
    is_list.then(|| {
        json_list(text).unwrap_or_else(|| items.map(|it| it.as_str().trim().into()).collect())
    })
}
