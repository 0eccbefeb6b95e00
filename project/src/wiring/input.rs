//! What the target gets for a case. Unlike the target itself, this needs no key and no process.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use serde::de::IgnoredAny;
use trialrun::Json;
use trialrun_providers::{
    check::View,
    template::{Row, Run, Template, TemplateError},
};

use super::{checks, command::Part};
use crate::{Observer, Result, Settings, config::ConfigKey};

pub(crate) struct Input {
    /// The fields that the target may see.
    pub view: View,
    /// A command's arguments, or a model's optional system message and its prompt.
    parts: Vec<Part>,
    parts_key: ConfigKey,
    fields_key: ConfigKey,
    /// Whether the target would get fields that it does not name, had the checks not hidden them.
    holds_back: bool,
}

impl Input {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let (config, key) = (&settings.config.target, settings.key("target"));
        let view = checks::view(settings)?;
        let parts_key = key.child(if config.command.is_some() { "command" } else { "prompt" });
        let mut parts = Vec::new();
        if let Some(argv) = &config.command {
            parts = Part::of_command(argv, &parts_key, settings)?;
        }
        for (name, text) in [("system", &config.system), ("prompt", &config.prompt)] {
            if let Some(text) = text {
                parts.push(Part::Template(key.child(name).locate(Template::new(text))?));
            }
        }
        let gets_row = config.url.is_none()
            || parts.iter().filter_map(Part::template).any(Template::reads_whole_case);
        let holds_back = gets_row && config.fields.is_none();
        Ok(Self { view, parts, parts_key, fields_key: key.child("fields"), holds_back })
    }

    /// The arguments or messages for `case`, of which the target may see the fields in `visible`.
    /// A template gets any field that it names, but `{{ case }}` stands only for the visible ones.
    pub(super) fn render(
        &self,
        case: &Json,
        visible: &Json,
        run: Run<'_>,
    ) -> Result<Vec<String>, TemplateError> {
        Part::render_all(&self.parts, |template| {
            let row = Row::parse(if template.reads_whole_case() { visible } else { case })?;
            template.render(&row, run)
        })
    }

    /// Refuses a case that cannot be sent. The error calls it `label`.
    pub(super) fn verify(&self, case: &Json, label: impl Display) -> Result<()> {
        let labelled = |error| format!("{label}: {error}");
        let visible = self.fields_key.locate(self.view.of(case).map_err(labelled))?;
        self.parts_key.locate(self.render(case, &visible, Run::PREVIEW).map(drop).map_err(labelled))
    }

    /// Names the fields of `case` that the checks keep from the target, which may need one of them.
    /// It leaves out `expected`, and also `answer` unless the target's `error` mentions it.
    pub(super) fn held_back(&self, case: &Json, error: &str) -> Option<String> {
        let names =
            case.parse::<BTreeMap<String, IgnoredAny>>().ok().filter(|_| self.holds_back)?;
        let named = self.parts.iter().filter_map(Part::template).flat_map(Template::fields);
        let unnamed = View::without(named).of(case).ok()?;
        let unnamed = Row::parse(&unnamed).ok()?;
        let visible = Row::parse(&self.view.of(case).ok()?).ok()?;
        let is_news = |name: &str| !name.eq_ignore_ascii_case("answer") || error.contains(name);
        let names =
            names.into_keys().filter(|it| unnamed.has(it) && !visible.has(it) && is_news(it));
        let names = Vec::from_iter(names).join("`, `");
        (!names.is_empty()).then(|| format!("held back from the target: `{names}`"))
    }

    /// Warns if a template gives the target an answer, if a field is held back, or if a prompt is the
    /// same for every case.
    pub(super) fn warn_of_mistakes(
        &self,
        case: &Json,
        settings: &Settings,
        observer: &Observer,
    ) -> Result<(), TemplateError> {
        let (config, key) = (&settings.config.target, &self.parts_key);
        let templates = || self.parts.iter().filter_map(Part::template);
        let fields = BTreeSet::from_iter(templates().flat_map(Template::fields));
        let (whole, visible) = (Row::parse(case)?, Row::parse(&self.view.of(case)?)?);
        for field in &fields {
            if config.fields.is_none() && whole.has(field) && !visible.has(field) {
                observer.warn(format!(
                    "{key} shows the target `{field}`, which is an expected answer; if that is \
                     meant, list it in target.fields"
                ));
            }
        }
        if let Some(note) = self.held_back(case, "") {
            observer.warn(format!(
                "{note}. The checks read that; if the target needs it too, list its inputs in \
                 target.fields"
            ));
        }
        if config.url.is_some() && fields.is_empty() && !templates().any(Template::reads_whole_case)
        {
            observer.warn(format!(
                "{key} reads no field, so every case asks the same; a field is written {{{{ name }}}}"
            ));
        }
        Ok(())
    }
}
