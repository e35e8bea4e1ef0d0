//! Everything that the product can type.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Paste;

/// The closed set of keys. Nothing else is ever written to an Instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    /// The Task's prompt, as one bracketed paste.
    Paste(Paste),
    /// The command that starts an empty chat, without its Enter.
    New,
    /// Enter.
    Enter,
    /// Esc.
    Esc,
    /// Ctrl-C.
    CtrlC,
    /// The emulator's answers to terminal queries.
    Reply(String),
}

impl Key {
    /// What to write to the terminal.
    pub fn text(&self) -> Cow<'_, str> {
        let bracketed = |text: &str| format!("\x1b[200~{text}\x1b[201~").into();
        match self {
            Self::Paste(paste) => bracketed(paste.as_str()),
            Self::New => bracketed("/new"),
            Self::Enter => "\r".into(),
            Self::Esc => "\x1b".into(),
            Self::CtrlC => "\x03".into(),
            Self::Reply(reply) => reply.into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Paste(_) => "the prompt",
            Self::New => "/new",
            Self::Enter => "Enter",
            Self::Esc => "Esc",
            Self::CtrlC => "Ctrl-C",
            Self::Reply(_) => "a reply to a terminal query",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_these_bytes() {
        let keys = [
            Key::New,
            Key::Enter,
            Key::Esc,
            Key::CtrlC,
            Key::Reply("\x1b[1;1R".into()),
        ];
        assert_eq!(
            keys.each_ref().map(Key::text),
            ["\x1b[200~/new\x1b[201~", "\r", "\x1b", "\x03", "\x1b[1;1R"]
        );
    }
}
