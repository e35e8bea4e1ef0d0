//! A Task's state.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine::chat::Question;
use machine::evidence::{Check, CheckPlan, Run, Runs};
use machine::files::{Occasion, Original, SnapshotId, Work};
use machine::instance::InstanceId;
use machine::screen::Signatures;
use machine::task::{Action, Ending, Input, START_HOUR, Start, Step, Task, TaskId};
use machine::{
    ChatId, Decision, Event, Millis, NoAnswer, Origin, Outcome, Phase, PhaseSource, Pid, Stamped,
    Verdict, text,
};
use serde::{Deserialize, Serialize};

use super::{Projected, abridged, archive, errors};
use crate::{Halt, Log, Note, Result};

/// The most bytes of an answer or a step in a stored view, which every list of Tasks reads.
const LONGEST_STORED: usize = 1 << 20;
/// The same for all the outputs of failed commands.
const OUTPUT_STORED: usize = 32 << 10;
/// The most runs in the stored view of a Task that goes on, since each step writes that view anew.
const RUNS_STORED: usize = 20;

/// What the log says of one Task.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskView {
    /// The id, which also names its archive.
    pub id: TaskId,
    /// When it was queued, since the Unix epoch.
    pub started_at: Millis,
    /// The start of its prompt, on one line.
    pub title: String,
    /// Where it works.
    pub target: PathBuf,
    /// The chat that it goes on in, if it is a follow-up.
    pub continues: Option<ChatId>,
    /// The Task that it follows up.
    pub follows: Option<TaskId>,
    /// The first Task whose work its copy had when it began.
    pub builds_on: Option<TaskId>,
    /// The OMP session that submitted it, and alone may read or cancel it until it ends.
    pub session: Option<String>,
    /// Whether the person at that session did. Its agent is then owed no result.
    #[serde(default)]
    pub by_person: bool,
    /// The version of freebuff that ran it.
    pub freebuff_version: Option<String>,
    /// The Instance that it ran on, and the process in that one's terminal.
    pub instance: Option<(InstanceId, Pid)>,
    /// The Phase that it is in.
    pub phase: PhaseChange,
    /// The Phases before that one.
    pub earlier_phases: Vec<PhaseChange>,
    /// How many steps the main agent has finished.
    pub steps: u32,
    /// How many texts and tool calls those hold.
    pub blocks: usize,
    /// The latest of those steps, until the Task ends.
    pub last_step: Option<Step>,
    /// What the caller should know.
    pub warnings: Vec<String>,
    /// What it may like to know.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What freebuff has asked, if its save of the chat says.
    #[serde(default)]
    pub questions: Vec<Question>,
    /// The files that changed since the submit, once it has ended in a git Target.
    pub changed_files: Option<Arc<[String]>>,
    /// The private copy that it works in, if it is isolated.
    pub copy: Option<PathBuf>,
    /// What is run in that copy, if it is new.
    pub setup: Option<CheckPlan>,
    /// What became of its Target meanwhile, if that is known.
    pub original: Option<Original>,
    /// Whether it only asks a question. Its copy, if it has one, is dropped when it ends.
    #[serde(default)]
    pub read_only: bool,
    /// Whether the kernel keeps its Instance from writing elsewhere.
    #[serde(default)]
    pub confined: bool,
    /// The snapshot before the paste.
    pub first_snapshot: Option<SnapshotId>,
    /// What became of the files since then.
    pub work: Option<Box<Work>>,
    /// The command lines that its agents ran, once it has ended.
    #[serde(default)]
    pub commands: Vec<String>,
    /// The same commands with their outcomes, from when each one's step has ended.
    #[serde(default)]
    pub runs: Runs,
    /// The lines that were seen running in the step that has not ended.
    #[serde(default)]
    unlogged: Vec<String>,
    /// The command, or the check, that it waits for now, and since when.
    pub running: Option<Stamped<String>>,
    /// Whether that is the check.
    #[serde(default)]
    pub is_checking: bool,
    /// What is run once freebuff has answered.
    pub check: Option<CheckPlan>,
    /// Its ending. Of the screen it keeps only the last rows of a failure.
    pub ending: Option<Stamped<Ending>>,
    /// Whether it lacks the rest of a long answer, or some runs or their output. [`Log::uncut`] gets those.
    #[serde(default)]
    pub is_cut: bool,
    /// The ending as it was decided. It is not stored.
    #[serde(skip)]
    pub(super) whole_ending: Option<Box<Ending>>,
}

/// An entry of the Phase log.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PhaseChange {
    /// The new Phase.
    pub phase: Phase,
    /// What set it.
    pub source: PhaseSource,
    /// Time since the Task was queued.
    pub at_ms: Millis,
}

impl TaskView {
    /// How it ended.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.ending.as_ref().map(|ending| &ending.value.outcome)
    }

    /// Its answer, if it is done.
    pub fn answer(&self) -> Option<&str> {
        let Outcome::Done { answer } = self.outcome()? else {
            return None;
        };
        Some(answer)
    }

    /// How its check went, once that has ended.
    pub fn checked(&self) -> Option<&Check> {
        self.ending.as_ref()?.value.check.as_ref()
    }

    /// Whether it was answered, and its check did not pass.
    pub fn has_failed_check(&self) -> bool {
        self.checked().is_some_and(|check| !check.passed)
    }

    /// The lines of all the commands that its agents have run so far, in order.
    pub fn command_lines(&self) -> Vec<String> {
        let logged = self.runs.all().iter().map(|run| &run.command);
        logged.chain(&self.unlogged).cloned().collect()
    }

    /// Every Phase so far, oldest first.
    pub fn phases(&self) -> impl Iterator<Item = PhaseChange> {
        self.earlier_phases.iter().copied().chain([self.phase])
    }

    /// When it entered `phase`, as the time since it was queued.
    pub fn entered(&self, phase: Phase) -> Option<Millis> {
        let change = self.phases().find(|change| change.phase == phase)?;
        Some(change.at_ms)
    }

    /// Whether freebuff has taken its prompt.
    pub fn was_acked(&self) -> bool {
        self.entered(Phase::Working).is_some()
    }

    /// The folder whose files it changes: its copy, or else its Target.
    pub fn root(&self) -> &Path {
        self.copy.as_ref().unwrap_or(&self.target)
    }

    /// Whether it has a first snapshot, and no last one.
    pub fn is_unsettled(&self) -> bool {
        self.first_snapshot.is_some() && self.work.is_none()
    }

    /// Adds what the last snapshot showed.
    pub fn settle(&mut self, work: Box<Work>) {
        self.changed_files = Some(work.changed_files.clone());
        self.warnings.extend(work.warnings.iter().cloned());
        self.work = Some(work);
    }

    fn add_step(&mut self, step: &Step) {
        // The order within a step is not kept, and an agent mostly tests after it edits.
        if !step.paths.is_empty() {
            self.runs.note_edit();
        }
        // The chat log's word replaces what was seen. If it has none, that stands.
        if !step.runs.is_empty() {
            self.unlogged.clear();
            self.runs.extend(step.runs.iter().cloned());
        }
        if step.main {
            self.keep_unlogged();
            self.steps += 1;
            self.blocks += usize::from(!step.text.is_empty()) + step.tool_calls.len();
            // The text can be megabytes long, so the step is not cloned whole.
            self.last_step = Some(Step {
                main: true,
                text: stored_part(&step.text),
                tool_calls: step.tool_calls.clone(),
                tool_results: step.tool_results.clone(),
                ..Step::default()
            });
        }
    }

    fn keep_unlogged(&mut self) {
        self.runs.extend(self.unlogged.drain(..).map(Run::unknown));
    }

    fn decide(&mut self, at: Millis, decision: &Decision<Action>) {
        match &decision.action {
            &Action::Phase(phase, source) => {
                self.earlier_phases.push(self.phase);
                self.phase = PhaseChange {
                    phase,
                    source,
                    at_ms: at,
                };
            }
            Action::Step(step) => self.add_step(step),
            Action::Release(_) => self.running = None,
            Action::Check => {
                self.is_checking = true;
                let value = self.check.as_ref().map(|plan| plan.command.clone());
                self.running = value.map(|value| Stamped { at, value });
            }
            Action::Warn(note) if decision.rule == START_HOUR => self.notes.push(note.clone()),
            Action::Warn(warning) => self.warnings.push(warning.clone()),
            Action::Ended(ending) => {
                let screen = match ending.outcome.verdict() {
                    // The screen has nothing to add to these.
                    None
                    | Some(Verdict::Cancelled | Verdict::NoAnswer(NoAnswer::AskedQuestion)) => {
                        String::new()
                    }
                    Some(_) => Signatures::default().excerpt(&ending.screen),
                };
                self.ending = Some(Stamped {
                    at,
                    value: Ending {
                        screen,
                        printed: None,
                        ..(**ending).clone()
                    },
                });
                self.last_step = None;
                self.running = None;
                self.is_checking = false;
                self.keep_unlogged();
                self.whole_ending = Some(ending.clone());
            }
            _ => {}
        }
    }
}

/// As much of a text as a stored view keeps.
fn stored_part(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_STORED)].to_owned()
}

impl Projected for Task {
    type View = TaskView;

    fn view(id: &TaskId, origin: &Origin, start: &Start) -> TaskView {
        TaskView {
            id: id.clone(),
            started_at: origin.started_at,
            title: text::one_line(start.prompt.as_str(), 80),
            target: start.target.clone(),
            continues: (start.follow_up.as_ref()).and_then(|earlier| earlier.chat.clone()),
            follows: (start.follow_up.as_ref()).map(|earlier| earlier.task.clone()),
            builds_on: None,
            session: start.session.clone(),
            by_person: start.by_person,
            freebuff_version: start.freebuff_version.clone(),
            instance: None,
            phase: PhaseChange {
                phase: Phase::Queued,
                source: PhaseSource::Machine,
                at_ms: Millis(0),
            },
            earlier_phases: Vec::new(),
            steps: 0,
            blocks: 0,
            last_step: None,
            warnings: Vec::new(),
            notes: Vec::new(),
            questions: Vec::new(),
            changed_files: None,
            copy: start.copy.clone(),
            setup: start.setup.clone(),
            original: None,
            read_only: start.read_only,
            confined: start.writable.is_some(),
            first_snapshot: None,
            work: None,
            commands: Vec::new(),
            runs: Runs::default(),
            unlogged: Vec::new(),
            running: None,
            is_checking: false,
            check: start.check.clone(),
            ending: None,
            is_cut: false,
            whole_ending: None,
        }
    }

    fn apply(view: &mut TaskView, event: &Stamped<Event<Self>>) {
        match &event.value {
            Event::Input(Input::Attached(attached)) => {
                view.instance = Some((attached.instance.clone(), attached.pid))
            }
            Event::Input(Input::Snapshot(snapshot)) if snapshot.occasion == Occasion::Paste => {
                view.first_snapshot = Some(snapshot.id.clone());
            }
            Event::Input(Input::Continues(chat)) => view.continues = Some(chat.clone()),
            Event::Input(Input::BuildsOn(first)) => view.builds_on = Some(first.clone()),
            Event::Input(Input::Questions(questions)) => view.questions.clone_from(questions),
            Event::Input(Input::Command(false)) => view.running = None,
            Event::Input(Input::Running(lines)) => {
                if view.unlogged.is_empty() {
                    view.unlogged.clone_from(lines);
                }
                let at = event.at;
                view.running = lines.last().cloned().map(|value| Stamped { at, value });
            }
            Event::Input(Input::Released(released)) => {
                view.changed_files = released.changed_files.as_deref().map(Arc::from);
                view.commands.clone_from(&released.commands);
                view.original.clone_from(&released.original);
                if let Some(work) = &released.work {
                    view.settle(work.clone());
                }
                if released.freebuff_version.is_some() {
                    view.freebuff_version.clone_from(&released.freebuff_version);
                }
            }
            Event::Decision(decision) => view.decide(event.at, decision),
            _ => {}
        }
    }

    fn to_store(view: &TaskView) -> Cow<'_, TaskView> {
        let mut stored = Cow::Borrowed(view);
        if let Some(whole) = view.answer().filter(|answer| answer.len() > LONGEST_STORED)
            && let TaskView {
                ending: Some(ending),
                is_cut,
                ..
            } = stored.to_mut()
        {
            let answer = stored_part(whole).into();
            ending.value.outcome = Outcome::Done { answer };
            *is_cut = true;
        }
        if view.ending.is_none() && view.runs.all().len() > RUNS_STORED {
            let stored = stored.to_mut();
            stored.runs.keep_latest(RUNS_STORED);
            stored.is_cut = true;
        }
        if stored.runs.output_size() > OUTPUT_STORED {
            let stored = stored.to_mut();
            stored.runs.drop_outputs_past(OUTPUT_STORED);
            stored.is_cut = true;
        }
        if let Some(work) = abridged(&view.work) {
            let stored = stored.to_mut();
            stored.changed_files = Some(work.changed_files.clone());
            stored.work = Some(work);
        }
        stored
    }

    fn has_ended(view: &TaskView) -> bool {
        view.ending.is_some()
    }

    fn same_ending(a: &TaskView, b: &TaskView) -> bool {
        match (a.outcome(), b.outcome()) {
            (Some(a), Some(b)) => a.agrees_with(b),
            (a, b) => a == b,
        }
    }

    fn write_files(log: &Log, view: &TaskView) -> Result<Option<u64>> {
        match view.outcome() {
            Some(Outcome::Dropped(_)) => Ok(None),
            _ => archive::write(log, view).map(Some),
        }
    }

    fn consequence(view: &TaskView, action: &Action) -> Option<Note> {
        let Action::Halt(message) = action else {
            return None;
        };
        Some(Note::Halted(Halt {
            task_id: view.id.clone(),
            message: message.clone(),
        }))
    }

    fn announce(log: &Log, view: &TaskView) -> Result<()> {
        errors::append(log.dir(), view)
    }
}
