//! What every state of an Instance shares.

use super::events::{Action, Input, Purpose};
use crate::screen::Screen;
use crate::watcher::Watcher;
use crate::{Millis, Outbox, Policy};

/// What the chart reacts to.
#[derive(Debug)]
pub(super) enum Signal<'a> {
    Input(&'a Input),
    Screen(Screen),
    Timeout,
}

#[derive(Debug)]
pub(super) struct Context {
    pub(super) purpose: Purpose,
    pub(super) is_in_copy: bool,
    pub(super) policy: Policy,
    pub(super) now: Millis,
    pub(super) outbox: Outbox<Action>,
    pub(super) watcher: Watcher,
    /// No state has more than one timer.
    pub(super) timeout: Option<Millis>,
}

impl Context {
    pub(super) fn decide(&mut self, action: Action, rule: &'static str) {
        self.outbox.push(self.now, action, rule, "");
    }

    /// Whether the screen is current. If not, the host is asked to catch up.
    pub(super) fn is_current(&mut self) -> bool {
        if !self.watcher.is_current() {
            self.catch_up();
        }
        self.watcher.is_current()
    }

    pub(super) fn catch_up(&mut self) {
        if self.watcher.start_catching_up() {
            self.decide(Action::CatchUp, "key.needs_current_screen");
        }
    }

    pub(super) fn rest(&mut self) {
        self.watcher.rest();
        self.timeout = None;
    }
}
