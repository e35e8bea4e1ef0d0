//! `status`, `stop` and `resume`: the state of the machine as a whole.

mod disk;
mod glance;
mod model;
mod sizes;

use machine::screen::Level;
use machine::{Code, Pid};
use store::{Halt, InstanceView, Job, WaitingCopy};

use self::disk::Disk;
pub(crate) use self::glance::Glance;
use self::model::{ActiveTask, Archive, Foreign, FullStatus, OpenCopy, Snapshots, Status, Waiting};
use super::Ops;
use crate::Error;
use crate::files::{Contents, PastBudget};
use crate::freebuff::{Freebuff, LiveRecord};
use crate::system::person::Question;
use crate::tasks::{self, LockState, Queue, running_instance};

impl Ops {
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

    fn status(&self) -> Result<Status, Error> {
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
        let (hour_minutes_left, foreign) = self.hours(instance.as_ref());
        let dumps = freebuff.dumps(&self.config.policy.signatures);

        Ok(Status {
            lock: LockState::read(log)?,
            instance_pid: (instance.as_ref())
                .and_then(|instance| Some(instance.processes.first()?.pid)),
            target: instance.map(|instance| instance.target),
            hour_minutes_left,
            halted: facts.halt,
            settings_fault: self.config.fault.clone().map(|fault| fault.message),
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

    /// The minutes that are left of our Instance's hour, and the records of every other freebuff.
    fn hours(&self, instance: Option<&InstanceView>) -> (Option<u64>, Vec<LiveRecord>) {
        let our_processes = || instance.iter().flat_map(|instance| &instance.processes);
        let records = Freebuff::of(&self.config).live_records().into_iter();
        let (ours, foreign): (Vec<_>, _) =
            records.partition(|record| our_processes().any(|process| process.pid == record.pid));
        (ours.iter().find_map(LiveRecord::minutes_left), foreign)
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
