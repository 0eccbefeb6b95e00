//! What the tests, the fuzz targets and the examples of trialrun share. It is not published.
//!
//! | Module | Feature | Holds |
//! |---|---|---|
//! | [`machine`] | | a simple model of the machine, and checks of the real one against it |
//! | `generate` | `generate` | whole experiments with faults, generated from bytes |
//! | `server` | `servers` | an HTTP server on loopback, which can stand in for a chat model |
//! | `langfuse` | `servers` | a stand-in for Langfuse |
//! | `clock` | `clock` | a fast clock for runs over real sockets |
//!
//! A check takes bytes, so that a fuzzer and a seeded test can run the same code:
//!
//! ```
//! use trialrun_testkit::{bytes_of, machine};
//!
//! machine::check(&bytes_of(7, 800));
//! ```

mod choices;
#[cfg(feature = "clock")]
pub mod clock;
#[cfg(feature = "generate")]
pub mod generate;
mod invariants;
#[cfg(feature = "servers")]
pub mod langfuse;
pub mod machine;
#[cfg(feature = "servers")]
pub mod server;

pub use self::choices::bytes_of;
