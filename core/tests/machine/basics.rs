//! Seeds, time, errors and how several statuses or decisions combine into one.

use std::time::Duration;

use trialrun_core::{
    Decision, Error, ErrorKind, Invalid, ItemStatus, PublicationStatus,
    record::{Failure, FailureCode, Timestamp},
    seed,
    time::{Instant, MAX_WAIT, millis, minutes, seconds},
};

#[test]
fn seeds_never_change() {
    let splitmix = [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4, 0x06c4_5d18_8009_454f];
    assert_eq!([0, 1, 2].map(|index| seed::derive(0, index)), splitmix);
    assert_eq!(seed::named(7, "refund"), 6_182_807_194_259_905_020);
    assert_eq!(seed::named(0, "é"), 17_473_550_683_658_766_603);
    assert_eq!(seed::of_trial(7, "refund", 3), 7_174_455_980_740_690);
    assert_eq!(seed::uniform(0, 0), 0.883_310_808_213_642_6);
}

#[test]
fn time_saturates_at_both_ends() {
    assert_eq!(Instant(5) + Duration::new(2, 1), Instant(2_000_000_006));
    assert_eq!(Instant(5) + Duration::MAX, Instant::NEVER);
    assert_eq!(Instant(3_000_005).since(Instant(5)), millis(3));
    assert_eq!(Instant(5).since(Instant(6)), Duration::ZERO);
    assert_eq!(Timestamp(5) + millis(3), Timestamp(3_000_005));
    assert_eq!(Timestamp(3_000_005).since(Timestamp(5)), millis(3));
    assert_eq!(Timestamp(5).since(Timestamp(6)), Duration::ZERO);
    let spans = [millis(7), seconds(7), minutes(7), MAX_WAIT];
    assert_eq!(spans.map(|span| span.as_millis()), [7, 7000, 420_000, 4_294_967_294]);
}

#[test]
fn timestamps_are_spelled_as_in_the_artifact() {
    let table = [
        (0, "1970-01-01T00:00:00+00:00"),
        (946_684_800_500_000_000, "2000-01-01T00:00:00.5+00:00"),
        (946_684_801_435_592_300, "2000-01-01T00:00:01.4355923+00:00"),
    ];
    for (nanos, text) in table {
        assert_eq!(Timestamp(nanos + 99).to_string(), text);
        assert_eq!(text.parse::<Timestamp>().unwrap(), Timestamp(nanos));
    }
    let early = "1969-12-31T23:59:59Z".parse::<Timestamp>().unwrap_err();
    assert!(early.to_string().contains("1970 to 2554"), "{early}");
}

#[test]
fn an_error_keeps_its_cause_whatever_its_kind() {
    let cause = || "x".parse::<u8>().unwrap_err();
    let table = [
        (Error::from(cause()), ErrorKind::Ordinary),
        (Error::permanent(cause()), ErrorKind::Permanent),
        (Error::throttled(seconds(3), cause()), ErrorKind::Throttled(seconds(3))),
        (Error::fatal(cause()), ErrorKind::Fatal),
    ];
    let (type_name, message) = (std::any::type_name_of_val(&cause()), cause().to_string());
    for (error, kind) in table {
        assert_eq!(
            (error.kind(), error.type_name(), error.message()),
            (kind, type_name, &*message)
        );
        let code = FailureCode::PolicyFailed;
        assert_eq!(error.into_failure(code), Failure::new(code, type_name, &message));
    }
    assert_eq!(Error::canceled().kind(), ErrorKind::Canceled);
}

#[test]
fn names_are_neither_blank_nor_repeated() {
    let check = |names: &[&str]| Invalid::check_names("tag", names.iter().copied());
    assert_eq!(check(&["a", "A", " a"]), Ok(()));
    assert_eq!(check(&["a", " \u{2003}\n"]).unwrap_err().to_string(), "the tag is blank");
    assert_eq!(check(&["a", "b", "a"]).unwrap_err().to_string(), r#"the tag "a" is used twice"#);
}

#[test]
fn the_worst_part_decides_the_whole() {
    use Decision::{Failed, Inconclusive, NotEvaluated, Passed};
    assert_eq!(Decision::reduce([]), NotEvaluated);
    assert_eq!(Decision::reduce([Passed, NotEvaluated]), Passed);
    assert_eq!(Decision::reduce([Passed, Inconclusive, Passed]), Inconclusive);
    assert_eq!(Decision::reduce([Failed, Inconclusive, Passed]), Failed);

    use PublicationStatus as Status;
    let worse = [Status::NotRequested, Status::Succeeded, Status::PartiallyFailed, Status::Failed];
    assert_eq!(Status::reduce([]), Status::NotRequested);
    for (index, status) in worse.into_iter().enumerate() {
        assert_eq!(Status::reduce(worse[..=index].iter().rev().copied()), status);
    }
}

#[test]
fn statuses_are_spelled_as_in_the_artifact() {
    let spelled: Vec<_> = ItemStatus::ALL.iter().map(ToString::to_string).collect();
    let expected =
        "succeeded executionFailed timedOut canceled evaluationFailed prerequisiteFailed";
    assert_eq!(spelled.join(" "), expected);
    assert_eq!(format!("{:>8}", Decision::Passed), "  passed");
}

#[test]
fn a_driver_can_see_and_extend_the_step_that_is_about_to_time_out() {
    use trialrun_core::{
        machine::{Adjustment, Config, Fixed, Interrupt, Machine},
        time::{Instant, millis},
    };
    let at = |count| Instant(0) + millis(count);
    let config = Config { timeout: Some(millis(10)), grace: Some(millis(1)), ..Config::new(1) };
    let mut machine = Machine::<Fixed<1>, _>::new(config, 0..1).unwrap();
    let action = machine.poll(at(0)).unwrap();
    assert_eq!([9, 10].map(|now| machine.overdue(at(now))), [None, Some(action)]);
    machine.adjust(at(12), action.ticket, Adjustment::Extend(millis(5))).unwrap();
    assert_eq!((machine.overdue(at(14)), machine.poll_interrupt(at(14))), (None, None));
    assert_eq!(machine.poll_interrupt(at(15)), Some(Interrupt::Signal(action.ticket)));
    assert_eq!(machine.overdue(at(99)), None);
}
