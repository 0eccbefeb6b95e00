use trialrun_core::{
    Decision::{Failed, Inconclusive, NotEvaluated, Passed},
    compare::{Compare, Comparison, Table},
    internal::Fact,
    measure::Quantity,
    plan::{Plan, Shard},
    policy::{Mean, Over, SuccessRate, Unknown},
    record::{Case, Outcome, Usage},
    stats::t_quantile,
};

use crate::{
    early_stop::{one_case, sequential},
    runs::{Run, assert_near, gates, letters},
    summary::assert_text,
};

fn rate() -> Compare {
    Compare::new(SuccessRate::of("m"))
}

fn mean() -> Compare {
    Compare::new(Mean::of("m").within(1.0..=9.0))
}

fn between(compare: Compare, base: Run, new: Run) -> Comparison {
    compare.between(&base.outcome(&gates([])), &renamed(new.outcome(&gates([])))).unwrap()
}

/// The runs of these tests all have one ID and start time, which would make them the same run.
fn renamed(mut outcome: Outcome<u32, String>) -> Outcome<u32, String> {
    outcome.result.run_id = "new".into();
    outcome
}

/// So many cases that went from one word of letters to another.
fn paired(compare: Compare, pairs: &[(usize, &str, &str)]) -> Comparison {
    let base = String::from_iter(pairs.iter().map(|(n, base, _)| format!("{base} ").repeat(*n)));
    let new = String::from_iter(pairs.iter().map(|(n, _, new)| format!("{new} ").repeat(*n)));
    between(compare, Run::of(&base), Run::of(&new))
}

#[test]
fn gsm8k_has_its_paired_test() {
    let pairs = [(306, "+", "+"), (209, "+", "-"), (152, "-", "+"), (652, "-", "-")];
    let comparison = paired(rate(), &pairs);
    let table = Table { both: 306, base_only: 209, new_only: 152, neither: 652 };
    assert_eq!((comparison.table, comparison.cases), (Some(table), 1319));
    assert_near(table.p_value(), 0.00315066, 5e-9);
    assert_near(comparison.difference().unwrap(), -57.0 / 1319.0, 1e-12);
}

#[test]
fn identical_runs_still_leave_room_for_doubt() {
    let comparison = paired(rate(), &[(20, "+-", "-+")]);
    assert_near(comparison.other_cases.unwrap().lower, -0.130053, 1e-6);
    assert_near(comparison.other_cases.unwrap().upper, 0.130053, 1e-6);
    assert_eq!((comparison.table, comparison.changes), (None, vec![]));
    let comparison = paired(mean(), &[(20, "3", "3")]);
    assert_near(comparison.other_cases.unwrap().lower, -8.0 * 0.130053, 1e-5);
    assert_near(comparison.interval.unwrap().lower, -8.0 * 20f64.ln() / 20.0, 1e-9);
    assert_eq!(comparison.table, None);
    assert_eq!(paired(rate(), &[(5, "+", "+"), (1, "++", "+"), (5, "+", "+")]).table, None);
}

#[test]
fn the_change_on_these_cases_has_the_stratified_interval() {
    let half_width = |variance: f64, freedom| {
        let (g, t) = (20f64.ln() / 40.0, t_quantile(0.95, freedom));
        (g + (g * g + 4.0 * t * t * variance).sqrt()) / 2.0
    };
    let (base, new) = (
        || Run::of(&"+- ".repeat(20)).outcome(&gates([])),
        || renamed(Run::of(&"-+ ".repeat(20)).outcome(&gates([]))),
    );
    let mut other_seed = new();
    other_seed.result.seed += 1;
    // A case's variance is 0.5 in each run, and that of its two differences is 2.
    for (new, expected) in
        [(other_seed, half_width(0.5 / 20.0, 40)), (new(), half_width(1.0 / 20.0, 20))]
    {
        assert_near(rate().between(&base(), &new).unwrap().interval.unwrap().upper, expected, 1e-9);
    }
}

#[test]
fn the_regression_gate_goes_by_the_interval() {
    let strict = rate().margin(0.3).unknown(Unknown::CountAsFailure);
    let cost = || mean().lower_is_better().margin(2.0);
    for (compare, pairs, expected) in [
        (rate(), &[(20, "+", "-")][..], NotEvaluated),
        (rate().margin(0.150), &[(20, "+", "+")], Passed),
        (rate().margin(0.149), &[(20, "+", "+")], Inconclusive),
        (rate().margin(0.149).confidence(0.9), &[(20, "+", "+")], Passed),
        (rate().margin(0.131).over(Over::Cases), &[(20, "+", "+")], Passed),
        (rate().margin(0.130).over(Over::Cases), &[(20, "+", "+")], Inconclusive),
        (rate().margin(0.05), &[(20, "+++", "+++")], Passed),
        (rate().margin(0.05).over(Over::Cases), &[(20, "+++", "+++")], Inconclusive),
        (rate().margin(0.0), &[(20, "-", "+")], Passed),
        (rate().margin(0.1), &[(20, "+", "x")], Failed),
        (rate().margin(0.9), &[(1, "+", "+")], Inconclusive),
        (rate().margin(0.3), &[(20, "+", "+"), (1, "+", "?")], Passed),
        (rate().margin(0.3), &[(20, "+", "+"), (5, "+", "?")], Inconclusive),
        (rate().margin(0.3), &[(20, "+", "+"), (5, "?", "-")], Inconclusive),
        (strict, &[(20, "+", "+"), (1, "+", "?")], Passed),
        (mean().margin(2.0), &[(20, "7", "2")], Failed),
        (cost(), &[(20, "7", "2")], Passed),
        (cost(), &[(20, "2", "2")], Passed),
        (cost(), &[(20, "2", "t")], Failed),
    ] {
        assert_eq!(paired(compare.clone(), pairs).decision, expected, "{compare:?} {pairs:?}");
    }
}

#[test]
fn an_unknown_never_helps_a_comparison_to_pass() {
    let compares = [(rate(), "-+"), (mean(), "19"), (mean().lower_is_better(), "91")];
    for (compare, ends) in compares {
        let (compare, (worst, best)) =
            (compare.margin(0.3).unknown(Unknown::CountAsFailure), ends.split_at(1));
        // The best value is no regression, whatever the base's unknown trials were.
        for (value, expected) in [(worst, Inconclusive), (best, Passed)] {
            for unknown in ["?", "n", "p"] {
                for base in [unknown, &format!("{value}{unknown}")] {
                    let comparison = paired(compare.clone(), &[(200, base, value)]);
                    assert_eq!((comparison.decision, comparison.unscored), (expected, 200));
                }
            }
        }
    }
}

#[test]
fn runs_whose_judge_was_down_are_not_compared_by_whether_they_gave_outputs() {
    let run = || Run::of(&"? ".repeat(50));
    let compare = Compare::new(Quantity::success(&run().items)).margin(0.3);
    assert_eq!(between(compare, run(), run()).decision, Inconclusive);
}

#[test]
fn a_comparison_reads_as_a_summary() {
    let run = |cases: &[(&str, u32)], trials| {
        let cases = cases.iter().map(|&(id, value)| Case::new(id, value)).collect();
        Run::planned(Plan::new(cases, 1).unwrap(), letters(trials))
    };
    let base = run(&[("z", 0), ("a", 1), ("b", 2), ("c", 3), ("\x1b[2J", 4)], "++-++");
    let new = run(&[("c", 3), ("b", 9), ("new", 0), ("a", 1)], "-+++");
    let policies = gates([sequential(0.9)]);
    let stopped = one_case(100, "", &policies).outcome(&policies);
    let whole = renamed(Run::of("+").outcome(&policies));
    let comparisons = [
        between(rate().margin(0.05), base, new),
        paired(
            rate().margin(0.05),
            &[(1, "++++", "+++-"), (6, "++", "--"), (1, "+-", "++"), (1, "-", "+")],
        ),
        paired(rate().margin(0.2), &[(20, "+", "+")]),
        paired(rate().margin(0.0), &[(20, "++", "++")]),
        paired(mean().lower_is_better().margin(1.0), &[(3, "2", "8"), (1, "5", "4")]),
        paired(mean(), &[(2, "2", "2")]),
        paired(Compare::new(Mean::of("m")), &[(2, "2", "2")]),
        paired(rate().margin(0.1), &[(1, "++", "+?")]),
        between(rate().margin(0.1), Run::of("+"), Run::of(&"+ ".repeat(6))),
        between(rate().margin(0.1), Run::of(&"n ".repeat(7)), Run::of("n")),
        rate().margin(0.1).between(&whole, &stopped).unwrap(),
        rate().between(&stopped, &whole).unwrap(),
    ];
    let text = comparisons.map(|comparison| format!("{comparison}\n")).join("---\n");
    assert_text(&text, include_str!("text/comparisons.txt"));
}

#[test]
fn a_run_that_stopped_early_is_no_basis_for_a_verdict() {
    let policies = gates([sequential(0.9)]);
    let mut stopped = renamed(Run::of(&"+ ".repeat(100)).outcome(&policies));
    let compare =
        |new: &_| rate().margin(0.5).between(&Run::of(&"+ ".repeat(100)).outcome(&gates([])), new);
    let comparison = compare(&stopped).unwrap();
    assert_eq!(
        (comparison.decision, comparison.interval, comparison.table),
        (Inconclusive, None, None)
    );
    stopped.result.stopped = None;
    assert_eq!(compare(&stopped).unwrap().decision, Passed);
}

#[test]
fn bad_settings_are_refused() {
    let outcome = Run::of("+").outcome(&gates([]));
    for (compare, message) in [
        (rate().margin(-0.1), "for five points, not -0.1"),
        (rate().margin(5.0), "for five points, not 5"),
        (mean().margin(8.0), "less than the width of the range, not 8"),
        (rate().confidence(0.0), "above 0.5 and below 1, not 0"),
        (rate().lower_is_better(), "a lower success rate cannot be the better one"),
        (Compare::new(Mean::of("m")).margin(0.1), "needs the range of the metric"),
        (Compare::new(Mean::of("")), "the metric name is blank"),
    ] {
        let refusal = compare.between(&outcome, &outcome).unwrap_err().to_string();
        assert!(refusal.ends_with(message), "{refusal}");
    }
}

#[test]
fn changes_are_ordered_by_their_difference_and_not_their_ratio() {
    let changes = paired(mean(), &[(1, "2", "1"), (1, "9", "6")]).changes;
    assert_eq!(Vec::from_iter(changes.iter().map(|change| change.base)), [9.0, 2.0]);
}

#[test]
fn the_cases_that_would_settle_it_depend_on_the_width_of_the_range_alone() {
    let needed = |range, base, new| {
        let compare = Compare::new(Mean::of("m").within(range)).margin(0.5);
        paired(compare, &[(3, base, new), (3, new, base)]).cases_to_settle().unwrap()
    };
    assert_eq!(needed(0.0..=4.0, "1", "2"), needed(5.0..=9.0, "6", "7"));
    let failing = |range, base, new| {
        let compare = Compare::new(Mean::of("m").within(range)).margin(0.5);
        paired(compare, &[(3, base, new), (1, new, new)]).cases_to_settle().unwrap()
    };
    assert_eq!(failing(0.0..=4.0, "2", "1"), failing(5.0..=9.0, "7", "6"));
}

#[test]
fn a_shard_or_the_base_run_itself_is_refused() {
    let run = || Run::of(&"+ ".repeat(100)).outcome(&gates([]));
    let mut shard = renamed(run());
    shard.result.shard = Some(Shard { index: 1, count: 4 });
    for (base, new, message) in [
        (&run(), &run(), "they are the same run"),
        (&run(), &shard, "the new run is only shard 1/4"),
        (&shard, &run(), "the base run is only shard 1/4"),
    ] {
        let refusal = rate().margin(0.1).between(base, new).unwrap_err().to_string();
        assert!(refusal.contains(message), "{refusal}");
        assert_eq!(rate().between(base, new).unwrap().decision, NotEvaluated);
    }
}

#[test]
fn runs_are_held_to_the_rules_of_the_metric_and_their_targets_may_differ() {
    let run = |name: &str, value: &str| {
        let mut outcome = Run::of(&"+ ".repeat(100)).outcome(&gates([]));
        let conditions = &mut outcome.result.conditions;
        conditions.settings.insert("flag".into(), "on".into());
        match name.ends_with(')') {
            true => drop(conditions.files.insert(name.into(), Some(value.into()))),
            false => drop(conditions.settings.insert(name.into(), value.into())),
        }
        outcome
    };
    let compare = |name| rate().margin(0.1).between(&run(name, "a"), &renamed(run(name, "b")));
    for name in ["check.m.equals", "check.m (grade.py)"] {
        assert!(compare(name).unwrap_err().to_string().contains(name));
    }
    for name in ["check.more.equals", "gate.g.at_least", "target.model", "target (agent.py)"] {
        let comparison = compare(name).unwrap();
        assert_eq!(comparison.decision, Passed);
        assert_eq!(comparison.to_string().contains(name), name.starts_with("target"));
    }
    let unrecorded = renamed(Run::of(&"+ ".repeat(100)).outcome(&gates([])));
    assert!(rate().margin(0.1).between(&run("check.m.equals", "a"), &unrecorded).is_ok());
}

#[test]
fn missing_or_edited_cases_leave_it_open_unless_the_common_ones_are_accepted() {
    let run = |values: Vec<u32>| {
        let cases = values.iter().zip(0..).map(|(&value, id)| Case::new(format!("c{id}"), value));
        Run::planned(Plan::new(cases.collect(), 1).unwrap(), letters(&"+".repeat(values.len())))
    };
    let mut edited = vec![0; 100];
    edited[7] = 1;
    for (new, by_default, cases) in
        [(vec![0; 80], Inconclusive, 80), (edited, Inconclusive, 99), (vec![0; 120], Passed, 100)]
    {
        let compare = |it: Compare| between(it.margin(0.1), run(vec![0; 100]), run(new.clone()));
        assert_eq!(compare(rate()).decision, by_default);
        let common = compare(rate().common_cases());
        assert_eq!((common.decision, common.cases), (Passed, cases));
    }
}

#[test]
fn errors_in_the_base_run_do_not_pay_for_a_regression() {
    for error in ["x", "t"] {
        let regressed =
            paired(rate().margin(0.05), &[(40, error, "+"), (20, "+", "-"), (40, "+", "+")]);
        assert!(regressed.interval.unwrap().lower > 0.0);
        assert_eq!(regressed.decision, Inconclusive);
        assert_eq!(
            paired(rate().margin(0.1), &[(40, error, "+"), (60, "+", "+")]).decision,
            Passed
        );
    }
    let of_task = Compare::new(SuccessRate::of_task()).margin(0.05);
    assert_eq!(paired(of_task, &[(100, "x", "+")]).decision, Passed);
}

#[test]
fn a_case_that_the_base_never_answered_hides_no_regression() {
    for (pairs, decision) in [
        (
            &[(10, "xxxxx", "+++++"), (8, "+++++", "xxxxx"), (22, "+++++", "+++++")][..],
            Inconclusive,
        ),
        (&[(10, "xxxxx", "-----"), (30, "+++++", "+++++")], Inconclusive),
        (&[(10, "xxxxx", "xxxxx"), (30, "+++++", "+++++")], Passed),
    ] {
        assert_eq!(paired(rate().margin(0.05), pairs).decision, decision, "{pairs:?}");
    }
}

#[test]
fn the_trials_that_would_settle_it_are_those_of_both_runs() {
    let advised = |times| {
        let new = "+-".repeat(times);
        paired(rate().margin(0.05), &[(50, "+-+-+-+-", &new)]).trials_to_settle().unwrap()
    };
    assert!(advised(5).abs_diff(advised(100)) <= 1, "{} {}", advised(5), advised(100));
    let unknown = paired(rate().margin(0.05), &[(50, "++++", "++??")]);
    assert!(unknown.reason().ends_with("find out why they could not"), "{unknown}");
}

#[test]
fn a_run_in_which_nothing_passes_is_not_as_good_as_another() {
    assert_eq!(paired(rate().margin(0.05), &[(100, "--", "--")]).decision, Inconclusive);
}

#[test]
fn a_new_run_from_the_cache_tests_nothing() {
    let replayed = || {
        let mut script = letters("+").remove(0);
        let Fact::Attempted(attempt, _) = &mut script[0] else { panic!("it starts with one") };
        attempt.usage = Some(Box::new(Usage { replayed: 1, ..Usage::default() }));
        Run::scripted(vec![vec![script]; 100])
    };
    let fresh = || Run::of(&"+ ".repeat(100));
    assert_eq!(between(rate().margin(0.1), fresh(), replayed()).decision, Inconclusive);
    assert_eq!(between(rate().margin(0.1), replayed(), fresh()).decision, Passed);
}

#[test]
fn a_plain_regression_fails_despite_an_unknown() {
    let strict = || rate().margin(0.05).unknown(Unknown::CountAsFailure);
    for unknown in [(1, "?", "+"), (1, "+", "?")] {
        let pairs = [(79, "+", "+"), (20, "+", "-"), unknown];
        assert_eq!(paired(strict(), &pairs).decision, Failed);
        assert_eq!(paired(rate().margin(0.05), &pairs).decision, Failed);
    }
}
