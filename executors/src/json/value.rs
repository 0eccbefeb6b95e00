//! JSON kept as text, in memory or in a journal.

use std::{
    borrow::Cow,
    fmt,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned, ser};
use serde_json::{Value, value::RawValue};

use super::scanner::Scanner;

/// Any JSON value, kept as the text it came in, so that numbers stay exact and keys stay in order.
///
/// As the output of a run with a journal, a large one moves out of memory once it is recorded and
/// becomes a handle into that file. Large outputs then take no memory.
#[derive(Clone)]
pub struct Json(TextLocation);

#[derive(Clone)]
enum TextLocation {
    Memory(Box<RawValue>),
    File(Arc<FileRange>),
}

struct FileRange {
    file: Arc<Mutex<File>>,
    offset: u64,
    length: usize,
}

impl Json {
    /// How deep the arrays and objects of a case, or of a worker's output, may nest.
    pub const MAX_DEPTH: usize = 100;

    /// The JSON form of `value`.
    pub fn new(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(Self::from)
    }

    /// The text. Only reading it from a journal can fail.
    pub fn text(&self) -> io::Result<Cow<'_, str>> {
        let range = match &self.0 {
            TextLocation::Memory(raw) => return Ok(raw.get().into()),
            TextLocation::File(range) => range,
        };
        let (mut file, mut bytes) = (range.file.lock(), vec![0; range.length]);
        file.seek(SeekFrom::Start(range.offset))?;
        file.read_exact(&mut bytes)?;
        String::from_utf8(bytes).map(Cow::Owned).map_err(io::Error::other)
    }

    /// The value as a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.text().map_err(serde_json::Error::io)?)
    }

    /// The value as a person would read it: the content of a string, or else the JSON text.
    pub fn plain(&self) -> io::Result<String> {
        let text = self.text()?;
        Ok(serde_json::from_str(&text).unwrap_or_else(|_| text.to_string()))
    }

    /// How deep its arrays and objects nest: 0 for any other value.
    pub fn depth(&self) -> io::Result<usize> {
        let text = self.text()?;
        let mut scanner = Scanner::new(&text);
        for _token in &mut scanner {}
        Ok(scanner.deepest)
    }

    /// A handle to the `length` bytes at `offset`, or `None` for a value small enough for memory.
    pub(crate) fn in_file(file: &Arc<Mutex<File>>, offset: u64, length: usize) -> Option<Self> {
        let range = || Arc::new(FileRange { file: file.clone(), offset, length });
        (length > 512).then(|| Self(TextLocation::File(range())))
    }
}

impl From<Box<RawValue>> for Json {
    fn from(raw: Box<RawValue>) -> Self {
        Self(TextLocation::Memory(raw))
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let TextLocation::Memory(raw) = &self.0 {
            return raw.serialize(serializer);
        }
        let text = self.text().map_err(ser::Error::custom)?;
        serde_json::from_str::<&RawValue>(&text).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(from).map(Self::from)
    }
}

/// White space and the order of keys make no difference.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        let values = || Some((self.parse::<Value>().ok()?, other.parse::<Value>().ok()?));
        matches!((self.text(), other.text()), (Ok(a), Ok(b)) if a == b)
            || values().is_some_and(|(a, b)| a == b)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            TextLocation::Memory(raw) => f.write_str(raw.get()),
            TextLocation::File(range) => write!(f, "<{} bytes of JSON in a journal>", range.length),
        }
    }
}
