//! The variables of a run: those of this process, and behind them those of the config's `env_file`.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
};

use crate::{
    Error, Result, Settings,
    config::{Config, names_a_credential, read_utf8},
    credentials,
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

/// Whether `path` is named as files of variables are: `.env`, `.env.local` or `keys.env`.
pub(crate) fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.starts_with(".env") || name.ends_with(".env")) && path.is_file()
}

/// The lines of such a file that can be read as variables.
pub(crate) fn read_leniently(path: &Path) -> Vec<(String, String)> {
    let bytes = fs::read(path).unwrap_or_default();
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let variable = |line| match line {
        // Other loaders take a value with spaces and no quotes.
        Err(dotenvy::Error::LineParse(line, _)) => {
            let line = text.lines().find(|it| it.ends_with(&line))?.trim_start_matches("export ");
            line.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into()))
        }
        line => line.ok(),
    };
    dotenvy::from_read_iter(text.as_bytes()).filter_map(variable).collect()
}

impl Settings {
    /// The files of variables that the programs get or may load: the nearest `.env` to the config
    /// and to each of their files, its `.env.local`, any that they name, and the `env_file`.
    pub(crate) fn env_files(&self) -> Vec<PathBuf> {
        let (folder, named) = (&self.project.working_dir, &self.files.all);
        let beside = BTreeSet::from_iter(named.iter().filter_map(|it| it.parent()));
        let starts = [Path::new("")].into_iter().chain(beside);
        let nearest = starts.flat_map(|it| folder.join(it).canonicalize()).flat_map(|start| {
            [".env", ".env.local"]
                .map(|name| start.ancestors().map(|it| it.join(name)).find(|it| it.is_file()))
        });
        // A file such as `.envrc` may be a script, whose other lines count too.
        let named = named.iter().filter(|it| !it.ends_with(".envrc")).map(|it| folder.join(it));
        let given = self.config.env_file.iter().map(|it| folder.join(it));
        let all = nearest.flatten().chain(named.filter(|it| is_env_file(it))).chain(given);
        let mut seen = BTreeSet::new();
        all.flat_map(|it| it.canonicalize()).filter(|it| seen.insert(it.clone())).collect()
    }

    /// Reads the variables in such a file without its secrets, which may be put right during a run.
    pub(crate) fn plain_variables(&self) -> impl Fn(&Path) -> String + Send + Sync + use<> {
        let key_names = self.targets().iter().flat_map(|it| credentials::key_names(&it.config));
        let listed =
            BTreeSet::from_iter(key_names.map(String::from).chain(self.config.secrets.clone()));
        let redactor = self.redactor.clone();
        move |path| {
            let mut variables = BTreeMap::from_iter(read_leniently(path));
            variables.retain(|name, value| {
                !redactor.is_secret(value) && !names_a_credential(name) && !listed.contains(name)
            });
            variables
                .iter()
                .map(|(name, value)| format!("{name}={:?}\n", redactor.text(value)))
                .collect()
        }
    }

    /// The value of a variable, unless it is unset or blank.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let value = env::var(name).ok().or_else(|| self.added_variables.get(name).cloned());
        value.filter(|it| !it.trim().is_empty())
    }
}
