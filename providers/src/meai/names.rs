//! Which IDs can name a folder. The rules are Windows's everywhere, so that a store can be copied.

use std::collections::HashMap;

use trialrun::Error;

/// Refuses IDs that the store cannot hold, or would mix up.
pub(super) fn check<'a>(
    run_id: &str,
    case_ids: impl Iterator<Item = &'a str>,
) -> Result<(), Error> {
    let refuse = |what: &str, id: &str, why: &str| {
        let message = format!("the {what} {id:?} cannot name a folder of the MEAI store: it {why}");
        Err(Error::fatal(message))
    };
    if let Some(why) = problem(run_id) {
        return refuse("run ID", run_id, why);
    }
    let mut seen = HashMap::new();
    for id in case_ids {
        if let Some(why) = problem(id) {
            return refuse("case ID", id, why);
        }
        if let Some(twin) = seen.insert(id.to_lowercase(), id) {
            return refuse("case ID", id, &format!("differs from {twin:?} only in letter case"));
        }
    }
    Ok(())
}

/// Why `name` cannot name a folder, if it cannot.
pub(super) fn problem(name: &str) -> Option<&'static str> {
    let stem = name.split('.').next().unwrap_or(name).to_ascii_uppercase();
    let is_device = match stem.as_bytes() {
        [port @ .., b'1'..=b'9'] => matches!(port, b"COM" | b"LPT"),
        stem => matches!(stem, b"CON" | b"PRN" | b"AUX" | b"NUL"),
    };
    let is_reserved = |c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c);
    let problems = [
        (name.contains(is_reserved), r#"holds a control character or one of / \ : * ? " < > |"#),
        (name.trim() != name, "starts or ends with white space"),
        (name.starts_with('.'), "starts with a dot, and Microsoft's reader skips hidden folders"),
        (name.ends_with('.'), "ends with a dot"),
        (name.len() > 255, "is longer than 255 bytes"),
        (is_device, "is the name of a device on Windows"),
    ];
    problems.into_iter().find_map(|(applies, why)| applies.then_some(why))
}
