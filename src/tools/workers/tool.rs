//! A controller's eight tools and a Worker's one, with their arguments. The model reads the
//! comments on them.

use std::ops::RangeInclusive;

use machine::worker::{Disposition, Report, Sending};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::messages::MOST_ROWS;
use crate::tools::patch::Page;
use crate::tools::schema;
use crate::workers::NewWorker;

/// How long `worker_wait` waits by default, and its bounds, in milliseconds.
pub(super) const WAIT_DEFAULT: f64 = 300_000.0;
pub(super) const WAIT_BOUNDS: RangeInclusive<f64> = 1000.0..=600_000.0;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "name", content = "arguments", rename_all_fields = "camelCase")]
pub(super) enum Tool {
    /// Start another agent in its own terminal, give it a task, and get its workerId. It knows
    /// nothing of this conversation. Its report arrives later as a message: check the work, then
    /// worker_send a revision or worker_close. Workers share the files unless they are isolated.
    #[serde(rename = "worker_start")]
    #[schemars(title = "Worker start", extend("approval" = "exec"))]
    Start(NewWorker),

    #[serde(rename = "worker_list")]
    #[schemars(title = "Worker list", extend("approval" = "read"))]
    #[schemars(description = format!("List this session's running Workers, {MOST_ROWS} at most."))]
    List {},

    /// Send a Worker a note, an answer or a revision. A busy Worker gets it when its turn ends, and
    /// then reports again. This also releases messages that a person's typing has paused.
    #[serde(rename = "worker_send")]
    #[schemars(title = "Worker send", extend("approval" = "exec"))]
    Send {
        /// From worker_start or worker_list.
        worker_id: String,
        /// Default: note.
        #[serde(default)]
        #[schemars(with = "Sending")]
        kind: Option<Sending>,
        /// What to say.
        message: String,
    },

    /// Wait for a Worker's next key event. Such events also arrive as messages, so this is only for
    /// when you can't end your turn.
    #[serde(rename = "worker_wait")]
    #[schemars(title = "Worker wait", extend("approval" = "read"))]
    Wait {
        /// From worker_start or worker_list.
        worker_id: String,
        /// Default: past the last event that you waited for. 0 starts again.
        after_cursor: Option<u32>,
        #[schemars(description = format!(
            "Default: {WAIT_DEFAULT}. Clamped to {} to {}.", WAIT_BOUNDS.start(), WAIT_BOUNDS.end()
        ))]
        timeout_ms: Option<f64>,
    },

    /// Show a Worker's states, model and latest events, or one event in full.
    #[serde(rename = "worker_status")]
    #[schemars(title = "Worker status", extend("approval" = "read"))]
    Status {
        /// From worker_start or worker_list.
        worker_id: String,
        /// The event to read.
        #[serde(default, deserialize_with = "crate::text::blank_as_none")]
        event_id: Option<String>,
        /// Where to go on in a long event.
        offset: Option<usize>,
    },

    /// Read what a Worker has changed so far, as a patch. Do this before you accept it. It can
    /// include edits that the user made while a command ran.
    #[serde(rename = "worker_diff")]
    #[schemars(title = "Worker diff", extend("approval" = "read"))]
    Diff {
        /// From worker_start or worker_list.
        worker_id: String,
        #[serde(flatten)]
        page: Page,
    },

    /// Abort a Worker's turn and drop its waiting messages. It stays open, and so do its edits.
    #[serde(rename = "worker_stop")]
    #[schemars(title = "Worker stop", extend("approval" = "write"))]
    Stop {
        /// From worker_start or worker_list.
        worker_id: String,
    },

    /// Accept or abandon a Worker's work, and have it exit. Accepting needs a completed report with
    /// no failed test or check, and no open problem. Accepting an isolated Worker applies its changes, and
    /// abandoning it drops them. Any other Worker's edits stay either way.
    #[serde(rename = "worker_close")]
    #[schemars(title = "Worker close", extend("approval" = "write"))]
    Close {
        /// From worker_start or worker_list.
        worker_id: String,
        /// What becomes of the task.
        disposition: Disposition,
    },

    /// Report to your controller. Any report but progress must be the last call of your turn, and
    /// counts once the turn has ended.
    #[serde(rename = "worker_report")]
    #[schemars(title = "Worker report", extend("approval" = "read"))]
    Report(Report),
}

/// The content of `extension/worker-tools.json`.
pub fn tools_json() -> String {
    let (worker, controller): (Vec<_>, Vec<_>) = schema::describe::<Tool>()
        .into_iter()
        .partition(|tool| tool["name"] == "worker_report");
    format!(
        "{:#}\n",
        json!({"controller": controller, "worker": worker})
    )
}
