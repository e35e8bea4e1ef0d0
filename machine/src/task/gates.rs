//! The screens that want an Enter before the prompt: a trust question, and the start of an hour.

use super::context::{Context, Timer};
use super::failure::Failure;
use crate::screen::{FreezeKey, Offer, Screen};
use crate::{Key, Millis};

/// How long a gate must stay shut. Its first frame may not have its final focus, or its final
/// words.
const SHUT: Millis = Millis::secs(3);

/// The rule that starts an hour. Its word to the caller is a note, since nothing is amiss.
pub const START_HOUR: &str = "open.start_hour";

const HOUR_STARTED: &str = "A new freebuff hour was started for this Task.";
const AGENTS_DECLINED: &str = "freebuff asked to run the agent files in this repository, and was \
    told no. Set trustAgents to allow them.";

/// Which gates have had their one Enter.
#[derive(Debug, Default)]
pub(super) struct Gates {
    declined: Vec<FreezeKey>,
    entered: Vec<Screen>,
    asked_for_hour: bool,
}

impl Gates {
    /// An answered question stays on screen, so only one in the last row can be waiting.
    pub(super) fn decline_agents(&mut self, cx: &mut Context) {
        let reading = &cx.watcher.reading;
        let question = reading.freeze_key;
        let is_last = reading.text.ends_with(&reading.evidence);
        if is_last
            && !self.declined.contains(&question)
            && cx.press(Key::Enter, "open.decline_agents")
        {
            if self.declined.is_empty() {
                cx.warn(AGENTS_DECLINED, "open.decline_agents");
            }
            self.declined.push(question);
        }
    }

    pub(super) fn start_hour(&mut self, cx: &mut Context) {
        let screen = cx.watcher.reading.screen;
        if self.obstacle(cx).is_some() {
            if !cx.timers.is_running(Timer::Gate) {
                cx.start(Timer::Gate, SHUT);
            }
        } else {
            cx.timers.stop(Timer::Gate);
            if !self.entered.contains(&screen) && cx.press(Key::Enter, START_HOUR) {
                self.entered.push(screen);
                self.asked_for_hour = true;
                self.start_hour(cx);
            }
        }
    }

    /// Why the hour that the screen offers can't be had.
    pub(super) fn obstacle(&self, cx: &Context) -> Option<Failure<'static>> {
        let reading = &cx.watcher.reading;
        match reading.screen {
            Screen::Landing | Screen::Continue if self.entered.contains(&reading.screen) => cx
                .policy
                .signatures
                .hour_refused(&reading.text)
                .map(|_| Failure::Blocked),
            Screen::Landing | Screen::Continue => {
                (cx.offer() != Offer::Saved).then_some(Failure::ModelChoice)
            }
            _ => None,
        }
    }

    /// Why no screen has taken the prompt in time.
    pub(super) fn timeout(&self, cx: &Context) -> Failure<'static> {
        let was_ignored = self.entered.contains(&cx.watcher.reading.screen);
        self.obstacle(cx).unwrap_or(if was_ignored {
            Failure::Blocked
        } else {
            Failure::NotReady
        })
    }

    /// The launcher has replaced freebuff, and the new one asks again.
    pub(super) fn reopen(&mut self) {
        self.declined.clear();
        self.entered.clear();
    }

    /// Only a composer shows that an Enter did start an hour.
    pub(super) fn passed(&self, cx: &mut Context) {
        if self.asked_for_hour {
            cx.warn(HOUR_STARTED, START_HOUR);
        }
    }
}
