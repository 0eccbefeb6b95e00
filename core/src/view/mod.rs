//! The one reading of a run. The summary, the command line and every report only render it.
//!
//! A [`View`] borrows a finished run, and scores it as the gate that decided did. For single items,
//! such as those of a run that is still going, use a [`Scoring`](crate::measure::Scoring) alone.
//!
//! ```
//! # use trialrun_core::{record::RunResult, view::View};
//! fn print_worst(run: &RunResult<String, String>) {
//!     let view = View::of(run);
//!     for item in view.worst_cases(3).first.iter().flat_map(|case| case.items) {
//!         println!("{:?}: {:?}", view.scoring.result(item), view.scoring.why(item));
//!     }
//! }
//! ```

mod drawing;
mod figures;
mod ranking;
mod run;
mod trial;

pub use drawing::Drawing;
pub use figures::Figures;
pub use ranking::{Column, ColumnKind, RankedTable};
pub(crate) use run::group_errors;
pub use run::{ErrorGroup, View};
pub use trial::TrialResult;
