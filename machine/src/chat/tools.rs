//! The arguments and results of a step's tools, as far as they say what became of the files.

use super::call::Call;
use super::denied::denied_paths;
use super::object::Object;
use super::runs::{JOB_STATUS, asks_for_job};
use crate::Pid;
use crate::file_call::{Effect, FileCall, Replacement};

/// A shell's exit status for a program that it may not run.
const NOT_EXECUTABLE: i32 = 126;

/// What a line says beyond the [`ChatLine`](super::ChatLine) that is kept of it. It is for the host
/// alone, and is never logged.
#[derive(Debug, Default, PartialEq)]
pub struct ToolUse {
    /// Each call that was given a path and did not fail, with its tool's name.
    pub calls: Vec<(String, FileCall)>,
    /// The commands that were started as jobs, which outlive their step.
    pub jobs: Vec<StartedJob>,
    /// The paths that a tool failed to write, or for which a command was denied permission.
    pub denied: Vec<String>,
}

/// A background job, as far as its step tells of it.
#[derive(Debug, Default, PartialEq)]
pub struct StartedJob {
    /// The line that it runs.
    pub command: Option<String>,
    /// The process that it runs under.
    pub pid: Option<Pid>,
}

impl ToolUse {
    /// Reads a raw line.
    pub fn read(raw: &[u8]) -> Self {
        let raw = String::from_utf8_lossy(raw);
        let data = Object::parse(raw.trim_start_matches('\u{feff}')).object("data");
        let mut used = Self::default();
        for call in Call::all_in(&data) {
            used.jobs.extend(jobs_of(&call));
            used.denied
                .extend(call.results().flat_map(|result| denied_in(&result)));
            let Some((tool, path)) = call.path() else {
                continue;
            };
            match effect_of(&call.input) {
                effect if !call.has_failed() => used.calls.push((tool, FileCall { path, effect })),
                Effect::Unknown => {}
                // A file tool doesn't say why it could not write.
                _ => used.denied.push(path),
            }
        }
        used
    }
}

fn denied_in(result: &Object<'_>) -> Vec<String> {
    let mut paths = Vec::new();
    if result.get("exitCode") == Some(NOT_EXECUTABLE) {
        return paths;
    }
    for field in ["errorMessage", "stderr", "stdout"] {
        let output = result.text(field).unwrap_or_default();
        // Errors are often sent to the output. So are the matches of a search, under relative paths.
        let counts = |path: &&str| field != "stdout" || path.starts_with('/');
        let found = denied_paths(&output).into_iter().filter(counts);
        paths.extend(found.map(str::to_owned));
    }
    paths
}

/// A subagent that runs commands gets the same arguments as the tool does.
fn jobs_of(call: &Call<'_>) -> Vec<StartedJob> {
    let result = call.results().next().unwrap_or_default();
    let is_job = asks_for_job(&call.input) && !call.has_failed() || result.has(JOB_STATUS);
    let own = is_job.then(|| StartedJob {
        command: call.command(),
        pid: result.get("processId"),
    });
    let delegated = call.subagent_params().filter(asks_for_job);
    let delegated = delegated.map(|params| StartedJob {
        command: params.text("command"),
        pid: None,
    });
    own.into_iter().chain(delegated).collect()
}

fn effect_of(input: &Object<'_>) -> Effect {
    if let Some(text) = input.text("content").or_else(|| input.text("plan")) {
        return Effect::Write(text);
    }
    let replacements = input.objects("replacements");
    if !replacements.is_empty() {
        let replacements: Option<_> = replacements.iter().map(replacement).collect();
        return replacements.map_or(Effect::Unknown, Effect::Replace);
    }

    let operation = input.object("operation");
    let diff = operation.text("diff").unwrap_or_default();
    match operation.text("type").as_deref() {
        Some("create_file") => Effect::Write(hunk(&diff).new),
        Some("update_file") => Effect::Replace(diff.split("\n@@").map(hunk).collect()),
        Some("delete_file") => Effect::Delete,
        _ => Effect::Unknown,
    }
}

fn replacement(fields: &Object<'_>) -> Option<Replacement> {
    Some(Replacement {
        old: fields.text("oldString").or_else(|| fields.text("old"))?,
        new: fields.text("newString").or_else(|| fields.text("new"))?,
        is_everywhere: fields.get("allowMultiple").unwrap_or_default(),
    })
}

/// One hunk of a patch. It starts with what is left of its heading, which has no sign.
fn hunk(lines: &str) -> Replacement {
    let is_first = lines.starts_with(['+', '-']);
    let side = |signs: [char; 2]| {
        let lines = lines.split_inclusive('\n').skip(usize::from(!is_first));
        let own =
            lines.filter_map(|line| line.strip_prefix(signs).or((line == "\n").then_some(line)));
        own.collect()
    };
    Replacement {
        old: side([' ', '-']),
        new: side([' ', '+']),
        is_everywhere: false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(input: Value, value: Value) -> ToolUse {
        let line = json!({"data": {
            "toolCalls": [{"toolName": "tool", "toolCallId": "1", "input": input}],
            "toolResults": [{"toolCallId": "1", "content": [{"type": "json", "value": value}]}],
        }});
        ToolUse::read(line.to_string().as_bytes())
    }

    fn outcome(input: Value) -> Option<String> {
        let (_, call) = read(input, json!({})).calls.remove(0);
        call.effect
            .apply(Some("1\n2\n\n3\n4\n".to_owned()))
            .unwrap()
    }

    #[test]
    fn each_tools_arguments_give_its_text() {
        let replacements = json!([{"oldString": "2", "newString": "b"}, {"old": "b", "new": "c"}]);
        let patch = |kind, diff| json!({"operation": {"type": kind, "path": "a", "diff": diff}});
        for (input, expected) in [
            (json!({"path": "a", "content": "new"}), Some("new")),
            (
                json!({"path": "a", "replacements": replacements}),
                Some("1\nc\n\n3\n4\n"),
            ),
            (patch("create_file", "@@\n+x\n+y\n"), Some("x\ny\n")),
            (patch("create_file", "+x\n"), Some("x\n")),
            (
                patch("update_file", "@@ top\n-1\n+a\n 2\n\n 3\n@@ end\n-4\n+d\n"),
                Some("a\n2\n\n3\nd\n"),
            ),
            (patch("delete_file", ""), None),
        ] {
            assert_eq!(outcome(input.clone()).as_deref(), expected, "{input}");
        }
    }

    #[test]
    fn a_call_that_failed_wrote_nothing() {
        let input = json!({"path": "a", "content": "new"});
        let used = read(input, json!({"errorMessage": "No."}));
        assert_eq!((used.calls, used.denied), (vec![], vec!["a".to_owned()]));
    }

    #[test]
    fn a_search_and_a_program_that_cant_be_run_were_denied_no_write() {
        let denied = |value| read(json!({}), value).denied;
        let error = "sh: 1: cannot create a: Permission denied";
        assert_eq!(denied(json!({"stderr": error, "exitCode": 2})), ["a"]);
        assert!(denied(json!({"stdout": error, "exitCode": 0})).is_empty());
        assert!(denied(json!({"stderr": error, "exitCode": 126})).is_empty());
    }

    #[test]
    fn either_the_call_or_its_result_shows_a_background_job() {
        let delegated = json!({"agents": [{"params": {"process_type": "BACKGROUND"}}]});
        let jobs = |input, value| read(input, value).jobs.len();
        assert_eq!(jobs(json!({"process_type": "BACKGROUND"}), json!({})), 1);
        assert_eq!(jobs(delegated, json!({})), 1);
        assert_eq!(
            jobs(json!({}), json!({"backgroundProcessStatus": "running"})),
            1
        );
        assert_eq!(
            jobs(json!({"process_type": "SYNC"}), json!({"exitCode": 0})),
            0
        );
        let refused = json!({"errorMessage": "Not implemented."});
        assert_eq!(jobs(json!({"process_type": "BACKGROUND"}), refused), 0);
    }
}
