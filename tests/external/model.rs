//! A model on loopback that calls the tools which the conversation tells it to.
//!
//! The latest user message with `CALLS <json>` in it is its script: a list of turns, each a list of
//! `[tool, arguments]`. Past the last turn, it says "ok".

use std::io::Cursor;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

pub(crate) struct Model {
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<Value>>>,
}

/// The prompt that has the model make these calls.
pub(crate) fn calls(turns: &Value) -> String {
    format!("CALLS {turns}")
}

impl Model {
    pub(crate) fn start() -> Self {
        let model = Self {
            server: Arc::new(Server::http("127.0.0.1:0").unwrap()),
            requests: Arc::default(),
        };
        let server = model.server.clone();
        let requests = model.requests.clone();
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                // It is also the hosts' proxy, so whatever they would send elsewhere is refused
                // here.
                if request.url() != "/v1/chat/completions" {
                    // Here and below, a host that has been killed takes no reply.
                    let _ = request.respond(Response::empty(403));
                    continue;
                }
                let Ok(body) = serde_json::from_reader::<_, Value>(request.as_reader()) else {
                    continue;
                };
                let response = complete(&body, requests.lock().unwrap().len());
                requests.lock().unwrap().push(body);
                let _ = request.respond(response);
            }
        });
        model
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The texts of the latest request's messages that have `role` and hold `words`.
    pub(crate) fn heard(&self, role: &str, words: &str) -> Vec<String> {
        let messages = self
            .requests()
            .pop()
            .map(|request| request["messages"].clone())
            .unwrap_or_default();
        let messages = messages
            .as_array()
            .into_iter()
            .flatten()
            .filter(|message| message["role"] == role);
        messages
            .map(text_of)
            .filter(|text| text.contains(words))
            .collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

pub(crate) fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(blocks) => blocks
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
        text => text.as_str().unwrap_or_default().to_owned(),
    }
}

/// A turn that is a text, and no list of calls, is an error of the provider's.
fn complete(request: &Value, number: usize) -> Response<Cursor<Vec<u8>>> {
    let mut turn = 0;
    let script = request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .find_map(|message| {
            turn += usize::from(message["role"] == "assistant");
            if message["role"] != "user" {
                return None;
            }
            let text = text_of(message);
            serde_json::Deserializer::from_str(text.split_once("CALLS ")?.1)
                .into_iter::<Value>()
                .next()?
                .ok()
        });

    if let Some(message) = script.as_ref().and_then(|script| script[turn].as_str()) {
        let error = json!({"error": {"message": message}});
        return Response::from_string(error.to_string()).with_status_code(400);
    }
    let (delta, finish) = match script.as_ref().and_then(|script| script[turn].as_array()) {
        Some(calls) => {
            let call = |(index, call): (usize, &Value)| {
                let function = json!({"name": call[0], "arguments": call[1].to_string()});
                json!({"index": index, "id": format!("call_{number}_{index}"), "type": "function", "function": function})
            };
            (
                json!({"role": "assistant", "tool_calls": calls.iter().enumerate().map(call).collect::<Value>()}),
                "tool_calls",
            )
        }
        None => (json!({"role": "assistant", "content": "ok"}), "stop"),
    };
    let chunk = |delta, finish: Option<&str>| json!({"id": "mock", "model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let mut last = chunk(json!({}), Some(finish));
    last["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 10});
    let events = format!(
        "data: {}\n\ndata: {last}\n\ndata: [DONE]\n\n",
        chunk(delta, None)
    );
    let stream = Header::from_bytes("content-type", "text/event-stream").unwrap();
    Response::from_string(events).with_header(stream)
}
