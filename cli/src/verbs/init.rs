//! `trialrun init`.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use trialrun_project::{DEFAULT_CONFIG, text::shell_word};

use crate::{exit::Exit, terminal::say};

const FILES: [(&str, &str); 3] = [
    (DEFAULT_CONFIG, include_str!("starter/trialrun.toml")),
    ("cases.jsonl", include_str!("starter/cases.jsonl")),
    ("agent.sh", include_str!("starter/agent.sh")),
];

pub(crate) fn init(dir: &Path) -> Result<Exit> {
    for (name, _) in FILES {
        let path = dir.join(name);
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists, so nothing was written; name another folder, as in `trialrun init evals`",
            path.display()
        );
    }
    for (name, content) in FILES {
        let path = dir.join(name);
        let written = fs::create_dir_all(dir).and_then(|()| fs::write(&path, content));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let config = (dir != ".").then(|| format!(" {}", shell_word(dir.join(DEFAULT_CONFIG))));
    let names = FILES.map(|(name, _)| name).join(", ");
    say(format!("Wrote {names}. Next: trialrun run{}", config.unwrap_or_default()))?;
    Ok(Exit::Passed)
}
