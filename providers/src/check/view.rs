//! Keeping the answer from the target.

use indexmap::IndexMap;
use trialrun::Json;

use crate::template::{Row, TemplateError, is_same_name};

/// The part of a case that the target may see. [`Checks::view`](super::Checks::view) derives one.
///
/// Render the target's templates from what [`of`](Self::of) gives, and they cannot show it the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View(Fields);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Fields {
    Without(Vec<String>),
    Only(Vec<String>),
}

impl View {
    /// Every field but `expected` and these, which are found as a template would find them.
    pub fn without(fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Fields::Without(fields.into_iter().map(Into::into).collect()))
    }

    /// Exactly these fields, in this order and spelled so.
    pub fn only(fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Fields::Only(fields.into_iter().map(Into::into).collect()))
    }

    /// What the target gets for `case`. Values keep their JSON text. A case that is not an object
    /// has no fields to hide.
    ///
    /// # Errors
    ///
    /// If the case lacks a field that [`only`](Self::only) lists.
    pub fn of(&self, case: &Json) -> Result<Json, TemplateError> {
        let row = Row::parse(case)?;
        let shown: IndexMap<_, _> = match (&self.0, row.entries()) {
            (Fields::Without(_), None) => return Ok(case.clone()),
            (Fields::Without(fields), Some(entries)) => {
                let hidden: Vec<_> = fields.iter().filter_map(|it| Some(row.find(it)?.0)).collect();
                entries
                    .filter(|(name, _)| !hidden.contains(name) && !is_same_name(name, "expected"))
                    .collect()
            }
            (Fields::Only(fields), _) => (fields.iter())
                .map(|name| Ok((&**name, row.find(name).ok_or_else(|| row.lacks(name))?.1)))
                .collect::<Result<_, TemplateError>>()?,
        };
        Json::new(&shown).map_err(|error| TemplateError::Value(error.to_string()))
    }
}
