//! Fitting the connections to models into the limit on open files.

use trialrun_providers::process;

use super::Setup;
use crate::terminal::warn;

/// While an HTTP client opens a connection, another may become free, and it keeps both.
const SOCKETS_EACH: u64 = 2;

impl Setup {
    /// Sets files aside for the models, and gives the concurrency that they are enough for.
    pub(super) fn reserve_sockets(&self) -> u32 {
        let (config, wanted) = (&self.config, self.concurrency());
        let judges = config.check.values().filter(|check| check.judge.is_some()).count();
        let sockets = (judges as u64 + u64::from(config.target.url.is_some())) * SOCKETS_EACH;
        let reserved = process::reserve_files(u64::from(wanted) * sockets);
        // A client that runs out backs off by itself, but its idle connections starve all else.
        let has_rival = judges > 0
            || config.check.values().any(|check| check.command.is_some())
            || config.target.cache.is_some()
            || config.langfuse.is_some()
            || config.meai.is_some();
        let slots = reserved.checked_div(sockets).filter(|_| has_rival);
        let feasible = slots.map_or(wanted, |slots| slots.max(1) as u32);
        if feasible < wanted {
            let limit = "the limit on open files (ulimit -n)";
            warn(format!("{limit} leaves room for {feasible} at once, not {wanted}"));
        }
        feasible
    }
}
