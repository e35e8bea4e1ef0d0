//! The vocabulary of a wait for the Lock.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::sight::Sight;
use crate::Refusal;

/// What a waiter can find out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// This is another sight than the last, or the reply to [`Action::Look`].
    Saw(Sight),
    /// The Lock looked free, and could not be taken.
    Missed,
}

/// What a waiter decides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Try to take the Lock, at every look from now on.
    Claim,
    /// Leave the Lock alone. The evidence is the Task's place.
    Wait,
    /// Send [`Input::Saw`], even if nothing has changed.
    Look,
    /// Stop waiting.
    GiveUp(Refusal),
}

impl crate::Action for Action {
    fn agrees_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::GiveUp(_), Self::GiveUp(_))) || self == other
    }

    fn steers(&self) -> bool {
        matches!(self, Self::Claim | Self::Look)
    }

    fn concludes(&self) -> bool {
        matches!(self, Self::GiveUp(_))
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Saw(sight) => sight.fmt(f),
            Self::Missed => write!(f, "the Lock could not be taken"),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claim => "try to take the Lock",
            Self::Wait => "wait",
            Self::Look => "take a last look",
            Self::GiveUp(_) => "give up",
        })
    }
}
