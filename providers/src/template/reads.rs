//! What a template reads, learnt from its compiled instructions.
//!
//! `Template::undeclared_variables` will not do: it misses `answer[:3]` and
//! `{% set answer = answer | trim %}`, and a missed read would let the target see an answer.

use indexmap::IndexMap;
use minijinja::{
    machinery::{Instruction, get_compiled_template},
    value::ValueKind,
};

use super::error::TemplateError;

#[derive(Clone, Debug, Default)]
pub(crate) struct Reads {
    /// Each is required, unless the template handles its absence or may mean a variable of its own.
    pub fields: IndexMap<String, bool>,
    /// What the template does with each field.
    pub uses: IndexMap<String, Vec<Use>>,
    pub whole_case: bool,
    pub run: bool,
    pub output: bool,
    /// The field, if printing it is all that the template does.
    pub sole_field: Option<String>,
}

/// What a template does with a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use {
    /// `{{ x }}`
    Print,
    /// `if x`, `not x`, `x == true`
    Condition,
    /// `for it in x`, `x | join`
    List,
    /// `x[0]`, `x | length`, `it in x`
    ListOrText,
    /// `x > 5`, `x + y`
    Number,
    Other,
}

impl Reads {
    pub(super) fn of(template: &minijinja::Template<'_, '_>) -> Result<Self, TemplateError> {
        let instructions = &get_compiled_template(template).instructions;
        let code: Vec<_> = (0..).map_while(|at| instructions.get(at)).collect();
        let (mut reads, mut locals) = (Self::default(), vec!["loop"]);
        for (at, instruction) in code.iter().enumerate() {
            let rest = &code[at + 1..];
            let (name, rest, is_local) = match (instruction, member(rest)) {
                (Instruction::StoreLocal(name), _) => {
                    locals.push(name);
                    continue;
                }
                (Instruction::Lookup("run"), member) => {
                    reads.add_run(member.map(|(name, _)| name))?;
                    continue;
                }
                (Instruction::Lookup("case"), None) => {
                    reads.whole_case = true;
                    continue;
                }
                (Instruction::Lookup("case"), Some((name, rest))) => {
                    (name, rest, locals.contains(&"case"))
                }
                (Instruction::Lookup(name), _) => (*name, rest, locals.contains(name)),
                _ => continue,
            };
            if at == 0 && matches!(rest, [Instruction::Emit]) {
                reads.sole_field = Some(name.into());
            }
            if !is_local {
                let uses = uses_at(&code, code.len() - rest.len(), code[..at].last().copied());
                reads.uses.entry(name.into()).or_default().extend(uses);
            }
            *reads.fields.entry(name.into()).or_insert(!is_local) &= !allows_absence(rest);
        }
        Ok(reads)
    }

    fn add_run(&mut self, member: Option<&str>) -> Result<(), TemplateError> {
        self.run = true;
        match member {
            None | Some("output") => self.output = true,
            Some("id" | "trial" | "attempt" | "seed") => {}
            Some(other) => {
                return Err(TemplateError::Invalid(format!(
                    "there is no `run.{other}`; `run` has id, trial, attempt, seed and, in checks, output"
                )));
            }
        }
        Ok(())
    }
}

type Code<'a> = &'a [&'a Instruction<'a>];

/// The name in a `.name` or `["name"]` at the start of `code`, and the code after it.
fn member(code: Code<'_>) -> Option<(&str, Code<'_>)> {
    match code {
        [Instruction::GetAttr(name), rest @ ..] => Some((name, rest)),
        [Instruction::LoadConst(name), Instruction::GetItem, rest @ ..] => {
            Some((name.as_str()?, rest))
        }
        _ => None,
    }
}

/// What the instruction `at` does with a field that was just read, after the instruction `before`.
fn uses_at(code: Code<'_>, at: usize, before: Option<&Instruction<'_>>) -> Vec<Use> {
    use Instruction::*;

    let computes = |it: &_| matches!(it, Add | Mul | Gt | Gte | Lt | Lte);
    let follows_number = matches!(before, Some(LoadConst(it)) if it.is_number());
    vec![match &code[at..] {
        [PerformTest("defined" | "undefined", ..), ..] => return Vec::new(),
        [LoadConst(_) | BuildList(Some(0)), ApplyFilter("default" | "d", ..), ..] => {
            return uses_at(code, at + 2, None);
        }
        // `x or y` tests `x`, and may also give it to whatever comes next.
        [JumpIfTrueOrPop(end), ..] => {
            return [vec![Use::Condition], uses_at(code, *end as usize, None)].concat();
        }
        [Emit, ..] => Use::Print,
        [JumpIfFalse(_) | JumpIfFalseOrPop(_) | Not | PerformTest("true" | "false", ..), ..]
        | [ApplyFilter("bool", ..), ..] => Use::Condition,
        [LoadConst(it), Eq | Ne, ..] if it.kind() == ValueKind::Bool => Use::Condition,
        [LoadConst(it), next, ..]
            if it.is_number() && (computes(next) || matches!(next, Eq | Ne)) =>
        {
            Use::Number
        }
        [Lookup(_), next, ..] if computes(next) => Use::Number,
        [next, ..] if follows_number && computes(next) => Use::Number,
        [PushLoop(_), ..] => Use::List,
        [LoadConst(_) | Lookup(_), GetItem, ..] | [In, ..] => Use::ListOrText,
        rest => match filter(rest) {
            Some(
                "join" | "map" | "select" | "reject" | "sort" | "unique" | "sum" | "min" | "max",
            ) => Use::List,
            Some("length" | "count" | "first" | "last" | "list" | "reverse") => Use::ListOrText,
            _ => Use::Other,
        },
    }]
}

/// The filter that `code` starts by applying, if its arguments are constants.
fn filter(code: Code<'_>) -> Option<&str> {
    let arguments = code.iter().take_while(|it| matches!(it, Instruction::LoadConst(_))).count();
    match code.get(arguments)? {
        Instruction::ApplyFilter(name, Some(count), _) if usize::from(*count) == arguments + 1 => {
            Some(name)
        }
        _ => None,
    }
}

/// Whether `code` starts with `is defined` or `| default(…)`.
fn allows_absence(code: Code<'_>) -> bool {
    let is_argument =
        |it: &&&Instruction<'_>| matches!(it, Instruction::LoadConst(_) | Instruction::Lookup(_));
    let arguments = code.iter().take_while(is_argument).count();
    match code.get(arguments) {
        Some(
            Instruction::PerformTest("defined" | "undefined", Some(count), _)
            | Instruction::ApplyFilter("default" | "d", Some(count), _),
        ) => usize::from(*count) == arguments + 1,
        _ => false,
    }
}
