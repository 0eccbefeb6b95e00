//! Finding given values in a text: whole or in pieces, escaped or encoded.

use std::{collections::BTreeSet, ops::Range};

use aho_corasick::AhoCorasick;
use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};

use super::{LONG_PIECE, SHORTEST, escapes, merged};

/// The values are cut into blocks of this many bytes, so that any piece holds a whole block.
const BLOCK: usize = SHORTEST / 2;

/// Searches for the blocks, and then compares the bytes on both sides of each one that it finds.
pub(super) struct Values {
    blocks: AhoCorasick,
    /// By the number of the block's pattern.
    surroundings: Vec<Surroundings>,
}

/// As much of a value before and after one of its blocks as a piece can need.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Surroundings {
    bytes: Box<[u8]>,
    /// Where the block starts in `bytes`.
    block: usize,
}

impl Values {
    /// Each of `values` and of their lines that has at least `shortest` bytes, if there is one.
    pub(super) fn new(shortest: usize, values: &[&str]) -> Option<Self> {
        let lines = values.iter().flat_map(|value| value.lines().chain([*value])).map(str::trim);
        let plain = lines.map(Vec::from).filter(|line| line.len() >= shortest.max(BLOCK));
        let whole = values.iter().map(|value| value.trim()).filter(|it| it.len() >= SHORTEST);
        let mut all = BTreeSet::new();
        for spelling in BTreeSet::from_iter(plain.chain(whole.flat_map(other_spellings))) {
            for start in (0..=spelling.len() - BLOCK).step_by(BLOCK) {
                let block = start.min(LONG_PIECE - BLOCK);
                let bytes = spelling[start - block..spelling.len().min(start + LONG_PIECE)].into();
                all.insert(Surroundings { bytes, block });
            }
        }
        let blocks = AhoCorasick::new(all.iter().map(|it| &it.bytes[it.block..][..BLOCK]));
        let blocks = blocks.expect("secrets are far too short to exceed its limits");
        (!all.is_empty()).then(|| Self { blocks, surroundings: Vec::from_iter(all) })
    }

    /// Where `text` has a whole value, or at least `piece` bytes of one in a row.
    pub(super) fn find(&self, text: &[u8], piece: usize) -> Vec<Range<usize>> {
        self.find_in_layers(text, piece, escapes::MOST_LAYERS)
    }

    fn find_in_layers(&self, text: &[u8], piece: usize, layers: usize) -> Vec<Range<usize>> {
        let plain = (layers > 0).then(|| escapes::undo(text)).flatten();
        let mut found =
            plain.map(|plain| self.find_in_layers(&plain, piece, layers - 1)).unwrap_or_default();
        escapes::locate(text, &mut found);
        for hit in self.blocks.find_overlapping_iter(text) {
            let Surroundings { bytes, block } = &self.surroundings[hit.pattern()];
            let ((before, after), at) = (bytes.split_at(*block), hit.start());
            let start = at - common_length(text[..at].iter().rev(), before.iter().rev());
            let end = at + common_length(text[at..].iter(), after.iter());
            if end - start >= piece.min(bytes.len()) {
                // White space beside a piece belongs to the text as much as to the value.
                let start = end - text[start..end].trim_ascii_start().len();
                let end = start + text[start..end].trim_ascii_end().len();
                match found.last_mut() {
                    // A long stretch has many hits, and must not take memory for each.
                    Some(last) if (last.start..=last.end).contains(&start) => {
                        last.end = last.end.max(end)
                    }
                    _ => found.extend((start < end).then_some(start..end)),
                }
            }
        }
        merged(found)
    }
}

fn common_length<'a>(a: impl Iterator<Item = &'a u8>, b: impl Iterator<Item = &'a u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// `value` in hexadecimal, in Base64, as a form sends it, and with what looks like its escapes undone.
fn other_spellings(value: &str) -> Vec<Vec<u8>> {
    let hex: String = value.bytes().map(|byte| format!("{byte:02x}")).collect();
    let mut spellings = vec![hex.to_uppercase(), hex, value.replace(' ', "+")];
    // Base64 depends on where in a group of three bytes the value starts, as after `user:`. The
    // first and the last characters may also depend on its neighbours.
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], value.as_bytes()].concat();
        let own = (8 * offset).div_ceil(6)..8 * shifted.len() / 6;
        let alphabets = [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD];
        spellings.extend(alphabets.map(|it| it.encode(&shifted)[own.clone()].to_owned()));
    }
    let unescaped = escapes::undo(value.as_bytes()).filter(|it| it.len() >= SHORTEST);
    spellings.into_iter().map(Vec::from).chain(unescaped).collect()
}
