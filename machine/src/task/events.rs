//! The vocabulary of a Task's stream.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::chat::{ChatLine, Question};
use crate::evidence::{Check, CheckExit, CheckPlan, Run, lines_or_runs};
use crate::files::{Original, Snapshot, Work};
use crate::screen::{FreezeKey, Level, Screen};
use crate::{
    ChatId, InstanceId, Key, Keyframe, Millis, Outcome, Paste, Phase, PhaseSource, Pid, Policy,
    Prompt, Refusal, TaskId, queue, text,
};

/// What a Task is asked, and under which rules. With it, a Task's stream stands alone.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The Task's id.
    pub id: TaskId,
    /// What freebuff is to do.
    pub prompt: Prompt,
    /// Where it is to do it.
    pub target: PathBuf,
    /// The caller's folder in that, with `/`. It is empty for the Target itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// What is run once freebuff has answered.
    pub check: Option<CheckPlan>,
    /// The private copy of the Target in which it is done instead, if it is isolated.
    pub copy: Option<PathBuf>,
    /// What is run in that copy, if it is new, before the first snapshot.
    pub setup: Option<CheckPlan>,
    /// Whether it only asks a question. Its copy, if it has one, is dropped when it ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// All that its Instance can write to besides devices, if that is confined.
    pub writable: Option<Vec<PathBuf>>,
    /// The chat to go on in.
    #[serialize_always]
    pub follow_up: Option<FollowUp>,
    /// Whether a person typed the turn, so that the machine only watches it.
    pub captured: bool,
    /// The session that submitted it, for a Task from the extension.
    #[serialize_always]
    pub session: Option<String>,
    /// Whether the person at that session did, and not its agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_person: bool,
    /// The installed freebuff's version, if it says.
    #[serialize_always]
    pub freebuff_version: Option<String>,
    /// The settings and signatures that it runs under.
    pub policy: Policy,
}

impl Start {
    /// What is pasted.
    pub fn paste(&self) -> Paste {
        let earlier = self.follow_up.as_ref();
        self.prompt.paste(self.policy.run_in, &self.folder, earlier)
    }
}

/// The earlier Task that a follow-up goes on from.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FollowUp {
    /// The Task whose turn came before.
    pub task: TaskId,
    /// The chat that freebuff is to load. If that Task has not ended, [`Input::Continues`] names it.
    pub chat: Option<ChatId>,
    /// The question that it ended on.
    #[serialize_always]
    pub question: Option<String>,
    /// Its check, if that did not pass.
    pub failed_check: Option<Check>,
}

/// What can happen to a Task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// The Task will not be run after all.
    Dropped(Refusal),
    /// The host has news of the queue.
    Queue(queue::Input),
    /// The Task that this one follows up has ended since, in this chat.
    Continues(ChatId),
    /// The Lock is ours.
    Claimed,
    /// Its copy has the work of this Task, and of that one's follow-ups so far.
    BuildsOn(TaskId),
    /// The host has something that the caller should know.
    Warning(String),
    /// No Instance could be started, for this reason.
    SpawnFailed(String),
    /// Output from now on is this Instance's.
    Attached(Attached),
    /// The Target's files have been recorded.
    Snapshot(Box<Snapshot>),
    /// The reply to [`Action::CatchUp`].
    CaughtUp,
    /// The Instance logged a line in this chat.
    Chat(ChatId, Box<ChatLine>),
    /// The Instance logged a line that is too long to read.
    LongLine,
    /// The chat's last message has this `userError`.
    UserError(String),
    /// freebuff has saved the chat, with these questions waiting.
    Questions(Vec<Question>),
    /// Our own process did not run for this long, from now on: it was stopped, or the machine
    /// slept.
    Paused(Millis),
    /// Whether the Instance is waiting for a command. A background job is not one.
    Command(bool),
    /// The lines of its running commands. freebuff only logs them when their step ends, which it
    /// may never do.
    Running(Vec<String>),
    /// The confinement has refused writes to these paths.
    WritesRefused(Vec<PathBuf>),
    /// The Instance's process ended with this status.
    Exited(u32),
    /// The caller wants the Task stopped.
    Cancel,
    /// The process is exiting, and can't wait for the turn to stop.
    Shutdown,
    /// The log could not be written, for this reason.
    LogFailed(String),
    /// The reply to [`Action::Release`].
    Released(Released),
    /// The reply to [`Action::Check`].
    Checked(CheckExit),
    /// The process that wrote this stream is gone.
    OwnerDied,
}

/// The Instance that a Task runs on.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attached {
    /// The name of the Instance's own stream.
    pub instance: InstanceId,
    /// The process in its terminal.
    pub pid: Pid,
    /// Its screen, if it has run an earlier Task.
    #[serialize_always]
    pub keyframe: Option<Keyframe>,
    /// Another freebuff that has an hour running.
    #[serialize_always]
    pub rival: Option<Pid>,
    /// The id of the model that the user last chose in freebuff.
    pub saved_model: Option<String>,
}

/// What the host found once the Task had let go of its Instance.
#[serde_with::skip_serializing_none]
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Released {
    /// What the snapshots show. There is none if the last one could not be taken in time.
    pub work: Option<Box<Work>>,
    /// For a Task in a copy: what became of its Target, if that is known.
    pub original: Option<Original>,
    /// The command lines of all its steps.
    pub commands: Vec<String>,
    /// The lines of the background jobs that were still running, and have been killed.
    pub killed_jobs: Vec<String>,
    /// For a Task with no snapshots: the files that changed since the submit, as git sees them.
    #[serialize_always]
    pub changed_files: Option<Vec<String>>,
    /// freebuff's version by now. Its launcher may have installed it meanwhile.
    #[serialize_always]
    pub freebuff_version: Option<String>,
}

/// What a Task decides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// What to do about the Lock, while the Task is queued.
    Queue(queue::Action),
    /// The Task is in a new Phase.
    Phase(Phase, PhaseSource),
    /// The screen is another than at the last look.
    Saw(Screen, Level),
    /// Pass on all pending output, then send [`Input::CaughtUp`]. It comes before every key that
    /// depends on the screen.
    CatchUp,
    /// Take the snapshot that the paste waits for. Then send [`Input::Snapshot`], or else
    /// [`Input::Dropped`].
    Snapshot,
    /// Type this.
    Send(Key),
    /// An agent finished a step.
    Step(Step),
    /// The caller should know this.
    Warn(String),
    /// Run no more Tasks until a person resumes. This says why.
    Halt(String),
    /// Keep this screen for `doctor`.
    Dump(FreezeKey, String),
    /// End the Instance, and attach a new one.
    Replace,
    /// The Task is done with its Instance. Send [`Input::Released`] once that is dealt with.
    Release(Release),
    /// Run the check. Send [`Input::Checked`] once it has ended.
    Check,
    /// End the check now.
    EndCheck,
    /// The Task is over.
    Ended(Box<Ending>),
}

/// What becomes of the Instance after a Task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Release {
    /// It waits for the next Task.
    Keep,
    /// It is killed.
    Kill,
}

/// One model call and its tools.
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Whether it is the main agent's, rather than a subagent's.
    pub main: bool,
    /// What the model wrote, without its thinking.
    pub text: String,
    /// The tools that it called.
    #[serde_with(skip_apply)]
    pub tool_calls: Vec<String>,
    /// The tools that returned.
    #[serde_with(skip_apply)]
    pub tool_results: Vec<String>,
    /// The commands that it ran.
    #[serde(rename = "commands", deserialize_with = "lines_or_runs")]
    pub runs: Vec<Run>,
    /// The paths that its file tools wrote.
    pub paths: Vec<String>,
    /// Those that they were given, and failed to change.
    pub missed: Vec<String>,
}

/// All that is known of a Task at its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    /// How it ended.
    pub outcome: Outcome,
    /// The main agent's finished steps, if there is no answer.
    pub partial_answer: Option<String>,
    /// The question that the model asked, with its options.
    pub question: Option<String>,
    /// The chat that the turn ran in.
    pub chat: Option<ChatId>,
    /// The model that the main agent used.
    pub model: Option<String>,
    /// The final screen.
    pub screen: String,
    /// The error on it.
    pub error_shown: Option<String>,
    /// What a crashed Instance printed outside its alternate screen.
    pub printed: Option<String>,
    /// How its check went, if it has one and freebuff answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

impl crate::Action for Action {
    fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Warn(_), Self::Warn(_)) | (Self::Halt(_), Self::Halt(_)) => true,
            (Self::Queue(ours), Self::Queue(theirs)) => ours.agrees_with(theirs),
            (Self::Ended(ours), Self::Ended(theirs)) => {
                let passed = |ending: &Ending| ending.check.as_ref().map(|check| check.passed);
                ours.outcome.agrees_with(&theirs.outcome)
                    && passed(ours) == passed(theirs)
                    && (&ours.partial_answer, &ours.screen)
                        == (&theirs.partial_answer, &theirs.screen)
            }
            _ => self == other,
        }
    }

    fn steers(&self) -> bool {
        match self {
            Self::Queue(action) => action.steers(),
            Self::CatchUp
            | Self::Snapshot
            | Self::Send(_)
            | Self::Replace
            | Self::Release(_)
            | Self::Check
            | Self::EndCheck => true,
            _ => false,
        }
    }

    fn concludes(&self) -> bool {
        matches!(self, Self::Release(_) | Self::Ended(_))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(action) => action.fmt(f),
            Self::Phase(phase, _) => write!(f, "phase {phase}"),
            Self::Saw(screen, Level::Degraded) => write!(f, "screen {screen}, degraded"),
            Self::Saw(screen, _) => write!(f, "screen {screen}"),
            Self::CatchUp => write!(f, "get ready to send a key"),
            Self::Snapshot => write!(f, "record the files"),
            Self::Send(key) => write!(f, "send {key}"),
            Self::Step(step) => {
                write!(f, "{}step", if step.main { "" } else { "subagent " })?;
                for tool in &step.tool_calls {
                    write!(f, " [{}]", text::one_line(tool, 40))?;
                }
                if step.text.is_empty() {
                    Ok(())
                } else {
                    write!(f, ": {}", text::one_line(&step.text, 60))
                }
            }
            Self::Warn(warning) => write!(f, "warn: {}", text::one_line(warning, 200)),
            Self::Halt(_) => write!(f, "halt"),
            Self::Dump(key, _) => write!(f, "dump screen {key}"),
            Self::Replace => write!(f, "replace the Instance"),
            Self::Release(Release::Keep) => write!(f, "keep the Instance"),
            Self::Release(Release::Kill) => write!(f, "end the Instance"),
            Self::Check => write!(f, "run the check"),
            Self::EndCheck => write!(f, "end the check"),
            Self::Ended(ending) => write!(f, "ended: {}", ending.outcome),
        }
    }
}
