//! Runs with variants, or with a recorded base.

use trialrun_core::{
    Decision::{Failed, Inconclusive, NotEvaluated, Passed},
    compare::{Compare, Standing},
    internal::{Comparing, Criteria},
    policy::{Mean, Over, SuccessRate},
    record::Outcome,
};

use crate::{
    design::{COT_50, Design, History, System, lowered, real, system},
    driver::conclude,
    runs::{Run, gates, letters, plan, play},
    summary::assert_text,
};

fn compare() -> Compare {
    Compare::new(SuccessRate::of("m")).margin(0.05)
}

/// Systems that are so many points below a real one.
fn lower_by<const N: usize>(drops: [f64; N]) -> Vec<System> {
    drops.map(|drop| lowered(&real(COT_50, 20), drop)).into()
}

/// A whole run in which each variant has one word of letters for each case.
fn scripted(compare: Option<Compare>, variants: &[(&str, String)]) -> Outcome<u32, String> {
    let names = Vec::from_iter(variants.iter().map(|it| it.0.to_owned()));
    let trials = variants[0].1.split_whitespace().map(|word| word.len() as u32);
    let plan = plan(trials).with_variants(names).unwrap();
    let mut comparing = Comparing::default();
    comparing.compare = compare;
    let criteria = Criteria::new(&gates([]), comparing, plan.variants()).unwrap();
    let scripts = variants.iter().flat_map(|it| letters(&it.1.replace(' ', "")));
    let items = scripts.zip(0..).map(|(script, at)| play(&plan, at, script)).collect();
    conclude(&plan, 7, &criteria, &gates([]), items, Vec::new())
}

fn cases(kinds: &[(usize, &str)]) -> String {
    kinds.iter().map(|(count, word)| format!("{word} ").repeat(*count)).collect()
}

fn stopping_points(outcome: &Outcome<u32, String>) -> Vec<Option<u32>> {
    outcome.parts().iter().map(|it| it.result.stopped.and_then(|it| it.decided_at)).collect()
}

#[test]
fn a_run_with_variants_reads_as_one_ranked_table() {
    let (good, fair, poor) = (
        cases(&[(40, "++++")]),
        cases(&[(38, "++++"), (2, "+-+-")]),
        cases(&[(25, "++++"), (15, "x---")]),
    );
    let three = [("main", fair.clone()), ("terse", poor), ("long", good.clone())];
    let twins = [("a", fair.clone()), ("b\x1b[2J", cases(&[(2, "-+-+"), (38, "++++")]))];
    let costs = [("dear", cases(&[(30, "78")])), ("cheap", cases(&[(29, "23"), (1, "2?")]))];
    let cost = Compare::new(Mean::of("m").within(1.0..=9.0)).lower_is_better();
    let outcomes = [
        scripted(Some(compare().baseline("main")), &three),
        scripted(Some(compare().baseline("long").margin(0.03)), &[("long", good), ("main", fair)]),
        scripted(Some(compare()), &three),
        scripted(Some(compare().margin(0.02)), &twins),
        scripted(Some(cost), &costs),
        scripted(None, &three),
        Design::compared(lower_by([0.3, 0.0, 0.15, 0.6]), compare().stop_early()).run(1, 1),
        Design {
            base: Some(real(COT_50, 20)),
            ..Design::compared(lower_by([0.2]), compare().stop_early())
        }
        .run(1, 1),
    ];
    let text = outcomes.map(|outcome| format!("{outcome}\n")).join("---\n");
    assert_text(&text, include_str!("text/variants.txt"));
}

#[test]
fn each_variant_stops_when_its_own_verdict_is_known() {
    let outcome =
        Design::compared(lower_by([0.0, 0.5, 0.0]), compare().baseline("v0").stop_early())
            .run(1, 1);
    let decisions = Vec::from_iter(outcome.variants.iter().map(Outcome::decision));
    assert_eq!((outcome.decision(), decisions), (Failed, vec![NotEvaluated, Failed, Passed]));
    let [Some(baseline), Some(broken), Some(same)] = stopping_points(&outcome)[..] else {
        panic!("{outcome}")
    };
    assert!(broken < 50 && broken < same && same == baseline, "{outcome}");
    assert!(outcome.variants[1].items().len() as u32 <= broken + 2);
}

#[test]
fn a_gate_of_a_fixed_size_keeps_a_variant_running_unless_it_has_failed() {
    let mut design =
        Design::compared(lower_by([0.0, 0.5, 0.0]), compare().baseline("v0").stop_early());
    design.gates.push(SuccessRate::of("m").at_least(0.5));
    let outcome = design.run(1, 1);
    assert!(matches!(stopping_points(&outcome)[..], [None, Some(_), None]), "{outcome}");
    assert_eq!(
        Vec::from_iter(outcome.variants.iter().map(Outcome::decision)),
        [Passed, Failed, Passed]
    );
}

#[test]
fn no_verdict_or_stopping_point_depends_on_the_concurrency() {
    let early = || compare().stop_early();
    for design in [
        Design::compared(lower_by([0.0, 0.2, 0.0]), early().baseline("v0")),
        Design::compared(lower_by([0.1, 0.3, 0.0, 0.0]), early()).with(History::True),
        Design {
            base: Some(real(COT_50, 10)),
            unknown: 0.01,
            ..Design::compared(lower_by([0.2]), early())
        },
    ] {
        let judged = |concurrency| {
            let outcome = design.run(3, concurrency);
            (outcome.decision(), outcome.result.reason(), stopping_points(&outcome))
        };
        let first = judged(1);
        assert!(first.2.iter().all(Option::is_some), "{first:?}");
        for concurrency in [2, 7, 64, 5000] {
            assert_eq!(judged(concurrency), first);
        }
    }
}

#[test]
fn variants_that_tie_go_by_the_order_of_listing() {
    let same = || cases(&[(100, "++")]);
    for compare in [compare(), compare().stop_early()] {
        let outcome =
            scripted(Some(compare), &[("z", cases(&[(100, "--")])), ("b", same()), ("a", same())]);
        let rows = &outcome.result.ranking().unwrap().variants;
        let standings = Vec::from_iter(rows.iter().map(|row| (&*row.name, row.standing)));
        assert_eq!(
            standings,
            [("b", Standing::Best), ("a", Standing::Remaining), ("z", Standing::Behind)]
        );
    }
}

#[test]
fn errors_and_unknown_trials_of_the_baseline_never_help_a_variant() {
    for compare in [compare(), compare().stop_early()] {
        for (base, expected) in [("xxxx", Inconclusive), ("????", Inconclusive), ("----", Passed)] {
            let main = cases(&[(60, base), (20, "++++"), (20, "++++")]);
            let new = cases(&[(60, "++++"), (20, "----"), (20, "++++")]);
            let outcome =
                scripted(Some(compare.clone().baseline("main")), &[("main", main), ("new", new)]);
            assert_eq!(outcome.decision(), expected, "{outcome}");
        }
    }
}

#[test]
fn variants_that_never_pass_have_no_best() {
    for compare in [compare(), compare().stop_early()] {
        let never = || cases(&[(100, "--")]);
        let outcome = scripted(Some(compare), &[("a", never()), ("b", never())]);
        assert_eq!(outcome.decision(), Inconclusive);
        assert_eq!(outcome.result.ranking().unwrap().winner(), None);
    }
}

#[test]
fn an_early_stop_does_not_pass_on_cases_that_a_recorded_base_never_answered() {
    let mut base = Run::of(&cases(&[(10, "xxxxx"), (30, "+++++")])).outcome(&gates([]));
    base.result.run_id = "base".into();
    for (word, expected) in [("-----", Inconclusive), ("xxxxx", Passed), ("+++++", Passed)] {
        let (plan, mut comparing) = (plan([5; 40]), Comparing::default());
        comparing.compare = Some(compare().stop_early());
        comparing.set_base(&base);
        let criteria = Criteria::new(&gates([]), comparing, &[]).unwrap();
        let scripts = letters(&cases(&[(10, word), (30, "+++++")]).replace(' ', ""));
        let items = scripts.into_iter().zip(0..).map(|(it, at)| play(&plan, at, it)).collect();
        let outcome = conclude(&plan, 7, &criteria, &gates([]), items, Vec::new());
        assert_eq!(outcome.decision(), expected, "{outcome}");
    }
}

#[test]
fn a_recorded_base_that_stopped_early_gives_no_verdict() {
    let stopped =
        Design::gated(real(COT_50, 20), SuccessRate::of("m").at_least(0.78).stop_early()).run(1, 1);
    assert!(stopped.result.stopped.is_some());
    for compare in [compare().margin(0.5), compare().margin(0.5).stop_early()] {
        let (plan, mut comparing) = (plan([4; 50]), Comparing::default());
        comparing.compare = Some(compare);
        comparing.set_base(&stopped);
        let criteria = Criteria::new(&gates([]), comparing, &[]).unwrap();
        assert!(
            criteria.warning(&plan).unwrap().to_string().contains("the base run stopped early")
        );
        let items = (0..200).map(|at| play(&plan, at, letters("+").remove(0))).collect();
        assert_eq!(
            conclude(&plan, 7, &criteria, &gates([]), items, Vec::new()).decision(),
            Inconclusive
        );
    }
}

#[test]
fn a_history_that_cannot_be_used_is_ignored_with_a_note() {
    let gated = |gate| Design::gated(real(COT_50, 5), gate);
    let (fixed, early) =
        (SuccessRate::of("m").at_least(0.8), SuccessRate::of("m").at_least(0.8).stop_early());
    let recorded = Design {
        base: Some(real(COT_50, 5)),
        ..Design::compared(lower_by([0.0]), compare().stop_early())
    };
    for (design, note) in [
        (gated(early.clone()).with(History::True), None),
        (gated(early).with(History::SameSeed), Some("it has this run's seed")),
        (gated(fixed).with(History::True), Some("nothing in this run stops early")),
        (recorded.with(History::True), Some("the pairs that a comparison needs")),
    ] {
        let mut criteria = design.criteria(1);
        let given = criteria.learn_history(&design.plan(), 1).map(|notice| notice.to_string());
        assert_eq!(
            (given.is_some(), criteria.history.is_empty()),
            (note.is_some(), note.is_some())
        );
        assert!(given.unwrap_or_default().contains(note.unwrap_or_default()));
    }
}

#[test]
fn a_forecast_is_near_what_runs_then_take() {
    let gate = |required| SuccessRate::of("m").at_least(required).stop_early();
    for design in [
        Design::gated(real(COT_50, 40), gate(0.7)),
        Design::compared(lower_by([0.0, 0.2]), compare().baseline("v0").stop_early()),
    ] {
        let design = design.with(History::True);
        let (forecast, actual) =
            (design.criteria(1).forecast(&design.plan(), 1).unwrap(), design.simulate(20));
        let ratio = forecast.trials / actual.trials.mean().unwrap();
        assert!((0.5..2.0).contains(&ratio) && forecast.inconclusive < 0.1, "{forecast}\n{actual}");
    }
    let small = Design::gated(system(&[(1, 20, 1.0)]), SuccessRate::of("m").at_least(0.95))
        .with(History::True);
    assert_eq!(
        small.criteria(1).forecast(&small.plan(), 1).unwrap().to_string(),
        "If nothing has changed since the earlier run, this one will take about 20 trials.\n\
         Of simulated runs like it, 100% are inconclusive.\n\
         With 4 times the trials of each case it would usually decide, and take about 80 trials."
    );
}

#[test]
fn a_forecast_allows_for_the_size_and_the_faults_of_a_recorded_base() {
    let base = Run::of(&cases(&[(20, "+-+"), (20, "-+-")])).outcome(&gates([]));
    let forecast = |plan| {
        let mut comparing = Comparing::default();
        comparing.compare = Some(compare());
        comparing.set_base(&base);
        Criteria::new(&gates([]), comparing, &[]).unwrap().forecast(&plan, 1).unwrap()
    };
    let many_trials = forecast(plan([40; 40]));
    assert!(many_trials.passed < 0.5, "{many_trials}");
    assert!(many_trials.to_string().contains("in the base run too"), "{many_trials}");
    let few_cases = forecast(plan([3; 10]));
    assert_eq!((few_cases.passed, few_cases.larger), (0.0, None));
    assert!(few_cases.to_string().contains("lacks or has edited 30 cases"), "{few_cases}");
}

#[test]
fn a_comparison_that_does_not_fit_its_variants_is_refused() {
    let many = Vec::from_iter((0..257).map(|it| it.to_string()));
    for (compare, variants, message) in [
        (compare(), vec!["a"], "needs at least two variants, or a recorded base"),
        (compare().baseline("c"), vec!["a", "b"], r#"no variant is named "c"; there are "a", "b""#),
        (compare(), vec!["a", "a"], r#"the variant name "a" is used twice"#),
        (compare(), vec!["a/b", "A:b"], r#"the file name of a variant "a_b" is used twice"#),
        (compare(), many.iter().map(|it| &**it).collect(), "must be at most 256, not 257"),
        (compare().over(Over::Cases).stop_early(), vec!["a", "b"], "only more cases help it"),
        (compare().over(Over::EachCase), vec!["a", "b"], "over trials or over cases"),
        (Compare::new(Mean::of("m")), vec!["a", "b"], "needs the range of the metric"),
    ] {
        let mut comparing = Comparing::default();
        comparing.compare = Some(compare);
        let variants = Vec::from_iter(variants.into_iter().map(String::from));
        let refusal = Criteria::new(&gates([]), comparing, &variants).unwrap_err().to_string();
        assert!(refusal.ends_with(message), "{refusal}");
    }
}
