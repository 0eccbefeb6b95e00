//! What the reports say about a run with variants as a whole.

use serde::Serialize;
use trialrun::{Outcome, measure::Top, view::View};

use super::{
    changes::{WorseCase, worse_cases_of_variants},
    facts::{Fact, usage},
    numbers::count,
    overview::{About, Publications, notices},
    ranked_table::Table,
    verdict::Verdict,
};

#[derive(Serialize)]
#[serde(bound = "")]
pub(super) struct Variants<'a, C, O> {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub about: About,
    pub facts: Vec<Fact>,
    pub table: Table,
    pub worse: Top<WorseCase>,
    pub publication: Publications,
    pub notices: Vec<String>,
    /// One for each row of the table.
    #[serde(skip)]
    pub views: Vec<View<'a, C, O>>,
}

impl<'a, C, O> Variants<'a, C, O> {
    pub(super) fn of(outcome: &'a Outcome<C, O>) -> Self {
        let (whole, mut views) = (&outcome.result, views(outcome));
        let table = match whole.ranking() {
            Some(ranking) => {
                views.sort_by_cached_key(|view| {
                    ranking
                        .variants
                        .iter()
                        .position(|it| Some(&it.name) == view.run.variant.as_ref())
                });
                Table::ranked(ranking, &views)
            }
            None => Table::unranked(&views, whole.unfinished.is_some()),
        };
        let runs = || views.iter().map(|view| view.run);
        let spent = usage(runs().flat_map(|run| &run.items));
        Self {
            verdict: Verdict::of_parts(whole, &views),
            about: About::of_parts(whole, &views),
            facts: [Fact::new("Variants", count(views.len()), [])]
                .into_iter()
                .chain(spent)
                .collect(),
            table,
            worse: worse_cases_of_variants(runs()),
            publication: Publications::of(outcome.publications()),
            notices: notices(whole),
            views,
        }
    }
}

/// The view of each variant, in the order listed. All are scored as the ranking is, so that their
/// results compare.
pub(super) fn views<C, O>(outcome: &Outcome<C, O>) -> Vec<View<'_, C, O>> {
    let scoring = outcome.scoring();
    let views = outcome.variants.iter().map(|variant| {
        let mut view = View::of(&variant.result);
        view.scoring = scoring.clone();
        view
    });
    views.collect()
}
