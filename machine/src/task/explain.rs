//! From a failure to its Verdict, and to a message: what happened, freebuff's own words, and what
//! to do.

use std::path::PathBuf;

use super::context::Context;
use super::failure::Failure;
use crate::chat::{Cause, Drift, LoggedError};
use crate::files::list;
use crate::screen::{Offer, Screen};
use crate::wording::{halt_message, says};
use crate::{Crash, DriverError, NoAnswer, Outcome, Phase, Policy, Verdict, text};

const START_IT: &str = "Start freebuff yourself to see what it needs, or run `pi-freebuff doctor`.";
const SIGN_IN: &str = "Run `freebuff` in a terminal and sign in.";
const CHECK_FILES: &str = "Check the changed files before you try again.";
const UNREAD_RESULT: &str = "freebuff logs its commands' results in a new way, so a failure may not \
                             show here. `pi-freebuff doctor` says more.";
const KILLED_JOBS: &str =
    "The Task's end killed these background jobs, which may have been half done";

/// How a Task ends that fails in this way.
pub(super) fn outcome(failure: Failure<'_>, cx: &Context) -> Outcome {
    let (verdict, message) = explain(failure, cx);
    Outcome::Failed { verdict, message }
}

/// The words of a refusal that only the screen shows.
pub(super) fn refusal_shown(failure: Failure<'_>, cx: &Context) -> Option<String> {
    let shown = match failure {
        Failure::TurnError => cx.error_shown()?,
        Failure::Blocked => notice(cx),
        _ => return None,
    };
    (cx.policy.signatures.causes.of_text(&shown) == Some(Cause::Refusal)).then_some(shown)
}

fn explain(failure: Failure<'_>, cx: &Context) -> (Verdict, String) {
    let Policy {
        timings, watchdog, ..
    } = &cx.policy;
    let screen = cx.watcher.reading.screen;
    let notice = match (failure, cx.error_shown()) {
        // A prompt that freebuff failed to send leaves an error in the transcript, above an
        // ordinary status row.
        (Failure::AckMissing, Some(error)) => error,
        _ => notice(cx),
    };
    let says = says(&notice);
    let advice = |otherwise| advice(cx.policy.signatures.causes.of_text(&notice), otherwise);

    match failure {
        Failure::SpawnFailed(cause) => (
            Verdict::DriverError(DriverError::SpawnFailed),
            cause.to_owned(),
        ),
        Failure::LogFailed(cause) => (
            Verdict::DriverError(DriverError::LogFailed),
            cause.to_owned(),
        ),
        Failure::NotReady => (
            Verdict::DriverError(DriverError::NotReady),
            format!(
                "freebuff was not ready for a prompt after {} (screen: {screen}).{says} {}",
                timings.ready_ms,
                advice(START_IT)
            ),
        ),
        Failure::Login => (
            Verdict::DriverError(DriverError::LoginRequired),
            format!("freebuff is not signed in.{says} {SIGN_IN}"),
        ),
        Failure::Blocked => match &cx.refusal {
            Some(refusal) => policy_refused(refusal),
            None => (
                Verdict::DriverError(DriverError::Blocked),
                format!(
                    "freebuff won't start a session.{says} {}",
                    advice("Unless that names a limit, it may pass, so try again in a minute.")
                ),
            ),
        },
        Failure::Cost => (
            Verdict::DriverError(DriverError::CostConfirmation),
            format!(
                "freebuff wants to spend from your balance, and was not allowed to.{says} \
                 Choose a free model in freebuff, or set confirmCost."
            ),
        ),
        Failure::ModelChoice => (
            Verdict::DriverError(DriverError::ModelChoice),
            model_choice(cx),
        ),
        Failure::SlotHeld => (
            Verdict::SlotHeld,
            format!(
                "Another freebuff{} holds this account's slot, and was left alone.{says} Close \
                 it, then try again.",
                cx.rival
                    .map(|pid| format!(" (pid {pid})"))
                    .unwrap_or_default()
            ),
        ),
        Failure::Superseded => superseded(&says),
        Failure::Lapsed => (
            Verdict::Displaced,
            "freebuff lost its hour in mid-turn: another freebuff took the slot, or the hour \
             ran out. Check for another freebuff, then try again."
                .to_owned(),
        ),
        Failure::AckMissing => (
            Verdict::AckMissing,
            format!(
                "Nothing showed that freebuff took the prompt within {} (screen: \
                 {screen}).{says} It was not sent again. {}",
                timings.ack_ms,
                advice("Check that freebuff can reach its server, then try again.")
            ),
        ),
        Failure::Forgot => (
            Verdict::DriverError(DriverError::NotReady),
            "freebuff did not load the earlier chat, so the follow-up was stopped. Start a new \
             Task whose prompt has all the context."
                .to_owned(),
        ),
        Failure::Question => (
            Verdict::NoAnswer(NoAnswer::AskedQuestion),
            format!("freebuff asks:\n{}", cx.question()),
        ),
        Failure::Deadline => {
            let what = format!("The turn was still running after {}.", watchdog.deadline_ms);
            let advice =
                "Split the Task, or allow more with `run --timeout` or watchdog.deadlineMs.";
            (Verdict::Deadline, stalled(cx, &what, advice))
        }
        Failure::Frozen => {
            let limit = watchdog.freeze_ms;
            let what = format!("Neither freebuff's screen nor its chat log moved for {limit}.");
            let advice = "It hung, or was writing a very long file. Try again, or raise \
                 watchdog.freezeMs.";
            (Verdict::Frozen, stalled(cx, &what, advice))
        }
        Failure::Exited(status) => exited(cx, &format!("with status {status}")),
        Failure::Restarted => (
            Verdict::Crashed(Crash::Restarted),
            "freebuff's launcher replaced it with an update in mid-Task. Run `pi-freebuff \
             doctor`, then try again."
                .to_owned(),
        ),
        Failure::NoText => (
            Verdict::NoAnswer(NoAnswer::Empty),
            "freebuff ended its turn without any text. Check the changed files, or ask again in \
             a follow-up."
                .to_owned(),
        ),
        Failure::LongLine => (
            Verdict::NoAnswer(NoAnswer::AgentError),
            "freebuff's answer was in a chat-log line of over 16 MiB, which can't be read. Ask \
             for the result in a file."
                .to_owned(),
        ),
        Failure::Unfinished => (
            Verdict::NoAnswer(NoAnswer::Unfinished),
            "freebuff stopped the turn at one of its limits, so the work is not finished. A \
             follow-up lets it go on."
                .to_owned(),
        ),
        Failure::Unreadable => (Verdict::NoAnswer(NoAnswer::Unreadable), unreadable(cx)),
        Failure::TurnError => turn_error(cx),
        Failure::Cancelled => (Verdict::Cancelled, "The Task was cancelled.".to_owned()),
        Failure::ShutDown => (
            Verdict::Cancelled,
            "The Task was cancelled, because the program that ran it was closed.".to_owned(),
        ),
    }
}

/// What the caller should know besides `outcome`.
pub(super) fn warnings(cx: &Context, outcome: &Outcome) -> Vec<String> {
    let mut warnings = Vec::new();
    let reason = |reason| outcome.verdict() == Some(Verdict::NoAnswer(reason));
    if let Some(refusal) = &cx.refusal
        && !reason(NoAnswer::PolicyRefused)
    {
        warnings.push(halt_message(refusal));
    }
    let (unread, reworded): (Vec<_>, Vec<_>) =
        (cx.reader.drift().iter()).partition(|drift| **drift == Drift::UnreadResult);
    if !unread.is_empty() {
        warnings.push(UNREAD_RESULT.to_owned());
    }
    if !reworded.is_empty() && !reason(NoAnswer::Unreadable) {
        warnings.push(
            "freebuff's chat log has new wording. `pi-freebuff doctor` shows how to add it."
                .to_owned(),
        );
    }
    if let Some((saved, used)) = cx.saved_model.as_ref().zip(cx.turn.model.as_ref())
        && used != saved
        && used != crate::chat::UNDISCLOSED
    {
        warnings.push(format!(
            "freebuff used the model {used}, and not your saved model, {saved}."
        ));
    }
    warnings.extend(refused_writes(cx));
    if !cx.turn.killed_jobs.is_empty() {
        warnings.push(list(KILLED_JOBS, &cx.turn.killed_jobs));
    }
    warnings
}

/// The Target itself is out of reach only for a read-only or an isolated Task, and is meant to be.
fn refused_writes(cx: &Context) -> impl Iterator<Item = String> {
    const IN_TARGET: &str =
        "freebuff tried to change the project itself, which this Task may not do";
    const OUTSIDE: &str = "freebuff was refused writes outside the project. If one is meant, the \
                           user can add a folder around it to the setting writable";

    let refused = cx.turn.refused_writes.iter();
    let (inside, outside) = refused.partition(|path| path.starts_with(&cx.target));
    let warning = |(heading, paths): (&str, Vec<&PathBuf>)| {
        let paths = Vec::from_iter(paths.iter().map(|path| path.display()));
        (!paths.is_empty()).then(|| list(heading, &paths))
    };
    let groups = [(IN_TARGET, inside), (OUTSIDE, outside)];
    groups.into_iter().filter_map(warning)
}

/// What the screen tells the user.
fn notice(cx: &Context) -> String {
    let signatures = &cx.policy.signatures;
    let reading = &cx.watcher.reading;
    if reading.screen == Screen::Landing
        && let Some(refused) = signatures.hour_refused(&reading.text)
    {
        return refused;
    }
    text::one_line(&signatures.notice(&reading.text).join(" "), 400)
}

fn advice(cause: Option<Cause>, otherwise: &str) -> &str {
    match cause {
        Some(Cause::Suspension) => {
            "The account is suspended. Don't retry; only freebuff's support can lift that."
        }
        Some(Cause::Region) => {
            "freebuff doesn't serve this region or network. Don't retry from here."
        }
        Some(Cause::Outdated) => {
            "This freebuff is too old for its server. Start `freebuff` in a terminal, let it \
             update, and quit it. Then try again."
        }
        Some(Cause::TakenOver) => "Close the other freebuff, then try again.",
        Some(Cause::Limit) => "A limit has been reached. Don't retry until it resets.",
        Some(Cause::Offline) => {
            "freebuff can't reach its server. Check the network, then try again."
        }
        Some(Cause::Refusal | Cause::HourEnded | Cause::Signal) | None => otherwise,
    }
}

fn policy_refused(refusal: &str) -> (Verdict, String) {
    (
        Verdict::NoAnswer(NoAnswer::PolicyRefused),
        halt_message(refusal),
    )
}

fn superseded(says: &str) -> (Verdict, String) {
    (
        Verdict::Displaced,
        format!("Another freebuff took this account's slot.{says} Close it, then try again."),
    )
}

fn model_choice(cx: &Context) -> String {
    let saved = cx.saved_model.as_deref().unwrap_or_default();
    match cx.offer() {
        Offer::Other(name) => format!(
            "freebuff offers {name} in place of your saved model, {saved}. It may treat your \
             data differently, so no hour was started. Run `freebuff` in a terminal and choose \
             a model, then try again."
        ),
        Offer::Saved | Offer::Unreadable => format!(
            "freebuff's screen doesn't show whether it would keep your saved model, {saved}, so \
             no hour was started. Run `freebuff` in a terminal to see its choice, and \
             `pi-freebuff doctor` to check the screen."
        ),
    }
}

/// A watchdog's message, with the reason that freebuff gives for not getting on.
fn stalled(cx: &Context, what: &str, otherwise: &str) -> String {
    if cx.watcher.reading.screen == Screen::Waiting {
        // The status row's reason ends at its first wide gap.
        let row = &cx.watcher.reading.evidence;
        let words = row.split("  ").next().unwrap_or(row);
        let cause = cx.policy.signatures.causes.of_text(row);
        let advice = advice(cause, "It was waiting for its server, so try again later.");
        return format!("{what}{} {advice}", says(words));
    }
    let words = cx.turn.error.as_ref().map(LoggedError::describe);
    let advice = advice(cx.logged_cause(), otherwise);
    format!("{what}{} {advice}", says(&words.unwrap_or_default()))
}

fn exited(cx: &Context, how: &str) -> (Verdict, String) {
    let printed = cx.watcher.terminal.printed();
    let rows: Vec<_> = printed
        .lines()
        .filter(|row| row.contains(char::is_alphanumeric))
        .collect();
    let words = match &rows[rows.len().saturating_sub(30)..] {
        [] => cx
            .turn
            .error
            .as_ref()
            .map(LoggedError::describe)
            .unwrap_or_default(),
        last => last.join(" "),
    };
    let (when, otherwise) = match cx.phase {
        Phase::Submitting => (
            "before it took the prompt",
            "Run `freebuff` in a terminal, and get it to start there.",
        ),
        _ => ("in mid-turn", CHECK_FILES),
    };
    let advice = advice(cx.policy.signatures.causes.of_text(&words), otherwise);
    (
        Verdict::Crashed(Crash::Exited),
        format!("freebuff exited {how} {when}.{} {advice}", says(&words)),
    )
}

fn unreadable(cx: &Context) -> String {
    let drift = cx.reader.drift().iter().map(|drift| format!("\n- {drift}"));
    let unknown = cx
        .reader
        .unknown()
        .iter()
        .map(|msg| format!("\n- \"{}\" is not known", text::one_line(msg, 80)));
    format!(
        "freebuff seems to have ended its turn, but its chat log doesn't show how. An update \
         may have changed the log. Check the changed files, and run `pi-freebuff doctor` before \
         another Task.{}",
        drift.chain(unknown).collect::<String>()
    )
}

/// The cause is read from the chat log, the chat's `userError` and the screen.
fn turn_error(cx: &Context) -> (Verdict, String) {
    if let Some(refusal) = &cx.refusal {
        return policy_refused(refusal);
    }
    let shown: Vec<_> = cx
        .turn
        .user_error
        .clone()
        .into_iter()
        .chain(cx.error_shown())
        .collect();
    let cause = match cx.watcher.reading.screen {
        Screen::Superseded => Some(Cause::TakenOver),
        screen => cx
            .logged_cause()
            .or_else(|| {
                shown
                    .iter()
                    .find_map(|text| cx.policy.signatures.causes.of_text(text))
            })
            .or((screen == Screen::Continue).then_some(Cause::HourEnded)),
    };

    // What the user would read comes first, since the log often has only an HTTP status line.
    let mut words = String::new();
    for text in shown
        .into_iter()
        .chain(cx.turn.error.as_ref().map(LoggedError::describe))
    {
        if text.contains(&words) {
            words = text;
        } else if !words.contains(&text) {
            words = format!("{words} ({text})");
        }
    }
    // On screen an error can be followed by its stack trace, which starts by repeating it.
    if let Some(message) = cx.turn.error.as_ref().map(|error| &error.message)
        && let Some((trace, _)) = words.rsplit_once(&format!(" Error: {message} at "))
    {
        words.truncate(trace.len());
    }
    let says = says(&words);
    let advice = advice(cause, CHECK_FILES);

    match cause {
        Some(Cause::TakenOver) => superseded(&says),
        Some(Cause::Signal) => exited(cx, "on a signal"),
        Some(Cause::Suspension | Cause::Region) => (
            Verdict::DriverError(DriverError::Blocked),
            format!("freebuff's service is closed to you.{says} {advice}"),
        ),
        Some(Cause::HourEnded) => (
            Verdict::NoAnswer(NoAnswer::SessionEnded),
            format!(
                "freebuff's hour ended in mid-turn.{says} A follow-up starts another and goes on."
            ),
        ),
        _ => (
            Verdict::NoAnswer(NoAnswer::AgentError),
            format!("freebuff's turn ended in an error.{says} {advice}"),
        ),
    }
}
