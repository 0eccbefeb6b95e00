//! What a template reads, learnt from its compiled instructions.
//!
//! `Template::undeclared_variables` will not do: it misses `answer[:3]` and
//! `{% set answer = answer | trim %}`, and a missed read would let the target see an answer.

use indexmap::IndexMap;
use minijinja::machinery::{Instruction, get_compiled_template};

use super::error::TemplateError;

#[derive(Clone, Debug, Default)]
pub(crate) struct Reads {
    /// Each is required, unless the template handles its absence or may mean a variable of its own.
    pub fields: IndexMap<String, bool>,
    pub whole_case: bool,
    pub run: bool,
    pub output: bool,
    /// The field, if printing it is all that the template does.
    pub sole_field: Option<String>,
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
