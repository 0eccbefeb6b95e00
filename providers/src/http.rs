//! HTTP to one configured server: bounded in time and size, never redirected, and never repeated.

use std::{
    borrow::Cow,
    error::Error,
    fmt, io, iter,
    string::FromUtf8Error,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use async_compat::CompatExt;
use futures::lock::{Mutex, MutexGuard};
use reqwest::{
    Client, RequestBuilder, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
    redirect,
};
use serde_json::Value;

use crate::secrets::{Secrets, is_placeholder};

/// The most that a reply may hold.
const REPLY_LIMIT: usize = 64 << 20;
/// The most that all replies in this process may hold before large ones are read one at a time.
const SHARED_LIMIT: usize = 16 << 20;
/// A reply of this size, which is about that of a socket's buffers, never waits for another.
const SMALL_REPLY: usize = 256 << 10;
/// Shorter than the usual timeouts, so that an unreachable host is not reported as a slow one.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Why a client cannot be set up. It never holds a key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The base URL cannot be used, for this reason.
    #[error("the URL {0}")]
    Url(String),
    /// An environment variable is missing.
    #[error("the environment variable {0} is not set")]
    Unset(String),
    /// A key cannot go in a header.
    #[error("the key is blank, or holds a control character")]
    Key,
    /// A header has a name or a value that HTTP does not allow.
    #[error("the header {0:?} has a character that HTTP does not allow in its name or its value")]
    Header(String),
    /// Langfuse would not take this as the name of an environment.
    #[cfg(feature = "langfuse")]
    #[error(
        "the environment {0:?} must be 1 to 40 of a-z, 0-9, - and _, and not start with `langfuse`"
    )]
    Environment(String),
    /// The system's TLS set-up cannot be used.
    #[error("cannot set up HTTP: {0}")]
    Client(String),
}

/// The `value` of an environment variable. A blank one counts as unset, since that is what
/// CI systems make of a secret that does not exist.
pub(crate) fn required(name: &str, value: Option<String>) -> Result<String, SetupError> {
    value.filter(|value| !value.trim().is_empty()).ok_or_else(|| SetupError::Unset(name.into()))
}

/// A base URL, and the credentials that go to it alone.
#[derive(Clone)]
pub(crate) struct Server {
    client: Client,
    base: Url,
    headers: HeaderMap,
    redactor: Redactor,
    /// What is taken out of every reply besides the keys.
    pub secrets: Secrets,
    pub timeout: Duration,
}

/// Takes secrets out of what a server says. All redaction in this file happens here.
#[derive(Clone, Default)]
struct Redactor {
    /// Leaves out placeholder keys such as `anything`, which a model may well say in an answer.
    keys: Secrets,
    /// Includes placeholder keys, since an error message has no answer to spoil.
    keys_in_errors: Secrets,
}

impl Redactor {
    fn new(keys: &[&str]) -> Self {
        Self {
            keys: Secrets::new(keys.iter().filter(|key| !is_placeholder(key))),
            keys_in_errors: Secrets::from_length(4, keys),
        }
    }

    /// The only way to make a [`Response`], so that no later step can keep a secret.
    fn response(&self, head: &reqwest::Response, body: Vec<u8>, others: &Secrets) -> Response {
        // A body may be large, so it is copied only if it changes.
        let text = |bytes: Vec<u8>| {
            let lossy = |error: FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into();
            let mut text = String::from_utf8(bytes).unwrap_or_else(lossy);
            for secrets in [&self.keys, others] {
                if let Cow::Owned(redacted) = secrets.text(&text) {
                    text = redacted;
                }
            }
            text
        };
        let headers = head.headers().iter();
        Response {
            status: head.status().as_u16(),
            headers: headers
                .map(|(name, value)| (name.clone(), text(value.as_bytes().into())))
                .collect(),
            body: text(body),
            redactor: self.clone(),
            _memory: Memory::default(),
        }
    }

    /// Part of a response as one short line of an error. It is redacted before it is cut.
    fn error_line(&self, text: &str) -> String {
        let text = self.keys_in_errors.text(text);
        text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(400).collect()
    }
}

/// Why a request has no reply.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoReply {
    /// The server cannot have seen the request.
    #[error("cannot connect: {0}")]
    Unreachable(String),
    /// This process, or the whole system, has no file left for a socket, so nothing was sent.
    #[error("cannot connect: too many open files")]
    OutOfFiles,
    #[error("no reply within {0:?}")]
    TimedOut(Duration),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("the reply is larger than {} MiB", REPLY_LIMIT >> 20)]
    TooLarge,
}

impl NoReply {
    fn unconnected(error: &reqwest::Error) -> Self {
        /// `ENFILE` and `EMFILE` on every Unix, which have no `io::ErrorKind`.
        const OUT_OF_FILES: [i32; 2] = [23, 24];

        let cause = root_cause(error);
        let io_error = cause.downcast_ref::<io::Error>();
        // The TLS library's own errors are invalid data, inside the connector's error.
        let inner = io_error.and_then(|it| it.get_ref()?.downcast_ref::<io::Error>());
        if io_error
            .and_then(io::Error::raw_os_error)
            .is_some_and(|code| OUT_OF_FILES.contains(&code))
        {
            Self::OutOfFiles
        } else if inner.is_some_and(|it| it.kind() == io::ErrorKind::InvalidData) {
            Self::Unreachable(format!(
                "TLS failed: {cause}; if the server has a private CA, set SSL_CERT_FILE"
            ))
        } else {
            Self::Unreachable(cause.to_string())
        }
    }
}

impl Server {
    pub(crate) fn new(base: &str, timeout: Duration) -> Result<Self, SetupError> {
        let refuse = |why: &str| SetupError::Url(why.into());
        let base = match Url::parse(base) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            Err(error) if base.contains("://") => Err(refuse(&format!("is not valid: {error}")))?,
            _ => Err(refuse("must start with http:// or https://"))?,
        };
        if !base.username().is_empty() || base.password().is_some() {
            return Err(refuse("must not hold a user or password: keys come from the environment"));
        }
        let mut client = Client::builder()
            .user_agent(concat!("trialrun/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none());
        if base.scheme() == "http" {
            // A proxy cannot read an HTTPS request, but it would see the key in a plain one.
            client = client.no_proxy().tls_certs_only([]);
        }
        let client =
            client.build().map_err(|error| SetupError::Client(root_cause(&error).to_string()))?;
        let (headers, redactor, secrets) = Default::default();
        Ok(Self { client, base, headers, redactor, secrets, timeout })
    }

    /// Sends `authorization` with each request, and takes `keys` out of each reply.
    pub(crate) fn authorize(
        &mut self,
        authorization: &str,
        keys: &[&str],
    ) -> Result<(), SetupError> {
        let value = HeaderValue::from_str(authorization).ok();
        let mut value = value.filter(|_| !keys.contains(&"")).ok_or(SetupError::Key)?;
        value.set_sensitive(true);
        self.headers.insert(AUTHORIZATION, value);
        self.redactor = Redactor::new(keys);
        Ok(())
    }

    /// Sends a header with each request, in place of any of that name.
    #[cfg(feature = "chat")]
    pub(crate) fn add_header(&mut self, name: &str, value: &str) -> Result<(), SetupError> {
        let parsed =
            name.parse::<reqwest::header::HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
        let (name, mut value) = parsed.ok_or_else(|| SetupError::Header(name.into()))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    /// From now on, takes the keys out of errors alone.
    #[cfg(feature = "chat")]
    pub(crate) fn keep_keys_in_replies(&mut self) {
        self.redactor.keys = Secrets::default();
    }

    /// `path`, which is already encoded, under the base URL.
    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }

    #[cfg(feature = "langfuse")]
    pub(crate) fn get(&self, path: &str, query: &[(&str, String)]) -> RequestBuilder {
        self.client.get(self.url(path)).query(query)
    }

    pub(crate) fn post(&self, path: &str, json: String) -> RequestBuilder {
        self.client.post(self.url(path)).header(CONTENT_TYPE, "application/json").body(json)
    }

    /// Sends `request` once. Its timeout runs on the system's clock, even in a simulated run.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, NoReply> {
        let failed = |error: reqwest::Error| match () {
            () if error.is_connect() => NoReply::unconnected(&error),
            () if error.is_timeout() => NoReply::TimedOut(self.timeout),
            () => NoReply::Broken(root_cause(&error.without_url()).to_string()),
        };
        let exchange = async {
            let request = request.headers(self.headers.clone()).timeout(self.timeout);
            let mut response = request.send().await.map_err(failed)?;
            let (mut body, mut memory) = (Vec::new(), Memory::default());
            while let Some(chunk) = response.chunk().await.map_err(failed)? {
                if body.len() + chunk.len() > REPLY_LIMIT {
                    return Err(NoReply::TooLarge);
                }
                memory.grow(chunk.len()).await;
                body.extend_from_slice(&chunk);
            }
            let response = self.redactor.response(&response, body, &self.secrets);
            Ok(Response { _memory: memory, ..response })
        };
        exchange.compat().await
    }
}

/// The base URL without its query, which may hold a key.
impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.base.origin().ascii_serialization();
        write!(f, "{origin}{}", self.base.path().trim_end_matches('/'))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

pub(crate) struct Response {
    pub status: u16,
    pub body: String,
    headers: HeaderMap<String>,
    redactor: Redactor,
    _memory: Memory,
}

/// One reply's part of the bytes in flight, which is given back when this is dropped.
#[derive(Default)]
struct Memory {
    bytes: usize,
    /// The right to go past [`SHARED_LIMIT`], which one reply has at a time.
    turn: Option<MutexGuard<'static, ()>>,
}

static BYTES_IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

impl Memory {
    /// Waits until the reply may grow by `bytes`.
    async fn grow(&mut self, bytes: usize) {
        static TURN: LazyLock<Mutex<()>> = LazyLock::new(Mutex::default);

        self.bytes += bytes;
        let in_flight = BYTES_IN_FLIGHT.fetch_add(bytes, Relaxed) + bytes;
        if in_flight > SHARED_LIMIT && self.bytes > SMALL_REPLY && self.turn.is_none() {
            self.turn = Some(TURN.lock().await);
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        BYTES_IN_FLIGHT.fetch_sub(self.bytes, Relaxed);
    }
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The wait that the server asks for, in milliseconds, in seconds or as a date.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let number = |name| self.header(name)?.parse::<f64>().ok();
        let date = || {
            let parser = jiff::fmt::rfc2822::DateTimeParser::new();
            let at = parser.parse_timestamp(self.header("retry-after")?).ok()?;
            let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
            Some(at.as_duration().as_secs_f64() - now.as_secs_f64())
        };
        let seconds = number("retry-after-ms").map(|millis| millis / 1e3);
        let seconds = seconds.or_else(|| number("retry-after")).or_else(date)?;
        (seconds > 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    }

    /// The status and what the server says of it, on one short line.
    pub(crate) fn complaint(&self) -> String {
        let json = serde_json::from_str::<Value>(&self.body).unwrap_or_default();
        let places = [
            "/error/message",
            "/message",
            "/error",
            "/errors/0/message",
            "/0/error/message",
            "/choices/0/error/message",
        ];
        let said = places.iter().find_map(|place| json.pointer(place)?.as_str());
        let said = match self.header("location") {
            Some(to) if self.status / 100 == 3 => {
                format!("a redirect to {to}, which is not followed")
            }
            _ => said.unwrap_or(&self.body).into(),
        };
        format!("HTTP {}: {}", self.status, self.redactor.error_line(&said).trim())
    }
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}
