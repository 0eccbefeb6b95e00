//! The cases of a run: loaded, filtered, and tried against every template.

use std::{collections::BTreeSet, fmt, path::Path};

use serde_json::{Map, json};
use trialrun::{Case, Cases, Json, casefile::CaseFile};
use trialrun_providers::template::Row;

use super::{checks::CheckSet, publish, target::Target};
use crate::{
    Error, Observer, Project, Result, Settings,
    config::ConfigFile,
    text::{relative, suggestion},
};

/// The cases that the overrides pick. One that the target or a check cannot work on is refused.
pub(crate) async fn load(
    settings: &Settings,
    target: &Target,
    checks: &CheckSet,
    observer: &Observer,
) -> Result<Cases<Json>> {
    let Settings { project, config, redactor, .. } = settings;
    redactor.verify(config, project, observer)?;
    let Some(config_file) = &project.config else {
        let cases =
            Cases::numbered("command line", [Json::new(&json!({})).map_err(Error::invalid)?]);
        return pick(cases.cases.clone(), settings).map(|_| cases);
    };
    let file = settings.case_file();
    let (Cases { source, cases: all }, lines) = match &file {
        Some(path) => {
            let file = settings.read_cases(relative(path))?;
            warn_of_doubtful_header(&file, relative(path), config_file, observer)?;
            (file.cases, file.lines)
        }
        None => (publish::fetch_dataset(settings).await?, Vec::new()),
    };
    checks.refuse_unused(&all, settings)?;
    if let Some(earlier) = &project.earlier_run {
        earlier.verify(&all, settings, observer)?;
    }
    let file = file.as_deref().map(relative);
    let mut cases = Vec::new();
    for (index, case) in pick(all, settings)? {
        let label = fmt::from_fn(|f| match file {
            Some(path) => write!(f, "case {:?} at {}:{}", case.id, path.display(), lines[index]),
            None => write!(f, "case {:?} from Langfuse", case.id),
        });
        target.input.verify(&case.value, &label)?;
        checks.verify(&case.value, &label)?;
        cases.push(case);
    }
    let first = &cases[0].value;
    target.input.warn_of_mistakes(first, settings, observer).map_err(Error::invalid)?;
    warn_of_single_braces(config_file, &Row::parse(first).map_err(Error::invalid)?, observer);
    Ok(Cases { source, cases })
}

/// The cases to run, each with its position. A filter that matches nothing, or drops a case that is
/// named, is refused, since a typing error must not make a run pass.
fn pick(all: Vec<Case<Json>>, settings: &Settings) -> Result<Vec<(usize, Case<Json>)>> {
    let Project { overrides: filters, failed_cases, .. } = &settings.project;
    refuse_unknown("ID", &filters.cases, all.iter().map(|case| &*case.id))?;
    refuse_unknown("tag", &filters.tags, all.iter().flat_map(|case| &case.tags).map(|it| &**it))?;
    let ids = BTreeSet::from_iter(&filters.cases);
    let has_tag = |case: &Case<Json>| {
        filters.tags.is_empty() || case.tags.iter().any(|tag| filters.tags.contains(tag))
    };
    if let Some(Case { id, .. }) = all.iter().find(|it| ids.contains(&it.id) && !has_tag(it)) {
        return Err(Error::Invalid(format!(
            "case {id:?}, given with --case, has no tag given with --tag; leave one of them out"
        )));
    }
    let has_failed = |case: &Case<Json>| {
        failed_cases.as_ref().is_none_or(|it| it.contains(&settings.redactor.text(&case.id)))
    };
    let is_picked =
        |it: &Case<Json>| (ids.is_empty() || ids.contains(&it.id)) && has_tag(it) && has_failed(it);
    let matching = all.into_iter().enumerate().filter(|(_, it)| is_picked(it));
    let picked = Vec::from_iter(matching.take(filters.limit.map_or(usize::MAX, usize::from)));
    match &filters.failed {
        Some(run) if picked.is_empty() => Err(Error::Invalid(format!(
            "there is nothing to run again: none of these cases had a trial not pass in {}",
            run.display()
        ))),
        _ => Ok(picked),
    }
}

fn refuse_unknown<'a>(
    what: &str,
    wanted: &[String],
    known: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let known: BTreeSet<_> = known.take_while(|_| !wanted.is_empty()).collect();
    let Some(name) = wanted.iter().find(|name| !known.contains(name.as_str())) else {
        return Ok(());
    };
    Err(Error::Invalid(format!("no case has the {what} {name:?}{}", suggestion(name, known))))
}

/// A first row that may be a case is known to be the header if the config uses one of its names.
fn warn_of_doubtful_header(
    file: &CaseFile<Json>,
    path: &Path,
    config: &ConfigFile,
    observer: &Observer,
) -> Result<()> {
    let Some(line) = file.doubtful_header else { return Ok(()) };
    let row: Map<_, _> = file.cases.cases[0].value.parse().map_err(Error::invalid)?;
    let text = config.text.to_lowercase();
    let words = BTreeSet::from_iter(text.split(|it: char| !it.is_alphanumeric()));
    let is_used = |name: &String| {
        name.to_lowercase().split(|it: char| !it.is_alphanumeric()).all(|it| words.contains(it))
    };
    if !row.keys().any(is_used) {
        let (path, names) = (path.display(), Vec::from_iter(row.keys()));
        observer.warn(format!(
            "{path}:{line}: {names:?} are taken for the names of the columns. If that row is a case, \
             add a header above it; if not, list the inputs in target.fields"
        ));
    }
    Ok(())
}

/// Warns of each `{field}` in the config, which is plain text and not a template.
fn warn_of_single_braces(config: &ConfigFile, row: &Row, observer: &Observer) {
    let lines = config.text.lines().zip(1..).filter(|it| !it.0.trim_start().starts_with('#'));
    for (line, number) in lines {
        let opens = line.match_indices('{').filter(|(at, _)| !line[..*at].ends_with(['{', '$']));
        let names = opens.filter_map(|(at, _)| Some(line[at + 1..].split_once('}')?.0.trim()));
        for name in names.filter(|name| row.has(name)) {
            let path = relative(&config.path).display();
            observer.warn(format!(
                "{path}:{number}: {{{name}}} stays as it is; for the field, write {{{{ {name} }}}}"
            ));
        }
    }
}
