//! `trialrun list`.

use std::path::Path;

use anyhow::{Result, ensure};
use trialrun::{
    Decision,
    summary::{NumberFormat, printable},
};
use trialrun_project::{Entry, RunFolder};
use trialrun_providers::report::json_line;

use crate::{
    exit::Exit,
    terminal::{remark, say},
};

const TITLES: [&str; 7] = ["Run", "Started (UTC)", "Name", "Verdict", "Rate", "Cost", "Commit"];

/// How many characters of an ID or a name are shown.
const WIDEST: usize = 100;

pub(super) fn list(dir: Option<&Path>, as_json: bool) -> Result<Exit> {
    if let Some(dir) = dir {
        ensure!(dir.is_dir(), "{} is no folder", dir.display());
    }
    let entries = RunFolder::list(dir);
    if as_json {
        say(json_line(&entries)?)?;
    } else if entries.is_empty() {
        remark("There are no runs yet.");
    } else {
        say(table(&entries))?;
    }
    Ok(Exit::Passed)
}

fn table(entries: &[Entry]) -> String {
    let rows =
        Vec::from_iter([TITLES.map(String::from)].into_iter().chain(entries.iter().map(cells)));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..TITLES.len()).filter_map(width));
    let line = |row: &[String; 7]| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        String::from_iter(cells).trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

fn cells(entry: &Entry) -> [String; 7] {
    let folder = entry.folder.file_name().unwrap_or_default().to_string_lossy();
    let id = if folder.starts_with("shard-") {
        format!("{}/{folder}", entry.id)
    } else {
        entry.id.clone()
    };
    let verdict = match entry.verdict {
        None => "unfinished".into(),
        Some(Decision::NotEvaluated) => "no verdict".into(),
        Some(decision) => decision.to_string(),
    };
    let verdict = if entry.is_partial { format!("{verdict} (some cases)") } else { verdict };
    let cost = Some(entry.cost).filter(|&cost| cost != 0.0);
    [
        Some(printable(&id, WIDEST).to_string()),
        // The date and the minute of an RFC 3339 time.
        Some(entry.started_at.to_string()[..16].replace('T', " ")),
        Some(printable(&entry.name, WIDEST).to_string()),
        Some(verdict),
        entry.score.map(|score| NumberFormat::new(!entry.is_mean, None).show(score)),
        cost.map(|cost| NumberFormat::PLAIN.show(cost)),
        entry.commit.clone(),
    ]
    .map(|cell| cell.unwrap_or("-".into()))
}
