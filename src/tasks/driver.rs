//! Runs Tasks one at a time, and keeps the Instance between them.

use machine::Millis;
use machine::instance::Why;
use machine::task::TaskId;
use store::{HolderKind, Log};

use super::instance::HostedInstance;
use super::lock::Lock;
use super::run::Run;
use super::waiter::Waiter;
use super::{HostedTask, Place, Report, abandon_orphaned_tasks, recovery};
use crate::Error;
use crate::jobs::copies;

/// One process's Instance, and the Lock while it is in use.
pub struct Driver {
    kind: HolderKind,
    // Dropped before the Lock, so that the next holder never meets it.
    pub(super) instance: Option<HostedInstance>,
    pub(super) lock: Option<Lock>,
    /// The last Task, if it was isolated and the driver has not rested since.
    isolated: Option<(Log, TaskId)>,
}

impl Driver {
    /// A driver with no Instance yet.
    pub fn new(kind: HolderKind) -> Self {
        Self {
            kind,
            instance: None,
            lock: None,
            isolated: None,
        }
    }

    /// Takes the Lock with no Task, and so only while no Task runs or waits. It gives up after `patience`.
    pub async fn claim(&mut self, log: &Log, patience: Millis) -> Result<(), Error> {
        self.wait_for_lock(
            Waiter {
                log,
                kind: self.kind,
                task: None,
                patience,
            },
            |_| {},
        )
        .await
    }

    /// Waits for the turn of `task`, unless the Lock was claimed for it. Nothing is lost if this is cancelled.
    pub(super) async fn take_turn(&mut self, task: &HostedTask) -> Result<(), Error> {
        if self.lock.is_some() {
            return Ok(());
        }
        let (id, patience) = (
            task.recorder.journal.id(),
            task.config.policy.timings.claim_ms,
        );
        let waiter = Waiter {
            log: task.log(),
            kind: self.kind,
            task: Some(id),
            patience,
        };
        self.wait_for_lock(waiter, |place| task.publish_place(place))
            .await
    }

    async fn wait_for_lock(
        &mut self,
        waiter: Waiter<'_>,
        tell: impl FnMut(Option<Place>),
    ) -> Result<(), Error> {
        let log = waiter.log;
        let mut wait = std::pin::pin!(waiter.wait(tell));
        self.lock = Some(loop {
            tokio::select! {
                biased;
                lock = &mut wait => break lock?,
                () = self.serve(|_| true), if self.instance.is_some() => continue,
            }
        });
        // The last holder may have died on its way to a halt.
        Ok(abandon_orphaned_tasks(log)?)
    }

    /// Ends the Instances of other processes, which the Lock shows to be idle or orphans.
    pub(super) fn clear_machine(&self, log: &Log) -> store::Result<()> {
        let spare = self.instance.as_ref().map(HostedInstance::id);
        if let Some(lock) = &self.lock {
            recovery::end_instances(log, lock, spare)?;
        }
        Ok(())
    }

    /// Runs `task` when its turn comes. The Lock stays taken until [`Self::rest`] or [`Self::close`].
    pub async fn run(&mut self, task: HostedTask) -> Report {
        // The turn of our last Task is over, and another process's may be next.
        self.rest().await;
        self.run_claimed(task).await
    }

    /// Runs `task` under the Lock that [`Self::claim`] has taken.
    pub async fn run_claimed(&mut self, mut task: HostedTask) -> Report {
        if let Some(instance) = &mut self.instance {
            instance.share_log(task.log());
        }
        let view = task.recorder.journal.view();
        self.isolated = view
            .copy
            .is_some()
            .then(|| (task.log().clone(), view.id.clone()));
        let result = tokio::select! {
            biased;
            never = task.attend() => never,
            result = Run::new(self, &mut task).drive() => result,
        };
        if result.is_err() {
            self.end_instance(Why::TaskFailed);
        }
        task.conclude(result)
    }

    /// Whether it has an Instance or the Lock, and so has use for [`Self::idle`].
    pub fn is_holding(&self) -> bool {
        self.instance.is_some() || self.lock.is_some()
    }

    /// Lets the Instance save its chat, then releases the Lock.
    pub async fn rest(&mut self) {
        self.serve(HostedInstance::is_saving).await;
        // An Instance must not outlast its copy, which goes whenever that is applied.
        if let Some((log, task)) = self.isolated.take() {
            self.end_instance(Why::Stopped);
            let _ = copies::close_if_unused(&log, &task.into());
        }
        self.lock = None;
    }

    /// Looks after the idle Instance until it has ended. Nothing is lost if this is cancelled.
    pub async fn idle(&mut self) {
        self.rest().await;
        self.serve(|_| true).await;
    }

    /// Lets the Instance save its chat, ends it, and releases the Lock.
    pub async fn close(mut self) {
        self.serve(HostedInstance::is_saving).await;
        self.end_instance(Why::Stopped);
        self.rest().await;
    }

    async fn serve(&mut self, while_: impl Fn(&HostedInstance) -> bool) {
        while let Some(instance) = self.instance.as_mut().filter(|instance| while_(instance)) {
            if instance.has_ended() || instance.idle().await.is_err() {
                self.end_instance(Why::Stopped);
            }
        }
    }

    /// The process dies even if the log can't say so.
    pub(super) fn end_instance(&mut self, why: Why) {
        if let Some(mut instance) = self.instance.take() {
            let _ = instance.stop(why);
        }
    }
}
