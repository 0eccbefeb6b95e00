//! Running one trial of a recorded run again, alone, with the seed that it had.

use std::sync::Arc;

use trialrun::{Experiment, Item, Json, Outcome, RunError, view::TrialResult};

use crate::{
    Error, Result, RunFolder,
    job::{Caller, Job, Outputs, attempt, with_workers},
    real_text::{RealChecks, RealText},
    wiring::{earlier_run::refuse_moved, options, target::Target},
};

/// Which trial to [run again](crate::Runner::rerun). What is left out is that of the first trial
/// which did not pass.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args), group(skip))]
#[non_exhaustive]
pub struct Rerun {
    /// The ID of its case [default: the first that has a trial which did not pass]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ID"))]
    pub case: Option<String>,
    /// Its number, from 1 [default: the first that did not pass]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub trial: Option<u32>,
    /// Its variant [default: the first in which it did not pass]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub variant: Option<String>,
}

impl Rerun {
    /// The case, the number and the variant of the trial in `run`.
    fn find(&self, run: &Outcome<Json, Json>) -> Result<(String, u32, String)> {
        let scoring = run.scoring();
        let trials = run.parts().iter().flat_map(|part| {
            let variant = part.result.variant.as_deref().unwrap_or_default();
            part.items().iter().map(move |item| (item, variant))
        });
        let fits = |(item, variant): &(&Item<_, _>, &str)| {
            self.case.as_ref().is_none_or(|id| *id == item.case().id)
                && self.trial.is_none_or(|number| number == item.trial())
                && self.variant.as_ref().is_none_or(|name| name == variant)
        };
        let found =
            trials.filter(fits).min_by_key(|it| scoring.result(it.0) == TrialResult::Passed);
        match (found, self.clone()) {
            (Some((item, variant)), _) => {
                Ok((item.case().id.clone(), item.trial(), variant.into()))
            }
            // It may be planned and unfinished, as one that hung is.
            (None, Self { case: Some(id), trial: Some(number), variant }) => {
                Ok((id, number, variant.unwrap_or_default()))
            }
            (None, _) => Err(Error::invalid("the run has no such finished trial")),
        }
    }
}

impl Job {
    /// Runs one trial of the run in `folder`, and changes nothing of that run.
    pub(crate) async fn rerun(
        self,
        folder: &RunFolder,
        which: &Rerun,
        Caller { observer, cancel, .. }: &Caller,
    ) -> Result<Outcome<Json, Json>> {
        let Self { settings, mut cases, checks, scorers, outputs: Outputs::Target(targets) } = self
        else {
            unreachable!("the job calls the target")
        };
        let (case, trial, variant) = which.find(&RunFolder::read_so_far(folder.path())?)?;
        let options = options::build(&settings, observer)?.cancel_on(cancel);
        let recording = folder.recording()?;
        let mut recorded = recording.cases().cases;
        recorded.retain(|it| it.id == case);
        refuse_moved(&recorded, &cases.cases)?;
        let options = options.rerun(&recording, &case, trial, &variant)?;
        let mut real = RealText::new(&settings);
        real.take_from(&mut cases, false)?;
        let (real, is_empty) = (Arc::new(real), settings.config.check.is_empty());
        let experiment = Experiment::new(settings.name(), cases)
            .trials(settings.trials())
            .variants(settings.variant_names())
            .evaluator(RealChecks { checks, real: real.clone(), is_empty })
            .observe(settings.attempt_dirs.observer())
            .task(|trial| attempt(trial, &targets, &settings, &real));
        let workers =
            targets.iter().filter_map(Target::workers).chain(scorers.iter().map(|it| &**it));
        with_workers(Box::pin(experiment.run(options)), workers.collect()).await?.map_err(|error| {
            match error {
                RunError::Canceled { .. } => Error::Canceled,
                error => Error::invalid(error),
            }
        })
    }
}
