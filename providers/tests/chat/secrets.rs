use serde_json::{Value, json};
use trialrun_providers::secrets::Secrets;

use crate::{
    client::ask,
    model,
    server::{Answer, Server},
};

/// What every spelling of [`KEY`] keeps.
const TELLTALE: &str = "0123456789";
const KEY: &str = "sk-a/b+c=0123456789";

/// As plain text, and as PHP, .NET, a fussy encoder and a URL would have it.
const SPELLINGS: [&str; 5] = [
    KEY,
    r"sk-a\/b+c=0123456789",
    r"sk-a/b\u002Bc=0123456789",
    r"\u0073k\u002da/b+c\u003d0123456789",
    "sk-a%2Fb%2bc%3D0123456789",
];

#[test]
fn an_echoed_key_is_in_no_reply_or_error_however_it_is_spelt() {
    for spelling in SPELLINGS {
        let arguments = format!(r#"{{"key":"{spelling}"}}"#);
        let calls = json!([{ "id": "KEY", "function": { "name": "f", "arguments": arguments } }]);
        let message = json!({ "content": "you sent KEY", "reasoning": "KEY", "tool_calls": calls });
        let bodies = [
            (200, json!({ "id": "KEY", "choices": [{ "message": message }] })),
            (200, json!({ "choices": "KEY" })),
            (401, json!({ "error": { "message": "KEY is wrong" } })),
            (401, json!({ "detail": ["KEY"] })),
            (500, json!({ "error": { "message": arguments } })),
            (307, json!(null)),
        ];
        let servers = bodies.map(|(status, body)| {
            let answer = Answer::new(status, body.to_string().replace("KEY", spelling))
                .header("x-request-id", spelling)
                .header("location", &format!("/login?key={spelling}"));
            Server::script([answer])
        });
        let models = servers.each_ref().map(|server| model(server).key(KEY).unwrap());
        let results = models.each_ref().map(|model| ask(model, "?"));
        for shown in results.iter().map(|result| format!("{models:?} {result:?}")) {
            assert!(shown.contains("[redacted]") && !shown.contains(TELLTALE), "{shown}");
        }
        let reply = results[0].as_ref().unwrap();
        assert_eq!(reply.text(), "you sent [redacted]");
        assert_eq!(reply.message.tool_calls[0].arguments, r#"{"key":"[redacted]"}"#);
    }
}

#[test]
fn a_placeholder_key_leaves_answers_alone() {
    let server = Server::script([Answer::chat("ask me anything"), Answer::new(401, "anything?")]);
    let model = model(&server).key("anything").unwrap();
    assert_eq!(ask(&model, "?").unwrap().text(), "ask me anything");
    assert!(ask(&model, "?").unwrap_err().message().ends_with("[redacted]?"));
}

#[test]
fn json_stays_json_at_any_depth() {
    let long = "long ".repeat(1000) + "end";
    for secret in ["two\nlines\t", r#"a"quote\slash"#, "é and a 🔑.*", "never after a break", &long]
    {
        let secrets = Secrets::new(["short", &secret[..8], secret]);
        let [mut text, mut clean] = [secret.trim(), "[redacted]"].map(|it| format!("short {it}."));
        for _ in 0..3 {
            assert_eq!(secrets.text(&text), clean);
            [text, clean] = [text, clean].map(|it| json!([it]).to_string());
        }
    }
    let secrets = Secrets::new(["never after a break", "0123456 é🔑"]);
    for text in [r#""\never after a break""#, r#""0123456 \u00E9\ud83d\udd11""#] {
        assert_eq!(serde_json::from_str::<Value>(&secrets.text(text)).unwrap(), "[redacted]");
    }
}
