//! The fields that also describe the case: `id`, `trials` and `tags`.

use super::{cell::whole_number, error::quote};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Id,
    Trials,
    Tags,
}

impl Field {
    pub(super) fn named(name: &str) -> Option<Self> {
        let fields = [("id", Self::Id), ("trials", Self::Trials), ("tags", Self::Tags)];
        fields.into_iter().find(|(it, _)| name.trim().eq_ignore_ascii_case(it)).map(|it| it.1)
    }
}

/// The `id`, `trials` and `tags` of one row.
#[derive(Default)]
pub(super) struct Metadata {
    pub id: Option<String>,
    pub trials: Option<u32>,
    pub tags: Vec<String>,
}

impl Metadata {
    /// Reads the text of a field. A blank one counts as absent.
    pub(super) fn set(&mut self, field: Field, text: &str) -> Result<(), String> {
        let text = text.trim();
        match field {
            _ if text.is_empty() => {}
            Field::Id => {
                if let Some(other) = self.id.replace(text.into()) {
                    let (first, second) = (quote(&other), quote(text));
                    return Err(format!("the row has two IDs, {first} and {second}"));
                }
            }
            Field::Trials => {
                let trials = whole_number(text).filter(|&trials| trials > 0).ok_or_else(|| {
                    format!("`trials` must be a whole number from 1, not {}", quote(text))
                })?;
                if self.trials.replace(trials).is_some() {
                    return Err("the row has two `trials` fields".into());
                }
            }
            Field::Tags => self.tags.extend(tags(text)?),
        }
        Ok(())
    }
}

/// Reads `a, b`, `a; b`, a JSON array, or a list as Python prints it.
fn tags(text: &str) -> Result<Vec<String>, String> {
    let tags: Vec<String> = match text.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        None => text.split([',', ';']).map(Into::into).collect(),
        Some(list) if list.contains(['{', '[']) && !list.trim_start().starts_with('"') => {
            return Err(format!("`tags` must be a list of names, not {}", quote(text)));
        }
        Some(list) => serde_json::from_str(text).unwrap_or_else(|_| {
            list.split(',').map(|tag| tag.trim().trim_matches(['\'', '"']).into()).collect()
        }),
    };
    Ok(tags.iter().map(|tag| tag.trim().to_owned()).filter(|tag| !tag.is_empty()).collect())
}
