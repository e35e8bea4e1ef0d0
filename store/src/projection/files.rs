//! What a result needs of a job's files stream. Its edits stay in the stream.

use std::borrow::Cow;

use machine::files::{
    Action, Attribution, Author, Direction, Files, FilesId, Input, Landing, Start, Work,
};
use machine::{Event, JobId, Millis, Origin, Stamped};
use serde::{Deserialize, Serialize};

use super::{Projected, abridged};
use crate::Note;

/// What `files/<id>` says of one job.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FilesView {
    /// The Task or the Worker.
    pub job: JobId,
    /// The work that was concluded last.
    pub work: Option<Box<Work>>,
    /// Whether the agent has done nothing since.
    pub is_up_to_date: bool,
    /// The job's command lines, if it had ended without its work being known.
    pub late_commands: Option<Vec<String>>,
    /// Whether an apply has ever begun to write its work into the Target.
    pub was_applied: bool,
    /// Whether an edit to a repository is, or may be, the agent's.
    #[serde(default)]
    pub has_edited_repository: bool,
    /// The latest undo, or the apply that has put all of its work into the Target since.
    pub written: Option<Stamped<Direction>>,
    /// Where all of its work last went, unless the agent has gone on since.
    pub landing: Option<Landing>,
    /// When the work was concluded last.
    pub concluded_at: Millis,
    is_original: bool,
    /// The work that is about to be concluded, in the same commit.
    #[serde(skip)]
    draft: Option<Box<Work>>,
}

impl FilesView {
    fn note(&mut self, at: Millis, input: &Input) {
        let stamped = |value| Some(Stamped { at, value });
        match input {
            Input::TurnBegan(_) | Input::Step(_) => {
                self.is_up_to_date = false;
                self.landing = None;
            }
            Input::Late(commands) => self.late_commands = Some(commands.clone()),
            Input::Measured(findings) => self.draft = Some(findings.work.clone()),
            Input::Recorded(work) => self.draft = Some(work.clone()),
            Input::Planned(writing) if writing.direction == Direction::Apply => {
                self.was_applied = true;
            }
            Input::Planned(writing) | Input::RecordedWriting(writing) => {
                self.was_applied |= writing.direction == Direction::Apply;
                self.written = stamped(writing.direction);
            }
            Input::Landed(landing) => {
                let earlier = self.landing.take().and_then(|earlier| earlier.replayed);
                self.landing = Some(Landing {
                    replayed: landing.replayed.clone().or(earlier),
                    ..landing.clone()
                });
                if landing.branch.is_none() {
                    self.written = stamped(Direction::Apply);
                }
            }
            _ => {}
        }
    }

    fn decide(&mut self, at: Millis, action: &Action) {
        if let Some(draft) = &mut self.draft {
            draft.add(action);
        }
        if let Action::Attribute(Attribution { by, paths, .. }) = action
            && *by != Author::Other
        {
            let mut names = paths.iter().flat_map(|path| path.split('/'));
            self.has_edited_repository |= names.any(|name| name == ".git");
        }
        if matches!(action, Action::Concluded { .. }) {
            self.work = self.draft.take().or(self.work.take());
            self.is_up_to_date = true;
            self.concluded_at = at;
        }
    }
}

impl Projected for Files {
    type View = FilesView;

    fn view(_: &FilesId, _: &Origin, start: &Start) -> FilesView {
        FilesView {
            job: start.job.clone(),
            work: None,
            is_up_to_date: false,
            late_commands: None,
            was_applied: false,
            has_edited_repository: false,
            written: None,
            landing: None,
            concluded_at: Millis(0),
            is_original: start.is_original,
            draft: None,
        }
    }

    fn apply(view: &mut FilesView, event: &Stamped<Event<Self>>) {
        match &event.value {
            Event::Input(input) => view.note(event.at, input),
            Event::Decision(decision) => view.decide(event.at, &decision.action),
            _ => {}
        }
    }

    fn to_store(view: &FilesView) -> Cow<'_, FilesView> {
        let mut stored = Cow::Borrowed(view);
        if let Some(work) = abridged(&view.work) {
            stored.to_mut().work = Some(work);
        }
        stored
    }

    /// An undo can come at any time.
    fn has_ended(_: &FilesView) -> bool {
        false
    }

    fn same_ending(a: &FilesView, b: &FilesView) -> bool {
        a == b
    }

    /// The facts list the Tasks that lack their last snapshot, and must learn of this one.
    fn consequence(view: &FilesView, action: &Action) -> Option<Note> {
        let is_late = matches!(action, Action::Concluded { is_late: true });
        (is_late && !view.is_original).then(|| Note::Settled(view.job.clone()))
    }

    /// Even after a power cut, the log must lead to the files as they were before a write.
    fn needs_sync(action: &Action) -> bool {
        matches!(action, Action::Write(_))
    }
}
