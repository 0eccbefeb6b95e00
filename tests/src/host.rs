//! One experiment, on any of the runtimes, local or parallel.

use trialrun::{
    Error, Experiment, Options, Outcome, RunError, Trial,
    runtime::{Smol, Tokio, block_on},
    sim::Sim,
};

/// The runtimes that have adapters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    /// The simulator, in virtual time.
    Sim,
    /// smol.
    Smol,
    /// tokio, with several threads.
    Tokio,
}

impl Host {
    /// Runs `experiment` to its end.
    pub fn run<C, O, T, Fut>(
        self,
        parallel: bool,
        experiment: Experiment<'static, C, O, T>,
        options: Options,
    ) -> Result<Outcome<C, O>, RunError>
    where
        C: Send + Sync + 'static,
        O: Send + Sync + 'static,
        T: Fn(Trial<C>) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<O, Error>> + Send + 'static,
    {
        let run = async |options| match parallel {
            true => experiment.run_parallel(options).await,
            false => experiment.run(options).await,
        };
        match self {
            Self::Sim => {
                let sim = Sim::new(0);
                sim.block_on(run(options.runtime(sim.clone()))).expect("the run ends")
            }
            Self::Smol => block_on(run(options.runtime(Smol::new()))),
            Self::Tokio => {
                let tokio = tokio::runtime::Runtime::new().expect("tokio starts");
                tokio.block_on(run(options.runtime(Tokio::new(tokio.handle().clone()))))
            }
        }
    }
}
