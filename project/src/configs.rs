//! The configs that a project stands for, once its overrides and variants are applied.

use toml::Table;

use crate::{
    Error, Project, Result,
    config::{
        Config, ConfigKey, LongText, placeholders, read_utf8,
        set::{self, config_of},
        variants::{self, Variant},
    },
    text::{relative, suggestion},
};

impl Project {
    /// The config, and that of each variant that is to run, by name. With variants, the target of the
    /// first config is that of the first variant.
    pub(crate) fn configs(&self) -> Result<(Config, Vec<(String, Config)>)> {
        let mut root = self.config.as_ref().map_or(Ok(Table::new()), |file| file.parse())?;
        set::apply(&mut root, &self.overrides.set)?;
        config_of(&root).map_err(|cause| {
            // Only an error in the file itself has a line to point at.
            let in_file = self.config.as_ref().and_then(|file| file.parse::<Config>().err());
            in_file.unwrap_or(Error::Invalid(format!("--set: {cause}")))
        })?;
        if self.config.is_none() {
            if self.command.is_empty() {
                return Err(Error::invalid("the command is empty"));
            }
            let command = Table::from_iter([("command".into(), self.command.clone().into())]);
            let target = root.entry("target").or_insert_with(|| Table::new().into());
            target.as_table_mut().into_iter().for_each(|target| target.extend(command.clone()));
        }

        let key = |name: &str| ConfigKey::new(self.config.clone(), name);
        let variants = self.pick(variants::expand(&root, key)?)?;
        root.retain(|name, _| !["variant", "matrix"].contains(&name));
        let config_of = |variant: Option<&Variant>| {
            let (mut root, name) = (root.clone(), variant.map(|it| it.name.clone()));
            root.extend(variant.map(|it| ("target".into(), it.target.clone().into())));
            // A bare command has been through the user's shell, and a run of 0.1 must still resume.
            if self.config.is_some() && !self.is_from_0_1() {
                placeholders::refuse(&mut root, |it| {
                    key(it).of_variant(name.clone().filter(|_| it == "target"))
                })?;
            }
            let cause = |cause| format!("in the variant {:?}, {cause}", name.unwrap_or_default());
            let mut config = key("matrix").locate(config_of(&root).map_err(cause))?;
            config.long_texts().try_for_each(|text| self.read_text(text))?;
            Ok::<_, Error>(config)
        };
        let each = variants.iter().map(|it| Ok((it.name.clone(), config_of(Some(it))?)));
        Ok((config_of(variants.first())?, each.collect::<Result<_>>()?))
    }

    /// Fills in a text that is in a file, from the run's own copy if it has one.
    fn read_text(&self, LongText { text, file }: &mut LongText) -> Result<()> {
        let Some(file) = file else { return Ok(()) };
        *text = match self.texts.get(file) {
            Some(copy) => copy.clone(),
            None => read_utf8(relative(&self.working_dir.join(file)))?.replace("\r\n", "\n"),
        };
        // An editor ends a file's last line.
        text.truncate(text.trim_end_matches('\n').len());
        Ok(())
    }

    /// The variants that the overrides name, or else all.
    fn pick(&self, mut all: Vec<Variant>) -> Result<Vec<Variant>> {
        // A score takes its variants from the run that it scores.
        let wanted = if self.original.is_some() { &[][..] } else { &self.overrides.variants };
        if let Some(name) = wanted.iter().find(|&name| all.iter().all(|it| it.name != *name)) {
            let fix = suggestion(name, all.iter().map(|variant| &*variant.name));
            return Err(Error::Invalid(format!("no variant is named {name:?}{fix}")));
        }
        all.retain(|variant| wanted.is_empty() || wanted.contains(&variant.name));
        Ok(all)
    }
}
