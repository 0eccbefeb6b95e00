use serde_json::{Value, json};
use trialrun_core::{
    compare::Compare,
    internal::{BuildItem, Fact, PublicationBuilder},
    policy::{Mean, Method, Over, PolicyResult, SuccessRate, Thresholds, Unknown},
    record::{Metric, Outcome, Usage},
    threshold::QualityGate,
};

use crate::{
    design::{Design, system},
    early_stop::{one_case, sequential},
    runs::{Policies, Run, gates, letters, measured},
};

#[test]
fn foundrys_artifact_is_written_back_equal() {
    let text = include_str!("foundry-artifact.json");
    let outcome: Outcome<Value, Value> = serde_json::from_str(text).unwrap();
    let original: Value = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_value(&outcome).unwrap(), original);
}

fn every_gate() -> Policies {
    let rate = || SuccessRate::of("m").at_least(0.5);
    let huge = Mean::of("m").within(-1e100..=1e100).at_most(1e99);
    let mut policies = gates([
        rate()
            .named("wilson")
            .method(Method::Wilson)
            .min_samples(2)
            .confidence(0.9)
            .unknown(Unknown::CountAsFailure),
        rate().named("cases").over(Over::Cases),
        rate().named("each").over(Over::EachCase),
        rate().named("early").stop_early().optional(),
        SuccessRate::of("m").every_trial().named("observed"),
        SuccessRate::of_task().at_least(0.5),
        huge.named("mean").confidence(1.0 - f64::EPSILON),
    ]);
    policies.push(Box::new(Thresholds::on("absent", QualityGate::new())));
    policies
}

#[test]
fn all_evidence_reads_back_from_the_artifact_and_alone() {
    let early = gates([sequential(0.9), SuccessRate::of("m").at_least(0.5).named("fixed")]);
    let runs =
        ["", "?", "+-x ++t ?p", "12 x9 3"].map(|cases| Run::of(cases).outcome(&every_gate()));
    for outcome in runs.into_iter().chain([one_case(100, "---", &early).outcome(&early)]) {
        let text = serde_json::to_string(&outcome).unwrap();
        let read: Outcome<u32, String> = serde_json::from_str(&text).unwrap();
        assert_eq!(read.result.policies, outcome.result.policies);
        assert_eq!(read.result.stopped, outcome.result.stopped);
        assert!(!text.contains("gateEvidence"));
        for result in outcome.result.policies {
            assert_eq!(result.failure, None);
            let text = serde_json::to_string(&result).unwrap();
            assert_eq!(serde_json::from_str::<PolicyResult>(&text).unwrap(), result);
        }
    }
}

#[test]
fn variants_and_comparisons_read_back_from_the_artifact() {
    let (compare, systems) =
        (Compare::new(SuccessRate::of("m")), [0.2, 0.9].map(|rate| system(&[(9, 9, rate)])));
    let recorded = Design {
        base: Some(systems[0].clone()),
        ..Design::compared([systems[1].clone()], compare.clone())
    };
    for design in [
        recorded,
        Design::compared(systems.clone(), compare.clone().stop_early()),
        Design::compared(systems, compare.baseline("v0")),
    ] {
        let outcome = design.run(1, 2);
        let text = serde_json::to_string(&outcome).unwrap();
        let read: Outcome<u32, String> = serde_json::from_str(&text).unwrap();
        assert_eq!(
            (read.to_string(), serde_json::to_string(&read).unwrap()),
            (outcome.to_string(), text)
        );
        assert_eq!((read.result.seed, read.variants.len()), (1, outcome.variants.len()));
    }
}

#[test]
fn only_what_foundry_lacks_goes_in_extensions() {
    let written = |policies| serde_json::to_value(Run::of("++- +x").outcome(&policies)).unwrap();
    assert_eq!(
        written(gates([SuccessRate::of("m").at_least(0.5).method(Method::Wilson)]))
            .get("extensions"),
        None
    );

    let artifact = written(every_gate());
    let gates = artifact["extensions"]["gates"].as_array().unwrap();
    let names = Vec::from_iter(gates.iter().map(|gate| &gate["policy"]));
    assert_eq!(names, ["cases", "each", "early", "observed", "task", "mean"]);
    assert_eq!(artifact["result"]["policyResults"][1]["statisticalEvidence"], Value::Null);
    assert_eq!(
        artifact["result"]["policyResults"][0]["statisticalEvidence"]["executionFailureCount"],
        1
    );
    let expected = json!({
        "rule": {
            "quantity": { "rate": { "metric": "m" } }, "bound": { "atLeast": 1.0 },
            "over": "trials", "method": "observed", "confidence": 0.95, "minSamples": 1,
            "unknown": "inconclusive", "stopEarly": false,
        },
        "counts": {
            "statuses": [4, 1, 0, 0, 0, 0], "attempts": 5,
            "tally": { "successes": 3, "failures": 2 }, "unknown": 0,
        },
        "samples": 5, "estimate": 0.6, "interval": null, "partial": false, "detail": null,
    });
    assert_eq!(gates[3]["evidence"], expected);
}

#[test]
fn an_early_stop_is_recorded() {
    let policies = gates([sequential(0.9)]);
    let artifact = serde_json::to_value(one_case(100, "", &policies).outcome(&policies)).unwrap();
    assert_eq!(
        artifact["extensions"]["earlyStop"],
        json!({ "planned": 100, "ran": 55, "decidedAt": 55 })
    );
}

#[test]
fn evidence_that_fits_no_policy_is_refused() {
    let sound = serde_json::to_value(Run::of("+").outcome(&every_gate())).unwrap();
    let wilson = sound["result"]["policyResults"][0]["statisticalEvidence"].clone();
    for (pointer, value, message) in [
        ("/extensions/gates/0/policy", json!("nobody"), "has evidence twice, or is absent"),
        ("/extensions/gates/0/policy", json!("wilson"), "has evidence twice, or is absent"),
        ("/result/policyResults/7/statisticalEvidence", wilson, "two kinds of evidence"),
    ] {
        let mut artifact = sound.clone();
        *artifact.pointer_mut(pointer).unwrap() = value;
        let refusal = serde_json::from_value::<Outcome<u32, String>>(artifact).unwrap_err();
        assert!(refusal.to_string().contains(message), "{refusal}");
    }
}

/// A retry with usage on both attempts and on the evaluation, infinite metrics, and an idle sink.
fn with_rare_parts() -> Outcome<u32, String> {
    let spending = |fact, tokens| match fact {
        Fact::Attempted(mut attempt, output) => {
            attempt.usage = Some(Box::new(Usage::tokens(tokens, 0)));
            Fact::Attempted(attempt, output)
        }
        other => other,
    };
    let metrics = [Metric::new("high", f64::INFINITY), Metric::new("low", f64::NEG_INFINITY)];
    let mut script = [letters("x").remove(0), measured(metrics)].concat();
    script = script.into_iter().zip(1..).map(|(fact, tokens)| spending(fact, tokens)).collect();
    script.push(Fact::Spent(Usage::tokens(7, 0)));
    let mut outcome = Run::scripted(vec![vec![script, letters("x").remove(0)]]).outcome(&vec![]);
    outcome.sinks.push(PublicationBuilder::of_sink("idle".into(), true).finish());
    outcome
}

#[test]
fn usage_infinities_and_idle_sinks_read_back() {
    let outcome = with_rare_parts();
    let read: Outcome<u32, String> = serde_json::from_value(json!(outcome)).unwrap();
    assert_eq!(
        (read.items()[0].facts(), &read.sinks),
        (outcome.items()[0].facts(), &outcome.sinks)
    );
    assert_eq!(read.result.usage(), Usage::tokens(10, 0));
}

#[test]
fn an_artifact_that_contradicts_itself_is_refused() {
    for (pointer, value, message) in [
        ("/schemaVersion", json!(5), "the schema version is 5, not 4"),
        ("/result/items", json!(5), "expected an array of items"),
        ("/result/items/1/sequence", json!(0), "item 0 is out of order"),
        ("/result/items/1/status", json!("succeeded"), "item 1 has a status that does not follow"),
        ("/extensions/usage/0/attemptNumber", json!(3), "an item or attempt of 0 that is absent"),
    ] {
        let mut artifact = json!(with_rare_parts());
        *artifact.pointer_mut(pointer).unwrap() = value;
        let refusal = serde_json::from_value::<Outcome<u32, String>>(artifact).unwrap_err();
        assert!(refusal.to_string().contains(message), "{refusal}");
    }
}
