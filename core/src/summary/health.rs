//! The rows about how the run itself went.

use alloc::{
    collections::BTreeMap,
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::{cmp::Reverse, fmt};

use super::{
    Figures, Highlights, MESSAGE, Page, counted, duration, headline, id, message, printable,
    reason::tallied, text::wrapped,
};
use crate::{
    PublicationStatus,
    measure::{Latency, Quantity},
    record::{Attempt, Delivery, Failure, Item, Outcome, RunResult, Usage},
};

/// How many different errors a row shows.
const ERRORS: usize = 3;

pub(super) fn write<C, O>(
    page: &mut Page<'_, '_>,
    outcome: &Outcome<C, O>,
    highlights: &Highlights,
    quantity: &Quantity,
) -> fmt::Result {
    let run = &outcome.result;
    page.top("Errors", errors(run), ERRORS, "error")?;
    page.row("Retries", retries(highlights, quantity).into_iter().chain(throttles(&run.items)))?;
    page.row("Latency", Latency::of(&run.items).map(latency))?;
    page.row("Usage", usage(run.usage()))?;
    publications(page, outcome)?;
    let notices =
        run.notices.iter().map(|it| wrapped(&printable(&it.to_string(), 400).to_string()));
    page.top("Note", notices, ERRORS, "note")
}

fn errors<C, O>(run: &RunResult<C, O>) -> impl ExactSizeIterator<Item = String> {
    let evaluators = run.evaluations.iter().map(|it| (Some(&*it.name), it.metrics.as_ref().err()));
    let items = run.items.iter().map(|item| (None, item.failure()));
    grouped(evaluators.chain(items).filter_map(|(name, failure)| Some((name, failure?))))
}

/// Each different first line once, with who gave it if that is a step of the run; commonest first.
fn grouped<'a>(
    failures: impl Iterator<Item = (Option<&'a str>, &'a Failure)>,
) -> impl ExactSizeIterator<Item = String> {
    let mut groups = BTreeMap::<_, u32>::new();
    for (name, failure) in failures {
        *groups.entry((name, headline(message(failure)))).or_default() += 1;
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|&(_, count)| Reverse(count));
    groups.into_iter().map(|((name, message), count)| {
        let name = name.map(|name| format!("{}: ", id(name))).unwrap_or_default();
        format!("{count} × {name}{}", printable(message, MESSAGE))
    })
}

fn retries(highlights: &Highlights, quantity: &Quantity) -> Option<String> {
    let first = highlights.first_attempt.and_then(|first| {
        let passed = tallied(quantity, Figures::RATE, first.tally, first.value()?);
        Some(format!("; {passed} at the first attempt"))
    });
    let (trials, first) = (highlights.retried, first.unwrap_or_default());
    (trials > 0).then(|| format!("{} needed a retry{first}", counted(trials, "trial")))
}

fn throttles<C, O>(items: &[Item<C, O>]) -> Option<String> {
    let count = items.iter().flat_map(Item::attempts).filter(Attempt::is_throttled).count();
    (count > 0).then(|| {
        format!(
            "{} waited out a rate limit or an outage, which is no failure",
            counted(count, "attempt")
        )
    })
}

fn latency(Latency { p50, p90, p99, max }: Latency) -> String {
    let [p50, p90, p99, max] = [p50, p90, p99, max].map(duration);
    format!("median {p50}, p90 {p90}, p99 {p99}, longest {max}")
}

fn usage(Usage { input_tokens, output_tokens, cost, replayed }: Usage) -> Option<String> {
    let parts = [
        (
            input_tokens.max(output_tokens) > 0,
            format!("{input_tokens} tokens in, {output_tokens} out"),
        ),
        (cost != 0.0, format!("cost {}", Figures::PLAIN.show(cost))),
        (replayed > 0, format!("{} replayed from the cache", counted(replayed, "response"))),
    ];
    let parts = Vec::from_iter(parts.into_iter().filter_map(|(shown, part)| shown.then_some(part)));
    (!parts.is_empty()).then(|| parts.join("; "))
}

fn publications<C, O>(page: &mut Page<'_, '_>, outcome: &Outcome<C, O>) -> fmt::Result {
    let health = match outcome.publication_status() {
        PublicationStatus::NotRequested => return Ok(()),
        PublicationStatus::Succeeded => "everything arrived",
        PublicationStatus::PartiallyFailed => "an optional publication failed",
        PublicationStatus::Failed => "a required publication FAILED",
    };
    page.row("Published", [health.into()])?;
    let all = outcome.items().iter().flat_map(Item::publications).chain(&outcome.sinks);
    let failures = all.filter_map(|publication| match &publication.delivery {
        Delivery::Failed(failure) => Some((Some(&*publication.name), failure)),
        _ => None,
    });
    page.top("", grouped(failures), ERRORS, "error")
}
