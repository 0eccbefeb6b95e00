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
use crate::dice::Dice;

/// Panics unless the machine agrees with the model and keeps the invariants.
pub fn check(bytes: &[u8]) {
    let mut dice = Dice(bytes);
    let rules = rules(&mut dice);
    let pending = pending(&mut dice, &rules);
    match dice.below(4) {
        0 | 1 => play(Lockstep::<Growable>::new(rules, pending, usize::MAX), dice),
        2 => play(Lockstep::<Fixed<3>>::new(rules, pending, 3), dice),
        _ => play(Lockstep::<Fixed<1>>::new(rules, pending, 1), dice),
    }
}

fn rules(dice: &mut Dice<'_>) -> Rules {
    let timeouts = [None, Some(millis(1)), Some(millis(3)), Some(millis(10))];
    let config = Config {
        timeout: dice.pick(&timeouts),
        grace: dice.pick(&[Some(millis(2)), Some(Duration::ZERO), None]),
        ask_retry: dice.one_in(3),
        limited: dice.one_in(3),
        scopes: dice.pick(&[0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 32]),
        prerequisites: dice.pick(&[0, 1, 2, 5, u32::MAX]),
        cleanup_timeout: millis(dice.pick(&[1, 4, 1000])),
        evaluated: dice.one_in(2),
        evaluation_bound: dice.pick(&[1, 2, 3]),
        evaluation_timeout: dice.pick(&timeouts),
        live_bound: dice.pick(&[4096, 1, 2, 4]),
        retries_first: dice.one_in(4),
        throttle_budget: millis(dice.pick(&[1000, 1000, 6, 3])),
        ..Config::new(dice.pick(&[1, 2, 2, 3, 4, 9]))
    };
    Rules {
        config,
        most_attempts: dice.pick(&[1, 2, 3, 5]),
        repeats: [!dice.one_in(8), !dice.one_in(4), dice.one_in(2)],
        delay: millis(dice.pick(&[0, 1, 2, 5])),
        doubles: dice.one_in(2),
    }
}

/// Fresh items or, as after a resume, some missing and some part of the way.
fn pending(dice: &mut Dice<'_>, rules: &Rules) -> Vec<Pending> {
    let (items, is_resumed) = (dice.pick(&[3, 0, 1, 2, 5, 8, 8, 24]), dice.one_in(3));
    let resumed = |rank: u32| {
        let status = dice.pick(&AttemptStatus::ALL[1..]);
        let close = Goal::Close(dice.pick(ItemStatus::ALL));
        let goal = dice.pick(&[Goal::Attempt, Goal::Retry(status), Goal::Evaluate, close]);
        let counted = dice.below(rules.most_attempts as usize) as u32;
        let counted = counted + u32::from(goal != Goal::Attempt);
        let attempts = counted + dice.pick(&[0, 2]);
        Pending { sequence: 2 * rank + dice.pick(&[0, 1]), rank, attempts, counted, goal }
    };
    if is_resumed {
        (0..items).map(resumed).collect()
    } else {
        (0..items).map(Into::into).collect()
    }
}

fn play<S: Storage + Debug>(mut run: Lockstep<S>, mut dice: Dice<'_>) {
    let mut seen = vec![Ticket { slot: 0, serial: 0 }];
    while !dice.0.is_empty() && !run.is_over() {
        let next = choose(&mut dice, &run, &seen);
        if let Move::Handle(ticket, _) = next {
            seen.push(ticket);
        }
        run.play(next);
    }
    // From any state, a driver that does its part gets to the end.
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
    for last in [Move::Poll, Move::Handle(dice.pick(&seen), Input::Done), Move::Cancel] {
        run.play(last);
    }
}

fn choose<S: Storage + Debug>(dice: &mut Dice<'_>, run: &Lockstep<S>, seen: &[Ticket]) -> Move {
    let roll = dice.below(256);
    let held = (!run.under_way.is_empty()).then(|| dice.pick(&run.under_way));
    let adjustments = [Adjustment::Suspend, Adjustment::Restart, Adjustment::Extend(millis(3))];
    match (roll, held) {
        (60..170, Some(action)) => Move::Handle(action.ticket, answer(dice, action.step)),
        (170..180, Some(action)) => Move::Adjust(action.ticket, dice.pick(&adjustments)),
        (180..188, _) => {
            let culprit = held.map(|action| action.ticket).filter(|_| !dice.one_in(3));
            Move::Excuse(millis(dice.pick(&[1, 4])), culprit)
        }
        (188..215, _) => Move::PollInterrupt,
        (215..232, _) => Move::SetClock(run.clock + millis(dice.pick(&[1, 1, 2, 5]))),
        (232..244, _) => {
            let alarm = run.machine.deadline().unwrap_or(run.clock);
            Move::SetClock(Instant(alarm.0.saturating_sub(dice.pick(&[0, 0, 0, 1]))))
        }
        (244..246, _) => Move::SetClock(Instant(run.clock.0 / 2)),
        (246..250, _) => Move::LaunchUpTo(dice.pick(&[0, 1, 2, 4, 7, u32::MAX, u32::MAX])),
        (250..253, _) => {
            let Ticket { slot, serial } = dice.pick(seen);
            let slot = slot.wrapping_add(dice.pick(&[0, 0, 1, u32::MAX]));
            let ticket = Ticket { slot, serial: serial + dice.pick(&[0, 0, 1]) };
            let adjust = Move::Adjust(ticket, dice.pick(&adjustments));
            let excuse = Move::Excuse(millis(1), Some(ticket));
            dice.pick(&[Move::Handle(ticket, Input::Done), adjust, excuse])
        }
        (253, _) if dice.one_in(2) => Move::StopLaunching,
        (254.., _) => Move::Cancel,
        _ => Move::Poll,
    }
}

/// Mostly an input that `step` can end with.
fn answer(dice: &mut Dice<'_>, step: Step) -> Input {
    let delays =
        [Duration::ZERO, millis(1), millis(3), MAX_WAIT, MAX_WAIT + Duration::from_nanos(1)];
    let is_task = matches!(step, Step::Attempt | Step::Evaluate);
    match (dice.below(64), step) {
        (24..64, Step::AskRetry) | (63, _) => Input::Retry(dice.pick(&delays)),
        (56..59, Step::Enter(_)) | (62, _) => Input::Clashed,
        (60..62, _) => Input::Abandoned,
        (59, _) if is_task || dice.one_in(2) => Input::Failed(ErrorKind::Fatal),
        (_, Step::Lease) => Input::Done,
        (16..36, Step::Attempt) | (1..8, _) => Input::Failed(ErrorKind::Ordinary),
        (36..48, Step::Attempt | Step::Evaluate) | (8, _) => {
            Input::Failed(ErrorKind::Throttled(dice.pick(&delays[..3])))
        }
        (48..52, Step::Attempt) => Input::Failed(ErrorKind::Canceled),
        (52..55, Step::Attempt) => Input::Failed(ErrorKind::Permanent),
        _ => Input::Done,
    }
}
