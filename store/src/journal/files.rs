//! The journal of a job's files, which one process after another goes on with.
//!
//! It holds no lease of its own. Its events are staged, and are only in the log once they are
//! flushed. So a dry run is the same code with no flush, and a refused undo leaves no trace.

use machine::files::{Action, Files, FilesId, Input, Start};
use machine::{Event, Machine, Millis, Origin, Stamped, Stimulus};

use super::Journal;
use crate::formats::is_former_note;
use crate::{Chain, Defect, Log, Projected, Result, StreamName};

impl Journal<Files> {
    /// Goes on from the stream's end, if it has a start.
    pub fn resume(log: &Log, id: &FilesId) -> Result<Option<Self>> {
        let mut records = log.records(StreamName::of(id));
        let mut chain = Chain::new(&StreamName::of(id));
        while let Some(record) = records.next().transpose()? {
            let flawed = |defect| records.flawed(record.seq, defect);
            chain.check(&record).map_err(|flaw| flawed(flaw.into()))?;
            if is_former_note::<Files>(&record) {
                continue;
            }
            let Event::Start(origin, start) = record.decode::<Files>().map_err(flawed)?.value
            else {
                return Err(flawed(Defect::NotAStart));
            };
            let mut journal = Self::at_start(log.clone(), id.clone(), origin, &start);
            journal.chain = chain;
            journal.catch_up()?;
            return Ok(Some(journal));
        }
        Ok(None)
    }

    /// Stages the start of a stream that has none.
    pub fn stage_start(log: &Log, origin: Origin, start: Start) -> Result<Self> {
        let id = start.id();
        let mut journal = Self::at_start(log.clone(), id, origin.clone(), &start);
        journal.chain = log.head(&StreamName::of(&journal.id))?;
        journal.pending.push(Stamped {
            at: Millis(0),
            value: Event::Start(origin, start),
        });
        Ok(journal)
    }

    /// Takes in what other processes have added. Their decisions stand as they made them.
    pub fn catch_up(&mut self) -> Result<()> {
        let records = self.log.records(StreamName::of(&self.id));
        let mut records = records.starting_at(self.chain.events);
        while let Some(record) = records.next().transpose()? {
            let flawed = |defect| records.flawed(record.seq, defect);
            let checked = self.chain.check(&record);
            checked.map_err(|flaw| flawed(flaw.into()))?;
            let event = record.decode().map_err(flawed)?;
            self.machine.recall(&event);
            Files::apply(&mut self.view, &event);
            self.now = self.now.max(event.at);
        }
        Ok(())
    }

    /// Fires the timers that are due, then takes `input` if there is one, and returns the actions.
    pub fn stage(&mut self, at: Millis, input: Option<Input>) -> Vec<Action> {
        self.now = self.now.max(at);
        // A timer's decisions go before the input, which is the order that they are recalled in.
        let mut actions = self.stage_event(Event::Tick);
        if let Some(input) = input {
            actions.extend(self.stage_event(Event::Input(input)));
        }
        actions
    }

    fn stage_event(&mut self, event: Event<Files>) -> Vec<Action> {
        let stimulus = match &event {
            Event::Input(input) => Stimulus::Input(input),
            _ => Stimulus::Tick,
        };
        let decisions = self.machine.step(self.now, stimulus);
        if !decisions.is_empty() || matches!(event, Event::Input(_)) {
            self.pending.push(Stamped {
                at: self.now,
                value: event,
            });
        }
        let actions = decisions.iter().map(|made| made.value.action.clone());
        let actions = actions.collect();
        self.push_decisions(decisions);
        actions
    }
}
