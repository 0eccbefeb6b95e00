//! The chat client and the judge, against servers on loopback.
#![cfg(feature = "chat")]

mod client;
#[path = "../support/clock.rs"]
mod clock;
mod judge;
mod rate;
mod secrets;
#[path = "../support/server.rs"]
mod server;

use trialrun_providers::chat::OpenAi;

const KEY: &str = "sk-test-0123456789";

fn model(server: &server::Server) -> OpenAi {
    OpenAi::new(&format!("{}/v1/", server.url()), "m").unwrap().key(KEY).unwrap()
}
