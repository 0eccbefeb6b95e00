//! Outputs that are, or that hold, a list of messages with roles.

use serde_json::Value;

/// What the assistant said last, if `json` is a list of messages with roles.
///
/// ```
/// let turns = r#"[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]"#;
/// assert_eq!(trialrun_providers::check::last_reply(turns).as_deref(), Some("Hello"));
/// ```
pub fn last_reply(json: &str) -> Option<String> {
    let Value::Array(messages) = parse(json)? else { return None };
    match &messages.iter().rfind(|message| message["role"] == "assistant")?["content"] {
        Value::String(text) => Some(text.clone()),
        Value::Array(parts) => {
            let texts = Vec::from_iter(parts.iter().filter_map(|part| part["text"].as_str()));
            (!texts.is_empty()).then(|| texts.join("\n"))
        }
        _ => None,
    }
}

/// If `json` has messages that the assistant did not write: the same JSON without them.
pub(super) fn without_other_speakers(json: &str) -> Option<String> {
    let mut value = parse(json)?;
    drop_other_speakers(&mut value).then(|| value.to_string())
}

fn parse(json: &str) -> Option<Value> {
    json.contains("\"role\"").then(|| serde_json::from_str(json).ok())?
}

/// Says whether there were any.
fn drop_other_speakers(value: &mut Value) -> bool {
    let is_told = |message: &Value| {
        matches!(
            message["role"].as_str(),
            Some("system" | "developer" | "user" | "tool" | "function")
        ) && message.get("content").is_some()
            || message["type"] == "function_call_output"
    };
    match value {
        Value::Array(items) => {
            let count = items.len();
            items.retain(|item| !is_told(item));
            items.len() < count
        }
        Value::Object(fields) => {
            fields.values_mut().fold(false, |any, it| any | drop_other_speakers(it))
        }
        _ => false,
    }
}
