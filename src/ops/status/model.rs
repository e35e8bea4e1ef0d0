//! The state of the whole machine, as `status` and `freebuff_status` give it.

use std::fmt;
use std::path::PathBuf;

use indicatif::HumanBytes;
use machine::task::TaskId;
use machine::text::one_line;
use machine::{Phase, Pid};
use serde::Serialize;
use store::{ArchiveTotals, Halt, KeeperRun, WaitingCopy, WorkState};

use super::disk::Disk;
use crate::files::PastBudget;
use crate::freebuff::LiveRecord;
use crate::tasks::LockState;
use crate::text::{count, label};

/// How many of the Abandoned Tasks the text names.
const MOST_ABANDONED: usize = 5;
/// The same for one Target's folders that are past the budget.
const MOST_FOLDERS: usize = 10;
const LONGEST_FAULT: usize = 500;

/// The facts that any process can find. docs/results.md describes them.
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) lock: LockState,
    pub(crate) instance_pid: Option<Pid>,
    pub(crate) target: Option<PathBuf>,
    pub(crate) hour_minutes_left: Option<u64>,
    pub(crate) halted: Option<Halt>,
    pub(crate) settings_fault: Option<String>,
    pub(crate) screen_drift: bool,
    pub(crate) foreign: Foreign,
    pub(crate) archive: Archive,
    pub(crate) snapshots: Snapshots,
    pub(crate) copies: Vec<OpenCopy>,
    pub(crate) abandoned: Vec<TaskId>,
    pub(crate) queue: Waiting,
    #[serialize_always]
    pub(crate) active_task: Option<ActiveTask>,
    pub(crate) freebuff_version: Option<String>,
    pub(crate) keeper: Option<KeeperRun>,
    pub(crate) plugin_dir: PathBuf,
}

/// The same, with what is on the disk.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FullStatus {
    #[serde(flatten)]
    pub(super) status: Status,
    pub(super) disk: Disk,
    pub(super) past_budget: Vec<PastBudget>,
}

/// A job whose copy is still there.
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OpenCopy {
    #[serde(flatten)]
    pub(super) copy: WaitingCopy,
    pub(super) title: Option<String>,
    pub(super) work_state: Option<WorkState>,
    #[serde(skip)]
    pub(super) has_ended: bool,
}

/// What is archived.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Archive {
    #[serde(flatten)]
    pub(crate) totals: ArchiveTotals,
    /// How many of them the TypeScript extension wrote.
    pub(crate) not_replayable: usize,
}

/// What the snapshots hold.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Snapshots {
    /// The size of their contents on the disk.
    pub(crate) total_bytes: u64,
}

/// Copies of freebuff that the product didn't start, and so never touches.
#[derive(Debug, Serialize)]
pub(crate) struct Foreign {
    /// Those with an hour running.
    pub(crate) live: Vec<LiveRecord>,
}

/// The Tasks that wait, in every process.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Waiting {
    pub(crate) depth: usize,
    /// In the order in which they will run.
    pub(crate) task_ids: Vec<TaskId>,
}

/// The Task that holds the Lock.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ActiveTask {
    pub(crate) task_id: TaskId,
    pub(crate) phase: Phase,
}

impl fmt::Display for FullStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = &self.status;
        let mut rows = [status.tasks(), status.freebuff(), status.stored()].concat();
        rows.extend(self.disk.rows(&status.plugin_dir));
        let past_budget = self.past_budget.iter();
        rows.extend(past_budget.map(|past| ("No undo", describe_past_budget(past))));
        (rows.iter()).try_for_each(|(name, value)| writeln!(f, "{name:<10} {}", label(value)))
    }
}

/// Labels with their values.
type Rows = Vec<(&'static str, String)>;

impl Status {
    fn tasks(&self) -> Rows {
        let mut rows = Rows::new();
        if let Some(Halt { task_id, message }) = &self.halted {
            rows.push(("Halted", format!("by Task {task_id}. {message}")));
        }
        if let Some(fault) = &self.settings_fault {
            let fault = one_line(fault, LONGEST_FAULT);
            rows.push((
                "Settings",
                format!("no Task starts until this is mended: {fault}"),
            ));
        }
        rows.push(match &self.active_task {
            Some(task) => ("Task", format!("{} is {}", task.task_id, task.phase)),
            None => ("Task", "none is running".to_owned()),
        });
        if self.queue.depth > 0 {
            rows.push(("Queued", joined(&self.queue.task_ids)));
        }
        // A running Task says who has it.
        if self.active_task.is_none() && self.lock != LockState::Free {
            rows.push(("In use", self.lock.to_string()));
        }
        rows
    }

    fn freebuff(&self) -> Rows {
        let version = self.freebuff_version.as_deref();
        let version = version.unwrap_or("version unknown");
        let state = match self.instance_pid.zip(self.target.as_ref()) {
            Some((pid, target)) => format!("running as pid {pid} in {}", target.display()),
            None => "not running".to_owned(),
        };
        let mut rows = vec![("freebuff", format!("{version}, {state}"))];
        if let Some(minutes) = self.hour_minutes_left {
            rows.push(("Hour", format!("{minutes} min left")));
        }
        for LiveRecord { pid, .. } in &self.foreign.live {
            let other = format!("another freebuff, pid {pid}, has an hour running");
            rows.push(("Elsewhere", other));
        }
        if self.screen_drift {
            let drift =
                "this version has shown screens that aren't recognised. Run `pi-freebuff doctor`.";
            rows.push(("Warning", drift.to_owned()));
        }
        rows
    }

    fn stored(&self) -> Rows {
        let mut rows = Rows::new();
        if let Some(newest) = self.abandoned.rchunks(MOST_ABANDONED).next() {
            let tasks = count(self.abandoned.len(), "Task");
            rows.push((
                "Cut off",
                format!("{tasks} whose process died, lately {}", joined(newest)),
            ));
        }
        rows.extend(self.keeper.iter().map(|run| ("Keeper", run.to_string())));
        for (index, open) in self.copies.iter().enumerate() {
            // A Task and its follow-ups share one copy, which goes by the first of them.
            let shares = |other: &&OpenCopy| other.copy.path == open.copy.path;
            if !self.copies[..index].iter().any(|earlier| shares(&earlier)) {
                rows.extend(describe_copy(
                    open,
                    &Vec::from_iter(self.copies.iter().filter(shares)),
                ));
            }
        }

        let mut archived = count(self.archive.totals.count, "Task");
        if let old @ 1.. = self.archive.not_replayable {
            archived += &format!(" ({old} not replayable)");
        }
        rows.push(("Archive", archived));
        rows
    }
}

/// `all` are the jobs in the copy of the `first`.
fn describe_copy(first: &OpenCopy, all: &[&OpenCopy]) -> Rows {
    let WaitingCopy {
        task_id,
        path,
        bytes,
        ..
    } = &first.copy;
    let is_waiting = |open: &&OpenCopy| open.work_state == Some(WorkState::Waiting);
    let state = if !all.iter().all(|open| open.has_ended) {
        "It is in use"
    } else if all.iter().any(is_waiting) {
        "It waits for `apply` or `discard`"
    } else {
        "It holds more than was applied, until `discard`"
    };
    let title = first.title.as_deref().unwrap_or_default();
    vec![
        ("Copy", format!("{task_id}  {title}").trim_end().to_owned()),
        (
            "",
            format!("{}, in {}. {state}.", HumanBytes(*bytes), path.display()),
        ),
    ]
}

fn describe_past_budget(PastBudget { target, folders }: &PastBudget) -> String {
    let (named, others) = folders.split_at(folders.len().min(MOST_FOLDERS));
    let mut names = named.join(", ");
    if !others.is_empty() {
        names += &format!(" and {} more", others.len());
    }
    format!(
        "{names}, in {}: ignored, and past the budget, so snapshots hold at most their small parts",
        target.display()
    )
}

fn joined(ids: &[TaskId]) -> String {
    let ids: Vec<_> = ids.iter().map(TaskId::as_str).collect();
    ids.join(", ")
}
