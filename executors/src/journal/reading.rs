//! Reading the lines of a journal into a [`Recording`].

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{
    Call, JournalError, Recording,
    format::{Header, Record, VERSION},
    lines::{Chain, Lines},
};
use crate::{Case, Json};

/// How every journal starts.
const MAGIC: &[u8] = br#"{"journal":{"version":"#;

/// All that a store holds: perhaps a recording, and then perhaps a torn line.
pub(super) struct Reading {
    pub journal: String,
    /// `None` until a machine has begun. What comes before that is written again from the start.
    pub recording: Option<Recording>,
    /// Where the last whole line ends, and the checksum there.
    pub end: (u64, Chain),
}

impl Reading {
    pub(super) fn of_file(path: &Path) -> Result<Self, JournalError> {
        let journal = path.display().to_string();
        let failed = |error| JournalError::Io { journal: journal.clone(), verb: "read", error };
        let lines = BufReader::with_capacity(256 * 1024, File::open(path).map_err(failed)?);
        let outputs = Arc::new(Mutex::new(File::open(path).map_err(failed)?));
        Self::of(journal, lines, Some(&outputs))
    }

    pub(super) fn of_bytes(bytes: &[u8]) -> Result<Self, JournalError> {
        Self::of("(in memory)".into(), bytes, None)
    }

    pub(super) fn begun(self) -> Result<Recording, JournalError> {
        self.recording.ok_or(JournalError::NotBegun { journal: self.journal })
    }

    fn of(
        journal: String,
        mut from: impl BufRead,
        file: Option<&Arc<Mutex<File>>>,
    ) -> Result<Self, JournalError> {
        let unreadable = |error| JournalError::Io { journal: journal.clone(), verb: "read", error };
        check_start(&journal, from.fill_buf().map_err(unreadable)?)?;
        let (mut lines, mut state) = (Lines::new(from), State::Empty);
        while lines.advance().map_err(unreadable)? {
            let (number, place) = (lines.number, file.map(|file| (file, lines.span.0)));
            let read = lines
                .unseal()
                .and_then(|text| state.read(Line { journal: &journal, number, text, place }));
            state = read.map_err(|problem| JournalError::Damaged {
                journal: journal.clone(),
                line: number,
                problem,
            })?;
        }
        Ok(match state {
            State::Items(recording) if !recording.anchors.is_empty() => {
                Self { journal, recording: Some(*recording), end: (lines.span.1, lines.chain) }
            }
            _ => Self { journal, recording: None, end: Default::default() },
        })
    }
}

/// Refuses another kind of file, and a version whose very lines may be framed otherwise.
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

/// A line whose checksum is right.
#[derive(Clone, Copy)]
struct Line<'a> {
    journal: &'a str,
    number: u64,
    text: &'a str,
    /// The file that it is in, and its offset there.
    place: Option<(&'a Arc<Mutex<File>>, u64)>,
}

impl Line<'_> {
    /// `raw` is a part of the text.
    fn output(self, raw: &RawValue) -> Json {
        let within = (raw.get().as_ptr().addr() - self.text.as_ptr().addr()) as u64;
        let handle =
            self.place.and_then(|(file, at)| Json::in_file(file, at + within, raw.get().len()));
        handle.unwrap_or_else(|| raw.to_owned().into())
    }
}

/// Which part of a journal is being read.
enum State {
    Empty,
    Cases(Box<Header>, Vec<Case<Json>>),
    Items(Box<Recording>),
}

impl State {
    fn read(self, line: Line<'_>) -> Result<Self, String> {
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
        read_call: impl FnOnce(K) -> Result<Call, String>,
    ) -> Result<Self, String> {
        let (mut recording, record) = match (self, record) {
            (Self::Empty, Record::Journal(header)) => return Ok(Self::Cases(header, Vec::new())),
            (Self::Empty, _) => return Err("it is not a header".into()),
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
            Record::Begin(begin) => recording.begin(&begin, line.number),
            Record::Entry(mut entry) => {
                if let Some(call) = entry.call.take() {
                    recording.replay.check(entry.at, entry.item, read_call(call), line.number);
                }
                let output = entry.output.map(|raw| line.output(raw));
                recording.enter(entry, output)?;
            }
            Record::Concluded(concluded) if !recording.anchors.is_empty() => {
                recording.replay.conclude(line.number);
                recording.concluded = Some(*concluded);
            }
            _ => return Err("it is out of place".into()),
        }
        Ok(Self::Items(recording))
    }
}
