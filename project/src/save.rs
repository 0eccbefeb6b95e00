//! Writing the artifacts and the reports of a finished run into its folder.

use std::io;

use trialrun::{Json, Outcome, artifact};
use trialrun_providers::report::linked_page;

use crate::{Observer, Result, RunFolder, text::shell_word};

pub(crate) fn save(
    outcome: &Outcome<Json, Json>,
    folder: &RunFolder,
    observer: &Observer,
) -> Result<()> {
    let has_journal = folder.journal().exists();
    if !has_journal {
        let journal = shell_word(folder.journal());
        observer.warn(format!(
            "{journal} was deleted during the run, so the run cannot be resumed, scored or merged; \
             if the target cleans its folder, choose an --out outside it"
        ));
    }
    let write = |outcome: &Outcome<Json, Json>, folder: &RunFolder| {
        // If this fails, so do the writes, which say why.
        let _ = folder.create();
        let link = RunFolder::link_to_variant;
        let report = artifact::replace_file(folder.report(), |it| linked_page(outcome, link, it));
        report.unwrap_or_else(|error| observer.warn(error));
        artifact::save(outcome, folder.artifact())
    };
    // The artifact of the whole comes last, since it marks the run as finished.
    let variants = outcome.variants.iter().try_for_each(|variant| {
        write(variant, &folder.variant(variant.result.variant.as_deref().unwrap_or_default()))
    });
    match variants.and_then(|()| write(outcome, folder)) {
        Ok(()) => drop(folder.write_entry(outcome)),
        Err(error) if has_journal => {
            let resume = format!("trialrun resume {}", shell_word(folder.path()));
            let message = format!("{error}\nThe journal is whole. To write it again: {resume}");
            return Err(io::Error::new(error.kind(), message).into());
        }
        // The verdict is now all that is left of the run.
        Err(error) => observer.warn(error),
    }
    Ok(())
}
