//! MEAI Reporting, with a stand-in model in virtual time.
#![cfg(feature = "meai")]

mod cache;
mod store;
mod variants;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use trialrun::{Error, Trial, millis};
use trialrun_providers::chat::{Chat, Model, Reply, Request};

/// A model that answers from a closure over the case ID, the trial index and the count of calls.
struct StandIn<F> {
    answer: F,
    calls: AtomicU32,
}

fn stand_in<F: Fn(&str, u32, u32) -> Reply + Send + Sync>(answer: F) -> StandIn<F> {
    StandIn { answer, calls: AtomicU32::new(0) }
}

impl<F> StandIn<F> {
    fn calls(&self) -> u32 {
        self.calls.load(Relaxed)
    }
}

impl<F: Fn(&str, u32, u32) -> Reply + Send + Sync> Chat for StandIn<F> {
    fn model(&self) -> Model {
        Model { provider: "fake-provider".into(), name: "fake-model".into(), ..Model::default() }
    }

    async fn reply<C: Send + Sync>(&self, trial: &Trial<C>, _: &Request) -> Result<Reply, Error> {
        trial.sleep(millis(30)).await;
        Ok((self.answer)(trial.case_id(), trial.index(), self.calls.fetch_add(1, Relaxed) + 1))
    }
}

/// Every file under `folder`, by name.
fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    files.sort();
    files
}
