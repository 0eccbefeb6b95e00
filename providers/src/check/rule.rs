//! The checks that need nothing but the case and the output.

use std::time::Duration;

use regex::Regex;

use super::{
    choice,
    finding::{Finding, canonical},
    json, number,
    subject::{Output, Subject},
};
use crate::template::{Row, Run, Template, TemplateError, excerpt};

/// One test of an output. What it expects is a [template](crate::template).
///
/// It sees an output that is a JSON string as its content, and any other as its JSON text. It is
/// unknown when its template fails or gives nothing to look for.
#[derive(Clone, Debug)]
pub struct Check(Rule);

#[derive(Clone, Debug)]
enum Rule {
    Equals(Template),
    Contains(Template),
    NotContains(Template),
    /// With the pattern compiled, if it is the same for every trial.
    Regex(Template, Option<Regex>),
    Number(Template),
    Choice(Template),
    /// A JSON pointer, and the value that is expected there.
    Json(String, Option<Template>),
    MaxLatency(Duration),
}

impl Check {
    /// The output is this text, apart from white space around it and the kind of its line ends. An
    /// output that is not a string is compared as a JSON value.
    pub fn equals(expected: &str) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Equals(Template::new(expected)?)))
    }

    /// The output holds this text. A number is looked for as a number, so 25 does not hold 5.
    pub fn contains(text: &str) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Contains(Template::new(text)?)))
    }

    /// The output does not hold this text, not even within a longer word or number.
    pub fn not_contains(text: &str) -> Result<Self, TemplateError> {
        Ok(Self(Rule::NotContains(Template::new(text)?)))
    }

    /// This regular expression matches somewhere in the output.
    pub fn regex(pattern: &str) -> Result<Self, TemplateError> {
        let template = Template::new(pattern)?;
        let mut constant = None;
        if template.is_constant() {
            constant = Some(compile(&template.render(&Row::default(), Run::PREVIEW)?)?);
        }
        Ok(Self(Rule::Regex(template, constant)))
    }

    /// The last number of the output equals the last number of this text, as decimals.
    pub fn number(expected: &str) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Number(Template::new(expected)?)))
    }

    /// The output picks this multiple-choice letter.
    pub fn choice(letter: &str) -> Result<Self, TemplateError> {
        Ok(Self(Rule::Choice(Template::new(letter)?)))
    }

    /// The output is valid JSON.
    pub fn json() -> Self {
        Self(Rule::Json(String::new(), None))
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
        Ok(Self(Rule::Json(pointer.into(), expected)))
    }

    /// The attempt that gave the output took no longer than this. It is unknown if any of that
    /// attempt's replies was replayed from a cache.
    pub fn max_latency(limit: Duration) -> Self {
        Self(Rule::MaxLatency(limit))
    }

    /// The template that gives the right answer, which the target must not see.
    pub(super) fn answer(&self) -> Option<&Template> {
        match &self.0 {
            Rule::Equals(it) | Rule::Contains(it) | Rule::Number(it) | Rule::Choice(it) => Some(it),
            Rule::Json(_, expected) => expected.as_ref(),
            Rule::NotContains(_) | Rule::Regex(..) | Rule::MaxLatency(_) => None,
        }
    }

    pub(super) fn verify(&self, row: &Row) -> Result<(), TemplateError> {
        match &self.0 {
            Rule::Regex(pattern, None) if !pattern.reads_output() => {
                compile(&pattern.render(row, Run::PREVIEW)?).map(drop)
            }
            Rule::Number(expected) if !expected.reads.run => {
                let fix =
                    if expected.is_constant() { "; a field is written {{ name }}" } else { "" };
                match number::last(&expected.render(row, Run::PREVIEW)?, "") {
                    Finding { holds: None, reason } => Err(TemplateError::Invalid(reason + fix)),
                    _ => Ok(()),
                }
            }
            Rule::NotContains(template) | Rule::Regex(template, None) => template.verify(row),
            _ => self.answer().map_or(Ok(()), |template| template.verify(row)),
        }
    }

    pub(super) fn apply(&self, subject: &Subject<'_>) -> Result<Finding, TemplateError> {
        let whole = || subject.output.as_ref().map_err(Clone::clone);
        let output = || whole().map(|output| &*output.text);
        Ok(match &self.0 {
            Rule::Equals(expected) => equals(&subject.render(expected)?, whole()?),
            Rule::Contains(text) => {
                let text = subject.search_text(text)?;
                let output = output()?;
                number::within(&text, output).unwrap_or_else(|| search(&text, output, true))
            }
            Rule::NotContains(text) => search(&subject.search_text(text)?, output()?, false),
            Rule::Regex(_, Some(regex)) => matches(regex, output()?),
            Rule::Regex(pattern, None) => {
                matches(&compile(&subject.search_text(pattern)?)?, output()?)
            }
            Rule::Number(expected) => number::last(&subject.render(expected)?, output()?),
            Rule::Choice(expected) => choice::check(&subject.render(expected)?, output()?),
            Rule::Json(pointer, expected) => {
                let expected = expected.as_ref().map(|it| subject.render(it)).transpose()?;
                json::check(pointer, expected.as_deref(), output()?)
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

fn equals(expected: &str, output: &Output) -> Finding {
    if !output.is_string {
        return json::compare(expected, &output.text);
    }
    let (expected, found) = (&*canonical(expected.trim()), &*canonical(output.text.trim()));
    if expected == found {
        return Finding::new(true, "equal");
    }
    // Long texts are shown from just before where they differ.
    let shared = expected.bytes().zip(found.bytes()).take_while(|(a, b)| a == b).count();
    let start = if shared > 40 { found.floor_char_boundary(shared - 20) } else { 0 };
    let show =
        |text: &str| format!("{}{}", if start > 0 { "…" } else { "" }, excerpt(&text[start..]));
    Finding::compared(false, &show(expected), &show(found))
}

fn search(text: &str, output: &str, wanted: bool) -> Finding {
    let is_found = canonical(output).contains(&*canonical(text));
    let verb = if is_found { "found" } else { "did not find" };
    Finding::new(is_found == wanted, format!("{verb} {}", excerpt(text)))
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
