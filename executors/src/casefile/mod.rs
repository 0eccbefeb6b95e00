//! Cases from JSON Lines, a JSON array, CSV or TSV.
//!
//! [`Cases::from_file`](crate::Cases::from_file) is all that most programs need. [`CaseFile`] also tells the line of each
//! case, for messages about a case that turns out to be wrong.

mod cell;
mod encoding_and_lines;
mod error;
mod file;
mod header;
mod id_trials_tags;
mod json;
mod quotes;
mod records;
mod table;

pub use self::{error::FileError, file::CaseFile};
