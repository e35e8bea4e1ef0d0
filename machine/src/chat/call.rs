//! One call of a tool in a step's line, with what it returned.

use super::object::Object;

pub(super) struct Call<'a> {
    pub(super) tool: Option<String>,
    pub(super) input: Object<'a>,
    /// The parts of its result's content.
    parts: Vec<Object<'a>>,
}

impl<'a> Call<'a> {
    /// The calls in a line's `data`, in order.
    pub(super) fn all_in(data: &Object<'a>) -> Vec<Self> {
        let results = data.objects("toolResults").into_iter();
        let mut results = Vec::from_iter(results.map(|result| (result.text("toolCallId"), result)));
        let with_result = |call: Object<'a>| {
            let id = call.text("toolCallId");
            let place = results.iter().position(|(of, _)| *of == id);
            let result = place.map(|place| results.remove(place).1);
            Self {
                tool: call.text("toolName"),
                input: call.object("input"),
                parts: result.unwrap_or_default().objects("content"),
            }
        };
        data.objects("toolCalls")
            .into_iter()
            .map(with_result)
            .collect()
    }

    /// What it returned. There is seldom more than one.
    pub(super) fn results(&self) -> impl Iterator<Item = Object<'a>> {
        self.parts.iter().map(|part| part.object("value"))
    }

    pub(super) fn has_failed(&self) -> bool {
        self.results()
            .any(|result| result.text("errorMessage").is_some())
    }

    pub(super) fn command(&self) -> Option<String> {
        self.input
            .text("command")
            .or_else(|| self.input.text("cmd"))
    }

    /// Its tool's name and its path, if it was given one.
    pub(super) fn path(&self) -> Option<(String, String)> {
        let in_operation = || self.input.object("operation").text("path");
        self.tool
            .clone()
            .zip(self.input.text("path").or_else(in_operation))
    }

    /// The arguments of each subagent that it starts.
    pub(super) fn subagent_params(&self) -> impl Iterator<Item = Object<'a>> {
        let agents = self.input.objects("agents").into_iter();
        agents.map(|agent| agent.object("params"))
    }

    /// What those subagents returned, in the same order.
    pub(super) fn reports(&self) -> Vec<Object<'a>> {
        self.parts
            .iter()
            .flat_map(|part| part.objects("value"))
            .collect()
    }
}
