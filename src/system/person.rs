//! Who is behind a call, and how a person is asked if there is one.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

pub use machine::chat::Question as Asked;
use serde::Serialize;

use super::Environment;
use crate::text;

/// Who makes a call.
#[derive(Clone, Debug, Default)]
pub enum Who {
    /// A person or a script, on the command line.
    #[default]
    Person,
    /// The person at this OMP session, with a slash command.
    PersonAt(String),
    /// The agent of this session.
    AgentOf(String),
}

impl Who {
    /// The session whose agent this is. An agent can name only its own jobs and its project's ended
    /// Tasks, and anyone else can name any.
    pub(crate) fn agent(&self) -> Option<&str> {
        match self {
            Self::AgentOf(session) => Some(session),
            Self::Person | Self::PersonAt(_) => None,
        }
    }

    /// The session that a Task of this caller belongs to.
    pub(crate) fn session(&self) -> Option<&str> {
        match self {
            Self::AgentOf(session) | Self::PersonAt(session) => Some(session),
            Self::Person => None,
        }
    }
}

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
pub trait Dialogs: Send + Sync {
    /// Yes or no.
    fn confirm(&self, question: &Question<'_>) -> Option<bool>;

    /// A reply to each of freebuff's questions: the options that were chosen, or other words.
    fn choose(&self, questions: &[Asked]) -> Option<Vec<String>>;
}

/// The way to a person. By default there is none.
#[derive(Clone, Default)]
pub struct Person(Option<Arc<dyn Dialogs>>);

impl Person {
    /// Whoever answers `dialogs`, unless an agent has started this process.
    pub fn behind(dialogs: impl Dialogs + 'static, environment: &Environment) -> Self {
        if is_agents(environment) {
            Self::default()
        } else {
            Self(Some(Arc::new(dialogs)))
        }
    }

    /// Whoever is at this process's terminal.
    pub(crate) fn at_terminal(environment: &Environment) -> Self {
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            Self::behind(OnTerminal, environment)
        } else {
            Self::default()
        }
    }

    pub(crate) fn is_present(&self) -> bool {
        self.0.is_some()
    }

    /// Waits for the answer. There is none if nobody can be asked.
    pub(crate) fn ask(&self, question: &Question<'_>) -> Option<bool> {
        self.0.as_ref()?.confirm(question)
    }

    /// The same for freebuff's own questions.
    pub(crate) fn choose(&self, questions: &[Asked]) -> Option<Vec<String>> {
        self.0.as_ref()?.choose(questions)
    }
}

/// Whether an agent runs this command. OMP sets the variable for each one.
pub(crate) fn is_agents(environment: &Environment) -> bool {
    environment.get("OMPCODE").is_some()
}

struct OnTerminal;

impl OnTerminal {
    /// The line that is typed after `prompt`. It is empty if none can be read.
    fn read(prompt: &str) -> Option<String> {
        write!(io::stderr(), "{}", text::inert(prompt)).ok()?;
        let line = io::stdin().lines().next().and_then(Result::ok);
        Some(line.unwrap_or_default().trim().to_owned())
    }
}

impl Dialogs for OnTerminal {
    fn confirm(&self, asked: &Question<'_>) -> Option<bool> {
        let answer = Self::read(&format!("{}\n\n{} [y/N] ", asked.facts, asked.question))?;
        Some(["y", "yes"].contains(&answer.to_lowercase().as_str()))
    }

    fn choose(&self, questions: &[Asked]) -> Option<Vec<String>> {
        let reply = |asked: &Asked| {
            let numbered = |(option, number)| format!("  {number}. {option}\n");
            let options: String = asked.options.iter().zip(1..).map(numbered).collect();
            let wanted = match asked.multi_select {
                _ if options.is_empty() => "Your reply",
                true => "Their numbers, or your own words",
                false => "Its number, or your own words",
            };
            let typed = Self::read(&format!("{}\n{options}{wanted}: ", asked.question))?;
            (!typed.is_empty()).then(|| chosen(asked, &typed).unwrap_or(typed))
        };
        questions.iter().map(reply).collect()
    }
}

/// The options with the numbers that were `typed`, if it is nothing but those.
fn chosen(asked: &Asked, typed: &str) -> Option<String> {
    let label = |number: &str| {
        let place = number.parse::<usize>().ok()?.checked_sub(1)?;
        Some(asked.options.get(place)?.label())
    };
    let numbers = typed.split([',', ' ']).filter(|word| !word.is_empty());
    Some(numbers.map(label).collect::<Option<Vec<_>>>()?.join(", "))
}
