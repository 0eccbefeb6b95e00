//! The verdict of a whole run: its gates and its comparison, over all its variants.
//!
//! | File | Job |
//! |---|---|
//! | `criteria` | what a run is judged by |
//! | `monitor` | feeds finished trials to the rule for stopping early, and says which variants go on |
//! | `early_stop` | how far a driver may launch past those trials |
//! | `case_stops` | which cases need no more trials, under a gate on each case |
//! | `review` | judging a finished run |
//! | `best`, `contest_result` | finding the best variant, and saying how that ended |
//! | `ranking` | the ranked table, and the verdict of a run with variants |
//! | `forecast` | how many trials a decision will take |

mod best;
mod case_stops;
mod contest_result;
mod criteria;
mod early_stop;
mod forecast;
mod monitor;
mod ranking;
mod review;

pub use case_stops::CaseStops;
pub use criteria::{Comparing, Criteria};
pub use early_stop::EarlyStop;
pub use forecast::Forecast;
pub use review::Review;
