//! The names of streams, chats and processes.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A name that is safe as a file name and as a command-line argument. `T` is what it names.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "String", into = "String", bound = "")]
pub struct Id<T>(String, PhantomData<fn() -> T>);

/// Text that can't be an [`Id`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an id")]
pub struct BadId(String);

impl<T> Id<T> {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T> TryFrom<String> for Id<T> {
    type Error = BadId;

    fn try_from(text: String) -> Result<Self, BadId> {
        let plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if plain {
            Ok(Self(text, PhantomData))
        } else {
            Err(BadId(text))
        }
    }
}

impl<T> FromStr for Id<T> {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        text.to_owned().try_into()
    }
}

impl<T> From<Id<T>> for String {
    fn from(id: Id<T>) -> Self {
        id.0
    }
}

// By hand, because a derive would ask the same of `T`.
impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T> fmt::Display for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A process id. The system reuses these, so only a [`Process`] is ever killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pid(pub u32);

impl fmt::Display for Pid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One process, told apart from any other that had or will have its pid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// Its number, which a later process may have too.
    pub pid: Pid,
    /// When it started, in the platform's own unit.
    pub started: u64,
    /// The boot that `started` counts from, on a platform where it counts from one.
    pub boot: Option<String>,
}

#[cfg(test)]
mod tests {
    use crate::ChatId;

    #[test]
    fn an_id_is_never_a_path_or_an_option() {
        assert!("2026-12-31T04-35-09.402Z".parse::<ChatId>().is_ok());
        for text in ["", "..", "a/b", "a\\b", "--cwd", "a b", "a&b"] {
            assert!(text.parse::<ChatId>().is_err(), "{text}");
        }
    }
}
