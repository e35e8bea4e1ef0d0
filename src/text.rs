//! Text on its way in from a user's file, and out to a terminal.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
pub(crate) use machine::text::{excerpt, inert, label};

/// Reads UTF-8, or whatever a byte order mark announces.
pub(crate) fn read(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes))
}

/// Reads a file that need not exist.
pub(crate) fn read_optional(path: &Path) -> io::Result<Option<String>> {
    use io::ErrorKind::{NotADirectory, NotFound};

    match File::open(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        file => read(file?).map(Some),
    }
}

/// Such as `1 Task` or `2 Tasks`.
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// `text` as one word for a command line, if every shell would read that in the same way.
pub(crate) fn shell_word(text: &str) -> Option<String> {
    let is_plain = text
        .chars()
        .all(|c| c.is_alphanumeric() || "._-/ ".contains(c));
    is_plain.then(|| {
        if text.contains(' ') {
            format!("\"{text}\"")
        } else {
            text.to_owned()
        }
    })
}
