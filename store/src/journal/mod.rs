//! Runs a machine so that nothing it decides is known before it is in the log.

mod files;

use machine::{Decision, Event, Frame, Id, Millis, Origin, Stamped, Stimulus};
use rusqlite::{Connection, Transaction};

use crate::error::Fault;
use crate::log::{NewEvent, head, insert};
use crate::packing::Packer;
use crate::projection::{Projected, save_view};
use crate::{Chain, Defect, Lease, Leased, Log, Note, Record, Result, StreamName, halt, ledger};

/// The longest that a frame stays uncommitted.
const GROUP_TIME: Millis = Millis::secs(1);
/// A group this large is committed early.
const GROUP_BYTES: usize = 256 << 10;

/// A machine and its stream.
pub struct Journal<M: Projected> {
    /// It tells other processes that the stream still has its writer.
    lease: Option<Lease>,
    log: Log,
    id: Id<M>,
    origin: Origin,
    machine: M,
    /// The projection and the chain, as far as they are committed.
    view: M::View,
    chain: Chain,
    packer: Packer,
    pending: Vec<Stamped<Event<M>>>,
    group: Option<Group>,
    now: Millis,
}

/// The frames among the pending events.
#[derive(Clone, Copy)]
struct Group {
    /// When they must be committed.
    due: Millis,
    bytes: usize,
}

/// An orphan's journal at the end of its stream, after its machine has had every recorded input.
struct Retraced<M: Projected> {
    journal: Journal<M>,
    recorded: Vec<M::Action>,
    /// Whether the machine made exactly the recorded decisions again.
    is_repeated: bool,
}

impl<M: Projected> Journal<M> {
    /// Starts a stream.
    pub fn open(log: Log, id: Id<M>, origin: Origin, start: M::Start) -> Result<Self> {
        let mut journal = Self::at_start(log, id, origin.clone(), &start);
        let stream = StreamName::of(&journal.id);
        journal.lease = journal.log.lease(Leased::Stream(&stream))?;
        if journal.lease.is_none() {
            return journal.log.located(Err(Fault::Overtaken(stream)));
        }
        journal.pending.push(Stamped {
            at: Millis(0),
            value: Event::Start(origin, start),
        });
        journal.commit()?;
        Ok(journal)
    }

    /// Ends and seals the stream of a writer that is dead.
    ///
    /// The machine has the last word only if it has today's rules and repeats every recorded
    /// decision. Any other stream is abandoned as it stands, so that history is never decided
    /// again.
    pub fn adopt(log: Log, id: Id<M>) -> Result<M::View> {
        let Retraced {
            mut journal,
            recorded,
            is_repeated,
        } = Self::retrace(log, id)?;
        if !M::has_ended(&journal.view) {
            let at = journal.now;
            if is_repeated && journal.origin.rules == M::RULES {
                journal.feed(at, Stimulus::Input(&M::owner_died()))?;
            } else {
                journal.pending.push(Stamped {
                    at,
                    value: Event::Input(M::owner_died()),
                });
                for action in journal.machine.abandon(&recorded) {
                    let decision = Decision {
                        action,
                        rule: "owner.died".into(),
                        evidence: String::new(),
                    };
                    journal.pending.push(Stamped {
                        at,
                        value: Event::Decision(decision),
                    });
                }
            }
        }
        journal.seal()?;
        Ok(journal.view)
    }

    fn retrace(log: Log, id: Id<M>) -> Result<Retraced<M>> {
        let mut records = log.records(StreamName::of(&id));
        let mut journal: Option<Self> = None;
        let mut recorded = Vec::new();
        let mut repeated = Vec::new();
        while let Some(record) = records.next().transpose()? {
            let event = record
                .decode()
                .map_err(|defect| records.flawed(record.seq, defect))?;
            if let Event::Start(origin, start) = &event.value {
                journal = Some(Self::at_start(
                    log.clone(),
                    id.clone(),
                    origin.clone(),
                    start,
                ));
            }
            let Some(journal) = &mut journal else { break };
            journal
                .chain
                .check(&record)
                .map_err(|flaw| records.flawed(record.seq, flaw.into()))?;
            for (at, stimulus) in event.stimuli() {
                repeated.extend(journal.machine.step(at, stimulus));
            }
            M::apply(&mut journal.view, &event);
            journal.now = journal.now.max(event.at);
            if let Event::Decision(value) = event.value {
                recorded.push(Stamped {
                    at: event.at,
                    value,
                });
            }
        }

        let journal = journal.ok_or_else(|| records.flawed(0, Defect::NotAStart))?;
        let is_repeated = recorded.len() == repeated.len()
            && recorded.iter().zip(&repeated).all(|(a, b)| a.repeats(b));
        Ok(Retraced {
            journal,
            recorded: recorded.into_iter().map(|made| made.value.action).collect(),
            is_repeated,
        })
    }

    fn at_start(log: Log, id: Id<M>, origin: Origin, start: &M::Start) -> Self {
        let view = M::view(&id, &origin, start);
        let chain = Chain::new(&StreamName::of(&id));
        Self {
            lease: None,
            log,
            id,
            origin,
            machine: M::new(start),
            view,
            chain,
            packer: Packer::default(),
            pending: Vec::new(),
            group: None,
            now: Millis(0),
        }
    }

    /// The log that it writes to.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Goes on through another connection to the same log.
    pub fn reconnect(&mut self, log: Log) {
        self.log = log;
    }

    /// The id of the Task, the Instance or the Worker.
    pub fn id(&self) -> &Id<M> {
        &self.id
    }

    /// The machine, which may be ahead of the log.
    pub fn machine(&self) -> &M {
        &self.machine
    }

    /// The projection of what is committed.
    pub fn view(&self) -> &M::View {
        &self.view
    }

    /// The time of the latest stimulus.
    pub fn now(&self) -> Millis {
        self.now
    }

    /// When to feed a tick, if nothing else happens first.
    pub fn next_wake(&self) -> Option<Millis> {
        self.machine
            .next_timer()
            .into_iter()
            .chain(self.group.map(|group| group.due))
            .min()
    }

    /// Steps the machine, and returns its actions once they are committed with their causes.
    ///
    /// After an error the actions must not be carried out. They stay pending for the next commit.
    pub fn feed(&mut self, at: Millis, stimulus: Stimulus<'_, M::Input>) -> Result<Vec<M::Action>> {
        self.now = self.now.max(at);
        let at = self.now;
        let output = match stimulus {
            Stimulus::Input(input) => return self.input(at, input.clone()),
            Stimulus::Output(output) => Some(output),
            Stimulus::Tick => None,
        };
        // A late frame opens the next group. Alone in its own, it would be a poor prefix for that.
        if output.is_some() && self.group.is_some_and(|group| group.due <= at) {
            self.commit()?;
        }
        let decisions = self.machine.step(at, stimulus);
        match output {
            Some(output) => self.push_frame(Frame(at, output.to_owned())),
            None if decisions.is_empty() => {}
            None => self.pending.push(Stamped {
                at,
                value: Event::Tick,
            }),
        }
        let is_group_full = self
            .group
            .is_some_and(|group| group.due <= at || group.bytes >= GROUP_BYTES);
        if decisions.is_empty() && !is_group_full {
            Ok(Vec::new())
        } else {
            self.commit_with(decisions)
        }
    }

    /// Like [`feed`](Self::feed), for an input. One can be megabytes long, so it is not copied.
    pub fn input(&mut self, at: Millis, input: M::Input) -> Result<Vec<M::Action>> {
        self.now = self.now.max(at);
        let decisions = self.machine.step(self.now, Stimulus::Input(&input));
        self.pending.push(Stamped {
            at: self.now,
            value: Event::Input(input),
        });
        self.commit_with(decisions)
    }

    /// Commits what is pending and then `decisions`, and returns the actions of those.
    fn commit_with(
        &mut self,
        decisions: Vec<Stamped<Decision<M::Action>>>,
    ) -> Result<Vec<M::Action>> {
        let earlier = self.pending.len();
        self.push_decisions(decisions);
        let actions = self
            .commit()?
            .into_iter()
            .skip(earlier)
            .filter_map(|event| match event.value {
                Event::Decision(decision) => Some(decision.action),
                _ => None,
            });
        Ok(actions.collect())
    }

    fn push_decisions(&mut self, decisions: Vec<Stamped<Decision<M::Action>>>) {
        self.pending
            .extend(decisions.into_iter().map(|made| Stamped {
                at: made.at,
                value: Event::Decision(made.value),
            }));
    }

    fn push_frame(&mut self, frame: Frame) {
        let group = self.group.get_or_insert(Group {
            due: frame.0 + GROUP_TIME,
            bytes: 0,
        });
        group.bytes += frame.1.len();
        match self.pending.last_mut() {
            Some(Stamped {
                at,
                value: Event::Frames(frames),
            }) => {
                *at = frame.0;
                frames.push(frame);
            }
            _ => self.pending.push(Stamped {
                at: frame.0,
                value: Event::Frames(vec![frame]),
            }),
        }
    }

    /// Writes the pending events in one transaction, and returns them.
    fn commit(&mut self) -> Result<Vec<Stamped<Event<M>>>> {
        let stream = StreamName::of(&self.id);
        // These are copies, so that a failed commit leaves the journal as it was.
        let mut chain = self.chain;
        let mut packer = self.packer.clone();
        let mut view = None;
        let actions = self.pending.iter().filter_map(|event| match &event.value {
            Event::Decision(decision) => Some(&decision.action),
            _ => None,
        });
        let consequence = |action| M::consequence(&self.view, action);
        let notes: Vec<_> = actions.clone().filter_map(consequence).collect();
        let needs_sync = !notes.is_empty() || actions.clone().any(M::needs_sync);
        for note in &notes {
            if let Note::Halted(halt) = note {
                // Either copy is enough, and the log's may have to wait.
                if let Err(error) = halt::write(self.log.dir(), halt) {
                    tracing::warn!(cause = ?error.kind(), "could not write halt.json");
                }
            }
        }
        let write = |transaction: &Transaction| {
            if head(transaction, &stream)? != chain {
                return Err(Fault::Overtaken(stream.clone()));
            }
            for event in &self.pending {
                let (kind, json) = Record::encode(&event.value)?;
                let at = event.at;
                let row = NewEvent { at, kind, json };
                insert(transaction, &stream, &mut chain, row, &mut packer)?;
                if !matches!(event.value, Event::Frames(_)) {
                    M::apply(view.get_or_insert_with(|| self.view.clone()), event);
                }
            }
            let first = self.pending.first().map(|event| &event.value);
            let is_first_commit = matches!(first, Some(Event::Start(..)));
            if let Some(view) = &view
                && (is_first_commit || *view != self.view)
            {
                save_view(transaction, &self.id, &self.origin, view)?;
            }
            for note in &notes {
                ledger::append(transaction, note)?;
            }
            Ok(())
        };
        if needs_sync {
            self.log.write_and_sync(write)
        } else {
            self.log.write(write)
        }?;

        self.chain = chain;
        self.packer = packer;
        self.group = None;
        if let Some(view) = view {
            self.view = view;
        }
        Ok(std::mem::take(&mut self.pending))
    }

    /// Commits what is pending, such as frames that would otherwise wait for their group.
    pub fn flush(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            Ok(())
        } else {
            self.commit().map(drop)
        }
    }

    /// Writes the stream's files, then puts its last hash into the machine-wide stream. A crash in
    /// between leaves the stream open, and whoever adopts it does both again.
    ///
    /// Files that can't be written are an error, but the stream is sealed all the same.
    pub fn seal(&mut self) -> Result<()> {
        self.flush()?;
        let is_sealed = |connection: &Connection| -> Result<bool, Fault> {
            let query = "SELECT sealed FROM streams WHERE kind = ? AND id = ?";
            Ok(connection.query_row(query, [M::KIND, self.id.as_str()], |row| row.get(0))?)
        };
        if self.log.read(is_sealed)? {
            return Ok(());
        }

        let written = M::write_files(&self.log, &self.view);
        let archive_bytes = written.as_ref().ok().copied().flatten();
        let sealed = Note::Sealed {
            stream: StreamName::of(&self.id),
            chain: self.chain,
            archive_bytes,
        };
        // Two processes may adopt one orphan, and only one of them may seal and announce it.
        let is_first = self.log.write(|transaction| {
            let is_first = !is_sealed(transaction)?;
            if is_first {
                ledger::append(transaction, &sealed)?;
            }
            Ok(is_first)
        })?;
        if is_first {
            M::announce(&self.log, &self.view)?;
        }
        written.map(drop)
    }
}
