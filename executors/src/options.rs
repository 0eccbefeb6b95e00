//! How an experiment is run.

use std::{fmt, sync::Arc, time::Duration};

use trialrun_core::{machine::Config, seed};

use crate::{
    Attempt, Cancel, Error, Invalid, Limiter, Retry, Runtime, Shard,
    context::Redact,
    driver::simulation::{self, Simulation},
    journal::{JournalError, Recording, TrialName},
    limiter::AnyLimiter,
    runtime::{DriverHooks, NoDriverHooks},
};

/// How an experiment is run: its ID, bounds, timeouts and retries.
///
/// Bad values are refused when the run starts, before any item does.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) run_id: String,
    pub(crate) config: Config,
    pub(crate) retry_policy: Option<Arc<RetryPolicy>>,
    pub(crate) limiter: Option<Arc<dyn AnyLimiter>>,
    pub(crate) shard: Option<Shard>,
    pub(crate) cancel: Cancel,
    pub(crate) max_cost: Option<f64>,
    pub(crate) notes: Vec<String>,
    pub(crate) redact: Option<Arc<Redact>>,
    /// Whether the seed was given. If not, a simulation varies it.
    pub(crate) is_seed_fixed: bool,
    pub(crate) only_trial: Option<TrialName>,
    /// The simulation that the run is part of.
    pub(crate) simulation: Option<Arc<dyn Simulation>>,
    runtime: Option<RuntimeAndHooks>,
}

type RuntimeAndHooks = (Arc<dyn Runtime>, Arc<dyn DriverHooks>);

pub(crate) type RetryPolicy =
    dyn Fn(&FailedAttempt<'_>) -> Result<Option<Duration>, Error> + Send + Sync;

/// What a custom retry policy is asked about. See [`Options::retry_with`].
#[derive(Debug)]
#[non_exhaustive]
pub struct FailedAttempt<'a> {
    /// The position of the item in the whole plan, from 0.
    pub sequence: u32,
    /// The ID of its case.
    pub case_id: &'a str,
    /// Which trial of the case it is, from 1.
    pub trial: u32,
    /// The name of its [variant](crate::Experiment::variants). It is empty if there are none.
    pub variant: &'a str,
    /// The number of the attempt, from 1.
    pub number: u32,
    /// The attempt, with its failure.
    pub attempt: &'a Attempt,
}

impl Options {
    /// At most `concurrency` attempts at once, one attempt for each trial, and no timeout.
    ///
    /// The seed comes from `run_id`, so runs with different IDs are independent.
    pub fn new(run_id: impl Into<String>, concurrency: u32) -> Self {
        let run_id = run_id.into();
        Self {
            config: Config { seed: seed::of_run(&run_id), ..Config::new(concurrency) },
            run_id,
            retry_policy: None,
            limiter: None,
            shard: None,
            cancel: Cancel::new(),
            max_cost: None,
            notes: Vec::new(),
            redact: None,
            is_seed_fixed: false,
            only_trial: None,
            simulation: None,
            runtime: None,
        }
    }

    /// Sets the seed from which trial seeds, jitter and the launch order derive. A simulation
    /// leaves it as it is.
    pub fn seed(mut self, seed: u64) -> Self {
        (self.config.seed, self.is_seed_fixed) = (seed, true);
        self
    }

    /// Passes each [annotation](crate::Trial::annotate) and [notice](crate::RunContext::notice)
    /// through `redact`. Outputs, errors and metrics are for the task and the evaluators to redact.
    pub fn redact(mut self, redact: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.redact = Some(Arc::new(redact));
        self
    }

    /// Gives each attempt this long. Waiting for a slot, a lease or a scope does not count.
    ///
    /// At the deadline the task's [signal](crate::Trial::canceled) fires, and whatever it then
    /// returns is discarded.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.config.timeout = Some(timeout);
        self
    }

    /// How long a task or an evaluator is awaited after its signal, before it is dropped. It keeps
    /// its slot and lease until then. The default is 2 s, and `None` waits forever.
    pub fn grace(mut self, grace: impl Into<Option<Duration>>) -> Self {
        self.config.grace = grace.into();
        self
    }

    /// Repeats unsuccessful attempts.
    pub fn retry(mut self, retry: Retry) -> Self {
        (self.config.retry, self.retry_policy) = (retry, None);
        self
    }

    /// Lets `policy` decide each retry that `bounds` allows: it gives the delay, or `None` to stop.
    ///
    /// An error, a panic or a delay above 49 days ends that item with `retryPolicyFailed`.
    pub fn retry_with(
        mut self,
        bounds: Retry,
        policy: impl Fn(&FailedAttempt<'_>) -> Result<Option<Duration>, Error> + Send + Sync + 'static,
    ) -> Self {
        self.config.retry = bounds;
        self.retry_policy = Some(Arc::new(policy));
        self
    }

    /// Makes each attempt take a lease from `limiter`, which other runs may share.
    pub fn limiter(mut self, limiter: impl Limiter) -> Self {
        self.limiter = Some(Arc::new(limiter));
        self
    }

    /// The most evaluations at once. The default is the run's concurrency. When as many again are
    /// waiting, no new attempt starts.
    pub fn evaluation_concurrency(mut self, bound: u32) -> Self {
        self.config.evaluation_bound = bound;
        self
    }

    /// Gives the evaluation of each output this long. By default it has no limit.
    pub fn evaluation_timeout(mut self, timeout: Duration) -> Self {
        self.config.evaluation_timeout = Some(timeout);
        self
    }

    /// How long an item's disposals may take together, and also the whole clean-up of a stopped
    /// run. The default is 30 s.
    pub fn cleanup_timeout(mut self, timeout: Duration) -> Self {
        self.config.cleanup_timeout = timeout;
        self
    }

    /// How long [throttling](Error::throttled) may pause the attempts, or the evaluations, with no
    /// success between, before it stops the run. The default is ten minutes.
    pub fn throttle_budget(mut self, budget: Duration) -> Self {
        self.config.throttle_budget = budget;
        self
    }

    /// Starts nothing more once tasks and evaluators have [reported](crate::Trial::report) this cost,
    /// before a resume too. What is under way is finished and kept. The run then stops with
    /// [`RunError::CapSpent`](crate::RunError::CapSpent), and can be resumed with a higher cap.
    ///
    /// It also stops if its first trial with an output reports no cost.
    pub fn max_cost(mut self, cost: f64) -> Self {
        self.max_cost = Some(cost);
        self
    }

    /// With this many items under way, due retries go before fresh items. The default is the larger
    /// of 4,096 and four times the concurrency.
    pub fn live_bound(mut self, bound: u32) -> Self {
        self.config.live_bound = bound;
        self
    }

    /// Runs only part `index` (from 1) of `count`, with the sequences and seeds that its items have
    /// in the whole plan. It runs no run evaluator, policy or sink: those are for the
    /// [merge](crate::Experiment::merge) of the shards' journals.
    pub fn shard(mut self, index: u32, count: u32) -> Self {
        self.shard = Some(Shard { index, count });
        self
    }

    /// Runs one trial of `recording` again, alone, with the seed that it had. `trial` counts from 1,
    /// and `variant` is empty if the run has none.
    ///
    /// The outcome has that one item, with its metrics. The experiment's journal, comparison, run
    /// evaluators, policies and sinks are left out, so there is no verdict.
    ///
    /// # Errors
    ///
    /// If the recorded run has no such trial. If the experiment has none, its run is refused.
    pub fn rerun(
        self,
        recording: &Recording,
        case_id: &str,
        trial: u32,
        variant: &str,
    ) -> Result<Self, JournalError> {
        let only_trial = Some(TrialName::in_recording(recording, case_id, trial, variant)?);
        Ok(Self { only_trial, ..self.seed(recording.seed()) })
    }

    /// Adds something that must be said with the verdict, such as `outputs were not checked`.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Stops the run when `signal` fires.
    pub fn cancel_on(mut self, signal: &Cancel) -> Self {
        self.cancel = signal.clone();
        self
    }

    /// Runs on `runtime`. The default is tokio inside a tokio runtime, if that feature is on, and
    /// otherwise smol.
    pub fn runtime(mut self, runtime: impl Runtime) -> Self {
        #[cfg(feature = "sim")]
        {
            let sim = (&runtime as &dyn std::any::Any).downcast_ref();
            self.simulation = sim.map(crate::sim::Sim::as_simulation);
        }
        self.runtime = Some(with_hooks(runtime));
        self
    }

    /// Joins the simulation on this thread, if the runtime may be a wrapper around it or its own tokio.
    pub(crate) fn find_simulation(&mut self) {
        if self.simulation.is_none() {
            let is_ours = |it: &Arc<dyn Simulation>| self.runtime.is_some() || it.is_on_tokio();
            self.simulation = simulation::current().filter(is_ours);
        }
    }

    pub(crate) fn runtime_or_default(&self) -> Result<RuntimeAndHooks, Invalid> {
        let runtime = self.runtime.clone();
        #[cfg(feature = "tokio")]
        let runtime = runtime.or_else(|| crate::runtime::Tokio::current().map(with_hooks));
        #[cfg(feature = "smol")]
        let runtime = runtime.or_else(|| Some(with_hooks(crate::runtime::Smol::new())));
        runtime.ok_or(Invalid::Conflict(
            "there is no runtime: pass one to `Options::runtime`, call \
             `Experiment::run_with_timer`, or turn on the `smol` feature",
        ))
    }
}

fn with_hooks(runtime: impl Runtime) -> RuntimeAndHooks {
    let runtime = Arc::new(runtime);
    #[cfg(feature = "tokio")]
    if let Ok(tokio) = Arc::downcast::<crate::runtime::Tokio>(runtime.clone()) {
        return (runtime, tokio);
    }
    (runtime, Arc::new(NoDriverHooks))
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("run_id", &self.run_id)
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
