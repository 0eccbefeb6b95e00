//! The cases of a run: loaded, filtered, and tried against every template.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Error, Result, bail, ensure};
use serde_json::json;
use trialrun::{Case, Cases, Json, casefile::CaseFile};
use trialrun_providers::template::Row;

use super::Setup;
use crate::{
    args::Flags,
    config::{CasesConfig, Place, relative},
    terminal::{suggestion, warn},
};

/// Why a case does not suit the key at a place in the config.
pub(crate) struct Unfit<'a>(pub Place<'a>, pub String);

impl Setup {
    /// The case file, if the config names one.
    pub(crate) fn case_file(&self) -> Option<PathBuf> {
        let Some(CasesConfig::File(path)) = &self.config.cases else { return None };
        Some(self.recipe.folder.join(path))
    }

    /// Warns of each `{field}` in the config, which is text and not a template.
    pub(crate) fn warn_of_single_braces(&self, case: &Json) -> Result<()> {
        let (Some(config), row) = (&self.recipe.config, Row::parse(case)?) else { return Ok(()) };
        let lines = config.text.lines().zip(1..).filter(|it| !it.0.trim_start().starts_with('#'));
        for (line, number) in lines {
            let opens =
                line.match_indices('{').filter(|(at, _)| !line[..*at].ends_with(['{', '$']));
            let names = opens.filter_map(|(at, _)| Some(line[at + 1..].split_once('}')?.0.trim()));
            for name in names.filter(|name| row.has(name)) {
                let path = relative(&config.path).display();
                warn(format!(
                    "{path}:{number}: {{{name}}} stays as it is; for the field, write {{{{ {name} }}}}"
                ));
            }
        }
        Ok(())
    }

    /// The cases that the flags pick, each of which `verify` accepts.
    pub(crate) fn cases<'a>(
        &self,
        verify: impl Fn(&Json) -> Result<(), Unfit<'a>>,
    ) -> Result<Cases<Json>> {
        if self.recipe.config.is_none() {
            let mut cases = Cases::numbered("command line", [Json::new(&json!({}))?]);
            cases.cases = pick(cases.cases, |case| case, &self.recipe.flags)?;
            return Ok(cases);
        }
        let accept = |case: Case<Json>, whence: &dyn Fn() -> String| {
            verify(&case.value)
                .map_err(|unfit| unfit.error(&format!("case {:?} {}", case.id, whence())))?;
            Ok(Case { value: self.secrets.json(case.value)?, ..case })
        };
        if let Some(Cases { source, cases }) = self.hosted_cases()? {
            let cases = pick(cases, |case| case, &self.recipe.flags)?.into_iter();
            let cases = cases.map(|case| accept(case, &|| "from Langfuse".into()));
            return Ok(Cases { source, cases: cases.collect::<Result<_>>()? });
        }
        let missing = r#"there are no cases; add a line such as cases = "cases.jsonl" at the top"#;
        let path = self.case_file().ok_or_else(|| self.at("cases").error(missing))?;
        let path = relative(&path);
        let CaseFile { cases: Cases { source, cases }, lines, .. } = CaseFile::<Json>::read(path)?;
        let rows = pick(cases.into_iter().zip(lines).collect(), |row| &row.0, &self.recipe.flags)?;
        let cases = rows
            .into_iter()
            .map(|(case, line)| accept(case, &|| format!("at {}:{line}", path.display())));
        Ok(Cases { source, cases: cases.collect::<Result<_>>()? })
    }
}

impl Unfit<'_> {
    pub(crate) fn error(self, case: &str) -> Error {
        self.0.error(format!("{case}: {}", self.1))
    }
}

/// A filter that matches nothing is refused, since a typing error must not make a green run.
fn pick<T>(mut rows: Vec<T>, case: impl Fn(&T) -> &Case<Json>, flags: &Flags) -> Result<Vec<T>> {
    let all = || rows.iter().map(&case);
    refuse_unknown("ID", &flags.cases, all().map(|case| &*case.id))?;
    refuse_unknown("tag", &flags.tags, all().flat_map(|case| &case.tags).map(String::as_str))?;
    let ids = BTreeSet::from_iter(&flags.cases);
    rows.retain(|row| {
        let Case { id, tags, .. } = case(row);
        (ids.is_empty() || ids.contains(id))
            && (flags.tags.is_empty() || tags.iter().any(|tag| flags.tags.contains(tag)))
    });
    ensure!(!rows.is_empty(), "none of the cases given with --case has a tag given with --tag");
    rows.truncate(flags.limit.map_or(usize::MAX, usize::from));
    Ok(rows)
}

fn refuse_unknown<'a>(
    what: &str,
    wanted: &[String],
    known: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let known: BTreeSet<_> = known.take_while(|_| !wanted.is_empty()).collect();
    if let Some(unknown) = wanted.iter().find(|name| !known.contains(name.as_str())) {
        bail!("no case has the {what} {unknown:?}{}", suggestion(unknown, known));
    }
    Ok(())
}
