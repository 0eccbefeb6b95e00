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

#[test]
fn a_value_is_found_in_other_encodings() {
    let secrets = Secrets::new(["p<ss w&rd/é?>>~9137"]);
    for (text, clean) in [
        ("cDxzcyB3JnJkL8OpPz4+fjkxMzc=", "[redacted]c="),
        ("cDxzcyB3JnJkL8OpPz4-fjkxMzc", "[redacted]c"),
        ("Basic bWU6cDxzcyB3JnJkL8OpPz4+fjkxMzc=", "Basic bWU6[redacted]c="),
        ("Basic YXBpOnA8c3MgdyZyZC/DqT8+Pn45MTM3", "Basic YXBpOn[redacted]"),
        ("Basic dXNlcjpwPHNzIHcmcmQvw6k/Pj5+OTEzNw==", "Basic dXNlcjp[redacted]w=="),
        ("0x703c737320772672642fc3a93f3e3e7e39313337", "0x[redacted]"),
        ("703C737320772672642FC3A93F3E3E7E39313337", "[redacted]"),
        ("a=p%3Css+w%26rd%2F%C3%A9%3F%3E%3E~9137&b", "a=[redacted]&b"),
        ("p%253Css%2520w%2526rd%252F%25C3%25A9%253F%253E%253E~9137", "[redacted]"),
        ("&lt;p&lt;ss w&amp;rd&#x2F;&#233;?&gt;&gt;~9137&gt;", "&lt;[redacted]&gt;"),
        (r"b'p<ss w&rd/\xc3\xa9?>>~9137\n'", r"b'[redacted]\n'"),
        (r"100% \q \ud83d &x; p<ss \u00e9 %c3\", r"100% \q \ud83d &x; p<ss \u00e9 %c3\"),
    ] {
        assert_eq!(secrets.text(text), clean);
    }
}

#[test]
fn any_16_bytes_of_a_long_value_are_found() {
    let value =
        String::from_iter((0..5000u64).map(|n| format!("{:09x}", n.pow(3) * 7919 % (1 << 36))));
    let secrets = Secrets::new([&value]);
    for start in (0..20).chain(value.len() - 36..=value.len() - 16) {
        assert_eq!(secrets.text(&format!("<{}>", &value[start..][..16])), "<[redacted]>");
        assert_eq!(secrets.message(&format!("<{}>", &value[start..][..8])), "<[redacted]>");
        assert_eq!(secrets.found_in(&value[start..][..15]), [""; 0]);
    }
}

#[test]
fn a_key_of_a_known_form_is_found_and_other_text_is_not() {
    const RANDOM: &str = "Zq8w7E6r5T4y3U2i1O0pAsDfGhJkLm9nBvCx";
    let secrets = Secrets::default().with_known_forms();
    let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} RSA PRIVATE KEY-----"));
    let keys = [
        format!("sk-proj-{RANDOM}"),
        format!("sk-{}", "0f9e8d7c".repeat(4)),
        format!("ghp_{RANDOM}"),
        format!("gsk_{RANDOM}"),
        format!("AKIA{}", RANDOM[..16].to_uppercase()),
        format!("AIza{}", &RANDOM[..35]),
        format!("eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.{RANDOM}"),
        format!("hooks.slack.com/services/T01/B02/{RANDOM}"),
        format!("{begin}\n{RANDOM}\nAb==\n{end}"),
        format!("{begin}\nweb-1 | {RANDOM}\nweb-1 | {end}"),
        format!("{begin}\n{RANDOM}\n{RANDOM}"),
    ];
    for key in keys {
        for before in ["", "key=", "task-", "\n", "\u{1b}[31m", "Bearer%20", "\u{1}"] {
            let [text, clean] = [&key, "[redacted]"].map(|it| format!("{before}{it}'"));
            assert_eq!(secrets.text(&text), clean);
            assert_eq!(secrets.text(&json!(text).to_string()), json!(clean).to_string());
        }
    }
    for text in [
        format!("task-{RANDOM} {RANDOM} chatcmpl-{RANDOM}"),
        format!("It starts with {begin} and ends with {end}."),
        format!("{begin}\n...\n{end}"),
        "123e4567-e89b-12d3-a456-426614174000 da39a3ee5e6b4b0d3255bfef95601890afd80709".into(),
        "sk-learn-classification-example hf_hub_download sk-your-api-key-goes-here".into(),
        format!("sk-{} AKIAIOSFODNN7EXAMPLE", "x".repeat(48)),
    ] {
        assert_eq!(secrets.text(&text), text);
    }
}

#[test]
fn the_random_values_of_cookies_are_found() {
    let secrets = Secrets::default().with_known_forms();
    for value in ["MuYIYmDlNfcZhMbgmqfgDzoR", "s%3Ak2j4h5g6f7d8s9a0q1w2.Ab/c+d=="] {
        for header in [
            "Set-Cookie: sessionid=@; Domain=averylongnameofacompany.example; Path=/\nid=a1b2c3d4e5f6",
            "cookie: theme=dark; a=@; b=@",
            "Cookie: a=\"@\"; b=@",
            "{'Set-Cookie': 'a=@; HttpOnly', 'ETag': 'x=9f8e7d6c5b4a3928'}",
            "[(b'set-cookie', b'a=@')]",
            r#"{"set-cookie": ["a=@"], "next": "id=9f8e7d6c5b4a3928"}"#,
        ] {
            let [text, clean] = [value, "[redacted]"].map(|it| header.replace('@', it));
            assert_eq!(secrets.text(&text), clean);
            assert_eq!(secrets.text(&json!(text).to_string()), json!(clean).to_string());
        }
    }
    for text in ["Set-Cookie: id=abc123; Max-Age=31536000", "Cookie: sid=YOUR_SESSION_ID_HERE"] {
        assert_eq!(secrets.text(text), text);
    }
}
