//! A hosted dataset as a source of cases.

use std::{
    collections::HashSet,
    marker::PhantomData,
    sync::{Arc, OnceLock},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use trialrun::{Case, Cases, Error, Json, RunContext, Runtime, Source, SourceInfo, Timestamp};

use super::{
    api::{Api, Failed, utc},
    client::Langfuse,
};

/// The most that the server allows.
const PAGE_SIZE: u64 = 100;
const MOST_ITEMS: u64 = 1_000_000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A [`Source`] whose cases are the active items of a dataset, under their own IDs.
///
/// `I` is the type of an item's input, and `E` that of its expected output.
#[derive(Debug)]
#[must_use]
pub struct Dataset<I = Json, E = Json> {
    pub(super) langfuse: Langfuse,
    pub(super) dataset: DatasetRef,
    items: PhantomData<fn() -> (I, E)>,
}

/// The value of a case from a [`Dataset`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatasetItem<I = Json, E = Json> {
    /// What the task is given.
    pub input: I,
    /// What it should give.
    pub expected: Option<E>,
    /// Whatever else the item holds.
    pub metadata: Option<Json>,
}

/// A dataset's name and version, and its IDs once known. The source and the publisher share them.
#[derive(Clone, Debug)]
pub(super) struct DatasetRef {
    name: String,
    pub version: Option<String>,
    found: Arc<OnceLock<DatasetIds>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DatasetIds {
    pub id: String,
    pub project_id: String,
    name: String,
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Row>,
    meta: Paging,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Paging {
    page: u64,
    limit: u64,
    total_items: u64,
    total_pages: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: String,
    status: Status,
    dataset_id: String,
    input: Option<Json>,
    expected_output: Option<Json>,
    metadata: Option<Json>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Active,
    Archived,
}

impl Langfuse {
    /// The latest items of the dataset called `name`.
    pub fn dataset<I, E>(&self, name: impl Into<String>) -> Dataset<I, E> {
        let dataset = DatasetRef { name: name.into(), version: None, found: Arc::default() };
        Dataset { langfuse: self.clone(), dataset, items: PhantomData }
    }
}

impl<I, E> Dataset<I, E> {
    /// The items as they were at `version`, whatever is edited later or during the load.
    pub fn at(mut self, version: Timestamp) -> Self {
        self.dataset.version = Some(utc(version));
        self
    }
}

impl<I: DeserializeOwned, E: DeserializeOwned> Dataset<I, E> {
    /// Loads the cases outside a run, waiting by `clock`.
    pub async fn fetch(&self, clock: &dyn Runtime) -> Result<Cases<DatasetItem<I, E>>, Error> {
        let DatasetRef { name, version, .. } = &self.dataset;
        let failed = |problem: String| Error::from(format!("Langfuse dataset {name:?}: {problem}"));
        let Some(api) = &self.langfuse.0 else {
            let keys = [Langfuse::PUBLIC_KEY, Langfuse::SECRET_KEY].join(" and ");
            return Err(failed(format!("Langfuse is disabled; set {keys}")));
        };
        let api = api.with_own_budget();
        let (id, rows) = self.dataset.rows(&api, clock).await.map_err(|it| failed(it.message))?;
        let active = rows.into_iter().filter(|row| row.status == Status::Active);
        let cases = active.map(Row::into_case).collect::<Result<Vec<_>, _>>().map_err(failed)?;
        if cases.is_empty() {
            let when = version.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
            return Err(failed(format!("it has no active items{when}")));
        }
        let source = SourceInfo { name: name.clone(), id: Some(id), version: version.clone() };
        Ok(Cases { source, cases })
    }
}

impl<I: DeserializeOwned, E: DeserializeOwned> Source<DatasetItem<I, E>> for Dataset<I, E> {
    async fn load(self, run: &RunContext) -> Result<Cases<DatasetItem<I, E>>, Error> {
        self.fetch(run.runtime()).await
    }
}

impl Row {
    fn into_case<I: DeserializeOwned, E: DeserializeOwned>(
        self,
    ) -> Result<Case<DatasetItem<I, E>>, String> {
        let unfit = |part, error| format!("the {part} of item {:?} does not fit: {error}", self.id);
        let input = self.input.map_or_else(|| serde_json::from_str("null"), |json| json.parse());
        let expected = self.expected_output.map(|json| json.parse()).transpose();
        let item = DatasetItem {
            input: input.map_err(|error| unfit("input", error))?,
            expected: expected.map_err(|error| unfit("expected output", error))?,
            metadata: self.metadata,
        };
        Ok(Case::new(self.id, item))
    }
}

impl DatasetRef {
    pub(super) async fn find(&self, api: &Api, clock: &dyn Runtime) -> Result<&DatasetIds, Failed> {
        if let Some(found) = self.found.get() {
            return Ok(found);
        }
        // A blank name would list the items of every dataset.
        if matches!(self.name.trim(), "" | "." | "..") {
            return Err(Failed::other("that is not a name"));
        }
        // The server decodes this segment twice.
        let segment = utf8_percent_encode(&self.name.replace('%', "%25"), RESERVED).to_string();
        let found: DatasetIds = api.get(clock, &format!("v2/datasets/{segment}"), &[]).await?;
        let DatasetIds { name, id, .. } = &found;
        if *name != self.name || id.trim().is_empty() {
            return Err(Failed::other(format!("the server gave {name:?}, with the ID {id:?}")));
        }
        Ok(self.found.get_or_init(|| found))
    }

    /// The ID of the dataset and all its rows. An edit moves an item to the first page, so one
    /// during the load shows as a repeated ID or a new total.
    async fn rows(&self, api: &Api, clock: &dyn Runtime) -> Result<(String, Vec<Row>), Failed> {
        let id = &self.find(api, clock).await?.id;
        let fix = "pin a version, or try again";
        let changed = |how| Failed::other(format!("it changed while it was read ({how}); {fix}"));
        let (mut rows, mut seen, mut first_total) = (Vec::new(), HashSet::new(), None);
        for page in 1.. {
            let mut query = vec![
                ("datasetName", self.name.clone()),
                ("page", page.to_string()),
                ("limit", PAGE_SIZE.to_string()),
            ];
            query.extend(self.version.clone().map(|version| ("version", version)));
            let Page { data, meta } =
                api.with_own_budget().get(clock, "dataset-items", &query).await?;

            let total_items = *first_total.get_or_insert(meta.total_items);
            let total_pages = total_items.div_ceil(PAGE_SIZE);
            let wanted = (total_items - rows.len() as u64).min(PAGE_SIZE);
            if total_items > MOST_ITEMS {
                let message = format!("it has {total_items} items; the most is {MOST_ITEMS}");
                return Err(Failed::other(message));
            } else if meta.total_items != total_items {
                return Err(changed(format!("from {total_items} items to {}", meta.total_items)));
            } else if meta != (Paging { page, limit: PAGE_SIZE, total_items, total_pages }) {
                return Err(Failed::other(format!("the server did not give page {page} as asked")));
            } else if data.len() as u64 != wanted {
                return Err(changed(format!("page {page} has {} items, not {wanted}", data.len())));
            }
            for row in data {
                if row.dataset_id != *id || row.id.trim().is_empty() {
                    return Err(Failed::other(format!("item {:?} is not one of its own", row.id)));
                } else if !seen.insert(row.id.clone()) {
                    return Err(changed(format!("item {:?} came twice", row.id)));
                }
                rows.push(row);
            }
            if page >= total_pages {
                break;
            }
        }
        Ok((id.clone(), rows))
    }
}

impl<I, E> Clone for Dataset<I, E> {
    fn clone(&self) -> Self {
        Self { langfuse: self.langfuse.clone(), dataset: self.dataset.clone(), items: PhantomData }
    }
}
