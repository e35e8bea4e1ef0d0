//! Decides which of an agent's heartbeats are news. Only those are inputs, so idling adds nothing
//! to the log.

use super::events::Input;
use crate::Millis;
use crate::time::RunningTime;

/// How often an agent says that it is alive.
pub const HEARTBEAT: Millis = Millis::secs(5);
/// Six heartbeats.
pub(super) const SILENCE: Millis = Millis(6 * HEARTBEAT.0);

/// What a host remembers of its agent's heartbeats.
#[derive(Debug)]
pub struct Heartbeats {
    clock: RunningTime,
    heard_at: Millis,
}

impl Default for Heartbeats {
    fn default() -> Self {
        Self {
            clock: RunningTime::new(HEARTBEAT),
            heard_at: Millis(0),
        }
    }
}

impl Heartbeats {
    /// Call it every second or so, with whether a heartbeat or a letter has come since the last
    /// call.
    pub fn check(&mut self, now: Millis, was_heard: bool) -> Option<Input> {
        let was_silent = self.clock.total() - self.heard_at >= SILENCE;
        let now = self.clock.read(now);
        if was_heard {
            self.heard_at = now;
        }
        match (was_silent, now - self.heard_at >= SILENCE) {
            (false, true) => Some(Input::Silent),
            (true, false) => Some(Input::Heard),
            _ => None,
        }
    }
}
