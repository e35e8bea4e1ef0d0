//! Hosts a wait for the Lock: looks at the queue, tells [the machine](machine::queue) what is new,
//! and tries to take the Lock when that says so.

use std::time::{Duration, SystemTime};

use machine::queue::{Action, Claimant, Input, Lookout, Sight, Waiter};
use machine::{Millis, Stimulus, task};
use store::{HolderKind, Leased, Log};

use super::lock::Lock;
use super::queue::{LOOK, Queue};
use super::request::check_halt;
use super::task::HostedTask;
use crate::Error;
use crate::freebuff::modified;
use crate::system::platform;

/// How often the kernel is asked whether the Lock is free.
const PROBE: Duration = Duration::from_millis(30);
/// How often the queue is read while it isn't.
const SURVEY: Duration = Duration::from_millis(500);

/// One wait for the Lock.
pub(super) struct HostedWaiter<'a> {
    log: Log,
    machine: Machine<'a>,
    lookout: Lookout,
    started: Duration,
}

enum Machine<'a> {
    /// The waiter is part of the Task's machine, so the Task's stream has its decisions.
    InTask(&'a mut HostedTask),
    Alone(Box<Waiter>),
}

impl<'a> HostedWaiter<'a> {
    pub(super) fn for_task(task: &'a mut HostedTask) -> Self {
        Self::new(task.log().clone(), Machine::InTask(task))
    }

    /// A wait that gives way to every Task, and gives up after `patience`.
    pub(super) fn without_task(log: &Log, patience: Millis) -> Self {
        let waiter = Waiter::new(Claimant::Other, patience);
        Self::new(log.clone(), Machine::Alone(Box::new(waiter)))
    }

    fn new(log: Log, machine: Machine<'a>) -> Self {
        Self {
            log,
            machine,
            lookout: Lookout::default(),
            started: platform::awake_time(),
        }
    }

    pub(super) fn log(&self) -> &Log {
        &self.log
    }

    /// Takes the Lock as `kind`, when its turn comes. Nothing is lost if this is cancelled.
    pub(super) async fn wait(mut self, kind: HolderKind) -> Result<Lock, Error> {
        loop {
            let sight = self.look()?;
            let now = (platform::awake_time() - self.started).into();
            let news = self.lookout.saw(now, sight.clone(), self.last_heartbeat());
            self.tell(news)?;

            if self.is_claiming() {
                if let Some(lock) = Lock::try_claim(&self.log, kind)? {
                    return Ok(lock);
                }
                let news = self.lookout.missed();
                self.tell(news)?;
            }
            if let Machine::InTask(task) = &self.machine {
                task.publish_place(sight.place());
            }
            self.sleep(&sight).await?;
        }
    }

    fn look(&self) -> Result<Sight, Error> {
        let Machine::InTask(task) = &self.machine else {
            return Ok(Queue::look(&self.log, None)?);
        };
        check_halt(&self.log)?;
        Ok(Queue::look(&self.log, Some(task.recorder.journal.id()))?)
    }

    fn last_heartbeat(&self) -> Option<Millis> {
        let touched = modified(&self.log.dir().heartbeat())?;
        let since_epoch = touched.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        Some(since_epoch.into())
    }

    /// Steps the machine, and does what it decides. With no news, time has still passed.
    fn tell(&mut self, news: Option<Input>) -> Result<(), Error> {
        let actions = match &mut self.machine {
            Machine::InTask(task) => step_task(task, news)?,
            Machine::Alone(waiter) => {
                let decisions = waiter.step(self.lookout.running_time(), news.as_ref());
                Vec::from_iter(decisions.into_iter().map(|decision| decision.value.action))
            }
        };
        for action in actions {
            match action {
                Action::Look => self.lookout.forget(),
                Action::GiveUp(refusal) => return Err(refusal.into()),
                // These hold until the next of them, so each look asks `is_claiming`.
                Action::Claim | Action::Wait => {}
            }
        }
        Ok(())
    }

    fn is_claiming(&self) -> bool {
        match &self.machine {
            Machine::InTask(task) => task.recorder.machine().is_claiming(),
            Machine::Alone(waiter) => waiter.is_claiming(),
        }
    }

    /// Sleeps until the next look, which a released lease brings forward.
    async fn sleep(&self, sight: &Sight) -> store::Result<()> {
        if self.lookout.is_look_wanted() {
            return Ok(());
        }
        if sight.holder.is_some() && !sight.is_leased {
            tokio::time::sleep(LOOK).await;
            return Ok(());
        }
        let next_survey = platform::awake_time() + SURVEY;
        loop {
            tokio::time::sleep(PROBE).await;
            if platform::awake_time() >= next_survey || !self.log.is_leased(Leased::Lock)? {
                return Ok(());
            }
        }
    }
}

/// Steps a queued Task, and returns what its waiter has decided.
fn step_task(task: &mut HostedTask, news: Option<Input>) -> store::Result<Vec<Action>> {
    match news {
        Some(news) => task.recorder.input(task::Input::Queue(news))?,
        None => task.recorder.feed(Stimulus::Tick)?,
    }
    // Its other actions so far only need publishing, which the claim or the ending does.
    let actions = task.recorder.actions.drain(..);
    Ok(Vec::from_iter(actions.filter_map(|action| match action {
        task::Action::Queue(action) => Some(action),
        _ => None,
    })))
}
