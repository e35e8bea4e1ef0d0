//! What a look at the screen can find.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What freebuff is showing.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Screen {
    /// Nothing yet.
    Blank,
    /// It is starting, or can't reach its server.
    Connecting,
    /// No signature matches.
    Unknown,
    /// It wants a project directory.
    ProjectPicker,
    /// It is in line, or retrying.
    Waiting,
    /// It asks whether to run the Target's agent files.
    Trust,
    /// The model picker of older versions. Enter starts an hour.
    Landing,
    /// The hour is over. Enter starts another.
    Continue,
    /// An empty composer, before an hour.
    Welcome,
    /// An empty composer, during an hour.
    Ready,
    /// Text in the composer, or an attachment below it.
    Draft,
    /// A turn is running.
    Working,
    /// An empty composer with no sign of an hour.
    Lapsed,
    /// Another freebuff has the slot. Enter would stop it.
    TakeOver,
    /// Another freebuff took the slot.
    Superseded,
    /// Enter would spend from the user's balance.
    Cost,
    /// Nobody is signed in.
    Login,
    /// A quota, a region, a ban or a failed admission.
    Blocked,
    /// The model wants a person to choose.
    Question,
}

/// How well something matches what the product expects, from best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    /// Wholly.
    Pass,
    /// Enough to go on with.
    Degraded,
    /// Not at all.
    Fail,
}

/// A hash of the screen without its timers, spinners and ads. It changes only with progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FreezeKey(pub(super) u32);

impl fmt::Display for FreezeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

/// The result of one look at the screen.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// The first signature that matched.
    pub screen: Screen,
    /// How well it matched.
    pub level: Level,
    /// The markers that the signature expects and the screen lacks.
    pub missing: Vec<String>,
    /// The row that matched.
    pub evidence: String,
    /// The same as at the last look, unless the turn has got on.
    pub freeze_key: FreezeKey,
    /// A hash of its numbers. One that ticks shows work, whatever stands beside it.
    pub numbers: u64,
    /// The text in the composer, without its cursor.
    pub composer: Option<String>,
    /// The launcher's latest notice that it is replacing freebuff.
    pub update: Option<String>,
    /// The whole screen.
    pub text: String,
}

impl Reading {
    /// Whether the composer's text is what named the screen, and that text is `placeholder`.
    pub(crate) fn is_only(&self, placeholder: Option<&str>) -> bool {
        let is_composer =
            |text: &str| self.composer.as_deref() == Some(text) && self.evidence.contains(text);
        placeholder.is_some_and(|text| !text.is_empty() && is_composer(text))
    }
}
