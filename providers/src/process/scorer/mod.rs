//! A check that is a program.

mod answer;
mod metrics;

use std::{process::Output, sync::Arc};

use serde::Serialize;
use serde_json::{Map, Value};
use trialrun::{Error, ErrorKind, Evaluator, Item, Json, Metric, Trial};

use self::{
    answer::{Answer, Score},
    metrics::unknown,
};
use super::{program::Program, workers::Workers};

/// What marks the stack trace of Python, Node, Java, Rust and Go.
const STACK_TRACES: [&str; 5] =
    ["Traceback (most recent call last)", "\n    at ", "\n\tat ", " panicked at ", "\ngoroutine "];

/// A program that judges each output, and gives a metric.
///
/// It reads `{"case": ..., "output": ...}` on stdin, and has the environment of [`Program::run`]. Its
/// answer is the last line of its stdout.
///
/// | The answer | The metric is |
/// |---|---|
/// | `true`, `pass`, `yes`, `false`, `fail` or `no`, in any letter case | that |
/// | a number | that number, which passes from [`at_least`](Self::at_least) up |
/// | `{"pass": true, "score": 0.8, "reason": "..."}`, with `pass` or `score` | the score, or else `pass`. It fails if either does |
/// | `{"scores": {"tone": 0.8}}`, alone or in that object | failed if any of those fails. Each is a metric too, such as `name.tone` |
/// | exit status 1, and nothing on stderr | false |
/// | anything else, such as a crash, other text or nothing | unknown |
///
/// An answer that would pass is unknown if it has an `error`, or if it has no `pass` and says false
/// under another key.
///
/// ```
/// use trialrun::{Cases, Experiment, Options};
/// use trialrun_providers::process::{Program, Scorer};
///
/// let outcome = Experiment::new("greeting", Cases::numbered("names", ["Ada"]))
///     .task(async |trial| Ok(format!("Hello, {}", trial.case())))
///     .evaluator(Scorer::new("polite", Program::new("grep").args(["-q", "Hello"])).exit_status())
///     .run_blocking(Options::new("example", 2))?;
/// assert_eq!(outcome.items()[0].metric("polite").unwrap().as_bool(), Some(true));
/// # Ok::<(), trialrun::RunError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Scorer {
    name: Arc<str>,
    kind: Kind,
    at_least: Option<f64>,
}

#[derive(Clone, Debug)]
enum Kind {
    Prints(Program),
    ExitStatus(Program),
    Workers(Arc<Workers>),
}

#[derive(Serialize)]
struct Input<'a, C, O> {
    case: &'a C,
    output: &'a O,
}

impl Scorer {
    /// A scorer whose metric is called `name`.
    pub fn new(name: impl Into<Arc<str>>, program: Program) -> Self {
        Self { name: name.into(), kind: Kind::Prints(program), at_least: None }
    }

    /// A scorer that stays running. Each request also has the `output` to judge, and the `output` of
    /// the reply is the answer. Keep a clone of `workers` to [close](Workers::close) them.
    pub fn with_workers(name: impl Into<Arc<str>>, workers: impl Into<Arc<Workers>>) -> Self {
        Self { name: name.into(), kind: Kind::Workers(workers.into()), at_least: None }
    }

    /// Makes only the exit status count, as for a test runner: 0 passes, and any other fails. A
    /// signal is unknown, as are 126 and 127, with which a shell says that it could not run a program.
    /// Workers give no status, so this does not change a scorer that has them.
    pub fn exit_status(self) -> Self {
        match self.kind {
            Kind::Prints(program) => Self { kind: Kind::ExitStatus(program), ..self },
            _ => self,
        }
    }

    /// Marks each score as passed from `bound` up, and as failed below it.
    pub fn at_least(self, bound: f64) -> Self {
        Self { at_least: Some(bound), ..self }
    }

    fn program(&self) -> &Program {
        match &self.kind {
            Kind::Prints(program) | Kind::ExitStatus(program) => program,
            Kind::Workers(workers) => &workers.setup.program,
        }
    }

    fn metric_of_status(&self, finished: &Output) -> Metric {
        let said = || self.program().describe("the scorer", finished);
        match finished.status.code() {
            Some(0) => Metric::new(self.name.clone(), true).because("the scorer passed it"),
            None | Some(126 | 127) => unknown(self.name.clone(), said()),
            Some(_) => Metric::new(self.name.clone(), false).because(said()),
        }
    }

    /// What the scorer answered, by its stdout and its exit status, or why it gave no answer.
    fn answer(&self, finished: &Output) -> Result<Answer, String> {
        let (stdout, redactor) =
            (String::from_utf8_lossy(&finished.stdout), &self.program().redactor);
        let printed = Answer::read(&stdout).map_err(|error| {
            let why = redactor.abridged(&error.to_string());
            let headline = format!("the scorer's answer is unclear ({why})");
            redactor.with_tails(&headline, [&finished.stdout, &[]])
        })?;
        // An uncaught exception is also status 1 in most languages, but never a silent one.
        let is_quiet = finished.stderr.trim_ascii().is_empty();
        let says_fail = printed.as_ref().is_some_and(|it| it.own.pass == Some(false));
        let succeeded = match finished.status.code() {
            Some(0) => true,
            // The status then reports the error, which is no verdict.
            Some(1) if !says_fail && error_in(&finished.stdout).is_some() => true,
            Some(1) if is_quiet || says_fail => false,
            _ => return Err(self.program().describe("the scorer", finished)),
        };
        Ok(match printed {
            Some(answer) if succeeded => answer,
            Some(answer) => Answer { own: Score { pass: Some(false), ..answer.own }, ..answer },
            // The text may well say that the output is wrong, in words that are not known here.
            None if succeeded && !stdout.trim().is_empty() => {
                let headline = "the scorer's last line is no verdict";
                return Err(redactor.with_tails(headline, [&finished.stdout, &[]]));
            }
            // Behind a handler that only prints it, a crash may have either status, on either stream.
            None if [&finished.stdout, &finished.stderr]
                .into_iter()
                .any(|it| has_stack_trace(it)) =>
            {
                let headline = "the scorer printed a traceback and no verdict";
                return Err(redactor.with_tails(headline, [&finished.stdout, &finished.stderr]));
            }
            // A script that swallowed its own error also ends like this.
            None if succeeded && self.at_least.is_some() => {
                let headline = "the scorer printed no score to compare with at_least";
                return Err(redactor.with_tails(headline, [&[], &finished.stderr]));
            }
            None => {
                let reason = Some(redactor.tail(&finished.stdout)).filter(|text| !text.is_empty());
                let own = Score { pass: Some(succeeded), reason, ..Score::default() };
                Answer { own, further: Vec::new() }
            }
        })
    }

    fn metrics_of(&self, finished: &Output) -> Vec<Metric> {
        match self.answer(finished) {
            Ok(answer) => self.metrics(answer, error_in(&finished.stdout)),
            Err(why) => vec![unknown(self.name.clone(), why)],
        }
    }

    /// The `output` of a worker's reply stands for the line that a command would print.
    fn metrics_of_reply(&self, output: &Json) -> Result<Vec<Metric>, Error> {
        let stdout = output.plain()?;
        let stdout = if stdout.trim().is_empty() { output.text()?.into() } else { stdout };
        let (status, stderr) = Default::default();
        Ok(self.metrics_of(&Output { status, stdout: stdout.into(), stderr }))
    }
}

impl<C: Serialize + Send + Sync, O: Serialize + Send + Sync> Evaluator<C, O> for Scorer {
    async fn evaluate(
        &self,
        trial: Trial<C>,
        output: &O,
        item: &Item<C, O>,
    ) -> Result<Vec<Metric>, Error> {
        let (program, case) = (self.program(), trial.case());
        if program.dirs.as_ref().is_some_and(|dirs| dirs.has_lost_files(item)) {
            let why =
                "the files that the attempt left in its folder are gone, so it cannot be checked";
            return Ok(vec![unknown(self.name.clone(), why.into())]);
        }
        let dir = program.dir_of_attempt(&trial)?;
        let (dir, input) = (dir.as_deref(), Input { case, output });
        Ok(match &self.kind {
            Kind::Prints(_) => self.metrics_of(&program.finish(&trial, &input, dir).await?),
            Kind::ExitStatus(_) => {
                vec![self.metric_of_status(&program.finish(&trial, &input, dir).await?)]
            }
            Kind::Workers(workers) => {
                match workers.request(&trial, case, Some(output), dir).await {
                    Ok(answer) => self.metrics_of_reply(&answer)?,
                    Err(error) => match error.kind() {
                        ErrorKind::Fatal | ErrorKind::Throttled(_) => return Err(error),
                        _ if trial.is_canceled() => return Err(error),
                        _ => vec![unknown(self.name.clone(), error.message().into())],
                    },
                }
            }
        })
    }
}

fn has_stack_trace(printed: &[u8]) -> bool {
    STACK_TRACES.iter().any(|mark| memchr::memmem::find(printed, mark.as_bytes()).is_some())
}

/// The `error` of the object on the last line, or of any of its `scores`. A number is only a figure.
fn error_in(stdout: &[u8]) -> Option<String> {
    let line = stdout.trim_ascii_end().rsplit(|&byte| byte == b'\n').next()?;
    let own: Value = serde_json::from_slice(line).ok()?;
    let named = own["scores"].as_object().into_iter().flat_map(Map::values);
    let scores = named.chain(own["scores"].as_array().into_iter().flatten());
    [&own].into_iter().chain(scores).find_map(|score| match &score["error"] {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        error @ Value::Object(fields) if !fields.is_empty() => Some(error.to_string()),
        error @ Value::Array(items) if !items.is_empty() => Some(error.to_string()),
        Value::Bool(true) => Some("true".into()),
        _ => None,
    })
}
