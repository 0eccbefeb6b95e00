//! Whether two runs measured the same thing in the same way.

use alloc::{collections::BTreeSet, format, string::String, vec::Vec};

use crate::{
    Invalid,
    measure::{PASSED, Quantity},
    record::{Conditions, Outcome, RunResult},
    text::printable,
};

/// Refuses runs whose checks gave `quantity` by different rules.
pub(crate) fn check_rules(
    quantity: &Quantity,
    base: &Conditions,
    new: &Conditions,
) -> Result<(), Invalid> {
    let Some(metric) = quantity.metric() else { return Ok(()) };
    // A scorer `x` may give the metrics `x.a` and `x.b`, and `passed` sums up every check.
    let checks = metric.match_indices('.').map(|(at, _)| &metric[..at]).chain([metric]);
    let is_rule = |name: &str| {
        let Some(rest) = name.strip_prefix("check.") else { return false };
        let is_of = |check| rest.strip_prefix(check).is_some_and(|it| it.starts_with(['.', ' ']));
        metric == PASSED || checks.clone().any(is_of)
    };
    match &differences(base, new, is_rule)[..] {
        [] => Ok(()),
        changes => Err(Invalid::NotComparable(format!(
            "they were checked by different rules: {}. Score both with the same checks first",
            changes.join("; ")
        ))),
    }
}

/// Refuses runs that cannot stand for two whole and separate experiments.
pub(super) fn check_separate<C, A, B>(
    base: &RunResult<C, A>,
    new: &RunResult<C, B>,
) -> Result<(), Invalid> {
    let problem = match (base.shard, new.shard) {
        (_, Some(shard)) => format!("the new run is only shard {shard}; merge the shards first"),
        (Some(shard), _) => format!("the base run is only shard {shard}; merge the shards first"),
        _ if is_same_run(base, new) => {
            format!("they are the same run, with the ID {:?} and one start time", base.run_id)
        }
        _ => return Ok(()),
    };
    Err(Invalid::NotComparable(problem))
}

pub(crate) fn is_same_run<C, A, B>(a: &RunResult<C, A>, b: &RunResult<C, B>) -> bool {
    // An artifact keeps times to 100 ns.
    (&a.run_id, a.started_at.0 / 100) == (&b.run_id, b.started_at.0 / 100)
}

/// Refuses a run whose items are those of several variants.
pub(super) fn check_single<C, O>(side: &str, run: &Outcome<C, O>) -> Result<(), Invalid> {
    if run.variants.is_empty() {
        return Ok(());
    }
    let names = run.variant_names();
    Err(Invalid::NotComparable(format!("the {side} run has variants; give one of them: {names}")))
}

/// Each difference in words, among the settings and files whose names are `wanted`. There are none
/// if a run recorded no settings.
pub(super) fn differences(
    base: &Conditions,
    new: &Conditions,
    wanted: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut found = Vec::new();
    if base.settings.is_empty() || new.settings.is_empty() {
        return found;
    }
    let names = BTreeSet::from_iter(base.settings.keys().chain(new.settings.keys()));
    for name in names.into_iter().filter(|name| wanted(name)) {
        let values = [base, new].map(|run| run.settings.get(name));
        if values[0] != values[1] {
            let [was, is] =
                values.map(|it| it.map_or("unset".into(), |it| format!("`{}`", printable(it, 60))));
            found.push(format!("{} was {was} and is now {is}", printable(name, 60)));
        }
    }
    // A file that both runs wrote to has no hash in either. One that only one run changed was edited.
    let has_changed = |name, hash| new.files.get(name).is_some_and(|now| now != hash);
    let files = base.files.iter().filter(|(name, hash)| wanted(name) && has_changed(*name, *hash));
    found.extend(files.map(|(name, _)| format!("{} has changed", printable(name, 120))));
    found
}
