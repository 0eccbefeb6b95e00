//! The framing of a journal: each line is a JSON object that ends in a checksum.
//!
//! The checksum is the CRC-32 of every line so far, up to its own checksum property, so a line that
//! was changed, lost, repeated or moved is found where that happened.

use std::io::{self, BufRead, Read};

/// The longest line, which bounds an output.
pub(super) const MAX_LINE: usize = 1 << 30;

const SEAL: &[u8; SEAL_LENGTH] = br#","crc":"00000000"}"#;
const SEAL_LENGTH: usize = 18;

/// The checksum so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chain(u32);

impl Chain {
    /// The end of a line that starts with `body`.
    fn seal(&mut self, body: &[u8]) -> [u8; SEAL_LENGTH] {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.0);
        hasher.update(body);
        self.0 = hasher.finalize();
        let mut seal = *SEAL;
        for (digit, place) in seal.iter_mut().rev().skip(r#""}"#.len()).zip(0..8) {
            *digit = b"0123456789abcdef"[(self.0 >> (4 * place)) as usize % 16];
        }
        seal
    }

    /// Makes a line of the object that starts at `start` in `buffer`.
    pub(super) fn close(&mut self, buffer: &mut Vec<u8>, start: usize) -> io::Result<()> {
        buffer.pop();
        if buffer.len() - start + SEAL_LENGTH >= MAX_LINE {
            return Err(io::Error::other("a record is larger than the limit of 1 GiB"));
        }
        let seal = self.seal(&buffer[start..]);
        buffer.extend(seal);
        buffer.push(b'\n');
        Ok(())
    }
}

/// Reads whole lines and checks them.
pub(super) struct Lines<R> {
    from: R,
    /// The latest line, as it was read.
    line: Vec<u8>,
    /// Its number, from 1.
    pub number: u64,
    /// Where it starts and, if it is whole, where it ends.
    pub span: (u64, u64),
    pub chain: Chain,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(from: R) -> Self {
        Self { from, line: Vec::new(), number: 0, span: (0, 0), chain: Chain::default() }
    }

    /// Reads a line, and says whether there was a whole one. A last line with no end is torn.
    pub(super) fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        let length = (&mut self.from).take(MAX_LINE as u64).read_until(b'\n', &mut self.line)?;
        // One that is too long is not torn but damaged, as `unseal` will say.
        let is_whole = self.line.ends_with(b"\n") || length == MAX_LINE;
        self.number += 1;
        self.span = (self.span.1, self.span.1 + if is_whole { length as u64 } else { 0 });
        Ok(is_whole)
    }

    /// The latest line as an object with no checksum, or what is wrong with it.
    pub(super) fn unseal(&mut self) -> Result<&str, String> {
        if !self.line.ends_with(b"\n") {
            return Err("it is longer than the limit of 1 GiB".into());
        }
        let parts = self.line.trim_ascii_end().split_last_chunk();
        let (body, _) = parts
            .filter(|&(body, seal)| self.chain.seal(body) == *seal)
            .ok_or("its checksum is wrong")?;
        self.line.truncate(body.len());
        self.line.push(b'}');
        str::from_utf8(&self.line).map_err(|error| error.to_string())
    }
}
