//! `trialrun init`.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use trialrun_project::{DEFAULT_CONFIG, text::shell_word};

use crate::{exit::Exit, terminal::say};

const CASES: (&str, &str) = ("cases.jsonl", include_str!("starter/cases.jsonl"));

const SHELL: &[(&str, &str)] = &[
    (DEFAULT_CONFIG, include_str!("starter/trialrun.toml")),
    CASES,
    ("agent.sh", include_str!("starter/agent.sh")),
];

const PYTHON: &[(&str, &str)] = &[
    (DEFAULT_CONFIG, include_str!("starter/python/trialrun.toml")),
    CASES,
    ("agent.py", include_str!("starter/python/agent.py")),
    ("checks.py", include_str!("starter/python/checks.py")),
];

pub(crate) fn init(dir: &Path, is_python: bool) -> Result<Exit> {
    let files = if is_python { PYTHON } else { SHELL };
    for (name, _) in files {
        let path = dir.join(name);
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists, so nothing was written; name another folder, as in `trialrun init evals`",
            path.display()
        );
    }
    for (name, content) in files {
        let path = dir.join(name);
        let written = fs::create_dir_all(dir).and_then(|()| fs::write(&path, content));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let config = (dir != ".").then(|| format!(" {}", shell_word(dir.join(DEFAULT_CONFIG))));
    let names = Vec::from_iter(files.iter().map(|(name, _)| *name)).join(", ");
    say(format!("Wrote {names}. Next: trialrun run{}", config.unwrap_or_default()))?;
    Ok(Exit::Passed)
}
