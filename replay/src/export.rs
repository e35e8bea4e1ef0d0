//! The export format: a heading, one JSON line for each event, and the end of the chain.
//!
//! An export is pure ASCII and its hashes cover each payload's meaning, not its spelling. It thus
//! survives PowerShell's `>`, a Windows editor and `jq -c`.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Read, Write};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use machine::Millis;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use store::{Chain, FORMAT, Hash, Kind, Log, Record, StreamName};

use crate::Error;

/// The most bytes in an event's line. The largest event is the one with the answer.
const LINE_LIMIT: u64 = 256 << 20;
/// A file of another kind is refused after this much.
const HEADING_LIMIT: u64 = 4096;
/// A line's memory doubles from this, and so never outgrows the limit.
const BUFFER: usize = 8 << 10;

#[derive(Serialize, Deserialize)]
struct Heading {
    format: u64,
    stream: StreamName,
}

#[derive(Serialize, Deserialize)]
struct Line<P> {
    seq: u64,
    at: Millis,
    kind: Kind,
    payload: Option<P>,
    /// Given only in place of a pruned payload.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<Hash>,
    hash: Hash,
}

#[derive(Serialize, Deserialize)]
struct Footing {
    end: Chain,
}

/// Writes a stream's events as they are stored.
pub fn export(log: &Log, stream: &StreamName, out: &mut dyn Write) -> Result<(), Error> {
    let (mut stored, mut chain) = (log.records(stream.clone()), Chain::new(stream));
    let checked = std::iter::from_fn(|| {
        Some(
            stored
                .next()?
                .and_then(|record| match chain.check(&record) {
                    Ok(()) => Ok(record),
                    Err(flaw) => Err(stored.flawed(record.seq, flaw)),
                }),
        )
    });
    write_export(stream, checked.map(|record| Ok(record?)), out)
}

/// The heading has the format that the stream was written in, so its export is the same in every release.
pub(crate) fn write_export(
    stream: &StreamName,
    records: impl Iterator<Item = Result<Record, Error>>,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let mut end = Chain::new(stream);
    for record in records {
        let Record {
            seq,
            at,
            kind,
            payload,
            digest,
            hash,
        } = record?;
        if seq == 0 {
            let start = payload
                .as_deref()
                .and_then(|json| json.parse().ok())
                .unwrap_or_default();
            write_line(
                out,
                &Heading {
                    format: store::format_of(&start),
                    stream: stream.clone(),
                },
            )?;
        }
        let payload = payload
            .map(RawValue::from_string)
            .transpose()
            .map_err(std::io::Error::from)?;
        write_line(
            out,
            &Line {
                seq,
                at,
                kind,
                digest: payload.is_none().then_some(digest),
                payload,
                hash,
            },
        )?;
        end = Chain {
            events: seq + 1,
            hash,
        };
    }
    write_line(out, &Footing { end })
}

/// Writes one line of JSON in ASCII.
pub(crate) fn write_line(out: &mut dyn Write, value: &impl Serialize) -> Result<(), Error> {
    Ok(writeln!(
        out,
        "{}",
        ascii(&serde_json::to_string(value).map_err(std::io::Error::from)?)
    )?)
}

/// The same JSON, with every other character escaped.
fn ascii(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_ascii() {
            escaped.push(c);
        } else {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        }
    }
    escaped
}

pub(crate) struct Reader {
    file: String,
    lines: BufReader<DecodeReaderBytes<Box<dyn Read + Send>, Vec<u8>>>,
    line: u64,
    ended: bool,
}

impl Reader {
    pub(crate) fn open(
        file: String,
        bytes: Box<dyn Read + Send>,
    ) -> Result<(StreamName, Self), Error> {
        let lines = BufReader::with_capacity(
            BUFFER,
            DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes),
        );
        let mut reader = Self {
            file,
            lines,
            line: 0,
            ended: false,
        };

        let text = reader
            .next_line(HEADING_LIMIT)?
            .ok_or_else(|| reader.error("the file is empty"))?;
        let heading: Value = serde_json::from_str(&text).unwrap_or_default();
        if let Some(newer) = heading["format"]
            .as_u64()
            .filter(|&format| format > FORMAT.into())
        {
            return Err(reader.error(format!(
                "it has format {newer}, and this pi-freebuff reads up to format {FORMAT}. Update pi-freebuff"
            )));
        }
        match Heading::deserialize(heading) {
            Ok(heading) => Ok((heading.stream, reader)),
            Err(_) => Err(reader.error(format!(
                "this is not the heading that `pi-freebuff export` writes. An export has a line for each event, of up to {} MiB",
                LINE_LIMIT >> 20
            ))),
        }
    }

    /// The next event, or nothing once the footing has confirmed `chain`.
    pub(crate) fn next_record(&mut self, chain: &Chain) -> Result<Option<Record>, Error> {
        if self.ended {
            return Ok(None);
        }
        let text = self
            .next_line(LINE_LIMIT)?
            .ok_or_else(|| self.error("the file ends early, so it was truncated"))?;
        if text.len() as u64 == LINE_LIMIT && !text.ends_with('\n') {
            return Err(self.error(format!(
                "the line is over the limit on one event, {} MiB",
                LINE_LIMIT >> 20
            )));
        }
        let text = text.trim_end();
        let error = match serde_json::from_str::<Line<Value>>(text) {
            Ok(Line {
                seq,
                at,
                kind,
                payload,
                digest,
                hash,
            }) => {
                let payload = payload.map(store::canonical);
                let digest = payload.as_deref().map(Hash::of).or(digest);
                let digest =
                    digest.ok_or_else(|| self.error(format!("event {seq} has no payload")))?;
                return Ok(Some(Record {
                    seq,
                    at,
                    kind,
                    payload,
                    digest,
                    hash,
                }));
            }
            Err(error) => error,
        };

        match serde_json::from_str::<Footing>(text) {
            Ok(footing) if footing.end != *chain => {
                Err(self.error("events before this last line are missing"))
            }
            Ok(_) if self.next_line(HEADING_LIMIT)?.is_some() => {
                Err(self.error("there is more after the end of the export"))
            }
            Ok(_) => {
                self.ended = true;
                Ok(None)
            }
            Err(_) if error.is_eof() => {
                Err(self.error("the line is cut short, so the file was truncated or wrapped"))
            }
            Err(_) => Err(self.error(format!(
                "this is not an event ({})",
                error.to_string().replace("line 1 ", "")
            ))),
        }
    }

    /// The next line that isn't blank, or its first `limit` bytes.
    fn next_line(&mut self, limit: u64) -> Result<Option<String>, Error> {
        loop {
            self.line += 1;
            let mut text = String::with_capacity(BUFFER);
            match self.lines.by_ref().take(limit).read_line(&mut text) {
                Ok(0) => return Ok(None),
                Ok(_) if text.trim().is_empty() => {}
                Ok(_) => return Ok(Some(text)),
                Err(error) => return Err(self.error(error.to_string())),
            }
        }
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> Error {
        Error::Export {
            file: self.file.clone(),
            line: self.line,
            problem: problem.into(),
        }
    }
}
