//! Which fields of a chat-log line may be kept.

use serde::{Deserialize, Serialize};

use super::call::Call;
use super::object::Object;
use super::runs::StepRuns;
use crate::evidence::{Run, lines_or_runs};
use crate::screen::Signatures;
use crate::secrets::Secrets;
use crate::task::answer_text;
use crate::{Pid, text};

/// The longest line that is read, in bytes. A longer one is skipped.
pub const LINE_LIMIT: usize = 16 << 20;

/// In place of a model's id, freebuff 0.2.x can log a handle that starts so. It names the account,
/// and no model.
const MODEL_HANDLE: &str = "fbm1.";
/// What is stored for one.
pub(crate) const UNDISCLOSED: &str = "undisclosed";

/// A line of `log.jsonl`, reduced to the fields that are safe and useful to keep.
///
/// freebuff also writes the account's email, whole files, the conversation and, after a failed
/// login, its token. None of those has a field here.
#[serde_with::skip_serializing_none]
#[serde_with::apply(
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(missing_docs, reason = "the fields are freebuff's")]
pub struct ChatLine {
    #[serialize_always]
    pub pid: Option<Pid>,
    pub level: String,
    pub msg: String,
    pub agent_id: Option<String>,
    pub model: Option<String>,
    pub prompt: Option<String>,
    pub previous_message_count: Option<u32>,
    pub should_end_turn: Option<bool>,
    pub full_response: Option<String>,
    pub tool_calls: Vec<String>,
    pub tool_results: Vec<String>,
    /// The commands among the tools' arguments, also those for a subagent.
    #[serde(rename = "commands", deserialize_with = "lines_or_runs")]
    pub runs: Vec<Run>,
    /// Whether the result of one of them is in a shape that is not known.
    pub has_unread_result: bool,
    /// Each tool that was given one path and did not fail, with that path.
    pub paths: Vec<(String, String)>,
    /// The same for each that failed.
    pub missed: Vec<(String, String)>,
    pub output_type: Option<String>,
    pub error: Option<LoggedError>,
}

/// A line's `data.error`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are freebuff's")]
pub struct LoggedError {
    pub message: String,
    pub status_code: Option<u16>,
    pub response_body: Option<String>,
}

impl ChatLine {
    /// Reduces a raw line, and adds what it names of the account to `secrets`. Anything but a JSON object with a
    /// `msg` gives nothing.
    pub fn reduce(raw: &[u8], secrets: &mut Secrets) -> Option<Self> {
        let raw = String::from_utf8_lossy(raw);
        let line = Object::parse(raw.trim_start_matches('\u{feff}'));
        let data = line.object("data");

        for name in [
            line.text("userEmail"),
            line.text("userId"),
            data.text("email"),
        ]
        .into_iter()
        .flatten()
        {
            secrets.learn_account(&name, false);
        }
        if let Some(token) = data.text("apiKey") {
            secrets.learn_account(&token, true);
        }
        let clean = |text, limit| text::one_line(&secrets.remove_from(text), limit);
        let calls = Call::all_in(&data);
        let StepRuns {
            runs,
            has_unread_result,
        } = StepRuns::of(&calls, secrets);
        let (failed, others): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call.has_failed());
        let results = data.objects("toolResults");

        let error = data.object("error");
        Some(Self {
            pid: line.get("pid"),
            level: line.text("level").unwrap_or_default(),
            msg: clean(line.text("msg")?, 300),
            agent_id: data.text("agentId"),
            model: data.text("model").map(|id| {
                if id.starts_with(MODEL_HANDLE) {
                    UNDISCLOSED.to_owned()
                } else {
                    id
                }
            }),
            prompt: data.text("prompt"),
            previous_message_count: data.object("runConfig").get("previousMessageCount"),
            should_end_turn: data.get("shouldEndTurn"),
            full_response: data
                .text("fullResponse")
                .map(|text| secrets.remove_tokens_from(text)),
            tool_calls: calls.iter().filter_map(|call| call.tool.clone()).collect(),
            tool_results: Vec::from_iter(results.iter().filter_map(|of| of.text("toolName"))),
            runs,
            has_unread_result,
            paths: others.into_iter().filter_map(Call::path).collect(),
            missed: failed.into_iter().filter_map(Call::path).collect(),
            output_type: data.text("outputType"),
            error: error
                .text("message")
                .or_else(|| data.text("error"))
                .map(|message| LoggedError {
                    message: clean(message, 2000),
                    status_code: error.get("statusCode"),
                    response_body: error.text("responseBody").map(|body| clean(body, 2000)),
                }),
        })
    }

    /// Stars the project's secrets out of what a model has written, unless that is its answer. What
    /// was `pasted` stays too, since the turn is known by it.
    pub fn hide_outside_answer(
        &mut self,
        secrets: &Secrets,
        signatures: &Signatures,
        pasted: &str,
    ) {
        if let Some(prompt) = &mut self.prompt
            && (pasted.is_empty() || !prompt.trim_end().ends_with(pasted.trim_end()))
            && let Some(hidden) = secrets.without_projects(prompt)
        {
            *prompt = hidden;
        }
        if let Some(response) = &self.full_response
            && let Some(hidden) = secrets.without_projects(response)
        {
            // One that it only thought of is no part of the answer.
            let answer = answer_text(self, &signatures.log);
            let answer = answer.filter(|answer| secrets.without_projects(answer).is_some());
            self.full_response = answer.or(Some(hidden));
        }
    }
}

impl LoggedError {
    /// The server's name for the error.
    pub(crate) fn code(&self) -> Option<String> {
        let body = Object::parse(self.response_body.as_deref()?);
        let names = [
            body.text("error"),
            body.object("error").text("code"),
            body.text("code"),
            body.text("status"),
        ];
        names.into_iter().flatten().next()
    }

    /// The server's own explanation.
    pub(crate) fn explanation(&self) -> Option<String> {
        let body = Object::parse(self.response_body.as_deref()?);
        body.text("message")
            .or_else(|| body.object("error").text("message"))
    }

    /// The message, with all that the server said.
    pub(crate) fn describe(&self) -> String {
        match self
            .explanation()
            .or_else(|| self.code())
            .or_else(|| self.response_body.clone())
        {
            Some(said) if !self.message.contains(&said) => format!("{}: {said}", self.message),
            _ => self.message.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn reduced(line: serde_json::Value) -> serde_json::Value {
        json!(ChatLine::reduce(
            line.to_string().as_bytes(),
            &mut Secrets::default()
        ))
    }

    #[test]
    fn account_details_never_survive() {
        let line = reduced(json!({
            "level": "ERROR", "pid": 7, "hostname": "box", "userId": "u-17", "userEmail": "me@example.com",
            "msg": "Login of me@example.com failed",
            "data": {
                "apiKey": "secret", "messageHistory": ["private"],
                "error": {"message": "secret is invalid", "statusCode": 401, "responseBody": "no u-17", "stack": "…"},
            },
        }));
        let error = json!({"message": "[redacted] is invalid", "statusCode": 401, "responseBody": "no [redacted]"});
        assert_eq!(
            line,
            json!({"pid": 7, "level": "ERROR", "msg": "Login of [redacted] failed", "error": error})
        );
    }

    #[test]
    fn a_step_keeps_its_text_and_only_the_names_of_its_tools() {
        let line = reduced(json!({"msg": "End agent", "userEmail": "", "data": {
            "prompt": "again", "shouldEndTurn": true, "fullResponse": " a\n\nb ",
            "toolCalls": [{"toolName": "write_file", "input": {"content": "private"}}],
            "toolResults": [{"toolName": "read_files", "content": "private"}],
        }}));
        let kept = json!({
            "pid": null, "level": "", "msg": "End agent", "prompt": "again", "shouldEndTurn": true, "fullResponse": " a\n\nb ",
            "toolCalls": ["write_file"], "toolResults": ["read_files"],
        });
        assert_eq!(line, kept);
    }

    #[test]
    fn of_the_tools_arguments_only_paths_and_commands_are_kept() {
        let line = reduced(
            json!({"msg": "End agent", "userEmail": "me@example.com", "data": {"toolCalls": [
                {"toolName": "str_replace", "input": {"path": "a.txt", "replacements": ["private"]}},
                {"toolName": "apply_patch", "input": {"operation": {"path": "b.txt", "diff": "private"}}},
                {"toolName": "run_terminal_command", "input": {"command": "mail me@example.com\nls"}},
                {"toolName": "spawn_agents", "input": {"agents": [{"prompt": "private"}, {"params": {"command": "make"}}]}},
            ]}}),
        );
        assert_eq!(
            line["paths"],
            json!([["str_replace", "a.txt"], ["apply_patch", "b.txt"]])
        );
        assert_eq!(
            line["commands"],
            json!([{"command": "mail [redacted]\nls"}, {"command": "make"}])
        );
        assert!(!line.to_string().contains("private"));
    }

    #[test]
    fn a_field_of_another_type_costs_only_itself() {
        let line =
            reduced(json!({"msg": "m", "data": {"model": 3, "toolCalls": "x", "error": "plain"}}));
        assert_eq!(
            (&line["model"], &line["error"]["message"]),
            (&json!(null), &json!("plain"))
        );
    }

    #[test]
    fn half_an_emoji_does_not_lose_the_answer() {
        let line = ChatLine::reduce(
            br#"{"msg":"End agent \ud83d","data":{"fullResponse":"ok \ud83d"}}"#,
            &mut Secrets::default(),
        )
        .unwrap();
        assert!(line.full_response.unwrap().starts_with("ok \u{fffd}"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_damaged_line_is_dropped_or_read_without_its_secrets(cut in 0..120usize, byte: u8, at in 0..120usize) {
            let mut raw = br#"{"msg":"End agent","pid":7,"data":{"fullResponse":"text","toolCalls":[{}]},"userEmail":"me@example.com"}"#.to_vec();
            let length = raw.len();
            raw[at % length] = byte;
            for raw in [&raw[..cut.min(length)], &raw] {
                let leaked = format!("{:?}", ChatLine::reduce(raw, &mut Secrets::default())).contains("example.com");
                prop_assert!(!leaked);
            }
        }
    }
}
