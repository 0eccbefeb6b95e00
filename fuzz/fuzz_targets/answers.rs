//! The checks that read a number, a letter or a text from an output, on any text.

#![no_main]

use trialrun::{Cases, Experiment, Json, Options, sim::Sim};
use trialrun_providers::check::{Check, Checks};

/// No output can pass both checks of a pair.
const OPPOSITES: [[&str; 2]; 3] = [["18", "7"], ["a", "b"], ["holds", "lacks"]];

fn checks() -> Checks {
    let checks = [
        Check::number("18"),
        Check::number("7"),
        Check::choice("A"),
        Check::choice("B"),
        Check::contains("{{ text }}"),
        Check::not_contains("{{ text }}"),
    ];
    let named = OPPOSITES.as_flattened().iter().zip(checks);
    named.fold(Checks::new(), |all, (name, check)| all.check(name, check.unwrap()).unwrap())
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (text, output) = input.split_once('|').unwrap_or(("18", input));
    let case = Json::new(&serde_json::json!({"text": text})).unwrap();
    let experiment = Experiment::new("answers", Cases::numbered("one", [case]))
        .task(async |_| Ok(Json::new(output)?))
        .evaluator(checks());
    let outcome = Sim::new(0).run(experiment, Options::new("fuzz", 1)).unwrap();
    let passes = |name| outcome.items()[0].metric(name).unwrap().as_bool() == Some(true);
    for pair in OPPOSITES {
        assert_ne!(pair.map(passes), [true; 2], "{pair:?} for {text:?} in {output:?}");
    }
});
