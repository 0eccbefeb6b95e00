//! The framing of a journal: each line is a JSON object that ends in a checksum.
//!
//! The checksum is the CRC-32 of every line so far, up to its own checksum property, so a line that
//! was changed, lost, repeated or moved is found where that happened.

use std::{
    io::{self, BufRead, Read},
    ops::Range,
};

/// The longest line, which bounds an output.
pub(super) const MAX_LINE: usize = 1 << 30;

const SUFFIX_LENGTH: usize = 18;
const EMPTY_SUFFIX: [u8; SUFFIX_LENGTH] = *br#","crc":"00000000"}"#;
const DIGITS: Range<usize> = 8..16;

/// The checksum so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Checksum(u32);

/// Where a line ends, and the checksum there.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LineEnd {
    pub offset: u64,
    pub checksum: Checksum,
}

impl Checksum {
    /// Adds `body`, and gives the end of the line that starts with it.
    fn next_suffix(&mut self, body: &[u8]) -> [u8; SUFFIX_LENGTH] {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.0);
        hasher.update(body);
        self.0 = hasher.finalize();
        let mut suffix = EMPTY_SUFFIX;
        hex::encode_to_slice(self.0.to_be_bytes(), &mut suffix[DIGITS]).expect("eight digits fit");
        suffix
    }

    /// Adds the checksum and a line break to the object that starts at `start` in `buffer`.
    pub(super) fn end_line(&mut self, buffer: &mut Vec<u8>, start: usize) -> io::Result<()> {
        buffer.pop();
        if buffer.len() - start + SUFFIX_LENGTH >= MAX_LINE {
            return Err(io::Error::other("a record is larger than the limit of 1 GiB"));
        }
        let suffix = self.next_suffix(&buffer[start..]);
        buffer.extend(suffix);
        buffer.push(b'\n');
        Ok(())
    }
}

/// Reads whole lines and checks them.
pub(super) struct LineReader<R> {
    from: R,
    /// The latest line, as it was read.
    line: Vec<u8>,
    /// Its number, from 1.
    pub number: u64,
    /// Where it starts.
    pub start: u64,
    /// The end of the last whole line.
    pub end: LineEnd,
}

impl<R: BufRead> LineReader<R> {
    pub(super) fn new(from: R) -> Self {
        Self { from, line: Vec::new(), number: 0, start: 0, end: LineEnd::default() }
    }

    /// Reads a line, and says whether there was a whole one. A crash may cut the last one short.
    pub(super) fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        let length = (&mut self.from).take(MAX_LINE as u64).read_until(b'\n', &mut self.line)?;
        // One that is too long is damaged, as `checked_line` will say.
        let is_whole = self.line.ends_with(b"\n") || length == MAX_LINE;
        self.number += 1;
        self.start = self.end.offset;
        self.end.offset += if is_whole { length as u64 } else { 0 };
        Ok(is_whole)
    }

    /// The latest line as an object with no checksum, or what is wrong with it.
    pub(super) fn checked_line(&mut self) -> Result<&str, String> {
        if !self.line.ends_with(b"\n") {
            return Err("it is longer than the limit of 1 GiB".into());
        }
        let parts = self.line.trim_ascii_end().split_last_chunk();
        let (body, _) = parts
            .filter(|&(body, suffix)| self.end.checksum.next_suffix(body) == *suffix)
            .ok_or("its checksum is wrong")?;
        self.line.truncate(body.len());
        self.line.push(b'}');
        str::from_utf8(&self.line).map_err(|error| error.to_string())
    }
}
