//! A check that is a program.

use std::{process::Output, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use trialrun::{
    Error, Evaluator, Interpretation, Item, Metric, MetricValue, Rating, Severity, Trial,
};

use super::{
    command::describe,
    program::Program,
    tail::{abridged, tail, with_tails},
};

/// A program that judges each output, and gives one metric.
///
/// It reads `{"case": ..., "output": ...}` on stdin, and has the environment of [`Program::run`].
///
/// | It | The metric is |
/// |---|---|
/// | exits with 0, and nothing on stdout | true |
/// | exits with 1, and nothing on stderr | false |
/// | ends its stdout with a line `true`, `pass`, `yes`, `false`, `fail` or `no`, in any letter case | that |
/// | ends it with a number | that number |
/// | ends it with `{"pass": true, "score": 0.8, "reason": "..."}`, of which it needs `pass` or `score` | the score, marked as passed or failed; with no score, `pass` |
/// | does anything else, such as crash, or end its stdout with other text and exit with 0 | unknown |
///
/// ```
/// use trialrun::{Cases, Experiment, Options};
/// use trialrun_providers::process::{Program, Scorer};
///
/// let outcome = Experiment::new("greeting", Cases::numbered("names", ["Ada"]))
///     .task(async |trial| Ok(format!("Hello, {}", trial.case())))
///     .evaluator(Scorer::new("polite", Program::new("grep").args(["-q", "Hello"])))
///     .run_blocking(Options::new("example", 2))?;
/// assert_eq!(outcome.items()[0].metric("polite").unwrap().as_bool(), Some(true));
/// # Ok::<(), trialrun::RunError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Scorer {
    name: Arc<str>,
    program: Program,
    at_least: Option<f64>,
}

#[derive(Serialize)]
struct Input<'a, C, O> {
    case: &'a C,
    output: &'a O,
}

struct Answer {
    pass: Option<bool>,
    score: Option<f64>,
    reason: Option<String>,
}

impl Scorer {
    /// A scorer whose metric is called `name`.
    pub fn new(name: impl Into<Arc<str>>, program: Program) -> Self {
        Self { name: name.into(), program, at_least: None }
    }

    /// Marks a score as passed from `bound` up, and as failed below it.
    pub fn at_least(self, bound: f64) -> Self {
        Self { at_least: Some(bound), ..self }
    }

    fn metric(&self, Answer { pass, score, reason }: Answer) -> Metric {
        let value = score.map_or(MetricValue::Boolean(pass), MetricValue::from);
        let metric = Metric::new(self.name.clone(), value);
        let Some(score) = score else {
            let said = if pass == Some(true) { "passed" } else { "failed" };
            return metric.because(reason.unwrap_or_else(|| format!("the scorer {said} it")));
        };
        let metric = metric.because(reason.unwrap_or_else(|| format!("the scorer gave {score}")));
        if !score.is_finite() {
            return metric.with_diagnostic(Severity::Error, format!("the score is {score}"));
        }
        if pass.is_none() && self.at_least.is_none() {
            return metric;
        }
        let passed = pass != Some(false) && self.at_least.is_none_or(|bound| score >= bound);
        let rating = if passed { Rating::Good } else { Rating::Unacceptable };
        metric.with_interpretation(Interpretation { rating, failed: !passed, reason: None })
    }
}

impl<C: Serialize + Send + Sync, O: Serialize + Send + Sync> Evaluator<C, O> for Scorer {
    async fn evaluate(
        &self,
        trial: Trial<C>,
        output: &O,
        _: &Item<C, O>,
    ) -> Result<Vec<Metric>, Error> {
        let finished = self.program.finish(&trial, &Input { case: trial.case(), output }).await?;
        Ok(vec![match Answer::of(&finished) {
            Ok(answer) => self.metric(answer),
            Err(why) => Metric::new(self.name.clone(), MetricValue::Boolean(None))
                .with_diagnostic(Severity::Error, &why)
                .because(why),
        }])
    }
}

impl Answer {
    /// The scorer's verdict, or why it gave none.
    fn of(finished: &Output) -> Result<Self, String> {
        let stdout = String::from_utf8_lossy(&finished.stdout);
        let printed = Self::printed(stdout.trim_end().lines().next_back().unwrap_or("").trim())?;
        // An uncaught exception is also status 1 in most languages, but never a silent one.
        let is_quiet = finished.stderr.trim_ascii().is_empty();
        let says_fail = printed.as_ref().is_some_and(|it| it.pass == Some(false));
        let succeeded = match finished.status.code() {
            Some(0) => true,
            Some(1) if is_quiet || says_fail => false,
            _ => return Err(describe("the scorer", finished)),
        };
        Ok(match printed {
            Some(answer) if succeeded => answer,
            Some(answer) => Self { pass: Some(false), ..answer },
            // The text may well say that the output is wrong, in words that are not known here.
            None if succeeded && !stdout.trim().is_empty() => {
                let headline = "the scorer's last line is no verdict";
                return Err(with_tails(headline, &[&finished.stdout[..], &[]]));
            }
            None => {
                let reason = Some(tail(&finished.stdout)).filter(|text| !text.is_empty());
                Self { pass: Some(succeeded), score: None, reason }
            }
        })
    }

    fn printed(line: &str) -> Result<Option<Self>, String> {
        #[derive(Deserialize)]
        struct Object<'a> {
            #[serde(alias = "passed")]
            pass: Option<bool>,
            /// Raw, since `1e999` is a score that must be counted as invalid.
            #[serde(borrow)]
            score: Option<&'a RawValue>,
            reason: Option<String>,
        }

        if !line.starts_with('{') {
            let pass = match &*line.to_ascii_lowercase() {
                "true" | "pass" | "passed" | "yes" => Some(true),
                "false" | "fail" | "failed" | "no" => Some(false),
                _ => None,
            };
            let score = line.parse().ok();
            let is_verdict = pass.is_some() || score.is_some();
            return Ok(is_verdict.then_some(Self { pass, score, reason: None }));
        }
        let unclear = |why: &dyn std::fmt::Display| {
            format!("the scorer's answer is unclear ({why}): {}", tail(line.as_bytes()))
        };
        let Object { pass, score, reason } =
            serde_json::from_str(line).map_err(|it| unclear(&it))?;
        let score = score.map(|raw| raw.get().parse()).transpose();
        let score = score.map_err(|_| unclear(&"the score is not a number"))?;
        if pass.is_none() && score.is_none() {
            return Err(unclear(&r#"it has neither "pass" nor "score""#));
        }
        Ok(Some(Self { pass, score, reason: reason.map(abridged) }))
    }
}
