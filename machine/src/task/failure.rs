//! From what went wrong to a Verdict, and to a message that says what to do next.

use super::context::Context;
use crate::chat::LoggedError;
use crate::screen::Screen;
use crate::{Crash, DriverError, NoAnswer, Outcome, PhaseSource, Verdict, text};

/// Each way that the chart can give up.
#[derive(Clone, Copy, Debug)]
pub(super) enum Failure<'a> {
    SpawnFailed(&'a str),
    LogFailed(&'a str),
    NotReady,
    Login,
    Blocked,
    Cost,
    SlotHeld,
    Superseded,
    Lapsed,
    AckMissing,
    Forgot,
    Question,
    Deadline,
    Frozen,
    Exited(u32),
    Restarted,
    NoText,
    TurnError,
    Cancelled,
}

impl Failure<'_> {
    pub(super) fn rule(self) -> &'static str {
        match self {
            Self::SpawnFailed(_) => "instance.spawn_failed",
            Self::LogFailed(_) => "log.failed",
            Self::NotReady => "timer.ready",
            Self::Login => "screen.login",
            Self::Blocked => "screen.blocked",
            Self::Cost => "screen.cost",
            Self::SlotHeld => "screen.take_over",
            Self::Superseded => "screen.superseded",
            Self::Lapsed => "timer.lapsed",
            Self::AckMissing => "timer.ack",
            Self::Forgot => "follow_up.forgot",
            Self::Question => "screen.question",
            Self::Deadline => "timer.deadline",
            Self::Frozen => "timer.freeze",
            Self::Exited(_) => "instance.exited",
            Self::Restarted => "instance.restarted",
            Self::NoText => "turn.no_text",
            Self::TurnError => "turn.error",
            Self::Cancelled => "cancel.kill",
        }
    }

    pub(super) fn source(self) -> PhaseSource {
        match self {
            Self::Login
            | Self::Blocked
            | Self::Cost
            | Self::SlotHeld
            | Self::Superseded
            | Self::Lapsed
            | Self::Question => PhaseSource::Screen,
            Self::Forgot | Self::NoText | Self::TurnError => PhaseSource::ChatLog,
            _ => PhaseSource::Machine,
        }
    }

    pub(super) fn outcome(self, cx: &Context) -> Outcome {
        let (verdict, message) = self.explain(cx);
        Outcome::Failed { verdict, message }
    }

    fn explain(self, cx: &Context) -> (Verdict, String) {
        let (timings, watchdog) = (cx.policy.timings, cx.policy.watchdog);
        let screen = cx.watcher.reading.screen;
        let notice = cx.policy.signatures.notice(&cx.watcher.reading.text);
        let says = match text::one_line(&notice.join(" "), 400) {
            words if words.is_empty() => words,
            words => format!(" It says: \"{words}\""),
        };

        match self {
            Self::SpawnFailed(cause) => (Verdict::DriverError(DriverError::SpawnFailed), cause.to_owned()),
            Self::LogFailed(cause) => (Verdict::DriverError(DriverError::LogFailed), cause.to_owned()),
            Self::NotReady => (
                Verdict::DriverError(DriverError::NotReady),
                format!(
                    "freebuff was not ready for a prompt after {} (screen: {screen}).{says} Start freebuff \
                     yourself to see what it needs, or run `pi-freebuff doctor`.",
                    timings.ready_ms
                ),
            ),
            Self::Login => (
                Verdict::DriverError(DriverError::LoginRequired),
                format!("freebuff is not signed in.{says} Run `freebuff` in a terminal and sign in."),
            ),
            Self::Blocked => (
                Verdict::DriverError(DriverError::Blocked),
                format!("freebuff won't start a session.{says} Don't retry until that has changed."),
            ),
            Self::Cost => (
                Verdict::DriverError(DriverError::CostConfirmation),
                format!(
                    "freebuff wants to spend from your balance, and was not allowed to.{says} Choose a free \
                     model in freebuff, or set confirmCost."
                ),
            ),
            Self::SlotHeld => (
                Verdict::SlotHeld,
                format!(
                    "Another freebuff{} holds this account's slot, and was left alone.{says} Close it, then try again.",
                    cx.rival.map(|pid| format!(" (pid {pid})")).unwrap_or_default()
                ),
            ),
            Self::Superseded => {
                (Verdict::Displaced, format!("Another freebuff took this account's slot.{says} Close it, then try again."))
            }
            Self::Lapsed => (
                Verdict::Displaced,
                "freebuff lost its hour in mid-turn: another freebuff took the slot, or the hour ran out. Check \
                 for another freebuff, then try again."
                    .to_owned(),
            ),
            Self::AckMissing => (
                Verdict::AckMissing,
                format!(
                    "Nothing showed that freebuff took the prompt within {} (screen: {screen}).{says} It was not \
                     sent again. Check that freebuff can reach its server, then try again.",
                    timings.ack_ms
                ),
            ),
            Self::Forgot => (
                Verdict::DriverError(DriverError::NotReady),
                "freebuff did not load the earlier chat, so the follow-up was stopped. Start a new Task whose \
                 prompt has all the context."
                    .to_owned(),
            ),
            Self::Question => (
                Verdict::NoAnswer(NoAnswer::AskedQuestion),
                format!(
                    "freebuff asked a question instead of answering:\n{}\nReply with freebuff_run {{\"followUp\": \
                     \"{id}\", \"prompt\": \"<your reply>\"}}, or `pi-freebuff run --follow-up {id} \"<your reply>\"`.",
                    notice.join("\n"),
                    id = cx.id
                ),
            ),
            Self::Deadline => (
                Verdict::Deadline,
                format!(
                    "The turn was still running after {}. Split the Task, or raise watchdog.deadlineMs.",
                    watchdog.deadline_ms
                ),
            ),
            Self::Frozen => (
                Verdict::Frozen,
                format!(
                    "Neither freebuff's screen nor its chat log moved for {}. Try again, or raise watchdog.freezeMs.",
                    watchdog.freeze_ms
                ),
            ),
            Self::Exited(status) => exited(&format!("with status {status}")),
            Self::Restarted => (
                Verdict::Crashed(Crash::Restarted),
                "freebuff's launcher replaced it with an update in mid-Task. Run `pi-freebuff doctor`, then try again."
                    .to_owned(),
            ),
            Self::NoText if cx.turn.incomplete => (
                Verdict::NoAnswer(NoAnswer::AgentError),
                "freebuff's answer was in a chat-log line of over 16 MiB, which can't be read. Ask for the result \
                 in a file."
                    .to_owned(),
            ),
            Self::NoText => (
                Verdict::NoAnswer(NoAnswer::Empty),
                "freebuff ended its turn without any text. Check the changed files, or ask again in a follow-up."
                    .to_owned(),
            ),
            Self::TurnError => turn_error(cx),
            Self::Cancelled => (Verdict::Cancelled, "The Task was cancelled.".to_owned()),
        }
    }
}

fn exited(how: &str) -> (Verdict, String) {
    let message = format!(
        "freebuff exited {how} before the Task was over. The archive has its last output; try again."
    );
    (Verdict::Crashed(Crash::Exited), message)
}

/// The cause is read from the chat log, the chat's `userError` and the screen.
fn turn_error(cx: &Context) -> (Verdict, String) {
    let (turn, causes) = (&cx.turn, &cx.policy.signatures.causes);
    let logged = turn.refusal.as_ref().or(turn.last_error.as_ref());
    let told = [turn.user_error.clone(), cx.error_shown(), logged.map(LoggedError::describe)];

    // The user's version comes first, since the log often has only an HTTP status line.
    let mut words = String::new();
    for text in told.iter().flatten() {
        if text.contains(&words) {
            words.clone_from(text);
        } else if !words.contains(text) {
            words = format!("{words} ({text})");
        }
    }
    let says =
        if words.is_empty() { words } else { format!(" It says: \"{}\"", text::one_line(&words, 1000)) };

    let mut told = told.iter().flatten();
    if turn.refusal.is_some() || told.clone().any(|text| causes.policy_refused.matches(text)) {
        let message = format!(
            "freebuff's service refused the prompt under its usage policy, which counts against the account.{says} \
             Don't retry. No Task will run until a person has read freebuff's terms and run `pi-freebuff resume`."
        );
        (Verdict::NoAnswer(NoAnswer::PolicyRefused), message)
    } else if cx.watcher.reading.screen == Screen::Superseded {
        Failure::Superseded.explain(cx)
    } else if cx.is_exiting() {
        exited("on a signal")
    } else if cx.watcher.reading.screen == Screen::Continue
        || logged
            .and_then(|error| error.status_code)
            .is_some_and(|status| causes.session_ended_status.contains(&status))
        || told.any(|text| causes.session_ended.matches(text))
    {
        let message =
            format!("freebuff's hour ended in mid-turn.{says} A follow-up starts another and goes on.");
        (Verdict::NoAnswer(NoAnswer::SessionEnded), message)
    } else {
        let message =
            format!("freebuff's turn ended in an error.{says} Check the changed files before you try again.");
        (Verdict::NoAnswer(NoAnswer::AgentError), message)
    }
}
