//! The driver. It carries out the machine's actions, and decides nothing itself.
//!
//! A run is one supervisor, inside the caller's future, and a pool of long-lived workers. A worker
//! does a step, then gives the result to the scheduler and gets its next step from it.
//!
//! | File | Job |
//! |---|---|
//! | `experiment_parts` | what an experiment is made of |
//! | `run` | a run from start to end |
//! | `scheduler/` | every call to the machine, and the records and journal lines that follow from it |
//! | `supervisor` | the run's one timer, and passing interrupts to workers |
//! | `pool/` | hosting the workers: in the caller's future, or on the runtime's threads |
//! | `worker`, `worker_list` | one worker's loop; which worker has which item |
//! | `steps`, `poll_step`, `panics` | the user code of each step; polling it inside scopes; catching its panics |
//! | `items` | the records of all items, and what else a live one holds |
//! | `trial_state`, `scheduling_delay` | what a step shares with its `Trial`; how long it waited for a thread |
//! | `simulation` | what a simulation does to a run |
//! | `observers`, `spans`, `clock` | telling observers; `tracing` spans; reading the time |
//! | `finish_run`, `run_callbacks` | the verdict of each variant and of the whole; run evaluators, policies and sinks |

mod clock;
mod experiment_parts;
mod finish_run;
mod items;
mod observers;
mod panics;
mod poll_step;
mod pool;
mod run;
mod run_callbacks;
mod scheduler;
mod scheduling_delay;
pub(crate) mod simulation;
mod spans;
mod steps;
mod supervisor;
mod trial_state;
mod worker;
mod worker_list;

pub(crate) use self::{
    experiment_parts::{ExperimentParts, Publisher},
    run::{forecast, run_local, run_parallel},
    trial_state::TrialState,
};
