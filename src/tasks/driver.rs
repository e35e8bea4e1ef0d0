//! Runs Tasks one at a time, and keeps the Instance between them.

use machine::instance::Why;
use machine::task::TaskId;
use machine::{Millis, Pid};
use store::{HolderKind, Log};

use super::instance::HostedInstance;
use super::lock::Lock;
use super::run::Run;
use super::waiter::HostedWaiter;
use super::{HostedTask, abandon_orphaned_tasks, recovery};
use crate::Error;
use crate::config::Config;
use crate::jobs::{copies, thinning};
use crate::system::Environment;
use crate::trace::OrTrace;
use crate::view::TaskResult;

/// `stop` is for an idle Instance, so it only outwaits a Lock that is about to be released.
const STOP_PATIENCE: Millis = Millis::secs(2);

/// One process's Instance, and the Lock while it is in use.
pub struct Driver {
    kind: HolderKind,
    // Dropped before the Lock, so that the next holder never meets it.
    pub(super) instance: Option<HostedInstance>,
    pub(super) lock: Option<Lock>,
    /// The last Task, if it was isolated. Its copy may be unused, and can go once the Instance has.
    isolated: Option<(Log, TaskId, Environment)>,
    /// The last Task's settings, until the store has been held to them.
    to_thin: Option<Config>,
}

impl Driver {
    /// A driver with no Instance yet.
    pub fn new(kind: HolderKind) -> Self {
        Self {
            kind,
            instance: None,
            lock: None,
            isolated: None,
            to_thin: None,
        }
    }

    /// Takes the Lock with no Task, and so only while no Task runs or waits. It gives up after
    /// `patience`.
    pub async fn claim(&mut self, log: &Log, patience: Millis) -> Result<(), Error> {
        self.wait_for_lock(HostedWaiter::without_task(log, patience))
            .await
    }

    /// Waits for the turn of `task`, unless the Lock was claimed for it. Nothing is lost if this is
    /// cancelled.
    pub(super) async fn take_turn(&mut self, task: &mut HostedTask) -> Result<(), Error> {
        if self.lock.is_some() {
            return Ok(());
        }
        self.wait_for_lock(HostedWaiter::for_task(task)).await
    }

    async fn wait_for_lock(&mut self, waiter: HostedWaiter<'_>) -> Result<(), Error> {
        let log = waiter.log().clone();
        let mut wait = std::pin::pin!(waiter.wait(self.kind));
        // Our idle Instance needs looking after meanwhile.
        self.lock = Some(loop {
            tokio::select! {
                biased;
                lock = &mut wait => break lock?,
                () = self.serve_while(|_| true), if self.instance.is_some() => continue,
            }
        });
        // The last holder may have died on its way to a halt.
        Ok(abandon_orphaned_tasks(&log)?)
    }

    /// Ends the Instances of other processes, which the Lock shows to be idle or orphans.
    /// Returns their pids.
    pub(super) fn clear_machine(&self, log: &Log) -> store::Result<Vec<Pid>> {
        let spare = self.instance.as_ref().map(HostedInstance::id);
        match &self.lock {
            Some(lock) => recovery::end_instances(log, lock, spare),
            None => Ok(Vec::new()),
        }
    }

    /// Runs `task` when its turn comes. The Lock stays taken until [`Self::rest`] or
    /// [`Self::close`].
    pub async fn run(&mut self, task: HostedTask) -> TaskResult {
        // The turn of our last Task is over, and another process's may be next.
        self.rest().await;
        self.run_claimed(task).await
    }

    /// Runs `task` under the Lock that [`Self::claim`] has taken.
    pub async fn run_claimed(&mut self, mut task: HostedTask) -> TaskResult {
        if let Some(instance) = &mut self.instance {
            instance.share_log(task.log());
        }
        let view = task.recorder.journal.view();
        self.isolated = view.copy.is_some().then(|| {
            (
                task.log().clone(),
                view.id.clone(),
                task.config.environment.clone(),
            )
        });
        self.to_thin = Some(task.config.clone());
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
        self.serve_while(HostedInstance::is_saving).await;
        // An Instance in a copy has ended itself by now.
        if let Some((log, task, environment)) = self.isolated.take() {
            // After a failure it waits like a copy with work in it, until it is discarded.
            copies::close_if_unused(&log, &task.into(), &environment)
                .or_trace("remove an unused copy");
        }
        self.lock = None;
        if let Some(config) = self.to_thin.take() {
            thinning::start_if_due(&config);
        }
    }

    /// Looks after the idle Instance until it has ended. Nothing is lost if this is cancelled.
    pub async fn idle(&mut self) {
        self.rest().await;
        self.serve_while(|_| true).await;
    }

    /// Lets the Instance save its chat, ends it, and releases the Lock.
    pub async fn close(mut self) {
        self.serve_while(HostedInstance::is_saving).await;
        self.end_instance(Why::Stopped);
        self.rest().await;
    }

    /// Looks after the Instance for as long as `is_needed` holds, and lets go of it once it has
    /// ended.
    async fn serve_while(&mut self, is_needed: impl Fn(&HostedInstance) -> bool) {
        while let Some(instance) = &mut self.instance {
            if instance.has_ended() {
                self.instance = None;
            } else if !is_needed(instance) {
                break;
            } else if instance
                .idle()
                .await
                .or_trace("record an idle Instance")
                .is_none()
            {
                // Nothing may happen to an Instance that the log doesn't get.
                self.end_instance(Why::Stopped);
            }
        }
    }

    pub(super) fn end_instance(&mut self, why: Why) {
        if let Some(mut instance) = self.instance.take() {
            instance.end(why);
        }
    }
}

/// Ends the idle or orphaned Instance, and returns its pid.
pub async fn stop(log: &Log) -> Result<Option<Pid>, Error> {
    let mut driver = Driver::new(HolderKind::Cli);
    driver.claim(log, STOP_PATIENCE).await?;
    Ok(driver.clear_machine(log)?.pop())
}
