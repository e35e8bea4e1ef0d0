//! Puts any machine on the clock.

use std::collections::VecDeque;
use std::time::Duration;

use machine::{Id, Machine, Millis, Origin, Stimulus};
use store::{Journal, Log, Projected};

use super::{platform, processes};

/// A host that has fed nothing for this long was stopped, or its computer slept.
const PAUSE: Millis = Millis::secs(1);

/// The time since a stream's start. It leaves out the time for which the computer sleeps.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// What it read at one moment, and that moment by [`platform::awake_time`].
    read: Millis,
    read_at: Duration,
}

impl Clock {
    /// One that reads `now` at this moment.
    pub(crate) fn reading(now: Millis) -> Self {
        Self {
            read: now,
            read_at: platform::awake_time(),
        }
    }

    pub(crate) fn now(self) -> Millis {
        self.at(platform::awake_time())
    }

    /// What it read at a moment by [`platform::awake_time`].
    pub(crate) fn at(self, moment: Duration) -> Millis {
        self.read + moment.saturating_sub(self.read_at).into()
    }
}

/// The origin of a stream that this process starts. `started_at` counts from the Unix epoch.
pub(crate) fn origin<M: Machine>(started_at: Millis) -> Origin {
    Origin {
        redacted: false,
        started_at,
        product_version: env!("CARGO_PKG_VERSION").to_owned(),
        format: store::FORMAT,
        rules: M::RULES,
        owner: processes::this(),
    }
}

/// A journal that stamps its own inputs, and the actions that are yet to be carried out.
pub(crate) struct Recorder<M: Projected> {
    pub(crate) journal: Journal<M>,
    pub(crate) actions: VecDeque<M::Action>,
    pub(crate) clock: Clock,
    /// Makes the input that tells the machine how long this process was not running.
    paused: Option<fn(Millis) -> M::Input>,
}

impl<M: Projected> Recorder<M> {
    /// Starts a stream under a new id.
    pub(crate) fn open(log: &Log, start: impl FnOnce(&Id<M>) -> M::Start) -> store::Result<Self> {
        let id = new_id(log, "")?;
        let start = start(&id);
        Self::open_as(log, id, start)
    }

    /// Starts a stream under an id from [`new_id`].
    pub(crate) fn open_as(log: &Log, id: Id<M>, start: M::Start) -> store::Result<Self> {
        let clock = Clock::reading(Millis(0));
        let origin = origin::<M>(store::now());
        Ok(Self {
            journal: Journal::open(log.clone(), id, origin, start)?,
            actions: VecDeque::new(),
            clock,
            paused: None,
        })
    }

    pub(crate) fn now(&self) -> Millis {
        self.clock.now()
    }

    pub(crate) fn feed(&mut self, stimulus: Stimulus<'_, M::Input>) -> store::Result<()> {
        self.feed_at(self.now(), stimulus)
    }

    /// Feeds output with the time at which it was read.
    pub(crate) fn output(&mut self, read_at: Duration, output: &str) -> store::Result<()> {
        self.feed_at(self.clock.at(read_at), Stimulus::Output(output))
    }

    fn feed_at(&mut self, at: Millis, stimulus: Stimulus<'_, M::Input>) -> store::Result<()> {
        self.report_pause(at)?;
        self.actions.extend(self.journal.feed(at, stimulus)?);
        Ok(())
    }

    fn report_pause(&mut self, at: Millis) -> store::Result<()> {
        let last = self.journal.now();
        let silence = at - last;
        if let Some(paused) = self.paused
            && silence > PAUSE
            && self.machine().next_timer().is_some()
        {
            self.actions
                .extend(self.journal.input(last, paused(silence))?);
        }
        Ok(())
    }

    /// From now on, a silence of ours is told to the machine before any timer can count it. The
    /// caller must feed something several times a second while a timer runs.
    pub(crate) fn report_pauses(&mut self, paused: fn(Millis) -> M::Input) {
        self.paused = Some(paused);
    }

    pub(crate) fn input(&mut self, input: M::Input) -> store::Result<()> {
        let at = self.now();
        self.report_pause(at)?;
        self.actions.extend(self.journal.input(at, input)?);
        Ok(())
    }

    /// How long the host may sleep before it must feed a tick.
    pub(crate) fn patience(&self) -> Duration {
        self.journal
            .next_wake()
            .map_or(Duration::MAX, |wake| (wake - self.now()).into())
    }

    pub(crate) fn machine(&self) -> &M {
        self.journal.machine()
    }
}

/// An unused id, such as `20261018T010000000-ab12`, behind `prefix`.
pub(crate) fn new_id<M: Projected>(log: &Log, prefix: &str) -> store::Result<Id<M>> {
    let date = store::timestamp(store::now()).strftime("%Y%m%dT%H%M%S%3f");
    loop {
        let id: Id<M> = format!("{prefix}{date}-{:04x}", fastrand::u16(..))
            .try_into()
            .expect("it is digits and letters");
        if log.view(&id)?.is_none() && !log.dir().archives().join(id.as_str()).exists() {
            return Ok(id);
        }
    }
}
