//! An HTTP server on loopback that answers from a closure and keeps what it was sent.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

use serde_json::{Value, json};

/// A request that the server got.
#[derive(Clone, Debug)]
pub struct Received {
    /// How many requests came before it.
    pub number: usize,
    /// Such as `GET`.
    pub method: String,
    /// The path and the query, still encoded.
    pub target: String,
    /// By name, in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body as text.
    pub body: String,
}

impl Received {
    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// The text of the last message of a chat request.
    pub fn prompt(&self) -> String {
        let json = self.json();
        let last = json["messages"].as_array().and_then(|messages| messages.last());
        last.and_then(|it| it["content"].as_str()).unwrap_or_default().into()
    }

    /// Whether it is the short request that the chat client sends after an error.
    pub fn is_probe(&self) -> bool {
        self.prompt() == "Reply with a short JSON object."
    }
}

/// What the server does with a request.
#[derive(Clone, Debug)]
pub enum Answer {
    /// Sends a response.
    Reply {
        /// The HTTP status.
        status: u16,
        /// Extra header lines, each with its line end.
        headers: String,
        /// The body as text.
        body: String,
    },
    /// Keeps the connection until the client closes it.
    Silence,
    /// Closes the connection without a response.
    HangUp,
}

impl Answer {
    /// A response with no extra headers.
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self::Reply { status, headers: String::new(), body: body.to_string() }
    }

    /// A chat completion that took 10 tokens in and 5 out.
    pub fn chat(text: &str) -> Self {
        Self::choice(json!({ "content": text }), "stop")
    }

    /// Like [`chat`](Self::chat), with a whole message and the reason that the model stopped.
    pub fn choice(message: Value, finish_reason: &str) -> Self {
        let choices = json!([{ "index": 0, "message": message, "finish_reason": finish_reason }]);
        let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 });
        Self::new(
            200,
            json!({ "id": "reply-1", "model": "m-1", "choices": choices, "usage": usage }),
        )
    }

    /// Adds a header to a response.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Reply { headers, .. } = &mut self {
            headers.push_str(&format!("{name}: {value}\r\n"));
        }
        self
    }
}

/// A server that listens until it is closed or dropped.
pub struct Server {
    address: SocketAddr,
    log: Arc<Mutex<Vec<Received>>>,
    closed: Arc<AtomicBool>,
    listening: Mutex<Option<JoinHandle<()>>>,
}

impl Server {
    /// Listens on a free port, and calls `answer` for each request.
    pub fn new(answer: impl Fn(&Received) -> Answer + Send + Sync + 'static) -> Self {
        Self::at("127.0.0.1:0", answer)
    }

    /// Listens at `address`, for a test that cannot take just any free port.
    pub fn at(address: &str, answer: impl Fn(&Received) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind(address)
            .unwrap_or_else(|error| panic!("cannot listen at {address}: {error}"));
        let address = listener.local_addr().unwrap();
        let (log, closed) = (Arc::<Mutex<_>>::default(), Arc::<AtomicBool>::default());
        let (answer, their_log, their_closed) = (Arc::new(answer), log.clone(), closed.clone());
        let listening = thread::spawn(move || {
            let is_open = |_: &TcpStream| !their_closed.load(Ordering::SeqCst);
            for stream in listener.incoming().flatten().take_while(is_open) {
                let (answer, log) = (answer.clone(), their_log.clone());
                thread::spawn(move || serve(stream, &*answer, &log));
            }
        });
        Self { address, log, closed, listening: Mutex::new(Some(listening)) }
    }

    /// Gives `answers` in order, and the last of them from then on.
    pub fn script(answers: impl Into<Vec<Answer>>) -> Self {
        let answers = answers.into();
        Self::new(move |request| answers[request.number.min(answers.len() - 1)].clone())
    }

    /// The base URL, with no slash at its end.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests so far, in the order of their arrival.
    pub fn received(&self) -> Vec<Received> {
        self.log.lock().unwrap().clone()
    }

    /// How many requests so far were not [probes](Received::is_probe).
    pub fn calls(&self) -> usize {
        self.received().iter().filter(|request| !request.is_probe()).count()
    }

    /// Refuses connections from now on.
    pub fn close(&self) {
        if let Some(listening) = self.listening.lock().unwrap().take() {
            self.closed.store(true, Ordering::SeqCst);
            let _wakes_the_listener = TcpStream::connect(self.address);
            listening.join().unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.close();
    }
}

/// Answers one request.
fn serve(
    mut stream: TcpStream,
    answer: &dyn Fn(&Received) -> Answer,
    log: &Mutex<Vec<Received>>,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let mut head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = head.next().unwrap_or_default();
    let [method, target, _] = first.split(' ').collect::<Vec<_>>()[..] else { return Ok(()) };
    let header =
        |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()));
    let headers: BTreeMap<_, _> = head.filter_map(header).collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let body = io::read_to_string((&mut reader).take(length))?;

    let mut log = log.lock().unwrap();
    let (number, method, target) = (log.len(), method.into(), target.into());
    let request = Received { number, method, target, headers, body };
    log.push(request.clone());
    drop(log);
    match answer(&request) {
        Answer::Reply { status, headers, body } => {
            let framing = format!("content-length: {}\r\nconnection: close", body.len());
            stream.write_all(
                format!("HTTP/1.1 {status} \r\n{headers}{framing}\r\n\r\n{body}").as_bytes(),
            )
        }
        Answer::Silence => io::copy(&mut reader, &mut io::sink()).map(drop),
        Answer::HangUp => Ok(()),
    }
}
