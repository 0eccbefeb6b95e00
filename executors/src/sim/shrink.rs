//! Cutting a failure down to the faults and holds that it needs.
//!
//! However its order came about, a run is first written as holds that force that order. Those and
//! the injectors' draws are then left out, many at a time and at last one by one.

use std::time::Duration;

use super::{
    choices::{Choices, Purpose, Turn, WaitLimit},
    history::History,
    source::{OtherPoints, PointKey, Source},
    test_run::{Test, TestRun},
};

/// Shrinking stops after this many runs, with what it has.
const MOST_RUNS: u32 = 1000;

/// Something that may be left out.
#[derive(Clone, Copy)]
enum Part {
    Draws(PointKey),
    Order(Turn, Turn),
    Time(Turn, Duration),
}

struct Shrinker<'a> {
    test: Test<'a>,
    failed: &'a TestRun,
    /// With no part in it.
    empty: Choices,
    runs: u32,
    /// The last choices that have failed, and their run.
    smallest: Option<(Choices, TestRun)>,
}

/// The fewest choices that fail as `choices` did, and their run. `None` if none that a token can
/// hold do.
pub(super) fn shrink(
    choices: &Choices,
    failed: &TestRun,
    test: Test<'_>,
) -> Option<(Choices, TestRun)> {
    let mut empty = Choices::of_seed(choices.seed, choices.host, Purpose::Replay);
    empty.varies_trial_seeds = choices.varies_trial_seeds;
    empty.slow_steps = &choices.slow_steps | &failed.history.late_steps();
    let turns = failed.history.turns.len().try_into().unwrap_or(u32::MAX);
    empty.wait_limit = WaitLimit { time: failed.history.duration(), turns };
    let mut shrinker = Shrinker { test, failed, empty, runs: 0, smallest: None };

    let draws = Vec::from_iter(failed.source.points.keys().map(|&point| Part::Draws(point)));
    let (order, times) =
        if failed.is_search_off { Default::default() } else { holds_of(&failed.history) };
    // From the start that gives the clearest trace to the one that is closest to the failed run.
    let starts: [(_, &[&[Part]]); 4] = [
        (None, &[&draws, &order]),
        (None, &[&draws, &order, &times]),
        (choices.source.seed, &[&draws]),
        (choices.source.seed, &[&draws, &order, &times]),
    ];
    let parts = starts.into_iter().find_map(|(ties, parts)| {
        shrinker.empty.source = Source::new(ties);
        Some(parts.concat()).filter(|parts| shrinker.fails_with(parts))
    })?;
    let mut parts = shrinker.leave_out(parts);
    while let Some(fewer) = shrinker.join_two(&parts) {
        parts = shrinker.leave_out(fewer);
    }
    shrinker.smallest
}

/// What forces the order of `history`, and what forces its times.
fn holds_of(history: &History) -> (Vec<Part>, Vec<Part>) {
    let switches = history.turns.windows(2).filter(|pair| pair[0].turn.step != pair[1].turn.step);
    let times = history.turns.iter().filter_map(|it| Some(Part::Time(it.turn, it.held_for?)));
    (switches.map(|pair| Part::Order(pair[1].turn, pair[0].turn)).collect(), times.collect())
}

impl Shrinker<'_> {
    fn leave_out(&mut self, mut parts: Vec<Part>) -> Vec<Part> {
        let mut size = parts.len();
        while !parts.is_empty() {
            let (before, mut start) = (parts.len(), 0);
            while start < parts.len() && self.runs < MOST_RUNS {
                let rest = [&parts[..start], &parts[(start + size).min(parts.len())..]].concat();
                if self.fails_with(&rest) {
                    parts = rest;
                } else {
                    start += size;
                }
            }
            if size == 1 && parts.len() == before {
                break;
            }
            size = size.div_ceil(2);
        }
        parts
    }

    /// Where one step waits for a second that waits for a third, it may do to wait for the third.
    fn join_two(&mut self, parts: &[Part]) -> Option<Vec<Part>> {
        for (first, &part) in parts.iter().enumerate() {
            for (second, &other) in parts.iter().enumerate() {
                if let (Part::Order(turn, awaited), Part::Order(held, after)) = (part, other)
                    && awaited.step == held.step
                    && turn.step != after.step
                    && self.runs < MOST_RUNS
                {
                    let mut fewer = parts.to_vec();
                    fewer[first] = Part::Order(turn, after);
                    fewer.remove(second);
                    if self.fails_with(&fewer) {
                        return Some(fewer);
                    }
                }
            }
        }
        None
    }

    fn fails_with(&mut self, parts: &[Part]) -> bool {
        let mut choices = self.empty.clone();
        choices.source.other_points = OtherPoints::DrawNothing;
        for &part in parts {
            match part {
                Part::Draws(point) => {
                    choices.source.points.insert(point, self.failed.source.points[&point].clone());
                }
                Part::Order(turn, after) => {
                    choices.holds.entry(turn).or_default().after = Some(after)
                }
                Part::Time(turn, time) => choices.holds.entry(turn).or_default().time = Some(time),
            }
        }
        if choices.holds.is_empty() {
            (choices.slow_steps, choices.wait_limit) = Default::default();
        }
        self.runs += 1;
        let run = TestRun::new(&choices, self.test, true);
        let fails = run.ends_like(self.failed);
        if fails {
            self.smallest = Some((choices, run));
        }
        fails
    }
}
