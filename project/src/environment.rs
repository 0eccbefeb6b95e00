//! The variables of a run: those of this process, and behind them those of the config's `env_file`.

use std::{collections::BTreeMap, env, path::Path};

use crate::{
    Error, Result, Settings,
    config::{Config, read_utf8},
    text::relative,
};

/// The variables in the `env_file` of `config`. A later line replaces an earlier one.
pub(crate) fn of_file(config: &Config, working_dir: &Path) -> Result<BTreeMap<String, String>> {
    let Some(path) = config.env_file.as_ref().map(|it| working_dir.join(it)) else {
        return Ok(BTreeMap::new());
    };
    let text =
        read_utf8(relative(&path)).map_err(|it| Error::Invalid(format!("env_file: {it}")))?;
    let variables = dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>();
    // The library's error quotes the line, which may hold a key.
    variables.map_err(|_| {
        let path = relative(&path).display();
        Error::Invalid(format!(
            "{path} has a line that is not NAME=value; quote a value with spaces"
        ))
    })
}

impl Settings {
    /// The value of a variable, unless it is unset or blank.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let value = env::var(name).ok().or_else(|| self.added_variables.get(name).cloned());
        value.filter(|it| !it.trim().is_empty())
    }
}
