//! wasm32, with the clock and the timer of JavaScript.

use gloo_timers::future::sleep;
use trialrun::{
    artifact,
    journal::{Buffer, Journal},
};
use trialrun_runtimes::{check, experiment, options, task};
use wasm_bindgen::prelude::*;
use web_time::{Instant, SystemTime};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console)]
    fn log(text: &str);
}

#[wasm_bindgen(main)]
async fn main() -> Result<(), JsError> {
    std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
    let without_timer = experiment().task(task).run(options()).await;
    assert!(without_timer.is_err_and(|error| error.to_string().contains("no runtime")));

    let experiment = experiment().task(task).journal(Journal::in_memory(&Buffer::new()));
    let options = options();

    let (date, start) = (SystemTime::UNIX_EPOCH.elapsed()?, Instant::now());
    let outcome = experiment.run_with_timer(options, move || date + start.elapsed(), sleep).await?;

    check(&outcome);
    artifact::write(&outcome, Vec::new())?;
    log(&format!("{outcome}\nwasm32: {}", outcome.decision()));
    Ok(())
}
