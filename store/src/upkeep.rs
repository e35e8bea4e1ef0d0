//! Checks the log, and drops old frames.

use std::collections::{BTreeMap, BTreeSet};

use machine::Millis;
use rayon::prelude::*;
use rusqlite::{Connection, Transaction, ffi};
use serde::Serialize;

use crate::error::Fault;
use crate::{Chain, Error, Flaw, Kind, Log, Note, Record, Result, StreamName, ledger};

/// The result of checking every chain.
#[derive(Debug, Default, Serialize)]
pub struct Verified {
    /// How many streams were checked.
    pub streams: usize,
    /// How many events they have.
    pub events: u64,
    /// How many of the streams are not sealed. Events lost from the end of one leave no trace.
    pub open: usize,
    /// What is wrong.
    pub problems: Vec<Problem>,
}

impl Verified {
    fn and(mut self, later: Self) -> Self {
        self.streams += later.streams;
        self.events += later.events;
        self.open += later.open;
        self.problems.extend(later.problems);
        self
    }
}

/// An event that is not as it was written.
#[derive(Debug, Serialize)]
pub struct Problem {
    /// The stream that has the event, or should have it.
    pub stream: StreamName,
    /// The event's place in that stream, from 0.
    pub seq: u64,
    /// What is wrong, as the end of a sentence that begins with the event.
    pub problem: String,
}

/// The result of dropping frames.
#[derive(Debug, Default, Serialize)]
pub struct Pruned {
    /// How many streams lost theirs.
    pub streams: usize,
    /// The size that they had in the log.
    pub bytes: u64,
}

impl Log {
    /// Checks each event against its chain, and each sealed stream against its seal.
    pub fn verify(&self) -> Result<Verified> {
        self.read(check_pages)?;

        // The seals are read first, so a stream that is sealed meanwhile counts as open.
        let mut seals = BTreeMap::new();
        let mut pruned = BTreeSet::new();
        let mut erased = BTreeSet::new();
        for note in self.notes() {
            match note {
                Ok(Note::Sealed { stream, chain, .. }) => {
                    seals.insert(stream, chain);
                }
                Ok(Note::Pruned(stream)) => {
                    pruned.insert(stream);
                }
                Ok(Note::Forgotten { streams, notes }) => {
                    seals.retain(|stream, _| !streams.contains(stream));
                    erased.extend(notes);
                }
                Err(error) if !error.is_local() => return Err(error),
                // A damaged note is reported below, with the machine-wide stream.
                _ => {}
            }
        }

        let streams: BTreeSet<_> = self
            .streams()?
            .into_iter()
            .chain(seals.keys().cloned())
            .collect();
        let verify = |stream: &StreamName| {
            let may_be_empty = |record: &Record| match record.kind {
                Kind::Frames => pruned.contains(stream),
                _ => *stream == ledger::name() && erased.contains(&record.seq),
            };
            self.verify_stream(stream, seals.get(stream), may_be_empty)
        };
        (streams.par_iter().map(verify)).try_reduce(Verified::default, |a, b| Ok(a.and(b)))
    }

    fn verify_stream(
        &self,
        stream: &StreamName,
        seal: Option<&Chain>,
        may_be_empty: impl Fn(&Record) -> bool,
    ) -> Result<Verified> {
        let mut verified = Verified::default();
        let mut report = |seq, problem: String| {
            verified.problems.push(Problem {
                stream: stream.clone(),
                seq,
                problem,
            })
        };
        let missing = |from: u64, to: u64| match to - from {
            1 => "is missing".to_owned(),
            more => format!("is missing, with the {} after it", more - 1),
        };

        let mut chain = Chain::new(stream);
        let mut last_unreadable = None;
        for record in self.records(stream.clone()) {
            let record = match record.as_ref().map_err(Error::fault) {
                Err(Fault::Event { seq, defect, .. }) => {
                    report(*seq, defect.to_string());
                    last_unreadable = Some(*seq);
                    continue;
                }
                _ => record?,
            };
            match chain.check(&record) {
                // The gap is that of an event which has just been reported.
                Err(Flaw::MissingFrom(_))
                    if last_unreadable.is_some_and(|seq| seq + 1 == record.seq) => {}
                Err(Flaw::MissingFrom(first)) => report(first, missing(first, record.seq)),
                Err(flaw) => report(record.seq, flaw.to_string()),
                Ok(()) if record.payload.is_none() && !may_be_empty(&record) => {
                    report(record.seq, "has lost its payload".to_owned());
                }
                Ok(()) => {}
            }
        }

        let events = chain.events.max(last_unreadable.map_or(0, |seq| seq + 1));
        match seal {
            Some(seal) if seal.events > events => report(events, missing(events, seal.events)),
            Some(seal) if seal.events < events => {
                report(seal.events, "was added after the seal".to_owned())
            }
            Some(seal) if seal.events == chain.events && seal.hash != chain.hash => {
                report(
                    events.saturating_sub(1),
                    "does not match the seal, so the stream was rewritten".to_owned(),
                );
            }
            Some(_) => {}
            None => verified.open += 1,
        }
        Ok(Verified {
            streams: 1,
            events,
            ..verified
        })
    }

    /// Drops the frames of the streams that were sealed before `cutoff`, a time since the epoch.
    pub fn prune(&self, cutoff: Millis) -> Result<Pruned> {
        let pruned = self.for_each_sealed_by(cutoff, |stream| {
            self.write(|transaction| drop_frames(transaction, stream))
        })?;
        if pruned.streams > 0 {
            self.located(self.database().shrink())?;
        }
        Ok(pruned)
    }

    /// What [`Self::prune`] would drop.
    pub fn prunable(&self, cutoff: Millis) -> Result<Pruned> {
        self.for_each_sealed_by(cutoff, |stream| {
            self.read(|connection| size_of_frames(connection, &stream))
        })
    }

    /// Adds up what `visit` gives, which is the size of a stream's frames if it has any.
    fn for_each_sealed_by(
        &self,
        cutoff: Millis,
        visit: impl Fn(StreamName) -> Result<Option<u64>>,
    ) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        let mut records = self.records(ledger::name());
        while let Some(record) = records.next().transpose()? {
            if record.at <= cutoff
                && let Ok(Note::Sealed { stream, .. }) = ledger::decode(&record)
                && let Some(bytes) = visit(stream)?
            {
                pruned.streams += 1;
                pruned.bytes += bytes;
            }
        }
        Ok(pruned)
    }

    pub(crate) fn streams(&self) -> Result<Vec<StreamName>> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT DISTINCT stream FROM events")?;
            Ok(query
                .query_map([], |row| row.get(0).map(StreamName))?
                .collect::<rusqlite::Result<_>>()?)
        })
    }
}

/// Has SQLite check its own structures, which no chain covers.
fn check_pages(connection: &Connection) -> Result<(), Fault> {
    let report: String = connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if report == "ok" {
        return Ok(());
    }
    let corrupt = ffi::Error::new(ffi::SQLITE_CORRUPT);
    Err(rusqlite::Error::SqliteFailure(corrupt, Some(report)).into())
}

const FRAMES: &str = "stream = ? AND kind = 'frames' AND payload NOT NULL";

fn size_of_frames(connection: &Connection, stream: &StreamName) -> Result<Option<u64>, Fault> {
    let size = format!("SELECT sum(octet_length(payload)) FROM events WHERE {FRAMES}");
    Ok(connection.query_row(&size, [stream.as_str()], |row| row.get(0))?)
}

/// Drops a stream's frames and notes that, if it has any. It returns the size that they had.
fn drop_frames(transaction: &Transaction, stream: StreamName) -> Result<Option<u64>, Fault> {
    let bytes = size_of_frames(transaction, &stream)?;
    if bytes.is_some() {
        // An update would leave their pages in place and mostly empty. New rows let those be freed.
        let erase = format!(
            "REPLACE INTO events SELECT stream, seq, at, kind, NULL, digest, hash FROM events
             WHERE {FRAMES}"
        );
        transaction.execute(&erase, [stream.as_str()])?;
        ledger::append(transaction, &Note::Pruned(stream))?;
    }
    Ok(bytes)
}
