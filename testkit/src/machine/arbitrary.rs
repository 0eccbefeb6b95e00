//! A run of the machine in which bytes choose the settings, the items and every move.

use std::{fmt::Debug, time::Duration};

use trialrun_core::{
    AttemptStatus, ErrorKind, ItemStatus,
    machine::{Adjustment, Config, Fixed, Goal, Growable, Input, Pending, Step, Storage, Ticket},
    time::{Instant, MAX_WAIT, millis},
};

use super::{
    lockstep::{Lockstep, Move},
    model::Rules,
};
use crate::choices::Choices;

/// Panics unless the machine agrees with the model and keeps the invariants.
pub fn check(bytes: &[u8]) {
    let mut choices = Choices(bytes);
    let rules = rules(&mut choices);
    let pending = pending(&mut choices, &rules);
    match choices.below(4) {
        0 | 1 => play(Lockstep::<Growable>::new(rules, pending, usize::MAX), choices),
        2 => play(Lockstep::<Fixed<3>>::new(rules, pending, 3), choices),
        _ => play(Lockstep::<Fixed<1>>::new(rules, pending, 1), choices),
    }
}

fn rules(choices: &mut Choices<'_>) -> Rules {
    let timeouts = [None, Some(millis(1)), Some(millis(3)), Some(millis(10))];
    let config = Config {
        timeout: choices.pick(&timeouts),
        grace: choices.pick(&[Some(millis(2)), Some(Duration::ZERO), None]),
        ask_retry: choices.one_in(3),
        limited: choices.one_in(3),
        scopes: choices.pick(&[0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 32]),
        prerequisites: choices.pick(&[0, 1, 2, 5, u32::MAX]),
        cleanup_timeout: millis(choices.pick(&[1, 4, 1000])),
        evaluated: choices.one_in(2),
        evaluation_bound: choices.pick(&[1, 2, 3]),
        evaluation_timeout: choices.pick(&timeouts),
        live_bound: choices.pick(&[4096, 1, 2, 4]),
        retries_first: choices.one_in(4),
        throttle_budget: millis(choices.pick(&[1000, 1000, 6, 3])),
        ..Config::new(choices.pick(&[1, 2, 2, 3, 4, 9]))
    };
    Rules {
        config,
        most_attempts: choices.pick(&[1, 2, 3, 5]),
        repeats: [!choices.one_in(8), !choices.one_in(4), choices.one_in(2)],
        delay: millis(choices.pick(&[0, 1, 2, 5])),
        doubles: choices.one_in(2),
    }
}

/// The items to run: all fresh or, as after a resume, with gaps and with some partly done.
fn pending(choices: &mut Choices<'_>, rules: &Rules) -> Vec<Pending> {
    let (items, is_resumed) = (choices.pick(&[3, 0, 1, 2, 5, 8, 8, 24]), choices.one_in(3));
    let resumed = |rank: u32| {
        let status = choices.pick(&AttemptStatus::ALL[1..]);
        let close = Goal::Close(choices.pick(ItemStatus::ALL));
        let goal = choices.pick(&[Goal::Attempt, Goal::Retry(status), Goal::Evaluate, close]);
        let counted = choices.below(rules.most_attempts as usize) as u32;
        let counted = counted + u32::from(goal != Goal::Attempt);
        let attempts = counted + choices.pick(&[0, 2]);
        Pending { sequence: 2 * rank + choices.pick(&[0, 1]), rank, attempts, counted, goal }
    };
    if is_resumed {
        (0..items).map(resumed).collect()
    } else {
        (0..items).map(Into::into).collect()
    }
}

fn play<S: Storage + Debug>(mut run: Lockstep<S>, mut choices: Choices<'_>) {
    let mut seen = vec![Ticket { slot: 0, serial: 0 }];
    while !choices.0.is_empty() && !run.is_over() {
        let next = choose(&mut choices, &run, &seen);
        if let Move::Handle(ticket, _) = next {
            seen.push(ticket);
        }
        run.play(next);
    }
    // Whatever state the bytes led to, completing every step must end the run.
    run.play(Move::LaunchUpTo(u32::MAX));
    while !run.is_over() {
        if let Some(action) = run.under_way.first() {
            run.play(Move::Handle(action.ticket, Input::Done));
        } else if run.machine.has_work() {
            run.play(Move::Poll);
        } else {
            run.play(Move::SetClock(run.machine.deadline().expect("the run is stuck")));
            run.play(Move::PollInterrupt);
        }
    }
    for last in [Move::Poll, Move::Handle(choices.pick(&seen), Input::Done), Move::Cancel] {
        run.play(last);
    }
}

fn choose<S: Storage + Debug>(
    choices: &mut Choices<'_>,
    run: &Lockstep<S>,
    seen: &[Ticket],
) -> Move {
    let draw = choices.below(256);
    let held = (!run.under_way.is_empty()).then(|| choices.pick(&run.under_way));
    let adjustments = [Adjustment::Suspend, Adjustment::Restart, Adjustment::Extend(millis(3))];
    match (draw, held) {
        (58..60, _) => Move::DropPending(choices.pick(&[0, 1, 2])),
        (60..170, Some(action)) => Move::Handle(action.ticket, answer(choices, action.step)),
        (170..180, Some(action)) => Move::Adjust(action.ticket, choices.pick(&adjustments)),
        (180..188, _) => {
            let culprit = held.map(|action| action.ticket).filter(|_| !choices.one_in(3));
            Move::Excuse(millis(choices.pick(&[1, 4])), culprit)
        }
        (188..215, _) => Move::PollInterrupt,
        (215..232, _) => Move::SetClock(run.clock + millis(choices.pick(&[1, 1, 2, 5]))),
        (232..244, _) => {
            let alarm = run.machine.deadline().unwrap_or(run.clock);
            Move::SetClock(Instant(alarm.0.saturating_sub(choices.pick(&[0, 0, 0, 1]))))
        }
        (244..246, _) => Move::SetClock(Instant(run.clock.0 / 2)),
        (246..250, _) => Move::LaunchUpTo(choices.pick(&[0, 1, 2, 4, 7, u32::MAX, u32::MAX])),
        (250..253, _) => {
            let Ticket { slot, serial } = choices.pick(seen);
            let slot = slot.wrapping_add(choices.pick(&[0, 0, 1, u32::MAX]));
            let ticket = Ticket { slot, serial: serial + choices.pick(&[0, 0, 1]) };
            let adjust = Move::Adjust(ticket, choices.pick(&adjustments));
            let excuse = Move::Excuse(millis(1), Some(ticket));
            choices.pick(&[Move::Handle(ticket, Input::Done), adjust, excuse])
        }
        (253, _) if choices.one_in(2) => Move::StopLaunching,
        (254.., _) => Move::Cancel,
        _ => Move::Poll,
    }
}

/// An input to end `step` with. A few are ones that the machine must refuse.
fn answer(choices: &mut Choices<'_>, step: Step) -> Input {
    let delays =
        [Duration::ZERO, millis(1), millis(3), MAX_WAIT, MAX_WAIT + Duration::from_nanos(1)];
    let is_task = matches!(step, Step::Attempt | Step::Evaluate);
    match (choices.below(64), step) {
        (24..64, Step::AskRetry) | (63, _) => Input::Retry(choices.pick(&delays)),
        (56..59, Step::Enter(_)) | (62, _) => Input::Clashed,
        (60..62, _) => Input::Abandoned,
        (59, _) if is_task || choices.one_in(2) => Input::Failed(ErrorKind::Fatal),
        (_, Step::Lease) => Input::Done,
        (16..36, Step::Attempt) | (1..8, _) => Input::Failed(ErrorKind::Ordinary),
        (36..48, Step::Attempt | Step::Evaluate) | (8, _) => {
            Input::Failed(ErrorKind::Throttled(choices.pick(&delays[..3])))
        }
        (48..52, Step::Attempt) => Input::Failed(ErrorKind::Canceled),
        (52..55, Step::Attempt) => Input::Failed(ErrorKind::Permanent),
        (55..57, Step::Attempt) => Input::Failed(ErrorKind::Unknown),
        _ => Input::Done,
    }
}
