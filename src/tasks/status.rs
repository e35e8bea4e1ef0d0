//! The state of the whole machine, as `status` and `freebuff_status` give it.

use std::fmt;
use std::path::PathBuf;

use indicatif::HumanBytes;
use machine::screen::Level;
use machine::task::TaskId;
use machine::{Phase, Pid};
use serde::Serialize;
use store::{ArchiveTotals, Halt, KeeperRun, Log, WaitingCopy};

use super::{LockState, Queue, abandon_orphaned_tasks, running_instance};
use crate::config::Config;
use crate::files::Contents;
use crate::freebuff::{Freebuff, LiveRecord};
use crate::text::{count, label};

/// The facts that any process can find.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "docs/results.md describes the fields")]
pub struct Status {
    pub lock: LockState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_pid: Option<Pid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hour_minutes_left: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halted: Option<Halt>,
    pub screen_drift: bool,
    pub foreign: Foreign,
    pub archive: Archive,
    pub snapshots: Snapshots,
    pub copies: Vec<WaitingCopy>,
    pub abandoned: Vec<TaskId>,
    pub queue: Waiting,
    pub active_task: Option<ActiveTask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freebuff_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keeper: Option<KeeperRun>,
    pub plugin_dir: PathBuf,
}

/// What is archived.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Archive {
    /// Of all archives.
    #[serde(flatten)]
    pub totals: ArchiveTotals,
    /// How many of them the TypeScript extension wrote.
    pub not_replayable: usize,
}

/// What the snapshots hold.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshots {
    /// The size of their contents on the disk.
    pub total_bytes: u64,
}

/// Copies of freebuff that the product didn't start, and so never touches.
#[derive(Debug, Serialize)]
pub struct Foreign {
    /// Those with an hour running.
    pub live: Vec<LiveRecord>,
}

/// The Tasks that wait, in every process.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    /// How many.
    pub depth: usize,
    /// Which, in the order in which they will run.
    pub task_ids: Vec<TaskId>,
}

/// The Task that holds the Lock.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ActiveTask {
    /// Its id.
    pub task_id: TaskId,
    /// Its Phase.
    pub phase: Phase,
}

impl Status {
    /// Gathers the facts, once the Tasks of dead processes are logged as Abandoned.
    pub fn gather(config: &Config, log: &Log) -> store::Result<Self> {
        abandon_orphaned_tasks(log)?;
        let (mut facts, old) = (log.facts()?, log.old_archives()?);
        for archive in &old {
            facts.archive.add(&archive.id, archive.bytes);
        }
        facts.abandoned.splice(
            ..0,
            old.iter()
                .rev()
                .filter(|archive| archive.verdict.is_none())
                .map(|archive| archive.id.clone()),
        );

        let instance = running_instance::find(log)?.map(|open| open.view);
        let is_ours = |record: &LiveRecord| {
            instance
                .iter()
                .flat_map(|it| &it.processes)
                .any(|it| it.pid == record.pid)
        };
        let (ours, live): (Vec<_>, Vec<_>) = Freebuff::of(config)
            .live_records()
            .into_iter()
            .partition(is_ours);

        let queue = Queue::read(log)?;
        facts.abandoned.extend(queue.orphans);

        Ok(Self {
            lock: LockState::read(log)?,
            instance_pid: instance
                .as_ref()
                .and_then(|view| Some(view.processes.first()?.pid)),
            target: instance.map(|view| view.target),
            hour_minutes_left: ours.iter().find_map(LiveRecord::minutes_left),
            halted: facts.halt,
            screen_drift: Freebuff::of(config)
                .dumps(&config.policy.signatures)
                .iter()
                .any(|(_, it)| it.level != Level::Pass),
            foreign: Foreign { live },
            archive: Archive {
                totals: facts.archive,
                not_replayable: old.len(),
            },
            snapshots: Snapshots {
                total_bytes: Contents::size(log.dir()),
            },
            copies: facts.copies,
            abandoned: facts.abandoned,
            queue: Waiting {
                depth: queue.waiting.len(),
                task_ids: queue.waiting.into_iter().map(|task| task.id).collect(),
            },
            active_task: queue.active.map(|task| ActiveTask {
                task_id: task.id,
                phase: task.view.phase.phase,
            }),
            freebuff_version: Freebuff::of(config).version(),
            keeper: facts.keeper,
            plugin_dir: log.dir().0.clone(),
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row =
            |name: &str, value: &dyn fmt::Display| writeln!(f, "{name:<10} {}", label(value));
        let ids = |ids: &[TaskId]| {
            ids.iter()
                .map(TaskId::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        };

        if let Some(halt) = &self.halted {
            row(
                "Halted",
                &format_args!("by Task {}. {}", halt.task_id, halt.message),
            )?;
        }
        match &self.active_task {
            Some(task) => row("Task", &format_args!("{} is {}", task.task_id, task.phase))?,
            None => row("Task", &"none is running")?,
        }
        if self.queue.depth > 0 {
            row("Queued", &ids(&self.queue.task_ids))?;
        }
        row("Lock", &self.lock)?;
        match self.instance_pid.zip(self.target.as_ref()) {
            Some((pid, target)) => row(
                "Instance",
                &format_args!("pid {pid}, on {}", target.display()),
            )?,
            None => row("Instance", &"none")?,
        }
        if let Some(minutes) = self.hour_minutes_left {
            row("Hour", &format_args!("{minutes} min left"))?;
        }
        for other in &self.foreign.live {
            row(
                "Foreign",
                &format_args!("another freebuff, pid {}, has an hour running", other.pid),
            )?;
        }
        row(
            "freebuff",
            &self
                .freebuff_version
                .as_deref()
                .unwrap_or("version unknown"),
        )?;
        if self.screen_drift {
            row(
                "Drift",
                &"this version has shown screens that aren't recognised. Run `pi-freebuff doctor`.",
            )?;
        }
        if !self.abandoned.is_empty() {
            let newest = &self.abandoned[self.abandoned.len().saturating_sub(5)..];
            row(
                "Abandoned",
                &format_args!(
                    "{}, lately {}",
                    count(self.abandoned.len(), "Task"),
                    ids(newest)
                ),
            )?;
        }
        if let Some(run) = &self.keeper {
            row("Keeper", run)?;
        }
        for (
            index,
            WaitingCopy {
                task_id,
                path,
                target,
                bytes,
            },
        ) in self.copies.iter().enumerate()
        {
            if self.copies[index + 1..]
                .iter()
                .all(|later| later.path != *path)
            {
                let (size, target) = (HumanBytes(*bytes), target.display());
                row(
                    "Copy",
                    &format_args!(
                        "{task_id}, {size}, of {target}. It waits for `apply` or `discard`."
                    ),
                )?;
            }
        }
        row("Snapshots", &HumanBytes(self.snapshots.total_bytes))?;
        let Archive {
            totals,
            not_replayable,
        } = &self.archive;
        let old = if *not_replayable > 0 {
            format!(" ({not_replayable} not replayable)")
        } else {
            String::new()
        };
        let (tasks, size) = (count(totals.count, "Task"), HumanBytes(totals.total_bytes));
        row(
            "Archive",
            &format_args!("{tasks}{old}, {size}, in {}", self.plugin_dir.display()),
        )
    }
}
