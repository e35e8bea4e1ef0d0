//! Decides which of a waiter's looks are news. Only those are inputs, so a long wait adds no more
//! to the log than a short one, and a Task that doesn't have to wait adds nothing.

use super::events::Input;
use super::sight::{ActiveTask, Holder, Sight};
use crate::Millis;
use crate::time::RunningTime;

/// A holder that has given no sign of life for this long is not running.
const SILENCE: Millis = Millis::secs(5);
/// A host looks at least twice a second. After a longer gap than this, it was not running itself.
const LONGEST_GAP: Millis = Millis(750);

/// What a host remembers of its looks.
#[derive(Debug)]
pub struct Lookout {
    clock: RunningTime,
    /// The sight that the machine has, unless it has asked to be told again.
    told: Option<Sight>,
    /// Whether the machine knows that the Lock could not be taken since then.
    told_miss: bool,
    signs: Signs,
    signs_changed_at: Millis,
}

/// What keeps changing while the Lock's holders run.
#[derive(Debug, Default, PartialEq)]
struct Signs {
    active: Option<ActiveTask>,
    holder: Option<Holder>,
    heartbeat: Option<Millis>,
}

impl Default for Lookout {
    fn default() -> Self {
        Self {
            clock: RunningTime::new(LONGEST_GAP),
            told: Some(Sight::default()),
            told_miss: false,
            signs: Signs::default(),
            signs_changed_at: Millis(0),
        }
    }
}

impl Lookout {
    /// The input for a look, if it is news. `heartbeat` is the time of the holders' last beat, on
    /// any clock.
    pub fn saw(&mut self, now: Millis, sight: Sight, heartbeat: Option<Millis>) -> Option<Input> {
        let now = self.clock.read(now);
        let signs = Signs {
            active: sight.active.clone(),
            holder: sight.holder.clone(),
            heartbeat,
        };
        if signs != self.signs || !sight.is_leased {
            self.signs = signs;
            self.signs_changed_at = now;
        }
        let sight = Sight {
            is_silent: now - self.signs_changed_at >= SILENCE,
            ..sight
        };

        if self.told.as_ref() == Some(&sight) {
            return None;
        }
        self.told = Some(sight.clone());
        self.told_miss = false;
        Some(Input::Saw(sight))
    }

    /// The input for a try at the Lock that failed, if it is the first since the last sight.
    pub fn missed(&mut self) -> Option<Input> {
        let is_news = !std::mem::replace(&mut self.told_miss, true);
        is_news.then_some(Input::Missed)
    }

    /// Makes the next look news, as [`Action::Look`](super::Action::Look) asks.
    pub fn forget(&mut self) {
        self.told = None;
    }

    /// Whether the machine has asked for a look, and not had it yet.
    pub fn is_look_wanted(&self) -> bool {
        self.told.is_none()
    }

    /// For how long the host had been running at its last look. This is the clock for a machine
    /// with no stream, which has nobody to tell it of a pause.
    pub fn running_time(&self) -> Millis {
        self.clock.total()
    }
}
