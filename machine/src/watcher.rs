//! When to look at the screen.

use std::collections::BTreeSet;

use crate::screen::{FreezeKey, Level, Reading, Screen};
use crate::time::Timers;
use crate::{Key, Keyframe, Millis, Policy, Terminal};

/// The pace while a key may be due. It also lets output with no frame markers finish.
pub(crate) const CLOSELY: Millis = Millis(10);
/// The pace during a turn. A look costs as much as drawing a sixth of a second of streaming.
pub(crate) const NOW_AND_THEN: Millis = Millis(500);
/// How long a frame may stay open before its writer is taken to be dead.
const LONGEST_FRAME: Millis = Millis::secs(1);
/// How long a strange screen must stay to be worth a dump. A half-drawn one is gone by then.
const STRANGE_FOR: Millis = Millis(500);
const MOST_DUMPS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// A frame was left open.
    Stall,
    /// Something was drawn since the last look.
    Look,
    /// A degraded or unknown screen has stayed.
    Strange,
}

/// What a watcher's timer came to.
pub(crate) enum Woke {
    /// There is a new reading.
    Looked,
    /// The last one is worth a dump.
    Lingered,
}

/// A terminal, read at a bounded pace.
#[derive(Debug)]
pub(crate) struct Watcher {
    pub(crate) terminal: Terminal,
    /// What the last look found.
    pub(crate) reading: Reading,
    /// The time from output to the look at it. With none, the screen is read only on demand.
    pub(crate) pace: Option<Millis>,
    policy: Policy,
    timers: Timers<Timer>,
    /// What the last report found.
    reported: (Screen, Level),
    dumped: BTreeSet<FreezeKey>,
    /// Whether the host has been asked to catch up.
    catching_up: bool,
    /// Whether the reading covers all output so far.
    current: bool,
}

impl Watcher {
    pub(crate) fn new(policy: &Policy) -> Self {
        Self {
            terminal: Terminal::default(),
            reading: policy.signatures.read(String::new()),
            pace: None,
            policy: policy.clone(),
            timers: Timers::new(),
            reported: (Screen::Blank, Level::Pass),
            dumped: BTreeSet::new(),
            catching_up: false,
            current: false,
        }
    }

    /// Starts again from `keyframe`, or from a blank screen.
    pub(crate) fn restart(&mut self, now: Millis, keyframe: Option<&Keyframe>) {
        *self = Self {
            pace: self.pace,
            ..Self::new(&self.policy)
        };
        if let Some(keyframe) = keyframe {
            self.feed(now, keyframe.as_str());
        }
    }

    pub(crate) fn feed(&mut self, now: Millis, output: &str) {
        let drawn = self.terminal.feed(output);
        if let Some(pace) = self.pace
            && drawn
            && !self.timers.is_running(Timer::Look)
        {
            self.timers.set(Timer::Look, now + pace);
        }
        if !self.terminal.is_mid_frame() {
            self.timers.stop(Timer::Stall);
        } else if drawn || !self.timers.is_running(Timer::Stall) {
            self.timers.set(Timer::Stall, now + LONGEST_FRAME);
        }
    }

    /// The key that answers the terminal's pending queries.
    ///
    /// ConPTY waits for the cursor's position and the device's attributes, and consumes both. It
    /// may pass any other reply on as typed text, so it gets none. freebuff doesn't wait for them
    /// there.
    pub(crate) fn take_reply(&mut self) -> Option<Key> {
        let replies = self.terminal.take_replies()?;
        let sendable: String = replies
            .split('\x1b')
            .skip(1)
            .filter(|reply| !self.policy.conpty || reply.ends_with(['R', 'c']))
            .flat_map(|reply| ["\x1b", reply])
            .collect();
        (!sendable.is_empty()).then_some(Key::Reply(sendable))
    }

    pub(crate) fn next_timer(&self) -> Option<Millis> {
        self.timers.next()
    }

    pub(crate) fn on_timer(&mut self) -> Woke {
        match self.timers.pop() {
            Some(Timer::Strange) => return Woke::Lingered,
            Some(Timer::Stall) => self.terminal.flush(),
            Some(Timer::Look) | None => {}
        }
        self.look();
        Woke::Looked
    }

    pub(crate) fn look(&mut self) {
        self.timers.stop(Timer::Look);
        self.reading = self.policy.signatures.read(self.terminal.text());
        // With no hour, there is no usage row to miss.
        if self.policy.own_key && self.reading.screen == Screen::Lapsed {
            self.reading.screen = Screen::Ready;
        }
    }

    /// Takes note of a new reading, and returns the screen before it if this one is another.
    pub(crate) fn report(&mut self, now: Millis) -> Option<Screen> {
        let Reading { screen, level, .. } = self.reading;
        if level == Level::Pass {
            self.timers.stop(Timer::Strange);
        } else if !self.timers.is_running(Timer::Strange) {
            self.timers.set(Timer::Strange, now + STRANGE_FOR);
        }
        let before = std::mem::replace(&mut self.reported, (screen, level));
        (before != (screen, level)).then_some(before.0)
    }

    /// The screen, if it is degraded or unknown and has not been dumped yet.
    pub(crate) fn dump(&mut self) -> Option<(FreezeKey, String)> {
        let Reading {
            level,
            freeze_key,
            ref text,
            ..
        } = self.reading;
        let is_new = level != Level::Pass
            && self.dumped.len() < MOST_DUMPS
            && self.dumped.insert(freeze_key);
        is_new.then(|| (freeze_key, text.clone()))
    }

    pub(crate) fn postpone(&mut self, by: Millis) {
        self.timers.postpone_all(by);
    }

    /// Stops looking for good. Output is still drawn.
    pub(crate) fn rest(&mut self) {
        self.pace = None;
        self.timers.stop_all();
    }

    /// Whether the host must now be asked to catch up, rather than having been asked already.
    pub(crate) fn start_catching_up(&mut self) -> bool {
        !std::mem::replace(&mut self.catching_up, true)
    }

    /// The host has passed on all pending output. The reading is current until [`Self::move_on`].
    ///
    /// Inside a frame it is not. The frame's end brings the next look, so the host is not asked
    /// again.
    pub(crate) fn caught_up(&mut self) {
        self.look();
        self.catching_up = true;
        self.current = !self.terminal.is_mid_frame();
    }

    pub(crate) fn move_on(&mut self) {
        self.catching_up = false;
        self.current = false;
    }

    /// Whether the reading covers everything that freebuff has written. A key needs that.
    pub(crate) fn is_current(&self) -> bool {
        self.current
    }
}
