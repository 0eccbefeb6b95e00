//! The web pages. Each is the files of `../page` and some JSON, whose form is in `data.d.ts`.
//!
//! Every number and sentence is worked out here or in the core. The script only draws and filters.

mod comparison;
mod grid;
mod page;
mod reading;
mod run;
mod text;
mod time;
mod trial;
mod variants;

pub use comparison::comparison;
pub(super) use run::run;
pub(super) use variants::{Link, variants};
