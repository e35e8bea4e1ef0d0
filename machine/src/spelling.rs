//! Which differences between two paths don't make them two files.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// How a file system or a repository compares names. By default every byte counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spelling {
    /// `README` is `readme`, as on Windows and macOS.
    pub folds_case: bool,
    /// An `e` with a combining accent is `é`, as on macOS. git has only the second there, while the
    /// disk lists whichever a file was made with.
    pub precomposes: bool,
}

impl Spelling {
    /// Whether every byte counts.
    pub fn is_exact(&self) -> bool {
        *self == Self::default()
    }

    /// The path with each accent joined to its letter, if that leaves it the same path.
    pub fn composed(self, path: &[u8]) -> Cow<'_, [u8]> {
        if self.precomposes
            && let Ok(text) = str::from_utf8(path)
            && !is_nfc(text)
        {
            return String::from_iter(text.nfc()).into_bytes().into();
        }
        path.into()
    }

    /// What all spellings of a path have in common.
    pub fn key(self, path: &[u8]) -> Cow<'_, [u8]> {
        let path = self.composed(path);
        if !self.folds_case {
            return path;
        }
        match str::from_utf8(&path) {
            Ok(text) if text.is_ascii() => path.to_ascii_lowercase(),
            // `str::to_lowercase` would spell a sigma by what follows it, such as a `*`.
            Ok(text) => String::from_iter(text.chars().flat_map(char::to_lowercase)).into_bytes(),
            Err(_) => path.to_ascii_lowercase(),
        }
        .into()
    }

    /// Whether two paths name one file.
    pub fn is_same(self, a: &[u8], b: &[u8]) -> bool {
        a == b || self.key(a) == self.key(b)
    }
}
