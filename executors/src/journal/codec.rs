//! How cases and outputs become JSON and back. Only a run that uses journals needs `serde` of them.

use std::any::Any;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Json, json::formatting::compact};

pub(crate) struct CaseAndOutputCodec<C, O> {
    pub(super) case: fn(&C) -> serde_json::Result<Json>,
    pub(super) output: OutputCodec<O>,
}

pub(super) struct OutputCodec<O> {
    /// Fills the buffer with the output, or refuses one that `read` would not give back.
    pub write: fn(&mut Vec<u8>, &O) -> Result<(), String>,
    pub read: fn(Json) -> serde_json::Result<O>,
    /// The output itself, if it is of the one type that can be a handle into the journal.
    pub as_json: fn(&mut O) -> Option<&mut Json>,
}

impl<C: Serialize, O: Serialize + DeserializeOwned + 'static> CaseAndOutputCodec<C, O> {
    pub(crate) fn new() -> Self {
        let as_json: fn(&mut O) -> Option<&mut Json> = |it| (it as &mut dyn Any).downcast_mut();
        Self { case: |case| Json::new(case), output: OutputCodec { write, read, as_json } }
    }
}

fn write<O: Serialize + DeserializeOwned + 'static>(
    buffer: &mut Vec<u8>,
    output: &O,
) -> Result<(), String> {
    buffer.clear();
    compact(buffer, output).map_err(|error| format!("it cannot be written as JSON: {error}"))?;
    if (output as &dyn Any).is::<Json>() {
        return Ok(());
    }
    serde_json::from_slice::<O>(buffer).map(drop).map_err(|error| {
        let is_null = error.to_string().contains("null");
        let hint = if is_null { " (JSON has null for NaN and infinity)" } else { "" };
        format!("it cannot be read back from JSON: {error}{hint}")
    })
}

fn read<O: DeserializeOwned + 'static>(json: Json) -> serde_json::Result<O> {
    let mut slot = Some(json);
    match (&mut slot as &mut dyn Any).downcast_mut().and_then(Option::take) {
        Some(itself) => Ok(itself),
        None => slot.expect("only an output of the same type takes it").parse(),
    }
}
