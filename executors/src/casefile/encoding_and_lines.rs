//! The text of a case file: its encoding, its line numbers, and the limit on a row's size.

use std::borrow::Cow;

use super::error::FileError;

const MAX_CASE_MIB: usize = 16;

/// The text of a file, with `\n` for every line end.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, FileError> {
    let (mut text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    for end in ["\r\n", "\r"] {
        if text.contains('\r') {
            text = text.replace(end, "\n").into();
        }
    }
    if malformed {
        let line = LineCounter::new(&text).at(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        let cause = format!("this is not {} text; save the file as UTF-8", encoding.name());
        return Err(FileError::at(line, cause));
    }
    Ok(text)
}

pub(super) fn check_size(row: &str) -> Result<(), String> {
    if row.len() > MAX_CASE_MIB << 20 {
        return Err(format!("the case has {} bytes; the limit is {MAX_CASE_MIB} MiB", row.len()));
    }
    Ok(())
}

/// Turns rising offsets into line numbers, in one pass over the text.
pub(super) struct LineCounter<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> LineCounter<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    pub(super) fn at(&mut self, offset: usize) -> usize {
        self.line += self.text[self.offset..offset].iter().filter(|&&byte| byte == b'\n').count();
        self.offset = offset;
        self.line
    }
}
