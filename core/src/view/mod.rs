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
mod errors;
mod figures;
mod ranking;
mod run;
mod trial;
mod verdict;

pub use drawing::Drawing;
pub use errors::ErrorGroup;
pub(crate) use errors::group_errors;
pub use figures::Figures;
pub use ranking::{Column, ColumnKind, RankedTable};
pub use run::View;
pub use trial::TrialResult;
pub use verdict::{Counted, Trend, Unscored};
