//! Reading the lines of a journal into a [`Recording`].

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::{Value, json, value::RawValue};

use super::{
    JournalError, Recording, StateMachineCall,
    format::{Header, Record, VERSION},
    lines::{LineEnd, LineReader},
    settings::BuiltInSettings,
    storage::{IN_MEMORY, Storage},
};
use crate::{Case, Json};

/// How every journal starts.
const MAGIC: &[u8] = br#"{"journal":{"version":"#;

impl Recording {
    /// Reads the journal at `path`, which a run may still be writing. Large outputs stay in the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, JournalError> {
        let journal = path.as_ref().display().to_string();
        Contents::of_file(path.as_ref())?.recording.ok_or(JournalError::NotBegun { journal })
    }

    /// Reads a journal from memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, JournalError> {
        let journal = IN_MEMORY.into();
        Contents::read(IN_MEMORY, bytes, None)?.recording.ok_or(JournalError::NotBegun { journal })
    }
}

/// What a journal holds, without a last line that was cut short.
#[derive(Default)]
pub(super) struct Contents {
    /// `None` until a machine has begun. What comes before that is written again from the start.
    pub recording: Option<Recording>,
    pub end: LineEnd,
}

impl Contents {
    pub(super) fn of(storage: &Storage) -> Result<Self, JournalError> {
        match storage {
            Storage::File(locked) => Self::of_file(&locked.path),
            Storage::Memory(buffer) => Self::read(IN_MEMORY, &buffer.to_vec()[..], None),
        }
    }

    fn of_file(path: &Path) -> Result<Self, JournalError> {
        let journal = path.display().to_string();
        let failed = |error| JournalError::Io { journal: journal.clone(), verb: "read", error };
        let lines = BufReader::with_capacity(256 * 1024, File::open(path).map_err(failed)?);
        let outputs = Arc::new(Mutex::new(File::open(path).map_err(failed)?));
        Self::read(&journal, lines, Some(&outputs))
    }

    fn read(
        journal: &str,
        mut from: impl BufRead,
        file: Option<&Arc<Mutex<File>>>,
    ) -> Result<Self, JournalError> {
        let unreadable = |error| JournalError::Io { journal: journal.into(), verb: "read", error };
        check_start(journal, from.fill_buf().map_err(unreadable)?)?;
        let (mut lines, mut section) = (LineReader::new(from), Section::Empty);
        while lines.advance().map_err(unreadable)? {
            let (number, in_file) = (lines.number, file.map(|file| (file, lines.start)));
            let line = lines.checked_line().map(|text| Line { journal, number, text, in_file });
            section = line.and_then(|line| section.read(line)).map_err(|problem| {
                JournalError::Damaged { journal: journal.into(), line: number, problem }
            })?;
        }
        Ok(match section {
            Section::Items(recording) if !recording.begin_times.is_empty() => {
                Self { recording: Some(*recording), end: lines.end }
            }
            _ => Self::default(),
        })
    }
}

/// Refuses another kind of file, and a version whose lines may be framed otherwise.
fn check_start(journal: &str, start: &[u8]) -> Result<(), JournalError> {
    if !start.starts_with(&MAGIC[..MAGIC.len().min(start.len())]) {
        return Err(JournalError::NotAJournal { journal: journal.into() });
    }
    let digits = start.iter().skip(MAGIC.len()).map_while(|&byte| char::from(byte).to_digit(10));
    match digits.take(9).fold(0, |version, digit| version * 10 + u64::from(digit)) {
        version if version > VERSION => {
            Err(JournalError::Version { journal: journal.into(), version })
        }
        _ => Ok(()),
    }
}

/// The first line, as the present format has it.
fn read_header(line: &str) -> serde_json::Result<Option<Box<Header>>> {
    let mut record: Value = serde_json::from_str(line)?;
    let Some(header) = record.get_mut("journal") else { return Ok(None) };
    if header["version"] == 1 {
        let mut settings = serde_json::from_value(header["settings"].take())?;
        header["runner"] = json!(BuiltInSettings::take_from_format_1(&mut settings)?);
        header["settings"] = json!(settings);
    }
    serde_json::from_value(header.take())
}

/// A line whose checksum is right.
#[derive(Clone, Copy)]
struct Line<'a> {
    journal: &'a str,
    number: u64,
    text: &'a str,
    /// The file that it is in, and its offset there.
    in_file: Option<(&'a Arc<Mutex<File>>, u64)>,
}

impl Line<'_> {
    /// `raw` is a part of the text.
    fn output(self, raw: &RawValue) -> Json {
        let within = (raw.get().as_ptr().addr() - self.text.as_ptr().addr()) as u64;
        let handle =
            self.in_file.and_then(|(file, at)| Json::in_file(file, at + within, raw.get().len()));
        handle.unwrap_or_else(|| raw.to_owned().into())
    }
}

/// Which part of a journal is being read.
enum Section {
    Empty,
    Cases(Box<Header>, Vec<Case<Json>>),
    Items(Box<Recording>),
}

impl Section {
    fn read(self, line: Line<'_>) -> Result<Self, String> {
        if let Self::Empty = self {
            let header = read_header(line.text).map_err(|error| error.to_string())?;
            return Ok(Self::Cases(header.ok_or("it is not a header")?, Vec::new()));
        }
        match serde_json::from_str(line.text) {
            Ok(record) => self.take(line, record, Ok),
            // A call that cannot be read matters to a replay alone.
            Err(unreadable) => {
                let record = serde_json::from_str(line.text).map_err(|error| error.to_string())?;
                self.take(line, record, |IgnoredAny| Err(unreadable.to_string()))
            }
        }
    }

    fn take<K>(
        self,
        line: Line<'_>,
        record: Record<'_, K>,
        read_call: impl FnOnce(K) -> Result<StateMachineCall, String>,
    ) -> Result<Self, String> {
        let (mut recording, record) = match (self, record) {
            (Self::Empty, _) => unreachable!("the header has been read"),
            (Self::Cases(header, mut cases), Record::Case(case)) => {
                cases.push(case);
                return Ok(Self::Cases(header, cases));
            }
            (Self::Cases(header, cases), record) => {
                let recording = Recording::new(line.journal, *header, cases);
                (Box::new(recording.map_err(|invalid| format!("before it, {invalid}"))?), record)
            }
            (Self::Items(recording), record) => (recording, record),
        };
        match record {
            Record::Begin(mut begin) => {
                if let (1, Some(settings)) = (recording.header.version, &mut begin.settings) {
                    // Format 1 repeats them here, but they cannot differ from the header's.
                    let _ = BuiltInSettings::take_from_format_1(settings);
                }
                recording.begin(&begin, line.number);
            }
            Record::Entry(mut entry) => {
                if let Some(call) = entry.call.take() {
                    let call = read_call(call);
                    #[cfg(feature = "sim")]
                    if let (Some(item), Ok(call), 1) =
                        (entry.item, &call, recording.begin_times.len())
                    {
                        recording.attempt_order.add(item, call);
                    }
                    recording.replay.check(entry.at, entry.item, call, line.number);
                }
                let output = entry.output.map(|raw| line.output(raw));
                recording.add_entry(entry, output)?;
            }
            Record::FileChanged(name) => {
                recording.header.files.insert(name, None);
            }
            Record::Concluded(concluded) if !recording.begin_times.is_empty() => {
                if concluded.variants.len() != recording.variants().len() {
                    return Err("it does not have one result for each variant".into());
                }
                recording.replay.conclude(line.number);
                recording.concluded = Some(*concluded);
            }
            _ => return Err("it is out of place".into()),
        }
        Ok(Self::Items(recording))
    }
}
