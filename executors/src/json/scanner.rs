//! The tokens of JSON text that is known to be valid.

/// Yields each string, word, number and punctuation mark, without the white space between them.
pub(crate) struct Scanner<'a> {
    rest: &'a str,
    depth: usize,
    /// How deep arrays and objects have nested so far.
    pub deepest: usize,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(json: &'a str) -> Self {
        Self { rest: json, depth: 0, deepest: 0 }
    }
}

impl<'a> Iterator for Scanner<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_ascii_start();
        let (bytes, mut length) = (text.as_bytes(), 1);
        match bytes.first()? {
            b'[' | b'{' => {
                self.depth += 1;
                self.deepest = self.deepest.max(self.depth);
            }
            b']' | b'}' => self.depth -= 1,
            b',' | b':' => {}
            b'"' => {
                while bytes[length] != b'"' {
                    length += if bytes[length] == b'\\' { 2 } else { 1 };
                }
                length += 1;
            }
            _ => {
                let is_end = |byte: &u8| matches!(byte, b',' | b']' | b'}' | ..=b' ');
                length = bytes.iter().position(is_end).unwrap_or(bytes.len());
            }
        }
        let (token, rest) = text.split_at(length);
        self.rest = rest;
        Some(token)
    }
}
