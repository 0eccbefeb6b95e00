//! Typed values that scopes offer to a trial.

use std::{
    any::{Any, TypeId, type_name},
    fmt,
};

use crate::Error;

/// Values that a scope offers to its trial, one of each type.
#[derive(Default)]
pub struct Features(Vec<Feature>);

struct Feature {
    id: TypeId,
    name: &'static str,
    value: Box<dyn Any + Send + Sync>,
}

impl Features {
    /// No features.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `value`, in place of any other of its type.
    #[must_use]
    pub fn with<F: Any + Send + Sync>(mut self, value: F) -> Self {
        let (id, name) = (TypeId::of::<F>(), type_name::<F>());
        self.0.retain(|feature| feature.id != id);
        self.0.push(Feature { id, name, value: Box::new(value) });
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get<F: Any>(&self) -> Option<&F> {
        self.0.iter().find_map(|feature| feature.value.downcast_ref())
    }

    /// Takes in all of `more` or, if any of its types is here already, none.
    pub(crate) fn merge(&mut self, more: Self) -> Result<(), Error> {
        match more.0.iter().find(|new| self.0.iter().any(|old| old.id == new.id)) {
            Some(taken) => Err(format!("an earlier scope offers a {} too", taken.name).into()),
            None => {
                self.0.extend(more.0);
                Ok(())
            }
        }
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.iter().map(|feature| feature.name)).finish()
    }
}
