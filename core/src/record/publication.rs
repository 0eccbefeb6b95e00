//! What scopes and sinks sent elsewhere.

use alloc::{string::String, sync::Arc, vec::Vec};

use super::Failure;
use crate::{Error, PublicationStatus};

/// What one scope did with one item, or one sink with a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Publication {
    /// The name of the scope or sink.
    pub name: Arc<str>,
    /// Whether a failure here fails the run's publication.
    pub required: bool,
    /// Whether it arrived.
    pub delivery: Delivery,
    /// Where to find the item in the other system. Sinks have none.
    pub correlations: Vec<Correlation>,
}

impl Publication {
    /// What this contributes to the [`PublicationStatus`] of the run.
    pub fn status(&self) -> PublicationStatus {
        match self.delivery {
            Delivery::NotAttempted => PublicationStatus::NotRequested,
            Delivery::Succeeded => PublicationStatus::Succeeded,
            Delivery::Failed(_) if self.required => PublicationStatus::Failed,
            Delivery::Failed(_) => PublicationStatus::PartiallyFailed,
        }
    }
}

/// What a scope or a sink says of its own work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Published {
    /// It arrived.
    Succeeded,
    /// There was nothing to send.
    NotAttempted,
    /// It did not arrive, for this reason.
    Failed(Error),
}

/// Whether a [`Publication`] arrived.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It arrived.
    Succeeded,
    /// There was nothing to send.
    NotAttempted,
    /// It did not arrive.
    Failed(Failure),
}

/// An item's identity in another system, such as a trace ID.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Correlation {
    /// The system.
    pub namespace: String,
    /// The kind of identifier.
    pub name: String,
    /// The identifier.
    pub value: String,
}

impl Correlation {
    /// The identifier `value`, of the kind `name`, in the system `namespace`.
    pub fn new(
        namespace: impl Into<String>,
        name: impl Into<String>,
        value: impl Into<String>,
    ) -> Self {
        Self { namespace: namespace.into(), name: name.into(), value: value.into() }
    }
}
