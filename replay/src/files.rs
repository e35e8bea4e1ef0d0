//! Tells the stream of a job's files.

use machine::files::{Action, Files, Input, Landing, Step};
use machine::{Event, Millis, Stamped, text};
use store::{FilesView, Projected};

use crate::narrate::marked_conflicts;
use crate::{Entry, Error, Recording};

/// That stream, to be shown beside the job's own.
pub struct FilesTimeline {
    /// How it stands.
    pub view: FilesView,
    /// Its snapshots and its decisions.
    pub entries: Vec<Entry>,
    /// What was done after the job's end, such as an undo. These are among the entries too.
    pub later: Vec<Entry>,
    /// What the agent did, each with the time of its end.
    pub steps: Vec<Stamped<Step>>,
}

impl FilesTimeline {
    /// Reads it from its start.
    pub fn read(mut recording: Recording) -> Result<Self, Error> {
        let (origin, start) = recording.start::<Files>()?;
        let mut timeline = Self {
            view: Files::view(&recording.id()?, &origin, &start),
            entries: Vec::new(),
            later: Vec::new(),
            steps: Vec::new(),
        };
        while let Some(event) = recording.next_event::<Files>()? {
            Files::apply(&mut timeline.view, &event);
            timeline.add(event.at, &event.value);
        }
        Ok(timeline)
    }

    fn add(&mut self, at: Millis, event: &Event<Files>) {
        let happened = |what: String| Entry::happened(at, text::one_line(&what, 160));
        let (entry, is_later) = match event {
            Event::Input(Input::Step(step)) => {
                let value = step.clone();
                return self.steps.push(Stamped { at, value });
            }
            Event::Input(Input::Snapshot(taken)) if taken.changed.is_empty() => {
                (happened(format!("snapshot {:.12}", taken.id.0)), false)
            }
            Event::Input(Input::Snapshot(taken)) => {
                let paths = taken.changed.join(", ");
                (
                    happened(format!("snapshot {:.12}: {paths}", taken.id.0)),
                    false,
                )
            }
            Event::Input(Input::Landed(Landing {
                branch: Some(branch),
                ..
            })) => (happened(format!("apply: to the branch {branch}")), true),
            Event::Input(Input::Conflicted { paths, .. }) => {
                (happened(marked_conflicts(paths)), true)
            }
            Event::Decision(decision) => {
                let is_later = match &decision.action {
                    Action::Write(writing) => !writing.paths.is_empty(),
                    action => *action == Action::Concluded { is_late: true },
                };
                (Entry::decided(at, decision), is_later)
            }
            _ => return,
        };
        if is_later {
            self.later.push(happened(entry.what.clone()));
        }
        self.entries.push(entry);
    }
}
