//! What a run measured, and what else a reader of its verdict must know.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

/// What a run measured, as far as its journal was told.
///
/// A name that starts with `check.NAME` is part of the rule of the metric `NAME`, and one that
/// starts with `target` describes the system under test. [`Compare`](crate::compare::Compare)
/// refuses runs whose rules differ, and lists how their targets do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default))]
#[non_exhaustive]
pub struct Conditions {
    /// Settings by name. A value that is not text is given as JSON.
    pub settings: BTreeMap<String, String>,
    /// The hashes of files by name. A file that changed during the run has none.
    pub files: BTreeMap<String, Option<String>>,
    /// What qualifies the verdict, such as that errors were retried. Each is part of a sentence.
    pub notes: Vec<String>,
}

/// The hashes of files by name. `None` is a file that changed during the run.
pub type FileHashes = BTreeMap<String, Option<String>>;

impl Conditions {
    /// Whether nothing was recorded.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The names of the files that both runs have a hash of, and that differ.
pub fn changed_files<'a>(
    old: &'a FileHashes,
    new: &FileHashes,
) -> impl Iterator<Item = &'a String> {
    old.iter()
        .filter_map(|(name, hash)| (hash.as_ref()? != new.get(name)?.as_ref()?).then_some(name))
}
