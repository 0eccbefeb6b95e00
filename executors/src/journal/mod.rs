//! The journal: one append-only file from which a run can be replayed, resumed, scored again, or
//! merged with other shards.
//!
//! ```
//! use trialrun::journal::{Journal, Recording};
//! use trialrun::{Cases, Experiment, Options};
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("journal.jsonl");
//! let experiment = || Experiment::new("double", Cases::numbered("numbers", [1, 2, 3]));
//!
//! // Run this again after a crash, and it carries on where it stopped.
//! experiment()
//!     .task(async |trial| Ok(trial.case() * 2))
//!     .journal(Journal::create_or_resume(&path))
//!     .run_blocking(Options::new("example", 2))?;
//!
//! // The same outcome, with no user code called.
//! assert_eq!(Recording::open(&path)?.replay()?.items().len(), 3);
//!
//! // A new check over the recorded outputs.
//! let checked = experiment().check("small", |_, output: &i32| *output < 5);
//! let scored = checked.rescore(Recording::open(&path)?, Options::new("again", 2));
//! let outcome = trialrun::runtime::block_on(scored)?;
//! assert_eq!(outcome.items()[2].metrics()[0].as_bool(), Some(false));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "sim")]
pub(crate) mod attempt_order;
mod codec;
mod differences;
mod error;
mod files;
mod format;
mod lines;
mod merge;
mod options;
mod reader;
mod recording;
mod replay;
mod resume;
mod settings;
mod storage;
mod trial_name;
mod writer;

pub(crate) use self::{
    codec::CaseAndOutputCodec,
    format::{StateMachineCall, StoredItemFact},
    merge::ImportedItems,
    resume::{JournalOptions, NewRun, StartingState, prepare},
    settings::BuiltInSettings,
    trial_name::TrialName,
    writer::JournalWriter,
};
pub use self::{
    error::{Difference, JournalError},
    options::Journal,
    recording::Recording,
    storage::Buffer,
};
