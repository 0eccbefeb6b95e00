//! The page of a run with variants.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use serde::Serialize;
use trialrun::{
    Outcome,
    measure::Top,
    view::{ErrorGroup, View},
};

use super::{page, reading::Scored, text::CaseId};
use crate::report::{
    overview::{About, Gate, errors},
    variants::Variants,
};

/// How many worst cases and errors of each variant are listed. Its own page has the rest.
const LISTED: usize = 5;

/// Gives the path of a variant's own page, relative to this one.
pub(in crate::report) type Link<'a> = &'a dyn Fn(&str) -> PathBuf;

#[derive(Serialize)]
#[serde(bound = "")]
struct VariantsPage<'a, C, O> {
    #[serde(flatten)]
    whole: &'a Variants<'a, C, O>,
    /// One for each row of the table.
    variants: Vec<Variant<'a>>,
}

#[derive(Serialize)]
struct Variant<'a> {
    about: About,
    /// The parts of the path to its own page.
    link: Option<Vec<String>>,
    replay: Option<String>,
    gates: Vec<Gate<'a>>,
    worst: Top<WorstCase>,
    errors: Top<ErrorGroup>,
}

#[derive(Serialize)]
struct WorstCase {
    #[serde(flatten)]
    id: CaseId,
    result: String,
    why: Option<String>,
}

pub(in crate::report) fn variants<C, O>(
    outcome: &Outcome<C, O>,
    link: Option<Link<'_>>,
    out: &mut impl Write,
) -> io::Result<()> {
    let whole = Variants::of(outcome);
    // The pages of the variants are written when the run ends.
    let link = link.filter(|_| outcome.result.unfinished.is_none());
    let variants = Vec::from_iter(whole.views.iter().map(|view| Variant::of(view, link)));
    let is_replayed = variants.iter().any(|variant| variant.replay.is_some());
    let replay = if is_replayed { "; some outputs came from the cache" } else { "" };
    let headline = format!("{}: {}{replay}.", whole.verdict.title, whole.verdict.reason);
    let data = VariantsPage { whole: &whole, variants };
    page::write(&headline, out, |out| page::block("variants", &data, out))
}

impl<'a> Variant<'a> {
    fn of<C, O>(view: &View<'a, C, O>, link: Option<Link<'_>>) -> Self {
        let (View { run, scoring, .. }, worst) = (view, view.worst_cases(LISTED));
        let cases = worst.first.iter().map(|case| {
            let Scored { result, why, .. } = Scored::of(scoring, case.items);
            WorstCase { id: CaseId::of(case.id), result, why }
        });
        let path = link.zip(run.variant.as_deref()).map(|(link, name)| link(name));
        Self {
            about: About::of(view),
            link: path.map(|path| path.iter().map(|part| part.display().to_string()).collect()),
            replay: run.replay_note(),
            gates: run.policies.iter().map(Gate::of).collect(),
            worst: Top { first: cases.collect(), total: worst.total },
            errors: errors(view, LISTED),
        }
    }
}
