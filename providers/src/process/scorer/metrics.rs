//! From the scores in an answer to metrics, and to one verdict.

use std::{collections::HashSet, sync::Arc};

use trialrun::{Interpretation, Metric, MetricValue, Rating, Severity, measure::metric_passed};

use super::{
    Scorer,
    answer::{Answer, Further, Role, Score},
};

/// How many further scores of an output become metrics. Those past it still count in the verdict.
const MOST_SCORES: usize = 1000;

impl Scorer {
    /// The scorer's own metric, and then one for each further score.
    pub(super) fn metrics(
        &self,
        Answer { own, further }: Answer,
        error: Option<String>,
    ) -> Vec<Metric> {
        let (mut names, mut parts) = (HashSet::new(), Vec::new());
        for (Further { name, role, score }, place) in further.into_iter().zip(1..) {
            let mut name = format!("{}.{}", self.name, self.program().redactor.abridged(&name));
            while !names.insert(name.clone()) {
                name = format!("{name} ({place})");
            }
            let bound = self.at_least.filter(|_| role != Role::Detail);
            parts.push((role, self.metric(name.into(), score, bound)));
        }
        let mut verdict = self.verdict(own, &parts);
        if let Some(error) = error.filter(|_| metric_passed(&verdict) != Some(false)) {
            let why =
                format!("the scorer gave an error: {}", self.program().redactor.abridged(&error));
            verdict = unknown(self.name.clone(), why);
        }
        if parts.len() > MOST_SCORES {
            let note = format!("only {MOST_SCORES} of its {} scores are kept", parts.len());
            verdict = verdict.with_diagnostic(Severity::Warning, note);
        }
        let parts = parts.into_iter().take(MOST_SCORES).map(|(_, metric)| metric);
        [verdict].into_iter().chain(parts).collect()
    }

    /// The scorer's `own` score, which cannot pass beside a part that failed or may have.
    fn verdict(&self, mut own: Score, parts: &[(Role, Metric)]) -> Metric {
        let with_role = |role| parts.iter().filter(move |it| it.0 == role).map(|it| &it.1);
        let has_failed = |metric: &&Metric| metric_passed(metric) == Some(false);
        let said =
            |part: &Metric| format!("{}: {}", part.name(), part.reason().unwrap_or_default());
        let is_blank = |part: &&Metric| part.as_bool().is_none() && part.as_number().is_none();
        let mut doubt = None;
        if let Some(part) = with_role(Role::Required).find(has_failed) {
            let given = own.reason.map(|reason| format!("; {reason}")).unwrap_or_default();
            own = Score { pass: Some(false), reason: Some(said(part) + &given), ..own };
        } else if let Some(part) = with_role(Role::Required).find(is_blank) {
            doubt = Some(said(part));
        } else if let Some(part) = with_role(Role::Doubtful).find(has_failed) {
            doubt = Some(format!(
                "{} fails, but the last line does not; print logs to stderr",
                part.name()
            ));
        } else if !own.is_given() {
            own.pass = with_role(Role::Required).next().map(|_| true);
            let unmarked = with_role(Role::Required).find(|part| metric_passed(part).is_none());
            doubt = unmarked.map(|it| format!("{} is a number, and needs at_least", it.name()));
        }
        let metric = self.metric(self.name.clone(), own, self.at_least);
        match doubt.filter(|_| !has_failed(&&metric)) {
            Some(why) => unknown(self.name.clone(), why),
            None => metric,
        }
    }

    /// The metric of one score. It does not pass beside a false that may be the real verdict.
    fn metric(&self, name: Arc<str>, mut score: Score, bound: Option<f64>) -> Metric {
        let false_key = score.false_key.take();
        let metric = self.rate(name.clone(), score, bound);
        let Some(key) = false_key.filter(|_| metric_passed(&metric) == Some(true)) else {
            return metric;
        };
        let key = self.program().redactor.abridged(&key);
        unknown(name, format!(r#"the scorer says false under "{key}"; give its verdict as "pass""#))
    }

    fn rate(&self, name: Arc<str>, score: Score, bound: Option<f64>) -> Metric {
        let Score { pass, number, reason, .. } = score;
        let reason = reason.map(|reason| self.program().redactor.abridged(&reason));
        let Some(number) = number else {
            let Some(pass) = pass else {
                return unknown(name, r#"the scorer gave neither "pass" nor "score""#.into());
            };
            let said = || format!("the scorer {} it", if pass { "passed" } else { "failed" });
            return Metric::new(name, pass).because(reason.unwrap_or_else(said));
        };
        let reason = reason.unwrap_or_else(|| format!("the scorer gave {number}"));
        let metric = Metric::new(name, number).because(reason);
        if !number.is_finite() {
            return metric.with_diagnostic(Severity::Error, format!("the score is {number}"));
        }
        if pass.is_none() && bound.is_none() {
            return metric;
        }
        let passed = pass != Some(false) && bound.is_none_or(|bound| number >= bound);
        let rating = if passed { Rating::Good } else { Rating::Unacceptable };
        metric.with_interpretation(Interpretation { rating, failed: !passed, reason: None })
    }
}

pub(super) fn unknown(name: Arc<str>, why: String) -> Metric {
    Metric::new(name, MetricValue::Boolean(None))
        .with_diagnostic(Severity::Error, &why)
        .because(why)
}
