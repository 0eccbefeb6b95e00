//! A project whose config has been parsed, with the defaults and overrides applied.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    num::NonZero,
    path::{Path, PathBuf},
    slice,
    sync::Arc,
    thread,
    time::Duration,
};

use trialrun::{Conditions, Json, casefile::CaseFile, minutes};
use trialrun_providers::process::AttemptDirs;
use trialrun_providers::template::{Template, TemplateError};

use crate::{
    Error, Overrides, Project, Redactor, Result,
    config::{CasesConfig, CompareConfig, Config, ConfigKey},
    credentials, environment,
    program_files::ProgramFiles,
    project::Origin,
};

const DEFAULT_TIMEOUT: Duration = minutes(10);
const DEFAULT_CHAT_CONCURRENCY: u32 = 8;

pub(crate) struct Settings {
    pub project: Project,
    /// The variables that the `env_file` has and the environment lacks.
    pub added_variables: BTreeMap<String, String>,
    /// If there are variants, its target is that of the first.
    pub config: Config,
    pub redactor: Redactor,
    /// Those of the targets of all variants, and of the scorers.
    pub files: Arc<ProgramFiles>,
    /// The same for the targets of all variants, and for the scorers.
    pub attempt_dirs: AttemptDirs,
    /// The settings of each variant that is to run. They differ in their targets.
    pub variants: Vec<Self>,
    /// The name of the variant that these are the settings of.
    pub variant: Option<String>,
}

impl Settings {
    pub(crate) fn new(mut project: Project) -> Result<Self> {
        let (mut config, mut variants) = project.configs().map_err(|error| {
            let (config, text) = (Config::default(), project.config.iter().map(|file| &file.text));
            let (mut secrets, variables) =
                credentials::of(&[&config], &project.working_dir, &ProgramFiles::default());
            secrets
                .extend(text.chain(&project.overrides.set).flat_map(|it| credentials::in_text(it)));
            Redactor::new(secrets, variables, &config).run_error(error)
        })?;
        for config in variants.iter_mut().map(|it| &mut it.1).chain([&mut config]) {
            let in_files =
                config.long_texts().filter_map(|it| Some((it.file.clone()?, it.text.clone())));
            project.texts.extend(in_files);
        }
        let targets = match variants.is_empty() {
            true => vec![&config],
            false => variants.iter().map(|it| &it.1).collect(),
        };
        let files = Arc::new(ProgramFiles::find(&project.working_dir, &config, &targets));
        // What was secret in a run stays so when it is scored with another config.
        let original = project.original.as_deref().map(Project::configs).transpose()?;
        let (original, original_variants) = original.unzip();
        let of_variants = variants.iter().chain(original_variants.iter().flatten()).map(|it| &it.1);
        let configs = [&config].into_iter().chain(&original).chain(of_variants);
        let (in_use, variables) =
            credentials::of(&Vec::from_iter(configs), &project.working_dir, &files);
        let projects = [&project].into_iter().chain(project.original.as_deref());
        let written = projects.flat_map(|it| credentials::as_written(it, &config.secrets));
        let secrets = BTreeSet::from_iter(in_use.into_iter().chain(written));
        let redactor = Redactor::new(secrets.into_iter().collect(), variables, &config);

        // A merge starts no program and calls no model, so it may lack the file.
        let is_merge = matches!(project.origin, Some(Origin::Merge(_)));
        let added = environment::of_file(&config, &project.working_dir);
        let mut added = if is_merge { added.unwrap_or_default() } else { added? };
        added.retain(|name, _| env::var_os(name).is_none());

        let attempt_dirs = AttemptDirs::new();
        let settings = |config, variant| {
            let (project, redactor) = (project.clone(), redactor.clone());
            Self {
                project,
                added_variables: added.clone(),
                config,
                redactor,
                files: files.clone(),
                attempt_dirs: attempt_dirs.clone(),
                variants: Vec::new(),
                variant,
            }
        };
        let variants =
            variants.into_iter().map(|(name, it)| settings(it, Some(redactor.text(&name))));
        Ok(Self { variants: variants.collect(), ..settings(config, None) })
    }

    /// The settings of each target that runs: those of the variants, or else these.
    pub(crate) fn targets(&self) -> &[Self] {
        if self.variants.is_empty() { slice::from_ref(self) } else { &self.variants }
    }

    pub(crate) fn variant_names(&self) -> Vec<String> {
        self.variants.iter().filter_map(|it| it.variant.clone()).collect()
    }

    /// Whether every target is a chat model.
    pub(crate) fn is_chat(&self) -> bool {
        self.targets().iter().all(|it| it.config.target.url.is_some())
    }

    /// Whether the run has a comparison. Picking variants may leave it nothing to compare.
    pub(crate) fn compares(&self) -> bool {
        let Overrides { gates: flags, variants: picked, .. } = &self.project.overrides;
        let has_variants = |compare: &CompareConfig| {
            let has_baseline = compare.baseline.as_ref().is_none_or(|it| picked.contains(it));
            picked.is_empty() || self.variants.len() > 1 && has_baseline
        };
        !flags.no_gate
            && (flags.against.is_some() || self.config.compare.as_ref().is_some_and(has_variants))
    }

    /// The name in the journal of a setting or a file of this target.
    pub(crate) fn recorded_name(&self, name: &str) -> String {
        self.variant
            .as_ref()
            .map_or(name.into(), |variant| Conditions::name_in_variant(variant, name))
    }

    /// A top-level key of the config, for errors to point at.
    pub(crate) fn key(&self, name: &str) -> ConfigKey {
        let variant = self.variant.clone().filter(|_| name == "target");
        ConfigKey::new(self.project.config.clone(), name).of_variant(variant)
    }

    pub(crate) fn name(&self) -> String {
        let file = match &self.project.config {
            Some(config) => config.path.file_stem(),
            None => Path::new(&self.project.command[0]).file_name(),
        };
        let default: String =
            file.map_or("experiment".into(), |name| name.to_string_lossy().into());
        self.redactor.text(self.config.name.as_ref().unwrap_or(&default))
    }

    pub(crate) fn case_file(&self) -> Option<PathBuf> {
        let Some(CasesConfig::File(path, _)) = &self.config.cases else { return None };
        Some(self.project.working_dir.join(path))
    }

    /// Reads the case file at `path` as the config says.
    pub(crate) fn read_cases(&self, path: &Path) -> Result<CaseFile<Json>> {
        let read = match &self.config.cases {
            Some(CasesConfig::File(_, Some(columns))) => CaseFile::read_with_columns(path, columns),
            _ => CaseFile::read(path),
        };
        read.map_err(Error::invalid)
    }

    pub(crate) fn exit_status_is_the_result(&self) -> bool {
        self.targets().iter().any(|it| it.config.target.command.is_some())
            && self.config.check.is_empty()
    }

    pub(crate) fn trials(&self) -> u32 {
        self.project.overrides.trials.or(self.config.trials).map_or(1, NonZero::get)
    }

    /// The canonical paths of the config and the case file.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        let config = self.project.config.as_ref().map(|file| file.path.clone());
        config.into_iter().chain(self.case_file()).flat_map(|it| it.canonicalize()).collect()
    }

    /// Whether the cases are the rows of a table, whose cells have no types.
    pub(crate) fn reads_table(&self) -> bool {
        let extension = self.case_file().and_then(|it| Some(it.extension()?.to_ascii_lowercase()));
        extension.is_some_and(|it| !it.to_string_lossy().contains("json"))
    }

    /// Compiles a template for the cases of this run.
    pub(crate) fn template(&self, source: &str) -> Result<Template, TemplateError> {
        Template::new(source).map(|it| if self.reads_table() { it } else { it.with_typed_text() })
    }

    pub(crate) fn max_cost(&self) -> Option<f64> {
        self.project.overrides.max_cost.or(self.config.max_cost)
    }

    pub(crate) fn concurrency(&self) -> u32 {
        match self.project.overrides.concurrency.or(self.config.concurrency) {
            Some(given) => given.get(),
            // Copies of a test that was not written for it may share files or ports.
            None if self.project.config.is_none() => 1,
            // A wait behind the run's other attempts would count as the target's latency.
            None if self.config.check.values().any(|it| it.max_latency.is_some()) => 1,
            None if self.is_chat() => DEFAULT_CHAT_CONCURRENCY,
            None => thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        }
    }

    pub(crate) fn timeout(&self) -> Result<Duration> {
        match self.project.overrides.timeout {
            Some(span) => Ok(span.0),
            None => self.key("timeout").timeout(self.config.timeout, DEFAULT_TIMEOUT),
        }
    }
}
