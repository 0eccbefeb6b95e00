//! Checks of [`Json`] outputs against [`Json`] cases.
//!
//! [`Checks`] is an [`Evaluator`] that gives one metric for each [`Check`], and [`PASSED`] for them
//! all. Its [`View`] is the part of a case that the target may see.
//!
//! ```
//! use trialrun::{Cases, Experiment, Json, Options};
//! use trialrun_providers::check::{Check, Checks};
//!
//! let row = Json::new(&serde_json::json!({"question": "17 × 125?", "answer": 2125}))?;
//! let checks = Checks::new().check("correct", Check::number("{{ answer }}")?)?;
//! assert_eq!(checks.view()?.of(&row)?.text()?, r#"{"question":"17 × 125?"}"#);
//!
//! let outcome = Experiment::new("sums", Cases::numbered("sums", [row]))
//!     .task(async |_| Ok(Json::new("It is 2,125.")?))
//!     .evaluator(checks)
//!     .run_blocking(Options::new("first", 1))?;
//! assert_eq!(outcome.items()[0].metric("passed").and_then(|it| it.as_bool()), Some(true));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod choice;
mod conclusion;
mod conversation;
mod decimal;
mod finding;
mod json;
mod markup;
mod mention;
mod number;
mod numeral;
mod outside;
mod rule;
mod subject;
mod text;
mod view;
mod words;

use std::{fmt, sync::Arc};

use trialrun::{Error, Evaluator, Item, Json, Metric, MetricValue, Trial, measure::metric_passed};

pub use self::{conversation::last_reply, rule::Check, view::View};
use self::{
    finding::Finding,
    outside::Outside,
    subject::{Output, Subject},
    view::names_an_answer,
};
use crate::template::{Row, Run, Template, TemplateError, boolean, excerpt, is_same_name};

/// The name of the metric that is true when all checks are, false when any is false, and otherwise
/// unknown.
pub const PASSED: &str = trialrun::measure::PASSED;

/// Named checks, as one evaluator.
#[derive(Default)]
#[must_use]
pub struct Checks {
    own: Vec<(Arc<str>, Check)>,
    outside: Outside,
    /// The checks that only some cases have, each with its condition.
    conditions: Vec<(Arc<str>, Template)>,
    /// Fields that a failed check names, if it reads them.
    held_back: Vec<String>,
    may_be_empty: bool,
}

impl Checks {
    /// No checks: every output passes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a check, whose metric is called `name`.
    ///
    /// # Errors
    ///
    /// If the name is blank, taken, or [`PASSED`].
    pub fn check(mut self, name: &str, check: Check) -> Result<Self, CheckError> {
        self.own.push((self.claim(name)?, check));
        Ok(self)
    }

    /// Adds a check that waits on something outside, such as a scorer process or a judge. These run
    /// at the same time as each other.
    ///
    /// Its verdict is its metric called `name`: a boolean, or any value with an
    /// [`Interpretation`](trialrun::Interpretation). Its other metrics are kept and decide nothing.
    /// If it fails or panics it is unknown, and the other checks stand; only a
    /// [fatal](Error::fatal) or [throttled](Error::throttled) error is passed on.
    ///
    /// # Errors
    ///
    /// If the name is blank, taken, or [`PASSED`].
    pub fn evaluator(
        mut self,
        name: &str,
        evaluator: impl Evaluator<Json, Json> + 'static,
    ) -> Result<Self, CheckError> {
        self.outside.add(self.claim(name)?, evaluator);
        Ok(self)
    }

    /// Lets an empty output pass [`not_contains`](Check::not_contains), for a program that prints
    /// nothing when all is well. Without this it is unknown, since an empty reply is no answer.
    pub fn allow_empty_output(self) -> Self {
        Self { may_be_empty: true, ..self }
    }

    /// Gives the check `name` only to the cases for which the template `condition` is true, as in
    /// `{{ must is defined }}`. Other cases have no such metric.
    ///
    /// # Errors
    ///
    /// If the template is invalid, has no `{{ … }}`, or reads the output.
    pub fn when(mut self, name: &str, condition: &str) -> Result<Self, TemplateError> {
        let condition = Template::new(condition)?.into_condition();
        if condition.is_constant() || condition.reads_output() {
            let cause = "a condition reads fields of the case, as in {{ must is defined }}";
            return Err(TemplateError::Invalid(cause.into()));
        }
        self.conditions.push((name.into(), condition));
        Ok(self)
    }

    /// Whether the case `row` has the check `name`.
    ///
    /// # Errors
    ///
    /// If its [condition](Self::when) is neither true nor false.
    pub fn applies(&self, name: &str, row: &Row) -> Result<bool, CheckError> {
        let Some((_, condition)) = self.conditions.iter().find(|it| &*it.0 == name) else {
            return Ok(true);
        };
        let unfit = |cause| CheckError::Unfit { check: name.into(), cause };
        let text = condition.render(row, Run::PREVIEW).map_err(unfit)?;
        let is_absent = matches!(&*text.trim().to_lowercase(), "null" | "");
        boolean(&text).or(is_absent.then_some(false)).ok_or_else(|| {
            unfit(TemplateError::Value(format!(
                "its condition gives {}, which is neither true nor false",
                excerpt(&text)
            )))
        })
    }

    /// The names of the checks that `case` does not have.
    fn left_out(&self, case: &Json) -> Result<Vec<&str>, Error> {
        let mut names = Vec::new();
        for (name, _) in &self.conditions {
            if !self.applies(name, &Row::parse(case)?)? {
                names.push(&**name);
            }
        }
        Ok(names)
    }

    /// Finds, before any trial, what would keep a [`Check`] from working on `row`, such as a field
    /// that it lacks.
    pub fn verify(&self, row: &Row) -> Result<(), CheckError> {
        self.conditions.iter().try_for_each(|(name, _)| self.applies(name, row).map(drop))?;
        self.own.iter().try_for_each(|(name, check)| {
            let unfit = |cause| CheckError::Unfit { check: name.to_string(), cause };
            if self.applies(name, row)? { check.verify(row).map_err(unfit) } else { Ok(()) }
        })
    }

    /// The view that hides `expected` and every field that a check takes an answer from. If any check
    /// reads the case, as an [`evaluator`](Self::evaluator) does, it also hides every field
    /// [named like an answer](View::without_answers).
    ///
    /// # Errors
    ///
    /// If a check takes an answer from `case` whole, so that any field may hold it. [`View::only`]
    /// still serves.
    pub fn view(&self) -> Result<View, CheckError> {
        let (mut hidden, mut reads_case) = (Vec::new(), !self.outside.checks.is_empty());
        for (name, check) in &self.own {
            for template in check.templates() {
                if template.reads_whole_case() && !check.forbids() {
                    return Err(CheckError::WholeCase { check: name.to_string() });
                }
                reads_case |= template.reads_whole_case() || template.fields().next().is_some();
                hidden.extend(template.fields().filter(|_| !check.forbids()));
            }
        }
        let view = View::without(hidden);
        Ok(if reads_case { view.without_answers() } else { view })
    }

    /// Makes a check that fails say which of its fields the [`view`](Self::view) held back, since
    /// the target may have needed one. It leaves out those named like an answer, and those that the
    /// target was `given` in another way.
    pub fn note_held_back(mut self, given: &[&str]) -> Self {
        let answers = self.own.iter().filter(|it| !it.1.forbids()).flat_map(|it| it.1.templates());
        let fields = answers.flat_map(Template::fields).filter(|field| {
            !names_an_answer(field) && !given.iter().any(|it| is_same_name(it, field))
        });
        self.held_back = fields.map(Into::into).collect();
        self
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.own.iter().map(|it| &*it.0).chain(self.outside.checks.iter().map(|it| &*it.0))
    }

    fn is_free(&self, name: &str) -> bool {
        !name.trim().is_empty() && name != PASSED && self.names().all(|taken| taken != name)
    }

    fn claim(&self, name: &str) -> Result<Arc<str>, CheckError> {
        if self.is_free(name) { Ok(name.into()) } else { Err(CheckError::Name(name.into())) }
    }

    fn run_own(&self, trial: &Trial<Json>, output: &Json, item: &Item<Json, Json>) -> Vec<Metric> {
        let latency = match item.attempts().next_back() {
            Some(attempt) if attempt.usage.as_ref().is_some_and(|usage| usage.replayed > 0) => {
                Err("a reply was replayed from the cache, so the time says nothing about latency")
            }
            Some(attempt) => Ok(attempt.duration),
            None => Err("no attempt was recorded"),
        };
        let unreadable = |error| TemplateError::Value(format!("cannot read the output: {error}"));
        let (row, run) = (Row::parse(trial.case()), Run::of(trial).with_output(output));
        let output = Output::read(output).map_err(unreadable);
        let subject = Subject { row, output, may_be_empty: self.may_be_empty, run, latency };
        let metric = |(name, check): &(_, Check)| {
            let mut finding = check.apply(&subject).unwrap_or_else(Finding::unknown);
            let fields = check.templates().iter().flat_map(Template::fields);
            let held_back: Vec<_> =
                fields.filter(|field| self.held_back.iter().any(|it| it == field)).collect();
            if finding.holds == Some(false) && !held_back.is_empty() {
                finding.reason +=
                    &format!("; held back from the target: `{}`", held_back.join("`, `"));
            }
            finding.named(name)
        };
        self.own.iter().map(metric).collect()
    }

    /// Adds the metrics of an outside check. A name that is used twice would fail the whole
    /// evaluation, so such a check is unknown instead.
    fn admit(&self, name: &Arc<str>, given: Vec<Metric>, metrics: &mut Vec<Metric>) {
        let clash = given.iter().enumerate().find(|&(at, metric)| {
            let is_repeated =
                metrics.iter().chain(&given[..at]).any(|it| it.name() == metric.name());
            is_repeated || metric.name() != &**name && !self.is_free(metric.name())
        });
        if let Some((_, metric)) = clash {
            let reason =
                format!("it gave a metric named {:?}, which is blank or taken", metric.name());
            return metrics.push(Finding::unknown(reason).named(name));
        }
        if given.iter().all(|metric| metric.name() != &**name) {
            metrics.push(Finding::unknown("it gave no verdict").named(name));
        }
        metrics.extend(given);
    }

    fn passed(&self, metrics: &[Metric], left_out: &[&str]) -> Metric {
        let verdict_of = |name| metrics.iter().find(|it| it.name() == name).and_then(metric_passed);
        for (value, label) in [(Some(false), "failed"), (None, "unknown")] {
            let names = self.names().filter(|name| !left_out.contains(name));
            let names = Vec::from_iter(names.filter(|&name| verdict_of(name) == value));
            if !names.is_empty() {
                let reason = format!("{label}: {}", names.join(", "));
                return Metric::new(PASSED, MetricValue::Boolean(value)).because(reason);
            }
        }
        Metric::new(PASSED, true)
    }
}

impl Evaluator<Json, Json> for Checks {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        item: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let left_out = self.left_out(trial.case())?;
        let mut metrics = self.run_own(&trial, output, item);
        metrics.retain(|metric| !left_out.contains(&metric.name()));
        let answers = self.outside.ask(&trial, output, item, &left_out).await?;
        for ((name, _), given) in self.outside.checks.iter().zip(answers) {
            if !left_out.contains(&&**name) {
                self.admit(name, given, &mut metrics);
            }
        }
        metrics.push(self.passed(&metrics, &left_out));
        Ok(metrics)
    }
}

impl fmt::Debug for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

/// Why checks cannot be set up, or cannot work on a case.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The name is blank, taken, or [`PASSED`].
    #[error("a check cannot be named {0:?}: each needs a name of its own, other than \"passed\"")]
    Name(String),
    /// A check cannot work on a case.
    #[error("check `{check}`: {cause}")]
    Unfit {
        /// The name of the check.
        check: String,
        /// Why.
        cause: TemplateError,
    },
    /// No view can be derived.
    #[error(
        "check `{check}` uses `case` whole, so any field may hold the answer; name the fields that it needs, or list those that the target may see"
    )]
    WholeCase {
        /// The name of the check.
        check: String,
    },
}
