//! The builder: what an experiment is made of.

use std::{fmt, future::ready, pin::pin, sync::Arc, time::Duration};

use futures::{TryFutureExt, future::ErrInto};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Evaluator, Event, Forecast, Item, Metric, Options, Outcome, Policy, Progress, RunError,
    RunEvaluator, ScopeProvider, Sink, Source, Trial,
    compare::Compare,
    driver::{self, ExperimentParts, Publisher},
    evaluate::{ClosureEvaluator, ItemEvaluator},
    journal::{CaseAndOutputCodec, ImportedItems, Journal, JournalOptions, Recording},
    runtime::LocalTimer,
    source,
};

/// Cases, a task to try on them, and what to make of the results.
///
/// `C` is the value of a case, `O` the output of the task, and `T` the task. Everything in it may
/// borrow for `'a`, except in a [parallel run](Self::run_parallel).
#[must_use]
pub struct Experiment<'a, C, O, T = ()> {
    parts: ExperimentParts<'a, C, O>,
    task: T,
}

impl<'a, C, O> Experiment<'a, C, O> {
    /// An experiment with one trial of each case from `source`.
    pub fn new(name: impl Into<String>, source: impl Source<C> + 'a) -> Self {
        Self { parts: ExperimentParts::new(name.into(), source::loader(source)), task: () }
    }

    /// Sets what each attempt does. `?` works on any error, and a panic fails that attempt alone.
    pub fn task<T, Fut>(self, task: T) -> Experiment<'a, C, O, T>
    where
        T: Fn(Trial<C>) -> Fut,
        Fut: Future<Output = Result<O, Error>>,
    {
        Experiment { parts: self.parts, task }
    }

    /// [`task`](Self::task) for a function with an error type of its own, such as `anyhow`'s. Each
    /// of its errors is an [ordinary](crate::ErrorKind::Ordinary) one.
    ///
    /// ```
    /// use trialrun::{Cases, Experiment, Trial};
    ///
    /// async fn parse(trial: Trial<&str>) -> anyhow::Result<u32> {
    ///     Ok(trial.case().parse()?)
    /// }
    ///
    /// let experiment = Experiment::new("parsing", Cases::numbered("texts", ["12"])).task_fn(parse);
    /// ```
    // `task` cannot take any error, as a closure that only says `Ok(..)` would not name one.
    pub fn task_fn<T, Fut, E>(
        self,
        task: T,
    ) -> Experiment<'a, C, O, impl Fn(Trial<C>) -> ErrInto<Fut, Error> + use<C, O, T, Fut, E>>
    where
        T: Fn(Trial<C>) -> Fut,
        Fut: Future<Output = Result<O, E>>,
        E: Into<Error>,
    {
        Experiment { parts: self.parts, task: move |trial| task(trial).err_into() }
    }
}

impl<'a, C, O, T> Experiment<'a, C, O, T> {
    /// Runs this many trials of each case that has no count of its own.
    pub fn trials(mut self, trials: u32) -> Self {
        self.parts.trials = trials;
        self
    }

    /// Gives each output a boolean metric.
    pub fn check(self, name: &str, check: impl Fn(&C, &O) -> bool + Send + Sync + 'a) -> Self {
        let name = Arc::<str>::from(name);
        self.metric(move |case, output| Metric::new(name.clone(), check(case, output)))
    }

    /// Gives each output a numeric metric.
    pub fn score(self, name: &str, score: impl Fn(&C, &O) -> f64 + Send + Sync + 'a) -> Self {
        let name = Arc::<str>::from(name);
        self.metric(move |case, output| Metric::new(name.clone(), score(case, output)))
    }

    /// Gives each output a metric of any kind, which can carry its reason.
    pub fn metric(mut self, metric: impl Fn(&C, &O) -> Metric + Send + Sync + 'a) -> Self {
        self.parts.evaluators.push(ItemEvaluator::Direct(Box::new(metric)));
        self
    }

    /// Measures each output with an async closure, such as a call to a judge.
    pub fn evaluate<F, Fut>(self, evaluate: F) -> Self
    where
        O: Clone,
        F: Fn(Trial<C>, O) -> Fut + Send + Sync + 'a,
        Fut: Future<Output = Result<Vec<Metric>, Error>> + Send,
    {
        self.evaluator(ClosureEvaluator(evaluate))
    }

    /// Measures each output with `evaluator`.
    ///
    /// All checks and evaluators of an experiment run in the order added, as one evaluation: if one
    /// fails, or two metrics share a name, the item keeps its output and gets no metrics.
    pub fn evaluator(mut self, evaluator: impl Evaluator<C, O> + 'a) -> Self {
        self.parts.evaluators.push(ItemEvaluator::Async(Box::new(evaluator)));
        self
    }

    /// Measures the whole run with a closure over all its items, under `name`.
    pub fn measure(
        self,
        name: &str,
        measure: impl Fn(&[Item<C, O>]) -> Vec<Metric> + Send + Sync + 'a,
    ) -> Self {
        self.run_evaluator(name, ClosureEvaluator(measure))
    }

    /// Measures the whole run with `evaluator`, under `name`.
    pub fn run_evaluator(mut self, name: &str, evaluator: impl RunEvaluator<C, O> + 'a) -> Self {
        self.parts.run_evaluators.push((name.into(), Box::new(evaluator)));
        self
    }

    /// Adds a policy. The verdict is the worst decision of a required one.
    pub fn policy(mut self, policy: impl Policy<C, O> + 'a) -> Self {
        self.parts.policies.push(Box::new(policy));
        self
    }

    /// Runs every trial once for each of these variants, which the task tells apart by
    /// [`Trial::variant`]. They take turns, on the same cases and with the same seeds.
    ///
    /// Each variant is a run of its own to evaluators, policies, scopes and sinks, and in the
    /// [outcome](Outcome::variants). The verdict is the worst of theirs.
    ///
    /// ```
    /// use trialrun::{Cases, Experiment, Options, SuccessRate, compare::Compare};
    ///
    /// let outcome = Experiment::new("doubling", Cases::numbered("numbers", 1..=200))
    ///     .variants(["add", "square"])
    ///     .task(async |trial| {
    ///         let n = trial.case();
    ///         Ok(if trial.variant() == "add" { n + n } else { n * n })
    ///     })
    ///     .check("correct", |n, double| *double == 2 * n)
    ///     .compare(Compare::new(SuccessRate::of("correct")).margin(0.05).stop_early())
    ///     .run_blocking(Options::new("example", 4))?;
    /// assert_eq!(outcome.result.ranking().unwrap().winner(), Some("add"));
    /// # Ok::<(), trialrun::RunError>(())
    /// ```
    pub fn variants(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.parts.variants = names.into_iter().map(Into::into).collect();
        self
    }

    /// Adds a required comparison. It gates the variants against their
    /// [baseline](Compare::baseline) or the run against a [recorded one](Self::against), or else
    /// finds the best variant.
    pub fn compare(mut self, compare: Compare) -> Self {
        self.parts.comparing.compare = Some(compare);
        self
    }

    /// Makes a finished run the base of the [comparison](Self::compare). If both have variants, each
    /// is compared with the one of the same name.
    pub fn against<P>(mut self, base: &Outcome<C, P>) -> Self
    where
        C: PartialEq,
    {
        self.parts.comparing.set_base(base);
        self
    }

    /// Lets an early stop start from what an earlier run showed about each case, which saves trials.
    /// It is never evidence, so a misleading one only costs trials. A journal keeps it for a resume.
    pub fn history<P>(mut self, earlier: &Outcome<C, P>) -> Self {
        self.parts.comparing.set_history(earlier);
        self
    }

    /// What a run would take if nothing had changed since its [history](Self::history), or else its
    /// [base](Self::against). It loads the cases and runs no trial.
    ///
    /// `None` if it has neither, if that run lacks a variant, or if a run would have more than
    /// 300,000 trials.
    pub async fn forecast(self, options: Options) -> Result<Option<Forecast>, RunError> {
        driver::forecast(self.parts, options).await
    }

    /// Wraps each trial in a scope from `provider`. An experiment can have 32.
    pub fn scope(mut self, provider: impl ScopeProvider<C, O> + 'a) -> Self {
        let (name, required) = (provider.name().into(), provider.is_required());
        let prerequisite = provider.is_prerequisite();
        let publisher = Publisher { name, required, prerequisite, inner: Box::new(provider) as _ };
        self.parts.scopes.push(publisher);
        self
    }

    /// Sends the finished run to `sink`.
    pub fn sink(mut self, sink: impl Sink<C, O> + 'a) -> Self {
        let (name, required) = (sink.name().into(), sink.is_required());
        let publisher =
            Publisher { name, required, prerequisite: false, inner: Box::new(sink) as _ };
        self.parts.sinks.push(publisher);
        self
    }

    /// Calls `observer` with each [`Event`], one at a time and in order.
    ///
    /// The run waits for it, so it should be quick. One that panics is not called again.
    pub fn observe(mut self, observer: impl FnMut(Event<'_, C, O>, Progress) + Send + 'a) -> Self {
        self.parts.observers.push(Box::new(observer));
        self
    }
}

impl<'a, C, O, T, Fut> Experiment<'a, C, O, T>
where
    T: Fn(Trial<C>) -> Fut,
    Fut: Future<Output = Result<O, Error>>,
{
    /// Runs inside the caller's future, where the task may borrow and need not be `Send`.
    ///
    /// This is the fastest way to run tasks that wait. Dropping the future stops them at once and
    /// frees their leases; only [`Options::cancel_on`] also aborts and disposes their scopes.
    pub async fn run(self, options: Options) -> Result<Outcome<C, O>, RunError> {
        on_its_runtime(options, |options| driver::run_local(self.parts, self.task, options)).await
    }

    /// [`run`](Self::run) with this clock and timer, in place of any [runtime](Options::runtime).
    /// The timer need not be `Send`, so this suits monoio, compio and wasm32.
    ///
    /// `now` gives the time since any fixed origin, and `sleep` waits for a time. Runs that share a
    /// [`RateLimiter`](crate::RateLimiter) need the same origin.
    pub async fn run_with_timer<S: Future>(
        self,
        options: Options,
        now: impl Fn() -> Duration + Send + Sync + 'static,
        sleep: impl Fn(Duration) -> S,
    ) -> Result<Outcome<C, O>, RunError> {
        let timer = LocalTimer::new(now);
        timer.drive(sleep, pin!(self.run(options.runtime(timer.clone())))).await
    }

    /// [`run`](Self::run) for a `main` or a `#[test]` that has no async runtime. With the `tokio`
    /// feature, the task has a tokio runtime on this thread.
    #[cfg(any(feature = "smol", feature = "tokio"))]
    pub fn run_blocking(self, options: Options) -> Result<Outcome<C, O>, RunError> {
        #[cfg(feature = "tokio")]
        if crate::runtime::Tokio::current().is_none() {
            return crate::runtime::block_on_tokio(self.run(options));
        }
        crate::runtime::block_on(self.run(options))
    }
}

impl<C, O, T, Fut> Experiment<'static, C, O, T>
where
    C: Send + Sync + 'static,
    O: Send + Sync + 'static,
    T: Fn(Trial<C>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, Error>> + Send + 'static,
{
    /// Runs on the runtime's threads, for tasks that compute or block.
    pub async fn run_parallel(self, options: Options) -> Result<Outcome<C, O>, RunError> {
        on_its_runtime(options, |options| driver::run_parallel(self.parts, self.task, options))
            .await
    }
}

impl<C: Serialize, O: Serialize + DeserializeOwned + 'static, T> Experiment<'_, C, O, T> {
    /// Keeps a [journal](crate::journal) of the run, or resumes one.
    pub fn journal(mut self, journal: Journal) -> Self {
        self.parts.journals = Some(JournalOptions {
            codec: CaseAndOutputCodec::new(),
            journal: Some(journal),
            imported: None,
        });
        self
    }

    /// Runs this experiment's evaluators, policies and sinks over the outputs of a finished run. The
    /// task is never called, and trials that have no output stay as they ended.
    ///
    /// The cases must be those of the recording, unless it
    /// [accepts edits](Recording::accept_edited_cases). Its seed, variants and history apply.
    pub async fn rescore(
        self,
        recording: Recording,
        options: Options,
    ) -> Result<Outcome<C, O>, RunError> {
        self.run_imported(ImportedItems::to_score_again(recording)?, options).await
    }

    /// Puts the [shards](Options::shard) of a run together, runs this experiment's run evaluators,
    /// policies and sinks once, and gives the verdict of the whole.
    ///
    /// A shard that is missing, repeated, unfinished or of another run than that of `options` is
    /// refused by name.
    pub async fn merge(
        self,
        shards: impl IntoIterator<Item = Recording>,
        options: Options,
    ) -> Result<Outcome<C, O>, RunError> {
        self.run_imported(ImportedItems::from_shards(shards, &options.run_id)?, options).await
    }

    async fn run_imported(
        self,
        imported: ImportedItems,
        mut options: Options,
    ) -> Result<Outcome<C, O>, RunError> {
        let mut parts = self.parts;
        (options.config.seed, options.shard) = imported.seed_and_shard();
        parts.variants = imported.variants().into();
        let journal = parts.journals.and_then(|it| it.journal);
        parts.journals = Some(JournalOptions {
            codec: CaseAndOutputCodec::new(),
            journal,
            imported: Some(imported),
        });
        let task = |_| ready(Err(Error::fatal("the journal has a run that needs the task")));
        Experiment { parts, task }.run(options).await
    }
}

/// Awaits the run that `start` gives, with the checks that the runtime of `options` needs.
async fn on_its_runtime<T, Run: Future<Output = Result<T, RunError>>>(
    options: Options,
    start: impl FnOnce(Options) -> Run,
) -> Result<T, RunError> {
    #[cfg(feature = "smol")]
    let is_on_smol = options.runtime_or_default().is_ok_and(|it| crate::runtime::Smol::is(&*it.0));
    // It is many kilobytes, which each future around it would otherwise hold and copy.
    let run = Box::pin(start(options));
    #[cfg(feature = "smol")]
    if is_on_smol {
        return crate::runtime::fail_on_lost_wake_ups(run).await;
    }
    run.await
}

impl<C, O, T> fmt::Debug for Experiment<'_, C, O, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Experiment").field("name", &self.parts.name).finish_non_exhaustive()
    }
}
