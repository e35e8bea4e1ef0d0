//! How the commands of a step ended, by their tools' results.

use super::call::Call;
use super::object::Object;
use crate::evidence::{Run, kept_output};
use crate::secrets::Secrets;
use crate::text;

/// The fields that a command's result is known to have, besides its exit code and its error.
const OTHER_FIELDS: [&str; 6] = [
    "command",
    "stdout",
    "stderr",
    "stdoutOmittedForLength",
    "message",
    "hint",
];
/// Any of these shows that an object is such a result.
const SIGNS: [&str; 4] = ["exitCode", "errorMessage", "stdout", JOB_STATUS];
pub(super) const JOB_STATUS: &str = "backgroundProcessStatus";

const KILLED: &str = "It ended with no exit code, as a command does that is killed.";
const UNNAMED: &str = "(a command whose line is not logged)";
const LONGEST_ERROR: usize = 300;

/// The runs of one step.
#[derive(Default)]
pub(super) struct StepRuns {
    pub(super) runs: Vec<Run>,
    /// Whether a command's result was there, and not in a shape that is known.
    pub(super) has_unread_result: bool,
}

impl StepRuns {
    pub(super) fn of(calls: &[Call<'_>], secrets: &Secrets) -> Self {
        let mut step = Self::default();
        for call in calls {
            step.add_own(call, secrets);
            step.add_delegated(call, secrets);
        }
        step
    }

    fn add_own(&mut self, call: &Call<'_>, secrets: &Secrets) {
        let result = call.results().next().unwrap_or_default();
        let command = (call.command())
            .or_else(|| result.text("command"))
            .or_else(|| result.has("exitCode").then(|| UNNAMED.to_owned()));
        if let Some(command) = command {
            self.add(command, &call.input, Some(&result), secrets);
        }
    }

    /// A subagent that only runs a command logs no step. Its own result holds the command's, unless
    /// it has summed that up.
    fn add_delegated(&mut self, call: &Call<'_>, secrets: &Secrets) {
        let reports = call.reports();
        for (place, params) in call.subagent_params().enumerate() {
            if let Some(command) = params.text("command") {
                let result = reports.get(place).and_then(|report| report.find(&SIGNS));
                self.add(command, &params, result.as_ref(), secrets);
            }
        }
    }

    fn add(
        &mut self,
        command: String,
        input: &Object<'_>,
        result: Option<&Object<'_>>,
        secrets: &Secrets,
    ) {
        let mut run = Run::of_line(command, secrets);
        run.background = asks_for_job(input);
        if let Some(result) = result {
            self.has_unread_result |= !read_result(result, &mut run, secrets);
        }
        self.runs.push(run);
    }
}

/// Fills in how a run ended, and says whether its result could be read.
fn read_result(result: &Object<'_>, run: &mut Run, secrets: &Secrets) -> bool {
    let has_output = result.has("stdout") || result.has("stdoutOmittedForLength");
    run.exit_code = result.get("exitCode");
    let was_killed = has_output && result.names().all(|name| OTHER_FIELDS.contains(&name));
    let error = (result.text("errorMessage")).or_else(|| was_killed.then(|| KILLED.to_owned()));
    run.error = error.map(|error| text::one_line(&secrets.remove_from(error), LONGEST_ERROR));

    let has_ended = run.exit_code.is_some() || run.error.is_some();
    run.background = !has_ended && (run.background || result.has(JOB_STATUS));
    if run.has_failed() {
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| result.text(name).unwrap_or_default());
        run.output = Some(kept_output(&stdout, &stderr, secrets)).filter(|kept| !kept.is_empty());
    }
    run.background || run.error.is_some() || run.exit_code.is_some() && has_output
}

/// Whether these arguments start a command as a job that outlives its step.
pub(super) fn asks_for_job(input: &Object<'_>) -> bool {
    let kind = input.text("process_type");
    kind.is_some_and(|kind| kind.eq_ignore_ascii_case("background"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::chat::ChatLine;
    use crate::secrets::Secrets;

    /// The runs of a step with one call, and whether its result went unread.
    fn read(input: Value, value: Value) -> (Value, bool) {
        let line = json!({"msg": "End agent", "userEmail": "me@example.com", "data": {
            "toolCalls": [{"toolName": "tool", "toolCallId": "1", "input": input}],
            "toolResults": [{"toolCallId": "1", "content": [{"type": "json", "value": value}]}],
        }});
        let line = ChatLine::reduce(line.to_string().as_bytes(), &mut Secrets::default()).unwrap();
        (json!(line.runs), line.has_unread_result)
    }

    #[test]
    fn each_shape_of_result_gives_its_run() {
        for (value, mut expected) in [
            (
                json!({"stdout": "private", "exitCode": 0}),
                json!({"exitCode": 0}),
            ),
            (
                json!({"stdout": "a\n", "stderr": "by me@example.com\n", "exitCode": 2}),
                json!({"exitCode": 2, "output": "a\nby [redacted]"}),
            ),
            (
                json!({"stdoutOmittedForLength": true, "exitCode": 1}),
                json!({"exitCode": 1}),
            ),
            (
                json!({"errorMessage": "Timed out"}),
                json!({"error": "Timed out"}),
            ),
            (
                json!({"command": "make", "stdout": "a"}),
                json!({"error": super::KILLED, "output": "a"}),
            ),
            (
                json!({"processId": 7, "backgroundProcessStatus": "running"}),
                json!({"background": true}),
            ),
        ] {
            expected["command"] = json!("make");
            assert_eq!(
                read(json!({"cmd": "make"}), value),
                (json!([expected]), false)
            );
        }
    }

    #[test]
    fn a_renamed_field_is_noticed_and_gives_no_success() {
        for value in [
            json!({"stdout": "a", "exit_code": 0}),
            json!({"stdout": "a", "exitCode": "0"}),
            json!({"error": "Timed out"}),
            json!("It passed."),
        ] {
            let unknown = (json!([{"command": "make"}]), true);
            assert_eq!(read(json!({"command": "make"}), value), unknown);
        }
        let without_output = json!({"command": "make", "out": "a", "exitCode": 1});
        assert_eq!(
            read(json!({"line": "make"}), without_output),
            (json!([{"command": "make", "exitCode": 1}]), true)
        );
    }

    #[test]
    fn a_subagents_command_is_found_in_its_own_report() {
        let agent = |command| json!({"params": {"command": command}});
        let report = |content| json!({"value": {"value": [{"content": [content]}]}});
        let input = json!({"agents": [agent("lint"), {"prompt": "Look."}, agent("make")]});
        let reports = json!([
            report(json!({"text": "It passed."})),
            report(json!({"value": {"stdout": "", "exitCode": 0}})),
            report(json!({"value": {"stdout": "no", "exitCode": 2}})),
        ]);
        let runs = json!([{"command": "lint"}, {"command": "make", "exitCode": 2, "output": "no"}]);
        assert_eq!(read(input, reports), (runs, false));
    }
}
