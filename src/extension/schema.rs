//! What the model is told about the tools.
//!
//! The extension registers them without loading the addon, from `extension/tools.json`. A test keeps
//! that file equal to this.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::hub::MOST_WAITING;

/// How long `freebuff_wait` waits by default, and its bounds, in seconds.
pub(super) const WAIT_DEFAULT: f64 = 300.0;
pub(super) const WAIT_BOUNDS: RangeInclusive<f64> = 1.0..=1800.0;

/// The content of `extension/tools.json`.
pub fn tools_json() -> String {
    let task_id = |default: &str| json!({"type": "string", "description": format!("Default: {default}.")});
    let (least, most) = (WAIT_BOUNDS.start(), WAIT_BOUNDS.end());
    let tools = json!([
        tool(
            ("freebuff_run", "Freebuff run", "exec"),
            format!(
                "Hand a Task to freebuff, a separate coding agent that reads and edits files and runs commands in \
                 this repository. Returns a taskId once freebuff has the prompt, never the answer: that arrives \
                 later as a message, or from freebuff_wait. A Task remembers nothing, neither this conversation \
                 nor earlier Tasks, unless followUp is given, so put all the context in the prompt. One Task runs \
                 at a time, and {MOST_WAITING} more can wait."
            ),
            json!({
                "prompt": {"type": "string", "description": "The whole Task."},
                "followUp": {
                    "type": "string",
                    "description": "The taskId of an ended Task whose chat this one goes on in, such as to answer its question.",
                },
            }),
            &["prompt"],
        ),
        tool(
            ("freebuff_progress", "Freebuff progress", "read"),
            "Look at one of your freebuff Tasks without waiting: its Phase and latest step, or its result.".to_owned(),
            json!({"taskId": task_id("the active Task, else the newest")}),
            &[],
        ),
        tool(
            ("freebuff_wait", "Freebuff wait", "read"),
            format!(
                "Wait for one of your freebuff Tasks to end, and return its result. Waits {WAIT_DEFAULT} s by \
                 default; timeoutSec is clamped to {least} to {most}. If the time runs out the Task goes on, and \
                 you can wait again."
            ),
            json!({
                "taskId": task_id("your oldest Task whose result you don't have"),
                "timeoutSec": {"type": "number", "description": "The longest wait, in seconds."},
            }),
            &[],
        ),
        tool(
            ("freebuff_cancel", "Freebuff cancel", "write"),
            "Stop your active freebuff Task, within about 5 s. Its edits so far stay, and queued Tasks still run.".to_owned(),
            json!({}),
            &[],
        ),
        tool(
            ("freebuff_status", "Freebuff status", "read"),
            "Show the state of freebuff on this machine: the active Task, the queue, the Lock and the hour.".to_owned(),
            json!({}),
            &[],
        ),
        tool(
            ("freebuff_screen", "Freebuff screen", "read"),
            "Read the terminal screen of the freebuff that runs your Task, as text.".to_owned(),
            json!({}),
            &[],
        ),
    ]);
    format!("{tools:#}\n")
}

pub(super) fn tool(
    (name, label, approval): (&str, &str, &str),
    description: String,
    properties: Value,
    required: &[&str],
) -> Value {
    let parameters = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    json!({"name": name, "label": label, "description": description, "approval": approval, "parameters": parameters})
}
