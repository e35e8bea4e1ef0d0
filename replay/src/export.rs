//! The export format: a heading, one JSON line for each event, and the end of the chain. The stream
//! of the job's files follows in the same way.
//!
//! An export is pure ASCII and its hashes cover each payload's meaning, not its spelling. It thus
//! survives PowerShell's `>`, a Windows editor and `jq -c`.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use machine::files::Files;
use machine::{JobId, Millis};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use store::{Chain, Defect, FIRST_WITH_FILES, FORMAT, Hash, Kind, Log, Record, StreamName};

use crate::{BadExport, Error};

/// The most bytes in an event's line. The largest event is the one with the answer.
const LINE_LIMIT: u64 = 256 << 20;
const LINE_LIMIT_MIB: u64 = LINE_LIMIT >> 20;
/// A file of another kind is refused after this much.
const HEADING_LIMIT: u64 = 4096;
/// A line's memory doubles from this, and so never outgrows the limit.
const BUFFER: usize = 8 << 10;

#[derive(Serialize, Deserialize)]
struct Heading {
    format: u64,
    stream: StreamName,
}

/// One event. `P` is the payload: spelled as it is stored on the way out, and parsed on the way in.
#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct Line<P> {
    seq: u64,
    at: Millis,
    kind: Kind,
    #[serialize_always]
    payload: Option<P>,
    /// Given only in place of a pruned payload.
    digest: Option<Hash>,
    hash: Hash,
}

#[derive(Serialize, Deserialize)]
struct Footing {
    end: Chain,
}

/// Writes a job's events as they are stored, and checks each against its chain.
pub fn export(log: &Log, job: &JobId, out: &mut dyn Write) -> Result<(), Error> {
    let format = export_stream(log, &StreamName::of_job(job), out)?;
    // An older job's export stays as its own release wrote it.
    if format >= FIRST_WITH_FILES.into() && log.view(&job.files())?.is_some() {
        export_stream(log, &StreamName::of(&job.files()), out)?;
    }
    Ok(())
}

/// Returns the format that the stream was written in.
fn export_stream(log: &Log, stream: &StreamName, out: &mut dyn Write) -> Result<u64, Error> {
    let mut stored = log.records(stream.clone());
    let mut chain = Chain::new(stream);
    let mut next_checked = || -> Result<Option<Record>, Error> {
        let Some(record) = stored.next().transpose()? else {
            return Ok(None);
        };
        chain
            .check(&record)
            .map_err(|flaw| stored.flawed(record.seq, flaw.into()))?;
        Ok(Some(record))
    };
    write_export(
        stream,
        std::iter::from_fn(|| next_checked().transpose()),
        out,
    )
}

/// Returns the format in its heading.
pub(crate) fn write_export(
    stream: &StreamName,
    records: impl Iterator<Item = Result<Record, Error>>,
    out: &mut dyn Write,
) -> Result<u64, Error> {
    let mut end = Chain::new(stream);
    let mut format = 0;
    for record in records {
        let record = record?;
        if record.seq == 0 {
            let heading = Heading::of(stream, &record);
            write_line(out, &heading)?;
            format = heading.format;
        }
        end = Chain::ending_in(&record);
        write_line(out, &Line::of(record).map_err(io::Error::from)?)?;
    }
    write_line(out, &Footing { end })?;
    Ok(format)
}

impl Heading {
    /// It has the format that the stream was written in, so an export is the same in every release.
    fn of(stream: &StreamName, start: &Record) -> Self {
        let payload = start.payload.as_deref().and_then(|json| json.parse().ok());
        Self {
            format: store::format_of(&payload.unwrap_or_default()),
            stream: stream.clone(),
        }
    }
}

impl Line<Box<RawValue>> {
    fn of(record: Record) -> serde_json::Result<Self> {
        Ok(Self {
            seq: record.seq,
            at: record.at,
            kind: record.kind,
            digest: record.payload.is_none().then_some(record.digest),
            payload: record.payload.map(RawValue::from_string).transpose()?,
            hash: record.hash,
        })
    }
}

impl Line<Value> {
    fn into_record(self) -> Result<Record, BadExport> {
        let payload = self.payload.map(store::canonical);
        let digest = payload.as_deref().map(Hash::of).or(self.digest);
        Ok(Record {
            seq: self.seq,
            at: self.at,
            kind: self.kind,
            payload,
            digest: digest.ok_or(BadExport::Event {
                seq: self.seq,
                defect: Defect::NoPayload,
            })?,
            hash: self.hash,
        })
    }
}

/// Writes one line of JSON in ASCII.
pub(crate) fn write_line(out: &mut dyn Write, value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string(value).map_err(io::Error::from)?;
    Ok(writeln!(out, "{}", Ascii(&json))?)
}

/// JSON, with every character outside ASCII escaped.
struct Ascii<'a>(&'a str);

impl fmt::Display for Ascii<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let Some((place, other)) = rest.char_indices().find(|(_, c)| !c.is_ascii()) {
            f.write_str(&rest[..place])?;
            for unit in other.encode_utf16(&mut [0; 2]) {
                write!(f, "\\u{unit:04x}")?;
            }
            rest = &rest[place + other.len_utf8()..];
        }
        f.write_str(rest)
    }
}

/// An export that is copied out of a bug report has these around it.
fn is_fence(line: &str) -> bool {
    ["```", "~~~"]
        .iter()
        .any(|fence| line.trim_start().starts_with(fence))
}

/// Reads an export line by line, in any encoding that a byte order mark names.
pub(crate) struct Reader {
    /// What errors call the export.
    file: String,
    lines: BufReader<DecodeReaderBytes<Box<dyn Read + Send>, Vec<u8>>>,
    /// The stream that is being read, once its heading is.
    stream: Option<StreamName>,
    /// The number of the line that was read last, from 1.
    line_number: u64,
    has_read_footing: bool,
}

impl Reader {
    /// Reads the heading, and returns the stream that it names.
    pub(crate) fn open(
        file: String,
        bytes: Box<dyn Read + Send>,
    ) -> Result<(StreamName, Self), Error> {
        let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
        let mut reader = Self {
            file,
            lines: BufReader::with_capacity(BUFFER, text),
            stream: None,
            line_number: 0,
            has_read_footing: false,
        };
        match reader.read_heading() {
            Ok(heading) => {
                reader.stream = Some(heading.stream.clone());
                Ok((heading.stream, reader))
            }
            Err(problem) => Err(reader.error(problem)),
        }
    }

    /// The next event, or nothing once the footing has confirmed `chain`.
    pub(crate) fn next_record(&mut self, chain: &Chain) -> Result<Option<Record>, Error> {
        self.read_record(chain)
            .map_err(|problem| self.error(problem))
    }

    /// Passes over lines up to the heading of `stream`, and says whether there is one.
    pub(crate) fn skip_to(&mut self, stream: &StreamName) -> Result<bool, Error> {
        while let Some(text) =
            (self.read_line(LINE_LIMIT)).map_err(|problem| self.error(problem))?
        {
            if text.len() as u64 <= HEADING_LIMIT
                && serde_json::from_str::<Heading>(&text).is_ok_and(|next| next.stream == *stream)
            {
                self.stream = Some(stream.clone());
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The error for a problem on the line that was read last.
    pub(crate) fn error(&self, problem: BadExport) -> Error {
        Error::Export {
            file: self.file.clone(),
            line: self.line_number,
            problem,
        }
    }

    fn read_heading(&mut self) -> Result<Heading, BadExport> {
        let text = self.read_line(HEADING_LIMIT)?.ok_or(BadExport::Empty)?;
        // A newer heading may have another shape, so its format is read before the rest.
        let heading: Value = serde_json::from_str(&text).unwrap_or_default();
        if let Some(format) = heading["format"].as_u64()
            && format > FORMAT.into()
        {
            return Err(BadExport::Newer(format));
        }
        Heading::deserialize(heading).map_err(|_| BadExport::NoHeading {
            limit_mib: LINE_LIMIT_MIB,
        })
    }

    fn read_record(&mut self, chain: &Chain) -> Result<Option<Record>, BadExport> {
        if self.has_read_footing {
            return Ok(None);
        }
        let text = self.read_line(LINE_LIMIT)?.ok_or(BadExport::EndsEarly)?;
        if text.len() as u64 == LINE_LIMIT && !text.ends_with('\n') {
            return Err(BadExport::LineTooLong {
                limit_mib: LINE_LIMIT_MIB,
            });
        }
        let text = text.trim_end();
        let not_an_event = match serde_json::from_str::<Line<Value>>(text) {
            Ok(line) => return line.into_record().map(Some),
            Err(error) => error,
        };

        // The only other line that an export has is its last.
        match serde_json::from_str::<Footing>(text) {
            Ok(footing) if footing.end != *chain => Err(BadExport::EventsMissing),
            Ok(_) if !self.is_at_end_or_files()? => Err(BadExport::MoreAfterEnd),
            Ok(_) => {
                self.has_read_footing = true;
                Ok(None)
            }
            Err(_) if not_an_event.is_eof() => Err(BadExport::LineCutShort),
            Err(_) => Err(BadExport::NotAnEvent(not_an_event)),
        }
    }

    /// Whether nothing follows a footing but, once, the stream of the job's files.
    fn is_at_end_or_files(&mut self) -> Result<bool, BadExport> {
        let Some(text) = self.read_line(HEADING_LIMIT)? else {
            return Ok(true);
        };
        let next = serde_json::from_str::<Heading>(&text).map(|next| next.stream);
        Ok(next
            .ok()
            .zip(self.stream.as_ref())
            .is_some_and(|(next, own)| {
                next.id::<Files>().is_some() && next.subject() == own.subject() && next != *own
            }))
    }

    /// The next line that is neither blank nor a Markdown fence, or its first `limit` bytes.
    fn read_line(&mut self, limit: u64) -> Result<Option<String>, BadExport> {
        loop {
            self.line_number += 1;
            let mut text = String::with_capacity(BUFFER);
            match self.lines.by_ref().take(limit).read_line(&mut text) {
                Ok(0) => return Ok(None),
                Ok(_) if text.trim().is_empty() || is_fence(&text) => {}
                Ok(_) => return Ok(Some(text)),
                Err(error) => return Err(BadExport::Unreadable(error)),
            }
        }
    }
}
