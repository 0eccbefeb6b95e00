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
pub struct Check {
    rule: Rule,
    /// Whether expected text stands only for a string.
    is_typed: bool,
}

#[derive(Clone, Debug)]
enum Rule {
    Equals(Vec<Template>),
    Search(Wanted, Vec<Template>),
    /// With the pattern compiled, if it is the same for every trial.
    Regex(Template, Option<Regex>),
    Number(Template),
    Choice(Template),
    /// A JSON pointer, and the value that is expected there.
    Json(String, Option<Template>),
    MaxLatency(Duration),
}

impl Check {
    fn new(rule: Rule) -> Self {
        Self { rule, is_typed: false }
    }

    /// The output is this text, or any item of this list, apart from white space around it and
    /// typography. An output that is not a string is compared as a JSON value, and `8` equals `8.0`.
    pub fn equals(expected: &str) -> Result<Self, TemplateError> {
        Self::equals_any(&[expected])
    }

    /// The output [equals](Self::equals) at least one of these.
    pub fn equals_any(texts: &[impl AsRef<str>]) -> Result<Self, TemplateError> {
        Ok(Self::new(Rule::Equals(templates(texts)?)))
    }

    /// The output holds this text, from the start of a word or number: `know` does not hold `no`, nor `25` `5`.
    pub fn contains(text: &str) -> Result<Self, TemplateError> {
        Ok(Self::new(Rule::Search(Wanted::One, templates(&[text])?)))
    }

    /// The output [contains](Self::contains) at least one of these. A template that gives a list
    /// stands for its items.
    pub fn contains_any(texts: &[impl AsRef<str>]) -> Result<Self, TemplateError> {
        Ok(Self::new(Rule::Search(Wanted::Any, templates(texts)?)))
    }

    /// The output [contains](Self::contains) each of these. A template that gives a list stands for
    /// its items.
    pub fn contains_all(texts: &[impl AsRef<str>]) -> Result<Self, TemplateError> {
        Ok(Self::new(Rule::Search(Wanted::All, templates(texts)?)))
    }

    /// The output does not hold this text, or any item of this list, not even within a longer word
    /// or number. It is unknown for an empty output, unless the checks
    /// [allow one](super::Checks::allow_empty_output).
    pub fn not_contains(text: &str) -> Result<Self, TemplateError> {
        Self::contains_none(&[text])
    }

    /// [`not_contains`](Self::not_contains) holds for each of these.
    pub fn contains_none(texts: &[impl AsRef<str>]) -> Result<Self, TemplateError> {
        Ok(Self::new(Rule::Search(Wanted::None, templates(texts)?)))
    }

    /// This regular expression matches somewhere in the output. One that uses `regex_escape` looks
    /// for an answer, and so skips reasoning; `(?i){{ x | regex_escape }}` is
    /// [`contains`](Self::contains) in any letter case.
    pub fn regex(pattern: &str) -> Result<Self, TemplateError> {
        static ANY_CASE: LazyLock<Regex> = pattern!(r"^\(\?i\)(\{\{[^{}]*)\| *regex_escape *\}\}$");
        if let Some(found) = ANY_CASE.captures(pattern) {
            let text = Template::new(format!("{}}}}}", &found[1]))?;
            return Ok(Self::new(Rule::Search(Wanted::OneInAnyCase, vec![text])));
        }
        let template = Template::new(pattern)?;
        let mut constant = None;
        if template.is_constant() {
            constant = Some(compile(&template.render(&Row::default(), Run::PREVIEW)?)?);
        }
        Ok(Self::new(Rule::Regex(template, constant)))
    }

    /// The output and this text give the same number: the one in `\boxed{}`, or else the one that
    /// it states or concludes with. It is unknown if that is in doubt, or part of a value, as in `2^8`.
    pub fn number(expected: &str) -> Result<Self, TemplateError> {
        Ok(Self::new(Rule::Number(Template::new(expected)?)))
    }

    /// The output picks this multiple-choice letter.
    pub fn choice(letter: &str) -> Result<Self, TemplateError> {
        Ok(Self::new(Rule::Choice(Template::new(letter)?)))
    }

    /// The output is valid JSON.
    pub fn json() -> Self {
        Self::new(Rule::Json(String::new(), None))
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
        Ok(Self::new(Rule::Json(pointer.into(), expected)))
    }

    /// Makes the text that the check expects stand only for a string. Without this, the text `1` may
    /// also be the number and `a, b` a list, since a table's cells have no types.
    #[must_use]
    pub fn with_typed_text(self) -> Self {
        Self { is_typed: true, ..self }
    }

    /// The attempt that gave the output took no longer than this. It is unknown if any of that
    /// attempt's replies was replayed from a cache.
    pub fn max_latency(limit: Duration) -> Self {
        Self::new(Rule::MaxLatency(limit))
    }

    pub(super) fn templates(&self) -> &[Template] {
        match &self.rule {
            Rule::Equals(all) | Rule::Search(_, all) => all,
            Rule::Regex(it, _) | Rule::Number(it) | Rule::Choice(it) => slice::from_ref(it),
            Rule::Json(_, expected) => expected.as_slice(),
            Rule::MaxLatency(_) => &[],
        }
    }

    /// Whether its templates say what the output must not have, rather than give the answer.
    pub(super) fn forbids(&self) -> bool {
        matches!(self.rule, Rule::Search(Wanted::None, _))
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
            may_be_empty: true,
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
        Ok(match &self.rule {
            Rule::Equals(templates) => {
                let mut best = Finding::new(false, "");
                for template in templates {
                    let finding = self.compare(template, subject, output()?)?;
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
                self.search(*wanted, templates, subject, output()?)?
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
                number::check(&subject.one(expected)?, &output()?.reply(), &question)
                    .map_err(TemplateError::Invalid)?
            }
            Rule::Choice(expected) => {
                let question = subject.question(expected);
                choice::check(&subject.one(expected)?, &output()?.reply(), &question)
                    .map_err(TemplateError::Invalid)?
            }
            Rule::Json(pointer, None) => json::check(pointer, None, output()?.answer()),
            Rule::Json(pointer, Some(template)) => {
                let is_text = template.gives_text(subject.row()?, subject.run);
                let is_string = Some(is_text).filter(|_| self.is_typed || !is_text);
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

    fn compare(
        &self,
        template: &Template,
        subject: &Subject<'_>,
        output: &Output,
    ) -> Result<Finding, TemplateError> {
        let expected = subject.expected(template)?;
        let finding = text::equals(&expected, output);
        if finding.holds != Some(false) || !output.is_string {
            return Ok(finding);
        }
        let is_value = !template.gives_text(subject.row()?, subject.run);
        let as_value = (is_value || !self.is_typed)
            .then(|| text::same_value(&expected.text, output.answer(), is_value));
        Ok(as_value.flatten().unwrap_or(finding))
    }

    fn search(
        &self,
        wanted: Wanted,
        templates: &[Template],
        subject: &Subject<'_>,
        output: &Output,
    ) -> Result<Finding, TemplateError> {
        let finding =
            text::search(wanted, &subject.search_texts(templates, self.is_typed)?, output);
        if self.forbids()
            && finding.holds == Some(true)
            && output.lacks_answer(subject.may_be_empty)
        {
            return Ok(Finding::unknown("the output has no answer to check"));
        }
        // `contains_any` and `contains_all` need a list, so their one text may be one even in JSON.
        let may_be_list = if self.forbids() { !self.is_typed } else { templates.len() == 1 };
        let lists =
            templates.iter().filter(|_| may_be_list).filter_map(|it| subject.possible_items(it));
        for items in lists {
            let as_list = text::search(wanted, &items, output).holds;
            if as_list != finding.holds && !(self.forbids() && finding.holds == Some(false)) {
                return Ok(Finding::unknown(format!(
                    r#"the field may be one text or a list of {}; write a list as ["a", "b"], and one text as ["a, b"]"#,
                    items.len()
                )));
            }
        }
        Ok(finding)
    }
}

fn templates(texts: &[impl AsRef<str>]) -> Result<Vec<Template>, TemplateError> {
    if texts.is_empty() {
        return Err(TemplateError::Invalid("the list is empty".into()));
    }
    texts.iter().map(|text| Template::new(text.as_ref())).collect()
}

fn matches(regex: &Regex, output: &str) -> Finding {
    // In Python and in grep, `$` also matches before the last line end.
    match regex
        .find(output)
        .or_else(|| regex.find(output.strip_suffix('\n')?.trim_end_matches('\r')))
    {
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
