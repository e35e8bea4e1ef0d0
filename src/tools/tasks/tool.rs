//! The tools and their arguments. The model reads the comments on them.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::tasks::{MOST_WAITING, RunOptions};
use crate::tools::patch::Page;
use crate::tools::schema;

/// How long `freebuff_wait` waits by default, and its bounds, in seconds.
pub(super) const WAIT_DEFAULT: f64 = 300.0;
pub(super) const WAIT_BOUNDS: RangeInclusive<f64> = 1.0..=1800.0;

/// One call of a tool.
#[serde_with::apply(
    Option<String> => #[serde(default, deserialize_with = "crate::text::blank_as_none")],
)]
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "name", content = "arguments", rename_all_fields = "camelCase")]
pub enum Tool {
    /// Starts a Task.
    #[serde(rename = "freebuff_run")]
    #[schemars(title = "Freebuff run", extend("approval" = "exec"), description = format!(
        "Hand a Task to freebuff, a separate coding agent that reads and edits files and runs commands in \
         this repository. Returns a taskId once freebuff has the prompt, never the answer: that arrives \
         later as a message, or from freebuff_wait. A Task remembers nothing, neither this conversation \
         nor earlier Tasks, unless followUp is given, so put all the context in the prompt. One Task runs \
         at a time on this machine, and {MOST_WAITING} more of yours can wait, or more with detach."
    ))]
    Run(RunOptions),

    /// Look at a freebuff Task without waiting: how far it is and its latest step, or its
    /// result.
    #[serde(rename = "freebuff_progress")]
    #[schemars(title = "Freebuff progress", extend("approval" = "read"))]
    Progress {
        /// Default: the active Task, else the newest.
        task_id: Option<String>,
    },

    /// Waits for a result.
    #[serde(rename = "freebuff_wait")]
    #[schemars(title = "Freebuff wait", extend("approval" = "read"), description = format!(
        "Wait for one of your freebuff Tasks to end, and return its result. Waits {WAIT_DEFAULT} s by \
         default; timeoutSec is clamped to {} to {}. If the time runs out the Task goes on, and you can \
         wait again.",
        WAIT_BOUNDS.start(), WAIT_BOUNDS.end()
    ))]
    Wait {
        /// Default: your oldest Task whose result you don't have.
        task_id: Option<String>,
        /// The longest wait, in seconds.
        timeout_sec: Option<f64>,
    },

    /// Stop one of your freebuff Tasks, active or queued, within about 5 s. Its edits so far stay,
    /// and other Tasks still run.
    #[serde(rename = "freebuff_cancel")]
    #[schemars(title = "Freebuff cancel", extend("approval" = "write"))]
    Cancel {
        /// Default: your active Task, else your next in the queue.
        task_id: Option<String>,
    },

    /// Read what a freebuff Task changed, as a patch. It can include edits that the
    /// user made while a command ran.
    #[serde(rename = "freebuff_diff")]
    #[schemars(title = "Freebuff diff", extend("approval" = "read"))]
    Diff {
        /// Default: your newest Task.
        task_id: Option<String>,
        /// Which part of it.
        #[serde(flatten)]
        page: Page,
    },

    /// Take a freebuff Task's edits out of the files, which brings back any work that it
    /// destroyed. Other edits are kept. Text that may be the user's stays, and is listed as unsure:
    /// ask the user about it. On a conflict nothing is written. Use this, never git, to revert a Task.
    #[serde(rename = "freebuff_undo")]
    #[schemars(title = "Freebuff undo", extend("approval" = "write"))]
    Undo {
        /// Default: your newest Task.
        task_id: Option<String>,
        /// Which of its edits.
        #[serde(flatten)]
        arguments: ApplyArguments,
        /// Also take the unsure edits. Only once the user has agreed.
        all: Option<bool>,
    },

    /// Put a freebuff Task's changes into the files: from its copy, or again after freebuff_undo. Later edits
    /// are kept. On a conflict nothing is written.
    #[serde(rename = "freebuff_apply")]
    #[schemars(title = "Freebuff apply", extend("approval" = "write"))]
    Apply {
        /// Default: the latest that waits or was undone.
        task_id: Option<String>,
        /// Which of its changes.
        #[serde(flatten)]
        arguments: ApplyArguments,
        /// Commit them on this new branch instead.
        branch: Option<String>,
        /// Write conflicts with markers.
        merge: Option<bool>,
    },

    /// Give up isolated Tasks' work, and delete their copies.
    #[serde(rename = "freebuff_discard")]
    #[schemars(title = "Freebuff discard", extend("approval" = "write"))]
    Discard {
        /// The Tasks.
        task_ids: Vec<String>,
    },

    /// List this project's Tasks from every session, with their checks and where their work stands.
    #[serde(rename = "freebuff_tasks")]
    #[schemars(title = "Freebuff tasks", extend("approval" = "read"))]
    Tasks {
        /// Only those whose work waits.
        pending: Option<bool>,
    },

    /// Show the state of freebuff on this machine: the active Task, the queue and the hour.
    #[serde(rename = "freebuff_status")]
    #[schemars(title = "Freebuff status", extend("approval" = "read"))]
    Status {},

    /// Read the terminal screen of the freebuff that runs your Task, as text.
    #[serde(rename = "freebuff_screen")]
    #[schemars(title = "Freebuff screen", extend("approval" = "read"))]
    Screen {},
}

/// What `freebuff_undo` and `freebuff_apply` share.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplyArguments {
    /// Only these files and folders.
    pub(super) paths: Option<Vec<String>>,
    /// Only say what would be written.
    pub(super) dry_run: Option<bool>,
}

/// The content of `extension/tools.json`.
pub fn tools_json() -> String {
    format!("{:#}\n", json!(schema::describe::<Tool>()))
}
