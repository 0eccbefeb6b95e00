//! What the target gets for a case. Unlike the target itself, this needs no key and no process.

use std::{collections::BTreeSet, fmt::Display};

use serde_json::Value;
use trialrun::Json;
use trialrun_providers::{
    chat::Message,
    check::View,
    template::{Row, Run, Template, TemplateError},
};

use super::{
    checks,
    command::Part,
    turns::{self, Turns},
};
use crate::{Observer, Result, Settings, config::ConfigKey};

pub(crate) struct Input {
    /// The fields that the target may see.
    pub view: View,
    /// What the parts stand for, if the target is a model.
    pub turns: Option<Turns>,
    parts: Vec<Part>,
    parts_key: ConfigKey,
    fields_key: ConfigKey,
    /// Whether the target would get fields that it does not name, had the checks not hidden them.
    holds_back: bool,
    /// Hidden fields that may be inputs after all, if the target names no other.
    doubtful: Vec<String>,
}

impl Input {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let (config, key) = (&settings.config.target, settings.key("target"));
        let view = checks::view(settings)?;
        let last = turns::templates(config).pop().map(|it| it.0);
        let parts_key = key.child(last.unwrap_or("command"));
        let parts = parts(settings)?;
        let gets_row = config.url.is_none()
            || parts.iter().filter_map(Part::template).any(Template::reads_whole_case);
        let holds_back = gets_row && config.fields.is_none();
        let names_none =
            parts.iter().filter_map(Part::template).all(|it| it.fields().next().is_none());
        let doubtful =
            if holds_back && names_none { checks::possible_answers(settings)? } else { Vec::new() };
        let (turns, fields_key) = (Turns::of(config), key.child("fields"));
        Ok(Self { view, turns, parts, parts_key, fields_key, holds_back, doubtful })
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

    /// The messages to a model, given what [`render`](Self::render) gave.
    pub(super) fn messages(&self, texts: &[String]) -> Result<Vec<Message>, String> {
        self.turns.as_ref().map_or(Ok(Vec::new()), |turns| turns.messages(texts))
    }

    /// Refuses a case that cannot be sent. The error calls it `label`.
    pub(super) fn verify(&self, case: &Json, label: impl Display) -> Result<()> {
        let labelled = |error| format!("{label}: {error}");
        let visible = self.fields_key.locate(self.view.of(case).map_err(labelled))?;
        if let Some(field) = self.only_input(case, &visible) {
            return Err(self.fields_key.error(format!(
                "{label}: a check names `{field}`, which may be an answer, but without it the \
                 target gets no input; list its inputs in target.fields"
            )));
        }
        let texts =
            self.parts_key.locate(self.render(case, &visible, Run::PREVIEW).map_err(labelled))?;
        let verified = self.turns.as_ref().map_or(Ok(()), |turns| turns.verify(&texts));
        self.parts_key.locate(verified.map_err(|cause| format!("{label}: {cause}")))
    }

    /// A doubtful field that is not named like an answer, if no input is `visible`.
    fn only_input(&self, case: &Json, visible: &Json) -> Option<&String> {
        self.doubtful.first()?;
        let view = View::without(["id", "tags", "trials"]).without_answers();
        let has_input = view.of(visible).ok()?.text().ok()? != "{}";
        let inputs = Row::parse(&view.of(case).ok()?).ok()?;
        self.doubtful.iter().find(|field| !has_input && inputs.has(field))
    }

    /// Names the fields of `case` that the checks keep from the target, which may need one of them.
    /// It leaves out `expected`, and also `answer` unless the target's `error` mentions it.
    pub(super) fn held_back(&self, case: &Json, error: &str) -> Option<String> {
        if !self.holds_back {
            return None;
        }
        let named = self.parts.iter().filter_map(Part::template).flat_map(Template::fields);
        let unnamed = View::without(named).of(case).ok()?.parse().ok()?;
        let mut names = missing(&unnamed, &self.view.of(case).ok()?.parse().ok()?);
        names.retain(|name| !name.eq_ignore_ascii_case("answer") || error.contains(name));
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
                "{note}. That may give the answer away; if the target needs it, list its inputs in \
                 target.fields"
            ));
        }
        for (name, _, text) in turns::templates(config) {
            if settings.project.working_dir.join(text).is_file() {
                observer.warn(format!(
                    "target.{name} is sent as the text {text:?}; for that file, write {{ file = {text:?} }}"
                ));
            }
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

/// A command's arguments, or the messages to a model.
pub(super) fn parts(settings: &Settings) -> Result<Vec<Part>> {
    let (config, key) = (&settings.config.target, settings.key("target"));
    let mut parts = Vec::new();
    if let Some(argv) = &config.command {
        parts = Part::of_command(argv, &key.child("command"), settings)?;
    }
    for (name, _, text) in turns::templates(config) {
        parts.push(Part::Template(key.child(name).locate(settings.template(text))?));
    }
    Ok(parts)
}

/// The fields of `whole` that `visible` lacks, at any depth, such as `meta.answer`.
fn missing(whole: &Value, visible: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (name, value) in whole.as_object().into_iter().flatten() {
        match visible.get(name) {
            Some(shown) => {
                names.extend(missing(value, shown).iter().map(|it| format!("{name}.{it}")))
            }
            None => names.extend([name.clone()]),
        }
    }
    for (place, item) in whole.as_array().into_iter().flatten().enumerate() {
        names.extend(missing(item, &visible[place]));
    }
    names
}
