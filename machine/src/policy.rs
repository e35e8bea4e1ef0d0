//! The settings that decisions depend on. Each stream records its own.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::screen::Signatures;

/// Everything configurable that a machine reads.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    /// Where the Instance runs.
    pub run_in: RunIn,
    /// Whether to accept a box that spends from the user's balance.
    #[serde_with(skip_apply)]
    pub confirm_cost: bool,
    /// Whether freebuff may load the agent files that it finds in the Target.
    #[serde_with(skip_apply)]
    pub trust_agents: bool,
    /// How long to wait for each stage.
    pub timings: Timings,
    /// When to give up on a turn.
    pub watchdog: Watchdog,
    /// freebuff's wording.
    pub signatures: Arc<Signatures>,
    /// Whether the Target's files are recorded, and the paste waits for that.
    pub snapshots: bool,
    /// Whether freebuff runs on the user's own key, and so has no hour.
    pub own_key: bool,
    /// Whether Windows's pseudoconsole stands between us and the child.
    pub conpty: bool,
}

/// The Instance's working directory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunIn {
    /// The Target itself.
    #[default]
    Target,
    /// The Workspace, with a `repo` link to the Target.
    Workspace,
}

/// How long to wait for each stage.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Timings {
    /// For a screen that takes the paste.
    pub ready_ms: Millis,
    /// For the Ack, from the paste.
    pub ack_ms: Millis,
    /// For the Lock.
    pub claim_ms: Millis,
    /// For another Task, before an idle Instance is ended.
    pub idle_ms: Millis,
}

impl Default for Timings {
    fn default() -> Self {
        Self {
            ready_ms: Millis::secs(60),
            ack_ms: Millis::secs(40),
            claim_ms: Millis::secs(30),
            idle_ms: Millis::secs(600),
        }
    }
}

/// When to give up on a turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Watchdog {
    /// The longest turn, from the Ack.
    pub deadline_ms: Millis,
    /// The longest time with no sign of progress. freebuff gives none while it receives a file's
    /// text.
    pub freeze_ms: Millis,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self {
            deadline_ms: Millis::secs(3600),
            freeze_ms: Millis::secs(600),
        }
    }
}
