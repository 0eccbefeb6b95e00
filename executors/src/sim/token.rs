//! The choices of a shrunk failure as text: the seed, and then numbers in hexadecimal, with dots between.
//! Each list starts with its length, and each optional part with whether it is there.

use std::{fmt::Write, time::Duration};

use trialrun_core::time::Instant;

use super::{
    choices::{Choices, Hold, Host, Purpose, Turn, WaitLimit},
    source::{OtherPoints, Source},
};

pub(super) fn write(choices: &Choices) -> String {
    let Choices { source, holds, wait_limit, slow_steps, .. } = choices;
    let nanos = |time: Duration| (Instant(0) + time).0;
    let turn = |turn: Turn| [turn.step, turn.number].map(u64::from);
    let flags = [choices.host != Host::Own, choices.varies_trial_seeds, source.seed.is_some()];
    let mut numbers = vec![flags.iter().rfold(0, |bits, &flag| bits << 1 | u64::from(flag))];
    numbers.extend(source.seed);
    numbers.extend([nanos(wait_limit.time), wait_limit.turns.into(), slow_steps.len() as u64]);
    numbers.extend(slow_steps.iter().map(|&step| u64::from(step)));
    numbers.push(source.points.len() as u64);
    for (&point, bytes) in &source.points {
        numbers.extend([point.into(), bytes.len() as u64]);
        numbers.extend(bytes.iter().map(|&byte| u64::from(byte)));
    }
    numbers.push(holds.len() as u64);
    for (&held, hold) in holds {
        numbers.extend(turn(held));
        numbers.push(u64::from(hold.after.is_some()) | u64::from(hold.time.is_some()) << 1);
        numbers.extend(hold.after.into_iter().flat_map(turn).chain(hold.time.map(nanos)));
    }
    let mut token = choices.seed.to_string();
    for number in numbers {
        write!(token, ".{number:x}").expect("a string has room");
    }
    token
}

/// `None` if it is no token, or is one for tokio and that feature is off.
pub(super) fn read(token: &str) -> Option<Choices> {
    let mut numbers = Numbers(token.trim().split('.'));
    let seed = numbers.0.next()?.parse().ok()?;
    let flags: u8 = numbers.next()?;
    let host = match flags & 1 {
        0 => Host::Own,
        #[cfg(feature = "tokio")]
        1 => Host::Tokio,
        _ => return None,
    };
    let mut choices = Choices::of_seed(seed, host, Purpose::Replay);
    choices.varies_trial_seeds = flags & 2 != 0;
    choices.source = Source::new(numbers.optional(flags & 4 != 0, Numbers::next)?);
    choices.source.other_points = OtherPoints::DrawNothing;
    choices.wait_limit = WaitLimit { time: numbers.time()?, turns: numbers.next()? };
    choices.slow_steps = numbers.list(Numbers::next)?;
    choices.source.points = numbers.list(|it| Some((it.next()?, it.list(Numbers::next)?)))?;
    choices.holds = numbers.list(|numbers| {
        let (turn, flags): (_, u8) = (numbers.turn()?, numbers.next()?);
        let after = numbers.optional(flags & 1 != 0, Numbers::turn)?;
        Some((turn, Hold { after, time: numbers.optional(flags & 2 != 0, Numbers::time)? }))
    })?;
    numbers.0.next().is_none().then_some(choices)
}

struct Numbers<'a>(std::str::Split<'a, char>);

impl Numbers<'_> {
    fn next<T: TryFrom<u64>>(&mut self) -> Option<T> {
        u64::from_str_radix(self.0.next()?, 16).ok()?.try_into().ok()
    }

    fn time(&mut self) -> Option<Duration> {
        self.next().map(Duration::from_nanos)
    }

    fn turn(&mut self) -> Option<Turn> {
        Some(Turn { step: self.next()?, number: self.next()? })
    }

    fn optional<T>(
        &mut self,
        is_there: bool,
        read: fn(&mut Self) -> Option<T>,
    ) -> Option<Option<T>> {
        if is_there { read(self).map(Some) } else { Some(None) }
    }

    fn list<T, L: FromIterator<T>>(&mut self, read: fn(&mut Self) -> Option<T>) -> Option<L> {
        (0..self.next::<u32>()?).map(|_| read(self)).collect()
    }
}
