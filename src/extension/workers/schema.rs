//! What the model is told about the Worker tools. `extension/worker-tools.json` is kept equal to this.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::wording::MOST_ROWS;
use crate::extension::schema::tool;
use crate::workers::THINKING_LEVELS;

/// How long `worker_wait` waits by default, and its bounds, in milliseconds.
pub(super) const WAIT_DEFAULT: f64 = 300_000.0;
pub(super) const WAIT_BOUNDS: RangeInclusive<f64> = 1000.0..=600_000.0;

/// The content of `extension/worker-tools.json`.
pub fn worker_tools_json() -> String {
    format!("{:#}\n", json!({"controller": controller(), "worker": [report()]}))
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn choice(values: &[&str], description: &str) -> Value {
    json!({"type": "string", "enum": values, "description": description})
}

fn texts(description: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}

fn controller() -> Value {
    let id = text("From worker_start or worker_list.");
    let (least, most) = (WAIT_BOUNDS.start(), WAIT_BOUNDS.end());
    json!([
        tool(
            ("worker_start", "Worker start", "exec"),
            "Start another agent in its own terminal, give it a task, and get its workerId. It knows nothing of this \
             conversation. Its report arrives later as a message: check the work, then worker_send a revision or \
             worker_close. Workers share the files, so give parallel ones paths that don't overlap."
                .to_owned(),
            json!({
                "task": text("The whole task, with how to check the result."),
                "title": text("A short name for its window."),
                "cwd": text("Where it works. Default: this directory."),
                "role": choice(&["worker", "lead"], "A lead may start workers of its own. Default: worker."),
                "allowedPaths": texts("Files, folders or globs that it is asked to keep to. Other changes are flagged, not prevented."),
                "provider": text("Narrows the search for model."),
                "model": text("A model's id or a pattern. Default: the user's."),
                "thinkingLevel": choice(&THINKING_LEVELS, "Default: the user's."),
            }),
            &["task"],
        ),
        tool(
            ("worker_list", "Worker list", "read"),
            format!("List this session's running Workers, {MOST_ROWS} at most."),
            json!({}),
            &[],
        ),
        tool(
            ("worker_send", "Worker send", "exec"),
            "Send a Worker a note, an answer or a revision. A busy Worker gets it when its turn ends, and then reports \
             again. This also releases messages that a person's typing has paused."
                .to_owned(),
            json!({"workerId": id, "kind": choice(&["note", "answer", "revision"], "Default: note."), "message": text("What to say.")}),
            &["workerId", "message"],
        ),
        tool(
            ("worker_wait", "Worker wait", "read"),
            "Wait for a Worker's next key event. Such events also arrive as messages, so this is only for when you \
             can't end your turn."
                .to_owned(),
            json!({
                "workerId": id,
                "afterCursor": {"type": "integer", "minimum": 0, "description": "Default: past the last event that you waited for. 0 starts again."},
                "timeoutMs": {"type": "number", "description": format!("Default: {WAIT_DEFAULT}. Clamped to {least} to {most}.")},
            }),
            &["workerId"],
        ),
        tool(
            ("worker_status", "Worker status", "read"),
            "Show a Worker's states, model and latest events, or one event in full.".to_owned(),
            json!({
                "workerId": id,
                "eventId": text("The event to read."),
                "offset": {"type": "integer", "minimum": 0, "description": "Where to go on in a long event."},
            }),
            &["workerId"],
        ),
        tool(
            ("worker_stop", "Worker stop", "write"),
            "Abort a Worker's turn and drop its waiting messages. It stays open, and so do its edits.".to_owned(),
            json!({"workerId": id}),
            &["workerId"],
        ),
        tool(
            ("worker_close", "Worker close", "write"),
            "Accept or abandon a Worker's work, and have it exit. Accepting needs a completed report with no failed \
             test and no open problem. Its edits stay either way."
                .to_owned(),
            json!({"workerId": id, "disposition": choice(&["accepted", "abandoned"], "What becomes of the task.")}),
            &["workerId", "disposition"],
        ),
    ])
}

fn report() -> Value {
    let test = json!({
        "type": "object", "properties": {"command": {"type": "string"}, "passed": {"type": "boolean"}},
        "required": ["command", "passed"], "additionalProperties": false,
    });
    tool(
        ("worker_report", "Worker report", "read"),
        "Report to your controller. Any report but progress must be the last call of your turn, and counts once the \
         turn has ended."
            .to_owned(),
        json!({
            "status": choice(&["completed", "question", "blocked", "failed", "progress"], "What kind of report it is."),
            "summary": text("The result, the question or the obstacle, in full."),
            "tests": {"type": "array", "items": test, "description": "The tests that you ran, each with its last result."},
            "openProblems": texts("What is still wrong or unfinished."),
        }),
        &["status", "summary"],
    )
}
