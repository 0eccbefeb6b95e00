//! JSON kept as text: the value, its layout when written, and a scanner of its tokens.

pub(crate) mod formatting;
pub(crate) mod scanner;
mod value;

pub use self::value::Json;
