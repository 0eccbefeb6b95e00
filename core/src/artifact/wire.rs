//! What the wire structs share.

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
pub(super) use through_wire;

/// Writes an iterator as an array, without collecting it.
pub(super) struct Each<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}
