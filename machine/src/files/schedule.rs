//! When a snapshot is due. The closer two snapshots are, the better an edit's time is known.

use super::activity::REPORT_LAG;
use super::{Input, Reach, Scope};
use crate::Millis;

/// An editor saves in several writes, and a tool's own step follows its write at once. Waiting this
/// long lets one snapshot have them all.
const SAVE_DELAY: Millis = Millis(200);
/// The least time from one snapshot to one for a save, so that a flood of saves costs little.
const SAVE_GAP: Millis = Millis(700);
/// A turn needs no snapshot at its start if the latest is younger than this.
const FRESH: Millis = Millis::secs(1);

/// A snapshot that is to be begun.
#[derive(Clone, Copy)]
pub(super) struct Due {
    pub(super) at: Millis,
    pub(super) scope: Scope,
    pub(super) rule: &'static str,
}

#[derive(Default)]
pub(super) struct Schedule {
    due: Vec<Due>,
    /// The snapshot that the host is taking. There is only one at a time.
    awaited: Option<Scope>,
    /// When the latest was finished. There is no time before the second, since the host's clock
    /// doesn't have the first one's.
    taken_at: Option<Millis>,
}

impl Schedule {
    pub(super) fn next(&self) -> Option<Due> {
        if self.awaited.is_some() {
            return None;
        }
        self.due.iter().copied().min_by_key(|due| due.at)
    }

    pub(super) fn await_snapshot(&mut self, scope: Scope) {
        self.awaited = Some(scope);
    }

    pub(super) fn note(&mut self, now: Millis, input: &Input) {
        match input {
            Input::Step(step) => {
                self.add(now, Scope::Reported, "snapshot.step");
                if step.reach != Reach::Nothing {
                    self.add(now + REPORT_LAG, Scope::Reported, "snapshot.after_command");
                }
            }
            Input::Running(false) => {
                self.add(now + REPORT_LAG, Scope::Reported, "snapshot.after_command");
            }
            Input::TurnBegan(_) if self.taken_at.is_some_and(|at| at + FRESH < now) => {
                self.add(now, Scope::Reported, "snapshot.turn");
            }
            Input::Saved => {
                let rested = self.taken_at.unwrap_or_default() + SAVE_GAP;
                self.add(rested.max(now + SAVE_DELAY), Scope::Saves, "snapshot.save");
            }
            Input::Snapshot(taken) => self.on_reply(now, taken.begun),
            // The next one covers the same changes.
            Input::SnapshotFailed => self.on_reply(now, now),
            Input::Late(_) | Input::Recorded(_) => *self = Self::default(),
            _ => {}
        }
    }

    fn add(&mut self, at: Millis, scope: Scope, rule: &'static str) {
        self.due.push(Due { at, scope, rule });
    }

    fn on_reply(&mut self, now: Millis, begun: Millis) {
        let scope = self.awaited.take().unwrap_or(Scope::Everything);
        // A host tells of no save while it takes a snapshot, so that one has every save so far.
        let is_met =
            |due: &Due| due.scope == Scope::Saves || (due.scope <= scope && due.at <= begun);
        self.due.retain(|due| !is_met(due));
        self.taken_at = Some(now);
    }
}
