//! How the steps of a scope or a sink add up to its [`Publication`].

use alloc::{format, sync::Arc, vec::Vec};

use super::{Correlation, Delivery, Failure, FailureCode, Publication, Published};
use crate::{Error, Invalid};

/// Builds a [`Publication`].
///
/// The first step that fails decides the failure, whatever the scope or sink reports itself.
#[derive(Clone, Debug)]
pub struct PublicationBuilder {
    publication: Publication,
    code: FailureCode,
    has_error: bool,
}

impl PublicationBuilder {
    /// For one scope of one item.
    pub fn of_scope(name: Arc<str>, required: bool) -> Self {
        let (delivery, correlations) = (Delivery::NotAttempted, Vec::new());
        let publication = Publication { name, required, delivery, correlations };
        Self { publication, code: FailureCode::ItemScopeFailed, has_error: false }
    }

    /// For a sink.
    pub fn of_sink(name: Arc<str>, required: bool) -> Self {
        Self { code: FailureCode::ResultSinkFailed, ..Self::of_scope(name, required) }
    }

    /// Notes that the scope or sink failed to do what `verb` says, and gives that failure.
    pub fn add_error(&mut self, verb: &str, error: &Error) -> Failure {
        let noun = if self.code == FailureCode::ItemScopeFailed { "scope" } else { "sink" };
        let name = &self.publication.name;
        let message = format!("{noun} {name:?} failed to {verb}: {}", error.message());
        let failure = Failure::new(self.code, error.type_name(), message);
        if !self.has_error {
            (self.has_error, self.publication.delivery) = (true, Delivery::Failed(failure.clone()));
        }
        failure
    }

    /// Notes what the scope or sink reported, or refuses all of it as malformed.
    pub fn add_report(
        &mut self,
        published: Published,
        correlations: Vec<Correlation>,
    ) -> Result<(), Invalid> {
        check(&correlations)?;
        let delivery = match published {
            Published::Succeeded => Delivery::Succeeded,
            Published::NotAttempted => Delivery::NotAttempted,
            Published::Failed(error) => {
                Invalid::check_name("message of the reported failure", error.message())?;
                Delivery::Failed(error.into_failure(self.code))
            }
        };
        self.publication.correlations = correlations;
        if !self.has_error {
            self.publication.delivery = delivery;
        }
        Ok(())
    }

    /// The record.
    pub fn finish(self) -> Publication {
        self.publication
    }
}

fn check(correlations: &[Correlation]) -> Result<(), Invalid> {
    for (index, Correlation { namespace, name, value }) in correlations.iter().enumerate() {
        Invalid::check_name("namespace of a correlation", namespace)?;
        Invalid::check_name("name of a correlation", name)?;
        Invalid::check_name("value of a correlation", value)?;
        if correlations[..index].iter().any(|c| c.namespace == *namespace && c.name == *name) {
            let name = format!("{namespace}/{name}");
            return Err(Invalid::Repeated { what: "correlation", name });
        }
    }
    Ok(())
}
