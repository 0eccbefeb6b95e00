//! How many trials a decision will take, found by judging runs that are drawn from an earlier one.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::{fmt, mem};

use super::{Criteria, Review, criteria::matching, monitor::Monitor};
use crate::{
    Decision,
    measure::{Quantity, Scoring},
    plan::Plan,
    policy::{Policy, PolicyResult},
    record::{Item, Outcome, RunResult, SourceInfo, Timestamp},
    seed,
    stats::Pool,
    summary::NumberFormat,
    text::counted,
};

/// How many runs are drawn, unless their trials add up to the next figure first.
const RUNS: u32 = 60;
const TRIALS: u32 = 300_000;

/// A larger plan is suggested if fewer runs than this come to a verdict.
const USUALLY: f64 = 0.8;

/// What a run would take, if the system were as it was in an earlier one. It prints as a sentence or two.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The mean number of trials, of all variants together.
    pub trials: f64,
    /// What those cost, at the earlier run's prices.
    pub cost: f64,
    /// The share of runs that pass.
    pub passed: f64,
    /// The share that fail.
    pub failed: f64,
    /// The share that are inconclusive.
    pub inconclusive: f64,
    /// If this plan often gives no verdict: a factor for its trial counts with which it usually
    /// would, and the mean trials and cost then.
    pub larger: Option<(u32, f64, f64)>,
    /// Whether that factor also applies to the recorded base.
    pub enlarges_base: bool,
    /// Why no plan of these cases can pass, if that is so.
    pub cannot_pass: Option<String>,
}

impl<C> Criteria<C> {
    /// `None` if there is no earlier run, or it lacks a variant, or the plan is too large to simulate,
    /// or cases stop one by one.
    pub fn forecast(mut self, plan: &Plan<C>, seed: u64) -> Option<Forecast> {
        if self.gate_that_stops_cases().is_some() {
            return None;
        }
        self.learn_history(plan, seed);
        let cannot_pass = self.warning(plan).map(|notice| notice.to_string());
        let (earlier, base) = (self.comparing.earlier.take(), self.comparing.base.take());
        let source = earlier.as_ref().or(base.as_ref())?;
        let runs = (0..plan.tasks()).map(|variant| matching(source, plan.variants(), variant));
        let runs = runs.collect::<Option<Vec<_>>>()?;
        let scoring = (self.comparing.compare.as_ref().map(|compare| compare.scoring.clone()))
            .or(self.gates.first().map(|gate| gate.scoring()))
            .unwrap_or(Scoring::new(Quantity::success(&runs[0].items)));
        let sampler = Sampler::new(&runs, plan, &scoring)?;
        self.comparing.base = base.as_ref().map(Outcome::without_outputs);
        if cannot_pass.is_some() {
            return Some(Forecast { cannot_pass, ..self.simulate(plan, &sampler, None)? });
        }
        // The base is drawn afresh too, at its own size. Its luck would otherwise be taken for the truth.
        let counts = sampler.earlier[0].iter().map(|items| items.len().max(1) as u32);
        let base_plan = earlier.is_none().then(|| plan.with_trials(counts));

        let mut forecast = self.simulate(plan, &sampler, base_plan.as_ref())?;
        let factors =
            (1..=6).map(|power| 1 << power).filter(|_| 1.0 - forecast.inconclusive < USUALLY);
        let mut larger = factors.map_while(|factor| {
            let base_plan = match &base_plan {
                Some(base_plan) => Some(base_plan.times(factor)?),
                None => None,
            };
            Some((factor, self.simulate(&plan.times(factor)?, &sampler, base_plan.as_ref())?))
        });
        let found = larger.find(|(_, it)| 1.0 - it.inconclusive >= USUALLY);
        forecast.larger = found.map(|(factor, it)| (factor, it.trials, it.cost));
        Some(forecast)
    }

    fn simulate(
        &mut self,
        plan: &Plan<C>,
        sampler: &Sampler<'_, C>,
        base_plan: Option<&Plan<C>>,
    ) -> Option<Forecast> {
        let (mut decisions, mut trials, mut cost) = (Vec::new(), 0, 0.0);
        for seed in (0..RUNS).map(|run| seed::derive(0, run.into())) {
            if let Some((base_plan, base)) = base_plan.zip(self.comparing.base.as_mut()) {
                *base = sampler.whole_run(base_plan, !seed)?;
            }
            let mut runs = self.draw(plan, sampler, seed)?;
            trials += runs.iter().map(|run| run.items.len() as u32).sum::<u32>();
            cost += runs.iter().map(|run| run.usage().cost).sum::<f64>();
            decisions.push(self.judge(plan, seed, &mut runs));
            if trials > TRIALS {
                break;
            }
        }
        let runs = decisions.len() as f64;
        let share = |of| decisions.iter().filter(|&&it| it == of).count() as f64 / runs;
        let [passed, failed, inconclusive] =
            [Decision::Passed, Decision::Failed, Decision::Inconclusive].map(share);
        Some(Forecast {
            trials: f64::from(trials) / runs,
            cost: cost / runs,
            passed,
            failed,
            inconclusive,
            larger: None,
            enlarges_base: base_plan.is_some(),
            cannot_pass: None,
        })
    }

    /// The variants of one run, as far as it would go.
    fn draw(
        &self,
        plan: &Plan<C>,
        sampler: &Sampler<'_, C>,
        seed: u64,
    ) -> Option<Vec<RunResult<C, ()>>> {
        let Some(mut monitor) = Monitor::new(self, plan, seed) else {
            return sampler.variants(plan, seed);
        };
        let mut runs = empty_runs(plan, seed);
        while monitor.running().next().is_some()
            && let Some((trial, _)) = monitor.step(plan, monitor.steps)
        {
            for variant in Vec::from_iter(monitor.running()) {
                let item = sampler.item(plan, seed, variant, trial);
                monitor.add(variant, &item);
                runs[variant as usize].items.push(item);
            }
            monitor.advance(plan);
            if monitor.steps > TRIALS {
                return None;
            }
        }
        runs.iter_mut().for_each(|run| run.items.sort_unstable_by_key(Item::sequence));
        Some(runs)
    }

    fn judge(&self, plan: &Plan<C>, seed: u64, runs: &mut [RunResult<C, ()>]) -> Decision {
        let review = Review::new(self, plan, seed, runs);
        for (variant, run) in (0..).zip(&mut *runs) {
            let measured = review.measured(variant, run);
            run.policies = self
                .gates
                .iter()
                .map(|it| PolicyResult::new::<C, ()>(it, it.decide(&measured)))
                .collect();
        }
        let whole = review
            .conclude(runs)
            .map(|it| if it.required { it.decision } else { Decision::NotEvaluated });
        whole.unwrap_or_else(|| runs[0].decision())
    }
}

fn empty_runs<C>(plan: &Plan<C>, seed: u64) -> Vec<RunResult<C, ()>> {
    let run = |variant: u32| RunResult {
        seed,
        variant: plan.variants().get(variant as usize).cloned(),
        ..RunResult::new(&format!("{seed} {variant}"), "", SourceInfo::named(""), Timestamp(0))
    };
    (0..plan.tasks()).map(run).collect()
}

/// Draws trials from an earlier run.
struct Sampler<'a, C> {
    /// By variant, and then by the case of the plan.
    earlier: Vec<Vec<&'a [Item<C, ()>]>>,
    /// For each variant, the cases of which it has trials.
    known: Vec<Vec<usize>>,
    pool: Pool,
}

impl<'a, C> Sampler<'a, C> {
    fn new(runs: &[&'a RunResult<C, ()>], plan: &Plan<C>, scoring: &Scoring) -> Option<Self> {
        let by_case = |run: &&'a RunResult<C, ()>| {
            let cases =
                run.items.chunk_by(crate::measure::same_case).map(|it| (&*it[0].case().id, it));
            let cases = alloc::collections::BTreeMap::from_iter(cases);
            Vec::from_iter(
                plan.cases().iter().map(|it| cases.get(&*it.id).copied().unwrap_or_default()),
            )
        };
        let earlier = Vec::from_iter(runs.iter().map(by_case));
        let known = |cases: &Vec<&[_]>| {
            Vec::from_iter((0..cases.len()).filter(|&it| !cases[it].is_empty()))
        };
        let known = Vec::from_iter(earlier.iter().map(known));
        let values =
            |items: &&[_]| items.iter().filter_map(|it| scoring.value(it).known()).collect();
        let pool = Pool::of(earlier[0].iter().map(values));
        known.iter().all(|cases| !cases.is_empty()).then_some(Self { earlier, known, pool })
    }

    /// A trial of the same case or, as often as so few trials leave room for, of any case.
    fn item(&self, plan: &Plan<C>, seed: u64, variant: u32, trial: u32) -> Item<C, ()> {
        let (cases, known) = (&self.earlier[variant as usize], &self.known[variant as usize]);
        // Variants that had the same trials draw the same one, since they will share its seed.
        let [own, case, which] =
            [0, 1, 2].map(|it| seed::uniform(seed::derive(seed, trial.into()), it));
        let pick = |uniform: f64, count: usize| (uniform * count as f64) as usize;
        let mut items = cases[plan.key(trial).case as usize];
        if items.is_empty() || own >= self.pool.weight(items.len() as u32) {
            items = cases[known[pick(case, known.len())]];
        }
        items[pick(which, items.len())].without_output().moved_to(plan, trial)
    }

    fn variants(&self, plan: &Plan<C>, seed: u64) -> Option<Vec<RunResult<C, ()>>> {
        let mut runs = (plan.total() <= TRIALS).then(|| empty_runs(plan, seed))?;
        for (variant, run) in (0..).zip(&mut runs) {
            run.items =
                (0..plan.len()).map(|trial| self.item(plan, seed, variant, trial)).collect();
        }
        Some(runs)
    }

    fn whole_run(&self, plan: &Plan<C>, seed: u64) -> Option<Outcome<C, ()>> {
        let mut outcomes = Vec::from_iter(
            self.variants(plan, seed)?.into_iter().map(|it| Outcome::new(it, Vec::new())),
        );
        if plan.variants().is_empty() {
            return outcomes.pop();
        }
        let whole = empty_runs(plan, seed).pop()?;
        Some(Outcome { variants: mem::take(&mut outcomes), ..Outcome::new(whole, Vec::new()) })
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let price = |trials: f64, cost: f64| -> String {
            let trials = counted(NumberFormat::PLAIN.show(two_digits(trials)), "trial");
            let cost = (cost > 0.0)
                .then(|| format!(" and cost about {}", NumberFormat::PLAIN.show(two_digits(cost))));
            format!("take about {trials}{}", cost.unwrap_or_default())
        };
        write!(
            f,
            "If nothing has changed since the earlier run, this one will {}.",
            price(self.trials, self.cost)
        )?;
        let shares =
            [(self.passed, "pass"), (self.failed, "fail"), (self.inconclusive, "are inconclusive")];
        let shares = shares.into_iter().filter(|it| it.0 > 0.0);
        let shares =
            Vec::from_iter(shares.map(|(share, verb)| format!("{:.0}% {verb}", share * 100.0)));
        if !shares.is_empty() {
            write!(f, "\nOf simulated runs like it, {}.", shares.join(", "))?;
        }
        if let Some(why) = &self.cannot_pass {
            return write!(f, "\nNote that {why}.");
        }
        match self.larger {
            Some((factor, trials, cost)) => {
                let base = if self.enlarges_base { ", in the base run too," } else { "" };
                write!(
                    f,
                    "\nWith {factor} times the trials of each case{base} it would usually decide, and {}.",
                    price(trials, cost)
                )
            }
            None if 1.0 - self.inconclusive < USUALLY => {
                f.write_str("\nMore trials are unlikely to settle it.")
            }
            None => Ok(()),
        }
    }
}

fn two_digits(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}
