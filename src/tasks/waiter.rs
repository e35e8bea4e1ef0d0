//! Waits for a turn at the Lock.
//!
//! No process hands out turns. Each waiter reads the queue, and takes the Lock once that is free and
//! nobody is ahead of it. The Lock alone keeps two Tasks apart, so a waiter that is passed over, or two
//! that try at once, can only change the order.

use std::time::{Duration, SystemTime};

use machine::task::TaskId;
use machine::{Code, Millis, Refusal};
use serde_json::{Value, json};
use store::{HolderKind, Leased, Log};

use super::lock::Lock;
use super::{LockState, Place, Queue, check_halt};
use crate::Error;
use crate::freebuff::modified;
use crate::system::{platform, processes};

/// How often the kernel is asked whether the Lock is free, and how often the queue is read while it isn't.
const PROBE: Duration = Duration::from_millis(30);
const SURVEY: Duration = Duration::from_millis(500);
/// How often a look is taken at what has no lease, such as a cancel or another program's hold on the Lock.
pub(super) const LOOK: Duration = Duration::from_millis(250);
/// How long each waiter ahead may leave the Lock free before it is passed over.
const GRACE: Duration = Duration::from_secs(3);
/// A holder that has not touched the heartbeat for this long is not running.
const SILENCE: Duration = Duration::from_secs(5);

/// One wait for the Lock.
pub(super) struct Waiter<'a> {
    pub(super) log: &'a Log,
    pub(super) kind: HolderKind,
    /// With no Task, it doesn't queue: it gives way to every Task, and all of its wait counts.
    pub(super) task: Option<&'a TaskId>,
    /// How long it waits for something that isn't getting on.
    pub(super) patience: Millis,
}

impl Waiter<'_> {
    /// `tell` gets the Task's place at every look. Nothing is lost if this is cancelled.
    pub(super) async fn wait(self, mut tell: impl FnMut(Option<Place>)) -> Result<Lock, Error> {
        let (mut left_free, mut silent, mut stuck) =
            (Spell::default(), Spell::default(), Spell::default());
        let mut elapsed = Duration::ZERO;
        loop {
            if self.task.is_some() {
                check_halt(self.log)?;
            }
            let scene = Scene::read(self.log)?;

            let ahead = scene.is_free().then(|| self.contenders(&scene.queue));
            let grace = ahead
                .as_ref()
                .map_or(Duration::MAX, |ahead| GRACE * ahead.len() as u32);
            let is_our_turn = left_free.lasted(ahead, elapsed) >= grace;
            if is_our_turn && let Some(lock) = Lock::try_claim(self.log, self.kind)? {
                return Ok(lock);
            }

            let is_beating = silent.lasted(self.pulse(&scene.lock), elapsed) < SILENCE;
            let is_stuck = self.task.is_none() || is_our_turn || !scene.is_getting_on(is_beating);
            if Millis::from(stuck.lasted(is_stuck, elapsed)) >= self.patience && is_stuck {
                return Err(self.busy(&scene).into());
            }

            tell(
                self.task
                    .and_then(|task| scene.queue.place(task, &scene.lock)),
            );
            elapsed = self.sleep(&scene).await?;
        }
    }

    /// The Tasks ahead that may take the Lock.
    fn contenders(&self, queue: &Queue) -> Vec<TaskId> {
        queue
            .ahead_of(self.task)
            .filter(|it| !processes::is_stopped(&it.owner))
            .map(|it| it.id.clone())
            .collect()
    }

    /// What keeps changing while the Lock's holders run.
    fn pulse(&self, lock: &LockState) -> (Value, Option<SystemTime>) {
        (json!(lock), modified(&self.log.dir().heartbeat()))
    }

    /// Sleeps until the next look, and returns for how long, less any time for which we were stopped.
    async fn sleep(&self, scene: &Scene) -> store::Result<Duration> {
        let started = platform::awake_time();
        tokio::time::sleep(if scene.is_leased || scene.is_free() {
            PROBE
        } else {
            LOOK
        })
        .await;
        while platform::awake_time() < started + SURVEY && self.log.is_leased(Leased::Lock)? {
            tokio::time::sleep(PROBE).await;
        }
        Ok((platform::awake_time() - started).min(SURVEY + LOOK))
    }

    fn busy(&self, Scene { queue, lock, .. }: &Scene) -> Refusal {
        let patience = self.patience;
        Code::LockBusy.because(match (&queue.active, lock) {
            (Some(active), _) if self.task.is_some() && !lock.is_for_watching() => format!(
                "Task {} has not got on for {patience}: its process, pid {}, seems to be stopped. Continue or \
                 end that process, then try again.",
                active.id, active.owner.pid
            ),
            (_, LockState::Held(_)) => format!("The Lock was still {lock} after {patience}. Try again when it is free."),
            _ => format!("Other Tasks were still running after {patience}. Try again when they have ended."),
        })
    }
}

/// What a waiter sees at one look.
struct Scene {
    queue: Queue,
    lock: LockState,
    is_leased: bool,
}

impl Scene {
    fn read(log: &Log) -> store::Result<Self> {
        Ok(Self {
            queue: Queue::read(log)?,
            lock: LockState::read(log)?,
            is_leased: log.is_leased(Leased::Lock)?,
        })
    }

    fn is_free(&self) -> bool {
        !self.is_leased && !self.is_held() && self.queue.active.is_none()
    }

    fn is_held(&self) -> bool {
        matches!(self.lock, LockState::Held(_))
    }

    /// Whether the wait is for our own Tasks, and they run.
    fn is_getting_on(&self, is_beating: bool) -> bool {
        match &self.queue.active {
            _ if self.lock.is_for_watching() => false,
            Some(active) if processes::is_stopped(&active.owner) => false,
            _ if self.is_leased => is_beating,
            // Format 1 has no lease and no heartbeat.
            Some(_) => self.is_held(),
            None => self.is_free(),
        }
    }
}

/// Measures for how long something has stayed the same.
#[derive(Default)]
struct Spell<T>(Option<T>, Duration);

impl<T: PartialEq> Spell<T> {
    /// `elapsed` is the time since the last call.
    fn lasted(&mut self, now: T, elapsed: Duration) -> Duration {
        let length = if self.0.as_ref() == Some(&now) {
            self.1 + elapsed
        } else {
            Duration::ZERO
        };
        *self = Self(Some(now), length);
        length
    }
}
