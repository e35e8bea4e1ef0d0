//! One stream, from the log or from an export, checked against its chain as it is read.

use std::io::Read;

use machine::{Event, Id, Machine, Origin, Stamped};
use store::{Chain, Kind, Log, Records, StreamName};

use crate::export::Reader;

/// A recording that can't be read to its end.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The log is at fault.
    #[error(transparent)]
    Log(#[from] store::Error),
    /// An export is.
    #[error("{file}, line {line}: {problem}.")]
    Export {
        /// What the file is called.
        file: String,
        /// Where in it, from 1.
        line: u64,
        /// What is wrong there.
        problem: String,
    },
    /// Its frames are gone.
    #[error(
        "The frames of {0} were pruned, so it can't be played. `show` and its archive still work."
    )]
    Pruned(StreamName),
    /// No redacted export would be true to it.
    #[error(
        "{0} is {1}, and a redacted export would replay as {2}. `pi-freebuff replay` shows whether the rules have changed. If so, run it again and export that."
    )]
    Unredactable(StreamName, String, String),
    /// The result could not be written.
    #[error(transparent)]
    Output(#[from] std::io::Error),
}

/// A stream that is read once, from its start, and never held in memory.
pub struct Recording {
    name: StreamName,
    source: Source,
    chain: Chain,
    frames: bool,
}

enum Source {
    Log(Records),
    Export(Reader),
}

impl Recording {
    /// A stream of the log.
    pub fn from_log(log: &Log, name: StreamName) -> Self {
        Self {
            source: Source::Log(log.records(name.clone())),
            chain: Chain::new(&name),
            name,
            frames: true,
        }
    }

    /// An export, which errors will call `file`.
    pub fn from_export(file: String, bytes: impl Read + Send + 'static) -> Result<Self, Error> {
        let (name, reader) = Reader::open(file, Box::new(bytes))?;
        Ok(Self {
            source: Source::Export(reader),
            chain: Chain::new(&name),
            name,
            frames: true,
        })
    }

    /// The same stream with its frames skipped, which still works after they were pruned.
    pub fn without_frames(self) -> Self {
        Self {
            frames: false,
            ..self
        }
    }

    /// Whether it comes from the log, rather than from an export.
    pub fn is_from_log(&self) -> bool {
        matches!(self.source, Source::Log(_))
    }

    /// The stream's name.
    pub fn name(&self) -> &StreamName {
        &self.name
    }

    /// The stream's id, if it is an `M`'s.
    pub fn id<M: Machine>(&self) -> Result<Id<M>, Error> {
        self.name
            .id()
            .ok_or_else(|| self.flawed(0, format!("does not start a {}", M::KIND)))
    }

    /// Reads the first event.
    pub fn start<M: Machine>(&mut self) -> Result<(Origin, M::Start), Error> {
        match self.next_event::<M>()?.map(|event| event.value) {
            Some(Event::Start(origin, start)) => Ok((origin, start)),
            _ => Err(self.flawed(0, "is not the start of a stream")),
        }
    }

    /// Reads the next event. A stream of the log that is still open may have more later.
    pub fn next_event<M: Machine>(&mut self) -> Result<Option<Stamped<Event<M>>>, Error> {
        loop {
            let record = match &mut self.source {
                Source::Log(records) => records.next().transpose()?,
                Source::Export(reader) => reader.next_record(&self.chain)?,
            };
            let Some(record) = record else {
                return Ok(None);
            };
            self.chain
                .check(&record)
                .map_err(|flaw| self.flawed(record.seq, flaw))?;
            match record.kind {
                Kind::Frames if !self.frames => {}
                Kind::Frames if record.payload.is_none() => {
                    return Err(Error::Pruned(self.name.clone()));
                }
                _ => {
                    return record
                        .decode()
                        .map(Some)
                        .map_err(|problem| self.flawed(record.seq, problem));
                }
            }
        }
    }

    fn flawed(&self, seq: u64, problem: impl ToString) -> Error {
        match &self.source {
            Source::Log(records) => records.flawed(seq, problem).into(),
            Source::Export(reader) => reader.error(format!("event {seq} {}", problem.to_string())),
        }
    }
}
