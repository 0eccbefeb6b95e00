//! Jinja templates over the fields of a case.
//!
//! A template sees each field by name and as `case["a name"]`, and the trial as [`run`](Run). A
//! field that is missing is an error, nothing is escaped, and a field's text is never expanded.
//!
//! ```
//! use trialrun::Json;
//! use trialrun_providers::template::{Row, Run, Template};
//!
//! let template = Template::new("Trial {{ run.trial }}: {{ question }}")?;
//! let row = Row::parse(&Json::new(&serde_json::json!({"question": "Is 1 < 2?"}))?)?;
//! assert_eq!(template.render(&row, Run::PREVIEW)?, "Trial 1: Is 1 < 2?");
//! assert!(template.fields().eq(["question"]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cell;
mod compiled;
mod error;
mod reads;
mod row;

pub(crate) use self::{
    cell::{boolean, cell_list, json_list},
    error::excerpt,
    row::{decoded, is_same_name, with_strings},
};
pub use self::{
    compiled::{Run, Template},
    error::TemplateError,
    row::Row,
};
