//! Where cases come from.

use futures::FutureExt;

use crate::{Case, Error, RunContext, SourceInfo, runtime::BoxFuture};

/// Loads the cases of a run. [`Cases`] is the source for those that are already at hand.
pub trait Source<C>: Send {
    /// Loads every case. An error refuses the run.
    fn load(self, run: &RunContext) -> impl Future<Output = Result<Cases<C>, Error>> + Send;
}

/// A list of cases, and where it came from.
///
/// ```
/// use trialrun::{Case, Cases};
///
/// let named = Cases::new("tickets", [Case::new("refund", "I want my money back").tag("billing")]);
/// let numbered = Cases::numbered("sizes", [1, 10, 100]);
/// assert_eq!(numbered.cases[2].id, "3");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Cases<C> {
    /// Where the cases came from.
    pub source: SourceInfo,
    /// The cases, in the order in which results list them.
    pub cases: Vec<Case<C>>,
}

impl<C> Cases<C> {
    /// These cases, from a source called `name`.
    pub fn new(name: impl Into<String>, cases: impl IntoIterator<Item = Case<C>>) -> Self {
        Self { source: SourceInfo::named(name), cases: cases.into_iter().collect() }
    }

    /// A case for each value, whose ID is its number from 1.
    pub fn numbered(name: impl Into<String>, values: impl IntoIterator<Item = C>) -> Self {
        Self::new(name, (1u64..).zip(values).map(|(n, value)| Case::new(n.to_string(), value)))
    }
}

impl<C: Send> Source<C> for Cases<C> {
    async fn load(self, _: &RunContext) -> Result<Self, Error> {
        Ok(self)
    }
}

pub(crate) type BoxedSource<'a, C> =
    Box<dyn FnOnce(RunContext) -> BoxFuture<'a, Result<Cases<C>, Error>> + Send + 'a>;

pub(crate) fn loader<'a, C>(source: impl Source<C> + 'a) -> BoxedSource<'a, C> {
    Box::new(|run| async move { source.load(&run).await }.boxed())
}
