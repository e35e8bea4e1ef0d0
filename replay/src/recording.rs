//! One stream, from the log or from an export, checked against its chain as it is read.

use std::io::Read;

use machine::files::FilesId;
use machine::{Event, Id, Machine, Origin, Stamped};
use store::{Chain, Defect, Kind, Log, Records, StreamName, is_former_note};

use crate::export::Reader;
use crate::{BadExport, Error};

/// A stream that is read once, from its start, and never held in memory.
pub struct Recording {
    name: StreamName,
    source: Source,
    chain: Chain,
    has_frames: bool,
}

enum Source {
    Log(Log, Records),
    Export(Reader),
}

impl Recording {
    /// A stream of the log.
    pub fn from_log(log: &Log, name: StreamName) -> Self {
        Self {
            source: Source::Log(log.clone(), log.records(name.clone())),
            chain: Chain::new(&name),
            name,
            has_frames: true,
        }
    }

    /// An export, which errors will call `file`.
    pub fn from_export(file: String, bytes: impl Read + Send + 'static) -> Result<Self, Error> {
        let (name, reader) = Reader::open(file, Box::new(bytes))?;
        Ok(Self {
            source: Source::Export(reader),
            chain: Chain::new(&name),
            name,
            has_frames: true,
        })
    }

    /// The stream of the same job's files, if there is one.
    pub fn into_files(self) -> Result<Option<Self>, Error> {
        let Ok(id) = self.name.subject().parse::<FilesId>() else {
            return Ok(None);
        };
        let name = StreamName::of(&id);
        Ok(match self.source {
            Source::Log(log, _) => log.view(&id)?.map(|_| Self::from_log(&log, name)),
            Source::Export(mut reader) => reader.skip_to(&name)?.then(|| Self {
                source: Source::Export(reader),
                chain: Chain::new(&name),
                name,
                has_frames: true,
            }),
        })
    }

    /// The same stream with its frames skipped, which still works after they were pruned.
    pub fn without_frames(self) -> Self {
        Self {
            has_frames: false,
            ..self
        }
    }

    /// Whether it comes from the log, rather than from an export.
    pub fn is_from_log(&self) -> bool {
        matches!(self.source, Source::Log(..))
    }

    /// The stream's machine and id, which an export has in its heading.
    pub fn name(&self) -> &StreamName {
        &self.name
    }

    /// Whether it is the stream of an `M`.
    pub fn is_of<M: Machine>(&self) -> bool {
        self.name.id::<M>().is_some()
    }

    /// The stream's id, if it is an `M`'s.
    pub fn id<M: Machine>(&self) -> Result<Id<M>, Error> {
        self.name
            .id()
            .ok_or_else(|| self.flawed(0, Defect::OtherMachine(M::KIND)))
    }

    /// Reads the first event.
    pub fn start<M: Machine>(&mut self) -> Result<(Origin, M::Start), Error> {
        match self.next_event::<M>()?.map(|event| event.value) {
            Some(Event::Start(origin, start)) => Ok((origin, start)),
            _ => Err(self.flawed(0, Defect::NotAStart)),
        }
    }

    /// Reads the next event. A stream of the log that is still open may have more later.
    pub fn next_event<M: Machine>(&mut self) -> Result<Option<Stamped<Event<M>>>, Error> {
        loop {
            let record = match &mut self.source {
                Source::Log(_, records) => records.next().transpose()?,
                Source::Export(reader) => reader.next_record(&self.chain)?,
            };
            let Some(record) = record else {
                return Ok(None);
            };
            self.chain
                .check(&record)
                .map_err(|flaw| self.flawed(record.seq, flaw.into()))?;
            match record.kind {
                _ if is_former_note::<M>(&record) => {}
                Kind::Frames if !self.has_frames => {}
                Kind::Frames if record.payload.is_none() => {
                    return Err(Error::Pruned(self.name.clone()));
                }
                _ => {
                    return record
                        .decode()
                        .map(Some)
                        .map_err(|defect| self.flawed(record.seq, defect));
                }
            }
        }
    }

    fn flawed(&self, seq: u64, defect: Defect) -> Error {
        match &self.source {
            Source::Log(_, records) => records.flawed(seq, defect).into(),
            Source::Export(reader) => reader.error(BadExport::Event { seq, defect }),
        }
    }
}
