//! The schema-4 artifact: the `serde` form of the records, with Foundry's names and order.
//!
//! Each record has one wire struct that serves both directions. It borrows when it is written and
//! owns when it is read.

mod envelope;
mod extensions;
mod item;
mod metric;
mod parts;
mod policy;

pub use metric::{BriefMetric, MetricNames};
use serde::{Serialize, Serializer};

/// Implements `Serialize` and `Deserialize` for a record through its wire struct.
macro_rules! through_wire {
    ($record:ty, $wire:ty) => {
        impl serde::Serialize for $record {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$wire>::from(self).serialize(serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $record {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$wire>::deserialize(from)?.try_into().map_err(serde::de::Error::custom)
            }
        }
    };
}
use through_wire;

/// Writes an iterator as an array, without collecting it.
struct Each<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}
