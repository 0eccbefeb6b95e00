//! The configs that a project stands for, once its overrides and variants are applied.

use toml::Table;

use crate::{
    Error, Project, Result,
    config::{
        Argv, Config, ConfigKey,
        set::{self, config_of},
        variants::{self, Variant},
    },
    text::suggestion,
};

impl Project {
    /// The config, and that of each variant that is to run, by name. With variants, the target of the
    /// first config is that of the first variant.
    pub(crate) fn configs(&self) -> Result<(Config, Vec<(String, Config)>)> {
        let mut root = self.config.as_ref().map_or(Ok(Table::new()), |file| file.parse())?;
        set::apply(&mut root, &self.overrides.set)?;
        let mut config = config_of(&root).map_err(|cause| {
            // Only an error in the file itself has a line to point at.
            let in_file = self.config.as_ref().and_then(|file| file.parse::<Config>().err());
            in_file.unwrap_or(Error::Invalid(format!("--set: {cause}")))
        })?;
        if self.config.is_none() {
            if self.command.is_empty() {
                return Err(Error::invalid("the command is empty"));
            }
            config.target.command = Some(Argv(self.command.clone()));
            let command = Table::from_iter([("command".into(), self.command.clone().into())]);
            let target = root.entry("target").or_insert_with(|| Table::new().into());
            target.as_table_mut().into_iter().for_each(|target| target.extend(command.clone()));
        }

        let key = |name: &str| ConfigKey::new(self.config.clone(), name);
        let variants = self.pick(variants::expand(&root, key)?)?;
        root.retain(|name, _| !["variant", "matrix"].contains(&name));
        let config_of = |variant: &Variant| {
            let mut root = root.clone();
            root.insert("target".into(), variant.target.clone().into());
            let cause = |cause| format!("in the variant {:?}, {cause}", variant.name);
            key("matrix").locate(config_of(&root).map_err(cause))
        };
        let each = variants.iter().map(|variant| Ok((variant.name.clone(), config_of(variant)?)));
        Ok((variants.first().map_or(Ok(config), config_of)?, each.collect::<Result<_>>()?))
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
