//! What is left to do for an item after its recorded facts, and what a resumed run launches.

use std::sync::Arc;

use trialrun_core::{
    AttemptStatus, ItemStatus,
    internal::{BuildItem, Fact, LaunchOrder, PendingItems, PublicationBuilder, RecordedItem},
    machine::{Goal, Pending},
    plan::{Plan, Shard},
    record::{Case, Failure, FailureCode, Item, Usage},
    time::millis,
};

use crate::records::{attempt, failed, failure, item, metrics};

fn recorded(sequence: u32, facts: impl IntoIterator<Item = Fact<u8>>) -> RecordedItem<(), u8> {
    let mut recorded = RecordedItem::new(Item::new(Arc::new(Case::new("case", ())), sequence, 1));
    facts.into_iter().for_each(|fact| recorded.record(fact).unwrap());
    recorded
}

fn finished(sequence: u32, fact: Fact<u8>) -> RecordedItem<(), u8> {
    let mut recorded = recorded(sequence, [fact]);
    recorded.finished = true;
    recorded
}

fn output() -> Fact<u8> {
    Fact::Attempted(attempt(None, 3), Some(7))
}

fn timeout() -> Fact<u8> {
    failed(FailureCode::AttemptTimedOut)
}

fn evaluated() -> Fact<u8> {
    Fact::Evaluated(metrics(&["a"]).unwrap())
}

#[test]
fn an_item_goes_on_from_its_last_fact() {
    let cut_short = Failure::new(FailureCode::TaskCanceled, "trialrun::Interrupted", "");
    let unscored = || Fact::Failed(failure(FailureCode::EvaluationFailed));
    let table = [
        (vec![], 0, 0, Goal::Attempt),
        (vec![timeout()], 1, 1, Goal::Retry(AttemptStatus::TimedOut)),
        (vec![timeout(), Fact::Retrying(millis(1))], 1, 1, Goal::Attempt),
        (vec![timeout(), Fact::Attempted(attempt(Some(cut_short), 0), None)], 2, 1, Goal::Attempt),
        (vec![timeout(), Fact::Reopened], 1, 0, Goal::Attempt),
        (vec![timeout(), output(), Fact::Spent(Usage::tokens(1, 1))], 2, 2, Goal::Evaluate),
        (vec![output(), evaluated()], 1, 1, Goal::Close(ItemStatus::Succeeded)),
        (vec![output(), unscored()], 1, 1, Goal::Close(ItemStatus::EvaluationFailed)),
        (vec![output(), unscored(), Fact::Reopened], 1, 0, Goal::Evaluate),
    ];
    for (facts, attempts, counted, goal) in table {
        let expected = Pending { sequence: 4, rank: 4, attempts, counted, goal };
        assert_eq!(recorded(4, facts).pending(), Some(expected));
    }
}

#[test]
fn a_fact_that_cannot_follow_is_refused() {
    let table = [
        (finished(0, timeout()), timeout(), "finished already"),
        (recorded(0, [output()]), timeout(), "an output already"),
        (recorded(0, [output()]), Fact::Retrying(millis(1)), "an output already"),
        (recorded(0, []), Fact::Attempted(attempt(None, 0), None), "an output or a failure"),
        (recorded(0, [timeout()]), evaluated(), "no output to evaluate"),
    ];
    for (mut recorded, fact, reason) in table {
        assert!(recorded.record(fact).unwrap_err().ends_with(reason), "{reason}");
    }
}

#[test]
fn only_a_finished_item_without_success_ended_in_error() {
    let items = [finished(0, timeout()), finished(0, output()), recorded(0, [timeout()])];
    assert_eq!(items.map(|item| item.ended_in_error()), [true, false, false]);
}

#[test]
fn an_item_can_be_built_again_from_its_facts_or_with_other_types() {
    let published =
        Fact::Published(vec![PublicationBuilder::of_scope("log".into(), true).finish()]);
    let (parked, spent) = (Fact::Retrying(millis(2)), Fact::Spent(Usage::tokens(1, 1)));
    let facts = [timeout(), parked, output(), evaluated(), spent, published];
    assert_eq!(item(item(facts.clone()).facts()), item(facts));
    let unscored = [output(), Fact::Failed(failure(FailureCode::EvaluationFailed))];
    assert_eq!(item(unscored.clone()).facts(), unscored);

    let convert = |to: fn(u8) -> Result<String, u8>| {
        recorded(0, [output()]).convert(Arc::new(Case::new("case", 'c')), to)
    };
    assert_eq!(convert(|n| Ok(n.to_string())).unwrap().item.output().unwrap(), "7");
    assert_eq!(convert(Err).unwrap_err(), 7);
}

#[test]
fn a_run_launches_what_is_its_own_and_not_finished() {
    let earlier = [finished(1, output()), recorded(3, [output()])];
    let plan = Plan::new(["a", "b", "c", "d", "e"].map(|id| Case::new(id, ())).into(), 1).unwrap();
    let (all, second_half) =
        (|| PendingItems::new(&plan, None, None), Some(Shard { index: 2, count: 2 }));
    let is_wanted = |order: &LaunchOrder| order.clone().eq([3, 1, 4, 0, 2]);
    let shuffled = (0..).map(|seed| LaunchOrder::new(&plan, seed)).find(is_wanted).unwrap();
    let table: [(_, _, &[_]); 5] = [
        (all(), 5, &[(0, 0), (1, 1), (2, 2), (3, 3), (4, 4)]),
        (PendingItems::new(&plan, None, second_half), 2, &[(1, 1), (3, 3)]),
        (all().after(&earlier, true), 5, &[(0, 0), (2, 2), (3, 3), (4, 4)]),
        (all().after(&earlier, false), 2, &[(3, 3)]),
        (
            PendingItems::new(&plan, Some(shuffled), None).after(&earlier, true),
            5,
            &[(3, 0), (4, 2), (0, 3), (2, 4)],
        ),
    ];
    for (launches, planned, expected) in table {
        assert_eq!(launches.planned(), planned);
        assert_eq!(launches.map(|item| (item.sequence, item.rank)).collect::<Vec<_>>(), expected);
    }
    assert_eq!(all().after(&earlier, false).next(), earlier[1].pending());
}
