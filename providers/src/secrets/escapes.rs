//! Undoing the escapes of JSON, Python, URLs and HTML, one layer at a time.

use std::{iter, ops::Range, sync::LazyLock};

use regex::bytes::Regex;

/// How many layers of escapes are undone, as for JSON inside a JSON string inside a URL.
pub(super) const MOST_LAYERS: usize = 8;

/// Each escape in `text`, with the character that it stands for.
fn escapes(text: &[u8]) -> impl Iterator<Item = (Range<usize>, Unescaped)> {
    let mut at = 0;
    iter::from_fn(move || {
        loop {
            let start = at + text[at..].iter().position(|byte| b"\\%&".contains(byte))?;
            at = start + 1;
            if let Some((length, unescaped)) = leading_escape(&text[start..]) {
                at = start + length;
                return Some((start..at, unescaped));
            }
        }
    })
}

enum Unescaped {
    Byte(u8),
    Char(char),
}

impl Unescaped {
    fn bytes(self, buffer: &mut [u8; 4]) -> &[u8] {
        match self {
            Self::Byte(byte) => {
                buffer[0] = byte;
                &buffer[..1]
            }
            Self::Char(character) => character.encode_utf8(buffer).as_bytes(),
        }
    }
}

/// The length and the meaning of the escape at the start of `text`, if there is one.
fn leading_escape(text: &[u8]) -> Option<(usize, Unescaped)> {
    use Unescaped::{Byte, Char};

    let hex = |digits: Range<usize>| number(text.get(digits)?, 16);
    Some(match text {
        [b'%', ..] => (3, Byte(hex(1..3)? as u8)),
        [b'\\', b'x', ..] => (4, Byte(hex(2..4)? as u8)),
        [b'\\', b'u', ..] => match char::from_u32(hex(2..6)?) {
            Some(character) => (6, Char(character)),
            None => {
                let pair = [hex(2..6)? as u16, hex(8..12)? as u16];
                (12, Char(char::decode_utf16(pair).next()?.ok()?))
            }
        },
        [b'\\', mark, ..] if mark.is_ascii_punctuation() => (2, Byte(*mark)),
        [b'\\', letter, ..] => {
            (2, Byte(b"\x08\t\n\x0c\r"[b"btnfr".iter().position(|it| it == letter)?]))
        }
        _ => {
            static ENTITY: LazyLock<Regex> = LazyLock::new(|| {
                Regex::new("^&#?[0-9A-Za-z]{1,7};").expect("the pattern is valid")
            });
            let length = ENTITY.find(text)?.len();
            let character = match &text[1..length - 1] {
                b"amp" => '&',
                b"apos" => '\'',
                b"gt" => '>',
                b"lt" => '<',
                b"quot" => '"',
                [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
                [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
                _ => return None,
            };
            (length, Char(character))
        }
    })
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// `text` with one layer of escapes undone, if it has any.
pub(super) fn undo(text: &[u8]) -> Option<Vec<u8>> {
    let (mut plain, mut end) = (Vec::new(), 0);
    for (escape, unescaped) in escapes(text) {
        plain.extend_from_slice(&text[end..escape.start]);
        plain.extend_from_slice(unescaped.bytes(&mut [0; 4]));
        end = escape.end;
    }
    (end > 0).then(|| {
        plain.extend_from_slice(&text[end..]);
        plain
    })
}

/// Turns `ranges` of what [`undo`] gives, which are apart and in order, into ranges of `text`.
pub(super) fn locate(text: &[u8], ranges: &mut [Range<usize>]) {
    let (mut escapes, mut saved) = (escapes(text).peekable(), 0);
    for offset in ranges.iter_mut().flat_map(|range| [&mut range.start, &mut range.end]) {
        while let Some((escape, unescaped)) = escapes.next_if(|it| it.0.start < *offset + saved) {
            saved += escape.len() - unescaped.bytes(&mut [0; 4]).len();
        }
        *offset += saved;
    }
}
