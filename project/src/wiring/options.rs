//! The options of a run: concurrency, timeouts, retries and the rate limit.

use std::time::Duration;

use trialrun::{AttemptStatus, Options, RateLimiter, Retry, seconds};
use trialrun_providers::process;

use crate::{Observer, Result, Settings, job::Outputs};

const FIRST_DELAY: Duration = seconds(1);

/// While an HTTP client opens a connection, another may become free, and it keeps both.
const SOCKETS_PER_REQUEST: u64 = 2;

pub(crate) fn build(settings: &Settings, observer: &Observer) -> Result<Options> {
    let Settings { project, config, .. } = settings;
    let timeout = settings.timeout()?;
    let check_timeout = settings.key("check_timeout").timeout(config.check_timeout, timeout)?;
    let redactor = settings.redactor.clone();
    let mut options = Options::new(&project.run_id, reserve_sockets(settings, observer))
        .redact(move |text| redactor.text(text))
        .timeout(timeout)
        .evaluation_timeout(check_timeout);
    if let Some(seed) = project.overrides.seed {
        options = options.seed(seed);
    }
    if let Some(shard) = project.overrides.shard {
        options = options.shard(shard.index, shard.count);
    }
    if let Some(given) = &config.retry {
        // A run that release 0.1 began had no delay to multiply, and a resume may not change that.
        let needs_delay = given.backoff.is_some() && !project.is_from_0_1();
        let default = if needs_delay { FIRST_DELAY } else { Duration::ZERO };
        let delay = given.delay.map_or(default, |span| span.0);
        let retry = Retry::attempts(given.attempts.get()).after(delay);
        let retry = given.backoff.map_or(retry, |factor| retry.backoff(factor).jitter());
        settings.key("retry").locate(retry.validate())?;
        options = options.retry(retry);
    } else if settings.is_chat() {
        // Only the same request again can show whether a server's error is temporary.
        let retry = Retry::attempts(3).on([AttemptStatus::Failed]);
        options = options.retry(retry.after(FIRST_DELAY).backoff(2.0).jitter());
    }
    if let Some(rate) = config.rate {
        let limiter = RateLimiter::new(rate.count, rate.period);
        options = options.limiter(settings.key("rate").locate(limiter)?);
    }
    Ok(options)
}

/// The cap on what a job's run may have cost. One that a model's calls would not count toward is refused.
pub(crate) fn max_cost(settings: &Settings, outputs: &Outputs) -> Result<Option<f64>> {
    let Some(cap) = settings.max_cost() else {
        return Ok(None);
    };
    let mut judges = settings
        .config
        .check
        .values()
        .filter_map(|check| Some(check.judge.as_ref()?.model()))
        .peekable();
    let targets = match outputs {
        Outputs::Target(_) => settings.targets(),
        // A score pays only for its judges.
        Outputs::Recording(_) if judges.peek().is_some() => &[],
        Outputs::Recording(_) | Outputs::Shards(_) => return Ok(None),
    };
    let mut models = targets.iter().filter_map(|it| it.config.target.model()).chain(judges);
    match models.find(|model| model.price.is_none()) {
        Some(model) => Err(settings.key("max_cost").error(format!(
            "max_cost needs the price of the model {:?}, as in price = {{ input = 0.15, output = 0.6 }}",
            model.name
        ))),
        None if cap > 0.0 && cap.is_finite() => Ok(Some(cap)),
        None => Err(settings.key("max_cost").error("max_cost must be above 0")),
    }
}

/// Reserves open files for the connections to models, and returns the concurrency that they allow.
fn reserve_sockets(settings: &Settings, observer: &Observer) -> u32 {
    let (config, wanted) = (&settings.config, settings.concurrency());
    let judges = config.check.values().filter(|check| check.judge.is_some()).count();
    let models = settings.targets().iter().filter(|it| it.config.target.url.is_some()).count();
    let sockets = (judges + models) as u64 * SOCKETS_PER_REQUEST;
    let reserved = process::reserve_files(u64::from(wanted) * sockets);
    // A client that runs out of files backs off by itself, but its idle connections then leave none
    // for anything else. So the concurrency is lowered only if something else needs files.
    let others_need_files = config.check.values().any(|it| it.judge.is_some() || it.is_scorer())
        || settings.targets().iter().any(|it| it.config.target.cache.is_some())
        || config.langfuse.is_some()
        || config.meai.is_some();
    let slots = reserved.checked_div(sockets).filter(|_| others_need_files);
    let allowed = slots.map_or(wanted, |slots| slots.max(1) as u32);
    if allowed < wanted {
        let limit = "the limit on open files (ulimit -n)";
        observer.warn(format!("{limit} leaves room for {allowed} at once, not {wanted}"));
    }
    allowed
}
