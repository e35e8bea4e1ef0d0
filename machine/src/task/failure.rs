//! The ways in which a Task fails. `explain.rs` has the Verdict and the message for each.

use crate::PhaseSource;

/// Each way that the chart can give up.
#[derive(Clone, Copy, Debug)]
pub(super) enum Failure<'a> {
    SpawnFailed(&'a str),
    LogFailed(&'a str),
    NotReady,
    Login,
    Blocked,
    Cost,
    ModelChoice,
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
    LongLine,
    Unfinished,
    Unreadable,
    TurnError,
    Cancelled,
    ShutDown,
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
            Self::ModelChoice => "screen.model_choice",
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
            Self::LongLine => "turn.long_line",
            Self::Unfinished => "turn.unfinished",
            Self::Unreadable => "turn.unreadable",
            Self::TurnError => "turn.error",
            Self::Cancelled | Self::ShutDown => "cancel.kill",
        }
    }

    pub(super) fn source(self) -> PhaseSource {
        match self {
            Self::Login
            | Self::Blocked
            | Self::Cost
            | Self::ModelChoice
            | Self::SlotHeld
            | Self::Superseded
            | Self::Lapsed
            | Self::Question => PhaseSource::Screen,
            Self::Forgot | Self::NoText | Self::LongLine | Self::Unfinished | Self::TurnError => {
                PhaseSource::ChatLog
            }
            _ => PhaseSource::Machine,
        }
    }
}
