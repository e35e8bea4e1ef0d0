//! What becomes of a job's files: one machine for Tasks and Workers, on the stream `files/<id>`.
//!
//! It never sees a file's text. Its host tells it when the agent did what, which paths differ from
//! one snapshot to the next, and what it has measured in them. The machine decides the rest:
//!
//! | After                          | It decides                                | In            |
//! |--------------------------------|-------------------------------------------|---------------|
//! | a step, or a save              | when to take a snapshot                   | `schedule.rs` |
//! | the last snapshot of a turn    | who made each edit, and in which step     | `authors.rs`  |
//! | the host's measurements        | what is lost                              | `losses.rs`   |
//! | a request to undo or to apply  | which edits that may take                 | `undo.rs`     |
//! | the host's word on its writing | that the undo has finished, and for which | this file     |
//!
//! An **edit** is one path's change between two snapshots. Authors are decided only once a turn is
//! over, because a step is logged after it has done its work. A branch or a stash has edits too, as
//! `repository.rs` explains.
//!
//! The stream outlives the job, since any process may undo it later. Such a process does not decide
//! the past again. It [recalls](Files::recall) the events, and goes on from the [`History`] that
//! they add up to.

mod activity;
mod authors;
mod copy_names;
mod events;
mod history;
mod losses;
mod names;
mod original;
mod repository;
mod repository_history;
mod repository_losses;
mod schedule;
mod settings;
mod undo;
mod work;

pub use self::activity::{Activity, LoggedStep};
pub use self::copy_names::{COPY_NAMES, CopyNames, NameList};
pub use self::events::{
    Action, Attribution, Digest, Direction, Expectation, Input, Landing, Reach, Source, Start,
    Step, Taken, ToolWrite, Writing,
};
pub use self::history::{Edit, History, Moment, Presence, Run, Undertaking};
pub use self::losses::{Damage, Findings, Harm, Loss};
pub use self::names::{
    has_generated_name, is_disposable, is_generated_mark, is_settings_file, is_tool_folder,
    is_version_control, tool_markers, version_control_folders,
};
pub use self::original::Original;
pub use self::repository::{
    Condition, GitEdit, GitRun, IndexEntry, Kept, ObjectId, Repository, RepositoryChange, Staging,
    Stash, describe_ref, dropped,
};
pub use self::repository_history::RepositoryHistory;
pub use self::repository_losses::{GitDamage, GitHarm};
use self::schedule::Schedule;
pub use self::settings::{Setting, settings};
pub use self::undo::{Candidate, Choice, Hindrance, Reason, Remains, Request, Span};
pub use self::work::{
    Author, Change, ChangeKind, Filtered, Head, HeadMove, MOST_KEPT, Nested, Occasion, Refs, Scope,
    Snapshot, SnapshotId, Unlisted, Work, count_lines, list, list_start,
};
use crate::{Event, Id, Machine, Millis, Outbox, Stamped};

/// The name of a job's files stream, which is the job's own id.
pub type FilesId = Id<Files>;

/// An action with the rule that chose it.
type Ruled = (Action, &'static str);

/// The machine for one job's files.
pub struct Files {
    history: History,
    schedule: Schedule,
    /// Whether the snapshot that is being taken is the last of a turn.
    is_concluding: bool,
    now: Millis,
    outbox: Outbox<Action>,
}

impl Files {
    /// All that has happened and been decided so far.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// Takes in a recorded event, and decides nothing.
    pub fn recall(&mut self, event: &Stamped<Event<Self>>) {
        self.now = self.now.max(event.at);
        match &event.value {
            Event::Input(input) => self.note(input),
            Event::Decision(decision) => self.apply(&decision.action),
            Event::Start(..) | Event::Frames(_) | Event::Tick => {}
        }
    }

    fn note(&mut self, input: &Input) {
        self.schedule.note(self.now, input);
        self.history.note(self.now, input);
        if matches!(input, Input::SnapshotFailed | Input::Late(_)) {
            self.is_concluding = false;
        }
    }

    fn apply(&mut self, action: &Action) {
        self.history.apply(self.now, action);
        match action {
            Action::Snapshot(scope) => {
                self.schedule.await_snapshot(*scope);
                self.is_concluding = *scope == Scope::Everything;
            }
            Action::Measure => self.is_concluding = false,
            _ => {}
        }
    }

    fn decide(&mut self, action: Action, rule: &'static str) {
        self.apply(&action);
        self.outbox.push(self.now, action, rule, "");
    }

    fn decide_all(&mut self, decisions: Vec<Ruled>) {
        for (action, rule) in decisions {
            self.decide(action, rule);
        }
    }

    fn conclude(&mut self, rule: &'static str) {
        let is_late = self.history.is_late();
        self.decide(Action::Concluded { is_late }, rule);
    }
}

impl Machine for Files {
    const KIND: &'static str = "files";
    const RULES: u32 = 1;

    type Start = Start;
    type Input = Input;
    type Action = Action;

    fn new(start: &Start) -> Self {
        Self {
            history: History::new(start),
            schedule: Schedule::default(),
            is_concluding: false,
            now: Millis(0),
            outbox: Outbox::new(),
        }
    }

    fn owner_died() -> Input {
        Input::Late(Vec::new())
    }

    /// No writer's death ends this stream.
    fn abandon(&self, _: &[Action]) -> Vec<Action> {
        Vec::new()
    }

    fn next_timer(&self) -> Option<Millis> {
        self.schedule.next().map(|due| due.at.max(self.now))
    }

    fn on_timer(&mut self, now: Millis) {
        self.now = now;
        if let Some(due) = self.schedule.next() {
            self.decide(Action::Snapshot(due.scope), due.rule);
        }
    }

    fn on_output(&mut self, _: Millis, _: &str) {}

    fn on_input(&mut self, now: Millis, input: &Input) {
        self.now = now;
        self.note(input);
        match input {
            // The host had come to the end, and died before it could pass that on.
            Input::Late(_) if self.history.is_up_to_date() => self.conclude("work.known"),
            Input::Late(_) => self.decide(Action::Snapshot(Scope::Everything), "snapshot.late"),
            Input::Conclude => self.decide(Action::Snapshot(Scope::Everything), "snapshot.last"),
            Input::Snapshot(_) if self.is_concluding => {
                self.decide_all(authors::judge(&self.history, &[]));
                self.decide(Action::Measure, "work.needs_measuring");
            }
            Input::Measured(findings) => {
                self.decide_all(losses::judge(&self.history, findings));
                self.decide_all(repository_losses::judge(&findings.git_damage));
                self.conclude("work.measured");
            }
            Input::Recorded(work) => {
                self.decide_all(authors::judge(&self.history, &work.changes));
                self.conclude("work.recorded");
            }
            Input::Request(request) => self.decide_all(undo::choose(&self.history, request)),
            Input::Hindered(files) => self.decide_all(undo::withdraw(&self.history, files)),
            Input::Planned(writing) => self.decide(Action::Write(writing.clone()), "write.planned"),
            Input::Written(kept) if kept.is_empty() => self.decide(Action::Finished, "write.whole"),
            Input::Written(kept) => {
                self.decide(Action::Withdraw(kept.clone()), "write.saved_meanwhile");
                self.decide(Action::Finished, "write.rest");
            }
            _ => {}
        }
    }

    fn outbox(&mut self) -> &mut Outbox<Action> {
        &mut self.outbox
    }

    fn is_finished(&self) -> bool {
        false
    }
}
