//! JSON layout that treats raw JSON like any other value, so that an outcome is written to the same
//! bytes whether its cases and outputs are typed or were read back as text.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::scanner::Scanner;

/// Writes `value` on one line.
pub(crate) fn compact(out: &mut Vec<u8>, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut Serializer::with_formatter(out, Layout::<false>::default()))
}

/// Writes `value` with a line for each member.
pub(crate) fn indented(out: impl Write, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut Serializer::with_formatter(out, Layout::<true>::default()))
}

/// Two spaces a level, or with `INDENT` off, no white space at all.
#[derive(Default)]
struct Layout<const INDENT: bool> {
    depth: usize,
    is_empty: bool,
}

/// A comma, a line break and indentation, of which `separate` writes a slice.
const BREAK: &[u8; 66] = b",\n                                                                ";

impl<const INDENT: bool> Layout<INDENT> {
    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: u8) -> io::Result<()> {
        (self.depth, self.is_empty) = (self.depth + 1, true);
        out.write_all(&[bracket])
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: u8) -> io::Result<()> {
        self.depth -= 1;
        if !std::mem::take(&mut self.is_empty) {
            self.separate(out, true)?;
        }
        out.write_all(&[bracket])
    }

    /// Starts a line, after a comma unless it is the `first`. Indentation stops at 32 levels.
    fn separate<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_empty = false;
        let end = if INDENT { BREAK.len().min(2 + 2 * self.depth) } else { 1 };
        out.write_all(&BREAK[usize::from(first)..end])
    }
}

impl<const INDENT: bool> Formatter for Layout<INDENT> {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b'[')
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b']')
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.separate(out, first)
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b'{')
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b'}')
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.separate(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(if INDENT { b": " } else { b":" })
    }

    fn write_raw_fragment<W: ?Sized + Write>(&mut self, out: &mut W, json: &str) -> io::Result<()> {
        let json = json.trim_ascii();
        if !json.starts_with(['[', '{']) {
            return out.write_all(json.as_bytes());
        }
        for token in Scanner::new(json).map(str::as_bytes) {
            let byte = token[0];
            if self.is_empty && !matches!(byte, b']' | b'}') {
                self.separate(out, true)?;
            }
            match byte {
                b'[' | b'{' => self.open(out, byte)?,
                b']' | b'}' => self.close(out, byte)?,
                b',' => self.separate(out, false)?,
                b':' => self.begin_object_value(out)?,
                _ => out.write_all(token)?,
            }
        }
        Ok(())
    }
}
