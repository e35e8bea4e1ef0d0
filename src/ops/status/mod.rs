//! `status`, `stop` and `resume`: the state of the machine as a whole.

mod disk;
mod model;
mod sizes;

use machine::screen::Level;
use machine::{Code, Pid};
use store::{Halt, Job, WaitingCopy};

use self::disk::Disk;
pub(crate) use self::model::Status;
use self::model::{ActiveTask, Archive, Foreign, FullStatus, OpenCopy, Snapshots, Waiting};
use super::Ops;
use crate::Error;
use crate::files::{Contents, PastBudget};
use crate::freebuff::{Freebuff, LiveRecord};
use crate::system::person::Question;
use crate::tasks::{self, LockState, Queue, running_instance};

impl Ops {
    /// The status with what is on the disk, which is too much work for a status bar.
    pub(crate) fn full_status(&self) -> Result<FullStatus, Error> {
        let status = self.status()?;
        let dir = self.log.dir();
        let chats = Freebuff::of(&self.config).projects();
        Ok(FullStatus {
            disk: Disk::measure(dir, status.archive.totals.total_bytes, chats),
            past_budget: PastBudget::all(dir),
            status,
        })
    }

    pub(crate) fn status(&self) -> Result<Status, Error> {
        let log = &self.log;
        let freebuff = Freebuff::of(&self.config);
        let facts = log.facts()?;
        let queue = Queue::read(log)?;

        // The TypeScript extension's archives are older than any Task of the log.
        let old_archives = log.old_archives()?;
        let mut totals = facts.archive;
        let mut abandoned = Vec::new();
        for archive in old_archives.iter().rev() {
            totals.add(&archive.id, archive.bytes);
            if archive.verdict.is_none() {
                abandoned.push(archive.id.clone());
            }
        }
        abandoned.extend(facts.abandoned.into_iter().chain(queue.orphans));

        let instance = running_instance::find(log)?.map(|open| open.view);
        let processes = instance.iter().flat_map(|instance| &instance.processes);
        let our_pids: Vec<_> = processes.map(|process| process.pid).collect();
        let (ours, foreign): (Vec<_>, Vec<_>) = (freebuff.live_records().into_iter())
            .partition(|record| our_pids.contains(&record.pid));
        let dumps = freebuff.dumps(&self.config.policy.signatures);

        Ok(Status {
            lock: LockState::read(log)?,
            instance_pid: our_pids.first().copied(),
            target: instance.map(|instance| instance.target),
            hour_minutes_left: ours.iter().find_map(LiveRecord::minutes_left),
            halted: facts.halt,
            screen_drift: dumps.iter().any(|(_, dump)| dump.level != Level::Pass),
            foreign: Foreign { live: foreign },
            archive: Archive {
                totals,
                not_replayable: old_archives.len(),
            },
            snapshots: Snapshots {
                total_bytes: Contents::size(log.dir()),
            },
            copies: facts
                .copies
                .into_iter()
                .map(|copy| self.open_copy(copy))
                .collect(),
            abandoned,
            queue: Waiting {
                depth: queue.waiting.len(),
                task_ids: queue.waiting.into_iter().map(|task| task.id).collect(),
            },
            active_task: queue.active.map(|task| ActiveTask {
                task_id: task.id,
                phase: task.view.phase.phase,
            }),
            freebuff_version: freebuff.version(),
            keeper: facts.keeper,
            plugin_dir: log.dir().0.clone(),
        })
    }

    fn open_copy(&self, copy: WaitingCopy) -> OpenCopy {
        // The log may not have its Worker yet.
        let job = self.log.job(&copy.task_id).ok().flatten();
        let is_readable = self.lookup().job(copy.task_id.as_str()).is_ok();
        OpenCopy {
            title: job
                .as_ref()
                .filter(|_| is_readable)
                .map(|job| job.title().to_owned()),
            work_state: job.as_ref().and_then(Job::work_state),
            has_ended: job.as_ref().is_some_and(Job::has_ended),
            copy,
        }
    }

    /// Ends the idle or orphaned Instance, and returns its pid.
    pub(crate) async fn stop(&self) -> Result<Option<Pid>, Error> {
        tasks::stop(&self.log).await
    }

    /// Ends the halt if the person agrees, and returns it.
    pub(crate) fn resume(&self) -> Result<Option<Halt>, Error> {
        let Some(halt) = self.log.facts()?.halt else {
            return Ok(None);
        };
        let facts = format!("Task {} halted pi-freebuff. {}", halt.task_id, halt.message);
        let question = Question {
            facts: &facts,
            question: "Let Tasks run again?",
            if_unanswered: None,
        };
        let refusal = match self.context.person.ask(&question) {
            Some(true) => {
                self.log.resume()?;
                return Ok(Some(halt));
            }
            Some(false) => Code::Declined.because("The halt stays."),
            None => Code::Unconfirmed.because(format!(
                "Only a person can end a halt, with `pi-freebuff resume` in a terminal of their own \
                 or `/freebuff resume` in OMP. {facts}"
            )),
        };
        Err(refusal.into())
    }
}
