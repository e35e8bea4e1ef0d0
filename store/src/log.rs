//! Appends to streams, and reads them back.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use machine::{Event, Id, Machine, Millis, Stamped};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, Value, ValueRef};
use rusqlite::{Connection, OptionalExtension, Row, Transaction, params};
use serde::{Deserialize, Serialize};

use crate::database::{Database, stored_format};
use crate::error::{At, Fault};
use crate::locks::FileLocks;
use crate::packing::Packer;
use crate::patience::Patience;
use crate::{Chain, Defect, Error, FORMAT, Hash, Kind, PluginDir, Record, Result};

/// How many events one query reads. No read stays open, so none holds back a checkpoint.
const PAGE: u32 = 32;
/// A page also ends once its payloads are this large.
const PAGE_BYTES: usize = 1 << 20;

/// Time since the Unix epoch.
pub fn now() -> Millis {
    let millis = Timestamp::now().as_millisecond();
    Millis(millis.try_into().unwrap_or_default())
}

/// A time since the Unix epoch, as a date.
pub fn timestamp(since_epoch: Millis) -> Timestamp {
    since_epoch
        .0
        .try_into()
        .ok()
        .and_then(|millis| Timestamp::from_millisecond(millis).ok())
        .unwrap_or(Timestamp::MAX)
}

/// A stream's machine and id, such as `task/20261018T010000000-ab12`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StreamName(pub(crate) String);

impl StreamName {
    /// The stream of the machine with this id.
    pub fn of<M: Machine>(id: &Id<M>) -> Self {
        Self(format!("{}/{id}", M::KIND))
    }

    /// The id, if this is the stream of an `M`.
    pub fn id<M: Machine>(&self) -> Option<Id<M>> {
        self.0
            .strip_prefix(M::KIND)?
            .strip_prefix('/')?
            .parse()
            .ok()
    }

    /// The id of whatever it is the stream of.
    pub fn subject(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, id)| id)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn flawed(&self, seq: u64, defect: Defect) -> Fault {
        Fault::Event {
            stream: self.clone(),
            seq,
            defect,
        }
    }
}

impl fmt::Display for StreamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One connection to the log. Clones share it.
#[derive(Clone)]
pub struct Log {
    dir: PluginDir,
    shared: Arc<Shared>,
}

/// Only the database is behind a mutex, since a writer that waits holds that.
struct Shared {
    // Dropped first, so that the last connection can fold the write-ahead log into the database.
    locks: FileLocks,
    database: Mutex<Database>,
    patience: Arc<Patience>,
}

impl Log {
    /// Opens the log in `dir`, and makes both if they are missing. A log of an older format is an
    /// error, since only [`open_or_migrate`](Self::open_or_migrate) can tell if it is in use.
    pub fn open(dir: &PluginDir) -> Result<Self> {
        Self::connect(dir)?.ready()
    }

    /// A connection to a log of any format up to today's.
    pub(crate) fn connect(dir: &PluginDir) -> Result<Self> {
        crate::create_private_dir(&dir.0).at(&dir.0)?;
        let path = dir.database();
        let patience = Arc::<Patience>::default();
        let database = Mutex::new(Database::open(&path, Arc::clone(&patience)).at(&path)?);
        let locks = FileLocks::open(&path).at(&path)?;
        Ok(Self {
            dir: dir.clone(),
            shared: Arc::new(Shared {
                locks,
                database,
                patience,
            }),
        })
    }

    /// The log for general use, which must be of today's format.
    pub(crate) fn ready(self) -> Result<Self> {
        let format = self.read(stored_format)?;
        if format < FORMAT {
            return self.located(Err(Fault::Older(format)));
        }
        // This only saves time, since an old projection is also folded again whenever it is read.
        if let Err(error) = self.renew_projections() {
            tracing::warn!(cause = error.kind(), "could not renew the projections");
        }
        Ok(self)
    }

    /// From now on, a write waits no longer than `limit` for another writer. That includes a write
    /// that is waiting now, on another thread.
    pub fn hurry(&self, limit: Duration) {
        self.shared.patience.lower(limit);
    }

    /// The plugin directory that holds the log.
    pub fn dir(&self) -> &PluginDir {
        &self.dir
    }

    /// A stream's events as they are stored.
    pub fn records(&self, stream: StreamName) -> Records {
        Records {
            log: self.clone(),
            stream,
            next: 0,
            end: i64::MAX,
            has_frames: true,
            has_inputs: true,
            page: VecDeque::new(),
            packer: Packer::default(),
        }
    }

    /// A stream's events apart from its frames, which no projection needs.
    pub fn events<M: Machine>(
        &self,
        id: &Id<M>,
    ) -> impl Iterator<Item = Result<Stamped<Event<M>>>> + use<M> {
        Records {
            has_frames: false,
            ..self.records(StreamName::of(id))
        }
        .decoded()
    }

    /// An ended stream's start and decisions, apart from the last, which holds the whole answer.
    pub(crate) fn decisions_but_last<M: Machine>(
        &self,
        id: &Id<M>,
    ) -> Result<impl Iterator<Item = Result<Stamped<Event<M>>>> + use<M>> {
        let stream = StreamName::of(id);
        let end = self.head(&stream)?.events.cast_signed() - 1;
        Ok(Records {
            has_frames: false,
            has_inputs: false,
            end,
            ..self.records(stream)
        }
        .decoded())
    }

    /// The time of a stream's last event, frames included.
    pub fn last_event_at(&self, stream: &StreamName) -> Result<Millis> {
        let query = "SELECT at FROM events WHERE stream = ? ORDER BY seq DESC LIMIT 1";
        self.read(|connection| {
            let at = connection.query_row(query, [stream.as_str()], |row| row.get(0))?;
            Ok(Millis(at))
        })
    }

    /// The end of a stream's chain, as it is now.
    pub(crate) fn head(&self, stream: &StreamName) -> Result<Chain> {
        self.read(|connection| Ok(head(connection, stream)?))
    }

    pub(crate) fn database(&self) -> MutexGuard<'_, Database> {
        self.shared
            .database
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn locks(&self) -> &FileLocks {
        &self.shared.locks
    }

    pub(crate) fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T> {
        self.located(query(&self.database().connection))
    }

    pub(crate) fn write<T>(
        &self,
        change: impl FnOnce(&Transaction) -> Result<T, Fault>,
    ) -> Result<T> {
        self.located(self.database().write(change))
    }

    pub(crate) fn write_and_sync<T>(
        &self,
        change: impl FnOnce(&Transaction) -> Result<T, Fault>,
    ) -> Result<T> {
        self.located(self.database().write_and_sync(change))
    }

    /// Names the log's file in an error.
    pub(crate) fn located<T>(&self, result: Result<T, impl Into<Fault>>) -> Result<T> {
        result.map_err(|fault| Error::new(self.dir.database(), fault.into()))
    }
}

/// The end of a stream's chain.
pub(crate) fn head(connection: &Connection, stream: &StreamName) -> rusqlite::Result<Chain> {
    let last = connection
        .prepare_cached(
            "SELECT seq + 1, hash FROM events WHERE stream = ? ORDER BY seq DESC LIMIT 1",
        )?
        .query_row([stream.as_str()], |row| {
            Ok(Chain {
                events: row.get(0)?,
                hash: Hash(row.get(1)?),
            })
        });
    Ok(last.optional()?.unwrap_or_else(|| Chain::new(stream)))
}

/// Reads a stream's events apart from its frames, as of one moment, and checks their chain.
pub(crate) fn read_checked(
    connection: &Connection,
    stream: &StreamName,
    mut take: impl FnMut(&Record) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut query = connection.prepare_cached(
        "SELECT seq, at, kind, digest, hash, iif(kind = 'frames', NULL, payload) FROM events
         WHERE stream = ? ORDER BY seq",
    )?;
    let mut chain = Chain::new(stream);
    for stored in query.query_map([stream.as_str()], Stored::new)? {
        let seq = chain.events;
        let record = stored?
            .unpack(&mut Packer::default())
            .map_err(|defect| stream.flawed(seq, defect))?;
        chain
            .check(&record)
            .map_err(|flaw| stream.flawed(record.seq, flaw.into()))?;
        if record.kind != Kind::Frames {
            take(&record)?;
        }
    }
    Ok(())
}

/// Appends to a stream that any process may write to.
pub(crate) fn insert_note(
    transaction: &Transaction,
    stream: &StreamName,
    note: &impl Serialize,
) -> Result<(), Fault> {
    let event = NewEvent {
        at: now(),
        kind: Kind::Note,
        json: Box::new(serde_json::to_string(note)?),
    };
    let mut chain = head(transaction, stream)?;
    let mut packer = Packer::default();
    insert(transaction, stream, &mut chain, event, &mut packer)
}

/// An event that has no place in a chain yet.
pub(crate) struct NewEvent {
    pub(crate) at: Millis,
    pub(crate) kind: Kind,
    pub(crate) json: Box<dyn fmt::Display>,
}

/// Appends an event, and extends `chain` by it.
pub(crate) fn insert(
    transaction: &Transaction,
    stream: &StreamName,
    chain: &mut Chain,
    NewEvent { at, kind, json }: NewEvent,
    packer: &mut Packer,
) -> Result<(), Fault> {
    let (digest, length) = Hash::measure(&json);
    let Record { seq, hash, .. } = chain.extend_by_digest(at, kind, digest);
    let payload = packer.pack(kind, &json, length)?;
    // SQLite makes copies of its own.
    drop(json);
    transaction
        .prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![
            stream.as_str(),
            seq,
            at.0,
            kind.as_ref(),
            payload,
            digest.0,
            hash.0
        ])?;
    Ok(())
}

/// A stream's events in order. After it has ended, it goes on with whatever is appended.
pub struct Records {
    log: Log,
    stream: StreamName,
    /// The number of the event after the last one that was given out.
    next: i64,
    /// The number of the first event that is not wanted.
    end: i64,
    has_frames: bool,
    has_inputs: bool,
    page: VecDeque<Stored>,
    packer: Packer,
}

/// A row, with its payload still packed.
struct Stored {
    /// It is read apart from the rest, so that a damaged row can be named and passed.
    seq: i64,
    columns: rusqlite::Result<(Record, Value)>,
}

impl Stored {
    fn new(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            seq: row.get(0)?,
            columns: Self::columns(row),
        })
    }

    fn columns(row: &Row) -> rusqlite::Result<(Record, Value)> {
        let record = Record {
            seq: row.get(0)?,
            at: Millis(row.get(1)?),
            kind: row.get(2)?,
            payload: None,
            digest: Hash(row.get(3)?),
            hash: Hash(row.get(4)?),
        };
        Ok((record, row.get(5)?))
    }

    fn unpack(self, packer: &mut Packer) -> Result<Record, Defect> {
        let (record, packed) = self.columns.map_err(damaged)?;
        let payload = packer.unpack(record.kind, packed).map_err(damaged)?;
        Ok(Record { payload, ..record })
    }
}

fn damaged(cause: impl std::error::Error + Send + Sync + 'static) -> Defect {
    Defect::Damaged(Box::new(cause))
}

impl FromSql for Kind {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

impl Records {
    /// Skips the events before the one with this number.
    pub(crate) fn starting_at(self, seq: u64) -> Self {
        Self {
            next: seq.cast_signed(),
            ..self
        }
    }

    /// The events in the machine's own types. The chain is not checked.
    pub fn decoded<M: Machine>(mut self) -> impl Iterator<Item = Result<Stamped<Event<M>>>> {
        std::iter::from_fn(move || {
            let record = self.next()?;
            Some(record.and_then(|record| {
                record
                    .decode()
                    .map_err(|defect| self.flawed(record.seq, defect))
            }))
        })
    }

    /// The error for an event of this stream.
    pub fn flawed(&self, seq: u64, defect: Defect) -> Error {
        Error::new(self.log.dir.database(), self.stream.flawed(seq, defect))
    }

    fn read_page(&self, connection: &Connection) -> Result<VecDeque<Stored>, Fault> {
        let mut query = connection.prepare_cached(
            "SELECT seq, at, kind, digest, hash, payload FROM events
             WHERE stream = ? AND seq >= ? AND seq < ?
                 AND (? OR kind != 'frames') AND (? OR kind != 'input')
             ORDER BY seq LIMIT ?",
        )?;
        let stream = self.stream.as_str();
        let wanted = params![
            stream,
            self.next,
            self.end,
            self.has_frames,
            self.has_inputs,
            PAGE
        ];
        let mut page = VecDeque::new();
        let mut bytes = 0;
        for stored in query.query_map(wanted, Stored::new)? {
            let stored = stored?;
            if let Ok((_, Value::Blob(packed))) = &stored.columns {
                bytes += packed.len();
            }
            page.push_back(stored);
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Result<Record>> {
        if self.page.is_empty() {
            match self.log.read(|connection| self.read_page(connection)) {
                Ok(page) => self.page = page,
                Err(error) => return Some(Err(error)),
            }
        }
        let stored = self.page.pop_front()?;
        let seq = stored.seq;
        self.next = seq.saturating_add(1);
        let record = stored.unpack(&mut self.packer);
        Some(record.map_err(|defect| self.flawed(seq.unsigned_abs(), defect)))
    }
}
