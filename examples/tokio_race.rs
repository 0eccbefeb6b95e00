//! A simulation finds a race in unchanged tokio code, and cuts it down to a short trace.
//!
//! With no argument this searches, and prints the trace and its token. Given that token, it repeats
//! the failure.

use std::env;

use trialrun::{
    Cases, Experiment, Options,
    sim::{self, Sim},
};

/// The code under test. It knows nothing of trialrun.
mod client {
    use std::time::Duration;

    use tokio::{
        sync::{Mutex, mpsc, oneshot},
        time::sleep,
    };

    enum Request {
        LogIn(oneshot::Sender<u32>),
        Call(u32, oneshot::Sender<bool>),
    }

    /// Each login revokes the token of the one before.
    async fn serve(mut requests: mpsc::Receiver<Request>) {
        let mut valid = 0;
        while let Some(request) = requests.recv().await {
            sleep(Duration::from_millis(5)).await;
            match request {
                Request::LogIn(reply) => {
                    valid += 1;
                    let _ = reply.send(valid);
                }
                Request::Call(token, reply) => _ = reply.send(token == valid),
            }
        }
    }

    pub(crate) struct Client {
        server: mpsc::Sender<Request>,
        token: Mutex<Option<u32>>,
    }

    impl Client {
        pub(crate) fn connect() -> Self {
            let (server, requests) = mpsc::channel(8);
            tokio::spawn(serve(requests));
            Self { server, token: Mutex::new(None) }
        }

        /// Whether the server accepts the call.
        pub(crate) async fn call(&self, think: Duration) -> bool {
            sleep(think).await;
            // The bug: the lock is not held during the login, so two logins can overlap.
            if self.token.lock().await.is_none() {
                let fresh = self.ask(Request::LogIn).await;
                *self.token.lock().await = Some(fresh);
            }
            let token = self.token.lock().await.expect("it has logged in");
            self.ask(|reply| Request::Call(token, reply)).await
        }

        async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> T {
            let (reply, answer) = oneshot::channel();
            self.server.send(request(reply)).await.expect("the server runs");
            answer.await.expect("the server answers")
        }
    }
}

/// The calls come 100 ms apart, so by themselves the first has long logged in before the second.
fn every_call_is_accepted(sim: &Sim) {
    let client = client::Client::connect();
    let experiment = Experiment::new("token", Cases::numbered("calls", 1..=3))
        .task(async |trial| Ok(client.call(trialrun::millis(100 * trial.case())).await));
    let outcome = sim.run(experiment, Options::new("race", 3)).expect("the set-up is valid");
    assert!(outcome.items().iter().all(|item| item.output() == Some(&true)), "a call got a 401");
}

fn main() {
    if let Some(token) = env::args().nth(1) {
        return sim::replay(&token, every_call_is_accepted);
    }
    // In a `#[test]`, `sim::tokio::sweep` takes the same arguments, and fails with this report.
    let failure = sim::tokio::find_failure(0..1000, every_call_is_accepted);
    println!("{}", failure.expect("the race is found"));
}
