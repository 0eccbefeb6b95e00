//! An outcome in words: the verdict and its reason, then a screenful of rows.

mod cause;
mod figures;
mod health;
mod highlights;
mod quality;
mod reason;
mod text;

use alloc::{format, string::String, vec::Vec};
use core::fmt;

pub use cause::{headline, message, why};
pub use figures::{Figures, duration, percent};
pub use highlights::Highlights;
pub(crate) use reason::{sample_size, subject};
pub use text::printable;
pub(crate) use text::{Page, counted, id};

use crate::{
    Decision,
    measure::same_case,
    policy::{Evidence, GateEvidence, PolicyResult, Stopped},
    record::{Item, Outcome, RunResult},
};

/// How much of an output a line shows, and how much of a message, whose cause often comes last.
const WIDTH: usize = 80;
const MESSAGE: usize = 160;

type Render<'a, O> = Option<&'a dyn Fn(&O) -> String>;

/// The summary, with no outputs in it.
impl<C, O> fmt::Display for Outcome<C, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_summary(self, None, f)
    }
}

impl<C, O> Outcome<C, O> {
    /// What `Display` gives, with one failing output for each of the worst cases. What `render`
    /// returns is cut and made [printable].
    pub fn summary<F: Fn(&O) -> String>(&self, render: F) -> impl fmt::Display + use<'_, C, O, F> {
        fmt::from_fn(move |f| write_summary(self, Some(&render), f))
    }
}

impl<C, O> RunResult<C, O> {
    /// Why the run has its decision: one sentence without its full stop, safe to print to a
    /// terminal.
    pub fn reason(&self) -> String {
        match (self.deciding_policy(), self.shard) {
            (Some(policy), _) => policy.reason(),
            (None, Some(shard)) => format!("this is shard {shard}; merge the shards for a verdict"),
            (None, None) => "no policy is required".into(),
        }
    }

    /// What to say beside the verdict if any trial's output came from a cache, whole or in part: one
    /// sentence without its full stop.
    pub fn replay_note(&self) -> Option<String> {
        let is_replayed = |item: &&Item<C, O>| {
            let usage = item.output().and_then(|_| item.attempts().next_back()?.usage);
            usage.is_some_and(|usage| usage.replayed > 0)
        };
        let replayed = self.items.iter().filter(is_replayed).count();
        (replayed > 0).then(|| {
            let all = counted(self.items.len(), "trial");
            format!(
                "the outputs of {replayed} of {all} came from the cache, and are not new samples"
            )
        })
    }

    /// The gate that an account of the run is about: the one that decided, or else the first.
    pub fn leading_gate(&self) -> Option<&GateEvidence> {
        let mut policies = self.deciding_policy().into_iter().chain(&self.policies);
        policies.find_map(|policy| match &policy.evidence {
            Some(Evidence::Gate(gate)) => Some(&**gate),
            _ => None,
        })
    }

    /// The first required policy whose decision is that of the run.
    fn deciding_policy(&self) -> Option<&PolicyResult> {
        let decision = self.decision();
        self.policies.iter().find(|policy| policy.required && policy.decision == decision)
    }
}

fn write_summary<C, O>(
    outcome: &Outcome<C, O>,
    render: Render<'_, O>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let run = &outcome.result;
    let mut page = Page::new(f, run.decision(), &run.reason())?;
    page.row("Replayed", run.replay_note())?;
    page.row("Run", [extent(run)].into_iter().chain(run.stopped.map(stop)))?;
    page.top("Policies", policies(run).into_iter(), 8, "result")?;
    let focus = quality::Focus::of(run);
    let highlights = Highlights::of(run, &focus.scores());
    focus.write(&mut page, &highlights, render)?;
    health::write(&mut page, outcome, &highlights, &focus.quantity)
}

fn extent<C, O>(run: &RunResult<C, O>) -> String {
    let (name, run_id) = (id(&run.experiment), id(&run.run_id));
    let trials = counted(run.items.len(), "trial");
    let cases = counted(run.items.chunk_by(same_case).count(), "case");
    let resumed = match run.resumed_at.len() {
        0 => String::new(),
        times => format!(", resumed {}", counted(times, "time")),
    };
    format!("{name} ({run_id}): {trials} of {cases} in {}{resumed}", duration(run.duration))
}

fn stop(Stopped { planned, decided_at, .. }: Stopped) -> String {
    match decided_at {
        Some(trial) => format!("stopped early: decided at trial {trial} of {planned} planned"),
        None => format!("stopped early: {planned} were planned"),
    }
}

/// Every policy, those that did not pass first, unless the first sentence said it all.
fn policies<C, O>(run: &RunResult<C, O>) -> Vec<String> {
    let deciding = run.deciding_policy();
    if deciding.is_some() && run.policies.len() == 1 {
        return Vec::new();
    }
    let mut policies = Vec::from_iter(&run.policies);
    policies.sort_by_key(|policy| policy.decision == Decision::Passed);
    let line = |policy: &PolicyResult| {
        let optional = if policy.required { "" } else { " (optional)" };
        let reason = if deciding == Some(policy) { "see above".into() } else { policy.reason() };
        text::wrapped(&format!("{}{optional} {}: {reason}", id(&policy.name), policy.decision))
    };
    policies.into_iter().map(line).collect()
}
