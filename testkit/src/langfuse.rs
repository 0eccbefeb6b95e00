//! A stand-in for each generation of Langfuse, which is stricter than the real ones: it refuses,
//! and lists as a fault, whatever they would refuse or would accept and never show.
//!
//! The rules here are those that Langfuse's OpenAPI document leaves out. For the rest, it leaves
//! its exchanges in the folder `TRIALRUN_LANGFUSE_LOG`, for `scripts/check_langfuse_requests.py`.

use std::{
    collections::BTreeMap,
    env,
    io::Write,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::server::{Answer, Received, Server};

/// The only public key that is accepted.
pub const PUBLIC_KEY: &str = "pk-lf-test-1234";
/// The only secret key that is accepted.
pub const SECRET_KEY: &str = "sk-lf-test-5678";
/// The two keys as they appear in a `Basic` authorization header.
pub const TOKEN: &str = "cGstbGYtdGVzdC0xMjM0OnNrLWxmLXRlc3QtNTY3OA==";
const TIME: &str = "2026-01-02T03:04:05.000Z";

/// The versions of Langfuse that behave differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generation {
    /// Only links make an experiment. Scores come one at a time or through `ingestion`.
    V3,
    /// Version 4 in its `legacy` or `dual` mode, which works as version 3 does.
    V4Legacy,
    /// Attributes make an experiment, and a link is answered and dropped. Scores as in version 3.
    V4,
    /// Attributes alone. Scores come as an array, and the older routes are gone.
    Current,
}

impl Generation {
    fn version(self) -> &'static str {
        match self {
            Self::V3 => "3.150.0",
            Self::V4Legacy | Self::V4 => "4.16.0",
            Self::Current => "4.59.0",
        }
    }

    fn stores_links(self) -> bool {
        matches!(self, Self::V3 | Self::V4Legacy)
    }
}

/// What a stand-in holds.
#[derive(Default)]
pub struct Stored {
    /// The name of its one dataset.
    pub dataset: String,
    /// The IDs of its items, the latest written first.
    pub items: Vec<String>,
    /// The spans. The attributes of each are a map, whose keys lack the prefix `langfuse.`.
    pub spans: Vec<Value>,
    /// The links from dataset items to traces.
    pub links: Vec<Value>,
    /// By ID.
    pub scores: BTreeMap<String, Value>,
    /// By the ID of a score, the time on the envelope of the event that is kept for it.
    pub envelope_times: BTreeMap<String, String>,
    /// The rules that requests have broken.
    pub faults: Vec<String>,
}

/// A stand-in for Langfuse on loopback.
pub struct Fake {
    /// Its HTTP server, which has every request.
    pub server: Server,
    generation: Generation,
    stored: Arc<Mutex<Stored>>,
}

impl Fake {
    /// A server with a dataset whose item `item-N` has the input `{"n":N}` and expects `2N`.
    pub fn new(generation: Generation, dataset: &str, items: usize) -> Self {
        Self::intercepting(generation, dataset, items, |_, _| None)
    }

    /// The same, but `intercept` sees each request first, and may answer it.
    pub fn intercepting(
        generation: Generation,
        dataset: &str,
        items: usize,
        intercept: impl Fn(&Received, &Mutex<Stored>) -> Option<Answer> + Send + Sync + 'static,
    ) -> Self {
        let items = (1..=items).map(|n| format!("item-{n}")).collect();
        let stored =
            Arc::new(Mutex::new(Stored { dataset: dataset.into(), items, ..Stored::default() }));
        let theirs = stored.clone();
        let server = Server::new(move |request| {
            if let Some(answer) = intercept(request, &theirs) {
                log(request, None);
                return answer;
            }
            let mut stored = theirs.lock().unwrap();
            let (status, reply) = stored.answer(generation, request).unwrap_or_else(|fault| {
                stored.faults.push(format!("{}: {fault}", request.target));
                (400, json!({ "message": fault }))
            });
            log(request, Some((status, &reply)));
            Answer::new(status, reply)
        });
        Self { server, generation, stored }
    }

    /// The base URL, which has a path of its own.
    pub fn url(&self) -> String {
        format!("{}/lf/", self.server.url())
    }

    /// What arrived. It panics if a request broke a rule, or a score has no target.
    pub fn stored(&self) -> MutexGuard<'_, Stored> {
        let stored = self.stored.lock().unwrap();
        assert_eq!(stored.faults, [""; 0]);
        stored
    }

    /// The traces that this generation shows in each experiment, by its ID. It panics if a score
    /// is about something that is not there.
    pub fn experiments(&self) -> BTreeMap<String, Vec<Value>> {
        let (stored, mut experiments) = (self.stored(), BTreeMap::<_, Vec<_>>::new());
        let roots: BTreeMap<_, _> =
            stored.roots().map(|root| (root["traceId"].as_str(), root)).collect();
        let members: Vec<_> = match self.generation.stores_links() {
            true => (stored.links.iter())
                .filter_map(|it| Some((&it["datasetRunId"], *roots.get(&it["traceId"].as_str())?)))
                .collect(),
            false => stored.roots().map(|it| (&it["attributes"]["experiment.id"], it)).collect(),
        };
        for (id, root) in members {
            experiments.entry(id.as_str().unwrap().to_owned()).or_default().push(root.clone());
        }
        for score in stored.scores.values() {
            let root = roots.get(&score["traceId"].as_str());
            let is_of_a_run =
                score["datasetRunId"].as_str().is_some_and(|id| experiments.contains_key(id));
            assert!(
                is_of_a_run || root.is_some_and(|it| it["spanId"] == score["observationId"]),
                "{score}"
            );
        }
        experiments
    }
}

/// Panics if a request broke a rule, even in a test that never looks at what was stored.
impl Drop for Fake {
    fn drop(&mut self) {
        if !thread::panicking() {
            drop(self.stored());
        }
    }
}

fn log(request: &Received, reply: Option<(u16, &Value)>) {
    if let Some(folder) = env::var_os("TRIALRUN_LANGFUSE_LOG") {
        let Received { method, target, .. } = request;
        let exchange =
            json!({ "method": method, "target": target, "body": request.json(), "reply": reply });
        let (mut file, _) = tempfile::NamedTempFile::new_in(folder).unwrap().keep().unwrap();
        file.write_all(exchange.to_string().as_bytes()).unwrap();
    }
}

fn rule(holds: bool, name: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| format!("broken rule: {name}"))
}

fn list(json: &Value) -> Result<&Vec<Value>, String> {
    json.as_array().ok_or_else(|| format!("not an array: {json}"))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

fn is_hex(id: &Value, digits: usize) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    id.as_str().is_some_and(|id| {
        id.len() == digits && id.bytes().all(is_digit) && id.contains(|c| c != '0')
    })
}

impl Stored {
    /// The spans that have no parent.
    pub fn roots(&self) -> impl Iterator<Item = &Value> {
        self.spans.iter().filter(|span| span.get("parentSpanId").is_none())
    }

    /// The status and the body of the reply, or the rule that `request` breaks.
    pub fn answer(
        &mut self,
        generation: Generation,
        request: &Received,
    ) -> Result<(u16, Value), String> {
        let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
        if header("authorization") != format!("Basic {TOKEN}") {
            return Ok((
                401,
                json!({ "message": format!("bad keys: {}", header("authorization")) }),
            ));
        }
        rule(
            request.method == "GET" || header("content-type") == "application/json",
            "content type",
        )?;
        let target =
            request.target.strip_prefix("/lf/api/public/").ok_or("outside the base URL")?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (body, is_current) = (request.json(), generation == Generation::Current);
        Ok(match (&*request.method, path) {
            ("GET", "health") => (200, json!({ "status": "OK", "version": generation.version() })),
            ("GET", "dataset-items") => (200, self.page(query)?),
            ("GET", _) => {
                match path.strip_prefix("v2/datasets/").filter(|name| !name.contains('/')) {
                    Some(name) if decode(&decode(name)) == self.dataset => (
                        200,
                        json!({
                            "id": "ds_1", "projectId": "proj_1", "name": self.dataset, "createdAt": TIME, "updatedAt": TIME,
                            "description": null, "metadata": {}, "inputSchema": null, "expectedOutputSchema": null,
                        }),
                    ),
                    _ => (404, json!({ "message": "Dataset not found" })),
                }
            }
            ("POST", "otel/v1/traces") => {
                rule(header("x-langfuse-ingestion-version") == "4", "ingestion version")?;
                rule(request.body.len() < 4 << 20, "size of an export")?;
                for resource in list(&body["resourceSpans"])? {
                    for scope in list(&resource["scopeSpans"])? {
                        list(&scope["spans"])?.iter().try_for_each(|span| self.span(span))?;
                    }
                }
                (200, json!({}))
            }
            ("POST", "dataset-run-items") if !is_current => (200, self.link(generation, &body)?),
            ("POST", "scores") if body.is_array() && !is_current => {
                (400, json!({ "message": "Invalid request data" }))
            }
            ("POST", "scores") => {
                rule(request.body.len() <= 1_000_000, "size of scores")?;
                let one = vec![body.clone()];
                body.as_array().unwrap_or(&one).iter().try_for_each(|score| self.score(score))?;
                if body.is_array() {
                    (202, json!({ "message": "Accepted" }))
                } else {
                    (200, json!({ "id": body["id"] }))
                }
            }
            ("POST", "ingestion") if !is_current => {
                let mut successes = Vec::new();
                for event in list(&body["batch"])? {
                    rule(
                        event["type"] == "score-create"
                            && event["id"].is_string()
                            && event["timestamp"].is_string(),
                        "event",
                    )?;
                    // The latest event wins. Of two with one time, a real server keeps either.
                    let kept = self.envelope_times.entry(event["body"]["id"].to_string());
                    let (kept, time) = (kept.or_default(), event["timestamp"].to_string());
                    if time > *kept {
                        *kept = time;
                        self.score(&event["body"])?;
                    }
                    successes.push(json!({ "id": event["id"], "status": 201 }));
                }
                (207, json!({ "successes": successes, "errors": [] }))
            }
            _ => (404, json!({ "message": "Not found" })),
        })
    }

    /// A page of the dataset. With any `version`, the items are in the order of their creation.
    fn page(&self, query: &str) -> Result<Value, String> {
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let query: BTreeMap<_, _> =
            pairs.map(|(key, value)| (key, decode(&value.replace('+', " ")))).collect();
        let number =
            |key| query.get(key).and_then(|it| it.parse::<usize>().ok()).ok_or(format!("no {key}"));
        let (page, limit) = (number("page")?, number("limit")?);
        rule(query.get("datasetName") == Some(&self.dataset), "dataset name")?;
        rule(page >= 1 && (1..=100).contains(&limit), "page and limit")?;
        let mut items: Vec<u64> = self.items.iter().map(|id| id[5..].parse().unwrap()).collect();
        if let Some(version) = query.get("version") {
            rule(version.len() == TIME.len() && version.ends_with('Z'), "version")?;
            items.sort_unstable();
        }
        let data = items.iter().skip((page - 1) * limit).take(limit).map(|n| {
            json!({
                "id": format!("item-{n}"), "status": "ACTIVE", "input": { "n": n }, "expectedOutput": 2 * n, "metadata": null,
                "datasetId": "ds_1", "datasetName": self.dataset, "createdAt": TIME, "updatedAt": TIME,
                "sourceTraceId": null, "sourceObservationId": null, "mediaReferences": [],
            })
        });
        let meta = json!({ "page": page, "limit": limit, "totalItems": items.len(), "totalPages": items.len().div_ceil(limit) });
        Ok(json!({ "data": Value::from_iter(data), "meta": meta }))
    }

    fn span(&mut self, span: &Value) -> Result<(), String> {
        rule(is_hex(&span["traceId"], 32) && is_hex(&span["spanId"], 16), "span IDs")?;
        let time = |key: &str| span[key].as_str().and_then(|nanos| nanos.parse::<u64>().ok());
        rule(
            time("startTimeUnixNano").is_some()
                && time("startTimeUnixNano") <= time("endTimeUnixNano"),
            "times",
        )?;
        rule(span["status"]["code"] == 1 || span["status"]["code"] == 2, "status code")?;
        let mut kept = span.clone();
        kept["attributes"] = json!({});
        for attribute in list(&span["attributes"])? {
            let key = attribute["key"]
                .as_str()
                .and_then(|key| key.strip_prefix("langfuse."))
                .ok_or("key")?;
            kept["attributes"][key] = match attribute["value"].get("stringValue") {
                Some(text) => text.as_str().ok_or("text")?.into(),
                None => list(&attribute["value"]["arrayValue"]["values"])?
                    .iter()
                    .map(|it| it["stringValue"].clone())
                    .collect(),
            };
        }
        let root = span.get("parentSpanId").unwrap_or(&span["spanId"]);
        rule(kept["attributes"]["experiment.item.root_observation_id"] == *root, "root ID")?;
        self.spans.push(kept);
        Ok(())
    }

    fn link(&mut self, generation: Generation, body: &Value) -> Result<Value, String> {
        let known = ["runName", "datasetItemId", "traceId", "observationId", "datasetVersion"];
        rule(
            body.as_object().is_some_and(|it| it.keys().all(|key| known.contains(&&**key))),
            "keys of a link",
        )?;
        rule(
            self.items.iter().any(|id| body["datasetItemId"] == **id)
                && is_hex(&body["traceId"], 32),
            "link",
        )?;
        let name = body["runName"].as_str().ok_or("run name")?;
        let mut link = body.clone();
        link["id"] = json!(format!("link-{}", self.links.len()));
        link["datasetRunId"] = json!(format!("linked {name}"));
        link["datasetRunName"] = json!(name);
        (link["createdAt"], link["updatedAt"]) = (json!(TIME), json!(TIME));
        self.links.extend(generation.stores_links().then(|| link.clone()));
        Ok(link)
    }

    fn score(&mut self, score: &Value) -> Result<(), String> {
        let targets =
            ["traceId", "datasetRunId", "sessionId"].iter().filter(|key| score[**key].is_string());
        rule(targets.count() == 1, "one target")?;
        rule(score["name"].as_str().is_some_and(|name| !name.is_empty()), "name")?;
        rule(score.get("metadata").is_none_or(Value::is_object), "metadata")?;
        rule(score.get("traceId").is_none_or(|id| is_hex(id, 32)), "trace ID")?;
        let value = &score["value"];
        let fits = match score["dataType"].as_str() {
            Some("NUMERIC") => value.is_number(),
            Some("BOOLEAN") => *value == 0 || *value == 1,
            kind => kind == Some("CATEGORICAL") && value.is_string(),
        };
        rule(fits, "value")?;
        self.scores.insert(score["id"].as_str().ok_or("no score ID")?.into(), score.clone());
        Ok(())
    }
}
