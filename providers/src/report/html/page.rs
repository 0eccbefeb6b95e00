//! Puts a page together from its template, styles, script and data.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

const PAGE: &str = include_str!("../page/page.html");
const STYLES: [&str; 7] = [
    include_str!("../page/page.css"),
    include_str!("../page/verdict.css"),
    include_str!("../page/charts.css"),
    include_str!("../page/cases.css"),
    include_str!("../page/panel.css"),
    include_str!("../page/content.css"),
    include_str!("../page/variants.css"),
];
/// Each after those that it imports.
const MODULES: [&str; 24] = [
    include_str!("../page/dom.js"),
    include_str!("../page/controls.js"),
    include_str!("../page/address.js"),
    include_str!("../page/masthead.js"),
    include_str!("../page/interval.js"),
    include_str!("../page/charts.js"),
    include_str!("../page/json.js"),
    include_str!("../page/markdown.js"),
    include_str!("../page/conversation.js"),
    include_str!("../page/value.js"),
    include_str!("../page/text.js"),
    include_str!("../page/marks.js"),
    include_str!("../page/trial.js"),
    include_str!("../page/panel.js"),
    include_str!("../page/details.js"),
    include_str!("../page/filter.js"),
    include_str!("../page/grid.js"),
    include_str!("../page/reader.js"),
    include_str!("../page/cases.js"),
    include_str!("../page/sections.js"),
    include_str!("../page/run.js"),
    include_str!("../page/variants.js"),
    include_str!("../page/comparison.js"),
    include_str!("../page/main.js"),
];

/// Writes the page around the [`block`]s that `data` writes. The headline is for browsers that run
/// no script.
pub(super) fn write<W: Write>(
    headline: &str,
    out: &mut W,
    data: impl Fn(&mut W) -> io::Result<()>,
) -> io::Result<()> {
    // A browser hashes the text after it has made every line end a line feed.
    let unix = |text: &str| text.replace("\r\n", "\n");
    let script = MODULES.map(|module| without_imports(&unix(module)).to_owned()).concat();
    let style = unix(&STYLES.concat());
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    for (index, part) in PAGE.split("@@").enumerate() {
        match part {
            text if index % 2 == 0 => out.write_all(text.as_bytes()),
            "style-hash" => write!(out, "{}", hash(&style)),
            "script-hash" => write!(out, "{}", hash(&script)),
            "style" => write!(out, "<style>{style}</style>"),
            "script" => write!(out, "<script type=\"module\">{script}</script>"),
            "headline" => write!(out, "{}", headline.replace('&', "&amp;").replace('<', "&lt;")),
            _ => data(out),
        }?;
    }
    Ok(())
}

/// The modules become one, in which what they import from each other is already in scope.
fn without_imports(module: &str) -> &str {
    module.rsplit_once(".js\";\n").map_or(module, |(_, body)| body)
}

/// Writes an element that holds `value` as JSON, which browsers never run.
pub(super) fn block(id: &str, value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "<script type=\"application/json\" id=\"{id}-data\">{}</script>", json(value)?)
}

/// JSON with no `<` in it, which is all that could end a [`block`].
pub(super) fn json(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', r"\u003c"))
}
