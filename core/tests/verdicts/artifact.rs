use serde_json::Value;
use trialrun_core::record::Outcome;

#[test]
fn foundrys_artifact_is_written_back_equal() {
    let text = include_str!("foundry-artifact.json");
    let outcome: Outcome<Value, Value> = serde_json::from_str(text).unwrap();
    let original: Value = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_value(&outcome).unwrap(), original);
}
