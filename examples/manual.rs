//! Makes each Rust block of the README and the manual a doctest. A test in
//! `cli/tests/cli/manual.rs` finds a page that is missing here.

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../", $path))]
            mod $name {}
        )+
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
    project: "docs/project.md",
    reports: "docs/reports.md",
    simulation: "docs/simulation.md",
    verdicts: "docs/verdicts.md",
}
