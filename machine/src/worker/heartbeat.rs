//! Decides which of an agent's heartbeats are news. Only those are inputs, so idling adds nothing to the log.

use super::Input;
use crate::Millis;

/// How often an agent says that it is alive.
pub const HEARTBEAT: Millis = Millis::secs(5);
/// Six heartbeats.
pub(super) const SILENCE: Millis = Millis(6 * HEARTBEAT.0);

/// What a host remembers of its agent's heartbeats.
#[derive(Debug, Default)]
pub struct Heartbeats {
    quiet_for: Millis,
    checked_at: Millis,
}

impl Heartbeats {
    /// Call it every second or so, with whether a heartbeat or a letter has come since the last call.
    pub fn check(&mut self, now: Millis, was_heard: bool) -> Option<Input> {
        // After a longer gap, it was the host that didn't run.
        let elapsed = (now - std::mem::replace(&mut self.checked_at, now)).min(HEARTBEAT);
        let was_silent = self.quiet_for >= SILENCE;
        self.quiet_for = if was_heard {
            Millis(0)
        } else {
            self.quiet_for + elapsed
        };
        match (was_silent, self.quiet_for >= SILENCE) {
            (false, true) => Some(Input::Silent),
            (true, false) => Some(Input::Heard),
            _ => None,
        }
    }
}
