//! The checks that need nothing but the case and the output.

use std::{slice, sync::LazyLock, time::Duration};

use regex::Regex;

use super::{
    choice,
    finding::{Finding, canonical},
    json,
    markup::pattern,
    number,
    subject::{Output, Subject, search_text},
    text::{self, Wanted},
};
use crate::template::{Row, Run, Template, TemplateError, excerpt};

/// One test of an output. What it expects is a [template](crate::template).
///
/// It sees an output that is a JSON string as its content, and any other as its JSON text. It is
/// unknown when its template fails or gives nothing to look for. Only `regex` and the checks that
/// forbid a text see reasoning, such as a leading `<think>…</think>`.
#[derive(Clone, Debug)]
pub struct Check(Rule);

#[derive(Clone, Debug)]
enum Rule {
    Equals(Vec<Template>),
    Search(Wanted, Vec<Template>),
    /// With the pattern compiled, if it is the same for every trial.
    Regex(Template, Option<Regex>),
    Number(Template),
    Choice(Template),
    /// A JSON pointer, the value that is expected there, and whether text stands only for a string.
    Json(String, Option<Template>, bool),
    MaxLatency(Duration),
}

impl Check {
    /// The output is this text, or any item of this list, apart from white space around it and
    /// typography. An output that is not a string is compared as a JSON value.
    pub fn equals(expected: &str) -> Result<Self, TemplateError> {
        Self::equals_any(&[expected])
    }

    /// The output [equals](Self::equals) at least one of these.
    pub fn equals_any(texts: &[impl AsRef<str>]) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Equals(templates(texts)?)))
    }

    /// The output holds this text as whole words and numbers: `know` does not hold `no`, nor `25` `5`.
    pub fn contains(text: &str) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Search(Wanted::One, templates(&[text])?)))
    }

    /// The output [contains](Self::contains) at least one of these. A template that gives a list
    /// stands for its items.
    pub fn contains_any(texts: &[impl AsRef<str>]) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Search(Wanted::Any, templates(texts)?)))
    }

    /// The output [contains](Self::contains) each of these. A template that gives a list stands for
    /// its items.
    pub fn contains_all(texts: &[impl AsRef<str>]) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Search(Wanted::All, templates(texts)?)))
    }

    /// The output does not hold this text, or any item of this list, not even within a longer word
    /// or number.
    pub fn not_contains(text: &str) -> Result<Self, TemplateError> {
        Self::contains_none(&[text])
    }

    /// [`not_contains`](Self::not_contains) holds for each of these.
    pub fn contains_none(texts: &[impl AsRef<str>]) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Search(Wanted::None, templates(texts)?)))
    }

    /// This regular expression matches somewhere in the output. One that uses `regex_escape` looks
    /// for an answer, and so skips reasoning; `(?i){{ x | regex_escape }}` is
    /// [`contains`](Self::contains) in any letter case.
    pub fn regex(pattern: &str) -> Result<Self, TemplateError> {
        static ANY_CASE: LazyLock<Regex> = pattern!(r"^\(\?i\)(\{\{[^{}]*)\| *regex_escape *\}\}$");
        if let Some(found) = ANY_CASE.captures(pattern) {
            let text = Template::new(format!("{}}}}}", &found[1]))?;
            return Ok(Self(Rule::Search(Wanted::OneInAnyCase, vec![text])));
        }
        let template = Template::new(pattern)?;
        let mut constant = None;
        if template.is_constant() {
            constant = Some(compile(&template.render(&Row::default(), Run::PREVIEW)?)?);
        }
        Ok(Self(Rule::Regex(template, constant)))
    }

    /// The output and this text give the same number: the one in `\boxed{}`, or else the one that
    /// it states or concludes with. It is unknown if that is in doubt, or part of a value, as in `2^8`.
    pub fn number(expected: &str) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Number(Template::new(expected)?)))
    }

    /// The output picks this multiple-choice letter.
    pub fn choice(letter: &str) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Choice(Template::new(letter)?)))
    }

    /// The output is valid JSON.
    pub fn json() -> Self {
        Self(Rule::Json(String::new(), None, false))
    }

    /// The output is JSON with a value at `pointer`, such as `/items/0/name`, which equals
    /// `expected` if that is given.
    pub fn json_at(pointer: &str, expected: Option<&str>) -> Result<Self, TemplateError> {
        if !pointer.is_empty() && !pointer.starts_with('/') {
            let fix = excerpt(&format!("/{}", pointer.trim_start_matches("$.").replace('.', "/")));
            let cause = format!("a JSON pointer starts with a slash; did you mean {fix}?");
            return Err(TemplateError::Invalid(cause));
        }
        let expected = expected.map(Template::new).transpose()?;
        Ok(Self(Rule::Json(pointer.into(), expected, false)))
    }

    /// Makes the text that [`json_at`](Self::json_at) expects stand only for a string. Without this,
    /// the text `1` also equals the number, since a table's cells have no types.
    #[must_use]
    pub fn with_typed_text(self) -> Self {
        let Rule::Json(pointer, expected, _) = self.0 else { return self };
        Self(Rule::Json(pointer, expected, true))
    }

    /// The attempt that gave the output took no longer than this. It is unknown if any of that
    /// attempt's replies was replayed from a cache.
    pub fn max_latency(limit: Duration) -> Self {
        Self(Rule::MaxLatency(limit))
    }

    pub(super) fn templates(&self) -> &[Template] {
        match &self.0 {
            Rule::Equals(all) | Rule::Search(_, all) => all,
            Rule::Regex(it, _) | Rule::Number(it) | Rule::Choice(it) => slice::from_ref(it),
            Rule::Json(_, expected, _) => expected.as_slice(),
            Rule::MaxLatency(_) => &[],
        }
    }

    /// Whether its templates say what the output must not have, rather than give the answer.
    pub(super) fn forbids(&self) -> bool {
        matches!(self.0, Rule::Search(Wanted::None, _))
    }

    /// Tries the check on an empty output, to find an expected value that it cannot use.
    pub(super) fn verify(&self, row: &Row) -> Result<(), TemplateError> {
        self.templates().iter().try_for_each(|template| template.verify(row))?;
        if self.templates().iter().any(|template| template.reads.run) {
            return Ok(());
        }
        let output = Ok(Output::new(String::new(), true));
        let subject = Subject {
            row: Ok(row.clone()),
            output,
            run: Run::PREVIEW,
            latency: Ok(Duration::ZERO),
        };
        match self.apply(&subject) {
            Err(TemplateError::Invalid(cause))
                if self.templates().iter().all(Template::is_constant) =>
            {
                Err(TemplateError::Invalid(cause + "; a field is written {{ name }}"))
            }
            Err(error @ TemplateError::Invalid(_)) => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn apply(&self, subject: &Subject<'_>) -> Result<Finding, TemplateError> {
        let output = || subject.output.as_ref().map_err(Clone::clone);
        let one_text = |template| search_text(template, subject.one(template)?);
        Ok(match &self.0 {
            Rule::Equals(templates) => {
                let mut best = Finding::new(false, "");
                for template in templates {
                    let finding = text::equals(&subject.expected(template)?, output()?);
                    if best.holds == Some(false) || finding.holds == Some(true) {
                        best = finding;
                    }
                }
                best
            }
            Rule::Search(wanted @ (Wanted::One | Wanted::OneInAnyCase), templates) => {
                text::search(*wanted, &[one_text(&templates[0])?], output()?)
            }
            Rule::Search(wanted, templates) => {
                text::search(*wanted, &subject.search_texts(templates)?, output()?)
            }
            Rule::Regex(_, Some(regex)) => matches(regex, &output()?.text),
            Rule::Regex(pattern, None) => {
                let (source, output) = match pattern.source.contains("regex_escape") {
                    true => (canonical(&one_text(pattern)?), &canonical(output()?.answer())),
                    false => (one_text(pattern)?, &output()?.text),
                };
                let regex = compile(&source)?;
                // A blank field leaves a pattern such as `(?i)`, which every output matches.
                match ["", "\u{1}"].iter().all(|text| regex.is_match(text)) {
                    true => {
                        Finding::unknown(format!("{} matches any text", excerpt(regex.as_str())))
                    }
                    false => matches(&regex, output),
                }
            }
            Rule::Number(expected) => {
                let question = subject.question(expected);
                number::check(&subject.one(expected)?, output()?.answer(), &question)
                    .map_err(TemplateError::Invalid)?
            }
            Rule::Choice(expected) => choice::check(&subject.one(expected)?, output()?.answer())
                .map_err(TemplateError::Invalid)?,
            Rule::Json(pointer, None, _) => json::check(pointer, None, output()?.answer()),
            Rule::Json(pointer, Some(template), is_typed) => {
                let is_text = template.gives_text(subject.row()?, subject.run);
                let is_string = Some(is_text).filter(|_| *is_typed || !is_text);
                let text = subject.expected(template)?.text;
                json::check(pointer, Some((&text, is_string)), output()?.answer())
            }
            Rule::MaxLatency(limit) => match subject.latency {
                Ok(took) => {
                    Finding::new(took <= *limit, format!("took {took:.1?}; the limit is {limit:?}"))
                }
                Err(reason) => Finding::unknown(reason),
            },
        })
    }
}

fn templates(texts: &[impl AsRef<str>]) -> Result<Vec<Template>, TemplateError> {
    if texts.is_empty() {
        return Err(TemplateError::Invalid("the list is empty".into()));
    }
    texts.iter().map(|text| Template::new(text.as_ref())).collect()
}

fn matches(regex: &Regex, output: &str) -> Finding {
    match regex.find(output) {
        Some(found) => Finding::new(true, format!("matched {}", excerpt(found.as_str()))),
        None => Finding::new(false, format!("no match for {}", excerpt(regex.as_str()))),
    }
}

fn compile(pattern: &str) -> Result<Regex, TemplateError> {
    Regex::new(pattern).map_err(|error| {
        // The lines before the last repeat the pattern.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        TemplateError::Invalid(format!("{} is not a regular expression: {cause}", excerpt(pattern)))
    })
}
