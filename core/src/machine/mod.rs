//! The sans-IO state machine that schedules a run.
//!
//! Most programs use the driver in the `trialrun` crate and never see this module. It is for
//! writing another driver, such as one for a microcontroller. Start at [`Machine`].

mod admission;
mod config;
mod hold;
mod next_step;
mod protocol;
mod queues;
mod ruling;
mod slot;
mod stalls;
mod state;
mod stop;
mod storage;
mod throttle;
mod timers;

pub use config::{Config, MAX_SCOPES};
pub use hold::Hold;
pub use protocol::{
    Action, Adjustment, Goal, Input, Interrupt, Load, Next, Pending, Phase, Refused, Reply, Ruling,
    Step, Stop, Ticket,
};
#[cfg(feature = "alloc")]
pub(crate) use stalls::LONGEST_ORDINARY_DELAY;
pub use stalls::{Stalls, WakeUp};
pub use state::Machine;
#[cfg(feature = "alloc")]
pub use storage::Growable;
pub use storage::{Fixed, Storage};
