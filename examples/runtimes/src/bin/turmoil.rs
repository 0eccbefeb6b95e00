//! A client in turmoil's simulated network. Each attempt first connects to a server there.

use trialrun::millis;
use trialrun_runtimes::{check, experiment, options, task};
use turmoil::net::{TcpListener, TcpStream};

fn main() -> turmoil::Result {
    let experiment = experiment().task(async |trial| {
        TcpStream::connect("server:80").await?;
        task(trial).await
    });
    let options = options();

    let mut sim = turmoil::Builder::new().max_message_latency(millis(20)).build();
    sim.host("server", async || {
        let listener = TcpListener::bind("0.0.0.0:80").await?;
        loop {
            listener.accept().await?;
        }
    });

    sim.client("client", async {
        let outcome = experiment.run(options).await?;
        check(&outcome);
        Ok(())
    });
    sim.run()
}
