//! Sample runs whose cases and outputs are hard to read: conversations, Markdown and long texts.

use serde_json::{Value, json, value::RawValue};
use trialrun::{Case, Cases, Experiment, Json, Metric, Options, Outcome, Usage, sim::Sim};

pub(crate) type Run = Outcome<Json, Json>;

const MARKDOWN: &str = "## Your options\n\nTwo flights are **free to change**, and 2 * 3 * 4 is 24.\n\n\
    1. Keep `HAT170`\n2. Move to [another](https://example.com) <img src=x onerror=\"window.ran=1\">\n\n\
    | Flight | Price |\n|---|---|\n| HAT170 | $120 |\n\n```sh\n# no heading\nbook --now\n```";

/// As Python's `json.dumps` writes it, with an escape for all that is not ASCII.
fn dumps(value: &Value) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    value.to_string().encode_utf16().map(escaped).collect()
}

fn from_python(value: &Value) -> Json {
    RawValue::from_string(dumps(value)).unwrap().into()
}

/// Each case has two trials, of which the second is wrong. `output` gets its ID and the trial's number.
fn run(cases: Vec<(String, Value)>, output: impl Fn(&str, u32) -> Value) -> Run {
    let cases = cases.into_iter().map(|(id, value)| Case::new(id, from_python(&value)));
    let experiment = Experiment::new("agent", Cases::new("tasks.jsonl", cases))
        .trials(2)
        .task(async |trial| {
            trial.report(Usage::tokens(3, 1).cost(0.000_000_4));
            Ok(from_python(&output(trial.case_id(), trial.index())))
        })
        .metric(|_, output: &Json| {
            Metric::new("correct", !output.text().unwrap().contains("wrong"))
                .because("by the rules")
        });
    Sim::new(1).run(experiment, Options::new("agent", 1)).unwrap()
}

fn answer(trial: u32) -> &'static str {
    if trial == 1 { "The right answer." } else { "The wrong answer." }
}

fn open_ai(log: &str, answer: &str) -> Value {
    let arguments = dumps(&json!({"name": "予約", "number": 12_345_678_901_234_567_891_u64}));
    let call = json!({"name": "find_booking", "arguments": arguments});
    json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Change Janet’s flight."},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "c1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "c1", "content": dumps(&json!({"log": log}))},
        {"role": "assistant", "content": answer, "latency": 0.25},
    ])
}

fn anthropic(answer: &str) -> Value {
    json!({"reward": 1, "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Change my flight."}]},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "I need the booking.", "signature": "abc"},
            {"type": "tool_use", "id": "t1", "name": "find_booking", "input": {"name": "Janet"}},
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "t1", "is_error": true, "content": [{"type": "text", "text": "No such booking."}]},
        ]},
        {"role": "assistant", "content": [{"type": "text", "text": answer}]},
    ]})
}

pub(crate) fn conversations() -> Run {
    let prefix = "tests/integration/booking/test_changes.py::TestChanges::test_change_of_flight";
    let ids = ["openai", "anthropic", "markdown", "printed", "long", "hebrew", "17", "170"];
    let long_ids = [format!("{prefix}[first]"), format!("{prefix}[second]")];
    let cut_ids = ["a", "b"].map(|middle| format!("{0}{middle}{0}", "x".repeat(150)));
    let ids = ids.map(String::from).into_iter().chain(long_ids).chain(cut_ids);
    let cases = ids.map(|id| {
        let context = if id == "long" { "Some context. ".repeat(2000) } else { "None.".into() };
        let question = format!("What about {id}?");
        (id, json!({"context": context, "question": question, "expected": answer(1)}))
    });
    run(cases.collect(), |id, trial| match id {
        "openai" => open_ai("Found \u{1b}[31mit\u{1b}[0m\u{202e}.", answer(trial)),
        "anthropic" => anthropic(answer(trial)),
        "markdown" => format!("{}\n\n{}", [MARKDOWN; 8].join("\n\n"), answer(trial)).into(),
        "printed" => dumps(&json!({"city": "Zürich 😀", "said": answer(trial)})).into(),
        "long" => open_ai(&"A line of the log.\n".repeat(1300), answer(trial)),
        "hebrew" => format!("שלום עולם!\n{}", answer(trial)).into(),
        _ => answer(trial).into(),
    })
}

/// Outputs for which no page has room.
pub(crate) fn huge() -> Run {
    let log = "A line of the log.\n".repeat(100_000);
    let cases = ["chat", "text"].map(|id| (id.into(), Value::Null));
    run(cases.into(), |id, trial| match id {
        "chat" => open_ai(&log, answer(trial)),
        _ => format!("The start. {log}{}", answer(trial)).into(),
    })
}
