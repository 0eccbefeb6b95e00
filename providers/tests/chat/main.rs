//! The chat client and the judge, against servers on loopback.
#![cfg(feature = "chat")]

mod blame;
mod client;
mod judge;
mod rate;
mod replies;
mod secrets;

use trialrun_providers::chat::OpenAi;
use trialrun_testkit::{clock, server};

const KEY: &str = "sk-test-0123456789";

fn model(server: &server::Server) -> OpenAi {
    OpenAi::new(&format!("{}/v1/", server.url()), "m").unwrap().key(KEY).unwrap()
}
