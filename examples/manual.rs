//! Makes each Rust block of the README and the manual a doctest.

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../", $path))]
            mod $name {}
        )+

        #[test]
        fn every_page_with_rust_in_it_is_listed() {
            for entry in std::fs::read_dir("../docs").unwrap().map(Result::unwrap) {
                let path = format!("docs/{}", entry.file_name().display());
                let has_rust = std::fs::read_to_string(entry.path()).is_ok_and(|page| page.contains("```rust"));
                assert!(!has_rust || [$($path),+].contains(&&*path), "{path} is not listed");
            }
        }
    };
}

pages! {
    readme: "README.md",
    cases: "docs/cases.md",
    chat: "docs/chat.md",
    checks: "docs/checks.md",
    fuzzing: "docs/fuzzing.md",
    guide: "docs/guide.md",
    journal: "docs/journal.md",
    langfuse: "docs/langfuse.md",
    meai: "docs/meai.md",
    processes: "docs/processes.md",
    reports: "docs/reports.md",
    simulation: "docs/simulation.md",
    verdicts: "docs/verdicts.md",
}
