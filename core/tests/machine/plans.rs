//! Cases, their expansion into items, and shards.

use trialrun_core::{
    Invalid,
    internal::BuildItem,
    plan::{self, MAX_ITEMS, Plan, Shard},
    record::{Case, Item},
};

#[test]
fn items_go_in_source_order_and_then_by_trial() {
    let cases = vec![
        Case::new("z", 'z'),
        Case::new("a", 'a').trials(3).tag("t"),
        Case::new("m", 'm').trials(1),
    ];
    let plan = Plan::new(cases, 2).unwrap();
    assert_eq!((plan.len(), plan.is_empty()), (6, false));
    assert_eq!(plan.sequences().collect::<Vec<_>>(), [0..2, 2..5, 5..6]);
    let counts: Vec<_> = plan.cases().iter().map(|case| (case.trials, case.tags.len())).collect();
    assert_eq!(counts, [(Some(2), 0), (Some(3), 1), (Some(1), 0)]);

    let expected = [('z', 1), ('z', 2), ('a', 1), ('a', 2), ('a', 3), ('m', 1)];
    for (sequence, (value, trial)) in (0..).zip(expected) {
        let (item, key) = (Item::<_, ()>::planned(&plan, sequence), plan.key(sequence));
        assert_eq!((item.sequence(), item.case().value, item.trial()), (sequence, value, trial));
        assert_eq!(
            (plan.cases()[key.case as usize].value, key.trial, key.variant),
            (value, trial, 0)
        );
    }
}

#[test]
#[should_panic = "the plan has no item 0"]
fn a_plan_may_be_empty() {
    let plan = Plan::<()>::new(Vec::new(), 1).unwrap();
    assert_eq!((plan.len(), plan.is_empty()), (0, true));
    plan.key(0);
}

#[test]
fn a_bad_case_is_refused_by_name() {
    let case = |id| Case::new(id, ());
    let table = [
        (vec![case("a")], 0, "the trial count must be at least 1, not 0"),
        (vec![case(" ")], 1, "the case ID is blank"),
        (vec![case("a"), case("a")], 1, r#"the case ID "a" is used twice"#),
        (vec![case("a").trials(0)], 1, r#"case "a" asks for 0 trials"#),
        (vec![case("a").tag("fine").tag(" ")], 1, r#"case "a" has a blank tag"#),
        (
            vec![case("a"), case("b")],
            u32::MAX,
            "the plan has 8589934590 trials; a run holds at most 2147483646",
        ),
    ];
    for (cases, trials, message) in table {
        assert_eq!(Plan::new(cases, trials).unwrap_err().to_string(), message);
    }
}

#[test]
fn counting_stops_at_the_limit() {
    assert_eq!(plan::count([MAX_ITEMS - 1, 1]), Ok(MAX_ITEMS));
    assert_eq!(
        plan::count([MAX_ITEMS, 1]),
        Err(Invalid::TooManyItems { items: 2_147_483_647, limit: MAX_ITEMS })
    );
    assert!(plan::count([3, 0]).is_err());
}

#[test]
fn shards_are_dealt_in_turn() {
    let shard = |index| Shard { index, count: 3 };
    let dealt =
        |index| (0..7).filter(|&sequence| shard(index).contains(sequence)).collect::<Vec<_>>();
    assert_eq!([dealt(1), dealt(2), dealt(3)], [vec![0, 3, 6], vec![1, 4], vec![2, 5]]);
    assert_eq!(
        [0, 1, 3, 4].map(|index| shard(index).validate().is_ok()),
        [false, true, true, false]
    );
    assert_eq!([1, 2, 3].map(|index| shard(index).share_of(7)), [3, 2, 2]);
    assert!(!Shard { index: 1, count: 0 }.contains(0));
    assert_eq!(shard(2).to_string(), "2/3");
}
