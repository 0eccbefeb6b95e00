//! GitHub-flavoured Markdown, short enough for a comment on a pull request.

mod comparison;
mod run;
mod sections;
mod syntax;
mod variants;

pub use comparison::comparison_markdown;
pub(super) use run::run;
pub(super) use variants::variants;
