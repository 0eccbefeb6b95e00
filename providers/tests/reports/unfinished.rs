//! Reports of a run that has not ended.

use std::convert::identity;

use quick_junit::TestCaseStatus;
use serde_json::{Value, json};
use trialrun_providers::report::{self, Format};

use crate::{
    html::block,
    runs::{PROMPTS, Run, prompts, sums, unfinished},
    tables::junit,
    written,
};

/// Each with how far it is. Every finished trial of the first two has passed.
fn runs() -> [(Run, &'static str); 4] {
    let variants = || prompts(&PROMPTS, None, identity);
    [
        (unfinished(sums(0, []), 30), "30 of 240 trials"),
        (unfinished(sums(0, []), 0), "0 of 240 trials"),
        (unfinished(variants(), 30), "120 of 1,600 trials"),
        (unfinished(variants(), 0), "0 of 1,600 trials"),
    ]
}

#[test]
fn every_report_says_how_far_the_run_is_and_gives_no_verdict() {
    for (run, how_far) in runs() {
        let said = format!("{how_far} finished so far, so there is no verdict");
        for format in [Format::Html, Format::Junit, Format::Markdown] {
            let text = written(format, &run);
            assert!(text.contains(&said) && !text.contains("shard"), "{format:?}, {how_far}");
        }
        let markdown = written(Format::Markdown, &run);
        assert!(markdown.starts_with("## Unfinished: "), "{markdown}");
        assert!(!markdown.contains("on these cases") && !markdown.contains("pass^"), "{markdown}");
    }
}

#[test]
fn no_test_of_its_junit_is_green_and_one_is_red() {
    for (run, how_far) in runs() {
        let report = junit(&run);
        assert_eq!(
            (report.test_suites[0].tests, report.test_suites[0].errors),
            (1, 1),
            "{how_far}"
        );
        let mut tests = report.test_suites.iter().flat_map(|suite| &suite.test_cases);
        assert!(tests.all(|it| !matches!(it.status, TestCaseStatus::Success { .. })), "{how_far}");
    }
}

#[test]
fn its_variants_are_listed_with_no_links_to_pages_that_are_not_yet_written() {
    let (run, mut page) = (unfinished(prompts(&PROMPTS, None, identity), 0), Vec::new());
    report::linked_page(&run, |name| name.into(), &mut page).unwrap();
    let page = block(&String::from_utf8(page).unwrap(), "variants");
    assert_eq!(page["variants"][0]["link"], Value::Null);
    assert_eq!(page["table"]["rows"][0]["cells"], json!(["main", "no trial", ""]));
}
