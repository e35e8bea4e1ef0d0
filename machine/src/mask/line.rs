//! Masks the chat-log lines of one turn.
//!
//! A tool can log any name or text. So a `msg` that we don't know keeps its words only if its
//! line's fields show what it is, or if no step is running.

use serde_json::json;

use super::text::Mask;
use super::words::Words;
use crate::Paste;
use crate::chat::{ChatLine, LoggedError, Meaning, Reader};

/// Follows a turn's lines, in order.
pub struct LineMask {
    reader: Reader,
    /// What was pasted.
    paste: String,
    /// What stands for that.
    masked_paste: String,
    is_in_step: bool,
    /// The ids that have been given numbers, in the order of those.
    agents: Vec<String>,
}

impl LineMask {
    /// For the turn that `paste` starts. `masked` is that paste with its prompt masked.
    pub fn new(mask: &Mask, paste: &Paste, masked: &Paste, is_captured: bool) -> Self {
        Self {
            reader: Reader::new(
                mask.signatures.clone(),
                (!is_captured).then(|| paste.as_str()),
            ),
            paste: paste.as_str().trim_end().to_owned(),
            masked_paste: masked.as_str().trim_end().to_owned(),
            is_in_step: false,
            agents: Vec::new(),
        }
    }

    /// The line with all its fields, and none of anybody's text.
    pub fn line(&mut self, mask: &mut Mask, line: ChatLine) -> ChatLine {
        let meaning = self.reader.read(&line);
        let is_own = !self.is_in_step || !matches!(meaning, Meaning::Nothing | Meaning::Error);
        self.is_in_step = match meaning {
            Meaning::Sending | Meaning::StepStarted { .. } => true,
            Meaning::StepEnded { main: true } | Meaning::TurnEnded(_) => false,
            _ => self.is_in_step,
        };

        let ChatLine {
            pid,
            level,
            msg,
            agent_id,
            model,
            prompt,
            previous_message_count,
            should_end_turn,
            full_response,
            tool_calls,
            tool_results,
            runs,
            has_unread_result,
            paths,
            missed,
            output_type,
            error,
        } = line;
        // What follows these marks is a detail, such as the start of a prompt.
        let head = if is_own {
            msg.split(['(', ':']).next().unwrap_or_default()
        } else {
            &msg[..0]
        };
        let msg = mask.own_part(&msg, head, Words::Ordinary);
        let agent_id = agent_id.map(|id| self.agent(mask, id));
        let all = |texts: Vec<String>| texts.iter().map(|text| mask.text(text)).collect();
        let calls = |calls: Vec<(String, String)>| {
            let masked = calls
                .iter()
                .map(|(tool, path)| (mask.text(tool), mask.text(path)));
            masked.collect()
        };
        ChatLine {
            pid,
            level: mask.identifier(level),
            msg,
            agent_id,
            model: model.map(|model| mask.identifier(model)),
            prompt: prompt.map(|prompt| self.prompt(mask, &prompt)),
            previous_message_count,
            should_end_turn,
            full_response: full_response.map(|text| mask.text(&text)),
            tool_calls: all(tool_calls),
            tool_results: all(tool_results),
            runs: runs.into_iter().map(|run| mask.run(run)).collect(),
            has_unread_result,
            paths: calls(paths),
            missed: calls(missed),
            output_type: output_type.map(|name| mask.identifier(name)),
            error: error.map(|error| self::error(mask, &error)),
        }
    }

    fn prompt(&self, mask: &Mask, logged: &str) -> String {
        match logged.trim_end().strip_suffix(&self.paste) {
            Some(before) => mask.text(before) + &self.masked_paste,
            None => mask.text(logged),
        }
    }

    /// Agents must stay apart, so one whose id is not plain words gets a number.
    fn agent(&mut self, mask: &mut Mask, id: String) -> String {
        if mask.own_part(&id, &id, Words::Ordinary) == id {
            return id;
        }
        if !self.agents.contains(&id) {
            self.agents.push(id.clone());
        }
        format!(
            "agent-{}",
            self.agents.iter().take_while(|known| **known != id).count() + 1
        )
    }
}

/// Of a server's reply, only the two fields that are read are left.
fn error(mask: &Mask, error: &LoggedError) -> LoggedError {
    let body = |body: &String| match (error.code(), error.explanation()) {
        (None, None) => mask.text(body),
        (code, explanation) => {
            let is_code = |code: &str| code.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            let code = code.map(|code| {
                if is_code(&code) {
                    mask.identifier(code)
                } else {
                    mask.text(&code)
                }
            });
            json!({"error": code, "message": explanation.map(|text| mask.text(&text))}).to_string()
        }
    };
    LoggedError {
        message: mask.text(&error.message),
        status_code: error.status_code,
        response_body: error.response_body.as_ref().map(body),
    }
}
