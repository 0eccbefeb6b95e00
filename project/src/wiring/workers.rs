//! Programs that stay running, as a target or as a scorer: `worker = [...]` and `python = "..."`.

use std::{env, num::NonZero};

use trialrun::minutes;
use trialrun_providers::process::{PYTHON_SOCKET, Role, Workers};

use super::{
    command::{Launcher, Part},
    worker_log::WorkerLog,
};
use crate::{
    Error, Result, Settings,
    config::{ConfigKey, WorkerConfig},
};

/// The workers of the table at `key`. `None` if it has neither `worker` nor `python`.
pub(super) fn build(
    config: WorkerConfig<'_>,
    role: Role,
    key: &ConfigKey,
    launcher: &Launcher,
    log: WorkerLog,
    settings: &Settings,
) -> Result<Option<Workers>> {
    let workers = match (config.worker, config.python) {
        (Some(argv), _) => {
            let key = key.child("worker");
            if Part::of_command(argv, &key, settings)?.iter().any(|it| it.template().is_some()) {
                let cause = "a worker serves many cases, so its arguments cannot be templates";
                return Err(key.error(format!("{cause}; it reads each case from stdin")));
            }
            let program = launcher.program(&argv.0);
            if role == Role::Scorer {
                program.verify().map_err(|error| key.error(error.message()))?;
            }
            Workers::new(program)
        }
        (None, Some(function)) => python(function, role, key, launcher, settings)?,
        (None, None) => return refuse_keys_of_workers(config, key).map(|()| None),
    };
    // A call that has timed out keeps its slot, so calls that hang cannot pile up in one Python.
    let default = if config.python.is_some() { settings.concurrency() } else { 1 };
    let check_timeout = settings.config.check_timeout.map(|span| span.0).unwrap_or_default();
    let start_timeout = settings.timeout()?.max(check_timeout).max(minutes(1));
    let workers = workers
        .in_flight(config.in_flight.map_or(default, NonZero::get) as usize)
        .attempts(settings.config.retry.as_ref().map_or(1, |it| it.attempts.get()))
        .start_timeout(config.start_timeout.map_or(start_timeout, |span| span.0))
        .on_log_with_origin(move |line, origin| log.write(line, origin));
    Ok(Some(workers))
}

fn refuse_keys_of_workers(config: WorkerConfig<'_>, key: &ConfigKey) -> Result<()> {
    if config.start_timeout.is_some() {
        return Err(key.child("start_timeout").error("only a worker has a start timeout"));
    }
    if config.in_flight.is_some() {
        return Err(key.child("in_flight").error("only a worker holds requests in flight"));
    }
    Ok(())
}

fn python(
    function: &str,
    role: Role,
    key: &ConfigKey,
    launcher: &Launcher,
    settings: &Settings,
) -> Result<Workers> {
    let given = settings.config.interpreter.as_ref();
    let interpreter = launcher.program(&given.map_or_else(default_interpreter, |it| it.0.clone()));
    if let Some(socket) = env::var_os(PYTHON_SOCKET).filter(|path| !path.is_empty()) {
        if role == Role::Task && !settings.config.target.env.is_empty() {
            let cause = "a function that runs in its caller's process has that one's variables";
            return Err(key.child("env").error(cause));
        }
        return Ok(Workers::python(interpreter, function, role).over_socket(socket));
    }
    // The package names each of its functions by a label and a hash.
    if function.split_once(':').is_some_and(|(_, name)| name.contains('@')) {
        return Err(Error::invalid(
            "this run's functions belong to the Python program that called `trialrun.run`. There, \
             make the same call with `out` to resume it, and add `recheck=True` to check it again; or \
             use `case_ids` or `failed` to run some of its cases again",
        ));
    }
    let is_path = |text: &str| text.split('.').all(|it| !it.is_empty() && !it.contains(['/', ':']));
    if !function.split_once(':').is_some_and(|it| is_path(it.0) && is_path(it.1)) {
        let form =
            r#"write the module and its function as in "agent:answer" or "evals.agent:answer""#;
        return Err(key.child("python").error(form));
    }
    interpreter.verify().map_err(|error| match given {
        Some(_) => settings.key("interpreter").error(error.message()),
        None => key.child("python").error(format!("{}; set `interpreter`", error.message())),
    })?;
    Ok(Workers::python(interpreter, function, role))
}

/// A `python3` beside this program is that of the virtual environment that it was installed in.
fn default_interpreter() -> Vec<String> {
    let beside = env::current_exe().ok().map(|program| program.with_file_name("python3"));
    let beside = beside.filter(|it| it.is_file()).and_then(|it| it.to_str().map(String::from));
    vec![beside.unwrap_or_else(|| "python3".into())]
}
