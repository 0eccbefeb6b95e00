//! The reader of a worker's lines, on any text.

#![no_main]

// The protocol is not public, and needs nothing else of its crate.
#[allow(dead_code)]
#[path = "../../providers/src/process/protocol.rs"]
mod protocol;

use protocol::{Line, Reply};
use serde_json::json;
use trialrun::Json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    protocol::error_kind(text);
    if let Line::Reply(_, Reply { usage, .. }) = Line::read(text) {
        assert!(usage.cost.is_finite() && usage.cost >= 0.0);
    }
    // Whatever an output says, it is the output of its own request.
    let line = json!({"id": 7, "output": text}).to_string();
    let Line::Reply(7, Reply { result: Ok(output), .. }) = Line::read(&line) else {
        panic!("{line}")
    };
    assert_eq!(output, Json::new(text).unwrap());
});
