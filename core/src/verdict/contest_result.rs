//! How the search for the best variant ended, in figures and in words.

use alloc::{collections::BTreeMap, format, string::String, vec, vec::Vec};

use super::{Review, best::Contest, monitor::Series};
use crate::{
    Decision,
    compare::{Compare, Differences, Pair, RankedVariant, Standing, amount, mean_change, settling},
    measure::Value,
    plan::Plan,
    policy::Over,
    record::RunResult,
    stats::{Bound, Interval},
    summary::{percent, subject},
    text::{counted, id},
};

/// How many variants a sentence names.
const NAMED: usize = 4;

impl<C> Review<'_, C> {
    /// Fills in how each variant stands against the leader. Gives the leader, and the verdict.
    pub(super) fn find_best<O>(
        &self,
        compare: &Compare,
        runs: &[RunResult<C, O>],
        rows: &mut [RankedVariant],
    ) -> (u32, (Decision, String)) {
        let values = AllValues::new(compare, self.plan, runs);
        let early = self.monitor.as_ref().and_then(|monitor| monitor.contest.clone());
        let contest = early.unwrap_or_else(|| values.contest());
        let is_ahead =
            |variant, of| compare.scoring.sort_key(values.change(variant, of, None)) > 0.0;
        let remaining =
            (0..self.plan.tasks()).filter(|&it| contest.standing(it) != Standing::Behind);
        let best = remaining.reduce(|best, other| if is_ahead(other, best) { other } else { best });
        let leader = contest.winner.or(best).unwrap_or_default();

        let has = |series: &Series, variant| {
            series.bound.is_none()
                && (series.variant == variant || series.base_variant() == Some(variant))
        };
        let monitor = compare.stop_early.then(|| self.read(runs, |it| has(it, leader))).flatten();
        for (variant, row) in (0..).zip(&mut *rows) {
            row.standing = contest.standing(variant);
            let mut all = monitor.iter().flat_map(|monitor| &monitor.series);
            (row.change, row.interval) = match all.find(|it| has(it, leader) && has(it, variant)) {
                _ if variant == leader => (None, None),
                None => (values.change(variant, leader, None), values.interval(variant, leader)),
                Some(series) => {
                    let read = self.evidence(series);
                    let Interval { lower, upper } = read.interval;
                    let reversed = Interval { lower: -upper, upper: -lower };
                    let interval = if series.variant == variant { read.interval } else { reversed };
                    (values.change(variant, leader, Some(&read.pairs)), Some(interval))
                }
            };
        }
        let size = match compare.over {
            Over::Cases => self.plan.cases().len() as u32,
            _ => self.plan.fewest_trials(),
        };
        let best = &mut rows[leader as usize];
        if compare.scoring.quantity.is_rate() && best.estimate == Some(0.0) {
            best.standing = Standing::Remaining;
            let reason = "no trial passed, so there is nothing to compare";
            return (leader, (Decision::Inconclusive, reason.into()));
        }
        let words = Words { compare, rows, leader: &rows[leader as usize] };
        match contest.winner {
            Some(_) => (leader, (Decision::Passed, words.winner())),
            None => (leader, (Decision::Inconclusive, words.no_winner(size))),
        }
    }
}

/// What every trial scored: by variant, by case, and then by trial.
struct AllValues<'a, C> {
    compare: &'a Compare,
    plan: &'a Plan<C>,
    values: Vec<Vec<Vec<Value>>>,
    is_stopped: Vec<bool>,
}

impl<'a, C> AllValues<'a, C> {
    fn new<O>(compare: &'a Compare, plan: &'a Plan<C>, runs: &[RunResult<C, O>]) -> Self {
        let by_case = |run: &RunResult<C, O>| {
            let mut cases = vec![Vec::new(); plan.cases().len()];
            for item in &run.items {
                cases[plan.key(item.sequence()).case as usize].push(compare.scoring.value(item));
            }
            cases
        };
        let is_stopped = runs.iter().map(|run| run.stopped.is_some()).collect();
        Self { compare, plan, values: runs.iter().map(by_case).collect(), is_stopped }
    }

    /// The contest, by intervals for a fixed number of trials.
    fn contest(&self) -> Contest {
        let pairs = (0..self.plan.tasks()).flat_map(|new| (0..new).map(move |base| (new, base)));
        let pairs = Vec::from_iter(pairs.map(|(new, base)| (new, base, self.interval(new, base))));
        let mut contest = Contest::new(self.compare, self.plan.tasks());
        contest.decide(pairs.into_iter(), |interval, claim: Bound| {
            interval.is_some_and(|interval| claim.decide(interval) == Decision::Passed)
        });
        contest
    }

    fn interval(&self, variant: u32, base: u32) -> Option<Interval> {
        let is_fair = !self.is_stopped[variant as usize] && !self.is_stopped[base as usize];
        let width = self.compare.width().filter(|_| is_fair)?;
        let differences = Differences::of(&self.pairs(variant, base, None), width, true);
        differences
            .interval(self.compare.over, Contest::risk(self.compare, self.plan.tasks()).halved())
    }

    /// The mean change of a case, in all its trials or in as many as were `read` of it.
    fn change(&self, variant: u32, base: u32, read: Option<&BTreeMap<&str, usize>>) -> Option<f64> {
        let means = self.pairs(variant, base, read).into_iter().filter_map(Pair::means);
        let changes = Vec::from_iter(means.map(|(base, new)| new - base));
        mean_change(changes.iter().copied(), changes.len() as u32)
    }

    fn pairs(
        &self,
        variant: u32,
        base: u32,
        read: Option<&BTreeMap<&str, usize>>,
    ) -> Vec<Pair<'_>> {
        let sides = self.values[variant as usize].iter().zip(&self.values[base as usize]);
        let pairs = self.plan.cases().iter().zip(sides).map(|(case, (new, base))| {
            let count = read.map(|read| read.get(&*case.id).map_or(0, |&count| count));
            let [new, base] = [new, base].map(|side| &side[..count.unwrap_or(side.len())]);
            Pair { id: &case.id, base, new }
        });
        pairs.collect()
    }
}

struct Words<'a> {
    compare: &'a Compare,
    rows: &'a [RankedVariant],
    leader: &'a RankedVariant,
}

impl Words<'_> {
    fn winner(&self) -> String {
        let (name, count) = (id(&self.leader.name), counted(self.rows.len(), "variant"));
        let close = match self.compare.margin.filter(|_| self.rivals().next().is_some()) {
            Some(margin) if margin > 0.0 => {
                format!(", or within {} of the best,", amount(&self.compare.scoring, margin))
            }
            _ => String::new(),
        };
        let (about, sure) = (self.about(), percent(self.compare.confidence));
        format!(
            "\"{name}\" is the best of {count}{close} {about} with {sure} confidence{}",
            self.lead()
        )
    }

    /// `size` is the number of cases, or of trials of each, that the plan has.
    fn no_winner(&self, size: u32) -> String {
        let names = [self.leader].into_iter().chain(self.rivals());
        let mut names = Vec::from_iter(names.map(|row| format!("\"{}\"", id(&row.name))));
        if names.len() > NAMED + 1 {
            let more = names.len() - NAMED;
            names.splice(NAMED.., [format!("{more} more")]);
        }
        let (last, count) = (names.pop().unwrap_or_default(), counted(self.rows.len(), "variant"));
        let size = self.growth_to_settle().map(|it| libm::ceil(f64::from(size) * it) as u32);
        let advice = match [self.leader]
            .into_iter()
            .chain(self.rivals())
            .map(|it| it.unknown)
            .sum::<u32>()
        {
            0 => settling(size, self.compare.over),
            unknown => format!(
                "{}, and it would help to score the {} that could not be",
                settling(size, self.compare.over),
                counted(unknown, "trial")
            ),
        };
        let (names, about) = (names.join(", "), self.about());
        format!(
            "{names} and {last} may each be the best of {count} {about}{}; {advice}",
            self.lead()
        )
    }

    /// The other variants that were not shown to be behind.
    fn rivals(&self) -> impl Iterator<Item = &RankedVariant> {
        self.rows
            .iter()
            .filter(|it| it.standing == Standing::Remaining && it.name != self.leader.name)
    }

    fn about(&self) -> &'static str {
        if self.compare.over == Over::Cases {
            "on other cases like these"
        } else {
            "on these cases"
        }
    }

    /// How far the leader is from the next variant.
    fn lead(&self) -> String {
        let scoring = &self.compare.scoring;
        let gains =
            self.rows.iter().filter_map(|row| Some((row, scoring.sort_key(Some(row.change?)))));
        let Some((next, gain)) =
            gains.reduce(|best, other| if other.1 > best.1 { other } else { best })
        else {
            return String::new();
        };
        let how = match gain {
            0.0 => "the same as".into(),
            ..0.0 => format!("{} better than", amount(scoring, -gain)),
            _ => format!("{} worse than", amount(scoring, gain)),
        };
        let (leader, next, what) =
            (id(&self.leader.name), id(&next.name), subject(&scoring.quantity));
        format!("; in {what}, \"{leader}\" scored {how} \"{next}\"")
    }

    /// How many times larger the sample must be for the leader to be within the margin of every rival.
    /// An interval narrows with the square root of that.
    fn growth_to_settle(&self) -> Option<f64> {
        let (scoring, margin) = (&self.compare.scoring, self.compare.margin.unwrap_or_default());
        self.rivals().try_fold(1.0, |most: f64, rival| {
            let (gain, Interval { lower, upper }) =
                (scoring.sort_key(Some(rival.change?)), rival.interval?);
            let greatest = scoring.sort_key(Some(lower)).max(scoring.sort_key(Some(upper)));
            let growth = libm::pow((greatest - gain) / (margin - gain), 2.0);
            (gain < margin && growth < f64::from(u16::MAX)).then_some(most.max(growth))
        })
    }
}
