//! The forms that a reply takes on different servers.

use serde_json::json;
use trialrun::{Error, ErrorKind, Usage};
use trialrun_providers::chat::Reply;

use crate::{
    client::ask,
    model,
    server::{Answer, Server},
};

fn read(answer: Answer) -> Result<Reply, Error> {
    ask(&model(&Server::script([answer, Answer::chat("{}")])), "?")
}

#[test]
fn partial_text_beside_an_error_is_a_failed_attempt() {
    let message = json!({ "content": "The answer is 4" });
    let choice = json!({ "message": message, "error": { "code": 502, "message": "it fell over" } });
    let table = [
        (Answer::choice(message.clone(), "insufficient_system_resource"), "insufficient_system"),
        (Answer::choice(message.clone(), "abort"), "abort"),
        (Answer::choice(message, "error"), "error"),
        (Answer::new(200, json!({ "choices": [choice] })), "200: it fell over"),
    ];
    for (answer, words) in table {
        let error = read(answer).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Ordinary && error.message().contains(words),
            "{error:?}"
        );
    }
}

#[test]
fn reasoning_is_kept_apart_from_the_answer() {
    let text = |text| json!({ "type": "text", "text": text });
    let parts = json!([{ "type": "thinking", "thinking": [text("hm")] }, text("Pa"), text("ris")]);
    let table = [
        (parts, Some("hm"), "Paris"),
        (json!("\n<think>hm</think>\n\nParis"), Some("hm"), "Paris"),
        (json!("hm\r\n</think>\r\n\r\nParis"), Some("hm"), "Paris"),
        (json!("<think>Paris, or"), Some("Paris, or"), ""),
        (json!("<think>\n\n</think>\n\nParis"), None, "Paris"),
        (json!("Write <think> and </think>."), None, "Write <think> and </think>."),
    ];
    for (content, reasoning, answer) in table {
        let reply = read(Answer::choice(json!({ "content": content }), "stop")).unwrap();
        assert_eq!((reply.message.reasoning.as_deref(), reply.text()), (reasoning, answer));
    }
    let unfinished = read(Answer::choice(json!({ "content": "<think>Paris, or" }), "length"));
    assert!(unfinished.unwrap_err().message().contains("raise the token limit"));
}

#[test]
fn a_lone_surrogate_loses_no_text() {
    let body = r#"{"choices":[{"message":{"content":"\ud83d \ud83d\uDE00 \\ud83d \ude00"}}]}"#;
    assert_eq!(read(Answer::new(200, body)).unwrap().text(), "\u{fffd} 😀 \\ud83d \u{fffd}");
}

#[test]
fn a_filtered_reply_is_a_refusal_and_a_full_context_cuts_one_off() {
    let filtered =
        json!({ "choices": [{ "finish_reason": "content_filter: PROHIBITED_CONTENT" }] });
    assert!(read(Answer::new(200, filtered)).unwrap().message.refusal.is_some());
    assert!(read(Answer::choice(json!({ "content": "4" }), "model_length")).unwrap().is_cut_off());
}

#[test]
fn tokens_that_are_only_in_the_total_are_output() {
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 105 });
    let body = json!({ "choices": [{ "message": { "content": "4" } }], "usage": usage });
    assert_eq!(read(Answer::new(200, body)).unwrap().usage, Some(Usage::tokens(9, 96)));
}

#[test]
fn a_tools_arguments_may_come_as_an_object() {
    let call = json!({ "id": "c", "function": { "name": "f", "arguments": { "city": "Köln" } } });
    let reply = read(Answer::choice(json!({ "tool_calls": [call] }), "tool_calls")).unwrap();
    assert_eq!(reply.message.tool_calls[0].arguments, r#"{"city":"Köln"}"#);
}
