//! Tells a stream as a timeline.

use std::fmt;

use machine::evidence::CheckExit;
use machine::files::Occasion;
use machine::task::{self, Task};
use machine::{Decision, Event, HasTerminal, Key, Millis, Stamped, text};
use serde::Serialize;
use store::Projected;

use crate::steps::add_step;
use crate::{Error, Recording, StepSummary};

/// A machine whose streams can be shown to a person.
pub trait Narrated: Projected + HasTerminal {
    /// Adds to the agent's steps what an event says of them.
    fn add_to_steps(steps: &mut Vec<StepSummary>, event: &Stamped<Event<Self>>);

    /// One line for an input, unless the decisions around it say enough.
    fn describe(input: &Self::Input) -> Option<String>;

    /// The output that an input restarts the terminal from.
    fn redraw(_: &Self::Input) -> Option<&str> {
        None
    }

    /// The columns and rows that an input gives the terminal.
    fn size(_: &Self::Input) -> Option<(u16, u16)> {
        None
    }

    /// The key that an action sends.
    fn key(action: &Self::Action) -> Option<&Key>;
}

/// A stream without its frames.
pub struct Timeline<M: Narrated> {
    /// Whether it is a redacted export's.
    pub is_redacted: bool,
    /// How it started.
    pub start: M::Start,
    /// How it stands.
    pub view: M::View,
    /// What happened in between.
    pub entries: Vec<Entry>,
    /// The same, as the agent's steps.
    pub steps: Vec<StepSummary>,
}

/// One line of a timeline.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// The time since the stream's start.
    pub at_ms: Millis,
    /// What happened, or was decided.
    pub what: String,
    /// The rule of a decision. An input has none.
    pub rule: Option<String>,
    /// The line or screen text that set the rule off.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub evidence: String,
    /// Its place among the entries of a job's own stream, if it is one of those.
    #[serde(skip)]
    pub number: Option<usize>,
}

impl Entry {
    /// The entry for what format 2 noted of a job's files.
    pub fn file_note(note: &store::FileNote) -> Self {
        let what = match &note.event {
            store::FileEvent::LateSnapshot { .. } => "the last snapshot was taken late".to_owned(),
            store::FileEvent::Conflicted { paths, .. } => marked_conflicts(paths),
            store::FileEvent::Writing(writing) => writing.to_string(),
        };
        Self::happened(note.at, text::one_line(&what, 160))
    }

    pub(crate) fn happened(at_ms: Millis, what: String) -> Self {
        Self {
            at_ms,
            what,
            rule: None,
            evidence: String::new(),
            number: None,
        }
    }

    /// The entry for a decision.
    pub fn decided(at_ms: Millis, decision: &Decision<impl fmt::Display>) -> Self {
        let Decision {
            action,
            rule,
            evidence,
        } = decision;
        Self {
            rule: Some(rule.to_string()),
            evidence: evidence.clone(),
            ..Self::happened(at_ms, action.to_string())
        }
    }

    pub(crate) fn of<M: Narrated>(event: &Stamped<Event<M>>) -> Option<Self> {
        match &event.value {
            Event::Decision(decision) => Some(Self::decided(event.at, decision)),
            Event::Input(input) => Some(Self::happened(event.at, M::describe(input)?)),
            _ => None,
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>9.3}s  ", self.at_ms.0 as f64 / 1000.0)?;
        let Some(rule) = &self.rule else {
            return write!(f, "> {}", self.what);
        };
        write!(f, "{:<36} [{rule}]", self.what)?;
        if self.evidence.is_empty() {
            Ok(())
        } else {
            write!(f, " \"{}\"", text::one_line(&self.evidence, 70))
        }
    }
}

/// Reads a stream's timeline.
pub fn timeline<M: Narrated>(recording: Recording) -> Result<Timeline<M>, Error> {
    let mut recording = recording.without_frames();
    let (origin, start) = recording.start::<M>()?;
    let mut timeline = Timeline {
        view: M::view(&recording.id()?, &origin, &start),
        is_redacted: origin.redacted,
        start,
        entries: Vec::new(),
        steps: Vec::new(),
    };
    while let Some(event) = recording.next_event::<M>()? {
        M::apply(&mut timeline.view, &event);
        let number = Some(timeline.entries.len());
        let entry = Entry::of(&event).map(|entry| Entry { number, ..entry });
        timeline.entries.extend(entry);
        M::add_to_steps(&mut timeline.steps, &event);
    }
    Ok(timeline)
}

pub(crate) fn marked_conflicts(paths: &[String]) -> String {
    format!("marked conflicts in its copy: {}", paths.join(", "))
}

pub(crate) fn checked(exit: &CheckExit) -> String {
    match exit.exit_code {
        Some(code) => format!("the check exited with code {code}"),
        None => "the check ended with no exit code".to_owned(),
    }
}

/// The line for the files that a job has changed, if there are any.
pub(crate) fn changed(paths: &[String]) -> Option<String> {
    (!paths.is_empty()).then(|| format!("changed: {}", paths.join(", ")))
}

impl Narrated for Task {
    fn add_to_steps(steps: &mut Vec<StepSummary>, event: &Stamped<Event<Self>>) {
        if let Event::Decision(decision) = &event.value
            && let task::Action::Step(step) = &decision.action
        {
            add_step(steps, event.at, step);
        }
    }

    fn describe(input: &task::Input) -> Option<String> {
        use task::Input;

        let line = match input {
            Input::Queue(news) => news.to_string(),
            Input::Attached(attached) => {
                let kind = attached.keyframe.as_ref().map_or("new", |_| "reused");
                format!(
                    "{kind} Instance {}, pid {}",
                    attached.instance, attached.pid
                )
            }
            Input::Chat(_, line) if ["WARN", "ERROR", "FATAL"].contains(&line.level.as_str()) => {
                match &line.error {
                    Some(error) => format!("chat log: {}: {}", line.msg, error.message),
                    None => format!("chat log: {}", line.msg),
                }
            }
            Input::UserError(text) => format!("the chat's error: {text}"),
            Input::Questions(_) => "freebuff saved the chat, with its questions".to_owned(),
            Input::Paused(pause) => {
                format!("pi-freebuff did not run for {pause}, which no timer counts")
            }
            Input::Command(true) => "a command is running".to_owned(),
            Input::Command(false) => "the command has ended".to_owned(),
            Input::Checked(exit) => checked(exit),
            Input::Exited(status) => format!("freebuff exited with status {status}"),
            Input::Cancel => "the caller cancelled".to_owned(),
            Input::Shutdown => "the owner is shutting down".to_owned(),
            Input::OwnerDied => "the owner was found dead".to_owned(),
            Input::SpawnFailed(cause) | Input::LogFailed(cause) => cause.clone(),
            Input::Released(released) => {
                let paths = match &released.work {
                    Some(work) => &work.changed_files[..],
                    None => released.changed_files.as_ref()?,
                };
                changed(paths)?
            }
            Input::Snapshot(snapshot) if snapshot.occasion != Occasion::Launch => {
                format!("snapshot {:.12}", snapshot.id.0)
            }
            _ => return None,
        };
        Some(text::one_line(&line, 160))
    }

    fn redraw(input: &task::Input) -> Option<&str> {
        let task::Input::Attached(attached) = input else {
            return None;
        };
        Some(
            attached
                .keyframe
                .as_ref()
                .map_or("", |keyframe| keyframe.as_str()),
        )
    }

    fn key(action: &task::Action) -> Option<&Key> {
        let task::Action::Send(key) = action else {
            return None;
        };
        Some(key)
    }
}
