//! Writing the results of a suite as annotations.

use alloc::{collections::BTreeMap, format, string::String, vec, vec::Vec};

use super::{FAILED, RAN};

/// How one test went. One that was skipped has no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestResult {
    /// Its full name.
    pub name: String,
    /// What it said, if it failed.
    pub failure: Option<String>,
}

/// The names that the attempts of one process have reported so far.
#[derive(Debug, Default)]
pub struct TestLog {
    /// The sequence and the number of the first attempt, which no other process can have.
    id: Option<(u32, u32)>,
    positions: BTreeMap<String, usize>,
}

impl TestLog {
    /// The annotations for the `attempt` at the item `sequence`. A test that comes several times has
    /// failed if it did so once.
    pub fn annotations(
        &mut self,
        sequence: u32,
        attempt: u32,
        results: &[TestResult],
    ) -> Vec<(&'static str, String)> {
        let (first_item, first_attempt) = *self.id.get_or_insert((sequence, attempt));
        let (mut has_run, mut added) = (vec![false; self.positions.len()], String::new());
        let mut failures = BTreeMap::new();
        for TestResult { name, failure } in results {
            let name = name.replace(char::is_control, " ");
            if let Some(message) = failure {
                failures
                    .entry(name.clone())
                    .or_insert_with(|| message.replace(char::is_control, " "));
            }
            let position = self.positions.entry(name).or_insert_with_key(|name| {
                added += &format!("\n{name}");
                has_run.push(true);
                has_run.len() - 1
            });
            has_run[*position] = true;
        }
        let left_out = (0..has_run.len()).filter(|&position| !has_run[position]);
        let left_out = String::from_iter(left_out.map(|position| format!(" {position}")));
        let ran = format!("{first_item}.{first_attempt} {}{left_out}{added}", has_run.len());
        let failed =
            Vec::from_iter(failures.iter().map(|(name, message)| format!("{name}\t{message}")));
        let failed = (!failed.is_empty()).then(|| (FAILED, failed.join("\n")));
        failed.into_iter().chain([(RAN, ran)]).collect()
    }
}
