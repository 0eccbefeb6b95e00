//! The response cache, at `cache/<case>/<trial>/<key>/`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha384};
use trialrun::{Error, Trial};

use super::{
    messages::Response,
    names,
    reporting::{Reporting, Reuse, utc},
    scope::Calls,
    store::{Turn, naming},
};
use crate::chat::{Chat, Model, Reply, Request};

const ENTRY: &str = "entry.json";
const CONTENTS: &str = "contents.data";

/// A model whose replies are cached, and whose calls are listed in the trial's result.
#[derive(Clone, Debug)]
pub struct Recorded<M> {
    model: M,
    reporting: Reporting,
}

impl Reporting {
    /// Puts `model` behind the cache, as far as [`reuse`](Self::reuse) allows. The cache needs no
    /// [`scope`](Self::scope); with one, each call is also listed in the trial's result.
    pub fn chat<M: Chat>(&self, model: M) -> Recorded<M> {
        Recorded { model, reporting: self.clone() }
    }

    /// The folder of a reply, which is named by its key.
    /// The trial's seed is no part of the key, or no other run could find the reply.
    fn cache_folder<C>(
        &self,
        trial: &Trial<C>,
        model: &Model,
        request: &Request,
    ) -> Result<Option<PathBuf>, Error> {
        let run = match self.reuse {
            Reuse::Never => return Ok(None),
            Reuse::WithinRun => json!(trial.run().id()),
            // Variants that ask the same must not get each other's replies. In a list, the name
            // cannot be taken for a run ID.
            Reuse::AcrossRuns => json!(trial.run().variant().map(|name| [name])),
        };
        let (case, index) = (trial.case_id(), trial.index());
        let key = hash(&serde_json::to_vec(&("trialrun-1", model, request, case, index, run))?);
        let case = names::problem(case).map_or_else(|| case.into(), |_| hash(case.as_bytes()));
        Ok(Some(self.root.join("cache").join(case).join(index.to_string()).join(key)))
    }

    /// Builds the entry outside `cache/`, so that no reader finds half of one. A reply that holds a
    /// secret gets no entry.
    fn write_entry<C>(
        &self,
        folder: &Path,
        trial: &Trial<C>,
        now: Timestamp,
        reply: &Reply,
    ) -> io::Result<()> {
        let entry = json!({
            "scenarioName": trial.case_id(),
            "iterationName": trial.index().to_string(),
            "creation": now.to_string(),
            "expiration": now.checked_add(self.lifetime).unwrap_or(Timestamp::MAX).to_string(),
        });
        // It could be stored only redacted, and a replay would then hide the secret from the checks.
        let contents = serde_json::to_string_pretty(&Response::from(reply))?;
        if trial.run().redacted(contents.clone()) != contents {
            return Ok(());
        }
        fs::create_dir_all(folder.parent().unwrap_or(folder))?;
        let draft = tempfile::tempdir_in(&self.root)?;
        fs::write(draft.path().join(ENTRY), serde_json::to_vec_pretty(&entry)?)?;
        fs::write(draft.path().join(CONTENTS), contents)?;
        if look_up(folder, now).is_none() {
            let _absent = fs::remove_dir_all(folder);
        }
        // Another run may have got there first.
        fs::rename(draft.path(), folder)
            .or_else(|error| look_up(folder, now).map(drop).ok_or(error))
    }
}

/// An entry that is damaged, has expired or is empty is a miss.
fn look_up(folder: &Path, now: Timestamp) -> Option<Reply> {
    let entry: Value = serde_json::from_slice(&fs::read(folder.join(ENTRY)).ok()?).ok()?;
    entry["expiration"].as_str()?.parse().ok().filter(|end: &Timestamp| now < *end)?;
    let response: Response = serde_json::from_slice(&fs::read(folder.join(CONTENTS)).ok()?).ok()?;
    let reply = Reply { replayed: true, ..response.into() };
    reply.require_content().is_ok().then_some(reply)
}

fn hash(bytes: &[u8]) -> String {
    hex::encode_upper(Sha384::digest(bytes))
}

impl<M: Chat> Chat for Recorded<M> {
    fn model(&self) -> Model {
        self.model.model()
    }

    async fn reply<C: Send + Sync>(
        &self,
        trial: &Trial<C>,
        request: &Request,
    ) -> Result<Reply, Error> {
        let (model, clock) = (self.model(), trial.run().runtime());
        let (started, now) = (clock.now(), utc(clock.wall_clock()));
        let folder = self.reporting.cache_folder(trial, &model, request)?;
        let reply = match folder.as_ref().and_then(|folder| look_up(folder, now)) {
            Some(reply) => reply,
            None => self.model.reply(trial, request).await?,
        };
        let latency = (clock.now() - started).as_secs_f64();

        // A reply is cached whatever it says: asking again only after a bad one would bias the
        // results. If the cache cannot be written, the reply is still returned.
        let fresh = folder.as_ref().filter(|_| !reply.replayed && reply.require_content().is_ok());
        let cache_error = fresh.and_then(|folder| {
            self.reporting.write_entry(folder, trial, now, &reply).map_err(naming(folder)).err()
        });
        if let Ok(calls) = trial.feature::<Calls>() {
            let (turns, first_error) = &mut *calls.lock();
            turns.push(Turn {
                latency,
                model: Some(reply.model.clone().unwrap_or(model.name)).filter(|it| !it.is_empty()),
                model_provider: Some(model.provider).filter(|it| !it.is_empty()),
                usage: reply.usage.map(Into::into),
                cache_hit: folder.is_some().then_some(reply.replayed),
                cache_key: folder.and_then(|it| Some(it.file_name()?.to_str()?.into())),
            });
            *first_error = first_error.take().or(cache_error);
        }
        Ok(reply)
    }
}
