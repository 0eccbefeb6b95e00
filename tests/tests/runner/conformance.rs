//! The scenarios that were recorded from Foundry.

use std::fs;

use serde_json::Value;
use trialrun_tests::{host::Host, scenario};

/// Where `got` first differs from `want`, in which `"*"` stands for anything but `null`.
fn difference(want: &Value, got: &Value, path: &str) -> Option<String> {
    let is_same = match (want, got) {
        (Value::String(any), _) if any == "*" => !got.is_null(),
        (Value::Object(want), Value::Object(got)) if want.keys().eq(got.keys()) => {
            return want
                .iter()
                .find_map(|(key, want)| difference(want, &got[key], &format!("{path}.{key}")));
        }
        (Value::Array(want), Value::Array(got)) if want.len() == got.len() => {
            let mut pairs = want.iter().zip(got).enumerate();
            return pairs.find_map(|(index, (want, got))| {
                difference(want, got, &format!("{path}[{index}]"))
            });
        }
        (Value::Number(want), Value::Number(got)) if want.is_f64() || got.is_f64() => {
            let [want, got] = [want, got].map(|number| number.as_f64().unwrap());
            (want - got).abs() <= 1e-8 * want.abs().max(1.0)
        }
        _ => want == got,
    };
    (!is_same).then(|| format!("{path}: expected {want}, got {got}"))
}

#[test]
fn every_named_scenario_plays_as_it_was_recorded() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/conformance/named")).unwrap();
    let mut played = 0;
    for path in files.map(|entry| entry.unwrap().path()) {
        let case: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        for parallel in [false, true] {
            let script = serde_json::from_value(case["scenario"].clone()).unwrap();
            let observed =
                serde_json::to_value(scenario::play(script, Host::Sim, parallel)).unwrap();
            let difference = difference(&case["expected"], &observed, "$");
            assert_eq!(difference, None, "{}, parallel: {parallel}", path.display());
        }
        played += 1;
    }
    assert_eq!(played, 104);
}
