//! What the model asks a person.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One question of freebuff's `ask_user` tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// What is asked.
    pub question: String,
    /// The answers on offer.
    #[serde(default)]
    pub options: Vec<Choice>,
    /// Whether more than one may be chosen.
    #[serde(default)]
    pub multi_select: bool,
}

/// An answer on offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Choice {
    /// Only its label.
    Plain(String),
    /// A label, and what it stands for.
    Described {
        /// What the choice is called.
        label: String,
        /// What it stands for.
        description: Option<String>,
    },
}

impl Question {
    /// The same, with each of its texts passed through `change`.
    pub fn map(self, change: impl Fn(String) -> String) -> Self {
        let options = self.options.into_iter().map(|choice| match choice {
            Choice::Plain(label) => Choice::Plain(change(label)),
            Choice::Described { label, description } => Choice::Described {
                label: change(label),
                description: description.map(&change),
            },
        });
        Self {
            options: options.collect(),
            question: change(self.question),
            multi_select: self.multi_select,
        }
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.question,
            if self.multi_select {
                " (choose any)"
            } else {
                ""
            }
        )?;
        (self.options.iter()).try_for_each(|choice| write!(f, "\n- {choice}"))
    }
}

impl Choice {
    /// What it is called.
    pub fn label(&self) -> &str {
        match self {
            Self::Plain(label) | Self::Described { label, .. } => label,
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Described {
                label,
                description: Some(about),
            } => write!(f, "{label}: {about}"),
            _ => f.write_str(self.label()),
        }
    }
}
