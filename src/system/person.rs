//! Asks the person behind a call, if there is one.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use serde::Serialize;

use super::Environment;
use crate::text;

/// A question that takes yes or no.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Question<'a> {
    /// What the person should know first.
    pub facts: &'a str,
    /// The one sentence that they answer.
    pub question: &'a str,
    /// What happens with no answer, if the caller can go on without one. A dialog that only a
    /// program sees must then not wait for ever.
    pub if_unanswered: Option<&'a str>,
}

/// Shows a question, and returns the answer if a person gives one.
pub type Dialog = dyn Fn(&Question<'_>) -> Option<bool> + Send + Sync;

/// The way to a person. By default there is none.
#[derive(Clone, Default)]
pub struct Person(Option<Arc<Dialog>>);

impl Person {
    /// Whoever answers `dialog`, unless an agent has started this process.
    pub fn behind(dialog: Arc<Dialog>, environment: &Environment) -> Self {
        if is_agents(environment) {
            Self::default()
        } else {
            Self(Some(dialog))
        }
    }

    /// Whoever is at this process's terminal.
    pub(crate) fn at_terminal(environment: &Environment) -> Self {
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            Self::behind(Arc::new(ask_on_terminal), environment)
        } else {
            Self::default()
        }
    }

    pub(crate) fn is_present(&self) -> bool {
        self.0.is_some()
    }

    /// Waits for the answer. There is none if nobody can be asked.
    pub(crate) fn ask(&self, question: &Question<'_>) -> Option<bool> {
        self.0.as_ref()?(question)
    }
}

/// Whether an agent runs this command. OMP sets the variable for each one.
pub(crate) fn is_agents(environment: &Environment) -> bool {
    environment.get("OMPCODE").is_some()
}

fn ask_on_terminal(asked: &Question<'_>) -> Option<bool> {
    let facts = text::inert(asked.facts);
    write!(io::stderr(), "{facts}\n\n{} [y/N] ", asked.question).ok()?;
    let mut answer = String::new();
    let is_read = io::stdin().read_line(&mut answer).is_ok();
    Some(is_read && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
