//! Compiling and rendering a template.

use std::{fmt, sync::Arc};

use minijinja::{
    AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value,
    syntax::SyntaxConfig,
    value::{Object, Rest, ValueOrKwargs},
};
use trialrun::Json;

use super::{
    error::TemplateError,
    reads::Reads,
    row::{self, Row},
    run::Run,
};

const NAME: &str = "template";

/// A compiled template. Clones are cheap.
#[derive(Clone)]
pub struct Template(Arc<Compiled>);

struct Compiled {
    source: String,
    environment: Environment<'static>,
    reads: Reads,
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
        let reads = Reads::of(&environment.get_template(NAME).map_err(invalid)?)?;
        Ok(Self(Arc::new(Compiled { source, environment, reads })))
    }

    pub(crate) fn source(&self) -> &str {
        &self.0.source
    }

    /// The fields that the template may read by name, as `x`, `case.x` or `case["x"]`.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.reads.fields.iter().map(|field| &*field.name)
    }

    /// Whether it uses `case` in some other way, and so may read any field.
    pub fn reads_whole_case(&self) -> bool {
        self.0.reads.whole_case
    }

    /// Whether it may read `run.output`.
    pub fn reads_output(&self) -> bool {
        self.0.reads.output
    }

    /// Whether it reads anything of `run`.
    pub(crate) fn reads_run(&self) -> bool {
        self.0.reads.run
    }

    /// Whether it renders the same for every trial.
    pub(crate) fn is_constant(&self) -> bool {
        let reads = &self.0.reads;
        reads.fields.is_empty() && !reads.whole_case && !reads.run
    }

    /// Whether it only prints one field.
    pub(crate) fn is_one_field(&self) -> bool {
        self.0.reads.sole_field.is_some()
    }

    /// The text for one trial of `row`.
    pub fn render(&self, row: &Row, run: Run<'_>) -> Result<String, TemplateError> {
        let Compiled { environment, reads, .. } = &*self.0;
        if let Some(field) = &reads.sole_field {
            return row.text(field);
        }
        if reads.whole_case && row.has("case") {
            return Err(TemplateError::Ambiguous);
        }
        let run = if reads.run { run.value(reads.output)? } else { Value::UNDEFINED };
        let variables =
            Value::from_object(Variables { template: self.clone(), row: row.clone(), run });
        let text = environment.get_template(NAME).and_then(|template| template.render(variables));
        text.map_err(|error| self.explain(&error, row))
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
        let error = TemplateError::at(error, self.source());
        let lacking = self.0.reads.fields.iter().find(|it| it.required && !row.has(&it.name));
        match (error, lacking) {
            (TemplateError::Value(_), Some(field)) => row.missing_field(&field.name),
            (error, _) => error,
        }
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.source()).finish()
    }
}

/// The variables that a template can read.
#[derive(Debug)]
struct Variables {
    template: Template,
    row: Row,
    run: Value,
}

impl Object for Variables {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        match name.as_str()? {
            "case" => Some(self.row.value()),
            "run" => Some(self.run.clone()),
            // An error value fails even where an undefined one would pass, as in a list.
            field => self.row.field(field).or_else(|| {
                let fields = &self.template.0.reads.fields;
                let is_required = fields.iter().any(|it| it.required && it.name == field);
                is_required.then(|| minijinja::Error::from(ErrorKind::UndefinedError).into())
            }),
        }
    }
}
