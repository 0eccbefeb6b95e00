//! The Markdown that compares two runs.

use std::io::{self, Write};

use trialrun::{Outcome, compare::Compare, summary::counted, view::View};

use super::{
    sections::{self, signed},
    syntax::{ROWS, code},
};
use crate::report::{changes, numbers::count, overview::About, verdict::Verdict};

/// Writes how `new` differs from `base`, as a comment for a pull request. Settings that `compare`
/// refuses are an error of the kind [`InvalidInput`](io::ErrorKind::InvalidInput).
pub fn comparison_markdown<C: PartialEq, A, B>(
    compare: &Compare,
    base: &Outcome<C, A>,
    new: &Outcome<C, B>,
    mut out: impl Write,
) -> io::Result<()> {
    let found = changes::between(compare, base, new)?;
    let (base, new) = (About::of(&View::of(&base.result)), About::of(&View::of(&new.result)));
    let (verdict, base, new) =
        (Verdict::of_comparison(&found), code(&base.run_id), code(&new.run_id));
    writeln!(out, "## {}: {new} against {base}\n", signed(verdict.decision, verdict.title))?;
    sections::reason(&verdict, &mut out)?;
    let (worse, better) = found.worse_and_better();
    let [paired, worse, better] = [found.cases as usize, worse.len(), better.len()].map(count);
    writeln!(out, "- **Cases:** {paired} compared, {worse} worse, {better} better")?;
    for (label, ids) in
        [("Removed", &found.only_in_base), ("Added", &found.only_in_new), ("Edited", &found.edited)]
    {
        if !ids.is_empty() {
            let named = Vec::from_iter(ids.iter().take(ROWS).map(|id| code(id))).join(", ");
            let more = if ids.len() > ROWS { ", …" } else { "" };
            writeln!(out, "- **{label}:** {} ({named}{more})", counted(count(ids.len()), "case"))?;
        }
    }
    sections::notes(&found.notes, &mut out)?;
    for change in found.target_changes.iter().take(ROWS) {
        writeln!(out, "- **Target:** {}", code(change))?;
    }
    sections::change(&found, &mut out)?;
    out.flush()
}
