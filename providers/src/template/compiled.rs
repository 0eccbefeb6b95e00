//! Compiling and rendering a template.

use minijinja::{
    AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value,
    syntax::SyntaxConfig,
    value::{Rest, ValueOrKwargs},
};
use trialrun::{Json, Trial};

use super::{
    cell,
    error::TemplateError,
    reads::{Reads, Use},
    row::{self, Row},
};

const NAME: &str = "template";
/// For a template that is one expression, a second that tells whether its value is a string.
const IS_STRING: &str = "is string";

/// A compiled template.
#[derive(Clone, Debug)]
pub struct Template {
    pub(crate) source: String,
    pub(crate) reads: Reads,
    environment: Box<Environment<'static>>,
    is_typed: bool,
}

impl Template {
    /// Compiles `source`.
    ///
    /// # Errors
    ///
    /// If its syntax is wrong, or it names something that `run` does not have.
    pub fn new(source: impl Into<String>) -> Result<Self, TemplateError> {
        let (source, mut environment) = (source.into(), Environment::new());
        let invalid = |error| TemplateError::at(&error, &source);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
        environment.set_syntax(syntax.map_err(invalid)?);
        environment.set_formatter(|out, _, value| match value.as_str() {
            Some(text) => Ok(out.write_str(text)?),
            None if value.is_undefined() => Ok(()),
            None => Ok(out.write_str(&row::to_json(value, false)?)?),
        });
        // The built-in `tojson` is made for HTML, and escapes `<` and `'`.
        environment.add_filter("tojson", |value: &Value, indent: Rest<ValueOrKwargs>| {
            row::to_json(value, !indent.is_empty())
        });
        environment.add_filter("regex_escape", |text: String| regex::escape(&text));
        environment.add_template_owned(NAME, source.clone()).map_err(invalid)?;
        let inside = source.strip_prefix("{{").and_then(|it| it.strip_suffix("}}"));
        if let Some(expression) = inside.filter(|it| !it.contains("{{")) {
            // If it does not compile, the template was more than one expression.
            let test = format!("{{{{ ({expression}) is string }}}}");
            let _ = environment.add_template_owned(IS_STRING, test);
        }
        let reads = Reads::of(&environment.get_template(NAME).map_err(invalid)?)?;
        Ok(Self { source, reads, environment: environment.into(), is_typed: false })
    }

    /// Makes a field that is text stay text, for cases that have types. Without this, the text `no` is
    /// false in a condition and `["a"]` is a list in a loop, as a table's cell would be.
    #[must_use]
    pub fn with_typed_text(self) -> Self {
        Self { is_typed: true, ..self }
    }

    /// The fields that the template may read by name, as `x`, `case.x` or `case["x"]`.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.reads.fields.keys().map(String::as_str)
    }

    /// Whether it uses `case` in some other way, and so may read any field.
    pub fn reads_whole_case(&self) -> bool {
        self.reads.whole_case
    }

    /// Whether it may read `run.output`.
    pub fn reads_output(&self) -> bool {
        self.reads.output
    }

    /// The same template, for a caller that takes what it prints as true or false.
    pub(crate) fn into_condition(mut self) -> Self {
        let printed = self.reads.uses.values_mut().flatten().filter(|it| **it == Use::Print);
        printed.for_each(|it| *it = Use::Condition);
        self
    }

    /// Whether it renders the same for every trial.
    pub(crate) fn is_constant(&self) -> bool {
        self.reads.fields.is_empty() && !self.reads.whole_case && !self.reads.run
    }

    /// The text for one trial of `row`.
    pub fn render(&self, row: &Row, run: Run<'_>) -> Result<String, TemplateError> {
        match &self.reads.sole_field {
            Some(field) => row.text(field),
            None => self.render_named(NAME, row, run),
        }
    }

    /// False if the template is one expression, whose value is not a string.
    pub(crate) fn gives_text(&self, row: &Row, run: Run<'_>) -> bool {
        self.render_named(IS_STRING, row, run).as_deref() != Ok("false")
    }

    fn render_named(&self, name: &str, row: &Row, run: Run<'_>) -> Result<String, TemplateError> {
        let Self { environment, reads, .. } = self;
        if reads.whole_case && row.has("case") {
            let cause = "the case has a field named `case`; write case[\"case\"] to read it";
            return Err(TemplateError::Invalid(cause.into()));
        }
        let run = if reads.run { run.value(reads.output)? } else { Value::UNDEFINED };
        // An error value fails even where an undefined one would pass, as in a list.
        let absent = || Value::from(minijinja::Error::from(ErrorKind::UndefinedError));
        let mut variables = Vec::new();
        for (field, is_required) in &reads.fields {
            let value = self.field(field, row, name == NAME)?;
            variables.extend(value.or_else(|| is_required.then(absent)).map(|it| (&**field, it)));
        }
        // Unless `case` is used whole, it is only a way to name those fields.
        let case =
            if reads.whole_case { row.0.clone() } else { Value::from_pairs(variables.clone()) };
        variables.extend([("case", case), ("run", run)]);
        let variables = Value::from_pairs(variables);
        let text = environment.get_template(name).and_then(|template| template.render(variables));
        text.map_err(|error| self.explain(&error, row))
    }

    /// The field `name` in the form that this template uses. With `keeps_spelling`, a number that is
    /// only printed is its text, so that `1.50` keeps its zero.
    fn field(
        &self,
        name: &str,
        row: &Row,
        keeps_spelling: bool,
    ) -> Result<Option<Value>, TemplateError> {
        let Some(value) = row.field(name) else { return Ok(None) };
        let Some(uses) = self.reads.uses.get(name) else { return Ok(Some(value)) };
        let is_printed = keeps_spelling && uses.iter().all(|it| *it == Use::Print);
        Ok(Some(match value.as_str() {
            Some(text) if !self.is_typed => cell::value(name, text, uses)?,
            None if is_printed && value.is_number() => row.text(name)?.into(),
            _ => value,
        }))
    }

    /// Finds, before any trial, what would keep the template from rendering for `row`.
    pub fn verify(&self, row: &Row) -> Result<(), TemplateError> {
        let output = Json::new("").ok();
        match self.render(row, Run { output: output.as_ref(), ..Run::PREVIEW }) {
            // It may have failed only because the output here is a placeholder.
            Err(TemplateError::Value(_)) if self.reads_output() => Ok(()),
            result => result.map(drop),
        }
    }

    fn explain(&self, error: &minijinja::Error, row: &Row) -> TemplateError {
        let error = TemplateError::at(error, &self.source);
        let lacking =
            self.reads.fields.iter().find(|&(name, &required)| required && !row.has(name));
        match (error, lacking) {
            (TemplateError::Value(_), Some((name, _))) => row.missing_field(name),
            (error, _) => error,
        }
    }
}

/// What a template sees as `run`.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    /// The ID of the run.
    pub id: &'a str,
    /// Which trial of the case this is, from 1.
    pub trial: u32,
    /// Which attempt this is, from 1.
    pub attempt: u32,
    /// The seed of the trial.
    pub seed: u64,
    /// The output, once there is one.
    pub output: Option<&'a Json>,
}

impl<'a> Run<'a> {
    /// A first attempt, for rendering outside a run.
    pub const PREVIEW: Self = Self { id: "preview", trial: 1, attempt: 1, seed: 0, output: None };

    /// The values of `trial`, with no output.
    pub fn of<C>(trial: &'a Trial<C>) -> Self {
        let (id, attempt, seed) = (trial.run().id(), trial.attempt(), trial.seed());
        Self { id, trial: trial.index(), attempt, seed, output: None }
    }

    /// The same values, for a check of `output`.
    #[must_use]
    pub fn with_output(self, output: &'a Json) -> Self {
        Self { output: Some(output), ..self }
    }

    pub(super) fn value(self, with_output: bool) -> Result<Value, TemplateError> {
        let output = self.output.filter(|_| with_output).map(Row::parse).transpose()?;
        let values = [
            ("id", Value::from(self.id)),
            ("trial", self.trial.into()),
            ("attempt", self.attempt.into()),
            ("seed", self.seed.into()),
        ];
        Ok(Value::from_pairs(values.into_iter().chain(output.map(|it| ("output", it.0)))))
    }
}
