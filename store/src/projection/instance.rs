//! An Instance's state.

use std::path::PathBuf;

use machine::instance::{Action, Input, Instance, InstanceId, Start, Why};
use machine::task::TaskId;
use machine::{Event, Origin, Process, Stamped};
use serde::{Deserialize, Serialize};

use super::Projected;
use crate::{Halt, Note};

/// What the log says of one Instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceView {
    /// The Target that it works on.
    pub target: PathBuf,
    /// The processes known to be in its tree, from the one in its terminal on. Only these, and
    /// their descendants, may be killed.
    pub processes: Vec<Process>,
    /// Its latest Task.
    pub task: Option<TaskId>,
    /// Whether that Task has it now.
    pub lent: bool,
    /// Why it ended.
    pub ended: Option<Why>,
}

impl Projected for Instance {
    type View = InstanceView;

    fn view(_: &InstanceId, _: &Origin, start: &Start) -> InstanceView {
        InstanceView {
            target: start.target.clone(),
            processes: Vec::new(),
            task: None,
            lent: false,
            ended: None,
        }
    }

    fn apply(view: &mut InstanceView, event: &Stamped<Event<Self>>) {
        match &event.value {
            Event::Input(Input::Spawned(process)) => view.processes.push(process.clone()),
            Event::Input(Input::Joined(processes)) => view.processes.extend_from_slice(processes),
            Event::Input(Input::Left(processes)) => {
                view.processes.retain(|known| !processes.contains(known))
            }
            Event::Input(Input::Returned(_)) => view.lent = false,
            Event::Decision(decision) => match &decision.action {
                Action::Lend(task, _) => {
                    view.task = Some(task.clone());
                    view.lent = true;
                }
                Action::Ended(why) => view.ended = Some(*why),
                _ => {}
            },
            _ => {}
        }
    }

    fn has_ended(view: &InstanceView) -> bool {
        view.ended.is_some()
    }

    fn consequence(view: &InstanceView, action: &Action) -> Option<Note> {
        let Action::Halt(message) = action else {
            return None;
        };
        Some(Note::Halted(Halt {
            task_id: view.task.clone()?,
            message: message.clone(),
        }))
    }

    fn same_ending(a: &InstanceView, b: &InstanceView) -> bool {
        a.ended == b.ended
    }
}
