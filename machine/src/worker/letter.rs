//! What a controller, a person or the Worker's own agent says to a Worker.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::Report;
use super::state::Activity;

/// One entry of a Worker's mailbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Letter {
    /// A second letter with this id is ignored.
    pub event_id: String,
    /// What it says.
    #[serde(rename = "says")]
    pub body: Body,
}

/// What a letter says. The first four and `Report` get a [`Reply`](super::Action::Reply).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// Give the agent this message once it is idle.
    Send(Sending, String),
    /// Stop the turn, and stay.
    Stop,
    /// Settle the task in this way, and exit.
    Close(Disposition),
    /// A person wants the Worker killed.
    Kill,
    /// The agent can take its task.
    Ready(Model),
    /// The agent is alive. Only format 1 has this letter.
    Heartbeat,
    /// The agent has another model or thinking level.
    Model(Model),
    /// The agent has taken the order with this number.
    Took(u32),
    /// The agent began a turn, or its turn has settled.
    Activity(Activity),
    /// The agent's edit tools have written these files. Only format 2 has this letter.
    Wrote(Vec<PathBuf>),
    /// The agent waits for a person to approve this call of a tool, or no longer waits.
    Approval(Option<String>),
    /// The agent's model calls have used this much since its start.
    Spent(Usage),
    /// The last of them failed with this error, and the turn is about to settle.
    ProviderFailed(String),
    /// The agent called `worker_report`.
    Report(Report),
    /// A person took the agent out of supervision.
    Detach,
}

/// What a controller's message is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Sending {
    /// More to know.
    #[default]
    Note,
    /// The answer to a question.
    Answer,
    /// A request to rework the result, which starts the next revision.
    Revision,
}

/// How a controller settles a task.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Disposition {
    /// The work is good.
    Accepted,
    /// It is given up.
    Abandoned,
}

/// A model, as it is asked for or as an agent has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    /// Who serves it.
    pub provider: Option<String>,
    /// The provider's id for it, or a pattern for one.
    pub model_id: Option<String>,
    /// How much it thinks.
    pub thinking_level: Option<String>,
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(provider) = &self.provider {
            write!(f, "{provider}/")?;
        }
        f.write_str(self.model_id.as_deref().unwrap_or("the default model"))?;
        if let Some(level) = &self.thinking_level {
            write!(f, ", thinking {level}")?;
        }
        Ok(())
    }
}

/// What model calls have used, as the agent counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// The tokens that were sent, and not read from the provider's cache.
    pub input_tokens: u64,
    /// Those that were read from there.
    pub cached_tokens: u64,
    /// Those that came back.
    pub output_tokens: u64,
    /// In US dollars, by the agent's list of prices.
    pub cost: f64,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} tokens in, {} from the cache, {} out, ${:.4}",
            self.input_tokens, self.cached_tokens, self.output_tokens, self.cost
        )
    }
}

impl Body {
    /// Whether it shows that the agent is alive.
    pub fn is_from_agent(&self) -> bool {
        !matches!(
            self,
            Self::Send(..) | Self::Stop | Self::Close(_) | Self::Kill
        )
    }
}
