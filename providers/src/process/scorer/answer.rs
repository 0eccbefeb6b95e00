//! The scores in what a scorer printed.

use serde::Deserialize;
use serde_json::{Map, Value};

/// The keys of an object that belong to its own score.
const OWN_KEYS: [&str; 5] = ["pass", "passed", "score", "reason", "name"];

/// A verdict, a number, both, or neither if the scorer gave something else in their place.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Score {
    #[serde(alias = "passed")]
    pub pass: Option<bool>,
    #[serde(rename = "score")]
    pub number: Option<f64>,
    pub reason: Option<String>,
    /// A key that says false in an object with no `pass`, such as `success`. It may be the verdict.
    #[serde(skip)]
    pub false_key: Option<String>,
}

/// How a further score bears on the scorer's verdict.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It was given as a score, so it must not fail.
    Required,
    /// A figure or a flag, such as `"seconds": 0.1` or `"cached": false`, which fails nothing.
    Detail,
    /// An earlier line with no name. It may be a score or a log, so if it fails, nobody can tell.
    Doubtful,
}

pub(super) struct Further {
    pub name: String,
    pub role: Role,
    pub score: Score,
}

#[derive(Default)]
pub(super) struct Answer {
    pub own: Score,
    pub further: Vec<Further>,
}

impl Score {
    pub(super) fn is_given(&self) -> bool {
        self.pass.is_some() || self.number.is_some()
    }

    fn of(value: &Value) -> Option<Self> {
        let score = match value {
            Value::Object(fields) => Self::of_object(fields).ok()?,
            _ => Self { pass: value.as_bool(), number: value.as_f64(), ..Self::default() },
        };
        Some(score).filter(Self::is_given)
    }

    fn of_object(fields: &Map<String, Value>) -> serde_json::Result<Self> {
        let score = Self::deserialize(fields)?;
        let is_other = |key: &str| key != "scores" && !OWN_KEYS.contains(&key);
        let found = fields.iter().find(|(key, value)| is_other(key) && holds_false(value));
        let false_key = found.filter(|_| score.pass.is_none()).map(|(key, _)| key.clone());
        Ok(Self { false_key, ..score })
    }

    /// A line that is one word or one number.
    fn of_word(line: &str) -> Option<Self> {
        let pass = match &*line.to_ascii_lowercase() {
            "true" | "pass" | "passed" | "yes" => Some(true),
            "false" | "fail" | "failed" | "no" => Some(false),
            _ => None,
        };
        Some(Self { pass, number: line.parse().ok(), ..Self::default() }).filter(Self::is_given)
    }
}

impl Answer {
    /// `None` if the last line is no answer, and an error if it is an object that cannot be read.
    pub(super) fn read(stdout: &str) -> serde_json::Result<Option<Self>> {
        let stdout = stdout.trim_end();
        let (earlier, last) = stdout.rsplit_once('\n').unwrap_or(("", stdout));
        let (mut answer, last) = (Self::default(), last.trim());
        for (line, number) in earlier.lines().map(str::trim).zip(1..) {
            answer.add_earlier_line(line, format!("line {number}"));
        }
        if !last.starts_with('{') {
            return Ok(Score::of_word(last).map(|own| Self { own, ..answer }));
        }
        let fields: Map<_, _> = serde_json::from_str(last)?;
        answer.own = Score::of_object(&fields)?;
        let is_one_of_several = answer.own.is_given() && !answer.further.is_empty();
        if let Some(name) = name_in(&fields).filter(|_| is_one_of_several) {
            answer.push(name.into(), Role::Required, answer.own.clone());
        }
        answer.add_other_keys(&fields, "", Role::Required);
        Ok(Some(answer))
    }

    fn add_earlier_line(&mut self, line: &str, place: String) {
        if let Some(score) = Score::of_word(line) {
            self.push(place, Role::Doubtful, score);
        } else if let Ok(fields) = serde_json::from_str::<Map<_, _>>(line)
            && ["pass", "passed", "score", "scores"].iter().any(|key| fields.contains_key(*key))
        {
            let (name, role) = match name_in(&fields) {
                Some(name) => (name.into(), Role::Required),
                None => (place, Role::Doubtful),
            };
            self.add(&Value::Object(fields), name, role);
        }
    }

    /// Adds what an object holds besides its own score. Its `scores` have `role`.
    fn add_other_keys(&mut self, fields: &Map<String, Value>, path: &str, role: Role) {
        for (key, value) in fields.iter().filter(|(key, _)| !OWN_KEYS.contains(&key.as_str())) {
            match value {
                Value::Object(_) | Value::Array(_) if key == "scores" => {
                    self.add_members(value, path, role);
                }
                _ => self.add(value, format!("{path}{key}"), Role::Detail),
            }
        }
    }

    /// Adds a score, or the scores in a group of them.
    fn add(&mut self, value: &Value, name: String, role: Role) {
        let (path, score, count) = (format!("{name}."), Score::of(value), self.further.len());
        if let Some(score) = &score {
            // Unlike a bare `false`, `"pass": false` can mean only one thing.
            let is_failure = role == Role::Detail && value.is_object() && score.pass == Some(false);
            self.push(name.clone(), if is_failure { Role::Required } else { role }, score.clone());
        }
        match value {
            Value::Object(fields) if score.is_some() || fields.contains_key("scores") => {
                self.add_other_keys(fields, &path, role);
            }
            _ => self.add_members(value, &path, role),
        }
        if role == Role::Required && self.further.len() == count {
            self.push(name, role, Score::default());
        }
    }

    /// Adds the members of an object by their keys, or those of a list by their names or places.
    fn add_members(&mut self, group: &Value, path: &str, role: Role) {
        for (key, value) in group.as_object().into_iter().flatten() {
            self.add(value, format!("{path}{key}"), role);
        }
        for (value, place) in group.as_array().into_iter().flatten().zip(1..) {
            let name = value.as_object().and_then(name_in).map(String::from);
            self.add(value, format!("{path}{}", name.unwrap_or_else(|| format!("{place}"))), role);
        }
    }

    fn push(&mut self, name: String, role: Role, score: Score) {
        self.further.push(Further { name, role, score });
    }
}

/// Whether `value`, or anything in it, would fail an output if it were the whole answer.
fn holds_false(value: &Value) -> bool {
    match value {
        Value::Bool(flag) => !flag,
        Value::String(word) => Score::of_word(word).is_some_and(|it| it.pass == Some(false)),
        Value::Array(items) => items.iter().any(holds_false),
        Value::Object(fields) => fields.values().any(holds_false),
        Value::Null | Value::Number(_) => false,
    }
}

fn name_in(fields: &Map<String, Value>) -> Option<&str> {
    fields.get("name")?.as_str()
}
