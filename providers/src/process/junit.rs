//! Reading the JUnit XML that test runners write.

use std::io::BufRead;

use quick_xml::{
    Reader, XmlVersion,
    events::{BytesStart, Event},
};
use trialrun::suite::TestResult;

/// The children of a test case that say that it failed. The last four are Maven's and nextest's,
/// for a run of the test that was retried.
const FAILURES: [&[u8]; 6] =
    [b"failure", b"error", b"flakyFailure", b"flakyError", b"rerunFailure", b"rerunError"];

/// The tests in a JUnit file that were not skipped, each named `classname::name`.
///
/// # Errors
///
/// If it is not JUnit XML, or was cut short.
pub fn read_junit(xml: impl BufRead) -> Result<Vec<TestResult>, String> {
    let (mut reader, mut buffer) = (Reader::from_reader(xml), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let (mut results, mut open, mut is_skipped) = (Vec::new(), None::<TestResult>, false);
    let (mut depth, mut has_suite) = (0_usize, false);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).map_err(|error| error.to_string())? {
            Event::Start(tag) => {
                depth += 1;
                match (tag.local_name().as_ref(), &mut open) {
                    (b"testsuites" | b"testsuite", _) => has_suite = true,
                    (b"testcase", _) => {
                        let parts = ["classname", "name"].map(|name| attribute(&tag, name));
                        let name = Vec::from_iter(parts.into_iter().flatten()).join("::");
                        (open, is_skipped) = (Some(TestResult { name, failure: None }), false);
                    }
                    (b"skipped", _) => is_skipped = true,
                    (name, Some(test)) if FAILURES.contains(&name) && test.failure.is_none() => {
                        let message =
                            attribute(&tag, "message").or_else(|| attribute(&tag, "type"));
                        test.failure = Some(message.unwrap_or_default());
                    }
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                let ended = open.take_if(|_| tag.local_name().as_ref() == b"testcase");
                results.extend(ended.filter(|test| !is_skipped || test.failure.is_some()));
            }
            Event::Eof if !has_suite => return Err("it has no <testsuite>".into()),
            Event::Eof if depth > 0 => return Err("it was cut short".into()),
            Event::Eof => return Ok(results),
            _ => {}
        }
    }
}

/// The value of an attribute, unless it is missing or empty.
fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let attribute = tag.try_get_attribute(name).ok()??;
    // Some runners write what a test printed without escaping it.
    let raw = || String::from_utf8_lossy(&attribute.value);
    let value = attribute.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| raw());
    (!value.is_empty()).then(|| value.into())
}
