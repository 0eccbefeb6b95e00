//! The inputs of an experiment.

use alloc::{string::String, vec::Vec};

use crate::Invalid;

/// One input of an experiment.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Case<C> {
    /// Names the case in results, seeds and comparisons. Unique within its source.
    pub id: String,
    /// What the task and the evaluators see.
    pub value: C,
    /// Labels to filter and group by.
    pub tags: Vec<String>,
    /// How many trials to run, or `None` for the experiment's default.
    pub trials: Option<u32>,
}

impl<C> Case<C> {
    /// A case with no tags and the experiment's default number of trials.
    pub fn new(id: impl Into<String>, value: C) -> Self {
        Self { id: id.into(), value, tags: Vec::new(), trials: None }
    }

    /// Runs this case `trials` times, whatever the experiment's default.
    #[must_use]
    pub fn trials(self, trials: u32) -> Self {
        Self { trials: Some(trials), ..self }
    }

    /// Adds a tag.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tags.push(tag.into());
        self
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        let problem = if self.trials == Some(0) {
            "asks for 0 trials"
        } else if self.tags.iter().any(|tag| tag.trim().is_empty()) {
            "has a blank tag"
        } else {
            return Ok(());
        };
        Err(Invalid::Case { id: self.id.clone(), problem })
    }
}

/// Where the cases came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SourceInfo {
    /// A name for people, such as that of a file or a dataset.
    pub name: String,
    /// What the host of the cases calls them.
    pub id: Option<String>,
    /// Which revision was loaded.
    pub version: Option<String>,
}

impl SourceInfo {
    /// A source with a name alone.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), id: None, version: None }
    }
}
